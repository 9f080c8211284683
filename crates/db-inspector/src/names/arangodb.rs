//! The ports, paths, labels, Secret keys and stored names of an ArangoDB deployment.
//!
//! `status.marks` is a set of strings in which the operator notes what it has done in the database.

use operator_core::Key;

use super::Labels;

pub const PORT: u16 = 8529;
pub const EXPORTER_PORT: u16 = 9101;

// The only paths of arangod's API that the operator's restricted tokens may call.
pub const AGENCY_PATH: &str = "/_api/agency/read";
pub const METRICS_PATH: &str = "/_admin/metrics/v2";

/// A Pod's label that holds its member's server ID.
pub const MEMBER_LABEL: &str = "deployment.arangodb.com/member";

/// A label that kube-arangodb puts on members' Pods, and into the selectors of the Services that it manages for users.
pub const ACTIVE_LABEL: &str = "deployment.arangodb.com/active";

/// A user's annotation on the resource: take the running deployment over from kube-arangodb.
pub const TAKE_OVER: &str = "take-over";

/// A Pod's annotation: the RocksDB sequence number that the volume must have reached for the server to start.
pub const MARK: &str = "db-inspector.deckhand/mark";

/// An annotation of a restore Job's Pod: the backup that it was told to load.
pub const BACKUP_FILE: &str = "db-inspector.deckhand/backup-file";

// The operator's containers in a member's Pod.
pub const SERVER: &str = "server";
pub const IDENTIFY: &str = "uuid";
pub const UPGRADE: &str = "upgrade";
pub const EXPORTER: &str = "exporter";

/// The container of a restore Job that runs arangorestore.
pub const LOADER: &str = "restore";
/// The container of a restore Job that unpacks the backup, and so shows it to be whole.
pub const UNPACK: &str = "unpack";
/// Where a Job keeps the files that arangodump writes and arangorestore reads.
pub const DUMP_FOLDER: &str = "/backup/dump";

// The operator's volumes in a member's Pod, each with the folder in which it is mounted.
pub const DATA_VOLUME: &str = "arangod-data";
pub const DATA: &str = "/data";
pub const JWT_VOLUME: &str = "cluster-jwt";
pub const JWT_FOLDER: &str = "/secrets/cluster/jwt";
pub const TLS_VOLUME: &str = "tls-keyfile";
pub const TLS_FOLDER: &str = "/secrets/tls";
pub const ENCRYPTION_VOLUME: &str = "rocksdb-encryption";
pub const ENCRYPTION_FOLDER: &str = "/secrets/rocksdb/encryption";
pub const EXPORTER_VOLUME: &str = "exporter-jwt";
pub const EXPORTER_FOLDER: &str = "/secrets/exporter/jwt";

/// The emptyDir volumes for the folders in which arangod writes outside its data directory.
pub const SCRATCH: [(&str, &str); 2] =
    [("arangod-tmp", "/tmp"), ("arangod-apps", "/var/lib/arangodb3-apps")];

// These variables pass the Pod's annotations to `arangodb-identify`, which checks the volume against them.
pub const HAS_DATA_VARIABLE: &str = "DECKHAND_HAS_DATA";
pub const MARK_VARIABLE: &str = "DECKHAND_MARK";

/// `arangodb-identify` prints this, and then the cause, when it refuses a volume. The operator looks for it.
pub const UNUSABLE: &str = "the server is not started, because ";

/// The cause that `arangodb-identify` prints for a volume with outdated data. A number follows it.
pub const BEHIND: &str = "its data is older than its mark, and ends at sequence number ";

// The keys in the deployment's Secrets.
pub const TOKEN: &str = "token";
/// The second JWT secret that members accept. Its name sorts after [`TOKEN`], since arangod signs with the first file.
pub const PASSIVE_TOKEN: &str = "token-passive";
pub const ENCRYPTION_KEY: &str = "key";
pub const HASH_KEY: &str = "hash-key";
pub const KEYFILE: &str = "tls.keyfile";
pub const AUTHORITY: &str = "ca.crt";
pub const AUTHORITY_KEY: &str = "ca.key";
pub const ISSUED: &str = "issued";

// The reasons with which a fault in a Secret is reported.
pub const SECRETS_CHANGED: &str = "SecretsChanged";
pub const SECRET_MISSING: &str = "SecretMissing";

/// An entry of `status.marks`: root has logged in with the password from its Secret.
pub const ROOT_PASSWORD_SET: &str = "root-password-set";

/// An entry of `status.marks`: root has a password that a person chose, and the operator leaves it.
pub const ROOT_PASSWORD_KEPT: &str = "root-password-kept";

/// An entry of `status.marks`: every member that was taken over from kube-arangodb has been healthy in a new Pod.
pub const ALL_RESTARTED: &str = "all-restarted";

pub fn labels(key: &Key) -> Labels {
    [("app".into(), "arangodb".into()), ("arango_deployment".into(), key.name.clone())].into()
}

pub fn headless_service(key: &Key) -> String {
    format!("{}-int", key.name)
}

pub fn external_service(key: &Key) -> String {
    format!("{}-ea", key.name)
}

pub fn exporter_service(key: &Key) -> String {
    format!("{}-exporter", key.name)
}

pub fn key_copy_name(key: &Key) -> String {
    format!("{}-keys", key.name)
}

/// Whether this is one of the operator's containers that open the member's data.
pub fn uses_volume(container: &str) -> bool {
    [IDENTIFY, UPGRADE, SERVER].contains(&container)
}
