//! Keeps the CA bundle in each object that asks for it.

pub mod observe;
pub mod plan;
pub mod publish;
pub mod spec;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::Timestamp;
use kube::api::Patch;
use observe::{Holder, Observed};
use operator_core::{Doing, Failure, Key, Outcome, Reconciler, Subject, Verdict};
use plan::Plan;
use serde_json::Value;
use spec::Target;

use crate::controller::Shared;
use crate::ledger::{Lag, Ledger, Rest};
use crate::requests::{self, Object};

pub struct Injector {
    pub shared: Arc<Shared>,
    pub targets: Arc<Ledger<Target>>,
}

impl Reconciler for Injector {
    type Object = Target;
    type Observed = Observed;
    type Plan = Plan;

    const RETRY_LIMIT: u32 = 10;

    async fn observe(&self, subject: &Subject<Target>) -> Result<Observed, Failure> {
        let (target, edition) = (subject.get(), self.shared.trust.wait().await);
        let rest = self.targets.note(&target.key).and_then(|note| note.rest);
        let mut holder = None;
        if rest.is_none_or(|rest| rest.inputs != inputs(edition.number, &target.version)) {
            let read = Object::new(&self.shared.cx, &target.kind.resource(), &target.key)
                .read(Holder::slim)
                .await;
            let read = read.doing(format!("read {}", target.title()));
            holder = read.map_err(|failure| self.targets.with_pause(&target.key, failure))?;
        }
        Ok(Observed { settings: self.shared.settings.clone(), edition, holder })
    }

    fn plan(target: &Target, observed: &Observed, _: Timestamp) -> Result<Plan, Failure> {
        plan::plan(target, observed)
    }

    async fn apply(
        &self,
        subject: &Subject<Target>,
        observed: &Observed,
        plan: Plan,
    ) -> Result<Outcome, Failure> {
        let (target, edition) = (subject.get(), observed.edition.number);
        let version = match plan {
            Plan::Leave(_) => {
                observed.holder.as_ref().and_then(|holder| holder.metadata.resource_version.clone())
            }
            Plan::Write(patch) => self
                .write(&target, patch)
                .await
                .map_err(|failure| self.targets.with_pause(&target.key, failure))?,
        };
        self.targets.edit(&target.key, |note| {
            (note.edition, note.lag, note.failing_since) = (edition, Lag::default(), None);
            let rest =
                |version: String| Rest { inputs: inputs(edition, &version), until: Timestamp::MAX };
            note.rest = version.map(rest).or(note.rest);
        });
        Ok(Outcome::done("Current", "It needs nothing").silent())
    }

    async fn report(
        &self,
        subject: &Subject<Target>,
        observed: Option<&Observed>,
        verdict: &Verdict,
    ) -> Result<bool, Failure> {
        if verdict.failed() {
            self.targets.edit(subject.key(), |note| {
                note.edition = observed.map_or(note.edition, |observed| observed.edition.number);
                (note.lag.bundle, note.rest) = (verdict.reason != plan::NOT_INJECTABLE, None);
                note.failing_since.get_or_insert_with(Timestamp::now);
            });
        }
        // These kinds have no status of ours, so an Event is the only way to tell.
        Ok(true)
    }

    fn forget(&self, key: &Key) {
        self.targets.forget(key);
    }
}

impl Injector {
    /// Returns the new version, unless the target is gone.
    async fn write(&self, target: &Target, patch: Patch<Value>) -> Result<Option<String>, Failure> {
        let what = format!("the CA bundle in {}", target.title());
        self.targets
            .note(&target.key)
            .unwrap_or_default()
            .check_uncontested(&what, Timestamp::now())?;
        let written = match Object::new(&self.shared.cx, &target.kind.resource(), &target.key)
            .patch(patch)
            .await
        {
            Err(error) if requests::is_gone(&error) => return Ok(None),
            written => written.doing(format!("write {what}"))?,
        };
        self.targets.edit(&target.key, |note| note.count_repair(Timestamp::now()));
        tracing::info!("Wrote {what}");
        Ok(Some(written))
    }
}

fn inputs(edition: u64, version: &str) -> u64 {
    operator_core::hash((edition, version))
}
