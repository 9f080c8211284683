//! Changes that take too long for every test run.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use e2e_db_inspector::{Etcd, OPERATOR, manifest, texts};
use e2e_harness::{Namespace, condition, eventually};
use serde_json::json;

pub async fn kills(ns: &Namespace) -> Result<()> {
    let operator = ns.install(OPERATOR, json!({})).await?;
    let etcd = Etcd::apply(ns, &manifest("etcd.yaml")?).await?;
    etcd.settled(3).await?;

    let work = async {
        for (change, size) in [
            (json!({ "size": 5 }), 5),
            (json!({ "size": 3 }), 3),
            (json!({ "version": "3.4.23" }), 3),
        ] {
            let mut interrupted = BTreeSet::new();
            let mut pod = operator.prepare_kill().await?;
            etcd.set(change.clone()).await?;
            loop {
                let action = eventually("a new action, or the end", async || {
                    let object = etcd.api.get(&etcd.name).await?;
                    let first = texts(&object.data["status"]["plan"], "id").into_iter().next();
                    let done = condition(&object, "UpToDate").is_some_and(|it| {
                        it.status == "True" && it.observed_generation == object.metadata.generation
                    });
                    ensure!(
                        done || first.as_ref().is_some_and(|id| !interrupted.contains(id)),
                        "no news"
                    );
                    Ok(first)
                });
                let Some(action) = action.await? else { break };
                interrupted.insert(action);
                operator.kill_prepared(&pod).await?;
                operator.wait_ready().await?;
                pod = operator.prepare_kill().await?;
            }
            ensure!(!interrupted.is_empty(), "{change} was never interrupted");
            println!("{change}: killed during {} actions", interrupted.len());
            etcd.claims_become(&etcd.settled(size).await?).await?;
        }
        Ok(())
    };
    etcd.under_writes(work).await?;
    ensure!(etcd.status().await?["currentVersion"] == "3.4.23", "the upgrade did not happen");
    Ok(())
}
