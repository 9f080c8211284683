//! The values that the StatefulSet and its pods are built from, and the checksum that tells when the
//! pods must be replaced.

use operator_core::pods::OwnImage;
use operator_core::text;
use serde_json::json;

use super::hcl::Config;
use crate::model::{Files, Release, Spec};

/// The spec, together with what the plan has decided about the pods.
#[derive(Clone, Debug)]
pub struct Workload {
    pub spec: Spec,
    pub release: Release,
    pub config: Config,
    /// The name of the ConfigMap that holds `config`.
    pub config_copy: String,
    pub tls: TlsMount,
    pub own_image: OwnImage,
    pub volume_size: String,
    pub storage_class: Option<String>,
    /// The claim template of the audit volumes. While the spec asks for those and this is `None`, a folder on the data
    /// volume stands in.
    pub audit_claim: Option<AuditClaim>,
    /// The name of the kind of storage.
    pub storage: &'static str,
    /// `None` on Raft storage.
    pub etcd: Option<EtcdLink>,
    /// The number of pods that the cluster is to end up with.
    pub wanted_replicas: u32,
    /// The number of pods to run now. It differs from the wanted number during init, scaling down and the recovery of a
    /// lost quorum.
    pub replicas: u32,
    /// The ordinal of the first pod. It is 0, except while a recovery runs one pod alone.
    pub first: u32,
    pub recovery: Option<Recovery>,
    /// Set when init must start again. A new pod then moves its data aside, under this attempt's ID.
    pub set_aside: Option<String>,
}

/// The size and the StorageClass of new audit volumes.
#[derive(Clone, Debug)]
pub struct AuditClaim {
    pub size: String,
    pub class: Option<String>,
}

/// The Secrets, and the keys in them, that a pod's certificate files come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsMount {
    pub server_secret: String,
    /// The keys of the certificate and of its private key.
    pub server_keys: (&'static str, &'static str),
    pub client_secret: String,
    pub ca_key: &'static str,
    /// Whether the certificate covers each pod's own DNS name.
    pub covers_pods: bool,
}

/// How a pod reaches its etcd.
#[derive(Clone, Debug)]
pub struct EtcdLink {
    /// The prefix of Vault's keys in etcd.
    pub prefix: String,
    /// The Secret with the client certificate, and the keys in it.
    pub identity: Option<(String, Files)>,
    /// The checksum of etcd's CA bundle. Vault reads that bundle only when it starts, so a change
    /// replaces the pods. A new client certificate does not, because Vault rereads it.
    pub trust: Option<String>,
}

/// The last recovery from a lost quorum. Every pod but the one whose data is kept moves aside its data from before the
/// recovery.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recovery {
    pub id: String,
    /// The pod whose data is kept. It is set only while the recovery is under way.
    pub survivor: Option<String>,
}

impl Workload {
    /// A checksum that changes when the pods must be replaced.
    ///
    /// It covers what the user chose, and not the pod template that is built from that. So a release
    /// of the operator can change the template without replacing any pod.
    pub fn revision(&self) -> String {
        let tls = &self.tls;
        text::revision(&json!({
            "image": self.release.image,
            "pod": self.spec.pod,
            "audit": self.spec.audit_volume.as_ref().map(|audit| (audit.path(), self.audit_claim.is_some())),
            "config": [self.config_copy, self.config.revised],
            "tls": [tls.server_secret, tls.server_keys.0, tls.client_secret, tls.ca_key, tls.covers_pods],
            "etcd": self.etcd.as_ref().map(|etcd| (&etcd.identity, &etcd.trust)),
        }))
    }
}
