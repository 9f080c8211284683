//! Keeps the marks, and stops all service when too many members come back with less than they had.
//!
//! Each pod holds itself back, as `crate::start` describes. This decides what that means for the cluster.

use std::collections::BTreeMap;

use jiff::Timestamp;
use operator_core::Failure;
use operator_core::mark::{self, DATA_BEHIND, Position};

use super::{Change, Decision, recovery};
use crate::api::VaultService;
use crate::marks::{Flaw, Marks};
use crate::names::{self, Names, OPERATOR, RECOVERY, SURVIVOR};
use crate::observe::{Node, Observed, State};
use crate::orders::{self, ACCEPT_DATA_LOSS};

const SUBJECT: &str = "Vault's data";

/// The marks that the record should hold.
pub fn review(vault: &VaultService, seen: &Observed, now: Timestamp) -> Option<Marks> {
    if !seen.is_raft() || seen.awaits_keys(vault) || seen.recorded(SURVIVOR).is_some() {
        return seen.marks.clone();
    }
    let stored = seen.marks.as_ref().map(|marks| &marks.mark);
    let leads = leader_position(seen);
    let mark = if leads.is_some() {
        mark::review(stored, leads, order(vault, seen), now)?
    } else if !lacks_quorum(seen) {
        stored?.clone()
    } else if is_accepted(vault, seen) && all_have_told(seen) && best_copy(seen).is_none() {
        return None;
    } else if seen.is_held() {
        stored?.clone()
    } else {
        // What came back is what the members that cannot vote have. Damaged files count as nothing.
        let behind = lost(seen).filter_map(|(_, flaw)| match flaw {
            Flaw::Behind { index, .. } => Some(index),
            _ => None,
        });
        let most = seen.marks.as_ref()?.index().saturating_sub(1);
        let found = Position::at(behind.max().unwrap_or_default().min(most));
        mark::review(stored, Some(found), order(vault, seen), now)?
    };
    let mut members = seen.marks.as_ref().map(|marks| marks.members.clone()).unwrap_or_default();
    if leads.is_some() && !mark.is_held() {
        if seen.is_held() {
            members.clear();
        }
        follow_members(vault, seen, &mut members, stored != Some(&mark));
    }
    Some(Marks { mark, members, recovery: seen.recorded(RECOVERY).unwrap_or_default().into() })
}

/// What the leader has applied is durable. What it has only logged still shows that it is not behind.
fn leader_position(seen: &Observed) -> Option<Position> {
    let leader = seen.active()?.progress.filter(|leader| leader.is_self && leader.applied > 0)?;
    let known = seen.marks.as_ref().map_or(0, Marks::index);
    // The operator's own logins move the index, so that it never rests for long.
    if !seen.is_held() && seen.last_write.is_some_and(|last| last <= known) {
        return Some(Position::at(leader.committed.min(known)));
    }
    Some(Position::at(leader.applied.max(leader.committed.min(known))))
}

/// Members come and go at once. Their indexes move only along with the cluster's.
fn follow_members(
    vault: &VaultService,
    seen: &Observed,
    members: &mut BTreeMap<String, u64>,
    has_moved: bool,
) {
    let names = Names::of(vault);
    let is_member = |pod: &str| match seen.peers {
        Some(_) => seen.peer(pod).is_some(),
        None => names.ordinal(pod).is_some_and(|ordinal| ordinal < seen.replicas()),
    };
    members.retain(|pod, _| is_member(pod));
    let cluster = seen.active().map(|node| &node.cluster_id);
    for node in seen.nodes.iter().filter(|node| Some(&node.cluster_id) == cluster) {
        let Some(applied) = node.applied().filter(|_| is_member(&node.name)) else { continue };
        match members.get_mut(&node.name) {
            Some(had) if has_moved => *had = applied.max(*had),
            None if node.caught_up => _ = members.insert(node.name.clone(), applied),
            _ => {}
        }
    }
}

/// The members that hold themselves back.
fn lost(seen: &Observed) -> impl Iterator<Item = (&Node, Flaw)> {
    let is_member = |node: &&Node| {
        seen.marks.as_ref().is_some_and(|marks| marks.members.contains_key(&node.name))
    };
    seen.nodes.iter().filter(is_member).filter_map(|node| Some((node, node.flaw()?)))
}

