//! The `import` command: looks at a running StatefulSet, and prints the manifest and the steps that move it here.
//!
//! The new `Redis` resource and its pods are called the group. It copies the old master's data until the cut-over, when
//! it takes over the writes.
//!
//! Only this file talks to the API server. Everything else is a pure function of the [`Objects`] that it has read.
//!
//! | File | Holds |
//! |---|---|
//! | `server` | The directives that a container starts its server with |
//! | `origin` | The workloads that make up the old installation, and how its master is reached |
//! | `draft`, `config`, `security`, `pods`, `network` | The new group's spec, and what is left out of it |
//! | `steps`, `convert` | What is printed |

mod config;
mod convert;
mod draft;
mod network;
mod origin;
mod pods;
mod security;
mod server;
mod steps;
#[cfg(test)]
mod tests;

use anyhow::Result;
use operator_core::import::Objects;

use crate::api::Redis;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The StatefulSet, or a Bitnami release's full name, such as shop-redis
    #[arg(value_name = "STATEFULSET")]
    source: String,
    /// Its namespace [default: the pod's or the kubeconfig's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The new resource's name [default: one like the StatefulSet's that is free]
    #[arg(long)]
    name: Option<String>,
}

/// Prints the manifest on standard output, and the steps on standard error.
pub async fn run(args: Args) -> Result<()> {
    let client = operator_core::read_only_client().await?;
    let objects = Objects::read::<Redis>(&client, args.namespace).await?;
    convert::convert(&objects, &args.source, args.name.as_deref())?.print()
}
