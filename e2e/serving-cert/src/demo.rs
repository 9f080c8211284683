//! serving-cert's part of `cargo xtask demo`.

use anyhow::{Result, ensure};
use e2e_harness::{Story, eventually_answered};
use e2e_serving_cert::{SECRET_NAME, alpha, bundle, host, issued, reissued, stalled, text};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};

pub async fn demo(story: &Story) -> Result<()> {
    let ns = &story.ns;
    story.step("One annotation gives a Service a certificate, and another gives a ConfigMap the CA bundle.");
    story.apply("serving-cert/service.yaml").await?;
    let first = issued(ns, "web").await?;
    let home =
        story.operator.namespace().api::<ConfigMap>().get(e2e_serving_cert::SIGNING_BUNDLE).await?;
    let roots =
        home.data.unwrap_or_default().values().map(|pem| pem.matches("BEGIN").count()).sum();
    bundle(ns, "service-ca", roots).await?;
    story.kubectl(&["get", "secret/web-tls", "configmap/service-ca"]).await?;
    story.done("Both are filled in");

    story.step("A pod serves that certificate, and a client verifies it through the Service.");
    story.apply("serving-cert/pod.yaml").await?;
    let url = format!("https://{}", host(ns, "web"));
    let written = "-wHTTP %{http_code}, verification result %{ssl_verify_result}";
    let curl = ["curl", "-sS", "-o/dev/null", written, "--cacert", "/ca/service-ca.crt", &url];
    eventually_answered("the server", async || ns.exec("web", &curl).await).await?;
    story.kubectl(&[&["exec", "web", "--"], &curl[..]].concat()).await?;
    story.done("The handshake is verified");

    story.step("A deleted Secret returns.");
    story.kubectl(&["delete", "secret", "web-tls"]).await?;
    reissued(ns, "web", &first).await?;
    story.explain("service/web").await?;
    story.done("It is back, with a new key");

    story.step("A Secret of your own is never overwritten. This Service uses the alpha spelling, and names one.");
    story.kubectl(&["create", "secret", "generic", "mine", "--from-literal=note=keep"]).await?;
    story.kubectl(&["create", "service", "clusterip", "old", "--tcp=443"]).await?;
    story.kubectl(&["annotate", "service", "old", &format!("{}=mine", alpha(SECRET_NAME))]).await?;
    stalled(ns, "old", "Secret mine").await?;
    ns.wait_event("Service", "old", "SecretConflict").await?;
    story.kubectl(&["events", "--for=service/old"]).await?;
    ensure!(
        text(&ns.api::<Secret>().get("mine").await?, "note") == "keep",
        "the Secret was changed"
    );
    story.kubectl(&["delete", "secret", "mine"]).await?;
    issued(ns, "old").await?;
    story.done("It was reported, and the certificate came by itself once the name was free");
    Ok(())
}
