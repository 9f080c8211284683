//! The shared state of one server process, and its calls to other servers.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::{Notify, watch};

use crate::agency::Agent;
use crate::auth::Secrets;
use crate::cluster::{Cluster, Fault};
use crate::directory::Directory;
use crate::http::Refusal;
use crate::options::{Options, Role, split_endpoint};
use crate::release::Release;
use crate::shards::Store;
use crate::tls::Keyfile;

/// The timeout of calls between servers. It ignores the time scale, since a busy machine is slow at any
/// scale.
pub const PATIENCE: Duration = Duration::from_secs(5);

/// arangod's error number for a call between servers that got no answer in time.
pub const TIMED_OUT: u32 = 1457;

/// The key under which a single server keeps what a cluster keeps in its agency.
pub const CATALOGUE: &str = "catalogue";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Starting,
    Serving,
    Stopping,
}

pub struct Node {
    pub options: Options,
    pub release: Release,
    pub directory: Directory,
    /// A random ID that tells this process from the server's earlier ones.
    pub boot: u64,
    pub secrets: Mutex<Secrets>,
    pub keyfile: Option<watch::Sender<Keyfile>>,
    /// The agency's content, as last heard.
    pub view: watch::Sender<Arc<Cluster>>,
    /// The agent to ask first.
    pub favourite: AtomicUsize,
    pub agent: Option<Agent>,
    pub store: Store,
    pub shutdown: Notify,
    phase: Mutex<Phase>,
    client: reqwest::Client,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The URL for an endpoint.
pub fn url(endpoint: &str) -> String {
    let (tls, rest) = split_endpoint(endpoint).unwrap_or((false, endpoint));
    format!("{}://{rest}", if tls { "https" } else { "http" })
}

/// A client that verifies no certificate, as arangod and its tools do not.
pub fn peer_client() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .tls_danger_accept_invalid_certs(true)
        .connect_timeout(PATIENCE / 2)
        .build()?)
}

impl Node {
    pub fn new(options: Options, release: Release, directory: Directory) -> Result<Self> {
        let client = peer_client()?;
        let catalogue = (options.role == Role::Single).then(|| directory.storage.get(CATALOGUE));
        Ok(Self {
            boot: rand::random(),
            secrets: Mutex::new(Secrets::read(&options)?),
            keyfile: options
                .tls
                .then(|| Keyfile::read(&options))
                .transpose()?
                .map(watch::Sender::new),
            view: watch::Sender::new(catalogue.transpose()?.flatten().unwrap_or_default()),
            favourite: AtomicUsize::new(0),
            agent: (options.role == Role::Agent).then(|| Agent::open(&directory)).transpose()?,
            store: Store::open(&directory),
            shutdown: Notify::new(),
            phase: Mutex::new(Phase::Starting),
            client,
            options,
            release,
            directory,
        })
    }

    pub fn id(&self) -> &str {
        &self.directory.id
    }

    pub fn phase(&self) -> Phase {
        *lock(&self.phase)
    }

    /// Moves to the `next` phase, unless the server is already stopping.
    pub fn enter(&self, next: Phase) {
        let mut phase = lock(&self.phase);
        if *phase != next && *phase != Phase::Stopping {
            crate::clock::log(format_args!("{next:?}"));
            *phase = next;
        }
    }

    pub fn cluster(&self) -> Arc<Cluster> {
        self.view.borrow().clone()
    }

    pub fn suffers(&self, fault: Fault) -> bool {
        self.view.borrow().faults.get(self.id()) == Some(&fault)
    }

    /// Whether it refuses clients' writes, because it was told to or its licence has ended.
    pub fn is_read_only(&self) -> bool {
        let (cluster, now) = (self.cluster(), jiff::Timestamp::now().as_second());
        cluster.read_only || cluster.license.as_ref().is_some_and(|license| license.expires <= now)
    }

    /// Updates the cached copy of the agency's content, unless the copy is newer.
    pub fn learn(&self, cluster: Arc<Cluster>) {
        self.view.send_if_modified(|known| {
            let newer = cluster.id != known.id || cluster.index > known.index;
            if newer {
                *known = cluster;
            }
            newer
        });
    }

    /// Calls `/_simulator/peer/<name>` on another server, as the superuser.
    pub async fn call<T: DeserializeOwned>(
        &self,
        endpoint: &str,
        name: &str,
        body: &impl Serialize,
    ) -> Result<T, Refusal> {
        let token = lock(&self.secrets).sign(&json!({ "iss": "arangodb", "server_id": self.id() }));
        let request = self.client.post(format!("{}/_simulator/peer/{name}", url(endpoint)));
        let lost = |error: reqwest::Error| {
            let number = if error.is_timeout() { TIMED_OUT } else { 503 };
            Refusal::numbered(503, number, format!("{:#}", anyhow::Error::from(error)))
        };
        let sent = request.bearer_auth(token).timeout(PATIENCE).json(body).send();
        let response = sent.await.map_err(lost)?;
        if response.status().is_success() {
            response.json().await.map_err(lost)
        } else {
            Err(response.json().await.map_err(lost)?)
        }
    }
}
