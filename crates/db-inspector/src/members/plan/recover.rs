//! A lost quorum: what the user is told, and the recovery that only the user can start, with the `recover` annotation.
//!
//! A recovery keeps one member's data and gives up whatever only the others had. Their volumes are
//! left in place, since no database can prove that they hold nothing needed.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use operator_core::orders::target_and_token;
use operator_core::refusal::Refusal;
use operator_core::{Failure, Severity};

use super::planner::Planner;
use super::rules::{Progress, Rules};
use super::steps::{RECHECK_IDLE, RECHECK_SOON, Report, Step, waiting};
use crate::model::{Member, Phase};
use crate::names::RECOVER;
use crate::names::actions::{FORCE_QUORUM, FORGET_MEMBER, RECOVER_INTENT, SHUTDOWN_MEMBER};

/// A missing quorum counts as an outage after this long, which is more than an election or a restart of all Pods
/// takes.
const OUTAGE_AFTER: Duration = Duration::from_secs(60);

impl<E: Rules> Planner<'_, E> {
    pub(super) fn is_outage(&self) -> bool {
        let limit = OUTAGE_AFTER.min(self.observed.flags.member_failure_timeout);
        self.record.no_quorum_since.as_ref().is_some_and(|since| self.age(since) >= limit)
    }

    /// A server's refusal that explains why no quorum is seen. The servers are alive then, so no recovery is offered.
    pub(super) fn refusal_in_place_of_quorum(&self) -> Option<&Refusal> {
        self.view.refusals.iter().find(|refusal| refusal.stops_writes && self.view.quorum.is_none())
    }

    pub(super) fn follow_recovery_order(&mut self) {
        let recovering = self.record.in_phase(Phase::Recovering).is_some();
        if self.view.quorum.is_some()
            || self.record.cluster_id.is_none()
            || recovering
            || self.refusal_in_place_of_quorum().is_some()
        {
            (self.record.no_quorum_since, self.record.recovery_token) = (None, None);
            return;
        }
        self.record.no_quorum_since.get_or_insert(Time(self.now));
        let with_data =
            self.record.members.iter().filter(|member| self.can_survive(member)).count();
        let is_lost = |member: &&Member| self.has_lost_data(member) || self.is_damaged(member);
        let hopeless = self.record.members.iter().filter(is_lost).count() >= with_data;
        if self.record.recovery_token.is_none() && with_data > 0 && (hopeless || self.is_outage()) {
            self.record.recovery_token = Some(self.random("recovery"));
        }
        if let Some(Ok(survivor)) = self.survivor() {
            for member in &mut self.record.members {
                member.phase =
                    if member.name == survivor { Phase::Recovering } else { Phase::Stopped };
                (member.retiring, member.mark) = (false, None);
            }
            self.record.mark = None;
            self.record.epoch = Some(self.record.epoch.unwrap_or_default() + 1);
            (self.record.no_quorum_since, self.record.recovery_token) = (None, None);
            self.record.plan.clear();
            let message = format!(
                "Recovering from {survivor}. The other members' volumes are kept and never used again"
            );
            self.event(Severity::Warning, "RecoveryOrdered", message);
        }
    }

    /// The member that the `recover` annotation names, or why the annotation is ignored.
    fn survivor(&self) -> Option<Result<String, &'static str>> {
        let order = self.order(RECOVER)?;
        let (name, token) = target_and_token(order).unwrap_or((order, ""));
        Some(if Some(token) != self.record.recovery_token.as_deref() {
            Err("its token is not the current one")
        } else if self.record.member(name).is_some_and(|member| self.can_survive(member)) {
            Ok(name.to_owned())
        } else {
            Err("it names no full member with a sound volume")
        })
    }

    fn can_survive(&self, member: &Member) -> bool {
        // The members of a move's source could form a second quorum, and the operator cannot stop them.
        E::CAN_FORCE_QUORUM
            && (!self.record.is_importing() || E::is_source_gone(self.view))
            && member.phase.is_established()
            && !self.is_damaged(member)
            && self.claim(member).is_some_and(|claim| claim.metadata.deletion_timestamp.is_none())
    }

    /// The outcome to report while there is no quorum and no recovery under way. `problems` lists the unhealthy
    /// members.
    pub(super) fn outage(&self, problems: &str) -> Option<Report> {
        self.record.no_quorum_since.as_ref()?;
        let state = format!(
            "There is no quorum, so no member is removed and no volume deleted. {problems}"
        );
        let Some(token) = &self.record.recovery_token else {
            if !self.is_outage() {
                return Some(Ok(waiting("NoQuorum", state, RECHECK_SOON * 4)));
            }
            let lost = self.record.members.iter().filter(|member| self.has_lost_data(member));
            let lost: Vec<_> = lost.map(|member| member.name.as_str()).collect();
            let message = match lost.as_slice() {
                _ if E::CAN_FORCE_QUORUM => {
                    format!(
                        "{state}. No member has a volume to recover from: put the volumes back, or restore a backup under a new name, \
                         which lacks the writes since that backup"
                    )
                }
                [] => state,
                _ => format!(
                    "{state}. The volume of {} is gone, and no member starts empty without a quorum. Put it back from a backup",
                    lost.join(" and of ")
                ),
            };
            return Some(Err(Failure::terminal("QuorumLost", message).recheck(RECHECK_IDLE / 4)));
        };
        let candidates =
            self.record.members.iter().filter(|member| self.can_survive(member)).map(|member| {
                let facts = E::describe(self.view, &member.name).map(|facts| format!(" ({facts})"));
                format!("{}{}", member.name, facts.unwrap_or_default())
            });
        let order = E::ORDERS.key(RECOVER);
        let ignored = self.survivor().and_then(Result::err);
        let message = format!(
            "{state}. If a majority cannot return, annotate this resource with {order}=MEMBER/{token}. \
             That loses the writes which MEMBER lacks, and keeps the other volumes. MEMBER is one of {}{}",
            candidates.collect::<Vec<_>>().join(", "),
            ignored
                .map(|why| format!(". The present annotation is ignored, because {why}"))
                .unwrap_or_default(),
        );
        Some(Err(Failure::terminal("QuorumLost", message).recheck(RECHECK_IDLE / 4)))
    }

    /// Stores the actions of a recovery if there are none yet, and returns whether it did.
    pub(super) fn plan_recovery(&mut self) -> bool {
        if !self.record.plan.is_empty() {
            return false;
        }
        let (others, survivor): (Vec<_>, Vec<_>) =
            self.record.members.iter().cloned().partition(|member| member.phase == Phase::Stopped);
        for (step, members) in
            [(SHUTDOWN_MEMBER, &others), (FORGET_MEMBER, &others), (FORCE_QUORUM, &survivor)]
        {
            for member in members {
                self.push(RECOVER_INTENT, step, member, "a recovery was ordered");
            }
        }
        true
    }

    pub(super) fn recovery_progress(&mut self, action: &str, member: &Member) -> Progress<E::Call> {
        match (action, self.live_pod(member)) {
            (SHUTDOWN_MEMBER, Some(pod)) => Progress::Do(Step::DeletePod(pod.clone())),
            // The old Pod must have ended for certain. It has the same cluster ID as the member that is kept, and must
            // never reach that member.
            (SHUTDOWN_MEMBER, None) if self.pod(member).is_some() => {
                Progress::Wait("its pod has to end. If its node is only out of reach, wait for it. Delete the node only once the machine is \
                     known to be off: that ends every pod on it"
                        .into())
            }
            (SHUTDOWN_MEMBER, None) => Progress::Done,
            (FORGET_MEMBER, _) => {
                self.forget(&member.name);
                Progress::Done
            }
            (_, Some(pod)) if !self.is_forced(member) => {
                Progress::Do(Step::DeletePod(pod.clone()))
            }
            _ => match self.observed.unhealthy_reason(member) {
                Some(why) => Progress::Wait(why),
                None => {
                    self.record.edit(&member.name, |member| member.phase = Phase::Running);
                    Progress::Done
                }
            },
        }
    }
}
