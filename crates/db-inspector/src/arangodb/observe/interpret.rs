//! Turns the ArangoDB servers' answers into a `View`: the database's state as the planner reads it. Nothing here does I/O.
//!
//! The agency is the Raft group of agents that stores which servers exist and where each shard is. Dbservers hold the
//! shards, and coordinators serve the clients.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use operator_core::pods;
use operator_core::refusal::Cause;

use super::faults;
use crate::client::arangodb::{AgentState, ServerState, ServerStates};
use crate::model::arangodb::keys::{issued, trust};
use crate::model::arangodb::{
    Agency, Keys, License, Role, Spec, View, bootstrap, restore, versions,
};
use crate::model::{ByName, Health, Membership, Phase, Quorum, Record, Reply};
use crate::names::SERVING;
use crate::names::arangodb::PORT;

/// An agent that is more than this many log entries behind its leader does not count as healthy.
const MAX_LAG: u64 = 1000;

/// Adds the licence's state to the view. `server` is the member that reported it.
pub fn add_license(view: &mut View, server: &str, license: Option<License>) {
    if let Some(refusal) = license.as_ref().and_then(|license| license.refusal(server)) {
        // The licence is why the database is read-only, so the advice to switch that mode off would be wrong.
        view.refusals.retain(|other| other.cause != Cause::ReadOnly);
        view.refusals.push(refusal);
    }
    view.detail.license = license;
}

/// The view while the Secrets cannot be read. It is unknown how a Pod must start, and whether clients may come.
pub fn without_secrets(record: &Record, why: String) -> View {
    let missing_secrets = record.members.iter().map(|member| member.name.clone()).collect();
    View { access_problem: Some(why), withholds_service: true, missing_secrets, ..View::default() }
}

/// Builds the view from the servers' answers. `agency` has the name of the leading agent, and the store that it sent.
pub fn interpret(
    spec: &Spec,
    record: &Record,
    running: &ByName<Pod>,
    keys: Keys,
    answers: &ServerStates,
    agency: Option<(String, Agency)>,
    now: Timestamp,
) -> View {
    let mut view = View { trust: trust(&keys), ..View::default() };
    let leader =
        agency.as_ref().and_then(|(name, _)| answers.get(name)?.as_ref().ok()?.agent.as_ref());
    let store = agency.as_ref().map(|(_, store)| store);
    for (name, answer) in answers {
        let health = match answer {
            Ok(answer) => {
                let hash = answer.keyfile_hash.clone().map(|hash| (name.clone(), hash));
                view.detail.keyfile_hashes.extend(hash);
                let secrets = answer.jwt_secrets.clone().map(|loaded| (name.clone(), loaded));
                view.detail.jwt_secrets.extend(secrets);
                health_problem(name, answer, leader, store)
                    .map_or(Health::Healthy, Health::Unproven)
            }
            Err(error) => {
                let born = running.get(name).and_then(|pod| pod.creation_timestamp());
                let issued = issued(keys.keyfiles.get(name));
                if error.is_unverified()
                    && born.zip(issued).is_some_and(|(born, issued)| born.0 < issued)
                {
                    view.stale.insert(name.clone());
                }
                view.detail.refused |= error.has_status(401);
                // The TLS library's own message holds the time, so the status would change in every reconcile.
                let why = if error.is_unverified() {
                    "its certificate cannot be verified".into()
                } else {
                    error.to_string()
                };
                Health::Unproven(format!("port {PORT} of its pod: {why}"))
            }
        };
        let version = answer.as_ref().ok().map(|answer| answer.version.clone());
        view.members.insert(name.clone(), Reply { health, version });
    }

    match (agency, leader) {
        (Some((name, store)), Some(leader)) => {
            add_cluster_quorum(&mut view, record, name, leader, store)
        }
        _ => add_single_quorum(&mut view),
    }
    mark_failed_dbservers_leaving(&mut view, spec, record, now);
    let serves = |(name, pod): (&String, &std::sync::Arc<Pod>)| {
        Role::of(name).serves_clients()
            && view.is_healthy(name)
            && pods::is_ready(pod)
            && pod.labels().contains_key(SERVING)
    };
    if !running.iter().any(serves) {
        view.not_serving = Some("No server is ready for clients".into());
    }
    view.withholds_service =
        bootstrap::awaits_password(spec, record) || restore::is_pending(record);
    faults::add_faults(&mut view, record, running, answers);
    let names = record.members.iter().map(|member| &member.name);
    view.missing_secrets = names.filter(|name| !keys.are_complete(spec, name)).cloned().collect();
    let ready = running.iter().filter(|(_, pod)| pods::is_ready(pod));
    view.detail.ready = ready.map(|(name, _)| name.clone()).collect();
    view.secrets = keys.keyfiles.clone();
    // A database that was just taken over runs without the copy of its keys, but no new Pod would start.
    let no_copy = keys.copy.is_none().then(|| "the copy of the keys has yet to be made".into());
    view.detail.restart_blocker =
        keys.license_fault(spec).filter(|_| !keys.has_license_login()).or(no_copy);
    view.detail.skips_restart_checks = skips_restart_checks(spec, record);
    view.detail.keys = Some(keys);
    view
}

