//! Snapshots of every child object, and of the status, that each manifest in `docs/examples` leads to.
//!
//! A change to a Pod's `revision` annotation here means that upgrading the operator restarts databases.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use kube::ResourceExt;
use kube::core::object::HasStatus;
use operator_core::pki::Certificate;
use operator_core::{State, Verdict, secrets};
use serde_json::{Value, json};

use super::simulation::Simulation;
use crate::members::Database;
use crate::members::observed::Observed;
use crate::members::plan::plan;
use crate::members::plan::steps::Step;
use crate::members::status::Summary;

fn manifests(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { manifests(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "yaml")).collect()
}

/// The examples of this kind by snapshot name. Each is renamed to `ns/db`, which the simulations expect.
fn examples(kind: &str) -> BTreeMap<String, Value> {
    let mut examples = BTreeMap::new();
    for path in manifests(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/examples")) {
        let text = fs::read_to_string(&path).unwrap();
        for document in text.split("\n---\n").filter(|document| document.contains(kind)) {
            let mut manifest: Value = serde_saphyr::from_str(document).unwrap();
            if manifest["kind"] == kind {
                let file = path.file_stem().unwrap().display();
                let folder = path.parent().unwrap().file_name().unwrap().display();
                let name = format!("{folder}-{file}");
                manifest["metadata"] =
                    json!({ "name": "db", "namespace": "ns", "uid": "resource" });
                assert!(examples.insert(name, manifest).is_none(), "{file} has two of them");
            }
        }
    }
    assert!(!examples.is_empty(), "no example of {kind}");
    examples
}

fn status<E: Database>(resource: &E::Resource, observed: &Observed<E>, now: Timestamp) -> Value {
    let outcome = plan(observed, now).outcome.unwrap();
    let (state, reason) = (outcome.state(), outcome.reason());
    let verdict = Verdict { state, reason, message: outcome.message().into(), failures: 0 };
    let mut summary = Summary::new(resource, Some(observed), &verdict, now);
    summary.generation = Some(1);
    let mut status = resource.status().cloned().unwrap_or_default();
    crate::members::status::write(&mut status, &summary);
    json!(status)
}

/// Runs a new database until it is healthy, and returns what was made on the way.
fn history<E: Database, M: Simulation<Call = E::Call>>(
    mut model: M,
    observe: impl Fn(&mut M) -> (E::Resource, Observed<E>, Timestamp),
) -> Value {
    let (resource, observed, now) = observe(&mut model);
    let new_status = status(&resource, &observed, now);
    let (mut created, mut steps) = (Vec::new(), Vec::new());
    for _ in 0..20 {
        let plan = model.plan();
        for step in &plan.steps {
            steps.push(step.to_string());
            match step {
                Step::CreatePod(pod) | Step::CreateLastingPod(pod) => created.push(json!(pod)),
                Step::CreateClaim(claim) => created.push(json!(claim)),
                _ => {}
            }
        }
        model.apply(plan, usize::MAX);
        model.tick(1);
    }

    let (resource, observed, now) = observe(&mut model);
    let plan = self::plan(&observed, now);
    // A live move waits for its cut-over.
    let outcome = plan.outcome.unwrap();
    assert!(outcome.state() == State::Done || outcome.reason() == "Following", "{outcome:?}");
    let shared = plan.shared.unwrap();
    let backups = shared.backups.map(|recipe| {
        json!({
            "name": recipe.name, "backup": recipe.backup, "series": format!("{:?}", recipe.series),
            "pod": recipe.pod, "labels": recipe.labels, "suspended": recipe.suspended,
        })
    });
    let secrets = observed.secrets.iter().map(|(name, secret)| {
        let keys: Vec<_> = secret.data.iter().flat_map(BTreeMap::keys).collect();
        let leaf = secrets::filled(secret, "tls.keyfile").map(|pem| {
            let leaf = Certificate::from_pem(pem).unwrap();
            json!({ "names": leaf.dns_names(), "addresses": leaf.ip_addresses(), "ends": leaf.not_after() })
        });
        (name.clone(), json!({ "keys": keys, "certificate": leaf }))
    });
    let pods = observed.pods.values().map(|pod| (pod.name_any(), json!(pod.metadata)));
    let claims = observed.claims.values().map(|claim| (claim.name_any(), json!(claim.metadata)));
    let mut history = json!({
        "steps": steps, "created": created, "secrets": Value::from_iter(secrets),
        "healthyPods": Value::from_iter(pods), "healthyClaims": Value::from_iter(claims),
        "services": shared.services, "budgets": shared.budgets, "policy": shared.policy,
        "monitor": shared.monitor, "backups": backups, "finalizer": plan.finalizer,
        "newStatus": new_status, "healthyStatus": status(&resource, &observed, now),
    });
    hide_random_values(&mut history);
    history
}

/// Replaces the checksums of generated keys, which differ in each run.
fn hide_random_values(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.sort_keys();
            for (name, value) in fields {
                if ["trust", "db-inspector.deckhand/trust", "auth-jwt", "tls-ca", "root"]
                    .contains(&name.as_str())
                {
                    *value = "RANDOM".into();
                }
                hide_random_values(value);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(hide_random_values),
        _ => {}
    }
}

fn assert_snapshot(name: String, history: &Value) {
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_yaml_snapshot!(name, history);
    });
}

#[test]
fn every_etcd_example_leads_to_the_same_objects() {
    for (name, manifest) in examples("EtcdCluster") {
        let mut model = crate::etcd::tests::model::Model::new(1);
        model.resource = serde_json::from_value(manifest).unwrap();
        model.provide_passwords();
        if model.resource.spec.import_from.is_some() {
            model.start_source(1);
        }
        let history = history(model, |model| (model.resource.clone(), model.observe(), model.now));
        assert_snapshot(name, &history);
    }
}

#[test]
fn every_arangodb_example_leads_to_the_same_objects() {
    for (name, manifest) in examples("ArangoDeployment") {
        let mut model = crate::arangodb::tests::model::Model::new(json!({}));
        model.resource = serde_json::from_value(manifest).unwrap();
        let history =
            history(model, |model| (model.resource().clone(), model.observe(), model.now));
        assert_snapshot(name, &history);
    }
}
