//! Builds the children of a resource.

mod etcd;
mod pod;
mod surroundings;
#[cfg(test)]
mod tests;

pub use etcd::etcd_cluster;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::ConfigMap;
use operator_core::pods::OwnImage;
use operator_core::{Failure, pods, text};
pub use pod::{VOLUMES, security};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
pub use surroundings::{budget, network_policy, services};

use crate::config::Config;
use crate::etcd::Files;
use crate::names::{CONFIG_KEY, DATA_VOLUME, SOURCE, STORAGE};
use crate::spec::Spec;
use crate::storage::RAFT;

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

/// How a pod reaches its etcd.
#[derive(Clone, Debug)]
pub struct EtcdLink {
    pub prefix: String,
    /// The Secret with the client certificate, and its keys.
    pub identity: Option<(String, Files)>,
    /// The checksum of the authorities, which Vault reads only as it starts. It rereads its certificate.
    pub trust: Option<String>,
}

/// The last recovery. A volume that has not seen it has its data set aside, unless it is the survivor's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recovery {
    pub id: String,
    pub survivor: Option<String>,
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
    pub storage: &'static str,
    pub etcd: Option<EtcdLink>,
    pub replicas: u32,
    /// The ordinal of the first pod. Only a recovery moves it, to run the survivor alone.
    pub first: u32,
    pub recovery: Option<Recovery>,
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
            "config": [self.config_copy, self.config.revised],
            "tls": [tls.server_secret, tls.server_keys.0, tls.client_secret, tls.ca_key, tls.covers_pods],
            "etcd": self.etcd.as_ref().map(|etcd| (&etcd.identity, &etcd.trust)),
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
        let claim = json!({
            "metadata": { "name": DATA_VOLUME, "labels": names.selector(), "annotations": { STORAGE: RAFT } },
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "storageClassName": self.storage_class,
                "resources": { "requests": { "storage": self.volume_size } },
            },
        });
        build(json!({
            "metadata": {
                "name": names.name,
                "labels": names.labels(),
                "annotations": { pods::NO_RELOAD.0: pods::NO_RELOAD.1 },
            },
            "spec": {
                "replicas": self.replicas,
                "ordinals": (self.first > 0).then(|| json!({ "start": self.first })),
                "serviceName": names.with("internal"),
                "selector": { "matchLabels": names.selector() },
                // In order, the first pod would wait for a quorum that needs the second.
                "podManagementPolicy": "Parallel",
                "updateStrategy": { "type": "OnDelete" },
                "template": self.template(),
                "volumeClaimTemplates": self.etcd.is_none().then_some([claim]),
            },
        }))
    }
}

pub fn build<K: DeserializeOwned>(object: Value) -> Result<K, Failure> {
    serde_json::from_str(&text::without_nulls(object).to_string()).map_err(|error| {
        Failure::terminal("InternalError", format!("Cannot build a child: {error}"))
    })
}
