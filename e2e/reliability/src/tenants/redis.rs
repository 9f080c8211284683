//! Three Redis servers on volumes, with a password.

use std::cell::{Cell, RefCell};

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use e2e_harness::{Namespace, eventually};
use e2e_redis_operator::{Group, volume};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Step, Tenant};

pub struct Cache {
    group: RefCell<Group>,
    written: Cell<usize>,
}

impl Cache {
    pub async fn new(ns: &Namespace, name: &str) -> Result<Self> {
        let group =
            Group { password: Some("canary-password".into()), ..Group::of(ns, name).await? };
        Ok(Self { group: group.into(), written: Cell::new(0) })
    }

    fn group(&self) -> Group {
        self.group.borrow().clone()
    }

    async fn rotate_password(&self) -> Result<()> {
        self.group.borrow_mut().password.get_or_insert_default().push('2');
        let group = self.group();
        group.ns.apply(secret(&group)).await?;
        for pod in group.pods().await? {
            group.connect(&pod.name_any()).await?;
        }
        Ok(())
    }
}

fn secret(group: &Group) -> Value {
    let (metadata, data) = (json!({ "name": group.name }), json!({ "password": group.password }));
    json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data })
}

#[async_trait(?Send)]
impl Tenant for Cache {
    fn manifests(&self) -> Result<Vec<Value>> {
        let group = self.group();
        let spec = json!({
            "redis": { "image": "redis:7" },
            "password": { "secretKeyRef": { "name": group.name, "key": "password" } },
            "dataVolumeClaimTemplate": volume("1Gi"),
        });
        Ok(vec![secret(&group), Group::manifest(&group.name, &spec)])
    }

    async fn settled(&self) -> Result<()> {
        self.group().agreed().await.map(drop)
    }

    async fn write(&self) -> Result<()> {
        let (group, number) = (self.group(), self.written.get());
        eventually("a write that a replica has", async || {
            let client = group.client(&group.promoted_since(0).await?).await?;
            client.order(&format!("SADD numbers {number}")).await?;
            ensure!(client.run::<u32>("WAIT 1 1000").await? > 0, "none has it");
            Ok(())
        })
        .await?;
        self.written.set(number + 1);
        Ok(())
    }

    async fn verify(&self) -> Result<()> {
        let group = self.group();
        let stored = eventually("a read", async || {
            group.client(&group.promoted_since(0).await?).await?.run::<usize>("SCARD numbers").await
        });
        let (stored, written) = (stored.await?, self.written.get());
        ensure!(stored == written, "{stored} of {written} numbers are left");
        Ok(())
    }

    async fn undergo(&self, step: Step) -> Result<()> {
        let group = self.group();
        let spec = match step {
            Step::Change => json!({ "config": { "maxmemory": "64mb" } }),
            Step::Upgrade => json!({ "redis": { "image": "redis:8" } }),
            Step::Grow => json!({ "replicas": 4 }),
            Step::Shrink => json!({ "replicas": 3 }),
            Step::Rotate => return self.rotate_password().await,
            Step::FailOver => {
                let (master, _, epoch) = group.roles().await?;
                group.crash(&master).await?;
                return group.promoted_since(epoch).await.map(drop);
            }
            Step::Create | Step::Delete => bail!("{step:?} is common to all tenants"),
        };
        group.change(spec).await
    }
}
