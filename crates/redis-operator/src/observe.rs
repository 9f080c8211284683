//! Reads the pods, the servers and the route into the planner's view.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Service};
use kube::{Resource, ResourceExt};
use operator_core::refusal::Refusal;
use operator_core::{Key, Owner, lock, mark, pods};
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, timeout};

use crate::annotations;
use crate::api::{Marked, Redis, Topology};
use crate::config::Stored;
use crate::controller::{World, pod_of_name, topology};
use crate::links::{Endpoint, Session, State};
use crate::objects::damage;
use crate::plan::{Contact, Member, NodeState, Route, STALE_ROUTES, Server, Trouble, View};
use crate::redis::{Error, Unreached};
use crate::settings::Settings;
use crate::{names, refusals, spec};

/// A new link has its first result by then, unless its server is stalled.
const FIRST_DIAL: Duration = Duration::from_millis(1200);

pub struct Observed {
    pub view: View,
    /// The connections on which the view was read, by pod. Orders go out on no others.
    pub sessions: BTreeMap<String, Arc<Session>>,
    pub pods: Vec<Arc<Pod>>,
    pub service: Option<Arc<Service>>,
    pub claims: Vec<Arc<PersistentVolumeClaim>>,
    /// Nothing while the StatefulSet, which stores them, is missing.
    pub settings: Option<Settings>,
}

pub async fn observe(world: &World, redis: &Redis) -> Option<Observed> {
    let key = Key::of(redis);
    let child = key.sibling(names::child(&key.name));
    let (set, record) = (world.sets.get(&child), topology(redis).cloned());
    if redis.metadata.deletion_timestamp.is_some() || set.is_none() && record.is_none() {
        return None;
    }
    let access = world.access(redis, world.secrets.get(&child).as_deref())?;
    let settings = set.as_deref().and_then(stored).map(|stored| Settings::new(&access, &stored));
    let pods = world.pods_of(&key);
    let endpoints = pods.iter().filter_map(|pod| {
        Some(Endpoint {
            pod: pod.name_any(),
            uid: pod.uid()?,
            address: pods::address(pod, names::PORT)?,
        })
    });
    let mut links = world.links.keep(&key, endpoints.collect(), &access);
    let (mut policy, claims) = (spec::policy(redis), world.claims_of(&key));
    // A StatefulSet cannot be given volumes later, whatever the spec has come to say.
    let has_volumes = set.as_deref().map_or(!claims.is_empty(), is_persistent);
    policy.cache |= !has_volumes;
    let probes = pods
        .iter()
        .map(|pod| probe(pod, links.remove(&pod.name_any()), settings.as_ref(), policy.cache));
    let probes = join_all(probes.collect::<Vec<_>>()).await;

    let (mut members, mut sessions) = (Vec::new(), BTreeMap::new());
    for (pod, Probed { contact, session, refusal }) in pods.iter().zip(probes) {
        sessions.extend(session.map(|session| (pod.name_any(), session)));
        members.push(Member { refusal, ..member(world, pod, set.as_deref(), contact) });
    }
    let service = world.services.get(&key.sibling(names::master_service(&key.name)));
    let processes = || record.iter().flat_map(Topology::processes);
    let ended =
        processes().map(|it| it.uid.clone()).filter(|uid| lock(&world.ended).contains_key(uid));
    let nodes = processes().filter_map(|it| Some((it.node.clone(), node_state(world, &it.node)?)));
    let orders = [names::FORCE_PROMOTE, names::SWITCHOVER].into_iter();
    let claim_mark = newest_mark(&claims);
    let stored_mark = redis.status.as_ref().and_then(|status| status.mark.clone());
    let view = View {
        name: key.name.clone(),
        uid: redis.uid().unwrap_or_default(),
        clock: world.started.elapsed(),
        policy,
        has_volumes,
        mark: stored_mark.or_else(|| claim_mark.clone().filter(|_| record.is_none())),
        claim_mark,
        acceptance: annotations::get(redis, &mark::order(names::OPERATOR)).cloned(),
        provisioned: set.as_deref().and_then(provisioned).unwrap_or(redis.spec.replicas),
        pods: members,
        route: service.as_deref().map(|service| route(&key, service)),
        stamp: stamp(world, &key),
        source: source(world, redis),
        ended: ended.collect(),
        nodes: nodes.collect(),
        orders: orders.filter_map(|it| Some((it, annotations::get(redis, it)?.clone()))).collect(),
        memory: lock(&world.memories).get(&key).cloned().unwrap_or_default(),
        record,
    };
    Some(Observed { view, sessions, pods, service, claims, settings })
}

