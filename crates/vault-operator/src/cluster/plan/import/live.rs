//! Joins our pods to the Raft cluster of a running Vault, called the source, and at the cut-over removes its members.
//!
//! Only that the cut-over has begun is recorded. Each move follows from the members that the leader lists. So the operator can be killed
//! between any two, and `cutover` can be set back for as long as an old member is left.

use operator_core::{Failure, pods};

use crate::cluster::observed::import::Raft;
use crate::cluster::observed::{Node, Observed, State};
use crate::cluster::plan::import_steps::{ImportChange, ImportStep};
use crate::cluster::plan::pods::Pods;
use crate::cluster::plan::steps::{Change, Decision, Step};
use crate::model::import::ImportRecord;
use crate::model::import::members::{self, Member, Move};
use crate::model::{KeyCheck, Spec};
use crate::names::{CLUSTER_ID, CLUSTER_PORT};

const SYNCING: &str = "Syncing";

/// The source's members that are still in Raft.
pub fn old_members<'a>(spec: &'a Spec, raft: &'a Raft) -> impl Iterator<Item = &'a Member> {
    raft.members.iter().filter(|member| !member.is_ours(&spec.names))
}

/// A pod that serves another cluster than the source's. Its members say nothing about how far the import has come.
pub fn stranger<'a>(seen: &'a Observed, record: &ImportRecord) -> Option<&'a Node> {
    let source = record.findings.cluster_id.as_ref()?;
    seen.nodes.iter().find(|node| node.cluster_id.as_ref().is_some_and(|own| own != source))
}

/// Whether a pod is a voter that serves, and has all that the leader had a moment ago.
pub fn is_in_sync(spec: &Spec, seen: &Observed, ordinal: u32) -> bool {
    let votes = |node: &Node| {
        let mut members = seen.import.raft().into_iter().flat_map(|raft| &raft.members);
        members
            .any(|member| member.id == node.name && member.is_ours(&spec.names) && member.is_voter)
    };
    seen.node(ordinal).is_some_and(|node| {
        node.is_unsealed()
            && node.caught_up
            && node.complaint.is_none()
            && pods::is_ready(&node.pod)
            && votes(node)
    })
}

pub fn next(pods: &Pods, record: &ImportRecord, steps: &mut Vec<Step>) -> Decision {
    let Pods { spec, seen, .. } = *pods;
    let raft = match &seen.import.raft {
        None => return join(pods, steps),
        Some(Ok(raft)) => raft,
        Some(Err(cause)) => {
            let message = format!("Waiting for the leader to list Raft's members ({cause})");
            return pods.heal().unwrap_or(Decision::Wait(SYNCING, message));
        }
    };
    // The operator's own view of our pods is fresher than autopilot's.
    let mut members = raft.members.clone();
    for member in members.iter_mut().filter(|member| member.is_ours(&spec.names)) {
        let ordinal = spec.names.ordinal(&member.id);
        member.is_healthy = ordinal.is_some_and(|ordinal| is_in_sync(spec, seen, ordinal));
    }
    if let Some(decision) = pods.heal().or_else(|| rejoin(pods, &members)) {
        return decision;
    }
    let is_old = |member: &Member| !member.is_ours(&spec.names);
    // Until the cut-over, clients may still depend on a Service that selects the source's active pod.
    let can_take_over = |member: &Member| is_old(member) && member.is_voter && member.is_healthy;
    if let Some(leader) = seen.import.leader().filter(|leader| !is_old(leader))
        && !spec.wants_cutover()
        && members.iter().any(can_take_over)
    {
        return make(Move::StepDown(leader.id.clone()));
    }
    if let Some(decision) = await_pods(pods) {
        return decision;
    }
    let can_restart = |node: &&Node| {
        pods.is_outdated(node)
            && node.state == State::Standby
            && members::can_spare(&members, &node.name)
    };
    let outdated = pods.nodes().rfind(can_restart);
    if outdated.is_none() && !spec.wants_cutover() {
        let message = "Every pod is a voter in the source's Raft. Lead the clients to them, and set spec.importFrom.cutover";
        return Decision::Wait("Following", message.into());
    }
    if let Some(decision) = await_keys(pods, raft) {
        return decision;
    }
    if let Some(node) = outdated {
        return pods.replace(node);
    }
    if !record.has_cut {
        steps.push(Step::Import(ImportStep::Record(ImportRecord {
            has_cut: true,
            ..record.clone()
        })));
        return Decision::Wait("CuttingOver", "Recording that the cut-over begins".into());
    }
    let message =
        "Waiting until a majority would be healthy without the next of the source's members";
    members::next_move(&members, is_old).map_or(Decision::Wait("CuttingOver", message.into()), make)
}

