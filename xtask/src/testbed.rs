//! The cluster that a command works on: xtask's own, or one that the user called disposable.
//!
//! Every program that talks to a cluster is started here, with an explicit kubeconfig.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::cargo::Profile;
use crate::cluster::{self, Cluster, Network, interrupt};
use crate::workspace::{self, Operator};
use crate::{images, process, simulator, tools};

/// The options that name somebody else's cluster.
#[derive(clap::Args)]
#[command(next_help_heading = "Using your own cluster")]
pub struct Disposable {
    /// Use the only context of this file. Anything in that cluster may be changed or deleted
    #[arg(long, value_name = "KUBECONFIG")]
    disposable_cluster: Option<PathBuf>,
    /// A shell command that loads an image archive into it, such as 'kind load image-archive'.
    /// Without it no image is built, and the cluster must have them already
    #[arg(long, value_name = "COMMAND", requires = "disposable_cluster")]
    load_image_with: Option<String>,
}

/// The options of a command that normally starts a cluster for itself.
#[derive(clap::Args)]
pub struct Choice {
    /// Use the cluster of `cargo xtask cluster up` instead of starting one
    #[arg(long, conflicts_with = "disposable_cluster")]
    running_cluster: bool,
    #[command(flatten)]
    disposable: Disposable,
}

pub enum Testbed {
    Ours(Cluster),
    Foreign { kubeconfig: PathBuf, load: Option<String>, client: tools::Client },
}

impl Disposable {
    /// The cluster that the options name, if they do.
    pub fn open(&self) -> Result<Option<Testbed>> {
        let Some(file) = &self.disposable_cluster else { return Ok(None) };
        let kubeconfig =
            file.canonicalize().with_context(|| format!("cannot read {}", file.display()))?;
        let everyday =
            env::home_dir().and_then(|home| home.join(".kube/config").canonicalize().ok());
        let advice =
            "write the disposable cluster alone to another file, as `kind get kubeconfig` does";
        ensure!(
            everyday.as_ref() != Some(&kubeconfig),
            "{} holds your current context: {advice}",
            file.display()
        );

        let testbed = Testbed::Foreign {
            kubeconfig,
            load: self.load_image_with.clone(),
            client: tools::Client::ensure()?,
        };
        let contexts = tools::output(testbed.command("kubectl").args([
            "config",
            "get-contexts",
            "--output=name",
        ]))?;
        let count = contexts.lines().count();
        ensure!(count == 1, "{} holds {count} contexts: {advice}", file.display());
        tools::output(testbed.command("kubectl").args([
            "get",
            "--raw=/readyz",
            "--request-timeout=30s",
        ]))
        .with_context(|| format!("the cluster in {} does not answer", file.display()))?;
        if let Testbed::Foreign { load: Some(_), .. } = testbed {
            tools::server_images()?.iter().try_for_each(|archive| testbed.load(archive))?;
        }
        Ok(Some(testbed))
    }
}

impl Choice {
    /// Fails, with what to do, if a cluster has to be started and cannot be.
    pub fn check(&self) -> Result<()> {
        if self.running_cluster || self.disposable.disposable_cluster.is_some() {
            Ok(())
        } else {
            check_can_start()
        }
    }

    /// Runs `work` on the chosen cluster. A cluster that was started for this is removed afterwards, also
    /// after Ctrl-C.
    pub fn with<T>(&self, work: impl FnOnce(&Testbed) -> Result<T>) -> Result<T> {
        if let Some(testbed) = self.disposable.open()? {
            return work(&testbed);
        }
        if self.running_cluster {
            return work(&Testbed::running()?);
        }
        check_can_start()?;
        let _lock = lock_build_folder()?;
        with_new(&private_folder()?, &Network::default(), work)
    }
}

/// Runs `work` on a further cluster, which has only IPv6 and another domain than the usual one.
pub fn with_ipv6<T>(work: impl FnOnce(&Testbed) -> Result<T>) -> Result<T> {
    let network = Network { ipv6: true, domain: "k8s.example.test".into() };
    with_new(&private_folder()?.with_extension("ipv6"), &network, work)
}

fn with_new<T>(
    folder: &Path,
    network: &Network,
    work: impl FnOnce(&Testbed) -> Result<T>,
) -> Result<T> {
    let _signals = interrupt::defer()?;
    // Remove a cluster that an earlier run left behind because it was killed.
    Cluster::find_in(folder)?.map(Cluster::down).transpose()?;
    let result = work(&Testbed::Ours(Cluster::up_in(folder, network)?));
    let removed =
        Cluster::find_in(folder).and_then(|cluster| cluster.map(Cluster::down).transpose());
    result.and_then(|value| removed.map(|_| value))
}

