//! Reads the caches, the API server and the database into one value.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret, Service};
use kube::api::ListParams;
use kube::core::object::HasStatus;
use kube::{Resource, ResourceExt};
use operator_core::{Doing, Failure, Key, Kind, Owner, text};
use serde_json::Value;

use crate::api::{IMAGE_PROBE, Ledger};
use crate::controller::{Caches, Controller};
use crate::engine::{Engine, Labels};
use crate::settings::Settings;
use crate::spec::{self, Resolved, Spec};
use crate::view::View;
use crate::{plan, resources};

/// While the database has yet to answer, missing Pods are looked for this often.
const GLANCE: Duration = Duration::from_millis(100);

pub type ByName<K> = BTreeMap<String, Arc<K>>;

pub struct Observed<E: Engine> {
    pub settings: Arc<Settings>,
    /// Hexadecimal digits, from which the planner makes names and tokens.
    pub random: String,
    pub started: Instant,
    pub resolved: Resolved<E::Config>,
    /// A member's Pod or claim that is absent here was absent from the API server, not only from a cache.
    pub pods: ByName<Pod>,
    pub claims: ByName<PersistentVolumeClaim>,
    pub services: ByName<Service>,
    /// The Secrets that the operator made for it, and that no other resource names. Sought only when the resource is deleted.
    pub secrets: ByName<Secret>,
    /// The members whose Pods are on cordoned nodes.
    pub cordoned: BTreeSet<String>,
    /// The version that the probe of the spec's image has just reported.
    pub discovered: Option<String>,
    /// Pods and claims of a database of this name that another operator made. Sought only before founding.
    pub foreign: Vec<String>,
    pub view: View<E::Detail>,
    /// The database's answer was not waited for, so the view holds only what the Secrets say.
    pub hurried: bool,
}

pub fn ledger_of<E: Engine>(resource: &E::Resource) -> Ledger {
    resource.status().map(E::ledger).unwrap_or_default()
}

/// The Pods that can be asked, by member name.
pub fn running<E: Engine>(key: &Key, ledger: &Ledger, pods: &ByName<Pod>) -> ByName<Pod> {
    let pods = ledger.members.iter().filter_map(|member| {
        let pod = pods.get(&E::pod_name(key, member))?;
        pod.metadata.deletion_timestamp.is_none().then(|| (member.name.clone(), pod.clone()))
    });
    pods.collect()
}

/// With `may_hurry`, it stops waiting for the database as soon as there is a Pod to heal.
pub async fn observe<E: Engine>(
    controller: &Controller<E>,
    resource: &E::Resource,
    may_hurry: bool,
) -> Result<Observed<E>, Failure> {
    let mut observed = survey(controller, resource).await?;
    let Some((spec, _)) = &observed.resolved.accepted else { return Ok(observed) };
    let ledger = ledger_of::<E>(resource);
    let has_members = !ledger.members.is_empty() && resource.meta().deletion_timestamp.is_none();
    let is_probe = |pod: &Arc<Pod>| pod.labels().contains_key(IMAGE_PROBE);
    let probe = (observed.pods.values().any(is_probe))
        .then(|| observed.pods.get(&resources::image_probe::<E>(spec).name_any()))
        .flatten();
    let running = running::<E>(&spec.key, &ledger, &observed.pods);

    let discovered = async { E::discover(probe?).await };
    let view = async {
        if !has_members {
            return View::default();
        }
        E::observe(&controller.caches.secrets, spec, &ledger, &running).await
    };
    let answers = tokio::select! {
        biased;
        answers = futures::future::join(discovered, view) => answers,
        hurried = until_a_pod_can_be_healed(controller, resource, spec, &ledger), if may_hurry && has_members => {
            return hurried;
        }
    };
    (observed.discovered, observed.view) = answers;
    Ok(observed)
}

async fn until_a_pod_can_be_healed<E: Engine>(
    controller: &Controller<E>,
    resource: &E::Resource,
    spec: &Spec<E::Config>,
    ledger: &Ledger,
) -> Result<Observed<E>, Failure> {
    let Caches { pods, secrets, .. } = &controller.caches;
    let mut judged = Vec::new();
    loop {
        tokio::time::sleep(GLANCE).await;
        let names = ledger.members.iter().map(|it| spec.key.sibling(E::pod_name(&spec.key, it)));
        let missing: Vec<_> = names.filter(|name| pods.get(name).is_none()).collect();
        if missing.iter().any(|name| !judged.contains(name)) {
            let view = E::observe(secrets, spec, ledger, &ByName::new()).await;
            let observed = Observed { view, hurried: true, ..survey(controller, resource).await? };
            if !plan::plan(resource, &observed, Timestamp::now()).effects.is_empty() {
                return Ok(observed);
            }
        }
        judged = missing;
    }
}

