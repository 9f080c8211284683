//! Makes keys and certificates, and writes their Secrets.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use operator_core::pki::{self, Authority, Certificate, KeyType, Leaf, PrivateKey, Validity};
use operator_core::{Doing, Failure, secrets, text};
use serde_json::json;

use super::{Work, outdated};
use crate::etcd::Side;
use crate::plan::CaStep;
use crate::spec::Certificates;
use crate::tls::{Authorities, CLIENT_CA, Ca, NEXT, PREVIOUS, SERVER, SERVER_CA, STANDARD};

impl Work<'_> {
    pub(super) async fn change_ca(&self, ca: Ca, step: CaStep) -> Result<(), Failure> {
        let name = ca.secret(&self.names);
        let data = match step {
            CaStep::Create(lifetime) => {
                let (certificate, key) = self.new_ca(lifetime)?;
                let secret = self.secret(&name, [(STANDARD.0, certificate), (STANDARD.1, key)]);
                self.vaults.secrets.wrote(self.owner.lasting().create(secret).await?);
                return Ok(());
            }
            CaStep::AddNext(lifetime) => {
                let (certificate, key) = self.new_ca(lifetime)?;
                json!({ NEXT.0: certificate, NEXT.1: key })
            }
            CaStep::Promote => {
                let secret = self.observed_ca(ca).await?;
                let old = |key: &str| secret.data.as_ref().and_then(|data| data.get(key));
                json!({
                    PREVIOUS: old(STANDARD.0),
                    STANDARD.0: old(NEXT.0),
                    STANDARD.1: old(NEXT.1),
                    NEXT.0: null,
                    NEXT.1: null,
                })
            }
            CaStep::DropPrevious => json!({ PREVIOUS: null }),
        };
        let version = self.observed_ca(ca).await?.resource_version().unwrap_or_default();
        self.write_secret(&name, &version, json!({ "data": data })).await
    }

    pub(super) async fn keep_ca(&self, ca: Ca) -> Result<(), Failure> {
        let name = ca.secret(&self.names);
        let secret = self.vaults.secrets.get(self.subject.key(), &name).await?;
        let secret = secret.filter(|secret| self.owner.owns(&**secret)).ok_or_else(outdated)?;
        let references = secret.owner_references().iter();
        let kept: Vec<_> = references.filter(|owner| owner.controller != Some(true)).collect();
        let patch = json!({ "metadata": { "ownerReferences": kept } });
        self.write_secret(&name, &secret.resource_version().unwrap_or_default(), patch).await
    }

    pub(super) async fn publish(&self, bundle: &[Certificate]) -> Result<(), Failure> {
        let data = [(CLIENT_CA, bytes(&pki::bundle_pem(bundle)))];
        self.apply_secret(self.secret(&self.names.client_secret(), data)).await
    }

    pub(super) async fn issue(&self, wanted: &Certificates) -> Result<(), Failure> {
        let (certificate, key, authorities) = self.sign(Ca::Vault, wanted).await?;
        let data = [
            (SERVER.0, bytes(&certificate.to_pem())),
            (SERVER.1, bytes(&key.to_pem())),
            (SERVER_CA, bytes(&authorities.signer.to_pem())),
        ];
        self.apply_secret(self.secret(&self.names.server_secret(), data)).await?;
        let message =
            format!("Issued a server certificate that lasts until {}", certificate.not_after());
        self.tell("CertificateIssued", &message).await;
        Ok(())
    }

    pub(super) async fn issue_for_etcd(
        &self,
        side: Side,
        wanted: &Certificates,
    ) -> Result<(), Failure> {
        let (certificate, key, authorities) = self.sign(Ca::Etcd, wanted).await?;
        let bundle = pki::bundle_pem(&authorities.bundle());
        let values = [bytes(&certificate.to_pem()), bytes(&key.to_pem()), bytes(&bundle)];
        self.apply_secret(
            self.secret(&side.secret(&self.names), side.files().into_iter().zip(values)),
        )
        .await
    }

    async fn sign(
        &self,
        ca: Ca,
        wanted: &Certificates,
    ) -> Result<(Certificate, PrivateKey, Authorities), Failure> {
        let secret = self.observed_ca(ca).await?;
        let pem = |key| secrets::value(&secret, key).unwrap_or_default();
        let signer = Authority::from_pem(pem(STANDARD.0), pem(STANDARD.1)).map_err(unusable)?;
        let key = PrivateKey::generate(KeyType::EcdsaP256).map_err(unusable)?;
        let leaf = Leaf {
            common_name: self.names.name.clone(),
            dns_names: wanted.dns_names.clone(),
            ip_addresses: wanted.ip_addresses.clone(),
            // etcd's members call each other, and themselves.
            client_auth: ca == Ca::Etcd,
            ..Leaf::default()
        };
        let validity = Validity::starting(Timestamp::now(), wanted.lifetime);
        let certificate = signer.issue(&leaf, &key, validity).map_err(unusable)?;
        Ok((certificate, key, Authorities::read(&secret).map_err(|_| outdated())?))
    }

    /// The CA Secret, provided that it still holds the authorities that the plan rests on.
    async fn observed_ca(&self, ca: Ca) -> Result<Arc<Secret>, Failure> {
        let secret = self.vaults.secrets.get(self.subject.key(), &ca.secret(&self.names)).await?;
        let planned = match ca {
            Ca::Vault => &self.seen.tls.authorities,
            Ca::Etcd => &self.seen.etcd.authorities,
        };
        secret.filter(|secret| Some(Authorities::read(secret)) == *planned).ok_or_else(outdated)
    }

    /// Reads the Secret back, or the next reconcile could see the old one and issue again.
    async fn apply_secret(&self, secret: Secret) -> Result<(), Failure> {
        self.owner.apply(&secret, None).await?;
        let name = secret.name_any();
        let written = self.cx.api::<Secret>(&self.names.namespace).get(&name).await;
        self.vaults.secrets.wrote(written.doing(format!("read Secret {name}"))?);
        Ok(())
    }

    fn new_ca(&self, lifetime: Duration) -> Result<(ByteString, ByteString), Failure> {
        // Two CAs of one name in a bundle confuse some clients.
        let name = format!("{}-ca-{}", self.names.name, text::random_token(4));
        let key = PrivateKey::generate(KeyType::EcdsaP256).map_err(unusable)?;
        let validity = Validity::starting(Timestamp::now(), lifetime);
        let ca = Authority::create(&name, key, validity).map_err(unusable)?;
        Ok((bytes(&ca.certificate().to_pem()), bytes(&ca.key().to_pem())))
    }

    fn secret(
        &self,
        name: &str,
        data: impl IntoIterator<Item = (&'static str, ByteString)>,
    ) -> Secret {
        let labels = Some(self.names.labels());
        Secret {
            metadata: ObjectMeta { name: Some(name.to_owned()), labels, ..ObjectMeta::default() },
            data: Some(data.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()),
            ..Secret::default()
        }
    }
}

fn bytes(pem: &str) -> ByteString {
    ByteString(pem.as_bytes().to_vec())
}

fn unusable(error: pki::Error) -> Failure {
    Failure::transient("InvalidCertificate", format!("Cannot issue a certificate: {error}"))
}
