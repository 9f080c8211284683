//! The same work at one and at ten times the load.
//!
//! Two cores cannot run 300 databases, so their pods are made and never scheduled. The workloads are
//! suspended CronJobs, for which Kubernetes' own controllers do nothing.

use anyhow::Result;
use e2e_harness::{Namespace, scaled};
use e2e_reliability::Kind;
use e2e_secret_reloader::{OBSERVED, Workload};
use kube::ResourceExt;
use serde_json::json;

use crate::certificates;
use crate::changes::Changes;
use crate::contender::Contender;
use crate::table::{Table, rounded};

const SECRET_BYTES: usize = 1 << 10;

/// Objects, seconds and peak MiB.
type Figures = (u32, f64, f64);

pub async fn run(ns: &Namespace) -> Result<()> {
    ns.fill_with_secrets("first", scaled(5000)?, SECRET_BYTES).await?;
    let once = round(ns, 1).await?;
    ns.fill_with_secrets("more", 9 * scaled(5000)?, SECRET_BYTES).await?;
    let tenfold = round(ns, 10).await?;

    let heads = ["Operator", "Its objects", "Time, s", "Growth", "Peak, MiB", "Growth"];
    let mut table = Table::new("tenfold", &heads);
    for ((kind, small), large) in Kind::OF_EACH_OPERATOR.into_iter().zip(once).zip(tenfold) {
        let both = |small: f64, large: f64| format!("{} and {}", rounded(small), rounded(large));
        table.row(&[
            &format!("**{}**", kind.operator()),
            &format!("{} and {}", small.0, large.0),
            &both(small.1, large.1),
            &rounded(large.1 / small.1),
            &both(small.2, large.2),
            &rounded(large.2 / small.2),
        ])?;
    }
    Ok(())
}

/// For each operator, from its start until it has dealt with every object once.
async fn round(unrelated: &Namespace, factor: u32) -> Result<Vec<Figures>> {
    let (work, mut figures) = (unrelated.sibling(&format!("x{factor}")).await?, Vec::new());
    work.hold_pods().await?;
    for kind in Kind::OF_EACH_OPERATOR {
        let mut values = json!({ "namespaces": [unrelated.name(), work.name()] });
        let count = factor * scaled(if Kind::DATABASES.contains(&kind) { 30 } else { 1000 })?;
        if kind == Kind::Certificate {
            values["settings"] = json!({ "keyType": "ecdsa-p256" });
        }
        let ours = Contender::ours(unrelated, kind, values).await?;
        let (time, peak) = match kind {
            Kind::Certificate => {
                let run = certificates::issue(&ours, &work, count).await?;
                (run.time, run.peak.unwrap_or(f64::NAN))
            }
            Kind::Reload => measure(&ours, workloads(&work, count).await?, count).await?,
            _ => measure(&ours, databases(&ours, &work, count).await?, count).await?,
        };
        println!("  {}: {count} in {time:.1} s and {peak:.1} MiB", ours.name);
        figures.push((count, time, peak));
    }
    Ok(figures)
}

/// Each uses one of the certificates. It has been dealt with once it has a record of that.
async fn workloads(ns: &Namespace, count: u32) -> Result<Changes> {
    ns.fill("n", count, &Workload::of_secret("NAME", "NAME-tls").kind("CronJob").manifest())
        .await?;
    let api = ns.dynamic("batch/v1", "CronJob").await?;
    Changes::of(api, |it| json!(it.annotations().get(OBSERVED))).await
}

/// One has been dealt with once it has a verdict on its spec, which follows the making of its children.
async fn databases(ours: &Contender, ns: &Namespace, count: u32) -> Result<Changes> {
    let tenant = ours.kind.tenant(ns, "NAME").await?;
    for manifest in tenant.manifests()? {
        ns.fill(ours.kind.name(), count, &manifest).await?;
    }
    let (api, _) = tenant.resource(ns).await?;
    Changes::of(api, |it| json!(it.data["status"]["observedGeneration"] == 1)).await
}

async fn measure(ours: &Contender, changes: Changes, count: u32) -> Result<(f64, f64)> {
    let process = ours.start().await?;
    let time = process.during(changes.time(count, process.started)).await?;
    // Its list of the cluster's Secrets may take longer than its first pass.
    let peak = process.steady_peak().await?;
    process.stop().await?;
    Ok((time, peak))
}
