//! `Vault` resources of bank-vaults. Its operator is not run, since the pods that it makes need its own images. The
//! objects here have the names, labels and layout that it gives them.

use anyhow::{Context, Result, ensure};
use e2e_harness::{Guide, Namespace, Printed, Reader, documents, eventually, samples};
use serde_json::{Value, json};

use super::old::{NEW, Old, PAGE};
use crate::{VERSION, Vault, install};

const GROUP: &str = "vault.banzaicloud.com";
const PASSWORD: &str = "anns-password";

/// Defines the kind. Its real singular is `vault`, which would change what `kubectl get vault` means for other tests.
async fn define_kind(ns: &Namespace) -> Result<()> {
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("vaults.{GROUP}") },
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": { "kind": "Vault", "plural": "vaults", "singular": "bankvault" },
            "versions": [{ "name": "v1alpha1", "served": true, "storage": true, "schema": schema }],
        },
    });
    eventually("the definition", async || ns.apply(&definition).await).await?;
    ns.dynamic(&format!("{GROUP}/v1alpha1"), "Vault").await.map(drop)
}

async fn printed(reader: &Reader<'_>) -> Result<Printed> {
    let file = format!("{NEW}.yaml");
    let printed =
        Printed::by(reader, &format!("vault-operator import vault --name {NEW}"), &file).await?;
    println!("{}{}", reader.types(&format!("cat {file}")).await?, printed.text);
    Ok(printed)
}

fn resource_spec() -> Value {
    let listener = json!({ "address": "0.0.0.0:8200", "tls_cert_file": "/vault/tls/server.crt", "tls_key_file": "/vault/tls/server.key" });
    let claim = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "200Mi" } } });
    json!({
        "size": 3,
        "image": format!("hashicorp/vault:{VERSION}"),
        "serviceAccount": "default",
        "volumeClaimTemplates": [{ "metadata": { "name": "vault-raft" }, "spec": claim }],
        "volumeMounts": [{ "name": "vault-raft", "mountPath": "/vault/file" }],
        "config": {
            "storage": { "raft": { "path": "/vault/file" } },
            "listener": { "tcp": listener },
            "cluster_addr": "https://${.Env.POD_NAME}:8201",
            "disable_mlock": true,
            "max_lease_ttl": "1000h",
        },
        "externalConfig": {
            "auth": [
                { "type": "kubernetes", "roles": [{ "name": "app", "bound_service_account_names": "default", "bound_service_account_namespaces": "*", "policies": "app" }] },
                { "type": "userpass", "users": [{ "username": "ann", "password": PASSWORD }] },
            ],
            "secrets": [{ "type": "pki", "configuration": { "root/generate": [{ "name": "internal", "common_name": "root" }] } }],
            "groups": [{ "name": "Admins", "type": "external", "policies": ["app"] }],
            "group-aliases": [{ "name": "ops", "mountpath": "kubernetes", "group": "Admins" }],
        },
    })
}

