//! The operator, its watches, and the steps of a pass.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{bail, ensure};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::core::PartialObjectMeta;
use kube::core::object::HasStatus;
use operator_core::backup::{self, Jobs};
use operator_core::pods::{self, OwnImage};
use operator_core::{
    Cache, Context, Explanation, Failure, Gauges, Key, Operator, Outcome, Queue, Reconciler,
    Referenced, Subject, Target, Verdict, lock,
};

use crate::arangodb::{self, ArangoDb};
use crate::engine::Engine;
use crate::etcd::{self, Etcd};
use crate::observe::{self, Observed};
use crate::plan::{self, AT_REST, Pass, SOON};
use crate::settings::Settings;
use crate::{apply, explain, launcher, status};

/// What the operator's image does inside a database's Pods and Jobs.
#[derive(clap::Subcommand, Debug)]
#[command(about = None, long_about = None)]
pub enum Command {
    /// Copies this program into a member's Pod
    #[command(hide = true)]
    InstallLauncher,
    /// Gives an ArangoDB member its ID, or checks its volume, and then starts it
    #[command(hide = true)]
    ArangodbIdentify(arangodb::Identify),
    /// Serves an ArangoDB member's metrics
    #[command(hide = true)]
    ArangodbExporter(arangodb::Exporter),
    #[command(flatten)]
    Etcd(etcd::Command),
    #[command(flatten)]
    Backup(backup::Command),
}

/// The operator.
pub struct DbInspector {
    pub(crate) settings: Arc<Settings>,
    /// By kind.
    durations: BTreeMap<String, Gauges<1>>,
}

impl Operator for DbInspector {
    const NAME: &str = "db-inspector";
    const ABOUT: &str = env!("CARGO_PKG_DESCRIPTION");
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Flags = Settings;
    type Command = Command;

    fn new(cx: &Context, mut settings: Settings) -> anyhow::Result<Self> {
        ensure!(
            cx.flags().operator_image.is_some(),
            "--operator-image must be set: it runs beside the databases"
        );
        settings.own_image = OwnImage::of(cx.flags());
        settings.cluster_domain = cx.flags().cluster_domain.clone();
        settings.own_namespace = cx.own_namespace().into();
        let help = "Seconds that the last inspection of a database took";
        let mut durations = BTreeMap::new();
        for kind in [kind::<ArangoDb>(), kind::<Etcd>()] {
            let gauges = [("inspect_deployment_duration", help)];
            durations.insert(kind.clone(), Gauges::register_for_kind(cx, &kind, gauges)?);
        }
        Ok(Self { settings: Arc::new(settings), durations })
    }

    async fn run(&self, cx: Context) -> anyhow::Result<()> {
        let queues = [ArangoDb::SPELLINGS[0], Etcd::SPELLINGS[0]].map(|name| Queue::new(&cx, name));
        let caches = Caches::watch(&cx, &self.settings, &queues);
        futures::join!(
            self.serve::<ArangoDb>(&cx, &caches, &queues[0]),
            self.serve::<Etcd>(&cx, &caches, &queues[1]),
        );
        Ok(())
    }

    async fn explain(&self, cx: Context, target: Target) -> anyhow::Result<Explanation> {
        if self.is_meant::<ArangoDb>(&cx, &target).await? {
            explain::explain::<ArangoDb>(self, &cx, &target.key()).await
        } else if self.is_meant::<Etcd>(&cx, &target).await? {
            explain::explain::<Etcd>(self, &cx, &target.key()).await
        } else {
            bail!("{} is no ArangoDeployment or EtcdCluster that is served", target.key())
        }
    }

    fn crds() -> Vec<CustomResourceDefinition> {
        vec![arangodb::crd(), etcd::crd()]
    }

    async fn command(command: Command) -> anyhow::Result<()> {
        match command {
            Command::InstallLauncher => launcher::install(),
            Command::ArangodbIdentify(identify) => identify.run().await,
            Command::ArangodbExporter(exporter) => exporter.run().await,
            Command::Etcd(command) => command.run().await,
            Command::Backup(command) => command.run().await,
        }
    }
}

impl DbInspector {
    fn serves<E: Engine>(&self) -> bool {
        self.settings.databases.iter().any(|name| E::SPELLINGS.contains(&name.as_str()))
    }

    async fn serve<E: Engine>(&self, cx: &Context, caches: &Caches, queue: &Queue) {
        if self.serves::<E>() {
            let (resources, controller) = Controller::<E>::watch(self, cx, caches, queue);
            queue.run(resources, controller).await;
        }
    }

    async fn is_meant<E: Engine>(&self, cx: &Context, target: &Target) -> anyhow::Result<bool> {
        let api = cx.api::<E::Resource>(&target.namespace);
        Ok(self.serves::<E>()
            && target.may_be(E::SPELLINGS)
            && api.get_metadata_opt(&target.name).await?.is_some())
    }
}

