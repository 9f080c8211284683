//! arangod's HTTP API. The only module that knows the HTTP client and the paths.
//!
//! The agency is the Raft group of agents that stores which servers exist and where each shard is.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use operator_core::http::{self, Dial, Trust};
use operator_core::text;
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::model::arangodb::agency::{CLEAN_OUT, KEYS, RESIGN, Tree};
use crate::model::arangodb::jwt::Loaded;
use crate::model::arangodb::{Agency, Endpoint, License, Request, versions};
use crate::names::arangodb::{AGENCY_PATH, PORT};

/// The timeout of a read. A server that hangs delays each reconcile of its own database by this long.
const READ_DEADLINE: Duration = Duration::from_secs(3);
const LONG_DEADLINE: Duration = Duration::from_secs(10);
const REPLY_LIMIT: usize = 1 << 20;
const SMALL_STORE_LIMIT: usize = 4 << 20;
const STORE_LIMIT: usize = 64 << 20;
/// A dbserver's maintenance mode ends by itself after this many seconds, in case the operator never ends it.
const MEMBER_MAINTENANCE: u32 = 900;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Http(#[from] http::Error),
    #[error("status {status}: {message}")]
    Refused { status: u16, message: String },
}

impl Error {
    pub fn has_status(&self, wanted: u16) -> bool {
        matches!(self, Self::Refused { status, .. } if *status == wanted)
    }

    pub fn is_unverified(&self) -> bool {
        matches!(self, Self::Http(http::Error::Connect(why)) if why.contains("invalid peer certificate"))
    }
}

pub struct Client {
    client: reqwest::Client,
    url: String,
    token: Option<Arc<str>>,
}

/// An agent's reply to `GET /_api/agency/config`: who leads the agency, and how far this agent's log goes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentState {
    pub leader_id: String,
    pub commit_index: u64,
    pub configuration: AgentConfiguration,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct AgentConfiguration {
    pub id: String,
    pub active: Vec<String>,
}

/// The state of a server's storage engine.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Storage {
    #[serde(rename = "rocksdb.read-only")]
    pub read_only: u8,
    #[serde(rename = "rocksdb.free-disk-space")]
    pub free: Option<u64>,
    #[serde(rename = "rocksdb.total-disk-space")]
    pub total: Option<u64>,
    /// The error that the server logged when its storage turned read-only.
    #[serde(skip)]
    pub error: Option<String>,
}

impl Storage {
    pub fn is_read_only(&self) -> bool {
        self.read_only != 0
    }

    /// Whether free space is under 1% or 16 MiB, the limits below which arangod calls itself unavailable.
    pub fn is_nearly_full(&self) -> bool {
        self.free.zip(self.total).is_some_and(|(free, total)| free < (total / 100).max(16 << 20))
    }
}

impl Endpoint {
    pub fn connect(&self) -> Result<Client, Error> {
        let trust = self.authorities.as_deref().map_or(Trust::Nobody, Trust::Only);
        let dial = Dial { trust, identity: None, pin: Some((&self.host, self.address)) };
        let scheme = if self.authorities.is_some() { "https" } else { "http" };
        Ok(Client {
            client: dial.client(LONG_DEADLINE)?,
            url: format!("{scheme}://{}:{PORT}", self.host),
            token: self.token.clone(),
        })
    }
}

impl Client {
    /// A client for use in one member's Pod, to ask another member at `ssl://HOST:PORT` or `tcp://HOST:PORT`. Like
    /// arangod itself, it does not verify the peer's certificate.
    pub fn of_peer(endpoint: &str, token: Option<Arc<str>>) -> Result<Self, Error> {
        let url = endpoint.replacen("ssl://", "https://", 1).replacen("tcp://", "http://", 1);
        let client = Dial { trust: Trust::Anybody, ..Dial::default() }.client(LONG_DEADLINE)?;
        Ok(Self { client, url, token })
    }

    /// The server's version and edition. A dbserver answers this even while it is still starting.
    pub async fn version(&self) -> Result<String, Error> {
        let reply: Value = self.get("/_api/version").await?;
        let field = |name: &str| reply[name].as_str().unwrap_or_default();
        versions::parse(field("version"), field("license"))
            .ok_or_else(|| http::Error::Broken("the reply holds no version".into()).into())
    }