/// Takes a lock that serialises the runs in this build folder. Otherwise one run would remove another's
/// cluster as a leftover.
fn lock_build_folder() -> Result<File> {
    fs::create_dir_all(workspace::target_dir())?;
    let lock = File::create(workspace::target_dir().join("cluster.lock"))?;
    if lock.try_lock().is_err() {
        println!("Waiting for another run to finish with its cluster.");
        lock.lock()?;
    }
    Ok(lock)
}

/// The state folder of a temporary cluster. Each build folder has its own, so that two checkouts can be
/// tested at once.
fn private_folder() -> Result<PathBuf> {
    let digest = Sha256::digest(workspace::target_dir().as_os_str().as_encoded_bytes());
    Ok(tools::cache::root()?.join(format!("cluster-{}", hex::encode(&digest[..4]))))
}

/// Fails, with what is missing, unless this machine can run xtask's own cluster.
pub fn check_can_start() -> Result<()> {
    let missing = cluster::preflight();
    ensure!(
        missing.is_empty(),
        "cannot start a cluster without {}\nTo use one that you have, such as kind, add --disposable-cluster KUBECONFIG",
        missing.join("; and without ")
    );
    Ok(())
}

impl Testbed {
    /// The cluster of `cargo xtask cluster up`.
    pub fn running() -> Result<Self> {
        Cluster::find()?
            .map(Self::Ours)
            .context("no cluster is running: start one with `cargo xtask cluster up`")
    }

    /// A command that works on this cluster, with the variable that tells the test harness that the cluster
    /// is disposable.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let (mut command, kubeconfig) = match self {
            Self::Ours(cluster) => (cluster.command(program), cluster.kubeconfig()),
            Self::Foreign { kubeconfig, client, .. } => {
                let mut command = Command::new(program);
                command.env("PATH", client.path_variable()).env_remove("DECKHAND_XTASK");
                (command, kubeconfig.clone())
            }
        };
        // HELM_KUBEAPISERVER and its like would lead helm to another cluster.
        for (name, _) in
            env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"HELM_"))
        {
            command.env_remove(name);
        }
        command
            .current_dir(workspace::root())
            .env("KUBECONFIG", &kubeconfig)
            .env("KUBECACHEDIR", workspace::target_dir().join("kubectl-cache"))
            .env("DECKHAND_DISPOSABLE_KUBECONFIG", &kubeconfig)
            // A polling test creates an error in every round, and a backtrace on each would bury the message.
            .env("RUST_LIB_BACKTRACE", "0")
            .env("DECKHAND_IMAGES", images::folder());
        command
    }

    /// Builds the operators' images, and those of the simulator and of a given etcd where they are needed, and loads them.
    pub fn provide(&self, operators: &[Operator], profile: Profile) -> Result<()> {
        if let Self::Foreign { load: None, .. } = self {
            println!(
                "Using the images that the cluster has: --load-image-with would build and load new ones."
            );
            return Ok(());
        }
        let mut archives =
            [images::build(operators, profile)?, simulator::build(operators)?].concat();
        if operators.iter().any(|operator| operator.name == "db-inspector") {
            archives.extend(tools::given_etcd_image()?);
        }
        archives.iter().try_for_each(|archive| self.load(archive))
    }

    /// Loads the images that were last built.
    pub fn provide_as_built(&self, operators: &[Operator]) -> Result<()> {
        if let Self::Foreign { load: None, .. } = self {
            return Ok(());
        }
        for archive in simulator::archives(operators).iter().filter(|archive| archive.exists()) {
            self.load(archive)?;
        }
        operators.iter().try_for_each(|operator| {
            println!("Using the last image that was built of {}.", operator.name);
            self.load(&images::archive(*operator))
        })
    }

    /// Gives the images of an archive to every node.
    pub fn load(&self, archive: &Path) -> Result<()> {
        match self {
            Self::Ours(cluster) => cluster.load_image(archive),
            Self::Foreign { load, .. } => {
                let load = load.as_ref().context("--load-image-with is not set")?;
                process::run(
                    self.command("sh").args(["-c", &format!("{load} \"$1\""), "sh"]).arg(archive),
                )
            }
        }
    }
}
