//! The init container that copies a plugin's program out of its image. It runs in that image, which may have no shell.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

#[derive(clap::Args)]
pub struct InstallPlugin {
    /// The program in this image
    from: PathBuf,
    /// The file in Vault's plugin directory
    to: PathBuf,
}

impl InstallPlugin {
    pub fn run(&self) -> Result<()> {
        let install = || {
            // The copy is read-only, so a container that runs again could not write over it.
            if self.to.try_exists()? {
                fs::remove_file(&self.to)?;
            }
            fs::copy(&self.from, &self.to)?;
            fs::set_permissions(&self.to, Permissions::from_mode(0o555))
        };
        install().with_context(|| format!("cannot copy {} out of the image", self.from.display()))
    }
}
