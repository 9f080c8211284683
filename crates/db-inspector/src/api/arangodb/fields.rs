//! The fields of an `ArangoDeployment`'s spec that have an effect. Their doc comments are the user's reference.
//!
//! Every field is optional, so that one which a release adds changes no Pod's revision. Kubernetes' own
//! types have no schema here: written out for four groups, they would make the CRD too large to apply.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Container, EnvVar, NodeAffinity, PersistentVolumeClaim, PodAffinity, PodAntiAffinity,
    ResourceRequirements, SELinuxOptions, SeccompProfile, Toleration, Volume, VolumeMount,
};
use operator_core::backup::{Backup, Restore};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{AnyObject, RetentionPolicy};
use crate::names::Labels;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Fields {
    /// Cluster (the default) or Single. It cannot change.
    #[schemars(length(max = 32))]
    pub mode: Option<String>,
    /// Development (the default), or Production: one server of a role on each host, and disruption budgets.
    pub environment: Option<String>,
    /// The storage engine. Only RocksDB is supported.
    #[schemars(length(max = 32))]
    pub storage_engine: Option<String>,
    /// ArangoDB 3.10 to 3.12. Without one, a new database gets arangodb:3.12 and keeps it. Production needs one.
    pub image: Option<String>,
    /// The pull policy of ArangoDB's image. The default is IfNotPresent.
    pub image_pull_policy: Option<String>,
    /// The names of the Secrets with which the image is pulled.
    pub image_pull_secrets: Option<Vec<String>>,
    /// kubelet (the default) runs the digest that the image had when it was tried, and direct runs its name.
    pub image_discovery_mode: Option<String>,
    pub auth: Auth,
    pub tls: Tls,
    pub external_access: ExternalAccess,
    /// What is set once, when the database first runs.
    pub bootstrap: Bootstrap,
    /// The licence of an Enterprise image.
    pub license: License,
    /// Settings of the storage engine.
    pub rocksdb: RocksDb,
    pub metrics: Metrics,
    /// Settings that are made in the running database.
    pub database: Database,
    /// Dumps of every database, on a schedule or on request. A cluster's dump is not a snapshot of one moment.
    pub backup: Option<Backup>,
    /// The dump that a new deployment starts from. It has no effect on one that has held data.
    pub restore: Option<Restore>,
    /// How long the operator's actions may take.
    pub timeouts: Timeouts,
    /// Labels for Pods, volumes, Services and budgets. A change needs no restart.
    pub labels: Option<Labels>,
    /// Annotations for Pods, volumes, Services and budgets. A change needs no restart.
    pub annotations: Option<Labels>,
    /// Restarts members even while others are down or shards are out of sync. For an upgrade that needs preparing, it only confirms that you have prepared it.
    pub allow_unsafe_upgrade: Option<bool>,
    /// Listens on IPv4 only.
    #[serde(rename = "disableIPv6")]
    pub disable_ipv6: Option<bool>,
    /// Appended to the members' names after .svc. It cannot change.
    #[serde(rename = "ClusterDomain")]
    #[schemars(length(max = 128), regex(pattern = r"^[-.a-z0-9]*$"))]
    pub cluster_domain: Option<String>,
    /// What happens to the volumes, and to the keys that the operator made.
    pub persistent_volume_claim_retention_policy: RetentionPolicy,
    /// The Pod that tries an image. By default it is placed like the members that hold the data.
    pub id: Option<Placement>,
    /// The server of mode Single.
    pub single: ServerGroup,
    /// The agents, which store the cluster's configuration. Their count cannot change.
    pub agents: ServerGroup,
    /// The dbservers, which hold the shards.
    pub dbservers: ServerGroup,
    /// The coordinators, which serve the clients and have no volume.
    pub coordinators: ServerGroup,
}

/// Authentication. It cannot be turned on or off later.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Auth {
    /// A Secret with the key token, made if it is absent. The default is NAME-jwt, and None turns authentication off. A new token is rotated in, on the Enterprise edition and from 3.12.5 on.
    pub jwt_secret_name: Option<String>,
}

/// TLS. It cannot be turned on or off later.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    /// A Secret with ca.crt and ca.key, made if it is absent. The default is NAME-ca, and None turns TLS off.
    pub ca_secret_name: Option<String>,
    /// Further DNS names and IP addresses for the servers' certificates.
    pub alt_names: Option<Vec<String>>,
    /// How long those certificates last. The default is 2610h.
    pub ttl: Option<String>,
}

