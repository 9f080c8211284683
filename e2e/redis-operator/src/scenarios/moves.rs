//! Moves a running installation of each origin under writes, by typing the commands that a user would.
//!
//! The commands come from the page "Moving to Deckhand", or from what `redis-operator import` prints. Every scenario needs
//! the operator to be running, reports the pause and the lost writes, and leaves the namespace fit for the next.

use std::time::Duration;

use anyhow::{Result, ensure};
use e2e_harness::programs::report;
use e2e_harness::{Guide, Namespace, Printed, Reader, eventually};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::migration::go_operators_group;
use super::spotahome::assert_none_lost;
use crate::spotahome::{self, Application, Spotahome};
use crate::{Group, Issuer, Move, MovingWriter, Trust, bitnami};

const PAGE: &str = "moving";
const KEYS: u32 = 10_000;

/// Runs `import` with these arguments, and leaves the manifest in `shop.yaml`.
pub(super) async fn printed(reader: &Reader<'_>, arguments: &str) -> Result<Printed> {
    Printed::by(reader, &format!("redis-operator import {arguments}"), "shop.yaml").await
}

/// The shell commands of each step of a move to the group `shop`.
struct Commands {
    follow: String,
    cut_over: String,
    stop: String,
}

impl Commands {
    /// Writes `shop.yaml`. `words` pick the page's blocks that write it, that cut over, and that stop the old pods.
    async fn of(reader: &Reader<'_>, guide: Guide, source: &str, words: [&str; 3]) -> Result<Self> {
        if guide == Guide::Page {
            reader.follow(PAGE, words[0]).await?;
            let block = |words| reader.commands(PAGE, words);
            return Ok(Self {
                follow: block("=Following")?,
                cut_over: block(words[1])?,
                stop: block(words[2])?,
            });
        }
        let printed = printed(reader, source).await?;
        Ok(Self {
            follow: printed.commands("Save the manifest")?,
            cut_over: printed.commands("Cut over")?,
            stop: printed.commands("Stop the old servers")?,
        })
    }

    /// Types the commands, with a client on the new master Service and one on the new Sentinel, if there is one.
    async fn run(&self, reader: &Reader<'_>, group: &Group) -> Result<()> {
        reader.types(&self.follow).await?;
        let mut writers =
            vec![("by Service", MovingWriter::start(group, "redis-shop-master", "service").await?)];
        // The test's Sentinel client speaks no TLS.
        if group.api.get("shop").await?.data["spec"]["sentinel"].is_object() && group.tls.is_none()
        {
            writers.push((
                "by Sentinel",
                MovingWriter::start_at_sentinel(group, "redis-shop-sentinel", "sentinel").await?,
            ));
        }
        reader.types(&self.cut_over).await?;
        reader.types(&self.stop).await?;
        let master = group.agreed().await?;
        let keys: usize = group.query(&master, "DBSIZE").await?;
        ensure!(keys == KEYS as usize + writers.len(), "there are {keys} keys");
        for (way, writer) in writers {
            writer.progress().await?;
            let moved = writer.finish(group).await?;
            let Move { acknowledged, lost, refused, longest_gap, .. } = moved;
            let pause = moved.longest_pause();
            report(
                way,
                format!(
                    "{lost} of {acknowledged} writes lost, {refused} refused, pause {pause:.2?}, longest gap {longest_gap:.2?}"
                ),
            );
            ensure!(lost == 0 && moved.pauses.len() == 1, "{moved:?}");
        }
        Ok(())
    }
}

/// Writes the keys that must arrive. `cli` is the pod's command line client with its options.
async fn fill(reader: &Reader<'_>, pod: &str, cli: &str) -> Result<()> {
    let script = format!(
        r#"for i=1,{KEYS} do redis.call("set","key"..i,string.rep("x",100)) end return "filled""#
    );
    reader.sees(&format!("kubectl exec {pod} -- {cli} eval '{script}' 0"), "filled").await
}

