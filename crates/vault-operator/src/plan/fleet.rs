//! Brings the pods to the wanted number and revision, one at a time, without losing quorum.

use operator_core::{Failure, pods};

use super::{Change, Decision, advice, care, keys, recovery, refusals, restore};
use crate::api::VaultService;
use crate::names::{
    self, CHECKED, CLIENT_PORT, CLUSTER_ID, Names, RESTARTED_AT, REVISION, SET_ASIDE,
};
use crate::observe::{Access, Node, Observed, State};
use crate::resources::Blueprint;

/// The pods that there are, and those that a volume with data calls for: quorum may need them all.
pub fn replicas_with_data(seen: &Observed) -> u32 {
    let members = seen.claims.iter().filter(|claim| claim.holds_data() && !claim.is_terminating());
    members.map(|claim| claim.ordinal + 1).fold(seen.replicas(), u32::max)
}

/// The number of pods to run now. It falls only past pods that are known to be out of Raft.
pub fn replicas(vault: &VaultService, seen: &Observed, wanted: u32) -> u32 {
    let can_go = |ordinal| match seen.is_raft() {
        true => is_out(vault, seen, ordinal),
        false => is_spare(seen, ordinal, wanted),
    };
    let needed = (wanted..replicas_with_data(seen)).rfind(|ordinal| !can_go(*ordinal));
    needed.map_or(wanted, |ordinal| ordinal + 1)
}

/// On etcd a pod holds nothing, and need only leave the service to the `wanted` ones.
fn is_spare(seen: &Observed, ordinal: u32, wanted: u32) -> bool {
    let Some(node) = seen.node(ordinal).filter(|node| node.is_unsealed()) else { return true };
    (0..wanted).all(|ordinal| seen.node(ordinal).is_some_and(Node::is_unsealed))
        && (node.state == State::Standby
            || matches!(seen.access, Access::Missing | Access::Rejected))
}

fn is_out(vault: &VaultService, seen: &Observed, ordinal: u32) -> bool {
    let node = seen.node(ordinal);
    match node.map(|node| &node.state) {
        // A pod that serves and is not listed leads or follows some other cluster.
        Some(State::Active) => false,
        Some(State::Standby)
            if node.and_then(|node| node.cluster_id.as_ref())
                != seen.active().and_then(|it| it.cluster_id.as_ref()) =>
        {
            false
        }
        _ if seen.peers.is_some() => seen.peer(&Names::of(vault).pod(ordinal)).is_none(),
        // Its own word is no proof, and counts only where the leader cannot be asked at all.
        Some(State::Removed) => seen.active().is_some() && !matches!(seen.access, Access::Unknown),
        Some(State::Blank) => !seen.has_history(vault),
        _ => false,
    }
}

/// A pending pod of an earlier release would wait for ever for the `vault.hcl` that it was made for.
fn is_pending(node: &Node) -> bool {
    node.pod.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Pending")
}

pub struct Fleet<'a> {
    vault: &'a VaultService,
    pub seen: &'a Observed,
    pub blueprint: &'a Blueprint,
    revision: String,
}

impl<'a> Fleet<'a> {
    pub fn new(vault: &'a VaultService, seen: &'a Observed, blueprint: &'a Blueprint) -> Self {
        Self { vault, seen, blueprint, revision: blueprint.revision() }
    }

    /// What to do next, or `None` if all is as it should be.
    pub(super) fn next(&self) -> Option<Decision> {
        advice::split_cluster(self.seen)
            .map(Decision::Stop)
            .or_else(|| self.heal())
            .or_else(|| refusals::hand_over(self.seen))
            .or_else(|| self.discard())
            .or_else(|| self.missing_data())
            .or_else(|| recovery::guide(self.vault, self.seen))
            .or_else(|| restore::hold(self.vault, self.seen, self.blueprint))
            .or_else(|| keys::refusal(self.vault, self.seen).map(Decision::Stop))
            .or_else(|| self.release())
            .or_else(|| self.shrink())
            .or_else(|| self.roll())
            .or_else(|| self.first_obstacle(None))
            .or_else(|| self.check_login())
    }

