//! A source for imports that no operator runs: one pod that speaks plain HTTP, as vault-helm's does by default.

use std::time::Duration;

use anyhow::{Context, Result};
use e2e_harness::{Namespace, Target, eventually, restricted_pod};
use serde_json::{Value, json};

use super::OLD;
use crate::{PORT, Session, VERSION};

pub struct Plain {
    ns: Namespace,
    key: Value,
    pub root_token: String,
}

impl Plain {
    /// Starts it on `raft` or `file` storage, with the engine `data`, and stores its keys in the Secret `old-keys`.
    pub async fn start(ns: &Namespace, storage: &str) -> Result<Self> {
        let node = if storage == "raft" { "node_id = \"first\"" } else { "" };
        let config = format!(
            r#"disable_mlock = true
            api_addr = "http://{OLD}-0.{OLD}-internal:8200"
            cluster_addr = "https://{OLD}-0.{OLD}-internal:8201"
            listener "tcp" {{ address = "[::]:8200" tls_disable = true }}
            storage "{storage}" {{ path = "/vault/data" {node} }}"#
        );
        let labels = json!({ "app": OLD });
        let command = ["vault", "server", "-config=/config/vault.hcl"];
        let mut pod = restricted_pod(&format!("hashicorp/vault:{VERSION}"), &command);
        pod["securityContext"] = json!({ "fsGroup": 1000 });
        pod["enableServiceLinks"] = false.into();
        pod["volumes"] = json!([{ "name": "config", "configMap": { "name": OLD } }, { "name": "audit", "emptyDir": {} }]);
        let container = &mut pod["containers"][0];
        container["securityContext"]["runAsUser"] = 100.into();
        container["env"] = json!([{ "name": "HOME", "value": "/audit" }]);
        container["volumeMounts"] = json!([
            { "name": "config", "mountPath": "/config" },
            { "name": "data", "mountPath": "/vault/data" },
            { "name": "audit", "mountPath": "/audit" },
        ]);
        let claim = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
        let ports = json!([{ "name": "http", "port": PORT }]);
        let internal = format!("{OLD}-internal");
        let object = |version, kind, name: &str, field: &str, body| json!({ "apiVersion": version, "kind": kind, "metadata": { "name": name }, field: body });
        for object in [
            object("v1", "ConfigMap", OLD, "data", json!({ "vault.hcl": config })),
            object("v1", "Service", OLD, "spec", json!({ "selector": labels, "ports": ports })),
            object(
                "v1",
                "Service",
                &internal,
                "spec",
                json!({ "selector": labels, "ports": ports, "clusterIP": "None" }),
            ),
            object(
                "apps/v1",
                "StatefulSet",
                OLD,
                "spec",
                json!({
                    "serviceName": internal,
                    "selector": { "matchLabels": labels },
                    "template": { "metadata": { "labels": labels }, "spec": pod },
                    "volumeClaimTemplates": [{ "metadata": { "name": "data" }, "spec": claim }],
                }),
            ),
        ] {
            ns.apply(object).await?;
        }
        let mut old = Self { ns: ns.clone(), key: Value::Null, root_token: String::new() };
        let split = json!({ "secret_shares": 1, "secret_threshold": 1 });
        let reply = old.request("PUT", "sys/init", split).await?;
        old.root_token = reply["root_token"].as_str().context("no token")?.into();
        old.key = reply["keys_base64"][0].clone();
        let keys = json!({ "vault-unseal-0": old.key, "vault-root": old.root_token });
        ns.apply(object("v1", "Secret", "old-keys", "stringData", keys)).await?;
        old.unseal().await?;
        old.request("PUT", "sys/mounts/data", json!({ "type": "kv" })).await?;
        Ok(old)
    }

    pub async fn unseal(&self) -> Result<()> {
        self.request("PUT", "sys/unseal", json!({ "key": self.key })).await.map(drop)
    }

    /// Calls the source's own pod with the root token, until that works.
    pub async fn request(&self, method: &str, path: &str, body: Value) -> Result<Value> {
        eventually(path, async || {
            let session = self.session(Target::Pod(&format!("{OLD}-0")), &self.root_token).await?;
            session.request(method, path, body.clone()).await
        })
        .await
    }

    /// A client of the source's Service, with a token of its own that may use the engine `data`.
    pub async fn client(&self) -> Result<Session> {
        let rules = r#"path "data/*" { capabilities = ["create", "read", "update", "list"] }"#;
        self.request("PUT", "sys/policies/acl/app", json!({ "policy": rules })).await?;
        let reply = self
            .request("PUT", "auth/token/create", json!({ "policies": ["app"], "ttl": "1h" }))
            .await?;
        let token = reply["auth"]["client_token"].as_str().context("no token")?;
        self.session(Target::Service(OLD), token).await
    }

    async fn session(&self, target: Target<'_>, token: &str) -> Result<Session> {
        let base = format!("http://{}/v1", self.ns.reach(target, PORT).await?);
        let connect = || {
            let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
            let builder = builder.redirect(reqwest::redirect::Policy::none());
            builder.connect_timeout(Duration::from_secs(1)).timeout(Duration::from_secs(60)).build()
        };
        Ok(Session { connect: Box::new(connect), base, token: token.into() })
    }
}
