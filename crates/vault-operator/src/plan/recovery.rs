//! Recovery from a quorum that is lost for good. It runs only on the user's order.
//!
//! 1. The order is recorded, which spends its token.
//! 2. Every pod but the survivor ends. One that still ran could outvote it later.
//! 3. The survivor is replaced by a pod that writes `peers.json`, and is unsealed.
//! 4. Once it leads, the others start. Each first sets its old data aside, whenever its volume returns.

use operator_core::Failure;

use super::{Change, Decision, Fleet};
use crate::api::VaultService;
use crate::names::{LED_BY, Names, ORDER, RECOVER_FROM, RECOVERY, SURVIVOR};
use crate::observe::{Claim, Node, Observed, State};
use crate::orders;
use crate::resources::{Blueprint, Recovery};

const REASON: &str = "Recovering";

pub fn last(seen: &Observed) -> Option<Recovery> {
    let survivor = seen.recorded(SURVIVOR).map(str::to_owned);
    Some(Recovery { id: seen.recorded(RECOVERY)?.to_owned(), survivor })
}

/// The annotation and the pod that it names, if it has today's token.
fn order<'a>(vault: &'a VaultService, seen: &Observed) -> Option<(&'a str, &'a str)> {
    let current = seen.record.as_ref()?.token(vault);
    orders::values(vault, orders::RECOVER_FROM).find_map(|order| {
        let (pod, token) = orders::pod_and_token(order)?;
        (token == current).then_some((order, pod))
    })
}

/// Whether the resource bears an order that is not followed, and is not the last one taken.
pub fn has_stale_order(vault: &VaultService, seen: &Observed) -> bool {
    let given: Vec<_> = orders::values(vault, orders::RECOVER_FROM).collect();
    let was_taken = seen.recorded(ORDER).is_some_and(|taken| given.contains(&taken));
    !given.is_empty() && !was_taken && order(vault, seen).is_none()
}

/// While it gives a decision, the blueprint is as the recovery needs it.
pub(super) fn next(
    vault: &VaultService,
    seen: &Observed,
    blueprint: &mut Blueprint,
) -> Option<Decision> {
    let under_way =
        seen.recorded(SURVIVOR).map(|survivor| advance(vault, seen, blueprint, survivor));
    let Some((order, pod)) = order(vault, seen) else { return under_way };
    if under_way.is_none() {
        blueprint.replicas = seen.replicas();
    }
    let ordinal = blueprint.spec.names.ordinal(pod);
    let cause = match seen.active() {
        _ if !seen.is_raft() => "the storage is not Raft".to_owned(),
        Some(active) => format!("pod {} is active, so there is a quorum", active.name),
        None if !ordinal.is_some_and(|ordinal| can_survive(seen, ordinal)) => {
            format!("there is no pod {pod} whose volume holds data")
        }
        None => {
            return Some(Decision::Act(Change::BeginRecovery {
                order: order.into(),
                survivor: pod.into(),
            }));
        }
    };
    Some(Decision::Act(Change::RefuseRecovery { order: order.into(), cause }))
}

/// A pod is stamped as a member as soon as it asks to join, and with this only once it has been unsealed.
pub(super) fn can_survive(seen: &Observed, ordinal: u32) -> bool {
    let flaw = seen.node(ordinal).and_then(Node::flaw);
    seen.claim(ordinal).is_some_and(|it| it.stamp(LED_BY).is_some() && !it.is_terminating())
        && flaw.is_none_or(|flaw| flaw.index() > 0)
}

fn advance(
    vault: &VaultService,
    seen: &Observed,
    blueprint: &mut Blueprint,
    survivor: &str,
) -> Decision {
    let ordinal = blueprint.spec.names.ordinal(survivor).unwrap_or_default();
    (blueprint.first, blueprint.replicas) = (ordinal, 1);
    if !seen.claims.iter().any(Claim::holds_data) {
        return Decision::Act(Change::FinishRecovery);
    }
    if let Some(other) = seen.nodes.iter().find(|node| node.ordinal != ordinal) {
        blueprint.recovery = None;
        let pod = &other.name;
        let message = format!(
            "Waiting for pod {pod} to end. If its node is down, make sure that it stays so, and run \
             kubectl delete pod {pod} --force"
        );
        return Decision::Wait(REASON, message);
    }
    let fleet = Fleet::new(vault, seen, blueprint);
    let id = seen.recorded(RECOVERY);
    match seen.node(ordinal).filter(|node| !node.is_terminating()) {
        Some(node)
            if node.annotation(RECOVERY) != id && seen.template_annotation(RECOVERY) == id =>
        {
            fleet.replace(node)
        }
        Some(node) if node.annotation(RECOVERY) == id && node.state == State::Active => {
            Decision::Act(Change::FinishRecovery)
        }
        Some(node) if fleet.is_outdated(node) && node.fault().is_some() => fleet.replace(node),
        _ => match fleet.obstacle(ordinal) {
            Some(decision @ (Decision::Stop(_) | Decision::Wait("AwaitingUnseal", _))) => decision,
            _ => Decision::Wait(REASON, format!("Waiting for pod {survivor} to lead alone")),
        },
    }
}

/// Says so when half of the pods or more have come back with no data, and names those that have some.
pub(super) fn guide(vault: &VaultService, seen: &Observed) -> Option<Decision> {
    let blank = seen.nodes.iter().filter(|node| node.state == State::Blank).count();
    if seen.active().is_some() || blank * 2 < seen.replicas() as usize {
        return None;
    }
    let candidates = seen.nodes.iter().filter(|node| node.state == State::Standby);
    let candidates: Vec<_> = candidates
        .filter(|node| can_survive(seen, node.ordinal))
        .filter_map(|node| Some(format!("{} (index {})", node.name, node.applied()?)))
        .collect();
    let message = format!(
        "Too few pods have data to elect a leader: {}. Give the others their volumes back if you can. \
         If not, choose the one with the highest index. Writes that it lacks are lost when you run \
         kubectl annotate --overwrite vault/{} {RECOVER_FROM}=POD/{}",
        candidates.join(", "),
        Names::of(vault).name,
        seen.record.as_ref()?.token(vault),
    );
    (!candidates.is_empty()).then(|| Decision::Stop(Failure::transient("QuorumLost", message)))
}
