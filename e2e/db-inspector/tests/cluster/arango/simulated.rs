//! Tests that need the simulator's faults, or its licences.

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use e2e_db_inspector::arango::{Arango, small_cluster};
use e2e_db_inspector::install;
use e2e_harness::{is_ready, test, wait_condition};
use serde_json::json;

use super::secrets::put_secret;

fn licence_until(second: u32) -> String {
    let grant = BASE64.encode(json!({ "features": { "expires": second } }).to_string());
    BASE64.encode(json!({ "grant": grant }).to_string())
}

#[tokio::test]
async fn a_lagging_follower_holds_the_next_restart_and_a_missing_licence_holds_no_healing()
-> Result<()> {
    test("arango-lag", async |ns| {
        let operator = install(ns, json!({ "resyncPeriod": "1s" })).await?;
        let mut manifest = small_cluster(2)?;
        manifest["spec"]["image"] = "arangodb/enterprise:3.12.4".into();
        let arango = Arango::start(ns, &manifest, &[2]).await?;
        let dbservers = arango.group("dbservers").await?;
        let work = async {
            let (first, second) =
                (arango.pod(&dbservers[0]).await?, arango.pod(&dbservers[1]).await?);
            arango.inject(&dbservers[..1], Some("Lag")).await?;
            arango.annotate_pod(&dbservers[0], "rotate").await?;
            arango.held_by("Executing", "WaitForMemberInSync").await?;
            arango.annotate_pod(&dbservers[1], "rotate").await?;
            operator.wait_explained(ns, "arango/graph", &["WaitForMemberInSync"]).await?;
            operator.wait_reconciles(5).await?;
            assert_eq!(arango.pod(&dbservers[1]).await?.metadata.uid, second.metadata.uid);
            assert!(!is_ready(&arango.pod(&dbservers[0]).await?), "a budget would count it");
            arango.inject(&dbservers[..1], None).await?;
            arango.successor(&first).await?;
            arango.successor(&second).await?;
            arango.settled().await?;

            arango.set(json!({ "license": { "secretName": "licence" } })).await?;
            arango.held_by("SecretMissing", "licence").await?;
            arango.kill_and_await(&arango.group("coordinators").await?[0]).await?;
            put_secret(ns, "licence", json!({ "token-v2": licence_until(1) })).await?;
            arango.wait_not_ready("ReadOnly", "licence").await?;
            let licence = licence_until(u32::MAX);
            put_secret(ns, "licence", json!({ "token-v2": licence })).await?;
            wait_condition(&arango.api, "graph", "Ready", "True").await?;
            arango.settled().await?;
            assert_eq!(arango.get("/_admin/license").await?["license"], licence);
            operator.assert_clean_log(&[&licence]).await
        };
        arango.under_writes(work).await
    })
    .await
}
