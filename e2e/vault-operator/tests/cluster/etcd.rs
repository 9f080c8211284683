//! Tests a Vault that stores its data in etcd: in an EtcdCluster that db-inspector runs, and in an external
//! etcd.

use anyhow::{Result, ensure};
use e2e_harness::{Namespace, Operator, eventually, wait_gone};
use e2e_vault_operator::faults::hold_before;
use e2e_vault_operator::{NEXT_VERSION, VERSION, Vault, apply_example, install, manifest};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

#[tokio::test]
async fn managed_and_external_etcd_initialise_fail_over_and_upgrade() -> Result<()> {
    e2e_harness::test("vault-etcd", async |ns| {
        let (operator, _) = tokio::try_join!(install(ns), ns.install("db-inspector", json!({})))?;
        ns.enforce("privileged").await?;
        hold_before(ns, "stored").await?;
        let storage = json!({ "etcd": { "managed": { "size": 1, "version": "3.4.23", "volumeSize": "1Gi" } } });
        ns.apply(manifest("classic", json!({ "nodes": 2, "version": VERSION, "unseal": {}, "storage": storage }))).await?;
        let managed = Vault::named(ns, "classic");
        managed.reports("Reconciling", "AwaitingEtcd").await?;
        ensure!(managed.pods().await?.is_empty(), "a pod has started before etcd");

        // The first keys are lost with the operator's process, and the data that they seal stays in etcd.
        ns.wait_event("VaultService", "classic", "KeysNotStored").await?;
        operator.kill().await?;
        managed.init_reaches("calling", 2).await?;
        hold_before(ns, "nothing").await?;
        let endpoints = json!(["https://classic-etcd-client:2379"]);
        let etcd = json!({ "endpoints": endpoints, "tlsSecret": "classic-etcd-client-tls", "path": "/other/" });
        let spec = json!({ "nodes": 2, "version": VERSION, "unseal": {}, "storage": { "etcd": { "external": etcd } } });
        let (status, external) = tokio::try_join!(managed.settled(), Vault::start_with(ns, "guest", spec))?;
        let config = ns.exec_in("classic-0", "vault", &["cat", "/run/vault/config/vault.hcl"]).await?;
        ensure!(status["storage"] == "etcd" && config.contains("/vault-2-"), "{status}, {config}");
        tokio::try_join!(fails_over_and_upgrades(ns, &managed), fails_over_and_upgrades(ns, &external))?;
        notices_a_rekey(&managed).await?;
        hands_certificates_over(ns, &operator, &managed).await?;
        operator.assert_quiet(4).await?;

        external.patch(json!({ "storage": { "etcd": { "external": { "path": "/third/" } } } })).await?;
        external.reports("Stalled", "StorageChangeRefused").await?;
        ns.kubectl(&["delete", "vault", "guest", "classic"]).await?;
        wait_gone(&ns.api::<StatefulSet>(), "classic").await?;
        ns.apply(manifest("classic", json!({ "unseal": {}, "storage": { "raft": {} } }))).await?;
        managed.reports("Stalled", "StorageChangeRefused").await?;
        ns.assert_refused(manifest("classic", json!({ "storage": storage })), "cannot be changed").await?;
        ns.kubectl(&["delete", "vault", "classic"]).await?;
        ns.apply(manifest("classic", json!({ "unseal": {}, "storage": storage }))).await?;
        let again = managed.settled().await?;
        ensure!(again["clusterID"] == status["clusterID"], "{again}");
        managed.assert_data().await
    })
    .await
}