    /// The ID of a dbserver or coordinator. The request succeeds only once that server has finished starting.
    pub async fn server_id(&self) -> Result<Option<String>, Error> {
        Ok(self.get::<Value>("/_admin/server/id").await?["id"].as_str().map(Into::into))
    }

    /// Checks that a single server has finished starting. The body of the reply is ignored.
    pub async fn role(&self) -> Result<(), Error> {
        self.get::<Value>("/_admin/server/role").await.map(drop)
    }

    pub async fn agent_state(&self) -> Result<AgentState, Error> {
        self.get("/_api/agency/config").await
    }

    /// Reads the agency's store. Only the leading agent answers, and only while it has a majority.
    pub async fn agency(&self) -> Result<Agency, Error> {
        // To bound the operator's memory, only one large store is read at a time, across all databases.
        static LARGE_READ: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let request = || self.request(Method::POST, AGENCY_PATH).json(&[KEYS]);
        let [tree]: [Tree; 1] = match exchange(request(), SMALL_STORE_LIMIT).await {
            Err(Error::Http(http::Error::TooLong(_))) => {
                let _turn = LARGE_READ.lock().await;
                parse(&exchange(request(), STORE_LIMIT).await?)?
            }
            reply => parse(&reply?)?,
        };
        Ok(tree.into())
    }

    /// The SHA-256 of the key file that the server has loaded.
    pub async fn keyfile_hash(&self) -> Result<String, Error> {
        let reply: Value = self.get("/_admin/server/tls").await?;
        Ok(hash_of(&reply["result"]["keyfile"]))
    }

    pub async fn jwt_secrets(&self) -> Result<Loaded, Error> {
        let reply: Value = self.get("/_admin/server/jwt").await?;
        let passive = reply["result"]["passive"].as_array().into_iter().flatten().map(hash_of);
        Ok(Loaded { active: hash_of(&reply["result"]["active"]), passive: passive.collect() })
    }

    pub async fn license(&self) -> Result<License, Error> {
        self.get("/_admin/license").await
    }

    /// Whether the server is in read-only mode. The request fails with 503 while the server's storage is in trouble.
    pub async fn availability(&self) -> Result<bool, Error> {
        Ok(self.get::<Value>("/_admin/server/availability").await?["mode"] == "readonly")
    }

    pub async fn storage(&self) -> Result<Storage, Error> {
        let mut storage: Storage = self.get("/_api/engine/stats").await?;
        if storage.is_read_only() {
            let path =
                "/_admin/log/entries?search=encountered%20a%20background%20error&sort=desc&size=1";
            let log: Value = self.get(path).await.unwrap_or_default();
            storage.error = log["messages"][0]["message"].as_str().map(Into::into);
        }
        Ok(storage)
    }

    /// RocksDB's latest sequence number. The server first syncs its log to disk.
    pub async fn sequence(&self) -> Result<Option<u64>, Error> {
        let reply: Value = self.get("/_api/wal/lastTick").await?;
        Ok(reply["tick"].as_str().and_then(|tick| tick.parse().ok()))
    }

    pub async fn databases(&self) -> Result<Vec<String>, Error> {
        Ok(self.get::<Listing<_>>("/_api/database").await?.result)
    }

