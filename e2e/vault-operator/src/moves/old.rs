//! The Vault that a move starts from: initialises and fills it, and checks as its clients whether the move kept everything.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use e2e_harness::programs::report;
use e2e_harness::{Reader, Target, eventually};
use serde_json::{Value, json};

use crate::{PORT, Session, Vault};

pub const PAGE: &str = "moving";
/// The name of the new resource.
pub const NEW: &str = "main";
const SECRETS: u32 = 200;

pub struct Old<'a> {
    pub reader: &'a Reader<'a>,
    /// The name of its StatefulSet, and of the Service that its clients use.
    pub name: &'a str,
    /// The CA that its clients trust, if it serves TLS.
    pub ca: Option<String>,
    pub root_token: String,
    pub keys: Vec<String>,
}

fn text(value: &Value) -> Result<String> {
    Ok(value.as_str().with_context(|| format!("{value} is no text"))?.into())
}

impl<'a> Old<'a> {
    /// Initialises the first pod, and has the others join it at `leader`. Each is unsealed.
    pub async fn initialise(
        reader: &'a Reader<'a>,
        name: &'a str,
        ca: Option<String>,
        pods: u32,
        leader: &str,
    ) -> Result<Self> {
        let mut old = Self { reader, name, ca, root_token: String::new(), keys: Vec::new() };
        for ordinal in 0..pods {
            let pod = format!("{name}-{ordinal}");
            let session = eventually(&format!("{pod} to answer"), async || {
                let session = old.session(Target::Pod(&pod), "", Duration::from_secs(60)).await?;
                session.get("sys/seal-status").await.map(|_| session)
            })
            .await?;
            if ordinal == 0 {
                let split = json!({ "secret_shares": 3, "secret_threshold": 2 });
                let reply = session.request("PUT", "sys/init", split).await?;
                old.root_token = text(&reply["root_token"])?;
                old.keys = serde_json::from_value(reply["keys_base64"].clone())?;
            } else {
                let join = json!({ "leader_api_addr": leader, "leader_ca_cert": old.ca });
                let join =
                    async || session.request("PUT", "sys/storage/raft/join", join.clone()).await;
                eventually(&format!("{pod} to join"), join).await?;
            }
            for key in &old.keys[..2] {
                session.request("PUT", "sys/unseal", json!({ "key": key })).await?;
            }
            eventually(&format!("{pod} to serve"), async || {
                session.get("sys/health?standbyok=true").await
            })
            .await?;
        }
        if pods > 1 {
            eventually("every pod to vote", async || {
                let servers =
                    old.request("GET", "sys/storage/raft/configuration", Value::Null).await?;
                let all = servers["data"]["config"]["servers"].as_array().into_iter().flatten();
                ensure!(
                    all.filter(|server| server["voter"] == true).count() == pods as usize,
                    "{servers}"
                );
                Ok(())
            })
            .await?;
        }
        Ok(old)
    }

    /// A client with the scheme, the host name and the CA that the old Vault's clients have.
    async fn session(&self, target: Target<'_>, token: &str, timeout: Duration) -> Result<Session> {
        let ns = self.reader.ns;
        let address = ns.reach(target, PORT).await?;
        let host = format!("{}.{}", self.name, ns.name());
        let scheme = if self.ca.is_some() { "https" } else { "http" };
        let base = format!("{scheme}://{host}:{}/v1", address.port());
        let ca = reqwest::Certificate::from_pem_bundle(
            self.ca.as_deref().unwrap_or_default().as_bytes(),
        )?;
        let connect = move || {
            reqwest::Client::builder()
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                .tls_certs_only(ca.clone())
                .resolve(&host, address)
                .connect_timeout(Duration::from_secs(1))
                .timeout(timeout)
                .build()
        };
        Ok(Session { connect: Box::new(connect), base, token: token.into() })
    }

    /// Calls the API with the root token through the clients' Service, until that works.
    pub async fn request(&self, method: &str, path: &str, body: Value) -> Result<Value> {
        let session = self
            .session(Target::Service(self.name), &self.root_token, Duration::from_secs(30))
            .await?;
        eventually(path, async || session.request(method, path, body.clone()).await).await
    }

    /// Writes the secrets that must arrive, and lets the namespace's default account log in and write more.
    pub async fn fill(&self) -> Result<()> {
        let rules = r#"path "data/*" { capabilities = ["create", "read", "update", "list"] }"#;
        let role = json!({ "bound_service_account_names": "default", "bound_service_account_namespaces": "*", "token_policies": "app" });
        for (path, body) in [
            ("sys/mounts/data", json!({ "type": "kv" })),
            ("sys/policies/acl/app", json!({ "policy": rules })),
            ("sys/auth/kubernetes", json!({ "type": "kubernetes" })),
            (
                "auth/kubernetes/config",
                json!({ "kubernetes_host": "https://kubernetes.default.svc" }),
            ),
            ("auth/kubernetes/role/app", role),
        ] {
            self.request("PUT", path, body).await?;
        }
        for number in 0..SECRETS {
            self.request("PUT", &format!("data/old/{number}"), json!({ "value": number })).await?;
        }
        Ok(())
    }

    /// Logs in as a pod would, and returns the token.
    async fn log_in(&self) -> Result<String> {
        let jwt = self.reader.types("kubectl create token default").await?;
        let login = json!({ "role": "app", "jwt": jwt.trim() });
        text(&self.request("PUT", "auth/kubernetes/login", login).await?["auth"]["client_token"])
    }

    /// Types each of `steps` while a client writes with a token from before the move. Then types `clean_up`, after which
    /// the clients must still be served at the old address.
    pub async fn moves_by(&self, steps: &[String], clean_up: &str) -> Result<Vault> {
        let token = self.log_in().await?;
        let client =
            self.session(Target::Service(self.name), &token, Duration::from_secs(5)).await?;
        let typing = async {
            for commands in steps {
                println!("{commands}\n{}", self.reader.types(commands).await?);
            }
            let pods = format!("kubectl wait pod/{}-0 --for=delete --timeout=5m", self.name);
            self.reader.types(&pods).await?;
            Vault::attach(self.reader.ns, NEW).await
        };
        let (vault, writes) = client.under_load(typing).await?;
        report(
            "writes",
            format!("0 of {} lost, pause {:.2?}", writes.keys.len(), writes.longest_gap),
        );

        self.reader.types(clean_up).await?;
        let listed =
            eventually("the old secrets", async || client.get("data/old?list=true").await).await?;
        ensure!(
            listed["data"]["keys"].as_array().map(Vec::len) == Some(SECRETS as usize),
            "{listed}"
        );
        self.log_in().await?;
        Ok(vault)
    }

    /// Removes all that a move leaves in the namespace, apart from the operator's own objects.
    pub async fn clear(&self, objects: &str) -> Result<()> {
        let commands = format!(
            "kubectl delete vaultservice/{NEW} --cascade=foreground --timeout=5m
            kubectl delete --ignore-not-found {objects}
            kubectl delete pvc --all --timeout=5m
            kubectl get -o name secret,configmap | grep /{NEW}- | xargs kubectl delete"
        );
        self.reader.types(&commands).await?;
        self.reader.ns.enforce("restricted").await
    }
}
