//! The actions that add, remove, restart and defragment an etcd member, and the quorum rules that they obey.
//!
//! A new member joins as a learner, which has no vote, and is promoted once it has caught up.

use super::obstacles::may_add;
use super::space::reason_to_defragment;
use crate::members::plan::rules::{
    Actions, Change, IdleTask, NO_QUORUM, Operation, Progress, Safety,
};
use crate::members::plan::steps::Step;
use crate::model::etcd::{Call, Comparison, Etcd, Request, Spec, View};
use crate::model::{Action, Health, Inputs};
use crate::names::actions::{
    ADD_LEARNER, DEFRAGMENT, DELETE_VOLUME, FORGET_MEMBER, MOVE_LEADER, PROMOTE_LEARNER,
    REMOVE_MEMBER, RESTART_MEMBER, SHUTDOWN_MEMBER, START_MEMBER, WAIT_FOR_MEMBER_UP,
};
use crate::names::etcd::DEFRAGMENT_ORDER;

/// A learner is promoted only when it is at most this many entries behind, because it counts for the quorum at once.
const MAX_LAG: u64 = 1000;

impl Actions for Etcd {
    fn actions(change: Change, _: &str) -> &'static [&'static str] {
        match change {
            Change::Add => &[ADD_LEARNER, START_MEMBER, WAIT_FOR_MEMBER_UP, PROMOTE_LEARNER],
            Change::Remove => {
                &[MOVE_LEADER, REMOVE_MEMBER, SHUTDOWN_MEMBER, DELETE_VOLUME, FORGET_MEMBER]
            }
            Change::Restart => &[MOVE_LEADER, RESTART_MEMBER, WAIT_FOR_MEMBER_UP],
        }
    }

    fn progress(inputs: &Inputs<'_, Self>, action: &Action) -> Progress<Call> {
        let Inputs { spec, record, view, .. } = *inputs;
        let member = action.member.as_str();
        let Some(leader) = view.quorum.as_ref().and_then(|quorum| quorum.leader.as_deref()) else {
            return Progress::Wait(
                if view.quorum.is_some() { "the leader is unknown" } else { NO_QUORUM }.into(),
            );
        };
        let call = |to: &str, request| Step::Call(Call { to: to.into(), request });
        let applied =
            |name: &str| view.detail.statuses.get(name).map(|status| status.raft_applied_index);
        let when =
            |allowed: Result<(), String>, step| allowed.map_or_else(Progress::Wait, |()| step);
        let is_sound = |name: &&String| view.is_healthy(name) && !view.damaged.contains_key(*name);
        let successor =
            other_voters(view, member).filter(is_sound).max_by_key(|name| applied(name));

        match (action.type_.as_str(), view.membership(member)) {
            (ADD_LEARNER, Some(_)) | (REMOVE_MEMBER, None) => Progress::Done,
            (ADD_LEARNER, None) => {
                let request = Request::AddLearner { peer_url: spec.peer_url(member) };
                let allowed =
                    others_are_healthy(view, member).and(others_hold_the_data(view, member));
                when(allowed.and(may_add(spec, record, view)), Progress::Do(call(leader, request)))
            }
            (PROMOTE_LEARNER, Some(membership)) if membership.full => Progress::Done,
            (PROMOTE_LEARNER, Some(_)) if !has_caught_up(view, member) => {
                Progress::Wait("it has yet to catch up with the leader".into())
            }
            (PROMOTE_LEARNER, Some(_)) if record.awaits_cutover() => {
                Progress::Wait("the cut-over has not begun".into())
            }
            (PROMOTE_LEARNER, Some(membership)) => when(
                if record.is_importing() { others_are_healthy(view, member) } else { Ok(()) },
                Progress::Do(call(leader, Request::Promote { id: membership.id.clone() })),
            ),
            (MOVE_LEADER, _) => match successor.and_then(|successor| view.membership(successor)) {
                Some(successor) if leader == member => {
                    Progress::Do(call(leader, Request::MoveLeader { id: successor.id.clone() }))
                }
                _ => Progress::Done,
            },
            // The member has become the leader again since `MoveLeader`, so the actions in `status.plan` have to start
            // over.
            (REMOVE_MEMBER, Some(_)) if leader == member && successor.is_some() => Progress::Abort,
            (REMOVE_MEMBER, Some(membership)) => {
                let request = Request::Remove { id: membership.id.clone() };
                let allowed = Self::may(view, Operation::Remove, member);
                when(allowed, Progress::Retire(call(leader, request)))
            }
            (DEFRAGMENT, _) if !view.is_healthy(member) => {
                Progress::Wait("it is busy or down".into())
            }
            (DEFRAGMENT, _) if view.detail.to_defragment.contains(member) => when(
                Self::may(view, Operation::Stop, member),
                Progress::DoOnce(call(member, Request::Defragment), DEFRAGMENT_ORDER),
            ),
            (DEFRAGMENT, _) if reason_to_defragment(spec, view, member).is_none() => Progress::Done,
            (DEFRAGMENT, _) => when(
                Self::may(view, Operation::Stop, member),
                Progress::Do(call(member, Request::Defragment)),
            ),
            _ => Progress::Abort,
        }
    }

    fn idle_task(spec: &Spec, view: &View) -> Option<IdleTask> {
        let healthy = view.detail.statuses.keys().filter(|member| view.is_healthy(member));
        let due = healthy.filter_map(|member| {
            let ordered =
                view.detail.to_defragment.contains(member).then_some("its pod is annotated so");
            Some((member, ordered.or_else(|| reason_to_defragment(spec, view, member))?))
        });
        let (member, reason) = due.min_by_key(|(member, _)| view.leads(member))?;
        Some(IdleTask {
            name: DEFRAGMENT,
            member: member.clone(),
            reason: reason.into(),
            actions: &[MOVE_LEADER, DEFRAGMENT, WAIT_FOR_MEMBER_UP],
        })
    }
}

