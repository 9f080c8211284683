//! What is declared inside Vault: applied, repaired, pruned, and otherwise left alone.

use anyhow::{Context, Result, ensure};
use e2e_harness::{Namespace, Target, eventually};
use e2e_vault_operator::{Session, Vault, apply_example};
use serde_json::{Value, json};

#[tokio::test]
async fn declared_items_are_kept_in_place_and_only_ours_are_pruned() -> Result<()> {
    e2e_harness::test("vault-configured", async |ns| {
        let operator = ns.install("vault-operator", json!({ "resyncPeriod": "1s" })).await?;
        apply_example(ns, "configured.yaml").await?;
        let vault = Vault::attach(ns, "configured").await?;
        vault.reports("Configured", "Applied").await?;
        let root = vault.session(Target::Pod("configured-0"), &vault.root_token().await?).await?;
        ensure!(root.get("sys/auth/kubernetes/tune").await?["default_lease_ttl"] == 3600);
        root.request("PUT", "sys/policies/acl/mine", json!({ "policy": "# mine" })).await?;
        let secret = json!({ "data": { "value": "kept" } });
        eventually("the engine", async || root.request("PUT", "secret/data/a", secret.clone()).await).await?;

        root.request("PUT", "auth/kubernetes/role/app", json!({ "token_ttl": 5 })).await?;
        root.request("DELETE", "sys/policies/acl/app", Value::Null).await?;
        eventually("the drift to be repaired", async || {
            ensure!(root.get("auth/kubernetes/role/app").await?["data"]["token_ttl"] == 1200);
            root.get("sys/policies/acl/app").await
        })
        .await?;
        eventually("the repair to be recorded", async || {
            let told = vault.told("Configured").await?;
            let twice = |path| told.iter().filter(|event| event.ends_with(path)).count() == 2;
            ensure!(twice("role/app") && twice("acl/app"), "{told:?}");
            Ok(())
        })
        .await?;
        vault.wait_marked().await?;
        operator.assert_quiet(2).await?;
        let issuers = root.get("pki/issuers?list=true").await?;
        ensure!(issuers["data"]["keys"].as_array().context("no list")?.len() == 1, "{issuers}");

        let user = json!({
            "path": "users/ann",
            "dataFrom": { "password": { "name": "ann", "key": "password" } },
        });
        let configuration = json!({
            "policies": [{ "name": "bad", "rules": "path {" }, { "name": "good", "rules": "# good" }],
            "auth": [{ "path": "userpass", "type": "userpass", "writes": [user] }],
            "secretEngines": [{ "path": "pki", "type": "transit" }],
        });
        vault.patch(json!({ "configuration": configuration })).await?;
        let message = vault.reports("Configured", "ItemsFailed").await?;
        for part in ["sys/policies/acl/bad: ", "there is no Secret \"ann", "sys/mounts/pki: "] {
            ensure!(message.contains(part), "{message}");
        }
        for (path, stays) in [
            ("sys/policies/acl/good", true),
            ("sys/policies/acl/mine", true),
            ("secret/data/a", true),
            ("pki/issuers?list=true", true),
            ("sys/policies/acl/app", false),
            ("auth/kubernetes/role/app", false),
        ] {
            let answer = root.get(path).await;
            ensure!(answer.is_ok() == stays, "{path}: {answer:?}");
        }
        ensure!(root.get("sys/audit").await?["data"]["stdout/"]["type"] == "file");

        let passwords = ["first-canary", "second-canary"];
        for password in passwords {
            takes_password(ns, &root, password).await?;
        }
        // For this OpenBao's pod is replaced.
        vault.patch(json!({ "configuration": { "audit": null } })).await?;
        eventually("the audit device to go", async || {
            ensure!(vault.request("GET", "sys/audit", Value::Null).await?["data"] == json!({}));
            Ok(())
        })
        .await?;
        let shown = ns.kubectl(&["get", "events,vault", "-o", "json"]).await?;
        ensure!(!shown.contains("-canary"), "a password is shown");
        operator.assert_clean_log(&passwords).await
    })
    .await
}

async fn takes_password(ns: &Namespace, vault: &Session, password: &str) -> Result<()> {
    let (metadata, data) = (json!({ "name": "ann" }), json!({ "password": password }));
    ns.apply(
        json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data }),
    )
    .await?;
    // Otherwise the tries below would lock the user out.
    let tune = json!({ "user_lockout_config": { "lockout_disable": true } });
    vault.request("PUT", "sys/auth/userpass/tune", tune).await?;
    let login = async || vault.request("PUT", "auth/userpass/login/ann", data.clone()).await;
    eventually("the password to work", login).await.map(drop)
}
