//! The one change that is due, worked out afresh in every pass.

use super::Planner;
use crate::api::{Member, Phase};
use crate::engine::{Change, Engine};
use crate::spec::Group;

pub const ADD: &str = "Add";
pub const REMOVE: &str = "Remove";
pub const RESTART: &str = "Restart";

pub(super) struct Intent {
    pub name: &'static str,
    /// For an addition, perhaps one that the ledger lacks so far.
    pub member: Member,
    pub reason: String,
    pub steps: &'static [&'static str],
}

impl<E: Engine> Planner<'_, E> {
    /// It is asked only while the database has a quorum.
    pub(super) fn intent(&self) -> Option<Intent> {
        let groups = &self.spec.groups;
        (groups.iter().find_map(|group| self.repair(group)))
            .or_else(|| groups.iter().find_map(|group| self.scale(group)))
            .or_else(|| groups.iter().find_map(|group| self.restart(group)))
            .or_else(|| self.chore())
    }

    /// A failed member goes before its replacement comes: a database may refuse to grow while one is down.
    fn repair(&self, group: &Group) -> Option<Intent> {
        let failed = self.members(group).find_map(|it| Some((it, self.failure(it)?)))?;
        // A newcomer was told who the members are, and would never start once that is untrue.
        let newcomer = self.newcomer(group).filter(|it| it.name != failed.0.name);
        let (member, reason) = match newcomer {
            Some(newcomer) if !self.view.has_dropped(&failed.0.name) => {
                (newcomer, "another member failed while it joined")
            }
            _ => failed,
        };
        Some(change::<E>(Change::Remove, member, reason))
    }

    fn scale(&self, group: &Group) -> Option<Intent> {
        let newcomer = self.newcomer(group);
        let settled: Vec<_> = self.members(group).filter(|it| Some(*it) != newcomer).collect();
        let retiring: Vec<_> =
            settled.iter().copied().filter(|it| self.retirement(it).is_some()).collect();
        let staying = settled.len() - retiring.len();
        let need = match retiring.first() {
            Some(old) if settled.len() >= group.count => format!("it replaces {}", old.name),
            _ => format!("the spec asks for {} members", group.count),
        };
        let surplus = format!("the spec asks for only {} members", group.count);

        if let Some(newcomer) = newcomer {
            return Some(match self.retirement(newcomer) {
                Some(reason) => change::<E>(Change::Remove, newcomer, reason),
                None if staying >= group.count => change::<E>(Change::Remove, newcomer, &surplus),
                None => change::<E>(Change::Add, newcomer, &need),
            });
        }
        if settled.len() > group.count {
            let member =
                self.least_needed(if retiring.is_empty() { &settled } else { &retiring })?;
            return Some(change::<E>(
                Change::Remove,
                member,
                self.retirement(member).unwrap_or(&surplus),
            ));
        }
        (staying < group.count)
            .then(|| change::<E>(Change::Add, &self.new_member(group.name), &need))
    }

    fn restart(&self, group: &Group) -> Option<Intent> {
        let outdated: Vec<_> =
            self.members(group).filter(|it| self.outdated(it).is_some()).collect();
        let begun = self.members(group).find(|member| member.phase == Phase::Restarting);
        let member = begun.or_else(|| self.least_needed(&outdated))?;
        let reason = self.outdated(member).unwrap_or("its restart has begun");
        Some(change::<E>(Change::Restart, member, reason))
    }

    fn chore(&self) -> Option<Intent> {
        let chore = E::chore(self.spec, self.view)?;
        let member = self.ledger.member(&chore.member)?.clone();
        Some(Intent { name: chore.name, member, reason: chore.reason, steps: chore.steps })
    }

    /// In this order: one that is down, silent, or half removed, then the youngest that does not lead.
    fn least_needed<'m>(&self, members: &[&'m Member]) -> Option<&'m Member> {
        let rank = |it: &&Member| {
            let name = &it.name;
            (!self.is_down(it), self.view.is_healthy(name), !it.retiring, self.view.leads(name))
        };
        members.iter().rev().copied().min_by_key(rank)
    }

    fn newcomer(&self, group: &Group) -> Option<&Member> {
        self.members(group).find(|member| {
            matches!(member.phase, Phase::Pending | Phase::Joining)
                && !self.view.is_full(&member.name)
        })
    }

    fn members(&self, group: &Group) -> impl Iterator<Item = &Member> + use<'_, E> {
        let name = group.name;
        self.ledger.members.iter().filter(move |member| member.group == name)
    }
}

fn change<E: Engine>(change: Change, member: &Member, reason: &str) -> Intent {
    let name = match change {
        Change::Add => ADD,
        Change::Remove => REMOVE,
        Change::Restart => RESTART,
    };
    Intent {
        name,
        member: member.clone(),
        reason: reason.into(),
        steps: E::steps(change, &member.group),
    }
}
