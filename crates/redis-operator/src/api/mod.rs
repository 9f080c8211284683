//! The `Redis` resource. The comments on its fields are the reference that `kubectl explain` shows.

mod import;
mod in_place;
mod options;
mod reserved;
mod sentinel;
mod service;
pub mod spotahome;
mod status;
mod take_over;

use std::collections::BTreeMap;

pub use import::{
    ImportFrom, ImportMethod, ImportPhase, ImportProgress, ImportStatus, ImportTls, OldMaster,
    Reason,
};
pub use in_place::{InPlace, RestoreStage};
use k8s_openapi::api::core::v1::{
    Affinity, Container, EnvVar, LocalObjectReference, PersistentVolumeClaim, PodSecurityContext,
    ResourceRequirements, SecretKeySelector, SecurityContext, Toleration, TopologySpreadConstraint,
    Volume, VolumeMount,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{CustomResource, CustomResourceExt};
use operator_core::backup::{Backup, Restore};
use operator_core::crds;
use operator_core::network::Admission;
pub use options::{ClaimPolicy, ClientAuth, Monitoring, Retention, Tls};
use schemars::JsonSchema;
pub use sentinel::Sentinel;
use serde::{Deserialize, Serialize};
pub use service::{MasterService, ServiceType};
pub use spotahome::{Exporter, RedisFailover, RedisFailoverSpec, Servers, Unknown};
pub use status::{
    Cause, Follower, LastFailover, Log, Marked, Phase, Process, Record, Status, Successor,
};
pub use take_over::{Stage, TakeOver};

/// An external Service needs a login, or a decision on who may connect. The planner checks this again, against
/// the login that the servers really have.
const EXPOSES_SAFELY: &str = "self.spec.?service.?type.orValue('ClusterIP') == 'ClusterIP' \
    || has(self.spec.password) \
    || self.spec.?tls.?clientAuth.orValue('') == 'Required' && !self.spec.?tls.?plaintext.orValue(false) \
    || (self.spec.service.type == 'NodePort' || size(self.spec.service.?loadBalancerSourceRanges.orValue([])) > 0) \
    && (!self.spec.?networkPolicy.?enabled.orValue(true) \
    || has(self.spec.networkPolicy) && has(self.spec.networkPolicy.clients) && self.spec.networkPolicy.clients.exists(peer, has(peer.ipBlock)))";

/// One master and its replicas.
#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "k8s.amaiz.com",
    version = "v1alpha1",
    kind = "Redis",
    plural = "redis",
    singular = "redis",
    namespaced,
    status = "Status",
    validation = Rule::new("!has(self.spec.monitoring) || !has(self.spec.monitoring.podMonitor) || has(self.spec.exporter)").message("spec.monitoring.podMonitor needs spec.exporter"),
    validation = Rule::new("!has(self.spec.restore) || !has(self.spec.importFrom)").message("set spec.restore or spec.importFrom, not both"),
    validation = Rule::new("self.spec.replicas > 1 || !has(self.spec.failover) || !has(self.spec.failover.writeQuorum) || self.spec.failover.writeQuorum != 'Required'").message("spec.failover.writeQuorum Required needs a replica, so spec.replicas must be at least 2"),
    validation = Rule::new("!has(self.spec.sentinel) || !has(self.spec.sentinel.tls) || !self.spec.sentinel.tls || has(self.spec.tls)").message("spec.sentinel.tls needs spec.tls"),
    validation = Rule::new(EXPOSES_SAFELY).message("spec.service.type would open a group with no login to the outside. Set spec.password. Or name the clients with an ipBlock in spec.networkPolicy.clients, and for a LoadBalancer in spec.service.loadBalancerSourceRanges too"),
    doc = "A Redis or Valkey master with replicas, failed over by the operator.",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    printcolumn = r#"{"name":"Master","type":"string","jsonPath":".status.master"}"#,
    printcolumn = r#"{"name":"Replicas","type":"integer","jsonPath":".status.replicas"}"#,
    printcolumn = r#"{"name":"Desired","type":"integer","jsonPath":".spec.replicas"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Problem","type":"string","jsonPath":".status.conditions[?(@.type==\"Stalled\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct RedisSpec {
    /// The number of pods, the master included. One pod has no failover. Two fail over, and depend on
    /// the operator to go on when the replica is lost.
    #[schemars(with = "i32", range(min = 1, max = 64))]
    pub replicas: u32,
    /// The server's container. The image needs a shell and redis-cli or valkey-cli.
    pub redis: ContainerSpec,
    /// A redis_exporter beside each server, on port 9121.
    pub exporter: Option<ContainerSpec>,
    /// Directives, written as in redis.conf. A change is tried on one replica first, and restarts
    /// the pods only if the server cannot take it live or a key was removed. With volumes, appendonly
    /// is yes unless an allkeys maxmemory-policy or an empty save declares a cache. With a memory
    /// limit, maxmemory is a little under half of it.
    #[schemars(extend("maxProperties" = 256))]
    pub config: Option<BTreeMap<String, String>>,
    /// The password of the default user. Without it, that user needs none.
    pub password: Option<Password>,
    /// Further users. Any that is not listed here is deleted from the servers.
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub users: Option<Vec<User>>,
    /// When and how a master is replaced.
    pub failover: Option<Failover>,
    /// A volume for each pod, in place of an emptyDir. Later only its size can change, upwards.
    pub data_volume_claim_template: Option<PersistentVolumeClaim>,
    /// Whether the volumes outlive the resource and a scale-down. By default they do.
    pub persistent_volume_claim_retention_policy: Option<Retention>,
    /// TLS on port 6380. It is turned on, renewed and turned off with no restart.
    pub tls: Option<Tls>,
    /// Answers Sentinel clients at the Service redis-NAME-sentinel, on port 26379. Failover stays the operator's.
    pub sentinel: Option<Sentinel>,
    /// Backups as RDB files, taken from a replica. With one or two pods, the master stands in for a missing one.
    pub backup: Option<Backup>,
    /// An RDB file to start from. It is used only while the group has never held data.
    pub restore: Option<Restore>,
    /// A running Redis or Valkey to follow, and to take over from at cutover. It is used only while the group has
    /// never held data of its own.
    pub import_from: Option<ImportFrom>,
    /// How Prometheus finds the exporters.
    pub monitoring: Option<Monitoring>,
    /// A NetworkPolicy that admits only the named clients, and keeps replication within the group. Without
    /// this field, a new group that needs no login admits only its own namespace.
    pub network_policy: Option<Admission>,
    /// The type and the annotations of the Service redis-NAME-master.
    pub service: Option<MasterService>,
    /// Labels for the servers' pods alone. A change needs no restart.
    #[schemars(extend("additionalProperties" = {
        "type": "string", "maxLength": 63, "pattern": "^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$",
    }))]
    pub pod_labels: Option<BTreeMap<String, String>>,
    /// The pods' annotations. A change restarts them.
    pub annotations: Option<BTreeMap<String, String>>,
    /// The pods' security context. The default passes the restricted Pod Security level.
    pub security_context: Option<PodSecurityContext>,
    /// The pods' node selector.
    pub node_selector: Option<BTreeMap<String, String>>,
    /// The pods' affinity.
    pub affinity: Option<Affinity>,
    /// The pods' tolerations.
    pub tolerations: Option<Vec<Toleration>>,
    /// How the pods are spread. The default is over hosts and zones, as far as possible.
    pub topology_spread_constraints: Option<Vec<TopologySpreadConstraint>>,
    /// The pods' pull secrets.
    pub image_pull_secrets: Option<Vec<LocalObjectReference>>,
    /// The pods' service account.
    pub service_account_name: Option<String>,
    /// The pods' priority class.
    pub priority_class_name: Option<String>,
    /// Further volumes, for volumeMounts, sidecars and init containers.
    pub volumes: Option<Vec<Volume>>,
    /// The pods' init containers.
    pub init_containers: Option<Vec<Container>>,
    /// Further containers beside each server. One with no securityContext gets the server's default. One that is
    /// not ready keeps its pod out of every Service but the master's, and holds up a rolling update.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub sidecars: Option<Vec<Container>>,
}

