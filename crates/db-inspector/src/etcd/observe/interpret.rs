//! Turns the etcd members' answers into a `View`: the cluster's state as the planner reads it. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Pod;
use operator_core::backup::RestoreStage;
use operator_core::http;
use operator_core::mark::{Mark, Position};

use super::faults;
use crate::client::etcd::Error;
use crate::model::etcd::{MemberList, Spec, Status, View};
use crate::model::{ByName, Health, InPlace, Membership, Quorum, Record, Reply};
use crate::names::etcd::{CLIENT_PORT, GROUP};

const NOSPACE: &str = "NOSPACE: etcd refuses writes. Delete keys and compact its history, or raise the size in spec.pod.persistentVolumeClaimSpec (or ETCD_QUOTA_BACKEND_BYTES, if you set that). The operator disarms the alarm once there is room";
const CORRUPT: &str = "CORRUPT: a member's data differs from the others', and etcd refuses writes. Have the member replaced that etcdctl alarm list names, which deletes its volume and whatever only it holds. Then run etcdctl alarm disarm";

/// What one member said: its status, and whether it then served a read.
pub type Probe = Result<(Status, Result<(), Error>), Error>;

/// Whether a read's result proves a quorum. A demand to log in does too, since etcd checks that only after the
/// quorum.
pub fn proves_quorum(read: &Result<(), Error>) -> bool {
    read.as_ref().err().is_none_or(Error::wants_login)
}

/// Builds the view from the members' answers. `lists` come from members that claimed to lead and had just proved a
/// quorum.
pub fn interpret(
    spec: &Spec,
    record: &Record,
    running: &ByName<Pod>,
    probes: BTreeMap<String, Probe>,
    lists: Vec<MemberList>,
) -> View {
    let mut view = View::default();
    // A Pod's address may have passed to a member of another cluster since the cache saw it.
    let is_ours = |list: &MemberList| match &record.cluster_id {
        Some(id) => *id == list.header.cluster_id,
        None => list.members.iter().any(|listed| {
            member_name_of(spec, &listed.peer_urls)
                .is_some_and(|name| record.member(name).is_some())
        }),
    };
    if let Some(list) = lists.into_iter().find(is_ours) {
        let mut quorum = Quorum { cluster_id: list.header.cluster_id, ..Quorum::default() };
        for listed in list.members {
            let Some(name) = member_name_of(spec, &listed.peer_urls) else {
                quorum.unknown_members.push(listed.peer_urls.join(","));
                view.detail.unknown.push(listed);
                continue;
            };
            if listed.id == list.header.member_id {
                quorum.leader = Some(name.to_owned());
            }
            let id = listed.id;
            let full = !listed.is_learner;
            let membership =
                Membership { id, group: GROUP.into(), full, needed: true, leaving: false };
            quorum.members.insert(name.to_owned(), membership);
        }
        view.quorum = Some(quorum);
    }

    let mut alarms = BTreeSet::new();
    for (name, probe) in probes {
        let (status, read) = match probe {
            Ok(answer) => answer,
            Err(error) => {
                view.access_problem = view.access_problem.or_else(|| access_problem(spec, &error));
                view.refusals.extend(faults::refusal_in_error(&name, &error));
                let health = Health::Unproven(format!("port {CLIENT_PORT} of its pod: {error}"));
                view.members.insert(name, Reply { health, version: None });
                continue;
            }
        };
        let header = &status.header;
        let health = match &read {
            _ if record.cluster_id.as_ref().is_some_and(|id| *id != header.cluster_id) => {
                Health::Foreign(header.cluster_id.clone())
            }
            _ if view
                .membership(&name)
                .is_some_and(|membership| membership.id != header.member_id) =>
            {
                Health::Unproven("another member answers at its address".into())
            }
            Err(error) if !proves_quorum(&read) => Health::Unproven(error.to_string()),
            _ => Health::Healthy,
        };
        if !matches!(health, Health::Foreign(_)) {
            alarms.extend(status.is_out_of_space().then_some(NOSPACE));
            alarms.extend(
                status.errors.iter().any(|error| error.contains("CORRUPT")).then_some(CORRUPT),
            );
            let in_read = || faults::refusal_in_error(&name, read.as_ref().err()?);
            view.refusals.extend(faults::refusal_in_status(&name, &status).or_else(in_read));
        }
        view.members.insert(name.clone(), Reply { health, version: Some(status.version.clone()) });
        view.detail.statuses.insert(name, status);
    }
    let saving = record.restoring().filter(|restore| restore.stage == RestoreStage::Saving);
    view.not_serving =
        alarms.contains(CORRUPT).then(|| CORRUPT.into()).or(saving.map(InPlace::describe));
    view.alarms = alarms.into_iter().map(String::from).collect();
    add_positions(&mut view, record);
    faults::add_exit_messages(&mut view, record, running);
    view
}

/// Adds to the view how far the data has come. The planner stores these positions in the status, as marks, to notice a
/// volume that comes back with older data.
///
/// For the database the position is its revision. For a member it is its Raft index, which `etcd-start` can read from
/// the log before etcd runs.
fn add_positions(view: &mut View, record: &Record) {
    let leader = view.quorum.as_ref().and_then(|quorum| quorum.leader.as_ref());
    let Some(leader) = leader.and_then(|name| view.detail.statuses.get(name)) else { return };
    view.position = Some(Position::at(leader.header.revision));
    // Members' stored positions move only when the revision has. The Raft index also rises without writes: with each
    // election, and in 3.4 with each readiness probe.
    let has_moved = record.mark.as_ref().map(|mark| mark.position) != view.position;
    for member in &record.members {
        let Some(status) = view.detail.statuses.get(&member.name) else { continue };
        let found = Position::at(status.raft_applied_index);
        // A member that has just started is still applying its log, so a lower index is no loss of data.
        let is_news = |mark: &Mark| has_moved && !found.is_behind(&mark.position);
        if view.is_healthy(&member.name) && member.mark.as_ref().is_none_or(is_news) {
            view.positions.insert(member.name.clone(), found);
        }
    }
}

/// The name of the member that has these peer URLs, or `None` if the operator cannot have created that member.
fn member_name_of<'a>(spec: &Spec, peer_urls: &'a [String]) -> Option<&'a str> {
    let [url] = peer_urls else { return None };
    let name = url.split_once("://")?.1.split_once('.')?.0;
    let random = name.strip_prefix(&spec.key.name)?.strip_prefix('-')?;
    let ours = random.len() == 10 && random.bytes().all(|byte| byte.is_ascii_hexdigit());
    (ours && *url == spec.peer_url(name)).then_some(name)
}

fn access_problem(spec: &Spec, error: &Error) -> Option<String> {
    let Error::Http(http::Error::Setup(why)) = error else { return None };
    Some(format!("Secret {}: {why}", spec.config.operator_secret.as_ref()?))
}
