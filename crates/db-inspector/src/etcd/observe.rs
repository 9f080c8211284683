//! Asks every member for its state, and the leader for the list of members.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Pod, Secret};
use operator_core::mark::{Mark, Position};
use operator_core::{Referenced, http, pods, text};

use super::compare::{self, Comparison};
use super::gateway::{Credentials, Endpoint, Error, Gateway, MemberList, Status, UNAVAILABLE};
use super::{CLIENT_PORT, DEFRAGMENT_ORDER, GROUP, Spec, View, faults, resources};
use crate::annotations;
use crate::api::Ledger;
use crate::observe::ByName;
use crate::view::{Health, Reply, Roster, Seat};

const CORRUPT: &str = "CORRUPT: a member's data differs from the others', and etcd refuses writes. Have the member replaced that etcdctl alarm list names, which deletes its volume and whatever only it holds. Then run etcdctl alarm disarm";

#[derive(Default)]
pub struct Detail {
    pub endpoints: BTreeMap<String, Endpoint>,
    pub statuses: BTreeMap<String, Status>,
    /// The voters that the operator did not make. They count for the quorum, and never as healthy.
    pub strange_voters: usize,
    /// The members whose Pods are annotated to be defragmented.
    pub to_defragment: BTreeSet<String>,
    pub comparison: Comparison,
}

/// What one member said: its status, and whether it then served a read.
pub type Probe = Result<(Status, Result<(), Error>), Error>;

pub async fn observe(
    secrets: &Referenced<Secret>,
    spec: &Spec,
    ledger: &Ledger,
    running: &ByName<Pod>,
) -> View {
    let (trust, credentials) = futures::join!(trust(secrets, spec), credentials(secrets, spec));
    let credentials = match credentials {
        Ok(credentials) => credentials,
        Err(why) => {
            return View {
                trust: trust.unwrap_or_default(),
                obstacle: Some(why),
                ..View::default()
            };
        }
    };
    let endpoints: BTreeMap<_, _> = (running.iter())
        .filter_map(|(name, pod)| {
            let (host, url) = (resources::host(spec, name), resources::client_url(spec, name));
            let (address, credentials) = (pods::address(pod, CLIENT_PORT)?, credentials.clone());
            Some((name.clone(), Endpoint { host, url, address, credentials }))
        })
        .collect();
    let answers = futures::future::join_all(endpoints.values().map(probe)).await;
    let (mut probes, mut lists) = (BTreeMap::new(), Vec::new());
    for (name, (probe, list)) in endpoints.keys().zip(answers) {
        probes.insert(name.clone(), probe);
        lists.extend(list);
    }

    let mut view = interpret(spec, ledger, running, probes, lists);
    view.detail.endpoints = endpoints;
    compare::run(spec, ledger, running, &mut view).await;
    let is_asked = |pod: &Pod| annotations::is_ordered::<super::Etcd>(pod, DEFRAGMENT_ORDER);
    let asked = running.iter().filter(|(_, pod)| is_asked(pod));
    view.detail.to_defragment = asked.map(|(name, _)| name.clone()).collect();
    match trust {
        Ok(trust) => view.trust = trust,
        Err(why) => view.obstacle = Some(why),
    }
    view
}

async fn probe(endpoint: &Endpoint) -> (Probe, Option<MemberList>) {
    let ask = async |gateway: Gateway| {
        let mut status = gateway.status().await?;
        if status.leader.is_none() {
            let refusal = Error::Refused { code: UNAVAILABLE, message: "it has no leader".into() };
            return Ok((status, Err(refusal), None));
        }
        let read = if status.is_learner { Ok(()) } else { gateway.prove_quorum().await };
        if !proves_quorum(&read) || status.leader.as_ref() != Some(&status.header.member_id) {
            return Ok((status, read, None));
        }
        // Only after the read does its revision cover all that was committed.
        status = gateway.status().await?;
        Ok::<_, Error>(match gateway.members().await {
            Err(error) if error.wants_login() => (status, Err(error), None),
            list => (status, read, list.ok()),
        })
    };
    match async { ask(endpoint.connect()?).await }.await {
        Ok((status, read, list)) => (Ok((status, read)), list),
        Err(error) => (Err(error), None),
    }
}

