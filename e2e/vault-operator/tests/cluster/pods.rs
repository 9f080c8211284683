//! Tests what a user can add to a running Vault's pod.

use anyhow::{Result, ensure};
use e2e_harness::{TOOLBOX, documents, eventually, example, wait_gone};
use e2e_vault_operator::{VERSION, Vault, install};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, ServiceAccount};
use serde_json::{Value, json};

#[tokio::test]
async fn a_running_vault_gets_an_audit_volume_containers_a_plugin_and_an_account() -> Result<()> {
    e2e_harness::test("vault-pods", async |ns| {
        install(ns).await?;
        let vault = Vault::start_with(ns, "audited", json!({ "unseal": {} })).await?;
        ensure!(vault.status().await?["image"] == format!("hashicorp/vault:{VERSION}"));
        vault.seed().await?;
        let accounts = ns.api::<ServiceAccount>();

        let identity = json!({ "example.com/identity": "stolen" });
        let taken = json!({ "serviceAccountName": "default", "serviceAccountAnnotations": identity });
        let before = vault.lives().await?;
        vault.patch(json!({ "pod": taken })).await?;
        vault.reports("Stalled", "NameTaken").await?;
        ensure!(accounts.get("default").await?.metadata.annotations.is_none());
        ensure!(vault.lives().await? == before, "the pod was replaced");

        let mut spec = documents(example("vault-operator/audited.yaml"))?.remove(0)["spec"].take();
        let mount = json!([{ "name": "scratch", "mountPath": "/scratch" }]);
        let pod = &mut spec["pod"];
        pod["serviceAccountName"] = Value::Null;
        pod["serviceAccountAnnotations"]["example.com/identity"] = Value::Null;
        pod["volumes"] = json!([{ "name": "scratch", "emptyDir": { "medium": "Memory" } }]);
        pod["initContainers"] = json!([{ "name": "mine", "image": TOOLBOX, "command": ["touch", "/scratch/made"], "volumeMounts": mount }]);
        pod["volumeMounts"] = mount;
        pod["plugins"] = json!([{ "name": "my-plugin", "image": TOOLBOX, "path": "/bin/busybox" }]);
        vault.patch(spec).await?;
        vault.reports("Configured", "Applied").await?;
        vault.settled().await?;
        vault.assert_data().await?;

        let shell = async |line: &str| ns.exec_in("audited-0", "vault", &["sh", "-c", line]).await;
        shell("test -f /scratch/made && test -x /vault/plugins/my-plugin").await?;
        let sum = shell("sha256sum /vault/plugins/my-plugin").await?;
        let plugin = json!({ "command": "my-plugin", "sha256": sum.split(' ').next() });
        vault.request("PUT", "sys/plugins/catalog/secret/mine", plugin).await?;
        eventually("the sidecar to print the audit log", async || {
            let log = ns.kubectl(&["logs", "audited-0", "-c", "audit-log"]).await?;
            ensure!(log.contains("sys/plugins/catalog/secret/mine"), "{} bytes", log.len());
            Ok(())
        })
        .await?;
        let pod = json!(vault.pods().await?[0].spec);
        ensure!(pod.to_string().contains("vault-audit-audited-0"), "{pod}");
        ensure!(pod["serviceAccountName"] == "audited" && pod["terminationGracePeriodSeconds"] == 60);
        ensure!(pod["containers"][0]["livenessProbe"]["periodSeconds"] == 20);
        ensure!(json!(accounts.get("audited").await?).to_string().contains("role/vault"));

        vault.patch(json!({ "storage": { "audit": { "size": "2Gi" } } })).await?;
        vault.settled().await?;
        let claims = ns.api::<PersistentVolumeClaim>();
        ensure!(json!(claims.get("vault-audit-audited-0").await?.status)["capacity"]["storage"] == "2Gi");

        vault.patch(json!({ "storage": null, "pod": null })).await?;
        ensure!(vault.reports("Stalled", "InvalidSpec").await?.contains("an audit device writes to"));
        vault.patch(json!({ "configuration": { "audit": [] } })).await?;
        wait_gone(&accounts, "audited").await?;
        vault.settled().await?;
        claims.get("vault-audit-audited-0").await?;
        vault.assert_data().await
    })
    .await
}
