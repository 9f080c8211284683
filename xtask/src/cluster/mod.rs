//! `cargo xtask cluster`: a real three-node Kubernetes, made of Linux namespaces alone.
//!
//! Three kinds of process run this code:
//! - the user's command ([`up`], [`handle`]), on the host;
//! - [`control`], the first process of the cluster's namespaces, which runs the control plane and owns the nodes;
//! - a [`node`], in namespaces nested within those, which runs containerd, the kubelet and kube-proxy.
//!
//! Ending the control process makes the kernel end every other process and drop every mount and network device. Only
//! cgroups and the state folder outlast it, and [`state`] records both before they are made.

mod cgroups;
mod control;
mod control_plane;
mod handle;
mod image_store;
pub mod interrupt;
mod namespaces;
mod network;
mod node;
mod node_set;
mod pki;
mod preflight;
mod process;
mod program;
mod rootfs;
mod state;
mod storage;
mod supervise;
mod up;
mod wait;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Subcommand;

pub use self::handle::Cluster;
pub use self::network::Network;
use self::network::Node;
use self::node_set::Action;
pub use self::preflight::preflight;
use self::state::State;

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Start a three-node Kubernetes with storage and server images (needs root)
    Up(Network),
    /// End the cluster and remove all that it made, also after a crash
    Down,
    /// Show the cluster's nodes and images; fails if it is not running
    Status,
    /// Run a command on the cluster's network, with kubectl and helm set up
    Exec {
        program: OsString,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Give the images of an archive to every node
    Load { archive: PathBuf },
    /// Stop, start or cut off a node
    Node {
        action: Action,
        /// 1, 2 or 3, or the node's name
        node: Node,
    },
    /// Kill or freeze the API server
    ApiServer { fault: control_plane::Fault },
    #[command(subcommand, hide = true)]
    Internal(Internal),
}

/// The roles in which the cluster starts this program.
#[derive(Debug, Subcommand)]
pub enum Internal {
    Control {
        state: PathBuf,
        system: PathBuf,
        kubernetes: PathBuf,
    },
    Node {
        node: Node,
    },
    Unpack {
        store: PathBuf,
        system: PathBuf,
        archives: Vec<PathBuf>,
    },
    Enter {
        state: PathBuf,
        program: OsString,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Up(network) => {
            Cluster::up(&network)?;
            eprintln!("  Look around:  cargo xtask cluster exec kubectl get nodes");
            eprintln!("  Remove it:    cargo xtask cluster down");
            Ok(())
        }
        Command::Down => {
            let state = State::from_environment()?;
            let outcome = if state.remove()? { "Removed the" } else { "There is no" };
            eprintln!("{outcome} cluster in {state}");
            Ok(())
        }
        Command::Status => running()?.print_status(),
        Command::Exec { program, arguments } => {
            Err(running()?.command(program).args(arguments).exec().into())
        }
        Command::Load { archive } => running()?.load_image(&archive),
        Command::Node { action, node } => running()?.change_node(action, node),
        Command::ApiServer { fault } => running()?.disturb_api_server(fault),
        Command::Internal(Internal::Control { state, system, kubernetes }) => {
            control::run(&State::at(state), &system, &kubernetes)
        }
        Command::Internal(Internal::Node { node }) => node::run(node),
        Command::Internal(Internal::Unpack { store, system, archives }) => {
            image_store::unpack(&store, &system, &archives)
        }
        Command::Internal(Internal::Enter { state, program, arguments }) => {
            namespaces::enter_network(
                &State::at(state).control()?.context("the cluster has ended")?,
            )?;
            let error = std::process::Command::new(&program).args(arguments).exec();
            Err(error).with_context(|| format!("cannot run {}", program.display()))
        }
    }
}

fn running() -> Result<Cluster> {
    let state = State::from_environment()?;
    match Cluster::find()? {
        Some(cluster) => Ok(cluster),
        None if state.record()?.is_some() => bail!(
            "the cluster in {state} is still starting, or has died: \
             `cargo xtask cluster down` removes it and `cargo xtask cluster up` replaces it"
        ),
        None => bail!("there is no cluster in {state}: start one with `cargo xtask cluster up`"),
    }
}