/// Applies the resource `vault` and what its operator would make of it, and returns the CA.
async fn start(reader: &Reader<'_>) -> Result<String> {
    let ns = reader.ns;
    define_kind(ns).await?;
    let spec = resource_spec();
    let api_version = format!("{GROUP}/v1alpha1");
    ns.apply(json!({ "apiVersion": api_version, "kind": "Vault", "metadata": { "name": "vault" }, "spec": spec })).await?;
    let uid = reader
        .types(&format!("kubectl get vaults.{GROUP}/vault -o jsonpath={{.metadata.uid}}"))
        .await?;
    let owner = json!([{ "apiVersion": api_version, "kind": "Vault", "name": "vault", "uid": uid, "controller": true }]);
    let labels = json!({ "app.kubernetes.io/name": "vault", "vault_cr": "vault" });
    let object = |api_version: &str, kind: &str, name: &str, spec: Value| {
        let metadata = json!({ "name": name, "labels": labels, "ownerReferences": owner });
        json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec })
    };

    // Its operator makes RSA keys in PKCS #1, and a CA that lasts a year.
    let names = ["vault", &format!("vault.{}", ns.name()), "vault-0", "vault-1", "vault-2"]
        .map(|name| format!("DNS:{name}"));
    let certificates = format!(
        "for key in ca server; do openssl genrsa -traditional -out $key.key 2048; done
        openssl req -x509 -key ca.key -subj /CN=root -days 365 -addext keyUsage=keyCertSign,digitalSignature -out ca.crt
        openssl req -x509 -key server.key -subj /CN=vault -days 365 -CA ca.crt -CAkey ca.key -out server.crt \
          -addext basicConstraints=CA:FALSE -addext subjectAltName={}
        kubectl create secret generic vault-tls --from-file={{ca,server}}.{{crt,key}} >&2
        cat ca.crt",
        names.join(",")
    );
    let ca = reader.types(&certificates).await?;

    let ports =
        json!([{ "name": "api-port", "port": 8200 }, { "name": "cluster-port", "port": 8201 }]);
    ns.apply(object("v1", "Service", "vault", json!({ "selector": labels, "ports": ports })))
        .await?;
    for pod in ["vault-0", "vault-1", "vault-2"] {
        let mut selector = labels.clone();
        selector["statefulset.kubernetes.io/pod-name"] = pod.into();
        let spec =
            json!({ "selector": selector, "ports": ports, "publishNotReadyAddresses": true });
        ns.apply(object("v1", "Service", pod, spec)).await?;
    }
    let variables = json!([
        { "name": "POD_NAME", "valueFrom": { "fieldRef": { "fieldPath": "metadata.name" } } },
        { "name": "VAULT_API_ADDR", "value": "https://$(POD_NAME):8200" },
        { "name": "CONFIG", "value": spec["config"].to_string().replace("${.Env.POD_NAME}", "$(POD_NAME)") },
    ]);
    let server = json!({
        "name": "vault",
        "image": spec["image"],
        "command": ["sh", "-c", r#"echo "$CONFIG" >/vault/file/vault.json; exec vault server -config=/vault/file/vault.json"#],
        "env": variables,
        "volumeMounts": [spec["volumeMounts"][0], { "name": "vault-tls", "mountPath": "/vault/tls" }],
        "readinessProbe": { "httpGet": { "scheme": "HTTPS", "port": 8200, "path": "/v1/sys/health?standbyok=true" }, "periodSeconds": 5, "failureThreshold": 2, "timeoutSeconds": 5 },
    });
    let volumes = json!([{ "name": "vault-tls", "secret": { "secretName": "vault-tls" } }]);
    let pod = json!({ "containers": [server], "volumes": volumes, "securityContext": { "runAsUser": 100, "fsGroup": 1000 } });
    let workload = |replicas: u32, pod: Value| json!({ "replicas": replicas, "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels }, "spec": pod } });
    let mut set = workload(3, pod);
    set["volumeClaimTemplates"] = spec["volumeClaimTemplates"].clone();
    ns.apply(object("apps/v1", "StatefulSet", "vault", set)).await?;
    let configurer =
        workload(0, json!({ "containers": [{ "name": "bank-vaults", "image": "unused" }] }));
    ns.apply(object("apps/v1", "Deployment", "vault-configurer", configurer)).await?;
    Ok(ca)
}

/// Moves three pods on Raft. Their clients keep the CA, and the operator takes over what `externalConfig` declares.
pub async fn from_bank_vaults(reader: &Reader<'_>, guide: Guide) -> Result<()> {
    reader.ns.enforce("baseline").await?;
    Vault::named(reader.ns, NEW).allow_token_reviews().await?;
    let ca = start(reader).await?;
    let old = Old::initialise(reader, "vault", Some(ca), 3, "https://vault-0:8200").await?;
    let keys = old
        .keys
        .iter()
        .enumerate()
        .map(|(number, key)| format!(" --from-literal=vault-unseal-{number}={key}"));
    let keys: String = keys.collect();
    reader
        .types(&format!(
            "kubectl create secret generic vault-unseal-keys --from-literal=vault-root={}{keys}",
            old.root_token
        ))
        .await?;
    old.fill().await?;
    old.request("PUT", "sys/mounts/pki", json!({ "type": "pki" })).await?;
    old.request(
        "PUT",
        "pki/root/generate/internal",
        json!({ "common_name": "root", "key_type": "ec" }),
    )
    .await?;
    let group =
        old.request("PUT", "identity/group/name/Admins", json!({ "type": "external" })).await?;

    // The page sends the reader to the printed step for the credentials, whose command differs for each resource.
    let printed = printed(reader).await?;
    ensure!(
        !reader.types(&format!("cat {NEW}.yaml")).await?.contains(PASSWORD)
            && !printed.text.contains(PASSWORD)
    );
    reader.types(&printed.commands("Copy the credentials")?).await?;
    let mut steps: Vec<_> = match guide {
        Guide::Page => {
            let blocks = [
                "import vault ",
                "vaultservice/main --for=jsonpath='{.status.import.phase}'=Following",
                "patch service vault ",
                "statefulset/vault --replicas=0",
                "--cascade=orphan\nkubectl delete statefulset/vault",
            ];
            blocks.iter().map(|words| reader.commands(PAGE, words)).collect::<Result<_>>()?
        }
        Guide::Printed => {
            let steps = [
                "Stop bank-vaults",
                "Save the manifest",
                "Point the clients",
                "Cut over",
                "Once you are satisfied",
            ];
            steps.iter().map(|words| printed.commands(words)).collect::<Result<_>>()?
        }
    };
    let clean_up = steps.pop().unwrap_or_default();
    old.moves_by(&steps, &clean_up).await?.reports("Configured", "Applied").await?;

    old.request("PUT", "auth/userpass/login/ann", json!({ "password": PASSWORD })).await?;
    let issuers = old.request("GET", "pki/issuers?list=true", Value::Null).await?;
    ensure!(issuers["data"]["keys"].as_array().map(Vec::len) == Some(1), "{issuers}");
    let now = old.request("GET", "identity/group/name/Admins", Value::Null).await?["data"].take();
    ensure!(
        now["id"] == group["data"]["id"]
            && now["name"] == "Admins"
            && now["alias"]["name"] == "ops",
        "{now}"
    );
    old.clear("service/vault service/vault-{0,1,2} secret/vault-{tls,unseal-keys}").await
}

/// Runs `import` on each sample. A new Vault must then accept the configuration, unless that needs a plugin's program.
pub async fn samples_in_use(ns: &Namespace) -> Result<()> {
    let files = samples("in-use/BankVaultsVault")?;
    ensure!(!files.is_empty(), "DECKHAND_SAMPLES must name the folder with the samples");
    install(ns).await?;
    define_kind(ns).await?;
    let reader = Reader::new(ns).await?;
    let vault = Vault::start(ns, "fresh", 1).await?;
    for file in files {
        let mut sample = documents(&file)?.pop().context("the file is empty")?;
        sample["metadata"] = json!({ "name": "vault" });
        // A sample from a Helm template has its braces escaped, which Helm would undo.
        let rendered = sample.to_string().replace(r#"{{ \"{{\" }}"#, "{{");
        ns.apply(rendered.replace(r#"{{ \"}}\" }}"#, "}}")).await?;
        let printed = printed(&reader).await.with_context(|| file.display().to_string())?;
        // That word stands for each credential in the samples.
        ensure!(!format!("{}{}", printed.manifest, printed.text).contains("REPLACED"));
        let spec = &printed.manifest["spec"];
        ensure!(
            spec["importFrom"]["file"]["claimName"]
                == sample["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"]
        );
        for (theirs, ours) in [
            ("policies", "policies"),
            ("auth", "auth"),
            ("groups", "groups"),
            ("plugins", "plugins"),
        ] {
            let count = |list: &Value| list.as_array().map(Vec::len);
            ensure!(
                count(&sample["spec"]["externalConfig"][theirs])
                    == count(&spec["configuration"][ours]),
                "{theirs} differ"
            );
        }
        if let Ok(copy) = printed.commands("Copy the credentials") {
            reader.types(&format!("{copy}\nkubectl delete secret {NEW}-values")).await?;
        }
        if spec["configuration"]["plugins"].is_null() {
            vault.patch(json!({ "configuration": null })).await?;
            vault.patch(json!({ "configuration": spec["configuration"] })).await?;
            vault.reports("Configured", "Applied").await?;
        }
        reader.types(&format!("kubectl delete vaults.{GROUP}/vault")).await?;
    }
    Ok(())
}
