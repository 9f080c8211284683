//! Takes and checks a snapshot in a backup Job, and installs one as the data of a new cluster's first member.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest;
use operator_core::backup::{FILE, KEYS_FILE};
use operator_core::http;

use crate::client::etcd::Error;
use crate::model::etcd::{Credentials, Endpoint, Login};
use crate::names::etcd::{DATA, RESTORE_FOLDER};

/// How long connecting is retried. A network plugin takes a moment to let a new Pod through a NetworkPolicy, so
/// failing and leaving it to the Job's next Pod would not help.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

pub async fn take(
    url: &str,
    cluster_id: &str,
    folder: Option<&Path>,
    login: Option<Arc<Login>>,
) -> Result<()> {
    let credentials = folder.map(|folder| Credentials::read(folder, "etcd-client")).transpose()?;
    let endpoint = Endpoint { url: url.into(), pin: None, credentials, login };
    let mut connection = endpoint.connect()?;
    let started = Instant::now();
    let found = loop {
        match connection.status().await {
            Err(Error::Http(http::Error::Connect(_) | http::Error::TimedOut))
                if started.elapsed() < CONNECT_TIMEOUT =>
            {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            status => break status?.header.cluster_id,
        }
    };
    ensure!(found == cluster_id, "cluster {found} answers, not {cluster_id}");
    // Counting the keys proves a quorum. Retention also needs the count to notice lost data, because etcd's file does
    // not shrink when keys are deleted.
    match connection.count_keys(None).await {
        // Only the count needs root's password. A wrong or missing one must not cost a backup.
        Err(error) if error.wants_login() => {
            connection = endpoint.connect()?;
            connection.prove_quorum().await?;
        }
        count => fs::write(KEYS_FILE, count?.to_string())?,
    }
    let mut file = File::create(FILE)?;
    connection.snapshot(|piece| Ok(file.write_all(piece)?)).await
}

/// Checks that a snapshot is whole: its last bytes must be the SHA-256 of all that comes before them.
pub fn check(path: &Path) -> Result<()> {
    const FAULT: &str = "the snapshot is cut short or damaged, or is no snapshot of etcd";
    let mut file = File::open(path)?;
    let mut sum = [0; digest::SHA256_OUTPUT_LEN];
    let length = file.metadata()?.len().checked_sub(sum.len() as u64).filter(|length| *length > 0);
    let mut content = (&file).take(length.context(FAULT)?);
    let mut hash = digest::Context::new(&digest::SHA256);
    let mut piece = vec![0; 1 << 16];
    while let read @ 1.. = content.read(&mut piece)? {
        hash.update(&piece[..read]);
    }
    file.read_exact(&mut sum)?;
    ensure!(hash.finish().as_ref() == sum, FAULT);
    Ok(())
}

pub fn clear(volume: &Path) -> Result<()> {
    match fs::remove_dir_all(volume.join(RESTORE_FOLDER)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.context("cannot remove an earlier attempt"),
    }
}

pub fn install(volume: &Path) -> Result<()> {
    if volume.join(DATA).try_exists()? {
        return clear(volume);
    }
    fs::rename(volume.join(RESTORE_FOLDER), volume.join(DATA))?;
    Ok(File::open(volume)?.sync_all()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_that_is_cut_anywhere_or_changed_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let is_sound = |bytes: &[u8]| {
            fs::write(folder.path().join("file"), bytes).unwrap();
            check(&folder.path().join("file")).is_ok()
        };
        let mut whole = [b"pages", digest::digest(&digest::SHA256, b"pages").as_ref()].concat();
        assert!(is_sound(&whole));
        assert!((0..whole.len()).all(|length| !is_sound(&whole[..length])));
        whole[0] ^= 1;
        assert!(!is_sound(&whole));
    }

    #[test]
    fn a_restore_that_runs_again_keeps_what_was_written_since() {
        let volume = tempfile::tempdir().unwrap();
        for content in ["first", "second"] {
            clear(volume.path()).unwrap();
            fs::create_dir(volume.path().join(RESTORE_FOLDER)).unwrap();
            fs::write(volume.path().join(RESTORE_FOLDER).join("db"), content).unwrap();
            install(volume.path()).unwrap();
            assert_eq!(fs::read_to_string(volume.path().join(DATA).join("db")).unwrap(), "first");
        }
        assert!(!volume.path().join(RESTORE_FOLDER).exists());
    }
}
