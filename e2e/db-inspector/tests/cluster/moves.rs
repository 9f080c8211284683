//! Tests the live move from an etcd that no operator runs.

use anyhow::Result;
use e2e_db_inspector::moves::{Witness, members_listed_by, start_plain_etcd};
use e2e_db_inspector::{Etcd, install, manifest};
use e2e_harness::{eventually, test, wait_condition};
use serde_json::json;

#[tokio::test]
async fn a_move_can_be_given_up_and_then_keeps_the_id_the_leases_and_the_watches() -> Result<()> {
    test("move", async |ns| {
        let (operator, ()) =
            tokio::try_join!(install(ns, json!({})), start_plain_etcd(ns, 1, "3.4.16"))?;
        let mut store = manifest("etcd-import.yaml")?;
        store["spec"]["size"] = 1.into();
        let endpoints = store["spec"]["importFrom"]["endpoints"].take();
        store["spec"]["importFrom"]["endpoints"] = json!(["http://old-etcd.elsewhere.svc:2379"]);
        let etcd = Etcd::apply(ns, &store).await?;
        etcd.held_by("InvalidSpec", "is outside this namespace").await?;
        etcd.set(json!({ "importFrom": { "endpoints": ["http://missing:2379"] } })).await?;
        etcd.held_by("SourceUnreachable", "no Service missing").await?;
        assert!(etcd.claims().await?.is_empty());

        etcd.set(json!({ "importFrom": { "endpoints": endpoints } })).await?;
        etcd.reaches_phase("Following").await?;
        assert_eq!(members_listed_by(&etcd, "old-etcd-0").await?.len(), 2);
        operator.assert_quiet(1).await?;
        ns.kubectl(&["delete", "etcd/store", "--cascade=foreground", "--timeout=5m"]).await?;
        assert_eq!(members_listed_by(&etcd, "old-etcd-0").await?, ["old-etcd-0"]);
        etcd.claims_become(&[]).await?;

        store["spec"]["importFrom"]["endpoints"] = endpoints;
        ns.apply(&store).await?;
        etcd.reaches_phase("Following").await?;
        let witness = Witness::begin(&etcd, &[]).await?;
        etcd.under_writes(etcd.cut_over()).await?;
        let members = etcd.settled(1).await?;
        witness.end(&etcd).await?;
        assert_eq!(etcd.status().await?["currentVersion"], "3.4.16");

        // The manifest may stay as it is, and the resource owns its Pod from here on.
        ns.kubectl(&["delete", "statefulset/old-etcd", "etcd/store"]).await?;
        eventually("the Pod to go", async || {
            anyhow::ensure!(etcd.pods().await?.is_empty(), "it is there");
            Ok(())
        })
        .await?;
        ns.apply(&store).await?;
        assert_eq!(etcd.settled(1).await?, members);
        wait_condition(&etcd.api, "store", "Imported", "True").await?;
        etcd.assert_no_key_lost().await.map(drop)
    })
    .await
}