/// Whether a member is healthy, and at most [`MAX_LAG`] entries behind the leader.
pub fn has_caught_up(view: &View, member: &str) -> bool {
    let applied =
        |name: &str| view.detail.statuses.get(name).map(|status| status.raft_applied_index);
    let leader = view.quorum.as_ref().and_then(|quorum| applied(quorum.leader.as_ref()?));
    let lag = leader.zip(applied(member)).map(|(ahead, behind)| ahead.saturating_sub(behind));
    view.membership(member).is_some()
        && view.is_healthy(member)
        && lag.is_some_and(|lag| lag <= MAX_LAG)
}

pub fn other_voters<'a>(view: &'a View, member: &'a str) -> impl Iterator<Item = &'a String> {
    let members = view.quorum.iter().flat_map(|quorum| &quorum.members);
    members
        .filter(move |(name, membership)| membership.full && *name != member)
        .map(|(name, _)| name)
}

pub fn others_are_healthy(view: &View, member: &str) -> Result<(), String> {
    view.quorum.as_ref().ok_or(NO_QUORUM)?;
    if view.detail.unknown_voters() > 0 {
        return Err("the health of an unknown member cannot be checked".into());
    }
    match other_voters(view, member).find(|other| !view.is_healthy(other)) {
        Some(other) => Err(format!("member {other} is not healthy")),
        None => Ok(()),
    }
}

/// Refuses to add or remove a member while it is unknown whether the other members' data is right.
pub fn others_hold_the_data(view: &View, member: &str) -> Result<(), String> {
    match view.detail.comparison {
        Comparison::Disputed => Err("the members' data differs, and no majority agrees".into()),
        Comparison::Failed(_) if view.damaged.contains_key(member) => {
            Err("the other members' data has yet to be compared".into())
        }
        _ => Ok(()),
    }
}

impl Safety for Etcd {
    const CAN_FORCE_QUORUM: bool = true;
    // To keep clients from outdated data, the servers have to be stopped: each member's own DNS name resolves through
    // the headless Service, whether or not its Pod is ready.
    const STOPS_WHEN_HELD: bool = true;

    fn may(view: &View, operation: Operation, member: &str) -> Result<(), String> {
        if operation == Operation::Retire {
            return Ok(());
        }
        view.quorum.as_ref().ok_or(NO_QUORUM)?;
        if let Some(Health::Foreign(id)) = view.health(member) {
            return Err(format!("it holds the data of cluster {id}"));
        }
        if operation == Operation::Stop && view.missing_secrets.contains(member) {
            return Err("a Secret that its next pod needs is missing".into());
        }
        if matches!(operation, Operation::Remove | Operation::DeleteVolume) {
            others_hold_the_data(view, member)?;
        }
        match operation {
            Operation::DeleteVolume if view.has_dropped(member) => Ok(()),
            Operation::DeleteVolume => Err("etcd still counts it as a member".into()),
            Operation::Refill => Err("an etcd member cannot start again on an empty volume".into()),
            _ if !view.is_full(member) => Ok(()),
            Operation::Stop | Operation::Retire | Operation::Shutdown => {
                others_are_healthy(view, member)
            }
            Operation::Remove => {
                let remaining = other_voters(view, member).count() + view.detail.unknown_voters();
                let healthy =
                    other_voters(view, member).filter(|other| view.is_healthy(other)).count();
                if healthy <= remaining / 2 {
                    Err("the others would have no quorum without it".into())
                } else if view.is_healthy(member) {
                    others_are_healthy(view, member)
                } else {
                    Ok(())
                }
            }
        }
    }
}
