//! Tests that an EtcdCluster's children, labels, volumes and files are maintained without a restart, and left
//! alone while it is paused.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use e2e_db_inspector::{Etcd, install, manifest, uids};
use e2e_harness::{eventually, test, wait_gone};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use serde_json::json;

const MAINTENANCE: &str = "db-inspector.deckhand/maintenance";

#[tokio::test]
async fn children_labels_volumes_and_files_are_kept_right_except_during_maintenance() -> Result<()>
{
    test("maintenance", async |ns| {
        let values = json!({ "resyncPeriod": "1s", "settings": { "etcdDefragmentAboveMib": 1 } });
        let operator = install(ns, values).await?;
        let etcd = Etcd::apply(ns, &manifest("etcd.yaml")?).await?;
        let members = etcd.settled(3).await?;
        etcd.write_keys(3).await?;
        let pods = uids(&etcd.pods().await?);

        ns.kubectl(&[
            "delete",
            "--wait=false",
            "service/store-client",
            "poddisruptionbudget/store",
        ])
        .await?;
        budget_allows(&etcd, 1).await?;
        let edit = r#"--patch={"spec":{"publishNotReadyAddresses":false}}"#;
        ns.kubectl(&["patch", "service/store", edit]).await?;
        let restored = "--for=jsonpath={.spec.publishNotReadyAddresses}=true";
        ns.kubectl(&["wait", "service/store", restored, "--timeout=5m"]).await?;
        let claim = json!({ "resources": { "requests": { "storage": "2Gi" } } });
        etcd.set(
            json!({ "pod": { "labels": { "team": "a" }, "persistentVolumeClaimSpec": claim } }),
        )
        .await?;
        ns.wait_pods("team=a", 3).await?;
        etcd.set(json!({ "pod": { "labels": null } })).await?;
        ns.wait_pods("team", 0).await?;
        etcd.settled(3).await?;
        for claim in etcd.claims().await? {
            assert_eq!(json!(claim.status)["capacity"]["storage"], "2Gi");
        }
        defragments(&etcd).await?;
        assert_eq!(uids(&etcd.pods().await?), pods);

        etcd.patch(json!({ "metadata": { "annotations": { MAINTENANCE: "true" } } })).await?;
        etcd.held_by("Paused", MAINTENANCE).await?;
        etcd.delete_pod(&members[0]).await?;
        wait_gone(&ns.api::<Pod>(), &members[0]).await?;
        operator.wait_reconciles(3).await?;
        assert_eq!(etcd.pods().await?.len(), 2);
        budget_allows(&etcd, 0).await?;
        etcd.patch(json!({ "metadata": { "annotations": { MAINTENANCE: null } } })).await?;
        assert_eq!(etcd.settled(3).await?, members);
        etcd.assert_no_key_lost().await.map(drop)
    })
    .await
}

async fn budget_allows(etcd: &Etcd, disruptions: u32) -> Result<()> {
    eventually(&format!("a budget that allows {disruptions} disruptions"), async || {
        let status = json!(etcd.ns.api::<PodDisruptionBudget>().get(&etcd.name).await?.status);
        ensure!(status["disruptionsAllowed"] == disruptions, "{status}");
        Ok(())
    })
    .await
}

async fn defragments(etcd: &Etcd) -> Result<()> {
    let bulk = "x".repeat(200_000);
    for _ in 0..12 {
        eventually("a large write", async || etcd.put("bulk", &bulk).await).await?;
    }
    eventually("the history to be compacted", async || {
        let deleted = etcd.post("kv/deleterange", json!({ "key": BASE64.encode("bulk") })).await?;
        let revision = etcd.put("mark", &deleted.to_string()).await?["header"]["revision"].take();
        etcd.post("kv/compaction", json!({ "revision": revision, "physical": true })).await
    })
    .await?;
    eventually("every member's file to shrink", async || {
        // etcd counts freed pages only as later transactions end.
        etcd.put("mark", "").await?;
        for member in etcd.members().await? {
            let target = e2e_harness::Target::Pod(&member);
            let status = etcd.post_to(target, "maintenance/status", json!({})).await?;
            let size: u64 = status["dbSize"].as_str().context("no size")?.parse()?;
            ensure!(size < 1 << 20, "{member}: {status}");
        }
        Ok(())
    })
    .await?;

    let member = etcd.settled(3).await?.remove(0);
    etcd.annotate_pod(&member, "defragment").await?;
    eventually("one defragmentation on request", async || {
        let plan = format!("Defragment {member}, because its pod is annotated");
        ensure!(
            etcd.events("PlanCreated").await?.iter().any(|message| message.starts_with(&plan)),
            "no plan"
        );
        let pod = etcd.ns.api::<Pod>().get(&member).await?;
        ensure!(
            !json!(pod.metadata.annotations).to_string().contains("/defragment"),
            "the order stays"
        );
        Ok(())
    })
    .await?;
    etcd.settled(3).await.map(drop)
}