async fn new_group(ns: &Namespace, password: &str) -> Result<Group> {
    Ok(Group { password: Some(password.into()), ..Group::of(ns, "shop").await? })
}

async fn clear(reader: &Reader<'_>) -> Result<()> {
    reader
        .types("kubectl delete redis,redisfailover --all --cascade=foreground --timeout=5m")
        .await?;
    reader.types("kubectl delete statefulset,pvc --all --timeout=5m").await.map(drop)
}

/// Moves the example's plain StatefulSet. The page's manifest for it is written by hand, as for a hosted server.
pub async fn from_any_other(reader: &Reader<'_>, guide: Guide) -> Result<()> {
    reader.follow(PAGE, "plain-statefulset.yaml").await?;
    fill(reader, "old-redis-0", "redis-cli").await?;
    let words = ["host: old-redis", "cutover", "statefulset/old-redis --replicas=0"];
    let commands = Commands::of(reader, guide, "old-redis --name shop", words).await?;
    commands.run(reader, &new_group(reader.ns, "replace-this-password").await?).await?;
    clear(reader).await
}

pub async fn from_the_go_operator(reader: &Reader<'_>, guide: Guide) -> Result<()> {
    let old = go_operators_group(reader.ns, "redis:6", None).await?;
    fill(reader, &old.pod(1), "redis-cli").await?;
    let source = "redis-cache --name shop";
    if guide == Guide::Printed {
        reader.types(&printed(reader, source).await?.commands("Stop the operator")?).await?;
    }
    let commands = Commands::of(
        reader,
        guide,
        source,
        ["import redis-cache", "cutover", "delete redis cache"],
    )
    .await?;
    commands
        .run(reader, &new_group(reader.ns, old.password.as_deref().unwrap_or_default()).await?)
        .await?;
    clear(reader).await
}

/// What a release of a Bitnami chart has.
#[derive(Clone, Copy, PartialEq)]
pub enum Release {
    Replicas,
    Sentinel,
    /// Sentinel, TLS with client certificates, and a NetworkPolicy.
    Closed,
}

