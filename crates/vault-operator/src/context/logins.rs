//! Caches the token of the operator's login to each Vault, so that it does not log in at every reconcile.
//!
//! The key Secret holds that login's credentials, along with the unseal keys and the root token.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use operator_core::{Key, lock};
use secrecy::SecretString;
use tokio::time::Instant;

use super::grants::GrantCache;
use crate::client::{Client, Error, TOKEN_LIFE};
use crate::model::Keys;

/// A token, the version of the key Secret whose login it came from, and when it was issued.
type Session = (SecretString, String, Instant);

#[derive(Clone, Default)]
pub struct Logins {
    sessions: Arc<Mutex<HashMap<Key, Session>>>,
    pub grants: GrantCache,
}

impl Logins {
    /// A token for the login in the key Secret or, if the Secret has no login, its root token.
    pub async fn token(
        &self,
        vault: &Key,
        keys: &Keys,
        active: &Client,
    ) -> Result<SecretString, Error> {
        let Some(login) = &keys.login else {
            return Ok(keys.root_token.clone().unwrap_or_default());
        };
        let cached = lock(&self.sessions).get(vault).cloned();
        if let Some((token, version, issued)) = cached
            && version == keys.resource_version
            && issued.elapsed() < TOKEN_LIFE / 2
        {
            return Ok(token);
        }
        let token = active.login(login).await?;
        let session = (token.clone(), keys.resource_version.clone(), Instant::now());
        lock(&self.sessions).insert(vault.clone(), session);
        Ok(token)
    }

    pub fn forget(&self, vault: &Key) {
        lock(&self.sessions).remove(vault);
        self.grants.forget(vault);
    }
}
