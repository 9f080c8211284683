//! Every decision of the reconciler, as a pure function of what was observed and the time.
//!
//! The planner first updates the record (the operator's state, in the resource's status) from what it sees (`marks`,
//! `bootstrap`, `health`). It then works out the one change that is due (`intent`, `recover`), and advances that
//! change's stored actions (`actions`). Whatever came of that, it keeps every member's Pod and claim in place (`heal`).
//! Last, it adds the database's routine tasks, such as renewing certificates, and chooses what to report (`conclude`).

mod actions;
mod bootstrap;
mod deletion;
mod heal;
pub mod health;
mod image;
mod import;
mod in_place;
mod intent;
pub mod marks;
mod planner;
mod recover;
pub mod rules;
pub mod steps;

use jiff::Timestamp;
use kube::ResourceExt;
use operator_core::refusal::{Cause, Refusal};
use operator_core::{Failure, Outcome};

use self::marks::data_behind;
use self::planner::Planner;
use self::rules::Rules;
use self::steps::{Plan, RECHECK_IDLE, RECHECK_SOON, Report, Step, waiting};
use crate::members::observed::Observed;
use crate::names::MONITOR;
use crate::resources::Shared;

pub fn plan<E: Rules>(observed: &Observed<E>, now: Timestamp) -> Plan<E::Call> {
    let desired = &*observed.desired;
    if desired.metadata.deletion_timestamp.is_some() {
        return deletion::finalize(observed);
    }
    if let Some(plan) = E::take_over(observed) {
        return plan;
    }
    let refusal = desired.refusal.as_ref().map(|why| Failure::terminal("InvalidSpec", why));
    let Some(spec) = &desired.spec else {
        return Plan::only(Err(refusal.unwrap_or_else(|| Failure::terminal("InvalidSpec", ""))));
    };
    let mut planner = Planner {
        observed,
        spec,
        view: &observed.view,
        now,
        record: desired.record.clone(),
        steps: Vec::new(),
        events: Vec::new(),
        blocked: refusal.into_iter().collect(),
        has_moved_marks: false,
    };
    if observed.skipped_database {
        if desired.paused_by.is_none() && observed.view.access_problem.is_none() {
            planner.heal_without_database();
        }
        let outcome = Ok(waiting("Healing", "Missing Pods are made again", RECHECK_SOON));
        return Plan { steps: planner.steps, ..Plan::only(outcome) };
    }
    let outcome = match &desired.paused_by {
        Some(cause) => {
            // Time spent paused must not count towards replacing a member that is down.
            planner.record.members.iter_mut().for_each(|member| member.unready_since = None);
            Ok(Outcome::paused(cause))
        }
        None => planner.run(),
    };

    let is_importing = planner.record.is_importing();
    let exists = !planner.record.members.is_empty() || is_importing;
    let shared = (exists && desired.paused_by.is_none()).then(|| E::shared(&planner.inputs()));
    let Planner { mut record, mut steps, events, .. } = planner;
    for step in &mut steps {
        if let Step::DeletePod(pod) = step
            && let Some(quicker) = heal::abort(pod)
        {
            *step = quicker;
        }
    }
    if let Some(Shared { monitor, .. }) = &shared {
        record.accepted_spec = Some(desired.spec_json.clone());
        record
            .marks
            .extend(monitor.iter().map(|monitor| format!("{MONITOR}{}", monitor.name_any())));
    }
    let has_volumes = spec.groups.iter().any(|group| group.claim.is_some());
    let is_new = record.cluster_id.is_none();
    Plan {
        finalizer: exists
            .then_some(has_volumes && !desired.retains_volumes || is_new || is_importing),
        shared,
        requires_policy: is_new || record.awaits_cutover(),
        leaves_status: false,
        record: (record != desired.record).then_some(record),
        steps,
        events,
        outcome,
    }
}

