//! Tests of ArangoDB's dumps, and of a new deployment that starts from one.

use anyhow::{Result, ensure};
use e2e_db_inspector::arango::{Arango, variant};
use e2e_db_inspector::install;
use e2e_harness::{example, test, wait_condition};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

#[tokio::test]
async fn a_dump_is_loaded_once_and_before_any_client_is_let_in() -> Result<()> {
    test("arango-dump", async |ns| {
        let operator = install(ns, json!({})).await?;
        ns.apply_file(example("db-inspector/arango-backup.yaml")).await?;
        let journal = Arango::named(ns, "journal").await?;
        journal.settled().await?;
        journal.create_collection(json!(1)).await?;
        let file = journal.back_up("1").await?;

        let missing = json!({ "restore": { "claimName": "dumps", "file": "missing.tgz" } });
        let notes = Arango::apply(ns, &variant("arango-single.yaml", missing)?).await?;
        notes.held_by("RestoreFailed", "missing.tgz").await?;
        let serves = |pod: &Pod| pod.labels().contains_key("db-inspector.deckhand/serving");
        ensure!(!notes.pods().await?.iter().any(serves), "clients are let in to an empty database");

        notes.set(json!({ "restore": { "file": "latest" } })).await?;
        let restored = wait_condition(&notes.api, "notes", "Restored", "True").await?;
        ensure!(restored.message.contains(&file), "{restored:?}");
        notes.settled().await?;
        // The client logs in with the new deployment's password, and not with the one in the dump.
        notes.expect_documents_of(&journal);
        notes.assert_unharmed().await?;

        // Loading the dump again would drop these documents.
        notes.write_documents(3).await?;
        operator.stop().await?;
        let lose_status = json!({ "status": Value::Null }).to_string();
        ns.kubectl(&[
            "patch",
            "arango/notes",
            "--subresource=status",
            "--type=merge",
            "-p",
            &lose_status,
        ])
        .await?;
        operator.start().await?;
        notes.settled().await?;
        notes.assert_unharmed().await?;

        journal.set(json!({ "restore": { "claimName": "dumps", "file": file } })).await?;
        assert_eq!(
            wait_condition(&journal.api, "journal", "Restored", "False").await?.reason,
            "NotNew"
        );
        Ok(())
    })
    .await
}
