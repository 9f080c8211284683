//! The program of the proof Job. It runs in Vault's image, restores a snapshot into a Vault that is thrown away,
//! unseals that Vault, and checks that all of the data can be read.
//!
//! A restored Vault at once revokes expired leases and rotates overdue credentials, in the real databases and clouds.
//! So the Vault that gets the data runs in a `jail`, with no environment. It cannot reach an auto-unseal seal either,
//! which is why `seal` has a second, empty Vault open the snapshot's root key.

mod archive;
pub mod barrier;
mod jail;
mod seal;
mod server;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use archive::Entry;
use barrier::{Keyring, SEAL_CONFIG, STORED_KEYS, Sealed};
use operator_core::backup::FILE;
use operator_core::pods::TERMINATION_LOG;
use secrecy::SecretString;
use server::Server;

use super::snapshot::verify;
use crate::client::Unsealing;
use crate::model::keys::UNSEAL_KEY;
use crate::model::{Share, Split};
use crate::names::{CONFIG_KEY, KEYS_DIR, RENDERED_DIR, SHAMIR};

/// Vault loads its leases after it has become active, and seals itself if it cannot. It is watched for this long.
const WATCH: Duration = Duration::from_secs(10);
const UPLOAD_DEADLINE: Duration = Duration::from_hours(1);
/// The tables of audit devices are left out. Vault does not start unless it can open one of the devices, and their
/// files and sockets are not here.
const AUDIT_TABLES: [&str; 2] = ["core/audit", "core/local-audit"];
/// What only a Vault with auto-unseal stores.
const OF_AUTO_UNSEAL: [&str; 3] =
    ["core/recovery-config", "core/recovery-key", "core/seal-gen-info"];

#[derive(clap::Args)]
pub struct Prove {
    /// Vault's program
    #[arg(long)]
    program: PathBuf,
    /// The snapshot
    #[arg(long, default_value = FILE)]
    file: PathBuf,
    /// The folder that has each unseal key as a file
    #[arg(long, default_value = KEYS_DIR)]
    keys: PathBuf,
    /// The folder with the vault.hcl that has the seal
    #[arg(long, default_value = RENDERED_DIR)]
    config: PathBuf,
    /// Where the result is written
    #[arg(long, default_value = TERMINATION_LOG)]
    result: PathBuf,
}

impl Prove {
    pub async fn run(&self) -> Result<()> {
        // The resource's status quotes only the last line of the result.
        let proven = self.prove().await.map_err(|error| format!("{error:#}").replace('\n', " "));
        let (Ok(result) | Err(result)) = &proven;
        fs::write(&self.result, result)?;
        tracing::info!("{}", proven.map_err(|cause| anyhow!(cause))?);
        Ok(())
    }

    async fn prove(&self) -> Result<String> {
        verify(File::open(&self.file)?)?;
        let sealed = Sealed::read(&self.file)?;
        let work = std::env::temp_dir().join(format!("proof-{}", std::process::id()));
        let (stored_keys, unseal_keys) = if sealed.seal_type() == SHAMIR {
            let unseal_keys = unseal_keys(&self.keys)?;
            (sealed.open_with(&unseal_keys)?, Some(unseal_keys))
        } else {
            let config = fs::read_to_string(self.config.join(CONFIG_KEY))
                .context("the snapshot was made with auto-unseal, and this Vault has no seal")?;
            let opened = seal::open(&self.program, &work.join("seal"), &config, &sealed).await;
            (opened.context("the seal does not open the snapshot")?, None)
        };
        let entries = Keyring::open(&sealed, &stored_keys)?.check(&self.file)?;

        let mut vault = Server::jailed(&self.program, &work.join("vault")).await?;
        let reply = vault.client().init(Split { shares: 1, threshold: 1 }, false).await?;
        let own_keys = reply.keys.unwrap_or_default();
        let empty_cluster = unseal(&mut vault, &own_keys).await?;
        let copy = work.join("copy.snap");
        let new_seal = unseal_keys.is_none().then(|| barrier::as_shamir(&stored_keys, &own_keys));
        let new_seal = new_seal.transpose()?;
        archive::rewrite(&self.file, &copy, |entry| edit(entry, new_seal.as_ref()))?;
        let root = vault.client().within(UPLOAD_DEADLINE).with_token(&reply.root_token);
        let sent = root.restore(tokio::fs::File::open(&copy).await?.into(), true).await;
        sent.context("Vault refuses the snapshot")?;
        // The data has other keys, so Vault seals itself. It must restart to learn how many of them it takes.
        vault.until("take the snapshot's data", |health| health.sealed).await?;
        vault.restart().await?;

        let cluster = unseal(&mut vault, unseal_keys.as_ref().unwrap_or(&own_keys)).await?;
        ensure!(
            cluster != empty_cluster,
            "Vault did not take the snapshot's data. See the pod's log"
        );
        tokio::time::sleep(WATCH).await;
        let health = vault.client().health().await;
        let has_lasted = health.is_ok_and(|health| !health.sealed && !health.standby);
        ensure!(has_lasted, "Vault opened the data and then gave up. See the pod's log");
        Ok(format!("Vault unsealed it as cluster {cluster}, and all {entries} entries decrypt"))
    }
}

/// What becomes of an entry on its way into the jailed Vault. `new_seal` has the stored keys and the seal's settings
/// that replace those of auto-unseal.
fn edit(entry: Entry, new_seal: Option<&(Share, Vec<u8>)>) -> Option<Entry> {
    let value = match new_seal {
        _ if AUDIT_TABLES.iter().any(|key| entry.is(key)) => return None,
        Some(_) if OF_AUTO_UNSEAL.iter().any(|key| entry.is(key)) => return None,
        Some((stored_keys, _)) if entry.is(STORED_KEYS) => stored_keys.to_vec(),
        Some((_, settings)) if entry.is(SEAL_CONFIG) => settings.clone(),
        _ => return Some(entry),
    };
    Some(Entry { value, ..entry })
}

/// Unseals Vault, waits until it is active, and returns its cluster's ID.
async fn unseal(vault: &mut Server, keys: &[SecretString]) -> Result<String> {
    // Vault's own message is not passed on, because it may quote a part of a key.
    let answer = vault.client().unseal(keys).await;
    ensure!(
        matches!(answer, Ok(Unsealing::Open | Unsealing::Joining)),
        "Vault does not unseal. See the pod's log"
    );
    let health = vault.until("become active", |health| !health.sealed && !health.standby).await?;
    Ok(health.cluster_id.unwrap_or_default())
}

/// The unseal keys of the mounted key Secret, in the order in which the operator would use them.
fn unseal_keys(folder: &Path) -> Result<Vec<SecretString>> {
    let read = |number| fs::read(folder.join(format!("{UNSEAL_KEY}{number}"))).ok();
    let keys = Vec::from_iter(
        (0..=u8::MAX).filter_map(read).map(|key| String::from_utf8_lossy(&key).trim().into()),
    );
    ensure!(!keys.is_empty(), "the key Secret holds no unseal keys");
    Ok(keys)
}
