//! The signing Secret and the bundle's ConfigMap, read into what the planner needs.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::ObjectMeta;
use operator_core::pki::{self, Authority, Certificate, PrivateKey, parse_bundle};
use operator_core::text;

use super::survey::Survey;
use crate::api;
use crate::requests::value;
use crate::settings::{CaMode, Settings};
use crate::trust::{Bundle, Trust};

pub struct Observed {
    pub settings: Arc<Settings>,
    pub secret: Option<ObjectMeta>,
    pub contents: Contents,
    pub configmap: Option<ObjectMeta>,
    /// `None` also when somebody else has edited the bundle.
    pub record: Option<Record>,
    pub in_force: Option<Arc<Trust>>,
    /// How far the objects have followed `in_force`.
    pub census: Census,
    /// Empty while there is a record.
    pub survey: Survey,
}

pub enum Contents {
    Empty,
    Damaged(String),
    Keys(Keys),
}

pub struct Keys {
    pub active: Arc<Authority>,
    /// The root that signs next, during a rotation.
    pub next: Option<Arc<Authority>>,
    /// What the Secret says clients should trust. Empty if it leaves that to `tls.crt`.
    pub roots: Vec<Certificate>,
    /// Certificates between the active one and a root: cross certificates, or an external CA's chain.
    pub links: Vec<Certificate>,
}

/// The published bundle, and where its rotation stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub roots: Vec<Certificate>,
    pub phase: Phase,
    pub since: Timestamp,
    /// See [`Bundle::earlier`]. The first is the one that `replaceLostCa` must name.
    pub earlier: Vec<String>,
    /// Nobody has agreed to replace the earlier CAs, so their leaves and roots stay.
    pub awaits_restore: bool,
    /// Roots that should have left stay for leaves that could not be replaced in time.
    pub overdue: bool,
    /// The last order to revoke that was carried out with no new CA.
    pub revoked: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Steady,
    /// A new root is being written to every target.
    Publishing,
    /// Clients get time to load it.
    Propagating,
    /// The new CA signs, and leaves move to it.
    Reissuing,
    /// Servers get time to load their new leaves, before a root that is no longer wanted goes.
    Retiring,
}

impl Phase {
    pub const ALL: [Self; 5] =
        [Self::Steady, Self::Publishing, Self::Propagating, Self::Reissuing, Self::Retiring];

    /// As it is stored, and as the metric's label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Steady => "Steady",
            Self::Publishing => "Publishing",
            Self::Propagating => "Propagating",
            Self::Reissuing => "Reissuing",
            Self::Retiring => "Retiring",
        }
    }
}

/// Of the objects that lack the bundle, and of the Services whose leaf is an earlier CA's, the first of each.
#[derive(Clone, Debug, Default)]
pub struct Census {
    pub stale_target: Option<String>,
    pub old_leaf: Option<String>,
}

impl Contents {
    pub fn of(secret: Option<&Secret>, mode: CaMode) -> Self {
        let holds = |secret: &&Secret| {
            [api::TLS_CRT, api::TLS_KEY, api::NEXT_KEY]
                .iter()
                .any(|key| !value(secret, key).is_empty())
        };
        match secret.filter(holds) {
            Some(secret) => Keys::read(secret, mode).map_or_else(Self::Damaged, Self::Keys),
            None => Self::Empty,
        }
    }
}

impl Keys {
    fn read(secret: &Secret, mode: CaMode) -> Result<Self, String> {
        let blame = |key: &'static str| move |error: pki::Error| format!("{key}: {error}");
        let certificates = |key| match value(secret, key).trim_ascii() {
            [] => Ok(Vec::new()),
            pem => parse_bundle(pem).map_err(blame(key)),
        };
        let authority = |certificate, key| {
            let chain = parse_bundle(value(secret, certificate)).map_err(blame(certificate))?;
            let private = PrivateKey::from_pem(value(secret, key)).map_err(blame(key))?;
            let own = chain.into_iter().find(|own| own.matches_key(&private));
            let own = own.ok_or(pki::Error::KeyMismatch).map_err(blame(key))?;
            Authority::new(own, private).map(Arc::new).map_err(blame(certificate))
        };
        let active = authority(api::TLS_CRT, api::TLS_KEY)?;
        let roots = certificates(api::CA_BUNDLE_CRT)?;
        Ok(match mode {
            CaMode::Managed => {
                let rotating = !value(secret, api::NEXT_CRT).is_empty();
                let next = rotating.then(|| authority(api::NEXT_CRT, api::NEXT_KEY)).transpose()?;
                Self { active, next, roots, links: certificates(api::INTERMEDIATE_CRT)? }
            }
            CaMode::External => {
                let roots = if roots.is_empty() { certificates(api::CA_CRT)? } else { roots };
                Self { active, next: None, roots, links: certificates(api::TLS_CRT)? }
            }
        })
    }
}

impl Record {
    pub fn bundle(&self) -> Bundle {
        Bundle { earlier: self.earlier.clone(), ..Bundle::new(self.roots.clone()) }
    }

    /// OpenShift's ConfigMap has a bundle and none of our annotations, and so is steady.
    pub fn of(configmap: &ConfigMap) -> Option<Self> {
        let annotation = |name| api::annotation(&configmap.metadata, name);
        let pem = configmap.data.as_ref()?.get(api::CA_BUNDLE_CRT)?;
        // A root that was pasted in must not be taken for an earlier CA's and handed to every client.
        if annotation(api::BUNDLE_CHECKSUM).is_some_and(|checksum| checksum != text::checksum(pem))
        {
            return None;
        }
        let phase =
            Phase::ALL.into_iter().find(|phase| annotation(api::PHASE) == Some(phase.name()));
        Some(Self {
            roots: parse_bundle(pem.as_bytes()).ok()?,
            phase: phase.unwrap_or(Phase::Steady),
            since: annotation(api::PHASE_SINCE)
                .and_then(|since| since.parse().ok())
                .unwrap_or_default(),
            earlier: annotation(api::EARLIER_CAS)
                .and_then(|names| serde_json::from_str(names).ok())
                .unwrap_or_default(),
            awaits_restore: annotation(api::AWAITS_RESTORE).is_some(),
            overdue: annotation(api::OVERDUE).is_some(),
            revoked: annotation(api::REVOKED).map(str::to_owned),
        })
    }
}