/// The settings of one container.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerSpec {
    /// The image.
    #[schemars(length(min = 1))]
    pub image: String,
    /// When the image is pulled: Always, IfNotPresent or Never.
    #[schemars(regex(pattern = "^(Always|IfNotPresent|Never)$"))]
    pub image_pull_policy: Option<String>,
    /// Further environment variables. They follow the operator's own, and so can use those, as in $(POD_NAME).
    pub env: Option<Vec<EnvVar>>,
    /// Further mounts, of the entries in spec.volumes.
    pub volume_mounts: Option<Vec<VolumeMount>>,
    /// Requests and limits.
    pub resources: Option<ResourceRequirements>,
    /// The security context. The default passes the restricted Pod Security level.
    pub security_context: Option<SecurityContext>,
    /// How long after the container's start its probes begin.
    #[schemars(range(min = 0))]
    pub initial_delay_seconds: Option<i32>,
}

/// Where the default user's password is.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Password {
    /// A key of a Secret in this namespace. A change reaches the servers with no restart.
    pub secret_key_ref: SecretKeySelector,
    /// How long a replaced password still works. The default is 10m.
    #[schemars(regex(pattern = r"^([0-9]{1,5}(ms|s|m|h)){1,4}$"))]
    pub rotation_grace: Option<String>,
}

