//! Tests the conversion of a StatefulSet that starts Vault as the Helm charts do.

use operator_core::import::Objects;
use serde_json::{Value, json};

use super::{Output, PASSWORD, convert, from};

const PLAIN: &str = r#"listener "tcp" { address = "[::]:8200", tls_disable = 1 }"#;
const RAFT: &str = r#"storage "raft" { path = "/vault/data" }"#;

/// The release `old`. `more` is further text for its command line, and `variables` are its own.
fn release(config: &str, more: &str, variables: Value) -> Objects {
    let labels = json!({ "app.kubernetes.io/instance": "old", "component": "server" });
    let script = format!(
        "cp /vault/config/a.hcl /tmp/a.hcl; docker-entrypoint.sh vault server -config=/tmp/a.hcl {more}"
    );
    let mounts = [("config", "/vault/config"), ("data", "/vault/data"), ("tls", "/tls")];
    let container = json!({
        "name": "vault", "image": "mirror:5000/vault:1.21.4", "command": ["sh", "-ec", script], "env": variables,
        "volumeMounts": mounts.map(|(name, path)| json!({ "name": name, "mountPath": path })),
    });
    let volumes = json!([{ "name": "config", "configMap": { "name": "old-config" } }, { "name": "tls", "secret": { "secretName": "certs" } }]);
    let claim = json!({ "metadata": { "name": "data" }, "spec": { "resources": { "requests": { "storage": "2Gi" } } } });
    let template = json!({ "metadata": { "labels": labels }, "spec": { "containers": [container], "volumes": volumes } });
    let set = json!({ "metadata": { "name": "old" }, "spec": {
        "replicas": 3, "serviceName": "old-internal", "selector": { "matchLabels": labels }, "template": template,
        "volumeClaimTemplates": [claim],
    }});
    let service = |name: &str, address: Option<&str>| {
        let ports = json!([{ "port": 8201 }, { "port": 80, "targetPort": 8200 }]);
        from(
            json!({ "metadata": { "name": name }, "spec": { "clusterIP": address, "selector": labels, "ports": ports } }),
        )
    };
    Objects {
        namespace: "shop".into(),
        sets: vec![from(set)],
        services: vec![service("old", None), service("old-internal", Some("None"))],
        config_maps: vec![from(
            json!({ "metadata": { "name": "old-config" }, "data": { "a.hcl": config } }),
        )],
        ..Objects::default()
    }
}

fn with_config(config: &str) -> Output {
    Output::of(&release(config, "", json!([])), &[])
}

#[test]
fn raft_is_joined_and_its_clients_are_moved_before_the_cut_over() {
    let output = with_config(&format!("ui = true\n{PLAIN}\n{RAFT}\ndisable_mlock = true"));
    output.assert_spec(json!({
        "/importFrom": { "address": "http://old-internal:8200", "keysSecret": "old-new-old-keys" },
        "/baseImage": "mirror:5000/vault", "/version": "1.21.4", "/nodes": 3, "/ui": true,
        "/storage/raft/size": "2Gi", "/TLS/alsoPlainHTTP": true, "/configMapName": null,
    }));
    output.assert_says(&[
        "=Following",
        "patch service old ",
        "ports/1/targetPort",
        "cutover",
        "=Imported",
        "--replicas=0",
        "old-0 old-1 old-2",
    ]);
    assert!(!output.text.contains("service old-internal"), "{}", output.text);
}

#[test]
fn a_service_that_raft_needs_moves_only_after_the_cut_over() {
    let output = with_config(&format!("{PLAIN}\n{RAFT}\ncluster_addr = \"https://old.shop:8201\""));
    output.assert_says(&["=Imported", "patch service old "]);
    assert_eq!(output.text.matches("patch service").count(), 1);
}

#[test]
fn file_storage_is_copied_from_a_claim_that_scaling_must_not_delete() {
    let mut objects = release(
        &format!("{PLAIN}\nstorage \"file\" {{ path = \"/vault/data/db\" }}"),
        "",
        json!([]),
    );
    let spec = objects.sets[0].spec.as_mut().unwrap();
    spec.persistent_volume_claim_retention_policy = Some(from(json!({ "whenScaled": "Delete" })));
    let output = Output::of(&objects, &[]);
    output.assert_spec(json!({ "/importFrom/file": { "claimName": "data-old-0", "path": "db" } }));
    output.assert_says(&[
        r#""whenScaled":"Retain""#,
        "=Checked",
        "--replicas=0",
        "patch service old ",
        "=Imported",
    ]);
}