/// etcd waits for the quorum before it looks at who asks.
fn proves_quorum(read: &Result<(), Error>) -> bool {
    read.as_ref().err().is_none_or(Error::wants_login)
}

/// `lists` come from members that claimed to lead and had just proved a quorum.
pub fn interpret(
    spec: &Spec,
    ledger: &Ledger,
    running: &ByName<Pod>,
    probes: BTreeMap<String, Probe>,
    lists: Vec<MemberList>,
) -> View {
    let mut view = View::default();
    // A Pod's address may have passed to a member of another cluster since the cache saw it.
    let is_ours = |list: &MemberList| match &ledger.cluster_id {
        Some(id) => *id == list.header.cluster_id,
        None => list.members.iter().any(|listed| {
            name_in(spec, &listed.peer_urls).is_some_and(|name| ledger.member(name).is_some())
        }),
    };
    if let Some(list) = lists.into_iter().find(is_ours) {
        let mut roster = Roster { cluster_id: list.header.cluster_id, ..Roster::default() };
        for listed in list.members {
            let Some(name) = name_in(spec, &listed.peer_urls) else {
                view.detail.strange_voters += usize::from(!listed.is_learner);
                roster.strangers.push(listed.peer_urls.join(","));
                continue;
            };
            if listed.id == list.header.member_id {
                roster.leader = Some(name.to_owned());
            }
            let (id, full) = (listed.id, !listed.is_learner);
            let seat = Seat { id, group: GROUP.into(), full, needed: true, leaving: false };
            roster.seats.insert(name.to_owned(), seat);
        }
        view.roster = Some(roster);
    }

    let mut alarms = BTreeSet::new();
    for (name, probe) in probes {
        let (status, read) = match probe {
            Ok(answer) => answer,
            Err(error) => {
                view.obstacle = view.obstacle.or_else(|| obstacle(spec, &error));
                view.refusals.extend(faults::in_error(&name, &error));
                let health = Health::Unproven(format!("port {CLIENT_PORT} of its pod: {error}"));
                view.members.insert(name, Reply { health, version: None });
                continue;
            }
        };
        let header = &status.header;
        let health = match &read {
            _ if ledger.cluster_id.as_ref().is_some_and(|id| *id != header.cluster_id) => {
                Health::Foreign(header.cluster_id.clone())
            }
            _ if view.seat(&name).is_some_and(|seat| seat.id != header.member_id) => {
                Health::Unproven("another member answers at its address".into())
            }
            Err(error) if !proves_quorum(&read) => Health::Unproven(error.to_string()),
            _ => Health::Healthy,
        };
        if !matches!(health, Health::Foreign(_)) {
            alarms.extend(status.errors.iter().filter_map(|error| alarm(error)));
            let in_read = || faults::in_error(&name, read.as_ref().err()?);
            view.refusals.extend(faults::in_status(&name, &status).or_else(in_read));
        }
        view.members.insert(name.clone(), Reply { health, version: Some(status.version.clone()) });
        view.detail.statuses.insert(name, status);
    }
    view.unserved = alarms.contains(CORRUPT).then(|| CORRUPT.into());
    view.alarms = alarms.into_iter().map(String::from).collect();
    add_positions(&mut view, ledger);
    faults::read_ends(&mut view, ledger, running);
    view
}

