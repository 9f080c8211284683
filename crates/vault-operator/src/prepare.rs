//! The init container: makes the folder for Vault's storage, and sets an abandoned one aside on order.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::names::STORE;

/// `attempt` is empty unless the operator has found that nobody holds the keys to this volume.
///
/// The folder that an order makes is also the record that it was carried out, so an order never acts twice.
pub fn run(volume: &Path, attempt: &str) -> Result<()> {
    let store = volume.join(STORE);
    if !attempt.is_empty() {
        let legal = attempt.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        ensure!(legal, "{attempt:?} is not the ID of an attempt");
        let aside = volume.join(format!("set-aside-{attempt}"));
        if !aside.try_exists()? {
            fs::create_dir_all(&store)?;
            fs::rename(&store, &aside).context("cannot set the storage aside")?;
            tracing::info!("Moved the storage of an unfinished init to {}", aside.display());
        }
    }
    fs::create_dir_all(&store).with_context(|| format!("cannot make {}", store.display()))?;
    Ok(File::open(volume)?.sync_all()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_moved_only_on_order_and_once_for_each() {
        let volume = tempfile::tempdir().unwrap();
        let (volume, read) = (volume.path(), |path| fs::read_to_string(path).ok());
        let data = volume.join("store/vault.db");
        run(volume, "").unwrap();
        fs::write(&data, "lost").unwrap();
        run(volume, "").unwrap();
        assert!(data.exists());

        run(volume, "2-ab").unwrap();
        assert!(!data.exists());
        fs::write(&data, "real").unwrap();
        run(volume, "2-ab").unwrap();
        assert_eq!(read(data).as_deref(), Some("real"));
        assert_eq!(read(volume.join("set-aside-2-ab/vault.db")).as_deref(), Some("lost"));
        assert!(run(volume, "../x").is_err());
    }

    #[test]
    fn an_order_that_found_nothing_is_spent_too() {
        let volume = tempfile::tempdir().unwrap();
        let data = volume.path().join("store/vault.db");
        run(volume.path(), "2-ab").unwrap();
        fs::write(&data, "real").unwrap();
        run(volume.path(), "2-ab").unwrap();
        assert!(data.exists());
    }
}
