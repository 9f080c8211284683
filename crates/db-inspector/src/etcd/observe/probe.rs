//! Asks one etcd member for its state, and gets the certificate and the login with which the operator does that.

use std::sync::Arc;

use super::interpret::{Probe, proves_quorum};
use crate::client::etcd::{Connection, Error, UNAVAILABLE};
use crate::model::etcd::{Credentials, Endpoint, Login, MemberList, Secrets, Spec};
use crate::names::etcd::{ROOT, Side};

/// Returns the member's answer, and the list of members if it leads.
pub async fn probe(endpoint: &Endpoint) -> (Probe, Option<MemberList>) {
    let ask = async |connection: Connection| {
        let mut status = connection.status().await?;
        if status.leader.is_none() {
            let refusal = Error::Refused { code: UNAVAILABLE, message: "it has no leader".into() };
            return Ok((status, Err(refusal), None));
        }
        let read = if status.is_learner { Ok(()) } else { connection.prove_quorum().await };
        if !proves_quorum(&read) || status.leader.as_ref() != Some(&status.header.member_id) {
            return Ok((status, read, None));
        }
        // The status is read again, because only after the linearizable read does its revision cover all that was
        // committed.
        status = connection.status().await?;
        Ok::<_, Error>(match connection.members().await {
            Err(error) if error.wants_login() => (status, Err(error), None),
            list => (status, read, list.ok()),
        })
    };
    match async { ask(endpoint.connect()?).await }.await {
        Ok((status, read, list)) => (Ok((status, read)), list),
        Err(error) => (Err(error), None),
    }
}

pub fn credentials(secrets: &Secrets, spec: &Spec) -> Result<Option<Arc<Credentials>>, String> {
    let Some(name) = spec.secret(Side::Client) else { return Ok(None) };
    let [authority, certificate, key] = secrets.pems(name, Side::Client)?;
    let identity = [certificate, key].join(&b'\n');
    Ok(Some(Arc::new(Credentials { authority: authority.into(), identity })))
}

pub fn root_login(secrets: &Secrets, spec: &Spec) -> Option<Arc<Login>> {
    let auth = spec.config.auth.as_ref()?;
    let password = auth.users.get(ROOT).and_then(|root| secrets.password(&root.password).ok());
    Some(Login::root(secrets.token_key(&spec.key, auth).ok().as_ref(), password))
}