/// Leaves the managed etcd as a release did that made its certificates itself, and checks that db-inspector gets them
/// with no restart.
async fn hands_certificates_over(ns: &Namespace, operator: &Operator, vault: &Vault) -> Result<()> {
    let names = ["ca", "peer-tls", "server-tls", "client-tls"]
        .map(|suffix| format!("classic-etcd-{suffix}"));
    let state = async || -> Result<_> {
        let pods = ns.pods("app in (vault, etcd)").await?;
        Ok((
            pods.iter().map(ResourceExt::uid).collect::<Vec<_>>(),
            vault.secret_text(&names[0], "tls.crt").await?,
        ))
    };
    let before = state().await?;
    operator.stop().await?;
    let mut etcd: Value =
        serde_json::from_str(&ns.kubectl(&["get", "etcd/classic-etcd", "--output=json"]).await?)?;
    let member = json!({ "peerSecret": names[1], "serverSecret": names[2] });
    etcd["spec"]["TLS"] = json!({ "static": { "member": member, "operatorSecret": names[3] } });
    let old = etcd["metadata"].take();
    let kept = ["name", "labels", "annotations", "ownerReferences"];
    etcd["metadata"] = Value::from_iter(kept.map(|field| (field, old[field].clone())));
    etcd["status"].take();
    let etcd = operator_core::text::without_nulls(etcd);
    let apply = PatchParams::apply("vault-operator").force();
    ns.dynamic("etcd.database.coreos.com/v1beta2", "EtcdCluster")
        .await?
        .patch("classic-etcd", &apply, &Patch::Apply(etcd))
        .await?;
    let metadata = json!({
        "labels": { "app.kubernetes.io/managed-by": "vault-operator" },
        "annotations": { "vault-operator.deckhand/owner": "VaultService/classic", "db-inspector.deckhand/owner": null },
        "ownerReferences": null,
    });
    for name in &names {
        ns.api::<Secret>()
            .patch(name, &PatchParams::default(), &Patch::Merge(json!({ "metadata": metadata })))
            .await?;
    }

    let is_static = "--for=jsonpath={.status.acceptedSpec.TLS.static.operatorSecret}";
    ns.kubectl(&["wait", "etcd/classic-etcd", is_static, "--timeout=5m"]).await?;

    operator.start().await?;
    let is_generated = "--for=jsonpath={.status.acceptedSpec.TLS.generated.duration}";
    ns.kubectl(&["wait", "etcd/classic-etcd", is_generated, "--timeout=5m"]).await?;
    // db-inspector makes a lost certificate again only if all four Secrets are its own.
    ns.kubectl(&["delete", "secret", &names[1]]).await?;
    eventually("a new peer certificate", async || vault.secret_text(&names[1], "peer.crt").await)
        .await?;
    vault.settled().await?;
    ns.kubectl(&["wait", "etcd/classic-etcd", "--for=condition=UpToDate", "--timeout=5m"]).await?;
    ensure!(state().await? == before, "a pod or the CA was replaced");
    Ok(())
}

/// Checks that the operator notices stale shares. Without Raft, it tests them by starting a rekey of its own.
async fn notices_a_rekey(vault: &Vault) -> Result<()> {
    let test_again = async |mark: &str| {
        vault.patch_keys(json!({ "metadata": { "annotations": { "test": mark } } })).await
    };
    let left_behind =
        json!({ "secret_shares": 251, "secret_threshold": 251, "require_verification": true });
    vault.request("PUT", "sys/rekey/init", left_behind).await?;
    test_again("1").await?;
    let nonce = eventually("a person's rekey to start", async || vault.begin_rekey().await).await?;
    test_again("2").await?;
    vault.reports("KeysValid", "RekeyUnderWay").await?;
    let shares = vault.finish_rekey(&nonce).await?;
    vault.reports("KeysValid", "KeysStale").await?;
    vault.store_shares(&shares).await?;
    vault.reports("KeysValid", "Tested").await.map(drop)
}

async fn fails_over_and_upgrades(ns: &Namespace, vault: &Vault) -> Result<()> {
    vault.seed().await?;
    let work = async {
        let leader = vault.active().await?;
        // Pause the operator. If it unsealed the old leader at once, that pod could win the lock again.
        vault.patch(json!({ "paused": true })).await?;
        vault.status_becomes("/state", json!("Paused")).await?;
        ns.kubectl(&["delete", "pod", &leader]).await?;
        eventually("another leader", async || {
            ensure!(vault.active().await? != leader);
            Ok(())
        })
        .await?;
        vault.patch(json!({ "paused": null })).await?;
        vault.settled().await?;
        vault.patch(json!({ "version": NEXT_VERSION })).await?;
        vault.follow_rollout(NEXT_VERSION).await
    };
    vault.under_load(work).await?;
    let step_downs = vault.told("SteppingDown").await?;
    ensure!(step_downs.len() == 1, "{step_downs:?}");
    Ok(())
}

mod exclusive {
    use super::*;

    #[tokio::test]
    async fn a_missing_kind_is_reported_and_delays_no_other_vault() -> Result<()> {
        e2e_harness::test("vault-no-etcd", async |ns| {
            install(ns).await?;
            ns.kubectl(&[
                "delete",
                "crd/etcdclusters.etcd.database.coreos.com",
                "--ignore-not-found",
            ])
            .await?;
            apply_example(ns, "etcd.yaml").await?;
            let vault = Vault::named(ns, "classic");
            vault.reports("Ready", "EtcdKindMissing").await?;
            Vault::start(ns, "raft", 1).await?;
            ns.install("db-inspector", json!({})).await?;
            vault.settled().await.map(drop)
        })
        .await
    }
}
