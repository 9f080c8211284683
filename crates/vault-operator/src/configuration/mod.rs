//! Keeps `spec.configuration` in place inside Vault.
//!
//! It has a queue of its own, so that a slow or failing item never holds up unsealing.

pub mod api;
mod apply;
mod items;
mod observe;
mod plan;
#[cfg(test)]
mod tests;

use std::time::Duration;

use jiff::Timestamp;
use operator_core::conditions::Conditions;
use operator_core::{Failure, Outcome, Reconciler, State, Subject, Verdict};
pub use plan::Plan;
use secrecy::SecretString;

use crate::api::VaultService;
use crate::controller::Vaults;
use crate::vault::Client;

const CONFIGURED: &str = "Configured";
const RETRY: Duration = Duration::from_secs(30);

pub struct Configurator(pub Vaults);

pub struct Observed {
    generation: Option<i64>,
    inside: Result<Inside, Outcome>,
}

/// What a working login sees.
struct Inside {
    client: Client,
    digest_key: SecretString,
    sightings: Vec<plan::Sighting>,
}

fn ledger(vault: &VaultService) -> &[api::Entry] {
    vault.status.as_ref().map_or(&[], |status| &status.configuration)
}

impl Reconciler for Configurator {
    type Object = VaultService;
    type Observed = Observed;
    type Plan = Plan;

    async fn observe(&self, vault: &Subject<VaultService>) -> Result<Observed, Failure> {
        let vault = vault.get();
        let inside = self.look(&vault).await.map_err(|failure| failure.recheck(RETRY))?;
        Ok(Observed { generation: vault.metadata.generation, inside })
    }

    fn plan(vault: &VaultService, seen: &Observed, _: Timestamp) -> Result<Plan, Failure> {
        let prune = vault.spec.configuration.as_ref().and_then(|it| it.prune).unwrap_or(true);
        let plan = |it: &Inside| plan::plan(&it.sightings, ledger(vault), prune, &it.digest_key);
        Ok(seen.inside.as_ref().map(plan).unwrap_or_default())
    }

    async fn apply(
        &self,
        vault: &Subject<VaultService>,
        seen: &Observed,
        plan: Plan,
    ) -> Result<Outcome, Failure> {
        match &seen.inside {
            Ok(inside) => {
                apply::carry_out(vault, inside, plan).await.map_err(|it| it.recheck(RETRY))
            }
            Err(outcome) => Ok(outcome.clone().silent()),
        }
    }

    async fn report(
        &self,
        vault: &Subject<VaultService>,
        seen: Option<&Observed>,
        verdict: &Verdict,
    ) -> Result<bool, Failure> {
        let object = vault.get();
        let generation = seen.map_or(object.metadata.generation, |seen| seen.generation);
        let wanted = object.spec.configuration.is_some() || verdict.failed();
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
}