#[test]
fn no_credential_of_the_server_is_printed() {
    let config = format!(
        r#"{RAFT} # was {PASSWORD}
        listener "tcp" {{ address = "[::]:8200", tls_cert_file = "/tls/tls.crt", tls_min_version = "tls13" }}
        seal "transit" {{ address = "TRANSIT_ADDR", token = "{PASSWORD}", key_name = "unseal" }}
        telemetry {{ circonus_api_token = "{PASSWORD}", usage_gauge_period = "5m" }}
        default_lease_ttl = "1h""#
    );
    let variables = json!([
        { "name": "TRANSIT_ADDR", "value": "https://kms:8200" },
        { "name": "HTTPS_PROXY", "value": format!("http://me:{PASSWORD}@proxy") },
        { "name": "VAULT_API_ADDR", "value": "x" },
    ]);
    let more = format!("-config /tls/more.hcl -other={PASSWORD}");
    let output = Output::of(&release(&config, &more, variables), &[]);
    output.assert_spec(json!({
        "/unseal/seal/config": { "address": "https://kms:8200", "token": "env://SEAL_TOKEN", "key_name": "unseal" },
        "/pod/env/0/valueFrom/secretKeyRef": { "name": "old-new-seal", "key": "token" },
        "/pod/env/2/valueFrom/secretKeyRef": { "name": "old-new-values", "key": "1-HTTPS_PROXY" },
        "/pod/env/3": null, "/pod/volumes": null, "/TLS/static/serverSecret": "old-new-tls",
    }));
    let expected = "listener \"tcp\" {\n  tls_min_version = \"tls13\"\n}\ntelemetry {\n  usage_gauge_period = \"5m\"\n}\ndefault_lease_ttl = \"1h\"\n";
    assert_eq!(output.config, expected);
    output.assert_says(&[
        "telemetry.circonus_api_token",
        "/tls/more.hcl",
        "-other",
        "vault-recovery-",
        r#""containers" 0 "env" 1 "value""#,
    ]);
}

#[test]
fn a_variable_that_refers_to_others_stays_in_the_pod_or_is_listed() {
    let variables = json!([
        { "name": "HOST_IP", "valueFrom": { "fieldRef": { "fieldPath": "status.hostIP" } } },
        { "name": "HTTP_PROXY", "value": "http://me:$(WORD)@$(HOST_IP)" },
        { "name": "HTTPS_PROXY", "value": format!("http://me:{PASSWORD}@$(HOST_IP)") },
    ]);
    let output = Output::of(&release(&format!("{PLAIN}\n{RAFT}"), "", variables.clone()), &[]);
    output.assert_spec(json!({ "/pod/env": [variables[0], variables[1]] }));
    output.assert_says(&["The variable HTTPS_PROXY"]);
}

#[test]
fn etcd_is_copied_with_its_certificates() {
    let storage = r#"storage "etcd" { address = "https://a:2379, https://b:2379", tls_ca_file = "/tls/ca.pem", username = "me" }"#;
    let output = with_config(&format!("{PLAIN}\n{storage}"));
    let etcd = json!({ "endpoints": ["https://a:2379", "https://b:2379"], "tlsSecret": "old-new-old-etcd" });
    output.assert_spec(json!({ "/importFrom/etcd": etcd }));
    output.assert_says(&[
        "settings: username",
        "--from-file=ca.crt=<(kubectl -n shop get secret certs",
    ]);
}

#[test]
fn what_cannot_be_moved_is_refused_with_its_cause() {
    for (config, more, cause) in [
        (r#"storage "consul" {}"#, "", "operator migrate"),
        (r#"storage "file" { path = "/elsewhere" }"#, "", "on no claim"),
        (RAFT, "-dev", "development mode"),
        ("", "", "no storage block"),
        ("storage {", "", "not valid HCL"),
    ] {
        let objects = release(&format!("{PLAIN}\n{config}"), more, json!([]));
        let error = convert(&objects, &[], "old", None).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let objects = release(&format!("{PLAIN}\n{RAFT}"), "", json!([]));
    for (source, name, cause) in [("odl", None, "It has old"), ("old", Some("old"), "collides")] {
        let error = convert(&objects, &[], source, name).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