    pub async fn collections(&self, database: &str) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Collection {
            name: String,
        }
        let request = self.request(Method::GET, &path(&["_db", database, "_api", "collection"]));
        let listing: Listing<Collection> =
            parse(&exchange(request.timeout(READ_DEADLINE), STORE_LIMIT).await?)?;
        Ok(listing.result.into_iter().map(|collection| collection.name).collect())
    }

    /// The revision of a collection's last change.
    pub async fn revision(&self, database: &str, collection: &str) -> Result<String, Error> {
        let path = path(&["_db", database, "_api", "collection", collection, "revision"]);
        Ok(self.get::<Value>(&path).await?["revision"].as_str().unwrap_or_default().into())
    }

    pub async fn root_logs_in(&self, password: &str) -> Result<bool, Error> {
        let body = json!({ "username": "root", "password": password });
        let request = self.client.post(format!("{}/_open/auth", self.url)).json(&body);
        match exchange(request.timeout(READ_DEADLINE), REPLY_LIMIT).await {
            Err(error) if error.has_status(401) => Ok(false),
            reply => reply.map(|_| true),
        }
    }

    pub async fn send(&self, request: &Request) -> Result<(), Error> {
        let cluster = |path: &str| format!("/_admin/cluster/{path}");
        let about = |server: &str| Some(json!({ "server": server }));
        let (method, path, body) = match request {
            Request::CleanOut { server } => (Method::POST, cluster(CLEAN_OUT), about(server)),
            Request::Resign { server } => (Method::POST, cluster(RESIGN), about(server)),
            Request::Remove { server } => {
                (Method::POST, cluster("removeServer"), Some(json!(server)))
            }
            Request::ServerMaintenance { server, on } => {
                let mode = if *on { "maintenance" } else { "normal" };
                let body = json!({ "mode": mode, "timeout": MEMBER_MAINTENANCE });
                (Method::PUT, cluster(&format!("maintenance/{server}")), Some(body))
            }
            Request::Maintenance { on } => {
                (Method::PUT, cluster("maintenance"), Some(json!(if *on { "on" } else { "off" })))
            }
            Request::ReloadCertificate => (Method::POST, "/_admin/server/tls".into(), None),
            Request::ReloadJwtSecrets => (Method::POST, "/_admin/server/jwt".into(), None),
            Request::SetRootPassword(password) => {
                (Method::PATCH, "/_api/user/root".into(), Some(json!({ "passwd": password })))
            }
            Request::SetLicense(license) => {
                (Method::PUT, "/_admin/license?force=true".into(), Some(json!(license)))
            }
        };
        let request = match body {
            Some(body) => self.request(method, &path).json(&body),
            None => self.request(method, &path).header("content-length", "0"),
        };
        exchange(request, REPLY_LIMIT).await.map(drop)
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        parse(&exchange(self.request(Method::GET, path).timeout(READ_DEADLINE), REPLY_LIMIT).await?)
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }
}

/// The SHA-256 with which a server describes a file that it has loaded.
fn hash_of(file: &Value) -> String {
    let hash = file["sha256"].as_str().or(file["SHA256"].as_str()).unwrap_or_default();
    hash.trim_start_matches("sha256:").to_owned()
}

#[derive(Deserialize)]
struct Listing<T> {
    result: Vec<T>,
}

/// Builds a URL path with each segment escaped, because database and collection names may hold any character.
fn path(segments: &[&str]) -> String {
    let escape = |byte: u8| match byte {
        b'_' | b'-' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    segments
        .iter()
        .flat_map(|segment| ["/".into(), segment.bytes().map(escape).collect::<String>()])
        .collect()
}

async fn exchange(request: reqwest::RequestBuilder, limit: usize) -> Result<Vec<u8>, Error> {
    let response = request.send().await.map_err(http::Error::from)?;
    let status = response.status();
    let body = http::body(response, limit).await?;
    if status.is_success() {
        return Ok(body);
    }
    let refusal: Value = serde_json::from_slice(&body).unwrap_or_default();
    let message = refusal["errorMessage"].as_str().or(status.canonical_reason());
    Err(Error::Refused {
        status: status.as_u16(),
        message: text::shorten(message.unwrap_or_default(), 300),
    })
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(body)
        .map_err(|_| http::Error::Broken("the reply is not ArangoDB's".into()).into())
}

/// Each server's answer, or the error in asking it, by member name.
pub type ServerStates = BTreeMap<String, Result<ServerState, Error>>;

/// What a server that has finished starting reports about itself.
#[derive(Clone, Default)]
pub struct ServerState {
    pub version: String,
    pub id: Option<String>,
    pub agent: Option<AgentState>,
    pub keyfile_hash: Option<String>,
    pub jwt_secrets: Option<Loaded>,
    /// RocksDB's latest sequence number, on a member with a volume.
    pub sequence: Option<u64>,
    /// Whether the server has been switched to read-only mode.
    pub read_only: bool,
    /// The state of the server's storage. It is read only while a server with a volume calls itself unavailable.
    pub unavailable: Option<Storage>,
}
