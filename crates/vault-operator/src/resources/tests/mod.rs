//! Tests how the user's settings reach the children. The crate's snapshots pin whole objects.

use serde_json::{Value, json};

use super::*;
use crate::frontend;
use crate::tests::fixtures::{Cluster, from, resource};

fn workload(pod: Value) -> Workload {
    let mut cluster = Cluster::new();
    cluster.vault.spec.pod = from(pod);
    cluster.workload()
}

#[test]
fn the_revision_is_pinned_because_a_new_one_would_restart_every_vault() {
    let pod = json!({ "labels": { "team": "a" }, "resources": { "limits": { "memory": "1Gi" } } });
    let mut workload = workload(pod);
    for name in [
        &mut workload.config_copy,
        &mut workload.tls.server_secret,
        &mut workload.tls.client_secret,
    ] {
        name.clear();
    }
    assert_eq!(workload.revision(), "8821ea212096a8d2");
}

#[test]
fn every_setting_of_the_pod_arrives_and_changes_the_revision() {
    let term = json!({ "topologyKey": "rack" });
    let affinity =
        json!({ "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [term] } });
    for (field, value, place) in [
        ("resources", json!({ "limits": { "cpu": "1" } }), "/spec/containers/0"),
        ("env", json!([{ "name": "HOME", "value": "/x" }]), "/spec/containers/0"),
        ("envFrom", json!([{ "secretRef": { "name": "a" } }]), "/spec/containers/0"),
        ("volumeMounts", json!([{ "name": "vault-tmp", "mountPath": "/a" }]), "/spec/containers/0"),
        ("volumes", json!([{ "name": "a", "configMap": { "name": "a" } }]), "/spec"),
        ("volumes", json!([{ "name": "a", "csi": { "driver": "a" } }]), "/spec"),
        ("startupProbe", json!({ "failureThreshold": 7 }), "/spec/containers/0"),
        (
            "livenessProbe",
            json!({ "initialDelaySeconds": 7, "timeoutSeconds": 7 }),
            "/spec/containers/0",
        ),
        ("readinessProbe", json!({ "periodSeconds": 7 }), "/spec/containers/0"),
        ("terminationGracePeriodSeconds", json!(7), "/spec"),
        ("labels", json!({ "a": "b" }), "/metadata"),
        ("annotations", json!({ "a": "b" }), "/metadata"),
        ("nodeSelector", json!({ "a": "b" }), "/spec"),
        ("tolerations", json!([{ "key": "a" }]), "/spec"),
        ("affinity", affinity, "/spec"),
        ("securityContext", json!({ "runAsUser": 7 }), "/spec"),
        (
            "topologySpreadConstraints",
            json!([{ "topologyKey": "a", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule" }]),
            "/spec",
        ),
        ("priorityClassName", json!("a"), "/spec"),
        ("serviceAccountName", json!("a"), "/spec"),
        ("imagePullSecrets", json!([{ "name": "a" }]), "/spec"),
    ] {
        let changed = workload(json!({ field: value }));
        let template = json!(changed.stateful_set().spec.unwrap().template);
        let built = &template.pointer(place).unwrap()[field];
        let arrived = match &value {
            Value::Array(items) => built.as_array().unwrap().contains(&items[0]),
            Value::Object(fields) => fields.iter().all(|(name, value)| built[name] == *value),
            _ => *built == value,
        };
        assert!(arrived, "{field}: {built}");
        assert_ne!(changed.revision(), workload(json!({})).revision(), "{field}");
    }
}

#[test]
fn a_vault_that_registers_with_kubernetes_is_told_its_pod() {
    let mut cluster = Cluster::new();
    cluster.seen.user_config = Some("service_registration \"kubernetes\" {}".into());
    let own = json!({ "name": "VAULT_K8S_NAMESPACE", "value": "mine" });
    for (pod, expected) in [
        (json!({}), 0),
        (json!({ "serviceAccountName": "vault" }), 2),
        (json!({ "env": [own] }), 2),
    ] {
        cluster.vault.spec.pod = from(pod);
        let workload = cluster.workload();
        assert_eq!(json!(workload.template()).to_string().matches("VAULT_K8S_").count(), expected);
        assert_eq!(workload.config.text.contains("service_registration"), expected > 0);
    }
}

#[test]
fn the_ui_and_the_plugin_directory_are_set_once_or_refused() {
    let mut cluster = Cluster::new();
    cluster.vault.spec.ui = Some(true);
    cluster.vault.spec.pod = from(json!({ "plugins": [] }));
    for own in ["", "ui = false", "ui = true\nplugin_directory = \"/vault/plugins/\""] {
        cluster.seen.user_config = Some(own.into());
        let text = cluster.workload().config.text;
        let found =
            text.lines().filter(|line| line.starts_with("ui") || line.starts_with("plugin_"));
        assert_eq!(Vec::from_iter(found), ["ui = true", "plugin_directory = \"/vault/plugins\""]);
    }
    cluster.seen.user_config = Some("plugin_directory = \"/mine\"".into());
    assert_eq!(cluster.next(), "InvalidConfig");
}

#[test]
fn only_the_image_that_needs_a_capability_gets_one() {
    let added = |version: &str| {
        let mut workload = workload(json!({}));
        workload.release.image = format!("hashicorp/vault:{version}");
        json!(workload.template())["spec"]["containers"][0]["securityContext"]["capabilities"]["add"]
            .take()
    };
    assert_eq!([added("2.0.1"), added("2.0.10")], [json!(["IPC_LOCK"]), Value::Null]);
}

#[test]
fn the_network_policy_always_admits_our_own_and_never_everybody() {
    let rules = |wanted: Value| {
        let policy = network_policy(
            &frontend::spec(&resource(json!({ "networkPolicy": wanted }))),
            "deckhand",
        );
        json!(policy)["spec"]["ingress"].as_array().cloned().unwrap_or_default()
    };
    assert!(rules(json!({})).is_empty());
    let closed = rules(json!({ "enabled": true, "clients": [] }));
    assert!(closed.len() == 3 && closed[0].to_string().contains("deckhand"), "{closed:?}");
    let open = rules(json!({ "enabled": true, "metrics": [{ "namespaceSelector": {} }] }));
    assert_eq!(open[2]["from"], json!([{ "podSelector": {} }]));
    assert_eq!(
        (&open[3]["from"], &open[3]["ports"][0]["port"]),
        (&json!([{ "namespaceSelector": {} }]), &json!(9102))
    );
}
