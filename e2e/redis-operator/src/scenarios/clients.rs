//! What a switchover means to clients, and to a successor that is unfit.

use anyhow::{Result, ensure};
use e2e_harness::{Namespace, Target, eventually};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::begin;
use crate::Group;

/// A connection through the Service that has been answered once, and has then sent `command`.
async fn idle(group: &Group, command: &str) -> Result<BufReader<TcpStream>> {
    let address = group.ns.reach(Target::Service("redis-db-master"), 6379).await?;
    let (mut stream, mut reply) =
        (BufReader::new(TcpStream::connect(address).await?), String::new());
    stream.write_all(format!("SET touched 1\r\n{command}\r\n").as_bytes()).await?;
    stream.read_line(&mut reply).await?;
    ensure!(reply == "+OK\r\n", "{reply}");
    Ok(stream)
}

pub async fn switchovers(ns: &Namespace, image: &str) -> Result<()> {
    let (_, group, writer) = begin(ns, image, json!({})).await?;
    let (master, [heir, _], epoch) = group.roles().await?;
    group.signal(&heir, "STOP").await?;
    group.order("switchover", &heir).await?;
    ns.wait_event("Redis", "db", "OrderIgnored").await?;
    group.signal(&heir, "CONT").await?;
    group.agreed().await?;

    // This one answers and acknowledges, but applies nothing.
    let stalled = group.connect(&heir).await?;
    stalled.order("CLIENT PAUSE 300000 WRITE").await?;
    writer.progress().await?;
    eventually("a switchover to be given up", async || {
        group.order("switchover", &heir).await?;
        let events = ns.events("Redis", "db").await?;
        ensure!(events.iter().any(|it| it.reason.as_deref() == Some("SwitchoverAborted")));
        group.annotate("switchover", None).await
    })
    .await?;
    writer.progress().await?;
    ensure!(group.agreed().await? == master && group.epoch().await? == epoch);
    stalled.order("CLIENT UNPAUSE").await?;

    // As if it had once been a master that needed no replicas.
    stalled.order("CONFIG SET min-replicas-to-write 0").await?;
    let mut open = Vec::new();
    for command in ["PING", "BLPOP nothing 0", "SUBSCRIBE news"] {
        open.push(idle(&group, command).await?);
    }
    group.agreed().await?;
    group.order("switchover", &heir).await?;
    ensure!(group.promoted_since(epoch).await? == heir);
    ensure!(group.connect(&heir).await?.config("min-replicas-to-write").await? == "1");
    for mut stream in open {
        eventually("a client to be disconnected", async || {
            // A reset ends it as well as a close does.
            stream.read_to_end(&mut Vec::new()).await.ok();
            idle(&group, "PING").await
        })
        .await?;
    }
    group.connect(&heir).await?.order("CONFIG SET min-replicas-to-write 0").await?;
    eventually("the quorum to be put back", async || {
        ensure!(group.client(&heir).await?.config("min-replicas-to-write").await? == "1");
        Ok(())
    })
    .await?;
    writer.finish().await?.assert_none_lost()
}
