//! Keeps `spec.configuration` in place inside Vault.
//!
//! It has a queue of its own, so that a slow or failing item never holds up unsealing.
//!
//! # Invariants
//!
//! - `Configured` is true only after a pass that found each declared field in force.
//! - A write is recorded before it is sent. One that makes a key or a credential is never sent twice.
//! - A credential that Vault may have rotated is written only when its source has changed.
//! - The record is inside Vault. Only the permission to destroy a mount's data is in the status.

pub mod api;
mod apply;
mod endpoints;
mod findings;
mod items;
mod observe;
mod observed;
mod plan;
mod record;
mod reply;
mod schema;
mod sources;
mod store;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;
use operator_core::conditions::Conditions;
use operator_core::{Failure, Key, Outcome, Reconciler, State, Subject, Verdict, lock};
pub use plan::Plan;
use tokio::time::Instant;

use crate::api::VaultService;
use crate::controller::Vaults;
use crate::vault::Client;

const CONFIGURED: &str = "Configured";
const NOT_CONFIGURED: &str = "NotConfigured";
const RETRY: Duration = Duration::from_secs(30);

pub struct Configurator {
    vaults: Vaults,
    failures: Mutex<HashMap<Key, apply::Failures>>,
}

impl Configurator {
    pub fn new(vaults: Vaults) -> Self {
        Self { vaults, failures: Mutex::default() }
    }
}

pub struct Observed {
    generation: Option<i64>,
    started: Instant,
    inside: Result<Inside, Outcome>,
}

/// What a working login sees.
struct Inside {
    client: Client,
    sources: sources::Sources,
    view: observed::View,
}

fn status_entries(vault: &VaultService) -> &[api::Entry] {
    vault.status.as_ref().map_or(&[], |status| &status.configuration)
}

impl Reconciler for Configurator {
    type Object = VaultService;
    type Observed = Observed;
    type Plan = Plan;

    async fn observe(&self, vault: &Subject<VaultService>) -> Result<Observed, Failure> {
        let (vault, started) = (vault.get(), Instant::now());
        let inside = self.look(&vault).await.map_err(|failure| failure.recheck(RETRY))?;
        Ok(Observed { generation: vault.metadata.generation, started, inside })
    }

    fn plan(vault: &VaultService, seen: &Observed, now: Timestamp) -> Result<Plan, Failure> {
        let prune = vault.spec.configuration.as_ref().and_then(|declared| declared.prune);
        let resource = plan::Resource {
            key: Key::of(vault).to_string(),
            prune: prune.unwrap_or(true),
            entries: status_entries(vault),
        };
        let plan = |inside: &Inside| plan::plan(&inside.view, &resource, now);
        Ok(seen.inside.as_ref().map(plan).unwrap_or_default())
    }

    async fn apply(
        &self,
        vault: &Subject<VaultService>,
        seen: &Observed,
        plan: Plan,
    ) -> Result<Outcome, Failure> {
        let inside = match &seen.inside {
            Ok(inside) => inside,
            Err(outcome) => return Ok(outcome.clone().silent()),
        };
        // The rest is for the write that is then under way, which must not be cut off.
        let deadline = seen.started + self.vaults.cx.flags().reconcile_timeout * 3 / 5;
        let mut failures = lock(&self.failures).remove(vault.key()).unwrap_or_default();
        let result = apply::Pass { vault, inside, deadline }.carry_out(plan, &mut failures).await;
        lock(&self.failures).insert(vault.key().clone(), failures);
        result.map_err(|failure| failure.recheck(RETRY))
    }

    async fn report(
        &self,
        vault: &Subject<VaultService>,
        seen: Option<&Observed>,
        verdict: &Verdict,
    ) -> Result<bool, Failure> {
        let object = vault.get();
        let generation = seen.map_or(object.metadata.generation, |seen| seen.generation);
        let wanted = verdict.reason != NOT_CONFIGURED;
        if object.status.is_none() && !wanted {
            return Ok(false);
        }
        vault
            .write_status(|status| {
                let mut conditions =
                    Conditions::new(&mut status.conditions, generation, Timestamp::now());
                match wanted {
                    true => conditions.set(
                        CONFIGURED,
                        verdict.state == State::Done,
                        verdict.reason,
                        &verdict.message,
                    ),
                    false => conditions.remove(CONFIGURED),
                }
            })
            .await
    }

    fn forget(&self, key: &Key) {
        lock(&self.failures).remove(key);
    }
}
