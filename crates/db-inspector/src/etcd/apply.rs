//! Sends a planned request to an etcd member, and tells a temporary refusal from a failure.

use operator_core::Failure;
use operator_core::refusal::Cause;

use crate::client::etcd::{Error, FAILED_PRECONDITION, NOT_FOUND, RESOURCE_EXHAUSTED, UNAVAILABLE};
use crate::client::{Answer, Execute, is_network_fault};
use crate::model::etcd::{Call, Etcd, View};

/// The gRPC codes with which etcd refuses a request that it may take later, or has already carried out.
const RETRY_CODES: [u32; 4] = [NOT_FOUND, RESOURCE_EXHAUSTED, FAILED_PRECONDITION, UNAVAILABLE];

impl Execute for Etcd {
    async fn call(view: &View, call: &Call) -> Result<Answer, Failure> {
        let Some(endpoint) = view.detail.endpoints.get(&call.to) else {
            return Ok(Answer::NotYet(format!("{} has no address", call.to)));
        };
        match async { endpoint.connect()?.send(&call.request).await }.await {
            Ok(()) => Ok(Answer::Accepted),
            // These errors are temporary, and the next reconcile sees whether the request took effect. etcd also
            // refuses membership changes for five seconds after the last one.
            Err(Error::Http(error)) if is_network_fault(&error) => {
                Ok(Answer::NotYet(error.to_string()))
            }
            Err(Error::Refused { code, message }) if RETRY_CODES.contains(&code) => {
                Ok(Answer::NotYet(message))
            }
            Err(error) if error.wants_login() => Err(Failure::terminal(
                Cause::LoginRequired.reason(),
                format!("Cannot {call}: {error}. Name root's password in spec.auth"),
            )),
            Err(error) => {
                Err(Failure::transient("DatabaseError", format!("Cannot {call}: {error}")))
            }
        }
    }
}
