//! Pins the children, the revision and the status that each manifest under `docs/examples` leads to.
//!
//! A changed revision replaces the pods of every such Vault when the operator is upgraded.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use kube::ResourceExt;
use operator_core::pods::OwnImage;
use operator_core::{Verdict, text};
use serde_json::{Value, json};

use crate::api::restore::VaultRestore;
use crate::api::{Status, VaultService};
use crate::cluster::observed::{Access, Observed, State};
use crate::cluster::plan::Step;
use crate::cluster::plan::tls::is_supplied;
use crate::model::Spec;
use crate::model::etcd::{CLIENT_FILES, Identity};
use crate::model::keys::Progress;
use crate::model::server::Peer;
use crate::model::shares::KeyCheck;
use crate::model::storage::Backend;
use crate::model::tls::{Authorities, Bundle, Pair, STANDARD};
use crate::names::{CLUSTER_ID, MEMBER, OPERATOR, STORAGE};
use crate::tests::fixtures::{Cluster, authority, bundle, from, issue, server_certificate, start};
use crate::{frontend, resources};

/// An age public key, for the placeholder in the example with an escrow.
const RECIPIENT: &str = "age1xscwzqnrnwmxss8cg5z4pwrangx6u7v87y6fl4v73h8q68tgp9kqry608p";

/// Every VaultService among the examples, by the name of its file, as it is just after `kubectl apply`.
fn examples() -> Vec<(String, Cluster)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/examples");
    let folders =
        fs::read_dir(root).unwrap().flat_map(|folder| fs::read_dir(folder.unwrap().path()));
    let mut examples = Vec::new();
    for path in folders.flatten().map(|file| file.unwrap().path()) {
        let Some(name) = path.file_name().unwrap().to_str().unwrap().strip_suffix(".yaml") else {
            continue;
        };
        let text = fs::read_to_string(&path).unwrap().replace("RECIPIENT", RECIPIENT);
        if !text.contains("kind: VaultService") {
            continue;
        }
        let documents: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
        let config = documents.iter().find_map(|document| document["data"]["vault.hcl"].as_str());
        for document in documents.iter().filter(|document| document["kind"] == "VaultService") {
            examples.push((name.to_owned(), applied(from(document.clone()), config)));
        }
    }
    examples
}

fn applied(mut vault: VaultService, user_config: Option<&str>) -> Cluster {
    vault.metadata.namespace = Some("ns".into());
    vault.metadata.uid = Some("uid".into());
    vault.metadata.generation = Some(1);
    let seen = Observed {
        own_image: OwnImage {
            name: "operator:1".into(),
            pull_policy: "IfNotPresent".into(),
            pull_secrets: vec!["registry".into()],
        },
        own_namespace: "deckhand".into(),
        domain: "cluster.local".into(),
        backend: frontend::spec(&vault).storage.unwrap_or_default(),
        user_config: Some(user_config.unwrap_or_default().into()),
        ..Observed::default()
    };
    Cluster { vault, seen }
}

/// Gives the cluster its certificates, its keys, its etcd and unsealed pods.
fn make_healthy(cluster: &mut Cluster) {
    let names = cluster.spec().names;
    let wanted = server_certificate(&cluster.spec());
    let ca = authority(start(), wanted.ca_lifetime);
    let signer = ca.certificate().clone();
    let (pair, bundle) = (issue(&ca, &wanted, start()), bundle(vec![signer.clone()]));
    let authorities = Some(Ok(Authorities { signer, next: None, previous: None }));
    let is_supplied = is_supplied(&cluster.spec(), &cluster.seen);
    let tls = &mut cluster.seen.tls;
    if is_supplied {
        tls.server = Some(Ok(Pair { keys: STANDARD, ..pair.clone() }));
        tls.bundle = Some(Ok(Bundle { key: "ca.crt", ..bundle }));
    } else {
        tls.server = Some(Ok(pair.clone()));
        tls.bundle = Some(Ok(bundle));
        tls.authorities = authorities;
    }
    if let Backend::Managed(managed) = &cluster.seen.backend {
        let status = json!({ "members": { "ready": vec!["member"; managed.members() as usize] } });
        let etcd = &mut cluster.seen.etcd;
        etcd.cluster =
            Some(Arc::new(from(json!({ "metadata": {}, "spec": {}, "status": status }))));
        // The bundle's checksum is part of the revision, so it must hold no random bytes.
        etcd.identity = Some(Ok(Identity { bundle: "bundle".into(), files: CLIENT_FILES }));
    }
    let storage = cluster.seen.backend.kind();
    cluster.record(STORAGE, Some(storage));
    cluster.seen.storage_in_use = Some(storage.into());
    let has_seal = cluster.vault.spec.unseal.as_ref().is_some_and(|unseal| unseal.seal.is_some());
    if cluster.vault.spec.unseal.is_some() {
        cluster.keys(Progress::Stored, 1).shares = vec!["share".into()];
        cluster.seen.access = Access::Granted("token".into());
        cluster.seen.key_check = (!has_seal).then_some(KeyCheck::Opens);
    }
    if let Some((recipients, keys)) = cluster.spec().escrow.zip(cluster.seen.keys.as_mut()) {
        keys.entries.insert("vault-unseal-0".into(), "share".into());
        let export = keys.export(&recipients, start());
        keys.entries.extend(export.plain.into_iter().chain(export.encrypted));
    }
    cluster.seen.job_login = Some(Default::default());
    cluster.sync();
    let pods = 0..cluster.replicas();
    for ordinal in pods.clone() {
        cluster.spawn(ordinal, if ordinal == 0 { State::Active } else { State::Standby });
        cluster.node(ordinal).unseals_itself = has_seal;
        if cluster.seen.is_raft() {
            cluster.stamp(ordinal, MEMBER, &names.pod(ordinal));
            cluster.stamp(ordinal, CLUSTER_ID, "id");
        }
    }
    if cluster.seen.is_raft() && cluster.vault.spec.unseal.is_some() {
        let peer = |ordinal| Peer { name: names.pod(ordinal), voter: true };
        cluster.seen.peers = Some(pods.map(peer).collect());
    }
    cluster.vault.status = Some(status(cluster));
}

