//! The `EtcdCluster` resource. Its doc comments are the user's reference.

#![allow(clippy::duplicated_attributes, reason = "several columns have the same type")]

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Affinity, EnvVar, PersistentVolumeClaimSpec, PodSecurityContext, ResourceRequirements,
    Toleration,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, CustomResourceExt};
use operator_core::backup::{Backup, Restore};
use operator_core::network::Admission;
use operator_core::pki::GeneratedTls;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RetentionPolicy;
use super::import::ImportFrom;
use super::logins::Auth;
use super::record::Record;

/// An etcd cluster.
#[serde_with::skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "etcd.database.coreos.com",
    version = "v1beta2",
    kind = "EtcdCluster",
    shortname = "etcd",
    namespaced,
    status = "EtcdClusterStatus",
    doc = "An etcd cluster, managed member by member",
    scale(spec_replicas_path = ".spec.size", status_replicas_path = ".status.size"),
    printcolumn(name = "Size", type_ = "integer", json_path = ".status.size"),
    printcolumn(name = "Version", type_ = "string", json_path = ".status.currentVersion"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "State",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='UpToDate')].reason"
    ),
    printcolumn(name = "Action", type_ = "string", json_path = ".status.plan[0].type"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "self.?pod.?persistentVolumeClaimSpec.hasValue() || !oldSelf.?pod.?persistentVolumeClaimSpec.hasValue()",
        "message": "spec.pod.persistentVolumeClaimSpec cannot be removed",
    },
    {
        "rule": "!(self.?pod.?ephemeral.orValue(false) && self.?pod.?persistentVolumeClaimSpec.hasValue())",
        "message": "spec.pod.ephemeral and spec.pod.persistentVolumeClaimSpec exclude each other",
    },
    {
        "rule": "(has(self.pod) && has(self.pod.ClusterDomain) ? self.pod.ClusterDomain : '') == (has(oldSelf.pod) && has(oldSelf.pod.ClusterDomain) ? oldSelf.pod.ClusterDomain : '')",
        "message": "spec.pod.ClusterDomain cannot change",
    },
    {
        "rule": "(self.?TLS.?generated.hasValue() || self.?TLS.?static.?member.?peerSecret.orValue('') != '') == (oldSelf.?TLS.?generated.hasValue() || oldSelf.?TLS.?static.?member.?peerSecret.orValue('') != '')",
        "message": "spec.TLS.static.member.peerSecret cannot be added or removed, and neither can spec.TLS.generated",
    },
    {
        "rule": "(self.?TLS.?generated.hasValue() || self.?TLS.?static.?member.?serverSecret.orValue('') != '') == (oldSelf.?TLS.?generated.hasValue() || oldSelf.?TLS.?static.?member.?serverSecret.orValue('') != '')",
        "message": "spec.TLS.static.member.serverSecret cannot be added or removed, and neither can spec.TLS.generated",
    },
    {
        "rule": "(self.?TLS.?static.?member.?serverSecret.orValue('') == '') == (self.?TLS.?static.?operatorSecret.orValue('') == '')",
        "message": "spec.TLS.static.member.serverSecret and spec.TLS.static.operatorSecret must be set together",
    },
    {
        "rule": "!(self.?TLS.?generated.hasValue() && self.?TLS.?static.hasValue())",
        "message": "spec.TLS.generated and spec.TLS.static exclude each other",
    },
    {
        "rule": "has(self.auth) || !has(oldSelf.auth) || !oldSelf.auth.?enabled.orValue(true)",
        "message": "spec.auth cannot be removed while it is on. Set spec.auth.enabled to false first, which lets in every client that can connect",
    },
]))]
pub struct EtcdClusterSpec {
    /// The number of members. An even number survives no more failures than the odd one below it.
    #[schemars(range(min = 1, max = 7))]
    pub size: i32,
    /// The image's repository. The default is quay.io/coreos/etcd.
    pub repository: Option<String>,
    /// The etcd version, 3.4.0 or later. Without it a new cluster gets the operator's default and keeps it.
    pub version: Option<String>,
    /// Stops every change, healing included. Deletion still works.
    pub paused: Option<bool>,
    /// The members' Pods.
    pub pod: Option<PodPolicy>,
    /// Certificates. TLS cannot be turned on or off later.
    #[serde(rename = "TLS")]
    pub tls: Option<TlsPolicy>,
    /// Logins. A new cluster lets no client in before they are on. A running one restarts its members once, and then turns them on.
    pub auth: Option<Auth>,
    /// Has etcd discard the old revisions of its keys. Without this it keeps them until a client compacts them.
    pub compaction: Option<Compaction>,
    /// A NetworkPolicy that admits only the named clients. Without this field, a new cluster that asks
    /// for no certificates admits only its own namespace.
    pub network_policy: Option<Admission>,
    /// Snapshots, on a schedule or on request.
    pub backup: Option<Backup>,
    /// The snapshot that a new cluster starts from. It has no effect on one that has held data.
    pub restore: Option<Restore>,
    /// A running etcd whose place a new cluster takes, while clients go on writing. It has no effect on a cluster that has
    /// data of its own.
    pub import_from: Option<ImportFrom>,
    /// Whether the members' volumes are kept when the resource is deleted.
    pub persistent_volume_claim_retention_policy: Option<RetentionPolicy>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodPolicy {
    /// Labels to add, without a restart. The label app and those that start with etcd_ are reserved.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations to add, without a restart.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// The members' nodeSelector, as in a Pod.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// The members' affinity, as in a Pod.
    pub affinity: Option<Affinity>,
    /// Allows only one member on a host. Without this, members are spread over hosts as far as possible.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub anti_affinity: bool,
    /// The members' tolerations, as in a Pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    /// The requests and limits of the etcd container.
    pub resources: Option<ResourceRequirements>,
    /// The Pods' securityContext. It replaces the default, which runs etcd as user 65532.
    pub security_context: Option<PodSecurityContext>,
    /// Variables for etcd. One that repeats a flag of the operator's is refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub etcd_env: Vec<EnvVar>,
    /// Gives the members no volumes, so that each one's data lives only as long as its Pod.
    pub ephemeral: Option<bool>,
    /// Each member's volume. The default is 8Gi of the default class. A cluster that has no volumes gets them, member by member, when this is set.
    pub persistent_volume_claim_spec: Option<PersistentVolumeClaimSpec>,
    /// Appended to the members' names after .svc, as in .cluster.local.
    #[serde(rename = "ClusterDomain")]
    #[schemars(length(max = 128), regex(pattern = r"^(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"))]
    pub cluster_domain: Option<String>,
    /// Not supported: members do not wait for DNS.
    pub busybox_image: Option<String>,
    /// Not supported: members do not wait for DNS.
    #[serde(rename = "DNSTimeoutInSecond")]
    pub dns_timeout_in_second: Option<i64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct TlsPolicy {
    /// Certificates from Secrets that you provide.
    #[serde(rename = "static", skip_serializing_if = "Option::is_none")]
    pub static_: Option<StaticTls>,
    /// Certificates that the operator makes and renews, in the Secrets NAME-peer-tls, NAME-server-tls and NAME-client-tls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generated: Option<Generated>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Generated {
    #[serde(flatten)]
    pub settings: GeneratedTls,
    /// If this is set, the next CA signs only once this is its common name, or the old CA has expired. Use it for clients that must restart to trust a CA.
    #[serde(rename = "approvedCA", skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub approved_ca: Option<String>,
}

/// How much history is kept. Set one of the two.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.retention) != has(self.revisions)",
    "message": "set either retention or revisions",
}]))]
pub struct Compaction {
    /// Keeps the revisions of this much time, such as 1h.
    #[schemars(length(max = 32))]
    pub retention: Option<String>,
    /// Keeps this many revisions. etcd applies it every five minutes.
    #[schemars(range(min = 1))]
    pub revisions: Option<i64>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StaticTls {
    /// The members' certificates.
    pub member: Option<MemberTls>,
    /// The operator's client certificate: etcd-client.crt, etcd-client.key and etcd-client-ca.crt.
    pub operator_secret: Option<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberTls {
    /// The Secret for traffic between members, with peer.crt, peer.key and peer-ca.crt.
    pub peer_secret: Option<String>,
    /// The Secret for serving clients, with server.crt, server.key and server-ca.crt. The certificate must also allow clientAuth.
    pub server_secret: Option<String>,
}

/// What the operator has seen and is doing.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EtcdClusterStatus {
    /// The generation of the spec that this status describes.
    #[serde(default = "operator_core::conditions::never_observed")]
    pub observed_generation: i64,
    /// Ready, UpToDate, SpecAccepted and others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Creating or Running. Failed, which is never final, means that it cannot be created as it stands.
    pub phase: Option<String>,
    /// Why the operator is stalled.
    pub reason: Option<String>,
    /// Whether changes are paused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub control_paused: bool,
    /// The number of voting members.
    pub size: Option<i32>,
    /// The Service for clients.
    pub service_name: Option<String>,
    /// The port of the Service for clients.
    pub client_port: Option<i32>,
    /// The lowest version among the members.
    pub current_version: Option<String>,
    /// The version that an upgrade is heading for.
    pub target_version: Option<String>,
    /// The members' names.
    pub members: Option<MemberNames>,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct MemberNames {
    /// Voting members that have just served a read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ready: Vec<String>,
    /// The members that are not ready.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unready: Vec<String>,
}

pub fn crd() -> CustomResourceDefinition {
    // A member's host name is the resource's name and eleven more characters, and is limited to 63.
    let rule = "start with a letter, hold no dot and have at most 52 characters";
    operator_core::crds::finish(EtcdCluster::crd(), "^[a-z][-a-z0-9]{0,51}$", rule)
}
