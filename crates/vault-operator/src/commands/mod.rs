//! The operator's subcommands. A user runs `import`, and the others run inside Vault's pods and Jobs.

mod escrow;
mod import;
mod import_job;
pub mod member;
mod plugin;
mod prepare;
mod prove;
mod sidecar;
mod snapshot;
mod start;
mod store;

use operator_core::backup;

#[derive(clap::Subcommand)]
#[command(about = None, long_about = None)]
pub enum Command {
    /// Prints the manifest and the steps that move a Helm release of Vault or OpenBao, or a Vault of bank-vaults, here
    Import(import::Args),
    /// Prepares the volume and the configuration of a Vault pod
    Prepare(prepare::Prepare),
    /// Reloads the certificate of a Vault pod, serves its metrics and watches whether it can write
    Sidecar(member::Member),
    /// In a Vault pod: checks the files, and then becomes Vault
    #[command(hide = true)]
    Start(start::Start),
    /// In a Vault pod: copies a plugin out of its image
    #[command(hide = true)]
    InstallPlugin(plugin::InstallPlugin),
    /// In a Vault pod: fails if Vault gives no answer of any kind
    #[command(hide = true)]
    Alive,
    /// In a Job: checks, copies or leaves the Vault that spec.importFrom names
    #[command(hide = true)]
    ImportJob(import_job::ImportJob),
    /// In a Job: takes a snapshot and checks it
    #[command(hide = true)]
    Snapshot(snapshot::Target),
    /// In a Job: passes on the encrypted keys, to be stored beside the snapshot
    #[command(hide = true)]
    CopyEscrow,
    /// In a Job: checks a snapshot and restores it
    #[command(hide = true)]
    Restore {
        #[command(flatten)]
        vault: snapshot::Target,
        /// Accepts a snapshot that was made with other keys
        #[arg(long)]
        force: bool,
    },
    /// In a Job: copies this program to where a container with Vault's image can run it
    #[command(hide = true)]
    Install,
    /// In a Job: restores a snapshot into a Vault that reaches nothing, and checks it
    #[command(hide = true)]
    Prove(prove::Prove),
    #[command(flatten)]
    Backup(Box<backup::Command>),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Import(args) => import::run(args).await,
            Self::Prepare(options) => prepare::run(&options).await,
            Self::Sidecar(member) => sidecar::run(member).await,
            Self::ImportJob(job) => job.run().await,
            Self::Start(start) => start.run().await,
            Self::InstallPlugin(plugin) => plugin.run(),
            Self::Alive => sidecar::local::probe_liveness().await,
            Self::Snapshot(vault) => vault.snapshot().await,
            Self::CopyEscrow => escrow::copy().await,
            Self::Restore { vault, force } => vault.restore(force).await,
            Self::Install => prepare::install_program(),
            Self::Prove(proof) => proof.run().await,
            Self::Backup(command) => command.run().await,
        }
    }
}
