//! `/_admin/cluster`, which only coordinators answer.

use std::time::Duration;

use axum::response::IntoResponse;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::{unknown, wrong_method};
use crate::clock;
use crate::cluster::{Order, Task};
use crate::http::{Answer, Refusal, Request, success};
use crate::member::{refresh, submit};
use crate::node::Node;
use crate::options::Role;

const NAMES: [&str; 9] = [
    "health",
    "shardDistribution",
    "numberOfServers",
    "cleanOutServer",
    "resignLeadership",
    "queryAgencyJob",
    "cancelAgencyJob",
    "removeServer",
    "maintenance",
];

pub async fn answer(node: &Node, path: &[&str], request: &Request) -> Answer {
    if node.options.role != Role::Coordinator {
        return Err(Refusal::new(403, "only allowed on coordinators"));
    }
    match (request.method.as_str(), path) {
        ("GET", ["health"]) => success(200, refresh(node).await?.health_report()),
        ("GET", ["shardDistribution"]) => success(200, refresh(node).await?.shard_report()),
        ("GET", ["numberOfServers"]) => {
            let mut numbers = json!({ "numberOfDBServers": null, "numberOfCoordinators": null });
            numbers["cleanedServers"] = json!(refresh(node).await?.cleaned);
            success(200, numbers)
        }
        ("POST", ["cleanOutServer"]) => post_job(node, request, Task::CleanOut).await,
        ("POST", ["resignLeadership"]) => {
            let asked = request.json::<Value>()?["waitForInSync"] == true;
            let wait_for_in_sync = asked && node.release.version.minor() >= (3, 12);
            post_job(node, request, Task::Resign { wait_for_in_sync }).await
        }
        ("GET", ["queryAgencyJob"]) => {
            let id = request.parameter("id").ok_or_else(|| Refusal::bad("missing id parameter"))?;
            let report = refresh(node).await?.job_report(id);
            success(200, report.ok_or_else(|| Refusal::new(404, "no such job"))?)
        }
        ("POST", ["cancelAgencyJob"]) => {
            let id = text(&request.json::<Value>()?["id"])?;
            submit(node, Order::CancelJob(id.clone())).await?;
            success(200, json!({ "job": id, "status": "aborted" }))
        }
        ("POST", ["removeServer"]) => remove_server(node, &request.json()?).await,
        ("GET", ["maintenance"]) => success(200, json!({ "result": refresh(node).await?.mode() })),
        ("PUT", ["maintenance"]) => maintenance(node, &request.json()?).await,
        ("GET", ["maintenance", server]) => {
            let until = refresh(node).await?.member_maintenance.get(*server).copied();
            let on =
                |until| json!({ "result": { "Mode": "maintenance", "Until": clock::text(until) } });
            success(200, until.map_or(json!({}), on))
        }
        ("PUT", ["maintenance", server]) => {
            let body: Value = request.json()?;
            let until = match body["mode"].as_str() {
                Some("maintenance") => Some(after(body["timeout"].as_u64().unwrap_or(3600))?),
                Some("normal") => None,
                _ => return Err(Refusal::bad("mode must be maintenance or normal")),
            };
            submit(node, Order::MemberMaintenance { server: (*server).to_owned(), until }).await?;
            success(200, json!({}))
        }
        (_, [name, ..]) if NAMES.contains(name) => Err(wrong_method()),
        _ => Err(unknown(request)),
    }
}

/// The reply to `GET /_api/cluster/endpoints`: the coordinators' addresses.
pub async fn endpoints(node: &Node) -> Answer {
    let cluster = refresh(node).await?;
    let reports = cluster.servers.values().map(|server| &server.report);
    let coordinators = reports.filter(|report| report.role == Role::Coordinator);
    let endpoints = coordinators.map(|report| json!({ "endpoint": report.endpoint }));
    success(200, json!({ "endpoints": Vec::from_iter(endpoints) }))
}

fn text(value: &Value) -> Result<String, Refusal> {
    value.as_str().map(str::to_owned).ok_or_else(|| Refusal::bad("a string is expected"))
}

fn after(seconds: u64) -> Result<Timestamp, Refusal> {
    Timestamp::now().checked_add(Duration::from_secs(seconds)).map_err(Refusal::bad)
}

async fn post_job(node: &Node, request: &Request, task: Task) -> Answer {
    let server = text(&request.json::<Value>()?["server"])?;
    let (id, creator) = (rand::random::<u32>().to_string(), node.id().to_owned());
    submit(node, Order::PostJob { id: id.clone(), server, task, creator }).await?;
    success(202, json!({ "id": id }))
}

async fn remove_server(node: &Node, body: &Value) -> Answer {
    let server = text(body.get("server").unwrap_or(body))?;
    let deadline = Instant::now() + clock::seconds(60.0);
    loop {
        match submit(node, Order::RemoveServer(server.clone())).await {
            Err(refusal) if refusal.code == 412 && Instant::now() < deadline => {
                clock::sleep(0.5).await
            }
            outcome => return outcome.map(|_| ().into_response()),
        }
    }
}

async fn maintenance(node: &Node, body: &Value) -> Answer {
    let until = match body.as_str() {
        Some("off") => None,
        Some("on") => Some(after(3600)?),
        Some(seconds) => Some(after(seconds.parse().map_err(Refusal::bad)?)?),
        None => Some(after(body.as_u64().ok_or_else(|| Refusal::bad("on, off or seconds"))?)?),
    };
    submit(node, Order::Maintenance(until)).await?;
    let mut view = node.view.subscribe();
    let noticed = view.wait_for(|cluster| cluster.resting == until.is_some());
    if timeout(clock::seconds(120.0), noticed).await.is_err() {
        return Err(Refusal::new(504, "the supervision has not switched"));
    }
    let state = if until.is_some() { "deactivated" } else { "reactivated" };
    success(200, json!({ "warning": format!("Cluster supervision {state}.") }))
}
