//! Makes the writes that were planned for a workload, as soon as the limits on their rate allow.
//!
//! The record is the workload's annotation with a hash of each Secret, ConfigMap and Vault secret that it uses. The
//! pacer limits how fast reloads start and how many rollouts run at once.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use kube::api::{DeleteParams, DynamicObject, Patch};
use operator_core::{Context as Core, Doing, Failure, Key, Outcome, Severity, Subject};
use serde_json::Value;

use super::observed::Observed;
use super::plan::{NewJob, Plan, Reload, Step};
use super::status::{self, AWAITING_TURN, waiting};
use crate::client::workloads::{api, create_job, delete_job};
use crate::context::{Context, LARGE_WORKLOAD};
use crate::flags::Strategy;
use crate::frontend;
use crate::model::{History, Problem, Progress, Purpose, Record, Workload};
use crate::names::{Kind, reason};
use crate::resources::{job, patch};

/// How often the reload of a Job is tried again while too many Jobs of its namespace are being replaced.
const PARKING_CHECK: Duration = Duration::from_secs(5);

struct Applier<'a> {
    context: &'a Context,
    subject: &'a Subject<Workload>,
    /// The workload as the plan saw it. `subject` follows later reads and writes.
    workload: &'a Workload,
}

pub async fn apply(
    context: &Context,
    subject: &Subject<Workload>,
    observed: &Observed,
    plan: &Plan,
) -> Result<Outcome, Failure> {
    let workload = &*subject.get();
    let applier = Applier { context, subject, workload };
    match &plan.polls {
        Some(polls) => context.subscribe(&workload.id, polls, observed.index_bytes)?,
        None => context.unsubscribe(&workload.id),
    }
    // A problem, such as a Vault outage, gets an Event only if the last reconcile did not have it. Until Vault answers,
    // the plan's list is incomplete. `new_among` would remember that list, and old problems would get Events again.
    if plan.step != Step::AwaitVault {
        applier
            .publish(&applier.history(|history| history.new_among(&plan.transient_problems)))
            .await;
    }

    // These three cases get the whole workload back from the API server, which the namespace's quota limits.
    let makes_request =
        matches!(plan.step, Step::Notice { .. } | Step::RemoveRecord | Step::Write { .. });
    let quota = context.quotas.of(&workload.id.key.namespace);
    let is_large = makes_request && workload.size > LARGE_WORKLOAD;
    if is_large {
        let book = || quota.book_write(workload.size);
        let turn = applier.history(|history| *history.booked_request.get_or_insert_with(book));
        let delay = turn.saturating_duration_since(Instant::now());
        if !delay.is_zero() {
            return Ok(waiting("other large workloads of its namespace").recheck(delay));
        }
    }
    let _alone = if is_large { Some(quota.heavy_work.lock().await) } else { None };
    let _request = if makes_request { quota.request().await } else { None };

    match &plan.step {
        Step::AwaitVault | Step::Wait { .. } => {}
        Step::Rest => applier.history(|history| (history.noticed, history.failure) = (None, None)),
        Step::Notice { changes, .. } => {
            // The cache may lag. A template that is in place by now could predate the changes, and
            // must not be taken later for a rollout that began after them.
            applier.advance(&applier.read().await?);
            applier
                .history(|history| history.notice(operator_core::hash(changes), Timestamp::now()));
            tracing::info!("Noticed: {}", status::list(changes));
        }
        Step::RemoveRecord => {
            applier.patch(patch::record(workload, None)).await?;
            applier.history(|history| history.record = None);
        }
        Step::Write { record, purpose, reload } => {
            if let Some(reload) = reload {
                if let Some(waiting) = applier.take_turn() {
                    return Ok(waiting);
                }
                applier.reload(record, purpose, reload).await?;
            } else {
                applier.patch(patch::record(workload, Some(record))).await?;
            }
            if let Purpose::SkipReload(changes) = purpose {
                let message = status::skipped(workload, changes);
                subject.event(Severity::Normal, reason::RELOAD_SKIPPED, &message).await;
            }
            applier.history(|history| history.wrote(purpose, Timestamp::now()));
            applier.publish(&plan.recorded_problems).await;
        }
    }
    Ok(status::outcome(&plan.step))
}

