//! Asks each pod's Vault and sidecar for their state, and asks the active pod for Raft's members.

use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use operator_core::http::{self, Dial};
use operator_core::{Failure, pods, secrets};
use serde::de::DeserializeOwned;

use crate::client::{COMMIT_LAG, Client, Error};
use crate::cluster::observed::{Access, Complaint, Node, Observed, State};
use crate::context::Context;
use crate::model::tls::SERVER_CA;
use crate::model::{Address, Checked, Spec, Split, Unfit};
use crate::names::{CHECKED_PATH, CLIENT_PORT, FIT_PATH, METRICS_PORT, Names, SIDECAR, TLS_VOLUME};

const SIDECAR_REPLY_LIMIT: usize = 1 << 10;
/// This is short because a user's NetworkPolicy may drop the requests to the sidecar.
const SIDECAR_DEADLINE: Duration = Duration::from_secs(1);

/// Fills in `nodes`, `last_write`, `access`, `peers` and `grants`.
pub async fn observe(context: &Context, spec: &Spec, seen: &mut Observed) -> Result<(), Failure> {
    let names = &spec.names;
    let key = names.key();
    let set_uid = seen.stateful_set.as_ref().and_then(|set| set.uid());
    let is_ours = |pod: &Pod| {
        match pod.owner_references().iter().find(|owner| owner.controller == Some(true)) {
            Some(controller) => Some(&controller.uid) == set_uid.as_ref(),
            // While the StatefulSet is created again its pods have no owner. It adopts each pod that has these labels.
            None => {
                names.selector().iter().all(|(label, value)| pod.labels().get(label) == Some(value))
            }
        }
    };
    let mut asked = Vec::new();
    for pod in context.pods.select_prefixed(&key.sibling(names.with("")), is_ours) {
        let Some(ordinal) = names.ordinal(&pod.name_any()) else { continue };
        let address = address(context, names, &pod).await?;
        asked.push(ask_pod(Node::new(ordinal, pod), address));
    }
    let mut answers = join_all(asked).await;
    answers.sort_by_key(|(node, _)| node.ordinal);
    let clients: Vec<_>;
    (seen.nodes, clients) = answers.into_iter().unzip();

    // The leader's index is read first, so that a standby that has reached it is known to have caught up.
    let leader = seen.nodes.iter().position(|node| node.state == State::Active);
    if let Some(leader) = leader {
        ask_index(&mut seen.nodes[leader], clients[leader].as_ref()).await;
    }
    seen.import.raft = super::import::raft(spec, seen, &clients).await;
    let committed = seen.active().and_then(|node| Some(node.progress?.committed));
    // An index of 0 means that the source's leader is new, and has yet to learn its members' indexes.
    let committed =
        committed.or(seen.import.leader().map(|leader| leader.index).filter(|index| *index > 0));
    let nodes = seen.nodes.iter_mut().zip(&clients);
    join_all(nodes.map(|(node, client)| ask_if_caught_up(node, client.as_ref(), committed))).await;
    seen.last_write = ask_last_write(seen).await;

    let keys = seen.keys.as_ref().filter(|keys| keys.login.is_some() || keys.root_token.is_some());
    let Some(keys) = keys else { return Ok(()) };
    seen.access = Access::Unknown;
    let leader = leader.filter(|_| !seen.is_importing());
    let active = seen.active().and(leader).and_then(|at| Some((at, clients[at].as_ref()?)));
    let Some((leader, client)) = active else { return Ok(()) };
    let logged_in = async {
        let token = context.logins.token(&key, keys, client).await?;
        let client = client.with_token(&token);
        let peers = match seen.is_raft() {
            true => Some(client.peers().await?),
            // There are no peers to list, so another request must show that the token works.
            false => client.read("auth/token/lookup-self").await.map(|_| None)?,
        };
        let grants = context.logins.grants.recent(&key, seen, &client).await;
        Ok::<_, Error>((Access::Granted(token), peers, grants))
    };
    match logged_in.await {
        Ok(answer) => (seen.access, seen.peers, seen.grants) = answer,
        Err(error) => {
            tracing::debug!("Cannot use the login: {error}");
            context.logins.forget(&key);
            if error.is_rejection() {
                seen.access = Access::Rejected;
            }
            note_rate_limit(&mut seen.nodes[leader], &error);
        }
    }
    Ok(())
}

/// The pod's address, or why it cannot be reached.
///
/// The pod is verified with the CA that it mounts itself. While the spec moves to other Secrets, a pod that
/// has not been replaced yet still serves the old certificate.
async fn address(
    context: &Context,
    names: &Names,
    pod: &Pod,
) -> Result<Result<Address, String>, Failure> {
    let Some((socket, (name, item))) = pods::address(pod, CLIENT_PORT).zip(mounted_ca(pod)) else {
        return Ok(Err("it has not started".into()));
    };
    let secret = context.secrets.get(&names.key(), name).await?;
    Ok(match secret.as_ref().and_then(|secret| secrets::value(secret, item)) {
        Some(ca) => Ok(Address { host: names.host(), socket, ca: ca.to_vec() }),
        None => Err(format!("Secret {name} has no {item} to verify it with")),
    })
}

