//! A Vault on Raft that the operator initialises and unseals. It starts with one node.

use std::cell::Cell;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use e2e_harness::{Namespace, eventually};
use e2e_vault_operator::{NEXT_VERSION, VERSION, Vault, manifest};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::{Step, Tenant};

pub struct Secrets {
    vault: Vault,
    name: String,
    written: Cell<usize>,
}

impl Secrets {
    pub fn new(ns: &Namespace, name: &str) -> Self {
        Self { vault: Vault::named(ns, name), name: name.into(), written: Cell::new(0) }
    }

    async fn replace_active(&self) -> Result<()> {
        let (pods, active) = (self.vault.namespace().api::<Pod>(), self.vault.active().await?);
        let old = pods.get(&active).await?.uid();
        pods.delete(&active, &DeleteParams::default()).await?;
        eventually("a new pod", async || {
            let pod = pods.get(&active).await?;
            ensure!(pod.uid() != old && e2e_harness::is_ready(&pod), "it is old or not ready");
            Ok(())
        })
        .await
    }
}

#[async_trait(?Send)]
impl Tenant for Secrets {
    fn manifests(&self) -> Result<Vec<Value>> {
        let configuration = json!({ "secretEngines": [{ "path": "data", "type": "kv" }] });
        let spec =
            json!({ "nodes": 1, "version": VERSION, "unseal": {}, "configuration": configuration });
        Ok(vec![manifest(&self.name, spec)])
    }

    async fn settled(&self) -> Result<()> {
        self.vault.settled().await.map(drop)
    }

    async fn write(&self) -> Result<()> {
        self.vault.put(&self.written.get().to_string()).await?;
        self.written.set(self.written.get() + 1);
        Ok(())
    }

    async fn verify(&self) -> Result<()> {
        let (stored, written) = (self.vault.keys().await?.len(), self.written.get());
        ensure!(stored == written, "{stored} of {written} secrets are left");
        Ok(())
    }

    async fn undergo(&self, step: Step) -> Result<()> {
        let policy =
            json!({ "name": "app", "rules": r#"path "data/*" { capabilities = ["read"] }"# });
        let spec = match step {
            Step::Change => json!({ "configuration": { "policies": [policy] } }),
            Step::Upgrade => {
                // That version's image does not start without IPC_LOCK.
                self.vault.namespace().enforce("privileged").await?;
                json!({ "version": NEXT_VERSION })
            }
            Step::Grow => json!({ "nodes": 3 }),
            Step::Shrink => json!({ "nodes": 2 }),
            Step::Rotate => {
                json!({ "TLS": { "generated": { "extraSANs": ["vault.example.com"] } } })
            }
            Step::FailOver => return self.replace_active().await,
            Step::Create | Step::Delete => bail!("{step:?} is common to all tenants"),
        };
        self.vault.patch(spec).await
    }
}
