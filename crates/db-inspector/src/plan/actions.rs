//! Keeps the plan in step with the intent, and runs its first action.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use operator_core::{Failure, Outcome, Severity};
use serde_json::json;

pub use super::intent::{ADD, REMOVE};
use super::intent::{Intent, RECREATE, RESTART};
pub use super::recover::RECOVER_INTENT;
use super::{AT_REST, Effect, Planner, SOON, trouble, waiting};
use crate::api::{Action, Member, Phase};
use crate::engine::{Engine, Operation, Progress};

/// Lets a new member have its volume and its Pod.
pub const START_MEMBER: &str = "StartMember";
pub const WAIT_FOR_MEMBER_UP: &str = "WaitForMemberUp";
/// Deletes an outdated Pod.
pub const RESTART_MEMBER: &str = "RestartMember";
/// Deletes a Pod for good.
pub const SHUTDOWN_MEMBER: &str = "ShutdownMember";
/// Gives a member an empty volume under its old name.
pub const RECREATE_MEMBER: &str = "RecreateMember";
pub const DELETE_VOLUME: &str = "DeleteVolume";
/// Takes a member out of the ledger.
pub const FORGET_MEMBER: &str = "ForgetMember";

/// A plan that was finished or aborted makes way for the next in the same pass, but not without end.
const PLANS_PER_PASS: usize = 3;

type Step = Result<Outcome, Failure>;

