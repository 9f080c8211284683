//! Rotates a cluster's JWT secret, and restores an encrypted cluster's dump.

use anyhow::{Result, ensure};
use e2e_db_inspector::arango::{Arango, small_cluster, variant};
use e2e_db_inspector::{install, uids};
use e2e_harness::{Namespace, S3, eventually, wait_condition};
use serde_json::{Value, json};

async fn put_secret(ns: &Namespace, name: &str, data: Value) -> Result<()> {
    ns.apply(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": data })).await
}

pub async fn jwt_rotation(ns: &Namespace) -> Result<()> {
    let operator = install(ns, json!({})).await?;
    let mut manifest = small_cluster(2)?;
    manifest["spec"]["metrics"] = json!({ "enabled": true });
    let arango = Arango::start(ns, &manifest, &[2]).await?;
    let first = arango.secret("graph-jwt", "token").await?;
    let only_accepts = async |new: &str, old: &str| {
        eventually("the old secret to leave the private copy", async || {
            let passive = arango.secret("graph-keys", "token-passive").await?;
            ensure!(
                passive == new && arango.secret("graph-keys", "token").await? == new,
                "it is still there"
            );
            Ok(())
        })
        .await?;
        for member in arango.settled().await? {
            let statuses = [
                arango.status_for_secret(&member, new).await?,
                arango.status_for_secret(&member, old).await?,
            ];
            ensure!(statuses == [200, 401], "{} answers {statuses:?}", member.id);
        }
        anyhow::Ok(())
    };
    arango
        .under_writes(async {
            put_secret(ns, "graph-jwt", json!({ "token": "the-second-secret" })).await?;
            only_accepts("the-second-secret", &first).await
        })
        .await?;

    // A later rotation restarts nothing, and no request fails in it, although the operator is killed.
    let pods = uids(&arango.pods().await?);
    let session = arango.connect().await?;
    let client = async {
        loop {
            session.call("POST", "/_api/document/copies-2", &json!({})).await?;
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    let rotation = async {
        put_secret(ns, "graph-jwt", json!({ "token": "the-third-secret" })).await?;
        arango.held_by("Updating", "JWT secrets").await?;
        operator.kill().await?;
        only_accepts("the-third-secret", "the-second-secret").await
    };
    tokio::select! { result = rotation => result, result = client => result }?;
    ensure!(uids(&arango.pods().await?) == pods, "a member was restarted");
    for pod in arango.pods().await? {
        let mut containers =
            pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
        ensure!(
            containers.all(|container| container.restart_count == 0),
            "a container was restarted"
        );
    }
    arango.assert_unharmed().await?;
    operator.assert_clean_log(&[&first, "the-second-secret", "the-third-secret"]).await
}

pub async fn encrypted_dump(ns: &Namespace) -> Result<()> {
    let _operator = install(ns, json!({})).await?;
    let bucket = S3::start(ns).await?;
    put_secret(ns, "disk", json!({ "key": "k".repeat(32) })).await?;
    let mut manifest = small_cluster(2)?;
    manifest["spec"]["coordinators"] = json!({ "count": 1 });
    manifest["spec"]["rocksdb"] = json!({ "encryption": { "keySecretName": "disk" } });
    manifest["spec"]["backup"] = json!({ "s3": bucket.spec(), "keep": 1 });
    let graph = Arango::start(ns, &manifest, &[1, 2]).await?;
    graph.back_up("1").await?;
    graph.write_documents(3).await?;
    let file = graph.back_up("2").await?;
    let stored = bucket.list().await?;
    ensure!(stored.len() == 1 && stored[0].ends_with(&file), "retention has left {stored:?}");
    graph.delete().await?;

    let restore = json!({ "s3": bucket.spec(), "file": file });
    let without_key = json!({ "restore": restore });
    let notes = Arango::apply(ns, &variant("arango-single.yaml", without_key)?).await?;
    notes.held_by("RestoreFailed", "the dump is encrypted").await?;
    notes.delete().await?;

    manifest["metadata"]["name"] = "restored".into();
    manifest["spec"]["restore"] = restore;
    let restored = Arango::apply(ns, &manifest).await?;
    wait_condition(&restored.api, "restored", "Restored", "True").await?;
    restored.settled().await?;
    restored.expect_documents_of(&graph);
    restored.assert_unharmed().await?;
    let placement = restored.placement("copies-2").await?;
    ensure!(placement.iter().all(|servers| servers.len() == 2), "the shards are on {placement:?}");
    Ok(())
}
