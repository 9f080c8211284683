//! Asks Vault what the operator's login may do and whether the snapshot Job's works, and caches the answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use operator_core::{Key, lock};
use tokio::time::Instant;

use crate::client::{Client, Error};
use crate::cluster::observed::Observed;
use crate::model::rights::{self, Grants, SNAPSHOT_JOB, policy_path, role_path};
use crate::names::{GENERATION, OPERATOR};

/// After this long, a change that someone has made inside Vault is noticed.
const PERIOD: Duration = Duration::from_mins(1);

/// What an answer depends on: the versions of the Secrets with the two logins, and the last restore.
type Basis = [Option<String>; 3];
type Answer = (Grants, Basis, Instant);

#[derive(Clone, Default)]
pub struct GrantCache(Arc<Mutex<HashMap<Key, Answer>>>);

impl GrantCache {
    /// `active` has the operator's token. If Vault gives no answer, the last one stands.
    pub async fn recent(&self, vault: &Key, seen: &Observed, active: &Client) -> Option<Grants> {
        let basis = [
            seen.keys.as_ref().map(|keys| keys.resource_version.clone()),
            seen.job_login.as_ref().map(|login| login.resource_version.clone()),
            seen.recorded(GENERATION).map(str::to_owned),
        ];
        let last = lock(&self.0).get(vault).cloned().filter(|(_, old, _)| *old == basis);
        if last.as_ref().is_none_or(|(.., asked)| asked.elapsed() > PERIOD) {
            match ask(seen, active).await {
                Ok(grants) => {
                    lock(&self.0).insert(vault.clone(), (grants.clone(), basis, Instant::now()));
                    return Some(grants);
                }
                Err(error) => tracing::debug!("Cannot read the rights of the login: {error}"),
            }
        }
        last.map(|(grants, ..)| grants)
    }

    pub fn forget(&self, vault: &Key) {
        lock(&self.0).remove(vault);
    }
}

async fn ask(seen: &Observed, active: &Client) -> Result<Grants, Error> {
    let keys = seen.keys.as_ref().filter(|keys| keys.login.is_some());
    // An exported key Secret lacks the sign that the operator made it, so the policy's own text counts too.
    let is_ours = |policy: &String| {
        keys.is_some_and(|keys| keys.progress.is_some() || rights::is_ours(policy))
    };
    let policy = active.policy(OPERATOR).await?.filter(is_ours);
    let paths = [policy_path(OPERATOR), policy_path(SNAPSHOT_JOB), role_path(SNAPSHOT_JOB)];
    let [may_rewrite, job_policy, job_role] = active.may_write(paths).await?;
    let job_logs_in = match &seen.job_login {
        Some(login) => match active.login(&login.credentials).await {
            Err(error) if !error.is_rejection() => return Err(error),
            answer => answer.is_ok(),
        },
        None => false,
    };
    Ok(Grants { policy, may_rewrite, may_enrol_job: job_policy && job_role, job_logs_in })
}
