//! Issues certificates into the Secrets that an EtcdCluster's `spec.TLS` names.

use std::time::Duration;

use anyhow::Result;
use operator_core::pki::{Authority, KeyType, Leaf, PrivateKey, Validity};
use serde_json::{Value, json};

use crate::Etcd;

/// One authority for members and clients alike.
pub struct Certificates {
    authority: Authority,
    /// Whether the server's certificate allows clientAuth, as the startup probe and etcd's gateway need.
    pub server_is_client: bool,
}

fn validity() -> Validity {
    Validity::starting(jiff::Timestamp::now(), Duration::from_hours(24))
}

impl Certificates {
    pub fn new() -> Result<Self> {
        let name = format!("etcd-{}", operator_core::text::random_token(4));
        let authority =
            Authority::create(&name, PrivateKey::generate(KeyType::EcdsaP256)?, validity())?;
        Ok(Self { authority, server_is_client: true })
    }

    /// Writes new certificates into the Secrets that `manifest` names, and has the client use them.
    pub async fn issue(&self, etcd: &Etcd, manifest: &Value) -> Result<()> {
        let (name, ns) = (&etcd.name, etcd.ns.name());
        let tls = &manifest["spec"]["TLS"]["static"];
        let dns_names = vec![
            format!("*.{name}.{ns}.svc"),
            format!("*.{name}.{ns}.svc.cluster.local"),
            format!("{name}-client.{ns}.svc"),
            "localhost".into(),
        ];
        let authority = self.authority.certificate().to_pem();
        let mut secrets = Vec::new();
        for (secret, stem, client_auth) in [
            (&tls["member"]["peerSecret"], "peer", true),
            (&tls["member"]["serverSecret"], "server", self.server_is_client),
            (&tls["operatorSecret"], "etcd-client", true),
        ] {
            let key = PrivateKey::generate(KeyType::EcdsaP256)?;
            let leaf = Leaf {
                common_name: stem.into(),
                dns_names: dns_names.clone(),
                client_auth,
                ..Leaf::default()
            };
            let (certificate, key) =
                (self.authority.issue(&leaf, &key, validity())?.to_pem(), key.to_pem());
            etcd.credentials.replace(Some((authority.clone(), format!("{certificate}{}", *key))));
            secrets.push(json!({
                "apiVersion": "v1", "kind": "Secret", "metadata": { "name": secret },
                "stringData": {
                    format!("{stem}.crt"): certificate,
                    format!("{stem}.key"): *key,
                    format!("{stem}-ca.crt"): authority,
                },
            }));
        }
        etcd.ns.apply(json!({ "apiVersion": "v1", "kind": "List", "items": secrets })).await
    }
}
