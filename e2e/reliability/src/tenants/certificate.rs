//! A Service with a certificate, and a ConfigMap with the bundle. Its data is the CA.

use std::cell::RefCell;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use e2e_harness::Namespace;
use e2e_serving_cert::{
    INCLUDE_CA, INJECT, SECRET_NAME, annotate, bundle, delete, facts, force_rotation, issued,
    issued_when, reissued, text, wait_phase,
};
use k8s_openapi::api::core::v1::{Secret, Service};
use serde_json::{Value, json};

use super::{Step, Tenant};

pub struct Certificate {
    ns: Namespace,
    name: String,
    /// The names of the CAs that have signed for it, oldest first.
    signers: RefCell<Vec<String>>,
}

impl Certificate {
    pub fn new(ns: &Namespace, name: &str) -> Self {
        Self { ns: ns.clone(), name: name.into(), signers: RefCell::default() }
    }

    fn secret(&self) -> String {
        format!("{}-tls", self.name)
    }

    async fn signer(&self) -> Result<String> {
        Ok(facts(&text(&issued(&self.ns, &self.name).await?, "tls.crt"))?.issuer)
    }
}

#[async_trait(?Send)]
impl Tenant for Certificate {
    fn manifests(&self) -> Result<Vec<Value>> {
        let metadata = |annotations| json!({ "name": self.name, "annotations": annotations });
        let (bundle, service) =
            (metadata(json!({ INJECT: "true" })), metadata(json!({ SECRET_NAME: self.secret() })));
        let spec = json!({ "selector": { "app": "web" }, "ports": [{ "port": 443 }] });
        Ok(vec![
            json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": bundle }),
            json!({ "apiVersion": "v1", "kind": "Service", "metadata": service, "spec": spec }),
        ])
    }

    async fn settled(&self) -> Result<()> {
        issued(&self.ns, &self.name).await?;
        // The CA is beside the operator, which may be in another namespace.
        match self.ns.api::<Secret>().get_opt("signing-key").await? {
            Some(_) => wait_phase(&self.ns, "Steady").await,
            None => Ok(()),
        }
    }

    async fn write(&self) -> Result<()> {
        let signer = self.signer().await?;
        let mut signers = self.signers.borrow_mut();
        if signers.is_empty() {
            signers.push(signer);
        }
        Ok(())
    }

    async fn verify(&self) -> Result<()> {
        let (signer, signers) = (self.signer().await?, self.signers.borrow().clone());
        ensure!(signers.last() == Some(&signer), "the CA has become {signer}, after {signers:?}");
        let roots = bundle(&self.ns, &self.name, signers.len()).await?;
        let roots = roots.split_inclusive("-----END CERTIFICATE-----\n").map(facts);
        for root in roots {
            ensure!(signers.contains(&root?.subject), "the bundle has a root that never signed");
        }
        Ok(())
    }

    async fn undergo(&self, step: Step) -> Result<()> {
        let (ns, name) = (&self.ns, &self.name);
        let before = issued(ns, name).await?;
        match step {
            Step::Change => {
                annotate::<Service>(ns, name, json!({ INCLUDE_CA: "true" })).await?;
                issued_when(ns, name, |secret| !text(secret, "ca.crt").is_empty()).await?;
            }
            Step::Rotate => {
                let old = self.signer().await?;
                force_rotation(ns, &format!("after {old}")).await?;
                let is_new =
                    |it: &Secret| facts(&text(it, "tls.crt")).is_ok_and(|it| it.issuer != old);
                issued_when(ns, name, is_new).await?;
                let new = self.signer().await?;
                self.signers.borrow_mut().push(new);
            }
            Step::FailOver => {
                delete::<Secret>(ns, &self.secret()).await?;
                reissued(ns, name, &before).await?;
            }
            _ => bail!("a certificate has no step {step:?}"),
        }
        Ok(())
    }
}
