//! What raft allows, and the actions that only etcd has.

use std::fmt;

use operator_core::refusal::Cause;
use operator_core::{Failure, http};

use super::compare::Comparison;
use super::gateway::{
    Error, FAILED_PRECONDITION, NOT_FOUND, RESOURCE_EXHAUSTED, Request, UNAVAILABLE,
};
use super::{DEFRAGMENT_ORDER, Spec, View, resources};
use crate::engine::{Answer, Change, Chore, Operation, Progress};
use crate::plan::actions::{
    DELETE_VOLUME, FORGET_MEMBER, RESTART_MEMBER, SHUTDOWN_MEMBER, START_MEMBER, WAIT_FOR_MEMBER_UP,
};
use crate::view::Health;

const ADD_LEARNER: &str = "AddLearner";
const PROMOTE_LEARNER: &str = "PromoteLearner";
const MOVE_LEADER: &str = "MoveLeader";
const REMOVE_MEMBER: &str = "RemoveMember";
const DEFRAGMENT: &str = "Defragment";

const NO_QUORUM: &str = "there is no quorum";

/// A new voter counts for the quorum at once, so it may be at most this many entries behind.
const NEAR: u64 = 1000;

/// A request, and the member to send it to.
#[derive(Debug, PartialEq, Eq)]
pub struct Call {
    pub to: String,
    pub request: Request,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ask {} to ", self.to)?;
        match &self.request {
            Request::AddLearner { peer_url } => write!(f, "add the learner {peer_url}"),
            Request::Promote { id } => write!(f, "promote member {id}"),
            Request::Remove { id } => write!(f, "remove member {id}"),
            Request::MoveLeader { id } => write!(f, "hand the lead to member {id}"),
            Request::Defragment => f.write_str("defragment its data"),
        }
    }
}

pub fn steps(change: Change) -> &'static [&'static str] {
    match change {
        Change::Add => &[ADD_LEARNER, START_MEMBER, WAIT_FOR_MEMBER_UP, PROMOTE_LEARNER],
        Change::Remove => {
            &[MOVE_LEADER, REMOVE_MEMBER, SHUTDOWN_MEMBER, DELETE_VOLUME, FORGET_MEMBER]
        }
        Change::Restart => &[MOVE_LEADER, RESTART_MEMBER, WAIT_FOR_MEMBER_UP],
    }
}

fn other_voters<'a>(view: &'a View, member: &'a str) -> impl Iterator<Item = &'a String> {
    let seats = view.roster.iter().flat_map(|roster| &roster.seats);
    seats.filter(move |(name, seat)| seat.full && *name != member).map(|(name, _)| name)
}

fn others_are_healthy(view: &View, member: &str) -> Result<(), String> {
    view.roster.as_ref().ok_or(NO_QUORUM)?;
    if view.detail.strange_voters > 0 {
        return Err("the health of an unknown member cannot be checked".into());
    }
    match other_voters(view, member).find(|other| !view.is_healthy(other)) {
        Some(other) => Err(format!("member {other} is not healthy")),
        None => Ok(()),
    }
}

/// No copy is given up or made while it is unknown whether the others are right.
fn others_hold_the_data(view: &View, member: &str) -> Result<(), String> {
    match view.detail.comparison {
        Comparison::Disputed => Err("the members' data differs, and no majority agrees".into()),
        Comparison::Failed(_) if view.damaged.contains_key(member) => {
            Err("the other members' data has yet to be compared".into())
        }
        _ => Ok(()),
    }
}

