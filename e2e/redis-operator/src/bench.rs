//! How long clients go without writes, with this operator and with Sentinel.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use e2e_harness::programs::report;
use e2e_harness::{Namespace, Target, eventually, restricted_pod};
use e2e_redis_operator::{Client, Group, Route, Writer, install};
use serde_json::json;

const ROUNDS: usize = 9;
const IMAGE: &str = "redis:8";

fn summary(mut gaps: Vec<Duration>) -> Result<String> {
    ensure!(gaps.len() == ROUNDS, "there were {} changes of master", gaps.len());
    gaps.sort();
    Ok(format!("median {:.2?}, {:.2?} to {:.2?}", gaps[ROUNDS / 2], gaps[0], gaps[ROUNDS - 1]))
}

pub async fn failover(ns: &Namespace) -> Result<()> {
    install(ns).await?;
    let group = Group::start(ns, "db", json!({ "redis": { "image": IMAGE } })).await?;
    for planned in [false, true] {
        let writer = Writer::start(&group, &format!("planned-{planned}")).await?;
        for _ in 0..ROUNDS {
            let (master, epoch) = (group.agreed().await?, group.epoch().await?);
            if planned {
                group.order("switchover", "any").await?;
            } else {
                group.signal(&master, "KILL").await?;
            }
            group.promoted_since(epoch).await?;
            writer.progress().await?;
        }
        let history = writer.finish().await?;
        let what = if planned { "switchover" } else { "master killed" };
        report(
            &format!("{what}, writes lost"),
            format!("{} of {}", history.lost, history.acknowledged),
        );
        report(&format!("{what}, time without writes"), summary(history.gaps)?);
    }
    ns.kubectl(&["delete", "redis", "db"]).await?;
    report("Sentinel, master killed, time without writes", summary(sentinel(ns, &group).await?)?);
    Ok(())
}

/// Three pods, each with a server and a Sentinel at `down-after-milliseconds 1000`.
async fn sentinel(ns: &Namespace, group: &Group) -> Result<Vec<Duration>> {
    let mut pods = Vec::new();
    for name in ["sentinel-0", "sentinel-1", "sentinel-2"] {
        ns.run_pod(name, restricted_pod(IMAGE, &["sleep", "3600"])).await?;
        pods.push((name, ns.reach(Target::Pod(name), 6379).await?));
    }
    let serve = async |pod: &str, follows: &str| {
        let line = format!(
            "redis-server --daemonize yes --dir /tmp --save '' --protected-mode no --repl-diskless-sync-delay 0 {follows}"
        );
        ns.exec(pod, &["sh", "-c", &line]).await
    };
    let follow = |master: SocketAddr| format!("--replicaof {} 6379", master.ip());
    let first = pods[0].1;
    for (pod, address) in &pods {
        serve(pod, &if *address == first { String::new() } else { follow(first) }).await?;
        let config = format!(
            "sentinel monitor db {} 6379 2\nsentinel down-after-milliseconds db 1000\nsentinel failover-timeout db 3000\n",
            first.ip()
        );
        let line = format!(
            "echo '{config}' >/tmp/sentinel.conf && redis-sentinel /tmp/sentinel.conf --daemonize yes --dir /tmp"
        );
        ns.exec(pod, &["sh", "-c", &line]).await?;
    }
    let sentinels: Vec<_> =
        pods.iter().map(|(_, address)| SocketAddr::new(address.ip(), 26379)).collect();
    let settled = async || {
        let mut masters = Vec::new();
        for sentinel in &sentinels {
            let client = Client::connect(*sentinel, "default", None).await?;
            let state = client.info("master0").await?;
            ensure!(
                state.contains("status=ok") && state.ends_with("slaves=2,sentinels=3"),
                "{state}"
            );
            let replicas: Vec<Vec<String>> = client.run("SENTINEL REPLICAS db").await?;
            let healthy = |fields: &Vec<String>| {
                let has =
                    |name: &str, value: &str| fields.windows(2).any(|pair| pair == [name, value]);
                has("flags", "slave") && has("master-link-status", "ok")
            };
            ensure!(replicas.iter().all(healthy), "a replica is not linked");
            masters.push(client.master_of("db").await?);
        }
        masters.dedup();
        masters.pop().filter(|_| masters.is_empty()).context("the Sentinels disagree")
    };
    eventually("the Sentinels to agree", settled).await?;
    let writer = Writer::start_at(group, "sentinel", Route::Sentinels(sentinels.clone())).await?;
    for _ in 0..ROUNDS {
        let master = eventually("the Sentinels to agree", settled).await?;
        let (pod, _) =
            pods.iter().find(|(_, address)| *address == master).context("no pod is master")?;
        let process = Client::connect(master, "default", None).await?.info("process_id").await?;
        ns.exec(pod, &["kill", "-KILL", &process]).await?;
        writer.progress().await?;
        let next = eventually("a new master", async || {
            let next =
                Client::connect(sentinels[0], "default", None).await?.master_of("db").await?;
            ensure!(next != master);
            Ok(next)
        })
        .await?;
        serve(pod, &follow(next)).await?;
    }
    writer.progress().await?;
    Ok(writer.gaps())
}
