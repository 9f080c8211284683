//! Changes that a user makes, at the worst moment or with the wrong content.

use std::time::Duration;

use anyhow::{Result, ensure};
use e2e_db_inspector::arango::{Arango, variant};
use e2e_db_inspector::install;
use e2e_harness::Namespace;
use operator_core::pki::{Authority, KeyType, PrivateKey, Validity};
use serde_json::json;

/// From that moment the operator can verify no server, so it has no proof of a quorum either.
pub async fn authority(ns: &Namespace) -> Result<()> {
    install(ns, json!({})).await?;
    let replace = async || {
        let key = PrivateKey::generate(KeyType::EcdsaP256)?;
        let validity = Validity::starting(jiff::Timestamp::now(), Duration::from_hours(24 * 365));
        let key_pem = key.to_pem();
        let certificate = Authority::create("own", key, validity)?.certificate().to_pem();
        let data = json!({ "ca.crt": certificate, "ca.key": *key_pem });
        let metadata = json!({ "name": "own-ca" });
        ns.apply(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data })).await
    };
    replace().await?;
    let spec = json!({ "tls": { "caSecretName": "own-ca" }, "dbservers": { "count": 2 } });
    let arango = Arango::start(ns, &variant("arango-cluster.yaml", spec)?, &[1, 2]).await?;
    let members = arango.members().await?;
    let work = async {
        replace().await?;
        let check = async || {
            for member in &members {
                // Any status will do: the handshake is what counts.
                arango.connect_to(member).await?.send("GET", "/_api/version", &json!(null)).await?;
            }
            Ok(())
        };
        arango.while_it_progresses("certificates of the new authority", check).await?;
        ensure!(arango.settled().await? == members, "a member was replaced");
        Ok(())
    };
    arango.under_writes(work).await
}
