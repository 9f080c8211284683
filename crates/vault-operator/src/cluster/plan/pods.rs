//! Compares the running pods with the wanted ones: which are outdated, which are unhealthy, and when one can
//! be replaced. The StatefulSet's update strategy is `OnDelete`, so replacing a pod means deleting it.

use operator_core::{Failure, pods};

use super::keys;
use super::steps::{Change, Decision};
use crate::cluster::observed::{Access, Node, Observed, State};
use crate::model::Spec;
use crate::names::{CHECKED, CLIENT_PORT, MIGRATING_TO, RESTARTED_AT, REVISION, SET_ASIDE};
use crate::resources::Workload;

/// The pods that run, together with the workload that they should match.
pub struct Pods<'a> {
    pub spec: &'a Spec,
    pub seen: &'a Observed,
    pub workload: &'a Workload,
    revision: String,
}

impl<'a> Pods<'a> {
    pub fn new(seen: &'a Observed, workload: &'a Workload) -> Self {
        Self { spec: &workload.spec, seen, workload, revision: workload.revision() }
    }

    /// The pods that stay, which leaves out those that the StatefulSet is about to scale away.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = &'a Node> {
        let replicas = self.workload.replicas;
        self.seen.nodes.iter().filter(move |node| node.ordinal < replicas)
    }

    pub fn is_outdated(&self, node: &Node) -> bool {
        // A pod from the operator's first release is replaced unasked only if that causes no outage and needs no person.
        let is_free_to_replace =
            self.survives_a_restart() && (node.unseals_itself || self.spec.is_automatic);
        // A pending pod from that release is always replaced, or it would wait for ever for the `vault.hcl` that it was
        // made for.
        let phase = node.pod.status.as_ref().and_then(|status| status.phase.as_deref());
        node.annotation(REVISION) != Some(&self.revision)
            || node.annotation(RESTARTED_AT) != self.seen.template_annotation(RESTARTED_AT)
            || !node.checks_files() && (is_free_to_replace || phase == Some("Pending"))
    }

    /// Whether there are enough pods to go on serving while one of them is replaced.
    fn survives_a_restart(&self) -> bool {
        self.workload.replicas >= if self.seen.is_raft() { 3 } else { 2 }
    }

    /// Whether a pod from the operator's first release has restarted. It has not checked that its files are complete,
    /// so it must be replaced by a pod that does, and must not be unsealed.
    pub fn awaits_check(&self, node: &Node) -> bool {
        self.seen.marks.is_some()
            && !node.checks_files()
            && node.annotation(REVISION) == Some(&self.revision)
            && (matches!(node.state, State::Sealed | State::Uninitialized)
                || node.fault().is_some())
    }

    /// Replaces an outdated pod that serves nobody, even while other pods are down. Without this, reverting
    /// a bad change could never repair the pod that the change broke.
    pub fn heal(&self) -> Option<Decision> {
        let is_due = |node: &Node| {
            keys::has_old_seal(node)
                || self.awaits_check(node)
                || node.has_wrong_seal && self.seen.is_changing_keys()
        };
        if let Some(node) = self.nodes().find(|node| is_due(node) && !node.is_terminating()) {
            return Some(self.replace(node));
        }
        let is_down = |node: &Node| match node.state {
            State::Standby | State::Active | State::Removed => false,
            // The kubelet may reach a pod that the operator cannot, and may not have noticed yet that it is unsealed.
            State::Unreachable(_) => !pods::is_ready(&node.pod) && !node.is_newly_silent,
            // With no leader, the quickest way back to quorum is to unseal the pod as it is.
            State::Sealed => {
                self.seen.active().is_some() || !keys::will_unseal(self.spec, self.seen, node)
            }
            State::Uninitialized => true,
        };
        // While a new pod has yet to answer, the new revision may be what is broken.
        let is_unproven = (0..self.workload.replicas).any(|ordinal| {
            self.seen.node(ordinal).is_none_or(|node| {
                node.is_terminating() || !self.is_outdated(node) && !node.answers()
            })
        });
        let node = self.nodes().rev().find(|node| {
            self.is_outdated(node)
                && !node.is_terminating()
                && is_down(node)
                && (!is_unproven || node.fault().is_some())
        })?;
        Some(self.replace(node))
    }

    /// Deletes the pod, but only once the StatefulSet has the new template. Until then it would come back unchanged.
    pub fn replace(&self, node: &Node) -> Decision {
        let seen = self.seen;
        let is_observed = seen.stateful_set.as_ref().is_some_and(|set| {
            set.status.as_ref().and_then(|status| status.observed_generation)
                == set.metadata.generation
        });
        let is_current = seen.template_annotation(REVISION) == Some(&self.revision)
            && seen.template_annotation(CHECKED).is_some()
            && seen.template_annotation(SET_ASIDE) == self.workload.set_aside.as_deref();
        if !(is_observed && is_current) {
            return self.wait("the StatefulSet to take its new template");
        }
        let outage = node.is_unsealed()
            && seen.active().is_some()
            && !self.survives_a_restart()
            && seen.has_history(self.spec);
        Decision::Act(Change::Replace { pod: node.name.clone(), outage })
    }

    /// Has the leader step down.
    ///
    /// A Vault that was unsealed twice while it joined ignores the request, and gives up the lead only when its
    /// pod is deleted. That is allowed unless the stored keys could not unseal the new pod.
    pub fn step_down(&self, pod: &str) -> Decision {
        Decision::Act(Change::StepDown { pod: pod.into(), or_delete: !self.seen.has_bad_shares() })
    }

    /// Why the cluster is not fully healthy, ignoring the pod `except`. Faults are reported before waits.
    pub fn first_obstacle(&self, except: Option<u32>) -> Option<Decision> {
        let ordinals = (0..self.workload.replicas).filter(|ordinal| Some(*ordinal) != except);
        let obstacles = ordinals.filter_map(|ordinal| self.obstacle(ordinal));
        let rank = |obstacle: &Decision| match obstacle {
            Decision::Stop(_) => 0,
            Decision::Wait("AwaitingUnseal", _) => 1,
            _ => 2,
        };
        obstacles.min_by_key(rank).or_else(|| match (self.seen.active(), &self.seen.access) {
            (None, _) => Some(self.wait("a pod to become active")),
            (_, Access::Unknown) => Some(self.wait("the active pod to take the operator's login")),
            _ => None,
        })
    }

    /// Why one pod is not a healthy member: unsealed, caught up, ready and a voter.
    pub fn obstacle(&self, ordinal: u32) -> Option<Decision> {
        let seen = self.seen;
        let pod = self.spec.names.pod(ordinal);
        let failed = |message| Some(Decision::Stop(Failure::transient("PodFailed", message)));
        let Some(node) = seen.node(ordinal) else {
            let awaited = || self.wait(&format!("pod {pod} to be created"));
            return Some(seen.refusal.clone().map_or_else(awaited, Decision::Stop));
        };
        if let Some(fault) = node.fault() {
            return failed(format!("Cannot go on: {fault}"));
        }
        let awaited = match &node.state {
            _ if node.is_terminating() => "end",
            State::Unreachable(cause) => &format!("answer on port {CLIENT_PORT} ({cause})"),
            State::Uninitialized => "join",
            State::Removed if seen.peer(&pod).is_some() => {
                return failed(format!(
                    "Pod {pod} believes that it was removed, but Raft still counts on it. If the others \
                     have quorum without it, run vault operator raft remove-peer {pod}. \
                     Its volume is then deleted, and it fetches the data anew"
                ));
            }
            State::Removed => "get a fresh volume",
            State::Sealed if node.unseals_itself && !node.migrates => "unseal itself",
            State::Sealed if keys::will_unseal(self.spec, seen, node) => "open",
            State::Sealed => {
                let option = if node.migrates { " -migrate" } else { "" };
                let command = format!("{} operator unseal{option}", self.spec.flavor.program());
                let message = format!("Unseal pod {pod}: kubectl exec -it {pod} -- {command}");
                return Some(Decision::Wait("AwaitingUnseal", message));
            }
            _ if seen.active().is_none() => return None,
            _ if node.complaint.is_some() => "take requests, as the condition ServerRefusing says",
            _ if !node.caught_up => "catch up",
            _ if !pods::is_ready(&node.pod) => "become ready",
            _ if seen.peers.is_some() && !seen.is_voter(&pod) => "become a voter",
            _ => return None,
        };
        Some(self.wait(&format!("pod {pod} to {awaited}")))
    }

    /// `awaited` completes "Waiting for ...". The reason names the work that is under way.
    pub fn wait(&self, awaited: &str) -> Decision {
        let reason = match self.workload.replicas {
            replicas if replicas > self.workload.wanted_replicas => "ScalingDown",
            _ if self.seen.recorded(MIGRATING_TO).is_some() => "MigratingSeal",
            _ if self.nodes().any(|node| self.is_outdated(node)) => "RollingOut",
            _ => "Starting",
        };
        Decision::Wait(reason, format!("Waiting for {awaited}"))
    }
}
