//! Tests the manual: takes the commands from its pages as written, and runs them in a shell.

use anyhow::{Result, ensure};
use e2e_db_inspector::arango::kube_arangodb::{follow_the_manual, releasing};
use e2e_harness::programs::Part;
use e2e_harness::{Guide, Namespace, Reader};
use e2e_redis_operator::scenarios::moves::{self, Release};
use e2e_vault_operator::moves::{Storage, from_bank_vaults, from_chart};

use crate::home::clearing_home;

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
    uninstall(&reader).await?;
    from_kube_arangodb(&reader).await?;
    uninstall(&reader).await?;
    moving_page(&reader).await?;
    uninstall(&reader).await?;
    vault_moves(&reader).await?;
    uninstall(&reader).await?;
    reader.follow("moving", "charts/db-inspector --namespace").await?;
    e2e_db_inspector::moves::origins::page(&reader).await?;
    uninstall(&reader).await
}

/// Needs Bitnami's charts and spotahome's operator, as docs/testing.md says.
async fn moving_page(reader: &Reader<'_>) -> Result<()> {
    reader.follow("moving", "helm install").await?;
    moves::from_the_go_operator(reader, Guide::Page).await?;
    reader.follow("moving", "plain-statefulset.yaml").await?;
    reader.sees(&reader.commands("moving", "exec deploy/redis-operator")?, "importFrom").await?;
    moves::from_any_other(reader, Guide::Page).await?;
    moves::from_bitnami(reader, Guide::Page, "redis", Release::Replicas).await?;
    moves::from_bitnami(reader, Guide::Page, "redis", Release::Sentinel).await?;
    moves::from_spotahome(reader).await
}

/// Needs vault-helm, as docs/testing.md says.
async fn vault_moves(reader: &Reader<'_>) -> Result<()> {
    reader.follow("vault-operator", "helm install").await?;
    reader.types("kubectl delete vault/example --timeout=5m").await?;
    from_chart(reader, Guide::Page, Storage::Raft).await?;
    from_chart(reader, Guide::Page, Storage::File).await?;
    from_bank_vaults(reader, Guide::Page).await
}

/// Needs kube-arangodb's binary, as docs/testing.md says.
async fn from_kube_arangodb(reader: &Reader<'_>) -> Result<()> {
    let install = async { reader.follow("moving", "from-kube-arangodb").await.map(drop) };
    releasing(reader.ns, follow_the_manual(reader, install)).await?;
    reader.ns.enforce("restricted").await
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
    // The example on Redis's page that takes backups needs serving-cert.
    serving_cert_page(reader).await?;
    secret_reloader_page(reader).await?;
    vault_page(reader).await?;
    redis_page(reader).await?;
    db_inspector_page(reader).await?;

    // A rotation goes on for ten minutes, so it comes after everything that uses a certificate.
    reader.follow("serving-cert", "force-rotation").await?;
    reader.sees("kubectl -n deckhand events --for secret/signing-key", "RotationStarted").await
}

async fn serving_cert_page(reader: &Reader<'_>) -> Result<()> {
    let page = "serving-cert";
    reader.follow(page, "helm install").await?;
    reader.follow(page, "serving-cert-secret-name").await?;
    reader.follow(page, "inject-cabundle").await?;
    reader.sees("kubectl get secret web-tls", "kubernetes.io/tls").await?;
    reader.sees(&reader.commands(page, "get configmap")?, "BEGIN CERTIFICATE").await?;

    reader.follow(page, "kubectl delete secret").await?;
    reader.sees("kubectl get secret web-tls", "kubernetes.io/tls").await?;

    reader.follow(page, "> signing-key.json").await?;
    reader.follow(page, "replace -f signing-key.json").await?;
    reader.follow(page, "explain").await.map(drop)
}

async fn secret_reloader_page(reader: &Reader<'_>) -> Result<()> {
    let page = "secret-reloader";
    reader.types("kubectl apply -f docs/examples/secret-reloader/secret.yaml").await?;
    reader.types("kubectl annotate deployment api reloader.stakater.com/auto-").await?;
    reader.follow(page, "helm install").await?;
    reader.follow(page, "auto=true").await?;
    let explained = reader.follow(page, "explain").await?;
    ensure!(explained.contains("api-token"), "explain names no Secret: {explained}");

    // Only a change after the operator has recorded the Secret is a reason to reload.
    let is_recorded = r#".metadata.annotations | has("secret-reloader.deckhand/observed")"#;
    reader.waits_until("deployment/api", is_recorded).await?;
    reader.follow(page, "kubectl patch secret").await?;
    reader.sees("kubectl events --for deployment/api", "Reloaded").await?;
    reader.follow(page, "pause-period").await.map(drop)
}

async fn vault_page(reader: &Reader<'_>) -> Result<()> {
    let page = "vault-operator";
    reader.follow(page, "helm install").await?;
    reader.sees(&reader.commands(page, "vault status")?, "raft").await?;
    reader.sees("cat ca.crt", "BEGIN CERTIFICATE").await?;
    reader.follow(page, "explain").await?;

    // The cluster lacks the version on the page. It has 2.0.1, whose pods need IPC_LOCK.
    reader.waits_until("vault/example", "(.status.raft.voters | length) == 3").await?;
    reader.ns.enforce("privileged").await?;
    reader.types(&reader.commands(page, "kubectl patch vault")?.replace("2.0.4", "2.0.1")).await?;
    let is_upgraded = r#".status | (.image | endswith("2.0.1")) and (.updatedNodes | length) == 3"#;
    reader.waits_until("vault/example", is_upgraded).await?;
    reader.follow(page, "kubectl scale").await?;
    reader.waits_until("vault/example", "(.status.raft.voters | length) == 5").await?;
    reader.types("kubectl delete vault/example --timeout=5m").await?;
    reader.ns.enforce("restricted").await?;

    reader.follow(page, "configured.yaml").await?;
    reader.follow(page, "snapshots.yaml").await?;
    reader.follow(page, "> keys.json").await?;
    reader.follow(page, "restoreFrom").await?;
    reader.sees("kubectl describe secret old-keys", "vault-unseal-4").await?;
    reader.types("kubectl wait vault/restored --for=condition=Ready --timeout=5m").await?;
    reader.follow(page, "VaultRestore").await?;

    // An example on db-inspector's page has a claim of the same name.
    reader.types("kubectl delete vault,vaultrestore --all --timeout=5m").await?;
    reader.types("kubectl delete pvc/snapshots --timeout=5m").await.map(drop)
}

