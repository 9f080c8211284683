//! Everything that one reconcile has seen of a Vault cluster, as plain data, and simple questions about it.
//!
//! The record is ConfigMap `NAME-record`, in which the operator keeps its own state. The key Secret holds the unseal
//! keys, the root token and the operator's login.

pub mod import;
mod node;

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, ServiceAccount};
use kube::ResourceExt;
pub use node::{Claim, Complaint, Node, State};
use operator_core::Failure;
use operator_core::monitoring::Monitored;
use operator_core::pki::Certificate;
use operator_core::pods::OwnImage;
use secrecy::SecretString;

use crate::model::import::{ImportRecord, Stage};
use crate::model::keys::JobLogin;
use crate::model::rights::Grants;
use crate::model::{
    Backend, Etcd, KeyCheck, Keys, Marks, Peer, Progress, RAFT, Record, Restore, Spec, Tls,
};
use crate::names::{MEMBER, MIGRATING_TO, REVISION};

#[derive(Clone, Default)]
pub struct Observed {
    /// The operator's own image and namespace, and the Kubernetes cluster's DNS domain.
    pub own_image: OwnImage,
    pub own_namespace: String,
    pub domain: String,
    pub stateful_set: Option<Arc<StatefulSet>>,
    /// Whether coreos/vault-operator's Deployment for this resource still exists.
    pub legacy: bool,
    /// The storage that the spec asks for.
    pub backend: Backend,
    /// The kind of storage that the pods run on or that holds data, whatever the spec says.
    pub storage_in_use: Option<String>,
    pub record: Option<Record>,
    /// The Raft indexes in the record, unless they are from before the last recovery from a lost quorum.
    pub marks: Option<Marks>,
    /// The Raft index of the last write by a client. It is read only when the leader has passed the recorded index.
    pub last_write: Option<u64>,
    pub etcd: Etcd,
    pub restores: Vec<Restore>,
    pub import: import::Importing,
    pub snapshot_jobs: Vec<Arc<Job>>,
    /// The StatefulSet's pods, sorted by ordinal.
    pub nodes: Vec<Node>,
    /// Why the StatefulSet cannot create its missing pods, such as a quota.
    pub refusal: Option<Failure>,
    pub claims: Vec<Claim>,
    pub audit_claims: Vec<Arc<PersistentVolumeClaim>>,
    /// The ServiceAccounts that the operator has made for this resource.
    pub accounts: Vec<Arc<ServiceAccount>>,
    /// The key Secret, if it exists.
    pub keys: Option<Keys>,
    /// Whether the unseal keys in the key Secret are right, if they are needed and this version of the Secret was checked.
    pub key_check: Option<KeyCheck>,
    /// Whether that result is missing or old.
    pub key_check_is_due: bool,
    /// Whether this process is waiting for Vault's reply to init, or is storing that reply.
    pub init_running: bool,
    pub access: Access,
    /// What the operator's login may do, if it works.
    pub grants: Option<Grants>,
    pub job_login: Option<JobLogin>,
    /// Raft's members, as the active pod has just listed them.
    pub peers: Option<Vec<Peer>>,
    /// The user's `vault.hcl`. It is empty if the spec names no ConfigMap, and `None` if that cannot be found.
    pub user_config: Option<String>,
    pub config_copy: ConfigCopy,
    pub tls: Tls,
    /// Whether the CA's Secret has an owner reference, and so would be deleted with the resource.
    pub has_dependent_ca: bool,
}

/// The rendered `vault.hcl` is stored as `SOURCE-copy`, after the user's ConfigMap, or else as `NAME-copy`.
#[derive(Clone, Default)]
pub struct ConfigCopy {
    /// `SOURCE-copy` exists and is someone else's.
    pub preferred_is_taken: bool,
    /// `SOURCE-copy` does not exist, and our `NAME-copy` was rendered from that source.
    pub fallback_in_use: bool,
}

