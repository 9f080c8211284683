//! Tests the ways in from outside a Vault's namespace, and that they lead only where the administrator allows.

use anyhow::{Result, ensure};
use e2e_harness::{Namespace, TOOLBOX, Target, eventually, restricted_pod, wait_gone};
use e2e_vault_operator::{Vault, apply_example};
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use k8s_openapi::api::networking::v1::Ingress;
use serde_json::json;

const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";

#[tokio::test]
async fn routes_and_the_ca_bundle_go_only_where_they_are_allowed() -> Result<()> {
    e2e_harness::test("vault-access", async |ns| {
        let (open, closed, taken) = tokio::try_join!(ns.sibling("open"), ns.sibling("closed"), ns.sibling("taken"))?;
        let allowed = [&open, &taken].map(|target| format!("{}/{}", ns.name(), target.name()));
        let values = json!({
            "namespaces": [ns.name(), open.name(), closed.name(), taken.name()],
            "settings": { "caBundleNamespaces": allowed, "allowedGateways": ["edge/public"] },
        });
        ns.reserve_cpu().await?;
        let (operator, _) = tokio::try_join!(ns.install("vault-operator", values), ns.install("serving-cert", json!({})))?;
        for kind in ["HTTPRoute", "TLSRoute", "BackendTLSPolicy"] {
            ns.define_kind(GATEWAY_API, kind).await?;
        }
        let copy = format!("vault-ca.{}.routed", ns.name());
        taken.kubectl(&["create", "configmap", &copy, "--from-literal=ca.crt=theirs"]).await?;

        ns.run_pod("curl", restricted_pod(TOOLBOX, &["sleep", "3600"])).await?;
        apply_example(ns, "gateway.yaml").await?;
        let vault = Vault::attach(ns, "routed").await?;
        vault.reports("Exposed", "Applied").await?;
        let (http, tls) = (ns.dynamic(GATEWAY_API, "HTTPRoute").await?, ns.dynamic(GATEWAY_API, "TLSRoute").await?);
        let policies = ns.dynamic(GATEWAY_API, "BackendTLSPolicy").await?;
        tokio::try_join!(http.get("routed"), policies.get("routed"))?;
        ensure!(vault.reports("BundlePublished", "NameTaken").await?.contains(taken.name()));
        let first = verifies(&vault, &open, &copy).await?;
        ensure!(first.trim() == vault.secret_text("routed-serving-cert", "ca.crt").await?.trim());
        ensure!(ui_status(ns).await? == "404");

        // The same Vault goes over to a generated certificate, an Ingress, a TLSRoute and a load balancer.
        let service = json!({ "type": "LoadBalancer", "externalTrafficPolicy": "Local", "loadBalancerSourceRanges": ["192.0.2.0/24"] });
        vault.patch(json!({
            "TLS": null,
            "ui": true,
            "service": service,
            "ingress": { "hosts": ["Vault.Example.com"] },
            "route": { "kind": "TLSRoute" },
            "caBundle": { "namespaces": [open.name(), closed.name()] },
        })).await?;
        ensure!(vault.reports("BundlePublished", "NotAllowed").await?.contains(closed.name()));
        vault.settled().await?;
        eventually("the first CA to leave the copy", async || {
            ensure!(!verifies(&vault, &open, &copy).await?.contains(first.trim()));
            Ok(())
        })
        .await?;
        ensure!(ui_status(ns).await? == "200");
        let found = json!(ns.api::<Service>().get("routed").await?.spec);
        ensure!(service.as_object().is_some_and(|wanted| wanted.iter().all(|(field, value)| found[field] == *value)), "{found}");
        let ingress = json!(ns.api::<Ingress>().get("routed").await?.spec);
        ensure!(ingress["tls"][0]["hosts"] == json!(["vault.example.com"]), "{ingress}");
        ensure!(ingress["rules"][0]["http"]["paths"][0]["backend"]["service"]["name"] == "routed-active");
        tls.get("routed").await?;
        tokio::try_join!(wait_gone(&http, "routed"), wait_gone(&policies, "routed"))?;
        ensure!(closed.api::<ConfigMap>().get_opt(&copy).await?.is_none());
        vault.wait_marked().await?;
        operator.assert_quiet(3).await?;

        vault.patch(json!({ "ingress": null, "caBundle": null, "route": { "gateway": { "name": "private" } } })).await?;
        vault.reports("Exposed", "NotAllowed").await?;
        wait_gone(&tls, "routed").await?;
        wait_gone(&ns.api::<Ingress>(), "routed").await?;
        wait_gone(&open.api::<ConfigMap>(), &copy).await?;
        ensure!(json!(taken.api::<ConfigMap>().get(&copy).await?.data) == json!({ "ca.crt": "theirs" }));
        Ok(())
    })
    .await
}

/// Waits until the copy of the CA bundle in `ns` verifies the active pod, and returns that copy.
async fn verifies(vault: &Vault, ns: &Namespace, copy: &str) -> Result<String> {
    eventually("the copy to verify Vault", async || {
        let mut data = ns.api::<ConfigMap>().get(copy).await?.data.unwrap_or_default();
        let ca = data.remove("ca.crt").unwrap_or_default();
        let session = vault.session_trusting(Target::Service("routed-active"), "", &ca).await?;
        session.get("sys/health").await?;
        Ok(ca)
    })
    .await
}

/// The HTTP status with which the active pod answers a request for the web UI.
async fn ui_status(ns: &Namespace) -> Result<String> {
    let url = "https://routed-active:8200/ui/";
    let command = ["curl", "-sk", "-m", "10", "-o", "/dev/null", "-w", "%{http_code}", url];
    eventually("an answer", async || ns.exec("curl", &command).await).await
}
