//! Tests what the operator's login and the snapshot Job's may do, by asking the real Vault.

use anyhow::{Context, Result, ensure};
use e2e_harness::{Target, eventually};
use e2e_vault_operator::{Session, Vault, apply_example, install};
use serde_json::{Value, json};

const OWN_POLICY: &str = "sys/policies/acl/vault-operator";
const JOB_POLICY: &str = "sys/policies/acl/vault-operator-snapshot-job";
const JOB_ROLE: &str = "auth/vault-operator/role/vault-operator-snapshot-job";
/// What neither login may do, whatever the spec says.
const NEVER: [(&str, &str); 7] = [
    ("GET", "data/secret"),
    ("PUT", "data/secret"),
    ("DELETE", "sys/mounts/data"),
    ("PUT", "sys/policies/acl/default"),
    ("PUT", "auth/token/create"),
    ("PUT", "auth/vault-operator/role/vault-operator"),
    ("PUT", "sys/storage/raft/snapshot-force"),
];

async fn log_in(vault: &Vault, secret: &str) -> Result<Session> {
    let [role_id, secret_id] = ["role-id", "secret-id"].map(|key| vault.secret_text(secret, key));
    let login = json!({ "role_id": role_id.await?, "secret_id": secret_id.await? });
    let anyone = vault.session(Target::Pod("saved-0"), "").await?;
    let reply = anyone.request("PUT", "auth/vault-operator/login", login).await?;
    vault
        .session(
            Target::Pod("saved-0"),
            reply["auth"]["client_token"].as_str().context("no token")?,
        )
        .await
}

async fn is_denied(session: &Session, method: &str, path: &str, body: Value) -> Result<()> {
    let answer = format!("{:?}", session.request(method, path, body).await);
    ensure!(answer.contains("403 Forbidden"), "{method} {path} is not denied: {answer:.200}");
    Ok(())
}

async fn all_are_denied(session: &Session, requests: &[(&str, &str)]) -> Result<()> {
    for (method, path) in NEVER.iter().chain(requests) {
        is_denied(session, method, path, Value::Null).await?;
    }
    Ok(())
}

#[tokio::test]
async fn each_login_may_do_only_what_the_spec_needs_as_the_spec_changes() -> Result<()> {
    e2e_harness::test("vault-rights", async |ns| {
        let operator = install(ns).await?;
        apply_example(ns, "snapshots.yaml").await?;
        let vault = Vault::attach(ns, "saved").await?;
        let root = vault.session(Target::Pod("saved-0"), &vault.root_token().await?).await?;
        root.request("POST", "sys/mounts/data", json!({ "type": "kv" })).await?;
        root.request("PUT", "data/secret", json!({ "a": 1 })).await?;
        vault.snapshot().await?;

        let job = log_in(&vault, "saved-snapshot-login").await?;
        let others = [("PUT", "sys/storage/raft/snapshot"), ("PUT", "sys/step-down"), ("GET", "sys/storage/raft/configuration"), ("PUT", JOB_POLICY)];
        all_are_denied(&job, &others).await?;
        let cron_job = ns.kubectl(&["get", "cronjob/saved-snapshot", "-o=json"]).await?;
        ensure!(!cron_job.contains("\"vault-root\"") && cron_job.contains("saved-snapshot-login"), "{cron_job}");

        let is_narrow = async || {
            let own = log_in(&vault, &vault.keys_secret()).await?;
            all_are_denied(&own, &[("PUT", OWN_POLICY), ("GET", "sys/mounts"), ("GET", "sys/storage/raft/snapshot")]).await?;
            is_denied(&own, "PUT", JOB_POLICY, json!({ "policy": r#"path "*" { capabilities = ["read"] }"# })).await?;
            for field in ["token_policies", "policies", "Token_Policies"] {
                is_denied(&own, "PUT", JOB_ROLE, json!({ field: ["default"] })).await?;
            }
            anyhow::Ok(())
        };
        is_narrow().await?;

        // As the first release left a Vault with rootToken: Revoke.
        let unlimited = "path \"*\" {\n  capabilities = [\"create\", \"read\", \"update\", \"patch\", \"delete\", \"list\", \"sudo\"]\n}\n";
        root.request("PUT", OWN_POLICY, json!({ "policy": unlimited })).await?;
        root.request("PUT", "auth/vault-operator/role/vault-operator", json!({ "token_policies": ["vault-operator"] })).await?;
        root.request("DELETE", JOB_ROLE, Value::Null).await?;
        vault.patch_keys(json!({ "data": { "vault-root": null } })).await?;
        eventually("the login to be narrowed", is_narrow).await?;
        vault.snapshot().await?;

        // Someone else's generation of a root token is waited for, and then the operator makes one and revokes it.
        let tokens = async || anyhow::Ok(root.get("auth/token/accessors?list=true").await?["data"].take());
        let before = tokens().await?;
        let theirs = root.request("PUT", "sys/generate-root/attempt", json!({})).await?;
        let engine = |name: &str| json!({ "path": "app", "type": "kv", "deletionPolicy": "Delete", "writes": [{ "path": name, "data": { "a": "b" } }] });
        vault.patch(json!({ "configuration": { "secretEngines": [engine("one")] } })).await?;
        vault.status_becomes("/state", json!("AwaitingGenerateRoot")).await?;
        ensure!(root.get("sys/generate-root/attempt").await?["nonce"] == theirs["nonce"]);
        root.request("DELETE", "sys/generate-root/attempt", Value::Null).await?;
        vault.reports("Configured", "Applied").await?;
        ensure!(tokens().await? == before, "a root token is left");

        vault.patch(json!({ "configuration": { "secretEngines": [engine("a+b/+/{{odd}} \"name\"*")] } })).await?;
        vault.reports("Configured", "Applied").await?;
        all_are_denied(&log_in(&vault, &vault.keys_secret()).await?, &[("GET", "app/one"), ("DELETE", "sys/mounts/app")]).await?;

        vault.patch(json!({ "configuration": null })).await?;
        eventually("the login to be narrowed again", is_narrow).await?;
        ensure!(root.get("sys/mounts").await?["data"]["app/"].is_null(), "the engine was not pruned");
        vault.settled().await?;
        operator.assert_clean_log(&[&vault.secret_text("saved-snapshot-login", "secret-id").await?]).await
    })
    .await
}
