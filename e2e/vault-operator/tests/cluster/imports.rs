//! Tests `spec.importFrom`, with a source of one pod that speaks plain HTTP.

use anyhow::{Result, ensure};
use e2e_harness::{Namespace, documents, eventually, example};
use e2e_vault_operator::imports::{NEW, OLD, Plain, members, repoint};
use e2e_vault_operator::{Vault, install};
use serde_json::{Value, json};

/// The example, with one pod.
fn moved() -> Result<Value> {
    let mut manifest = documents(example("vault-operator/import.yaml"))?.remove(0);
    manifest["spec"]["nodes"] = 1.into();
    Ok(manifest)
}

#[tokio::test]
async fn a_raft_vault_is_checked_joined_left_and_taken_over() -> Result<()> {
    e2e_harness::test("vault-import", async |ns| {
        let (operator, old) = tokio::try_join!(install(ns), Plain::start(ns, "raft"))?;
        let vault = Vault::named(ns, NEW);
        let mut manifest = moved()?;
        is_told_what_is_in_the_way(ns, &old, &manifest).await?;
        manifest["spec"]["pod"] = json!({
            "volumes": [{ "name": "audit", "emptyDir": {} }],
            "volumeMounts": [{ "name": "audit", "mountPath": "/audit" }],
        });
        ns.apply(manifest.clone()).await?;
        vault.import_reaches("Following").await?;

        // Our pod is one of two voters, so the source would stop if it ended first.
        let client = old.client().await?;
        let deletion = ["delete", "vault", NEW, "--cascade=foreground", "--timeout=5m"];
        client.under_load(ns.kubectl(&deletion)).await?;
        let raft = old.request("GET", "sys/storage/raft/configuration", Value::Null).await?;
        let methods = old.request("GET", "sys/auth", Value::Null).await?.to_string();
        ensure!(
            members(&raft) == ["first"] && !methods.contains("vault-operator"),
            "{raft}, {methods}"
        );
        let left = ns.kubectl(&["get", "statefulsets,jobs,pvc,secret", "-o", "name"]).await?;
        let left: Vec<_> = left.lines().filter(|name| name.contains(NEW)).collect();
        ensure!(
            left == ["persistentvolumeclaim/moved-import", "secret/moved-vault-ca"],
            "{left:?}"
        );

        let (status, _) = client
            .under_load(async {
                ns.apply(manifest).await?;
                vault.import_reaches("Following").await?;
                repoint(ns, NEW, 8210).await?;
                vault.cut_over().await?;
                vault.reports("Imported", "Imported").await?;
                ns.kubectl(&["delete", "statefulset", OLD]).await?;
                vault.settled().await
            })
            .await?;
        ensure!(status["raft"]["voters"] == json!(["moved-0"]), "{status}");
        ensure!(
            vault.root_token().await? == old.root_token
                && vault.told("Initialized").await?.is_empty()
        );
        eventually("the finalizer to go", async || {
            ensure!(vault.object().await?.metadata.finalizers.is_none());
            Ok(())
        })
        .await?;
        operator.assert_clean_log(&[&old.root_token]).await
    })
    .await
}

async fn is_told_what_is_in_the_way(ns: &Namespace, old: &Plain, manifest: &Value) -> Result<()> {
    let vault = Vault::named(ns, NEW);
    let audit = json!({ "type": "file", "options": { "file_path": "/audit/log" } });
    old.request("PUT", "sys/audit/file", audit).await?;
    old.request("PUT", "sys/auth/kubernetes", json!({ "type": "kubernetes" })).await?;
    let config = json!({ "kubernetes_host": "https://kubernetes.default.svc" });
    old.request("PUT", "auth/kubernetes/config", config).await?;
    ns.apply(manifest.clone()).await?;
    let message = vault.reports("Imported", "AuditUnwritable").await?;
    ensure!(
        message.contains("/audit/log") && message.contains("system:auth-delegator"),
        "{message}"
    );
    ensure!(vault.pods().await?.is_empty(), "a pod has started");
    vault.allow_token_reviews().await
}

#[tokio::test]
async fn file_storage_is_copied_once_its_vault_has_stopped_and_is_left_untouched() -> Result<()> {
    e2e_harness::test("vault-import-file", async |ns| {
        let (_, old) = tokio::try_join!(install(ns), Plain::start(ns, "file"))?;
        let vault = Vault::named(ns, NEW);
        let mut manifest = moved()?;
        manifest["spec"]["importFrom"]["file"] = json!({ "claimName": "data-old-0" });
        ns.apply(manifest).await?;
        vault.import_reaches("Checked").await?;
        vault.cut_over().await?;
        vault.reports("Imported", "SourceRunning").await?;

        let client = old.client().await?;
        let (status, writes) = client
            .under_load(async {
                eventually("a write", async || client.get("data?list=true").await).await?;
                ns.kubectl(&["scale", "statefulset", OLD, "--replicas=0"]).await?;
                repoint(ns, NEW, 8210).await?;
                vault.reports("Imported", "Imported").await?;
                vault.settled().await
            })
            .await?;
        let outage = status["import"]["outageSeconds"].as_f64().unwrap_or_default();
        println!("Writes paused for {:.1?}, and the status says {outage} s", writes.longest_gap);
        ensure!(outage > 0.0 && status["storage"] == "raft", "{status}");

        // The old Vault still opens, with what it had and none of the later writes.
        ns.kubectl(&["scale", "statefulset", OLD, "--replicas=1"]).await?;
        old.unseal().await?;
        let listed = old.request("GET", "data?list=true", Value::Null).await?;
        let has = |key: Option<&String>| {
            listed["data"]["keys"].as_array().is_some_and(|keys| keys.contains(&json!(key)))
        };
        ensure!(has(writes.keys.first()) && !has(writes.keys.last()), "{listed}");
        Ok(())
    })
    .await
}