    fn nodes(&self) -> impl DoubleEndedIterator<Item = &'a Node> {
        let replicas = self.blueprint.replicas;
        self.seen.nodes.iter().filter(move |node| node.ordinal < replicas)
    }

    pub(super) fn is_outdated(&self, node: &Node) -> bool {
        node.annotation(REVISION) != Some(&self.revision)
            || node.annotation(RESTARTED_AT) != self.seen.template_annotation(RESTARTED_AT)
            || !node.is_checked() && (self.rolls_unnoticed(node) || is_pending(node))
    }

    /// Whether pods can be replaced with no outage and no person, and so without the user's asking for it.
    fn rolls_unnoticed(&self, node: &Node) -> bool {
        self.blueprint.replicas >= self.enough()
            && (node.unseals_itself || self.vault.is_automatic())
    }

    /// The number of pods that serve on while one of them is replaced.
    fn enough(&self) -> u32 {
        if self.seen.is_raft() { 3 } else { 2 }
    }

    /// A pod that has restarted without checking its files is replaced, and not unsealed.
    pub(super) fn awaits_check(&self, node: &Node) -> bool {
        self.seen.marks.is_some()
            && !node.is_checked()
            && node.annotation(REVISION) == Some(&self.revision)
            && (matches!(node.state, State::Sealed | State::Blank) || node.fault().is_some())
    }

    /// Replaces an outdated pod that serves nobody, whatever the state of the others, so that a bad
    /// change can be taken back.
    pub(super) fn heal(&self) -> Option<Decision> {
        let is_due = |node: &Node| care::has_old_seal(node) || self.awaits_check(node);
        if let Some(node) = self.nodes().find(|node| is_due(node) && !node.is_terminating()) {
            return Some(self.replace(node));
        }
        let is_down = |node: &Node| match node.state {
            State::Standby | State::Active | State::Removed => false,
            // The kubelet may reach a pod that the operator cannot.
            State::Silent(_) => !pods::is_ready(&node.pod),
            // With no leader, the quickest way back to quorum is to unseal it as it is.
            State::Sealed => {
                self.seen.active().is_some() || !care::will_unseal(self.vault, self.seen, node)
            }
            State::Blank => true,
        };
        // Until a new pod has answered, the new revision may be what is broken.
        let unproven = (0..self.blueprint.replicas).any(|ordinal| {
            self.seen.node(ordinal).is_none_or(|node| {
                node.is_terminating() || !self.is_outdated(node) && !node.answers()
            })
        });
        let node = self.nodes().rev().find(|node| {
            self.is_outdated(node)
                && !node.is_terminating()
                && is_down(node)
                && (!unproven || node.fault().is_some())
        })?;
        Some(self.replace(node))
    }

    /// Deletes a volume that has left Raft. A pod that is still wanted joins anew on a fresh one.
    fn discard(&self) -> Option<Decision> {
        let seen = self.seen;
        let cluster = seen.active().and_then(|node| node.cluster_id.as_deref());
        let claim = seen.claims.iter().rev().find(|claim| {
            let node = seen.node(claim.ordinal);
            let removed =
                node.is_some_and(|node| node.state == State::Removed && !node.is_terminating());
            (removed || claim.ordinal >= self.blueprint.replicas && !claim.is_terminating())
                && is_out(self.vault, seen, claim.ordinal)
                && claim.stamp(CLUSTER_ID).is_none_or(|id| Some(id) == cluster)
                && (!seen.has_history(self.vault) || self.is_dispensable(claim.ordinal))
        })?;
        Some(Decision::Act(Change::Discard { ordinal: claim.ordinal, claim: claim.name.clone() }))
    }

    /// Whether most of the other pods have just been seen with all that the leader has.
    fn is_dispensable(&self, ordinal: u32) -> bool {
        let is_other = |node: &&Node| node.ordinal != ordinal && node.state != State::Removed;
        let leaving = self.nodes().filter(|node| !is_other(node)).count();
        let is_sound = |node: &&Node| node.caught_up && node.complaint.is_none();
        self.nodes().filter(is_other).filter(is_sound).count() * 2
            > self.blueprint.replicas as usize - leaving
    }

    fn missing_data(&self) -> Option<Decision> {
        let blank =
            |ordinal| self.seen.node(ordinal).is_some_and(|node| node.state == State::Blank);
        if !(0..self.blueprint.replicas).all(blank) {
            return None;
        }
        if !self.seen.has_history(self.vault) {
            let pod = self.blueprint.spec.names.pod(0);
            let message = format!(
                "Initialise one pod and unseal each: kubectl exec {pod} -- {} operator init. \
                 The operator does both only with spec.unseal",
                self.blueprint.spec.flavor.program()
            );
            return Some(Decision::Wait("AwaitingInit", message));
        }
        Some(Decision::Stop(advice::data_missing(self.vault, self.seen)))
    }

    /// Takes a pod out of Raft that wrongly believes itself out, so that it gets a fresh volume.
    ///
    /// A joining Vault replays old memberships from the log. If that is slow, it can take one for its removal, for good.
    fn release(&self) -> Option<Decision> {
        let removed = self.nodes().filter(|it| it.state == State::Removed && !it.is_terminating());
        let listed = removed.filter_map(|node| Some((node, self.seen.peer(&node.name)?.voter)));
        let (node, votes) = listed.min_by_key(|(_, votes)| *votes)?;
        // Its Raft may still run, and be needed for quorum.
        let obstacle = self.first_obstacle(Some(node.ordinal)).filter(|_| votes);
        Some(obstacle.unwrap_or(Decision::Act(Change::RemovePeer(node.name.clone()))))
    }

    fn shrink(&self) -> Option<Decision> {
        let (names, replicas) = (&self.blueprint.spec.names, self.blueprint.replicas);
        // A pod that joined by itself just as it was being scaled away.
        let mut peers = self.seen.peers.iter().flatten();
        let gone = |ordinal| ordinal >= replicas && self.seen.node(ordinal).is_none();
        if let Some(peer) = peers.find(|peer| names.ordinal(&peer.name).is_some_and(gone)) {
            return Some(
                self.first_obstacle(None)
                    .unwrap_or(Decision::Act(Change::RemovePeer(peer.name.clone()))),
            );
        }
        if replicas <= self.blueprint.spec.nodes {
            return None;
        }
        let (last, pod) = (replicas - 1, names.pod(replicas - 1));
        if let Some(obstacle) = self.first_obstacle(Some(last)) {
            return Some(obstacle);
        }
        Some(match self.seen.access {
            Access::Granted(_) if self.seen.active()?.ordinal == last => {
                Decision::Act(Change::StepDown(pod))
            }
            _ if !self.seen.is_raft() => self.wait(format!("pod {pod} to go")),
            Access::Granted(_) => Decision::Act(Change::RemovePeer(pod)),
            _ => Decision::Stop(Failure::transient(
                "CredentialsMissing",
                format!(
                    "Pod {pod} must leave Raft first, and Secret {} holds no login that works. Add one, or \
                     run vault operator raft remove-peer {pod} while that pod is a standby. Its volume is then deleted",
                    names::keys_secret(self.vault)
                ),
            )),
        })
    }

    /// Standbys first, then the active pod, so that a new version never follows into an older one's lead.
    fn roll(&self) -> Option<Decision> {
        let outdated = || self.nodes().rev().filter(|node| self.is_outdated(node));
        let node =
            outdated().find(|node| node.state != State::Active).or_else(|| outdated().next())?;
        if let Some(obstacle) = self.first_obstacle(None).or_else(|| keys::await_rekey(self.seen)) {
            return Some(obstacle);
        }
        let can_hand_over =
            self.blueprint.replicas > 1 && matches!(self.seen.access, Access::Granted(_));
        Some(match node.state {
            State::Active if can_hand_over => Decision::Act(Change::StepDown(node.name.clone())),
            _ => self.replace(node),
        })
    }

    /// A pod that is deleted before the StatefulSet has taken the new template comes back as it was.
    pub(super) fn replace(&self, node: &Node) -> Decision {
        let seen = self.seen;
        let taken = seen.workload.as_ref().is_some_and(|workload| {
            workload.status.as_ref().and_then(|it| it.observed_generation)
                == workload.metadata.generation
        });
        let current = seen.template_annotation(REVISION) == Some(&self.revision)
            && seen.template_annotation(CHECKED).is_some()
            && seen.template_annotation(SET_ASIDE) == self.blueprint.set_aside.as_deref();
        if !(taken && current) {
            return self.wait("the StatefulSet to take its new template".into());
        }
        let outage = node.is_unsealed()
            && seen.active().is_some()
            && self.blueprint.replicas < self.enough()
            && seen.has_history(self.vault);
        Decision::Act(Change::Replace { pod: node.name.clone(), outage })
    }

    /// What keeps the cluster from being whole, leaving one pod aside. A fault comes before a wait.
    fn first_obstacle(&self, except: Option<u32>) -> Option<Decision> {
        let ordinals = (0..self.blueprint.replicas).filter(|ordinal| Some(*ordinal) != except);
        let obstacles = ordinals.filter_map(|ordinal| self.obstacle(ordinal));
        let rank = |obstacle: &Decision| match obstacle {
            Decision::Stop(_) => 0,
            Decision::Wait("AwaitingUnseal", _) => 1,
            _ => 2,
        };
        obstacles.min_by_key(rank).or_else(|| match (self.seen.active(), &self.seen.access) {
            (None, _) => Some(self.wait("a pod to become active".into())),
            (_, Access::Unknown) => {
                Some(self.wait("the active pod to take the operator's login".into()))
            }
            _ => None,
        })
    }

    pub(super) fn obstacle(&self, ordinal: u32) -> Option<Decision> {
        let (seen, names) = (self.seen, &self.blueprint.spec.names);
        let pod = names.pod(ordinal);
        let Some(node) = seen.node(ordinal) else {
            let awaited = || self.wait(format!("pod {pod} to be created"));
            return Some(seen.refusal.clone().map_or_else(awaited, Decision::Stop));
        };
        if let Some(fault) = node.fault() {
            return Some(Decision::Stop(Failure::transient(
                "PodFailed",
                format!("Cannot go on: {fault}"),
            )));
        }
        let awaited = match &node.state {
            _ if node.is_terminating() => "end".into(),
            State::Silent(cause) => format!("answer on port {CLIENT_PORT} ({cause})"),
            State::Blank => "join".into(),
            State::Removed if seen.peer(&pod).is_some() => {
                let message = format!(
                    "Pod {pod} believes that it was removed, but Raft still counts on it. If the others \
                     have quorum without it, run vault operator raft remove-peer {pod}. \
                     Its volume is then deleted, and it fetches the data anew"
                );
                return Some(Decision::Stop(Failure::transient("PodFailed", message)));
            }
            State::Removed => "get a fresh volume".into(),
            State::Sealed if node.unseals_itself => "unseal itself".into(),
            State::Sealed if care::will_unseal(self.vault, seen, node) => "open".into(),
            State::Sealed => {
                let program = self.blueprint.spec.flavor.program();
                let message = format!(
                    "Unseal pod {pod}: kubectl exec -it {pod} -- {program} operator unseal"
                );
                return Some(Decision::Wait("AwaitingUnseal", message));
            }
            _ if seen.active().is_none() => return None,
            _ if node.complaint.is_some() => {
                "take requests, as the condition ServerRefusing says".into()
            }
            _ if !node.caught_up => "catch up".into(),
            _ if !pods::is_ready(&node.pod) => "become ready".into(),
            _ if seen.peers.is_some() && !seen.peer(&pod).is_some_and(|peer| peer.voter) => {
                "become a voter".into()
            }
            _ => return None,
        };
        Some(self.wait(format!("pod {pod} to {awaited}")))
    }

    pub(super) fn wait(&self, awaited: String) -> Decision {
        let reason = match self.blueprint.replicas {
            replicas if replicas > self.blueprint.spec.nodes => "ScalingDown",
            _ if self.nodes().any(|node| self.is_outdated(node)) => "RollingOut",
            _ => "Starting",
        };
        Decision::Wait(reason, format!("Waiting for {awaited}"))
    }

    fn check_login(&self) -> Option<Decision> {
        match care::login(self.vault, self.seen) {
            Some(step) => Some(Decision::Wait("Starting", format!("About to {step}"))),
            None => keys::login_fault(self.vault, self.seen).map(Decision::Stop),
        }
    }
}
