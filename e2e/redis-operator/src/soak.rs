//! The long scenarios.

use anyhow::{Context, Result, ensure};
use e2e_harness::{Namespace, nodes};
use e2e_redis_operator::{Group, Writer};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

async fn node_of(ns: &Namespace, pod: &str) -> Result<String> {
    ns.api::<Pod>().get(pod).await?.spec.and_then(|spec| spec.node_name).context("it has no node")
}

pub async fn nodes(ns: &Namespace) -> Result<()> {
    // The chart's own Lease timings, and a standby, since the leader may share the master's node.
    ns.install("redis-operator", json!({ "replicas": 2 })).await?;
    let rule = json!({ "topologyKey": "kubernetes.io/hostname", "labelSelector": { "matchLabels": { "redis": "db" } } });
    let apart =
        json!({ "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [rule] } });
    let group = Group::start(ns, "db", json!({ "affinity": apart })).await?;

    let writer = Writer::start(&group, "drain").await?;
    let (master, epoch) = (group.agreed().await?, group.epoch().await?);
    let node = node_of(ns, &master).await?;
    let drained = async {
        ns.kubectl(&["drain", &node, "--pod-selector=redis=db", "--delete-emptydir-data"]).await?;
        group.promoted_since(epoch).await?;
        writer.progress().await
    };
    let drained = drained.await;
    ns.kubectl(&["uncordon", &node]).await?;
    drained?;
    writer.finish().await?.assert_none_lost()?;

    for powered_off in [false, true] {
        let writer = Writer::start(&group, &format!("off-{powered_off}")).await?;
        let (master, epoch) = (group.agreed().await?, group.epoch().await?);
        let node = node_of(ns, &master).await?;
        let failover = async || {
            ensure!(group.promoted_since(epoch).await? != master);
            writer.progress().await
        };
        if powered_off {
            nodes::while_stopped(ns.cluster(), &node, failover).await?;
        } else {
            nodes::while_cut_off(ns.cluster(), &node, failover).await?;
        }
        let history = writer.finish().await?;
        println!("  powered off: {powered_off}, {history:?}");
        history.assert_none_replicated_lost()?;
    }
    Ok(())
}
