//! The backup settings and status that a database's CRD embeds. Their comments are what `kubectl explain`
//! shows.

use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LATEST;

/// When backups are taken, and where they go.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = one_target()))]
pub struct Backup {
    /// A CronJob's schedule, in UTC. Without it, backups are taken only on request.
    #[schemars(length(min = 1, max = 128))]
    pub schedule: Option<String>,
    /// How many of the newest backups of this resource and its current data are kept. The default is 7.
    #[schemars(with = "Option<i32>", range(min = 1, max = 10000))]
    pub keep: Option<u32>,
    /// Also keeps the last backup of each of this many days, in UTC. The default is 0.
    #[schemars(with = "Option<i32>", range(min = 0, max = 10000))]
    pub daily: Option<u32>,
    /// Also keeps the last backup of each of this many weeks, from Monday to Sunday. The default is 0.
    #[schemars(with = "Option<i32>", range(min = 0, max = 10000))]
    pub weekly: Option<u32>,
    /// When a backup has less than half the bytes or keys of the one before, both stay for this many days. The default is 14.
    #[schemars(with = "Option<i32>", range(min = 1, max = 10000))]
    pub days_after_drop: Option<u32>,
    /// Requests and limits of the Job's containers.
    pub resources: Option<ResourceRequirements>,
    /// Where they go.
    #[serde(flatten)]
    pub target: Target,
}

/// The backup that a new resource starts from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = one_target()))]
pub struct Restore {
    /// Its name, at the top of the volume or under the prefix, or "latest" for the newest if that is beyond doubt.
    #[schemars(length(max = 255), regex(pattern = r"^[A-Za-z0-9][A-Za-z0-9._-]*$"))]
    pub file: String,
    /// Where it is.
    #[serde(flatten)]
    pub target: Target,
}

impl Restore {
    /// Whether the newest backup is asked for, and not one by name.
    pub fn is_latest(&self) -> bool {
        self.file.eq_ignore_ascii_case(LATEST)
    }

    /// Whether the schema would admit this text as `file`. Such a name cannot lead out of the folder.
    pub fn is_file_name(text: &str) -> bool {
        text.len() <= 255
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    }
}

/// The backup that "latest" stood for when it was first fetched.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Chosen {
    /// Its name.
    pub file: String,
    /// A checksum of where it was looked for. For another volume or bucket, the choice is made anew.
    pub target: String,
}

fn one_target() -> serde_json::Value {
    serde_json::json!([{
        "rule": "has(self.claimName) != has(self.s3)",
        "message": "set either claimName or s3",
    }])
}

/// A volume or a bucket.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// A PersistentVolumeClaim in this namespace.
    #[schemars(length(min = 1, max = 253))]
    pub claim_name: Option<String>,
    /// A bucket of S3, or of a server that speaks its protocol.
    pub s3: Option<S3>,
}

/// A bucket, and how to log in.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.credentialsSecretName) || has(self.serviceAccountName)",
    "message": "set credentialsSecretName or serviceAccountName",
}]))]
pub struct S3 {
    /// The server's URL. The default is AWS.
    #[schemars(length(max = 1024), regex(pattern = r"^(https?://[^@\s]+)?$"))]
    pub endpoint: Option<String>,
    /// The bucket, which must exist.
    #[schemars(length(max = 255), regex(pattern = r"^[A-Za-z0-9][A-Za-z0-9._-]*$"))]
    pub bucket: String,
    /// A folder in the bucket.
    #[schemars(length(max = 512))]
    pub prefix: Option<String>,
    /// The default is us-east-1.
    #[schemars(length(max = 64), regex(pattern = r"^[A-Za-z0-9_-]*$"))]
    pub region: Option<String>,
    /// A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and perhaps AWS_SESSION_TOKEN.
    #[schemars(length(min = 1, max = 253))]
    pub credentials_secret_name: Option<String>,
    /// The Job's service account, for a login by workload identity.
    #[schemars(length(min = 1, max = 253))]
    pub service_account_name: Option<String>,
    /// A Secret whose ca.crt is trusted beside the public authorities.
    #[schemars(length(min = 1, max = 253))]
    pub ca_secret_name: Option<String>,
}

/// How the backups have gone.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Status {
    /// The name of the last backup that was stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// When it was stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// What has gone wrong since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The last request for which a Job was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
}

// How far a restore in place, which replaces the data of a running database with a backup, has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[allow(missing_docs, reason = "a comment on a variant would turn the CRD's enum into a oneOf")]
pub enum RestoreStage {
    #[default]
    Checking,
    Saving,
    Loading,
    Copying,
    Done,
    Failed,
}

/// Backups, and the proof that they can be restored.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ProvenBackup {
    /// When backups are taken, and where they go.
    #[serde(flatten)]
    pub backup: Backup,
    /// With this block, even an empty one, a Job restores the latest backup into a server that reaches nothing, and checks it. The condition BackupProven has the result.
    pub proof: Option<Proof>,
}

/// When the latest backup is proven. Each new value of the order prove asks for one more proof.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Proof {
    /// A CronJob's schedule, in UTC. Without it, proofs run only on request.
    #[schemars(length(min = 1, max = 128))]
    pub schedule: Option<String>,
    /// How long a proof counts, such as 36h or 10d. The default is 2d for a daily schedule, 8d for a weekly one and 32d for a monthly one.
    #[schemars(length(max = 32))]
    pub max_age: Option<String>,
    /// Requests and limits of the container that runs the server. The default is those of the database's own.
    pub resources: Option<ResourceRequirements>,
}

/// How the proofs have gone.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ProofStatus {
    /// When the schedule began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// The name of the last backup that passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// When it passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// What was found in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// What has gone wrong since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The last request for which a Job was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
}
