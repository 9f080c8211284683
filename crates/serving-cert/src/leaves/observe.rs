//! A Service's Secret, read into what the planner needs. The private key is compared and dropped.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use operator_core::pki::{Certificate, PrivateKey, parse_bundle};

use super::spec::Request;
use crate::api;
use crate::ledger::Lag;
use crate::requests::value;
use crate::settings::Settings;
use crate::trust::{Edition, Trust};

pub struct Observed {
    pub settings: Arc<Settings>,
    pub edition: Edition,
    pub found: Found,
}

pub enum Found {
    /// Nothing has changed since it was found good, and it needs no look before this time.
    Unchanged(Timestamp),
    Absent,
    Stored(Box<Stored>),
}

pub struct Stored {
    pub meta: ObjectMeta,
    pub immutable: bool,
    /// `tls.crt`, the leaf first. Empty if it does not parse.
    pub chain: Vec<Certificate>,
    pub key_matches: bool,
    pub ca_crt: Vec<u8>,
}

impl Found {
    pub fn of(secret: Option<Secret>) -> Self {
        let Some(secret) = secret else { return Self::Absent };
        let chain = parse_bundle(value(&secret, api::TLS_CRT)).unwrap_or_default();
        let key_matches = chain.first().is_some_and(|leaf| {
            PrivateKey::from_pem(value(&secret, api::TLS_KEY))
                .is_ok_and(|key| leaf.matches_key(&key))
        });
        let (ca_crt, immutable) =
            (value(&secret, api::CA_CRT).to_vec(), secret.immutable == Some(true));
        Self::Stored(Box::new(Stored {
            meta: secret.metadata,
            immutable,
            chain,
            key_matches,
            ca_crt,
        }))
    }

    pub fn stored(&self) -> Option<&Stored> {
        if let Self::Stored(stored) = self { Some(stored) } else { None }
    }
}

impl Stored {
    /// Whether it was made for this Service, or for an earlier one of the same name.
    pub fn belongs_to(&self, request: &Request) -> bool {
        let namesake = api::ORIGIN_NAME.read(&self.meta) == Some(&request.key.name);
        self.names_uid_of(request) || namesake && api::ORIGIN_UID.read(&self.meta).is_some()
    }

    pub fn names_uid_of(&self, request: &Request) -> bool {
        api::ORIGIN_UID.any(&self.meta, |uid| uid == request.uid)
    }

    /// Whether clients that hold the bundle accept it.
    pub fn is_trusted(&self, trust: &Trust, now: Timestamp) -> bool {
        self.chain.first().is_some_and(|leaf| now < leaf.not_after())
            && trust.bundle.as_ref().is_some_and(|bundle| bundle.anchors(&self.chain))
    }

    /// What a rotation still needs of it.
    pub fn lag(&self, request: &Request, trust: &Trust, now: Timestamp) -> Lag {
        let (Ok(signer), Some(bundle), true) =
            (&trust.signer, &trust.bundle, self.belongs_to(request))
        else {
            return Lag::default();
        };
        let current = |(leaf, chain): (&Certificate, &[Certificate])| {
            chain == signer.chain && leaf.is_signed_by(signer.certificate())
        };
        Lag {
            bundle: request.includes_ca() && self.ca_crt != bundle.pem.as_bytes(),
            leaf: !self.chain.split_first().is_some_and(current) && self.is_trusted(trust, now),
        }
    }
}
