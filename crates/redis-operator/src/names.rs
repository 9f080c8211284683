//! The names of Kubernetes objects, labels and annotations. Running databases depend on every one.
//!
//! A group is one Redis master and its replicas. A restore in place replaces the data of running servers with a backup.
//! The import proxy is the pod that connects to the Redis in `spec.importFrom`.

use std::collections::BTreeMap;

use operator_core::orders::{ACCEPT_DATA_LOSS, Orders, PAUSED};
use operator_core::pods;

pub const OPERATOR: &str = "redis-operator";
pub const PORT: u16 = 6379;
pub const TLS_PORT: u16 = 6380;
/// The import proxy's ports for the pod that replicates through it, and for the operator.
pub const FEED_PORT: u16 = 6381;
pub const ORDERS_PORT: u16 = 6382;
pub const EXPORTER_PORT: u16 = 9121;
pub const SENTINEL_PORT: u16 = 26379;
/// The component label of the pods that answer Sentinel clients, and the name of their container, port and command.
pub const SENTINEL: &str = "sentinel";
/// On a Sentinel pod: the name of its resource. It lacks [`GROUP`], by which users select the servers.
pub const SENTINEL_OF: &str = "redis-operator.deckhand/sentinel-of";
pub const CONTAINER: &str = "redis";
pub const EXPORTER: &str = "exporter";
/// The Unix socket that the probes and the exporter use, so that they need not know which ports are open.
pub const SOCKET: &str = "/run/redis/redis.sock";
/// The annotation that asks for a restore in place, and the value of the purpose label on the Jobs of any restore.
pub const RESTORE: &str = "restore";
/// A label on the pod of a Job: which Job of which restore in place it belongs to.
pub const IN_PLACE: &str = "redis-operator.deckhand/in-place";
/// The value of the purpose label on the import proxy.
pub const IMPORT: &str = "import";
/// The condition that says whether a live import has ended, or what it waits for.
pub const IMPORTED: &str = "Imported";
pub const FINALIZER: &str = "redis-operator.deckhand/volumes";

/// The label that holds the name of the resource that an object was made for.
pub const GROUP: &str = "redis";
pub const COMPONENT: (&str, &str) = ("k8s.amaiz.com/component", "server");
/// The label on the objects of a resource that is not a `Redis`. Its value is the resource's kind.
pub const KIND: &str = "redis-operator.deckhand/kind";
pub const ROLE: &str = "role";
pub const MASTER: &str = "master";
pub const REPLICA: &str = "replica";
/// The role of a master that has just handed over, which keeps it out of the replicas Service.
pub const DRAINING: &str = "draining";
/// The role of the pod that replicates through the import proxy.
pub const IMPORTING: &str = "importing";
pub const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";

/// Starts the keys of the operator's own labels and annotations.
pub const OWN_PREFIX: &str = "redis-operator.deckhand/";
/// The other labels of a server's pod that the operator or the StatefulSet sets.
pub const OWN_LABELS: [&str; 7] = [
    GROUP,
    COMPONENT.0,
    ROLE,
    operator_core::MANAGED_BY,
    POD_NAME,
    "apps.kubernetes.io/pod-index",
    "controller-revision-hash",
];

/// What the operator sets in one of its containers, and a user therefore cannot.
pub struct OwnContainer {
    pub name: &'static str,
    pub variables: &'static [&'static str],
    /// Where volumes are mounted.
    pub folders: &'static [&'static str],
}

pub const OWN_SERVER: OwnContainer = OwnContainer {
    name: CONTAINER,
    variables: &["POD_NAME", "POD_UID", "POD_IP", "REDISCLI_AUTH", "SET_ASIDE"],
    folders: &["/config", "/secret", "/run/redis", "/data"],
};
pub const OWN_EXPORTER: OwnContainer = OwnContainer {
    name: EXPORTER,
    variables: &[
        "REDIS_ALIAS",
        "REDIS_ADDR",
        "REDIS_EXPORTER_DISABLE_SCRAPE_ENDPOINT",
        "REDIS_USER",
        "REDIS_PASSWORD",
    ],
    folders: &["/run/redis"],
};

/// The condition by which the loop that keeps the Kubernetes objects says that the servers have the spec's users and
/// configuration.
pub const CONFIG_APPLIED: &str = "ConfigApplied";

