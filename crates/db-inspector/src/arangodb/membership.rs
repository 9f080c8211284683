//! What a cluster allows, and the actions that only ArangoDB has.

use std::time::Duration;

use jiff::Timestamp;

use super::View;
use super::agency::{Agency, CLEAN_OUT, Job, JobState, RESIGN, Shard};
use super::client::{Call, Request};
use super::observe::front;
use super::role::Role;
use crate::api::Action;
use crate::engine::{Change, Operation, Progress};
use crate::plan::actions::{
    DELETE_VOLUME, FORGET_MEMBER, RECREATE_MEMBER, RESTART_MEMBER, SHUTDOWN_MEMBER, START_MEMBER,
    WAIT_FOR_MEMBER_UP,
};

pub const CLEAN_OUT_MEMBER: &str = "CleanOutMember";
const REMOVE_MEMBER: &str = "RemoveMember";
pub const RESIGN_LEADERSHIP: &str = "ResignLeadership";
pub const ENABLE_MAINTENANCE: &str = "EnableMemberMaintenance";
const DISABLE_MAINTENANCE: &str = "DisableMemberMaintenance";
const WAIT_FOR_SYNC: &str = "WaitForMemberInSync";

/// Those that can take time.
pub const ACTIONS: [&str; 11] = [
    CLEAN_OUT_MEMBER,
    DELETE_VOLUME,
    DISABLE_MAINTENANCE,
    ENABLE_MAINTENANCE,
    RECREATE_MEMBER,
    REMOVE_MEMBER,
    RESIGN_LEADERSHIP,
    RESTART_MEMBER,
    SHUTDOWN_MEMBER,
    WAIT_FOR_MEMBER_UP,
    WAIT_FOR_SYNC,
];

const NO_QUORUM: &str = "there is no quorum";
const IN_MAINTENANCE: &str =
    "the cluster is in maintenance, which stops all jobs. See spec.database.maintenance";

/// The agency takes any number of jobs, so one that did not help is not repeated sooner than this.
const JOB_PAUSE: Duration = Duration::from_secs(30);
/// A shard that this many jobs have passed over is down for its leader's restart, as one with no follower is.
const RESIGNATIONS: usize = 3;

pub fn steps(change: Change, role: Role) -> &'static [&'static str] {
    match (change, role) {
        (Change::Add, _) => &[START_MEMBER, WAIT_FOR_MEMBER_UP],
        (Change::Remove, Role::DbServer) => {
            &[CLEAN_OUT_MEMBER, SHUTDOWN_MEMBER, REMOVE_MEMBER, DELETE_VOLUME, FORGET_MEMBER]
        }
        // An errand takes it out of the agency, since that needs a coordinator and it may be the last.
        (Change::Remove, _) => &[SHUTDOWN_MEMBER, FORGET_MEMBER],
        (Change::Restart, Role::DbServer) => &[
            RESIGN_LEADERSHIP,
            ENABLE_MAINTENANCE,
            RESTART_MEMBER,
            WAIT_FOR_MEMBER_UP,
            WAIT_FOR_SYNC,
            DISABLE_MAINTENANCE,
        ],
        (Change::Restart, _) => &[RESTART_MEMBER, WAIT_FOR_MEMBER_UP],
    }
}

pub fn may(view: &View, operation: Operation, member: &str) -> Result<(), String> {
    view.roster.as_ref().ok_or(NO_QUORUM)?;
    let Some(agency) = &view.detail.agency else {
        return match operation {
            Operation::Stop => view.detail.hold.clone().map_or(Ok(()), Err),
            _ => Err("a single server's data is nowhere else".into()),
        };
    };
    let role = Role::of(member);
    match (operation, role) {
        (Operation::Stop, _) => may_restart(view, agency, member),
        (Operation::Refill | Operation::DeleteVolume | Operation::Shutdown, Role::Agent) => {
            let agents = others(view, member).filter(|other| Role::of(other) == role);
            let (healthy, down): (Vec<_>, Vec<_>) =
                agents.partition(|it| view.is_healthy(it) && !view.damaged.contains_key(*it));
            let majority = healthy.len() > down.len() + 1;
            match down.first() {
                Some(other) if !majority || view.is_healthy(member) => {
                    Err(format!("member {other} is not healthy"))
                }
                _ if !majority => Err("the other agents are no majority".into()),
                _ => Ok(()),
            }
        }
        (Operation::Refill, _) => Err("only an agent can start again on an empty volume".into()),
        (Operation::DeleteVolume, _)
            if agency.cleaned.contains(member) && view.has_dropped(member) =>
        {
            Ok(())
        }
        (Operation::DeleteVolume, _) if view.has_dropped(member) => are_replicas_led(view, agency),
        (Operation::DeleteVolume, _) => Err("the agency still knows it".into()),
        (Operation::Retire, _) if view.is_needed(member) => may_clean_out(view, agency, member),
        (Operation::Shutdown | Operation::Remove, _) if view.is_needed(member) => {
            Err("the cluster still needs it".into())
        }
        (Operation::Shutdown, Role::DbServer) if view.is_healthy(member) => {
            let holders =
                others(view, member).filter(|it| Role::of(it) == role && view.is_needed(it));
            all_work(view, agency, holders)
        }
        _ => Ok(()),
    }
}

