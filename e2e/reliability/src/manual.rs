//! Follows the manual: takes a page's commands as they stand, and gives them to a shell.

use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use e2e_harness::programs::Part;
use e2e_harness::{Namespace, eventually, root};
use tempfile::TempDir;
use tokio::process::Command;

use crate::home::clearing_home;

/// Where the cluster's nodes have the images.
const REGISTRY: &str = "localhost/deckhand";

pub fn part() -> Part {
    Part::soak("manual", "Types the commands of the manual's pages, as written", async |ns| {
        clearing_home(ns, run(ns)).await
    })
    .alone()
}

async fn run(ns: &Namespace) -> Result<()> {
    ns.reserve_cpu().await?;
    ns.remove_afterwards("namespace/argocd");
    let reader = Reader::new(ns).await?;
    getting_started(&reader).await?;
    uninstall(&reader).await?;
    operator_pages(&reader).await?;
    uninstall(&reader).await
}

async fn getting_started(reader: &Reader<'_>) -> Result<()> {
    reader.follow("getting-started", "for name in").await?;
    reader.follow("getting-started", "shop.yaml").await?;
    reader.sees("kubectl events --for deployment/web", "Reloaded").await?;
    reader.types("kubectl rollout status deployment/web --timeout=5m").await?;
    reader.sees("kubectl get vault,redis,etcd", "vault-etcd").await?;

    reader.ns.define_monitor("ServiceMonitor").await?;
    reader.ns.define_monitor("PrometheusRule").await?;
    reader.follow("monitoring", "helm upgrade").await?;
    let monitoring = "kubectl -n deckhand get -o name servicemonitor/redis-operator \
                      prometheusrule/redis-operator";
    reader.sees(monitoring, "prometheusrule").await?;

    reader.types("kubectl create namespace argocd").await?;
    reader.types("kubectl -n argocd create configmap argocd-cm").await?;
    reader.follow("getting-started", "argocd-cm").await?;
    let checks = "kubectl -n argocd get configmap argocd-cm -o json | jq '.data | length'";
    let checks = reader.types(checks).await?;
    ensure!(checks.trim() == "5", "there are health checks for {checks} kinds");
    Ok(())
}

async fn operator_pages(reader: &Reader<'_>) -> Result<()> {
    reader.follow("serving-cert", "helm install").await?;
    reader.sees("kubectl get secret web-tls", "kubernetes.io/tls").await?;

    reader.types("kubectl apply -f docs/examples/secret-reloader/secret.yaml").await?;
    reader.types("kubectl annotate deployment api reloader.stakater.com/auto-").await?;
    let explained = reader.follow("secret-reloader", "helm install").await?;
    ensure!(explained.contains("api-token"), "explain names no Secret: {explained}");

    reader.follow("vault-operator", "helm install").await?;
    reader.follow("vault-operator", "keys.json").await?;
    reader.types("kubectl create -f keys.json").await?;
    reader.sees("kubectl describe secret old-keys", "vault-unseal-4").await?;

    reader.follow("redis-operator", "redis.yaml").await?;
    let explained = reader.follow("architecture", "explain").await?;
    ensure!(explained.contains("redis-cache-"), "explain names no pod: {explained}");

    reader.follow("db-inspector", "helm install").await.map(drop)
}

/// In the order of getting started's last section. The CRDs stay, for the other parts.
async fn uninstall(reader: &Reader<'_>) -> Result<()> {
    reader.types("kubectl delete vault --all --timeout=5m").await?;
    reader.types("kubectl delete redis,etcd,arango --all --timeout=5m").await?;
    reader.types("helm uninstall -n deckhand --wait $(helm list -n deckhand --short)").await?;
    reader
        .types("kubectl delete deployment,service,configmap,secret,pvc --all --timeout=5m")
        .await?;
    reader.types("kubectl delete namespace deckhand --timeout=5m").await.map(drop)
}

/// Someone at a shell, in a folder with the charts and the docs, whose current namespace is the test's.
struct Reader<'a> {
    ns: &'a Namespace,
    folder: TempDir,
}

impl<'a> Reader<'a> {
    async fn new(ns: &'a Namespace) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        for name in ["charts", "docs"] {
            symlink(root().join(name), folder.path().join(name))?;
        }
        fs::copy(env::var("KUBECONFIG")?, folder.path().join("kubeconfig"))?;
        let reader = Self { ns, folder };
        reader
            .types(&format!("kubectl config set-context --current --namespace {}", ns.name()))
            .await?;
        Ok(reader)
    }

    /// Runs the page's first block of commands that holds `mark`, with its placeholders filled.
    async fn follow(&self, page: &str, mark: &str) -> Result<String> {
        let text = fs::read_to_string(self.folder.path().join(format!("docs/{page}.md")))?;
        let mut blocks = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
        let block = blocks
            .find(|block| block.contains(mark))
            .with_context(|| format!("{page}.md has no commands with {mark:?}"))?;
        let commands = block
            .replace("registry.example.com/deckhand", REGISTRY)
            .replace("REGISTRY", REGISTRY)
            .replace("NAMESPACE", self.ns.name())
            .replace("NAME", "cache");
        let output = self.types(&commands).await.with_context(|| format!("following {page}.md"))?;
        println!("{commands}{output}");
        Ok(output)
    }

    async fn sees(&self, command: &str, text: &str) -> Result<()> {
        eventually(&format!("`{command}` to print {text:?}"), async || {
            let output = self.types(command).await?;
            ensure!(output.contains(text), "it printed {output:?}");
            Ok(())
        })
        .await
    }

    /// It has no deadline of its own: a page must give each of its waits one.
    async fn types(&self, commands: &str) -> Result<String> {
        let output = Command::new("bash")
            .args(["-euo", "pipefail", "-c", commands])
            .current_dir(&self.folder)
            .env("KUBECONFIG", self.folder.path().join("kubeconfig"))
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
            .await?;
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        ensure!(output.status.success(), "`{commands}` failed: {stderr}{stdout}");
        Ok(stdout.into_owned())
    }
}
