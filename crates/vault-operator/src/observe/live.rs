//! Asks the pods.

use std::net::SocketAddr;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use operator_core::http::{self, Dial};
use operator_core::{Failure, Key, lock, pods, secrets};
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::{Access, Complaint, Node, Observed, State};
use crate::controller::Vaults;
use crate::keys::Keys;
use crate::names::{CLIENT_PORT, METRICS_PORT, Names, SIDECAR, TLS_VOLUME};
use crate::sidecar::{CHECKED_PATH, Checked, FIT_PATH, Unfit};
use crate::spec::Split;
use crate::tls::SERVER_CA;
use crate::vault::{COMMIT_LAG, Client, Error, Peer, TOKEN_LIFE};

const SIDECAR_LIMIT: usize = 1 << 10;
/// Short, since a NetworkPolicy of the user's may drop these requests.
const SIDECAR_DEADLINE: Duration = Duration::from_secs(1);

/// A pod's address and the CA to verify it with, or why it cannot be asked.
type Route = Result<(SocketAddr, Vec<u8>), String>;

impl Vaults {
    pub(super) async fn ask_pods(
        &self,
        key: &Key,
        names: &Names,
        seen: &mut Observed,
    ) -> Result<(), Failure> {
        let workload = seen.workload.as_ref().and_then(|workload| workload.uid());
        let ours = |pod: &Pod| {
            let mut owners = pod.owner_references().iter();
            owners.any(|owner| {
                owner.controller == Some(true) && Some(&owner.uid) == workload.as_ref()
            })
        };
        let mut asked = Vec::new();
        for pod in self.pods.select_prefixed(&key.sibling(names.with("")), ours) {
            let Some(ordinal) = names.ordinal(&pod.name_any()) else { continue };
            let route = self.route(key, &pod).await?;
            asked.push(ask_pod(Node::new(ordinal, pod), names.host(), route));
        }
        seen.nodes = join_all(asked).await;
        seen.nodes.sort_by_key(|node| node.ordinal);

        let active = seen.active().and_then(|node| node.client.clone());
        if let Some(active) = seen.nodes.iter_mut().find(|node| node.state == State::Active) {
            ask_progress(active).await;
        }
        let committed = seen.active().and_then(|node| node.progress).map(|it| it.committed);
        join_all(seen.nodes.iter_mut().map(|node| ask_index(node, committed))).await;
        seen.last_write = ask_last_write(seen).await;
        let Some(keys) =
            seen.keys.as_ref().filter(|it| it.login.is_some() || it.root_token.is_some())
        else {
            return Ok(());
        };
        seen.access = Access::Unknown;
        let Some(active) = active else { return Ok(()) };
        match self.ask_peers(key, keys, &active, seen.is_raft()).await {
            Ok((token, peers)) => (seen.access, seen.peers) = (Access::Granted(token), peers),
            Err(error) => {
                tracing::debug!("Cannot use the login: {error}");
                lock(&self.tokens).remove(key);
                if error.is_rejection() {
                    seen.access = Access::Rejected;
                }
                let active = seen.nodes.iter_mut().find(|node| node.state == State::Active);
                active.into_iter().for_each(|node| note_refusal(node, &error));
            }
        }
        Ok(())
    }

    /// Trusts the CA that the pod itself mounts, which in a change of Secrets is not yet the spec's.
    async fn route(&self, key: &Key, pod: &Pod) -> Result<Route, Failure> {
        let (Some(address), Some((name, item))) =
            (pods::address(pod, CLIENT_PORT), mounted_ca(pod))
        else {
            return Ok(Err("it has not started".into()));
        };
        let secret = self.secrets.get(key, name).await?;
        Ok(match secret.as_ref().and_then(|secret| secrets::value(secret, item)) {
            Some(ca) => Ok((address, ca.to_vec())),
            None => Err(format!("Secret {name} has no {item} to verify it with")),
        })
    }

    async fn ask_peers(
        &self,
        key: &Key,
        keys: &Keys,
        active: &Client,
        raft: bool,
    ) -> Result<(SecretString, Option<Vec<Peer>>), Error> {
        let token = self.token(key, keys, active).await?;
        let client = active.with_token(&token);
        let peers = match raft {
            true => Some(client.peers().await?),
            false => client.read("auth/token/lookup-self").await.map(|_| None)?,
        };
        Ok((token, peers))
    }

