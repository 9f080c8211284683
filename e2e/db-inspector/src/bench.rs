//! How fast a Pod is healed, and what a fleet at rest costs.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use e2e_db_inspector::{Etcd, install, manifest};
use e2e_harness::Namespace;
use e2e_harness::programs::report;
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{WatchEvent, WatchParams};
use serde_json::json;

const FLEET: u32 = 30;

pub async fn healing(ns: &Namespace) -> Result<()> {
    install(ns, json!({})).await?;
    let etcd = Etcd::apply(ns, &manifest("etcd.yaml")?).await?;
    let mut times = Vec::new();
    for member in etcd.settled(3).await?.iter().cycle().take(9) {
        times.push(time_to_successor(&etcd, member).await?);
        etcd.settled(3).await?;
    }
    times.sort();
    let (fastest, median, slowest) = (times[0], times[4], times[8]);
    report("Pod gone to Pod created", format!("{median:.0?} ({fastest:.0?} to {slowest:.0?})"));
    Ok(())
}

async fn time_to_successor(etcd: &Etcd, member: &str) -> Result<Duration> {
    let pods = etcd.ns.api::<Pod>();
    let old = pods.get(member).await?;
    let params = WatchParams::default().fields(&format!("metadata.name={member}"));
    let mut events =
        Box::pin(pods.watch(&params, &old.resource_version().unwrap_or_default()).await?);
    etcd.delete_pod(member).await?;
    let mut gone = None;
    while let Some(event) = events.try_next().await? {
        match event {
            WatchEvent::Deleted(_) => gone = Some(Instant::now()),
            WatchEvent::Added(_) => return Ok(gone.context("the old Pod never went")?.elapsed()),
            _ => {}
        }
    }
    bail!("no Pod was made for {member}")
}

pub async fn fleet(ns: &Namespace) -> Result<()> {
    let operator = install(ns, json!({})).await?;
    let mut manifest = manifest("etcd.yaml")?;
    manifest["spec"]["size"] = json!(1);
    let mut clusters = Vec::new();
    for number in 0..FLEET {
        manifest["metadata"]["name"] = json!(format!("store{number}"));
        clusters.push(Etcd::apply(ns, &manifest).await?);
    }
    for etcd in &clusters {
        etcd.settled(1).await?;
    }
    let writes = async || {
        let mut counts =
            operator.metrics().await?.by_label("deckhand_api_writes_total", "resource");
        counts.remove("leases");
        anyhow::Ok(counts.values().sum::<f64>())
    };
    operator.wait_reconciles(FLEET).await?;
    let before = writes().await?;
    operator.wait_reconciles(3 * FLEET).await?;
    report("API writes over three inspections of each", writes().await? - before);
    let memory = operator.metrics().await?.get("process_resident_memory_bytes", &[]);
    let memory = memory.context("the operator reports no memory")?;
    report("resident memory", format!("{:.1} MiB", memory / 1024.0 / 1024.0));
    Ok(())
}
