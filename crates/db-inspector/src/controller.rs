//! The watches, and the steps of a pass.

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, PersistentVolumeClaim, Pod, PodSpec, Secret, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::core::PartialObjectMeta;
use kube::core::object::HasStatus;
use operator_core::backup::Jobs;
use operator_core::{
    Cache, Context, Failure, Gauges, Key, Outcome, Queue, Reconciler, Referenced, Subject, Verdict,
};

use crate::engine::Engine;
use crate::observe::{self, Observed};
use crate::plan::{self, AT_REST, Pass, SOON};
use crate::{Inspector, Settings, apply, status};

/// What all kinds of database watch. Each object is held once.
#[derive(Clone)]
pub struct Caches {
    pub pods: Cache<Pod>,
    pub claims: Cache<PersistentVolumeClaim>,
    pub services: Cache<Service>,
    pub budgets: Cache<PodDisruptionBudget>,
    pub secrets: Referenced<Secret>,
    pub cordoned_nodes: Cache<()>,
    pub jobs: Jobs,
}

impl Caches {
    pub fn watch(cx: &Context, settings: &Settings, queues: &[Queue; 2]) -> Self {
        let [one, other] = queues;
        // Of a Pod's spec only the node is ever read.
        let lean = |pod: Pod| {
            let node_name = pod.spec.and_then(|spec| spec.node_name);
            Some(Pod { spec: Some(PodSpec { node_name, ..PodSpec::default() }), ..pod })
        };
        let pods = cx.watch::<Pod>().ours().project(lean);
        let nodes = cx.watch::<PartialObjectMeta<Node>>().fields("spec.unschedulable=true");
        Self {
            pods: pods.wakes_owner(one).wakes_owner(other).start(),
            claims: cx.watch().ours().wakes_owner(one).wakes_owner(other).start(),
            services: cx.watch().ours().wakes_owner(one).wakes_owner(other).start(),
            budgets: cx.watch().ours().wakes_owner(one).wakes_owner(other).start(),
            secrets: Referenced::watch(cx, queues.clone()),
            cordoned_nodes: settings.nodes.start(nodes.project(|_| Some(()))),
            jobs: Jobs::watch(cx, &[one, other]),
        }
    }
}

pub struct Controller<E> {
    pub cx: Context,
    pub settings: Arc<Settings>,
    pub caches: Caches,
    durations: Gauges<1>,
    patient: Mutex<BTreeSet<Key>>,
    engine: PhantomData<E>,
}

impl<E: Engine> Controller<E> {
    pub fn watch(
        inspector: &Inspector,
        cx: &Context,
        caches: &Caches,
        queue: &Queue,
    ) -> (Cache<E::Resource>, Self) {
        let controller = Self {
            cx: cx.clone(),
            settings: inspector.settings.clone(),
            caches: caches.clone(),
            durations: inspector.durations.clone(),
            patient: Mutex::default(),
            engine: PhantomData,
        };
        (cx.watch_custom::<E::Resource>().drives(queue).start(), controller)
    }

    /// The resources whose next pass waits for the database, even while a Pod is missing.
    pub fn patient(&self) -> MutexGuard<'_, BTreeSet<Key>> {
        self.patient.lock().unwrap_or_else(PoisonError::into_inner)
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
