//! An ArangoDB cluster of one agent, two dbservers and one coordinator.

use std::cell::Cell;

use anyhow::{Result, bail};
use async_trait::async_trait;
use e2e_db_inspector::arango::{Arango, small_cluster};
use e2e_harness::Namespace;
use serde_json::{Value, json};

use super::{Step, Tenant};

pub struct Documents {
    arango: Arango,
    has_collection: Cell<bool>,
}

impl Documents {
    pub async fn new(ns: &Namespace, name: &str) -> Result<Self> {
        Ok(Self { arango: Arango::named(ns, name).await?, has_collection: Cell::new(false) })
    }
}

#[async_trait(?Send)]
impl Tenant for Documents {
    fn manifests(&self) -> Result<Vec<Value>> {
        let mut manifest = small_cluster(2)?;
        manifest["metadata"]["name"] = self.arango.name.clone().into();
        manifest["spec"]["image"] = "arangodb/arangodb:3.12.4".into();
        Ok(vec![manifest])
    }

    async fn settled(&self) -> Result<()> {
        self.arango.settled().await?;
        // The next fault may stop the other dbserver.
        self.arango.wait_in_sync().await
    }

    async fn write(&self) -> Result<()> {
        if !self.has_collection.replace(true) {
            self.arango.create_collection(json!(2)).await?;
        }
        self.arango.write_documents(1).await
    }

    async fn verify(&self) -> Result<()> {
        self.arango.assert_unharmed().await.map(drop)
    }

    fn expect_outage(&self) {
        self.arango.expect_outage();
    }

    async fn undergo(&self, step: Step) -> Result<()> {
        let arango = &self.arango;
        let spec = match step {
            Step::Change => json!({ "labels": { "team": "blue" } }),
            Step::Upgrade => json!({ "image": "arangodb:3.12.10" }),
            Step::Grow => json!({ "dbservers": { "count": 3 } }),
            Step::Shrink => json!({ "dbservers": { "count": 2 } }),
            Step::Rotate => {
                let member = arango.group("dbservers").await?.swap_remove(0);
                let old = arango.pod(&member).await?;
                arango.annotate_pod(&member, "rotate").await?;
                return arango.successor(&old).await.map(drop);
            }
            Step::FailOver => {
                let member = arango.group("dbservers").await?.swap_remove(0);
                return arango.kill_and_await(&member).await.map(drop);
            }
            Step::Create | Step::Delete => bail!("{step:?} is common to all tenants"),
        };
        arango.set(spec).await
    }
}
