//! Status, Pods and the resource can each be lost. The data is not.

use anyhow::Result;
use e2e_db_inspector::arango::{Arango, variant};
use e2e_db_inspector::{install, uids};
use e2e_harness::test;
use serde_json::json;

#[tokio::test]
async fn a_cluster_returns_from_its_volumes_until_they_are_deleted_with_it() -> Result<()> {
    test("arango-volumes", async |ns| {
        let operator = install(ns, json!({})).await?;
        let manifest = variant("arango-cluster.yaml", json!({ "dbservers": { "count": 2 } }))?;
        let arango = Arango::start(ns, &manifest, &[1, 2]).await?;
        arango.expect_outage();
        let (members, volumes) = (arango.members().await?, uids(&arango.claims().await?));
        let is_the_same = async || {
            let now = arango.settled().await?;
            assert!(members.iter().all(|it| it.claim.is_none() || now.contains(it)), "{now:?}");
            assert_eq!(uids(&arango.claims().await?), volumes);
            arango.assert_unharmed().await
        };
        let delete_pods = ["delete", "pods", "--selector=app=arangodb"];

        let all_at_once = async {
            ns.kubectl(&delete_pods).await?;
            arango.settled().await
        };
        assert_eq!(arango.under_writes(all_at_once).await?, members);

        operator.stop().await?;
        let wipe = r#"[{"op":"remove","path":"/status"}]"#;
        ns.kubectl(&["patch", "arango/graph", "--subresource=status", "--type=json", "-p", wipe])
            .await?;
        ns.kubectl(&delete_pods).await?;
        operator.start().await?;
        is_the_same().await?;

        arango
            .set(json!({ "persistentVolumeClaimRetentionPolicy": { "whenDeleted": "Retain" } }))
            .await?;
        arango.delete().await?;
        ns.apply(&manifest).await?;
        is_the_same().await?;

        arango.delete().await?;
        arango.wait_claims_gone().await
    })
    .await
}
