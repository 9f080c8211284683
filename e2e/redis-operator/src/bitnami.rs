//! Releases of Bitnami's Redis and Valkey charts, which are not part of this repository.
//!
//! Bitnami's images cannot be built here. So the charts' own scripts run on the official images, with this machine's
//! bash and a few functions mounted into them.

use anyhow::Result;
use e2e_harness::peers::{self, Bash};
use e2e_harness::{Reader, root};
use serde_json::{Value, json};

pub const PASSWORD: &str = "the-charts-password";

/// Installs `chart` as the release `shop`. Later `values` win over earlier ones.
pub async fn install(reader: &Reader<'_>, chart: &str, values: &[Value]) -> Result<()> {
    let password = json!({ "auth": { "password": PASSWORD } });
    peers::install_bitnami(reader, "shop", chart, &[&[password], values].concat()).await
}

/// Installs `chart` with three servers that really run, and waits for them.
pub async fn start(
    reader: &Reader<'_>,
    chart: &str,
    has_sentinel: bool,
    more: Value,
) -> Result<()> {
    let (repository, tag, master) = match chart {
        "valkey" => ("valkey/valkey", "9.1.0", "primary"),
        _ => ("library/redis", "8.8.0", "master"),
    };
    let script = root().join("e2e/redis-operator/bitnami/stand-in.sh");
    let bash = Bash::pack(reader, &script, &format!("{repository}:{tag}")).await?;
    let libraries = ["os", "log", "validations", "file"].map(|name| {
        json!({ "name": "stand-in", "subPath": "lib.sh", "mountPath": format!("/opt/bitnami/scripts/lib{name}.sh") })
    });

    let image = json!({ "repository": repository, "tag": tag });
    // On a busy machine the charts' probes would restart the servers.
    let container = json!({
        "extraVolumeMounts": libraries.iter().chain(&bash.mounts).collect::<Vec<_>>(),
        "resources": { "requests": { "cpu": "100m" } },
        "livenessProbe": { "enabled": false },
        "startupProbe": { "enabled": false },
        "readinessProbe": { "initialDelaySeconds": 1, "timeoutSeconds": 10 },
    });
    let mut server = container.clone();
    server["extraVolumes"] = bash.volumes;
    server["initContainers"] = json!([bash.init_container]);
    server["persistence"] = json!({ "size": "100Mi" });
    let values = [
        json!({ "global": { "security": { "allowInsecureImages": true } }, "image": image, master: server, "replica": server, "sentinel": container }),
        json!({ "replica": { "replicaCount": 2 + u8::from(has_sentinel) }, "sentinel": { "enabled": has_sentinel, "image": image, "getMasterTimeout": 3, "getPrimaryTimeout": 3 } }),
        more,
    ];
    install(reader, chart, &values).await?;
    reader.types("kubectl rollout status statefulset --selector=app.kubernetes.io/instance=shop --timeout=6m").await.map(drop)
}
