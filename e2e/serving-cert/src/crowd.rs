//! Many Services among many more objects that are none of the operator's business.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use e2e_harness::programs::report;
use e2e_harness::{Namespace, Operator, eventually};
use e2e_serving_cert::{SECRET_NAME, SIGNED_BY, Stored, base64};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service};
use kube::ResourceExt;
use kube::api::{ListParams, PostParams};
use kube::core::Request;
use serde_json::{Value, json};

/// 1,000, unless `DECKHAND_SERVICES` asks for a smaller trial.
fn services() -> Result<u32> {
    std::env::var("DECKHAND_SERVICES").map_or(Ok(1000), |count| Ok(count.parse()?))
}

pub async fn bench(ns: &Namespace) -> Result<()> {
    let count = services()?;
    fill::<Secret>(ns, 5 * count, &json!({ "data": { "filler": base64(&"x".repeat(16 << 10)) } }))
        .await?;
    for key_type in ["ecdsa-p256", "rsa-2048"] {
        let home = ns.sibling(key_type).await?;
        issue_all(&home, ns, count, key_type).await?.stop().await?;
    }
    Ok(())
}

pub async fn soak(ns: &Namespace) -> Result<()> {
    let (count, filler) = (services()?, "x".repeat(50 << 10));
    fill::<Secret>(ns, 5 * count, &json!({ "data": { "filler": base64(&filler) } })).await?;
    fill::<ConfigMap>(ns, 5 * count, &json!({ "data": { "filler": filler } })).await?;
    issue_all(&ns.sibling("services").await?, ns, count, "rsa-2048")
        .await?
        .assert_quiet(count)
        .await
}

/// Creates `count` objects from one template. `NAME` in it stands for each one's name.
async fn fill<K: Stored>(ns: &Namespace, count: u32, template: &Value) -> Result<()> {
    let mut template = template.clone();
    template["metadata"]["name"] = "NAME".into();
    let template = template.to_string();
    let create = async |number: u32| {
        let body = template.replace("NAME", &format!("n{number}")).into_bytes();
        let request =
            Request::new(K::url_path(&(), Some(ns.name()))).create(&PostParams::default(), body)?;
        ns.client().request_text(request).await?;
        anyhow::Ok(())
    };
    stream::iter(0..count).map(create).buffer_unordered(8).try_collect().await
}

/// Starts an operator on Services that exist already, and reports from its taking the Lease to the last `signed-by`.
async fn issue_all(
    home: &Namespace,
    unrelated: &Namespace,
    count: u32,
    key_type: &str,
) -> Result<Operator> {
    // Headless, so that the figure is not kube-proxy's.
    let service = json!({ "metadata": { "annotations": { SECRET_NAME: "NAME-tls" } }, "spec": { "clusterIP": "None" } });
    fill::<Service>(home, count, &service).await?;
    let values = json!({ "namespaces": [home.name(), unrelated.name()], "settings": { "keyType": key_type } });
    let operator = home.install("serving-cert", values).await?;

    let leader = operator.leader().await?;
    let (metrics, end) = loop {
        let metrics = operator.metrics_of(&leader).await?;
        if metrics.get("deckhand_api_writes_total", &[("resource", "services")])
            >= Some(count.into())
        {
            break (metrics, Timestamp::now());
        }
        ensure!(
            metrics.get("deckhand_serving_cert_ca_failing", &[]) != Some(1.0),
            "the CA is failing"
        );
        tokio::time::sleep(Duration::from_millis(200)).await;
    };
    eventually("every Service to be signed", async || {
        let all = home.api::<Service>().list_metadata(&ListParams::default()).await?;
        let signed =
            all.iter().filter(|service| service.annotations().contains_key(SIGNED_BY)).count();
        ensure!(signed == usize::try_from(count)?, "{signed} are");
        Ok(())
    })
    .await?;

    let lease = home.api::<Lease>().get(operator.name()).await?;
    let start = lease.spec.and_then(|spec| spec.acquire_time).context("the Lease has no time")?.0;
    let cpu = metrics
        .get("process_cpu_seconds_total", &[])
        .context("the operator reports no CPU time")?;
    let time = end.duration_since(start).as_secs_f64();
    report(
        &format!("{key_type}: {count} certificates, from a cold start"),
        format!("{time:.1} s ({cpu:.0} s of CPU)"),
    );
    report(
        &format!("{key_type}: peak resident memory"),
        format!("{:.1} MiB", operator.peak_memory().await?),
    );
    Ok(operator)
}
