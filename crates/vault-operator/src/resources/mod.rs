//! Builds the children of a resource.

mod pod;
#[cfg(test)]
mod tests;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use operator_core::{Failure, pods, text};
pub use pod::VOLUMES;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::config::Config;
use crate::names::{
    CLIENT_PORT, CLUSTER_PORT, CONFIG_KEY, DATA_VOLUME, METRICS_PORT, Names, ROLE, SOURCE, STORAGE,
};
use crate::observe::OwnImage;
use crate::spec::Spec;

/// The Secrets and keys that a pod's certificate files come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsMount {
    pub server_secret: String,
    pub server_keys: (&'static str, &'static str),
    pub client_secret: String,
    pub ca_key: &'static str,
    /// Whether the certificate covers each pod's own name.
    pub covers_pods: bool,
}

/// All that the children are built from.
#[derive(Clone, Debug)]
pub struct Blueprint {
    pub spec: Spec,
    pub config: Config,
    pub config_source: String,
    pub config_copy: String,
    pub tls: TlsMount,
    pub own_image: OwnImage,
    pub volume_size: String,
    pub storage_class: Option<String>,
    pub replicas: u32,
    /// The init attempt for which a new pod must set its data aside.
    pub set_aside: Option<String>,
}

impl Blueprint {
    /// Changes when the pods must be replaced. It covers what the user chose and not the template
    /// that is built from it, so that a new release of the operator replaces nothing.
    pub fn revision(&self) -> String {
        let tls = &self.tls;
        text::revision(&json!({
            "image": self.spec.image,
            "pod": self.spec.pod,
            "config": [self.config_copy, self.config.text],
            "tls": [tls.server_secret, tls.server_keys.0, tls.client_secret, tls.ca_key, tls.covers_pods],
        }))
    }

    pub fn config_map(&self) -> Result<ConfigMap, Failure> {
        build(json!({
            "metadata": {
                "name": self.config_copy,
                "labels": self.spec.names.labels(),
                "annotations": { SOURCE: self.config_source },
            },
            "data": { CONFIG_KEY: self.config.text },
        }))
    }

    pub fn workload(&self) -> Result<StatefulSet, Failure> {
        let names = &self.spec.names;
        build(json!({
            "metadata": {
                "name": names.name,
                "labels": names.labels(),
                "annotations": { pods::NO_RELOAD.0: pods::NO_RELOAD.1 },
            },
            "spec": {
                "replicas": self.replicas,
                "serviceName": names.with("internal"),
                "selector": { "matchLabels": names.selector() },
                // In order, the first pod would wait for a quorum that needs the second.
                "podManagementPolicy": "Parallel",
                "updateStrategy": { "type": "OnDelete" },
                "template": self.template(),
                "volumeClaimTemplates": [{
                    "metadata": {
                        "name": DATA_VOLUME,
                        "labels": names.selector(),
                        "annotations": { STORAGE: "raft" },
                    },
                    "spec": {
                        "accessModes": ["ReadWriteOnce"],
                        "storageClassName": self.storage_class,
                        "resources": { "requests": { "storage": self.volume_size } },
                    },
                }],
            },
        }))
    }

    /// A budget for one pod would only keep its node from being drained.
    pub fn budget(&self) -> Result<Option<PodDisruptionBudget>, Failure> {
        let names = &self.spec.names;
        let budget = json!({
            "metadata": { "name": names.name, "labels": names.labels() },
            "spec": {
                "maxUnavailable": 1,
                "unhealthyPodEvictionPolicy": "AlwaysAllow",
                "selector": { "matchLabels": names.selector() },
            },
        });
        (self.replicas > 1).then(|| build(budget)).transpose()
    }
}

/// Only the main Service has the metrics port, so that a monitor that selects by label scrapes once.
pub fn services(names: &Names) -> Result<Vec<Service>, Failure> {
    let port = |name: &str, port: u16| json!({ "name": name, "port": port, "targetPort": port });
    let (client, cluster) =
        (port("vault-client", CLIENT_PORT), port("vault-cluster", CLUSTER_PORT));
    let service = |name: String, spec: Value| {
        build(json!({ "metadata": { "name": name, "labels": names.labels() }, "spec": spec }))
    };
    let for_role = |role: &str| {
        let mut selector = names.selector();
        selector.insert(ROLE.into(), role.into());
        service(names.with(role), json!({ "selector": selector, "ports": [client] }))
    };
    let main = json!({
        "selector": names.selector(),
        "ports": [client, cluster, port("prometheus", METRICS_PORT)],
    });
    let internal = json!({
        "selector": names.selector(),
        "clusterIP": "None",
        "publishNotReadyAddresses": true,
        "ports": [client, cluster],
    });
    Ok(vec![
        service(names.with("internal"), internal)?,
        service(names.name.clone(), main)?,
        for_role("active")?,
        for_role("standby")?,
    ])
}

fn build<K: DeserializeOwned>(object: Value) -> Result<K, Failure> {
    serde_json::from_str(&text::without_nulls(object).to_string()).map_err(|error| {
        Failure::terminal("InternalError", format!("Cannot build a child: {error}"))
    })
}