fn status(cluster: &Cluster) -> Status {
    let (state, reason, message) = match cluster.plan().outcome {
        Ok(outcome) => (outcome.state(), outcome.reason(), outcome.message().to_owned()),
        Err(failure) => (operator_core::State::Stalled, failure.reason(), failure.message().into()),
    };
    let verdict = Verdict { state, reason, message, failures: 0 };
    let mut status = Status::default();
    crate::cluster::status::update(
        &mut status,
        &cluster.spec(),
        Some(&cluster.seen),
        &Default::default(),
        &verdict,
        start(),
    );
    status
}

fn children(cluster: &Cluster) -> Value {
    let plan = cluster.plan();
    let children = plan.children.unwrap();
    let Spec { exposure, names, .. } = cluster.spec();
    let (mut etcd, mut cron_job, mut proofs) = (None, None, None);
    for step in plan.steps {
        match step {
            Step::Etcd(_, wanted) => etcd = Some(wanted),
            Step::Proofs(Some(recipe)) => {
                proofs = recipe.cron_job(OPERATOR, &names.name, &cluster.seen.own_image);
            }
            Step::Snapshots(Some(recipe), _) => {
                cron_job =
                    recipe.cron_job(OPERATOR, &cluster.vault.name_any(), &cluster.seen.own_image);
            }
            _ => {}
        }
    }
    json!({
        "revision": children.workload.revision(),
        "configMap": children.config_map,
        "statefulSet": children.stateful_set,
        "services": children.services,
        "budget": children.budget,
        "networkPolicy": children.network_policy,
        "serviceMonitor": children.monitor,
        "serviceAccount": children.account,
        "ingress": exposure.ingress.map(|given| resources::access::ingress(&names, &given)),
        "routes": exposure.route.map(|given| resources::access::routes(&names, &given)),
        "etcdCluster": etcd,
        "cronJob": cron_job,
        "proofCronJob": proofs,
    })
}

/// The names of the Secrets, and what each generated certificate is asked to be.
fn secrets(cluster: &Cluster) -> Value {
    let mut cluster = cluster.clone();
    if !is_supplied(&cluster.spec(), &cluster.seen) {
        cluster.seen.tls.server = None;
    }
    let names = cluster.spec().names;
    let certificates = cluster.plan().steps.into_iter().filter_map(|step| {
        let (secret, wanted) = match step {
            Step::Issue(wanted) => (names.server_secret(), wanted),
            _ => return None,
        };
        Some(json!({
            "secret": secret,
            "dnsNames": wanted.dns_names,
            "ipAddresses": wanted.ip_addresses,
            "seconds": wanted.lifetime.as_secs(),
            "caSeconds": wanted.ca_lifetime.as_secs(),
        }))
    });
    json!({
        "keys": names.keys_secret,
        "ca": names.ca_secret(),
        "certificates": certificates.collect::<Vec<_>>(),
    })
}

fn pin(name: &str, value: Value) {
    insta::with_settings!({ prepend_module_to_snapshot => false, sort_maps => true, omit_expression => true }, {
        insta::assert_yaml_snapshot!(name, text::without_nulls(value));
    });
}

#[test]
fn every_example_leads_to_its_pinned_children_and_status() {
    let examples = examples();
    assert!(!examples.is_empty());
    for (name, mut cluster) in examples {
        let new = status(&cluster);
        make_healthy(&mut cluster);
        assert_eq!(cluster.next(), "Running", "{name}");
        let pinned = json!({ "children": children(&cluster), "secrets": secrets(&cluster) });
        pin(&format!("{name}-children"), pinned);
        pin(&format!("{name}-status"), json!({ "new": new, "healthy": status(&cluster) }));
    }
}

#[test]
fn the_definition_leaves_room_for_a_client_side_apply() {
    // kubectl keeps a copy in an annotation, and annotations may have 256 KiB in all.
    assert!(serde_json::to_vec(&crate::api::crd()).unwrap().len() < 192 * 1024);
}

#[test]
fn a_restore_leads_to_its_pinned_job() {
    let (_, mut cluster) = examples().into_iter().find(|(name, _)| name == "snapshots").unwrap();
    make_healthy(&mut cluster);
    let bucket = json!({ "bucket": "b", "credentialsSecretName": "s3" });
    for (name, mut order) in [
        ("restore", json!({ "snapshot": { "file": "f.snap", "claimName": "snapshots" } })),
        (
            "restore-forced",
            json!({ "snapshot": { "file": "f.snap", "s3": bucket }, "force": true, "keysSecret": "k" }),
        ),
    ] {
        order["vaultService"] = cluster.vault.name_any().into();
        order["token"] = "token".into();
        let restore: VaultRestore = from(json!({ "metadata": { "name": "undo" }, "spec": order }));
        let (restore, seen) = (frontend::restore(&restore), &cluster.seen);
        let job =
            resources::restore_job(&restore, &cluster.spec(), &seen.own_image, seen.tls.ca_key());
        pin(name, json!(job));
    }
}