/// All that Kubernetes knows.
async fn survey<E: Engine>(
    controller: &Controller<E>,
    resource: &E::Resource,
) -> Result<Observed<E>, Failure> {
    let Controller { cx, settings, caches, .. } = controller;
    let (key, ledger) = (Key::of(resource), ledger_of::<E>(resource));
    let owner = Owner::new(cx, resource);
    let mut observed = Observed {
        settings: settings.clone(),
        random: text::random_token(16),
        started: Instant::now(),
        resolved: spec::resolve::<E>(&key, &E::orders(resource).spec, &ledger, settings),
        pods: by_name(caches.pods.select(&key.namespace, |pod| owner.owns(pod))),
        claims: by_name(caches.claims.select(&key.namespace, |claim| owner.owns(claim))),
        services: by_name(caches.services.select(&key.namespace, |service| owner.owns(service))),
        secrets: ByName::new(),
        cordoned: BTreeSet::new(),
        discovered: None,
        foreign: Vec::new(),
        view: View::default(),
        hurried: false,
    };
    let spec = observed.resolved.accepted.as_ref().map(|(spec, _)| spec);
    let is_probe = |pod: &Pod| pod.labels().contains_key(IMAGE_PROBE);
    let deleted = resource.meta().deletion_timestamp.is_some();
    let founding = ledger.members.is_empty() && spec.is_some();
    if founding || deleted {
        let labels = E::labels(&key);
        let selector: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let search = Search { cx, key: &key, owner: &owner, labels: &labels };
        let labelled = ListParams::default().labels(&selector.join(","));
        observed.pods.retain(|_, pod| is_probe(pod));
        observed.pods.extend(search.run(labelled.clone(), &mut observed.foreign).await?);
        if deleted {
            observed.services = search.run(labelled.clone(), &mut Vec::new()).await?;
            observed.secrets = search.run(labelled, &mut Vec::new()).await?;
            let is_other = |other: &E::Resource| other.name_any() != key.name;
            for other in controller.resources.select(&key.namespace, is_other) {
                let specs = [Some(E::orders(&other).spec), ledger_of::<E>(&other).accepted_spec];
                observed
                    .secrets
                    .retain(|name, _| !specs.iter().flatten().any(|it| mentions(it, name)));
            }
        }
        // A claim that has lost its labels still holds data.
        observed.claims = search.run(ListParams::default(), &mut observed.foreign).await?;
        return Ok(observed);
    }
    let Some(spec) = spec else { return Ok(observed) };

    for member in &ledger.members {
        let known = member.volume_uid.as_ref();
        let lookup = Lookup { cx, owner: &owner, known };
        lookup.confirm(&mut observed.pods, key.sibling(E::pod_name(&key, member))).await?;
        if spec.claim_of(member).is_some() {
            lookup.confirm(&mut observed.claims, key.sibling(E::claim_name(&key, member))).await?;
        }
    }
    for (member, pod) in &running::<E>(&key, &ledger, &observed.pods) {
        let node = pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref());
        if node.is_some_and(|node| caches.cordoned_nodes.get(&Key::new("", node)).is_some()) {
            observed.cordoned.insert(member.clone());
        }
    }
    Ok(observed)
}

/// Whether this is one of the texts in a spec.
fn mentions(spec: &Value, text: &str) -> bool {
    match spec {
        Value::Object(fields) => fields.values().any(|value| mentions(value, text)),
        Value::Array(items) => items.iter().any(|item| mentions(item, text)),
        other => other == text,
    }
}

fn by_name<K: Resource>(objects: Vec<Arc<K>>) -> ByName<K> {
    objects.into_iter().map(|object| (object.name_any(), object)).collect()
}

struct Lookup<'a> {
    cx: &'a operator_core::Context,
    owner: &'a Owner,
    /// The UID of an object that is ours even if someone has taken our marks off it.
    known: Option<&'a String>,
}

impl Lookup<'_> {
    async fn confirm<K: Kind>(&self, cached: &mut ByName<K>, key: Key) -> Result<(), Failure> {
        if cached.contains_key(&key.name) {
            return Ok(());
        }
        let live = self.cx.api::<K>(&key.namespace).get_opt(&key.name).await;
        if let Some(live) = live.doing(format!("read {} {}", K::kind(&()), key.name))?
            && (self.owner.owns(&live) || live.meta().uid.as_ref() == self.known)
        {
            cached.insert(key.name, Arc::new(live));
        }
        Ok(())
    }
}

struct Search<'a> {
    cx: &'a operator_core::Context,
    key: &'a Key,
    owner: &'a Owner,
    labels: &'a Labels,
}

impl Search<'_> {
    /// Lists live, returns what is ours, and adds what only bears the database's labels to `foreign`.
    async fn run<K: Kind>(
        &self,
        params: ListParams,
        foreign: &mut Vec<String>,
    ) -> Result<ByName<K>, Failure> {
        let (api, kind) = (self.cx.api::<K>(&self.key.namespace), K::kind(&()));
        let mut params = params.limit(100);
        let mut ours = ByName::new();
        loop {
            let page = api.list(&params).await.doing(format!("list {kind}s"))?;
            for object in page.items {
                let has = |(label, value)| object.labels().get(label) == Some(value);
                if self.owner.owns(&object) {
                    ours.insert(object.name_any(), Arc::new(object));
                } else if self.labels.iter().all(has) {
                    foreign.push(format!("{kind} {}", object.name_any()));
                }
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(ours);
            }
        }
    }
}