#[derive(Default)]
struct Probed {
    contact: Contact,
    session: Option<Arc<Session>>,
    refusal: Option<Refusal>,
}

async fn probe(
    pod: &Pod,
    link: Option<Receiver<State>>,
    settings: Option<&Settings>,
    is_cache: bool,
) -> Probed {
    let Some((mut link, address)) = link.zip(pods::address(pod, names::PORT)) else {
        return Probed::default();
    };
    let name = pod.name_any();
    let fails = |why: Unreached, lasting| Probed {
        contact: Contact::Fails { trouble: why.trouble, lasting },
        session: None,
        refusal: refusals::of_unreached(&name, &why),
    };
    // Whether or not it ends in time, the state is read next.
    let _ =
        timeout(FIRST_DIAL, link.wait_for(|state| !matches!(state, State::Dialling))).await.is_ok();
    let state = link.borrow().clone();
    let session = match state {
        State::Open(session) => session,
        State::Down { why, since } => return fails(why, since.elapsed()),
        State::Dialling => return fails(Trouble::Stalled.into(), Duration::ZERO),
    };
    match ask(&name, address.ip(), &session, settings, is_cache).await {
        Ok((server, refusal)) => {
            Probed { contact: Contact::Answers(Box::new(server)), session: Some(session), refusal }
        }
        Err(_) => {
            // A new connection finds out whether it is dead, silent or busy.
            session.connection.close();
            fails(Trouble::Stalled.into(), Duration::ZERO)
        }
    }
}

async fn ask(
    pod: &str,
    ip: IpAddr,
    session: &Session,
    settings: Option<&Settings>,
    is_cache: bool,
) -> Result<(Server, Option<Refusal>), Error> {
    let (asked, connection) = (Instant::now(), &session.connection);
    let info = connection.info().await?;
    let mut quorum = None;
    if info.is_master() {
        let value = connection.config_get("min-replicas-to-write").await?;
        quorum = value.and_then(|value| value.parse().ok());
    }
    let mut checkpoint = None;
    if !is_cache && info.has_functions() && !info.loading {
        checkpoint = connection.checkpoint().await?;
    }
    let (draining, before) = {
        let notes = lock(&session.notes);
        (notes.draining, notes.info.clone().map(|(_, info)| info))
    };
    let draining = match draining {
        Some(known) => known,
        None => connection.is_draining().await?,
    };
    lock(&session.notes).draining = Some(draining);
    let refusal = refusals::of_server(pod, session, &info, before.as_ref()).await?;

    let mut notes = lock(&session.notes);
    notes.info = Some((asked, info.clone()));
    let errors = info.readonly_errors;
    let (opened, errors_then) = *notes.first.get_or_insert((asked, errors));
    let server = Server {
        session: session.id,
        ip,
        quorum,
        checkpoint,
        draining,
        tuned: settings.is_none_or(|settings| !settings.are_due(&notes, &info)),
        misdialled: settings.is_some_and(|it| it.are_on(&notes, &info) && it.is_misdialled(&info)),
        has_stale_clients: notes.evicted_at != Some(errors),
        found_refusing: opened.elapsed() < STALE_ROUTES && errors > errors_then,
        info,
    };
    Ok((server, refusal))
}

fn is_persistent(set: &StatefulSet) -> bool {
    set.spec.iter().flat_map(|spec| spec.volume_claim_templates.iter().flatten()).next().is_some()
}

fn newest_mark(claims: &[Arc<PersistentVolumeClaim>]) -> Option<Marked> {
    let copies = claims.iter().filter_map(|claim| claim.annotations().get(names::MARK));
    let marks = copies.filter_map(|text| serde_json::from_str::<Marked>(text).ok());
    marks.max_by_key(|marked| (marked.mark.time.0, marked.mark.position.index))
}