pub fn may(view: &View, operation: Operation, member: &str) -> Result<(), String> {
    if operation == Operation::Retire {
        return Ok(());
    }
    view.roster.as_ref().ok_or(NO_QUORUM)?;
    if let Some(Health::Foreign(id)) = view.health(member) {
        return Err(format!("it holds the data of cluster {id}"));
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
            let remaining = other_voters(view, member).count() + view.detail.strange_voters;
            let healthy = other_voters(view, member).filter(|other| view.is_healthy(other)).count();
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

fn is_fragmented(spec: &Spec, view: &View, member: &str) -> bool {
    view.detail.statuses.get(member).is_some_and(|status| {
        status.db_size > spec.config.defragment_above && status.db_size / 2 > status.db_size_in_use
    })
}

pub fn chore(spec: &Spec, view: &View) -> Option<Chore> {
    let members = view.detail.statuses.keys();
    let is_asked = |member: &str| view.detail.to_defragment.contains(member);
    let due =
        members.filter(|it| view.is_healthy(it) && (is_asked(it) || is_fragmented(spec, view, it)));
    let member = due.min_by_key(|member| view.leads(member))?;
    let reason = if is_asked(member) {
        "its pod is annotated so"
    } else {
        "over half of its database file is unused"
    };
    Some(Chore {
        name: DEFRAGMENT,
        member: member.clone(),
        reason: reason.into(),
        steps: &[MOVE_LEADER, DEFRAGMENT, WAIT_FOR_MEMBER_UP],
    })
}

pub fn progress(spec: &Spec, view: &View, action: &str, member: &str) -> Progress<Call> {
    let Some(leader) = view.roster.as_ref().and_then(|roster| roster.leader.as_deref()) else {
        return Progress::Wait(
            if view.roster.is_some() { "the leader is unknown" } else { NO_QUORUM }.into(),
        );
    };
    let call = |to: &str, request| Call { to: to.into(), request };
    let applied = |name: &str| view.detail.statuses.get(name).map(|it| it.raft_applied_index);
    let when = |allowed: Result<(), String>, step| allowed.map_or_else(Progress::Wait, |()| step);
    let is_sound = |name: &&String| view.is_healthy(name) && !view.damaged.contains_key(*name);
    let heir = other_voters(view, member).filter(is_sound).max_by_key(|it| applied(it));

    match (action, view.seat(member)) {
        (ADD_LEARNER, Some(_)) | (REMOVE_MEMBER, None) => Progress::Done,
        (ADD_LEARNER, None) => {
            let request = Request::AddLearner { peer_url: resources::peer_url(spec, member) };
            let allowed = others_are_healthy(view, member).and(others_hold_the_data(view, member));
            when(allowed, Progress::Do(call(leader, request)))
        }
        (PROMOTE_LEARNER, Some(seat)) if seat.full => Progress::Done,
        (PROMOTE_LEARNER, Some(seat)) => {
            let lag =
                applied(leader).zip(applied(member)).map(|(ahead, it)| ahead.saturating_sub(it));
            if view.is_healthy(member) && lag.is_some_and(|lag| lag <= NEAR) {
                Progress::Do(call(leader, Request::Promote { id: seat.id.clone() }))
            } else {
                Progress::Wait("it has yet to catch up with the leader".into())
            }
        }
        (MOVE_LEADER, _) => match heir.and_then(|heir| view.seat(heir)) {
            Some(heir) if leader == member => {
                Progress::Do(call(leader, Request::MoveLeader { id: heir.id.clone() }))
            }
            _ => Progress::Done,
        },
        // It has taken the lead back since the step before.
        (REMOVE_MEMBER, Some(_)) if leader == member && heir.is_some() => Progress::Abort,
        (REMOVE_MEMBER, Some(seat)) => {
            let request = Request::Remove { id: seat.id.clone() };
            when(may(view, Operation::Remove, member), Progress::Retire(call(leader, request)))
        }
        (DEFRAGMENT, _) if !view.is_healthy(member) => Progress::Wait("it is busy or down".into()),
        (DEFRAGMENT, _) if view.detail.to_defragment.contains(member) => when(
            may(view, Operation::Stop, member),
            Progress::Fulfil(call(member, Request::Defragment), DEFRAGMENT_ORDER),
        ),
        (DEFRAGMENT, _) if !is_fragmented(spec, view, member) => Progress::Done,
        (DEFRAGMENT, _) => when(
            may(view, Operation::Stop, member),
            Progress::Do(call(member, Request::Defragment)),
        ),
        _ => Progress::Abort,
    }
}

pub async fn call(view: &View, call: &Call) -> Result<Answer, Failure> {
    let Some(endpoint) = view.detail.endpoints.get(&call.to) else {
        return Ok(Answer::NotYet(format!("{} has no address", call.to)));
    };
    match async { endpoint.connect()?.send(&call.request).await }.await {
        Ok(()) => Ok(Answer::Accepted),
        // The next look shows what came of it. etcd also asks for five calm seconds between changes.
        Err(
            error @ (Error::Refused {
                code: NOT_FOUND | RESOURCE_EXHAUSTED | FAILED_PRECONDITION | UNAVAILABLE,
                ..
            }
            | Error::Http(
                http::Error::TimedOut | http::Error::Connect(_) | http::Error::Broken(_),
            )),
        ) => Ok(Answer::NotYet(error.to_string())),
        Err(error) if error.wants_login() => Err(Failure::terminal(
            Cause::LoginRequired.reason(),
            format!(
                "Cannot {call}: {error}. Run etcdctl auth disable, and use client certificates"
            ),
        )),
        Err(error) => Err(Failure::transient("DatabaseError", format!("Cannot {call}: {error}"))),
    }
}