/// The Secret, and the key in it, that the pod mounts as its CA.
fn mounted_ca(pod: &Pod) -> Option<(&str, &str)> {
    let mut volumes = pod.spec.as_ref()?.volumes.iter().flatten();
    let volume = volumes.find(|volume| volume.name == TLS_VOLUME)?;
    volume.projected.as_ref()?.sources.iter().flatten().find_map(|source| {
        let secret = source.secret.as_ref()?;
        let item = secret.items.iter().flatten().find(|item| item.path == SERVER_CA)?;
        Some((secret.name.as_str(), item.key.as_str()))
    })
}

/// Asks one pod for its state. Also returns the client, so that the later questions reuse its connection.
async fn ask_pod(mut node: Node, address: Result<Address, String>) -> (Node, Option<Client>) {
    let connect = |address| Client::connect(address).map_err(|error| error.to_string());
    let client = match address.as_ref().map_err(String::clone).and_then(connect) {
        Ok(client) => client,
        Err(cause) => return (Node { state: State::Unreachable(cause), ..node }, None),
    };
    node.address = address.ok();
    node.complaint = ask_why_unready(&node.pod).await.map(Complaint::Unfit);
    if let Err(error) = ask_state(&mut node, &client).await {
        note_rate_limit(&mut node, &error);
        node.has_wrong_seal = error.says("barrier seal type");
        // The error for an expired certificate quotes the current time, which would change the status at every try.
        let cause = error.to_string();
        let cause = cause.split(": verification time").next().unwrap_or_default();
        node.state = State::Unreachable(cause.into());
    }
    (node, Some(client))
}

async fn ask_state(node: &mut Node, client: &Client) -> Result<(), Error> {
    node.certificate = client.served_certificate().await?;
    let seal = client.seal_status().await?;
    let health = client.health().await?;
    node.state = match health {
        _ if health.removed_from_cluster == Some(true) => State::Removed,
        _ if !health.initialized => State::Uninitialized,
        _ if health.sealed => State::Sealed,
        _ if health.standby => State::Standby,
        _ => State::Active,
    };
    node.unseals_itself = seal.recovery_seal;
    node.migrates = seal.migration;
    node.split =
        (seal.shares > 0).then_some(Split { shares: seal.shares, threshold: seal.threshold });
    node.cluster_id = health.cluster_id.filter(|id| !id.is_empty());
    Ok(())
}

/// `committed` is the active pod's index. A standby that is short of it is asked once more, a moment later.
async fn ask_if_caught_up(node: &mut Node, client: Option<&Client>, committed: Option<u64>) {
    let has_caught_up = |node: &Node| {
        node.progress.zip(committed).is_some_and(|(own, goal)| own.is_self || own.applied >= goal)
    };
    if node.progress.is_none() {
        ask_index(node, client).await;
    }
    if node.is_unsealed() && committed.is_some() && !has_caught_up(node) {
        tokio::time::sleep(COMMIT_LAG).await;
        ask_index(node, client).await;
    }
    node.caught_up = has_caught_up(node);
}

async fn ask_index(node: &mut Node, client: Option<&Client>) {
    let Some(client) = client.filter(|_| node.is_unsealed()) else { return };
    match client.leader().await {
        Ok(progress) => node.progress = Some(progress),
        Err(error) => note_rate_limit(node, &error),
    }
}

fn note_rate_limit(node: &mut Node, error: &Error) {
    if error.has_status(429) {
        node.complaint.get_or_insert(Complaint::RateLimited);
    }
}

/// Asks a sidecar that runs but is not ready for its reason.
async fn ask_why_unready(pod: &Pod) -> Option<Unfit> {
    pods::container(pod, SIDECAR).filter(|status| status.started == Some(true) && !status.ready)?;
    ask_sidecar(pod, FIT_PATH).await
}

/// Asks the active pod's sidecar for the last write by a client, if Raft's index has passed the one stored in ConfigMap
/// `NAME-record`.
async fn ask_last_write(seen: &Observed) -> Option<u64> {
    let (active, marks) = seen.active().zip(seen.marks.as_ref())?;
    active.applied().filter(|applied| *applied > marks.index() && active.checks_files())?;
    let checked: Checked = ask_sidecar(&active.pod, CHECKED_PATH).await?;
    Some(checked.last_write)
}

async fn ask_sidecar<T: DeserializeOwned>(pod: &Pod, path: &str) -> Option<T> {
    let url = format!("http://{}{path}", pods::address(pod, METRICS_PORT)?);
    let reply = Dial::default().client(SIDECAR_DEADLINE).ok()?.get(url).send().await.ok()?;
    serde_json::from_slice(&http::body(reply, SIDECAR_REPLY_LIMIT).await.ok()?).ok()
}
