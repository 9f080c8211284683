//! Reads what an `import` command needs of a namespace, and finds objects in it.

use std::collections::BTreeMap;
use std::fmt::Debug;

use anyhow::{Context, Result};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{
    ConfigMap, PersistentVolumeClaim, PodTemplateSpec, Secret, Service,
};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::core::{PartialObjectMeta, Selector, SelectorExt};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

/// An object has at most 1.5 MiB, so a page stays within the client's limit on a reply.
const PAGE: u32 = 10;

/// Labels or annotations.
pub type Labels = BTreeMap<String, String>;

/// The objects of one namespace.
#[derive(Default)]
pub struct Objects {
    /// The namespace's name.
    pub namespace: String,
    /// Its StatefulSets.
    pub sets: Vec<StatefulSet>,
    /// Its Deployments.
    pub deployments: Vec<Deployment>,
    /// Its Services.
    pub services: Vec<Service>,
    /// Its ConfigMaps.
    pub config_maps: Vec<ConfigMap>,
    /// Its Secrets, without their data.
    pub secrets: Vec<PartialObjectMeta<Secret>>,
    /// Its claims.
    pub claims: Vec<PersistentVolumeClaim>,
    /// Its NetworkPolicies.
    pub policies: Vec<NetworkPolicy>,
    /// Its resources of the kind that the command prints. They are untyped, since the definition of the operator that
    /// ours replaces may admit what ours does not.
    pub resources: Vec<DynamicObject>,
}

async fn pages<K: Clone + DeserializeOwned + Debug>(api: Api<K>) -> kube::Result<Vec<K>> {
    let mut params = ListParams::default().limit(PAGE);
    let mut all = Vec::new();
    loop {
        let page = api.list(&params).await?;
        all.extend(page.items);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(all);
        }
    }
}

async fn list<K>(client: &Client, namespace: &str) -> Result<Vec<K>>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    K: Clone + DeserializeOwned + Debug,
{
    let listed = pages(Api::<K>::namespaced(client.clone(), namespace)).await;
    listed.with_context(|| format!("cannot list {}", K::plural(&())))
}

/// A namespace's objects of any kind. There are none if the kind's definition is not installed.
pub async fn list_resources(
    client: &Client,
    namespace: &str,
    kind: &ApiResource,
) -> Result<Vec<DynamicObject>> {
    match pages(Api::namespaced_with(client.clone(), namespace, kind)).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
        listed => listed.with_context(|| format!("cannot list {} resources", kind.kind)),
    }
}

/// The object with this name.
pub fn named<'a, K: Resource>(objects: &'a [K], name: &str) -> Option<&'a K> {
    objects.iter().find(|object| object.meta().name.as_deref() == Some(name))
}

/// Whether the selector picks an object with these labels.
pub fn matches(selector: &LabelSelector, labels: &Labels) -> bool {
    Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels))
}

/// The labels that a template gives its pods.
pub fn labels_of(template: &PodTemplateSpec) -> Labels {
    template.metadata.as_ref().and_then(|metadata| metadata.labels.clone()).unwrap_or_default()
}

/// Whether the Service has no address of its own.
pub fn is_headless(service: &Service) -> bool {
    service.spec.as_ref().is_some_and(|spec| spec.cluster_ip.as_deref() == Some("None"))
}

/// The Helm release that an object was installed by.
pub fn release(object: &impl Resource) -> Option<&String> {
    let instance = object.labels().get("app.kubernetes.io/instance");
    let of_chart = instance.filter(|_| object.labels().contains_key("helm.sh/chart"));
    object.annotations().get("meta.helm.sh/release-name").or(of_chart)
}

impl Objects {
    /// Lists a namespace, by default the pod's or the kubeconfig's. `K` is the kind that the command prints.
    pub async fn read<K>(client: &Client, namespace: Option<String>) -> Result<Self>
    where
        K: Resource<DynamicType = ()>,
    {
        let namespace = namespace.unwrap_or_else(|| client.default_namespace().into());
        Ok(Self {
            resources: list_resources(client, &namespace, &ApiResource::erase::<K>(&())).await?,
            sets: list(client, &namespace).await?,
            deployments: list(client, &namespace).await?,
            services: list(client, &namespace).await?,
            config_maps: list(client, &namespace).await?,
            // The API server is asked for metadata only, so no password reaches this program.
            secrets: list(client, &namespace).await?,
            claims: list(client, &namespace).await?,
            policies: list(client, &namespace).await?,
            namespace,
        })
    }

    /// The value of a ConfigMap's key.
    pub fn config_map_value(&self, name: &str, key: &str) -> Option<String> {
        named(&self.config_maps, name)?.data.as_ref()?.get(key).cloned()
    }

    /// The Services that select pods with these labels. A Service may also ask for the labels `later`, which a pod gets
    /// only once it runs, such as the one that marks a leader.
    pub fn services_of(&self, labels: &Labels, later: &[&str]) -> Vec<&Service> {
        let selects = |service: &&Service| {
            let selector = service.spec.iter().flat_map(|spec| &spec.selector).flatten();
            let mut wanted = selector.filter(|(key, _)| !later.contains(&key.as_str())).peekable();
            wanted.peek().is_some() && wanted.all(|(key, value)| labels.get(key) == Some(value))
        };
        self.services.iter().filter(selects).collect()
    }

    /// The kind and name of a workload, Service, ConfigMap, Secret or NetworkPolicy that has one of these names.
    pub fn taken(&self, names: &[String]) -> Option<String> {
        fn find<K: Resource<DynamicType = ()>>(objects: &[K], names: &[String]) -> Option<String> {
            let name = names.iter().find(|name| named(objects, name).is_some())?;
            Some(format!("{} {name}", K::kind(&())))
        }
        find(&self.sets, names)
            .or_else(|| find(&self.deployments, names))
            .or_else(|| find(&self.services, names))
            .or_else(|| find(&self.config_maps, names))
            .or_else(|| find(&self.secrets, names))
            .or_else(|| find(&self.policies, names))
    }
}
