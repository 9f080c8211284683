//! The EtcdCluster of managed storage.

use operator_core::Failure;
use serde_json::json;

use super::build;
use crate::api::{ManagedEtcd, VaultService, set};
use crate::etcd::{EtcdCluster, Side};
use crate::names::Names;

pub fn etcd_cluster(vault: &VaultService, wanted: &ManagedEtcd) -> Result<EtcdCluster, Failure> {
    let (names, pod) = (Names::of(vault), vault.spec.pod.clone().unwrap_or_default());
    // With no request it is the first to starve on a busy node, and Vault seals itself when etcd times out.
    let requests = json!({ "requests": { "cpu": "100m", "memory": "128Mi" } });
    build(json!({
        "apiVersion": "etcd.database.coreos.com/v1beta2",
        "kind": "EtcdCluster",
        "metadata": { "name": names.etcd(), "labels": names.labels() },
        "spec": {
            "size": wanted.members(),
            "version": set(&wanted.version),
            "repository": set(&wanted.repository),
            "persistentVolumeClaimRetentionPolicy": { "whenDeleted": "Retain" },
            "TLS": { "static": {
                "member": { "peerSecret": Side::Peer.secret(&names), "serverSecret": Side::Server.secret(&names) },
                "operatorSecret": Side::Client.secret(&names),
            } },
            "pod": {
                "resources": pod.resources.map_or(requests, |resources| json!(resources)),
                "etcdEnv": [{ "name": "ETCD_AUTO_COMPACTION_RETENTION", "value": "1" }],
                "persistentVolumeClaimSpec": {
                    "storageClassName": set(&wanted.storage_class_name),
                    "resources": { "requests": { "storage": set(&wanted.volume_size).unwrap_or("10Gi") } },
                },
            },
        },
    }))
}
