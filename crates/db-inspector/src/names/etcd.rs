//! The ports, paths, labels and stored names of an etcd cluster.
//!
//! `status.marks` is a set of strings in which the operator notes what it has done. `status.founding` has the settings
//! that were fixed when the cluster was created.

use operator_core::Key;

use super::Labels;

/// The name of an etcd cluster's only group of members.
pub const GROUP: &str = "members";

pub const CLIENT_PORT: u16 = 2379;
pub const PEER_PORT: u16 = 2380;
pub const METRICS_PORT: u16 = 2381;

pub const CONTAINER: &str = "etcd";
pub const DATA_VOLUME: &str = "etcd-data";
/// Where a member's volume is mounted.
pub const VOLUME_FOLDER: &str = "/var/etcd";
/// etcd's data directory, inside [`VOLUME_FOLDER`].
pub const DATA: &str = "data";
/// The folder beside the data directory into which a snapshot is unpacked.
pub const RESTORE_FOLDER: &str = "restored";

/// A user sets this annotation on a Pod to have its member defragmented once. The name is without the operator's prefix.
pub const DEFRAGMENT_ORDER: &str = "defragment";
/// A Pod's annotation: a Raft index that its member's log is known to have reached.
pub const LEAST_INDEX: &str = "db-inspector.deckhand/least-index";
/// A Pod's annotation: the ID of the cluster that its member's log must belong to.
pub const CLUSTER_ID: &str = "db-inspector.deckhand/cluster-id";

// These variables pass the Pod's annotations to `etcd-start`, which checks the volume against them.
pub const HAS_DATA_VARIABLE: &str = "DECKHAND_HAS_DATA";
pub const LEAST_INDEX_VARIABLE: &str = "DECKHAND_LEAST_INDEX";
pub const CLUSTER_VARIABLE: &str = "DECKHAND_CLUSTER_ID";

/// The text in a container's termination message that means that its volume is full.
pub const NO_SPACE: &str = "no space left on device";

/// An entry of `status.marks`, followed by a member and its container: that member's data equalled the others'.
pub const COMPARED: &str = "compared/";
/// An entry of `status.marks`: the members' data differs, and no majority agrees.
pub const DISPUTED: &str = "compared/disputed";
/// A key of `status.founding`: the cluster gets a NetworkPolicy even if its spec asks for none.
pub const CLOSED_BY_DEFAULT: &str = "closedByDefault";
/// A key of `status.founding`: the cluster's quota follows its volumes' size even below [`DEFAULT_QUOTA`].
pub const QUOTA_FOLLOWS_VOLUME: &str = "quotaFollowsVolume";
/// A key of `status.founding`: the cluster was created with `spec.auth`, and lets clients in only once that is on.
pub const LOGINS_FIRST: &str = "loginsFirst";
/// An entry of `status.marks`, followed by the cluster's ID: a cluster with [`LOGINS_FIRST`] has let clients in.
pub const OPENED: &str = "opened/";
/// An entry of `status.marks`, followed by a checksum of `spec.auth` and its Secrets' versions: etcd's users match them.
pub const LOGINS_APPLIED: &str = "logins/";

/// The name of etcd's administrator, and of the role that may do everything.
pub const ROOT: &str = "root";
/// The role that every declared user has, and the key that every declared role may read. Neither gives access to data.
pub const DECLARED: &str = "db-inspector.deckhand/declared";
/// The entry of the generated Secret that holds the key for tokens.
pub const TOKEN_KEY_ENTRY: &str = "key";

/// A Pod's annotation: the quota, in bytes, that its member was started with.
pub const QUOTA: &str = "db-inspector.deckhand/quota";
pub const QUOTA_VARIABLE: &str = "ETCD_QUOTA_BACKEND_BYTES";
/// The quota that etcd has unless it is given one.
pub const DEFAULT_QUOTA: u64 = 2 << 30;

/// Which of a cluster's three certificates is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Peer,
    Server,
    /// The certificate with which the operator and the backup Jobs connect.
    Client,
}

impl Side {
    pub const ALL: [Self; 3] = [Self::Peer, Self::Server, Self::Client];

    /// The entries of its Secret: the CA certificates, the certificate and the key.
    pub fn entries(self) -> [&'static str; 3] {
        match self {
            Self::Peer => ["peer-ca.crt", "peer.crt", "peer.key"],
            Self::Server => ["server-ca.crt", "server.crt", "server.key"],
            Self::Client => ["etcd-client-ca.crt", "etcd-client.crt", "etcd-client.key"],
        }
    }

    pub fn generated_secret(self, key: &Key) -> String {
        let side = match self {
            Self::Peer => "peer",
            Self::Server => "server",
            Self::Client => "client",
        };
        format!("{}-{side}-tls", key.name)
    }
}

/// The Secret with the generated CA.
pub fn authority_secret(key: &Key) -> String {
    format!("{}-ca", key.name)
}

pub fn token_key_secret(key: &Key) -> String {
    format!("{}-token-key", key.name)
}

pub fn labels(key: &Key) -> Labels {
    [("app".into(), "etcd".into()), ("etcd_cluster".into(), key.name.clone())].into()
}

pub fn client_service(key: &Key) -> String {
    format!("{}-client", key.name)
}
