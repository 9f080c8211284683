//! Releases of vault-helm and openbao-helm, which are not part of this repository.

use anyhow::{Context, Result, ensure};
use e2e_harness::{Guide, Namespace, Printed, Reader, peers};
use serde_json::{Value, json};

use super::old::{NEW, Old, PAGE};
use crate::{VERSION, install};

/// The variables that name the charts' folders.
const VAULT_HELM: &str = "DECKHAND_VAULT_HELM";
const OPENBAO_HELM: &str = "DECKHAND_OPENBAO_HELM";
const PASSWORD: &str = "the-charts-password";

/// Where a release keeps its data.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    /// Three pods, with a volume for the audit log.
    Raft,
    /// One pod, which is the chart's default.
    File,
}

async fn printed(reader: &Reader<'_>) -> Result<Printed> {
    Printed::by(reader, &format!("vault-operator import old --name {NEW}"), &format!("{NEW}.yaml"))
        .await
}

fn on_raft() -> Value {
    json!({ "server": { "ha": { "enabled": true, "raft": { "enabled": true } } } })
}

/// Moves the release `old` of vault-helm, which serves plain HTTP.
pub async fn from_chart(reader: &Reader<'_>, guide: Guide, storage: Storage) -> Result<()> {
    let is_raft = storage == Storage::Raft;
    reader.ns.enforce("baseline").await?;
    reader.ns.remove_afterwards("clusterrolebinding/old-vault-server-binding");
    // The cluster has no image of the injector. The default probe starts the `vault` program, which is costly.
    let values = json!({ "injector": { "enabled": false }, "server": {
        "image": { "tag": VERSION },
        // The default needs a node for each pod, and other tests may have filled one of the three.
        "affinity": "",
        "dataStorage": { "size": "200Mi" },
        "auditStorage": { "enabled": is_raft, "size": "200Mi" },
        "readinessProbe": { "path": "/v1/sys/health?standbyok=true" },
    }});
    let values = if is_raft { vec![values, on_raft()] } else { vec![values] };
    peers::install(reader, "old", VAULT_HELM, &values).await?;
    // The official entrypoint runs `vault server` as it is given. That of the test image adds the folder /vault/config,
    // so Vault would read the chart's listener twice.
    let direct =
        "template=$(kubectl get statefulset old-vault -o json | jq '{spec: {template: .spec.template}}')
        kubectl patch statefulset old-vault --type=merge -p \"${template/\\/usr\\/local\\/bin\\/docker-entrypoint.sh/exec}\"
        kubectl wait statefulset/old-vault --for=jsonpath={.status.observedGeneration}=2
        kubectl delete pods -l app.kubernetes.io/instance=old --grace-period=1";
    reader.types(direct).await?;
    let leader = "http://old-vault-0.old-vault-internal:8200";
    let old =
        Old::initialise(reader, "old-vault", None, if is_raft { 3 } else { 1 }, leader).await?;
    old.fill().await?;
    if is_raft {
        let device =
            json!({ "type": "file", "options": { "file_path": "/vault/audit/audit.log" } });
        old.request("PUT", "sys/audit/file", device).await?;
    }

    let mut steps = match guide {
        Guide::Page => {
            reader.follow(PAGE, "vault-operator import old ").await?;
            let own: &[&str] = match storage {
                Storage::Raft => &[
                    "vaultservice/main --for=jsonpath='{.status.import.phase}'=Following",
                    "for service in",
                    "statefulset/old-vault --replicas=0",
                ],
                Storage::File => &[
                    "vaultservice/main --for=jsonpath='{.status.import.phase}'=Checked",
                    "pod/old-vault-0 --for=delete",
                ],
            };
            let blocks = ["old-vault-server-binding", "Root token"].iter().chain(own);
            blocks.map(|words| reader.commands(PAGE, words)).collect::<Result<Vec<_>>>()?
        }
        Guide::Printed => {
            let printed = printed(reader).await?;
            println!("{}{}", reader.types(&format!("cat {NEW}.yaml")).await?, printed.text);
            let all = [
                "Keep Helm",
                "Store a root token",
                "Save the manifest",
                "Point the clients",
                "Cut over",
            ];
            let steps = all.iter().filter(|words| is_raft || !words.starts_with("Point"));
            steps.map(|words| printed.commands(words)).collect::<Result<_>>()?
        }
    };
    let typed = format!("{}\n{}\n", old.root_token, old.keys.join("\n"));
    reader.types(&format!("{}\n{{ {}\n}} <<END\n{typed}\nEND", steps[0], steps[1])).await?;
    steps.drain(..2);
    let upgrade = reader.commands(PAGE, "server.enabled=false")?;
    let upgrade = upgrade.replace("hashicorp/vault", &format!(r#""${VAULT_HELM}""#));
    old.moves_by(&steps, &format!("{upgrade}\nhelm uninstall old --wait --timeout=5m")).await?;
    let services = "service/old-vault service/old-vault-active service/old-vault-standby";
    old.clear(&format!(
        "{services} serviceaccount/old-vault clusterrolebinding/old-vault-server-binding"
    ))
    .await
}

/// A chart, its values, what the spec must hold at some paths, and a part of what is printed.
type Case = (&'static str, Vec<Value>, Value, &'static str);

/// A release as a platform team would run it: with TLS, a cloud's seal, a NetworkPolicy and a sidecar.
fn in_production() -> Case {
    let config = format!(
        r#"ui = true
        listener "tcp" {{
          address = "[::]:8200"
          tls_cert_file = "/vault/userconfig/certs/tls.crt"
          tls_key_file = "/vault/userconfig/certs/tls.key"
          tls_min_version = "tls13"
        }}
        storage "raft" {{
          path = "/vault/data"
          retry_join {{ leader_api_addr = "https://old-vault-0.old-vault-internal:8200" }}
        }}
        seal "awskms" {{
          kms_key_id = "alias/unseal"
          secret_key = "{PASSWORD}"
        }}
        service_registration "kubernetes" {{}}"#
    );
    let values = json!({ "global": { "tlsDisable": false }, "server": {
        "ha": { "replicas": 5, "raft": { "setNodeId": true, "config": config } },
        "extraVolumes": [{ "type": "secret", "name": "certs" }],
        "extraEnvironmentVars": { "AWS_REGION": "eu-west-1", "VAULT_LICENSE": PASSWORD },
        "extraSecretEnvironmentVars": [{ "envName": "AWS_ACCESS_KEY_ID", "secretName": "aws", "secretKey": "id" }],
        "extraContainers": [{ "name": "shipper", "image": "shipper", "args": ["-p", PASSWORD] }],
        "resources": { "limits": { "memory": "1Gi" } },
        "dataStorage": { "size": "20Gi", "storageClass": "fast" },
        "auditStorage": { "enabled": true },
        "networkPolicy": { "enabled": true },
        "nodeSelector": { "disk": "fast" },
    }});
    let expected = json!({
        "/nodes": 5,
        "/importFrom/address": "https://old-vault-internal:8200",
        "/TLS": { "static": { "serverSecret": "main-tls" } },
        "/unseal/seal": { "type": "awskms", "config": { "kms_key_id": "alias/unseal", "secret_key": "env://SEAL_SECRET_KEY" } },
        "/storage/raft": { "size": "20Gi", "storageClassName": "fast" },
        "/storage/audit/mountPath": "/vault/audit",
        "/pod/env/1": { "name": "AWS_REGION", "value": "eu-west-1" },
        "/pod/env/3/valueFrom/secretKeyRef": { "name": "aws", "key": "id" },
        "/pod/volumes": null,
        "/pod/resources/limits/memory": "1Gi",
        "/pod/nodeSelector": { "disk": "fast" },
        "/networkPolicy/clients/0": { "namespaceSelector": {} },
        "/configMapName": "main-config",
    });
    (VAULT_HELM, vec![on_raft(), values], expected, "pod.sidecars: shipper")
}

fn cases() -> Vec<Case> {
    let apart = "/pod/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/0/labelSelector/matchLabels/vault_cluster";
    let json_config = r#"{"listener": {"tcp": {"address": "[::]:8200", "tls_disable": true}},
        "storage": {"etcd": {"address": "http://etcd:2379", "path": "vault/"}}, "log_format": "json"}"#;
    vec![
        (
            VAULT_HELM,
            vec![],
            json!({
                "/nodes": 1, "/baseImage": null, "/ui": true, "/configMapName": null, "/pod/env": null,
                "/importFrom/file": { "claimName": "data-old-vault-0" },
                "/pod/serviceAccountName": "old-vault",
                "/TLS/alsoPlainHTTP": true,
            }),
            "=Checked",
        ),
        (
            VAULT_HELM,
            vec![
                on_raft(),
                json!({ "ui": { "enabled": true, "serviceType": "NodePort", "externalPort": 80 } }),
            ],
            json!({ "/nodes": 3, "/importFrom/file": null, apart: NEW }),
            "patch service old-vault-ui",
        ),
        in_production(),
        (
            VAULT_HELM,
            vec![json!({ "server": { "ha": { "enabled": true, "config": json_config } } })],
            json!({ "/importFrom/etcd": { "endpoints": ["http://etcd:2379"], "path": "vault/" } }),
            r#"log_format = "json""#,
        ),
        (
            OPENBAO_HELM,
            vec![],
            json!({ "/flavor": "OpenBao", "/baseImage": "quay.io/openbao/openbao", "/importFrom/file/claimName": "data-old-openbao-0", "/pod/env": null }),
            "patch service old-openbao ",
        ),
        (
            OPENBAO_HELM,
            vec![on_raft(), json!({ "server": { "auditStorage": { "enabled": true } } })],
            json!({ "/importFrom/address": "http://old-openbao-internal:8200", "/storage/audit/mountPath": "/openbao/audit" }),
            "patch service old-openbao-active",
        ),
    ]
}

/// Checks what `import` makes of the objects that the charts render. No server runs.
pub async fn every_kind_of_release(ns: &Namespace) -> Result<()> {
    install(ns).await?;
    let ns = peers::without_pods(ns).await?;
    let reader = Reader::new(&ns).await?;
    for case in cases() {
        check(&reader, &case).await.with_context(|| format!("{} with {:?}", case.0, case.1))?;
        reader.types("helm uninstall old --wait; kubectl delete pvc --all").await?;
    }
    Ok(())
}

async fn check(reader: &Reader<'_>, (chart, values, expected, words): &Case) -> Result<()> {
    // Without these, the release has nothing outside its namespace.
    let local = json!({ "injector": { "enabled": false }, "server": { "authDelegator": { "enabled": false } } });
    peers::install(reader, "old", chart, &[&[local], &values[..]].concat()).await?;
    let printed = printed(reader).await?;
    let everything = reader.types(&format!("cat {NEW}.yaml")).await? + &printed.text;
    println!("{everything}");
    printed.assert_spec(expected)?;
    ensure!(everything.contains(words), "it does not say {words:?}");
    for unwanted in [PASSWORD, "could not be read", "Mend the manifest", "Upgrade the old Vault"] {
        ensure!(!everything.contains(unwanted), "it says {unwanted:?}");
    }
    if let Ok(copy) = printed.commands("Copy the credentials") {
        reader.types(&copy).await?;
        let copied = "kubectl get secret main-values -o jsonpath='{.data.*}' | base64 -d";
        ensure!(reader.types(copied).await? == PASSWORD, "another value was copied");
    }
    Ok(())
}
