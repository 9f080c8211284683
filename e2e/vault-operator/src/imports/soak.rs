//! The long tests of imports. Each source is a Vault of this operator's that is paused, and so serves TLS.

use anyhow::{Context, Result, ensure};
use e2e_harness::programs::{Part, report};
use e2e_harness::{Namespace, Operator, Target, documents, eventually, example};
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::{NEW, OLD, Plain, members, repoint};
use crate::{VERSION, Vault, install, manifest};

pub fn parts() -> Vec<Part> {
    vec![
        Part::soak(
            "import-kills",
            "Imports three pods with TLS, killing the operator at each step",
            kills,
        ),
        Part::soak(
            "import-transit",
            "Imports a Vault with a transit seal, and then ignores the field",
            transit,
        ),
        Part::soak("import-namespace", "Deletes a namespace in the middle of an import", namespace),
        Part::soak("import-etcd", "Moves a Vault from etcd to Raft", etcd),
    ]
}

/// The spec of a Vault that takes over from [`OLD`] and keeps its clients' host name and CA.
fn importer(ns: &Namespace, nodes: u32) -> Value {
    let host = format!("{OLD}.{}.svc", ns.name());
    let tls = json!({
        "secretName": "old-default-vault-client-tls", "serverName": host, "signerSecret": "old-vault-ca",
    });
    json!({
        "nodes": nodes, "version": VERSION, "unseal": {},
        "TLS": { "generated": { "extraSANs": [host] } },
        "importFrom": { "address": "https://old-internal:8200", "keysSecret": "old-unseal-keys", "tls": tls },
    })
}

async fn pause(old: &Vault) -> Result<()> {
    old.seed().await?;
    old.patch(json!({ "paused": true })).await?;
    old.status_becomes("/state", json!("Paused")).await
}

/// Kills the operator, and drops the status that it had written.
async fn kill(ns: &Namespace, operator: &Operator) -> Result<()> {
    operator.kill().await?;
    let patch = r#"[{"op": "remove", "path": "/status"}]"#;
    ns.kubectl(&["patch", "vault", NEW, "--subresource=status", "--type=json", "-p", patch])
        .await
        .map(drop)
}

async fn kills(ns: &Namespace) -> Result<()> {
    let operator = install(ns).await?;
    let old = Vault::start(ns, OLD, 3).await?;
    pause(&old).await?;
    let lease = old
        .request("PUT", "auth/token/create", json!({ "policies": ["default"], "ttl": "2h" }))
        .await?;
    let vault = Vault::named(ns, NEW);
    let work = async {
        ns.apply(manifest(NEW, importer(ns, 3))).await?;
        for phase in ["Checking", "Syncing", "Following"] {
            vault.import_reaches(phase).await?;
            kill(ns, &operator).await?;
        }
        vault.import_reaches("Following").await?;
        repoint(ns, NEW, 8200).await?;
        vault.cut_over().await?;
        // The operator is killed as soon as each of the first two members is gone, unless it is further by then.
        let session = old.session(Target::Service(OLD), &old.token().await?).await?;
        for most in [5, 4] {
            eventually("an old member to go", async || {
                let raft = session.get("sys/storage/raft/configuration").await?;
                ensure!(members(&raft).len() <= most, "{raft}");
                Ok(())
            })
            .await?;
            kill(ns, &operator).await?;
        }
        vault.reports("Imported", "Imported").await?;
        vault.settled().await
    };
    let (status, writes) = old.under_load(work).await?;
    report("writes", format!("0 of {} lost, pause {:.2?}", writes.keys.len(), writes.longest_gap));
    ensure!(status["raft"]["voters"] == json!(["moved-0", "moved-1", "moved-2"]), "{status}");
    let token = lease["auth"]["client_token"].as_str().context("no token")?;
    let session = old.session(Target::Service(OLD), token).await?;
    session.request("PUT", "auth/token/renew-self", json!({})).await?;
    ns.kubectl(&["delete", "vault", OLD, NEW, "--timeout=5m"]).await?;

    let snapshot = json!({ "file": status["import"]["snapshot"], "claimName": "moved-import" });
    let source = json!({ "keysSecret": "old-unseal-keys", "snapshot": snapshot });
    let spec = json!({ "version": VERSION, "unseal": {}, "restoreFrom": source });
    Vault::start_with(ns, "restored", spec).await?.assert_data().await
}

