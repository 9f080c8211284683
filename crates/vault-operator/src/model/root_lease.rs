//! How long a root token that the operator obtained stays in the key Secret.
//!
//! The lease is an annotation on that Secret, and names its token by a checksum. So a root token that a user or a
//! restore put there has no lease, and never expires.

use jiff::{SignedDuration, Timestamp};
use operator_core::text;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

/// The annotation that holds a [`RootLease`] as JSON.
pub const ROOT_LEASE: &str = "vault-operator.deckhand/root-token-lease";
const LIFE: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RootLease {
    /// The checksum of the token. A token is random and far too long to be guessed from it.
    checksum: String,
    pub until: Timestamp,
    pub role: RootRole,
}

/// Why a root token is in the key Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RootRole {
    /// Vault returned it from init.
    Initial,
    /// A user asked for it with the order `root-token`.
    Ordered,
    /// An encrypted root token has taken its place, and it only waits to be revoked.
    Replaced,
}

impl RootLease {
    pub fn new(token: &SecretString, role: RootRole, now: Timestamp) -> Self {
        let until = Timestamp::from_second(now.as_second() + LIFE.as_secs()).unwrap_or(now);
        Self { checksum: text::checksum(&token.expose_secret()), until, role }
    }

    /// The lease in `annotation`, if it is for `token`.
    pub fn read(annotation: &str, token: &SecretString) -> Option<Self> {
        let lease: Self = serde_json::from_str(annotation).ok()?;
        (lease.checksum == text::checksum(&token.expose_secret())).then_some(lease)
    }

    pub fn annotation(&self) -> String {
        serde_json::json!(self).to_string()
    }
}
