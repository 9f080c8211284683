//! Three etcd members on volumes.

use std::cell::Cell;

use anyhow::{Result, bail};
use async_trait::async_trait;
use e2e_db_inspector::{Etcd, manifest};
use e2e_harness::Namespace;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Step, Tenant};

pub struct Store {
    etcd: Etcd,
    size: Cell<usize>,
}

impl Store {
    pub async fn new(ns: &Namespace, name: &str) -> Result<Self> {
        Ok(Self { etcd: Etcd::named(ns, name).await?, size: Cell::new(3) })
    }

    async fn resize(&self, size: usize) -> Result<()> {
        self.size.set(size);
        self.etcd.set(json!({ "size": size })).await
    }
}

#[async_trait(?Send)]
impl Tenant for Store {
    fn manifests(&self) -> Result<Vec<Value>> {
        let mut manifest = manifest("etcd.yaml")?;
        manifest["metadata"]["name"] = self.etcd.name.clone().into();
        Ok(vec![manifest])
    }

    async fn settled(&self) -> Result<()> {
        self.etcd.claims_become(&self.etcd.settled(self.size.get()).await?).await
    }

    async fn write(&self) -> Result<()> {
        self.etcd.write_keys(1).await
    }

    async fn verify(&self) -> Result<()> {
        self.etcd.assert_no_key_lost().await.map(drop)
    }

    async fn undergo(&self, step: Step) -> Result<()> {
        let etcd = &self.etcd;
        match step {
            Step::Change => etcd.set(json!({ "pod": { "labels": { "team": "blue" } } })).await,
            Step::Upgrade => etcd.set(json!({ "version": "3.4.23" })).await,
            Step::Grow => self.resize(4).await,
            Step::Shrink => self.resize(3).await,
            Step::Rotate => {
                let leader = etcd.leader().await?;
                let old = etcd.ns.api::<Pod>().get(&leader).await?.uid();
                etcd.annotate_pod(&leader, "rotate").await?;
                etcd.new_pod(&leader, old).await.map(drop)
            }
            Step::FailOver => {
                let leader = etcd.leader().await?;
                etcd.lose_volume(&leader).await?;
                etcd.settled_without(self.size.get(), &[&leader]).await.map(drop)
            }
            Step::Create | Step::Delete => bail!("{step:?} is common to all tenants"),
        }
    }
}
