//! Carries out a plan.

pub mod hooks;
pub mod jobs;
mod patch;

use std::time::Duration;

use jiff::Timestamp;
use kube::api::{DynamicObject, Patch, PatchParams};
use operator_core::{Doing, Failure, Outcome, Severity, Subject};
use serde_json::Value;

use crate::api::{Kind, reason};
use crate::controller::Shared;
use crate::history::History;
use crate::plan::{Change, Plan, Purpose, Step};
use crate::record::Record;
use crate::settings::Strategy;
use crate::spec::{Progress, Workload};
use crate::status;

/// Pods have old secrets while a rollout is refused, so its backoff stops here.
const LONGEST_RETRY: Duration = Duration::from_secs(15);

/// The reason of a reconcile that stands in line for a rollout.
pub const AWAITING_TURN: &str = "AwaitingTurn";

struct Applier<'a> {
    shared: &'a Shared,
    subject: &'a Subject<Workload>,
    /// As it was planned for.
    workload: &'a Workload,
}

pub async fn apply(
    shared: &Shared,
    subject: &Subject<Workload>,
    plan: Plan,
) -> Result<Outcome, Failure> {
    let workload = &*subject.get();
    let applier = Applier { shared, subject, workload };
    if plan.step != Step::AwaitVault {
        status::tell_passing(shared, subject, &plan.passing).await;
    }
    let waiting = |why: &str| Outcome::waiting("Waiting", format!("Waiting for {why}")).silent();
    match plan.step {
        Step::Rest => applier.remember(|history| (history.noticed, history.failure) = (None, None)),
        Step::AwaitVault => return Ok(waiting("Vault")),
        Step::Wait { delay, why } => return Ok(waiting(why).recheck(delay)),
        Step::Notice { changes, delay } => {
            // A template that is in place by now may be older than the changes, whatever the cache says.
            applier.take(&applier.read().await?);
            applier.remember(|history| {
                history.notice(operator_core::hash(&changes), Timestamp::now())
            });
            tracing::info!("Noticed: {}", status::list(&changes));
            return Ok(waiting("the sources to settle").recheck(delay));
        }
        Step::Release => {
            applier.patch(patch::record(workload, None)).await?;
            applier.remember(|history| history.record = None);
        }
        Step::Write { record, purpose } => {
            let rolls = matches!(purpose, Purpose::Roll(_) | Purpose::RollAgain);
            if rolls && !shared.pacer.admit(&workload.id) {
                return Ok(Outcome::waiting(AWAITING_TURN, "Waiting for its turn to roll").silent());
            }
            applier.write(&record, purpose).await?;
            status::tell(subject, &plan.news).await;
        }
    }
    Ok(Outcome::done("Current", "The pods have the sources as they are").silent())
}