impl Applier<'_> {
    fn history<T>(&self, access: impl FnOnce(&mut History) -> T) -> T {
        self.context.histories.with(self.workload, access)
    }

    async fn publish(&self, problems: &[Problem]) {
        for problem in problems {
            let severity = if problem.harmless { Severity::Normal } else { Severity::Warning };
            self.subject.event(severity, problem.reason, &problem.message).await;
        }
    }

    /// Asks for a turn to reload. Returns the outcome to wait with, if the reload may not start yet.
    fn take_turn(&self) -> Option<Outcome> {
        let id = &self.workload.id;
        let parked = self.context.parked_jobs.as_ref().filter(|_| id.kind == Kind::Job);
        if parked.is_some_and(|parked| !parked.has_room(&id.key.namespace)) {
            return Some(
                waiting("other Jobs of its namespace to be replaced").recheck(PARKING_CHECK),
            );
        }
        let waiting = Outcome::waiting(AWAITING_TURN, "Waiting for its turn to roll").silent();
        (!self.context.pacer.admit(id)).then_some(waiting)
    }

    /// Starts the reload, and reports it to the pacer, in the metrics, in an alert and in an Event.
    async fn reload(
        &self,
        record: &Record,
        purpose: &Purpose,
        reload: &Reload,
    ) -> Result<(), Failure> {
        let Context { core, flags, pacer, metrics, alerts, .. } = self.context;
        let id = &self.workload.id;
        match self.start(record, purpose, reload).await {
            Ok(true) => {}
            Ok(false) => return Ok(()),
            Err(failure) if failure.is_conflict() => return Err(failure),
            Err(failure) => {
                metrics.count_reload(&id.key.namespace, false);
                return Err(status::reload_failed(purpose, &failure));
            }
        }
        pacer.started(id, flags.rollout_timeout);
        // If there is no rollout to wait for, no event of the watch would free this workload's place among the running
        // rollouts.
        if self.context.workload(id).is_none_or(|now| now.progress == Progress::Finished) {
            pacer.finished(id);
        }
        metrics.count_reload(&id.key.namespace, true);
        let message = status::reloaded(self.workload, purpose, reload);
        if let Some(alerts) = alerts {
            core.spawn(alerts.send(&format!("{id}: {message}")));
        }
        self.subject.event(Severity::Normal, reason::RELOADED, &message).await;
        Ok(())
    }

    /// Makes the writes of a reload. A workload that is a Job is reloaded by deleting it and creating it again. Returns
    /// false only if that was under way already.
    async fn start(
        &self,
        record: &Record,
        purpose: &Purpose,
        reload: &Reload,
    ) -> Result<bool, Failure> {
        let Context { core, webhook, parked_jobs, queues, .. } = self.context;
        let not_set_up = || Failure::terminal("InternalError", "This kind of reload is not set up");
        match reload {
            Reload::Rollout(strategy) => {
                let mut containers = None;
                if *strategy == Strategy::EnvVars {
                    // A merge patch replaces a list whole, so it needs the current one. An Argo Rollout
                    // accepts no strategic merge patch.
                    let live = self.read_unchanged().await?;
                    containers = live.data.pointer("/spec/template/spec/containers").cloned();
                }
                let changes =
                    if let Purpose::Reload(changes) = purpose { &changes[..] } else { &[] };
                let patch =
                    patch::rollout(self.workload, record, changes, containers, Timestamp::now());
                return self.patch(patch).await.map(|()| true);
            }
            // The new Job starts without a record, and gets one as any new workload does.
            Reload::ReplaceJob => {
                let parked = parked_jobs.as_ref().ok_or_else(not_set_up)?;
                return parked.park(self.read_unchanged().await?).await;
            }
            Reload::Webhook => {
                self.read_unchanged().await?;
                webhook.as_ref().ok_or_else(not_set_up)?.call().await?;
            }
            Reload::StartJob(job) => {
                let live = self.read_unchanged().await?;
                if let Some(patched) = start_job(core, self.subject, live, job).await? {
                    self.advance(&patched);
                }
            }
        }
        // The reload has happened. The in-memory history gets the record first, so that if the patch fails, the next
        // reconcile only restores the record and does not reload again.
        self.history(|history| history.record = Some(record.clone().into()));
        if self.patch(patch::record(&self.subject.get(), Some(record))).await.is_err() {
            queues.wake(&self.workload.id);
        }
        Ok(true)
    }

    /// Reads the whole workload from the API server.
    async fn read(&self) -> Result<DynamicObject, Failure> {
        self.history(|history| history.booked_request = None);
        let id = &self.workload.id;
        let live = api(&self.context.core, id.kind, &id.key.namespace).get_opt(&id.key.name).await;
        let live = live.doing(format!("read {id}"))?;
        let mut live = live.ok_or_else(|| Failure::conflict(format!("{id} was deleted")))?;
        live.metadata.managed_fields = None;
        Ok(live)
    }

    /// Reads the workload, and fails with a conflict if it is not the version that the plan saw.
    async fn read_unchanged(&self) -> Result<DynamicObject, Failure> {
        let live = self.read().await?;
        if live.metadata.resource_version.as_ref() == Some(&self.workload.resource_version) {
            return Ok(live);
        }
        self.advance(&live);
        Err(Failure::conflict(format!("{} has changed", self.workload.id)))
    }

    async fn patch(&self, patch: Value) -> Result<(), Failure> {
        self.history(|history| history.booked_request = None);
        let core = &self.context.core;
        let id = &self.workload.id;
        let api = api(core, id.kind, &id.key.namespace);
        match api.patch(&id.key.name, &core.patch_params(), &Patch::Merge(patch)).await {
            Err(kube::Error::Api(status)) if status.code == 404 => {
                Err(Failure::conflict(format!("{id} was deleted")))
            }
            patched => patched.map(|object| self.advance(&object)).doing(format!("patch {id}")),
        }
    }

    /// Puts a reply of the API server into the cache, without waiting for the watch to deliver it.
    fn advance(&self, object: &DynamicObject) {
        if let Some(workload) =
            frontend::workload(self.workload.id.kind, object, &self.context.flags)
        {
            self.subject.advance(&workload.resource_version.clone(), workload);
        }
    }
}