pub async fn from_bitnami(
    reader: &Reader<'_>,
    guide: Guide,
    chart: &str,
    release: Release,
) -> Result<()> {
    let mut group = new_group(reader.ns, bitnami::PASSWORD).await?;
    let mut cli = format!("redis-cli -a {}", bitnami::PASSWORD);
    let mut values = json!({});
    if release == Release::Closed {
        values = json!({ "tls": { "enabled": true, "autoGenerated": true }, "networkPolicy": { "allowExternal": false } });
        let folder = format!("/opt/bitnami/{chart}/certs");
        cli += &format!(
            " --tls --cacert {folder}/ca.crt --cert {folder}/tls.crt --key {folder}/tls.key"
        );
        let issuer = Issuer::new()?;
        issuer.renew_for(&group, &["master", "replicas", "sentinel"], true).await?;
        reader.types(r#"kubectl get secret certificate -o json | jq '.metadata = {name: "redis-shop-tls"}' | kubectl create -f -"#).await?;
        group.tls = Some(Trust::new(&group, &issuer.pem(), Some(&issuer))?);
    }
    bitnami::start(reader, chart, release != Release::Replicas, values).await?;
    let (first, words) = match release {
        Release::Replicas => ("master", ["import shop-redis", "cutover", "shop-redis-replicas"]),
        _ => ("node", ["import shop-redis", "sentinel remove", "shop-redis-node --replicas=0"]),
    };
    let source = format!("shop-{chart}");
    fill(reader, &format!("{source}-{first}-0"), &cli).await?;
    let again = match guide {
        Guide::Page => reader.commands(PAGE, "redis-shop-connection")?,
        Guide::Printed => printed(reader, &source).await?.commands("Once you are satisfied")?,
    };
    Commands::of(reader, guide, &source, words).await?.run(reader, &group).await?;

    // The release takes the password's Secret along, and the last step brings it back.
    reader.types("helm uninstall shop --wait --timeout=5m").await?;
    let conditions = "kubectl get redis shop -o jsonpath='{.status.conditions[*].message}'";
    reader.sees(conditions, &format!("Secret {source}")).await?;
    reader.types(&again).await?;
    let master = group.agreed().await?;
    let as_app = group.login(&master, "app", Some(bitnami::PASSWORD)).await?;
    ensure!(
        as_app.order("FLUSHALL").await.is_err() && as_app.run::<u32>("EXISTS key1").await? == 1
    );
    reader.types(&format!("kubectl delete secret {source}")).await?;
    clear(reader).await
}

/// Takes a group of three servers and three Sentinels over, and reports its pods and their memory before and after.
pub async fn from_spotahome(reader: &Reader<'_>) -> Result<()> {
    let ns = reader.ns;
    let theirs = Spotahome::start(ns).await?;
    ns.kubectl(&["create", "secret", "generic", "db", "--from-literal=password=known"]).await?;
    let group = spotahome::group(ns, "db", Some("known")).await?;
    let spec = json!({ "redis": { "image": "redis:8" }, "auth": { "secretPath": "db" } });
    theirs.run(&group, spec.clone()).await?;
    report_memory(ns, "spotahome's group").await?;
    reader.follow(PAGE, "deckhand/shared").await?;
    reader.follow(PAGE, "AwaitingOrder").await?;
    let application = Application::start(&group, &["rfs-db", "rfrm-db"]).await?;
    theirs.stop().await?;
    reader.follow(PAGE, "take-over=true").await?;
    reader.follow(PAGE, "part-of=redis-failover").await?;
    assert_none_lost(application).await?;
    clear(reader).await?;

    // A new group is as empty as the other was.
    ns.apply(spotahome::manifest("db", &spec)).await?;
    group.agreed().await?;
    report_memory(ns, "our group").await?;
    clear(reader).await?;
    ns.enforce("restricted").await
}

/// Reports how many pods the `RedisFailover` has, and their anonymous memory as the kubelets count it.
async fn report_memory(ns: &Namespace, whose: &str) -> Result<()> {
    // The kubelets' figures are up to this old, and would otherwise be from the pods' start.
    tokio::time::sleep(Duration::from_secs(20)).await;
    let figures = eventually("the pods' memory", async || {
        let mut figures = Vec::new();
        for pod in ns.pods("app.kubernetes.io/name!=redis-operator").await? {
            let node =
                pod.spec.as_ref().and_then(|spec| spec.node_name.clone()).unwrap_or_default();
            let path = format!("/api/v1/nodes/{node}/proxy/stats/summary?only_cpu_and_memory=true");
            let summary: Value =
                serde_json::from_str(&ns.kubectl(&["get", "--raw", &path]).await?)?;
            let own = summary["pods"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|each| each["podRef"]["uid"] == json!(pod.uid()));
            let containers = own.filter_map(|each| each["containers"].as_array()).flatten();
            let bytes: f64 =
                containers.filter_map(|each| each["memory"]["rssBytes"].as_f64()).sum();
            ensure!(bytes > 0.0, "there is no figure for {}", pod.name_any());
            let is_sentinel =
                pod.name_any().starts_with("rfs-") || pod.name_any().contains("sentinel");
            figures.push((is_sentinel, bytes / f64::from(1 << 20)));
        }
        Ok(figures)
    })
    .await?;
    for (kind, is_sentinel) in [("servers", false), ("Sentinels", true)] {
        let sizes: Vec<_> =
            figures.iter().filter(|pod| pod.0 == is_sentinel).map(|pod| pod.1).collect();
        report(
            &format!("{whose}, {kind}"),
            format!("{} pods, {:.1} MiB", sizes.len(), sizes.iter().sum::<f64>()),
        );
    }
    Ok(())
}
