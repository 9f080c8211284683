//! Certificate authorities, server certificates (leaves) and their keys.
//!
//! Nothing here reads a clock, a file or the network. Making a key or a certificate draws randomness, so
//! it belongs in an operator's apply step; everything that [`Certificate`] answers is pure and fit for a planner.
//!
//! ```
//! use std::time::Duration;
//! use operator_core::pki::{Authority, KeyType, Leaf, PrivateKey, Validity};
//!
//! let validity = Validity::starting(jiff::Timestamp::now(), Duration::from_secs(3600));
//! let ca = Authority::create("example-ca", PrivateKey::generate(KeyType::EcdsaP256)?, validity)?;
//!
//! let key = PrivateKey::generate(KeyType::EcdsaP256)?;
//! let leaf = Leaf { common_name: "web".into(), dns_names: vec!["web.shop.svc".into()], ..Leaf::default() };
//! let certificate = ca.issue(&leaf, &key, validity)?;
//!
//! assert!(certificate.is_signed_by(ca.certificate()) && certificate.covers("web.shop.svc"));
//! # Ok::<(), operator_core::pki::Error>(())
//! ```

mod authority;
mod certificate;
mod der;
mod generated;
mod key;
mod pem;
mod rotation;
#[cfg(test)]
mod tests;

pub use authority::{Authority, Extension, Leaf, Validity};
pub use certificate::Certificate;
pub use generated::{Certificates, GeneratedTls};
pub use key::{KeyType, PrivateKey};
pub use pem::{bundle_pem, parse_bundle};
pub use rotation::{Authorities, CaStep};

/// Why a key or a certificate cannot be read, made or used. The text never quotes the input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A PEM block is cut short or is not base64.
    #[error("a PEM block is cut short or damaged")]
    BadPem,
    /// The text holds no certificate.
    #[error("there is no PEM certificate")]
    NoCertificate,
    /// A certificate block is not X.509.
    #[error("a certificate is not valid X.509")]
    BadCertificate,
    /// The text holds no private key.
    #[error("there is no PEM private key")]
    NoKey,
    /// The key needs a passphrase.
    #[error("the private key is encrypted; store it without a passphrase")]
    EncryptedKey,
    /// The key is damaged, too weak or of an unknown kind.
    #[error(
        "the private key is damaged, or is not RSA of 2048 bits or more, P-256, P-384, P-521 or Ed25519"
    )]
    BadKey,
    /// The key belongs to another certificate.
    #[error("the private key does not match the certificate")]
    KeyMismatch,
    /// The certificate's basic constraints do not make it a CA.
    #[error("the certificate is not a CA (its basic constraints lack CA:TRUE)")]
    NotAuthority,
    /// The certificate's key usage does not let it sign certificates.
    #[error("the certificate may not sign certificates (its key usage lacks keyCertSign)")]
    MayNotSign,
    /// The authority ends before the new certificate would start.
    #[error("the CA expired at {0}")]
    Expired(jiff::Timestamp),
    /// A key or a certificate could not be made.
    #[error("cannot make a key or certificate: {0}")]
    Generation(String),
}

impl Error {
    fn generation(cause: impl std::fmt::Display) -> Self {
        Self::Generation(cause.to_string())
    }
}
