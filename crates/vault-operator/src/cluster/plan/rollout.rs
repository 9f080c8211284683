//! Brings the pods of an initialised Vault to the wanted number and revision, one at a time, without losing quorum.

use super::pods::Pods;
use super::steps::Decision;
use super::{advice, audit, keys, recovery, refusals, rekey, scale, snapshots};
use crate::cluster::observed::{Access, State};

/// The most urgent thing to do or to wait for, or `None` if the pods are as they should be.
pub fn next(pods: &Pods) -> Option<Decision> {
    let Pods { spec, seen, .. } = *pods;
    advice::split_cluster(seen)
        .map(Decision::Stop)
        .or_else(|| pods.heal())
        .or_else(|| rekey::await_settling(seen))
        .or_else(|| refusals::step_down_from_bad_volume(pods))
        .or_else(|| scale::discard_volume(pods))
        .or_else(|| all_uninitialized(pods))
        .or_else(|| recovery::quorum_lost(spec, seen))
        .or_else(|| snapshots::await_snapshot_or_restore(pods))
        .or_else(|| {
            rekey::despite_failed_check(spec, seen).filter(|_| pods.first_obstacle(None).is_none())
        })
        .or_else(|| keys::refusal(spec, seen).map(Decision::Stop))
        .or_else(|| scale::remove_stale_peer(pods))
        .or_else(|| scale::shrink(pods))
        .or_else(|| replace_outdated(pods))
        .or_else(|| pods.first_obstacle(None))
        .or_else(|| keys::await_login(spec, seen))
}

/// If no pod has data, then either the user has yet to initialise Vault by hand, or the data is lost.
fn all_uninitialized(pods: &Pods) -> Option<Decision> {
    let Pods { spec, seen, .. } = *pods;
    let mut nodes = (0..pods.workload.replicas).map(|ordinal| seen.node(ordinal));
    if !nodes.all(|node| node.is_some_and(|node| node.state == State::Uninitialized)) {
        return None;
    }
    if seen.has_history(spec) {
        return Some(Decision::Stop(advice::data_missing(spec, seen)));
    }
    let message = format!(
        "Initialise one pod and unseal each: kubectl exec {} -- {} operator init. \
         The operator does both only with spec.unseal",
        spec.names.pod(0),
        spec.flavor.program()
    );
    Some(Decision::Wait("AwaitingInit", message))
}

/// Replaces the standbys first. The leader then steps down and is replaced last, so that an older version
/// never takes over from a newer one. Only pods that get an audit volume go in the order of their ordinals.
fn replace_outdated(pods: &Pods) -> Option<Decision> {
    let outdated = pods.nodes().rev().filter(|node| pods.is_outdated(node));
    let node = outdated.min_by_key(|node| node.state == State::Active)?;
    let node = audit::first_without(pods.seen, pods.workload).unwrap_or(node);
    if let Some(obstacle) = pods.first_obstacle(None).or_else(|| keys::await_rekey(pods.seen)) {
        return Some(obstacle);
    }
    let can_step_down =
        pods.workload.replicas > 1 && matches!(pods.seen.access, Access::Granted(_));
    Some(match node.state {
        State::Active if can_step_down => pods.step_down(&node.name),
        _ => pods.replace(node),
    })
}
