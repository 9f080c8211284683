//! A Service's Secret, read into what the planner needs. The private key is compared and dropped.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use operator_core::pki::{Certificate, PrivateKey};

use super::spec::Request;
use crate::api;
use crate::ledger::Lag;
use crate::requests::value;
use crate::settings::Settings;
use crate::trust::{Edition, Trust, parse_untrusted};

const LONGEST_KEY: usize = 16 << 10;
/// Of all owner references together, which a repair must write back whole.
pub const MOST_OWNER_BYTES: usize = 16 << 10;

pub struct Observed {
    pub settings: Arc<Settings>,
    pub edition: Edition,
    pub found: Found,
    /// The shortest pause before another look at a Secret that is in the way.
    pub least_pause: Duration,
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
    /// It has more owner references than are kept, so `meta` has none.
    pub too_many_owners: bool,
}

impl Found {
    pub fn of(secret: Secret) -> Self {
        let (chain, key) =
            (parse_untrusted(value(&secret, api::TLS_CRT)), value(&secret, api::TLS_KEY));
        let key_matches = chain.first().is_some_and(|leaf| {
            key.len() <= LONGEST_KEY
                && PrivateKey::from_pem(key).is_ok_and(|key| leaf.matches_key(&key))
        });
        let ca_crt = value(&secret, api::CA_CRT).to_vec();
        let mut meta = secret.metadata;
        api::slim(&mut meta);
        let owner_bytes = serde_json::to_vec(&meta.owner_references).map_or(0, |json| json.len());
        let too_many_owners =
            meta.owner_references.take_if(|_| owner_bytes > MOST_OWNER_BYTES).is_some();
        let immutable = secret.immutable == Some(true);
        Self::Stored(Box::new(Stored {
            meta,
            immutable,
            chain,
            key_matches,
            ca_crt,
            too_many_owners,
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

    /// Whether clients accept it, by the bundle or by an earlier root that they keep beside it.
    pub fn is_trusted(&self, trust: &Trust, now: Timestamp) -> bool {
        self.chain.first().is_some_and(|leaf| now < leaf.not_after())
            && trust.bundle.as_ref().is_some_and(|bundle| {
                bundle.anchors(&self.chain) || bundle.is_of_earlier_ca(&self.chain)
            })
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
        if trust.awaits_restore.is_some() && bundle.is_of_earlier_ca(&self.chain) {
            return Lag::default();
        }
        Lag {
            bundle: request.includes_ca(&self.meta)
                && self.ca_crt != bundle.replacing(&self.ca_crt).as_bytes(),
            leaf: !self.chain.split_first().is_some_and(current) && self.is_trusted(trust, now),
        }
    }
}
