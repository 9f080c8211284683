//! Tests the life of a new Vault's root token, and a rekey that is interrupted on either side of taking effect.

use anyhow::{Context, Result, ensure};
use e2e_harness::{Namespace, Operator, Target, eventually};
use e2e_vault_operator::{Vault, apply_example, install};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde_json::{Value, json};

const LEASE: &str = "vault-operator.deckhand/root-token-lease";

#[tokio::test]
async fn the_stored_keys_open_vault_and_its_snapshots_throughout_a_rekey() -> Result<()> {
    e2e_harness::test("vault-rekey", async |ns| {
        let operator = install(ns).await?;
        apply_example(ns, "snapshots.yaml").await?;
        let vault = Vault::attach(ns, "saved").await?;
        vault.seed().await?;
        the_root_token_expires_and_is_ordered_again(ns, &vault).await?;
        let old_key = vault.secret_text(&vault.keys_secret(), "vault-unseal-0").await?;
        let file = an_interrupted_rekey(ns, &operator, &vault).await?;
        let new_key = vault.secret_text(&vault.keys_secret(), "vault-unseal-0").await?;
        let names = vault.key_names().await?;
        let count = |prefix| names.iter().filter(|name| name.starts_with(prefix)).count();
        ensure!(
            [count("vault-unseal-"), count("until-"), count("rekey-")] == [3, 5, 0],
            "{names:?}"
        );
        ensure!(new_key != old_key && vault.status().await?["snapshots"]["file"] != file);

        // The snapshot from before the rekey needs nothing but the Vault's own key Secret.
        vault.put("later").await?;
        let snapshot = json!({ "file": file, "claimName": "snapshots" });
        let order =
            json!({ "snapshot": snapshot, "force": true, "keysSecret": vault.keys_secret() });
        ns.apply(vault.restore_order("older", order).await?).await?;
        let failure = vault.restore_ends("older").await?;
        ensure!(failure.is_empty(), "{failure}");
        eventually("the earlier keys to be the current ones", async || {
            ensure!(vault.secret_text(&vault.keys_secret(), "vault-unseal-0").await? == old_key);
            Ok(())
        })
        .await?;
        vault.reports("KeysValid", "Tested").await?;
        ensure!(!vault.holds("later").await?);
        vault.assert_data().await?;
        operator.assert_clean_log(&[&old_key, &new_key, &vault.root_token().await?]).await
    })
    .await
}

async fn the_root_token_expires_and_is_ordered_again(ns: &Namespace, vault: &Vault) -> Result<()> {
    let expires = vault.status().await?["rootTokenExpires"].take();
    let left =
        serde_json::from_value::<jiff::Timestamp>(expires)?.duration_since(jiff::Timestamp::now());
    ensure!(left.as_hours() == 23, "{left:#}");
    let root = vault.session(Target::Pod("saved-0"), &vault.root_token().await?).await?;
    let child =
        root.request("PUT", "auth/token/create", json!({ "policies": ["default"] })).await?;
    let child = child["auth"]["client_token"].as_str().context("no token")?;

    let secret = ns.api::<Secret>().get(&vault.keys_secret()).await?;
    let mut lease: Value = serde_json::from_str(&secret.annotations()[LEASE])?;
    lease["until"] = jiff::Timestamp::now().to_string().into();
    vault
        .patch_keys(json!({ "metadata": { "annotations": { LEASE: lease.to_string() } } }))
        .await?;
    eventually("the root token to expire", async || {
        ensure!(vault.status().await?["rootTokenExpires"].is_null());
        Ok(())
    })
    .await?;
    ensure!(vault.root_token().await.is_err(), "the root token is kept");
    ensure!(format!("{:?}", root.get("auth/token/lookup-self").await).contains("403"));
    vault.session(Target::Pod("saved-0"), child).await?.get("auth/token/lookup-self").await?;

    vault.order_is_done(&vault.order("root-token", "").await?).await?;
    ensure!(vault.cli(&["token", "lookup"]).await?.contains("[root]"));
    Ok(())
}

/// Returns the snapshot that the operator took before the rekey.
async fn an_interrupted_rekey(ns: &Namespace, operator: &Operator, vault: &Vault) -> Result<Value> {
    let restart = async || {
        operator.kill().await?;
        ns.kubectl(&["delete", "pod", "saved-0"]).await?;
        ns.wait_pods("vault_cluster=saved,app=vault", 1).await?;
        vault.assert_data().await
    };
    let is_refused = async || {
        eventually("the write to be refused", async || {
            let status = vault.status().await?;
            ensure!(status["conditions"].to_string().contains("held by the test"), "{status}");
            Ok(status["snapshots"]["file"].clone())
        })
        .await
    };
    // Vault returns new keys, which cannot be stored.
    let probe = json!({ "stringData": { "rekey-probe": "a" } });
    vault.refuse_key_writes("object.data.exists(name, name.startsWith('rekey-'))", probe).await?;
    vault.patch(json!({ "unseal": { "shares": 3, "threshold": 2 } })).await?;
    let token = vault.order("rekey", "").await?;
    let file = is_refused().await?;
    restart().await?;

    // The new keys are stored and in force, but cannot be made the current ones.
    let probe = json!({ "stringData": { "until-probe": "a" } });
    vault.refuse_key_writes("object.data.exists(name, name.startsWith('until-'))", probe).await?;
    eventually("the new keys to be in force", async || {
        let status = vault.request("GET", "sys/seal-status", Value::Null).await?;
        ensure!(status["n"] == 3, "{status}");
        Ok(())
    })
    .await?;
    restart().await?;
    ns.stop_refusing().await?;
    vault.order_is_done(&token).await?;
    Ok(file)
}
