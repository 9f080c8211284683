//! Starts and drives a Vault that vault-operator runs. vault-operator's own tests use this, and so do those
//! of secret-reloader.

pub mod faults;
pub mod imports;
mod key_orders;
pub mod moves;
mod orders;
mod proofs;
mod rekey;
pub mod traffic;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use e2e_harness::{
    Cluster, Namespace, Operator, Target, condition, documents, eventually, example,
};
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use serde_json::{Value, json};

/// The key of the CA bundle in [`Vault::ca_secret`].
pub const CA_KEY: &str = "vault-client-ca.crt";
/// Where the demo leaves its Vault running.
pub const DEMO_NAMESPACE: &str = "demo-vault-operator";
/// The name of that Vault.
pub const DEMO_VAULT: &str = "example";
/// The oldest version that the operator runs.
pub const OLDEST_VERSION: &str = "1.19.0";
/// The version that tests start with.
pub const VERSION: &str = "1.21.4";
/// The version that tests upgrade to.
pub const NEXT_VERSION: &str = "2.0.1";

const GROUP: &str = "vault.security.coreos.com";
const PORT: u16 = 8200;

/// Installs the operator for this namespace.
pub async fn install(ns: &Namespace) -> Result<Operator> {
    ns.reserve_cpu().await?;
    ns.install("vault-operator", json!({})).await
}

/// The manifest of a VaultService.
pub fn manifest(name: &str, spec: Value) -> Value {
    with_chosen_server(json!({
        "apiVersion": format!("{GROUP}/v1alpha1"),
        "kind": "VaultService",
        "metadata": { "name": name },
        "spec": spec,
    }))
}

/// Applies one of this operator's examples.
pub async fn apply_example(ns: &Namespace, file: &str) -> Result<()> {
    let objects = documents(example(&format!("vault-operator/{file}")))?.into_iter();
    ns.apply(objects.map(|object| format!("{}\n", with_chosen_server(object))).collect::<String>())
        .await
}

/// Sets the image that `DECKHAND_VAULT_IMAGE` names, if any, in a new resource that asks for [`VERSION`] or
/// [`NEXT_VERSION`]. The nodes must already have that image.
fn with_chosen_server(mut object: Value) -> Value {
    let image = std::env::var("DECKHAND_VAULT_IMAGE").unwrap_or_default();
    if let Some((name, tag)) = image.rsplit_once(':')
        && [VERSION, NEXT_VERSION].iter().any(|version| object["spec"]["version"] == *version)
    {
        (object["spec"]["baseImage"], object["spec"]["version"]) = (name.into(), tag.into());
    }
    object
}

/// A test's handle on one VaultService.
#[derive(Clone)]
pub struct Vault {
    ns: Namespace,
    name: String,
}

impl Vault {
    /// Starts a Vault that the operator initialises and unseals, and waits until it has settled.
    pub async fn start(ns: &Namespace, name: &str, nodes: u32) -> Result<Self> {
        Self::start_with(ns, name, json!({ "nodes": nodes, "version": VERSION, "unseal": {} }))
            .await
    }

    /// Applies this spec and waits until the Vault has settled.
    pub async fn start_with(ns: &Namespace, name: &str, spec: Value) -> Result<Self> {
        ns.apply(manifest(name, spec)).await?;
        Self::attach(ns, name).await
    }

    /// Waits until a Vault that already exists has settled, and returns its handle.
    pub async fn attach(ns: &Namespace, name: &str) -> Result<Self> {
        let vault = Self::named(ns, name);
        vault.settled().await?;
        Ok(vault)
    }

    /// The Vault that the demo leaves running.
    pub async fn of_demo(cluster: &Cluster) -> Result<Self> {
        let vault =
            Self::named(&Namespace::existing(cluster.clone(), DEMO_NAMESPACE.into()), DEMO_VAULT);
        vault.object().await.context("run `cargo xtask demo vault-operator` first")?;
        vault.settled().await?;
        Ok(vault)
    }

    /// Returns the handle at once, whether or not the Vault exists.
    pub fn named(ns: &Namespace, name: &str) -> Self {
        Self { ns: ns.clone(), name: name.to_owned() }
    }

    /// The namespace of the VaultService.
    pub fn namespace(&self) -> &Namespace {
        &self.ns
    }

