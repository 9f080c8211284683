//! Keeps a dbserver that has crashed from starting until its followers have taken over its shards.
//!
//! A shard's leader that returns before the agency (the Raft group that supervises the cluster) has declared it failed
//! stays the leader, and its followers copy it. If the crash has cost it the end of its log, they would drop
//! acknowledged writes that only they still have.

use std::time::Duration;

use anyhow::Result;
use futures::future::select_ok;
use jiff::Timestamp;

use crate::client::arangodb::Client;
use crate::model::arangodb::{Agency, keys};
use crate::names::arangodb::TOKEN;

/// The longest wait for the failover. A failover takes about ten seconds, but the agency may be down or unable to do it.
const MAX_WAIT: Duration = Duration::from_mins(1);
const PAUSE: Duration = Duration::from_millis(500);

/// Waits until no failover of this server's shards is pending. The agents' addresses come from arangod's `command`.
pub async fn wait(id: &str, command: &[String]) -> Result<()> {
    let values = |option| command.iter().filter_map(move |argument| argument.strip_prefix(option));
    let in_folder = values("--server.jwt-secret-folder=").map(|folder| format!("{folder}/{TOKEN}"));
    let mut files = values("--server.jwt-secret-keyfile=").map(String::from).chain(in_folder);
    let secret = files.next().map(std::fs::read).transpose()?;
    let token = secret.map(|secret| keys::agency_reader(&secret, Timestamp::now()));
    let agents = values("--cluster.agency-endpoint=");
    let agents = agents.map(|endpoint| Client::of_peer(endpoint, token.clone()));
    let agents = agents.collect::<Result<Vec<_>, _>>()?;
    if agents.is_empty() {
        return Ok(());
    }
    let until_clear = async {
        loop {
            match select_ok(agents.iter().map(|agent| Box::pin(agent.agency()))).await {
                Ok((agency, _)) if !is_due(&agency, id) => return,
                _ => tokio::time::sleep(PAUSE).await,
            }
        }
    };
    println!("{id} starts once no follower is about to take over from it");
    let _ = tokio::time::timeout(MAX_WAIT, until_clear).await;
    Ok(())
}

/// Whether the agency will move the leadership of a shard off this server, if the server stays down.
pub fn is_due(agency: &Agency, id: &str) -> bool {
    agency.maintenance.is_none()
        && !agency.servers_in_maintenance.contains(id)
        && agency.has_successor(id, |_| true)
}
