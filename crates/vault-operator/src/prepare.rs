//! The init container: fixes the pod's configuration, copies this program for Vault's container, and
//! makes the folder for Vault's storage.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use operator_core::text;

use crate::names::{CONFIG_DIR, CONFIG_KEY, OPERATOR, RENDERED_DIR, STORE, VOLUME_DIR};

const POLL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Orders {
    /// The checksum of the configuration that the pod was made for
    #[arg(long, env = "DECKHAND_CONFIG_CHECKSUM")]
    config_checksum: String,
    /// The init attempt for which the volume's content is to be set aside
    #[arg(long, env = "DECKHAND_SET_ASIDE", default_value = "")]
    set_aside: String,
}

pub async fn run(orders: &Orders) -> Result<()> {
    let file = |folder| Path::new(folder).join(CONFIG_KEY);
    while !keep_config(&file(RENDERED_DIR), &file(CONFIG_DIR), &orders.config_checksum)? {
        tracing::info!("Waiting for the ConfigMap to hold this pod's configuration");
        tokio::time::sleep(POLL).await;
    }
    install_program(Path::new(CONFIG_DIR)).context("cannot copy the operator's program")?;
    storage(Path::new(VOLUME_DIR), &orders.set_aside)
}

/// Vault's container runs it, and has another image.
fn install_program(folder: &Path) -> std::io::Result<()> {
    let draft = folder.join(format!("{OPERATOR}.next"));
    fs::copy(std::env::current_exe()?, &draft)?;
    fs::rename(draft, folder.join(OPERATOR))
}

/// Gives the pod its own copy of the configuration that it was made for, and says whether it has one.
///
/// On the shared ConfigMap, a bad change would also stop each old pod that happened to restart.
fn keep_config(rendered: &Path, own: &Path, checksum: &str) -> Result<bool> {
    let read = |path| fs::read_to_string(path).ok().filter(|it| text::checksum(it) == checksum);
    if read(own).is_some() {
        return Ok(true);
    }
    let Some(config) = read(rendered) else { return Ok(false) };
    fs::write(own, config).context("cannot copy the configuration")?;
    Ok(true)
}

/// `attempt` is empty unless the operator has found that nobody holds the keys to this volume.
///
/// The folder that an order makes is also the record that it was carried out, so an order never acts twice.
fn storage(volume: &Path, attempt: &str) -> Result<()> {
    let store = volume.join(STORE);
    if !attempt.is_empty() {
        let legal = attempt.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        ensure!(legal, "{attempt:?} is not the ID of an attempt");
        let aside = volume.join(format!("set-aside-{attempt}"));
        if !aside.try_exists()? {
            fs::create_dir_all(&store)?;
            fs::rename(&store, &aside).context("cannot set the storage aside")?;
            tracing::info!("Moved the storage to {}", aside.display());
        }
    }
    fs::create_dir_all(&store).with_context(|| format!("cannot make {}", store.display()))?;
    Ok(File::open(volume)?.sync_all()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_waits_for_its_configuration_and_then_keeps_it() {
        let folder = tempfile::tempdir().unwrap();
        let (rendered, own) = (folder.path().join("rendered"), folder.path().join("own"));
        let found = ["older", "mine", "newer"].map(|config| {
            fs::write(&rendered, config).unwrap();
            keep_config(&rendered, &own, &text::checksum(&"mine")).unwrap()
        });
        assert_eq!(found, [false, true, true]);
        assert_eq!(fs::read_to_string(own).unwrap(), "mine");
    }

    #[test]
    fn data_is_moved_only_on_order_and_once_for_each() {
        let volume = tempfile::tempdir().unwrap();
        let (volume, read) = (volume.path(), |path| fs::read_to_string(path).ok());
        let data = volume.join("store/vault.db");
        storage(volume, "").unwrap();
        fs::write(&data, "lost").unwrap();
        storage(volume, "").unwrap();
        assert!(data.exists());

        storage(volume, "2-ab").unwrap();
        assert!(!data.exists());
        fs::write(&data, "real").unwrap();
        storage(volume, "2-ab").unwrap();
        assert_eq!(read(data).as_deref(), Some("real"));
        assert_eq!(read(volume.join("set-aside-2-ab/vault.db")).as_deref(), Some("lost"));
        assert!(storage(volume, "../x").is_err());
    }

    #[test]
    fn an_order_that_found_nothing_is_spent_too() {
        let volume = tempfile::tempdir().unwrap();
        let data = volume.path().join("store/vault.db");
        storage(volume.path(), "2-ab").unwrap();
        fs::write(&data, "real").unwrap();
        storage(volume.path(), "2-ab").unwrap();
        assert!(data.exists());
    }
}
