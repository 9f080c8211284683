//! Keeps each member's claim and Pod in place. None of this waits for the actions in `status.plan` or needs a quorum.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use operator_core::volumes::{self, Size};
use operator_core::{Failure, Severity, pods};

use super::health::has_ended;
use super::planner::Planner;
use super::rules::Rules;
use super::steps::{SHORT_GRACE, Step};
use crate::model::{Member, Phase, Stamp};
use crate::names::actions::RESTART;
use crate::names::{BACKUP_LOADED, HAS_DATA, IN_SYNC, SERVING};
use crate::resources::member::{annotate_new_pod, claim, metadata_patch, pod};

/// A Pod with no data is force-deleted once it has outlasted its grace period by this long, as it does on a lost
/// node.
const MAX_WAIT: Duration = Duration::from_mins(1);

/// How a claim compares with the size that the spec asks for, and that size.
type Sizing = Result<(Size, Quantity), Failure>;

/// A deletion with a short grace period, if the Pod's member has never joined and so has nothing to shut down
/// cleanly.
pub fn abort<C>(pod: &Arc<Pod>) -> Option<Step<C>> {
    let never_joined = pod.annotations().get(HAS_DATA).is_some_and(|value| value == "false")
        && Stamp::on(&**pod).is_none_or(|stamp| !stamp.joined);
    let grace = pod.metadata.deletion_grace_period_seconds;
    (never_joined && grace.is_none_or(|seconds| seconds > SHORT_GRACE.into()))
        .then(|| Step::AbortPod(pod.clone()))
}

