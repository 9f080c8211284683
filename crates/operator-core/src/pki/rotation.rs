//! The Secret of a CA that an operator generates, and how that CA is replaced.
//!
//! A CA is replaced in three steps, so that no client sees a certificate before it trusts the signer: publish the next
//! CA, sign with it, and drop the old CA once it has expired.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;

use super::{Authority, Certificate, Error, KeyType, PrivateKey, Validity};
use crate::secrets::value;
use crate::text;

/// The entries with the certificate and the key of the CA that signs.
const SIGNER: [&str; 2] = ["tls.crt", "tls.key"];
/// The entries of the next CA, which clients are given to trust before it starts signing.
const NEXT: [&str; 2] = ["next.crt", "next.key"];
/// The entry of the previous CA, which clients go on trusting until it expires.
const PREVIOUS: &str = "previous.crt";

/// What a generated CA's Secret holds: the CA that signs and, during a rotation, its successor or its predecessor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Authorities {
    /// The CA that signs.
    pub signer: Certificate,
    /// The CA that is already trusted, and signs next.
    pub next: Option<Certificate>,
    /// The CA that signed before, and is still trusted.
    pub previous: Option<Certificate>,
}

/// A change to a generated CA's Secret. A `Duration` is the lifetime of the new CA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaStep {
    /// Makes the first CA.
    Create(Duration),
    /// Makes the next CA.
    AddNext(Duration),
    /// Has the next CA sign.
    Promote,
    /// Drops the previous CA.
    DropPrevious,
}

impl Authorities {
    /// Reads the certificates, or says why the Secret cannot be used.
    pub fn read(secret: &Secret) -> Result<Self, String> {
        Ok(Self {
            signer: Self::signing(secret)?.certificate().clone(),
            next: authority(secret, NEXT).ok().map(|next| next.certificate().clone()),
            previous: value(secret, PREVIOUS).and_then(|pem| Certificate::from_pem(pem).ok()),
        })
    }

    /// Reads the CA that signs, with its key.
    pub fn signing(secret: &Secret) -> Result<Authority, String> {
        authority(secret, SIGNER)
    }

    /// All the CAs to trust. They are sorted, so that promoting the next CA leaves the bundle unchanged and restarts no pod.
    pub fn bundle(&self) -> Vec<Certificate> {
        let all = [Some(&self.signer), self.next.as_ref(), self.previous.as_ref()];
        let mut bundle: Vec<_> = all.into_iter().flatten().cloned().collect();
        bundle.sort_by(|left, right| left.der().cmp(right.der()));
        bundle
    }

    /// The step of a rotation that is due. A rotation starts after two thirds of the CA's life, and `lifetime` is
    /// that of the next CA.
    pub fn due_step(&self, lifetime: Duration, now: Timestamp) -> Option<CaStep> {
        let Self { signer, next, previous } = self;
        let (start, end) = (signer.not_before().as_second(), signer.not_after().as_second());
        let has_passed = |second| now.as_second() >= second;
        match next {
            None if has_passed(start + (end - start) * 2 / 3) => Some(CaStep::AddNext(lifetime)),
            // Clients get half of the time that was left to pick up the bundle, and pods the other half.
            Some(next) if has_passed(next.not_before().as_second().midpoint(end).min(end)) => {
                Some(CaStep::Promote)
            }
            // If the next CA is so short-lived that it would expire during that wait, it is promoted early.
            Some(next) if now >= next.renewal_time("") => Some(CaStep::Promote),
            _ => previous.as_ref().filter(|ca| ca.not_after() < now).map(|_| CaStep::DropPrevious),
        }
    }
}

impl CaStep {
    /// The entries of the Secret `old` that this step changes, where `None` removes one. A new CA is named after
    /// `resource`.
    pub fn entries(
        self,
        resource: &str,
        old: Option<&Secret>,
        now: Timestamp,
    ) -> Result<BTreeMap<&'static str, Option<ByteString>>, Error> {
        let create = |[certificate_entry, key_entry]: [&'static str; 2], lifetime| {
            // The name is random, because two CAs with one name in a bundle confuse some clients.
            let name = format!("{resource}-ca-{}", text::random_token(4));
            let key = PrivateKey::generate(KeyType::EcdsaP256)?;
            let ca = Authority::create(&name, key, Validity::starting(now, lifetime))?;
            Ok(BTreeMap::from([
                (certificate_entry, Some(ByteString(ca.certificate().to_pem().into()))),
                (key_entry, Some(ByteString(ca.key().to_pem().as_bytes().into()))),
            ]))
        };
        let held = |entry| Some(ByteString(value(old?, entry)?.into()));
        match self {
            Self::Create(lifetime) => create(SIGNER, lifetime),
            Self::AddNext(lifetime) => create(NEXT, lifetime),
            Self::Promote => Ok(BTreeMap::from([
                (PREVIOUS, held(SIGNER[0])),
                (SIGNER[0], Some(held(NEXT[0]).ok_or(Error::NoCertificate)?)),
                (SIGNER[1], Some(held(NEXT[1]).ok_or(Error::NoKey)?)),
                (NEXT[0], None),
                (NEXT[1], None),
            ])),
            Self::DropPrevious => Ok(BTreeMap::from([(PREVIOUS, None)])),
        }
    }
}

fn authority(secret: &Secret, [certificate, key]: [&str; 2]) -> Result<Authority, String> {
    let pems = value(secret, certificate).zip(value(secret, key));
    let pems = pems.ok_or_else(|| format!("it lacks {certificate} or {key}"))?;
    Authority::from_pem(pems.0, pems.1).map_err(|error| error.to_string())
}
