//! Tests a Vault that unseals itself with another Vault's transit key, whose root token is revoked, and which migrates
//! to Shamir keys and back.

use anyhow::{Result, ensure};
use e2e_harness::{Target, eventually};
use e2e_vault_operator::{Vault, apply_example, install};
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

#[tokio::test]
async fn a_transit_seal_needs_neither_its_recovery_keys_nor_the_operator() -> Result<()> {
    e2e_harness::test("vault-transit", async |ns| {
        let operator = install(ns).await?;
        let kms = Vault::start(ns, "kms", 1).await?;
        kms.serve_transit_key().await?;

        apply_example(ns, "transit.yaml").await?;
        let vault = Vault::attach(ns, "sealed").await?;
        let data = ns.api::<Secret>().get(&vault.keys_secret()).await?.data.unwrap_or_default();
        let recovery = (0..5).map(|number| format!("vault-recovery-{number}"));
        let wanted: Vec<_> =
            ["role-id", "secret-id"].map(String::from).into_iter().chain(recovery).collect();
        ensure!(data.keys().eq(&wanted), "{:?}", data.keys());
        let session = vault.session(Target::Pod("sealed-0"), &vault.token().await?).await?;
        let tokens = session.get("auth/token/accessors?list=true").await?;
        let count = tokens["data"]["keys"].as_array().map(Vec::len);
        ensure!(count == Some(1), "the test's token is not the only one: {tokens}");
        // OpenBao has another path for this API, and wraps the replies.
        let is_bao = vault.status().await?["image"].to_string().contains("openbao");
        let (path, inside) =
            if is_bao { ("sys/rotate/recovery", "/data") } else { ("sys/rekey-recovery-key", "") };
        let rekey = async |step: &str, body| {
            let reply = session.request("PUT", &format!("{path}/{step}"), body).await?;
            anyhow::Ok(reply.pointer(inside).cloned().unwrap_or_default())
        };
        let mut reply = rekey("init", json!({ "secret_shares": 1, "secret_threshold": 1 })).await?;
        let nonce = reply["nonce"].take();
        for key in &wanted[2..5] {
            let key = vault.secret_text(&vault.keys_secret(), key).await?;
            reply = rekey("update", json!({ "key": key, "nonce": nonce })).await?;
        }
        ensure!(reply["complete"] == true, "Vault does not take the recovery keys");

        scales_and_rolls_without(&vault, &wanted[2..]).await?;
        vault.patch(json!({ "unseal": { "seal": null } })).await?;
        let refusal = vault.reports("Stalled", "SealChangeRefused").await?;
        ensure!(refusal.contains("disabled: true"), "{refusal}");
        migrates_to_shamir_and_back(&vault, &reply["keys"][0]).await?;

        // A new DNS name must reach the running pod's certificate without a restart.
        let (lives, session) = (kms.lives().await?, kms.session(Target::Pod("kms-0"), "").await?);
        kms.patch(json!({ "TLS": { "generated": { "extraSANs": ["kms.example.com"] } } })).await?;
        eventually("the new certificate", async || {
            ensure!(
                String::from_utf8_lossy(&session.certificate().await?).contains("kms.example.com")
            );
            Ok(())
        })
        .await?;
        ensure!(kms.lives().await? == lives, "the pod was restarted");

        operator.stop().await?;
        ns.kubectl(&["delete", "pod", "sealed-0"]).await?;
        ns.wait_pods("vault_cluster=sealed", 1).await.map(drop)
    })
    .await
}

async fn migrates_to_shamir_and_back(vault: &Vault, recovery_key: &Value) -> Result<()> {
    let token = vault.order_migration(true).await?;
    vault.reports("Stalled", "RecoveryKeysNeeded").await?;
    vault.patch_keys(json!({ "stringData": { "vault-recovery-0": "00".repeat(32) } })).await?;
    eventually("the wrong key to be refused", async || {
        ensure!(vault.status().await?["state"] == "KeysRejected");
        Ok(())
    })
    .await?;
    vault.patch_keys(json!({ "stringData": { "vault-recovery-0": recovery_key } })).await?;
    vault.order_is_done(&token).await?;
    vault.assert_seal("shamir").await?;
    ensure!(vault.key_names().await? == ["role-id", "secret-id", "vault-unseal-0"]);
    vault.order_is_done(&vault.order_migration(false).await?).await?;
    vault.assert_seal("transit").await
}

async fn scales_and_rolls_without(vault: &Vault, keys: &[String]) -> Result<()> {
    let data: Value = keys.iter().map(|key| (key.clone(), Value::Null)).collect();
    vault.patch_keys(json!({ "data": data })).await?;
    let lives = vault.lives().await?;
    vault.patch(json!({ "nodes": 2 })).await?;
    ensure!(vault.settled().await?["raft"]["voters"] == json!(["sealed-0", "sealed-1"]));
    vault.patch(json!({ "nodes": 1, "pod": { "annotations": { "rolled": "yes" } } })).await?;
    let status = vault.settled().await?;
    ensure!(vault.lives().await?[0] != lives[0], "the pod was not replaced");
    ensure!(status["raft"]["voters"] == json!(["sealed-0"]), "{status}");
    ensure!(!status.to_string().contains("Keys") && vault.told("KeysMissing").await?.is_empty());
    Ok(())
}
