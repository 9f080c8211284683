//! `spec.importFrom`, by which a new Vault takes over the data of another, and its part of the status. The doc comments
//! are the user's reference.

use std::collections::BTreeMap;

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::storage::ExternalEtcd;

/// A Vault or OpenBao to take over from, called the source. The pods join a source on Raft while it serves. With file or etcd, a Job copies its data once it has stopped.
#[serde_with::skip_serializing_none]
#[derive(KubeSchema, Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new("has(self.address) || has(self.file) || has(self.etcd)")
        .message("set address, file or etcd"),
    validation = Rule::new("!(has(self.file) && has(self.etcd))").message("set file or etcd, not both")
)]
pub struct ImportFrom {
    /// The source's URL as a pod of this namespace reaches it, such as http://vault:8200. With file or etcd it may be left out, and the source is then not checked.
    #[schemars(length(min = 1, max = 300))]
    pub address: Option<String>,
    /// A Secret with the source's keys as vault-unseal-0 and so on, and a root token as vault-root. It is only read.
    #[schemars(regex(pattern = r"^[-.a-z0-9]{1,253}$"))]
    pub keys_secret: String,
    /// The source's certificates, if it serves TLS.
    pub tls: Option<ImportTls>,
    /// The volume of a source on file storage.
    pub file: Option<FileStorage>,
    /// The etcd of a source on etcd storage.
    pub etcd: Option<ExternalEtcd>,
    /// Further labels for the Jobs that dial the source, such as one that its NetworkPolicy asks for.
    pub pod_labels: Option<BTreeMap<String, String>>,
    /// Takes over as soon as nothing is in the way. On Raft that removes the source's members, and there is no going back.
    pub cutover: Option<bool>,
}

/// The certificates of a source that serves TLS.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportTls {
    /// A Secret with the source's CA as ca.crt or vault-client-ca.crt. Unset, the certificate must come from a public CA.
    #[schemars(regex(pattern = r"^[-.a-z0-9]{0,253}$"))]
    pub secret_name: Option<String>,
    /// The name that the source's certificate must have. Default the host of address.
    #[schemars(regex(pattern = r"^[-.A-Za-z0-9]{0,253}$"))]
    pub server_name: Option<String>,
    /// A Secret with tls.crt and tls.key, if the source asks for a client certificate.
    #[schemars(regex(pattern = r"^[-.a-z0-9]{0,253}$"))]
    pub client_secret: Option<String>,
    /// A Secret with the source's CA and its key, as ca.crt and ca.key or as tls.crt and tls.key. The generated certificates then come from a copy of that CA, so clients keep their bundle.
    #[schemars(regex(pattern = r"^[-.a-z0-9]{0,253}$"))]
    pub signer_secret: Option<String>,
}

/// The folder of Vault's file storage.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileStorage {
    /// The PersistentVolumeClaim, which is mounted read-only.
    #[schemars(regex(pattern = r"^[-.a-z0-9]{1,253}$"))]
    pub claim_name: String,
    /// The folder on that volume which holds core and sys. Default its top.
    #[schemars(regex(pattern = r"^[-_./A-Za-z0-9]{0,200}$"))]
    pub path: Option<String>,
}

/// How far spec.importFrom has come.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportStatus {
    /// From Raft: Checking, Syncing, Following, CuttingOver and Done, or Leaving once the resource is deleted. From file or etcd: Checking, Checked, Copying, Finishing and Done.
    pub phase: ImportPhase,
    /// The source's product and version.
    pub source: Option<String>,
    /// The source's members that are still in Raft.
    pub old_members: Option<Vec<String>>,
    /// The snapshot from before the first pod joined, a file on the claim NAME-import.
    pub snapshot: Option<String>,
    /// From file or etcd: the time from when the source was found stopped until a pod was active.
    pub outage_seconds: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ImportPhase {
    Checking,
    Syncing,
    Following,
    CuttingOver,
    Leaving,
    Checked,
    Copying,
    Finishing,
    Done,
}
