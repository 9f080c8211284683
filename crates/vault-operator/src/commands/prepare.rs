//! The init container of a Vault pod.
//!
//! It gives the pod a private copy of `vault.hcl`, copies this program to where Vault's container
//! can run it, and creates the folder for Vault's storage on the data volume.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use operator_core::text;

use crate::names::{CONFIG_DIR, CONFIG_KEY, OPERATOR, RENDERED_DIR, STORE, VOLUME_DIR};

const POLL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Prepare {
    /// The checksum of the configuration that the pod was made for
    #[arg(long, env = "DECKHAND_CONFIG_CHECKSUM")]
    config_checksum: String,
    /// The init attempt for which the volume's content is to be set aside
    #[arg(long, env = "DECKHAND_SET_ASIDE", default_value = "")]
    set_aside: String,
}

pub async fn run(options: &Prepare) -> Result<()> {
    let file = |folder| Path::new(folder).join(CONFIG_KEY);
    while !copy_config(&file(RENDERED_DIR), &file(CONFIG_DIR), &options.config_checksum)? {
        tracing::info!("Waiting for the ConfigMap to hold this pod's configuration");
        tokio::time::sleep(POLL).await;
    }
    install_program()?;
    prepare_storage(Path::new(VOLUME_DIR), &options.set_aside)
}

/// Copies this program into the pod's own folder. Vault's container has Vault's image, and runs the copy as its
/// entrypoint and as its liveness probe.
pub fn install_program() -> Result<()> {
    let folder = Path::new(CONFIG_DIR);
    let partial = folder.join(format!("{OPERATOR}.next"));
    fs::copy(std::env::current_exe()?, &partial).context("cannot copy the operator's program")?;
    Ok(fs::rename(partial, folder.join(OPERATOR))?)
}

/// Copies `vault.hcl` from the mounted ConfigMap (`rendered`) to the pod's own folder, if it has
/// the checksum that the pod was created with. Returns whether the pod has its copy.
///
/// If Vault read the shared ConfigMap directly, a bad change would also stop every old pod whose
/// container happened to restart.
fn copy_config(rendered: &Path, own: &Path, checksum: &str) -> Result<bool> {
    let read =
        |path| fs::read_to_string(path).ok().filter(|config| text::checksum(config) == checksum);
    if read(own).is_some() {
        return Ok(true);
    }
    let Some(config) = read(rendered) else { return Ok(false) };
    fs::write(own, config).context("cannot copy the configuration")?;
    Ok(true)
}

/// Creates the storage folder. If `attempt` is set, first renames the existing folder to
/// `set-aside-ATTEMPT`.
///
/// The operator sets `attempt` when it has initialised this volume and lost the keys, so that init
/// can start again. The renamed folder also proves that the rename was done, so a restart of the
/// pod never repeats it.
fn prepare_storage(volume: &Path, attempt: &str) -> Result<()> {
    let store = volume.join(STORE);
    if !attempt.is_empty() {
        let legal = attempt.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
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
    fn a_pod_waits_for_its_configuration_and_ignores_later_changes() {
        let folder = tempfile::tempdir().unwrap();
        let (rendered, own) = (folder.path().join("rendered"), folder.path().join("own"));
        let found = ["older", "mine", "newer"].map(|config| {
            fs::write(&rendered, config).unwrap();
            copy_config(&rendered, &own, &text::checksum(&"mine")).unwrap()
        });
        assert_eq!(found, [false, true, true]);
        assert_eq!(fs::read_to_string(own).unwrap(), "mine");
    }

    #[test]
    fn data_is_set_aside_only_for_an_init_attempt_and_once_for_each() {
        let volume = tempfile::tempdir().unwrap();
        let volume = volume.path();
        let read = |path| fs::read_to_string(path).ok();
        let data = volume.join("store/vault.db");
        prepare_storage(volume, "").unwrap();
        fs::write(&data, "lost").unwrap();
        prepare_storage(volume, "").unwrap();
        assert!(data.exists());

        prepare_storage(volume, "2-ab").unwrap();
        assert!(!data.exists());
        fs::write(&data, "real").unwrap();
        prepare_storage(volume, "2-ab").unwrap();
        assert_eq!(read(data).as_deref(), Some("real"));
        assert_eq!(read(volume.join("set-aside-2-ab/vault.db")).as_deref(), Some("lost"));
        assert!(prepare_storage(volume, "../x").is_err());
    }

    #[test]
    fn an_attempt_that_found_no_data_sets_none_aside_later() {
        let volume = tempfile::tempdir().unwrap();
        let data = volume.path().join("store/vault.db");
        prepare_storage(volume.path(), "2-ab").unwrap();
        fs::write(&data, "real").unwrap();
        prepare_storage(volume.path(), "2-ab").unwrap();
        assert!(data.exists());
    }
}
