//! Reads a resource's Pods, claims and Services from the caches and the API server, and asks its database for its state.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Resource, ResourceExt};
use operator_core::{Doing, Failure, Key, Kind, Owner, text};
use serde_json::Value;

use super::observed::Observed;
use crate::client::Inspect;
use crate::context::{Caches, Context};
use crate::frontend::{FrontEnd, stored_record};
use crate::model::{ByName, Desired, Record, Spec, View, running_pods};
use crate::names::{IMAGE_PROBE, Labels, RESTORE_JOB};
use crate::resources::Builders;
use crate::resources::member::image_probe;

/// While the database has yet to answer, the Pod cache is checked for missing Pods this often.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Reads Kubernetes, and then asks the database.
///
/// A database that hangs must not delay putting back a deleted Pod. So when a Pod goes missing meanwhile,
/// `is_urgent` is shown what is known without the database. If it agrees, that is returned at once.
pub async fn observe<E: FrontEnd + Inspect + Builders>(
    context: &Context<E>,
    resource: &E::Resource,
    desired: Arc<Desired<E::Config>>,
    is_urgent: impl Fn(&Observed<E>) -> bool,
) -> Result<Observed<E>, Failure> {
    let mut observed = read_kubernetes(context, resource, &desired).await?;
    if desired.record.members.is_empty() && desired.metadata.deletion_timestamp.is_none() {
        let (cx, secrets) = (&context.cx, &context.caches.secrets);
        let owner = Owner::new(cx, resource);
        if let Some(view) = E::inspect_predecessor(cx, secrets, &owner, &desired).await? {
            return Ok(Observed { view, ..observed });
        }
    }
    let Desired { key, record, metadata, spec: Some(spec), .. } = &*desired else {
        return Ok(observed);
    };
    let Caches { pods, secrets, .. } = &context.caches;
    let has_members = !record.members.is_empty() && metadata.deletion_timestamp.is_none();
    let may_skip_database = has_members && !context.must_wait().contains(key);
    let has_probe = observed.pods.values().any(|pod| is_probe(pod));
    let probe = has_probe.then(|| observed.pods.get(&image_probe::<E>(spec).name_any())).flatten();
    let running = running_pods::<E>(key, record, &observed.pods);

    let discovered = async { E::probe_version(probe?).await };
    let view = async {
        if has_members || E::has_source(spec, record) {
            ask_database(context, spec, record, &running).await
        } else {
            View::default()
        }
    };
    let without_database = async {
        let mut known_missing = Vec::new();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let names = record.members.iter().map(|member| key.sibling(E::pod_name(key, member)));
            let missing: Vec<_> = names.filter(|name| pods.get(name).is_none()).collect();
            if missing.iter().any(|name| !known_missing.contains(name)) {
                // With no Pods to ask, this reads only the Secrets.
                let view = E::inspect(secrets, spec, record, &ByName::new()).await;
                let children = read_kubernetes(context, resource, &desired).await?;
                let partial = Observed { view, skipped_database: true, ..children };
                if is_urgent(&partial) {
                    return Ok(partial);
                }
            }
            known_missing = missing;
        }
    };
    let answers = tokio::select! {
        biased;
        answers = futures::future::join(discovered, view) => answers,
        partial = without_database, if may_skip_database => return partial,
    };
    (observed.discovered, observed.view) = answers;
    Ok(observed)
}

/// Asks the members in `running`, and during a live move those of its source too.
pub async fn ask_database<E: FrontEnd + Inspect>(
    context: &Context<E>,
    spec: &Spec<E::Config>,
    record: &Record,
    running: &ByName<Pod>,
) -> View<E::Detail> {
    let secrets = &context.caches.secrets;
    let mut view = E::inspect(secrets, spec, record, running).await;
    if E::has_source(spec, record) {
        E::inspect_source(&context.cx, secrets, spec, record, &mut view).await;
    }
    view
}

fn is_probe(pod: &Pod) -> bool {
    pod.labels().contains_key(IMAGE_PROBE)
}

