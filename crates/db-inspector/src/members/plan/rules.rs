//! What the planner has to ask an engine (a kind of database, such as etcd), as five small traits, and the types of
//! their answers.
//!
//! The stored plan is the list of actions in `status.plan`, which together make one change to one member.

use std::collections::BTreeSet;

use operator_core::Failure;
use semver::Version;

use super::steps::{Plan, Report, Step};
use crate::members::observed::Observed;
use crate::model::{Action, Engine, Import, Inputs, Record, SecretWrite, Spec, View};
use crate::names::Labels;
use crate::resources::Builders;

/// Everything that the planner needs of an engine.
pub trait Rules: Builders + Upgrades + Safety + Actions + Routine + Imports {}

impl<E: Builders + Upgrades + Safety + Actions + Routine + Imports> Rules for E {}

/// An engine's rules for moving from one version of its database to another.
pub trait Upgrades: Engine {
    /// Whether a member converts its data as soon as it runs a new version, so that it cannot go back.
    const CONVERTS_DATA: bool;

    /// Allows a member that runs `from` to be moved to `to`, or tells the user why not.
    fn check_upgrade(spec: &Spec<Self::Config>, from: &Version, to: &Version)
    -> Result<(), String>;

    /// Whether a member must be primed: restarted once more on `from`, to make its volume readable by `to`.
    fn needs_priming(_from: &Version, _to: &Version) -> bool {
        false
    }
}

/// An engine's rules for what can be done to a member without losing data or the quorum.
pub trait Safety: Engine {
    /// Whether one member can be made to carry on alone when the quorum is lost for good.
    const CAN_FORCE_QUORUM: bool;

    /// Whether clients can reach members without the Service, so that shutting them out means stopping the servers.
    const STOPS_WHEN_HELD: bool;

    /// Allows an operation on a member, or says what it has to wait for.
    fn may(view: &View<Self::Detail>, operation: Operation, member: &str) -> Result<(), String>;

    /// Whether the readiness gate of the member's Pod is to be open. `None` leaves it as it is.
    fn gate(_view: &View<Self::Detail>, _member: &str) -> Option<bool> {
        None
    }
}

/// The actions by which an engine adds, removes and restarts a member.
pub trait Actions: Engine {
    /// The types of the actions that make a change to a member of this group, in order.
    fn actions(change: Change, group: &str) -> &'static [&'static str];

    /// Says what an action needs next. It is asked only about the types that the planner does not know itself.
    fn progress(inputs: &Inputs<'_, Self>, action: &Action) -> Progress<Self::Call>;

    /// Work on one member, such as defragmenting it, to start when no other change is due.
    fn idle_task(_spec: &Spec<Self::Config>, _view: &View<Self::Detail>) -> Option<IdleTask> {
        None
    }
}

/// What an engine does outside the stored plan of actions.
pub trait Routine: Engine {
    /// The settings that a new database gets and keeps for good, in `status.founding`.
    fn bootstrap_settings() -> Labels;

    /// The whole plan for a database that is still the previous operator's. `None` for any other.
    fn take_over(_observed: &Observed<Self>) -> Option<Plan<Self::Call>> {
        None
    }

    /// Whether a backup can be restored into the running database. The members' Pods and claims must have their names.
    fn can_restore_in_place(_spec: &Spec<Self::Config>) -> bool {
        false
    }

    /// Whether the database refuses writes, as the engine's routine tasks have it do while such a restore saves its data.
    fn has_stopped_writes(_view: &View<Self::Detail>) -> bool {
        false
    }

    /// The work that is due in this reconcile.
    fn routine_tasks(inputs: &Inputs<'_, Self>) -> RoutineTasks<Self::Call>;
}

/// An engine's rules for a live move, in which its members take the place of those of a running database, the source.
pub trait Imports: Engine {
    /// What the move needs next, or `None` if there is no move. `all_members_serve` is true once the new members are
    /// complete and take clients.
    fn import(_inputs: &Inputs<'_, Self>, _all_members_serve: bool) -> Option<Move<Self::Call>> {
        None
    }

    /// Whether the source is known to have no server that could still form a quorum.
    fn is_source_gone(_view: &View<Self::Detail>) -> bool {
        false
    }

    /// What a resource that is deleted during its move needs next, to leave the source on its own.
    fn leave(_view: &View<Self::Detail>) -> Leaving<Self::Call> {
        Leaving::NoSource
    }
}

/// The next step of a live move.
pub struct Move<C> {
    /// The new value of `status.import`. It is stored before the call is sent.
    pub import: Import,
    pub call: Option<C>,
    /// A new member that has to leave, because it endangers the source.
    pub dismissed: Option<String>,
    /// What to report. Without it, the stored actions speak.
    pub report: Option<Report>,
}

pub enum Leaving<C> {
    Call(C),
    /// The members cannot leave yet, for this reason.
    Wait(String),
    /// The source has a quorum, and counts none of the members.
    Left,
    /// There is no source to leave the data to.
    NoSource,
}

pub const NO_QUORUM: &str = "there is no quorum";

/// The work that is due outside the stored plan. Each task follows from what was observed, so it is safe to repeat.
pub struct RoutineTasks<C> {
    pub secrets: Vec<SecretWrite>,
    pub calls: Vec<C>,
    /// The new value of `status.marks`, the notes of what the operator has done in the database. It is stored before
    /// the calls are sent.
    pub marks: BTreeSet<String>,
    /// Settings to add to `status.founding`. A setting that is already there keeps its value.
    pub founding: Labels,
    /// What the database still has to do before it is up to date, in words for the user.
    pub waiting: Vec<String>,
    /// Faults that only the user can mend.
    pub blocked: Vec<Failure>,
}

impl<C> RoutineTasks<C> {
    /// No work, and `status.marks` unchanged.
    pub fn none(record: &Record) -> Self {
        let (secrets, calls, founding, waiting, blocked) = Default::default();
        Self { secrets, calls, marks: record.marks.clone(), founding, waiting, blocked }
    }
}

/// What the planner wants to do to a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Stop the member for a restart.
    Stop,
    /// Begin to remove the member, as by moving its data away.
    Retire,
    /// Drop the member from the database's own list of members.
    Remove,
    /// Stop the member for good.
    Shutdown,
    DeleteVolume,
    /// Start the member under its old name on an empty volume.
    Refill,
}

/// A change to a group's members, which the engine turns into a list of actions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Add,
    Remove,
    Restart,
}

/// Work on one member that becomes a stored plan, with `name` as its stated purpose.
pub struct IdleTask {
    pub name: &'static str,
    pub member: String,
    pub reason: String,
    pub actions: &'static [&'static str],
}

/// What the first action of the stored plan needs next.
pub enum Progress<C> {
    Done,
    /// Make this write, and ask again in the next reconcile.
    Do(Step<C>),
    /// As `Do`, and the member is recorded as leaving for good, since the request may take effect even after it timed
    /// out.
    Retire(Step<C>),
    /// As `Do`, and the annotation of this name, which asked for the request, is removed from the member's Pod.
    DoOnce(Step<C>, &'static str),
    /// Nothing can be done yet. The text says why, and follows "waits: " in the status.
    Wait(String),
    /// What an earlier action achieved does not hold any more, so the stored plan is dropped and made anew.
    Abort,
}
