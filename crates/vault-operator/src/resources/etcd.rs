//! Builds the EtcdCluster for `spec.storage.etcd.managed`, which the db-inspector operator then runs.
//!
//! Operators do not depend on each other's crates, so the fields that are set are declared here.

use std::time::Duration;

use k8s_openapi::api::apps::v1::StatefulSetPersistentVolumeClaimRetentionPolicy as Retention;
use k8s_openapi::api::core::v1::{EnvVar, PersistentVolumeClaimSpec, ResourceRequirements};
use operator_core::build::variable;
use serde::Serialize;

use super::parts::{claim_spec, quantities};
use crate::model::{Certificates, EtcdCluster, EtcdClusterSpec, ManagedEtcd, Spec, set};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cluster<'a> {
    size: u32,
    version: Option<&'a str>,
    repository: Option<&'a str>,
    persistent_volume_claim_retention_policy: Retention,
    #[serde(rename = "TLS")]
    tls: Tls,
    pod: Pod,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Tls {
    Generated {
        duration: String,
        renew_before: String,
        ca_duration: String,
        #[serde(rename = "approvedCA")]
        approved_ca: String,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Pod {
    resources: ResourceRequirements,
    etcd_env: [EnvVar; 1],
    persistent_volume_claim_spec: PersistentVolumeClaimSpec,
}

/// `approved_ca` is the common name of the newest CA that db-inspector may sign with.
pub fn etcd_cluster(
    spec: &Spec,
    wanted: &ManagedEtcd,
    certificates: &Certificates,
    approved_ca: String,
) -> EtcdCluster {
    let names = &spec.names;
    // With no requests etcd is the first to starve on a busy node, and Vault seals itself when etcd
    // times out.
    let requests = quantities([("cpu", "100m"), ("memory", "128Mi")]);
    let least = ResourceRequirements { requests, ..ResourceRequirements::default() };
    let size = set(&wanted.volume_size).unwrap_or("10Gi");
    let seconds = |duration: Duration| format!("{}s", duration.as_secs());
    let tls = Tls::Generated {
        duration: seconds(certificates.lifetime),
        renew_before: seconds(certificates.renew_before),
        ca_duration: seconds(certificates.ca_lifetime),
        approved_ca,
    };
    let retain = Retention { when_deleted: Some("Retain".into()), when_scaled: None };
    let cluster = Cluster {
        size: wanted.members(),
        version: set(&wanted.version),
        repository: set(&wanted.repository),
        persistent_volume_claim_retention_policy: retain,
        tls,
        pod: Pod {
            resources: spec.pod.resources.clone().unwrap_or(least),
            etcd_env: [variable("ETCD_AUTO_COMPACTION_RETENTION", "1")],
            persistent_volume_claim_spec: claim_spec(size, set(&wanted.storage_class_name)),
        },
    };
    let fields = EtcdClusterSpec(operator_core::text::without_nulls(serde_json::json!(cluster)));
    EtcdCluster { metadata: names.metadata(names.etcd()), spec: fields, status: None }
}
