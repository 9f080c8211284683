//! Tests an etcd that uses up its quota: the warning before, and the two ways out.

use anyhow::{Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use e2e_db_inspector::{Etcd, install, manifest, uids};
use e2e_harness::{Target, condition, eventually, test, wait_condition};
use serde_json::{Value, json};

/// Writes a quarter of a mebibyte under one key. The member is called directly, since it may be unready.
async fn write_bulk(etcd: &Etcd, member: &str, key: &str) -> Result<Value> {
    let body = json!({ "key": BASE64.encode(key), "value": BASE64.encode("x".repeat(1 << 18)) });
    etcd.post_to(Target::Pod(member), "kv/put", body).await
}

/// Writes until etcd refuses for want of space, and the operator says so.
async fn fill(etcd: &Etcd, member: &str) -> Result<()> {
    let mut is_full = false;
    for _ in 0..1000 {
        let written = write_bulk(etcd, member, "bulk").await;
        is_full = written.is_err_and(|error| error.to_string().contains("database space exceeded"));
        if is_full {
            break;
        }
    }
    ensure!(is_full, "the quota does not follow the volume");
    assert!(
        wait_condition(&etcd.api, &etcd.name, "Alarm", "True")
            .await?
            .message
            .starts_with("NOSPACE")
    );
    assert_eq!(wait_condition(&etcd.api, &etcd.name, "Ready", "False").await?.reason, "DiskFull");
    let refusing = wait_condition(&etcd.api, &etcd.name, "ServerRefusing", "True").await?;
    assert!(refusing.message.contains("alarm:NOSPACE"), "{}", refusing.message);
    Ok(())
}

#[tokio::test]
async fn a_full_cluster_takes_writes_again_after_a_compaction_or_on_a_larger_volume() -> Result<()>
{
    test("space", async |ns| {
        install(ns, json!({})).await?;
        let volume = |size: &str| json!({ "persistentVolumeClaimSpec": { "resources": { "requests": { "storage": size } } } });
        let mut small = manifest("etcd.yaml")?;
        // The storage class does not enforce the size, which only sets the quota here: 16 MiB.
        (small["spec"]["size"], small["spec"]["pod"]) = (1.into(), volume("64Mi"));
        let etcd = Etcd::apply(ns, &small).await?;
        let member = etcd.settled(1).await?.remove(0);
        etcd.write_keys(3).await?;
        let pods = uids(&etcd.pods().await?);

        for _ in 0..48 {
            eventually("a large write", async || write_bulk(&etcd, &member, "bulk").await).await?;
        }
        wait_condition(&etcd.api, &etcd.name, "NearlyFull", "True").await?;
        etcd.write_keys(1).await?;
        fill(&etcd, &member).await?;
        let status = etcd.post_to(Target::Pod(&member), "maintenance/status", json!({})).await?;
        let compaction = json!({ "revision": status["header"]["revision"] });
        etcd.post_to(Target::Pod(&member), "kv/compaction", compaction).await?;
        etcd.write_keys(1).await?;
        etcd.settled(1).await?;
        assert_eq!(condition(&etcd.api.get(&etcd.name).await?, "NearlyFull"), None);
        assert_eq!(uids(&etcd.pods().await?), pods);

        fill(&etcd, &member).await?;
        etcd.set(json!({ "pod": volume("256Mi") })).await?;
        etcd.write_keys(1).await?;
        assert_eq!(etcd.settled(1).await?, [member]);

        etcd.set(json!({ "compaction": { "retention": "2s" } })).await?;
        let first = json!({ "key": BASE64.encode("bulk"), "revision": status["header"]["revision"], "count_only": true });
        etcd.refuses("kv/range", first, "has been compacted").await?;
        etcd.assert_no_key_lost().await.map(drop)
    })
    .await
}
