//! Tests the `import` command on a plain StatefulSet and on the CoreOS operator's resource. What Bitnami's chart renders
//! is not part of this repository, so the soak part `move-printed` covers it.

use operator_core::Key;
use operator_core::import::{Objects, Proposal};
use serde_json::{Value, json};

use super::convert::convert;
use crate::frontend::FrontEnd;
use crate::model::Record;
use crate::model::etcd::Etcd;
use crate::tests::simulation::flags;

/// The namespace of the example's StatefulSet, after a change to its container.
fn plain(change: impl FnOnce(&mut Value)) -> Objects {
    let example = include_str!("../../../../../../docs/examples/db-inspector/plain-etcd.yaml");
    let (service, set) = example.split_once("\n---\n").unwrap();
    let mut set: Value = serde_saphyr::from_str(set).unwrap();
    change(&mut set["spec"]["template"]["spec"]["containers"][0]);
    let (services, sets) = (
        vec![serde_saphyr::from_str(service).unwrap()],
        vec![serde_json::from_value(set).unwrap()],
    );
    Objects { namespace: "ns".into(), services, sets, ..Objects::default() }
}

fn with_flags(flags: &[&str]) -> Objects {
    plain(|container| container["args"] = json!(flags))
}

fn coreos(spec: &Value) -> Objects {
    let resource = json!({ "metadata": { "name": "old" }, "spec": spec });
    Objects {
        namespace: "ns".into(),
        resources: vec![serde_json::from_value(resource).unwrap()],
        ..Objects::default()
    }
}

/// The proposal, whose spec the operator must accept.
fn accepted(objects: &Objects, source: &str) -> Proposal {
    let proposal = convert(objects, source, None).unwrap();
    Etcd::accept(&Key::new("ns", "db"), &proposal.manifest["spec"], &Record::default(), &flags())
        .unwrap();
    proposal
}

#[test]
fn flags_that_tune_etcd_are_carried_and_the_others_named() {
    let objects = with_flags(&[
        "--quota-backend-bytes",
        "4000",
        "-snapshot-count=7",
        "--discovery=https://u:hunter2@example.com",
    ]);
    let proposal = accepted(&objects, "statefulset/old-etcd");
    let variables = json!([{ "name": "ETCD_QUOTA_BACKEND_BYTES", "value": "4000" }, { "name": "ETCD_SNAPSHOT_COUNT", "value": "7" }]);
    let expected = json!({
        "size": 1, "version": "3.4.23", "importFrom": { "endpoints": ["http://old-etcd:2379"] },
        "pod": { "etcdEnv": variables, "resources": { "requests": { "cpu": "100m" } } },
    });
    assert_eq!(
        (&proposal.manifest["metadata"]["name"], &proposal.manifest["spec"]),
        (&json!("old"), &expected)
    );
    let text = proposal.to_string();
    assert!(text.contains("left out: discovery") && !text.contains("hunter2"), "{text}");
}

#[test]
fn the_coreos_operators_spec_is_carried_under_a_new_name() {
    let term = |name| json!({ "labelSelector": { "matchExpressions": [{ "key": "etcd_cluster", "operator": "In", "values": [name] }] }, "topologyKey": "zone" });
    let affinity = |name| json!({ "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [term(name)] } });
    let tls = json!({ "static": { "member": { "peerSecret": "a", "serverSecret": "b" }, "operatorSecret": "c" } });
    let pod = json!({ "affinity": affinity("old"), "busyboxImage": "busybox", "etcdEnv": [{ "name": "PASSWORD", "value": "hunter2" }] });
    let proposal = accepted(
        &coreos(
            &json!({ "size": 3, "version": "v3.4.13", "paused": true, "pod": pod, "TLS": tls }),
        ),
        "old",
    );
    let spec = &proposal.manifest["spec"];
    assert_eq!(spec["pod"], json!({ "affinity": affinity("old-new"), "etcdEnv": [] }));
    assert_eq!(spec["importFrom"]["endpoints"], json!(["https://old-client.ns.svc:2379"]));
    assert_eq!(
        (&spec["TLS"]["static"]["member"]["peerSecret"], &spec["paused"]),
        (&json!("old-new-peer-tls"), &Value::Null)
    );
    let text = proposal.to_string();
    assert!(
        ["pod.busyboxImage", "*.old-new.ns.svc", "patch etcd old "]
            .iter()
            .all(|words| text.contains(words)),
        "{text}"
    );
}

#[test]
fn what_cannot_be_moved_live_is_refused_with_the_cause() {
    let cases = [
        (coreos(&json!({ "size": 3 })), "old", "3.2.13 is past its end of life"),
        (with_flags(&["--peer-auto-tls"]), "old-etcd", "signs its own certificates"),
        (Objects { services: Vec::new(), ..with_flags(&[]) }, "old-etcd", "no headless Service"),
        (
            plain(|container| container["command"] = json!(["redis-server"])),
            "old-etcd",
            "starts etcd",
        ),
        (with_flags(&[]), "other", "has no StatefulSet or EtcdCluster other"),
    ];
    for (objects, source, words) in cases {
        let refusal = convert(&objects, source, None).err().unwrap().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}
