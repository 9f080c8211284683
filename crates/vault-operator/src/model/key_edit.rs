//! A change to the key Secret, as plain data. Each is written in one patch, so a kill leaves all of it or none.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

/// Entries of the key Secret, by name.
pub type Entries = BTreeMap<String, SecretString>;

#[derive(Clone, Debug, Default)]
pub struct Edit {
    /// The entries to store as they are.
    pub plain: Entries,
    /// The entries to store only after encrypting them to the recipients of `spec.unseal.escrow`.
    pub encrypted: Entries,
    /// The entries to remove, unless this edit also stores them.
    pub removed: Vec<String>,
    /// The annotations to set or, with `None`, to remove.
    pub annotations: BTreeMap<&'static str, Option<String>>,
}

impl Edit {
    /// The entries that are stored, with those of `encrypted` passed through `encrypt`.
    pub fn data<E>(
        &self,
        encrypt: impl Fn(&str) -> Result<String, E>,
    ) -> Result<BTreeMap<String, ByteString>, E> {
        let plain = self.plain.iter().map(|(name, text)| Ok((name, text.expose_secret().into())));
        let encrypted =
            self.encrypted.iter().map(|(name, text)| Ok((name, encrypt(text.expose_secret())?)));
        let entry = |(name, text): (&String, String)| (name.clone(), ByteString(text.into()));
        plain.chain(encrypted).map(|result| result.map(entry)).collect()
    }

    /// The merge patch for the Secret.
    pub fn patch<E>(&self, encrypt: impl Fn(&str) -> Result<String, E>) -> Result<Value, E> {
        let mut data: BTreeMap<_, _> =
            self.removed.iter().map(|name| (name.clone(), None)).collect();
        data.extend(self.data(encrypt)?.into_iter().map(|(name, bytes)| (name, Some(bytes))));
        Ok(json!({ "metadata": { "annotations": self.annotations }, "data": data }))
    }
}

/// The same entries, each with `prefix` before its name.
pub fn prefixed(prefix: &str, entries: Entries) -> Entries {
    entries.into_iter().map(|(name, value)| (format!("{prefix}{name}"), value)).collect()
}

/// Shares as entries, which are named `prefix` and a number from 0.
pub fn numbered(prefix: &str, shares: &[SecretString]) -> Entries {
    (0..).zip(shares).map(|(number, share)| (format!("{prefix}{number}"), share.clone())).collect()
}
