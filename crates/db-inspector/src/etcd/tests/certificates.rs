//! Tests of `spec.TLS.generated`: renewals, the rotation of the CA, and Secrets that are missing or someone else's.

use std::collections::BTreeSet;

use operator_core::pki::{self, Authorities, Certificate};
use serde_json::{Value, json};

use super::model::Model;
use crate::names::etcd::Side;
use crate::tests::simulation::Simulation;

const HOUR: u64 = 3600;

fn generated(settings: &Value) -> Model {
    let mut model = Model::new(3);
    model.set("TLS", json!({ "generated": settings }));
    model.settle();
    model
}

/// The CAs that the server's Secret lists, and the certificate in it.
fn server(model: &Model) -> (Vec<Certificate>, Certificate) {
    let [trusted, certificate, _] =
        model.store.secrets.pems("db-server-tls", Side::Server).unwrap();
    (pki::parse_bundle(trusted).unwrap(), Certificate::from_pem(certificate).unwrap())
}

fn authorities(model: &Model) -> Authorities {
    Authorities::read(model.store.secrets.get("db-ca").unwrap()).unwrap()
}

#[test]
fn certificates_are_renewed_without_a_restart() {
    let mut model = generated(&json!({ "extraSANs": ["Etcd.Example.com.", "192.0.2.7"] }));
    let (pods, (_, first)) = (model.pod_uids(), server(&model));
    for host in [
        "db-client",
        "db-client.ns.svc",
        "m.db.ns.svc",
        "localhost",
        "etcd.example.com",
        "192.0.2.7",
    ] {
        assert!(first.covers(host), "{host}");
    }
    model.tick(61 * 24 * HOUR);
    model.settle();
    assert!(server(&model).1.not_after() > first.not_after());
    assert_eq!(model.pod_uids(), pods);
}

#[test]
fn every_running_member_trusts_the_signer_while_the_ca_is_rotated() {
    let mut model = generated(&json!({ "duration": "30h", "caDuration": "120h" }));
    let mut started_with = std::collections::BTreeMap::new();
    let mut signers = BTreeSet::new();
    for _ in 0..260 {
        let (trusted, certificate) = server(&model);
        for uid in model.pod_uids() {
            let known: &Vec<_> = started_with.entry(uid).or_insert_with(|| trusted.clone());
            assert!(known.iter().any(|authority| certificate.is_signed_by(authority)));
        }
        assert!(certificate.is_valid_at(model.now) && model.serving().len() >= 2);
        signers.insert(authorities(&model).signer.der().to_vec());
        model.run(1, HOUR);
    }
    assert!(signers.len() >= 3, "{}", signers.len());
}

#[test]
fn the_next_ca_signs_only_once_it_is_approved() {
    let mut settings = json!({ "duration": "30h", "caDuration": "120h", "approvedCA": "none" });
    let mut model = generated(&settings);
    model.run(110, HOUR);
    let next = authorities(&model).next.unwrap();
    settings["approvedCA"] = next.common_name().into();
    model.set("TLS", json!({ "generated": settings }));
    model.settle();
    assert!(server(&model).1.is_signed_by(&next));
}

#[test]
fn a_lost_certificate_is_issued_again_but_a_lost_ca_is_not_replaced() {
    let mut model = generated(&json!({}));
    let pods = model.pod_uids();
    model.store.secrets.0.remove("db-peer-tls");
    model.settle();
    model.store.secrets.0.remove("db-ca");
    model.run(3, 1);
    assert!(
        model
            .verdict()
            .starts_with("SecretMissing: No certificate can be issued from Secret db-ca")
    );
    assert_eq!((model.pod_uids(), model.store.secrets.0.len()), (pods, 3));
}

#[test]
fn certificates_of_the_user_are_never_replaced() {
    let mut model = Model::new(1);
    model.set("TLS", json!({ "generated": {} }));
    model.store.put("db-server-tls", "server.crt", "theirs");
    model.run(5, 1);
    assert!(model.verdict().starts_with("NameTaken: Secret db-server-tls"), "{}", model.verdict());
    assert!(model.store.secrets.0.len() == 1 && model.pods.is_empty());

    let mut model = Model::new(1);
    let member = json!({ "peerSecret": "peer", "serverSecret": "server" });
    model.set("TLS", json!({ "static": { "member": member, "operatorSecret": "operator" } }));
    model.settle();
    model.set("TLS", json!({ "generated": {} }));
    assert!(model.verdict().contains("spec.TLS.generated cannot replace spec.TLS.static"));
}

/// vault-operator used to write these Secrets and name them in `static`.
#[test]
fn moving_from_static_secrets_of_the_generated_names_restarts_nothing() {
    let mut model = generated(&json!({}));
    let revisions =
        json!(model.pods.values().map(|pod| &pod.metadata.annotations).collect::<Vec<_>>());
    let member = json!({ "peerSecret": "db-peer-tls", "serverSecret": "db-server-tls" });
    for tls in [
        json!({ "static": { "member": member, "operatorSecret": "db-client-tls" } }),
        json!({ "generated": {} }),
    ] {
        model.set("TLS", tls);
        model.settle();
        assert_eq!(
            json!(model.pods.values().map(|pod| &pod.metadata.annotations).collect::<Vec<_>>()),
            revisions
        );
    }
}
