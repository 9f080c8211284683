//! The validated settings of an etcd cluster, and the members' addresses that follow from them.

use k8s_openapi::api::core::v1::EnvVar;
use operator_core::backup::{Backup, Restore};
use operator_core::network::Admission;
use operator_core::pki::Certificates;
use operator_core::pods::OwnImage;

use super::logins::Auth;
use super::source::ImportFrom;
use crate::model::Record;
use crate::names::etcd::{CLIENT_PORT, LOGINS_FIRST, OPENED, PEER_PORT, Side};

/// The first word of `status.layout`, which says whether the members have volumes.
pub const WITH_VOLUMES: &str = "persistentVolumeClaimSpec=true";
pub const WITHOUT_VOLUMES: &str = "persistentVolumeClaimSpec=false";

pub use crate::api::etcd::PodPolicy;

pub type Spec = crate::model::Spec<Config>;

pub struct Config {
    pub pod: PodPolicy,
    pub peer_secret: Option<String>,
    pub server_secret: Option<String>,
    pub operator_secret: Option<String>,
    /// Present if the operator generates those three Secrets.
    pub generated: Option<Generated>,
    pub auth: Option<Auth>,
    pub quota: Quota,
    /// The variables that have etcd compact its history.
    pub compaction: Vec<EnvVar>,
    pub defragment_above: u64,
    pub backup: Option<Backup>,
    pub restore: Option<Restore>,
    pub import_from: Option<ImportFrom>,
    pub network_policy: Option<Admission>,
    pub own_image: OwnImage,
    pub own_namespace: String,
}

/// The validated `spec.TLS.generated`.
pub struct Generated {
    /// The lifetimes of all certificates, and the user's further names for the server's.
    pub certificates: Certificates,
    pub approved_ca: Option<String>,
    pub cluster_domain: String,
}

/// How many bytes a member's database file may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quota {
    /// The operator sets it, from the size of the volume.
    OfVolume(u64),
    /// etcd's default, or what `spec.pod.etcdEnv` sets. It is unknown if that refers to a ConfigMap or Secret.
    Given(Option<u64>),
}

pub fn scheme(secret: Option<&String>) -> &'static str {
    if secret.is_some() { "https" } else { "http" }
}

impl Spec {
    pub fn host(&self, member: &str) -> String {
        let domain = self.config.pod.cluster_domain.as_deref().unwrap_or_default();
        format!("{member}.{}.{}.svc{domain}", self.key.name, self.key.namespace)
    }

    pub fn peer_url(&self, member: &str) -> String {
        format!("{}://{}:{PEER_PORT}", scheme(self.config.peer_secret.as_ref()), self.host(member))
    }

    pub fn client_url(&self, member: &str) -> String {
        format!(
            "{}://{}:{CLIENT_PORT}",
            scheme(self.config.server_secret.as_ref()),
            self.host(member)
        )
    }

    pub fn secret(&self, side: Side) -> Option<&String> {
        match side {
            Side::Peer => self.config.peer_secret.as_ref(),
            Side::Server => self.config.server_secret.as_ref(),
            Side::Client => self.config.operator_secret.as_ref(),
        }
    }

    /// Whether the cluster is to have logins, and has let no client in yet.
    pub fn awaits_logins(&self, record: &Record) -> bool {
        let is_unopened = |id: &String| {
            record.founding.contains_key(LOGINS_FIRST)
                && !record.marks.contains(&format!("{OPENED}{id}"))
        };
        self.config.auth.as_ref().is_some_and(|auth| auth.is_enabled)
            && record.cluster_id.as_ref().is_none_or(is_unopened)
    }

    pub fn tls_secrets(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let sides = [("peer", &self.config.peer_secret), ("server", &self.config.server_secret)];
        sides.into_iter().filter_map(|(side, secret)| Some((side, secret.as_ref()?)))
    }
}
