//! Has an auto-unseal seal decrypt a snapshot's root key, without giving any data to a Vault that has a network.
//!
//! A Vault that joins Raft shows that it has the cluster's seal by decrypting a challenge from the leader. So an empty
//! Vault with the real seal is told to join this process, and gets the snapshot's encrypted root key as its challenge.
//! That works with any type of seal, and needs no recovery keys.

use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::body::Bytes;
use axum::http::StatusCode;
use axum::routing::any;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::barrier::Sealed;
use super::server::Server;
use crate::model::Share;
use crate::resources::hcl::syntax::{self, Item};

const BOOTSTRAP: &str = "/v1/sys/storage/raft/bootstrap";

/// Returns the snapshot's stored keys in the clear. `config` is the real Vault's `vault.hcl`, of which only the seal
/// is used.
pub async fn open(program: &Path, folder: &Path, config: &str, sealed: &Sealed) -> Result<Share> {
    let stanzas = seal_stanzas(config);
    ensure!(!stanzas.is_empty(), "this Vault has no seal");
    let vault = Server::with_seal(program, folder, &stanzas).await?;

    let challenge = BASE64_STANDARD.encode(&sealed.stored_keys);
    let challenge = json!({ "data": { "challenge": challenge, "seal_config": sealed.config } });
    let (answers, mut answered) = mpsc::unbounded_channel();
    // The answer is refused, so that the empty Vault never goes on to join.
    let take_answer = async move |body: Bytes| {
        _ = answers.send(body);
        StatusCode::BAD_REQUEST
    };
    let leader = Router::new()
        .route(&format!("{BOOTSTRAP}/challenge"), any(challenge.to_string()))
        .route(&format!("{BOOTSTRAP}/answer"), any(take_answer));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let join = json!({ "leader_api_addr": format!("http://{}", listener.local_addr()?) });
    let leading = tokio::spawn(axum::serve(listener, leader).into_future());
    let joined = vault.client().write("sys/storage/raft/join", join).await;
    leading.abort();

    let answer = answered.try_recv().ok().and_then(|body| {
        let body: Value = serde_json::from_slice(&body).ok()?;
        BASE64_STANDARD.decode(body["answer"].as_str()?).ok()
    });
    match answer {
        Some(answer) => Ok(Share::new(answer)),
        None => joined.map(|_| None)?.context("Vault gave no answer"),
    }
}

/// The stanzas of the seals that are not disabled.
fn seal_stanzas(config: &str) -> String {
    let (items, _) = syntax::parse(config).unwrap_or_default();
    let is_seal = |item: &&Item| {
        ["seal", "kms", "hsm"].contains(&item.name().as_str())
            && !item.get("disabled").is_some_and(Item::is_true)
    };
    items.iter().filter(is_seal).map(|item| format!("{}\n", item.lines)).collect()
}
