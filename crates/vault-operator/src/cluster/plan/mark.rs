//! Detects that Raft has lost data, by comparing the pods with the marks: the Raft indexes that they are known to have
//! reached. The marks are stored in the record, which is ConfigMap `NAME-record`.
//!
//! A pod whose own files are behind refuses to start Vault, as `commands::start` describes. If the other pods
//! are a quorum, they refill it. If they are not, or the leader itself is behind, a "hold" begins: no client is
//! served and no volume is deleted until the user sets the annotation `accept-data-loss` to the hold's token.

use std::collections::BTreeMap;

use jiff::Timestamp;
use operator_core::mark::{self, DATA_BEHIND, Position};
use operator_core::{Failure, pods};

use super::pods::Pods;
use super::steps::{Change, Decision};
use super::{recovery, scale};
use crate::cluster::observed::{Node, Observed, State};
use crate::model::{Flaw, Marks, Spec};
use crate::names::{OPERATOR, RECOVERY, SURVIVOR};
use crate::resources::Workload;

const SUBJECT: &str = "Vault's data";

/// The marks that the record should hold.
pub fn review(spec: &Spec, seen: &Observed, now: Timestamp) -> Option<Marks> {
    if !seen.is_raft()
        || seen.is_importing()
        || seen.awaits_keys(spec)
        || seen.recorded(SURVIVOR).is_some()
    {
        return seen.marks.clone();
    }
    let stored = seen.marks.as_ref().map(|marks| &marks.mark);
    let leads = leader_position(seen);
    let mark = if leads.is_some() {
        mark::review(stored, leads, order(spec, seen), now)?
    } else if !lacks_quorum(seen) {
        stored?.clone()
    } else if is_accepted(spec, seen) && all_have_reported(seen) && best_copy(seen).is_none() {
        return None;
    } else if seen.is_held() {
        stored?.clone()
    } else {
        // The hold reports the furthest index among the members that are behind. Damaged files count as index 0.
        let behind = flawed_members(seen).filter_map(|(_, flaw)| match flaw {
            Flaw::Behind { index, .. } => Some(index),
            _ => None,
        });
        let most = seen.marks.as_ref()?.index().saturating_sub(1);
        let found = Position::at(behind.max().unwrap_or_default().min(most));
        mark::review(stored, Some(found), order(spec, seen), now)?
    };
    let mut members = seen.marks.as_ref().map(|marks| marks.members.clone()).unwrap_or_default();
    if leads.is_some() && !mark.is_held() {
        if seen.is_held() {
            members.clear();
        }
        follow_members(spec, seen, &mut members, stored != Some(&mark));
    }
    let leaving = seen.marks.as_ref().and_then(|marks| marks.leaving.clone());
    // Once the leader has listed the members, the record is in no doubt about them.
    let leaving = leaving.filter(|pod| members.contains_key(pod) && seen.peers.is_none());
    Some(Marks {
        mark,
        members,
        recovery: seen.recorded(RECOVERY).unwrap_or_default().into(),
        leaving,
    })
}

/// The leader's index, to compare with the mark.
///
/// Only applied entries may raise the mark, because only they are durable. Entries that are merely in the
/// leader's log are enough to show that it is not behind the mark.
fn leader_position(seen: &Observed) -> Option<Position> {
    let leader = seen.active()?.progress.filter(|leader| leader.is_self && leader.applied > 0)?;
    let known = seen.marks.as_ref().map_or(0, Marks::index);
    // The operator's own logins raise the index too. They must not raise the mark, or an idle Vault would keep
    // rewriting the record.
    if !seen.is_held() && seen.last_write.is_some_and(|last| last <= known) {
        return Some(Position::at(leader.committed.min(known)));
    }
    Some(Position::at(leader.applied.max(leader.committed.min(known))))
}