async fn transit(ns: &Namespace) -> Result<()> {
    install(ns).await?;
    let kms = Vault::start(ns, "kms", 1).await?;
    kms.serve_transit_key().await?;
    let mut sealed = documents(example("vault-operator/transit.yaml"))?.remove(0)["spec"].take();
    sealed["unseal"]["rootToken"] = "Keep".into();
    let old = Vault::start_with(ns, OLD, sealed.clone()).await?;
    pause(&old).await?;
    let vault = Vault::named(ns, NEW);
    let mut spec = importer(ns, 2);
    spec["version"] = crate::OLDEST_VERSION.into();
    ns.apply(manifest(NEW, spec.clone())).await?;
    let message = vault.reports("Imported", "IncompatibleVersion").await?;
    ensure!(message.contains("seal is transit"), "{message}");

    vault
        .patch(json!({ "version": VERSION, "unseal": sealed["unseal"], "pod": sealed["pod"] }))
        .await?;
    let work = async {
        vault.import_reaches("Following").await?;
        // Whichever of our pods Raft picks must hand the lead back.
        old.request("PUT", "sys/step-down", Value::Null).await?;
        ns.wait_event("VaultService", NEW, "SteppingDown").await?;
        let session = old.session(Target::Pod("old-0"), "").await?;
        eventually("the source to lead again", async || session.get("sys/health").await).await?;
        repoint(ns, NEW, 8200).await?;
        vault.cut_over().await?;
        vault.reports("Imported", "Imported").await?;
        vault.settled().await
    };
    old.under_load(work).await?;

    let lives = kms.lives().await?;
    kms.patch(json!({ "importFrom": spec["importFrom"] })).await?;
    kms.cut_over().await?;
    kms.reports("Imported", "NotNew").await?;
    let status = kms.settled().await?;
    ensure!(
        kms.lives().await? == lives && status["raft"]["voters"] == json!(["kms-0"]),
        "{status}"
    );
    Ok(())
}

async fn namespace(ns: &Namespace) -> Result<()> {
    let other = ns.sibling("other").await?;
    ns.install("vault-operator", json!({ "namespaces": [ns.name(), other.name()] })).await?;
    Plain::start(&other, "raft").await?;
    let keys = other.api::<Secret>().get("old-keys").await?.data;
    ns.apply(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "old-keys" }, "data": keys })).await?;
    let source = json!({ "address": format!("http://old-internal.{}:8200", other.name()), "keysSecret": "old-keys" });
    let manifest = manifest(NEW, json!({ "version": VERSION, "unseal": {}, "importFrom": source }));

    // The source's cluster address is a short name, which only its own namespace resolves.
    ns.apply(manifest.clone()).await?;
    let message = Vault::named(ns, NEW).reports("Imported", "SourceUnreachable").await?;
    ensure!(message.contains("old-0.old-internal:8201"), "{message}");
    ns.kubectl(&["delete", "vault", NEW, "--timeout=5m"]).await?;

    other.apply(manifest).await?;
    Vault::named(&other, NEW).import_reaches("Following").await?;
    // An operator for the whole cluster keeps its rights in a namespace that is being deleted. This one must be lent them.
    let roles = other.kubectl(&["get", "roles,rolebindings", "-o", "name"]).await?;
    let hold = async |finalizers: Value| {
        let patch = json!({ "metadata": { "finalizers": finalizers } }).to_string();
        let command = ["patch", "--type=merge", "-p", &patch].into_iter().chain(roles.lines());
        other.kubectl(&Vec::from_iter(command)).await
    };
    hold(json!(["test.deckhand/held"])).await?;
    ns.kubectl(&["delete", "namespace", other.name(), "--wait=false"]).await?;
    let gone = other.kubectl(&["wait", "vault", NEW, "--for=delete", "--timeout=5m"]).await;
    hold(Value::Null).await.and(gone).map(drop)
}

async fn etcd(ns: &Namespace) -> Result<()> {
    tokio::try_join!(install(ns), ns.install("db-inspector", json!({})))?;
    let storage =
        json!({ "etcd": { "managed": { "size": 1, "version": "3.4.23", "volumeSize": "1Gi" } } });
    let spec = json!({ "version": VERSION, "unseal": {}, "storage": storage });
    let old = Vault::start_with(ns, OLD, spec).await?;
    pause(&old).await?;
    let vault = Vault::named(ns, NEW);
    let mut spec = importer(ns, 2);
    spec["importFrom"]["etcd"] = json!({ "endpoints": ["https://old-etcd-client:2379"], "tlsSecret": "old-etcd-client-tls" });
    ns.apply(manifest(NEW, spec)).await?;
    vault.import_reaches("Checked").await?;
    vault.cut_over().await?;
    vault.reports("Imported", "SourceRunning").await?;
    // Without an address, only its lock in etcd shows that the source runs.
    vault.patch(json!({ "importFrom": { "address": null } })).await?;
    eventually("the lock to be noticed", async || {
        let message = vault.reports("Imported", "SourceRunning").await?;
        ensure!(message.contains("lock in etcd"), "{message}");
        Ok(())
    })
    .await?;
    let work = async {
        ns.kubectl(&["scale", "statefulset", OLD, "--replicas=0"]).await?;
        repoint(ns, NEW, 8200).await?;
        vault.reports("Imported", "Imported").await?;
        vault.settled().await
    };
    let (status, writes) = old.under_load(work).await?;
    let outage = &status["import"]["outageSeconds"];
    report(
        "writes",
        format!(
            "0 of {} lost, pause {:.1?}, outageSeconds {outage}",
            writes.keys.len(),
            writes.longest_gap
        ),
    );
    ensure!(status["raft"]["voters"] == json!(["moved-0", "moved-1"]), "{status}");

    ns.kubectl(&["delete", "service", OLD]).await?;
    old.patch(json!({ "paused": null })).await?;
    old.settled().await?;
    old.assert_data().await
}
