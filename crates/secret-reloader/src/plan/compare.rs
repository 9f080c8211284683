//! Compares each source with its record.

use jiff::{SignedDuration, Timestamp};

use crate::api::{PROBLEM_LIMIT, Problem, reason};
use crate::observe::{Observed, Origin, Reading, Sighting};
use crate::record::{FORMAT, Mark, Record};
use crate::spec::Workload;
use crate::vault::Fault;

/// A reason to roll.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Change {
    /// Such as "Secret db changed".
    pub text: String,
    pub origin: Origin,
    /// Empty for a source that is gone.
    pub fingerprint: String,
}

pub struct Comparison {
    /// The record once the changes are dealt with. It has the old one's serial.
    pub record: Record,
    pub changes: Vec<Change>,
    /// Problems that the old record does not list as told.
    pub news: Vec<Problem>,
    /// An outage concerns every workload at once, so it is told without a write to each.
    pub outage: Option<Problem>,
}

pub fn compare(
    workload: &Workload,
    observed: &Observed,
    old: Option<&Record>,
    now: Timestamp,
) -> Comparison {
    let expressions: Vec<_> = workload
        .patterns
        .iter()
        .map(|it| (it.store.lower_case(), &it.expressions, &it.excluded))
        .collect();
    let mut record = Record {
        format: FORMAT,
        key: observed.key.clone(),
        uid: workload.uid.clone(),
        serial: old.map_or(0, |old| old.serial),
        patterns: if expressions.is_empty() {
            String::new()
        } else {
            operator_core::text::checksum(&expressions)
        },
        ..Record::default()
    };
    // The pods of a workload made under our watch may be older than the version that we see first.
    // Its creation time is cut to the second.
    let started =
        workload.unchanged_since.filter(|made| old.is_none() && *made > observed.key_created);
    let unread = started
        .and_then(|made| made.checked_add(SignedDuration::from_secs(1)).ok())
        .map(Mark::UnreadSince);
    let same_patterns = old.is_some_and(|old| old.patterns == record.patterns);

    let (mut changes, mut outage) = (Vec::new(), None);
    let mut problems = [&*workload.problems, &observed.problems, &workload.mistakes].concat();
    problems.sort_by_key(|problem| problem.reason != reason::TOO_LARGE);
    for sighting in &observed.sightings {
        let unlisted = if sighting.by_pattern && same_patterns {
            Some(&Mark::Absent)
        } else {
            unread.as_ref()
        };
        let before = old.and_then(|old| old.sources.get(&sighting.id)).or(unlisted);
        let (mark, verb) = judge(sighting, before, observed, now);
        match problem(sighting, &mark, observed) {
            Some(problem) if problem.reason == reason::VAULT_UNAVAILABLE => outage = Some(problem),
            problem => problems.extend(problem),
        }
        changes.extend(verb.map(|verb| Change {
            text: format!("{} {verb}", sighting.label),
            origin: sighting.origin.clone(),
            fingerprint: if let Mark::Seen(fingerprint) = &mark {
                fingerprint.clone()
            } else {
                String::new()
            },
        }));
        if !(sighting.by_pattern && mark == Mark::Absent) {
            record.sources.insert(sighting.id.clone(), mark);
        }
    }

    let told = old.map_or(&[][..], |old| &old.told);
    if outage.is_some() {
        // The outage hides what else is wrong in Vault, which would be news again afterwards.
        record.told = told.to_vec();
    }
    let mut news = Vec::new();
    for problem in problems.into_iter().take(PROBLEM_LIMIT) {
        let id = operator_core::text::checksum(&problem.message);
        if record.told.len() < PROBLEM_LIMIT && !record.told.contains(&id) {
            news.extend((!told.contains(&id)).then_some(problem));
            record.told.push(id);
        }
    }
    record.told.sort();
    Comparison { record, changes, news, outage }
}

/// The source's new mark, and what happened to it if that is a reason to roll.
fn judge(
    sighting: &Sighting,
    before: Option<&Mark>,
    observed: &Observed,
    now: Timestamp,
) -> (Mark, Option<&'static str>) {
    let settings = &observed.settings;
    match (&sighting.reading, before) {
        (Reading::Present { fingerprint, written }, before) => {
            let verb = match before {
                Some(Mark::Seen(old)) => (old != fingerprint).then_some("changed"),
                Some(Mark::UnreadSince(since)) => {
                    written.is_some_and(|at| at >= *since).then_some("changed")
                }
                Some(Mark::Absent) => settings.reload_on_create.then_some("was created"),
                Some(Mark::Ignored) | None => None,
            };
            (Mark::Seen(fingerprint.clone()), verb)
        }
        (Reading::Absent, Some(Mark::Seen(_)))
            if settings.reload_on_delete && sighting.origin != Origin::Vault =>
        {
            (Mark::Absent, Some("was deleted"))
        }
        // The pods still have what they had, and that is what its return is compared with.
        (Reading::Absent, Some(seen @ Mark::Seen(_))) => (seen.clone(), None),
        (Reading::Absent, _) => (Mark::Absent, None),
        (Reading::Ignored, _) => (Mark::Ignored, None),
        (Reading::Awaited | Reading::Unreadable(_), before) => {
            (before.cloned().unwrap_or(Mark::UnreadSince(now)), None)
        }
    }
}

fn problem(sighting: &Sighting, mark: &Mark, observed: &Observed) -> Option<Problem> {
    let label = &sighting.label;
    let (reason, message, harmless) = match &sighting.reading {
        Reading::Absent if sighting.origin == Origin::Vault => {
            (reason::MISSING, format!("{label} does not exist"), observed.missing_is_harmless)
        }
        Reading::Absent if matches!(mark, Mark::Seen(_)) => {
            let message =
                format!("{label} is gone. The workload rolls if it returns with other data");
            (reason::MISSING, message, sighting.by_pattern)
        }
        Reading::Unreadable(fault @ Fault::Unavailable(_)) => (
            reason::VAULT_UNAVAILABLE,
            format!("Changes in Vault wait until it can be read: {fault}"),
            false,
        ),
        Reading::Unreadable(
            fault @ (Fault::Dynamic(_) | Fault::NotAllowed | Fault::NothingAllowed),
        ) => (
            reason::NOT_WATCHED,
            format!("{label} is not watched: {fault}"),
            matches!(fault, Fault::Dynamic(_)),
        ),
        Reading::Unreadable(fault) => {
            (reason::UNREADABLE, format!("{label} cannot be read: {fault}"), false)
        }
        _ => return None,
    };
    Some(Problem { reason, message, harmless })
}
