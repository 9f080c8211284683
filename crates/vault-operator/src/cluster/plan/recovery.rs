//! Recovers Raft after its quorum is lost for good, from the data of one pod: the survivor. Only the user starts it,
//! with the annotation `recover-from: POD/TOKEN` (the order). The token is `status.recoveryToken`.
//!
//! 1. The order is stored in ConfigMap `NAME-record`, which changes the token so that it cannot run again.
//! 2. Every other pod is stopped, because one that still ran could outvote the survivor later.
//! 3. The survivor is replaced by a pod that writes a `peers.json` with only itself in it, and is unsealed.
//! 4. Once it leads, the others start. Each first moves its old data aside, however late its volume returns.

use operator_core::Failure;
use operator_core::orders::target_and_token;

use super::pods::Pods;
use super::steps::{Change, Decision};
use crate::cluster::observed::{Claim, Node, Observed, State};
use crate::model::Spec;
use crate::names::{LED_BY, ORDER, RECOVER_FROM, RECOVERY, SURVIVOR};
use crate::resources::{Recovery, Workload};

const REASON: &str = "Recovering";

/// The last recovery in ConfigMap `NAME-record`, whether or not it has finished.
pub fn last(seen: &Observed) -> Option<Recovery> {
    let survivor = seen.recorded(SURVIVOR).map(str::to_owned);
    Some(Recovery { id: seen.recorded(RECOVERY)?.to_owned(), survivor })
}

/// The order's whole text and the pod that it names, if it has the current token.
fn order<'a>(spec: &'a Spec, seen: &Observed) -> Option<(&'a str, &'a str)> {
    let current = seen.record.as_ref()?.token(spec);
    spec.orders.recover_from.iter().find_map(|order| {
        let (pod, token) = target_and_token(order)?;
        (token == current).then_some((order.as_str(), pod))
    })
}

/// Whether the resource has an order with a wrong token. The last order that was accepted may stay, and does not count.
pub fn has_stale_order(spec: &Spec, seen: &Observed) -> bool {
    let given = &spec.orders.recover_from;
    let was_taken = seen.recorded(ORDER).is_some_and(|taken| given.contains(&taken.into()));
    !given.is_empty() && !was_taken && order(spec, seen).is_none()
}

/// Accepts or refuses a new order, or advances the recovery under way. It sets the replicas that this needs.
pub fn next(spec: &Spec, seen: &Observed, workload: &mut Workload) -> Option<Decision> {
    let under_way = seen.recorded(SURVIVOR).map(|survivor| advance(seen, workload, survivor));
    let Some((order, pod)) = order(spec, seen) else { return under_way };
    if under_way.is_none() {
        workload.replicas = seen.replicas();
    }
    let ordinal = workload.spec.names.ordinal(pod);
    let cause = match seen.active() {
        _ if !seen.is_raft() => "the storage is not Raft".to_owned(),
        Some(active) => format!("pod {} is active, so there is a quorum", active.name),
        None if seen.import.leader().is_some() => "a member of the source leads".to_owned(),
        None if !ordinal.is_some_and(|ordinal| can_survive(seen, ordinal)) => {
            format!("there is no pod {pod} whose volume holds data")
        }
        None => {
            let change = Change::BeginRecovery { order: order.into(), survivor: pod.into() };
            return Some(Decision::Act(change));
        }
    };
    Some(Decision::Act(Change::RefuseRecovery { order: order.into(), cause }))
}

/// Whether a pod's volume has data to recover from.
///
/// The volume's annotation `MEMBER` would not show that, because it is set as soon as the pod asks to join. `LED_BY` is
/// set only once the pod has been unsealed.
pub fn can_survive(seen: &Observed, ordinal: u32) -> bool {
    let flaw = seen.node(ordinal).and_then(Node::flaw);
    let claim = seen.claim(ordinal).filter(|claim| !claim.is_terminating());
    claim.is_some_and(|claim| claim.stamp(LED_BY).is_some())
        && flaw.is_none_or(|flaw| flaw.index() > 0)
}

/// Steps 2 and 3 of the list at the top of this file, and the end of the recovery.
fn advance(seen: &Observed, workload: &mut Workload, survivor: &str) -> Decision {
    let ordinal = workload.spec.names.ordinal(survivor).unwrap_or_default();
    (workload.first, workload.replicas) = (ordinal, 1);
    if !seen.claims.iter().any(Claim::holds_data) {
        return Decision::Act(Change::FinishRecovery);
    }
    if let Some(other) = seen.nodes.iter().find(|node| node.ordinal != ordinal) {
        workload.recovery = None;
        let pod = &other.name;
        let message = format!(
            "Waiting for pod {pod} to end. If its node is down, make sure that it stays so, and run \
             kubectl delete pod {pod} --force"
        );
        return Decision::Wait(REASON, message);
    }
    let pods = Pods::new(seen, workload);
    let id = seen.recorded(RECOVERY);
    let is_recovering = |node: &Node| node.annotation(RECOVERY) == id;
    let template_is_ready = seen.template_annotation(RECOVERY) == id;
    match seen.node(ordinal).filter(|node| !node.is_terminating()) {
        Some(node) if !is_recovering(node) && template_is_ready => pods.replace(node),
        Some(node) if is_recovering(node) && node.state == State::Active => {
            Decision::Act(Change::FinishRecovery)
        }
        Some(node) if pods.is_outdated(node) && node.fault().is_some() => pods.replace(node),
        _ => match pods.obstacle(ordinal) {
            Some(decision @ (Decision::Stop(_) | Decision::Wait("AwaitingUnseal", _))) => decision,
            _ => Decision::Wait(REASON, format!("Waiting for pod {survivor} to lead alone")),
        },
    }
}

/// If half of the pods or more have come back empty, tells the user how to recover and which pods still have data.
pub fn quorum_lost(spec: &Spec, seen: &Observed) -> Option<Decision> {
    let blank = seen.nodes.iter().filter(|node| node.state == State::Uninitialized).count();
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
        spec.names.name,
        seen.record.as_ref()?.token(spec),
    );
    (!candidates.is_empty()).then(|| Decision::Stop(Failure::transient("QuorumLost", message)))
}
