//! Moves a running etcd of each origin under writes, by typing the commands that a user would.
//!
//! The commands come from the page "Moving to Deckhand", or from what `db-inspector import` prints. Every scenario needs
//! the operator to be running, and leaves the namespace fit for the next.

use anyhow::{Result, ensure};
use e2e_harness::programs::report;
use e2e_harness::{Guide, Namespace, Printed, Reader, TOOLBOX, peers, restricted_pod};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::Witness;
use crate::Etcd;

const PAGE: &str = "moving";
/// In milliseconds. etcdctl ends a watch whose member has been without a leader for three of these, as on a busy machine.
const ELECTION_TIMEOUT: &str = "5000";
pub const PASSWORD: &str = "the-charts-password";

/// The shell commands of each step of a move to the cluster `store`.
struct Commands {
    prepare: String,
    follow: String,
    cut_over: String,
    stop: String,
}

impl Commands {
    /// `words` pick the page's blocks that write `store.yaml` and prepare the source, and that stop the old pods.
    fn of_page(reader: &Reader<'_>, words: [&str; 2]) -> Result<Self> {
        let block = |words| reader.commands(PAGE, words);
        Ok(Self {
            prepare: block(words[0])?,
            follow: block("apply -f store.yaml")?,
            cut_over: block("patch etcd store")?,
            stop: block(words[1])?,
        })
    }

    /// `before` and `stop` pick the printed steps that prepare the source and that stop it.
    async fn printed(
        reader: &Reader<'_>,
        source: &str,
        before: &[&str],
        stop: &str,
    ) -> Result<Self> {
        let command = format!("db-inspector import {source} --name store");
        let printed = Printed::by(reader, &command, "store.yaml").await?;
        let before: Result<Vec<_>> = before.iter().map(|words| printed.commands(words)).collect();
        Ok(Self {
            prepare: before?.join("\n"),
            follow: printed.commands("Save the manifest")?,
            cut_over: printed.commands("Cut over")?,
            stop: printed.commands(stop)?,
        })
    }

    /// Types the commands, with clients on the new Service from the second step on.
    async fn run(&self, reader: &Reader<'_>, size: usize, password: Option<&str>) -> Result<()> {
        reader.types(&self.prepare).await?;
        reader.types(&self.follow).await?;
        let etcd = Etcd::named(reader.ns, "store").await?;
        let user = password.map(|password| format!("--user=root:{password}"));
        if let Some(password) = password {
            etcd.log_in("root", password).await?;
        }
        let witness = Witness::begin(&etcd, user.as_deref().as_slice()).await?;
        let work = async {
            reader.types(&self.cut_over).await?;
            reader.types(&self.stop).await?;
            etcd.settled(size).await
        };
        etcd.under_writes(work).await?;
        witness.end(&etcd).await?;
        report("acknowledged writes, none lost", etcd.assert_no_key_lost().await?);
        Ok(())
    }
}

async fn clear(reader: &Reader<'_>) -> Result<()> {
    reader.types("kubectl delete etcd --all --cascade=foreground --timeout=5m").await?;
    reader.types("kubectl delete secret store-login --ignore-not-found").await?;
    reader.types("kubectl delete statefulset,pvc --all --timeout=5m").await.map(drop)
}

/// Moves the example's plain StatefulSet, as the page says.
async fn from_any_other(reader: &Reader<'_>) -> Result<()> {
    Commands::of_page(reader, ["plain-etcd.yaml", "statefulset/old-etcd --replicas=0"])?
        .run(reader, 3, None)
        .await?;
    clear(reader).await
}

/// Installs Bitnami's chart as the release `shop`, on our image of this version of etcd.
///
/// Bitnami's image cannot be built here. Ours reads the same variables, but has none of its scripts.
async fn start_bitnami(reader: &Reader<'_>, size: usize, version: &str) -> Result<()> {
    let mut copy =
        restricted_pod(TOOLBOX, &["cp", "/bin/busybox", "/tools/env"])["containers"][0].take();
    copy["volumeMounts"] = json!([{ "name": "tools", "mountPath": "/tools" }]);
    let probe = json!({ "httpGet": { "path": "/health", "port": 2379 }, "periodSeconds": 2, "timeoutSeconds": 5 });
    let values = json!({
        "global": { "security": { "allowInsecureImages": true } },
        "image": { "registry": "quay.io", "repository": "coreos/etcd", "tag": format!("v{version}") },
        "replicaCount": size,
        // The clients keep their first token for the whole move, however slow the machine is.
        "auth": { "rbac": { "rootPassword": PASSWORD }, "token": { "ttl": "2h" } },
        "persistence": { "size": "1Gi" },
        "resources": { "requests": { "cpu": "100m" } },
        "extraEnvVars": [{ "name": "ETCD_ELECTION_TIMEOUT", "value": ELECTION_TIMEOUT }],
        "livenessProbe": { "enabled": false },
        "customReadinessProbe": probe,
        "initContainers": [copy],
        "extraVolumes": [{ "name": "tools", "emptyDir": {} }],
        "extraVolumeMounts": [{ "name": "tools", "subPath": "env", "mountPath": "/usr/bin/env" }],
    });
    peers::install_bitnami(reader, "shop", "etcd", &[values]).await?;
    reader.types("kubectl rollout status statefulset/shop-etcd --timeout=6m").await?;
    // This is what the image's scripts do at the first start.
    for command in
        [&format!("user add root:{PASSWORD}"), "user grant-role root root", "auth enable"]
    {
        reader
            .types(&format!(
                "kubectl exec shop-etcd-0 -c etcd -- etcdctl --command-timeout=1m {command}"
            ))
            .await?;
    }
    Ok(())
}

