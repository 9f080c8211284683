//! A client for the HTTP API of one Vault pod.
//!
//! `vaultrs` only builds the requests. They are sent and read here, because its own client reads a
//! reply of any size, trusts the system's certificate authorities, and drops the recovery keys from
//! the reply to init.

pub mod configuration;
mod import;
mod key_check;
mod logins;
pub mod rekey;
mod root;

use std::time::Duration;

use operator_core::http::{self, Dial, Trust};
use operator_core::pki::Certificate;
use operator_core::text;
use operator_core::vault::{self, Call, Method};
use reqwest::tls::TlsInfo;
use reqwest::{Body, Response};
use rustify::Endpoint;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use vaultrs::api::auth::approle::requests::LoginWithApproleRequest;
use vaultrs::api::sys::requests::{ReadHealthRequest, UnsealRequest};
use vaultrs::api::token::requests::RevokeTokenSelfRequest;

use crate::model::{Address, Leader, Peer, Split};
use crate::names::OPERATOR;

/// The timeout for a read, which a healthy pod answers from memory.
pub const READ_TIMEOUT: Duration = Duration::from_secs(5);
/// The timeout for a write, which may have to wait for Raft.
pub const CHANGE_TIMEOUT: Duration = Duration::from_secs(20);
/// The timeout for init. It is long because the reply holds the keys, and cannot be asked for
/// again.
pub const INIT_TIMEOUT: Duration = Duration::from_secs(600);
/// How long a token from the operator's own AppRole login lasts.
pub const TOKEN_LIFE: Duration = Duration::from_secs(600);
/// How long to wait before calling a follower behind. A follower learns of a commit only with the
/// leader's next message, so under load it always lags a little.
pub const COMMIT_LAG: Duration = Duration::from_millis(250);

const SNAPSHOT: &str = "sys/storage/raft/snapshot";
const REPLY_LIMIT: usize = 1 << 20;

/// A call that failed. Its text quotes nothing from the reply but Vault's own error message.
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

    /// Whether Vault answered with this HTTP status.
    pub fn has_status(&self, status: u16) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == status)
    }

    /// Whether this is the bare "internal error" with which Vault answers every request while no
    /// audit device can write.
    pub fn is_internal(&self) -> bool {
        matches!(self, Self::Refused { code: 500, cause } if cause == "internal error")
    }

    /// Whether Vault's error message contains `words`.
    pub fn says(&self, words: &str) -> bool {
        matches!(self, Self::Refused { cause, .. } if cause.contains(words))
    }
}

/// The reply to `sys/health`.
#[derive(Debug, Deserialize)]
pub struct Health {
    pub initialized: bool,
    pub sealed: bool,
    pub standby: bool,
    pub removed_from_cluster: Option<bool>,
    pub cluster_id: Option<String>,
}

/// The reply to `sys/seal-status`.
#[derive(Debug, Deserialize)]
pub struct SealStatus {
    pub sealed: bool,
    /// The number of unseal keys (shares) that Vault has been given so far.
    pub progress: usize,
    /// Whether Vault unseals itself, so that its shares are recovery keys.
    #[serde(default)]
    pub recovery_seal: bool,
    /// Whether Vault was started with another seal than its data has.
    #[serde(default)]
    pub migration: bool,
    #[serde(default, rename = "n")]
    pub shares: i32,
    #[serde(default, rename = "t")]
    pub threshold: i32,
}

/// The result of giving a pod its unseal keys.
pub enum Unsealing {
    Open,
    /// The pod has accepted the keys and is joining Raft. It reports itself as sealed until it has
    /// the leader's data.
    Joining,
    TooFewShares,
}

/// The keys and the root token. Vault returns them only this once.
#[derive(Debug, Deserialize)]
pub struct InitReply {
    pub keys: Option<Vec<SecretString>>,
    pub recovery_keys: Option<Vec<SecretString>>,
    pub root_token: SecretString,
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
    /// A client that dials `socket`, and accepts only a certificate for `host` from one of the CAs
    /// in `ca`. The connection is opened by the first request.
    pub fn connect(Address { host, socket, ca }: &Address) -> Result<Self, Error> {
        let dial = Dial { trust: Trust::Only(ca), pin: Some((host, *socket)), ..Dial::default() };
        let base = format!("https://{host}:{}", socket.port());
        let http = dial.client(INIT_TIMEOUT)?;
        Ok(Self { http, base, token: SecretString::default(), deadline: READ_TIMEOUT })
    }

    /// A client for a Vault that this process has started, with no TLS.
    pub fn on_loopback(port: u16) -> Result<Self, Error> {
        let (http, base) =
            (Dial::default().client(INIT_TIMEOUT)?, format!("http://127.0.0.1:{port}"));
        Ok(Self { http, base, token: SecretString::default(), deadline: READ_TIMEOUT })
    }

