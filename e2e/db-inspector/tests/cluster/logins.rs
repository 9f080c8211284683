//! Tests an etcd that has logins and generated certificates from the start, through a backup and a restore in place.

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use e2e_db_inspector::{Etcd, install, manifest, uids};
use e2e_harness::{documents, eventually, example, test, wait_condition};
use serde_json::json;

const PASSWORDS: [&str; 4] =
    ["root-first-canary", "root-second-canary", "shop-first-canary", "shop sécond $(canary)"];

#[tokio::test]
async fn logins_are_on_before_any_client_and_last_through_a_rotation_and_a_restore_in_place()
-> Result<()> {
    test("logins", async |ns| {
        let operator = install(ns, json!({})).await?;
        ns.apply(&documents(example("db-inspector/etcd-backup.yaml"))?[0]).await?;
        let mut guarded = manifest("etcd-logins.yaml")?;
        (guarded["spec"]["size"], guarded["spec"]["backup"]) =
            (1.into(), json!({ "claimName": "snapshots" }));
        let etcd = Etcd::apply(ns, &guarded).await?;
        etcd.held_by("SecretMissing", "Secret guarded-passwords").await?;
        ns.wait_pods("etcd_cluster=guarded", 1).await?;
        eventually("a quorum", async || {
            etcd.status().await?.get("clusterID").context("there is none").cloned()
        })
        .await?;
        operator.wait_reconciles(2).await?;
        assert!(ns.pods("db-inspector.deckhand/serving").await?.is_empty());

        etcd.store_passwords(PASSWORDS[0], &format!("{}\n", PASSWORDS[2])).await?;
        etcd.use_generated_certificate().await?;
        let write = |key: &str| json!({ "key": BASE64.encode(key) });
        etcd.refuses("kv/put", write("/shop/a"), "user name is empty").await?;
        etcd.stay_logged_in("shop", PASSWORDS[2]);
        eventually("a write", async || etcd.post("kv/put", write("/shop/a")).await).await?;
        etcd.refuses("kv/put", write("/shop0"), "permission denied").await?;
        etcd.stay_logged_in("root", PASSWORDS[0]);
        etcd.write_keys(3).await?;
        etcd.request_snapshot("first").await?;
        let file = etcd.snapshot_after("").await?;
        assert!(file.ends_with(".4keys.db"), "{file}");

        let pods = uids(&etcd.pods().await?);
        etcd.store_passwords(PASSWORDS[1], PASSWORDS[3]).await?;
        etcd.token_for("shop", PASSWORDS[3]).await?;
        etcd.stay_logged_in("root", PASSWORDS[1]);
        etcd.write_keys(2).await?;
        let old_login = json!({ "name": "root", "password": PASSWORDS[0] });
        etcd.refuses("auth/authenticate", old_login.clone(), "authentication failed").await?;
        let failed = etcd.restore_in_place("misspelt.db").await?;
        assert!(failed["failure"].to_string().contains("cannot fetch misspelt.db"), "{failed}");
        assert_eq!(uids(&etcd.pods().await?), pods);

        // The backup holds the first passwords, which must not come back with it.
        let restore = etcd.restore_in_place("latest").await?;
        assert_eq!((&restore["stage"], &restore["file"]), (&json!("Done"), &json!(file)));
        assert!(restore["safetyBackup"].to_string().contains(".6keys.db"), "{restore}");
        wait_condition(&etcd.api, "guarded", "RestoredInPlace", "True").await?;
        etcd.claims_become(&etcd.settled(1).await?).await?;
        assert_eq!(etcd.count_keys().await?, 3);
        etcd.refuses("auth/authenticate", old_login, "authentication failed").await?;

        guarded["spec"]["auth"].take();
        let removed =
            etcd.set(guarded["spec"].take()).await.err().context("spec.auth was removed")?;
        assert!(removed.to_string().contains("spec.auth cannot be removed"), "{removed}");
        operator.assert_clean_log(&["canary", "PRIVATE KEY"]).await
    })
    .await
}
