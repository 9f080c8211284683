//! The loop for what clients outside a Vault's namespace need: its Ingress, its Gateway API route, and copies of its
//! CA bundle.
//!
//! It has a queue of its own, so that writing to many namespaces never delays unsealing.
//!
//! # Invariants
//!
//! - Nothing is created or changed in another namespace unless the operator's flags allow it for the Vault's namespace.
//! - A ConfigMap that the operator did not make is never changed.
//! - A copy holds certificates and nothing else, whatever else the Secret that they came from holds.

mod apply;
mod observe;
mod observed;
pub mod plan;
mod status;
#[cfg(test)]
mod tests;

use std::time::Duration;

use jiff::Timestamp;
use observed::{Applied, Observed};
use operator_core::{Attempt, Failure, Outcome, Owner, Reconciler, Subject, Verdict};
use plan::Plan;

use crate::api::VaultService;
use crate::context::Context;
use crate::frontend;

/// Nothing watches for a missing kind to be installed, or for someone else's object to go, so they are retried this often.
const RETRY: Duration = Duration::from_secs(30);

pub struct AccessReconciler(pub Context);

impl Reconciler for AccessReconciler {
    type Object = VaultService;
    type Observed = Observed;
    type Plan = Plan;
    type Applied = Applied;

    async fn observe(&self, subject: &Subject<VaultService>) -> Result<Observed, Failure> {
        observe::observe(&self.0.access, &self.0.secrets, &frontend::spec(&subject.get())).await
    }

    fn plan(vault: &VaultService, seen: &Observed, _: Timestamp) -> Result<Plan, Failure> {
        Ok(plan::plan(&frontend::spec(vault), seen))
    }

    async fn apply(
        &self,
        subject: &Subject<VaultService>,
        _: &Observed,
        plan: &Plan,
        applied: &mut Applied,
    ) -> Result<Outcome, Failure> {
        let (core, key) = (&self.0.core, subject.key());
        let owner = Owner::new(core, &*subject.get());
        if let Some(wanted) = &plan.entrances {
            let ingress = self.0.access.ingresses.get(key);
            applied.entrances = Some(apply::entrances(&owner, &key.name, wanted, ingress).await);
        }
        if let Some(wanted) = &plan.copies {
            applied.copies = Some(apply::copies(core, wanted).await);
        }
        applied.outcome().map_err(|failure| failure.recheck(RETRY))
    }

    async fn report(
        &self,
        subject: &Subject<VaultService>,
        attempt: &Attempt<Self>,
        _: &Verdict,
    ) -> Result<bool, Failure> {
        let Some(seen) = &attempt.observed else { return Ok(false) };
        let written = subject.write_status(|status| {
            status::update(status, seen.generation, &attempt.applied, Timestamp::now());
        });
        written.await
    }
}
