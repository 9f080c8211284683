//! The soak part that runs HashiCorp's own clients, Vault Agent and the `vault` CLI, through a roll.

use anyhow::{Context, Result, ensure};
use e2e_harness::{Namespace, eventually, restricted_pod};
use e2e_vault_operator::{VERSION, Vault, install};
use serde_json::{Value, json};

/// The agent logs in as its pod, and keeps its token and one secret in files.
const AGENT: &str = r#"
auto_auth {
  method "kubernetes" { config = { role = "app" } }
  sink "file" { config = { path = "/tmp/token" } }
}
template_config { static_secret_render_interval = "2s" }
template {
  contents    = "{{ with secret \"data/motto\" }}{{ .Data.text }}{{ end }}"
  destination = "/tmp/motto"
}
"#;
/// The CLI writes with the agent's token and its own default retries, and notes how each write ended.
const WRITER: &str = r#"n=0
until [ -f /tmp/stop ]; do
  n=$((n + 1))
  if VAULT_TOKEN=$(cat /tmp/token) vault kv put "data/cli-$n" n=$n >/dev/null 2>>/tmp/errors
  then echo "cli-$n" >>/tmp/written; else echo "cli-$n" >>/tmp/failed; fi
  sleep 0.3
done"#;

pub async fn run(ns: &Namespace) -> Result<()> {
    install(ns).await?;
    let vault = Vault::named(ns, "vault");
    vault.allow_token_reviews().await?;
    Vault::start_with(ns, "vault", spec(ns)).await?;
    vault.reports("Configured", "Applied").await?;
    vault.seed().await?;
    ns.kubectl(&["create", "serviceaccount", "app"]).await?;
    ns.kubectl(&["create", "configmap", "agent", &format!("--from-literal=agent.hcl={AGENT}")])
        .await?;
    set_motto(&vault, "before").await?;
    ns.run_pod("client", client_pod(&vault)).await?;
    renders(ns, "before").await?;
    let token = read(ns, "token").await?;

    let before = vault.lives().await?;
    let roll = async {
        ns.kubectl(&["rollout", "restart", "statefulset/vault"]).await?;
        eventually("every pod to be replaced", async || {
            let now = vault.lives().await?;
            ensure!(
                now.len() == 3 && now.iter().zip(&before).all(|(new, old)| new.1 != old.1),
                "{now:?}"
            );
            Ok(())
        })
        .await?;
        vault.settled().await?;
        set_motto(&vault, "after").await?;
        renders(ns, "after").await?;
        ns.exec("client", &["touch", "/tmp/stop", "/tmp/failed"]).await
    };
    let writer = ["sh", "-c", WRITER];
    tokio::try_join!(ns.exec("client", &writer), roll)?;

    eventually("the agent to renew its token", async || {
        let log = ns.kubectl(&["logs", "client"]).await?;
        ensure!(log.matches("renewed auth token").count() > 1, "{log}");
        Ok(())
    })
    .await?;
    ensure!(read(ns, "token").await? == token, "the agent lost its token");
    let (written, stored) = (read(ns, "written").await?, vault.keys().await?);
    let lost: Vec<_> = written.lines().filter(|key| !stored.iter().any(|own| own == key)).collect();
    ensure!(!written.is_empty() && lost.is_empty(), "these acknowledged writes are lost: {lost:?}");
    let (failed, errors) = (read(ns, "failed").await?, read(ns, "errors").await?);
    ensure!(
        !errors.contains("Code: 4") && !errors.contains("x509"),
        "no retry would cure this: {errors}"
    );
    println!(
        "The CLI made {} writes, and {} more failed\n{errors}",
        written.lines().count(),
        failed.lines().count()
    );
    Ok(())
}

fn spec(ns: &Namespace) -> Value {
    let role = json!({
        "bound_service_account_names": ["app"],
        "bound_service_account_namespaces": [ns.name()],
        "token_policies": ["app"],
        "token_period": "60s",
    });
    let writes = json!([
        { "path": "config", "data": { "kubernetes_host": "https://kubernetes.default.svc" } },
        { "path": "role/app", "data": role },
    ]);
    json!({
        "nodes": 3,
        "version": VERSION,
        "unseal": {},
        "caBundle": { "namespaces": [ns.name()] },
        "configuration": {
            "policies": [{ "name": "app", "rules": r#"path "data/*" { capabilities = ["create", "update", "read"] }"# }],
            "auth": [{ "path": "kubernetes", "type": "kubernetes", "writes": writes }],
        },
    })
}

/// A pod that runs the agent, and trusts the published CA bundle.
fn client_pod(vault: &Vault) -> Value {
    let image = format!("hashicorp/vault:{VERSION}");
    let mut pod = restricted_pod(&image, &["vault", "agent", "-config=/agent/agent.hcl"]);
    let bundle = format!("vault-ca.{}.vault", vault.namespace().name());
    pod["serviceAccountName"] = "app".into();
    pod["volumes"] = json!([
        { "name": "agent", "configMap": { "name": "agent" } },
        { "name": "ca", "configMap": { "name": bundle } },
        { "name": "tmp", "emptyDir": {} },
    ]);
    let container = &mut pod["containers"][0];
    container["volumeMounts"] = ["agent", "ca", "tmp"]
        .map(|name| json!({ "name": name, "mountPath": format!("/{name}") }))
        .into();
    container["env"] = json!([
        { "name": "VAULT_ADDR", "value": vault.address() },
        { "name": "VAULT_CACERT", "value": "/ca/ca.crt" },
        { "name": "HOME", "value": "/tmp" },
    ]);
    pod
}

async fn set_motto(vault: &Vault, text: &str) -> Result<()> {
    let write =
        async || vault.request("PUT", "data/motto", json!({ "text": text, "ttl": "2s" })).await;
    eventually("the write", write).await.map(drop)
}

async fn renders(ns: &Namespace, text: &str) -> Result<()> {
    eventually(&format!("the agent to render {text:?}"), async || {
        ensure!(read(ns, "motto").await? == text);
        Ok(())
    })
    .await
}

async fn read(ns: &Namespace, file: &str) -> Result<String> {
    ns.exec("client", &["cat", &format!("/tmp/{file}")]).await.context(file.to_owned())
}
