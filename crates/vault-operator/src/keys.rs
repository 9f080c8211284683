//! The key Secret: Vault's keys, the operator's login, and how far init has got.
//!
//! The keys have the names that bank-vaults gives them, so that its Secrets can be used as they are.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use secrecy::SecretString;

pub const UNSEAL_KEY: &str = "vault-unseal-";
pub const RECOVERY_KEY: &str = "vault-recovery-";
pub const ROOT_TOKEN: &str = "vault-root";
pub const ROLE_ID: &str = "role-id";
pub const SECRET_ID: &str = "secret-id";

/// How far init has got: a [`Progress`].
pub const STATE: &str = "vault-operator.deckhand/init-state";
/// The attempt, as its number, a dash and a random ID.
pub const ATTEMPT: &str = "vault-operator.deckhand/init-attempt";
/// The UID of the claim that the attempt is for.
pub const VOLUME: &str = "vault-operator.deckhand/init-volume";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Vault has not been asked.
    Pending,
    /// Vault may have been asked, and its reply is not stored.
    Calling,
    /// The keys are stored.
    Stored,
    /// Someone else may have initialised the volume, so only a person can go on.
    Unknown,
}

impl Progress {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Calling => "calling",
            Self::Stored => "stored",
            Self::Unknown => "unknown",
        }
    }

    fn parse(name: &str) -> Self {
        let known = [Self::Pending, Self::Calling, Self::Stored];
        known.into_iter().find(|progress| progress.name() == name).unwrap_or(Self::Unknown)
    }
}

/// What the key Secret holds.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    pub resource_version: String,
    /// Absent from a Secret that the user made.
    pub progress: Option<Progress>,
    pub attempt: String,
    pub volume: String,
    pub shares: Vec<SecretString>,
    pub recovery_shares: usize,
    pub root_token: Option<SecretString>,
    /// The role ID and the secret ID.
    pub login: Option<(SecretString, SecretString)>,
}

impl Keys {
    pub fn read(secret: &Secret) -> Self {
        let entries = || secret.data.iter().flatten();
        // A value that was put there from a file ends in a newline.
        let text = |bytes: &[u8]| SecretString::from(String::from_utf8_lossy(bytes).trim());
        let value = |key: &str| secret.data.as_ref()?.get(key).map(|value| text(&value.0));
        let numbered = |prefix: &'static str| {
            entries().filter(move |(key, _)| {
                key.strip_prefix(prefix).is_some_and(|number| number.parse::<u8>().is_ok())
            })
        };
        let note = |name: &str| secret.annotations().get(name).cloned();
        Self {
            resource_version: secret.resource_version().unwrap_or_default(),
            progress: note(STATE).as_deref().map(Progress::parse),
            attempt: note(ATTEMPT).unwrap_or_default(),
            volume: note(VOLUME).unwrap_or_default(),
            shares: numbered(UNSEAL_KEY).map(|(_, share)| text(&share.0)).collect(),
            recovery_shares: numbered(RECOVERY_KEY).count(),
            root_token: value(ROOT_TOKEN),
            login: value(ROLE_ID).zip(value(SECRET_ID)),
        }
    }

    /// Whether it holds anything that an init handed out.
    pub fn are_present(&self) -> bool {
        !self.shares.is_empty() || self.recovery_shares > 0 || self.root_token.is_some()
    }

    /// Whether an init of ours is under way, so that the volume's content may yet be set aside.
    pub fn are_awaited(&self) -> bool {
        !self.are_present() && matches!(self.progress, Some(Progress::Pending | Progress::Calling))
    }

    /// The attempt's number, from 1. Each later one starts by setting the volume's content aside.
    pub fn attempt_number(&self) -> u32 {
        self.attempt.split('-').next().and_then(|number| number.parse().ok()).unwrap_or(1)
    }
}
