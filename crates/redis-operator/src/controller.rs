//! The watches, and the two queues that they feed.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Node, PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Resource, ResourceExt};
use operator_core::backup::{self, Jobs};
use operator_core::{
    Cache, Context, Explanation, Failure, Index, Key, NodeFlags, Operator, Outcome, Queue,
    Reconciler, Referenced, Subject, Target, Verdict, lock, pods,
};
use tokio::time::Instant;

use crate::access::Access;
use crate::api::{self, Redis};
use crate::links::Links;
use crate::metrics::Metrics;
use crate::objects::Objects;
use crate::observe::Observed;
use crate::plan::{self, Memory, Plan};
use crate::{apply, explain, names, observe, status};

/// Long enough for the planner to have noted that a pod has ended.
const ENDED_KEPT: Duration = Duration::from_mins(10);

pub struct RedisOperator {
    metrics: Metrics,
    nodes: NodeFlags,
}

impl Operator for RedisOperator {
    const NAME: &str = names::OPERATOR;
    const ABOUT: &str = env!("CARGO_PKG_DESCRIPTION");
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Flags = NodeFlags;
    type Command = backup::Command;

    fn new(cx: &Context, nodes: NodeFlags) -> anyhow::Result<Self> {
        Ok(Self { metrics: Metrics::register(cx)?, nodes })
    }

    async fn run(&self, cx: Context) -> anyhow::Result<()> {
        let (objects, replication) = (Queue::new(&cx, "redis"), Queue::new(&cx, "replication"));
        let links = Links::new(&cx, Some(replication.clone()));
        let world = World::watch(&cx, &objects, &replication, links, self.nodes);
        let failover = Replication { world: world.clone(), metrics: self.metrics.clone() };
        tokio::join!(
            objects.run(world.groups.clone(), Objects::new(world.clone(), self.metrics.clone())),
            replication.run(world.groups.clone(), failover),
        );
        Ok(())
    }

    async fn explain(&self, cx: Context, target: Target) -> anyhow::Result<Explanation> {
        anyhow::ensure!(target.may_be(&["redis"]), "the only kind is Redis");
        let idle = Queue::new(&cx, "redis");
        let world = World::watch(&cx, &idle, &idle, Links::new(&cx, None), self.nodes);
        let failover = Replication { world: world.clone(), metrics: self.metrics.clone() };
        let key = target.key();
        let replication = operator_core::dry_run(&cx, &failover, &world.groups, &key).await?;
        let objects = operator_core::dry_run(
            &cx,
            &Objects::new(world.clone(), self.metrics.clone()),
            &world.groups,
            &key,
        )
        .await?;
        Ok(explain::explain(&key, &replication, &objects))
    }

    async fn command(command: backup::Command) -> anyhow::Result<()> {
        command.run().await
    }

    fn crds() -> Vec<CustomResourceDefinition> {
        vec![api::crd()]
    }
}

/// What both queues see.
pub(crate) struct World {
    pub cx: Context,
    pub started: Instant,
    pub groups: Cache<Redis>,
    pub pods: Cache<Pod>,
    pub sets: Cache<StatefulSet>,
    pub services: Cache<Service>,
    pub secrets: Cache<Secret>,
    /// The user's passwords and certificates.
    pub referenced: Referenced<Secret>,
    pub config_maps: Cache<ConfigMap>,
    pub budgets: Cache<PodDisruptionBudget>,
    pub policies: Cache<NetworkPolicy>,
    pub jobs: Jobs,
    pub claims: Cache<PersistentVolumeClaim>,
    /// From a resource to its claims. Every poll needs them, and their names have no common start.
    claimed: Index,
    pub nodes: Cache<NodeFacts>,
    pub links: Links,
    /// UIDs of pods whose containers have ended for good. That shows only just before a pod is removed.
    pub ended: Arc<Mutex<BTreeMap<String, Instant>>>,
    pub memories: Mutex<HashMap<Key, Memory>>,
    /// By resource, with its UID.
    credentials: Mutex<HashMap<Key, (Option<String>, Access)>>,
}

pub(crate) struct NodeFacts {
    pub ready: bool,
    pub cordoned: bool,
}

impl World {
    fn watch(
        cx: &Context,
        objects: &Queue,
        replication: &Queue,
        links: Links,
        nodes: NodeFlags,
    ) -> Arc<Self> {
        fn group(child: &impl Resource) -> Option<String> {
            child.labels().get(names::GROUP).cloned()
        }
        let queue = objects.clone();
        let groups = cx.watch_custom::<Redis>().drives(objects).drives(replication);
        let groups = groups.on_change(move |key, old, new| {
            if old.and_then(topology) != new.and_then(topology) {
                queue.wake(key.clone());
            }
        });
        let ended = Arc::<Mutex<BTreeMap<String, Instant>>>::default();
        let noted = ended.clone();
        let servers = format!("{}={}", names::COMPONENT.0, names::COMPONENT.1);
        let pods = cx.watch::<Pod>().ours().labels(&servers).project(pods::lean);
        let pods = pods.on_change(move |_, _, pod| {
            if let Some(uid) = pod.filter(|pod| has_ended(pod)).and_then(ResourceExt::uid) {
                let mut ended = lock(&noted);
                ended.retain(|_, noted| noted.elapsed() < ENDED_KEPT);
                ended.insert(uid, Instant::now());
            }
        });
        let claimed = Index::default();
        let index = claimed.clone();
        let claims = cx.watch::<PersistentVolumeClaim>().ours().on_change(move |key, _, claim| {
            index.set(key, claim.and_then(group).map(|name| key.sibling(name)));
        });
        Arc::new(Self {
            cx: cx.clone(),
            started: Instant::now(),
            groups: groups.start(),
            pods: pods.wakes(replication, group).wakes(objects, group).start(),
            sets: cx.watch().ours().wakes_owner(replication).wakes_owner(objects).start(),
            services: cx.watch().ours().wakes_owner(replication).wakes_owner(objects).start(),
            secrets: cx.watch().ours().wakes_owner(replication).wakes_owner(objects).start(),
            referenced: Referenced::watch(cx, [objects.clone(), replication.clone()]),
            config_maps: cx.watch().ours().wakes_owner(objects).start(),
            budgets: cx.watch().ours().wakes_owner(objects).start(),
            policies: cx.watch().ours().wakes_owner(objects).start(),
            jobs: Jobs::watch(cx, &[objects]),
            claims: claims.wakes(objects, group).start(),
            claimed,
            nodes: nodes.start(cx.watch::<Node>().project(|node| Some(node_facts(&node)))),
            links,
            ended,
            memories: Mutex::default(),
            credentials: Mutex::default(),
        })
    }

