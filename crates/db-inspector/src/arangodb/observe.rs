//! Asks every member who it is, and the agency's leader for the state of the cluster.

use std::collections::{BTreeMap, BTreeSet};

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::ResourceExt;
use operator_core::refusal::Cause;
use operator_core::{Referenced, pods};
use tokio::sync::Mutex;

use super::agency::Agency;
use super::client::{AgentState, Client, Endpoint, Error, Storage};
use super::errands::ROOT_PASSWORD_SET;
use super::keys::Keys;
use super::license::License;
use super::role::Role;
use super::{PORT, Spec, View, certificates, faults, founding, positions, resources, versions};
use crate::api::{Ledger, Phase, SERVING};
use crate::observe::ByName;
use crate::view::{Health, Reply, Roster, Seat};

/// An agent that is further behind its leader than this many entries could not stand in for it.
const NEAR: u64 = 1000;
/// It bounds the replies that are in memory together.
const ASKED_AT_ONCE: usize = 32;

#[derive(Default)]
pub struct Detail {
    pub endpoints: BTreeMap<String, Endpoint>,
    /// The members whose Pods are ready.
    pub ready: BTreeSet<String>,
    /// Absent if they could not be read.
    pub keys: Option<Keys>,
    /// Present only with the roster.
    pub agency: Option<Agency>,
    /// By member, the hash of the key file that it serves.
    pub keyfile_hashes: BTreeMap<String, String>,
    /// Whether a member has refused the operator's token.
    pub refused: bool,
    /// Asked only until the password has been seen to work.
    pub root: Option<RootLogin>,
    pub license: Option<License>,
    /// Why no member that works is restarted.
    pub hold: Option<String>,
    /// Whether restarts are to go ahead whatever the state of the others.
    pub reckless: bool,
}

/// The password with which root logs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootLogin {
    Empty,
    FromSecret,
    Another,
}

/// By member.
pub type Answers = BTreeMap<String, Result<Answer, Error>>;

/// What a member that has started says.
#[derive(Clone, Default)]
pub struct Answer {
    pub version: String,
    pub id: Option<String>,
    pub agent: Option<AgentState>,
    pub keyfile_hash: Option<String>,
    /// RocksDB's latest sequence number, on a member with a volume.
    pub sequence: Option<u64>,
    /// Whether it has been switched to taking only reads.
    pub read_only: bool,
    /// Present while a member with a volume calls itself unavailable.
    pub unavailable: Option<Storage>,
}

pub async fn discover(probe: &Pod) -> Option<String> {
    let address = pods::address(probe, PORT)?;
    let endpoint = Endpoint { host: "probe".into(), address, authorities: None, token: None };
    // Until the Pod is ready, its address may still be answered by the one that had it before.
    pods::is_ready(probe).then_some(())?;
    endpoint.connect().ok()?.version().await.ok()
}

pub async fn observe(
    secrets: &Referenced<Secret>,
    spec: &Spec,
    ledger: &Ledger,
    running: &ByName<Pod>,
) -> View {
    let keys = match Keys::read(secrets, spec, ledger).await {
        Ok(keys) => keys,
        Err(failure) => return View { obstacle: Some(failure.to_string()), ..View::default() },
    };
    let now = Timestamp::now();
    let (token, marks_are_due) = (keys.token(now), positions::are_due(ledger, now));
    let endpoints: BTreeMap<_, _> = (running.iter())
        .filter_map(|(name, pod)| {
            let authorities =
                spec.config.ca_secret.as_ref().map(|_| certificates::authorities(&keys, name));
            let (host, address) = (resources::host(spec, name), pods::address(pod, PORT)?);
            Some((name.clone(), Endpoint { host, address, authorities, token: token.clone() }))
        })
        .collect();
    let has_store = Mutex::new(false);
    let asked: Vec<_> =
        endpoints.iter().map(|(name, endpoint)| ask(name, endpoint, &has_store)).collect();
    let mut replies = futures::stream::iter(asked).buffered(ASKED_AT_ONCE);
    let (mut answers, mut agency) = (BTreeMap::new(), None);
    for name in endpoints.keys() {
        let Some(reply) = replies.next().await else { break };
        let answer = reply.map(|(answer, store)| {
            agency = agency.take().or(store.map(|store| (name.clone(), store)));
            answer
        });
        answers.insert(name.clone(), answer);
    }

    drop(replies);

    let mut view = interpret(spec, ledger, running, keys, &answers, agency, now);
    let mut last_write = None;
    let front = front(&view).and_then(|name| Some((name.clone(), endpoints[name].connect().ok()?)));
    if let Some((name, client)) = front {
        let written =
            async { Some(positions::last_write(marks_are_due.then_some(&client)?, now).await) };
        let root = ask_root(&client, spec, ledger, view.detail.keys.as_ref());
        let license;
        (last_write, view.detail.root, license) = futures::join!(written, root, client.license());
        take_license(&mut view, &name, license.ok());
    }
    positions::report(&mut view, ledger, &answers, last_write);
    view.detail.endpoints = endpoints;
    view
}

