//! The soak parts of the live move of etcd.

use anyhow::{Result, ensure};
use e2e_db_inspector::moves::{members_listed_by, origins, start_plain_etcd};
use e2e_db_inspector::{Certificates, Etcd, given_version, install, manifest};
use e2e_harness::programs::Part;
use e2e_harness::{Guide, Namespace, Operator, Printed, Reader, eventually, peers};
use serde_json::json;

use crate::apiserver;

pub fn soak() -> Vec<Part> {
    vec![
        Part::soak(
            "apiserver",
            "Runs kube-apiserver on etcd through a move, a roll and a replacement",
            apiserver::run,
        ),
        Part::soak("move-page", "Types the etcd sections of Moving to Deckhand", async |ns| {
            install(ns, json!({})).await?;
            origins::page(&Reader::new(ns).await?).await
        }),
        Part::soak(
            "move-printed",
            "Runs import on releases of Bitnami's chart, and moves one by the printed steps",
            printed,
        ),
        Part::soak(
            "move-faults",
            "Deletes the resource during a cut-over, and kills the operator during another",
            async |ns| {
                let operator = install(ns, json!({})).await?;
                undone(ns).await?;
                kills(ns, &operator).await
            },
        ),
    ]
}

async fn printed(ns: &Namespace) -> Result<()> {
    let version = given_version()?;
    let operator = install(ns, json!({})).await?;
    origins::from_bitnami(&Reader::new(ns).await?, Guide::Printed, 1, &version).await?;
    charts(ns).await?;
    operator.assert_clean_log(&[origins::PASSWORD]).await
}

/// Checks what `import` makes of the objects of several kinds of release. None of their pods runs.
async fn charts(ns: &Namespace) -> Result<()> {
    let ns = peers::without_pods(ns).await?;
    let reader = Reader::new(&ns).await?;
    let tls = json!({ "secureTransport": true, "enableAuthentication": true, "existingSecret": "certificates" });
    let first_pod =
        format!("https://shop-etcd-0.shop-etcd-headless.{}.svc.cluster.local:2379", ns.name());
    let cases = [
        (
            json!({}),
            json!({ "/size": 1, "/version": "3.6.4", "/importFrom/endpoints": ["http://shop-etcd-headless:2379"],
                "/auth/rootPasswordSecretRef/name": "shop-login", "/auth/tokenKeySecretRef/key": "token.key",
                "/pod/persistentVolumeClaimSpec/resources/requests/storage": "8Gi", "/pod/resources/limits/memory": "384Mi" }),
            &["updateStrategy.type=OnDelete", "get secret shop-etcd-jwt-token"][..],
        ),
        (
            json!({ "replicaCount": 3, "usePasswordFiles": false, "auth": { "token": { "type": "simple" },
                "rbac": { "existingSecret": "mine", "existingSecretPasswordKey": "root" } } }),
            json!({ "/size": 3, "/auth/tokenKeySecretRef": null }),
            &["command={env", "get secret mine", "log in again"],
        ),
        (
            json!({ "auth": { "rbac": { "create": false } }, "persistence": { "enabled": false }, "containerPorts": { "client": 4001 },
                "extraEnvVars": [{ "name": "ETCD_MAX_REQUEST_BYTES", "value": "4000000" }, { "name": "ETCD_CORS", "value": "*" }] }),
            json!({ "/auth": null, "/networkPolicy": null, "/importFrom/endpoints": ["http://shop-etcd-headless:4001"],
                "/pod/etcdEnv/1": { "name": "ETCD_MAX_REQUEST_BYTES", "value": "4000000" } }),
            &["no claims", "left out: cors"],
        ),
        (
            json!({ "auth": { "client": tls, "peer": tls } }),
            json!({ "/importFrom/endpoints": [first_pod], "/TLS/static/member/peerSecret": "shop-peer-tls" }),
            &["issue certificates"],
        ),
        (
            json!({ "networkPolicy": { "allowExternal": false, "allowExternalEgress": false }, "podAntiAffinityPreset": "hard",
                "podLabels": { "team": "shop" }, "nodeSelector": { "disk": "fast" }, "configuration": "snapshot-count: 5" }),
            json!({ "/networkPolicy/clients/0/podSelector/matchLabels/shop-etcd-client": "true", "/pod/labels/team": "shop", "/pod/nodeSelector/disk": "fast",
                "/pod/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/0/labelSelector/matchLabels/etcd_cluster": "shop" }),
            &["shop-import", "Egress", "configuration file"],
        ),
    ];
    for (values, spec, words) in cases {
        let password = json!({ "auth": { "rbac": { "rootPassword": origins::PASSWORD } } });
        peers::install_bitnami(&reader, "shop", "etcd", &[password, values.clone()]).await?;
        let printed = Printed::by(&reader, "db-inspector import shop-etcd", "shop.yaml").await?;
        let all = format!("{}\n{}", printed.manifest["spec"], printed.text);
        println!("{values}\n{all}");
        printed.assert_spec(&spec)?;
        ensure!(
            words.iter().all(|words| printed.text.contains(words)),
            "it lacks one of {words:?}"
        );
        ensure!(!all.contains(origins::PASSWORD), "it shows the password");
        if let Ok(commands) = printed.commands("Let the new members") {
            reader.types(&commands).await?;
        }
        reader.types("helm uninstall shop --wait").await?;
    }

    let own = json!({ "auth": { "peer": { "secureTransport": true, "useAutoTLS": true } } });
    peers::install_bitnami(&reader, "shop", "etcd", &[own]).await?;
    reader.sees("! db-inspector import shop-etcd 2>&1", "signs its own certificates").await
}

