//! etcd's rules for the planner in `members`: upgrades and storing data comparisons here, membership changes in `actions`,
//! and the routine tasks in the other files.

pub mod actions;
mod certificates;
mod import;
mod logins;
mod obstacles;
mod space;

use semver::Version;

use crate::members::plan::rules::{Routine, RoutineTasks, Upgrades};
use crate::model::Inputs;
use crate::model::etcd::protocol::OWN_ALARM;
use crate::model::etcd::{Call, Comparison, Etcd, Spec, View};
use crate::names::Labels;
use crate::names::etcd::{CLOSED_BY_DEFAULT, COMPARED, DISPUTED, QUOTA_FOLLOWS_VOLUME};

/// The oldest release that may be upgraded to 3.6. Earlier ones could store promoted learners and removed members
/// wrongly, and 3.6 would believe that.
const OLDEST_BEFORE_3_6: Version = Version::new(3, 5, 26);

impl Upgrades for Etcd {
    const CONVERTS_DATA: bool = false;

    fn check_upgrade(_: &Spec, from: &Version, to: &Version) -> Result<(), String> {
        let (major, minor) = (from.major, from.minor);
        let advice = match (to.major == major, to.minor.checked_sub(minor)) {
            (true, Some(1)) if (major, minor) == (3, 5) && *from < OLDEST_BEFORE_3_6 => {
                format!("Go to {OLDEST_BEFORE_3_6} or a later 3.5 first")
            }
            (true, Some(0 | 1)) => return Ok(()),
            _ if to < from => {
                format!("A minor version cannot fall: set it to a {major}.{minor} release")
            }
            _ => format!("Go to {major}.{} first", minor + 1),
        };
        Err(format!("spec.version: etcd cannot go from {from} to {to}. {advice}"))
    }

    /// 3.4 logs a v2 request for each readiness probe, and 3.6 crashes when it replays such a request. A member replays
    /// only what follows its last Raft snapshot, so it is restarted once more on 3.5 (primed) to make it take a snapshot.
    fn needs_priming(from: &Version, to: &Version) -> bool {
        (from.minor, to.minor) == (5, 6)
    }
}

impl Routine for Etcd {
    fn bootstrap_settings() -> Labels {
        [CLOSED_BY_DEFAULT, QUOTA_FOLLOWS_VOLUME].map(|name| (name.into(), "true".into())).into()
    }

    fn can_restore_in_place(spec: &Spec) -> bool {
        spec.config.backup.is_some()
    }

    fn has_stopped_writes(view: &View) -> bool {
        let leader = view
            .quorum
            .as_ref()
            .and_then(|quorum| view.detail.statuses.get(quorum.leader.as_ref()?));
        leader.is_some_and(|status| status.space_alarms().any(|id| id == OWN_ALARM))
    }

    fn routine_tasks(inputs: &Inputs<'_, Self>) -> RoutineTasks<Call> {
        let mut tasks = RoutineTasks::none(inputs.record);
        certificates::sync(inputs, &mut tasks);
        logins::sync(inputs, &mut tasks);
        space::sync(inputs, &mut tasks);
        // A difference in the members' data clears the results of earlier comparisons, so that the comparison is
        // repeated in every reconcile until the data is equal.
        let comparison = &inputs.view.detail.comparison;
        if !matches!(comparison, Comparison::NotDue | Comparison::Failed(_)) {
            tasks.marks.retain(|mark| !mark.starts_with(COMPARED));
        }
        match comparison {
            Comparison::Equal(marks) => tasks.marks.extend(marks.iter().cloned()),
            Comparison::Disputed => tasks.marks.extend([DISPUTED.to_owned()]),
            Comparison::Failed(why) => {
                tasks.waiting.push(format!("The members' data has yet to be compared: {why}"))
            }
            Comparison::NotDue | Comparison::Outvoted => {}
        }
        tasks
    }
}
