//! A soak part that proves the snapshots of a Vault with a transit seal, on a schedule.

use anyhow::{Result, ensure};
use e2e_harness::{Namespace, documents, example};
use e2e_vault_operator::{NEXT_VERSION, Vault, apply_example, install};
use serde_json::{Value, json};

pub async fn with_seal(ns: &Namespace) -> Result<()> {
    let operator = install(ns).await?;
    ns.enforce("privileged").await?;
    let kms = Vault::start(ns, "kms", 1).await?;
    kms.serve_transit_key().await?;
    apply_example(ns, "transit.yaml").await?;
    let vault = Vault::attach(ns, "sealed").await?;
    ns.apply(&documents(example("vault-operator/proven.yaml"))?[0]).await?;

    // The root token is revoked, so the rights for this come from the recovery keys, and in 2.0 also take the login.
    vault.patch(json!({ "version": NEXT_VERSION })).await?;
    vault.settled().await?;
    let snapshots =
        json!({ "claimName": "proven-snapshots", "proof": { "schedule": "* * * * *" } });
    let engines = json!({ "secretEngines": [{ "path": "data", "type": "kv" }] });
    vault.patch(json!({ "snapshots": snapshots, "configuration": engines })).await?;
    vault.reports("Configured", "Applied").await?;

    let keys: Value =
        (0..5).map(|number| (format!("vault-recovery-{number}"), Value::Null)).collect();
    vault.patch_keys(json!({ "data": keys })).await?;
    let file = vault.snapshot().await?;
    let message = vault.reports("BackupProven", "Proven").await?;
    ensure!(message.contains(&file), "{message}");

    // With no keys at hand the login cannot get more than it has, unless it may write policies.
    vault
        .patch(json!({ "configuration": null, "snapshots": { "proof": { "schedule": null } } }))
        .await?;
    e2e_harness::eventually("the login to be narrowed", async || {
        ensure!(!vault.status().await?.to_string().contains("\"Configured\""));
        ensure!(!operator.explain(ns, "sealed").await?.contains("rights"));
        Ok(())
    })
    .await?;
    vault.patch(json!({ "configuration": engines })).await?;
    vault.reports("LoginOutdated", "RootTokenNeeded").await?;

    // Another key of the same name. The running Vault has no need of it until it restarts.
    kms.request("POST", "transit/keys/unseal/config", json!({ "deletion_allowed": true })).await?;
    kms.request("DELETE", "transit/keys/unseal", Value::Null).await?;
    kms.request("POST", "transit/keys/unseal", json!({})).await?;
    vault.prove("ProofFailed", "the seal does not open the snapshot").await
}