/// Whether `allowUnsafeUpgrade` lets members restart while others are down or shards are out of sync.
///
/// It does not during an upgrade that needs preparation, because the user had to set it just to confirm that.
fn skips_restart_checks(spec: &Spec, record: &Record) -> bool {
    let target = record.current_image.as_ref().and_then(|image| image.version.parse().ok());
    let was_prepared =
        |from| target.as_ref().is_some_and(|to| versions::preparation(&from, to).is_some());
    spec.config.allow_unsafe_upgrade && !record.versions().any(was_prepared)
}

/// Marks a dbserver as leaving once it has been down for too long and the agency has nowhere to move its shards.
///
/// The planner then adds a new dbserver first. The agency moves a shard only to a server that has no copy of it.
fn mark_failed_dbservers_leaving(view: &mut View, spec: &Spec, record: &Record, now: Timestamp) {
    let (Some(quorum), Some(agency)) = (&mut view.quorum, &view.detail.agency) else { return };
    for member in &record.members {
        let down_for = member.unready_since.as_ref().map(|since| now.duration_since(since.0));
        if down_for.is_some_and(|time| time.unsigned_abs() >= spec.config.member_failure_timeout)
            && let Some(membership) = quorum.members.get_mut(&member.name)
        {
            membership.leaving |= agency.needs_spare_server(&member.name);
        }
    }
}

/// Why a member that answers does not count as healthy.
fn health_problem(
    name: &str,
    answer: &ServerState,
    leader: Option<&AgentState>,
    agency: Option<&Agency>,
) -> Option<String> {
    if answer.id.as_ref().is_some_and(|id| id != name) {
        return Some("another server answers at its address".into());
    }
    if let Some(own) = &answer.agent {
        let Some(leader) = leader.filter(|leader| leader.leader_id == own.leader_id) else {
            return Some("it follows no leader".into());
        };
        let behind = own.commit_index + MAX_LAG < leader.commit_index
            || own.commit_index == 0 && leader.commit_index > 0;
        return behind.then(|| "it has yet to catch up with the leader".into());
    }
    // During maintenance the agency does not update its ratings of the servers, so they are ignored.
    let agency = agency.filter(|agency| agency.maintenance.is_none())?;
    (!agency.is_good(name))
        .then(|| format!("the agency rates it {}", agency.status(name).unwrap_or("unknown")))
}

fn add_single_quorum(view: &mut View) {
    let Some(name) =
        view.client_facing_member().filter(|name| Role::of(name) == Role::Single).cloned()
    else {
        return;
    };
    let membership = membership(&name, true, true, false);
    let members = [(name.clone(), membership)].into();
    view.quorum = Some(Quorum { cluster_id: name, members, ..Quorum::default() });
}

fn membership(id: &str, full: bool, needed: bool, leaving: bool) -> Membership {
    Membership { id: id.into(), group: Role::of(id).group().into(), full, needed, leaving }
}

fn add_cluster_quorum(
    view: &mut View,
    record: &Record,
    leader: String,
    state: &AgentState,
    agency: Agency,
) {
    let Some(cluster_id) = agency.cluster_id.clone() else { return };
    let has_coordinator =
        record.members.iter().any(|member| Role::of(&member.name) == Role::Coordinator);
    match &record.cluster_id {
        // Another cluster's agency knows none of our shards. If it were believed, every volume would seem safe to
        // delete.
        Some(known) if *known != cluster_id => {
            view.access_problem = Some(format!(
                "The agents hold cluster {cluster_id}, not {known}, so nothing is changed. If the wrong volumes were put back, put those of {known} in their place, and keep these: they may be the other cluster's only copy"
            ));
            return;
        }
        // A new cluster has formed only once a coordinator can take clients. But a status that was rebuilt from the
        // volumes has no coordinators, and gets them only after the cluster has formed, so it cannot wait for one.
        None if view.client_facing_member().is_none() && has_coordinator => return,
        _ => {}
    }
    let mut quorum = Quorum { cluster_id, leader: Some(leader), ..Quorum::default() };
    for id in state.configuration.active.iter().filter(|id| Role::Agent.is_own_id(id)) {
        quorum.members.insert(id.clone(), membership(id, true, true, false));
    }
    for id in agency.servers.iter().filter(|id| Role::of(id) == Role::DbServer) {
        if !Role::DbServer.is_own_id(id) {
            quorum.unknown_members.push(id.clone());
            continue;
        }
        let cleaned = agency.cleaned.contains(id);
        // A dbserver that is neither cleaned out nor failed can be given a shard at any moment.
        let needed = !agency.is_drained(id) || !cleaned && !agency.has_failed(id);
        let leaving = cleaned || agency.is_being_cleaned(id);
        quorum.members.insert(id.clone(), membership(id, true, needed, leaving));
    }
    for member in &record.members {
        let id = &member.name;
        let new = member.phase.is_new();
        // Servers register with the agency by themselves. So one that the agency lacks may just not have done that
        // yet, and must not be taken for dropped.
        let assured = match Role::of(id) {
            Role::Agent => Some(membership(id, true, true, false)),
            Role::Coordinator if member.phase != Phase::Stopped => {
                Some(membership(id, true, false, false))
            }
            Role::DbServer if new => Some(membership(id, false, false, false)),
            _ => None,
        };
        if let Some(assured) = assured {
            let membership = quorum.members.entry(id.clone()).or_insert(assured);
            membership.full &= !new || view.is_healthy(id) || Role::of(id) == Role::Agent;
        }
    }
    view.quorum = Some(quorum);
    view.detail.agency = Some(agency);
}
