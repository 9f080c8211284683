//! Decides whether a workload's record is written, its pods are rolled, or something is waited for.

mod compare;
mod cron_job;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use compare::Change;
use compare::compare;
pub use cron_job::NewJob;
use jiff::Timestamp;

use crate::api::{self, Problem, reason};
use crate::history::{Noticed, Tries};
use crate::observe::{Observed, Reading};
use crate::record::Record;
use crate::spec::Workload;

/// Sources that never rest delay a rollout by this many settle periods at most.
const SETTLE_LIMIT: u32 = 10;
/// Whoever undoes a rollout this often means it.
const REPEAT_LIMIT: u32 = 3;
/// A record is written back at once this often, and then ever more slowly.
const FREE_RESTORES: u32 = 3;
const LONGEST_BACKOFF: Duration = Duration::from_mins(5);

#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    pub step: Step,
    /// To be told once the record, which lists them, is written.
    pub news: Vec<Problem>,
    /// To be told once for as long as they last.
    pub passing: Vec<Problem>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Rest,
    /// Vault's answer will wake the workload.
    AwaitVault,
    /// Notes new changes, and which templates came before them.
    Notice {
        changes: Vec<Change>,
        delay: Duration,
    },
    Wait {
        delay: Duration,
        why: &'static str,
    },
    Write {
        record: Box<Record>,
        purpose: Purpose,
        /// For a reload of a CronJob.
        job: Option<NewJob>,
    },
    /// Removes the record of a workload that opted out.
    Release,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Sources or problems came or went.
    Note,
    /// Somebody stripped the record, or put an older one back.
    Restore,
    Roll(Vec<Change>),
    /// Somebody else's rollout, or a scheduled Job, began after these changes, and carries them.
    HandOver(Vec<Change>),
    /// The template went back to one whose pods predate a change.
    RollAgain,
}

pub fn plan(workload: &Workload, observed: &Observed, now: Timestamp) -> Plan {
    let only = |step| Plan { step, news: Vec::new(), passing: Vec::new() };
    let stored = workload.record.as_deref().filter(|it| it.is_of(&observed.key, &workload.uid));
    if !observed.in_scope {
        return only(Step::Rest);
    }
    if !workload.is_opted_in() {
        let step = if stored.is_some() { Step::Release } else { Step::Rest };
        return Plan { passing: workload.mistakes.to_vec(), ..only(step) };
    }
    if observed.sightings.iter().any(|sighting| sighting.reading == Reading::Awaited) {
        // Going ahead without it could take two rollouts for what one can carry.
        return only(Step::AwaitVault);
    }

    let history = &observed.history;
    let old =
        history.record.as_deref().into_iter().chain(stored).max_by_key(|record| record.serial);
    let comparison = compare(workload, observed, old, now);
    let mut passing: Vec<_> = comparison.outage.into_iter().collect();
    let undone = history.stale.contains(&workload.template);
    if undone && history.repeats.count >= REPEAT_LIMIT {
        let message = format!(
            "The rollout was undone {REPEAT_LIMIT} more times, so pods still run with old secrets. Have whatever rewrites the pod template keep annotation {}, and restart the workload",
            api::ROLLOUT
        );
        passing.push(Problem::new(reason::UNDONE, message));
    }
    if history.restores.recent(now) > FREE_RESTORES {
        let message = format!(
            "Something keeps removing or replacing annotation {}. Without it, a change is missed if the operator restarts",
            api::OBSERVED
        );
        passing.push(Problem::new(reason::CONTESTED, message));
    }

    let purpose = if !comparison.changes.is_empty() {
        for_changes(workload, observed, comparison.changes, now)
    } else if undone && history.repeats.count < REPEAT_LIMIT {
        let due = after(history.repeats.last, backoff(history.repeats.count));
        not_before(due, now, "a pause before it repeats a rollout that was undone")
            .map(|()| Purpose::RollAgain)
    } else if old != stored {
        let excess = history.restores.recent(now).checked_sub(FREE_RESTORES);
        let due = excess.map_or(now, |excess| after(history.restores.last, backoff(excess)));
        not_before(due, now, "a pause before it writes the record back").map(|()| Purpose::Restore)
    } else if stored != Some(&comparison.record) {
        Ok(Purpose::Note)
    } else {
        Err(Step::Rest)
    };
    let record = Record { serial: comparison.record.serial.saturating_add(1), ..comparison.record };
    let (purpose, job) = match purpose {
        Ok(Purpose::Roll(changes)) => match cron_job::new_job(workload, observed, &record, now) {
            Ok(job) => (Purpose::Roll(changes), job),
            Err(_) if current_notice(observed, &changes).is_none() => {
                return Plan { passing, ..only(Step::Notice { changes, delay: Duration::ZERO }) };
            }
            Err(held) => {
                passing.extend(held.problem);
                return Plan { passing, ..only(held.wait) };
            }
        },
        Ok(purpose) => (purpose, None),
        Err(step) => return Plan { passing, ..only(step) },
    };
    let mut news = comparison.news;
    if old.is_none() && workload.record.as_ref().is_some_and(|record| record.uid == workload.uid) {
        let message = "The record on this workload was made with another key, so its sources are recorded anew. If one changed while the operator was down, restart the workload";
        news.push(Problem::new(reason::RECORD_RESET, message));
    }
    Plan { step: Step::Write { record: Box::new(record), purpose, job }, news, passing }
}

