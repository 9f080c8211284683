//! Vault's API, on one pod. The only module that knows `vaultrs`.
//!
//! `vaultrs` builds the requests. They are sent and read here, because its client takes a reply of any
//! size, trusts the system's authorities, and drops the recovery keys from the reply to init.

mod trial;

use std::net::SocketAddr;
use std::time::Duration;

use operator_core::http::{self, Dial, Trust};
use operator_core::pki::Certificate;
use operator_core::text;
use reqwest::tls::TlsInfo;
use reqwest::{Body, Response};
use rustify::enums::{RequestMethod, RequestType, ResponseType};
use rustify::{Endpoint, errors::ClientError};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use vaultrs::api::EndpointMiddleware;
use vaultrs::api::auth::approle::requests::LoginWithApproleRequest;
use vaultrs::api::sys::requests::{ReadHealthRequest, UnsealRequest};
use vaultrs::api::token::requests::RevokeTokenSelfRequest;

use crate::names::OPERATOR;
use crate::spec::Split;

/// For a question, which a healthy pod answers from memory.
pub const ASK: Duration = Duration::from_secs(5);
/// For a change, which may wait for Raft.
pub const ACT: Duration = Duration::from_secs(20);
/// For init, whose reply cannot be asked for again.
pub const INIT: Duration = Duration::from_secs(600);
/// How long a token of the operator's login lasts.
pub const TOKEN_LIFE: Duration = Duration::from_secs(600);
/// A follower hears of a commit with the next message, so under load it is always this far behind.
pub const COMMIT_LAG: Duration = Duration::from_millis(250);

const SNAPSHOT: &str = "sys/storage/raft/snapshot";
const REPLY_LIMIT: usize = 1 << 20;

/// The login shares its Secret with the keys, so a narrower policy would protect nothing.
const POLICY: &str = r#"path "*" {
  capabilities = ["create", "read", "update", "patch", "delete", "list", "sudo"]
}
"#;

/// A call that failed. The text holds nothing of a reply but Vault's own error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Transport(#[from] http::Error),
    #[error("Vault answers {code}: {cause}")]
    Refused { code: u16, cause: String },
}

impl Error {
    /// Whether Vault has certainly not seen the request.
    pub fn was_not_sent(&self) -> bool {
        matches!(self, Self::Transport(http::Error::Connect(_) | http::Error::Setup(_)))
    }

    /// Whether Vault found fault with the request or its credentials.
    pub fn is_rejection(&self) -> bool {
        matches!(self, Self::Refused { code: 400..=404, .. })
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Refused { code: 403, .. })
    }

    pub fn is_rate_limit(&self) -> bool {
        matches!(self, Self::Refused { code: 429, .. })
    }

    /// Whether Vault gave the answer that it gives to everything while no audit device can write.
    pub fn is_internal(&self) -> bool {
        matches!(self, Self::Refused { code: 500, cause } if cause == "internal error")
    }

    pub fn says(&self, words: &str) -> bool {
        matches!(self, Self::Refused { cause, .. } if cause.contains(words))
    }
}

