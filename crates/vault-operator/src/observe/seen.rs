//! What is seen of one resource, and the questions that are asked of it.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, PodSpec};
use kube::ResourceExt;
use operator_core::Failure;
use operator_core::pki::Certificate;
use operator_core::pods::{self, OwnImage};
use secrecy::SecretString;

use crate::api::VaultService;
use crate::api::restore::VaultRestore;
use crate::etcd::Etcd;
use crate::keys::{Keys, Progress};
use crate::marks::{Flaw, Marks};
use crate::names::{CHECKED, CONTAINER, MEMBER, Names, REVISION};
use crate::shares::Fit;
use crate::sidecar::Unfit;
use crate::spec::Split;
use crate::storage::{Backend, RAFT, Record};
use crate::tls::{Ca, Tls};
use crate::vault::{Client, Leader, Peer};

#[derive(Clone, Default)]
pub struct Observed {
    pub own_image: OwnImage,
    pub own_namespace: String,
    pub domain: String,
    pub workload: Option<Arc<StatefulSet>>,
    /// Whether the original operator's Deployment is there.
    pub legacy: bool,
    pub backend: Backend,
    /// The kind of storage that pods run on or that holds data, whatever the spec says.
    pub storage_in_use: Option<String>,
    pub record: Option<Record>,
    /// The marks in the record, unless a recovery has outdated them.
    pub marks: Option<Marks>,
    /// The index since which Vault has only kept house. It is asked only when the index has passed the mark.
    pub last_write: Option<u64>,
    pub etcd: Etcd,
    pub restores: Vec<Arc<VaultRestore>>,
    pub snapshot_jobs: Vec<Arc<Job>>,
    /// The pods of `workload`, by ordinal.
    pub nodes: Vec<Node>,
    /// Why `workload` cannot make the pods that are missing.
    pub refusal: Option<Failure>,
    pub claims: Vec<Claim>,
    pub keys: Option<Keys>,
    /// Whether its unseal keys open Vault, if they are needed and have been tested as they are now.
    pub shares: Option<Fit>,
    /// Whether this process is waiting for the reply to init, or is storing it.
    pub init_running: bool,
    pub access: Access,
    /// Raft's members, as the active pod has just listed them.
    pub peers: Option<Vec<Peer>>,
    /// The user's `vault.hcl`. It is empty if the spec names none, and absent if it cannot be found.
    pub user_config: Option<String>,
    /// The name for the rendered configuration.
    pub config_copy: String,
    pub tls: Tls,
    /// The CAs whose Secrets have an owner reference, and so would be deleted with the resource.
    pub dependent_cas: Vec<Ca>,
}

/// Whether the operator can act in Vault.
#[derive(Clone, Debug, Default)]
pub enum Access {
    /// It has no credentials.
    #[default]
    Missing,
    /// It has some, and no active pod has judged them.
    Unknown,
    Rejected,
    Granted(SecretString),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// It gives no answer, for this cause.
    Silent(String),
    /// It is neither initialised nor joining.
    Blank,
    Sealed,
    /// It was taken out of Raft, and can never return with this data.
    Removed,
    Standby,
    Active,
}

/// Why a pod that runs turns requests away.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Complaint {
    Unfit(Unfit),
    RateLimited,
}

/// A pod, and what it has just said.
#[derive(Clone)]
pub struct Node {
    pub name: String,
    pub ordinal: u32,
    pub pod: Arc<Pod>,
    pub client: Option<Client>,
    pub state: State,
    pub unseals_itself: bool,
    /// How its key is split, once it is initialised.
    pub split: Option<Split>,
    pub cluster_id: Option<String>,
    /// Whether it has applied all that the active pod had committed a moment before.
    pub caught_up: bool,
    /// How far it has come in Raft, if it is unsealed.
    pub progress: Option<Leader>,
    pub complaint: Option<Complaint>,
    /// The certificate that it presents.
    pub certificate: Option<Certificate>,
}

impl Node {
    pub fn new(ordinal: u32, pod: Arc<Pod>) -> Self {
        Self {
            name: pod.name_any(),
            ordinal,
            pod,
            client: None,
            state: State::Silent("it has not started".into()),
            unseals_itself: false,
            split: None,
            cluster_id: None,
            caught_up: false,
            progress: None,
            complaint: None,
            certificate: None,
        }
    }

    pub fn answers(&self) -> bool {
        !matches!(self.state, State::Silent(_))
    }

    pub fn is_initialized(&self) -> bool {
        self.answers() && self.state != State::Blank
    }

