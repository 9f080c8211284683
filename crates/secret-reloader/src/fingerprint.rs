//! Keyed digests, and the Secret that holds their key.

use std::time::{Duration, Instant};

use anyhow::bail;
use aws_lc_rs::hmac;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, PostParams};
use operator_core::{Context, Doing, Failure, MANAGED_BY, text};

const ENTRY: &str = "key";
const KEY_BYTES: usize = 32;
const PAUSE: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(30);

/// HMAC-SHA-256, cut to 128 bits.
pub type Digest = [u8; 16];

/// Makes digests that nobody without the key can test a guess against.
pub struct Digester {
    key: hmac::Key,
    /// Tells this key's records from those of another.
    pub id: String,
    /// No workload older than this has been watched since it was made.
    pub created: Timestamp,
}

impl Digester {
    pub fn new(key: &[u8], created: Timestamp) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, key);
        let id = hex::encode(&hmac::sign(&key, b"id").as_ref()[..4]);
        Self { key, id, created }
    }

    /// The key in the Secret `name`, if that exists.
    pub async fn load(cx: &Context, name: &str) -> anyhow::Result<Option<Self>> {
        let secret = cx.api::<Secret>(cx.own_namespace()).get_opt(name).await;
        let Some(secret) = secret.doing(format!("read Secret {name}"))? else { return Ok(None) };
        let created = secret.metadata.creation_timestamp.map(|time| time.0).unwrap_or_default();
        let manager = secret.metadata.labels.as_ref().and_then(|labels| labels.get(MANAGED_BY));
        let is_ours = manager.is_some_and(|manager| manager == cx.name());
        match secret.data.unwrap_or_default().get(ENTRY) {
            Some(key) if key.0.len() >= KEY_BYTES => Ok(Some(Self::new(&key.0, created))),
            _ => bail!(unusable(name, is_ours)),
        }
    }

    /// Sits out a bad moment of the API server. A fault that lasts ends the process, where it shows.
    pub async fn obtain(cx: &Context, name: &str) -> anyhow::Result<Self> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match Self::load_or_create(cx, name).await {
                Err(error) if error.is::<Failure>() && Instant::now() < deadline => {
                    tracing::warn!("{error}");
                    tokio::time::sleep(PAUSE).await;
                }
                result => return result,
            }
        }
    }

    /// The Secret has no owner, so that the records outlive a reinstallation.
    async fn load_or_create(cx: &Context, name: &str) -> anyhow::Result<Self> {
        if let Some(digester) = Self::load(cx, name).await? {
            return Ok(digester);
        }
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(name.to_owned()),
                labels: Some([(MANAGED_BY.to_owned(), cx.name().to_owned())].into()),
                ..ObjectMeta::default()
            },
            immutable: Some(true),
            data: Some([(ENTRY.into(), ByteString(text::random_token(KEY_BYTES).into()))].into()),
            ..Secret::default()
        };
        let made =
            cx.api::<Secret>(cx.own_namespace()).create(&PostParams::default(), &secret).await;
        if let Err(failure) = made.doing(format!("create Secret {name}"))
            && !failure.is_conflict()
        {
            return Err(failure.into());
        }
        let gone = || Failure::conflict(format!("Secret {name} was deleted at once")).into();
        Self::load(cx, name).await?.ok_or_else(gone)
    }

    /// Each part goes in with its length, so that no two lists give the same input.
    pub fn digest<'a>(&self, parts: impl IntoIterator<Item = &'a [u8]>) -> Digest {
        let mut context = hmac::Context::with_key(&self.key);
        for part in parts {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part);
        }
        let mut digest = Digest::default();
        digest.copy_from_slice(&context.sign().as_ref()[..size_of::<Digest>()]);
        digest
    }

    /// What is published. With the UID in it, a Secret of one's own is no way to test a guess.
    pub fn fingerprint(&self, uid: &str, source: &str, content: &[u8]) -> String {
        hex::encode(self.digest([uid.as_bytes(), source.as_bytes(), content]))
    }
}

/// The Secret may hold something else that matters, so the advice is never to delete it.
fn unusable(name: &str, is_ours: bool) -> String {
    let cause = if is_ours {
        "If it was edited or restored in part, put the entry back. Otherwise set --key-secret to an unused name, or install the chart under another: with a new key, a change that was made while the operator was down rolls nothing"
    } else {
        "This operator did not make it, so it is probably something else's: leave it, and set --key-secret to an unused name, or install the chart under another"
    };
    format!("Secret {name} has no entry {ENTRY:?} of {KEY_BYTES} bytes or more. {cause}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digester(key: &str) -> Digester {
        Digester::new(key.as_bytes(), Timestamp::UNIX_EPOCH)
    }

    #[test]
    fn a_fingerprint_depends_on_the_key_the_workload_the_source_and_where_parts_end() {
        let all = [
            digester("k").fingerprint("u", "s", b"c"),
            digester("other").fingerprint("u", "s", b"c"),
            digester("k").fingerprint("other", "s", b"c"),
            digester("k").fingerprint("u", "other", b"c"),
            digester("k").fingerprint("u", "", b"sc"),
        ];
        assert_eq!(all.iter().collect::<std::collections::BTreeSet<_>>().len(), all.len());
    }

    #[test]
    fn nobody_is_told_to_delete_an_unusable_key_secret() {
        assert!(unusable("key", true).contains("rolls nothing"));
        assert!(unusable("key", false).contains("leave it"));
        assert!([true, false].iter().all(|ours| !unusable("key", *ours).contains("delete")));
    }

    #[test]
    fn the_fingerprint_is_pinned_because_a_new_one_would_roll_every_workload() {
        // printf '\0\0\0\0\0\0\0\1%s' u s c | openssl dgst -sha256 -hmac k
        assert_eq!(digester("k").fingerprint("u", "s", b"c"), "542205375de9824acc1a9979144e0a13");
    }
}
