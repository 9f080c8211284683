//! Updates each member's entry in the status from its Pod, its claim and the database's answers, and judges whether it
//! has failed, has to leave, or needs a new Pod or volume.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use operator_core::volumes::Size;
use operator_core::{Severity, pods};

use super::planner::Planner;
use super::rules::Rules;
use crate::model::{GroupKind, Health, Member, Phase, Stamp};
use crate::names::{FORCED, REPLACE, RESTORED, REVISION, ROTATE, TRUST};

const ASKED_TO_LEAVE: &str = "its pod is annotated to be replaced";
const DAMAGED: &str = "its data is damaged";
/// A member that is down counts as failed once its server has ended `CRASHES` times within `CRASH_WINDOW`.
const CRASHES: usize = 5;
const CRASH_WINDOW: Duration = Duration::from_mins(10);

/// Whether the Pod has ended for good, as after an eviction. The kubelet does not restart its containers.
pub fn has_ended(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    matches!(phase, Some("Succeeded" | "Failed"))
}

fn last_end(pod: &Pod) -> Option<Time> {
    let containers = pod.status.as_ref()?.container_statuses.iter().flatten();
    let states = containers.flat_map(|status| [&status.state, &status.last_state]);
    states.filter_map(|state| state.as_ref()?.terminated.as_ref()?.finished_at.clone()).max()
}

impl<'a, E: Rules> Planner<'a, E> {
    pub(super) fn inspect(&mut self) {
        if let Some(quorum) = &self.view.quorum {
            if self.record.cluster_id.is_none() {
                self.record.cluster_id = Some(quorum.cluster_id.clone());
                let message = format!("Cluster {} has formed", quorum.cluster_id);
                self.event(Severity::Normal, "Formed", message);
            }
            if !quorum.unknown_members.is_empty() {
                let message = format!(
                    "The database has members that the operator did not make: {}. Remove them by hand",
                    quorum.unknown_members.join(", ")
                );
                self.block("UnknownMember", message);
            }
        }
        let seeds = self.record.members.iter().filter(|member| member.seed);
        let seeds = seeds.filter_map(|seed| self.pod(seed)).map(Arc::as_ref);
        let stored = self.record.chosen_backup.as_ref();
        self.record.chosen_backup =
            self.spec.restore.as_ref().and_then(|restore| restore.chosen(stored, seeds));
        self.record.members = self.record.members.iter().map(|old| self.inspected(old)).collect();
        for member in self.record.members.iter_mut().filter(|member| member.phase == Phase::Running)
        {
            if std::mem::take(&mut member.seed)
                && self.spec.restore.is_some()
                && self.record.restore.is_none()
            {
                self.record.marks.insert(RESTORED.into());
            }
        }
        for member in self.record.members.clone() {
            if let Some(Health::Foreign(id)) = self.view.health(&member.name) {
                let message = format!(
                    "Member {} holds the data of another cluster, {id}, so it is left alone. If the wrong volume was put back, put \
                     the right one in its place. Otherwise delete the claim {} and the Pod to have the member replaced: that \
                     destroys the other cluster's data on it, which may be its last copy",
                    member.name,
                    E::claim_name(&self.spec.key, &member)
                );
                self.block("ForeignMember", message);
            }
        }
    }

    fn inspected(&self, old: &Member) -> Member {
        let view = self.view;
        let name = &old.name;
        let mut member = old.clone();
        let healthy = view.is_healthy(name);
        let pod = self.live_pod(old);

        // Until the database has formed no client has been let in, so a first member that loses its volume may get a
        // new one.
        if let uid @ Some(_) = self.volume_uid(old) {
            member.volume_uid = uid;
        } else if self.record.cluster_id.is_none() {
            member.volume_uid = None;
        }
        if let Some(pod) = pod {
            member.trust = pod.annotations().get(TRUST).cloned();
        }
        if healthy
            && let Some(version) = view.members.get(name).and_then(|reply| reply.version.clone())
        {
            member.upgrade_to.take_if(|expected| *expected == version);
            member.version = version;
        }
        if let Some(membership) = view.membership(name) {
            member.id = Some(membership.id.clone());
            member.phase = match old.phase {
                Phase::Joining if membership.full && healthy => Phase::Running,
                Phase::Restarting if healthy && self.outdated(old).is_none() => Phase::Running,
                Phase::Running if !membership.full => Phase::Joining,
                // The database gave this member a shard just as it was shut down, so it has to run again.
                Phase::Stopped
                    if membership.needed
                        && self.spec.kind(&old.group) == GroupKind::Shard
                        && self.volume_uid(old).is_some() =>
                {
                    Phase::Running
                }
                phase => phase,
            };
        }

        let refuses = view.refusal(name).is_some();
        let down = self.is_down(old) && !refuses;
        let counts = match member.phase {
            Phase::Running => down,
            Phase::Joining => down || !view.is_full(name) && !refuses,
            _ => false,
        };
        // A member's downtime counts only while there is a quorum, so after an outage the last member to return gets
        // the full timeout.
        member.unready_since = (counts && view.quorum.is_some())
            .then(|| old.unready_since.clone().unwrap_or(Time(self.now)));
        if member.phase != Phase::Running || view.quorum.is_none() || refuses {
            member.terminations.clear();
        } else if down
            && let Some(end) = pod.and_then(|pod| last_end(pod))
            && member.terminations.last().is_none_or(|last| *last < end)
        {
            member.terminations.push(end);
            member.terminations.drain(..member.terminations.len().saturating_sub(CRASHES));
        }
        member
    }

