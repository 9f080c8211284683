//! Whether the unseal keys that the operator has stored would unseal Vault today.
//!
//! Vault splits the key of its Shamir seal into shares, and `vault operator rekey` replaces that key
//! without a trace in any status. The client fetches a value that a running Vault has encrypted with that key,
//! and this module combines the stored shares and tries to decrypt it.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;
use secrecy::zeroize::Zeroizing;
use secrecy::{ExposeSecret, SecretString};

const KEY_LENGTH: usize = 32;

/// The result of checking the stored unseal keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyCheck {
    Opens,
    /// The stored shares combine to another key than the one that Vault uses.
    Stale,
    /// There are fewer different shares than this threshold.
    TooFew(usize),
    /// The test would disturb a rekey that someone has started.
    RekeyUnderWay,
    /// This Vault refuses the test.
    Untestable,
}

impl KeyCheck {
    /// Whether a pod that restarts is known to stay sealed.
    pub fn is_bad(self) -> bool {
        matches!(self, Self::Stale | Self::TooFew(_))
    }
}

/// A share, or the whole key where the threshold is 1.
pub type Share = Zeroizing<Vec<u8>>;

/// A value that Vault's seal has encrypted, in Vault's protobuf form.
#[derive(Message)]
pub struct Blob {
    #[prost(bytes = "vec", tag = "1")]
    pub ciphertext: Vec<u8>,
}

/// The shares that Vault would use at an unseal: the first `threshold` different ones.
pub fn select(texts: &[SecretString], threshold: usize) -> Result<Vec<Share>, KeyCheck> {
    let mut shares = Vec::new();
    for text in texts {
        let share = decode(text.expose_secret()).ok_or(KeyCheck::Stale)?;
        if !shares.contains(&share) {
            shares.push(share);
        }
        if shares.len() == threshold {
            return Ok(shares);
        }
    }
    Err(KeyCheck::TooFew(threshold))
}

/// The API hands shares out in hex, and the command line in base64.
fn decode(text: &str) -> Option<Share> {
    let bytes = hex::decode(text).or_else(|_| BASE64_STANDARD.decode(text)).ok()?;
    Some(Share::new(bytes)).filter(|share| [KEY_LENGTH, KEY_LENGTH + 1].contains(&share.len()))
}

/// Whether the shares make the key that `sealed` was encrypted with.
pub fn can_decrypt(shares: &[Share], sealed: &[u8]) -> bool {
    combine(shares).and_then(|key| decrypt(&key, &[], sealed)).is_some()
}

/// Decrypts a nonce and the AES-GCM text after it. `bound` is the additional data that was authenticated with it.
pub fn decrypt(key: &[u8], bound: &[u8], sealed: &[u8]) -> Option<Share> {
    let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key).ok()?);
    let (nonce, text) = sealed.split_first_chunk::<NONCE_LEN>()?;
    let (nonce, mut text) = (Nonce::assume_unique_for_key(*nonce), Share::new(text.to_vec()));
    let length = key.open_in_place(nonce, Aad::from(bound), &mut text).ok()?.len();
    text.truncate(length);
    Some(text)
}

/// Rebuilds the key from its shares, by Lagrange interpolation at 0 for each byte. A share's last byte is its x.
pub fn combine(shares: &[Share]) -> Option<Share> {
    if let [whole] = shares {
        return Some(whole.clone());
    }
    let points: Vec<u8> =
        shares.iter().map(|share| share.get(KEY_LENGTH).copied()).collect::<Option<_>>()?;
    let mut key = Share::new(vec![0; KEY_LENGTH]);
    for (share, own) in shares.iter().zip(&points) {
        let (above, below) =
            points.iter().filter(|other| *other != own).fold((1, 1), |(above, below), other| {
                (multiply(above, *other), multiply(below, other ^ own))
            });
        // In a field of 256 elements, the 254th power is the inverse.
        let weight = (0..254).fold(above, |product, _| multiply(product, below));
        for (byte, value) in key.iter_mut().zip(share.iter()) {
            *byte ^= multiply(*value, weight);
        }
    }
    Some(key)
}

/// Multiplies in GF(2^8), the field that AES uses. It has no branch, so that its timing reveals nothing of a key.
fn multiply(left: u8, right: u8) -> u8 {
    (0..8).rev().fold(0, |product: u8, bit| {
        (product << 1) ^ ((product >> 7) * 0x1b) ^ (((right >> bit) & 1) * left)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    // From a throwaway Vault 1.19.0 with a threshold of 2, before and after a rekey.
    const OLD: [&str; 3] = [
        "8fd04f034b2c57673e71da19b1c5ba1c1c94b31638958784ab34a7d42eb34bbcf6",
        "129b66edeb0c89c1fbdaa9a6345cd3c7f0055b1c6dea6e21c42d5dfb2fa5d43690",
        "ac8276141dcb59da49a0ee8413545601527a4f30006cdac1ac14fc068fa6312b2f",
    ];
    const OLD_0_IN_BASE64: &str = "j9BPA0ssV2c+cdoZscW6HByUsxY4lYeEqzSn1C6zS7z2";
    const NEW: [&str; 2] = [
        "bd886d704d919c62639b07f494bb6c83b5a527213a1ebe12c40f70d631ca0f6de7",
        "2fcbf6e556f4a80e9b0fa45773b72473d91fc9faf567e07197c90b3a8da0834d69",
    ];
    const SEALED_WITH_OLD: &str =
        "89abfd588acaed17e9fe0b7618c6e1a5af9740dc99274640c38b37206bd0be4f8119433e095487edec605fa1";

    fn test(texts: &[&str], threshold: usize) -> Result<bool, KeyCheck> {
        let texts: Vec<_> = texts.iter().map(|text| SecretString::from(*text)).collect();
        Ok(can_decrypt(&select(&texts, threshold)?, &hex::decode(SEALED_WITH_OLD).unwrap()))
    }

    #[test]
    fn shares_are_judged_as_vault_would_take_them_at_an_unseal() {
        for (name, texts, expected) in [
            ("all", OLD.to_vec(), Ok(true)),
            ("any two", vec![OLD[2], OLD[1]], Ok(true)),
            ("base64", vec![OLD_0_IN_BASE64, OLD[2]], Ok(true)),
            ("leftovers after the threshold", vec![OLD[0], OLD[1], NEW[0], "x"], Ok(true)),
            ("one twice, then another", vec![OLD[0], OLD_0_IN_BASE64, OLD[1]], Ok(true)),
            ("another key's", NEW.to_vec(), Ok(false)),
            ("mixed", vec![OLD[0], NEW[0], OLD[1]], Ok(false)),
            ("one twice", vec![OLD[0], OLD_0_IN_BASE64], Err(KeyCheck::TooFew(2))),
            ("none", vec![], Err(KeyCheck::TooFew(2))),
            ("cut short", vec![&OLD[0][..40], OLD[1]], Err(KeyCheck::Stale)),
            ("no key at all", vec!["Key 1: x", OLD[0], OLD[1]], Err(KeyCheck::Stale)),
        ] {
            assert_eq!(test(&texts, 2), expected, "{name}");
        }
    }

    #[test]
    fn with_a_threshold_of_one_the_share_is_the_key() {
        let key = combine(&OLD.map(|text| decode(text).unwrap())).unwrap();
        assert_eq!(test(&[&hex::encode(&*key)], 1), Ok(true));
        assert_eq!(test(&[OLD[0]], 1), Ok(false));
    }
}