impl<E: Rules> Planner<'_, E> {
    fn run(&mut self) -> Report {
        if self.record.members.is_empty() && !self.record.is_importing() {
            return self.adopt_or_create();
        }
        self.record.layout = Some(self.spec.layout.clone());
        self.forget_inherited_pods();
        // A database is held (closed to clients) while it has less data than the status says it had. The reconcile that
        // ends this does nothing else yet, because its observations were judged against the old status.
        let was_held = self.record.is_held();
        self.review_marks();
        let mut import = None;
        if self.restore_in_place() {
            return Ok(waiting(
                "Restoring",
                "The members are being swapped for a new one",
                RECHECK_SOON,
            ));
        }
        let action = if was_held || self.record.is_held() {
            self.hold();
            None
        } else if self.adopt() {
            // The members just found on volumes have not been asked yet, so decisions wait for the next reconcile.
            let message = "Members were found that the status lacked";
            return Ok(waiting("Adopting", message, RECHECK_SOON));
        } else {
            self.inspect();
            // The members that join during a cut-over keep to the version that was checked against the source's.
            if !self.record.is_importing() || self.record.awaits_cutover() {
                self.choose_image();
            }
            self.follow_recovery_order();
            import = self.review_import();
            self.execute()
        };
        self.heal();

        let mut tasks = E::routine_tasks(&self.inputs());
        self.record.marks = tasks.marks;
        for (setting, value) in tasks.founding {
            self.record.founding.entry(setting).or_insert(value);
        }
        self.blocked.extend(tasks.blocked);
        // Users, alarms and the like belong to a move's source for as long as it has a member.
        if self.record.is_importing() {
            tasks.calls.clear();
            let unready = import.is_none().then(|| "The move waits for the new members".into());
            tasks.waiting = Vec::from_iter(unready);
        }
        let outcome = match import {
            Some(Err(obstacle)) => Err(obstacle),
            import => self.conclude(import.or(action), &tasks.waiting),
        };
        let restoring = self.record.restoring().map(|restore| restore.describe());
        let outcome = outcome.map(|outcome| {
            restoring.map_or(outcome, |state| waiting("Restoring", state, RECHECK_SOON * 4))
        });
        let soon = !tasks.secrets.is_empty() || !tasks.waiting.is_empty();
        self.steps.splice(..0, tasks.secrets.into_iter().map(Step::WriteSecret));
        self.steps.extend(tasks.calls.into_iter().map(Step::RoutineCall));
        let delay = if soon { RECHECK_SOON * 4 } else { RECHECK_IDLE };
        outcome.map(|outcome| outcome.recheck(delay)).map_err(|failure| failure.recheck(delay))
    }

    /// The outcome to report. `action` is how the first action in `status.plan` stands, and `pending_tasks` is what
    /// routine work waits for.
    fn conclude(&mut self, action: Option<Report>, pending_tasks: &[String]) -> Report {
        if let Some(failure) = data_behind(&self.record) {
            return Err(failure.recheck(RECHECK_IDLE / 4));
        }
        if let Some(access_problem) = &self.view.access_problem {
            return Err(Failure::terminal("Unreachable", access_problem).recheck(RECHECK_IDLE / 4));
        }
        let problems = self.problems();
        if self.record.cluster_id.is_none() {
            let message = format!("The members have yet to form a quorum: {problems}");
            return match self.blocked.first() {
                Some(failure) => Err(failure.clone()),
                None => Ok(waiting("Creating", message, RECHECK_SOON * 4)),
            };
        }
        if let Some(refusal) = self.refusal_in_place_of_quorum() {
            return refused(refusal);
        }
        if let Some(outage) = self.outage(&problems) {
            return outage;
        }
        if let Some(failure) = self.blocked.first() {
            let delay = if action.is_some() { RECHECK_SOON * 4 } else { RECHECK_IDLE };
            return Err(failure.clone().recheck(delay));
        }
        if let Some(action) = action {
            return action;
        }
        if !self.view.alarms.is_empty() {
            return Err(Failure::terminal("Alarm", self.view.alarms.join("; ")));
        }
        if let Some(refusal) = self.view.refusals.iter().min_by_key(|refusal| is_temporary(refusal))
        {
            return refused(refusal);
        }
        if !problems.is_empty() {
            return Ok(waiting("Degraded", problems, RECHECK_IDLE / 4));
        }
        if !self.has_wanted_image() {
            let message = format!("A Pod is trying the image {}", self.spec.image.image);
            return Ok(waiting("TryingImage", message, RECHECK_IDLE));
        }
        if let Some(claim) = self.growing_claim() {
            let message = format!("Volume {claim} is being grown");
            return Ok(waiting("GrowingVolume", message, RECHECK_IDLE));
        }
        if !pending_tasks.is_empty() {
            return Ok(waiting("Updating", pending_tasks.join("; "), RECHECK_IDLE));
        }
        // A busy database's position (its mark) is copied to claims and Pods every minute. That does not count as a
        // pending change.
        let copies_marks = |step: &Step<E::Call>| {
            self.has_moved_marks && matches!(step, Step::PatchClaim(..) | Step::PatchPod(..))
        };
        if !self.steps.iter().all(copies_marks) {
            let message = "Pods and volumes are being brought up to date";
            return Ok(waiting("Updating", message, RECHECK_SOON));
        }
        Ok(Outcome::done("UpToDate", "Every member is healthy and as the spec says"))
    }

    fn problems(&self) -> String {
        let problems = self.record.members.iter().filter_map(|member| {
            let unhealthy_reason = self.observed.unhealthy_reason(member)?;
            Some(format!("{}: {unhealthy_reason}", member.name))
        });
        problems.collect::<Vec<_>>().join("; ")
    }
}

fn is_temporary(refusal: &Refusal) -> bool {
    matches!(refusal.cause, Cause::Loading | Cause::Busy)
}

fn refused(refusal: &Refusal) -> Report {
    let (reason, message) = (refusal.cause.reason(), refusal.message());
    if is_temporary(refusal) {
        return Ok(waiting(reason, message, RECHECK_IDLE / 4));
    }
    Err(Failure::terminal(reason, message).recheck(RECHECK_IDLE / 4))
}
