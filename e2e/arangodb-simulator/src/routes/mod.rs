//! Routes each request, after checking the server's phase and the caller's credentials.

mod admin;
mod cluster;
mod data;
mod storage;

use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::json;

use crate::agency::Agent;
use crate::auth::{Caller, sha256};
use crate::cluster::{Fault, Order};
use crate::http::{Answer, Refusal, Request, bare};
use crate::node::{Node, Phase, lock, url};
use crate::{member, shards};

pub async fn answer(node: &Arc<Node>, request: &Request) -> Answer {
    let path: Vec<_> = request.path.split('/').filter(|part| !part.is_empty()).collect();
    match path[..] {
        ["_simulator", "record" | "fault"] => return control(node, request).await,
        ["_simulator", ..] => {}
        _ => {
            let mut view = node.view.subscribe();
            let _ =
                view.wait_for(|cluster| cluster.faults.get(node.id()) != Some(&Fault::Hang)).await;
        }
    }
    let early = node.options.switch("server.early-connections") == Some(true)
        && matches!(path[..], ["_api", "version"] | ["_admin", "status" | "version"]);
    match node.phase() {
        Phase::Starting if !early => {
            return Err(Refusal::unavailable(
                "service unavailable due to startup or maintenance mode",
            ));
        }
        Phase::Stopping => return Err(Refusal::unavailable("the server is shutting down")),
        _ => {}
    }

    let caller = match path[..] {
        ["_open", ..] | ["_admin", "server", "availability"] => Caller::Root,
        _ => authenticate(node, request)?,
    };
    match (&path[..], &node.agent) {
        (["_simulator", "peer", name], _) if caller == Caller::Superuser => {
            peer(node, name, request).await
        }
        (["_simulator", "dump"], _)
            if caller == Caller::Superuser && node.options.role.serves_clients() =>
        {
            data::dump(node, request).await
        }
        (["_api", "agency", name], Some(agent)) => agency(node, agent, name, request).await,
        (["_api", "wal" | "engine", ..] | ["_admin", "log", ..], _) => {
            storage::answer(node, &path, request)
        }
        (["_api", "cluster", "endpoints"], _) => cluster::endpoints(node).await,
        (["_admin", "cluster", rest @ ..], _) => cluster::answer(node, rest, request).await,
        (["_api", "collection" | "database" | "document" | "user", ..] | ["_open", ..], _)
            if node.options.role.serves_clients() =>
        {
            data::answer(node, &path, request).await
        }
        _ => admin::answer(node, &path, request, caller).await,
    }
}

fn unknown(request: &Request) -> Refusal {
    Refusal::new(404, format!("unknown path '{}'", request.path))
}

fn wrong_method() -> Refusal {
    Refusal::new(405, "method not supported")
}

fn root_password(node: &Node) -> String {
    node.cluster().root_password.clone().unwrap_or_else(|| sha256(""))
}

fn authenticate(node: &Node, request: &Request) -> Result<Caller, Refusal> {
    if node.options.switch("server.authentication") == Some(false) {
        return Ok(Caller::Superuser);
    }
    let root = node.options.role.serves_clients().then(|| root_password(node));
    lock(&node.secrets)
        .caller(&request.authorization, &request.path, root.as_deref())
        .ok_or_else(|| Refusal::numbered(401, 11, "not authorized to execute this request"))
}

/// The endpoints with which tests read the record and inject faults. They need no token, so they work
/// whatever a test has done to the secrets.
async fn control(node: &Node, request: &Request) -> Answer {
    #[derive(Deserialize)]
    struct Injection {
        server: String,
        fault: Option<Fault>,
    }
    let order = if request.path.ends_with("fault") {
        let Injection { server, fault } = request.json()?;
        Order::Inject { server, fault }
    } else {
        Order::Nothing
    };
    let mut record = member::submit(node, order).await?.record.clone();
    record.violations.extend(node.directory.notes());
    bare(200, record)
}

async fn peer(node: &Arc<Node>, name: &str, request: &Request) -> Answer {
    match (name, &node.agent) {
        ("shard", None) => {
            // Spawn the write, so that it finishes even if the sender hangs up. Followers would otherwise
            // silently differ.
            let (node, call) = (node.clone(), request.json()?);
            let work = tokio::spawn(async move { shards::on_call(&node, call).await });
            bare(200, work.await.map_err(anyhow::Error::from)??)
        }
        ("order", Some(agent)) => bare(200, agent.on_order(node, request.json()?).await?),
        ("append", Some(agent)) => bare(200, agent.on_append(node, request.json()?)?),
        ("candidacy", Some(agent)) => bare(200, agent.on_candidacy(node, &request.json()?)?),
        ("ping", Some(agent)) => bare(200, agent.on_ping(node)),
        _ => Err(unknown(request)),
    }
}

async fn agency(node: &Node, agent: &Agent, name: &str, request: &Request) -> Answer {
    let other_leader = agent.leader(node).filter(|leader| leader.id != node.id());
    if let Some(leader) = other_leader.filter(|_| ["read", "poll"].contains(&name)) {
        let location = [(header::LOCATION, url(&leader.endpoint) + &request.path)];
        return Ok((StatusCode::TEMPORARY_REDIRECT, location).into_response());
    }
    match (request.method.as_str(), name) {
        ("GET", "poll") => {
            let cluster = agent.read(node).await?;
            let wanted = request.parameter("index").map_or(Ok(0), str::parse::<u64>);
            // A real agent sends the log's entries from that index on, or the whole store if they have been
            // compacted. This log has one entry, so they always have been. It does not wait for news.
            let mut result = json!({ "commitIndex": cluster.index });
            if wanted.map_err(Refusal::bad)? <= cluster.index {
                result["firstIndex"] = 0.into();
                result["readDB"] = cluster.read(&["/".into()]);
            }
            bare(200, json!({ "result": result }))
        }
        ("GET", "config") => bare(200, agent.config(node)),
        ("POST", "read") => {
            let transactions: Vec<Vec<String>> = request.json()?;
            match agent.read(node).await {
                Ok(cluster) => bare(
                    200,
                    Vec::from_iter(
                        transactions.iter().map(|transaction| cluster.read(transaction)),
                    ),
                ),
                Err(_) => bare(503, json!({ "message": "No leader" })),
            }
        }
        (_, "config" | "poll" | "read") => Err(wrong_method()),
        _ => Err(unknown(request)),
    }
}