/// The Service NAME-ea, for clients outside Kubernetes.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExternalAccess {
    /// None, LoadBalancer, NodePort, or Auto: a LoadBalancer that becomes a NodePort after a minute without an address. The default is None, or Auto if another of these fields is set.
    #[serde(rename = "type")]
    pub type_: Option<String>,
    /// The port on the nodes. By default Kubernetes picks one.
    pub node_port: Option<i32>,
    /// The address to ask of the load balancer.
    #[serde(rename = "loadBalancerIP")]
    pub load_balancer_ip: Option<String>,
    /// The networks that the load balancer lets in.
    pub load_balancer_source_ranges: Option<Vec<String>>,
    /// The address that coordinators give to drivers.
    pub advertised_endpoint: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bootstrap {
    /// For root: Auto (the default) means NAME-root-password, and None leaves its password empty. That Secret has the key password, and is made if it is absent.
    pub password_secret_names: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct License {
    /// A Secret with the key token-v2, license-v2 or token.
    pub secret_name: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RocksDb {
    pub encryption: Encryption,
}

/// Encryption at rest. It cannot be turned on or off later.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Encryption {
    /// A Secret of yours whose key, named key, has 32 bytes.
    pub key_secret_name: Option<String>,
}

/// A sidecar that serves each member's metrics without a login.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Metrics {
    /// Whether each member gets the sidecar. The default is false.
    pub enabled: Option<bool>,
    /// The sidecar's port. The default is 9101.
    pub port: Option<u16>,
    /// Whether the sidecar serves TLS with the member's certificate, if there is one. The default is true.
    pub tls: Option<bool>,
    /// The sidecar's requests and limits.
    #[schemars(with = "Option<AnyObject>")]
    pub resources: Option<ResourceRequirements>,
    /// How the sidecar logs in to its member.
    pub authentication: MetricsAuthentication,
    pub service_monitor: ServiceMonitor,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetricsAuthentication {
    /// A Secret with the sidecar's token, made if it is absent. The default is NAME-exporter-jwt-token.
    pub jwt_token_secret_name: Option<String>,
}

/// A ServiceMonitor for the sidecars. It is made as soon as the Prometheus Operator's CRD exists.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ServiceMonitor {
    /// Whether a ServiceMonitor is made. The default is true.
    pub enabled: Option<bool>,
    /// The labels by which Prometheus selects it.
    pub labels: Option<Labels>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Database {
    /// Keeps the cluster's supervision from failing over and from moving shards.
    pub maintenance: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Timeouts {
    /// By the type of action, how long it may take before it is reported as stalled.
    #[schemars(with = "Option<AnyObject>")]
    pub actions: Option<BTreeMap<String, serde_json::Value>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerGroup {
    /// The number of servers. The default is 3, and 1 for single.
    pub count: Option<u16>,
    /// A count below this is refused.
    pub min_count: Option<u16>,
    /// A count above this is refused.
    pub max_count: Option<u16>,
    /// Each member's claim. The default is 8Gi, ReadWriteOnce.
    #[schemars(with = "Option<AnyObject>")]
    pub volume_claim_template: Option<PersistentVolumeClaim>,
    /// The volumes' StorageClass, unless volumeClaimTemplate names one.
    pub storage_class_name: Option<String>,
    /// runtime (the default), or rotate to restart a member whose file system waits to be grown.
    pub pvc_resize_mode: Option<String>,
    /// Labels for this group's Pods and volumes. A change needs no restart.
    pub labels: Option<Labels>,
    /// Annotations for this group's Pods and volumes. A change needs no restart.
    pub annotations: Option<Labels>,
    #[serde(flatten)]
    pub server: Server,
}

/// The settings of a group that reach a member only through a new Pod.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Server {
    /// Options for arangod. Those for identity, addresses, directory, authentication, TLS and upgrades are refused.
    pub args: Option<Vec<String>>,
    /// Environment variables for arangod.
    #[schemars(with = "Option<Vec<AnyObject>>")]
    pub envs: Option<Vec<EnvVar>>,
    /// The scheduler that places the Pods.
    pub scheduler_name: Option<String>,
    /// Changes to the probes of arangod's container.
    pub probes: Option<Probes>,
    /// Further containers.
    #[schemars(with = "Option<Vec<AnyObject>>")]
    pub sidecars: Option<Vec<Container>>,
    /// Further init containers.
    pub init_containers: Option<InitContainers>,
    /// Further volumes for the Pod.
    #[schemars(with = "Option<Vec<AnyObject>>")]
    pub volumes: Option<Vec<Volume>>,
    /// Further mounts for arangod's container.
    #[schemars(with = "Option<Vec<AnyObject>>")]
    pub volume_mounts: Option<Vec<VolumeMount>>,
    /// The Pods' grace period. The default is a minute for agents and single, and an hour for the others.
    pub termination_grace_period_seconds: Option<i64>,
    /// Whether arangod is told its memory limit. The default is true.
    pub override_detected_total_memory: Option<bool>,
    /// Whether arangod is told its CPU limit. The default is true.
    pub override_detected_number_of_cores: Option<bool>,
    #[serde(flatten)]
    pub placement: Placement,
}

/// Where a Pod runs, and as whom. Each field is as in a Pod.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    /// The requests and limits of arangod's container.
    #[schemars(with = "Option<AnyObject>")]
    pub resources: Option<ResourceRequirements>,
    /// The labels that a node must have.
    pub node_selector: Option<Labels>,
    /// The taints that a node may have.
    #[schemars(with = "Option<Vec<AnyObject>>")]
    pub tolerations: Option<Vec<Toleration>>,
    /// A podAffinity.
    #[schemars(with = "Option<AnyObject>")]
    pub affinity: Option<PodAffinity>,
    /// A podAntiAffinity.
    #[schemars(with = "Option<AnyObject>")]
    pub anti_affinity: Option<PodAntiAffinity>,
    /// A nodeAffinity.
    #[schemars(with = "Option<AnyObject>")]
    pub node_affinity: Option<NodeAffinity>,
    /// The Pods' PriorityClass.
    pub priority_class_name: Option<String>,
    /// The Pods' ServiceAccount.
    pub service_account_name: Option<String>,
    pub security_context: Option<Security>,
}

/// Changes to the default security context, which runs as user 1000 and passes the restricted level.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Security {
    /// Whether the container starts from no capabilities. The default is true.
    pub drop_all_capabilities: Option<bool>,
    /// The capabilities to give it.
    pub add_capabilities: Option<Vec<String>>,
    /// Whether a process may gain rights.
    pub allow_privilege_escalation: Option<bool>,
    /// Whether the container has the host's rights.
    pub privileged: Option<bool>,
    /// Whether the image's files are read-only.
    pub read_only_root_filesystem: Option<bool>,
    /// Whether the kubelet refuses to run it as root.
    pub run_as_non_root: Option<bool>,
    /// The user's ID.
    pub run_as_user: Option<i64>,
    /// The group's ID.
    pub run_as_group: Option<i64>,
    /// The IDs of further groups.
    pub supplemental_groups: Option<Vec<i64>>,
    /// The group that owns the volumes.
    pub fs_group: Option<i64>,
    /// A seccompProfile.
    #[schemars(with = "Option<AnyObject>")]
    pub seccomp_profile: Option<SeccompProfile>,
    /// The container's seLinuxOptions.
    #[schemars(with = "Option<AnyObject>")]
    pub se_linux_options: Option<SELinuxOptions>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct InitContainers {
    /// Init containers that run before the operator's own.
    #[schemars(with = "Option<Vec<AnyObject>>")]
    pub containers: Option<Vec<Container>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probes {
    /// Leaves out the liveness probe.
    pub liveness_probe_disabled: Option<bool>,
    /// The liveness probe's timing.
    pub liveness_probe_spec: Option<ProbeTiming>,
    /// Leaves out the readiness probe.
    pub readiness_probe_disabled: Option<bool>,
    /// An older spelling of readinessProbeDisabled.
    #[serde(rename = "ReadinessProbeDisabled")]
    pub old_readiness_probe_disabled: Option<bool>,
    /// The readiness probe's timing.
    pub readiness_probe_spec: Option<ProbeTiming>,
    /// Leaves out the startup probe.
    pub startup_probe_disabled: Option<bool>,
    /// The startup probe's timing.
    pub startup_probe_spec: Option<ProbeTiming>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProbeTiming {
    /// The wait before the first try.
    pub initial_delay_seconds: Option<i32>,
    /// The time between tries.
    pub period_seconds: Option<i32>,
    /// How long a try may take.
    pub timeout_seconds: Option<i32>,
    /// The successes in a row that count as healthy.
    pub success_threshold: Option<i32>,
    /// The failures in a row that count as failed.
    pub failure_threshold: Option<i32>,
}
