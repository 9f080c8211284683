//! `spec.importFrom`, by which a new `Redis` copies the data of a running server and takes over its clients, and its
//! part of the status.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::SecretKeySelector;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A running Redis or Valkey, called the source.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportFrom {
    /// The name or address of the source, as a pod of this namespace reaches it. If it leads to a replica, that
    /// replica's master is used.
    #[schemars(
        length(min = 1, max = 253),
        extend("x-kubernetes-validations" = [{
            "rule": "self.matches('^([A-Za-z0-9._-]+|[0-9A-Fa-f]*(:[0-9A-Fa-f.]*){2,7})$')",
            "message": "give only a name or an address here, the port in port, and the password in a Secret",
        }])
    )]
    pub host: String,
    /// The source's port. The default is 6379.
    #[schemars(with = "Option<i32>", range(min = 1, max = 65535))]
    pub port: Option<u16>,
    /// The user to log in as. The default is the default user.
    #[schemars(length(max = 256))]
    pub username: Option<String>,
    /// A key of a Secret in this namespace that holds the source's password.
    pub password_secret_ref: Option<SecretKeySelector>,
    /// Dials the source with TLS. With {}, its certificate must come from a public authority.
    pub tls: Option<ImportTls>,
    /// Replicate, the default, follows the source while it takes writes. Copy is for a source that refuses PSYNC: it
    /// reads every key once cutover is set, and needs the writers stopped.
    pub method: Option<ImportMethod>,
    /// Further labels for the pod that dials the source, such as one that the source's NetworkPolicy asks for.
    pub pod_labels: Option<BTreeMap<String, String>>,
    /// Hands over as soon as nothing is in the way. Once this group is master, there is no going back.
    pub cutover: Option<bool>,
}

/// How the source's certificate is checked.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportTls {
    /// A Secret with the source's authority in ca.crt, and with tls.crt and tls.key if the source asks for a
    /// client certificate.
    #[schemars(length(min = 1, max = 253))]
    pub secret_name: Option<String>,
    /// The name that the source's certificate must have. The default is host.
    #[schemars(length(min = 1, max = 253))]
    pub server_name: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ImportMethod {
    #[default]
    Replicate,
    Copy,
}

/// How far the import has come. The figures are renewed at most every five seconds, until the cut-over.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportStatus {
    /// Checking, Syncing, Following, CuttingOver, Finishing and Done, in that order. Held means that the source
    /// has lost data that this group still has.
    pub phase: ImportPhase,
    /// What the import is doing in that phase, or what is in its way. The condition Imported explains it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(flatten)]
    pub progress: ImportProgress,
    /// When the figures last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated: Option<Time>,
    /// What the old master was when the import ended: a Replica of this group, ReadOnly with the data of the
    /// cut-over, or Unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_master: Option<OldMaster>,
}

/// The figures of an import.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportProgress {
    /// The source's product and version.
    #[serde(default)]
    pub source: String,
    /// The keys of the source.
    #[serde(default)]
    #[schemars(with = "i64")]
    pub source_keys: u64,
    /// The keys of the pod that has the most.
    #[serde(default)]
    #[schemars(with = "i64")]
    pub keys: u64,
    /// How much of the first sync has arrived. It is absent once every pod is in sync.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>")]
    pub received_bytes: Option<u64>,
    /// How much of the source's writes the slowest pod lacks. It is absent until every pod is in sync.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i64>")]
    pub lag_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ImportPhase {
    #[default]
    Checking,
    Syncing,
    Following,
    Held,
    CuttingOver,
    Finishing,
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum OldMaster {
    Replica,
    ReadOnly,
    Unknown,
}

/// The reasons of the condition Imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Reason {
    Checking,
    Syncing,
    ReadyToCutOver,
    CuttingOver,
    Imported,
    NotNew,
    Abandoned,
    ProxyUnavailable,
    SourceUnreachable,
    SourceUnsuitable,
    SourceLostData,
    IncompatibleVersion,
    NotEnoughMemory,
    SyncRefused,
    SourceStillWritten,
    SourceCannotLogIn,
    SentinelsWatching,
}
