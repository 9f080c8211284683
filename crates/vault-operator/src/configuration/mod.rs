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
mod sweep;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;
use operator_core::conditions::{self, Conditions};
use operator_core::{Failure, Key, Outcome, Reconciler, State, Subject, Verdict, lock};
pub use plan::Plan;
use tokio::time::Instant;

use crate::api::VaultService;
use crate::controller::Vaults;
use crate::vault::Client;

const CONFIGURED: &str = "Configured";
const APPLYING: &str = "Applying";
/// In the middle of a round that has changed nothing so far. The condition then stays as it is.
const CHECKING: &str = "Checking";
const NOT_CONFIGURED: &str = "NotConfigured";
const RESTORING: &str = "Restoring";
const RETRY: Duration = Duration::from_secs(30);

pub struct Configurator {
    vaults: Vaults,
    /// The rounds that are under way.
    sweeps: Mutex<HashMap<Key, sweep::Sweep>>,
}

impl Configurator {
    pub fn new(vaults: Vaults) -> Self {
        Self { vaults, sweeps: Mutex::default() }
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
        let start = lock(&self.sweeps)
            .get(&Key::of(&*vault))
            .filter(|sweep| sweep.generation == vault.metadata.generation)
            .map_or(0, |sweep| sweep.next);
        let deadline = started + self.vaults.cx.flags().reconcile_timeout / 4;
        let inside =
            self.look(&vault, start, deadline).await.map_err(|failure| failure.recheck(RETRY))?;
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
            Err(outcome) => {
                // A restore may change what the round has seen so far.
                if outcome.reason() == RESTORING {
                    self.forget(vault.key());
                }
                return Ok(outcome.clone().silent());
            }
        };
        // The rest is for the write that is then under way, which must not be cut off.
        let deadline = seen.started + self.vaults.cx.flags().reconcile_timeout * 3 / 5;
        let generation = seen.generation;
        let sweep = lock(&self.sweeps).remove(vault.key());
        let mut sweep = sweep.filter(|sweep| sweep.generation == generation).unwrap_or_default();
        let result = apply::Pass { vault, inside, deadline }.carry_out(plan, &mut sweep).await;
        if sweep.next > 0 {
            // A pass that was cut short may have written something.
            let is_outdated = sweep.is_outdated || result.is_err();
            lock(&self.sweeps)
                .insert(vault.key().clone(), sweep::Sweep { generation, is_outdated, ..sweep });
        }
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
        let told = object
            .status
            .as_ref()
            .and_then(|status| conditions::find(&status.conditions, CONFIGURED));
        // What is said while Vault is awaited must not outlast the wait.
        let stands = told.is_some_and(|told| {
            told.observed_generation == generation
                && ["Applied", "ItemsFailed"].contains(&&*told.reason)
        });
        if verdict.reason == CHECKING && stands {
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
        lock(&self.sweeps).remove(key);
    }
}
