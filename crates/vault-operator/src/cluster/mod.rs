//! The main loop, which runs the pods of a `VaultService`: certificates, init, unseal, rollouts, scaling and recovery.

mod apply;
pub mod observe;
pub mod observed;
pub mod plan;
pub mod status;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use operator_core::{Attempt, Failure, Key, Outcome, Owner, Reconciler, Subject, Verdict};

use self::observed::{Applied, Observed};
use self::plan::Plan;
use crate::api::VaultService;
use crate::context::Context;
use crate::frontend;

pub struct ClusterReconciler(pub Context);

impl Reconciler for ClusterReconciler {
    type Object = VaultService;
    type Observed = Observed;
    type Plan = Plan;
    type Applied = Applied;

    async fn observe(&self, subject: &Subject<VaultService>) -> Result<Observed, Failure> {
        let vault = subject.get();
        let spec = frontend::spec(&vault);
        let seen = observe::observe(&self.0, &spec, &Owner::new(&self.0.core, &*vault)).await;
        let mut seen = seen.map_err(|failure| failure.recheck(plan::AT_REST))?;
        self.0.key_checks.observe(&spec, &mut seen).await;
        self.0.silences.judge(subject.key(), &mut seen.nodes, Timestamp::now());
        Ok(seen)
    }

    fn plan(vault: &VaultService, seen: &Observed, now: Timestamp) -> Result<Plan, Failure> {
        Ok(plan::plan(&frontend::spec(vault), seen, now))
    }

    async fn apply(
        &self,
        subject: &Subject<VaultService>,
        seen: &Observed,
        plan: &Plan,
        applied: &mut Applied,
    ) -> Result<Outcome, Failure> {
        let Self(context) = self;
        let vault = subject.get();
        let spec = &frontend::spec(&vault);
        let owner = Owner::new(&context.core, &*vault);
        let writer = apply::Writer { context, subject, spec, names: &spec.names, seen, owner };
        let outcome = writer.apply(plan, applied).await;
        Ok(outcome.map_err(|failure| failure.recheck(plan.recheck))?.recheck(plan.recheck))
    }

    async fn report(
        &self,
        subject: &Subject<VaultService>,
        attempt: &Attempt<Self>,
        verdict: &Verdict,
    ) -> Result<bool, Failure> {
        let spec = frontend::spec(&subject.get());
        let seen = attempt.observed.as_ref();
        if let Some(seen) = seen {
            self.0.metrics.record(&spec, seen);
            self.0.silences.record(subject.key(), &seen.nodes, Timestamp::now());
        }
        let written = subject.write_status(|status| {
            status::update(status, &spec, seen, &attempt.applied, verdict, Timestamp::now());
        });
        written.await
    }

    fn conditions(vault: &VaultService) -> Vec<Condition> {
        vault.status.iter().flat_map(|status| status.conditions.clone()).collect()
    }

    fn forget(&self, key: &Key) {
        self.0.metrics.forget(key);
        self.0.secrets.forget(key);
        self.0.config_maps.forget(key);
        self.0.logins.forget(key);
        self.0.key_checks.forget(key);
        self.0.silences.forget(key);
    }
}
