//! The orders that change a Vault's keys, and the faults that tests put in their way.

use anyhow::{Context, Result, ensure};
use e2e_harness::{Target, documents, eventually, example};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::Vault;

/// Vault runs one generate-root at a time.
static GENERATING: Mutex<()> = Mutex::const_new(());

impl Vault {
    /// Gives an order with the current token, which follows `target`, and returns that token.
    pub async fn order(&self, name: &str, target: &str) -> Result<String> {
        let token = self.recovery_token().await?;
        self.annotate(&format!("vault-operator.deckhand/{name}"), &format!("{target}{token}"))
            .await?;
        Ok(token)
    }

    /// Waits until the order with this token has been recorded, and the Vault has settled.
    pub async fn order_is_done(&self, token: &str) -> Result<()> {
        eventually("the order to be recorded", async || {
            let status = self.status().await?;
            ensure!(status["recoveryToken"] != token, "{status}");
            Ok(())
        })
        .await?;
        self.settled().await.map(drop)
    }

    /// The names of the key Secret's entries.
    pub async fn key_names(&self) -> Result<Vec<String>> {
        let data = self.ns.api::<Secret>().get(&self.keys_secret()).await?.data;
        Ok(data.unwrap_or_default().into_keys().collect())
    }

    /// Refuses every write to the key Secret for which the CEL expression `refused` is true.
    pub async fn refuse_key_writes(&self, refused: &str, probe: Value) -> Result<()> {
        let rules = json!([{ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["secrets"] }]);
        let allowed = format!("object.metadata.name != '{}' || !({refused})", self.keys_secret());
        let validation =
            json!({ "expression": allowed, "message": "held by the test", "reason": "Forbidden" });
        self.ns.refuse(rules, json!([validation])).await?;
        let (secret, probe) = (self.keys_secret(), probe.to_string());
        eventually("the policy to be in force", async || {
            let patch =
                ["patch", "secret", &secret, "--type=merge", "--dry-run=server", "-p", &probe];
            let answer = self.ns.kubectl(&patch).await;
            ensure!(format!("{answer:?}").contains("held by the test"), "{answer:?}");
            Ok(())
        })
        .await
    }

    /// Gives the Vault the seal of the example `transit.yaml`, or with `disabled` takes it away, and orders the
    /// migration.
    pub async fn order_migration(&self, disabled: bool) -> Result<String> {
        let spec = &documents(example("vault-operator/transit.yaml"))?[0]["spec"];
        let mut seal = spec["unseal"]["seal"].clone();
        seal["disabled"] = disabled.into();
        self.patch(json!({ "unseal": { "seal": seal }, "pod": spec["pod"] })).await?;
        self.reports("Stalled", "SealChangeRefused").await?;
        self.order("migrate-seal", if disabled { "shamir/" } else { "transit/" }).await
    }

    /// Fails unless every pod has this type of seal, and no other in its configuration.
    pub async fn assert_seal(&self, seal: &str) -> Result<()> {
        for pod in self.pods().await? {
            let name = pod.metadata.name.unwrap_or_default();
            let status = self.session(Target::Pod(&name), "").await?.get("sys/seal-status").await?;
            ensure!(status["type"] == seal && status["migration"] == false, "{name}: {status}");
            let config =
                self.ns.exec_in(&name, "vault", &["cat", "/run/vault/config/vault.hcl"]).await?;
            ensure!(config.contains("seal \"") == (seal != "shamir"), "{name}: {config}");
        }
        Ok(())
    }

    /// Has Vault make a root token from the stored keys, without the operator.
    pub(crate) async fn generate_root(&self) -> Result<String> {
        let _alone = GENERATING.lock().await;
        let (secret, active) = (self.keys_secret(), self.active().await?);
        let credentials = json!({
            "role_id": self.secret_text(&secret, "role-id").await?,
            "secret_id": self.secret_text(&secret, "secret-id").await?,
        });
        let session = self.session(Target::Pod(&active), "").await?;
        let login = session.request("PUT", "auth/vault-operator/login", credentials).await?;
        let login = login["auth"]["client_token"].as_str().context("no token")?;
        let session = self.session(Target::Pod(&active), login).await?;
        session.request("DELETE", "sys/generate-root/attempt", Value::Null).await?;
        let attempt = session.request("PUT", "sys/generate-root/attempt", json!({})).await?;
        let is_share = |name: &&String| {
            name.starts_with("vault-unseal-") || name.starts_with("vault-recovery-")
        };
        for name in self.key_names().await?.iter().filter(is_share) {
            let body =
                json!({ "key": self.secret_text(&secret, name).await?, "nonce": attempt["nonce"] });
            let reply = session.request("PUT", "sys/generate-root/update", body).await?;
            let Some(encoded) = reply["encoded_token"].as_str().filter(|text| !text.is_empty())
            else {
                continue;
            };
            let padded = format!("{encoded:=<width$}", width = encoded.len().next_multiple_of(4));
            let ByteString(bytes) = serde_json::from_value(padded.into())?;
            let otp = attempt["otp"].as_str().context("no one-time password")?.bytes();
            return Ok(String::from_utf8(
                bytes.iter().zip(otp).map(|(byte, mask)| byte ^ mask).collect(),
            )?);
        }
        anyhow::bail!("Secret {secret} has too few keys to make a root token")
    }
}