/// The agency drops a failed server on the word of each shard's leader, which may have failed since.
fn are_replicas_led(view: &View, agency: &Agency) -> Result<(), String> {
    let replicated = agency.shards.iter().filter(|shard| shard.is_replicated());
    let is_sound =
        |leader: &&str| works(view, agency, leader) && !view.damaged.contains_key(*leader);
    match replicated.filter_map(Shard::leader).find(|leader| !is_sound(leader)) {
        Some(leader) => {
            Err(format!("member {leader}, which may lead its shards now, is not healthy"))
        }
        None => Ok(()),
    }
}

/// Whether a dbserver's Pod is to count as ready, so that a disruption budget lets the next one go.
pub fn gate(view: &View, member: &str) -> Option<bool> {
    let agency = view.detail.agency.as_ref().filter(|_| Role::of(member) == Role::DbServer)?;
    if agency.lags(member) || agency.maintenance.is_none() && !agency.is_good(member) {
        return Some(false);
    }
    // The agency's word may be about its last Pod. Silence closes nothing, since that may be the network's.
    view.is_healthy(member).then_some(true)
}

fn others<'a>(view: &'a View, member: &'a str) -> impl Iterator<Item = &'a String> {
    view.roster.iter().flat_map(|roster| roster.seats.keys()).filter(move |name| *name != member)
}

/// Its peers do not verify a member, so one with a stale certificate is hidden only from the operator.
fn works(view: &View, agency: &Agency, member: &str) -> bool {
    view.is_healthy(member)
        || view.stale.contains(member)
            && (Role::of(member) == Role::Agent || agency.is_good(member))
}

fn all_work<'a>(
    view: &View,
    agency: &Agency,
    mut members: impl Iterator<Item = &'a String>,
) -> Result<(), String> {
    match members.find(|member| !works(view, agency, member)) {
        Some(member) => Err(format!("member {member} is not healthy")),
        None => Ok(()),
    }
}

pub fn all_in_sync<'a>(mut shards: impl Iterator<Item = &'a Shard>) -> Result<(), String> {
    match shards.find(|shard| !shard.is_in_sync()) {
        Some(shard) => Err(format!("a shard of {} is not in sync", shard.collection)),
        None => Ok(()),
    }
}

fn may_restart(view: &View, agency: &Agency, member: &str) -> Result<(), String> {
    if view.detail.reckless {
        return Ok(());
    }
    if Role::of(member) == Role::DbServer && !works(view, agency, member) {
        // One that is merely slow may hold a shard's only current copy, and cannot hand it over.
        let is_down = agency.has_failed(member) && !view.detail.ready.contains(member);
        return if is_down {
            Ok(())
        } else {
            Err("it is neither healthy nor known to be down".into())
        };
    }
    view.detail.hold.clone().map_or(Ok(()), Err)?;
    all_work(view, agency, others(view, member))?;
    all_in_sync(agency.shards.iter())
}

/// The agency's own conditions. A job that fails them would fail, or wait without end.
fn may_clean_out(view: &View, agency: &Agency, member: &str) -> Result<(), String> {
    if agency.maintenance.is_some() {
        return Err(IN_MAINTENANCE.into());
    }
    if agency.live_job(member).is_some() || agency.is_drained(member) && !view.is_healthy(member) {
        return Ok(());
    }
    if !agency.is_good(member) {
        let shard = agency.shards_on(member).max_by_key(|shard| shard.heirs().next().is_none());
        let collection = shard.map(|shard| &*shard.collection).unwrap_or_default();
        return Err(format!(
            "it is down and holds shards, such as one of {collection}. Those with no other copy stay until it returns or their collection is dropped"
        ));
    }
    let stays = |it: &&String| {
        Role::of(it) == Role::DbServer
            && !agency.has_failed(it)
            && view.seat(it).is_some_and(|seat| seat.full && !seat.leaving)
    };
    let remaining = others(view, member).filter(stays).count() as u64;
    match &agency.most_copies {
        Some((copies, collection)) if *copies > remaining => Err(format!(
            "{collection} has a replicationFactor of {copies}, and {remaining} dbservers would remain. Lower it, or raise the count"
        )),
        _ => Ok(()),
    }
}

