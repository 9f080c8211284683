//! Changes that a user makes, at the worst moment or with the wrong content.

use std::time::Duration;

use anyhow::{Result, ensure};
use e2e_db_inspector::arango::{Arango, small_cluster, variant};
use e2e_db_inspector::{OPERATOR, install, uids};
use e2e_harness::{Namespace, TOOLBOX, eventually, is_ready, wait_gone};
use k8s_openapi::api::core::v1 as core;
use kube::Api;
use operator_core::pki::{Authority, KeyType, PrivateKey, Validity};
use serde_json::json;

pub async fn bad_changes(ns: &Namespace) -> Result<()> {
    let operator = install(ns, json!({ "resyncPeriod": "1s" })).await?;
    let arango = Arango::start(ns, &small_cluster(3)?, &[2]).await?;
    let (members, volumes) = (arango.members().await?, uids(&arango.claims().await?));
    let coordinator = arango.group("coordinators").await?.remove(0);
    let work = async {
        for image in ["localhost/deckhand/absent:1", TOOLBOX] {
            arango.set(json!({ "image": image })).await?;
            arango.held_by("BadImage", image).await?;
            arango.kill_and_await(&coordinator).await?;
            for member in &members {
                ensure!(is_ready(&arango.pod(member).await?), "{} is down", member.id);
            }
        }
        arango.set(json!({ "image": "arangodb/arangodb:3.12.2" })).await?;
        arango.settled().await?;

        arango.set(json!({ "dbservers": { "args": ["--no-such.option=1"] } })).await?;
        let victim = arango.at_action("WaitForMemberUp").await?;
        arango.wait_health(&victim, "FAILED").await?;
        arango.kill_and_await(&coordinator).await?;
        operator.wait_reconciles(5).await?;
        for member in members.iter().filter(|it| **it != victim) {
            ensure!(is_ready(&arango.pod(member).await?), "{} is down too", member.id);
        }
        arango.write_documents(6).await?;
        arango.set(json!({ "dbservers": { "args": null } })).await?;
        ensure!(arango.settled().await? == members, "a member was replaced");
        Ok(())
    };
    arango.under_writes(work).await?;
    ensure!(uids(&arango.claims().await?) == volumes, "a volume was replaced");
    Ok(())
}

/// From that moment the operator can verify no server, so it has no proof of a quorum either.
pub async fn authority(ns: &Namespace) -> Result<()> {
    install(ns, json!({})).await?;
    let replace = async || {
        let key = PrivateKey::generate(KeyType::EcdsaP256)?;
        let validity = Validity::starting(jiff::Timestamp::now(), Duration::from_hours(24 * 365));
        let key_pem = key.to_pem();
        let certificate = Authority::create("own", key, validity)?.certificate().to_pem();
        let data = json!({ "ca.crt": certificate, "ca.key": *key_pem });
        let metadata = json!({ "name": "own-ca" });
        ns.apply(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data })).await
    };
    replace().await?;
    let spec = json!({ "tls": { "caSecretName": "own-ca" }, "dbservers": { "count": 2 } });
    let arango = Arango::start(ns, &variant("arango-cluster.yaml", spec)?, &[1, 2]).await?;
    let members = arango.members().await?;
    let work = async {
        replace().await?;
        let check = async || {
            for member in &members {
                // Any status will do: the handshake is what counts.
                arango.connect_to(member).await?.send("GET", "/_api/version", &json!(null)).await?;
            }
            Ok(())
        };
        arango.while_it_progresses("certificates of the new authority", check).await?;
        ensure!(arango.settled().await? == members, "a member was replaced");
        Ok(())
    };
    arango.under_writes(work).await
}

pub async fn deletion(ns: &Namespace) -> Result<()> {
    let other = ns.sibling("other").await?;
    let operator = install(ns, json!({})).await?;
    let arango = Arango::start(ns, &small_cluster(3)?, &[1]).await?;
    arango.set(json!({ "dbservers": { "count": 2 } })).await?;
    arango.at_action("CleanOutMember").await?;
    arango.delete().await?;
    arango.wait_claims_gone().await?;

    let arango = Arango::start(ns, &small_cluster(2)?, &[1]).await?;
    arango.lose_volume(&arango.group("agents").await?[0]).await?;
    arango.held_by("QuorumLost", "").await?;
    for member in arango.group("dbservers").await? {
        arango.assert_volume_kept(&member).await?;
    }
    arango.delete().await?;
    arango.wait_claims_gone().await?;

    // Roles go with their namespace, so only an operator that watches all namespaces can finish there.
    operator
        .upgrade(json!({ "namespaces": [], "watchLabelSelector": format!("test={}", ns.name()) }))
        .await?;
    let mut manifest = small_cluster(2)?;
    manifest["metadata"]["labels"] = json!({ "test": ns.name() });
    Arango::start(&other, &manifest, &[1]).await?;
    let namespaces = Api::<core::Namespace>::all(ns.client());
    namespaces.delete(other.name(), &Default::default()).await?;
    wait_gone(&namespaces, other.name()).await?;
    eventually(&format!("{OPERATOR} to forget it"), async || {
        let left =
            operator.metrics().await?.get("inspect_deployment_duration", &[("name", "graph")]);
        ensure!(left.is_none(), "its gauge is still there");
        Ok(())
    })
    .await
}