    pub fn is_unsealed(&self) -> bool {
        matches!(self.state, State::Standby | State::Active)
    }

    pub fn is_terminating(&self) -> bool {
        self.pod.metadata.deletion_timestamp.is_some()
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.pod.annotations().get(name).map(String::as_str)
    }

    pub fn restarts(&self) -> i32 {
        pods::container(&self.pod, CONTAINER).map_or(0, |container| container.restart_count)
    }

    pub fn image(&self) -> Option<&str> {
        vault_image(self.pod.spec.as_ref()?)
    }

    pub fn applied(&self) -> Option<u64> {
        self.progress.map(|progress| progress.applied)
    }

    /// Whether it checks its files before Vault starts on them.
    pub fn is_checked(&self) -> bool {
        self.annotation(CHECKED).is_some()
    }

    /// Why it does not start Vault on its files.
    pub fn flaw(&self) -> Option<Flaw> {
        let container = pods::container(&self.pod, CONTAINER)?;
        if self.answers() || self.is_terminating() || container.started == Some(true) {
            return None;
        }
        let mut states = [&container.state, &container.last_state].into_iter().flatten();
        let ended = states.find_map(|state| state.terminated.as_ref())?;
        serde_json::from_str(ended.message.as_deref()?).ok()
    }

    /// Why it cannot run. Between two crashes Kubernetes calls it running, and this does not.
    pub fn fault(&self) -> Option<String> {
        if self.answers() || self.is_terminating() {
            return None;
        }
        let name = &self.name;
        if let Some(flaw) = self.flaw() {
            return Some(format!(
                "pod {name} {flaw}. It joins anew once a quorum of the others holds the data"
            ));
        }
        pods::fault(&self.pod).or_else(|| {
            let container = pods::container(&self.pod, CONTAINER)?;
            (container.restart_count >= 2 && container.started != Some(true)).then(|| {
                format!(
                    "pod {name} keeps crashing: see kubectl logs {name} -c {CONTAINER} --previous"
                )
            })
        })
    }
}

fn vault_image(pod: &PodSpec) -> Option<&str> {
    pod.containers.iter().find(|container| container.name == CONTAINER)?.image.as_deref()
}

/// A pod's volume.
#[derive(Clone, Debug)]
pub struct Claim {
    pub name: String,
    pub ordinal: u32,
    pub object: Arc<PersistentVolumeClaim>,
}

impl Claim {
    pub fn of(names: &Names, object: Arc<PersistentVolumeClaim>) -> Option<Self> {
        let name = object.name_any();
        Some(Self { ordinal: names.claim_ordinal(&name)?, name, object })
    }

    pub fn stamp(&self, name: &str) -> Option<&str> {
        self.object.annotations().get(name).map(String::as_str)
    }

    pub fn holds_data(&self) -> bool {
        self.stamp(MEMBER).is_some()
    }

    pub fn is_terminating(&self) -> bool {
        self.object.metadata.deletion_timestamp.is_some()
    }
}

impl Observed {
    pub fn node(&self, ordinal: u32) -> Option<&Node> {
        self.nodes.iter().find(|node| node.ordinal == ordinal)
    }

    pub fn claim(&self, ordinal: u32) -> Option<&Claim> {
        self.claims.iter().find(|claim| claim.ordinal == ordinal)
    }

    /// The pod that leads. Of two that say so, one is wrong and will soon know it.
    pub fn active(&self) -> Option<&Node> {
        let mut active = self.nodes.iter().filter(|node| node.state == State::Active);
        active.next().filter(|_| active.next().is_none())
    }

    pub fn replicas(&self) -> u32 {
        let replicas = self.workload.as_ref().and_then(|set| set.spec.as_ref()?.replicas);
        replicas.unwrap_or_default().unsigned_abs()
    }

    /// The image that new pods get.
    pub fn image(&self) -> Option<&str> {
        vault_image(self.workload.as_ref()?.spec.as_ref()?.template.spec.as_ref()?)
    }

    /// Whether a pod was made with that image. An admission webhook may have rewritten the pod's own.
    pub fn has_image(&self, node: &Node) -> bool {
        let revision = self.template_annotation(REVISION);
        node.image() == self.image() || revision.is_some() && node.annotation(REVISION) == revision
    }

    /// An annotation that new pods get.
    pub fn template_annotation(&self, name: &str) -> Option<&str> {
        let template = self.workload.as_ref()?.spec.as_ref()?.template.metadata.as_ref()?;
        template.annotations.as_ref()?.get(name).map(String::as_str)
    }

