//! A planned write to a Secret. The planner has no random source, so it only says what is to be generated.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use operator_core::pki::{Authority, CaStep, Leaf, Validity};

/// A Secret's values by key.
pub type SecretData = BTreeMap<&'static str, Vec<u8>>;

/// Creates a Secret, or sets some of the keys of one that exists.
pub struct SecretWrite {
    pub name: String,
    /// Whether the Secret gets no owner reference, and so outlives the resource as the volumes do.
    pub lasting: bool,
    /// The Secret as it was observed. The write fails if it has changed since. Without this it is created.
    pub replaces: Option<Arc<Secret>>,
    /// The values that are already known.
    pub data: SecretData,
    /// The values that are generated when the Secret is written.
    pub generate: Option<Generate>,
}

/// Secret values that take randomness to make.
pub enum Generate {
    /// A random token under this key.
    Token(&'static str),
    /// A new self-signed CA, under `ca.crt` and `ca.key`.
    Authority(Validity),
    /// Under `tls.keyfile`: a server certificate for `leaf`, then the PEM `chain`, then a new private key.
    Keyfile { authority: Arc<Authority>, chain: Vec<u8>, leaf: Leaf, validity: Validity },
    /// Under the two `entries`: a certificate for `leaf`, and its new private key.
    Pair { authority: Arc<Authority>, leaf: Leaf, validity: Validity, entries: [&'static str; 2] },
    /// A step in the life of a CA that is rotated with an overlap. A new CA is named after `resource`.
    CaStep { step: CaStep, resource: String, now: Timestamp },
}

impl SecretWrite {
    /// A write to a Secret that outlives the resource.
    pub fn new(
        name: &str,
        replaces: Option<&Arc<Secret>>,
        data: SecretData,
        generate: Option<Generate>,
    ) -> Self {
        Self { name: name.into(), lasting: true, replaces: replaces.cloned(), data, generate }
    }
}