impl Applier<'_> {
    fn remember(&self, change: impl FnOnce(&mut History)) {
        self.shared.histories.with(self.workload, change);
    }

    async fn write(&self, record: &Record, purpose: Purpose) -> Result<(), Failure> {
        let record_only = patch::record(self.workload, Some(record));
        match &purpose {
            Purpose::Note | Purpose::Restore => self.patch(record_only).await?,
            Purpose::HandOver(changes) => {
                self.patch(record_only).await?;
                let message = format!(
                    "{}, and a rollout that began afterwards carries that",
                    status::list(changes)
                );
                self.subject.event(Severity::Normal, reason::RELOAD_SKIPPED, &message).await;
            }
            Purpose::Roll(changes) => self.roll(record, changes, &status::list(changes)).await?,
            Purpose::RollAgain => {
                self.roll(
                    record,
                    &[],
                    "The last rollout was undone while pods with old secrets ran",
                )
                .await?;
            }
        }
        self.remember(|history| history.wrote(&purpose, Timestamp::now()));
        Ok(())
    }

    async fn roll(&self, record: &Record, changes: &[Change], cause: &str) -> Result<(), Failure> {
        let (Shared { cx, pacer, metrics, alerts, .. }, id) = (self.shared, &self.workload.id);
        let action = match self.start(record, changes).await {
            Ok(Some(action)) => action,
            Ok(None) => return Ok(()),
            Err(failure) if failure.is_conflict() => return Err(failure),
            Err(failure) => {
                metrics.count_reload(&id.key.namespace, false);
                let message =
                    format!("{cause}, but the reload failed and will be tried again. {failure}");
                return Err(
                    Failure::transient(reason::RELOAD_FAILED, message).recheck(LONGEST_RETRY)
                );
            }
        };
        pacer.started(id);
        if self.shared.workload(id).is_none_or(|now| now.progress == Progress::Finished) {
            pacer.finished(id);
        }
        metrics.count_reload(&id.key.namespace, true);
        let message = format!("{cause}: {action}");
        if let Some(alerts) = alerts {
            cx.spawn(alerts.send(&format!("{id}: {message}")));
        }
        self.subject.event(Severity::Normal, reason::RELOADED, &message).await;
        Ok(())
    }

    /// Says what it did, unless that was under way already.
    async fn start(
        &self,
        record: &Record,
        changes: &[Change],
    ) -> Result<Option<&'static str>, Failure> {
        let (Shared { cx, settings, webhook, .. }, workload) = (self.shared, self.workload);
        let action = match (webhook, workload.id.kind) {
            (Some(webhook), _) => {
                self.read_unchanged().await?;
                webhook.call().await?;
                "posted to the webhook"
            }
            (None, Kind::Job) => {
                let parked = jobs::park(cx, settings, &self.read_unchanged().await?).await?;
                return Ok(parked.then_some("running the Job again"));
            }
            (None, Kind::CronJob) => {
                jobs::start(cx, &self.read_unchanged().await?, record).await?;
                "started a Job"
            }
            (None, _) => {
                let mut containers = None;
                if settings.reload_strategy == Strategy::EnvVars {
                    // A merge patch replaces a list whole, and a Rollout takes no other kind.
                    containers = self
                        .read_unchanged()
                        .await?
                        .data
                        .pointer("/spec/template/spec/containers")
                        .cloned();
                }
                self.patch(patch::rollout(workload, record, changes, containers, Timestamp::now()))
                    .await?;
                return Ok(Some("rolling the pods"));
            }
        };
        // The deed is done. If its record is refused, the next reconcile only writes that back.
        self.remember(|history| history.record = Some(record.clone().into()));
        if self.patch(patch::record(workload, Some(record))).await.is_err() {
            self.shared.queues.wake(&workload.id);
        }
        Ok(Some(action))
    }

    async fn read(&self) -> Result<DynamicObject, Failure> {
        let id = &self.workload.id;
        let live = id.kind.api(&self.shared.cx, &id.key.namespace).get_opt(&id.key.name).await;
        live.doing(format!("read {id}"))?
            .ok_or_else(|| Failure::conflict(format!("{id} was deleted")))
    }

    async fn read_unchanged(&self) -> Result<DynamicObject, Failure> {
        let live = self.read().await?;
        if live.metadata.resource_version.as_ref() == Some(&self.workload.version) {
            return Ok(live);
        }
        self.take(&live);
        Err(Failure::conflict(format!("{} has changed", self.workload.id)))
    }

    async fn patch(&self, patch: Value) -> Result<(), Failure> {
        let (cx, id) = (&self.shared.cx, &self.workload.id);
        let params =
            PatchParams { field_manager: Some(cx.name().into()), ..PatchParams::default() };
        match id
            .kind
            .api(cx, &id.key.namespace)
            .patch(&id.key.name, &params, &Patch::Merge(patch))
            .await
        {
            Err(kube::Error::Api(status)) if status.code == 404 => {
                Err(Failure::conflict(format!("{id} was deleted")))
            }
            patched => patched.map(|object| self.take(&object)).doing(format!("patch {id}")),
        }
    }

    fn take(&self, object: &DynamicObject) {
        if let Some(workload) = Workload::of(self.workload.id.kind, object, &self.shared.settings) {
            self.subject.advance(&workload.version.clone(), workload);
        }
    }
}
