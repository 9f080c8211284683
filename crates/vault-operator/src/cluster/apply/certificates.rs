//! Generates private keys and certificates, and writes their Secrets.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use operator_core::pki::{self, CaStep, Certificate, KeyType, Leaf, PrivateKey, Validity};
use operator_core::{Doing, Failure, Key, MANAGED_BY};
use serde_json::{Value, json};

use super::writer::Writer;
use crate::context::outdated;
use crate::model::tls::{CLIENT_CA, SERVER, SERVER_CA};
use crate::model::{Authorities, Certificates};
use crate::resources;

impl Writer<'_> {
    pub async fn change_ca(&self, step: CaStep) -> Result<(), Failure> {
        let entries = |old| step.entries(&self.names.name, old, Timestamp::now()).map_err(unusable);
        if let CaStep::Create(_) = step {
            let data =
                entries(None)?.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
            let metadata = self.names.metadata(self.names.ca_secret());
            let secret = Secret { metadata, data: Some(data.collect()), ..Secret::default() };
            self.context.secrets.wrote(self.owner.lasting().create(secret).await?);
            return Ok(());
        }
        let secret = self.observed_ca().await?;
        self.patch_observed(&secret, json!({ "data": entries(Some(&secret))? })).await
    }

    pub async fn remove_ca_owner(&self) -> Result<(), Failure> {
        let secret = self.own_secret(&self.names.ca_secret()).await?;
        self.patch_observed(
            &secret,
            json!({ "metadata": { "ownerReferences": without_controller(&secret) } }),
        )
        .await
    }

    /// Marks one of a managed etcd's Secrets as db-inspector's. Its content stays, so nothing restarts.
    pub async fn hand_over(&self, name: &str) -> Result<(), Failure> {
        let secret = self.own_secret(name).await?;
        let annotations = json!({
            "vault-operator.deckhand/owner": null,
            "vault-operator.deckhand/fields": null,
            "db-inspector.deckhand/owner": format!("EtcdCluster/{}", self.names.etcd()),
        });
        let mut metadata =
            json!({ "labels": { MANAGED_BY: "db-inspector" }, "annotations": annotations });
        if name == self.names.etcd_ca_secret() {
            metadata["ownerReferences"] = json!(without_controller(&secret));
        }
        self.patch_observed(&secret, json!({ "metadata": metadata })).await
    }

    pub async fn publish(&self, bundle: &[Certificate]) -> Result<(), Failure> {
        let entries = [(CLIENT_CA, pki::bundle_pem(bundle))];
        self.apply_secret(resources::secret(self.names, &self.names.client_secret(), entries)).await
    }

    /// Issues Vault's server certificate.
    pub async fn issue(&self, wanted: &Certificates) -> Result<(), Failure> {
        let names = self.names;
        let signer = Authorities::signing(&*self.observed_ca().await?).map_err(|_| outdated())?;
        let key = PrivateKey::generate(KeyType::EcdsaP256).map_err(unusable)?;
        let leaf = Leaf { common_name: names.name.clone(), ..wanted.leaf() };
        let validity = Validity::starting(Timestamp::now(), wanted.lifetime);
        let certificate = signer.issue(&leaf, &key, validity).map_err(unusable)?;
        let entries = [
            (SERVER.0, certificate.to_pem()),
            (SERVER.1, key.to_pem().to_string()),
            (SERVER_CA, signer.certificate().to_pem()),
        ];
        self.apply_secret(resources::secret(names, &names.server_secret(), entries)).await?;
        let message =
            format!("Issued a server certificate that lasts until {}", certificate.not_after());
        self.event("CertificateIssued", &message).await;
        Ok(())
    }

    async fn own_secret(&self, name: &str) -> Result<Arc<Secret>, Failure> {
        let secret = self.context.secrets.get(self.subject.key(), name).await?;
        secret.filter(|secret| self.owner.owns(&**secret)).ok_or_else(outdated)
    }

    /// The CA's Secret, provided that it still holds the CAs that it held when this write was planned.
    async fn observed_ca(&self) -> Result<Arc<Secret>, Failure> {
        let secret = self.context.secrets.get(self.subject.key(), &self.names.ca_secret()).await?;
        secret
            .filter(|secret| Some(Authorities::read(secret)) == self.seen.tls.authorities)
            .ok_or_else(outdated)
    }

    async fn patch_observed(&self, secret: &Secret, patch: Value) -> Result<(), Failure> {
        let version = secret.resource_version().unwrap_or_default();
        self.context.patch_secret(&Key::of(secret), &version, patch).await
    }

    /// Reads the Secret back into the cache. Otherwise the next reconcile could see the old one and issue again.
    async fn apply_secret(&self, secret: Secret) -> Result<(), Failure> {
        let name = &secret.name_any();
        self.owner.apply(&secret, None).await?;
        let written = self.context.core.api::<Secret>(&self.names.namespace).get(name).await;
        self.context.secrets.wrote(written.doing(format!("read Secret {name}"))?);
        Ok(())
    }
}

fn without_controller(secret: &Secret) -> Vec<&OwnerReference> {
    secret.owner_references().iter().filter(|owner| owner.controller != Some(true)).collect()
}

fn unusable(error: pki::Error) -> Failure {
    Failure::transient("InvalidCertificate", format!("Cannot issue a certificate: {error}"))
}
