//! How an import Job reaches the source, which is the Vault whose data is imported.

use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use operator_core::http::{Dial, Trust};
use operator_core::secrets;
use url::Url;

use crate::client::{CHANGE_TIMEOUT, Client, Error};
use crate::model::Keys;
use crate::model::import::{Obstacle, Reason, SOURCE_CA, SOURCE_CLIENT, Task};
use crate::names::IMPORT_KEYS_DIR;

/// A Service leads each connection to another pod, so it is tried this many times for the leader.
const TRIES: usize = 8;
const PAUSE: Duration = Duration::from_millis(300);
const LOOKUP_DEADLINE: Duration = Duration::from_secs(10);

pub struct Source {
    address: Option<Url>,
    server_name: Option<String>,
    /// The mounted Secret with the copy of the source's keys and certificates.
    secret: Secret,
    pub keys: Keys,
}

/// Turns an error of the source's into an obstacle. `action` completes "Cannot ...".
pub fn failed(action: &str) -> impl Fn(Error) -> Obstacle {
    move |error| {
        match error {
        _ if error.has_status(403) => Reason::KeysRejected.because(format!(
            "Cannot {action} with the token in spec.importFrom.keysSecret. It must be a valid root token"
        )),
        Error::Refused { .. } => Reason::SourceUnsuitable.because(format!("Cannot {action}: {error}")),
        // The error for an expired certificate quotes the current time, which would make each report a new one.
        Error::Transport(_) => {
            let cause = error.to_string();
            let cause = cause.split(": verification time").next().unwrap_or_default();
            Reason::SourceUnreachable.because(format!("Cannot {action}: {cause}"))
        }
    }
    }
}

impl Source {
    pub fn new(task: &Task) -> anyhow::Result<Self> {
        let files = fs::read_dir(IMPORT_KEYS_DIR)?.flatten().filter_map(|file| {
            Some((file.file_name().into_string().ok()?, ByteString(fs::read(file.path()).ok()?)))
        });
        let secret = Secret { data: Some(files.collect()), ..Secret::default() };
        Ok(Self {
            address: task.source.address.as_deref().map(Url::parse).transpose()?,
            server_name: task.source.server_name.clone(),
            keys: Keys::read(&secret),
            secret,
        })
    }

    pub fn has(&self, entry: &str) -> bool {
        secrets::filled(&self.secret, entry).is_some()
    }

    /// Whether an unsealed server answers at the address.
    pub async fn is_serving(&self) -> bool {
        let Some(address) = &self.address else { return false };
        for client in self.clients(address, address).await {
            if client.seal_status().await.is_ok_and(|status| !status.sealed) {
                return true;
            }
        }
        false
    }

    /// A client with the token for the source's leader or, if that cannot be reached, for a standby, which forwards
    /// every request but that for a snapshot.
    pub async fn leader(&self) -> Result<Client, Obstacle> {
        let unknown = || {
            Reason::SourceUnreachable.because("The host in spec.importFrom.address has no address")
        };
        let address = self.address.as_ref().ok_or_else(unknown)?;
        let action =
            format!("reach an unsealed server at {}", address.origin().ascii_serialization());
        let mut best = Err(unknown());
        for _ in 0..TRIES {
            for client in self.clients(address, address).await {
                let reply = match client.query("sys/leader", &[]).await {
                    Ok(reply) => reply,
                    Err(error) => {
                        best = best.map_err(|_| {
                            Reason::SourceUnreachable.because(failed(&action)(error).message)
                        });
                        continue;
                    }
                };
                if reply["is_self"] == true || reply["ha_enabled"] == false {
                    return Ok(self.with_token(&client));
                }
                best = Ok(self.with_token(&client));
                let named = reply["leader_address"].as_str().and_then(|url| Url::parse(url).ok());
                // The token is never sent over plain HTTP unless the user's own address has that scheme.
                let Some(named) = named.filter(|named| named.scheme() == address.scheme()) else {
                    continue;
                };
                for leader in self.clients(&named, address).await {
                    if leader.leader().await.is_ok_and(|leader| leader.is_self) {
                        return Ok(self.with_token(&leader));
                    }
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
        best
    }

    fn with_token(&self, client: &Client) -> Client {
        client.with_token(&self.keys.root_token.clone().unwrap_or_default()).within(CHANGE_TIMEOUT)
    }

    /// A client for each IP address of `url`. Its certificate must have the server name, or else the host of `named`.
    async fn clients(&self, url: &Url, named: &Url) -> Vec<Client> {
        let host =
            |url: &Url| url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let lookup =
            tokio::net::lookup_host((host(url), url.port_or_known_default().unwrap_or_default()));
        let Ok(Ok(sockets)) = tokio::time::timeout(LOOKUP_DEADLINE, lookup).await else {
            return Vec::new();
        };
        let mut sockets: Vec<SocketAddr> = sockets.collect();
        sockets.sort();
        let name = self.server_name.clone().unwrap_or(host(named));
        let entry = |name| secrets::filled(&self.secret, name);
        let [certificate, key] = SOURCE_CLIENT.map(entry);
        let identity =
            certificate.zip(key).map(|(certificate, key)| [certificate, key].join(&b'\n'));
        let trust = match url.scheme() {
            "https" => entry(SOURCE_CA).map_or(Trust::System, Trust::Only),
            _ => Trust::Nobody,
        };
        let client = |socket: SocketAddr| {
            let authority = match name.parse::<IpAddr>() {
                Ok(_) => socket.to_string(),
                Err(_) => format!("{name}:{}", socket.port()),
            };
            let dial = Dial { trust, identity: identity.as_deref(), pin: Some((&name, socket)) };
            let client = Client::dial(format!("{}://{authority}", url.scheme()), dial);
            client.inspect_err(|error| tracing::warn!("{error}")).ok()
        };
        sockets.into_iter().filter_map(client).collect()
    }
}
