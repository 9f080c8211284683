//! Whether a reload may start a CronJob's Job now, by `suspend` and `concurrencyPolicy`.

use std::time::Duration;

use jiff::Timestamp;
use operator_core::text;

use super::{Step, after, not_before};
use crate::api::{self, Problem, reason};
use crate::observe::Observed;
use crate::record::Record;
use crate::spec::{Concurrency, Run, Workload};

/// A Job's name becomes a label value, which has 63 characters at most.
const NAME_STEM: usize = 50;
/// Kubernetes makes up for a missed run as soon as a CronJob is resumed, and must get there first.
const AFTER_RESUMING: Duration = Duration::from_secs(5);
/// The end of the wait wakes the workload, so this is only a fallback.
const RECHECK: Duration = Duration::from_mins(5);

#[derive(Debug, PartialEq, Eq)]
pub struct NewJob {
    /// It follows from the record, so that a second try finds the first one's Job.
    pub name: String,
    /// The running Jobs that are deleted first.
    pub replaces: Vec<Run>,
    /// It goes into the CronJob's status, which is where Kubernetes looks for running Jobs.
    pub is_listed: bool,
}

/// Why a reload waits. The record stays as it is meanwhile, so the change cannot be lost.
pub struct Held {
    pub wait: Step,
    pub problem: Option<Problem>,
}

/// The Job that goes with the new `record`. Nothing unless a reload of this workload starts one.
pub fn new_job(
    workload: &Workload,
    observed: &Observed,
    record: &Record,
    now: Timestamp,
) -> Result<Option<NewJob>, Box<Held>> {
    let schedule = workload.schedule.as_ref().filter(|_| observed.settings.webhook_url.is_none());
    let Some(schedule) = schedule else { return Ok(None) };
    let stem: String = workload.id.key.name.chars().take(NAME_STEM).collect();
    let suffix = text::checksum(&(record.serial, &record.sources));
    let name = format!("{}-{}", stem.trim_end_matches(['.', '-']), &suffix[..10]);
    let others: Vec<_> = observed.runs.iter().filter(|run| run.name != name).cloned().collect();

    let held = |why, message: String| {
        let problem = Some(Problem::new(reason::RELOAD_WAITING, message).harmless());
        Err(Held { wait: Step::Wait { delay: RECHECK, why }, problem }.into())
    };
    if schedule.suspended {
        let message = format!(
            "A source changed, and its Job waits until this CronJob is resumed. To have reloads run it while it is suspended, set annotation {} to true",
            api::RUN_WHILE_SUSPENDED
        );
        return held("the CronJob to be resumed", message);
    }
    if let (Concurrency::Forbid, Some(running)) = (schedule.concurrency, others.first()) {
        let message = format!(
            "A source changed, and its Job waits until Job {} has ended, since concurrencyPolicy is Forbid",
            running.name
        );
        return held("the CronJob's running Job to end", message);
    }
    let due = observed.history.resumed.map_or(now, |resumed| after(resumed, AFTER_RESUMING));
    not_before(due, now, "a run that the CronJob missed while it was suspended")
        .map_err(|wait| Held { wait, problem: None })?;
    Ok(Some(NewJob {
        name,
        replaces: others,
        is_listed: schedule.concurrency != Concurrency::Allow,
    }))
}
