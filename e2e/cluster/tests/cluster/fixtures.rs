//! Workloads and paths that several tests use.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use e2e_harness::{Namespace, TOOLBOX, eventually, restricted_pod};
use serde_json::{Value, json};

pub const WEB_PORT: u16 = 8080;

/// A path that xtask passes to the tests of its own cluster.
pub fn path_from(variable: &str) -> Result<PathBuf> {
    let path = env::var_os(variable).with_context(|| format!("{variable} is not set"))?;
    Ok(path.into())
}

/// The spec of a toolbox pod that runs a shell script on a node.
pub fn script_on(node: &str, script: &str) -> Value {
    let mut spec = restricted_pod(TOOLBOX, &["dumb-init", "sh", "-ec", script]);
    spec["nodeSelector"] = json!({"kubernetes.io/hostname": node});
    spec
}

/// The spec of a pod that serves `/data` over HTTP from the claim `data`, and adds a line to the
/// file `starts` whenever it starts.
pub fn web_server_on(node: &str) -> Value {
    let script =
        format!("echo started | tee -a /data/starts; exec httpd -f -p {WEB_PORT} -h /data");
    let mut spec = script_on(node, &script);
    spec["securityContext"] = json!({"fsGroup": 2000});
    spec["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    spec["containers"][0]["volumeMounts"] = json!([{"name": "data", "mountPath": "/data"}]);
    spec
}

/// A claim that names no class.
pub fn claim(size: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}},
    })
}

/// A Service for the pod `web`.
pub fn service(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
        "spec": {"selector": {"app": "web"}, "ports": [{"port": WEB_PORT}]},
    })
}

/// Starts the pod `web` with its claim and Service on one node, and the pod `client` on another.
pub async fn web_and_client(ns: &Namespace, web: &str, client: &str) -> Result<()> {
    ns.apply(format!("{}\n{}", claim("1Gi"), service("web"))).await?;
    tokio::try_join!(
        ns.run_pod("web", web_server_on(web)),
        ns.run_pod("client", script_on(client, "sleep infinity"))
    )?;
    wait_starts(ns, "web", 1).await
}

/// How often the web server has started, as `client` learns it from `host`.
pub async fn starts(ns: &Namespace, host: &str) -> Result<usize> {
    let url = format!("http://{host}:{WEB_PORT}/starts");
    Ok(ns.exec("client", &["curl", "-fsS", "--connect-timeout", "2", &url]).await?.lines().count())
}

pub async fn wait_starts(ns: &Namespace, host: &str, expected: usize) -> Result<()> {
    eventually(&format!("{host} to report {expected} starts"), async || {
        let starts = starts(ns, host).await?;
        ensure!(starts == expected, "it reports {starts}");
        Ok(())
    })
    .await
}
