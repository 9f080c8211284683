//! Writes the objects that make up a Vault, such as its StatefulSet and Services, and the record: ConfigMap
//! `NAME-record`, in which the operator keeps its own state. When the resource is deleted, removes the objects that
//! have no owner reference.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Service};
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams, PostParams};
use operator_core::backup::{ProofRecipe, Recipe};
use operator_core::{Doing, Failure, monitoring};
use serde_json::Value;

use super::writer::Writer;
use crate::cluster::observed::Applied;
use crate::cluster::plan::Children;
use crate::model::EtcdCluster;
use crate::names::FINALIZER;
use crate::resources;

impl Writer<'_> {
    /// Applies the rendered `vault.hcl` before the StatefulSet, because a new pod reads it as it starts.
    pub async fn apply_workload(&self, children: &Children) -> Result<(), Failure> {
        let Self { context, owner, .. } = self;
        let config = context.config_maps.get(self.subject.key(), &children.workload.config_copy);
        owner.apply(&children.config_map, config.await?.as_deref()).await?;
        let accounts = &self.seen.accounts;
        if let Some(account) = &children.account {
            let cached = accounts.iter().find(|cached| cached.name_any() == account.name_any());
            owner.apply(account, cached.map(|cached| &**cached)).await?;
        }
        match self.seen.stateful_set.as_deref() {
            Some(old) if children.needs_new_stateful_set => {
                return self.orphan_pods(old, &children.stateful_set).await;
            }
            cached if children.pods_outlive => {
                owner.lasting().apply(&children.stateful_set, cached).await?
            }
            cached => owner.apply(&children.stateful_set, cached).await?,
        };
        owner
            .prune(accounts, |account| children.used_accounts.contains(&account.name_any()))
            .await?;
        let copies = context.config_copies.select(&self.names.namespace, |copy| owner.owns(copy));
        let mounted = &children.mounted_config_maps;
        owner.prune(&copies, |copy| mounted.contains(&copy.name_any())).await.map(drop)
    }

    /// Deletes the StatefulSet without its pods, so that the next reconcile creates `new`. A dry run first shows that the
    /// API server takes `new`, or else nothing would replace a pod that ends.
    async fn orphan_pods(&self, old: &StatefulSet, new: &StatefulSet) -> Result<(), Failure> {
        let core = &self.context.core;
        let dry_run = PostParams { dry_run: true, field_manager: None };
        match core.api(&self.names.namespace).create(&dry_run, new).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => {}
            tried => drop(tried.doing(format!("create StatefulSet {} again", new.name_any()))?),
        }
        core.delete_with(old, DeleteParams::orphan()).await.map(drop)
    }

    pub async fn apply_service(&self, service: &Service, outlives: bool) -> Result<(), Failure> {
        let cached = self.context.services.get(&self.subject.key().sibling(service.name_any()));
        let owner = if outlives { &self.owner.lasting() } else { &self.owner };
        owner.apply(service, cached.as_deref()).await.map(drop)
    }

    /// Applies the NetworkPolicy, the Services, the PodDisruptionBudget and the ServiceMonitor.
    pub async fn apply_network(
        &self,
        children: &Children,
        applied: &mut Applied,
    ) -> Result<(), Failure> {
        let Self { context, owner, .. } = self;
        let key = self.subject.key();
        let policy = owner.sync(children.network_policy.as_ref(), context.policies.get(key)).await;
        // A setting that the API server refuses in one Service must not hold up the others.
        let mut services = Ok(());
        for service in &children.services {
            let outlives =
                children.pods_outlive && service.name_any() == self.names.with("internal");
            services = services.and(self.apply_service(service, outlives).await);
        }
        let budget = owner.sync(children.budget.as_ref(), context.budgets.get(key)).await;
        if children.sync_monitor {
            let monitor = monitoring::sync(owner, &key.name, children.monitor.as_ref());
            applied.monitor = Some(monitor.await?);
        }
        services.and(budget).and(policy)
    }

    /// Applies the snapshot CronJob and Jobs. Their result goes into the status at once, not at the end of the
    /// reconcile, because the finished Jobs that it was read from have just been deleted.
    pub async fn sync_snapshots(
        &self,
        recipe: Option<&Recipe>,
        request: Option<&str>,
    ) -> Result<(), Failure> {
        let (key, old) = (self.subject.key(), self.spec.reported.snapshots.as_ref());
        let new = self.context.jobs.keep(&self.owner, key, recipe, request, old).await?;
        self.subject.write_status(|status| status.snapshots = new).await.map(drop)
    }

    /// The same for the proofs.
    pub async fn sync_proofs(&self, recipe: Option<&ProofRecipe>) -> Result<(), Failure> {
        let (key, old) = (self.subject.key(), self.spec.reported.proof.as_ref());
        let request = self.spec.orders.prove.as_deref();
        let new = self.context.jobs.keep_proofs(&self.owner, key, recipe, request, old).await?;
        self.subject.write_status(|status| status.proof = new).await.map(drop)
    }

    pub async fn apply_etcd(&self, cluster: &EtcdCluster) -> Result<(), Failure> {
        match self.owner.apply(cluster, self.seen.etcd.cluster.as_deref()).await {
            Err(failure) if failure.reason() == "NotFound" => Err(Failure::transient(
                "EtcdKindMissing",
                "spec.storage.etcd needs the kind EtcdCluster. Install db-inspector",
            )),
            applied => applied.map(drop),
        }
    }

    /// Sets annotations on the record, or creates the record with them. A null removes an annotation.
    pub async fn stamp_record(&self, stamps: Value) -> Result<(), Failure> {
        if let Some(record) = &self.seen.record {
            return self.context.stamp_record(record, stamps).await;
        }
        let record = resources::record(self.names, serde_json::from_value(stamps).ok());
        self.context.config_maps.wrote(self.owner.lasting().create(record).await?);
        Ok(())
    }

    /// Deletes the Vault's volumes and Secrets. The unseal keys go last, so that an interruption never leaves a volume
    /// without them.
    pub async fn purge(&self) -> Result<(), Failure> {
        let (core, namespace) = (&self.context.core, &self.names.namespace);
        let ours = ListParams::default().labels(&self.names.selector_text());
        // The plan has checked for `--cascade=orphan`, but in the caches. They can show that the garbage collector has
        // removed its finalizer before they show that it has removed the owner references from the Vault's objects.
        let sets = core.api::<StatefulSet>(namespace).list_metadata(&ours).await;
        let services = core.api::<Service>(namespace).list_metadata(&ours).await;
        let sets = sets.doing("list the StatefulSets")?;
        let services = services.doing("list the Services")?;
        if sets.iter().any(|set| set.owner_references().is_empty())
            || services.iter().any(|service| service.owner_references().is_empty())
        {
            return self.subject.remove_finalizer(FINALIZER).await;
        }
        let claims = core.api::<PersistentVolumeClaim>(namespace).list(&ours).await;
        for claim in claims.doing("list the volumes")? {
            core.delete(&claim).await?;
        }
        if let Some(record) = &self.seen.record {
            core.delete(&*record.0).await?;
        }
        for name in [&self.names.ca_secret(), &self.names.keys_secret] {
            let secret = self.context.secrets.get(self.subject.key(), name).await?;
            self.owner.sync(None, secret).await?;
        }
        self.subject.remove_finalizer(FINALIZER).await
    }
}
