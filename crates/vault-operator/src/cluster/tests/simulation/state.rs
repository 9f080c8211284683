//! All that one history consists of: Kubernetes' objects, the Vault servers and the operator's memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::raft::Raft;
use crate::api::VaultService;
use crate::cluster::observed::Observed;
use crate::context::Silences;
use crate::model::keys::Keys;
use crate::model::marks::Marks;
use crate::model::record::Record;
use crate::model::release::Version;
use crate::model::shares::KeyCheck;
use crate::tests::fixtures::{Cluster, start};

/// The objects in the API server, or the operator's cached copies of them.
#[derive(Clone)]
pub struct Objects {
    pub vault: Arc<VaultService>,
    pub stateful_set: Option<Arc<StatefulSet>>,
    pub pods: BTreeMap<u32, Arc<Pod>>,
    pub claims: BTreeMap<u32, Arc<PersistentVolumeClaim>>,
    /// The key Secret.
    pub keys: Option<Keys>,
    pub record: Option<Arc<ConfigMap>>,
}

impl Objects {
    pub fn replicas(&self) -> u32 {
        let replicas = self.stateful_set.as_ref().and_then(|set| set.spec.as_ref()?.replicas);
        replicas.unwrap_or_default().unsigned_abs()
    }

    /// The version that new pods get.
    pub fn version(&self) -> Option<Version> {
        let pod = self.stateful_set.as_ref()?.spec.as_ref()?.template.spec.as_ref()?;
        Version::of_image(pod.containers[0].image.as_deref()?)
    }

    pub fn marks(&self) -> Option<Marks> {
        Record(self.record.clone()?).marks()
    }
}

/// A call to init, which goes on after the reconcile that made it.
pub struct InitCall {
    /// The pod that is called.
    pub pod: Arc<Pod>,
    /// The attempt and the volume, as the key Secret named them when the call began.
    pub keys: Keys,
    /// The unseal key, once Vault has answered.
    pub reply: Option<String>,
    /// Whether the operator that made the call has crashed. Vault still carries the call out.
    pub is_orphaned: bool,
}

/// Why a write was not made.
#[derive(Clone, Copy)]
pub enum Interrupted {
    /// A precondition did not hold, or Vault refused.
    Failed,
    Crashed,
}

/// A write's precondition.
pub fn require_current(holds: bool) -> Result<(), Interrupted> {
    holds.then_some(()).ok_or(Interrupted::Failed)
}

/// How likely each fault of the operator is.
#[derive(Clone, Copy, Default)]
pub struct Odds {
    /// That it crashes just before a write.
    pub crash: f64,
    /// That one of its caches misses the latest changes during a reconcile.
    pub stale_cache: f64,
    /// That it cannot reach a pod that is running.
    pub unreachable: f64,
}

pub struct Simulation {
    pub rng: StdRng,
    pub now: Timestamp,
    pub live: Objects,
    pub raft: Raft,
    /// What the operator observes apart from the modelled objects, such as valid certificates.
    pub fixed: Observed,
    pub cached: Objects,
    pub odds: Odds,
    /// The number of ticks until a crashed operator runs again.
    pub downtime: u32,
    pub init_call: Option<InitCall>,
    /// The result of the last check of the unseal keys, and the version of the Secret that it was for.
    pub key_check: Option<(String, KeyCheck)>,
    pub silences: Silences,
    /// The unseal key that the user holds while the key Secret lacks it.
    pub users_keys: Option<Keys>,
    /// The call to init whose keys have been stored.
    pub stored_cluster: Option<u32>,
    /// Whether the faults have destroyed so many disks that Raft may have lost writes.
    pub has_lost_majority: bool,
    /// The highest version that the operator has seen as leader, in a reconcile with no failed write.
    pub seen_leading: Option<Version>,
    /// The reason that the last reconcile reported.
    pub reason: &'static str,
    /// The number of writes that the operator has made.
    pub writes: usize,
    serial: u64,
    pub log: Vec<String>,
    /// The first invariant that was broken.
    pub violation: Option<String>,
}

impl Simulation {
    /// A new resource whose certificates have been issued.
    pub fn new(seed: u64, template: &Cluster) -> Self {
        let live = Objects {
            vault: Arc::new(template.vault.clone()),
            stateful_set: None,
            pods: BTreeMap::new(),
            claims: BTreeMap::new(),
            keys: None,
            record: None,
        };
        Self {
            rng: StdRng::seed_from_u64(seed),
            now: start(),
            cached: live.clone(),
            live,
            raft: Raft::default(),
            fixed: template.seen.clone(),
            odds: Odds::default(),
            downtime: 0,
            init_call: None,
            key_check: None,
            silences: Silences::default(),
            users_keys: None,
            stored_cluster: None,
            has_lost_majority: false,
            seen_leading: None,
            reason: "",
            writes: 0,
            serial: 0,
            log: Vec::new(),
            violation: None,
        }
    }

    /// A new UID or `resourceVersion`.
    pub fn serial(&mut self) -> String {
        self.serial += 1;
        self.serial.to_string()
    }

    pub fn chance(&mut self, odds: f64) -> bool {
        self.rng.random_bool(odds)
    }

    pub fn note(&mut self, event: impl AsRef<str>) {
        let second = self.now.duration_since(start()).as_secs();
        self.log.push(format!("{second:5}s {}", event.as_ref()));
    }

    /// Records a violation of `invariant` unless it holds.
    pub fn require(&mut self, holds: bool, invariant: &str) {
        if !holds && self.violation.is_none() {
            self.note(format!("VIOLATED: {invariant}"));
            self.violation = Some(invariant.into());
        }
    }

    /// Edits the resource, as the user or the operator's status write does.
    pub fn edit_vault(&mut self, edit: impl FnOnce(&mut VaultService)) {
        let version = self.serial();
        let vault = Arc::make_mut(&mut self.live.vault);
        edit(vault);
        vault.metadata.resource_version = Some(version);
    }

    pub fn store_keys(&mut self, keys: Keys) {
        self.live.keys = Some(Keys { resource_version: self.serial(), ..keys });
    }
}
