//! The `import` command: looks at a running etcd, and prints the manifest and the steps that move it here.
//!
//! Only this file talks to the API server. Everything else is a pure function of the objects that it has read.
//!
//! | File | Holds |
//! |---|---|
//! | `stateful_set` | The new spec for a StatefulSet, such as that of Bitnami's chart |
//! | `resource` | The new spec for an EtcdCluster, such as one of the CoreOS operator |
//! | `draft`, `convert` | What both have in common, and what is printed |

mod convert;
mod draft;
mod resource;
mod stateful_set;
#[cfg(test)]
mod tests;

use anyhow::Result;
use operator_core::import::Objects;

use crate::api::etcd::EtcdCluster;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// An etcd's StatefulSet, such as a Bitnami release's shop-etcd, or an EtcdCluster of the CoreOS operator
    source: String,
    /// Its namespace [default: the pod's or the kubeconfig's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The new resource's name [default: one like the source's that is free]
    #[arg(long)]
    name: Option<String>,
}

/// Prints the manifest on standard output, and the steps on standard error.
pub async fn run(args: Args) -> Result<()> {
    let client = operator_core::read_only_client().await?;
    let objects = Objects::read::<EtcdCluster>(&client, args.namespace).await?;
    convert::convert(&objects, &args.source, args.name.as_deref())?.print()
}