    /// The URL at which pods reach this Vault.
    pub fn address(&self) -> String {
        format!("https://{}:{PORT}", self.host())
    }

    /// The name of the Secret that holds this Vault's CA bundle under [`CA_KEY`].
    pub fn ca_secret(&self) -> String {
        format!("{}-default-vault-client-tls", self.name)
    }

    /// The name of the Secret that holds this Vault's unseal keys and root token.
    pub fn keys_secret(&self) -> String {
        format!("{}-unseal-keys", self.name)
    }

    /// This Vault's CA bundle, in PEM.
    pub async fn ca_pem(&self) -> Result<String> {
        self.secret_text(&self.ca_secret(), CA_KEY).await
    }

    /// The root token, read from the key Secret.
    pub async fn root_token(&self) -> Result<String> {
        self.secret_text(&self.keys_secret(), "vault-root").await
    }

    /// The root token or, once that is revoked, one that is made from the stored keys.
    pub async fn token(&self) -> Result<String> {
        match self.root_token().await {
            Ok(root) => Ok(root),
            Err(_) => self.generate_root().await,
        }
    }

    /// Reads one value of a Secret in this Vault's namespace.
    pub async fn secret_text(&self, secret: &str, key: &str) -> Result<String> {
        let data = self.ns.api::<Secret>().get(secret).await?.data.unwrap_or_default();
        let value = data.get(key).with_context(|| format!("Secret {secret} has no {key}"))?;
        Ok(String::from_utf8(value.0.clone())?)
    }

    /// Runs `vault` with the root token in the active pod, and returns what it printed.
    pub async fn cli(&self, args: &[&str]) -> Result<String> {
        let token = format!("VAULT_TOKEN={}", self.token().await?);
        let command = [&["env", &token, "vault"], args].concat();
        self.ns.exec_in(&self.active().await?, "vault", &command).await
    }

    /// Calls the API with the root token. `path` leaves out `/v1/`, and a null `body` sends none.
    pub async fn request(&self, method: &str, path: &str, body: Value) -> Result<Value> {
        let active = self.active().await?;
        let session = self.session(Target::Pod(&active), &self.token().await?).await?;
        session.request(method, path, body).await
    }

    /// A client for one pod or Service, which trusts the CA bundle as it is at this call.
    pub async fn session(&self, target: Target<'_>, token: &str) -> Result<Session> {
        self.session_trusting(target, token, &self.ca_pem().await?).await
    }

    /// A client that trusts `ca`. Each of its requests makes a new connection.
    pub async fn session_trusting(
        &self,
        target: Target<'_>,
        token: &str,
        ca: &str,
    ) -> Result<Session> {
        let address = self.ns.reach(target, PORT).await?;
        let (host, ca) = (self.host(), reqwest::Certificate::from_pem_bundle(ca.as_bytes())?);
        let base = format!("https://{host}:{}/v1", address.port());
        let connect = move || {
            reqwest::Client::builder()
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                .tls_certs_only(ca.clone())
                .tls_info(true)
                .resolve(&host, address)
                .connect_timeout(Duration::from_secs(10))
                .timeout(Duration::from_secs(50))
                .build()
        };
        Ok(Session { connect: Box::new(connect), base, token: token.to_owned() })
    }

    /// Lets the pods review tokens, which Vault's Kubernetes login needs.
    pub async fn allow_token_reviews(&self) -> Result<()> {
        let binding = format!("{}-token-reviews", self.ns.name());
        self.ns.remove_afterwards(&format!("clusterrolebinding/{binding}"));
        let api_group = "rbac.authorization.k8s.io";
        self.ns
            .apply(json!({
                "apiVersion": format!("{api_group}/v1"),
                "kind": "ClusterRoleBinding",
                "metadata": { "name": binding },
                "roleRef": { "apiGroup": api_group, "kind": "ClusterRole", "name": "system:auth-delegator" },
                "subjects": [{ "kind": "ServiceAccount", "name": "default", "namespace": self.ns.name() }],
            }))
            .await
    }

    /// Reads the VaultService from the API server.
    pub async fn object(&self) -> Result<DynamicObject> {
        Ok(self.api().get(&self.name).await?)
    }

