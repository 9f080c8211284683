//! The status of a `VaultService`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::KubeSchema;
use operator_core::backup;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::configuration::Entry;
use super::import::ImportStatus;

/// What the operator last saw.
#[serde_with::skip_serializing_none]
#[derive(KubeSchema, Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation that this status describes.
    #[serde(default = "operator_core::conditions::never_observed")]
    pub observed_generation: i64,
    /// Running once the pods have been asked for. Health is in the conditions.
    pub phase: Option<String>,
    /// What the operator is doing or is stopped by, in one word.
    pub state: Option<String>,
    /// Whether Vault has been initialised.
    pub initialized: Option<bool>,
    /// The Service for clients.
    pub service_name: Option<String>,
    /// Its port.
    pub client_port: Option<i32>,
    /// The pods by their state.
    pub vault_status: Option<VaultStatus>,
    /// The pods that answer and run the wanted image.
    pub updated_nodes: Option<Vec<String>>,
    /// The number of pods.
    pub replicas: Option<i32>,
    /// The label selector of the pods.
    pub selector: Option<String>,
    /// The image that new pods get.
    pub image: Option<String>,
    /// Vault's own ID of the cluster.
    #[serde(rename = "clusterID")]
    pub cluster_id: Option<String>,
    /// raft, etcd or external-etcd.
    pub storage: Option<String>,
    /// Raft's membership, while the operator can log in to read it.
    pub raft: Option<RaftStatus>,
    /// The server certificate.
    pub tls: Option<TlsStatus>,
    /// The last snapshot, and what has gone wrong since.
    pub snapshots: Option<backup::Status>,
    /// The last snapshot that passed its proof, and what has gone wrong since.
    pub proof: Option<backup::ProofStatus>,
    /// What a VaultRestore and the orders recover-from, rekey, migrate-seal and root-token must name. Each one changes it, so that none runs twice.
    pub recovery_token: Option<String>,
    /// When the root token in the key Secret is revoked.
    pub root_token_expires: Option<Time>,
    /// How far spec.importFrom has come. The condition Imported says what is in the way.
    pub import: Option<ImportStatus>,
    /// What has been made of spec.configuration.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub configuration: Vec<Entry>,
    /// Ready, Initialized, TLSReady, KeysValid, KeysEscrowed, Degraded, Configured, Imported, PlainHTTP, BackupFailed, BackupProven, LoginOutdated, Monitored, Exposed, BundlePublished, Recovering, DataBehind, ServerRefusing, OrderIgnored, Reconciling and Stalled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,
}

/// The pods by their state.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct VaultStatus {
    /// The pod that leads, or an empty string.
    pub active: Option<String>,
    /// The other unsealed pods.
    pub standby: Option<Vec<String>>,
    /// The pods that are sealed or not initialised.
    pub sealed: Option<Vec<String>>,
}

/// Raft's membership.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RaftStatus {
    /// The pods that vote.
    pub voters: Vec<String>,
    /// How many more of them may fail.
    pub failure_tolerance: i32,
}

/// The server certificate.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TlsStatus {
    /// When it ends or, if that is sooner, when one ends that a pod still serves.
    pub not_after: Time,
}