/// Whether the operator can log in to Vault.
#[derive(Clone, Debug, Default)]
pub enum Access {
    /// The key Secret holds no credentials.
    #[default]
    Missing,
    /// There are credentials, but no active pod has accepted or rejected them in this reconcile.
    Unknown,
    Rejected,
    /// The login works, and gave this token.
    Granted(SecretString),
}

/// What `apply` found out that the status needs.
#[derive(Default)]
pub struct Applied {
    /// What became of the ServiceMonitor, if it was written or removed.
    pub monitor: Option<Monitored>,
}

impl Observed {
    pub fn node(&self, ordinal: u32) -> Option<&Node> {
        self.nodes.iter().find(|node| node.ordinal == ordinal)
    }

    pub fn claim(&self, ordinal: u32) -> Option<&Claim> {
        self.claims.iter().find(|claim| claim.ordinal == ordinal)
    }

    /// The leader. If two pods claim to lead, one of them is out of date, and neither is returned.
    pub fn active(&self) -> Option<&Node> {
        let mut active = self.nodes.iter().filter(|node| node.state == State::Active);
        active.next().filter(|_| active.next().is_none())
    }

    /// The StatefulSet's `spec.replicas`.
    pub fn replicas(&self) -> u32 {
        let replicas = self.stateful_set.as_ref().and_then(|set| set.spec.as_ref()?.replicas);
        replicas.unwrap_or_default().unsigned_abs()
    }

    /// The image in the StatefulSet's pod template.
    pub fn image(&self) -> Option<&str> {
        node::vault_image(self.stateful_set.as_ref()?.spec.as_ref()?.template.spec.as_ref()?)
    }

    /// Whether a pod was created with the template's image. Its revision counts too, because an admission
    /// webhook may have rewritten the image in the pod.
    pub fn has_image(&self, node: &Node) -> bool {
        let revision = self.template_annotation(REVISION);
        node.image() == self.image() || revision.is_some() && node.annotation(REVISION) == revision
    }

    /// An annotation in the StatefulSet's pod template.
    pub fn template_annotation(&self, name: &str) -> Option<&str> {
        let template = self.stateful_set.as_ref()?.spec.as_ref()?.template.metadata.as_ref()?;
        template.annotations.as_ref()?.get(name).map(String::as_str)
    }

    pub fn is_raft(&self) -> bool {
        self.storage_in_use.as_deref().unwrap_or(self.backend.kind()) == RAFT
    }

    /// An annotation on the record.
    pub fn recorded(&self, name: &str) -> Option<&str> {
        self.record.as_ref()?.stamp(name)
    }

