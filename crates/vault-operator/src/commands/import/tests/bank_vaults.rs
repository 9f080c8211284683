//! Tests the conversion of bank-vaults' resource.

use operator_core::import::Objects;
use serde_json::{Value, json};

use super::{Output, PASSWORD, from};

/// Converts a resource on Raft with TLS, whose spec also has the fields of `more`.
fn converted(more: Value) -> Output {
    let mut spec = json!({
        "size": 3, "image": "hashicorp/vault:1.21.4",
        "volumeClaimTemplates": [{ "metadata": { "name": "raft" }, "spec": { "resources": { "requests": { "storage": "1Gi" } } } }],
        "volumeMounts": [{ "name": "raft", "mountPath": "/vault/file" }],
        "config": {
            "storage": { "raft": { "path": "/vault/file" } },
            "listener": { "tcp": { "address": "0.0.0.0:8200", "tls_cert_file": "/vault/tls/server.crt" } },
            "cluster_addr": "https://${.Env.POD_NAME}:8201",
        },
    });
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let objects = Objects { namespace: "shop".into(), ..Objects::default() };
    Output::of(&objects, &[from(json!({ "metadata": { "name": "old" }, "spec": spec }))])
}

#[test]
fn the_keys_and_the_ca_are_taken_over() {
    let output = converted(
        json!({ "podAntiAffinity": "zone", "veleroEnabled": true, "istioEnabled": false }),
    );
    let apart = "/pod/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/0/labelSelector/matchLabels/vault_cluster";
    let tls = json!({ "secretName": "old-tls", "serverName": "old", "signerSecret": "old-tls" });
    output.assert_spec(json!({
        "/importFrom": { "address": "https://old-0:8200", "keysSecret": "old-unseal-keys", "tls": tls },
        "/baseImage": null, "/configuration": null, apart: "old-new",
    }));
    output.assert_says(&["no counterpart: veleroEnabled.", "old-configurer", "--cascade=orphan"]);
    assert!(!output.text.contains("Store a"), "{}", output.text);

    let elsewhere = json!({ "unsealConfig": { "kubernetes": { "secretNamespace": "keys" } } });
    converted(elsewhere).assert_says(&["kubectl -n keys get secret old-unseal-keys"]);
    let in_hsm = json!({ "image": "vault:1.9.3", "unsealConfig": { "hsm": { "pin": PASSWORD } } });
    converted(in_hsm)
        .assert_says(&["Upgrade the old Vault", "Store a root token and the unseal keys"]);
}

#[test]
fn a_file_of_credentials_is_mounted_as_before() {
    let credentials = json!({ "env": "GOOGLE_APPLICATION_CREDENTIALS", "path": "/etc/gcp/key.json", "secretName": "gcp" });
    converted(json!({ "credentialsConfig": credentials })).assert_spec(json!({
        "/pod/env": [{ "name": "GOOGLE_APPLICATION_CREDENTIALS", "value": "/etc/gcp/key.json" }],
        "/pod/volumeMounts": [{ "name": "credentials", "mountPath": "/etc/gcp/key.json", "subPath": "key.json" }],
    }));
}

#[test]
fn credentials_come_from_secrets_and_a_write_is_carried_whole_or_not_at_all() {
    let connection = |name: &str, password: &str| json!({ "name": name, "username": "${ env `USER` }", "password": password });
    let mut rotated = connection("rotated", PASSWORD);
    rotated["rotate"] = true.into();
    let connections = [
        connection("plain", PASSWORD),
        connection("secret", "${ .Env.STORED }"),
        connection("variable", "${env `WORD`}"),
        connection("file", "${ file `/word` }"),
        rotated,
    ];
    let stored = json!({ "name": "db", "key": "word" });
    let output = converted(json!({
        "envsConfig": [
            { "name": "USER", "value": "app" },
            { "name": "WORD", "value": PASSWORD },
            { "name": "STORED", "valueFrom": { "secretKeyRef": stored } },
        ],
        "externalConfig": {
            "secrets": [
                { "type": "database", "local": true, "configuration": { "config": connections } },
                { "type": "kv", "configuration": { "data": [{ "name": "a", "data": { "b": PASSWORD } }] } },
            ],
            "startupSecrets": [{ "path": "secret/a", "data": { "b": PASSWORD } }],
        },
    }));
    let write = |name: &str, source: Value| json!({ "path": format!("config/{name}"), "data": { "username": "app" }, "dataFrom": { "password": source } });
    let copied = |key: &str| json!({ "name": "old-new-values", "key": key });
    let writes = [
        write("plain", copied("1-password")),
        write("secret", stored),
        write("variable", copied("2-password")),
    ];
    output.assert_spec(json!({ "/configuration/secretEngines/0/writes": writes, "/configuration/secretEngines/1/writes": null }));
    output.assert_says(&[
        "secrets[0].configuration.config[3], externalConfig.secrets[0].local.",
        "secrets[0].configuration.config[4], externalConfig.secrets[1].configuration.data[0].",
        "startupSecrets",
        r#"{{index . "spec" "externalConfig" "secrets" 0 "configuration" "config" 0 "password"}}"#,
        r#"{{index . "spec" "envsConfig" 1 "value"}}"#,
    ]);
}

#[test]
fn each_kind_of_auth_method_gets_its_own_paths() {
    let output = converted(json!({ "externalConfig": {
        "auth": [
            { "type": "kubernetes", "options": { "max_lease_ttl": "1h" }, "roles": [{ "name": "app" }] },
            { "type": "ldap", "config": { "url": "ldap://a" }, "groups": { "Site Admins": { "policies": "ops" } } },
            { "type": "userpass", "users": [{ "username": "ann", "password": PASSWORD }] },
            { "type": "github", "map": { "teams": { "dev": "ops" } } },
            { "type": "aws", "config": { "region": "eu", "aws-identity-integration": { "iam_alias": "role_id" } },
              "crossaccountrole": [{ "sts_account": 123, "sts_role": "arn" }] },
            { "type": "token", "roles": [{ "name": "ci" }], "colour": "red" },
        ],
        "policies": [{ "name": "own", "rules": "{{identity.entity.aliases.${ accessor `kubernetes/` }.name}}" }],
        "groups": [{ "name": "ops", "type": "external", "policies": ["own"] }],
        "group-aliases": [{ "name": "Ops", "mountpath": "ldap/", "group": "ops" }, { "name": "a", "mountpath": "b", "group": "c" }],
        "audit": [{ "type": "file", "options": { "file_path": "/vault/logs/audit.log" } }],
    }}));
    let mounts = output.spec["configuration"]["auth"].as_array().unwrap().iter();
    let writes = mounts.flat_map(|mount| mount["writes"].as_array().unwrap());
    let paths: Vec<_> = writes.map(|write| write["path"].as_str().unwrap()).collect();
    let expected = "config,role/app,config,groups/Site Admins,users/ann,map/teams/dev,config/client,config/identity,config/sts/123,roles/ci";
    assert_eq!(paths.join(","), expected);
    output.assert_spec(json!({
        "/configuration/auth/0/tune": { "max_lease_ttl": "1h" },
        "/configuration/policies/0/rules": "{{identity.entity.aliases.__accessor__kubernetes.name}}",
        "/configuration/groups/0/alias": { "name": "Ops", "auth": "ldap" },
        "/pod/volumeMounts/0/mountPath": "/vault/logs",
    }));
    output.assert_says(&["externalConfig.auth[5].colour, externalConfig.group-aliases[1]."]);
}