/// The last job of this type, if it is too recent for another.
pub fn recent_job<'a>(
    agency: &'a Agency,
    type_: &'a str,
    member: &'a str,
    now: Timestamp,
) -> Option<&'a Job> {
    let last = agency.jobs(type_, member).max_by_key(|job| job.created())?;
    (last.created()? + JOB_PAUSE > now).then_some(last)
}

/// Whether a shard that it leads could be led by another.
pub fn has_heir(agency: &Agency, member: &str, fit: impl Fn(&Shard) -> bool) -> bool {
    let takes_over = |heir: &String| heir != member && agency.is_good(heir);
    let mut led = agency.shards_on(member).filter(|shard| shard.is_led_by(member));
    led.any(|shard| shard.heirs().any(takes_over) && fit(shard))
}

pub fn progress(view: &View, action: &Action, now: Timestamp) -> Progress<Call> {
    let Some(agency) = &view.detail.agency else { return Progress::Wait(NO_QUORUM.into()) };
    let (member, server) = (action.member.as_str(), action.member.clone());
    let send = |step: fn(Call) -> Progress<Call>, request| match front(view) {
        Some(to) => step(Call { to: to.clone(), request }),
        None => Progress::Wait("no coordinator is healthy".into()),
    };
    let start_job = |type_, step, request| match recent_job(agency, type_, member, now) {
        Some(Job { id, state: JobState::Failed, reason, .. }) => Progress::Wait(format!(
            "job {id} has failed, and is tried again soon: {}",
            reason.as_deref().unwrap_or("no reason is given")
        )),
        Some(job) => Progress::Wait(format!("job {} has left shards on it", job.id)),
        None => send(step, request),
    };
    let when = |allowed: Result<(), String>, step| allowed.map_or_else(Progress::Wait, |()| step);
    let in_maintenance = agency.servers_in_maintenance.contains(member);

    match (action.type_.as_str(), agency.live_job(member)) {
        (CLEAN_OUT_MEMBER, _) if !view.is_needed(member) => Progress::Done,
        (RESIGN_LEADERSHIP | ENABLE_MAINTENANCE, _) if agency.maintenance.is_some() => {
            Progress::Done
        }
        (RESIGN_LEADERSHIP | ENABLE_MAINTENANCE, _) if !agency.is_good(member) => {
            when(may_restart(view, agency, member), Progress::Done)
        }
        (CLEAN_OUT_MEMBER | RESIGN_LEADERSHIP | REMOVE_MEMBER, Some(job))
            if view.seat(member).is_some() =>
        {
            Progress::Wait(format!("job {} has yet to end", job.id))
        }
        (CLEAN_OUT_MEMBER, _) if agency.cleaned.contains(member) => {
            Progress::Wait("shards still name it".into())
        }
        (CLEAN_OUT_MEMBER, _) if !agency.is_good(member) => {
            Progress::Wait("it is neither good nor failed".into())
        }
        (CLEAN_OUT_MEMBER, _) => when(
            may_clean_out(view, agency, member),
            start_job(CLEAN_OUT, Progress::Retire, Request::CleanOut { server }),
        ),
        (REMOVE_MEMBER, _) if view.has_dropped(member) => Progress::Done,
        (REMOVE_MEMBER, _) if view.is_needed(member) => Progress::Abort,
        (REMOVE_MEMBER, _) if agency.maintenance.is_some() => Progress::Wait(IN_MAINTENANCE.into()),
        (REMOVE_MEMBER, _)
            if !agency.has_failed(member) || agency.shards_on(member).next().is_some() =>
        {
            Progress::Wait("the agency has yet to give it up".into())
        }
        (REMOVE_MEMBER, _) => send(Progress::Do, Request::Remove { server }),
        (RESIGN_LEADERSHIP, _) => {
            // A job passes over a shard whose followers are behind at that moment, and still succeeds.
            let tries = agency.jobs(RESIGN, member).filter(|job| {
                job.state == JobState::Finished && job.created() >= Some(action.creation_time.0)
            });
            let step = if tries.count() >= RESIGNATIONS || !has_heir(agency, member, |_| true) {
                Progress::Done
            } else {
                start_job(RESIGN, Progress::Do, Request::Resign { server })
            };
            when(may_restart(view, agency, member), step)
        }
        (ENABLE_MAINTENANCE, _) if in_maintenance => Progress::Done,
        (ENABLE_MAINTENANCE, _) => {
            send(Progress::Do, Request::ServerMaintenance { server, on: true })
        }
        (WAIT_FOR_SYNC, _) if view.detail.reckless => Progress::Done,
        (WAIT_FOR_SYNC, _) => when(all_in_sync(agency.shards_on(member)), Progress::Done),
        (DISABLE_MAINTENANCE, _) if !in_maintenance || !agency.is_good(member) => Progress::Done,
        (DISABLE_MAINTENANCE, _) => {
            send(Progress::Do, Request::ServerMaintenance { server, on: false })
        }
        _ => Progress::Abort,
    }
}