    /// The resource's pods, by ordinal.
    pub fn pods_of(&self, key: &Key) -> Vec<Arc<Pod>> {
        let mut found =
            self.pods.select_prefixed(&key.sibling(names::child(&key.name) + "-"), |pod| {
                pod.labels().get(names::GROUP) == Some(&key.name)
                    && pod_of_name(key, &pod.name_any()).is_some_and(|it| it == pod.name_any())
            });
        found.sort_by_key(|pod| pods::ordinal(&pod.name_any()));
        found
    }

    pub fn claims_of(&self, key: &Key) -> Vec<Arc<PersistentVolumeClaim>> {
        let claims = self.claimed.users(key).into_iter().filter_map(|it| self.claims.get(&it));
        // The index follows the cache, and what this returns may be deleted.
        claims.filter(|claim| claim.labels().get(names::GROUP) == Some(&key.name)).collect()
    }

    /// What `secret` holds. The servers know only the first seed, so memory outlasts an edit or a deletion.
    pub fn access(&self, redis: &Redis, secret: Option<&Secret>) -> Option<Access> {
        let (key, mut credentials) = (Key::of(redis), lock(&self.credentials));
        let known = credentials.get(&key).filter(|(uid, _)| *uid == redis.metadata.uid);
        let access = match (secret.and_then(Access::read), known) {
            (Some(stored), Some((_, known))) => Access { seed: known.seed.clone(), ..stored },
            (stored, known) => stored.or_else(|| known.map(|(_, known)| known.clone()))?,
        };
        credentials.insert(key, (redis.uid(), access.clone()));
        Some(access)
    }
}

/// The pod that a pod's or a claim's name ends in.
pub(crate) fn pod_of_name(key: &Key, name: &str) -> Option<String> {
    Some(names::pod(&key.name, pods::ordinal(name)?)).filter(|pod| name.ends_with(pod))
}

pub(crate) fn topology(redis: &Redis) -> Option<&api::Topology> {
    redis.status.as_ref()?.topology.as_ref()
}

/// The control plane also fails the pods of a lost node, but only the kubelet reports an exit.
fn has_ended(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let state = pods::container(pod, names::CONTAINER).and_then(|status| status.state.as_ref());
    matches!(phase, Some("Succeeded" | "Failed")) && state.is_some_and(|it| it.terminated.is_some())
}

fn node_facts(node: &Node) -> NodeFacts {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    NodeFacts {
        ready: conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True"),
        cordoned: node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true)),
    }
}

/// The queue that decides who is master.
pub(crate) struct Replication {
    pub world: Arc<World>,
    pub metrics: Metrics,
}

impl Reconciler for Replication {
    type Object = Redis;
    /// Nothing, while there are no credentials to reach a server with.
    type Observed = Option<Observed>;
    type Plan = Option<Plan>;

    async fn observe(&self, subject: &Subject<Redis>) -> Result<Self::Observed, Failure> {
        Ok(observe::observe(&self.world, &subject.get()).await)
    }

    fn plan(_: &Redis, observed: &Self::Observed, now: Timestamp) -> Result<Self::Plan, Failure> {
        Ok(observed.as_ref().map(|observed| plan::plan(&observed.view, now)))
    }

    async fn apply(
        &self,
        subject: &Subject<Redis>,
        observed: &Self::Observed,
        plan: Self::Plan,
    ) -> Result<Outcome, Failure> {
        match observed.as_ref().zip(plan) {
            Some((observed, plan)) => apply::apply(self, subject, observed, plan).await,
            None => Ok(Outcome::done("NoServers", "There is no server to look after").silent()),
        }
    }

    async fn report(
        &self,
        subject: &Subject<Redis>,
        observed: Option<&Self::Observed>,
        verdict: &Verdict,
    ) -> Result<bool, Failure> {
        let Some(Some(Observed { view, .. })) = observed else { return Ok(false) };
        let plan = plan::plan(view, Timestamp::now());
        // Writers would wait for this report too. The next one tells the same.
        if plan.prepares_promotion() && !verdict.failed() {
            return Ok(false);
        }
        self.metrics.observe(subject.key(), view, &plan.standing);
        status::report(subject, view, &plan.standing, verdict).await
    }

    fn forget(&self, key: &Key) {
        self.world.links.forget(key);
        lock(&self.world.memories).remove(key);
        lock(&self.world.credentials).remove(key);
        self.metrics.forget(key);
    }
}