    /// The same client with another timeout.
    pub fn within(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub fn with_token(&self, token: &SecretString) -> Self {
        Self { token: token.clone(), ..self.clone() }
    }

    /// The certificate that the pod presents. Call this before any other request, because a resumed
    /// TLS session shows no certificate.
    pub async fn served_certificate(&self) -> Result<Option<Certificate>, Error> {
        // A path outside /v1 is answered at once, even by a sealed Vault.
        let response = self.http.head(&self.base).timeout(self.deadline).send().await;
        let response = response.map_err(http::Error::from)?;
        let served = response.extensions().get().and_then(TlsInfo::peer_certificate);
        Ok(served.and_then(|der| Certificate::from_der(der).ok()))
    }

    /// The status code is ignored, because Vault uses codes such as 429 and 503 to say that it is a
    /// standby or sealed.
    pub async fn health(&self) -> Result<Health, Error> {
        let response = self.http.execute(self.request(ReadHealthRequest::default())?).await;
        parse(&http::body(response.map_err(http::Error::from)?, REPLY_LIMIT).await?)
    }

    pub async fn seal_status(&self) -> Result<SealStatus, Error> {
        self.get("sys/seal-status").await
    }

    pub async fn leader(&self) -> Result<Leader, Error> {
        self.get("sys/leader").await
    }

    pub async fn init(&self, split: Split, unseals_itself: bool) -> Result<InitReply, Error> {
        let kind = if unseals_itself { "recovery" } else { "secret" };
        let body = json!({
            format!("{kind}_shares"): split.shares,
            format!("{kind}_threshold"): split.threshold,
        });
        parse(&self.put("sys/init", body).await?)
    }

    /// Submits shares until Vault has enough. A Vault that waits to migrate its seal is unsealed for that.
    pub async fn unseal(&self, shares: &[SecretString]) -> Result<Unsealing, Error> {
        let status = self.seal_status().await?;
        if !status.sealed {
            return Ok(Unsealing::Open);
        }
        let migrate = status.migration.then_some(true);
        // Discard the shares of an earlier attempt. A single wrong one would make ours fail.
        if status.progress > 0 {
            self.call(UnsealRequest { reset: Some(true), ..Default::default() }).await?;
        }
        for share in shares {
            let key = Some(share.expose_secret().to_owned());
            let status: SealStatus =
                parse(&self.call(UnsealRequest { key, migrate, ..Default::default() }).await?)?;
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

    /// Starts the download of a Raft snapshot. Check the archive afterwards, because Vault can end
    /// it early after a status of 200.
    pub async fn snapshot(&self) -> Result<Response, Error> {
        self.send(self.request(Call(Method::GET, SNAPSHOT.into(), Value::Null))?).await
    }

    /// Uploads a Raft snapshot. Vault answers once it has checked the archive, and replaces its
    /// data only after that.
    pub async fn restore(&self, archive: Body, force: bool) -> Result<(), Error> {
        let path = format!("{SNAPSHOT}{}", if force { "-force" } else { "" });
        let mut request = self.request(Call(Method::POST, path, Value::Null))?;
        *request.body_mut() = Some(archive);
        self.send(request).await.map(drop)
    }

    /// Asks the active pod to give up leadership. Do not retry this blindly: a standby forwards the
    /// request, so a second call would make the new leader step down.
    pub async fn step_down(&self) -> Result<(), Error> {
        self.put("sys/step-down", Value::Null).await.map(drop)
    }

    /// Reads a path, and returns the `data` of the reply.
    pub async fn read(&self, path: &str) -> Result<Value, Error> {
        self.data(Method::GET, path).await
    }

    /// Lists a path, and returns the `data` of the reply. Vault answers 404 for an empty list.
    pub async fn list(&self, path: &str) -> Result<Value, Error> {
        self.data(Method::LIST, path).await
    }

    /// Writes to a path, and returns the whole reply, or null if it is empty. The reply may hold
    /// secrets.
    pub async fn write(&self, path: &str, body: Value) -> Result<Value, Error> {
        Ok(parse(&self.put(path, body).await?).unwrap_or_default())
    }

    /// What `vault path-help` shows, with the path's description under `openapi`.
    pub async fn help(&self, path: &str) -> Result<Value, Error> {
        let mut request = self.request(Call(Method::GET, path.into(), Value::Null))?;
        request.url_mut().set_query(Some("help=1"));
        parse(&http::body(self.send(request).await?, REPLY_LIMIT).await?)
    }

    pub async fn delete(&self, path: &str) -> Result<(), Error> {
        self.call(Call(Method::DELETE, path.into(), Value::Null)).await.map(drop)
    }

    async fn data(&self, method: Method, path: &str) -> Result<Value, Error> {
        let body = self.call(Call(method, path.into(), Value::Null)).await?;
        let reply: Value = if body.is_empty() { Value::Null } else { parse(&body)? };
        Ok(reply["data"].clone())
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        parse(&self.call(Call(Method::GET, path.into(), Value::Null)).await?)
    }

    async fn put(&self, path: &str, body: Value) -> Result<Vec<u8>, Error> {
        self.call(Call(Method::PUT, path.into(), body)).await
    }

    async fn call(&self, endpoint: impl Endpoint) -> Result<Vec<u8>, Error> {
        Ok(http::body(self.send(self.request(endpoint)?).await?, REPLY_LIMIT).await?)
    }

    /// Turns any status but a success into an error. The body of a success is left unread, so it can be
    /// of any size.
    async fn send(&self, request: reqwest::Request) -> Result<Response, Error> {
        let response = self.http.execute(request).await.map_err(http::Error::from)?;
        if response.status().is_success() {
            return Ok(response);
        }
        let code = response.status().as_u16();
        let reply = parse(&http::body(response, REPLY_LIMIT).await?).unwrap_or_default();
        Err(Error::Refused { code, cause: text::shorten(&vault::causes(&reply), 300) })
    }

    fn request(&self, endpoint: impl Endpoint) -> Result<reqwest::Request, Error> {
        let mut request = vault::request(endpoint, &self.base, self.token.expose_secret(), None)?;
        *request.timeout_mut() = Some(self.deadline);
        Ok(request)
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(body).map_err(|_| unreadable())
}

/// The error for a reply that does not parse. The parser's own error is dropped, because it would
/// quote the reply.
fn unreadable() -> Error {
    http::Error::Broken("the reply does not parse".into()).into()
}