/// What was noted about exactly these changes.
fn current_notice<'a>(observed: &'a Observed, changes: &[Change]) -> Option<&'a Noticed> {
    let noticed = observed.history.noticed.as_deref();
    noticed.filter(|noticed| noticed.changes == operator_core::hash(changes))
}

/// Why to write now, or else the step to take instead.
fn for_changes(
    workload: &Workload,
    observed: &Observed,
    changes: Vec<Change>,
    now: Timestamp,
) -> Result<Purpose, Step> {
    let settle = observed.settings.settle;
    let noticed = observed.history.noticed.as_deref();
    let current = current_notice(observed, &changes);
    let first = noticed.map_or(now, |noticed| noticed.first);
    let settled = after(current.map_or(now, |noticed| noticed.last), settle)
        .min(after(first, settle * SETTLE_LIMIT));
    let due = settled.max(after(first, workload.pause));

    let before = current.and_then(|noticed| noticed.templates.as_ref());
    let carried = before.is_some_and(|before| !before.contains(&workload.template))
        || current.is_some_and(|noticed| observed.history.last_scheduled > noticed.last_scheduled);
    match not_before(due, now, "the end of the settle or pause period") {
        Err(Step::Wait { delay, .. }) if current.is_none() => Err(Step::Notice { changes, delay }),
        Err(wait) => Err(wait),
        Ok(()) if carried && observed.settings.webhook_url.is_none() => {
            Ok(Purpose::HandOver(changes))
        }
        Ok(()) => Ok(Purpose::Roll(changes)),
    }
}

fn not_before(due: Timestamp, now: Timestamp, why: &'static str) -> Result<(), Step> {
    if due <= now {
        Ok(())
    } else {
        Err(Step::Wait { delay: due.duration_since(now).unsigned_abs(), why })
    }
}

fn after(time: Timestamp, delay: Duration) -> Timestamp {
    time.checked_add(delay).unwrap_or(Timestamp::MAX)
}

fn backoff(tries: u32) -> Duration {
    Duration::from_secs(2_u64.saturating_pow(tries)).min(LONGEST_BACKOFF)
}

impl Tries {
    /// The count, unless the last try is so long ago that the contest has ended.
    pub fn recent(self, now: Timestamp) -> u32 {
        if now < after(self.last, 2 * LONGEST_BACKOFF) { self.count } else { 0 }
    }
}
