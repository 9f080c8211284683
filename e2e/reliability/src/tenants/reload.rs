//! A Deployment that follows a Secret and a ConfigMap. It must roll exactly once for each change.

use std::cell::Cell;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use e2e_harness::{Namespace, eventually};
use e2e_secret_reloader::{OBSERVED, Workload, patch, rollouts_in};
use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Step, Tenant};

pub struct Reload {
    ns: Namespace,
    workload: Workload,
    changes: Cell<usize>,
}

impl Reload {
    pub fn new(ns: &Namespace, name: &str) -> Self {
        let workload = Workload::of_secret(name, name).using("ConfigMap", name);
        Self { ns: ns.clone(), workload, changes: Cell::new(0) }
    }

    async fn change(&self, kind: &str) -> Result<()> {
        let field = if kind == "Secret" { "stringData" } else { "data" };
        let value = format!("canary-value-{}", self.changes.get() + 1);
        let data = json!({ field: { "VALUE": value } });
        let before = eventually("the record", async || self.record().await).await?;
        eventually("the change", async || {
            patch(&self.ns, kind, &self.workload.name, data.clone()).await
        })
        .await?;
        self.changes.set(self.changes.get() + 1);
        // Until then it may roll once more, and that would pass for the next change's rollout.
        eventually("a record of the change", async || {
            ensure!(self.record().await? != before, "it is the old one");
            Ok(())
        })
        .await?;
        self.verify().await
    }

    /// What the operator has recorded, once Kubernetes has made the ReplicaSets that go with it.
    async fn record(&self) -> Result<Option<String>> {
        let workload = self.ns.api::<Deployment>().get(&self.workload.name).await?;
        let seen = workload.status.as_ref().and_then(|status| status.observed_generation);
        ensure!(seen == workload.metadata.generation, "the Deployment controller is behind");
        Ok(workload.annotations().get(OBSERVED).cloned())
    }
}

#[async_trait(?Send)]
impl Tenant for Reload {
    fn manifests(&self) -> Result<Vec<Value>> {
        let metadata = json!({ "name": self.workload.name });
        let source = |kind| json!({ "apiVersion": "v1", "kind": kind, "metadata": metadata });
        let mut workload = self.workload.manifest();
        // Rollouts are counted by what they leave.
        workload["spec"]["revisionHistoryLimit"] = 1000.into();
        Ok(vec![source("Secret"), source("ConfigMap"), workload])
    }

    async fn settled(&self) -> Result<()> {
        self.workload.wait_recorded(&self.ns).await
    }

    async fn write(&self) -> Result<()> {
        self.change("Secret").await
    }

    async fn verify(&self) -> Result<()> {
        let changes = self.changes.get();
        let rollouts = eventually("a rollout for each change", async || {
            let rollouts = rollouts_in(&self.ns).await?.remove(&self.workload.name).unwrap_or(0);
            ensure!(rollouts >= changes, "there are {rollouts} for {changes}");
            Ok(rollouts)
        });
        let rollouts = rollouts.await?;
        ensure!(rollouts == changes, "it rolled {rollouts} times for {changes} changes");
        Ok(())
    }

    async fn undergo(&self, step: Step) -> Result<()> {
        match step {
            Step::Change => self.change("ConfigMap").await,
            Step::Rotate => self.change("Secret").await,
            _ => bail!("a workload has no step {step:?}"),
        }
    }
}
