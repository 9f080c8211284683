//! Writes the children and the record, and deletes what has no owner reference.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Secret, Service};
use kube::ResourceExt;
use kube::api::{ListParams, ObjectMeta};
use operator_core::conditions::{self, Conditions};
use operator_core::monitoring::{self, ServiceMonitor};
use operator_core::{Doing, Failure, Key, Kind};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Work, outdated};
use crate::api::ManagedEtcd;
use crate::api::restore::{VaultRestore, VaultRestoreSpec};
use crate::controller::Vaults;
use crate::marks::{self, Marks};
use crate::names::FINALIZER;
use crate::resources::{self, Blueprint};
use crate::snapshots;
use crate::storage::Record;

const MONITORED: &str = "Monitored";

impl Work<'_> {
    /// The configuration goes first, since a new pod reads it as it starts.
    pub(super) async fn workload(&self, blueprint: &Blueprint) -> Result<(), Failure> {
        let config =
            self.vaults.config_maps.get(self.subject.key(), &blueprint.config_copy).await?;
        self.owner.apply(&blueprint.config_map()?, config.as_deref()).await?;
        self.owner.apply(&blueprint.workload()?, self.seen.workload.as_deref()).await?;
        self.prune_copies(blueprint).await
    }

    /// The copy of an earlier `configMapName` goes once no pod has it, and none can get it.
    async fn prune_copies(&self, blueprint: &Blueprint) -> Result<(), Failure> {
        let template =
            self.seen.workload.iter().filter_map(|it| it.spec.as_ref()?.template.spec.as_ref());
        let pods = self.seen.nodes.iter().filter_map(|node| node.pod.spec.as_ref());
        let volumes = pods.chain(template).flat_map(|pod| pod.volumes.iter().flatten());
        let mounted = volumes.filter_map(|volume| Some(&volume.config_map.as_ref()?.name));
        let used: Vec<_> = mounted.chain([&blueprint.config_copy]).collect();
        let copies = self.vaults.copies.select(&self.names.namespace, |it| self.owner.owns(it));
        self.owner.prune(&copies, |copy| used.contains(&&copy.name_any())).await.map(drop)
    }

    pub(super) async fn surroundings(&self, blueprint: &Blueprint) -> Result<(), Failure> {
        let (key, vault) = (self.subject.key(), self.subject.get());
        let policy = resources::network_policy(&vault, &self.seen.own_namespace)?;
        let guarded = self.keep(policy, self.vaults.policies.get(key)).await;
        for service in resources::services(&vault, self.seen.is_held())? {
            let cached = self.vaults.services.get(&key.sibling(service.name_any()));
            self.owner.apply(&service, cached.as_deref()).await?;
        }
        let budget = resources::budget(&vault, blueprint.replicas)?;
        let budgeted = self.keep(budget, self.vaults.budgets.get(key)).await;
        self.monitor().await.and(budgeted).and(guarded)
    }

    /// Its kind cannot be watched, so the condition tells whether there is one to remove.
    async fn monitor(&self) -> Result<(), Failure> {
        let (vault, names) = (self.subject.get(), &self.names);
        let wanted = vault.spec.monitoring.as_ref().and_then(|it| it.service_monitor.as_ref());
        let made =
            vault.status.iter().any(|it| conditions::find(&it.conditions, MONITORED).is_some());
        let applied = match wanted.filter(|monitor| monitor.enabled != Some(false)) {
            Some(wanted) => {
                let (name, labels) = (Some(names.name.clone()), Some(names.labels()));
                let metadata = ObjectMeta { name, labels, ..ObjectMeta::default() };
                let monitor = wanted.scrape.services(metadata, &names.selector(), "prometheus");
                Some(monitoring::apply(&self.owner, &monitor).await?)
            }
            None if made => {
                monitoring::remove::<ServiceMonitor>(
                    self.cx,
                    &self.owner,
                    &names.namespace,
                    &names.name,
                )
                .await?;
                None
            }
            None => return Ok(()),
        };
        let written = self.subject.write_status(|status| {
            let mut list = Conditions::new(
                &mut status.conditions,
                vault.metadata.generation,
                Timestamp::now(),
            );
            match applied {
                Some(true) => {
                    list.set(MONITORED, true, "Applied", "The ServiceMonitor is in place")
                }
                Some(false) => list.set(
                    MONITORED,
                    false,
                    "KindMissing",
                    "The cluster has no kind ServiceMonitor",
                ),
                None => list.remove(MONITORED),
            }
        });
        written.await.map(drop)
    }

    pub(super) async fn snapshots(&self, request: Option<&str>) -> Result<(), Failure> {
        let vault = self.subject.get();
        let recipe = snapshots::recipe(&vault, self.seen)?;
        let old = vault.status.as_ref().and_then(|status| status.snapshots.as_ref());
        let new = self
            .vaults
            .jobs
            .keep(&self.owner, self.subject.key(), recipe.as_ref(), request, old)
            .await?;
        self.subject.write_status(|status| status.snapshots = new).await.map(drop)
    }

    pub(super) async fn order_restore(&self, name: &str) -> Result<(), Failure> {
        let vault = self.subject.get();
        let (source, record) =
            vault.spec.restore_from.clone().zip(self.seen.record.as_ref()).ok_or_else(outdated)?;
        let order = VaultRestoreSpec {
            vault_service: self.names.name.clone(),
            token: record.token(&vault),
            snapshot: source.snapshot,
            force: Some(true),
            keys_secret: Some(source.keys_secret),
        };
        self.owner.create(VaultRestore::new(name, order)).await.map(drop)
    }

    /// Applies a child that is wanted, and deletes one that no longer is.
    async fn keep<K: Kind + Serialize>(
        &self,
        wanted: Option<K>,
        cached: Option<Arc<K>>,
    ) -> Result<(), Failure> {
        match wanted {
            Some(wanted) => self.owner.apply(&wanted, cached.as_deref()).await.map(drop),
            None => self.owner.prune(cached.as_slice(), |_| false).await.map(drop),
        }
    }

    pub(super) async fn etcd_cluster(&self, wanted: &ManagedEtcd) -> Result<(), Failure> {
        let cluster = resources::etcd_cluster(&self.subject.get(), wanted)?;
        match self.owner.apply(&cluster, self.seen.etcd.cluster.as_deref()).await {
            Err(failure) if failure.reason() == "NotFound" => Err(Failure::transient(
                "EtcdKindMissing",
                "spec.storage.etcd needs the kind EtcdCluster. Install db-inspector",
            )),
            applied => applied.map(drop),
        }
    }

    /// Changes the record, provided that it is still as it was observed. A null removes a stamp.
    pub(super) async fn record(&self, stamps: Value) -> Result<(), Failure> {
        let Some(record) = &self.seen.record else {
            let metadata = ObjectMeta {
                name: Some(self.names.record()),
                labels: Some(self.names.labels()),
                annotations: serde_json::from_value(stamps).ok(),
                ..ObjectMeta::default()
            };
            let record = ConfigMap { metadata, ..ConfigMap::default() };
            self.vaults.config_maps.wrote(self.owner.lasting().create(record).await?);
            return Ok(());
        };
        self.vaults.stamp_record(record, stamps).await
    }

    pub(super) async fn mark(&self, marks: Option<&Marks>) -> Result<(), Failure> {
        let record = &*self.seen.record.as_ref().ok_or_else(outdated)?.0;
        let patch = json!({
            "metadata": { "resourceVersion": record.resource_version() },
            "data": { marks::KEY: marks.map(|marks| json!(marks).to_string()) },
        });
        self.vaults.config_maps.wrote(self.cx.merge(&Key::of(record), patch).await?);
        Ok(())
    }

    /// Whether the deletion was one that leaves the children.
    ///
    /// The garbage collector takes their owner references off before it takes its finalizer off the resource,
    /// but the caches may show those two in either order.
    async fn is_orphaned(&self) -> Result<bool, Failure> {
        let (namespace, selector) = (&self.names.namespace, self.names.selector_text());
        let ours = ListParams::default().labels(&selector);
        let sets = self.cx.api::<StatefulSet>(namespace).list_metadata(&ours).await;
        let services = self.cx.api::<Service>(namespace).list_metadata(&ours).await;
        let sets = sets.doing("list the StatefulSets")?.into_iter().map(|it| it.metadata);
        let services = services.doing("list the Services")?.into_iter().map(|it| it.metadata);
        Ok(sets.chain(services).any(|child| child.owner_references.unwrap_or_default().is_empty()))
    }

    /// The keys go last, so that no volume is ever left without them.
    pub(super) async fn purge(&self) -> Result<(), Failure> {
        if self.is_orphaned().await? {
            return self.subject.remove_finalizer(FINALIZER).await;
        }
        let ours = ListParams::default().labels(&self.names.selector_text());
        let claims = self.cx.api::<PersistentVolumeClaim>(&self.names.namespace).list(&ours).await;
        for claim in claims.doing("list the volumes")? {
            self.cx.delete(&claim).await?;
        }
        if let Some(record) = &self.seen.record {
            self.cx.delete(&*record.0).await?;
        }
        for name in [&self.names.ca_secret(), &self.keys_secret] {
            let secret = self.vaults.secrets.get(self.subject.key(), name).await?;
            self.owner.prune(secret.as_slice(), |_| false).await?;
        }
        self.subject.remove_finalizer(FINALIZER).await
    }
}

impl Vaults {
    /// Merges what `edit` gives into a key Secret, provided that it still has this version.
    pub async fn edit_keys(
        &self,
        vault: &Key,
        name: &str,
        version: &str,
        edit: impl FnOnce(&Secret) -> Option<Value>,
    ) -> Result<(), Failure> {
        let secret = self.secrets.get(vault, name).await?;
        let secret = secret.filter(|it| it.resource_version().as_deref() == Some(version));
        let mut patch = secret.as_deref().and_then(edit).ok_or_else(outdated)?;
        patch["metadata"]["resourceVersion"] = version.into();
        self.secrets.wrote(self.cx.merge(&vault.sibling(name), patch).await?);
        Ok(())
    }

    pub async fn stamp_record(&self, record: &Record, stamps: Value) -> Result<(), Failure> {
        let metadata =
            json!({ "resourceVersion": record.0.resource_version(), "annotations": stamps });
        let key = Key::of(&*record.0);
        self.config_maps.wrote(self.cx.merge(&key, json!({ "metadata": metadata })).await?);
        Ok(())
    }
}
