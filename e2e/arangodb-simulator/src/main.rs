//! A simulator of `arangod` 3.10 to 3.12, for tests where the real server is not available.
//!
//! It takes arangod's command line, keeps documents in its data directory, and answers the HTTP calls that an
//! operator makes. It refuses what a real cluster refuses, and loses data where a real one would. It also
//! records unsafe acts, such as stopping two agents at once. It shares no code with db-inspector, so that a
//! misreading of ArangoDB in one shows up against the other.
//!
//! Paths under `/_simulator` do not exist in arangod. The servers talk to each other there, and tests read
//! the record of violations and inject faults.
//!
//! | Module | Job |
//! |---|---|
//! | `options`, `release`, `directory` | What is checked at the start |
//! | `http`, `tls`, `auth`, `routes` | What a client sees |
//! | `cluster` | The agency's content and every rule about it; pure |
//! | `agency` | How agents elect a leader and replicate that content |
//! | `node`, `member` | One process, and its dealings with the agency |
//! | `shards`, `revision` | Documents, and their replication |
//! | `storage` | The files that hold it all, and how they fail |
//! | `tools` | `arangodump` and `arangorestore` |

mod agency;
mod auth;
mod clock;
mod cluster;
mod directory;
mod http;
mod member;
mod node;
mod options;
mod release;
mod revision;
mod routes;
mod shards;
mod storage;
mod tls;
mod tools;

use std::process::ExitCode;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::directory::Directory;
use crate::node::{Node, Phase};
use crate::options::{Options, Role};
use crate::release::Release;

/// Why the process ends, with arangod's exit code for it.
#[derive(Debug)]
struct Fatal(u8, String);

impl Fatal {
    const FAILED: u8 = 1;
    const UNKNOWN_OPTION: u8 = 3;
    const BAD_VALUE: u8 = 4;
    const UPGRADE_REQUIRED: u8 = 11;
    const DOWNGRADE_REQUIRED: u8 = 12;
    const PORT_IN_USE: u8 = 21;
    const LOCKED: u8 = 22;
}

impl<E: Into<anyhow::Error>> From<E> for Fatal {
    fn from(error: E) -> Self {
        Self(Self::FAILED, format!("{:#}", error.into()))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(Fatal(code, message)) => {
            clock::log(format_args!("FATAL {message}"));
            ExitCode::from(code)
        }
    }
}

async fn run() -> Result<(), Fatal> {
    let mut terminate = signal(SignalKind::terminate())?;
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let release = Release::of_image()?;
    let program = std::env::args().next().unwrap_or_default();
    if let Some(tool @ ("arangodump" | "arangorestore")) = program.rsplit('/').next() {
        return Ok(tools::run(tool, release).await?);
    }
    let options = Options::parse(std::env::args().skip(1), release)?;
    let directory = Directory::open(&options, release)?;
    clock::log(format_args!("a simulator of ArangoDB {}, as {}", release.version, directory.id));
    if options.switch("database.check-version") == Some(true) {
        clock::log("the data is of this version");
        return Ok(());
    }
    if options.only_upgrades() {
        clock::log("database upgrade passed");
        return Ok(());
    }

    let node = Arc::new(Node::new(options, release, directory)?);
    let address = node.options.listen;
    let listener = TcpListener::bind(address).await.map_err(|error| {
        Fatal(Fatal::PORT_IN_USE, format!("unable to bind to endpoint {address}: {error}"))
    })?;
    tokio::select! {
        failure = http::serve(&node, listener) => Err(failure.into()),
        failure = work(&node) => Err(failure.into()),
        () = async {
            // arangod blocks the signal until it has started, however long that takes.
            while node.phase() == Phase::Starting {
                clock::sleep(0.1).await;
            }
            tokio::select! { _ = terminate.recv() => (), () = node.shutdown.notified() => () }
            member::resign_if_told(&node).await;
            node.enter(Phase::Stopping);
            member::report_stop(&node).await;
        } => Ok(()),
    }
}

/// Runs the server's background tasks. It returns only with a failure.
async fn work(node: &Arc<Node>) -> anyhow::Error {
    let duty = async {
        match (&node.agent, node.options.role) {
            (Some(agent), _) => agent.run(node).await,
            (None, Role::DbServer) => tokio::select! {
                failure = member::send_heartbeats(node) => failure,
                failure = shards::maintain(node) => failure,
            },
            (None, _) => member::send_heartbeats(node).await,
        }
    };
    tokio::select! {
        failure = duty => failure,
        failure = member::report_violations(node) => failure,
        failure = maintain_storage(node) => failure,
    }
}

/// Recovers from a full disk, and writes every 12.5 seconds as arangod does with its counters. So the
/// sequence number rises while no client writes.
async fn maintain_storage(node: &Node) -> anyhow::Error {
    let storage = &node.directory.storage;
    loop {
        for _ in 0..25 {
            clock::sleep(0.5).await;
            if let Some(error) = storage.background_error().filter(|_| node.agent.is_some()) {
                return anyhow::anyhow!("the agent cannot persist its log: {error}");
            }
            storage.resume();
        }
        let _ = storage.put("settings", &node.boot);
    }
}