/// Adds members to the marks, and removes them, at once. Their indexes are updated only when the cluster's mark
/// `has_moved`, so that they cause no further writes to the record.
fn follow_members(
    spec: &Spec,
    seen: &Observed,
    members: &mut BTreeMap<String, u64>,
    has_moved: bool,
) {
    let is_member = |pod: &str| match seen.peers {
        Some(_) => seen.peer(pod).is_some(),
        None => spec.names.ordinal(pod).is_some_and(|ordinal| ordinal < seen.replicas()),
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

/// The members that refuse to start Vault, because their files are empty, behind or damaged.
fn flawed_members(seen: &Observed) -> impl Iterator<Item = (&Node, Flaw)> {
    let is_member = |node: &&Node| {
        seen.marks.as_ref().is_some_and(|marks| marks.members.contains_key(&node.name))
    };
    seen.nodes.iter().filter(is_member).filter_map(|node| Some((node, node.flaw()?)))
}

/// Whether the members that are left can never elect a leader.
///
/// The recorded members lag behind Raft's. So a pod that may have joined since counts as a sound member, and one that
/// may have been removed is left out if it is flawed.
fn lacks_quorum(seen: &Observed) -> bool {
    let Some(marks) = seen.marks.as_ref().filter(|_| seen.active().is_none()) else { return false };
    let (left, stay): (Vec<_>, Vec<_>) =
        flawed_members(seen).partition(|(node, _)| marks.leaving.as_ref() == Some(&node.name));
    let is_recorded = |ordinal| marks.members.keys().any(|pod| pods::ordinal(pod) == Some(ordinal));
    let is_empty = |node: &Node| {
        matches!(node.state, State::Uninitialized | State::Removed) || node.flaw().is_some()
    };
    let may_have_joined =
        |ordinal: &u32| !is_recorded(*ordinal) && !seen.node(*ordinal).is_some_and(is_empty);
    // Nobody joins during a hold, so the doubt cannot come back once one has begun.
    let joined = (0..seen.replicas()).filter(|_| !seen.is_held()).filter(may_have_joined).count();
    !stay.is_empty() && stay.len() * 2 >= marks.members.len() - left.len() + joined
}

/// The value of `accept-data-loss`. If it is set under two spellings, the one with the hold's token counts.
fn order<'a>(spec: &'a Spec, seen: &Observed) -> Option<&'a str> {
    let values = spec.orders.accept_data_loss.iter().map(String::as_str);
    values.max_by_key(|given| token(seen) == Some(given))
}

/// The token of the hold that is in force.
fn token(seen: &Observed) -> Option<&str> {
    Some(&seen.marks.as_ref()?.mark.hold.as_ref()?.token)
}

fn is_accepted(spec: &Spec, seen: &Observed) -> bool {
    token(seen).is_some_and(|token| order(spec, seen) == Some(token))
}

/// Whether every member has shown what it holds. One that has not may have the best copy.
fn all_have_reported(seen: &Observed) -> bool {
    let mut members = seen.marks.iter().flat_map(|marks| marks.members.keys());
    members.all(|pod| {
        let node = seen.nodes.iter().find(|node| node.name == *pod);
        node.is_some_and(|node| node.answers() || node.flaw().is_some())
    })
}

/// The pod to recover from. Intact files are preferred to damaged ones, and then the highest index wins.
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

/// The failure to report during a hold. It says what each pod has, and what accepting the loss would do.
pub fn alarm(spec: &Spec, seen: &Observed) -> Option<Failure> {
    let alarm = seen.marks.as_ref()?.mark.alarm(OPERATOR, SUBJECT)?;
    let mut facts: String =
        flawed_members(seen).map(|(node, flaw)| format!("Pod {} {flaw}. ", node.name)).collect();
    if order(spec, seen).is_some() && !is_accepted(spec, seen) {
        facts += "The order that is on this resource has another token, and is ignored. ";
    }
    facts += &match best_copy(seen).map(|node| (&node.name, node.flaw())) {
        _ if !lacks_quorum(seen) => String::new(),
        _ if !all_have_reported(seen) => {
            "Not every pod has told what it holds, and the order below waits for that. ".into()
        }
        Some((pod, None)) => {
            format!("Pod {pod} has all that it had, and the order below goes on from it. ")
        }
        Some((pod, Some(_))) => format!("The order below goes on from pod {pod}. "),
        None => format!(
            "No pod has data that Vault could open. A snapshot can be restored into a new Vault, with the keys in Secret {}. ",
            spec.names.keys_secret
        ),
    };
    Some(Failure::terminal(DATA_BEHIND, facts + alarm.message()))
}

/// During a hold, in Raft or in etcd, every volume keeps its pod and only a pod that serves nobody is replaced.
///
/// Once the user has accepted the loss, a cluster with no quorum is recovered from its best copy.
pub fn hold(spec: &Spec, seen: &Observed, workload: &mut Workload) -> Option<Decision> {
    let alarm = alarm(spec, seen).or_else(|| seen.etcd.alarm())?;
    let is_due = is_accepted(spec, seen) && lacks_quorum(seen) && all_have_reported(seen);
    let decision = match best_copy(seen).filter(|_| is_due).zip(order(spec, seen)) {
        Some((node, token)) => {
            let survivor = node.name.clone();
            Decision::Act(Change::BeginRecovery { order: token.into(), survivor })
        }
        None => Decision::Stop(alarm),
    };
    let members = seen.marks.iter().flat_map(|marks| marks.members.keys());
    let needed = members.filter_map(|pod| Some(spec.names.ordinal(pod)? + 1));
    workload.replicas = needed.fold(scale::replicas_with_data(seen), u32::max);
    Pods::new(seen, workload).heal().or(Some(decision))
}
