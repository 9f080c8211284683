//! The soak part that adds the audit volume to three running pods.

use anyhow::{Result, ensure};
use e2e_harness::{Namespace, eventually};
use e2e_vault_operator::{VERSION, Vault, install};
use k8s_openapi::api::apps::v1::StatefulSet;
use serde_json::json;

/// While the pods get their volumes under writes, the operator is killed and the highest pod is deleted. The
/// StatefulSet's controller alone would not bring that pod back.
pub async fn run(ns: &Namespace) -> Result<()> {
    let (operator, _) = tokio::try_join!(install(ns), ns.install("serving-cert", json!({})))?;
    let spec =
        json!({ "nodes": 3, "version": VERSION, "unseal": {}, "TLS": { "servingCert": true } });
    let vault = Vault::start_with(ns, "vault", spec).await?;
    vault.seed().await?;
    vault.hand_over(|pod| pod == "vault-0").await?;
    let leader = operator.prepare_kill().await?;
    let change = async {
        let device = json!({ "path": "file", "type": "file", "options": { "file_path": "/vault/audit/audit.log" } });
        vault.patch(json!({ "storage": { "audit": { "size": "1Gi" } }, "configuration": { "audit": [device] } })).await?;
        eventually("the StatefulSet to have the audit volume", async || {
            let set = json!(ns.api::<StatefulSet>().get("vault").await?.spec);
            ensure!(set["volumeClaimTemplates"][1].is_object());
            Ok(())
        })
        .await?;
        operator.kill_prepared(&leader).await?;
        ns.kubectl(&["delete", "pod/vault-2"]).await?;
        vault.reports("Configured", "Applied").await?;
        vault.settled().await
    };
    let (_, writes) = vault.under_load(change).await?;
    for pod in ["vault-0", "vault-1", "vault-2"] {
        let volumes = ns.kubectl(&["get", "pod", pod, "-o", "jsonpath={.spec.volumes}"]).await?;
        ensure!(volumes.contains(&format!("vault-audit-{pod}")), "{volumes}");
    }
    vault.put("audited").await?;
    let search = ["grep", "-q", "data/audited", "/vault/audit/audit.log"];
    ns.exec_in(&vault.active().await?, "vault", &search).await?;
    println!("{} writes, with a longest pause of {:.1?}", writes.keys.len(), writes.longest_gap);
    Ok(())
}
