//! The names of children, labels and annotations. Running databases depend on every one.

use std::collections::BTreeMap;

pub const OPERATOR: &str = "redis-operator";
pub const PORT: u16 = 6379;
pub const TLS_PORT: u16 = 6380;
pub const EXPORTER_PORT: u16 = 9121;
pub const CONTAINER: &str = "redis";
/// For the probes and the exporter, which so need not know which ports are open.
pub const SOCKET: &str = "/run/redis/redis.sock";
/// The purpose of the Job that serves a backup to the first master.
pub const RESTORE: &str = "restore";
pub const FINALIZER: &str = "redis-operator.deckhand/volumes";

/// Labels a child with its resource's name.
pub const GROUP: &str = "redis";
pub const COMPONENT: (&str, &str) = ("k8s.amaiz.com/component", "server");
pub const ROLE: &str = "role";
pub const MASTER: &str = "master";
pub const REPLICA: &str = "replica";
/// The role of a master that has just handed over, which keeps it out of the replicas Service.
pub const DRAINING: &str = "draining";
pub const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";

/// The user's orders, on the resource.
pub const FORCE_PROMOTE: &str = "k8s.amaiz.com/force-promote";
pub const SWITCHOVER: &str = "k8s.amaiz.com/switchover";
pub const RESTART: &str = "k8s.amaiz.com/restart";
pub const BACKUP: &str = "k8s.amaiz.com/backup";
pub const PAUSED: &str = "k8s.amaiz.com/paused";

/// On the master Service and on a volume claim: the last epoch in which it served the master.
pub const EPOCH: &str = "redis-operator.deckhand/epoch";
/// On a volume claim: a copy of `status.mark`, from when it last served the master.
pub const MARK: &str = "redis-operator.deckhand/mark";
/// On the StatefulSet and the volume claims: the group admits only its namespace while it needs no login.
pub const CLOSED_BY_DEFAULT: &str = "redis-operator.deckhand/closed-by-default";
/// On a pod or a volume claim: the keys of the labels and annotations that it has from the resource.
pub const MANAGED_KEYS: &str = "redis-operator.deckhand/managed-keys";
/// On the StatefulSet: the configuration that the servers have accepted.
pub const CONFIG: &str = "redis-operator.deckhand/config";
/// On a pod: the checksum of those parts of the spec that take a restart.
pub const REVISION: &str = "redis-operator.deckhand/revision";
/// On a pod: the checksum of its certificates. Any change to a pod has its kubelet refresh its files.
pub const CERTIFICATES: &str = "redis-operator.deckhand/certificates";
/// On a pod: the order to set its unreadable files aside when its container next starts.
pub const SET_ASIDE: &str = "redis-operator.deckhand/set-aside";
/// On a pod: the checksum of the ConfigMap, so that its kubelet refreshes those files at once.
pub const FILES: &str = "redis-operator.deckhand/files";

/// The StatefulSet, ConfigMap, Secret, disruption budget and the Service of all pods.
pub fn child(group: &str) -> String {
    format!("redis-{group}")
}

pub fn master_service(group: &str) -> String {
    format!("redis-{group}-master")
}

pub fn pod(group: &str, ordinal: u32) -> String {
    format!("redis-{group}-{ordinal}")
}

/// Selects a resource's pods. It holds none of the user's labels, because those may change.
pub fn selector(group: &str) -> BTreeMap<String, String> {
    [(GROUP, group), COMPONENT].map(|(label, value)| (label.into(), value.into())).into()
}
