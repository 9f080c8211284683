//! Carries out a plan.

mod cron_jobs;
pub mod hooks;
pub mod jobs;
mod patch;

use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::api::{DynamicObject, Patch, PatchParams};
use operator_core::{Doing, Failure, Outcome, Severity, Subject};
use serde_json::Value;

use crate::allowance::LARGE_WORKLOAD;
use crate::api::{Kind, reason};
use crate::controller::Shared;
use crate::history::History;
use crate::plan::{Change, NewJob, Plan, Purpose, Step};
use crate::record::Record;
use crate::settings::Strategy;
use crate::spec::{Progress, Workload};
use crate::status;

/// Pods have old secrets while a rollout is refused, so its backoff stops here.
const LONGEST_RETRY: Duration = Duration::from_secs(15);

/// How often a Job that waits for room among the parked ones looks again.
const PARKING_CHECK: Duration = Duration::from_secs(5);

/// The reason of a reconcile that stands in line for a rollout.
pub const AWAITING_TURN: &str = "AwaitingTurn";

struct Applier<'a> {
    shared: &'a Shared,
    subject: &'a Subject<Workload>,
    /// As it was planned for.
    workload: &'a Workload,
    job: Option<&'a NewJob>,
}

pub async fn apply(
    shared: &Shared,
    subject: &Subject<Workload>,
    plan: Plan,
) -> Result<Outcome, Failure> {
    let workload = &*subject.get();
    let job = if let Step::Write { job, .. } = &plan.step { job.as_ref() } else { None };
    let applier = Applier { shared, subject, workload, job };
    if plan.step != Step::AwaitVault {
        status::tell_passing(shared, subject, &plan.passing).await;
    }
    let waiting = |why: &str| Outcome::waiting("Waiting", format!("Waiting for {why}")).silent();
    // The steps that ask the API server get the whole workload back.
    let asks = matches!(plan.step, Step::Notice { .. } | Step::Release | Step::Write { .. });
    let allowance = shared.allowances.of(&workload.id.key.namespace);
    let is_large = asks && workload.size > LARGE_WORKLOAD;
    if is_large {
        let turn = shared.histories.with(workload, |history| {
            *history.booked.get_or_insert_with(|| allowance.book_write(workload.size))
        });
        let delay = turn.saturating_duration_since(Instant::now());
        if !delay.is_zero() {
            return Ok(waiting("other large workloads of its namespace").recheck(delay));
        }
    }
    let _alone = if is_large { Some(allowance.heavy_work.lock().await) } else { None };
    let _request = if asks { allowance.request().await } else { None };
    match &plan.step {
        Step::Rest => applier.remember(|history| (history.noticed, history.failure) = (None, None)),
        Step::AwaitVault => return Ok(waiting("Vault")),
        Step::Wait { delay, why } => return Ok(waiting(why).recheck(*delay)),
        Step::Notice { changes, delay } => {
            // A template that is in place by now may be older than the changes, whatever the cache says.
            applier.take(&applier.read().await?);
            applier
                .remember(|history| history.notice(operator_core::hash(changes), Timestamp::now()));
            tracing::info!("Noticed: {}", status::list(changes));
            return Ok(waiting("the sources to settle").recheck(*delay));
        }
        Step::Release => {
            applier.patch(patch::record(workload, None)).await?;
            applier.remember(|history| history.record = None);
        }
        Step::Write { record, purpose, .. } => {
            let rolls = matches!(purpose, Purpose::Roll(_) | Purpose::RollAgain);
            let parking =
                shared.parking.as_ref().filter(|_| rolls && workload.id.kind == Kind::Job);
            if parking.is_some_and(|parking| !parking.has_room(&allowance.namespace)) {
                return Ok(
                    waiting("other Jobs of its namespace to be replaced").recheck(PARKING_CHECK)
                );
            }
            if rolls && !shared.pacer.admit(&workload.id) {
                return Ok(Outcome::waiting(AWAITING_TURN, "Waiting for its turn to roll").silent());
            }
            applier.write(record, purpose).await?;
            status::tell(subject, &plan.news).await;
        }
    }
    Ok(Outcome::done("Current", "The pods have the sources as they are").silent())
}

impl Applier<'_> {
    fn remember(&self, change: impl FnOnce(&mut History)) {
        self.shared.histories.with(self.workload, change);
    }

    async fn write(&self, record: &Record, purpose: &Purpose) -> Result<(), Failure> {
        let record_only = patch::record(self.workload, Some(record));
        match purpose {
            Purpose::Note | Purpose::Restore => self.patch(record_only).await?,
            Purpose::HandOver(changes) => {
                self.patch(record_only).await?;
                let carrier =
                    if self.workload.schedule.is_some() { "scheduled Job" } else { "rollout" };
                let changes = status::list(changes);
                let message =
                    format!("{changes}, and a {carrier} that began afterwards carries that");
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
        self.remember(|history| history.wrote(purpose, Timestamp::now()));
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
        let (Shared { cx, settings, webhook, parking, .. }, workload) =
            (self.shared, self.workload);
        let parking = parking.as_ref().filter(|_| workload.id.kind == Kind::Job);
        let action = match (webhook, parking, self.job) {
            (Some(webhook), ..) => {
                self.read_unchanged().await?;
                webhook.call().await?;
                "posted to the webhook"
            }
            (None, Some(parking), _) => {
                let parked = parking.park(self.read_unchanged().await?).await?;
                return Ok(parked.then_some("running the Job again"));
            }
            (None, None, Some(job)) => {
                let live = self.read_unchanged().await?;
                if let Some(changed) = cron_jobs::start(cx, self.subject, live, job).await? {
                    self.take(&changed);
                }
                "started a Job"
            }
            (None, None, None) => {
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
                let kept = workload.keeps_pods.filter(|_| !workload.restarts);
                return Ok(Some(kept.unwrap_or("rolling the pods")));
            }
        };
        // The deed is done. If its record is refused, the next reconcile only writes that back.
        self.remember(|history| history.record = Some(record.clone().into()));
        if self.patch(patch::record(&self.subject.get(), Some(record))).await.is_err() {
            self.shared.queues.wake(&workload.id);
        }
        Ok(Some(action))
    }

    async fn read(&self) -> Result<DynamicObject, Failure> {
        self.remember(|history| history.booked = None);
        let id = &self.workload.id;
        let live = id.kind.api(&self.shared.cx, &id.key.namespace).get_opt(&id.key.name).await;
        let live = live.doing(format!("read {id}"))?;
        let mut live = live.ok_or_else(|| Failure::conflict(format!("{id} was deleted")))?;
        live.metadata.managed_fields = None;
        Ok(live)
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
        self.remember(|history| history.booked = None);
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