    /// Reads the VaultService's status from the API server.
    pub async fn status(&self) -> Result<Value> {
        Ok(self.object().await?.data["status"].take())
    }

    /// Merges `spec` into the VaultService's spec.
    pub async fn patch(&self, spec: Value) -> Result<()> {
        let patch = Patch::Merge(json!({ "spec": spec }));
        self.api().patch(&self.name, &PatchParams::default(), &patch).await?;
        Ok(())
    }

    /// This Vault's pods, sorted by name.
    pub async fn pods(&self) -> Result<Vec<Pod>> {
        self.ns.pods(&format!("app=vault,vault_cluster={}", self.name)).await
    }

    /// Waits until status names an active pod, and returns that name.
    pub async fn active(&self) -> Result<String> {
        eventually("an active pod", async || {
            let status = self.status().await?;
            let active = status["vaultStatus"]["active"].as_str().filter(|name| !name.is_empty());
            Ok(active.with_context(|| status.to_string())?.to_owned())
        })
        .await
    }

    /// Waits until the VaultService is ready and the operator has nothing left to do, and returns the status.
    pub async fn settled(&self) -> Result<Value> {
        eventually(&format!("{} to settle", self.name), async || {
            let mut object = self.object().await?;
            let holds =
                |type_| condition(&object, type_).is_some_and(|found| found.status == "True");
            let settled = holds("Ready") && !holds("Reconciling") && !holds("Stalled");
            let status = object.data["status"].take();
            let current = status["observedGeneration"].as_i64() == object.metadata.generation;
            ensure!(settled && current, "{status}");
            Ok(status)
        })
        .await
    }

    /// Waits until a condition has this reason for the current spec, and returns its message.
    pub async fn reports(&self, type_: &str, reason: &str) -> Result<String> {
        eventually(&format!("{} to report {type_}: {reason}", self.name), async || {
            let object = self.object().await?;
            let found = condition(&object, type_).filter(|found| {
                found.reason == reason && found.observed_generation == object.metadata.generation
            });
            Ok(found.with_context(|| object.data["status"].to_string())?.message)
        })
        .await
    }

    fn host(&self) -> String {
        format!("{}.{}.svc", self.name, self.ns.name())
    }

    fn api(&self) -> Api<DynamicObject> {
        let kind = GroupVersionKind::gvk(GROUP, "v1alpha1", "VaultService");
        Api::namespaced_with(self.ns.client(), self.ns.name(), &ApiResource::from_gvk(&kind))
    }
}

/// The error for a response from Vault whose status is not 2xx.
#[derive(Debug)]
struct Refused {
    status: reqwest::StatusCode,
    text: String,
}

impl std::fmt::Display for Refused {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl std::error::Error for Refused {}

/// A client for Vault's API, with a token.
pub struct Session {
    /// Builds a new client for each request. A reused client would resume its TLS session, and never see a
    /// new certificate.
    connect: Box<dyn Fn() -> reqwest::Result<reqwest::Client> + Send + Sync>,
    base: String,
    token: String,
}

impl Session {
    /// Sends a request, and returns the reply's JSON, or null if it has no body. Any status but 2xx is an
    /// error.
    pub async fn request(&self, method: &str, path: &str, body: Value) -> Result<Value> {
        let mut request =
            (self.connect)()?.request(method.parse()?, format!("{}/{path}", self.base));
        if !self.token.is_empty() {
            request = request.header("X-Vault-Token", &self.token);
        }
        if !body.is_null() {
            request = request.json(&body);
        }
        let response = request.send().await?;
        let (status, text) = (response.status(), response.text().await?);
        ensure!(
            status.is_success(),
            Refused { status, text: format!("{method} {path}: {status}: {text}") }
        );
        Ok(if text.is_empty() { Value::Null } else { serde_json::from_str(&text)? })
    }

    /// Like [`Self::request`], with the method GET.
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.request("GET", path, Value::Null).await
    }

    /// The certificate that the server presents, in DER.
    pub async fn certificate(&self) -> Result<Vec<u8>> {
        let response =
            (self.connect)()?.get(format!("{}/sys/seal-status", self.base)).send().await?;
        let tls = response.extensions().get::<reqwest::tls::TlsInfo>();
        Ok(tls.and_then(|tls| tls.peer_certificate()).context("no certificate")?.to_vec())
    }
}