fn make(next: Move) -> Decision {
    Decision::Act(Change::Import(ImportChange::Move(next)))
}

/// Sends one pod to the source, while none of ours is unsealed. The others then join through our own Service.
///
/// That pod is unsealed in the same act, because what it has fetched from the leader is void once another leads.
fn join(pods: &Pods, steps: &mut Vec<Step>) -> Decision {
    let seen = pods.seen;
    if let Some(decision) = pods.heal() {
        return decision;
    }
    let is_new = |node: &&Node| {
        !node.is_terminating()
            && seen.claim(node.ordinal).is_some_and(|claim| claim.stamp(CLUSTER_ID).is_none())
    };
    let unseal_of = |node: &Node| {
        steps.iter().position(|step| matches!(step, Step::Unseal(at, _) if *at == node.ordinal))
    };
    let sealed = pods.nodes().filter(is_new).find_map(|node| Some((node, unseal_of(node)?)));
    let act = |node: &Node, unseal| {
        Decision::Act(Change::Import(ImportChange::Join { ordinal: node.ordinal, unseal }))
    };
    if let Some((node, position)) = sealed {
        steps.remove(position);
        return act(node, true);
    }
    let is_one_joining = pods.nodes().any(|node| node.state == State::Sealed);
    let empty =
        pods.nodes().find(|node| node.state == State::Uninitialized && !node.is_terminating());
    if let Some(node) = empty.filter(|_| !is_one_joining) {
        return act(node, false);
    }
    if pods.nodes().count() > 0 && pods.nodes().all(|node| node.state == State::Removed) {
        let message = "Our pods have been removed from the source's Raft. To have them join anew, delete them with their volumes";
        return Decision::Stop(Failure::terminal("PodFailed", message));
    }
    await_pods(pods).unwrap_or(Decision::Wait(SYNCING, "Waiting for a pod to join".into()))
}

/// Gives a fresh volume to a pod that was removed from Raft, or that believes so after a slow join.
fn rejoin(pods: &Pods, members: &[Member]) -> Option<Decision> {
    let node = pods.nodes().find(|node| node.state == State::Removed && !node.is_terminating())?;
    let others = members.iter().filter(|member| member.id != node.name);
    if !members::has_majority(others) {
        return None;
    }
    if members.iter().any(|member| member.id == node.name) {
        return Some(make(Move::Remove(node.name.clone())));
    }
    let claim = pods.seen.claim(node.ordinal)?.name.clone();
    Some(Decision::Act(Change::Discard { ordinal: node.ordinal, claim }))
}

/// What the first pod that is not in sync lacks. Faults, and pods that wait for a person, come first.
fn await_pods(pods: &Pods) -> Option<Decision> {
    let Pods { spec, seen, workload, .. } = *pods;
    let mut behind = (0..workload.replicas).filter(|ordinal| !is_in_sync(spec, seen, *ordinal));
    let mut obstacles = behind.clone().filter_map(|ordinal| pods.obstacle(ordinal));
    let urgent = obstacles.find(|obstacle| {
        matches!(obstacle, Decision::Stop(_) | Decision::Wait("AwaitingUnseal", _))
    });
    let pod = spec.names.pod(behind.next()?);
    let message = format!(
        "Waiting for pod {pod} to join, catch up and become a voter. The source's members must reach \
         {pod}.{} on port {CLUSTER_PORT}, and it must reach them",
        spec.names.pod_domain()
    );
    urgent.or(Some(Decision::Wait(SYNCING, message)))
}

/// No member is removed or restarted unless the stored keys have just been shown to unseal our pods.
fn await_keys(pods: &Pods, raft: &Raft) -> Option<Decision> {
    let message = "The unseal keys in the Secret of spec.importFrom.keysSecret do not open the source, as after a \
                   rekey. Put the current ones there";
    match raft.keys {
        _ if !pods.seen.needs_shares(pods.spec) => None,
        Some(KeyCheck::Opens) => None,
        Some(check) if check.is_bad() => {
            Some(Decision::Stop(Failure::terminal("KeysRejected", message)))
        }
        _ => Some(Decision::Wait(SYNCING, "Waiting for a test of the unseal keys".into())),
    }
}
