//! Tests of the validation of an `EtcdCluster`, and of the stored forms that later releases must still read.

use operator_core::Key;
use serde_json::{Value, json};

use super::model::Model;
use crate::frontend::FrontEnd;
use crate::members::plan::rules::Upgrades;
use crate::model::etcd::{Etcd, Spec, View};
use crate::model::{Member, Record};
use crate::names::STAMP;
use crate::resources::Builders;
use crate::tests::simulation::flags;

fn accept(spec: &Value) -> Result<Spec, String> {
    Etcd::accept(&Key::new("ns", "db"), spec, &Record::default(), &flags())
}

#[test]
fn a_refusal_names_the_field() {
    let claim = json!({ "resources": { "requests": { "storage": "1Gi" } }, "dataSource": { "kind": "K", "name": "n" } });
    for (mut spec, field) in [
        (json!({ "version": "3.3.27" }), "spec.version"),
        (json!({ "version": "latest" }), "spec.version"),
        (json!({ "pod": { "labels": { "etcd_node": "x" } } }), "spec.pod.labels"),
        (json!({ "pod": { "annotations": { STAMP: "x" } } }), "spec.pod.annotations"),
        (
            json!({ "pod": { "etcdEnv": [{ "name": "ETCD_FORCE_NEW_CLUSTER" }] } }),
            "spec.pod.etcdEnv",
        ),
        (json!({ "pod": { "persistentVolumeClaimSpec": {} } }), "requests.storage"),
        (json!({ "pod": { "persistentVolumeClaimSpec": claim } }), "dataSource"),
    ] {
        spec["size"] = json!(3);
        let refusal = accept(&spec).err().unwrap_or_default();
        assert!(refusal.contains(field), "{spec}: {refusal:?}");
    }
    let image = accept(&json!({ "size": 1, "version": "v3.5.26" })).unwrap().image.image;
    assert_eq!(image, "quay.io/coreos/etcd:v3.5.26");
}

#[test]
fn versions_move_by_patches_and_single_minors() {
    for (from, to, allowed) in [
        ("3.4.23", "3.4.16", true),
        ("3.4.16", "3.5.0", true),
        ("3.5.26", "3.6.1", true),
        ("3.5.25", "3.6.1", false),
        ("3.4.23", "3.6.1", false),
        ("3.5.26", "3.4.23", false),
        ("3.7.0", "4.0.0", false),
    ] {
        let spec = accept(&json!({ "size": 1 })).unwrap();
        let verdict = Etcd::check_upgrade(&spec, &from.parse().unwrap(), &to.parse().unwrap());
        assert_eq!(verdict.is_ok(), allowed, "{from} to {to}: {verdict:?}");
    }
}

#[test]
fn the_revision_is_pinned_because_a_new_one_would_restart_every_member() {
    let spec = json!({ "size": 3, "pod": { "antiAffinity": true, "labels": { "a": "b" } } });
    let member = Member { image: "etcd:v3.4.23".into(), ..Member::default() };
    // printf '{"image":"etcd:v3.4.23","pod":{"antiAffinity":true},"startCheck":true}' | sha256sum
    assert_eq!(Etcd::revision(&accept(&spec).unwrap(), &member), "6ddb9e06045f4ae1");
}

#[test]
fn a_panic_ends_with_its_cause_unless_the_user_wants_its_trace() {
    let tracebacks = |variables: Value| {
        let spec = accept(&json!({ "size": 3, "pod": { "etcdEnv": variables } })).unwrap();
        let pod = Etcd::pod(&spec, &Record::default(), &View::default(), &Member::default());
        let variables = pod.spec.unwrap().containers.remove(0).env.unwrap().into_iter();
        variables
            .filter(|variable| variable.name == "GOTRACEBACK")
            .filter_map(|variable| variable.value)
            .collect::<Vec<_>>()
    };
    assert_eq!(tracebacks(json!([])), ["none"]);
    assert_eq!(tracebacks(json!([{ "name": "GOTRACEBACK", "value": "all" }])), ["all"]);
}

#[test]
fn the_stamp_is_pinned_because_retained_volumes_outlive_releases() {
    let (name, claim) = Model::formed(1).claims.pop_first().unwrap();
    let mut stamp: Value =
        serde_json::from_str(&claim.metadata.annotations.as_ref().unwrap()[STAMP]).unwrap();
    for mark in ["mark", "databaseMark"] {
        assert!(stamp[mark]["time"].take().is_string());
    }
    let mark = json!({ "index": 1, "time": null });
    let expected = json!({
        "mark": mark, "databaseMark": mark,
        "member": name, "group": "members", "clusterID": "77", "founding": { "closedByDefault": "true", "quotaFollowsVolume": "true" }, "joined": true,
        "image": "quay.io/coreos/etcd:v3.4.16", "version": "3.4.16",
        "layout": "persistentVolumeClaimSpec=true peerSecret=false serverSecret=false ClusterDomain=",
    });
    assert_eq!(stamp, expected);
}

#[test]
fn a_status_in_the_etcd_operators_form_reads_as_an_empty_record() {
    let at = "2020-01-01T00:00:00Z";
    let status = json!({
        "phase": "Running", "size": 3, "currentVersion": "3.2.13", "targetVersion": "",
        "members": { "ready": ["db-bcdfghjklm"] },
        "conditions": [{ "type": "Available", "status": "True", "lastUpdateTime": at, "lastTransitionTime": at }],
    });
    assert_eq!(Etcd::record(&serde_json::from_value(status).unwrap()), Record::default());
}
