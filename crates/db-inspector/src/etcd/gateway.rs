//! etcd's JSON gateway. The only module that knows the HTTP client and the wire format.
//!
//! The gateway writes 64-bit numbers as strings and leaves out zero and false.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use operator_core::http::{self, Dial, Trust};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use tokio::time::timeout;

/// A member that hangs delays each pass of its own cluster by this long.
const READ_DEADLINE: Duration = Duration::from_secs(3);
const WRITE_DEADLINE: Duration = Duration::from_secs(10);
/// How long a snapshot may stand still.
const SILENCE: Duration = Duration::from_secs(60);
const REPLY_LIMIT: usize = 1 << 20;

/// gRPC's codes. The HTTP status that goes with each differs between builds.
pub const NOT_FOUND: u32 = 5;
pub const FAILED_PRECONDITION: u32 = 9;
pub const UNAVAILABLE: u32 = 14;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Http(#[from] http::Error),
    #[error("{message}")]
    Refused { code: u32, message: String },
}

/// The operator's side of TLS, in PEM.
pub struct Credentials {
    pub authority: Vec<u8>,
    pub identity: Vec<u8>,
}

/// One member, reached at its Pod's address and verified by its name.
#[derive(Clone)]
pub struct Endpoint {
    pub host: String,
    pub url: String,
    pub address: SocketAddr,
    pub credentials: Option<Arc<Credentials>>,
}

pub struct Gateway {
    client: reqwest::Client,
    url: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Header {
    pub cluster_id: String,
    pub member_id: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub header: Header,
    pub version: String,
    pub leader: Option<String>,
    #[serde(deserialize_with = "number")]
    pub raft_applied_index: u64,
    #[serde(deserialize_with = "number")]
    pub db_size: u64,
    #[serde(deserialize_with = "number")]
    pub db_size_in_use: u64,
    pub is_learner: bool,
    pub errors: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct MemberList {
    pub header: Header,
    pub members: Vec<Listed>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Listed {
    #[serde(rename = "ID")]
    pub id: String,
    #[serde(rename = "peerURLs")]
    pub peer_urls: Vec<String>,
    #[serde(rename = "isLearner")]
    pub is_learner: bool,
}

/// A change to the cluster or to one member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    AddLearner { peer_url: String },
    Promote { id: String },
    Remove { id: String },
    MoveLeader { id: String },
    Defragment,
}

#[derive(Deserialize)]
struct Refusal {
    code: u32,
    message: String,
}

fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

impl Endpoint {
    pub fn connect(&self) -> Result<Gateway, Error> {
        Gateway::new(&self.url, self.credentials.as_deref(), Some((&self.host, self.address)))
    }
}

impl Gateway {
    pub fn new(
        url: &str,
        credentials: Option<&Credentials>,
        pin: Option<(&str, SocketAddr)>,
    ) -> Result<Self, Error> {
        let dial = Dial {
            trust: credentials.map_or(Trust::Nobody, |it| Trust::Only(&it.authority)),
            identity: credentials.map(|it| it.identity.as_slice()),
            pin,
        };
        Ok(Self { client: dial.client(WRITE_DEADLINE)?, url: url.into() })
    }

    /// Hands over the member's database file piece by piece, followed by its SHA-256.
    pub async fn snapshot(
        &self,
        mut take: impl FnMut(&[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let request = self.client.post(format!("{}/v3/maintenance/snapshot", self.url));
        let request = request.json(&json!({})).timeout(Duration::from_hours(24)).send();
        let mut response = timeout(SILENCE, request).await?.map_err(http::Error::from)?;
        let mut lines = Vec::new();
        while let Some(chunk) =
            timeout(SILENCE, response.chunk()).await?.map_err(http::Error::from)?
        {
            lines.extend_from_slice(&chunk);
            while let Some(end) = lines.iter().position(|byte| *byte == b'\n') {
                let line: Value = serde_json::from_slice(&lines[..end])?;
                let blob = line["result"]["blob"].as_str();
                take(&BASE64_STANDARD.decode(blob.with_context(|| format!("etcd says {line}"))?)?)?;
                lines.drain(..=end);
            }
            ensure!(
                lines.len() <= REPLY_LIMIT,
                "a piece of the snapshot is longer than {REPLY_LIMIT} bytes"
            );
        }
        ensure!(response.status().is_success(), "etcd answers {}", response.status());
        Ok(())
    }

    /// Answers on a learner too, and without a quorum.
    pub async fn status(&self) -> Result<Status, Error> {
        self.post("maintenance/status", json!({}), READ_DEADLINE).await
    }

    /// Succeeds only if this member has a quorum and has applied all that was committed.
    pub async fn prove_quorum(&self) -> Result<(), Error> {
        // "health" in base64. No value is read.
        let body = json!({ "key": "aGVhbHRo", "count_only": true });
        self.post::<IgnoredAny>("kv/range", body, READ_DEADLINE).await.map(drop)
    }

    /// 3.4 answers this from memory, so it is current only after [`Self::prove_quorum`].
    pub async fn members(&self) -> Result<MemberList, Error> {
        self.post("cluster/member/list", json!({ "linearizable": true }), READ_DEADLINE).await
    }

    pub async fn send(&self, request: &Request) -> Result<(), Error> {
        let (path, body) = match request {
            Request::AddLearner { peer_url } => {
                ("cluster/member/add", json!({ "peerURLs": [peer_url], "isLearner": true }))
            }
            Request::Promote { id } => ("cluster/member/promote", json!({ "ID": id })),
            Request::Remove { id } => ("cluster/member/remove", json!({ "ID": id })),
            Request::MoveLeader { id } => {
                ("maintenance/transfer-leadership", json!({ "targetID": id }))
            }
            Request::Defragment => ("maintenance/defragment", json!({})),
        };
        self.post::<IgnoredAny>(path, body, WRITE_DEADLINE).await.map(drop)
    }

    async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: Value,
        deadline: Duration,
    ) -> Result<T, Error> {
        let request =
            self.client.post(format!("{}/v3/{path}", self.url)).json(&body).timeout(deadline);
        let response = request.send().await.map_err(http::Error::from)?;
        let status = response.status();
        let body = http::body(response, REPLY_LIMIT).await?;
        let broken = |_| http::Error::Broken(format!("a reply with status {status} is not etcd's"));
        if status.is_success() {
            return Ok(serde_json::from_slice(&body).map_err(broken)?);
        }
        let Refusal { code, message } = serde_json::from_slice(&body).map_err(broken)?;
        Err(Error::Refused { code, message: operator_core::text::shorten(&message, 300) })
    }
}
