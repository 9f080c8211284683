//! Fixtures for an etcd with logins and generated certificates, and for restoring one in place.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use e2e_harness::eventually;
use k8s_openapi::api::core::v1::Secret;
use operator_core::secrets;
use serde_json::{Value, json};

use crate::Etcd;

impl Etcd {
    /// Writes the Secret `guarded-passwords`, which the example `etcd-logins.yaml` names.
    pub async fn store_passwords(&self, root: &str, shop: &str) -> Result<()> {
        let data = json!({ "root": BASE64.encode(root), "shop": BASE64.encode(shop) });
        let metadata = json!({ "name": "guarded-passwords" });
        self.ns
            .apply(
                json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data }),
            )
            .await
    }

    /// Has the client use the certificate that the operator has generated for clients. Returns the CAs that it trusts.
    pub async fn use_generated_certificate(&self) -> Result<String> {
        let (api, name) = (self.ns.api::<Secret>(), format!("{}-client-tls", self.name));
        let secret = eventually("the client's Secret", async || Ok(api.get(&name).await?)).await?;
        let pem = |ending: &str| -> Result<String> {
            let value = secrets::value(&secret, &format!("etcd-client{ending}"));
            Ok(String::from_utf8(value.context("an entry is missing")?.into())?)
        };
        self.credentials.replace(Some((pem("-ca.crt")?, pem(".crt")? + &pem(".key")?)));
        pem("-ca.crt")
    }

    /// Waits until etcd takes this password, and returns a token.
    pub async fn token_for(&self, user: &str, password: &str) -> Result<String> {
        let login = json!({ "name": user, "password": password });
        let reply =
            eventually("a login", async || self.post("auth/authenticate", login.clone()).await)
                .await?;
        Ok(reply["token"].as_str().context("there is no token")?.into())
    }

    /// Waits until etcd refuses a request with these words.
    pub async fn refuses(&self, path: &str, body: Value, words: &str) -> Result<()> {
        eventually(&format!("etcd to say {words:?}"), async || {
            let refusal = self.post(path, body.clone()).await.err().context("it is taken")?;
            ensure!(refusal.to_string().contains(words), "{refusal}");
            Ok(())
        })
        .await
    }

    /// Orders a restore in place, and returns its token.
    pub async fn order_restore(&self, file: &str) -> Result<Value> {
        let token = self.status().await?["token"].take();
        let order = format!("{file}/{}", token.as_str().context("there is no token")?);
        self.patch(
            json!({ "metadata": { "annotations": { "db-inspector.deckhand/restore": order } } }),
        )
        .await?;
        Ok(token)
    }

    /// Waits until the restore with this token has reached one of `stages`, and returns `status.restore`.
    pub async fn restore_reaches(&self, token: &Value, stages: &[&str]) -> Result<Value> {
        self.while_it_progresses(&format!("the restore to be {stages:?}"), async || {
            let restore = self.status().await?["restore"].take();
            ensure!(
                restore["token"] == *token && stages.iter().any(|stage| restore["stage"] == *stage),
                "{restore}"
            );
            Ok(restore)
        })
        .await
    }

    /// Restores a file in place, and returns `status.restore` once that has ended either way.
    pub async fn restore_in_place(&self, file: &str) -> Result<Value> {
        self.restore_reaches(&self.order_restore(file).await?, &["Done", "Failed"]).await
    }

    /// The number of keys that [`Self::write_keys`] has written and that exist.
    pub async fn count_keys(&self) -> Result<usize> {
        let all = json!({ "key": BASE64.encode("keys/"), "range_end": BASE64.encode("keys0") });
        let reply = eventually("a read", async || self.post("kv/range", all.clone()).await).await?;
        Ok(reply["kvs"].as_array().map_or(0, Vec::len))
    }
}