/// The source is an EtcdCluster of our own, with TLS for peers and clients.
async fn kills(ns: &Namespace, operator: &Operator) -> Result<()> {
    let certificates = Certificates::new()?;
    let mut manifest = manifest("etcd-tls.yaml")?;
    manifest["spec"]["pod"] = json!({});
    let old = Etcd::named(ns, "secure").await?;
    certificates.issue(&old, &manifest).await?;
    ns.apply(&manifest).await?;
    old.settled(3).await?;
    old.write_keys(20).await?;

    let printed = Printed::by(
        &Reader::new(ns).await?,
        "db-inspector import secure --name store",
        "store.yaml",
    )
    .await?;
    let etcd = Etcd::named(ns, "store").await?;
    let manifest = json!({ "apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "metadata": { "name": "store" }, "spec": printed.manifest["spec"] });
    certificates.issue(&etcd, &manifest).await?;
    ns.apply(&manifest).await?;
    etcd.held_by("SourceManaged", "EtcdCluster secure").await?;
    old.set(json!({ "paused": true })).await?;
    etcd.reaches_phase("Following").await?;

    etcd.set(json!({ "importFrom": { "cutover": true } })).await?;
    let mut interrupted = Vec::new();
    loop {
        let pod = operator.prepare_kill().await?;
        let step = eventually("a new step", async || {
            let status = etcd.status().await?;
            let action = &status["plan"][0];
            let step =
                (status["import"]["phase"].clone(), action["type"].clone(), status["size"].clone());
            ensure!(step.0.is_string() && !interrupted.contains(&step), "{}", status["conditions"]);
            Ok(step)
        });
        let step = step.await?;
        if step.0 == "Done" {
            break;
        }
        operator.kill_prepared(&pod).await?;
        if interrupted.len() % 2 == 1 {
            let patch = r#"--patch=[{"op":"remove","path":"/status"}]"#;
            ns.kubectl(&["patch", "etcd/store", "--subresource=status", "--type=json", patch])
                .await?;
        }
        println!("killed at {step:?}");
        interrupted.push(step);
        operator.wait_ready().await?;
    }
    ensure!(interrupted.len() >= 3, "it was killed only at {interrupted:?}");
    etcd.claims_become(&etcd.settled(3).await?).await?;
    ns.kubectl(&["delete", "etcd/secure"]).await?;
    let stored = etcd.keys_under("").await?;
    ensure!(old.acknowledged().iter().all(|key| stored.contains(key)), "a key is lost");
    Ok(())
}

/// With one old and one new voter, the source's quorum depends on the Pod of the resource that is being deleted.
async fn undone(ns: &Namespace) -> Result<()> {
    start_plain_etcd(ns, 1, "3.4.23").await?;
    let etcd = Etcd::apply(ns, &manifest("etcd-import.yaml")?).await?;
    etcd.reaches_phase("Following").await?;
    // The cut-over gets no further than the first promotion, since a second member gets no volume.
    ns.kubectl(&["create", "quota", "one", "--hard=persistentvolumeclaims=1"]).await?;
    etcd.set(json!({ "importFrom": { "cutover": true } })).await?;
    let stuck = eventually("one voter and one learner", async || {
        let status = etcd.status().await?;
        ensure!(
            status["size"] == 1 && members_listed_by(&etcd, "old-etcd-0").await?.len() == 3,
            "{status}"
        );
        Ok(())
    });
    etcd.under_writes(stuck).await?;

    ns.kubectl(&["delete", "etcd/store", "--cascade=foreground", "--timeout=5m"]).await?;
    let members = members_listed_by(&etcd, "old-etcd-0").await?;
    ensure!(members == ["old-etcd-0"], "the source has {members:?}");
    etcd.claims_become(&[]).await?;
    ensure!(etcd.pods().await?.is_empty(), "a pod is left");
    let keys =
        ns.exec("old-etcd-0", &["etcdctl", "get", "--prefix", "--keys-only", "keys/"]).await?;
    ensure!(etcd.acknowledged().iter().all(|key| keys.contains(key)), "a key is lost");

    // When a namespace is deleted, the source goes at the same time as the resource.
    ns.apply(manifest("etcd-import.yaml")?).await?;
    etcd.reaches_phase("Following").await?;
    ns.kubectl(&["delete", "service/old-etcd", "statefulset/old-etcd", "--cascade=foreground"])
        .await?;
    ns.kubectl(&["delete", "etcd/store", "--timeout=5m"]).await?;
    ensure!(etcd.claims().await?.len() == 1, "the last copy of the data is gone");
    ns.kubectl(&["delete", "quota,pvc", "--all", "--timeout=5m"]).await.map(drop)
}
