//! The long scenarios.

use anyhow::{Context, Result, ensure};
use e2e_harness::{Namespace, eventually, nodes, wait_gone};
use e2e_redis_operator::{Group, Writer, install};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::ResourceExt;
use serde_json::{Value, json};

fn image(image: &str) -> Value {
    json!({ "redis": { "image": image } })
}

/// The replica that is not promoted must go on from where it was, with no full sync.
async fn kill_master(group: &Group, key: &str) -> Result<()> {
    let writer = Writer::start(group, key).await?;
    let (master, epoch) = (group.agreed().await?, group.epoch().await?);
    group.signal(&master, "KILL").await?;
    let next = group.promoted_since(epoch).await?;
    writer.finish().await?.assert_none_replicated_lost()?;
    ensure!(
        group.connect(&next).await?.info("sync_partial_ok").await? != "0",
        "every replica synced in full"
    );
    Ok(())
}

async fn upgrade(group: &Group, to: &str) -> Result<()> {
    let (writer, epoch) = (Writer::start(group, to).await?, group.epoch().await?);
    group.change(image(to)).await?;
    writer.finish().await?.assert_none_lost()?;
    ensure!(group.epoch().await? == epoch + 1, "the upgrade to {to} took more than one switchover");
    Ok(())
}

/// Each version words its answers to `CONFIG SET` in its own way.
async fn reconfigure(group: &Group, hz: &str) -> Result<()> {
    let runs = group.runs().await?;
    group.change(json!({ "config": { "no-such-key": "1" } })).await?;
    group.reports("ConfigApplied", "no such directive").await?;
    group
        .change(json!({ "config": { "no-such-key": null, "hz": hz, "save": "900 1 300 10" } }))
        .await?;
    let master = group.connect(&group.settled().await?).await?;
    ensure!(master.config("hz").await? == hz && master.config("save").await? == "900 1 300 10");
    ensure!(group.runs().await? == runs, "a live change restarted a pod");
    Ok(())
}

pub async fn versions(ns: &Namespace) -> Result<()> {
    install(ns).await?;
    let group = Group::start(ns, "db", image("redis:6")).await?;
    reconfigure(&group, "16").await?;
    kill_master(&group, "six").await?;
    // It is read only at start-up, which 6.2 says in the same words as of a key that it lacks.
    group.change(json!({ "config": { "databases": "4" } })).await?;
    let master = group.agreed().await?;
    ensure!(group.connect(&master).await?.config("databases").await? == "4");
    for (to, hz) in [("redis:7", "17"), ("redis:8", "18")] {
        upgrade(&group, to).await?;
        reconfigure(&group, hz).await?;
        kill_master(&group, hz).await?;
    }
    Ok(())
}

pub async fn valkey(ns: &Namespace) -> Result<()> {
    let operator = install(ns).await?;
    let group = Group::start(ns, "db", image("redis:6")).await?;
    upgrade(&group, "valkey/valkey:9").await?;
    reconfigure(&group, "19").await?;
    kill_master(&group, "kill").await?;

    // Redis 6.2 cannot read what Valkey 9 sends in a full sync.
    let writer = Writer::start(&group, "downgrade").await?;
    let (runs, epoch) = (group.runs().await?, group.epoch().await?);
    group.change(image("redis:6")).await?;
    group.reports("Degraded", "has not synced").await?;
    operator.wait_reconciles(40).await?;
    let now = group.runs().await?;
    ensure!(
        runs.iter().filter(|run| !now.contains(run)).count() == 1,
        "more than one pod was touched"
    );
    group.change(image("valkey/valkey:9")).await?;
    writer.finish().await?.assert_none_lost()?;
    ensure!(group.epoch().await? == epoch, "the master was touched");
    Ok(())
}

pub async fn restarts(ns: &Namespace) -> Result<()> {
    install(ns).await?;
    let memory = Group::start(ns, "memory", json!({ "config": { "save": "" } })).await?;
    let writer = Writer::start(&memory, "log").await?;
    let (master, epoch) = (memory.agreed().await?, memory.epoch().await?);
    let others = memory.others(&master).await?;
    memory.signal(&others[0], "KILL").await?;
    memory.signal(&master, "KILL").await?;
    ensure!(memory.promoted_since(epoch).await? == others[1], "the last copy did not win");
    writer.finish().await?.assert_none_replicated_lost()?;
    kill_all(&memory).await?;
    ns.wait_event("Redis", "memory", "DataLost").await?;
    ns.kubectl(&["delete", "redis", "memory"]).await?;

    let claim = json!({ "spec": { "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } } });
    let mut spec = json!({ "dataVolumeClaimTemplate": claim });
    let group = Group::start(ns, "disk", spec.clone()).await?;
    let writer = Writer::start(&group, "snapshots").await?;
    let epoch = group.epoch().await?;
    ns.kubectl(&["delete", "pods", "--selector=redis=disk", "--wait=false"]).await?;
    group.promoted_since(epoch).await?;
    writer.finish().await?.assert_none_replicated_lost()?;

    spec["config"] = json!({ "appendonly": "yes" });
    group.change(spec.clone()).await?;
    let writer = Writer::start(&group, "append-only").await?;
    group.settled().await?;
    ensure!(
        json!(ns.api::<ConfigMap>().get("redis-disk").await?.data)
            .to_string()
            .contains("appendonly yes")
    );
    for pod in group.pods().await? {
        let grep = ["grep", "appendonly", "/config/redis.conf"];
        eventually("the kubelet to update the file", async || {
            ns.exec_in(&pod.name_any(), "redis", &grep).await
        })
        .await?;
    }
    kill_all(&group).await?;
    writer.finish().await?.assert_none_replicated_lost()?;

    // With the status gone, only the volumes know who was master.
    let epoch = group.epoch().await?;
    let heir = group.others(&group.agreed().await?).await?.pop().context("there is no replica")?;
    group.order("switchover", &heir).await?;
    group.promoted_since(epoch).await?;
    group.settled().await?;
    group.connect(&heir).await?.order("SET kept yes").await?;
    ns.kubectl(&["delete", "redis", "disk"]).await?;
    wait_gone(&ns.api::<StatefulSet>(), "redis-disk").await?;
    ns.wait_pods("redis=disk", 0).await?;
    ns.apply(Group::manifest("disk", &spec)).await?;
    ensure!(group.agreed().await? == heir, "the last master's volume did not win");
    ensure!(group.connect(&heir).await?.run::<String>("GET kept").await? == "yes");
    Ok(())
}

/// All are frozen first, so that none takes over before it dies.
async fn kill_all(group: &Group) -> Result<()> {
    let (pods, epoch) = (group.pods().await?, group.epoch().await?);
    for signal in ["STOP", "KILL"] {
        let names: Vec<_> = pods.iter().map(ResourceExt::name_any).collect();
        futures::future::try_join_all(names.iter().map(|pod| group.signal(pod, signal))).await?;
    }
    group.promoted_since(epoch).await.map(drop)
}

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