/// Whether the members that are left can never elect a leader.
fn lacks_quorum(seen: &Observed) -> bool {
    let members = seen.marks.as_ref().map_or(0, |marks| marks.members.len());
    members > 0 && seen.active().is_none() && lost(seen).count() * 2 >= members
}

/// The order to accept a loss. Of two under different names, the one with the hold's token.
fn order<'a>(vault: &'a VaultService, seen: &Observed) -> Option<&'a str> {
    orders::values(vault, ACCEPT_DATA_LOSS).max_by_key(|given| token(seen) == Some(given))
}

fn token(seen: &Observed) -> Option<&str> {
    Some(&seen.marks.as_ref()?.mark.hold.as_ref()?.token)
}

fn is_accepted(vault: &VaultService, seen: &Observed) -> bool {
    token(seen).is_some_and(|token| order(vault, seen) == Some(token))
}

/// A member that has said nothing yet may have the best copy.
fn all_have_told(seen: &Observed) -> bool {
    let mut members = seen.marks.iter().flat_map(|marks| marks.members.keys());
    members.all(|pod| {
        let node = seen.nodes.iter().find(|node| node.name == *pod);
        node.is_some_and(|node| node.answers() || node.flaw().is_some())
    })
}

/// The pod to go on from: one with sound files if there is one, and of those the one that has come furthest.
fn best_copy(seen: &Observed) -> Option<&Node> {
    let rank = |node: &Node| match (node.flaw(), &node.state) {
        (Some(Flaw::Behind { index, .. }), _) => Some((true, index)),
        (Some(flaw), _) => Some((false, flaw.index())),
        (None, State::Standby | State::Sealed) => {
            let had = seen.marks.as_ref()?.members.get(&node.name);
            Some((true, node.applied().or(had.copied())?))
        }
        _ => None,
    };
    let copies = seen.nodes.iter().rev().filter(|node| recovery::can_survive(seen, node.ordinal));
    let ranked = copies.filter_map(|node| Some((rank(node)?, node)));
    ranked.filter(|((_, index), _)| *index > 0).max_by_key(|(rank, _)| *rank).map(|(_, node)| node)
}

/// What the user is told during a hold.
pub fn alarm(vault: &VaultService, seen: &Observed) -> Option<Failure> {
    let alarm = seen.marks.as_ref()?.mark.alarm(OPERATOR, SUBJECT)?;
    let mut facts: String =
        lost(seen).map(|(node, flaw)| format!("Pod {} {flaw}. ", node.name)).collect();
    if order(vault, seen).is_some() && !is_accepted(vault, seen) {
        facts += "The order that is on this resource has another token, and is ignored. ";
    }
    match best_copy(seen) {
        _ if !lacks_quorum(seen) => {}
        _ if !all_have_told(seen) => {
            facts += "Not every pod has told what it holds, and the order below waits for that. ";
        }
        Some(node) if node.flaw().is_none() => {
            let pod = &node.name;
            facts +=
                &format!("Pod {pod} has all that it had, and the order below goes on from it. ");
        }
        Some(node) => facts += &format!("The order below goes on from pod {}. ", node.name),
        None => {
            facts += &format!(
                "No pod has data that Vault could open. A snapshot can be restored into a new Vault, with the keys in Secret {}. ",
                names::keys_secret(vault)
            );
        }
    }
    Some(Failure::terminal(DATA_BEHIND, facts + alarm.message()))
}

/// During a hold nothing else is decided. The order to accept the loss is a recovery from the best copy.
pub(super) fn hold(vault: &VaultService, seen: &Observed) -> Option<Decision> {
    let alarm = alarm(vault, seen)?;
    let is_due = is_accepted(vault, seen) && lacks_quorum(seen) && all_have_told(seen);
    Some(match best_copy(seen).filter(|_| is_due).zip(order(vault, seen)) {
        Some((node, token)) => Decision::Act(Change::BeginRecovery {
            order: token.into(),
            survivor: node.name.clone(),
        }),
        None => Decision::Stop(alarm),
    })
}
