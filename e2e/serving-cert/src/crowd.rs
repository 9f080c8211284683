//! Many Services among many more objects that are none of the operator's business.

use anyhow::{Result, ensure};
use e2e_harness::programs::report;
use e2e_harness::{Namespace, eventually, scaled};
use e2e_serving_cert::{SIGNED_BY, headless_service};
use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use kube::api::ListParams;
use serde_json::json;

const FILLER_BYTES: usize = 50 << 10;

pub async fn soak(ns: &Namespace) -> Result<()> {
    let (count, home) = (scaled(1000)?, ns.sibling("services").await?);
    ns.fill_with_secrets("n", 5 * count, FILLER_BYTES).await?;
    let data = json!({ "filler": "x".repeat(FILLER_BYTES) });
    ns.fill("n", 5 * count, &json!({ "apiVersion": "v1", "kind": "ConfigMap", "data": data }))
        .await?;
    home.fill("n", count, &headless_service("NAME")).await?;

    let values = json!({ "namespaces": [home.name(), ns.name()] });
    let operator = home.install("serving-cert", values).await?;
    eventually("every Service to be signed", async || {
        let all = home.api::<Service>().list_metadata(&ListParams::default()).await?;
        let signed =
            all.iter().filter(|service| service.annotations().contains_key(SIGNED_BY)).count();
        ensure!(signed == usize::try_from(count)?, "{signed} are");
        Ok(())
    })
    .await?;
    report("peak resident memory", format!("{:.1} MiB", operator.peak_memory().await?));
    operator.assert_quiet(count).await
}