/// An ACL user.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct User {
    /// The name to log in with.
    #[schemars(
        length(max = 64),
        regex(pattern = r"^[A-Za-z0-9][A-Za-z0-9._-]*$"),
        extend("x-kubernetes-validations" = [{
            "rule": "!(self in ['default', 'operator', 'replication', 'probe', 'exporter'])",
            "message": "this name is reserved",
        }])
    )]
    pub name: String,
    /// A key of a Secret in this namespace that holds the password.
    pub password_secret_ref: SecretKeySelector,
    /// ACL rules without passwords, such as "~app:* &app:* +@all -@dangerous".
    #[schemars(length(max = 4096))]
    pub rules: String,
    /// How long a replaced password still works. The default is 10m.
    #[schemars(regex(pattern = r"^([0-9]{1,5}(ms|s|m|h)){1,4}$"))]
    pub rotation_grace: Option<String>,
}

/// When and how a master is replaced.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Failover {
    /// How long a master's address may be silent. The default is 2s.
    #[schemars(regex(pattern = r"^([0-9]{1,5}(ms|s|m|h)){1,4}$"))]
    pub down_after: Option<String>,
    /// How long a master may accept connections and not answer. The default is 10s.
    #[schemars(regex(pattern = r"^([0-9]{1,5}(ms|s|m|h)){1,4}$"))]
    pub stalled_after: Option<String>,
    /// Whether a master needs replicas to take writes. Preferred, the default, needs fewer once they
    /// have been missing for 5s, or with two pods once the replica is gone. Required never does, so two
    /// pods then refuse writes while either is away. Disabled needs none, and so allows two masters.
    pub write_quorum: Option<WriteQuorum>,
    /// Whether to wait the 4s in which a master that is cut off stops taking writes. The default is true.
    pub wait_for_lease: Option<bool>,
    /// What to do when every pod has lost its data: Wait blocks, and Bootstrap starts empty. The default
    /// is Wait with volumes, unless config declares a cache.
    pub on_total_loss: Option<OnTotalLoss>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum WriteQuorum {
    #[default]
    Preferred,
    Required,
    Disabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum OnTotalLoss {
    Bootstrap,
    Wait,
}

/// Fields whose type is Kubernetes' own.
const EMBEDDED: &[&str] = &[
    "affinity",
    "clients",
    "dataVolumeClaimTemplate",
    "env",
    "imagePullSecrets",
    "initContainers",
    "passwordSecretRef",
    "resources",
    "scrapers",
    "secretKeyRef",
    "securityContext",
    "sidecars",
    "tolerations",
    "topologySpreadConstraints",
    "volumeMounts",
    "volumes",
];

/// The resource's definition.
pub fn crd() -> CustomResourceDefinition {
    // A StatefulSet whose name is over 52 characters makes no pods, and a Service's has no dots.
    let mut crd =
        crds::finish(Redis::crd(), "^[a-z0-9-]{1,46}$", "have at most 46 characters and no dot");
    for schema in crds::schemas(&mut crd) {
        crds::drop_embedded_descriptions(schema, EMBEDDED);
        reserved::refuse(schema);
    }
    crd
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_definition_fits_a_client_side_apply() {
        assert!(serde_json::to_vec(&super::crd()).unwrap().len() < 128 * 1024);
    }
}
