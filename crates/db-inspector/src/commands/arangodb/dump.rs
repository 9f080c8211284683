//! Runs `arangodump` and `arangorestore` in a Job, and turns the folder that they use into one backup file and back.
//!
//! The file is a gzipped tar archive, whose checksum shows damage before anything is loaded.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use operator_core::backup::FILE;

use crate::names::arangodb::DUMP_FOLDER;

/// The folder of the database that every deployment has.
const SYSTEM: &str = "_system";

/// One of ArangoDB's tools.
#[derive(clap::Args, Debug)]
pub struct Tool {
    /// The key with which the deployment encrypts its data
    #[arg(long, value_name = "FILE")]
    keyfile: Option<PathBuf>,

    /// The tool and its options
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl Tool {
    /// Data that is encrypted on the members' volumes is encrypted in its dump too, with the same key.
    pub fn dump(&self) -> Result<()> {
        let encrypts = self.keyfile.is_some();
        // arangodump cannot both compress and encrypt.
        self.run(encrypts, encrypts.then_some("--compress-output=false"))?;
        pack(Path::new(DUMP_FOLDER), Path::new(FILE))
    }

    /// arangorestore is given the key only for an encrypted dump, so that a plain one loads into an encrypted deployment.
    pub fn restore(&self) -> Result<()> {
        self.run(is_encrypted(Path::new(DUMP_FOLDER)), None)
    }

    fn run(&self, with_key: bool, option: Option<&str>) -> Result<()> {
        let (program, options) = self.command.split_first().context("no tool is named")?;
        let keyfile = self.keyfile.as_ref().filter(|_| with_key);
        let keyfile = keyfile.map(|file| format!("--encryption.keyfile={}", file.display()));
        let status = Command::new(program).args(options).args(keyfile).args(option).status();
        let status = status.with_context(|| format!("cannot run {program}"))?;
        if !status.success() {
            // The status quotes the last line of the log, which must stay the tool's own account of the failure.
            std::process::exit(status.code().unwrap_or(1));
        }
        Ok(())
    }
}

fn check(folder: &Path) -> Result<()> {
    ensure!(folder.join(SYSTEM).join("dump.json").is_file(), "it is no dump of all databases");
    Ok(())
}

fn is_encrypted(folder: &Path) -> bool {
    let cipher = fs::read_to_string(folder.join(SYSTEM).join("ENCRYPTION"));
    cipher.is_ok_and(|cipher| !["", "none"].contains(&cipher.trim()))
}

fn pack(folder: &Path, file: &Path) -> Result<()> {
    check(folder).context("arangodump's output cannot be stored")?;
    // The documents are compressed or encrypted already.
    let mut archive = tar::Builder::new(GzEncoder::new(File::create(file)?, Compression::fast()));
    archive.append_dir_all(".", folder)?;
    archive.into_inner()?.finish()?;
    Ok(fs::remove_dir_all(folder)?)
}

/// Unpacks a fetched backup, and fails unless it is whole and the deployment has what it takes to read it.
pub fn unpack(file: &Path, folder: &Path, has_key: bool) -> Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(File::open(file)?));
    // The checksum follows the archive's last entry, so the rest of the file is read too.
    let read =
        archive.unpack(folder).and_then(|()| io::copy(&mut archive.into_inner(), &mut io::sink()));
    read.map_err(|error| {
        anyhow::anyhow!("the backup is cut short or damaged, or is no .tgz file: {error}")
    })?;
    check(folder)?;
    ensure!(
        has_key || !is_encrypted(folder),
        "the dump is encrypted. Start again with its deployment's key in spec.rocksdb.encryption.keySecretName"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(root: &Path, cipher: &str) -> Vec<u8> {
        let (folder, file) = (root.join("out"), root.join("backup"));
        fs::create_dir_all(folder.join(SYSTEM)).unwrap();
        assert!(pack(&folder, &file).is_err(), "a folder with no dump was stored");
        fs::write(folder.join("_system/dump.json"), "{}").unwrap();
        fs::write(folder.join("_system/ENCRYPTION"), cipher).unwrap();
        pack(&folder, &file).unwrap();
        fs::read(file).unwrap()
    }

    fn unpacked(bytes: &[u8], has_key: bool) -> Result<String> {
        let root = tempfile::tempdir()?;
        fs::write(root.path().join("backup"), bytes)?;
        unpack(&root.path().join("backup"), &root.path().join("in"), has_key)?;
        Ok(fs::read_to_string(root.path().join("in/_system/dump.json"))?)
    }

    #[test]
    fn only_a_whole_backup_that_can_be_read_is_unpacked() {
        let root = tempfile::tempdir().unwrap();
        let plain = packed(root.path(), "none");
        assert_eq!(unpacked(&plain, false).unwrap(), "{}");
        for length in [0, plain.len() / 2, plain.len() - 1] {
            assert!(unpacked(&plain[..length], false).is_err(), "{length} bytes were taken");
        }
        let mut wrong_checksum = plain.clone();
        wrong_checksum[plain.len() - 6] ^= 1;
        assert!(unpacked(&wrong_checksum, false).unwrap_err().to_string().contains("damaged"));

        let encrypted = packed(root.path(), "aes-256-ctr");
        assert!(unpacked(&encrypted, false).unwrap_err().to_string().contains("keySecretName"));
        unpacked(&encrypted, true).unwrap();
    }
}