fn kind<E: Engine>() -> String {
    <E::Resource as kube::Resource>::kind(&()).into_owned()
}

/// What all kinds of database watch. Each object is held once.
#[derive(Clone)]
pub struct Caches {
    pub pods: Cache<Pod>,
    pub claims: Cache<PersistentVolumeClaim>,
    pub services: Cache<Service>,
    pub budgets: Cache<PodDisruptionBudget>,
    pub policies: Cache<NetworkPolicy>,
    pub secrets: Referenced<Secret>,
    pub cordoned_nodes: Cache<()>,
    pub jobs: Jobs,
}

impl Caches {
    pub fn watch(cx: &Context, settings: &Settings, queues: &[Queue; 2]) -> Self {
        let [one, other] = queues;
        let pods = cx.watch::<Pod>().ours().project(pods::lean);
        let nodes = cx.watch::<PartialObjectMeta<Node>>().fields("spec.unschedulable=true");
        Self {
            pods: pods.wakes_owner(one).wakes_owner(other).start(),
            claims: cx.watch().ours().wakes_owner(one).wakes_owner(other).start(),
            services: cx.watch().ours().wakes_owner(one).wakes_owner(other).start(),
            budgets: cx.watch().ours().wakes_owner(one).wakes_owner(other).start(),
            policies: cx.watch().ours().wakes_owner(one).wakes_owner(other).start(),
            secrets: Referenced::watch(cx, queues.clone()),
            cordoned_nodes: settings.nodes.start(nodes.project(|_| Some(()))),
            jobs: Jobs::watch(cx, &[one, other]),
        }
    }
}

pub struct Controller<E: Engine> {
    pub cx: Context,
    pub settings: Arc<Settings>,
    pub caches: Caches,
    pub resources: Cache<E::Resource>,
    durations: Gauges<1>,
    patient: Mutex<BTreeSet<Key>>,
}

impl<E: Engine> Controller<E> {
    pub fn watch(
        inspector: &DbInspector,
        cx: &Context,
        caches: &Caches,
        queue: &Queue,
    ) -> (Cache<E::Resource>, Self) {
        let resources = cx.watch_custom::<E::Resource>().drives(queue).start();
        let controller = Self {
            resources: resources.clone(),
            cx: cx.clone(),
            settings: inspector.settings.clone(),
            caches: Caches { secrets: caches.secrets.for_kind(E::SPELLINGS[0]), ..caches.clone() },
            durations: inspector.durations[&kind::<E>()].clone(),
            patient: Mutex::default(),
        };
        (resources, controller)
    }

    /// The resources whose next pass waits for the database, even while a Pod is missing.
    pub fn patient(&self) -> MutexGuard<'_, BTreeSet<Key>> {
        lock(&self.patient)
    }
}

// No watch sees inside a database, so no failure may put off the next look for long.
impl<E: Engine> Reconciler for Controller<E> {
    type Object = E::Resource;
    type Observed = Observed<E>;
    type Plan = Pass<E::Call>;

    async fn observe(&self, subject: &Subject<E::Resource>) -> Result<Observed<E>, Failure> {
        let may_hurry = !self.patient().remove(subject.key());
        let observed = observe::observe(self, &subject.get(), may_hurry).await;
        observed.map_err(|failure| failure.recheck(AT_REST))
    }

    fn plan(
        resource: &E::Resource,
        observed: &Observed<E>,
        now: Timestamp,
    ) -> Result<Self::Plan, Failure> {
        Ok(plan::plan(resource, observed, now))
    }

    async fn apply(
        &self,
        subject: &Subject<E::Resource>,
        observed: &Observed<E>,
        pass: Self::Plan,
    ) -> Result<Outcome, Failure> {
        let result = apply::apply(self, subject, observed, pass).await;
        // A Pod that cannot be made must not keep the database from being inspected.
        if observed.hurried && result.as_ref().is_err_and(|failure| !failure.is_conflict()) {
            self.patient().insert(subject.key().clone());
            return result.map_err(|failure| failure.recheck(SOON));
        }
        result.map(|outcome| outcome.recheck(AT_REST)).map_err(|failure| failure.recheck(AT_REST))
    }

    async fn report(
        &self,
        subject: &Subject<E::Resource>,
        observed: Option<&Observed<E>>,
        verdict: &Verdict,
    ) -> Result<bool, Failure> {
        if let Some(observed) = observed {
            // It knows nothing of the database, and a whole pass follows at once.
            if observed.hurried {
                return Ok(false);
            }
            let seconds = observed.started.elapsed().as_secs_f64();
            self.durations.set(subject.key(), [Some(seconds)]);
        }
        status::report(subject, observed, verdict).await
    }

    fn conditions(resource: &E::Resource) -> Vec<Condition> {
        std::mem::take(E::conditions(&mut resource.status().cloned().unwrap_or_default()))
    }

    fn forget(&self, key: &Key) {
        self.durations.forget(key);
        self.patient().remove(key);
        self.caches.secrets.forget(key);
    }
}
