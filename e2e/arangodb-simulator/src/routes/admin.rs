//! The endpoints that servers of every role answer: version, status, mode, TLS, JWT, licence and shutdown.

use axum::http::header;
use axum::response::IntoResponse;
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{unknown, wrong_method};
use crate::auth::{Caller, Secrets, sha256};
use crate::cluster::{License, Order};
use crate::http::{Answer, Refusal, Request, bare, success};
use crate::member;
use crate::node::{Node, Phase, lock};
use crate::options::Role;
use crate::release::Version;
use crate::tls::Keyfile;

pub async fn answer(node: &Node, path: &[&str], request: &Request, caller: Caller) -> Answer {
    let role = match node.options.role {
        Role::Single => "SINGLE",
        Role::Agent => "AGENT",
        Role::DbServer => "PRIMARY",
        Role::Coordinator => "COORDINATOR",
    };
    let mut about = json!({
        "server": "arango",
        "version": node.release.version.to_string(),
        "license": node.release.edition(),
    });
    let storage = &node.directory.storage;
    let mode = || json!({ "mode": if node.is_read_only() { "readonly" } else { "default" } });
    match (request.method.as_str(), path) {
        ("GET", ["_api" | "_admin", "version"]) => {
            if request.flag("details") {
                about["details"] = json!({ "server-version": about["version"], "role": role });
            }
            bare(200, about)
        }
        // No request runs in the background here, so there is never a result to delete.
        ("DELETE", ["_api", "job", "expired" | "all"]) => bare(200, json!({ "result": true })),
        ("GET", ["_admin", "status"]) => {
            let starting = node.phase() == Phase::Starting;
            let phase = if starting { "in start" } else { "in wait" };
            about["serverInfo"] = json!({
                "role": role, "maintenance": starting, "readOnly": node.is_read_only(),
                "progress": { "phase": phase, "feature": "", "recoveryTick": 0 },
            });
            bare(200, about)
        }
        ("GET", ["_admin", "server", "availability"])
            if node.options.role != Role::Coordinator && !storage.is_healthy() =>
        {
            Err(Refusal::unavailable("service unavailable"))
        }
        ("GET", ["_admin", "server", "availability" | "mode"]) => success(200, mode()),
        ("PUT", ["_admin", "server", "mode"]) => {
            let read_only = request.json::<Value>()?["mode"] == "readonly";
            member::submit(node, Order::SetReadOnly(read_only)).await?;
            success(200, mode())
        }
        ("GET", ["_admin", "server", "role"]) => success(200, json!({ "role": role })),
        ("GET", ["_admin", "server", "id"]) if node.options.role == Role::Single => {
            Err(Refusal::new(500, "not in a cluster"))
        }
        ("GET", ["_admin", "server", "id"]) => success(200, json!({ "id": node.id() })),
        ("GET", ["_admin", "metrics"] | ["_admin", "metrics", "v2"]) => {
            let name = "arangodb_server_statistics_cpu_cores";
            let text = format!("# TYPE {name} gauge\n{name}{{role=\"{role}\"}} 1\n");
            Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], text).into_response())
        }
        ("DELETE", ["_admin", "shutdown"]) => {
            if request.flag("remove_from_cluster") && node.options.role != Role::Single {
                member::submit(node, Order::Unregister(node.id().to_owned())).await?;
            }
            node.shutdown.notify_one();
            bare(200, "OK")
        }
        ("POST", ["_admin", "server", "tls" | "jwt"]) if caller != Caller::Superuser => {
            Err(Refusal::numbered(403, 11, "only the superuser may do this"))
        }
        (method @ ("GET" | "POST"), ["_admin", "server", "tls"]) => {
            let Some(keyfile) = &node.keyfile else { return success(200, json!({ "result": {} })) };
            if method == "POST" {
                keyfile.send_replace(Keyfile::read(&node.options)?);
            }
            success(200, json!({ "result": keyfile.borrow().description }))
        }
        (method @ ("GET" | "POST"), ["_admin", "server", "jwt"])
            if node.release.has_enterprise_features() =>
        {
            if method == "POST" {
                *lock(&node.secrets) = Secrets::read(&node.options)?;
            }
            success(200, json!({ "result": lock(&node.secrets).describe() }))
        }
        ("GET", ["_admin", "license"]) => bare(200, describe_license(node)),
        ("PUT", ["_admin", "license"]) => set_license(node, request).await,
        (_, ["_admin", "shutdown" | "license"] | ["_admin", "server", "tls"]) => {
            Err(wrong_method())
        }
        _ => Err(unknown(request)),
    }
}

fn describe_license(node: &Node) -> Value {
    let now = Timestamp::now().as_second();
    match &node.cluster().license {
        Some(License { text, expires }) => json!({
            "features": { "expires": expires }, "license": text, "hash": sha256(text), "version": 1,
            "status": match expires - now {
                ..=0 => "read-only",
                left if left < 7 * 86_400 => "expiring",
                _ => "good",
            },
        }),
        None if node.release.version >= Version(3, 12, 5) => {
            json!({ "upgrading": false, "diskUsage": { "limitReached": false, "status": "good" } })
        }
        None if node.release.enterprise => {
            json!({ "features": { "expires": now + 3 * 3600 }, "version": 1, "status": "expiring" })
        }
        None => json!({ "license": "none" }),
    }
}

/// A licence is the Base64 of `{"grant": BASE64({"features": {"expires": SECONDS}})}`. No signature is checked.
async fn set_license(node: &Node, request: &Request) -> Answer {
    if !node.release.has_enterprise_features() {
        return Err(Refusal::numbered(501, 31, "the Community Edition cannot be licensed"));
    }
    let text: String = request.json()?;
    let decode = |text: &str| serde_json::from_slice::<Value>(&BASE64.decode(text).ok()?).ok();
    let grant = decode(&text).and_then(|outer| decode(outer["grant"].as_str()?));
    let expires = grant.and_then(|grant| grant["features"]["expires"].as_i64());
    let expires = expires.ok_or_else(|| Refusal::numbered(400, 9001, "invalid license"))?;
    let (license, force) = (License { text, expires }, request.flag("force"));
    member::submit(node, Order::SetLicense { license, force }).await?;
    bare(201, json!({ "result": { "error": false, "code": 201 } }))
}