    pub fn is_raft(&self) -> bool {
        self.storage_in_use.as_deref().unwrap_or(self.backend.kind()) == RAFT
    }

    pub fn recorded(&self, name: &str) -> Option<&str> {
        self.record.as_ref()?.stamp(name)
    }

    /// What each volume, and the record, says of this.
    pub fn stamps<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.claims.iter().filter_map(move |claim| claim.stamp(name)).chain(self.recorded(name))
    }

    /// The UID of what an init is tied to: the first pod's volume or, with etcd, the record.
    pub fn first_volume(&self) -> Option<String> {
        match self.is_raft() {
            true => self.claim(0)?.object.uid(),
            false => self.record.as_ref()?.0.uid(),
        }
    }

    pub fn has_keys(&self) -> bool {
        self.keys.as_ref().is_some_and(Keys::are_present)
    }

    /// The other resource that the key Secret was made for.
    pub fn keys_owner(&self) -> Option<&str> {
        self.keys.as_ref()?.owner.as_deref()
    }

    /// Whether a pod that restarts would depend on the unseal keys that are stored now.
    pub fn needs_shares(&self, vault: &VaultService) -> bool {
        vault.is_automatic()
            && self.has_keys()
            && self.restoring().is_none()
            && !self.nodes.iter().any(|node| node.unseals_itself)
    }

    pub fn has_bad_shares(&self) -> bool {
        self.shares.is_some_and(Fit::is_bad)
    }

    /// Whether an init of ours is under way. Until its keys are stored, what the pod says is no record.
    pub fn awaits_keys(&self, vault: &VaultService) -> bool {
        vault.is_automatic() && self.keys.as_ref().is_some_and(Keys::are_awaited)
    }

    pub fn restoring(&self) -> Option<&VaultRestore> {
        self.restores.iter().map(|restore| &**restore).find(|restore| restore.is_under_way())
    }

    /// Whether the Vault was initialised only to take `spec.restoreFrom`, and has not had it yet.
    pub fn awaits_restore(&self, vault: &VaultService) -> bool {
        let due = self.keys.as_ref().is_some_and(|keys| keys.restore_due);
        due && vault.spec.restore_from.is_some() && self.claims.len() <= 1
    }

    /// Whether anything stored says that this Vault has been initialised.
    pub fn has_history(&self, vault: &VaultService) -> bool {
        let own_keys = self.keys.as_ref().filter(|keys| keys.owner.is_none());
        own_keys.is_some_and(|keys| keys.are_present() || keys.progress == Some(Progress::Stored))
            || self.has_had_data(vault)
    }

    /// The same, leaving the key Secret aside.
    pub fn has_had_data(&self, vault: &VaultService) -> bool {
        vault.cluster_id().is_some() || self.stamps(MEMBER).next().is_some() || self.marks.is_some()
    }

    /// Whether nothing may be served and no volume deleted, because data has been lost here or in etcd.
    pub fn is_held(&self) -> bool {
        self.marks.as_ref().is_some_and(|marks| marks.mark.is_held())
            || self.etcd.cluster.as_ref().is_some_and(|cluster| cluster.alarm().is_some())
    }

    /// A pod that presents another certificate than the one in the Secret.
    pub fn awaits_reload(&self) -> Option<&Node> {
        let stored = self.tls.certificate()?;
        self.nodes.iter().find(|node| node.certificate.as_ref().is_some_and(|it| it != stored))
    }

    /// When the first certificate ends, of those that are stored or still served.
    pub fn certificate_end(&self) -> Option<Timestamp> {
        let served = self.nodes.iter().filter_map(|node| node.certificate.as_ref());
        served.chain(self.tls.certificate()).map(Certificate::not_after).min()
    }

    pub fn peer(&self, name: &str) -> Option<&Peer> {
        self.peers.iter().flatten().find(|peer| peer.name == name)
    }

    /// How many more voters may fail. With no list of them, every pod counts as one.
    pub fn failure_tolerance(&self) -> usize {
        let votes =
            |name: &str| self.peers.is_none() || self.peer(name).is_some_and(|peer| peer.voter);
        let voters = match &self.peers {
            Some(peers) => peers.iter().filter(|peer| peer.voter).count(),
            None => self.replicas() as usize,
        };
        let up = self.nodes.iter().filter(|node| node.is_unsealed() && votes(&node.name)).count();
        up.saturating_sub(if self.is_raft() { voters / 2 + 1 } else { 1 })
    }
}
