//! Chooses the one change to the members that is due next: a repair, an addition, a removal, a restart or upkeep such
//! as defragmenting.
//!
//! It is worked out afresh in every reconcile, so the actions in `status.plan` can be dropped at any time.

use std::time::Duration;

use operator_core::Failure;

use super::planner::Planner;
use super::rules::{Change, IdleTask, Operation, Rules};
use crate::model::{Group, GroupKind, Member, Phase};
use crate::names::actions::{ADD, RECREATE, RECREATE_MEMBER, REMOVE, RESTART, WAIT_FOR_MEMBER_UP};

/// A planned restart stays first in line for this long. After that, an outdated member that does not answer may go first.
const RESTART_TARGET_TIMEOUT: Duration = Duration::from_mins(1);

/// A change that is due, and the types of the actions that make it.
pub struct Intent {
    pub name: &'static str,
    /// The member to change. For an addition it may be a new one, which the status does not list yet.
    pub member: Member,
    pub reason: String,
    pub actions: &'static [&'static str],
}

impl<E: Rules> Planner<'_, E> {
    /// The most pressing change that the database allows. It is called only while the database has a quorum.
    ///
    /// Changes that the database would refuse are skipped, so that they hold up no other, and are returned as
    /// failures.
    pub(super) fn intent(&self) -> (Option<Intent>, Vec<Failure>) {
        let groups = &self.spec.groups;
        let (additions, removals): (Vec<_>, Vec<_>) = groups
            .iter()
            .filter_map(|group| self.scale(group))
            .partition(|intent| intent.name == ADD);
        let due = (groups.iter().filter_map(|group| self.repair(group)))
            .chain(additions)
            .chain(removals)
            .chain(groups.iter().find_map(|group| self.restart(group)))
            .chain(self.idle_task())
            // During a live move no member is stopped, since the source's quorum may depend on it.
            .filter(|intent| !self.record.is_importing() || [ADD, REMOVE].contains(&intent.name));
        let mut refused = Vec::new();
        for intent in due {
            match self.refusal(&intent) {
                Some(refusal) => refused.push(refusal),
                None => return (Some(intent), refused),
            }
        }
        (None, refused)
    }

    fn refusal(&self, intent: &Intent) -> Option<Failure> {
        let Intent { member: Member { name, .. }, reason, .. } = intent;
        let (operation, word, change) = match intent.name {
            REMOVE => (Operation::Retire, "RemovalBlocked", "is to leave"),
            RECREATE => (Operation::Refill, "ReplacementBlocked", "needs a new volume"),
            _ => return None,
        };
        let why = E::may(self.view, operation, name).err()?;
        Some(Failure::terminal(word, format!("{name} {change}, because {reason}, but {why}")))
    }

    /// Removes a failed member. That comes before adding its replacement, since a database may refuse to grow while a
    /// member is down.
    fn repair(&self, group: &Group) -> Option<Intent> {
        if group.kind == GroupKind::Fixed {
            return self.recreate(group);
        }
        let spare =
            |member: &&Member| group.kind != GroupKind::Shard || !self.view.is_needed(&member.name);
        let failed = self
            .members(group)
            .filter(spare)
            .find_map(|member| Some((member, self.failure_reason(member)?)))?;
        // A joining replica was told who the members are, and would never start once one of them is removed. So it
        // goes first.
        let newcomer = self
            .newcomer(group)
            .filter(|joining| joining.name != failed.0.name && group.kind == GroupKind::Replica);
        let (member, reason) = match newcomer {
            Some(newcomer) if !self.view.has_dropped(&failed.0.name) => {
                (newcomer, "another member failed while it joined")
            }
            _ => failed,
        };
        Some(change::<E>(Change::Remove, member, reason))
    }

    fn recreate(&self, group: &Group) -> Option<Intent> {
        let due =
            self.members(group).filter_map(|member| Some((member, self.needs_new_volume(member)?)));
        let (member, reason) = due.min_by_key(|(member, _)| self.view.is_healthy(&member.name))?;
        let actions = &[RECREATE_MEMBER, WAIT_FOR_MEMBER_UP];
        Some(Intent { name: RECREATE, member: member.clone(), reason: reason.into(), actions })
    }

    fn scale(&self, group: &Group) -> Option<Intent> {
        if group.kind == GroupKind::Fixed {
            return None;
        }
        let newcomer = self.newcomer(group);
        let settled: Vec<_> =
            self.members(group).filter(|member| Some(*member) != newcomer).collect();
        let is_retiring = |member: &&Member| self.reason_to_replace(member).is_some();
        let retiring: Vec<_> = settled.iter().copied().filter(is_retiring).collect();
        let staying = settled.len() - retiring.len();
        let need = match retiring.first() {
            Some(old) if settled.len() >= group.count => format!("it replaces {}", old.name),
            _ => format!("the spec asks for {} members", group.count),
        };
        let surplus = format!("the spec asks for only {} members", group.count);

        if let Some(newcomer) = newcomer {
            return Some(match self.reason_to_replace(newcomer) {
                Some(reason) => change::<E>(Change::Remove, newcomer, reason),
                None if staying >= group.count => change::<E>(Change::Remove, newcomer, &surplus),
                None => change::<E>(Change::Add, newcomer, &need),
            });
        }
        // Members whose data is lost do not count here. Their shards need a new server, however many old ones have
        // yet to leave.
        let lost = settled.iter().filter(|member| {
            group.kind == GroupKind::Shard
                && (self.has_lost_data(member) || self.is_damaged(member))
        });
        if settled.len() > group.count && settled.len() - lost.count() >= group.count {
            let member =
                self.first_to_go(if retiring.is_empty() { &settled } else { &retiring })?;
            let reason = self.reason_to_replace(member).unwrap_or(&surplus);
            return Some(change::<E>(Change::Remove, member, reason));
        }
        (staying < group.count)
            .then(|| change::<E>(Change::Add, &self.new_member(group.name), &need))
    }

    fn restart(&self, group: &Group) -> Option<Intent> {
        let outdated: Vec<_> =
            self.members(group).filter(|member| self.outdated(member).is_some()).collect();
        let begun = self.members(group).find(|member| member.phase == Phase::Restarting);
        let member =
            begun.or_else(|| self.planned(&outdated)).or_else(|| self.first_to_go(&outdated))?;
        let reason = self.outdated(member).unwrap_or("its restart has begun");
        Some(change::<E>(Change::Restart, member, reason))
    }

    /// The member whose restart is already planned, if it should stay next in line.
    ///
    /// Otherwise each late answer from another member would drop that plan, and in a busy database the preparations
    /// for a restart would be made and undone without end.
    fn planned<'m>(&self, outdated: &[&'m Member]) -> Option<&'m Member> {
        let action = self.record.plan.first().filter(|action| action.intent == RESTART)?;
        let holds =
            action.start_time.as_ref().is_none_or(|start| self.age(start) < RESTART_TARGET_TIMEOUT)
                && !self.view.leads(&action.member)
                && !outdated.iter().any(|member| self.is_down(member));
        outdated.iter().copied().find(|member| holds && member.name == action.member)
    }

    fn idle_task(&self) -> Option<Intent> {
        let IdleTask { name, member, reason, actions } = E::idle_task(self.spec, self.view)?;
        Some(Intent { name, member: self.record.member(&member)?.clone(), reason, actions })
    }

    /// The member to restart or remove first: one that is down, else one that does not answer, else one whose removal
    /// has begun, else the youngest that is not the leader.
    fn first_to_go<'m>(&self, members: &[&'m Member]) -> Option<&'m Member> {
        let rank = |member: &&Member| {
            let name = &member.name;
            let is_up = !self.is_down(member);
            (is_up, self.view.is_healthy(name), !member.retiring, self.view.leads(name))
        };
        members.iter().rev().copied().min_by_key(rank)
    }

    fn newcomer(&self, group: &Group) -> Option<&Member> {
        self.members(group).find(|member| member.phase.is_new() && !self.view.is_full(&member.name))
    }

    fn members(&self, group: &Group) -> impl Iterator<Item = &Member> + use<'_, E> {
        let name = group.name;
        self.record.members.iter().filter(move |member| member.group == name)
    }
}

fn change<E: Rules>(change: Change, member: &Member, reason: &str) -> Intent {
    let name = match change {
        Change::Add => ADD,
        Change::Remove => REMOVE,
        Change::Restart => RESTART,
    };
    let actions = E::actions(change, &member.group);
    Intent { name, member: member.clone(), reason: reason.into(), actions }
}
