//! Tests the proof of a snapshot: it passes without touching a real database, and fails on damage and on wrong keys.

use anyhow::{Result, ensure};
use e2e_harness::{TOOLBOX, eventually, restricted_pod};
use e2e_vault_operator::{Vault, apply_example, install};
use serde_json::{Value, json};

#[tokio::test]
async fn a_proof_reaches_no_database_and_fails_on_damage_and_on_wrong_keys() -> Result<()> {
    e2e_harness::test("vault-proof", async |ns| {
        let operator = install(ns).await?;
        apply_example(ns, "proven.yaml").await?;
        let redis = ["redis-server", "--save", "", "--user", "default", "on", ">admin", "+@all", "--user", "app", "on"];
        ns.run_pod("redis", restricted_pod("redis:7", &redis)).await?;
        let vault = Vault::attach(ns, "proven").await?;
        vault.reports("BackupProven", "NotYetProven").await?;

        // The snapshot has a role whose password is overdue, so the restored Vault tries to rotate it at once.
        let host = ns.kubectl(&["get", "pod/redis", "-o=jsonpath={.status.podIP}"]).await?;
        let connection = json!({
            "plugin_name": "redis-database-plugin", "allowed_roles": "*",
            "host": host, "port": 6379, "username": "default", "password": "admin",
        });
        for (path, body) in [
            ("sys/audit/log", json!({ "type": "file", "options": { "file_path": "/vault/data/audit.log" } })),
            ("sys/mounts/db", json!({ "type": "database" })),
            ("db/config/redis", connection),
            ("db/static-roles/app", json!({ "db_name": "redis", "username": "app", "rotation_period": 5 })),
        ] {
            vault.request("POST", path, body).await?;
        }
        let file = vault.snapshot().await?;
        vault.request("DELETE", "sys/mounts/db", Value::Null).await?;
        let users = async || ns.exec("redis", &["redis-cli", "--no-auth-warning", "-a", "admin", "acl", "list"]).await;
        let before = users().await?;
        vault.prove("Proven", &file).await?;
        let log = ns.kubectl(&["logs", "-l=vault-operator.deckhand/job=proof", "-c=prove", "--tail=-1"]).await?;
        ensure!(log.contains(&format!("{host}:6379: connect: operation not permitted")), "{log}");
        ensure!(before.contains("user app on") && users().await? == before, "the password was rotated");
        let metric = async |name: &str, is_expected: fn(f64) -> bool| {
            eventually(name, async || {
                let value = operator.metrics().await?.get(name, &[("name", "proven")]);
                ensure!(value.is_some_and(is_expected), "{value:?}");
                Ok(())
            })
            .await
        };
        metric("deckhand_backup_proof_timestamp_seconds", |time| time > 0.0).await?;
        metric("deckhand_backup_proof_failed", |failed| failed == 0.0).await?;

        let share = vault.secret_text(&vault.keys_secret(), "vault-unseal-0").await?;
        vault.patch_keys(json!({ "stringData": { "vault-unseal-0": "ab".repeat(33) } })).await?;
        vault.prove("ProofFailed", "do not open the snapshot").await?;
        metric("deckhand_backup_proof_failed", |failed| failed == 1.0).await?;

        // The keys stay wrong, or the second try of that Job could pass meanwhile.
        let damage = format!("printf damage | dd of=/s/{file} bs=1 seek=5000 conv=notrunc && touch /tmp/done; sleep 600");
        let mut pod = restricted_pod(TOOLBOX, &["sh", "-c", &damage]);
        pod["containers"][0]["securityContext"]["runAsUser"] = 100.into();
        pod["volumes"] = json!([{ "name": "s", "persistentVolumeClaim": { "claimName": "proven-snapshots" } }]);
        pod["containers"][0]["volumeMounts"] = json!([{ "name": "s", "mountPath": "/s" }]);
        ns.run_pod("damage", pod).await?;
        eventually("the damage", async || ns.exec("damage", &["ls", "/tmp/done"]).await).await?;
        vault.prove("ProofFailed", "the snapshot is damaged").await?;
        ensure!(!log.contains(&share), "the Job has logged a key");
        operator.assert_clean_log(&[&share]).await
    })
    .await
}
