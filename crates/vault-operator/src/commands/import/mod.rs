//! The `import` command: looks at a running release of vault-helm or openbao-helm, or at a `Vault` resource of
//! bank-vaults, and prints the manifest and the steps that move it here.
//!
//! Only this file talks to the API server. Everything else is a pure function of the objects that it has read.
//!
//! | File | Holds |
//! |---|---|
//! | `secrets`, `settings`, `bank_vaults` | What may be printed, a server's configuration, and bank-vaults' resource |
//! | `origin` | The old installation: its StatefulSet, its server and its Services |
//! | `draft`, `server`, `pods`, `network`, `external_config`, `writes` | The new resource's spec, and what is left out of it |
//! | `steps`, `convert` | What is printed |

mod bank_vaults;
mod convert;
mod draft;
mod external_config;
mod network;
mod origin;
mod pods;
mod secrets;
mod server;
mod settings;
mod steps;
#[cfg(test)]
mod tests;
mod writes;

use anyhow::Result;
use operator_core::import::{Objects, list_resources};

use crate::api::VaultService;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The Helm release, its StatefulSet, or bank-vaults' Vault resource
    #[arg(value_name = "SOURCE")]
    source: String,
    /// Its namespace [default: the kubeconfig's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The new resource's name [default: one like the old one's that is free]
    #[arg(long)]
    name: Option<String>,
}

/// Prints the manifest on standard output, and the steps on standard error.
pub async fn run(args: Args) -> Result<()> {
    let client = operator_core::read_only_client().await?;
    let objects = Objects::read::<VaultService>(&client, args.namespace).await?;
    // Whoever runs a chart need not be allowed to list bank-vaults' kind.
    let resources = match origin::chart_set(&objects, &args.source) {
        Some(_) => Vec::new(),
        None => list_resources(&client, &objects.namespace, &bank_vaults::kind()).await?,
    };
    convert::convert(&objects, &resources, &args.source, args.name.as_deref())?.print()
}
