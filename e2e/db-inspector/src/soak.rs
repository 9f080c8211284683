//! Changes that take too long for every test run.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use e2e_db_inspector::{Etcd, install, manifest, texts, uids};
use e2e_harness::{Namespace, condition, eventually};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

pub async fn kills(ns: &Namespace) -> Result<()> {
    let operator = install(ns, json!({})).await?;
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

fn node(pod: &Pod) -> Result<String> {
    pod.spec.as_ref().and_then(|spec| spec.node_name.clone()).context("the pod has no node")
}

pub async fn nodes(ns: &Namespace) -> Result<()> {
    let operator = install(ns, json!({})).await?;
    let etcd = Etcd::apply(ns, &manifest("etcd-production.yaml")?).await?;
    let members = etcd.settled(3).await?;
    let (pods, volumes) = (etcd.pods().await?, uids(&etcd.claims().await?));

    let work = async {
        for (pod, next) in pods.iter().zip(pods.iter().cycle().skip(1)) {
            let drain = async |pod: &Pod, option: &str| {
                let selector = format!("--pod-selector=etcd_node={}", pod.name_any());
                ns.kubectl(&["drain", &node(pod)?, &selector, option, "--timeout=30s"]).await
            };
            let drained = async {
                drain(pod, "--dry-run=none").await?;
                etcd.held_by("Degraded", "cannot be scheduled").await?;
                let refusal = drain(next, "--dry-run=server")
                    .await
                    .err()
                    .context("a second drain is allowed")?;
                ensure!(format!("{refusal:#}").contains("disruption budget"), "{refusal:#}");
                etcd.write_keys(1).await
            };
            let drained = drained.await;
            ns.kubectl(&["uncordon", &node(pod)?]).await?;
            drained?;
            ensure!(etcd.settled(3).await? == members, "a member was replaced");
        }
        ensure!(uids(&etcd.claims().await?) == volumes, "a volume was replaced");

        etcd.set(json!({ "pod": { "antiAffinity": false } })).await?;
        etcd.settled(3).await?;
        operator.upgrade(json!({ "settings": { "memberFailureTimeout": "20s" } })).await?;
        let own = node(&operator.pods().await?[0])?;
        let victim =
            pods.iter().find(|pod| node(pod).is_ok_and(|it| it != own)).context("one node")?;
        let name = victim.name_any();
        let uid = ns.api::<Pod>().get(&name).await?.uid();
        e2e_harness::nodes::while_stopped(ns.cluster(), &node(victim)?, async || {
            eventually("a new member in the lost one's place", async || {
                let status = etcd.status().await?;
                let ready = status["members"]["ready"].as_array().context("none is ready")?;
                ensure!(ready.len() == 3 && !ready.contains(&json!(name)), "{status}");
                Ok(())
            })
            .await?;
            ensure!(
                ns.api::<Pod>().get(&name).await?.uid() == uid,
                "its pod was forced or made again"
            );
            Ok(())
        })
        .await?;
        etcd.claims_become(&etcd.settled_without(3, &[&name]).await?).await
    };
    etcd.under_writes(work).await
}