impl<E: Rules> Planner<'_, E> {
    /// Shortens the grace period of terminating Pods that never joined. Until such a Pod has gone, its replacement
    /// cannot be created and its claim cannot be deleted.
    pub(super) fn shorten_grace_periods(&mut self) {
        let pods = self.observed.pods.values();
        let ending = pods.filter(|pod| pod.metadata.deletion_grace_period_seconds.is_some());
        self.steps.extend(ending.filter_map(abort));
    }

    /// Forgets each of the previous operator's Pods that has gone. Only then may its member get a Pod of the usual name.
    pub(super) fn forget_inherited_pods(&mut self) {
        for member in &mut self.record.members {
            member.inherited_pod.take_if(|name| !self.observed.pods.contains_key(name));
        }
    }

    pub(super) fn heal(&mut self) {
        // The writes for `status.plan` go last. They may be slow, and a leaving member must first leave the client Service.
        let action_steps = std::mem::take(&mut self.steps);
        let is_stopping = |pod: &Arc<Pod>| {
            let mut steps = action_steps.iter();
            steps.any(|step| matches!(step, Step::DeletePod(other) if Arc::ptr_eq(other, pod)))
        };
        for member in self.record.members.clone() {
            if matches!(member.phase, Phase::Pending | Phase::Stopped) {
                continue;
            }
            self.sync_claim(&member);
            match self.live_pod(&member) {
                Some(pod) if is_stopping(pod) => {}
                Some(pod) => self.sync_pod(&member, pod),
                None if self.pod(&member).is_none() && self.may_start(&member) => {
                    self.start(&member)
                }
                None => self.steps.extend(self.stuck_terminating_pod(&member).map(Step::ForcePod)),
            }
        }
        self.shorten_grace_periods();
        self.steps.extend(action_steps);
    }

    /// Creates the missing Pods of members that have joined. That needs no answer from the database, and must not wait
    /// for one.
    pub(super) fn heal_without_database(&mut self) {
        for member in self.record.members.clone() {
            let mut plan = self.record.plan.iter();
            let settled = member.phase.is_established()
                && !member.retiring
                && !plan.any(|action| action.member == member.name && action.intent != RESTART);
            if settled && self.pod(&member).is_none() && self.may_start(&member) {
                self.start(&member);
            }
        }
    }

    fn stuck_terminating_pod(&self, member: &Member) -> Option<Arc<Pod>> {
        let pod = self.pod(member).filter(|_| self.is_stateless(member))?;
        (self.age(pod.metadata.deletion_timestamp.as_ref()?) >= MAX_WAIT).then(|| pod.clone())
    }

    fn sync_claim(&mut self, member: &Member) {
        let Some(wanted) = claim(&self.inputs(), member) else { return };
        let Some(claim) = self.claim(member) else {
            if !self.has_lost_data(member) && !self.view.has_dropped(&member.name) {
                self.steps.push(Step::CreateClaim(Box::new(wanted)));
            }
            return;
        };
        if claim.metadata.deletion_timestamp.is_some() {
            return;
        }
        let patch = metadata_patch(&claim.metadata, &wanted.metadata);
        let is_current = patch.is_none();
        self.steps.extend(patch.map(|patch| Step::PatchClaim(claim.clone(), patch)));
        match self.size(member, claim) {
            Some(Ok((Size::TooSmall, size))) if is_current => {
                self.steps.push(Step::GrowClaim(claim.clone(), size))
            }
            Some(Ok((Size::TooLarge, size))) => {
                let message = format!(
                    "Volume {} is larger than {}, and volumes cannot shrink. Set the size back, or have its member replaced",
                    claim.name_any(),
                    size.0
                );
                self.block("VolumeCannotShrink", message);
            }
            Some(Err(failure)) => self.blocked.push(failure),
            _ => {}
        }
    }

    pub(super) fn size(&self, member: &Member, claim: &PersistentVolumeClaim) -> Option<Sizing> {
        let requests = self.spec.claim(&member.group)?.resources.as_ref()?.requests.as_ref()?;
        let wanted = requests.get("storage")?;
        let size = volumes::compare(claim, wanted, "resources.requests.storage");
        Some(size.map(|size| (size, wanted.clone())))
    }

    pub(super) fn growing_claim(&self) -> Option<String> {
        self.record.members.iter().find_map(|member| {
            let claim = self.claim(member)?;
            matches!(self.size(member, claim)?, Ok((Size::Growing, _))).then(|| claim.name_any())
        })
    }

    fn may_start(&self, member: &Member) -> bool {
        let has_volume =
            |member: &Member| self.spec.claim_of(member).is_none() || self.claim(member).is_some();
        let in_order = match member.phase {
            Phase::Recovering => self.record.members.len() == 1 && self.is_stamped(member),
            // The first members are told of one another, so all their claims, from which a lost status is rebuilt, must
            // exist before one of them starts.
            _ if self.record.cluster_id.is_none() => self.record.members.iter().all(has_volume),
            // A new member is told who the other members are, and that is known only with a quorum.
            Phase::Joining if member.volume_uid.is_none() => self.view.quorum.is_some(),
            _ => true,
        };
        in_order
            && member.inherited_pod.is_none()
            && !self.is_stopped_by_hold()
            && has_volume(member)
            && !self.has_lost_data(member)
            && !self.view.has_dropped(&member.name)
            && !self.view.missing_secrets.contains(&member.name)
    }

    fn is_stopped_by_hold(&self) -> bool {
        E::STOPS_WHEN_HELD && self.record.is_held()
    }

    fn start(&mut self, member: &Member) {
        let mut pod = self.wanted_pod(member);
        annotate_new_pod(&self.inputs(), member, &mut pod);
        // A foreground deletion would stop a member before it has left the quorum of a move's source.
        let create =
            if self.record.is_importing() { Step::CreateLastingPod } else { Step::CreatePod };
        self.steps.push(create(Box::new(pod)));
    }

    fn sync_pod(&mut self, member: &Member, pod: &Arc<Pod>) {
        if let Some(reason) = self.reason_to_delete(member, pod) {
            if self.outdated(member).is_some() && !has_ended(pod) && !self.record.is_held() {
                self.prepare_restart(&member.name);
            }
            let message = format!("Pod {} is deleted, because {reason}", pod.name_any());
            self.event(Severity::Normal, "PodDeleted", message);
            self.steps.push(Step::DeletePod(pod.clone()));
            return;
        }
        let mut wanted = self.wanted_pod(member).metadata;
        let owner = self.observed.desired.owner.clone().filter(|_| !self.record.is_importing());
        wanted.owner_references = owner.map(|owner| vec![owner]);
        self.steps.extend(
            metadata_patch(&pod.metadata, &wanted).map(|patch| Step::PatchPod(pod.clone(), patch)),
        );
        let mut conditions =
            pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let is_open = conditions.any(|gate| gate.type_ == IN_SYNC && gate.status == "True");
        let change = E::gate(self.view, &member.name).filter(|wanted| *wanted != is_open);
        self.steps.extend(change.map(|wanted| Step::SetGate(pod.clone(), wanted)));
    }

    /// Why a Pod is deleted right away. The database is not asked whether that is safe, since it may be unable to
    /// answer.
    fn reason_to_delete(&self, member: &Member, pod: &Pod) -> Option<&'static str> {
        let is_forming = self.record.cluster_id.is_none();
        if has_ended(pod) {
            return Some("it has ended");
        }
        if self.lives_in_pod(member) && !is_forming {
            return None;
        }
        if self.is_stopped_by_hold() {
            return Some("the data is behind its mark");
        }
        if self.is_forced(member) && member.phase != Phase::Recovering {
            return Some("it was started for a recovery that is over");
        }
        if self.has_old_trust(member) && (is_forming || self.is_outage()) {
            return Some("there is no quorum and a certificate authority has changed");
        }
        let stuck = is_forming || member.phase == Phase::Restarting || pods::fault(pod).is_some();
        self.outdated(member).filter(|_| stuck && self.is_down(member))
    }

    fn wanted_pod(&self, member: &Member) -> Pod {
        // Clients are let in only once the claim's `stamp` annotation says that the member has joined. Then the data
        // that they write is found again even if the status is lost.
        let findable = self
            .claim(member)
            .is_none_or(|claim| Stamp::on(&**claim).is_some_and(|stamp| stamp.joined));
        // The same holds for a backup that was loaded, which would otherwise be loaded again over what clients wrote.
        let knows_of_backup = |stamp: Stamp| stamp.founding.contains_key(BACKUP_LOADED);
        let mut stamps = self.observed.claims.values().filter_map(|claim| Stamp::on(&**claim));
        let findable = findable
            && (!self.record.founding.contains_key(BACKUP_LOADED) || stamps.any(knows_of_backup));
        let is_serving =
            self.live_pod(member).is_some_and(|pod| pod.labels().contains_key(SERVING));
        let serving = member.phase.is_established()
            && !member.retiring
            && !self.is_forced(member)
            && !self.is_damaged(member)
            && !self.record.is_held()
            && !self.view.ends_service
            && (is_serving || !self.view.withholds_service)
            && findable;
        pod(&self.inputs(), member, serving)
    }

    fn is_stamped(&self, member: &Member) -> bool {
        self.claim(member).and_then(|claim| Stamp::on(&**claim))
            == Some(Stamp::new(&self.record, member))
    }
}