/// Starts one Job of a CronJob, and returns the new CronJob if its status was patched.
/// Every write is safe to repeat after a crash.
async fn start_job(
    core: &Core,
    subject: &Subject<Workload>,
    mut cron_job: DynamicObject,
    new: &NewJob,
) -> Result<Option<DynamicObject>, Failure> {
    let Key { namespace, name } = subject.key();
    let job = job::from_cron_job(&mut cron_job, &new.name)?;
    if !new.replaces.is_empty() {
        // A dry run comes first, so that no running Job is deleted for one that would be refused.
        create_job(core, &job, true).await?;
    }
    for old in &new.replaces {
        let key = subject.key().sibling(&old.name);
        match delete_job(core, &key, &old.uid, DeleteParams::background()).await {
            // The Job is gone already, or another Job has its name.
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => continue,
            deleted => deleted.doing(format!("delete Job {}", old.name))?,
        }
        let message =
            format!("Deleted the running Job {}, since concurrencyPolicy is Replace", old.name);
        subject.event(Severity::Normal, reason::JOB_REPLACED, &message).await;
    }
    create_job(core, &job, false).await?;
    if !new.is_listed {
        return Ok(None);
    }

    // The Job is read back for its UID. Someone else's Job of the same name is not listed.
    let job = api(core, Kind::Job, namespace).get_metadata_opt(&new.name).await;
    let job = job.doing(format!("read Job {}", new.name))?;
    let is_owner = |owner: &OwnerReference| Some(&owner.uid) == cron_job.metadata.uid.as_ref();
    let Some(job) = job.filter(|job| job.owner_references().iter().any(is_owner)) else {
        return Ok(None);
    };
    let patch = Patch::Merge(patch::active_job(&cron_job.metadata, &job.metadata));
    let patched =
        api(core, Kind::CronJob, namespace).patch_status(name, &core.patch_params(), &patch).await;
    patched.map(Some).doing(format!("list Job {} in the status of CronJob {name}", new.name))
}