    /// Whether the member neither answers nor has a ready Pod. With a ready Pod, the network may only hide it from
    /// the operator.
    pub(super) fn is_down(&self, member: &Member) -> bool {
        matches!(self.view.health(&member.name), None | Some(Health::Unproven(_)))
            && !self.pod(member).is_some_and(|pod| pods::is_ready(pod))
    }

    /// Why the member counts as failed, if it does. A failed member is removed before its replacement is added.
    pub(super) fn failure_reason(&self, member: &Member) -> Option<&'static str> {
        let flags = &self.observed.flags;
        let (limit, overdue) = if self.view.is_full(&member.name) {
            (flags.member_failure_timeout, "it has been down for too long")
        } else {
            (flags.action_timeout, "it did not join in time")
        };
        let enters_by_itself =
            member.phase == Phase::Joining && self.spec.kind(&member.group) != GroupKind::Replica;
        match (member.phase, self.view.health(&member.name)) {
            (Phase::Pending, _) | (_, Some(Health::Foreign(_))) => None,
            _ if self.view.has_dropped(&member.name) && !enters_by_itself => {
                Some("the database no longer counts it")
            }
            (Phase::Stopped, _) => Some("it has no data here"),
            (_, health) if health != Some(&Health::Healthy) && self.has_lost_data(member) => {
                Some("its volume is gone")
            }
            _ if self.is_damaged(member) => Some(DAMAGED),
            _ if self.is_down(member) && self.is_ordered(member, REPLACE) => Some(ASKED_TO_LEAVE),
            _ if self.is_down(member) && self.keeps_crashing(member) => Some("it keeps crashing"),
            _ => (self.age(member.unready_since.as_ref()?) >= limit).then_some(overdue),
        }
    }

    pub(super) fn is_damaged(&self, member: &Member) -> bool {
        self.view.damaged.contains_key(&member.name)
    }

    fn keeps_crashing(&self, member: &Member) -> bool {
        member.terminations.iter().filter(|end| self.age(end) < CRASH_WINDOW).count() >= CRASHES
    }

    /// Why a working member has to be replaced, if it does. It is removed only after its replacement has joined.
    pub(super) fn reason_to_replace(&self, member: &Member) -> Option<&'static str> {
        if member.retiring
            || self.view.membership(&member.name).is_some_and(|membership| membership.leaving)
        {
            return Some("its removal has begun");
        }
        // Two kinds of outdated member are replaced and not restarted: one without a volume, which would lose its
        // data, and a replica that has yet to join, which has no data worth keeping.
        let lives_in_pod = self.lives_in_pod(member);
        let unformed =
            member.phase == Phase::Joining && self.spec.kind(&member.group) == GroupKind::Replica;
        self.needs_new_volume(member)
            .or_else(|| self.outdated(member).filter(|_| lives_in_pod || unformed))
    }

    /// Why the member cannot go on with the volume that it has.
    pub(super) fn needs_new_volume(&self, member: &Member) -> Option<&'static str> {
        let (template, claim) = (self.spec.claim(&member.group), self.claim(member));
        let class = claim.and_then(|claim| claim.spec.as_ref()?.storage_class_name.as_ref());
        let wanted = template.and_then(|template| template.storage_class_name.as_ref());
        if self.is_ordered(member, REPLACE) {
            Some(ASKED_TO_LEAVE)
        } else if claim.is_some_and(|claim| claim.metadata.deletion_timestamp.is_some()) {
            Some("its volume is being deleted")
        } else if self.has_lost_data(member) {
            Some("its volume is gone")
        } else if self.is_damaged(member) {
            Some(DAMAGED)
        } else if member.ephemeral && template.is_some() {
            Some("it has no volume")
        } else if claim.is_some() && wanted.is_some_and(|name| !name.is_empty()) && class != wanted
        {
            Some("its volume is of another storage class")
        } else {
            None
        }
    }

    /// Whether the member has data but no volume, so that a new Pod would lose that data.
    pub(super) fn lives_in_pod(&self, member: &Member) -> bool {
        self.spec.claim_of(member).is_none() && !self.is_stateless(member)
    }

    pub(super) fn is_stateless(&self, member: &Member) -> bool {
        self.spec.kind(&member.group) == GroupKind::Stateless
    }

    /// Why the member needs a new Pod.
    pub(super) fn outdated(&self, member: &Member) -> Option<&'static str> {
        let changes =
            member.image != *self.image_for(&member.group, Some(&member.name)).reference();
        let is_being_primed =
            member.priming && self.needs_priming(member) && !self.is_primed(member);
        if (changes || member.priming) && !is_being_primed {
            return Some("the image has changed");
        }
        let pod = self.live_pod(member)?;
        if member.inherited_pod.is_some() {
            Some("the previous operator made its pod")
        } else if pod.annotations().get(REVISION) != Some(&E::revision(self.spec, member)) {
            Some("the spec has changed")
        } else if self.has_old_trust(member) {
            Some("a certificate authority or a key has changed")
        } else if self.awaits_remount(member, pod) {
            Some("its volume grows only when it is mounted again")
        } else if self.view.outgrown.contains(&member.name) && self.has_wanted_size(member) {
            Some("it is filling up, and its volume has room for a larger quota")
        } else {
            self.is_ordered(member, ROTATE).then_some("its pod is annotated to be restarted")
        }
    }

    fn has_wanted_size(&self, member: &Member) -> bool {
        let sizing = self.claim(member).and_then(|claim| self.size(member, claim));
        matches!(sizing, Some(Ok((Size::Settled | Size::TooLarge, _))))
    }

    fn awaits_remount(&self, member: &Member, pod: &Pod) -> bool {
        let status = self.claim(member).and_then(|claim| claim.status.as_ref());
        self.spec.group(&member.group).is_some_and(|group| group.restarts_to_grow)
            && status.iter().flat_map(|status| status.conditions.iter().flatten()).any(
                |condition| {
                    condition.type_ == "FileSystemResizePending"
                        && condition.last_transition_time > pod.metadata.creation_timestamp
                },
            )
    }

    pub(super) fn has_old_trust(&self, member: &Member) -> bool {
        let wanted = self.view.trust.as_ref();
        let pod = self.live_pod(member);
        self.view.stale.contains(&member.name)
            || wanted.is_some() && pod.is_some_and(|pod| pod.annotations().get(TRUST) != wanted)
    }

    pub(super) fn is_forced(&self, member: &Member) -> bool {
        self.pod(member).is_some_and(|pod| pod.annotations().contains_key(FORCED))
    }

    fn is_ordered(&self, member: &Member, annotation: &str) -> bool {
        self.live_pod(member).is_some_and(|pod| E::ORDERS.is_given(&pod.metadata, annotation))
    }

    pub(super) fn has_lost_data(&self, member: &Member) -> bool {
        let had_some = member.volume_uid.is_some() || !member.phase.is_new();
        had_some && !self.is_stateless(member) && self.volume_uid(member).is_none()
    }

    /// The UID of the claim or Pod that holds the member's data, if that can still be used.
    fn volume_uid(&self, member: &Member) -> Option<String> {
        let pod = self.live_pod(member).filter(|pod| !has_ended(pod));
        if self.spec.claim_of(member).is_none() {
            return pod?.uid().filter(|_| !self.is_stateless(member));
        }
        let claim = self.claim(member)?;
        let phase = claim.status.as_ref().and_then(|status| status.phase.as_deref());
        // A claim that is being deleted is usable only by the Pod that already mounts it.
        let usable =
            phase != Some("Lost") && (claim.metadata.deletion_timestamp.is_none() || pod.is_some());
        claim.uid().filter(|_| usable)
    }

    /// The member's claim: the one whose UID is in the status, or a copy that a backup tool has put back.
    pub(super) fn claim(&self, member: &Member) -> Option<&'a Arc<PersistentVolumeClaim>> {
        let claim = self.observed.claims.get(&E::claim_name(&self.spec.key, member))?;
        let stamped = |stamp: Stamp| stamp.member == member.name && stamp.fits(&self.record);
        (claim.metadata.uid == member.volume_uid || Stamp::on(&**claim).is_some_and(stamped))
            .then_some(claim)
    }

    pub(super) fn pod(&self, member: &Member) -> Option<&'a Arc<Pod>> {
        self.observed.pods.get(&E::pod_name(&self.spec.key, member))
    }

    pub(super) fn live_pod(&self, member: &Member) -> Option<&'a Arc<Pod>> {
        self.pod(member).filter(|pod| pod.metadata.deletion_timestamp.is_none())
    }
}
