//! An import: a new Vault takes over the data of another one, called the source.
//!
//! The operator never dials the source. Jobs in the Vault's namespace do, and each is given a [`Task`] and answers with
//! a [`Report`]. How far the import has come is in an [`ImportRecord`], on the Secret that holds the Vault's keys.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::Flavor;
pub use crate::api::import::{ImportPhase, ImportStatus};
use crate::names::Names;

/// The annotation of the key Secret that holds the [`ImportRecord`], as JSON.
pub const RECORD: &str = "vault-operator.deckhand/import";
/// Until the import is done, the key Secret also holds the certificates for the source, in entries with this prefix.
pub const SOURCE_PREFIX: &str = "source-";
pub const SOURCE_CA: &str = "source-ca.crt";
/// The entries with the client certificate for the source, and its key.
pub const SOURCE_CLIENT: [&str; 2] = ["source-client.crt", "source-client.key"];
/// The entries with the client certificate for the source's etcd, its key, and that etcd's CA.
pub const SOURCE_ETCD: [&str; 3] = ["source-etcd.crt", "source-etcd.key", "source-etcd-ca.crt"];

/// Where the source's data is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// In Raft, which our pods can join while the source serves.
    #[default]
    Raft,
    File {
        claim: String,
        path: String,
    },
    Etcd {
        endpoints: Vec<String>,
        path: String,
    },
}

/// How a Job finds the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// A URL with no path. A source on Raft always has one.
    pub address: Option<String>,
    pub server_name: Option<String>,
    pub origin: Origin,
    pub pod_labels: BTreeMap<String, String>,
}

/// `spec.importFrom`, with its values checked. The Secrets are those of the fields of like names.
#[derive(Clone, Debug)]
pub struct Import {
    pub source: Source,
    pub keys_secret: String,
    pub ca_secret: Option<String>,
    pub client_secret: Option<String>,
    pub etcd_secret: Option<String>,
    pub signer_secret: Option<String>,
    pub cutover: bool,
}

/// What an import Job does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Purpose {
    /// Looks for obstacles, and takes a snapshot of a source on Raft.
    Check,
    /// Copies file or etcd storage to the first pod's volume.
    Migrate,
    /// Takes our members out of the source's Raft.
    Leave,
}

/// All that an import Job is told, apart from keys and certificates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub purpose: Purpose,
    pub names: Names,
    pub source: Source,
    pub flavor: Flavor,
    /// The tag of the pods' image, and the type of their seal.
    pub tag: String,
    pub seal: String,
    /// Whether the operator unseals the pods, and so needs the source's unseal keys.
    pub is_automatic: bool,
    /// The ID of the cluster that was checked, for the Job that leaves it.
    pub cluster_id: Option<String>,
}

/// Why an import cannot go on. These are reasons of the condition `Imported`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum Reason {
    SourceUnreachable,
    SourceUnsuitable,
    SourceRunning,
    IncompatibleVersion,
    SealMismatch,
    KeysRejected,
    AuditUnwritable,
    PluginMissing,
    TokenReviewDenied,
    NameTaken,
    SnapshotFailed,
    MigrationFailed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Obstacle {
    pub reason: Reason,
    pub message: String,
}

impl Reason {
    pub fn because(self, message: impl Into<String>) -> Obstacle {
        Obstacle { reason: self, message: message.into() }
    }
}

/// What the Jobs have learnt about the source.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    pub version: Option<String>,
    pub cluster_id: Option<String>,
    /// The name of the snapshot's file.
    pub snapshot: Option<String>,
    /// When a source on file or etcd storage was found stopped.
    pub stopped: Option<Timestamp>,
}

/// The termination message of an import Job's container, as JSON.
pub type Report = Result<Findings, Obstacle>;

/// How far an import has come, as far as that cannot be read from Raft.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Checking,
    /// Nothing was in the way. With a source on Raft, our pods run and may be members.
    Checked,
    /// The first pod's volume has the data of a source on file or etcd storage.
    Copied,
    Done,
    /// The import was given up, and none of our pods is a member of the source's Raft.
    Left,
}

/// The state of an import. It is an annotation of the key Secret, so it lasts as long as the data does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImportRecord {
    pub stage: Stage,
    /// Kept here because our members must be able to leave after `spec.importFrom` has been removed.
    pub source: Source,
    pub findings: Findings,
    /// Whether one of the source's members may have been removed. Our volumes may then hold the only current data.
    pub has_cut: bool,
    pub outage_seconds: Option<i64>,
}

impl ImportRecord {
    pub fn at(&self, stage: Stage) -> Self {
        Self { stage, ..self.clone() }
    }

    /// Whether the import was given up so early that our volumes and keys are mere copies.
    pub fn is_void(&self) -> bool {
        self.stage == Stage::Left && !self.has_cut
    }

    pub fn is_live(&self) -> bool {
        self.source.origin == Origin::Raft
    }
}
