//! An import, in which a new group takes over from a running Redis, called the source: its settings, and what the
//! operator and the import proxy say to each other.
//!
//! The proxy is a pod in the group's namespace, and the only thing that dials the source. It reports what it finds, and
//! changes the source only when the operator sends it a command, an [`Order`].
//!
//! A group is one Redis master and its replicas.

use std::collections::BTreeMap;
use std::net::IpAddr;

use aws_lc_rs::hmac;
use k8s_openapi::api::core::v1::SecretKeySelector;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

pub use crate::api::{ImportMethod, ImportPhase, ImportProgress, ImportTls, OldMaster, Reason};

/// The source, and how to log in to it. A change replaces the proxy's pod.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ImportSettings {
    pub host: String,
    pub port: u16,
    pub username: Option<String>,
    pub password: Option<SecretKeySelector>,
    pub tls: Option<ImportTls>,
    pub method: ImportMethod,
    pub pod_labels: BTreeMap<String, String>,
}

/// The part of an import's settings that failover needs.
#[derive(Clone, Copy, Debug)]
pub struct ImportPolicy {
    pub cutover: bool,
    pub method: ImportMethod,
}

/// What a group asks of its clients.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum GroupLogin {
    None,
    Certificate,
    Password,
}

/// Where the proxy's pod has its three Secrets.
pub const GROUP_FOLDER: &str = "/secret";
pub const LOGIN_FOLDER: &str = "/source-login";
pub const TLS_FOLDER: &str = "/source-tls";
/// The file in [`LOGIN_FOLDER`].
pub const PASSWORD_FILE: &str = "password";

/// Where the operator reaches the proxy.
pub struct ProxyEndpoint {
    pub pod: String,
    pub ip: IpAddr,
    pub token: SecretString,
}

/// What the operator sends to the proxy, as one line of JSON. The answer is a `Result<Report, String>`.
#[derive(Deserialize, Serialize)]
pub struct Request {
    pub token: String,
    pub order: Option<Order>,
}

/// The token of a request. It is of no use to another pod that has come by the proxy's address.
pub fn token(replication_password: &[u8], proxy_uid: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, replication_password);
    hex::encode(hmac::sign(&key, format!("import/{proxy_uid}").as_bytes()))
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Order {
    /// Replicate to the group from the source's process with this run ID, and from no other, and forward clients to it.
    Trust(String),
    /// Hold the source's writes back for a moment. The pause runs out by itself.
    Pause,
    /// Make the source the replica of an address where nothing listens, so that it takes no writes, and hold the forwarded clients.
    Stop,
    /// Undo [`Order::Stop`], if the source still has this replication ID. Resuming changes that ID, so a `Resume` that
    /// comes late cannot undo a later `Stop`.
    Resume(String),
    /// Forward clients to the group's master.
    Finish(IpAddr),
    /// Make the source, which [`Order::Stop`] made read-only, a replica of the group's Service of this name. The
    /// operator sends this after [`Order::Finish`].
    Attach(String),
}

/// What the proxy knows. None of it is secret.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Report {
    /// `None` while the proxy has no connection to the source's master.
    pub source: Option<SourceInfo>,
    /// Why the source cannot be replicated from.
    pub problem: Option<Finding>,
    /// What allows replication, but keeps the group from taking over the source's writes.
    pub obstacle: Option<Finding>,
    /// The run ID of the last [`Order::Trust`].
    pub trusted: Option<String>,
    /// Whether the proxy forwards clients to the source.
    pub forwards: bool,
    /// The master of the last [`Order::Finish`].
    pub finished: Option<IpAddr>,
    /// The bytes sent to the group since its pod last connected.
    pub sent: u64,
    /// The source's ACL users, or the first few of them.
    pub users: Vec<String>,
}

/// What the source says of itself. If the import is a one-off copy of every key, the replication ID and the offset are
/// those of the copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct SourceInfo {
    pub role: SourceRole,
    pub run_id: String,
    /// The product and its version, as in "valkey 9.1.0".
    pub version: String,
    pub replid: String,
    pub offset: u64,
    pub keys: u64,
    /// Bytes in use, apart from the buffers of replication and of the log.
    pub memory: u64,
    /// One more than the number of the last database that has keys.
    pub databases: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum SourceRole {
    #[default]
    Master,
    /// This group's proxy has made the source read-only, so its offset is final.
    Stopped,
    /// The source has been made a replica of this group.
    Follower { linked: bool },
}

/// How an import stands, or what keeps it from going on and what to do about that.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Finding {
    pub reason: Reason,
    pub message: String,
}

impl Reason {
    pub fn because(self, message: impl Into<String>) -> Finding {
        Finding { reason: self, message: message.into() }
    }
}

/// Whether a server of version `reader` can load the data of one of version `writer`, and follow its commands.
/// A version that does not parse passes, since the sync then shows whether it works.
pub fn can_read(reader: &str, writer: &str) -> bool {
    /// Valkey was forked from this Redis, and kept its file format until Valkey 9.
    const FORK: (u32, u32) = (7, 2);
    fn parse(text: &str) -> Option<(&str, (u32, u32))> {
        let (product, version) = text.split_once(' ')?;
        let mut numbers = version.split('.').map(|number| number.parse().ok());
        Some((product, (numbers.next()??, numbers.next()??)))
    }
    match parse(reader).zip(parse(writer)) {
        Some((("valkey", _), ("redis", writer))) => writer <= FORK,
        Some((("redis", reader), ("valkey", writer))) => reader >= FORK && writer < (9, 0),
        Some(((_, reader), (_, writer))) => reader >= writer,
        None => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_reads_only_what_is_older_and_from_before_the_fork() {
        for (reader, writer, reads) in [
            ("redis 8.8.0", "redis 5.0.14", true),
            ("redis 7.4.1", "redis 7.4.7", true),
            ("redis 7.2.11", "redis 7.4.7", false),
            ("redis 8.10.0", "redis 8.8.0", true),
            ("valkey 9.1.0", "redis 7.2.11", true),
            ("valkey 9.1.0", "redis 7.4.7", false),
            ("valkey 8.1.0", "valkey 9.1.0", false),
            ("redis 7.2.11", "valkey 8.1.0", true),
            ("redis 8.8.0", "valkey 9.1.0", false),
            ("redis 8.8.0", "redis unstable", true),
        ] {
            assert_eq!(can_read(reader, writer), reads, "{reader} from {writer}");
        }
    }
}
