//! Decrypts a snapshot's entries, to show that each can be read. Vault itself decrypts an entry only when it is asked
//! for, and a snapshot's checksums cover whatever was on the disk, damaged or not.
//!
//! Vault's encryption is called the barrier. The seal encrypts the root key (the "stored keys"), the root key encrypts
//! the keyring, and the keyring's keys encrypt everything else.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use aws_lc_rs::aead::{AES_256_GCM, Aad, RandomizedNonceKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;
use secrecy::SecretString;
use serde_json::{Value, json};

use super::archive::{self, Entry};
use crate::model::shares::{self, Blob};
use crate::model::{KeyCheck, Share};
use crate::names::SHAMIR;

pub const STORED_KEYS: &str = "core/hsm/barrier-unseal-keys";
pub const SEAL_CONFIG: &str = "core/seal-config";
const KEYRING: &str = "core/keyring";
/// Where the secret engines, the auth methods, and the policies, tokens and leases are. Vault stores some entries
/// outside of these in the clear.
const ENCRYPTED: [&str; 3] = ["logical/", "auth/", "sys/"];

/// The entries of a snapshot that lead from its seal to its keyring.
#[derive(Default)]
pub struct Sealed {
    pub config: Value,
    pub stored_keys: Vec<u8>,
    keyring: Entry,
}

impl Sealed {
    pub fn read(snapshot: &Path) -> Result<Self> {
        let mut sealed = Self::default();
        archive::scan(snapshot, |entry| {
            if entry.is(SEAL_CONFIG) {
                sealed.config = serde_json::from_slice(&entry.value).unwrap_or_default();
            } else if entry.is(STORED_KEYS) {
                sealed.stored_keys = entry.value;
            } else if entry.is(KEYRING) {
                sealed.keyring = entry;
            }
            Ok(())
        })?;
        let is_whole = !sealed.seal_type().is_empty() && !sealed.stored_keys.is_empty();
        ensure!(is_whole, "the snapshot is damaged: it lacks its seal");
        Ok(sealed)
    }

    pub fn seal_type(&self) -> &str {
        self.config["type"].as_str().unwrap_or_default()
    }

    /// Decrypts the stored keys of the Shamir seal.
    pub fn open_with(&self, unseal_keys: &[SecretString]) -> Result<Share> {
        let threshold = self.config["secret_threshold"].as_u64().unwrap_or(1);
        let key = match shares::select(unseal_keys, threshold.try_into()?) {
            Err(KeyCheck::TooFew(_)) => {
                bail!("the snapshot takes {threshold} unseal keys, and the key Secret holds fewer")
            }
            selected => selected.ok().and_then(|selected| shares::combine(&selected)),
        };
        let blob = Blob::decode(self.stored_keys.as_slice()).unwrap_or_default();
        key.and_then(|key| shares::decrypt(&key, &[], &blob.ciphertext)).context(
            "the unseal keys in the key Secret do not open the snapshot. If it is from before a rekey, take a new one",
        )
    }
}

/// The values of [`STORED_KEYS`] and [`SEAL_CONFIG`] with which a single unseal key opens a snapshot.
pub fn as_shamir(stored_keys: &[u8], unseal_key: &[SecretString]) -> Result<(Share, Vec<u8>)> {
    let encrypt = || {
        let key = shares::combine(&shares::select(unseal_key, 1).ok()?)?;
        let mut text = stored_keys.to_vec();
        let key = RandomizedNonceKey::new(&AES_256_GCM, &key).ok()?;
        let nonce = key.seal_in_place_append_tag(Aad::empty(), &mut text).ok()?;
        Some(Blob { ciphertext: [nonce.as_ref(), text.as_slice()].concat() })
    };
    let blob = encrypt().context("Vault made no usable unseal key")?;
    let config =
        json!({ "type": SHAMIR, "secret_shares": 1, "secret_threshold": 1, "stored_shares": 1 });
    Ok((Share::new(blob.encode_to_vec()), config.to_string().into()))
}

/// The keys that encrypt the entries, by their term, which grows with each rotation.
pub struct Keyring(HashMap<u32, Share>);