#[derive(Debug, Deserialize)]
pub struct Health {
    pub initialized: bool,
    pub sealed: bool,
    pub standby: bool,
    pub removed_from_cluster: Option<bool>,
    pub cluster_id: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct SealStatus {
    pub sealed: bool,
    pub progress: usize,
    /// Whether Vault unseals itself, so that its shares are recovery keys.
    #[serde(default)]
    pub recovery_seal: bool,
    #[serde(default, rename = "n")]
    pub shares: i32,
    #[serde(default, rename = "t")]
    pub threshold: i32,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Leader {
    #[serde(default)]
    pub is_self: bool,
    /// The end of its log, which in spite of the name may not be committed yet.
    #[serde(default, rename = "raft_committed_index")]
    pub committed: u64,
    /// The last entry that is in its `vault.db`.
    #[serde(default, rename = "raft_applied_index")]
    pub applied: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Peer {
    #[serde(rename = "node_id")]
    pub name: String,
    pub voter: bool,
}

pub enum Unsealing {
    Open,
    /// It has its keys, and calls itself sealed until it has the leader's data.
    Joining,
    TooFewShares,
}

/// What init hands out, once.
#[derive(Debug, Deserialize)]
pub struct Handout {
    pub keys: Option<Vec<SecretString>>,
    pub recovery_keys: Option<Vec<SecretString>>,
    pub root_token: SecretString,
}

/// An endpoint that `vaultrs` lacks.
struct Call(RequestMethod, String, Value);

impl Endpoint for Call {
    type Response = Value;
    const REQUEST_BODY_TYPE: RequestType = RequestType::JSON;
    const RESPONSE_BODY_TYPE: ResponseType = ResponseType::JSON;

    fn path(&self) -> String {
        self.1.clone()
    }

    fn method(&self) -> RequestMethod {
        self.0.clone()
    }

    fn body(&self) -> Result<Option<Vec<u8>>, ClientError> {
        Ok((!self.2.is_null()).then(|| self.2.to_string().into_bytes()))
    }
}

struct Help(String);

impl Endpoint for Help {
    type Response = Value;
    const REQUEST_BODY_TYPE: RequestType = RequestType::JSON;
    const RESPONSE_BODY_TYPE: ResponseType = ResponseType::JSON;

    fn path(&self) -> String {
        self.0.clone()
    }

    fn method(&self) -> RequestMethod {
        RequestMethod::GET
    }

    fn query(&self) -> Result<Option<String>, ClientError> {
        Ok(Some("help=1".into()))
    }
}

/// A client for one pod.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: String,
    token: SecretString,
    deadline: Duration,
}

impl Client {
    /// Dials `address`, and accepts only a certificate for `host` from an authority in `ca`.
    pub fn new(host: &str, address: SocketAddr, ca: &[u8]) -> Result<Self, Error> {
        let dial = Dial { trust: Trust::Only(ca), pin: Some((host, address)), ..Dial::default() };
        let base = format!("https://{host}:{}", address.port());
        Ok(Self { http: dial.client(INIT)?, base, token: SecretString::default(), deadline: ASK })
    }

    pub fn within(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub fn with_token(&self, token: &SecretString) -> Self {
        Self { token: token.clone(), ..self.clone() }
    }

    /// The certificate that the pod presents. Ask first, since a resumed TLS session is shown none.
    pub async fn served_certificate(&self) -> Result<Option<Certificate>, Error> {
        // Outside /v1 Vault answers at once, whatever its state.
        let response = self.http.head(&self.base).timeout(self.deadline).send().await;
        let response = response.map_err(http::Error::from)?;
        let served = response.extensions().get().and_then(TlsInfo::peer_certificate);
        Ok(served.and_then(|der| Certificate::from_der(der).ok()))
    }

    /// Vault tells its state by the status code too, so no code is an error here.
    pub async fn health(&self) -> Result<Health, Error> {
        parse(&self.send(ReadHealthRequest::default()).await?.1)
    }

    pub async fn seal_status(&self) -> Result<SealStatus, Error> {
        self.get("sys/seal-status").await
    }

    pub async fn leader(&self) -> Result<Leader, Error> {
        self.get("sys/leader").await
    }

    pub async fn init(&self, split: Split, unseals_itself: bool) -> Result<Handout, Error> {
        let kind = if unseals_itself { "recovery" } else { "secret" };
        let body = json!({
            format!("{kind}_shares"): split.shares,
            format!("{kind}_threshold"): split.threshold,
        });
        parse(&self.put("sys/init", body).await?)
    }

    /// Submits shares until Vault has enough.
    pub async fn unseal(&self, shares: &[SecretString]) -> Result<Unsealing, Error> {
        let status = self.seal_status().await?;
        if !status.sealed {
            return Ok(Unsealing::Open);
        }
        // One wrong share from an earlier try would spoil ours.
        if status.progress > 0 {
            self.call(UnsealRequest { reset: Some(true), ..Default::default() }).await?;
        }
        for share in shares {
            let key = Some(share.expose_secret().to_owned());
            let status: SealStatus =
                parse(&self.call(UnsealRequest { key, ..Default::default() }).await?)?;
            match status {
                SealStatus { sealed: false, .. } => return Ok(Unsealing::Open),
                SealStatus { progress: 0, .. } => return Ok(Unsealing::Joining),
                _ => {}
            }
        }
        Ok(Unsealing::TooFewShares)
    }

    pub async fn login(&self, login: &(SecretString, SecretString)) -> Result<SecretString, Error> {
        let request = LoginWithApproleRequest {
            mount: OPERATOR.into(),
            role_id: login.0.expose_secret().into(),
            secret_id: login.1.expose_secret().into(),
        };
        let reply: Value = parse(&self.call(request).await?)?;
        Ok(reply["auth"]["client_token"].as_str().ok_or_else(unreadable)?.into())
    }

    /// Makes the operator's login work. It can be repeated from any point.
    pub async fn enrol(&self, login: &(SecretString, SecretString)) -> Result<(), Error> {
        let done_before = |result: Result<Vec<u8>, Error>, words| match result {
            Err(error) if !error.says(words) => Err(error),
            _ => Ok(()),
        };
        let (mount, role) =
            (format!("sys/auth/{OPERATOR}"), format!("auth/{OPERATOR}/role/{OPERATOR}"));
        self.put(&format!("sys/policies/acl/{OPERATOR}"), json!({ "policy": POLICY })).await?;
        done_before(self.put(&mount, json!({ "type": "approle" })).await, "already in use")?;
        // Logins that fail before the last step would otherwise lock the operator out.
        let tune = json!({ "user_lockout_config": { "lockout_disable": true } });
        self.put(&format!("{mount}/tune"), tune).await?;
        // Batch tokens are not stored, so logging in is no write.
        let settings = json!({
            "role_id": login.0.expose_secret(),
            "token_policies": [OPERATOR],
            "token_type": "batch",
            "token_ttl": TOKEN_LIFE.as_secs(),
        });
        self.put(&role, settings).await?;
        let secret = json!({ "secret_id": login.1.expose_secret() });
        done_before(
            self.put(&format!("{role}/custom-secret-id"), secret).await,
            "already registered",
        )
    }

    pub async fn revoke_own_token(&self) -> Result<(), Error> {
        self.call(RevokeTokenSelfRequest::default()).await.map(drop)
    }

    pub async fn peers(&self) -> Result<Vec<Peer>, Error> {
        let reply: Value = self.get("sys/storage/raft/configuration").await?;
        Vec::deserialize(&reply["data"]["config"]["servers"]).map_err(|_| unreadable())
    }

    pub async fn remove_peer(&self, name: &str) -> Result<(), Error> {
        self.put("sys/storage/raft/remove-peer", json!({ "server_id": name })).await.map(drop)
    }

    /// The archive may be cut short even so.
    pub async fn snapshot(&self) -> Result<Response, Error> {
        self.stream(Call(RequestMethod::GET, SNAPSHOT.into(), Value::Null), None).await
    }

    /// Vault answers once it has checked the archive, and before it has taken it in.
    pub async fn restore(&self, archive: Body, force: bool) -> Result<(), Error> {
        let path = format!("{SNAPSHOT}{}", if force { "-force" } else { "" });
        self.stream(Call(RequestMethod::POST, path, Value::Null), Some(archive)).await.map(drop)
    }

    /// A standby forwards this, so a blind retry would depose the successor.
    pub async fn step_down(&self) -> Result<(), Error> {
        self.put("sys/step-down", Value::Null).await.map(drop)
    }

    /// The `data` of the reply.
    pub async fn read(&self, path: &str) -> Result<Value, Error> {
        self.data(RequestMethod::GET, path).await
    }

    /// An empty list is a 404.
    pub async fn list(&self, path: &str) -> Result<Value, Error> {
        self.data(RequestMethod::LIST, path).await
    }

    /// The whole reply, with Vault's `warnings`, or null if there is none. It may hold secrets.
    pub async fn write(&self, path: &str, body: Value) -> Result<Value, Error> {
        Ok(parse(&self.put(path, body).await?).unwrap_or_default())
    }

    /// What `vault path-help` shows, with the path's description under `openapi`.
    pub async fn help(&self, path: &str) -> Result<Value, Error> {
        parse(&self.call(Help(path.into())).await?)
    }

    pub async fn delete(&self, path: &str) -> Result<(), Error> {
        self.call(Call(RequestMethod::DELETE, path.into(), Value::Null)).await.map(drop)
    }

    async fn data(&self, method: RequestMethod, path: &str) -> Result<Value, Error> {
        let body = self.call(Call(method, path.into(), Value::Null)).await?;
        let reply: Value = if body.is_empty() { Value::Null } else { parse(&body)? };
        Ok(reply["data"].clone())
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        parse(&self.call(Call(RequestMethod::GET, path.into(), Value::Null)).await?)
    }

    async fn put(&self, path: &str, body: Value) -> Result<Vec<u8>, Error> {
        self.call(Call(RequestMethod::PUT, path.into(), body)).await
    }

    async fn call(&self, endpoint: impl Endpoint) -> Result<Vec<u8>, Error> {
        let (code, body) = self.send(endpoint).await?;
        if (200..300).contains(&code) { Ok(body) } else { Err(refusal(code, &body)) }
    }

    async fn send(&self, endpoint: impl Endpoint) -> Result<(u16, Vec<u8>), Error> {
        let response =
            self.http.execute(self.request(endpoint)?).await.map_err(http::Error::from)?;
        Ok((response.status().as_u16(), http::body(response, REPLY_LIMIT).await?))
    }

    /// For bodies of any size, in either direction.
    async fn stream(&self, call: Call, body: Option<Body>) -> Result<Response, Error> {
        let mut request = self.request(call)?;
        *request.body_mut() = body;
        let response = self.http.execute(request).await.map_err(http::Error::from)?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(refusal(status.as_u16(), &http::body(response, REPLY_LIMIT).await?)),
        }
    }

    fn request(&self, endpoint: impl Endpoint) -> Result<reqwest::Request, Error> {
        let token = self.token.expose_secret().to_owned();
        // vaultrs panics on a token that cannot be a header.
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(http::Error::Setup("the token is not printable text".into()).into());
        }
        let middleware =
            EndpointMiddleware { token, version: "v1".into(), wrap: None, namespace: None };
        let request = endpoint.with_middleware(&middleware).request(&self.base);
        let request = request.map_err(|error| http::Error::Setup(error.to_string()))?;
        let mut request = reqwest::Request::try_from(request).map_err(http::Error::from)?;
        *request.timeout_mut() = Some(self.deadline);
        Ok(request)
    }
}

fn refusal(code: u16, body: &[u8]) -> Error {
    let reply: Value = parse(body).unwrap_or_default();
    // A kv engine explains a wrong path in a warning.
    let causes = reply.get("errors").unwrap_or(&reply["warnings"]);
    let errors = Vec::<String>::deserialize(causes).unwrap_or_default().join("; ");
    let words: Vec<_> = errors.split_whitespace().collect();
    Error::Refused { code, cause: text::shorten(&words.join(" "), 300) }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(body).map_err(|_| unreadable())
}

/// The parser's own text would quote the reply.
fn unreadable() -> Error {
    http::Error::Broken("the reply does not parse".into()).into()
}
