//! Finds out which etcd members have damaged files, and which are alive but refuse requests.
//!
//! The difference matters: a damaged member is replaced, and one that only refuses is left as it is.
//!
//! The findings go into the `View`, which is what one reconcile knows about the database.

use k8s_openapi::api::core::v1::{ContainerStateTerminated, Pod};
use operator_core::mark::Position;
use operator_core::pods;
use operator_core::refusal::{Cause, Refusal};

use crate::client::etcd::{Error, RESOURCE_EXHAUSTED};
use crate::model::etcd::{StartRefusal, Status, View};
use crate::model::{ByName, Health, Record, Reply, refusal};
use crate::names::etcd::{CONTAINER, NO_SPACE};

/// etcd refuses writes while it has more than this many committed entries still to apply.
const BACKLOG: u64 = 5000;
const TOO_MANY_REQUESTS: &str = "etcdserver: too many requests";

/// The messages with which etcd exits because of its files, and what each means. The check that runs before etcd
/// (`etcd-start`) cannot find these faults.
const FATAL_MESSAGES: [(&str, &str); 8] = [
    ("walpb: crc mismatch", "its log is damaged"),
    ("wal: crc mismatch", "its log is damaged"),
    ("wal: file not found", "a part of its log is missing"),
    ("wal: snapshot not found", "a part of its log is missing"),
    ("Was the raft log corrupted", "its log lacks entries that it had acknowledged"),
    ("failed to find database snapshot file", "its database file is missing or older than its log"),
    ("cannot be downgraded", "its data is too new for its image"),
    ("invalid downgrade", "its data is too new for its image"),
];

/// The refusal that a failed request shows, if the member wants a login or is overloaded.
pub fn refusal_in_error(member: &str, error: &Error) -> Option<Refusal> {
    let Error::Refused { code, message } = error else { return None };
    if error.wants_login() {
        let advice = "User authentication is on, and the operator has no login that works. It still puts Pods back, but cannot change the members or take snapshots. To have those again, name root's present password in spec.auth.rootPasswordSecretRef.";
        return Some(refusal(member, Cause::LoginRequired, message, advice));
    }
    (*code == RESOURCE_EXHAUSTED).then(|| busy(member, message))
}

fn busy(member: &str, quote: &str) -> Refusal {
    refusal(member, Cause::Busy, quote, "Lower the load, or give it a faster disk.")
}

/// The refusal that a member's status shows, if it has used up its quota or is overloaded.
pub fn refusal_in_status(member: &str, status: &Status) -> Option<Refusal> {
    if status.is_out_of_space() {
        let advice = "It has used up its quota, and refuses writes. Raise the size of its volumes, or compact its history, which loses the earlier revisions. The operator then defragments it and disarms the alarm.";
        let full = refusal(member, Cause::DiskFull, "alarm:NOSPACE", advice);
        return Some(Refusal { stops_writes: true, ..full });
    }
    (status.raft_index.saturating_sub(status.raft_applied_index) > BACKLOG)
        .then(|| busy(member, TOO_MANY_REQUESTS))
}

/// How etcd's container last ended, and whether it is starting again. `None` once it has finished starting.
fn last_end(pod: &Pod) -> Option<(&ContainerStateTerminated, bool)> {
    let container = pods::container(pod, CONTAINER)?;
    let state = container.state.as_ref()?;
    let end =
        state.terminated.as_ref().or_else(|| container.last_state.as_ref()?.terminated.as_ref())?;
    let runs_again = state.running.is_some();
    (!runs_again || container.started != Some(true)).then_some((end, runs_again))
}

fn refusal_in_exit(member: &str, end: &ContainerStateTerminated) -> Option<Refusal> {
    if end.reason.as_deref() == Some("OOMKilled") {
        let advice = "Raise the memory in spec.pod.resources.";
        return Some(refusal(member, Cause::OutOfMemory, "OOMKilled", advice));
    }
    let advice =
        "Raise the size in spec.pod.persistentVolumeClaimSpec, or make room on its volume.";
    let is_full = end.message.as_ref()?.contains(NO_SPACE);
    is_full.then(|| refusal(member, Cause::DiskFull, NO_SPACE, advice))
}

/// Adds to the view what the termination messages say about the members that did not answer.
pub fn add_exit_messages(view: &mut View, record: &Record, running: &ByName<Pod>) {
    for (name, pod) in running.iter().filter(|(name, _)| !view.detail.statuses.contains_key(*name))
    {
        let Some((end, runs_again)) = last_end(pod) else { continue };
        if let Some(refusal) = refusal_in_exit(name, end) {
            view.refusals.push(refusal);
            continue;
        }
        // The message is ignored while the container is starting again, because its volume may have been mended
        // since.
        let Some(message) = end.message.as_ref().filter(|_| !runs_again) else { continue };
        match serde_json::from_str(message) {
            Ok(StartRefusal::Damaged { cause, index }) => {
                view.damaged.insert(name.clone(), cause);
                view.positions.insert(name.clone(), Position::at(index));
            }
            Ok(StartRefusal::Foreign { cluster }) => {
                let reply = Reply { health: Health::Foreign(cluster), version: None };
                view.members.insert(name.clone(), reply);
            }
            // etcd exits with 1 on a fatal error and with 2 on a panic.
            Err(_) if matches!(end.exit_code, 1 | 2) => {
                let known = FATAL_MESSAGES.iter().find(|(words, _)| message.contains(words));
                view.damaged.extend(known.map(|(_, cause)| (name.clone(), (*cause).to_owned())));
            }
            Err(_) => {}
        }
    }

    let voters = record.members.iter().filter(|member| member.phase.is_established());
    let voters: Vec<_> = voters.map(|member| &member.name).collect();
    if view.quorum.is_some() {
        return;
    }
    let is_alive =
        |name: &str| view.detail.statuses.contains_key(name) || view.refusal(name).is_some();
    if voters.iter().filter(|name| is_alive(name)).count() > voters.len() / 2 {
        view.refusals.iter_mut().for_each(|refusal| refusal.stops_writes = true);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn cause_of_end(container: Value) -> Option<Cause> {
        let pod = serde_json::from_value(json!({ "status": { "containerStatuses": [container] } }));
        let mut view = View::default();
        add_exit_messages(&mut view, &Record::default(), &[("a".into(), pod.unwrap())].into());
        view.refusals.first().map(|refusal| refusal.cause)
    }

    #[test]
    fn a_kill_for_memory_excuses_a_member_only_until_it_has_come_up_again() {
        let last = json!({ "terminated": { "exitCode": 137, "reason": "OOMKilled" } });
        let container = |state: &str, started: bool| json!({ "name": "etcd", "state": { state: {} }, "started": started, "lastState": last });
        assert_eq!(cause_of_end(container("waiting", false)), Some(Cause::OutOfMemory));
        assert_eq!(cause_of_end(container("running", false)), Some(Cause::OutOfMemory));
        assert_eq!(cause_of_end(container("running", true)), None);
    }

    #[test]
    fn a_member_that_is_far_behind_with_applying_is_busy() {
        let cause = |raft_index| {
            refusal_in_status("a", &Status { raft_index, ..Status::default() })
                .map(|refusal| refusal.cause)
        };
        assert_eq!((cause(BACKLOG), cause(BACKLOG + 1)), (None, Some(Cause::Busy)));
        let error = Error::Refused { code: RESOURCE_EXHAUSTED, message: TOO_MANY_REQUESTS.into() };
        assert_eq!(refusal_in_error("a", &error).unwrap().quote, TOO_MANY_REQUESTS);
    }
}