impl<E: Engine> Planner<'_, E> {
    /// Returns where the plan stands, if there is one.
    pub(super) fn execute(&mut self) -> Option<Step> {
        for _ in 0..PLANS_PER_PASS {
            let under_way = self.advance();
            if !self.revise() && under_way.is_some() {
                return under_way.map(|progress| self.act(progress));
            }
            if self.ledger.plan.is_empty() {
                return None;
            }
        }
        Some(Ok(waiting("Planning", "The next plan is being made", SOON)))
    }

    /// Drops the actions that are done, and returns what the first of the others needs.
    fn advance(&mut self) -> Option<Progress<Effect<E::Call>>> {
        while let Some(action) = self.ledger.plan.first().cloned() {
            let member = self.ledger.member(&action.member).cloned();
            match member.map_or(Progress::Abort, |member| self.progress(&action, &member)) {
                Progress::Abort => self.ledger.plan.clear(),
                Progress::Done => {
                    self.ledger.plan.remove(0);
                    if action.start_time.is_some() {
                        let message = format!("{} {} is done", action.type_, action.member);
                        self.event(Severity::Normal, &action.type_, message);
                    }
                }
                progress => return Some(progress),
            }
        }
        None
    }

    /// Replaces the plan if another change is due, and says whether it did.
    fn revise(&mut self) -> bool {
        if self.ledger.in_phase(Phase::Recovering).is_some() {
            return self.plan_recovery();
        }
        // A member that is added beside a forced one would be dropped at that one's next start.
        if self.view.roster.is_none() || self.ledger.members.iter().any(|it| self.is_forced(it)) {
            return false;
        }
        let (intent, refused) = self.intent();
        self.blocked.extend(refused);
        let is_urgent = |intent: &Intent| [ADD, REMOVE, RECREATE].contains(&intent.name);
        if self.is_finishing() && !intent.as_ref().is_some_and(is_urgent) {
            return false;
        }
        let current = self.ledger.plan.first();
        let is_current = |intent: &Intent| {
            current.is_some_and(|it| it.intent == intent.name && it.member == intent.member.name)
        };
        if intent.as_ref().map_or(current.is_none(), is_current) {
            return false;
        }
        if let Some(dropped) = current {
            let message =
                format!("{} {} is no longer the next thing to do", dropped.intent, dropped.member);
            self.event(Severity::Normal, "PlanDropped", message);
        }
        self.ledger.plan.clear();
        if let Some(Intent { name, member, reason, steps }) = intent {
            let message = format!("{name} {}, because {reason}: {}", member.name, steps.join(", "));
            self.event(Severity::Normal, "PlanCreated", message);
            for step in steps {
                self.push(name, step, &member, &reason);
            }
            if self.ledger.member(&member.name).is_none() {
                self.ledger.members.push(member);
            }
        }
        true
    }

    /// Whether the plan has given its member a new Pod, and only has to see it back to work.
    fn is_finishing(&self) -> bool {
        let plan = &self.ledger.plan;
        plan.first().is_some_and(|first| [RESTART, RECREATE].contains(&first.intent.as_str()))
            && plan.iter().all(|it| ![RESTART_MEMBER, RECREATE_MEMBER].contains(&it.type_.as_str()))
    }

    pub(super) fn push(&mut self, intent: &str, step: &str, member: &Member, reason: &str) {
        let action = Action {
            id: self.random(&format!("{intent} {step} {}", member.name)),
            type_: step.into(),
            intent: intent.into(),
            member: member.name.clone(),
            group: member.group.clone(),
            reason: reason.into(),
            creation_time: Time(self.now),
            start_time: None,
        };
        self.ledger.plan.push(action);
    }

    fn act(&mut self, progress: Progress<Effect<E::Call>>) -> Step {
        let started = self.ledger.plan[0].start_time.get_or_insert(Time(self.now)).clone();
        let Action { type_, intent, member, reason, .. } = self.ledger.plan[0].clone();
        let mut message = format!("{intent} {member}, because {reason}: {type_}");
        match progress {
            Progress::Wait(why) => message = format!("{message} waits: {why}"),
            Progress::Retire(effect) => {
                self.ledger.edit(&member, |member| member.retiring = true);
                self.effects.push(effect);
            }
            Progress::Fulfil(effect, order) => {
                let pod = self.ledger.member(&member).and_then(|it| self.live_pod(it));
                let patch = json!({ "metadata": { "annotations": { order: null } } });
                self.effects.push(effect);
                self.effects.extend(pod.map(|pod| Effect::PatchPod(pod.clone(), patch)));
            }
            Progress::Do(effect) => {
                self.prepare(&type_, &member);
                self.effects.push(effect);
            }
            Progress::Done | Progress::Abort => {}
        }
        let age = self.age(&started);
        if age >= *self.spec.timeouts.get(&type_).unwrap_or(&self.observed.settings.action_timeout)
        {
            return Err(Failure::terminal("ActionTimedOut", message));
        }
        Ok(waiting("Executing", message, (age / 4).clamp(SOON, AT_REST / 2)))
    }

    /// Records what must be known once the action's effect may have taken place.
    fn prepare(&mut self, action: &str, name: &str) {
        match action {
            RESTART_MEMBER => self.prepare_restart(name),
            SHUTDOWN_MEMBER => self.ledger.edit(name, |member| member.phase = Phase::Stopped),
            _ => {}
        }
    }

    pub(super) fn prepare_restart(&mut self, name: &str) {
        let Some(member) = self.ledger.member(name) else { return };
        let priming = self.needs_priming(member) && !self.is_primed(member);
        let (image, healthy) =
            (self.image_for(&member.group, Some(name)), self.view.is_healthy(name));
        self.ledger.edit(name, |member| {
            member.priming = priming;
            if !priming {
                member.image = image.reference().clone();
                member.upgrade_to =
                    Some(image.version).filter(|it| E::CONVERTS_DATA && *it != member.version);
            }
            if healthy && member.phase == Phase::Running {
                member.phase = Phase::Restarting;
            }
        });
    }

    /// It changes the ledger only for an action that it calls done.
    fn progress(&mut self, action: &Action, member: &Member) -> Progress<Effect<E::Call>> {
        let (view, name) = (self.view, member.name.as_str());
        let gated = |operation, effect| match E::may(view, operation, name) {
            Ok(()) => Progress::Do(effect),
            Err(why) => Progress::Wait(why),
        };
        match action.type_.as_str() {
            _ if action.intent == RECOVER_INTENT => self.recovery_progress(&action.type_, member),
            START_MEMBER => {
                if member.phase == Phase::Pending {
                    self.ledger.edit(name, |member| member.phase = Phase::Joining);
                }
                Progress::Done
            }
            WAIT_FOR_MEMBER_UP if action.intent == RESTART && self.outdated(member).is_some() => {
                Progress::Abort
            }
            WAIT_FOR_MEMBER_UP => trouble(&self.spec.key, self.observed, member)
                .map_or(Progress::Done, Progress::Wait),
            RESTART_MEMBER => match (self.outdated(member), self.live_pod(member)) {
                (Some(_), Some(pod)) => gated(Operation::Stop, Effect::DeletePod(pod.clone())),
                (Some(_), None) => {
                    self.prepare_restart(name);
                    Progress::Done
                }
                (None, _) => Progress::Done,
            },
            RECREATE_MEMBER => self.recreate_progress(member),
            SHUTDOWN_MEMBER if view.is_needed(name) => Progress::Abort,
            DELETE_VOLUME | FORGET_MEMBER if view.seat(name).is_some() => Progress::Abort,
            // A Pod on a lost node never ends, so this waits only until it has been told to.
            SHUTDOWN_MEMBER => match self.live_pod(member) {
                Some(pod) => gated(Operation::Shutdown, Effect::DeletePod(pod.clone())),
                None if view.roster.is_none() && member.phase != Phase::Stopped => {
                    Progress::Wait("there is no quorum".into())
                }
                None => {
                    self.ledger.edit(name, |member| member.phase = Phase::Stopped);
                    Progress::Done
                }
            },
            DELETE_VOLUME => match self.claim(member) {
                Some(claim) if claim.metadata.deletion_timestamp.is_none() => gated(
                    Operation::DeleteVolume,
                    Effect::DeleteClaim { claim: claim.clone(), member: name.into() },
                ),
                _ => Progress::Done,
            },
            FORGET_MEMBER => match view.secrets.get(name) {
                Some(secret) => Progress::Do(Effect::DeleteSecret(secret.clone())),
                None => {
                    self.forget(name);
                    Progress::Done
                }
            },
            _ => match E::progress(self.spec, view, action, self.now) {
                Progress::Done => Progress::Done,
                Progress::Do(call) => Progress::Do(Effect::Call(call)),
                Progress::Retire(call) => Progress::Retire(Effect::Call(call)),
                Progress::Fulfil(call, order) => Progress::Fulfil(Effect::Call(call), order),
                Progress::Wait(why) => Progress::Wait(why),
                Progress::Abort => Progress::Abort,
            },
        }
    }

    /// The claim is deleted first: it outlasts the Pod, and keeps a new Pod from being made meanwhile.
    fn recreate_progress(&mut self, member: &Member) -> Progress<Effect<E::Call>> {
        let (view, name) = (self.view, &member.name);
        if self.needs_new_volume(member).is_none() {
            return Progress::Done;
        }
        let (operation, effect) = match (self.claim(member), self.live_pod(member)) {
            (Some(claim), _) if claim.metadata.deletion_timestamp.is_none() => (
                Operation::DeleteVolume,
                Some(Effect::DeleteClaim { claim: claim.clone(), member: name.clone() }),
            ),
            (_, Some(pod)) => (Operation::Shutdown, Some(Effect::DeletePod(pod.clone()))),
            (None, None) if self.pod(member).is_none() => (Operation::Refill, None),
            _ => return Progress::Wait("its old pod and volume have yet to go".into()),
        };
        match (E::may(view, operation, name), effect) {
            (Err(why), _) => Progress::Wait(why),
            (Ok(()), Some(effect)) => Progress::Do(effect),
            (Ok(()), None) => {
                self.ledger.edit(name, |it| {
                    (it.phase, it.volume_uid, it.mark) = (Phase::Joining, None, None);
                });
                Progress::Done
            }
        }
    }

    pub(super) fn forget(&mut self, name: &str) {
        self.ledger.members.retain(|member| member.name != name);
        self.event(Severity::Normal, "MemberRemoved", format!("{name} is no longer a member"));
    }
}
