//! The operator at the size that it is built for.

use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use e2e_harness::programs::report;
use e2e_harness::{DEADLINE, Namespace};
use e2e_secret_reloader::{DevVault, READ_METADATA, ROLLOUT, Reloader, Workload, put};
use futures::TryStreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{WatchEvent, WatchParams};
use serde_json::json;

use crate::load;

const PATHS: u32 = 10;
const PERIOD: Duration = Duration::from_secs(2);
const SAMPLES: u32 = 41;
/// Lets the controllers finish with one sample before the next.
const REST: Duration = Duration::from_millis(250);

pub async fn fleet(ns: &Namespace) -> Result<()> {
    let (count, unrelated) = (load::scaled(1000)?.max(2 * PATHS), load::scaled(5000)?);
    let vault = DevVault::start(ns).await?;
    for path in 0..PATHS {
        vault.write(&format!("p{path}"), "1").await?;
    }
    load::secrets(ns, "unrelated", unrelated, 16 * 1024).await?;
    load::secrets(ns, "own", count, 64).await?;
    // Each has a Secret of its own, and every other one a Vault path too.
    let workload = |n: u32| {
        let (name, secret) = (format!("w{n}"), format!("own-{n}"));
        let reference = format!("vault:secret/data/p{}#k", n / 2 % PATHS);
        match n % 2 {
            0 => Workload::of_secret(&name, &secret),
            _ => Workload::of_vault(&name, &reference)
                .annotated(e2e_secret_reloader::AUTO, "true")
                .using("Secret", &secret),
        }
    };
    load::apply(ns, &(0..count).map(workload).collect::<Vec<_>>()).await?;
    let settings = json!({ "settle": "0", "reloaderRunPeriod": format!("{PERIOD:?}") });
    let values =
        json!({ "vault": vault.values(READ_METADATA, json!({})).await?, "settings": settings });
    let reloader = Reloader::install(ns, values).await?;
    load::wait_recorded(ns).await?;
    report("workloads, unrelated Secrets of 16 KiB", format!("{count}, {unrelated}"));

    let (start, before) = (Instant::now(), reloader.vault_requests("read").await?);
    reloader.wait_polls(10 * PATHS).await?;
    let reads = reloader.vault_requests("read").await? - before;
    let each = reads / f64::from(PATHS) / start.elapsed().div_duration_f64(PERIOD);
    report("Vault reads per path and period (target 1)", format!("{each:.2}"));

    let mut delays = Vec::new();
    for sample in 0..SAMPLES.min(count / 2) {
        delays.push(tokio::time::timeout(DEADLINE, delay(ns, 2 * sample)).await??);
        tokio::time::sleep(REST).await;
    }
    let (writes, totals) = delays.into_iter().unzip();
    report("Secret to workload, median (target 50 ms)", spread(totals));
    report("of that, the write of the Secret", spread(writes));
    report(
        "peak memory, first start (target 20 MiB)",
        format!("{:.1} MiB", reloader.peak_memory().await?),
    );

    reloader.restart().await?;
    reloader.wait_polls(PATHS).await?;
    report(
        "peak memory, restart (target 20 MiB)",
        format!("{:.1} MiB", reloader.peak_memory().await?),
    );
    Ok(())
}

fn spread(mut times: Vec<Duration>) -> String {
    times.sort();
    format!("{:.1?} ({:.1?} to {:.1?})", times[times.len() / 2], times[0], times[times.len() - 1])
}

/// From sending the write of a workload's Secret until its reply, and until a watch shows the new template.
async fn delay(ns: &Namespace, n: u32) -> Result<(Duration, Duration)> {
    let params = WatchParams::default().fields(&format!("metadata.name=w{n}"));
    let mut events = pin!(ns.api::<Deployment>().watch(&params, "0").await?);
    events.try_next().await?;
    // The watch took this client's connection. Opening another is no part of the delay.
    ns.api::<Deployment>().get(&format!("w{n}")).await?;
    let start = Instant::now();
    put(ns, "Secret", &format!("own-{n}"), "changed").await?;
    let written = start.elapsed();
    loop {
        if let WatchEvent::Modified(deployment) =
            events.try_next().await?.context("the watch ended")?
            && !json!(deployment)["spec"]["template"]["metadata"]["annotations"][ROLLOUT].is_null()
        {
            return Ok((written, start.elapsed()));
        }
    }
}