impl Keyring {
    /// `stored_keys` are in the clear. No error quotes them, nor the keyring.
    pub fn open(sealed: &Sealed, stored_keys: &[u8]) -> Result<Self> {
        let key = |text: &Value| BASE64_STANDARD.decode(text.as_str()?).ok().map(Share::new);
        let open = || {
            let root_key = key(&serde_json::from_slice::<Value>(stored_keys).ok()?[0])?;
            let keyring = Self([(1, root_key)].into()).decrypt(&sealed.keyring)?;
            let keyring: Value = serde_json::from_slice(&keyring).ok()?;
            let keys = keyring["Keys"].as_array()?.iter();
            keys.map(|entry| {
                Some((entry["Term"].as_u64()?.try_into().ok()?, key(&entry["Value"])?))
            })
            .collect::<Option<_>>()
        };
        open().map(Self).context("the snapshot is damaged: its root key does not open its keyring")
    }

    /// A value is the term, a version, and the encrypted text. From version 2 on, that is bound to the entry's key.
    fn decrypt(&self, entry: &Entry) -> Option<Share> {
        let (term, rest) = entry.value.split_first_chunk()?;
        let (version, text) = rest.split_first()?;
        let bound = if *version == 1 { &[][..] } else { &entry.key };
        shares::decrypt(self.0.get(&u32::from_be_bytes(*term))?, bound, text)
    }

    /// Returns the number of encrypted entries, and fails unless all of them decrypt.
    pub fn check(&self, snapshot: &Path) -> Result<u64> {
        let (mut all, mut damaged, mut first) = (0, 0, None);
        archive::scan(snapshot, |entry| {
            if ENCRYPTED.iter().any(|prefix| entry.key.starts_with(prefix.as_bytes())) {
                all += 1;
                if self.decrypt(&entry).is_none() {
                    damaged += 1;
                    first.get_or_insert(entry.key);
                }
            }
            Ok(())
        })?;
        let Some(first) = first else { return Ok(all) };
        // Only the mount's folder is named, since the rest of a key may be the name of a secret.
        let first = String::from_utf8_lossy(&first);
        let folder = Vec::from_iter(first.split('/').take(2)).join("/");
        Err(anyhow!(
            "the snapshot is damaged: {damaged} of {all} entries do not decrypt, the first under {folder:.60}"
        ))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// From a throwaway Vault 1.21.4 with a threshold of 2, which has rotated its encryption key between two secrets.
    const SAMPLE: &[u8] = include_bytes!("sample.tar.gz");
    const KEYS: [&str; 2] = [
        "d417d3006b06cb2945fb7e1b55669537eaf818cfc118149a9793f0d83f0bd37b12",
        "e4a77ea970259ca890f2e31872110d9d6074f13be90f310e6011790cb222a290e1",
    ];

    fn check(snapshot: &Path, keys: &[&str]) -> Result<u64, String> {
        let keys = Vec::from_iter(keys.iter().map(|key| SecretString::from(*key)));
        let checked = Sealed::read(snapshot)
            .and_then(|sealed| Keyring::open(&sealed, &sealed.open_with(&keys)?)?.check(snapshot));
        checked.map_err(|error| error.to_string())
    }

    #[test]
    fn only_the_right_keys_and_undamaged_entries_pass() {
        let folder = tempfile::tempdir().unwrap();
        let (sample, copy) = (folder.path().join("sample"), folder.path().join("copy"));
        fs::write(&sample, SAMPLE).unwrap();
        assert_eq!(check(&sample, &KEYS), Ok(12));
        assert!(check(&sample, &[KEYS[0]; 2]).unwrap_err().contains("takes 2 unseal keys"));
        let wrong = "ab".repeat(33);
        assert!(check(&sample, &[KEYS[0], &wrong]).unwrap_err().contains("do not open"));

        // Each copy has checksums that fit, as the snapshot of a damaged disk has.
        for (key, expected) in
            [("/canary", "1 of 12 entries"), (KEYRING, "does not open its keyring")]
        {
            let flip = |mut entry: Entry| {
                if entry.key.ends_with(key.as_bytes()) {
                    entry.value[20] ^= 1;
                }
                Some(entry)
            };
            archive::rewrite(&sample, &copy, flip).unwrap();
            let cause = check(&copy, &KEYS).unwrap_err();
            assert!(cause.contains(expected) && !cause.contains("canary"), "{cause}");
        }
    }
}
