//! Takes deployments over that the real kube-arangodb has made.

use anyhow::{Result, ensure};
use e2e_db_inspector::arango::kube_arangodb::{KubeArangoDb, follow_the_manual};
use e2e_db_inspector::install;
use e2e_harness::{Namespace, Reader, condition, wait_condition};
use serde_json::json;

/// A cluster with everything that has to be adopted: budgets, metrics, an external Service and a folder of JWT secrets.
pub async fn cluster(ns: &Namespace) -> Result<()> {
    ns.define_monitor("ServiceMonitor").await?;
    let theirs = KubeArangoDb::start(ns).await?;
    let operator = install(ns, json!({})).await?;
    let spec = json!({
        "mode": "Cluster", "environment": "Production", "image": "arangodb/enterprise:3.12.4",
        "bootstrap": { "passwordSecretNames": { "root": "Auto" } }, "metrics": { "enabled": true },
        "externalAccess": { "type": "NodePort" }, "dbservers": { "count": 2 }, "coordinators": { "count": 2 },
    });
    let arango = theirs.run("shop", spec).await?;
    for factor in [1, 2] {
        arango.create_collection(json!(factor)).await?;
    }
    arango.left_alone("AwaitingOrder", "Nothing else is in the way").await?;
    ns.kubectl(&["annotate", "arango/shop", "db-inspector.deckhand/take-over=true"]).await?;
    arango.left_alone("TakeOverBlocked", "still runs").await?;
    println!("The order waits for kube-arangodb to stop");

    let take_over = async {
        theirs.scale(0).await?;
        // The operator dies in the middle, and the status is lost too.
        arango.at_action("ResignLeadership").await?;
        operator.kill().await?;
        operator.stop().await?;
        let erase = r#"--patch=[{"op":"replace","path":"/status","value":{}}]"#;
        ns.kubectl(&["patch", "arango/shop", "--subresource=status", "--type=json", erase]).await?;
        operator.start().await
    };
    arango.assert_taken_over(take_over).await?;
    wait_condition(&arango.api, "shop", "TakenOver", "True").await?;
    println!("{} documents are there", arango.assert_unharmed().await?);

    // A member with one of kube-arangodb's IDs can leave like any other.
    let old = arango.group("dbservers").await?.remove(0);
    arango.annotate_pod(&old, "replace").await?;
    arango.under_writes(arango.settled_without(&[&old])).await.map(drop)
}

pub async fn single(ns: &Namespace) -> Result<()> {
    // The CRD is installed with the operator, which then waits for its turn.
    let operator = install(ns, json!({})).await?;
    operator.stop().await?;
    let arango = follow_the_manual(&Reader::new(ns).await?, operator.start()).await?;

    let kept = wait_condition(&arango.api, &arango.name, "UnsafeDefaults", "True").await?;
    ensure!(kept.message.contains("spec.single runs as root"), "{}", kept.message);
    arango.set(json!({ "single": { "securityContext": { "runAsUser": 1000 } } })).await?;
    arango.settled().await?;
    arango.write_documents(1).await?;
    arango.assert_unharmed().await?;
    let kept = condition(&arango.api.get(&arango.name).await?, "UnsafeDefaults");
    ensure!(kept.as_ref().is_none_or(|kept| !kept.message.contains("as root")), "{kept:?}");

    arango.delete().await?;
    ensure!(arango.claims().await?.len() == 1, "the volume went with the resource");
    Ok(())
}
