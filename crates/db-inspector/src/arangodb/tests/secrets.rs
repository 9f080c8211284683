//! Tests of keys and certificates that change, expire or go missing.

use std::sync::Arc;

use k8s_openapi::ByteString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use operator_core::MANAGED_BY;
use operator_core::pki::{Certificate, parse_bundle};
use serde_json::json;

use super::decisions::{Case, check};
use super::model::{Model, key};
use crate::model::arangodb::keys::{sha256, value};
use crate::model::arangodb::{Keys, Role, role};
use crate::tests::simulation::Simulation;

pub fn put(model: &mut Model, secret: &str, key: &str, value: &[u8]) {
    let secret = Arc::make_mut(model.secrets.entry(secret.into()).or_default());
    secret.data.get_or_insert_default().insert(key.into(), ByteString(value.into()));
}

#[test]
#[rustfmt::skip]
fn a_changed_or_missing_secret_blocks_only_itself() {
    fn kill(case: &mut Case) { case.model.delete_pod(&case.id("d1")); case.model.tick(1) }
    fn forget(case: &mut Case, name: &str) { case.model.secrets.remove(name); }
    check(&Case::new(json!({ "tls": {} })), &[
        ("a changed token", |case| { put(&mut case.model, "db-jwt", "token", b"new"); kill(case) }, "SecretsChanged*3.11.14 cannot rotate*db-keys*[create pod d1]"),
        ("a deleted one", |case| forget(case, "db-jwt"), "SecretsChanged*[]"),
        ("the copy", |case| forget(case, "db-keys"), "[write Secret db-keys]"),
        ("both", |case| { forget(case, "db-jwt"); forget(case, "db-keys"); kill(case) }, "SecretMissing*db-jwt*[]"),
        ("the authority", |case| { forget(case, "db-ca"); kill(case) }, "SecretMissing*db-ca*[create pod d1]"),
        ("a licence", |case| { case.model.set(json!({ "license": { "secretName": "paid" } })); kill(case) }, "SecretMissing*paid*[create pod d1]"),
        ("...holds the roll that it needs", |case| case.model.set(json!({ "license": { "secretName": "paid" } })), "SecretMissing*[]"),
        ("a login for activation holds none", |case| { put(&mut case.model, "paid", "client-id", b"x"); case.model.set(json!({ "license": { "secretName": "paid" } })) }, "SecretMissing*client-id*not supported*[delete pod a"),
        ("an image that takes no licence is sent none", |case| { put(&mut case.model, "paid", "token-v2", b"x"); case.model.license = json!({ "license": "none" }); case.model.set(json!({ "license": { "secretName": "paid" } })); case.model.settle() }, "UpToDate*[]"),
        ("a new name", |case| case.model.set(json!({ "tls": { "altNames": ["db.example", "192.0.2.1"] } })), "Updating*[write Secret a1-tls-keyfile"),
        ("...is issued once", |case| { case.model.set(json!({ "tls": { "altNames": ["DB.example", "192.0.2.1"] } })); case.model.run(1, 1) }, "UpToDate*[]"),
        ("the first half of a certificate's life", |case| case.model.tick(1305 * 3600), "UpToDate*[]"),
        ("its last third", |case| case.model.tick(1741 * 3600), "[write Secret a1-tls-keyfile"),
        ("a member's goes with it", |case| { case.model.set(json!({ "coordinators": { "count": 2 } })); case.model.run(1, 1) }, "delete Secret c3-tls-keyfile"),
    ]);
}

#[test]
fn an_authority_that_ends_is_replaced_and_the_old_one_trusted_meanwhile() {
    let mut model = Model::formed(json!({ "tls": {} }));
    let member = model.members(Role::Agent).remove(0);
    let read =
        |model: &Model, name: &str, key| value(model.secrets.get(name), key).unwrap().to_vec();
    let old = Certificate::from_pem(&read(&model, "db-ca", "ca.crt")).unwrap();
    model.tick((10 * 365 - 29) * 24 * 3600);
    model.settle();

    let new = Certificate::from_pem(&read(&model, "db-ca", "ca.crt")).unwrap();
    let keyfile = role::keyfile_name(&key(), &member);
    assert!(
        Certificate::from_pem(&read(&model, &keyfile, "tls.keyfile")).unwrap().is_signed_by(&new)
    );
    assert!(parse_bundle(&read(&model, &keyfile, "ca.crt")).unwrap() == [new, old]);
}

#[test]
fn no_server_starts_before_the_encryption_key_is_there() {
    let mut model = Model::new(json!({ "rocksdb": { "encryption": { "keySecretName": "disk" } } }));
    put(&mut model, "disk", "key", b"too short");
    model.run(8, 1);
    assert!(model.pods.is_empty());
    assert_eq!(model.plan().outcome.unwrap_err().reason(), "SecretMissing");
    put(&mut model, "disk", "key", &[7; 32]);
    model.settle();
}

#[test]
fn keys_are_deleted_only_with_every_volume() {
    let mut model = Model::formed(json!({}));
    model.resource().metadata.deletion_timestamp = Some(Time(model.now));
    let secrets = |model: &mut Model| {
        model
            .plan()
            .steps
            .iter()
            .filter(|step| step.to_string().starts_with("delete Secret"))
            .count()
    };
    assert_eq!(secrets(&mut model), 0);
    model.set(json!({ "persistentVolumeClaimRetentionPolicy": { "whenDeleted": "Delete" } }));
    assert_eq!(secrets(&mut model), 3);
    model.resource().status = None;
    assert_eq!(secrets(&mut model), 0);
}

#[test]
fn the_same_password_has_another_hash_in_each_deployment() {
    let hash = || {
        let mut model = Model::new(json!({}));
        model.run(5, 1);
        put(&mut model, "root", "password", b"guess");
        let [copy, root] = ["db-keys", "root"].map(|name| model.secrets.get(name).cloned());
        Keys { copy, root, ..Keys::default() }.hashes().unwrap()["users"]["root"].take()
    };
    let first = hash();
    assert!(first.is_string() && first != hash() && first != sha256(b"guess"));
}

#[test]
fn a_copied_manifest_leaves_the_originals_exporter_token_alone() {
    let metrics = json!({ "enabled": true, "authentication": { "jwtTokenSecretName": "token" } });
    let mut model = Model::new(json!({ "metrics": metrics }));
    put(&mut model, "token", "token", b"the original's");
    let labels = [(MANAGED_BY, "db-inspector"), ("arango_deployment", "original")];
    Arc::make_mut(model.secrets.get_mut("token").unwrap()).metadata.labels =
        Some(labels.map(|(key, value)| (key.into(), value.into())).into());
    model.run(8, 1);
    assert_eq!(value(model.secrets.get("token"), "token").unwrap(), b"the original's");
    assert!(model.plan().outcome.unwrap_err().message().contains("ArangoDeployment original"));
}