/// Moves a release of Bitnami's chart with its default login. The page's commands are those for several members.
pub async fn from_bitnami(
    reader: &Reader<'_>,
    guide: Guide,
    size: usize,
    version: &str,
) -> Result<()> {
    start_bitnami(reader, size, version).await?;
    let auth =
        json!({ "rootPasswordSecretRef": { "name": "shop-etcd", "key": "etcd-root-password" } });
    let mut early = crate::manifest("etcd-import.yaml")?;
    early["spec"] =
        json!({ "size": 1, "auth": auth, "importFrom": { "endpoints": ["shop-etcd"] } });
    let early = Etcd::apply(reader.ns, &early).await?;
    let message = early.held_by("SourceManaged", "hook shop-etcd-pre-upgrade").await?;
    ensure!(message.contains("add themselves back") == (size > 1), "{message}");
    ensure!(early.pods().await?.is_empty() && early.claims().await?.is_empty(), "it has begun");
    reader.types("kubectl delete etcd/store --timeout=5m").await?;

    let mut commands = match guide {
        Guide::Page => {
            Commands::of_page(reader, ["import shop-etcd", "statefulset/shop-etcd --replicas=0"])?
        }
        Guide::Printed => {
            let before = ["Keep the chart", "Copy the login"];
            Commands::printed(reader, "shop-etcd", &before, "Stop the old pods").await?
        }
    };
    let first_pod = async || anyhow::Ok(reader.ns.api::<Pod>().get("shop-etcd-0").await?.uid());
    let before = first_pod().await?;
    reader.types(&format!("chart=./chart\n{}", std::mem::take(&mut commands.prepare))).await?;
    ensure!(size > 1 || first_pod().await? == before, "the only member was restarted");
    commands.run(reader, size, Some(PASSWORD)).await?;

    reader.types("helm uninstall shop --wait").await?;
    let etcd = Etcd::named(reader.ns, "store").await?;
    etcd.kill_and_await(&etcd.members().await?[0]).await?;
    etcd.log_in("root", PASSWORD).await?;
    etcd.settled(size).await?;
    clear(reader).await
}

/// Makes the cluster `old` of three members, with objects like those of the CoreOS operator. That operator itself needs
/// APIs that Kubernetes has dropped.
async fn start_coreos(ns: &Namespace) -> Result<()> {
    let (api_version, kind) = ("etcd.database.coreos.com/v1beta2", crate::KIND);
    let spec = json!({ "size": 3, "version": "3.4.23", "paused": true, "pod": { "busyboxImage": "busybox" } });
    let old = json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": "old" }, "spec": spec });
    let old = Etcd::apply(ns, &old).await?;
    let uid = old.api.get("old").await?.uid();
    let owner = json!([{ "apiVersion": api_version, "kind": kind, "name": "old", "uid": uid, "controller": true }]);
    let labels = json!({ "app": "etcd", "etcd_cluster": "old" });
    let object = |kind: &str, name: &str, spec: Value| {
        let metadata = json!({ "name": name, "labels": labels, "ownerReferences": owner });
        json!({ "apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec })
    };
    let ports = json!([{ "name": "client", "port": 2379 }, { "name": "peer", "port": 2380 }]);
    let mut objects = vec![
        object(
            "Service",
            "old",
            json!({ "clusterIP": "None", "publishNotReadyAddresses": true, "selector": labels, "ports": ports }),
        ),
        object("Service", "old-client", json!({ "selector": labels, "ports": [ports[0]] })),
    ];
    let names = ["old-2x7kq9bfzd", "old-8mwv4tcnhp", "old-r6jg5sl2wb"];
    let url = |name: &str, port: u16| format!("http://{name}.old.{}.svc:{port}", ns.name());
    let peers = names.map(|name| format!("{name}={}", url(name, 2380))).join(",");
    for name in names {
        let command = format!(
            "/usr/local/bin/etcd --data-dir=/var/etcd/data --name={name} --initial-advertise-peer-urls={} \
             --listen-peer-urls=http://0.0.0.0:2380 --listen-client-urls=http://0.0.0.0:2379 --advertise-client-urls={} \
             --initial-cluster={peers} --election-timeout={ELECTION_TIMEOUT}",
            url(name, 2380),
            url(name, 2379)
        );
        let mut pod =
            restricted_pod("quay.io/coreos/etcd:v3.4.23", &command.split(' ').collect::<Vec<_>>());
        (pod["hostname"], pod["subdomain"], pod["restartPolicy"]) =
            (name.into(), "old".into(), "Never".into());
        pod["volumes"] = json!([{ "name": "etcd-data", "emptyDir": {} }]);
        pod["containers"][0]["volumeMounts"] =
            json!([{ "name": "etcd-data", "mountPath": "/var/etcd" }]);
        objects.push(object("Pod", name, pod));
    }
    ns.apply(json!({ "apiVersion": "v1", "kind": "List", "items": objects })).await?;
    ns.wait_pods("etcd_cluster=old", 3).await?;
    old.set(json!({ "paused": null })).await?;
    old.held_by("ForeignObjects", "Pod old-").await.map(drop)
}

async fn from_coreos(reader: &Reader<'_>) -> Result<()> {
    start_coreos(reader.ns).await?;
    let commands = Commands::of_page(reader, ["import old --name store", "delete etcd old"])?;
    commands.run(reader, 3, None).await?;
    clear(reader).await
}

/// Types the etcd sections of the page. It needs Bitnami's charts.
pub async fn page(reader: &Reader<'_>) -> Result<()> {
    from_any_other(reader).await?;
    from_bitnami(reader, Guide::Page, 3, "3.4.23").await?;
    from_coreos(reader).await
}
