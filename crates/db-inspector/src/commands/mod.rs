//! The programs that the operator's image runs inside a database's Pods and Jobs, and the `import` command.

pub mod arangodb;
pub mod etcd;
mod import;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use operator_core::backup::{self, FILE};

use self::etcd::snapshot::{check, clear, install, take};
use crate::names::LAUNCHER;
use crate::names::arangodb::DUMP_FOLDER;
use crate::names::etcd::VOLUME_FOLDER;

/// What the operator's image does inside a database's Pods and Jobs.
#[derive(clap::Subcommand, Debug)]
#[command(about = None, long_about = None)]
pub enum Command {
    /// Prints the manifest and the steps that move a running etcd to this operator
    Import(import::Args),
    /// Copies this program into a member's Pod
    #[command(hide = true)]
    InstallLauncher,
    /// Gives an ArangoDB member its ID, or checks its volume, and then starts it
    #[command(hide = true)]
    ArangodbIdentify(arangodb::identify::Identify),
    /// Serves an ArangoDB member's metrics
    #[command(hide = true)]
    ArangodbExporter(arangodb::exporter::Exporter),
    /// Runs arangodump, and packs its output into one file
    #[command(hide = true)]
    ArangodbDump(arangodb::dump::Tool),
    /// Checks a fetched dump, and unpacks it
    #[command(hide = true)]
    ArangodbUnpack {
        /// The deployment has an encryption key
        #[arg(long)]
        has_key: bool,
    },
    /// Runs arangorestore on the unpacked dump
    #[command(hide = true)]
    ArangodbRestore(arangodb::dump::Tool),
    /// Checks a member's volume, and then runs etcd
    #[command(hide = true)]
    EtcdStart(etcd::start::Start),
    /// Succeeds if a member has a quorum, and the same data as another
    #[command(hide = true)]
    EtcdAgree(etcd::agree::Agree),
    /// Takes a snapshot from a member that has a quorum, and checks it
    #[command(hide = true)]
    EtcdSnapshot {
        #[arg(long)]
        url: String,
        #[arg(long)]
        cluster_id: String,
        /// A folder with the files of the operator's Secret
        #[arg(long)]
        credentials: Option<PathBuf>,
        #[command(flatten)]
        login: etcd::login::LoginFiles,
    },
    /// Checks a fetched snapshot, and makes room to unpack it
    #[command(hide = true)]
    EtcdCheck,
    /// Makes the unpacked snapshot the member's data, unless it has some
    #[command(hide = true)]
    EtcdInstall,
    #[command(flatten)]
    Backup(backup::Command),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        let volume = Path::new(VOLUME_FOLDER);
        match self {
            Self::Import(args) => import::run(args).await,
            Self::InstallLauncher => install_launcher(),
            Self::ArangodbIdentify(identify) => identify.run().await,
            Self::ArangodbExporter(exporter) => exporter.run().await,
            Self::ArangodbDump(tool) => tool.dump(),
            Self::ArangodbUnpack { has_key } => {
                arangodb::dump::unpack(Path::new(FILE), Path::new(DUMP_FOLDER), has_key)
            }
            Self::ArangodbRestore(tool) => tool.restore(),
            Self::EtcdStart(start) => start.run(),
            Self::EtcdAgree(agree) => agree.run().await,
            Self::EtcdSnapshot { url, cluster_id, credentials, login } => {
                let taken = take(&url, &cluster_id, credentials.as_deref(), login.read()?).await;
                taken.context("cannot take a snapshot").and_then(|()| check(Path::new(FILE)))
            }
            Self::EtcdCheck => check(Path::new(FILE)).and_then(|()| clear(volume)),
            Self::EtcdInstall => install(volume),
            Self::Backup(command) => command.run().await,
        }
    }
}

/// Copies the running program into the volume from which a member's container runs it, to check the data before the
/// server starts.
fn install_launcher() -> Result<()> {
    let draft = Path::new(LAUNCHER).with_extension("new");
    let copied = fs::copy(std::env::current_exe()?, &draft);
    copied.and_then(|_| fs::rename(&draft, LAUNCHER)).context(format!("cannot write {LAUNCHER}"))
}
