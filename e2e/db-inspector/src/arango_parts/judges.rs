//! Has two programs that were written for the real ArangoDB work against the simulator: kube-arangodb, and the vendor's
//! Python driver. Where one of them fails, the simulator is presumed to be wrong.

use anyhow::{Context, Result, ensure};
use e2e_db_inspector::arango::kube_arangodb::KubeArangoDb;
use e2e_db_inspector::arango::{Arango, small_cluster};
use e2e_db_inspector::{OPERATOR, install, uids};
use e2e_harness::{Namespace, Target, root};
use serde_json::json;
use tokio::process::Command;

pub async fn kube_arangodb(ns: &Namespace) -> Result<()> {
    // This installs the CRD. The operator itself must keep out of the way.
    install(ns, json!({})).await?.stop().await?;
    let theirs = KubeArangoDb::start(ns).await?;
    let spec = json!({
        "mode": "Cluster", "image": "arangodb/arangodb:3.11.14", "externalAccess": { "type": "None" },
        "bootstrap": { "passwordSecretNames": { "root": "Auto" } },
        "dbservers": { "count": 2 }, "coordinators": { "count": 1 },
    });
    let arango = theirs.run("judged", spec).await?;
    let counts = |extra: u32| json!({ "dbservers": { "count": 2 + extra }, "coordinators": { "count": 1 + extra } });
    arango.create_collection(json!(2)).await?;
    theirs.change(&arango, counts(1)).await?;
    // The new dbserver gets the only copy of some shards, which must move before it leaves.
    arango.create_collection(json!(1)).await?;
    theirs.change(&arango, counts(0)).await?;
    arango.assert_clean_outs(1).await?;

    let before = uids(&arango.pods().await?);
    let arguments = json!({ "args": ["--query.memory-limit=100000000"] });
    theirs.change(&arango, json!({ "dbservers": arguments, "coordinators": arguments })).await?;
    let after = uids(&arango.pods().await?);
    let restarted = after.iter().filter(|uid| !before.contains(*uid)).count();
    ensure!(restarted == 3, "{restarted} members were restarted");

    // kube-arangodb does not keep the coordinators' language across this upgrade.
    arango.tolerate("MixedLanguages");
    theirs.change(&arango, json!({ "image": "arangodb/arangodb:3.12.4" })).await?;
    let health = arango.health().await?;
    let mut servers = health.as_object().context("there is no health")?.values();
    ensure!(
        servers.all(|server| server["Status"] != "GOOD" || server["Version"] == "3.12.4"),
        "{health}"
    );
    println!("{} documents are there", arango.assert_unharmed().await?);
    theirs.assert_understood().await
}

pub async fn driver(ns: &Namespace) -> Result<()> {
    let python = std::env::var_os("DECKHAND_ARANGO_PYTHON").context("xtask provides the driver")?;
    install(ns, json!({})).await?;
    let arango = Arango::start(ns, &small_cluster(2)?, &[]).await?;
    let dbserver = arango.group("dbservers").await?.remove(0);
    let mut command = Command::new(python);
    command.args(["-W", "ignore"]).arg(root().join(format!("e2e/{OPERATOR}/driver/check.py")));
    for target in [Target::Service(&arango.name), Target::Pod(&dbserver.pod)] {
        command.arg(format!("https://{}", ns.reach(target, 8529).await?));
    }
    // The driver's HTTP library would follow this machine's settings for proxies and CAs.
    command.env_clear().kill_on_drop(true);
    command.env("ROOT_PASSWORD", arango.secret("graph-root-password", "password").await?);
    command.env("JWT_SECRET", arango.secret("graph-jwt", "token").await?);
    ensure!(command.status().await?.success(), "a check has failed");
    Ok(())
}
