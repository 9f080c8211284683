//! What was seen of one Vault pod, and of its volume. Vault calls a server a node.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, PodSpec};
use kube::ResourceExt;
use operator_core::pki::Certificate;
use operator_core::pods;

use crate::model::{Address, Flaw, Leader, Split, Unfit};
use crate::names::{AUDIT_VOLUME, CHECKED, CONTAINER, MEMBER, Names, SEAL, TLS_VOLUME};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum State {
    /// Vault does not answer, for this reason.
    Unreachable(String),
    /// Vault is not initialised, and has not begun to join a cluster.
    #[default]
    Uninitialized,
    Sealed,
    /// Vault was removed from Raft, and can never rejoin with the data that it has.
    Removed,
    Standby,
    Active,
}

/// Why a running pod turns requests away.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Complaint {
    Unfit(Unfit),
    /// One of Vault's rate limit quotas rejects the operator's requests.
    RateLimited,
}

/// A pod, and what its Vault has just answered.
#[derive(Clone, Default)]
pub struct Node {
    pub name: String,
    pub ordinal: u32,
    pub pod: Arc<Pod>,
    pub address: Option<Address>,
    pub state: State,
    /// Whether it has been unreachable for so short a time that it may be serving all the same.
    pub is_newly_silent: bool,
    /// Whether this Vault uses auto-unseal, and so needs no unseal keys.
    pub unseals_itself: bool,
    /// Whether this Vault was started with another seal than its data has, and migrates the data once it leads.
    pub migrates: bool,
    /// Whether this Vault took the lead with the old seal after another pod had migrated the data. It then refuses to
    /// say what state it is in.
    pub has_wrong_seal: bool,
    /// How many unseal keys there are and how many it takes, once Vault is initialised.
    pub split: Option<Split>,
    pub cluster_id: Option<String>,
    /// Whether this Vault has applied everything that the active pod had committed a moment before.
    pub caught_up: bool,
    /// This Vault's Raft indexes, if it is unsealed.
    pub progress: Option<Leader>,
    pub complaint: Option<Complaint>,
    /// The certificate that the pod presents.
    pub certificate: Option<Certificate>,
}

impl Node {
    /// A pod that has not been asked yet.
    pub fn new(ordinal: u32, pod: Arc<Pod>) -> Self {
        let state = State::Unreachable("it has not started".into());
        Self { name: pod.name_any(), ordinal, pod, state, ..Self::default() }
    }

    pub fn answers(&self) -> bool {
        !matches!(self.state, State::Unreachable(_))
    }

    pub fn is_initialized(&self) -> bool {
        self.answers() && self.state != State::Uninitialized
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

    /// The type of the seal that the pod is configured with, in lower case.
    pub fn seal(&self) -> Option<String> {
        self.annotation(SEAL).map(str::to_ascii_lowercase)
    }

    pub fn restarts(&self) -> i32 {
        pods::container(&self.pod, CONTAINER).map_or(0, |container| container.restart_count)
    }

    pub fn image(&self) -> Option<&str> {
        vault_image(self.pod.spec.as_ref()?)
    }

    /// Whether the pod has an audit volume from the StatefulSet's claim template.
    pub fn has_audit_claim(&self) -> bool {
        let volumes = self.pod.spec.iter().flat_map(|pod| pod.volumes.iter().flatten());
        let mut claims = volumes.filter_map(|volume| volume.persistent_volume_claim.as_ref());
        claims.any(|claim| claim.claim_name == format!("{AUDIT_VOLUME}-{}", self.name))
    }

    /// Where Vault's container mounts that volume.
    pub fn audit_folder(&self) -> Option<&str> {
        let mut containers = self.pod.spec.as_ref()?.containers.iter();
        let vault = containers.find(|container| container.name == CONTAINER)?;
        let mount =
            vault.volume_mounts.iter().flatten().find(|mount| mount.name == AUDIT_VOLUME)?;
        self.has_audit_claim().then_some(&mount.mount_path)
    }

    /// Whether the pod takes its certificate from this Secret.
    pub fn mounts_certificate(&self, secret: &str) -> bool {
        let volumes = self.pod.spec.iter().flat_map(|pod| pod.volumes.iter().flatten());
        let volumes = volumes.filter(|volume| volume.name == TLS_VOLUME);
        let sources = volumes.filter_map(|volume| volume.projected.as_ref()?.sources.as_ref());
        sources.flatten().filter_map(|source| source.secret.as_ref()).any(|own| own.name == secret)
    }

    /// The last Raft index that this Vault has applied.
    pub fn applied(&self) -> Option<u64> {
        self.progress.map(|progress| progress.applied)
    }

    /// Whether the pod checks its files before Vault starts on them. Pods made by the operator's first release do not.
    pub fn checks_files(&self) -> bool {
        self.annotation(CHECKED).is_some()
    }

    /// Why the pod's check of its data files keeps Vault from starting, as the container's termination message gives it.
    pub fn flaw(&self) -> Option<Flaw> {
        let container = pods::container(&self.pod, CONTAINER)?;
        if self.answers() || self.is_terminating() || container.started == Some(true) {
            return None;
        }
        let mut states = [&container.state, &container.last_state].into_iter().flatten();
        let ended = states.find_map(|state| state.terminated.as_ref())?;
        serde_json::from_str(ended.message.as_deref()?).ok()
    }

    /// Why the pod cannot run. A crash loop counts even between two crashes, when Kubernetes shows it as running.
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
            let logs = format!("kubectl logs {name} -c {CONTAINER} --previous");
            (container.restart_count >= 2 && container.started != Some(true))
                .then(|| format!("pod {name} keeps crashing: see {logs}"))
        })
    }
}

pub fn vault_image(pod: &PodSpec) -> Option<&str> {
    pod.containers.iter().find(|container| container.name == CONTAINER)?.image.as_deref()
}

/// A pod's PersistentVolumeClaim.
#[derive(Clone, Debug)]
pub struct Claim {
    pub name: String,
    pub ordinal: u32,
    pub object: Arc<PersistentVolumeClaim>,
}

impl Claim {
    /// Returns `None` if the claim's name is not that of one of this Vault's volumes.
    pub fn of(names: &Names, object: Arc<PersistentVolumeClaim>) -> Option<Self> {
        let name = object.name_any();
        Some(Self { ordinal: names.claim_ordinal(&name)?, name, object })
    }

    /// One of the annotations in which the operator notes what the volume holds.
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