fn member(world: &World, pod: &Pod, set: Option<&StatefulSet>, contact: Contact) -> Member {
    let node = pod.spec.as_ref().and_then(|spec| spec.node_name.clone()).unwrap_or_default();
    let damage = damage::of(pod);
    // Until its controller has seen a new template, a deleted pod would return from the old one.
    let current = set.filter(|set| {
        set.status.as_ref().and_then(|it| it.observed_generation) == set.metadata.generation
    });
    Member {
        name: pod.name_any(),
        ordinal: pods::ordinal(&pod.name_any()).unwrap_or_default(),
        uid: pod.uid().unwrap_or_default(),
        role: pod.labels().get(names::ROLE).cloned(),
        ready: pods::is_ready(pod),
        terminating: pod.metadata.deletion_timestamp.is_some(),
        cordoned: world.nodes.get(&Key::new("", &node)).is_some_and(|node| node.cordoned),
        outdated: current.is_some_and(|set| is_outdated(pod, set)),
        stopped: !is_running(pod),
        damaged: damage.is_some(),
        fault: damage.or_else(|| pods::fault(pod)),
        disposable: set.is_some_and(is_persistent) || !has_run(pod),
        refusal: None,
        node,
        contact,
    }
}

/// The address of the pod that has loaded `spec.restore`.
fn source(world: &World, redis: &Redis) -> Option<IpAddr> {
    let pods = world.jobs.own_pods(&Owner::new(&world.cx, redis), &Key::of(redis), names::RESTORE);
    let pod = pods.into_iter().find(|pod| pods::is_ready(pod))?;
    Some(pods::address(&pod, names::PORT)?.ip())
}

fn node_state(world: &World, name: &str) -> Option<NodeState> {
    match world.nodes.get(&Key::new("", name)) {
        Some(node) => node.ready.then_some(NodeState::Ready),
        None => world.nodes.is_synced().then_some(NodeState::Deleted),
    }
}

/// The selector that sends the master Service to this pod and no other, whatever its role label says.
pub fn master_selector(key: &Key, pod: &str) -> BTreeMap<String, String> {
    let mut selector = names::selector(&key.name);
    selector.insert(names::POD_NAME.into(), pod.into());
    selector
}

fn route(key: &Key, service: &Service) -> Route {
    let selector = service.spec.as_ref().and_then(|spec| spec.selector.as_ref());
    let pod = selector
        .and_then(|it| it.get(names::POD_NAME).filter(|pod| *it == master_selector(key, pod)));
    Route { pod: pod.cloned().unwrap_or_default(), epoch: epoch(service) }
}

/// The pod whose volume served the master last.
pub fn stamp(world: &World, key: &Key) -> Option<Route> {
    let claims = world.claims_of(key);
    let last =
        claims.iter().filter(|claim| epoch(&***claim) > 0).max_by_key(|claim| epoch(&***claim))?;
    Some(Route { pod: pod_of_name(key, &last.name_any())?, epoch: epoch(&**last) })
}

pub fn epoch(object: &impl Resource) -> u64 {
    let epoch = object.annotations().get(names::EPOCH).and_then(|epoch| epoch.parse::<u32>().ok());
    epoch.map_or(0, u64::from)
}

pub fn stored(set: &StatefulSet) -> Option<Stored> {
    serde_json::from_str(set.annotations().get(names::CONFIG)?).ok()
}

pub fn provisioned(set: &StatefulSet) -> Option<u32> {
    set.spec.as_ref()?.replicas?.try_into().ok()
}

pub fn is_outdated(pod: &Pod, set: &StatefulSet) -> bool {
    let template =
        set.spec.as_ref().and_then(|spec| spec.template.metadata.as_ref()?.annotations.as_ref());
    pod.annotations().get(names::REVISION) != template.and_then(|it| it.get(names::REVISION))
}

pub fn is_running(pod: &Pod) -> bool {
    let state = pods::container(pod, names::CONTAINER).and_then(|status| status.state.as_ref());
    state.is_some_and(|state| state.running.is_some())
}

pub fn has_run(pod: &Pod) -> bool {
    pods::container(pod, names::CONTAINER)
        .is_some_and(|it| it.container_id.is_some() || it.restart_count > 0)
}
