//! The options with which a command in a Pod or Job logs in to etcd as root.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::model::etcd::{Login, Password, TokenKey};

#[derive(clap::Args, Debug)]
pub struct LoginFiles {
    /// A file with the shared secret that signs the members' tokens
    #[arg(long)]
    shared_token_key: Option<PathBuf>,

    /// A file with the RSA key that signs the members' tokens
    #[arg(long)]
    rsa_token_key: Option<PathBuf>,

    /// A file with root's password. It may be missing, since the key suffices for most requests
    #[arg(long)]
    password_file: Option<PathBuf>,
}

impl LoginFiles {
    pub fn read(&self) -> Result<Option<Arc<Login>>> {
        let read = |path: &PathBuf| fs::read(path).context("cannot read the key for tokens");
        let key = match (&self.shared_token_key, &self.rsa_token_key) {
            (Some(path), _) => TokenKey::Shared(read(path)?),
            (None, Some(path)) => TokenKey::Rsa(read(path)?),
            (None, None) => return Ok(None),
        };
        let stored = self.password_file.as_ref().and_then(|path| fs::read(path).ok());
        let password = stored.and_then(|stored| Password::parse(&stored).ok());
        Ok(Some(Login::root(Some(&key), password)))
    }
}