/// A healthy member that takes requests about the whole database.
pub fn front(view: &View) -> Option<&String> {
    view.members.keys().find(|name| Role::of(name).serves_clients() && view.is_healthy(name))
}

/// Several agents may claim to lead, and the store is large, so they send it in turn and only the first is kept.
async fn ask(
    name: &str,
    endpoint: &Endpoint,
    has_store: &Mutex<bool>,
) -> Result<(Answer, Option<Agency>), Error> {
    let client = endpoint.connect()?;
    let mut answer = Answer { version: client.version().await?, ..Answer::default() };
    let mut agency = None;
    match Role::of(name) {
        Role::Single => client.role().await?,
        Role::DbServer | Role::Coordinator => answer.id = client.server_id().await?,
        Role::Agent => {
            let state = client.agent_state().await?;
            if state.leader_id == state.configuration.id {
                let mut has_store = has_store.lock().await;
                agency = Some(client.agency().await?).filter(|_| !*has_store);
                *has_store = true;
            }
            answer.id = Some(state.configuration.id.clone());
            answer.agent = Some(state);
        }
    }
    if endpoint.authorities.is_some() {
        answer.keyfile_hash = client.keyfile_hash().await.ok();
    }
    let availability = client.availability().await;
    if Role::of(name) != Role::Coordinator {
        if availability.as_ref().is_err_and(|error| error.has_status(503)) {
            answer.unavailable = client.storage().await.ok();
        }
        // The second request syncs what the first has counted, so a power cut cannot take that back.
        let counted = client.sequence().await.ok().flatten();
        if counted.is_some() && client.sequence().await.is_ok() {
            answer.sequence = counted;
        }
    }
    answer.read_only = availability.unwrap_or_default();
    Ok((answer, agency))
}

async fn ask_root(
    client: &Client,
    spec: &Spec,
    ledger: &Ledger,
    keys: Option<&Keys>,
) -> Option<RootLogin> {
    let password = keys?.root_password().filter(|_| !ledger.marks.contains(ROOT_PASSWORD_SET));
    match password {
        Some(password) if client.root_logs_in(password).await.ok()? => Some(RootLogin::FromSecret),
        None if !founding::may_lack_password(spec, ledger) => None,
        _ if client.root_logs_in("").await.ok()? => Some(RootLogin::Empty),
        _ => Some(RootLogin::Another),
    }
}

/// `server` is the member that told of it.
pub fn take_license(view: &mut View, server: &str, license: Option<License>) {
    if let Some(refusal) = license.as_ref().and_then(|license| license.refusal(server)) {
        // It explains the read-only mode, which the user cannot simply switch off.
        view.refusals.retain(|other| other.cause != Cause::ReadOnly);
        view.refusals.push(refusal);
    }
    view.detail.license = license;
}