async fn redis_page(reader: &Reader<'_>) -> Result<()> {
    let page = "redis-operator";
    reader.follow(page, "redis.yaml").await?;
    reader.waits_until("redis/cache", ".status.replicas == 3").await?;
    reader.sees(&reader.commands(page, "set greeting")?, "OK").await?;
    let explained = reader.follow("architecture", "explain").await?;
    ensure!(explained.contains("redis-cache-"), "explain names no pod: {explained}");
    reader.follow(page, "explain").await?;

    let primary = reader.types("kubectl get redis cache -o jsonpath='{.status.master}'").await?;
    reader.follow(page, "switchover=").await?;
    let has_moved = format!(r#".status.lastFailover.from == "{primary}""#);
    reader.waits_until("redis/cache", &has_moved).await?;

    reader.follow(page, "kubectl scale").await?;
    reader.waits_until("redis/cache", ".status.replicas == 4").await?;
    reader.follow(page, "redis:8.8.0").await?;
    let is_upgraded = r#"[.items[].spec.containers[0].image] == [range(4) | "redis:8.8.0"]"#;
    reader.waits_until("pods --selector=redis=cache", is_upgraded).await?;

    let cli = "kubectl exec redis-cache-0 -c redis -- redis-cli";
    reader.sees(&format!("{cli} get greeting"), "hello").await?;
    reader.follow(page, "maxmemory").await?;
    reader.sees(&format!("{cli} config get maxmemory"), "104857600").await?;
    reader.follow(page, "another-password").await?;
    reader.sees(&format!("{cli} auth another-password"), "OK").await?;

    let answer = reader.follow(page, "sentinel.yaml").await?;
    ensure!(answer.trim_end().ends_with("\n6379"), "the Sentinel names no master: {answer}");

    reader.follow(page, "production.yaml").await?;
    reader.follow(page, "name: restored").await?;
    reader.waits_until("redis/restored", ".status.topology.restored").await?;
    reader.sees(&reader.commands("backups", "backups-pod")?, "keys.rdb").await?;
    reader.follow(page, "restore=latest").await?;
    reader.types("kubectl delete redis --all --timeout=5m").await.map(drop)
}

async fn db_inspector_page(reader: &Reader<'_>) -> Result<()> {
    let page = "db-inspector";
    reader.follow(page, "helm install").await?;
    // The example that takes backups names no version, and the cluster lacks the default one.
    let set_version = "helm upgrade db-inspector charts/db-inspector -n deckhand --reuse-values \
                       --set settings.defaultEtcdVersion=3.4.23 --wait";
    reader.types(set_version).await?;
    reader.sees(&reader.commands(page, "put greeting")?, "OK").await?;
    let password = reader.types(&reader.commands(page, "graph-root-password")?).await?;
    ensure!(!password.is_empty(), "root has no password");

    reader.follow(page, r#"{"spec":{"version""#).await?;
    reader.waits_until("etcd/store", r#".status.currentVersion == "3.4.23""#).await?;
    reader.follow(page, "kubectl scale").await?;
    reader.waits_until("etcd/store", ".status.size == 5").await?;
    reader.waits_until("arango/graph", "(.status.members.coordinators | length) == 2").await?;

    // The restarted member's new Pod does not have the annotation.
    reader.follow(page, "rotate=true").await?;
    let is_restarted =
        r#"all(.items[]; .metadata.annotations["db-inspector.deckhand/rotate"] == null)"#;
    reader.waits_until("pods --selector=etcd_cluster=store", is_restarted).await?;
    reader.follow(page, "explain").await?;

    reader.follow(page, "patch secret graph-jwt").await?;
    reader.waits_until("secret/graph-keys", r#".data["token-passive"] == .data.token"#).await?;
    reader.follow(page, "arango-backup.yaml").await?;
    reader.follow(page, "name: recovered").await?;

    reader.follow(page, "etcd-backup.yaml").await?;
    reader.follow(page, "name: restored").await?;
    reader.types("kubectl wait etcd/restored --for=condition=Restored --timeout=5m").await?;
    reader.follow(page, "etcd ledger db-inspector.deckhand/restore=").await?;
    reader.follow(page, "compaction").await?;
    reader.follow(page, "etcd-logins.yaml").await.map(drop)
}

/// Uninstalls in the order of the last section of getting-started.md. The CRDs stay, for the other soak
/// parts.
async fn uninstall(reader: &Reader<'_>) -> Result<()> {
    reader.types("kubectl delete vault --all --timeout=5m").await?;
    reader.types("kubectl delete redis,etcd,arango --all --timeout=5m").await?;
    reader.types("helm uninstall -n deckhand --wait $(helm list -n deckhand --short)").await?;
    reader
        .types("kubectl delete deployment,service,configmap,secret,pvc --all --timeout=5m")
        .await?;
    reader.types("kubectl delete namespace deckhand --timeout=5m").await.map(drop)
}