/// The database's position is its revision. A member's is its Raft index, which its start check can read from the log.
fn add_positions(view: &mut View, ledger: &Ledger) {
    let leader = view.roster.as_ref().and_then(|roster| roster.leader.as_ref());
    let Some(leader) = leader.and_then(|name| view.detail.statuses.get(name)) else { return };
    view.position = Some(Position::at(leader.header.revision));
    // The index also rises at rest, with each election and in 3.4 with each readiness probe.
    let has_moved = ledger.mark.as_ref().map(|mark| mark.position) != view.position;
    for member in &ledger.members {
        let Some(status) = view.detail.statuses.get(&member.name) else { continue };
        let found = Position::at(status.raft_applied_index);
        // One that has just started is still applying its log.
        let is_news = |mark: &Mark| has_moved && !found.is_behind(&mark.position);
        if view.is_healthy(&member.name) && member.mark.as_ref().is_none_or(is_news) {
            view.positions.insert(member.name.clone(), found);
        }
    }
}

/// The name of the member that has these URLs, if the operator could have given them out.
fn name_in<'a>(spec: &Spec, peer_urls: &'a [String]) -> Option<&'a str> {
    let [url] = peer_urls else { return None };
    let name = url.split_once("://")?.1.split_once('.')?.0;
    let random = name.strip_prefix(&spec.key.name)?.strip_prefix('-')?;
    let ours = random.len() == 10 && random.bytes().all(|byte| byte.is_ascii_hexdigit());
    (ours && *url == resources::peer_url(spec, name)).then_some(name)
}

fn alarm(error: &str) -> Option<&'static str> {
    if error.contains("NOSPACE") {
        Some(
            "NOSPACE: etcd refuses writes. Compact its history or raise ETCD_QUOTA_BACKEND_BYTES, then run etcdctl alarm disarm",
        )
    } else {
        error.contains("CORRUPT").then_some(CORRUPT)
    }
}

fn obstacle(spec: &Spec, error: &Error) -> Option<String> {
    let config = &spec.config;
    match error {
        Error::Http(http::Error::Setup(why)) => {
            Some(format!("Secret {}: {why}", config.operator_secret.as_ref()?))
        }
        // The gateway calls its own server, and presents the server's certificate to it.
        Error::Refused { code: UNAVAILABLE, message } if !message.starts_with("etcdserver:") => {
            Some(format!(
                "etcd refuses its own certificate: server.crt in Secret {} must allow clientAuth as well as serverAuth, and be signed by server-ca.crt",
                config.server_secret.as_ref()?
            ))
        }
        _ => None,
    }
}

/// etcd rereads its certificates, but its authorities only when it starts.
async fn trust(secrets: &Referenced<Secret>, spec: &Spec) -> Result<Option<String>, String> {
    let mut authorities = Vec::new();
    for (side, secret) in resources::tls_secrets(spec) {
        let [authority, ..] = read(secrets, spec, secret, side).await?;
        authorities.push(String::from_utf8_lossy(&authority).into_owned());
    }
    Ok((!authorities.is_empty()).then(|| text::checksum(&authorities)))
}

async fn credentials(
    secrets: &Referenced<Secret>,
    spec: &Spec,
) -> Result<Option<Arc<Credentials>>, String> {
    let Some(secret) = &spec.config.operator_secret else { return Ok(None) };
    let [authority, certificate, key] = read(secrets, spec, secret, "etcd-client").await?;
    Ok(Some(Arc::new(Credentials { authority, identity: [certificate, key].join(&b'\n') })))
}

/// The authority, the certificate and the key.
async fn read(
    secrets: &Referenced<Secret>,
    spec: &Spec,
    name: &str,
    stem: &str,
) -> Result<[Vec<u8>; 3], String> {
    let secret = secrets.get(&spec.key, name).await.map_err(|failure| failure.to_string())?;
    let secret =
        secret.ok_or_else(|| format!("Secret {name}, which spec.TLS names, does not exist"))?;
    let take = |ending: &str| {
        let key = format!("{stem}{ending}");
        secret
            .data
            .as_ref()
            .and_then(|data| data.get(&key))
            .map(|bytes| bytes.0.clone())
            .ok_or_else(|| format!("Secret {name} lacks the key {key}"))
    };
    Ok([take("-ca.crt")?, take(".crt")?, take(".key")?])
}
