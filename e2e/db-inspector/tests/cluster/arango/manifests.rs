//! Tests of which ArangoDeployment manifests are accepted or refused, and how the user is told.

use anyhow::Result;
use e2e_db_inspector::arango::{Arango, KIND, variant};
use e2e_db_inspector::{OPERATOR, install, uids};
use e2e_harness::{condition, documents, samples, test, wait_condition};
use serde_json::{Value, json};

#[tokio::test]
async fn what_cannot_be_done_is_refused_and_what_has_no_effect_is_listed() -> Result<()> {
    test("arango-refusals", async |ns| {
        let operator = install(ns, json!({})).await?;
        for (name, spec, words) in [
            ("failover", json!({ "mode": "ActiveFailover" }), "ActiveFailover"),
            ("engine", json!({ "storageEngine": "MMFiles" }), "MMFiles"),
            ("restore", json!({ "restoreFrom": "nightly" }), "restoreFrom"),
            (
                "args",
                json!({ "single": { "args": ["--database.directory=/x"] } }),
                "database.directory",
            ),
        ] {
            let mut manifest = variant("arango-single.yaml", spec)?;
            manifest["metadata"]["name"] = name.into();
            let refused = Arango::apply(ns, &manifest).await?;
            refused.held_by("InvalidSpec", words).await?;
            wait_condition(&refused.api, name, "SpecAccepted", "False").await?;
        }
        assert_eq!(ns.pods("app=arangodb").await?.len(), 0);

        let idle = json!({
            "imagePullPolisy": "Never", "chaos": { "enabled": true }, "sync": {},
            "single": { "numactl": { "enabled": true } },
        });
        let manifest = variant("arango-single.yaml", idle)?;
        let arango = Arango::start(ns, &manifest, &[1]).await?;
        let listed =
            wait_condition(&arango.api, "notes", "UnsupportedFields", "True").await?.message;
        for path in ["spec.imagePullPolisy", "spec.chaos", "spec.single.numactl"] {
            assert!(listed.contains(path), "{listed}");
        }
        assert!(!listed.contains("spec.sync"), "{listed}");
        assert_eq!(arango.events("UnsupportedFields").await?.len(), 1);
        let stored = arango.api.get("notes").await?;
        assert_eq!(
            (stored.metadata.generation, &stored.data["spec"]),
            (Some(1), &manifest["spec"])
        );

        for (change, words) in [
            (json!({ "mode": "Cluster" }), "mode"),
            (json!({ "auth": { "jwtSecretName": "None" } }), "spec.auth"),
            (json!({ "rocksdb": { "encryption": { "keySecretName": "key" } } }), "encryption"),
        ] {
            ns.assert_refused(variant("arango-single.yaml", change)?, words).await?;
        }

        // A refused change leaves the accepted spec in force, healing included.
        let (pods, version) =
            (uids(&arango.pods().await?), arango.status().await?["appliedVersion"].take());
        arango.set(json!({ "restoreFrom": "nightly" })).await?;
        arango.held_by("InvalidSpec", "restoreFrom").await?;
        assert_eq!(uids(&arango.pods().await?), pods);
        arango.kill_and_await(&arango.group("single").await?[0]).await?;
        assert_eq!(arango.status().await?["appliedVersion"], version);
        arango.set(json!({ "restoreFrom": null, "chaos": null, "labels": { "a": "b" } })).await?;
        arango.settled().await?;
        assert_ne!(arango.status().await?["appliedVersion"], version);
        arango.assert_unharmed().await?;
        arango.wait_marked().await?;
        operator.assert_quiet(5).await
    })
    .await
}

/// The samples run one after the other, since two of them have the same name.
#[tokio::test]
async fn manifests_for_kube_arangodb_run_unchanged() -> Result<()> {
    test("arango-samples", async |ns| {
        install(ns, json!({})).await?;
        let bare =
            json!({ "auth": { "jwtSecretName": "None" }, "tls": { "caSecretName": "None" } });
        let mut manifests = vec![variant("arango-single.yaml", bare)?];
        manifests[0]["apiVersion"] = "database.arangodb.com/v1alpha".into();
        for file in samples(OPERATOR)? {
            manifests.extend(documents(file)?.into_iter().filter(|object| object["kind"] == KIND));
        }
        for manifest in &manifests {
            let factor = if manifest["spec"]["mode"] == "Single" { 1 } else { 2 };
            let arango = Arango::start(ns, manifest, &[factor]).await?;
            arango.assert_unharmed().await?;
            check_report(&arango, &manifest["spec"]).await?;
            arango.delete_with_volumes().await?;
        }
        Ok(())
    })
    .await
}

async fn check_report(arango: &Arango, spec: &Value) -> Result<()> {
    let stored = arango.api.get(&arango.name).await?;
    assert_eq!(stored.data["spec"], *spec);
    let listed =
        condition(&stored, "UnsupportedFields").filter(|condition| condition.status == "True");
    let listed = listed.map(|condition| condition.message).unwrap_or_default();
    let idle = ["/sync", "/metrics/image"].into_iter().filter(|path| spec.pointer(path).is_some());
    let idle: Vec<_> = idle.map(|path| format!("spec{}", path.replace('/', "."))).collect();
    assert_eq!(listed.is_empty(), idle.is_empty(), "{listed}");
    assert!(idle.iter().all(|path| listed.contains(path)), "{listed}");
    Ok(())
}