/// The annotations on the resource by which a user tells the operator to do something.
pub const ORDERS: Orders = Orders {
    prefixes: &["redis-operator.deckhand", "k8s.amaiz.com"],
    pauses: &[PAUSED],
    on_resource: &[ACCEPT_DATA_LOSS, BACKUP, FORCE_PROMOTE, RESTART, RESTORE, SWITCHOVER],
    on_pods: &[],
};
pub const FORCE_PROMOTE: &str = "force-promote";
pub const SWITCHOVER: &str = "switchover";
pub const RESTART: &str = "restart";
pub const BACKUP: &str = "backup";

/// On the master Service and on a volume claim: the last epoch in which it served the master. The epoch is a
/// number that rises with each promotion.
pub const EPOCH: &str = "redis-operator.deckhand/epoch";
/// On a volume claim: a copy of `status.mark` (how far the data had come), from when the volume last served the
/// master.
pub const MARK: &str = "redis-operator.deckhand/mark";
/// On a pod or a volume claim: "true" while it holds only a copy of the server in `spec.importFrom`.
pub const IMPORTED_COPY: &str = "redis-operator.deckhand/imported-copy";
/// On the StatefulSet and the volume claims: the group admits only its namespace while it needs no login.
pub const CLOSED_BY_DEFAULT: &str = "redis-operator.deckhand/closed-by-default";
/// On the master Service: its type is the one in the spec, so it is a ClusterIP again once the spec has none.
pub const EXPOSED: &str = "redis-operator.deckhand/exposed";
/// On a pod, a volume claim or the master Service: the keys of the labels and annotations that it has from the resource.
pub const MANAGED_KEYS: &str = "redis-operator.deckhand/managed-keys";
/// On the StatefulSet: the configuration that the servers have accepted.
pub const CONFIG: &str = "redis-operator.deckhand/config";
/// On a pod: the checksum of those parts of the spec that take a restart.
pub const REVISION: &str = "redis-operator.deckhand/revision";
/// On a pod: the checksum of its certificates. Any change to a pod has its kubelet refresh its files.
pub const CERTIFICATES: &str = "redis-operator.deckhand/certificates";
/// On a pod: tells start.sh to set its unreadable files aside when its container next starts.
pub const SET_ASIDE: &str = "redis-operator.deckhand/set-aside";
/// On a pod: the checksum of the ConfigMap, so that its kubelet refreshes those files at once.
pub const FILES: &str = "redis-operator.deckhand/files";

/// The name of the StatefulSet, the ConfigMap, the Secret, the disruption budget and the Service of all pods.
pub fn child(group: &str) -> String {
    format!("redis-{group}")
}

pub fn master_service(group: &str) -> String {
    format!("redis-{group}-master")
}

/// The name of the Sentinel's Deployment, Service, Secret, disruption budget and NetworkPolicy.
pub fn sentinel(group: &str) -> String {
    format!("redis-{group}-sentinel")
}

/// The labels that select a resource's Sentinel pods.
pub fn sentinel_selector(group: &str) -> BTreeMap<String, String> {
    operator_core::build::entries([(SENTINEL_OF, group), (COMPONENT.0, SENTINEL)])
}

/// The name of the Secret that tells applications how to connect.
pub fn connection_secret(group: &str) -> String {
    format!("redis-{group}-connection")
}

pub fn replicas_service(group: &str) -> String {
    format!("redis-{group}-replicas")
}

/// The name of the import proxy's Deployment and NetworkPolicy.
pub fn proxy(group: &str) -> String {
    format!("redis-{group}-import-proxy")
}

/// The labels that select the import proxy's pod. They are those of a Job's pod, so that the same watch finds it.
pub fn proxy_selector(group: &str) -> BTreeMap<String, String> {
    operator_core::backup::job_labels(OPERATOR, group, IMPORT)
}

pub fn pod(group: &str, ordinal: u32) -> String {
    format!("redis-{group}-{ordinal}")
}

/// The labels that select a resource's pods. None of the user's labels is among them, because those may change.
pub fn selector(group: &str) -> BTreeMap<String, String> {
    [(GROUP, group), COMPONENT].map(|(label, value)| (label.into(), value.into())).into()
}

/// The selector that sends the master Service to this pod and no other, whatever its role label says.
pub fn master_selector(group: &str, pod: &str) -> BTreeMap<String, String> {
    let mut selector = selector(group);
    selector.insert(POD_NAME.into(), pod.into());
    selector
}

/// The pod of this group that the name of a pod or a volume claim ends in.
pub fn pod_of_name(group: &str, name: &str) -> Option<String> {
    Some(pod(group, pods::ordinal(name)?)).filter(|pod| name.ends_with(pod))
}

/// [`selector`] as a query spells it.
pub fn selector_text(group: &str) -> String {
    format!("{}={},{GROUP}={group}", COMPONENT.0, COMPONENT.1)
}