/// Reads the resource's Pods, claims and Services. The database is not asked, so `view` in the result is empty.
async fn read_kubernetes<E: FrontEnd>(
    context: &Context<E>,
    resource: &E::Resource,
    desired: &Arc<Desired<E::Config>>,
) -> Result<Observed<E>, Failure> {
    let Context { cx, flags, caches, .. } = context;
    let Desired { key, record, spec, .. } = &**desired;
    let owner = Owner::new(cx, resource);
    let mut observed = Observed {
        flags: flags.clone(),
        random: text::random_token(16),
        started: Instant::now(),
        desired: desired.clone(),
        pods: by_name(caches.pods.select(&key.namespace, |pod| owner.owns(pod))),
        claims: by_name(caches.claims.select(&key.namespace, |claim| owner.owns(claim))),
        services: by_name(caches.services.select(&key.namespace, |service| owner.owns(service))),
        secrets: ByName::new(),
        restore_jobs: caches.jobs.jobs(&owner, key, RESTORE_JOB),
        restore_pods: caches.jobs.own_pods(&owner, key, RESTORE_JOB),
        cordoned: BTreeSet::new(),
        discovered: None,
        foreign: Vec::new(),
        view: View::default(),
        skipped_database: false,
    };

    let reader = Reader { cx, key, owner, labels: E::labels(key) };
    let deleted = resource.meta().deletion_timestamp.is_some();
    let is_new = record.members.is_empty() && spec.is_some();
    // Creating a database, or deleting its volumes, must not rest on a cache.
    if is_new || deleted {
        let selector: Vec<_> =
            reader.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let labelled = ListParams::default().labels(&selector.join(","));
        observed.pods.retain(|_, pod| is_probe(pod));
        observed.pods.extend(reader.list(labelled.clone(), &mut observed.foreign).await?);
        if deleted {
            observed.services = reader.list(labelled.clone(), &mut Vec::new()).await?;
            observed.secrets = reader.list(labelled, &mut Vec::new()).await?;
            let is_other = |other: &E::Resource| other.name_any() != key.name;
            for other in context.resources.select(&key.namespace, is_other) {
                let specs = [Some(E::spec_json(&other)), stored_record::<E>(&other).accepted_spec];
                observed
                    .secrets
                    .retain(|name, _| !specs.iter().flatten().any(|spec| mentions(spec, name)));
            }
        }
        // Claims are listed without a selector, because one that has lost its labels still holds data.
        observed.claims = reader.list(ListParams::default(), &mut observed.foreign).await?;
        return Ok(observed);
    }
    let Some(spec) = spec else { return Ok(observed) };

    for member in &record.members {
        let known = member.volume_uid.as_ref();

        reader.confirm(&mut observed.pods, E::pod_name(key, member), known).await?;
        if spec.claim_of(member).is_some() {
            reader.confirm(&mut observed.claims, E::claim_name(key, member), known).await?;
        }
    }
    for (member, pod) in &running_pods::<E>(key, record, &observed.pods) {
        let node = pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref());
        if node.is_some_and(|node| caches.cordoned_nodes.get(&Key::new("", node)).is_some()) {
            observed.cordoned.insert(member.clone());
        }
    }
    Ok(observed)
}

/// Whether any string in the spec equals `text`.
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

/// Reads a resource's objects from the API server, for decisions that a stale cache could get wrong.
struct Reader<'a> {
    cx: &'a operator_core::Context,
    key: &'a Key,
    owner: Owner,
    /// The labels that all of the database's objects have.
    labels: Labels,
}

impl Reader<'_> {
    /// Adds the object to `cached` if the cache lacks it and it exists after all.
    ///
    /// An object with the UID `known` is ours even if someone has removed our labels from it.
    async fn confirm<K: Kind>(
        &self,
        cached: &mut ByName<K>,
        name: String,
        known: Option<&String>,
    ) -> Result<(), Failure> {
        if cached.contains_key(&name) {
            return Ok(());
        }
        let live = self.cx.api::<K>(&self.key.namespace).get_opt(&name).await;
        if let Some(live) = live.doing(format!("read {} {name}", K::kind(&())))?
            && (self.owner.owns(&live) || live.meta().uid.as_ref() == known)
        {
            cached.insert(name, Arc::new(live));
        }
        Ok(())
    }

    /// Lists this resource's objects of one kind. Others that have the database's labels are added to `foreign`.
    async fn list<K: Kind>(
        &self,
        params: ListParams,
        foreign: &mut Vec<String>,
    ) -> Result<ByName<K>, Failure> {
        let api = self.cx.api::<K>(&self.key.namespace);
        let kind = K::kind(&());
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