/// `agency` is the store, and the agent that gave it.
pub fn interpret(
    spec: &Spec,
    ledger: &Ledger,
    running: &ByName<Pod>,
    keys: Keys,
    answers: &Answers,
    agency: Option<(String, Agency)>,
    now: Timestamp,
) -> View {
    let mut view = View { trust: certificates::trust(&keys), ..View::default() };
    let leader =
        agency.as_ref().and_then(|(name, _)| answers.get(name)?.as_ref().ok()?.agent.as_ref());
    let store = agency.as_ref().map(|(_, store)| store);
    for (name, answer) in answers {
        let health = match answer {
            Ok(answer) => {
                view.detail
                    .keyfile_hashes
                    .extend(answer.keyfile_hash.clone().map(|it| (name.clone(), it)));
                doubt(name, answer, leader, store).map_or(Health::Healthy, Health::Unproven)
            }
            Err(error) => {
                let born = running.get(name).and_then(|pod| pod.creation_timestamp());
                let issued = certificates::issued(keys.keyfiles.get(name));
                if error.is_unverified() && born.zip(issued).is_some_and(|(born, it)| born.0 < it) {
                    view.stale.insert(name.clone());
                }
                view.detail.refused |= error.has_status(401);
                // The verifier's own text holds the time, and would be written anew in each pass.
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
        (Some((name, store)), Some(leader)) => seat_cluster(&mut view, ledger, name, leader, store),
        _ => seat_single(&mut view),
    }
    ask_for_spares(&mut view, spec, ledger, now);
    let serves = |(name, pod): (&String, &std::sync::Arc<Pod>)| {
        Role::of(name).serves_clients()
            && view.is_healthy(name)
            && pods::is_ready(pod)
            && pod.labels().contains_key(SERVING)
    };
    if !running.iter().any(serves) {
        view.unserved = Some("No server is ready for clients".into());
    }
    view.withholds_service = founding::awaits_password(spec, ledger);
    faults::assess(&mut view, ledger, running, answers);
    let names = ledger.members.iter().map(|member| &member.name);
    view.unprepared = names.filter(|name| !keys.are_complete(spec, name)).cloned().collect();
    let ready = running.iter().filter(|(_, pod)| pods::is_ready(pod));
    view.detail.ready = ready.map(|(name, _)| name.clone()).collect();
    view.secrets = keys.keyfiles.clone();
    view.detail.hold = keys.license_fault(spec).filter(|_| !keys.has_license_login());
    view.detail.reckless = is_reckless(spec, ledger);
    view.detail.keys = Some(keys);
    view
}

/// Where `allowUnsafeUpgrade` had to be set to begin an upgrade, that upgrade is as careful as any other.
fn is_reckless(spec: &Spec, ledger: &Ledger) -> bool {
    let target = ledger.current_image.as_ref().and_then(|image| image.version.parse().ok());
    let was_prepared =
        |from| target.as_ref().is_some_and(|to| versions::preparation(&from, to).is_some());
    spec.config.fields.allow_unsafe_upgrade == Some(true) && !ledger.versions().any(was_prepared)
}

/// The agency moves a failed server's copies only to one that has none of them, so that has to come first.
fn ask_for_spares(view: &mut View, spec: &Spec, ledger: &Ledger, now: Timestamp) {
    let (Some(roster), Some(agency)) = (&mut view.roster, &view.detail.agency) else { return };
    for member in &ledger.members {
        let down_for = member.unready_since.as_ref().map(|since| now.duration_since(since.0));
        if down_for.is_some_and(|time| time.unsigned_abs() >= spec.config.member_failure_timeout)
            && let Some(seat) = roster.seats.get_mut(&member.name)
        {
            seat.leaving |= agency.awaits_spare(&member.name);
        }
    }
}

/// Why a member that answers does not count as healthy.
fn doubt(
    name: &str,
    answer: &Answer,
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
        let behind = own.commit_index + NEAR < leader.commit_index
            || own.commit_index == 0 && leader.commit_index > 0;
        return behind.then(|| "it has yet to catch up with the leader".into());
    }
    // During maintenance the supervision's opinions stand still.
    let agency = agency.filter(|agency| agency.maintenance.is_none())?;
    (!agency.is_good(name))
        .then(|| format!("the agency rates it {}", agency.status(name).unwrap_or("unknown")))
}

fn seat_single(view: &mut View) {
    let Some(name) = front(view).filter(|name| Role::of(name) == Role::Single).cloned() else {
        return;
    };
    let seat = seat(&name, true, true, false);
    let seats = [(name.clone(), seat)].into();
    view.roster = Some(Roster { cluster_id: name, seats, ..Roster::default() });
}

fn seat(id: &str, full: bool, needed: bool, leaving: bool) -> Seat {
    Seat { id: id.into(), group: Role::of(id).group().into(), full, needed, leaving }
}

fn seat_cluster(
    view: &mut View,
    ledger: &Ledger,
    leader: String,
    state: &AgentState,
    agency: Agency,
) {
    let Some(cluster_id) = agency.cluster_id.clone() else { return };
    let has_coordinator =
        ledger.members.iter().any(|member| Role::of(&member.name) == Role::Coordinator);
    match &ledger.cluster_id {
        // Such an agency knows no shard, so by its word every volume could be deleted.
        Some(known) if *known != cluster_id => {
            view.obstacle = Some(format!(
                "The agents hold cluster {cluster_id}, not {known}, so nothing is changed. If the wrong volumes were put back, put those of {known} in their place, and keep these: they may be the other cluster's only copy"
            ));
            return;
        }
        // A cluster has formed once it could take its first client. One that was rebuilt from its
        // volumes before that has no coordinator, and gets one only after it has formed.
        None if front(view).is_none() && has_coordinator => return,
        _ => {}
    }
    let mut roster = Roster { cluster_id, leader: Some(leader), ..Roster::default() };
    for id in state.configuration.active.iter().filter(|id| Role::Agent.could_name(id)) {
        roster.seats.insert(id.clone(), seat(id, true, true, false));
    }
    for id in agency.servers.iter().filter(|id| Role::of(id) == Role::DbServer) {
        if !Role::DbServer.could_name(id) {
            roster.strangers.push(id.clone());
            continue;
        }
        let cleaned = agency.cleaned.contains(id);
        // One that is neither cleaned out nor failed can be given a shard at any moment.
        let needed = !agency.is_drained(id) || !cleaned && !agency.has_failed(id);
        let leaving = cleaned || agency.is_being_cleaned(id);
        roster.seats.insert(id.clone(), seat(id, true, needed, leaving));
    }
    for member in &ledger.members {
        let (id, new) = (&member.name, matches!(member.phase, Phase::Pending | Phase::Joining));
        // Servers enter the agency by themselves, so one that it lacks has not always been dropped.
        let assured = match Role::of(id) {
            Role::Agent => Some(seat(id, true, true, false)),
            Role::Coordinator if member.phase != Phase::Stopped => {
                Some(seat(id, true, false, false))
            }
            Role::DbServer if new => Some(seat(id, false, false, false)),
            _ => None,
        };
        if let Some(assured) = assured {
            let seat = roster.seats.entry(id.clone()).or_insert(assured);
            seat.full &= !new || view.is_healthy(id) || Role::of(id) == Role::Agent;
        }
    }
    view.roster = Some(roster);
    view.detail.agency = Some(agency);
}
