//! The benchmark that every operator has: what it costs before it has any work.

use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::GzEncoder;
use k8s_openapi::api::coordination::v1::Lease;
use serde_json::json;

use crate::programs::report;
use crate::{Namespace, Operator, eventually, is_ready};

pub(crate) const ABOUT: &str = "Idle memory, time from a new pod to Ready, and image size";

const STARTS: usize = 5;

/// The operator counts as idle once it has done nothing but renew its Lease this often.
const RENEWALS: usize = 3;

const MIB: f64 = 1024.0 * 1024.0;

pub(crate) async fn measure(ns: &Namespace, name: &str) -> Result<()> {
    let operator = ns.install(name, json!({})).await?;
    let mut starts = Vec::new();
    for _ in 0..STARTS {
        starts.push(start_to_ready(&operator).await?);
    }
    starts.sort();
    let memory = idle_memory(&operator).await?;
    let images = std::env::var_os("DECKHAND_IMAGES").context("DECKHAND_IMAGES is not set")?;
    let path = Path::new(&images).join(format!("{name}.tar"));
    let archive = std::fs::read(&path).with_context(|| format!("reading {}", path.display()))?;

    report("idle resident memory", format!("{:.1} MiB", memory / MIB));
    let (fastest, median, slowest) = (starts[0], starts[STARTS / 2], starts[STARTS - 1]);
    report(
        "new pod to Ready, with the kubelet's share",
        format!("{median:.2?} ({fastest:.2?} to {slowest:.2?})"),
    );
    report("image", megabytes(archive.as_slice())?);
    report("image, gzip", megabytes(GzEncoder::new(archive.as_slice(), Compression::default()))?);
    Ok(())
}

async fn start_to_ready(operator: &Operator) -> Result<Duration> {
    operator.stop().await?;
    let start = Instant::now();
    operator.scale(1).await?;
    // The pauses of `eventually` would be a large part of the figure.
    while !operator.pods().await?.iter().any(is_ready) {
        ensure!(start.elapsed() < crate::DEADLINE, "the operator did not become ready");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(start.elapsed())
}

async fn idle_memory(operator: &Operator) -> Result<f64> {
    operator.wait_ready().await?;
    let mut versions = std::collections::BTreeSet::new();
    eventually("the operator to renew its Lease", async || {
        versions.insert(
            operator
                .namespace()
                .api::<Lease>()
                .get(operator.name())
                .await?
                .metadata
                .resource_version,
        );
        ensure!(versions.len() > RENEWALS, "it was renewed {} times", versions.len() - 1);
        Ok(())
    })
    .await?;
    operator
        .metrics()
        .await?
        .get("process_resident_memory_bytes", &[])
        .context("the operator reports no memory")
}

fn megabytes(mut bytes: impl Read) -> Result<String> {
    let size = u32::try_from(io::copy(&mut bytes, &mut io::sink())?)?;
    Ok(format!("{:.1} MB", f64::from(size) / 1e6))
}