    async fn token(&self, key: &Key, keys: &Keys, active: &Client) -> Result<SecretString, Error> {
        let Some(login) = &keys.login else {
            return Ok(keys.root_token.clone().unwrap_or_default());
        };
        let cached = lock(&self.tokens).get(key).cloned();
        if let Some((token, version, since)) = cached
            && version == keys.resource_version
            && since.elapsed() < TOKEN_LIFE / 2
        {
            return Ok(token);
        }
        let token = active.login(login).await?;
        let entry = (token.clone(), keys.resource_version.clone(), Instant::now());
        lock(&self.tokens).insert(key.clone(), entry);
        Ok(token)
    }
}

/// The Secret and the key that the pod mounts as its CA.
fn mounted_ca(pod: &Pod) -> Option<(&str, &str)> {
    let volume = pod.spec.as_ref()?.volumes.iter().flatten().find(|it| it.name == TLS_VOLUME)?;
    volume.projected.as_ref()?.sources.iter().flatten().find_map(|source| {
        let secret = source.secret.as_ref()?;
        let item = secret.items.iter().flatten().find(|item| item.path == SERVER_CA)?;
        Some((secret.name.as_str(), item.key.as_str()))
    })
}

async fn ask_pod(mut node: Node, host: String, route: Route) -> Node {
    let (address, ca) = match route {
        Ok(route) => route,
        Err(cause) => return Node { state: State::Silent(cause), ..node },
    };
    match Client::new(&host, address, &ca) {
        Ok(client) => node.client = Some(client),
        Err(error) => return Node { state: State::Silent(error.to_string()), ..node },
    }
    node.complaint = ask_fitness(&node.pod).await.map(Complaint::Unfit);
    ask_state(&mut node).await;
    node
}

async fn ask_state(node: &mut Node) {
    let Some(client) = &node.client else { return };
    let asked = async {
        node.certificate = client.served_certificate().await?;
        Ok::<_, Error>((client.seal_status().await?, client.health().await?))
    };
    match asked.await {
        Ok((seal, health)) => {
            node.state = match health {
                _ if health.removed_from_cluster == Some(true) => State::Removed,
                _ if !health.initialized => State::Blank,
                _ if health.sealed => State::Sealed,
                _ if health.standby => State::Standby,
                _ => State::Active,
            };
            node.unseals_itself = seal.recovery_seal;
            let split = Split { shares: seal.shares, threshold: seal.threshold };
            node.split = (split.shares > 0).then_some(split);
            node.cluster_id = health.cluster_id.filter(|id| !id.is_empty());
        }
        Err(error) => {
            note_refusal(node, &error);
            // The time of day in a certificate's refusal would be a new status at every try.
            let cause = error.to_string();
            node.state =
                State::Silent(cause.split(": verification time").next().unwrap_or_default().into());
        }
    }
}

/// `committed` is how far the active pod has just come.
async fn ask_index(node: &mut Node, committed: Option<u64>) {
    let has_caught_up = |node: &Node| {
        node.progress.zip(committed).is_some_and(|(own, goal)| own.is_self || own.applied >= goal)
    };
    if node.progress.is_none() {
        ask_progress(node).await;
    }
    if node.is_unsealed() && committed.is_some() && !has_caught_up(node) {
        tokio::time::sleep(COMMIT_LAG).await;
        ask_progress(node).await;
    }
    node.caught_up = has_caught_up(node);
}

async fn ask_progress(node: &mut Node) {
    let Some(client) = node.client.as_ref().filter(|_| node.is_unsealed()) else { return };
    match client.leader().await {
        Ok(progress) => node.progress = Some(progress),
        Err(error) => note_refusal(node, &error),
    }
}

fn note_refusal(node: &mut Node, error: &Error) {
    if error.is_rate_limit() {
        node.complaint.get_or_insert(Complaint::RateLimited);
    }
}

/// Why the sidecar keeps its pod out of the Services.
async fn ask_fitness(pod: &Pod) -> Option<Unfit> {
    pods::container(pod, SIDECAR).filter(|it| it.started == Some(true) && !it.ready)?;
    ask_sidecar(pod, FIT_PATH).await
}

async fn ask_last_write(seen: &Observed) -> Option<u64> {
    let (active, marks) = seen.active().zip(seen.marks.as_ref())?;
    active.applied().filter(|applied| *applied > marks.index() && active.is_checked())?;
    let checked: Checked = ask_sidecar(&active.pod, CHECKED_PATH).await?;
    Some(checked.last_write)
}

async fn ask_sidecar<T: DeserializeOwned>(pod: &Pod, path: &str) -> Option<T> {
    let url = format!("http://{}{path}", pods::address(pod, METRICS_PORT)?);
    let reply = Dial::default().client(SIDECAR_DEADLINE).ok()?.get(url).send().await.ok()?;
    serde_json::from_slice(&http::body(reply, SIDECAR_LIMIT).await.ok()?).ok()
}