    /// The values of an annotation on every volume and on the record.
    pub fn stamps<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.claims.iter().filter_map(move |claim| claim.stamp(name)).chain(self.recorded(name))
    }

    /// The UID that an attempt at init is tied to: that of the first pod's volume or, with etcd, of the record.
    pub fn first_volume(&self) -> Option<String> {
        if self.is_raft() { self.claim(0)?.object.uid() } else { self.record.as_ref()?.0.uid() }
    }

    pub fn has_keys(&self) -> bool {
        self.keys.as_ref().is_some_and(Keys::are_present)
    }

    /// The other resource that the key Secret was made for, if it was not made for this one.
    pub fn keys_owner(&self) -> Option<&str> {
        self.keys.as_ref()?.owner.as_deref()
    }

    /// Whether a pod that restarted now would depend on the stored unseal keys.
    pub fn needs_shares(&self, spec: &Spec) -> bool {
        spec.is_automatic
            && self.has_keys()
            && self.restoring().is_none()
            && !self.has_staged_rekey()
            && !self.nodes.iter().any(|node| node.unseals_itself)
    }

    /// Whether the key Secret holds the new shares of a rekey, and the operator has yet to learn if they are in force.
    pub fn has_staged_rekey(&self) -> bool {
        self.keys.as_ref().is_some_and(Keys::has_staged_rekey)
    }

    /// Whether a rekey or a seal migration of the operator's is half done.
    pub fn is_changing_keys(&self) -> bool {
        self.has_staged_rekey() || self.recorded(MIGRATING_TO).is_some()
    }

    /// Whether the stored unseal keys are known not to unseal Vault.
    pub fn has_bad_shares(&self) -> bool {
        self.key_check.is_some_and(KeyCheck::is_bad)
    }

    /// Whether the operator has begun init and not yet stored the keys. The attempt may still be discarded,
    /// so nothing that the pod reports meanwhile may be recorded.
    pub fn awaits_keys(&self, spec: &Spec) -> bool {
        spec.is_automatic && self.keys.as_ref().is_some_and(Keys::are_awaited)
    }

    pub fn import_record(&self) -> Option<&ImportRecord> {
        self.keys.as_ref()?.import.as_ref()
    }

    pub fn import_stage(&self) -> Option<Stage> {
        self.import_record().map(|record| record.stage)
    }

    /// Whether an import has begun and is not done. The data is then still another Vault's, so the operator has no
    /// [`Access`] to it.
    pub fn is_importing(&self) -> bool {
        self.import_stage().is_some_and(|stage| stage != Stage::Done)
    }

    /// The `resourceVersion` of the key Secret.
    pub fn keys_version(&self) -> &str {
        self.keys.as_ref().map_or("", |keys| &keys.resource_version)
    }

    pub fn restoring(&self) -> Option<&Restore> {
        self.restores.iter().find(|restore| restore.is_under_way())
    }

    /// Whether Vault was initialised only to receive the snapshot of `spec.restoreFrom`, and is still empty.
    pub fn awaits_restore(&self, spec: &Spec) -> bool {
        let is_due = self.keys.as_ref().is_some_and(|keys| keys.restore_due);
        is_due && spec.restore_from.is_some() && self.claims.len() <= 1
    }

    /// Whether anything that is stored shows that this Vault has been initialised.
    pub fn has_history(&self, spec: &Spec) -> bool {
        let own_keys = self.keys.as_ref().filter(|keys| keys.owner.is_none());
        own_keys.is_some_and(|keys| keys.are_present() || keys.progress == Some(Progress::Stored))
            || self.has_had_data(spec)
    }

    /// Whether the status, a volume or the record shows that this Vault has been initialised.
    pub fn has_had_data(&self, spec: &Spec) -> bool {
        let is_stamped = self.stamps(MEMBER).next().is_some();
        spec.reported.cluster_id.is_some() || is_stamped || self.marks.is_some()
    }

    /// Whether data has been lost, in Raft or in etcd. Until a person accepts the loss, no client is served
    /// and no volume is deleted.
    pub fn is_held(&self) -> bool {
        self.marks.as_ref().is_some_and(|marks| marks.mark.is_held()) || self.etcd.alarm().is_some()
    }

    /// When the first certificate expires, of the one in the Secret and those that the pods still serve.
    pub fn certificate_end(&self) -> Option<Timestamp> {
        let served = self.nodes.iter().filter_map(|node| node.certificate.as_ref());
        served.chain(self.tls.certificate()).map(Certificate::not_after).min()
    }

    pub fn peer(&self, name: &str) -> Option<&Peer> {
        self.peers.iter().flatten().find(|peer| peer.name == name)
    }

    /// Whether the active pod lists this pod as a voter.
    pub fn is_voter(&self, name: &str) -> bool {
        self.peer(name).is_some_and(|peer| peer.voter)
    }

    /// How many more voters may fail without an outage. If Raft's members are unknown, every pod counts as a voter.
    pub fn failure_tolerance(&self) -> usize {
        let votes = |node: &Node| self.peers.is_none() || self.is_voter(&node.name);
        let voters = match &self.peers {
            Some(peers) => peers.iter().filter(|peer| peer.voter).count(),
            None => self.replicas() as usize,
        };
        let up = self.nodes.iter().filter(|node| node.is_unsealed() && votes(node)).count();
        up.saturating_sub(if self.is_raft() { voters / 2 + 1 } else { 1 })
    }
}
