//! The caches and the memory that the reconcilers share while this
//! process is the leader.

mod access;
mod grants;
mod inits;
mod key_checks;
mod logins;
mod silences;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub use access::AccessCaches;
pub use inits::Inits;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{
    ConfigMap, PersistentVolumeClaim, Pod, Secret, Service, ServiceAccount,
};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
pub use key_checks::KeyChecks;
use kube::ResourceExt;
pub use logins::Logins;
use operator_core::{Cache, Failure, Key, Queue, Referenced, backup};
use serde_json::{Value, json};
pub use silences::Silences;

use crate::api::VaultService;
use crate::api::restore::VaultRestore;
use crate::metrics::Metrics;
use crate::model::Record;
use crate::model::configuration::Round;

#[derive(Clone)]
pub struct Context {
    pub core: operator_core::Context,
    /// The queue of the `cluster` reconciler.
    pub queue: Queue,
    pub vaults: Cache<VaultService>,
    pub restores: Cache<VaultRestore>,
    pub jobs: backup::Jobs,
    pub stateful_sets: Cache<StatefulSet>,
    pub services: Cache<Service>,
    pub budgets: Cache<PodDisruptionBudget>,
    pub policies: Cache<NetworkPolicy>,
    pub pods: Cache<Pod>,
    pub claims: Cache<PersistentVolumeClaim>,
    pub secrets: Referenced<Secret>,
    pub config_maps: Referenced<ConfigMap>,
    /// The ConfigMaps that hold a rendered `vault.hcl`, without that text.
    pub config_copies: Cache<ConfigMap>,
    pub accounts: Cache<ServiceAccount>,
    pub access: AccessCaches,
    pub logins: Logins,
    pub key_checks: KeyChecks,
    pub silences: Silences,
    pub inits: Inits,
    /// For each Vault, how far a check of its `spec.configuration` has got. One check can take several reconciles.
    pub rounds: Arc<Mutex<HashMap<Key, Round>>>,
    pub metrics: Metrics,
}

impl Context {
    /// Merge-patches a Secret, provided that it still has this `resourceVersion`.
    pub async fn patch_secret(
        &self,
        secret: &Key,
        version: &str,
        mut patch: Value,
    ) -> Result<(), Failure> {
        patch["metadata"]["resourceVersion"] = version.into();
        self.secrets.wrote(self.core.merge(secret, patch).await?);
        Ok(())
    }

    /// Like [`Self::patch_secret`], for a patch that `edit` makes from the content of the Secret with Vault's keys.
    pub async fn edit_keys(
        &self,
        vault: &Key,
        name: &str,
        version: &str,
        edit: impl FnOnce(&Secret) -> Option<Value>,
    ) -> Result<(), Failure> {
        let secret = self.secrets.get(vault, name).await?;
        let secret = secret.filter(|secret| secret.resource_version().as_deref() == Some(version));
        let patch = secret.as_deref().and_then(edit).ok_or_else(outdated)?;
        self.patch_secret(&vault.sibling(name), version, patch).await
    }

    /// Merge-patches the operator's ConfigMap `NAME-record`, provided that it is still as it was observed.
    pub async fn patch_record(&self, record: &Record, mut patch: Value) -> Result<(), Failure> {
        patch["metadata"]["resourceVersion"] = record.0.resource_version().into();
        self.config_maps.wrote(self.core.merge(&Key::of(&*record.0), patch).await?);
        Ok(())
    }

    /// Sets annotations on ConfigMap `NAME-record`. A null removes one.
    pub async fn stamp_record(&self, record: &Record, stamps: Value) -> Result<(), Failure> {
        self.patch_record(record, json!({ "metadata": { "annotations": stamps } })).await
    }
}

/// The failure for a plan that rests on something that has changed since. The reconcile then starts again.
pub fn outdated() -> Failure {
    Failure::conflict("Things changed while they were being looked at")
}
