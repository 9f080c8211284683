//! What the CA's reconciler tells the others: who signs, and which roots clients should hold.

use std::sync::Arc;

use jiff::Timestamp;
use operator_core::pki::{Authority, Certificate, bundle_pem, parse_bundle};
use tokio::sync::watch;

/// A tenant writes chains, and each link costs a signature check.
pub const LONGEST_CHAIN: usize = 10;

const LONGEST_UNTRUSTED_PEM: usize = 64 << 10;

/// The certificates in a text that a tenant can write. There are none if it is damaged or too long.
pub fn parse_untrusted(pem: &[u8]) -> Vec<Certificate> {
    if pem.len() > LONGEST_UNTRUSTED_PEM {
        Vec::new()
    } else {
        parse_bundle(pem).unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trust {
    /// The CA that signs, or why there is none.
    pub signer: Result<Signer, String>,
    pub bundle: Option<Bundle>,
    /// A new root is still on its way to the clients, so a leaf that works must not move to another CA yet.
    pub hold_leaves: bool,
    /// Why the leaves of [earlier](Bundle::earlier) CAs must not be replaced, while that is so.
    pub awaits_restore: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Signer {
    pub authority: Arc<Authority>,
    /// What follows the leaf in `tls.crt`.
    pub chain: Vec<Certificate>,
    /// No leaf may outlast this.
    pub ends: Timestamp,
}

impl Signer {
    pub fn certificate(&self) -> &Certificate {
        self.authority.certificate()
    }

    pub fn name(&self) -> &str {
        self.certificate().common_name()
    }
}

impl PartialEq for Signer {
    fn eq(&self, other: &Self) -> bool {
        self.certificate() == other.certificate() && self.chain == other.chain
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bundle {
    pub roots: Vec<Certificate>,
    pub pem: String,
    /// The names of CAs that signed before the record of roots was lost.
    ///
    /// Only the objects that hold their roots know them, and a tenant's copy cannot be handed to others. So each
    /// object keeps the ones that it has.
    pub earlier: Vec<String>,
}

impl Bundle {
    pub fn new(roots: Vec<Certificate>) -> Self {
        Self { pem: bundle_pem(&roots), roots, earlier: Vec::new() }
    }

    /// What an object should hold in place of `held`.
    pub fn replacing(&self, held: &[u8]) -> String {
        if self.earlier.is_empty() {
            return self.pem.clone();
        }
        let mut kept = parse_untrusted(held.strip_prefix(self.pem.as_bytes()).unwrap_or(held));
        kept.retain(|root| self.is_earlier(root.common_name()) && !self.roots.contains(root));
        self.pem.clone() + &bundle_pem(kept.iter().take(LONGEST_CHAIN))
    }

    pub fn is_earlier(&self, ca_name: &str) -> bool {
        self.earlier.iter().any(|name| name == ca_name)
    }

    /// Whether a leaf and its issuers lead to an earlier CA, and to none of the roots.
    pub fn is_of_earlier_ca(&self, chain: &[Certificate]) -> bool {
        chain.iter().skip(1).any(|issuer| self.is_earlier(issuer.common_name()))
            && !self.anchors(chain)
    }

    /// Whether the signatures of a chain, in its order, lead to one of the roots.
    pub fn anchors(&self, chain: &[Certificate]) -> bool {
        for (position, link) in chain.iter().enumerate().take(LONGEST_CHAIN) {
            if self.roots.iter().any(|root| root == link || link.is_signed_by(root)) {
                return true;
            }
            if !chain.get(position + 1).is_some_and(|issuer| link.is_signed_by(issuer)) {
                break;
            }
        }
        false
    }
}

/// A trust with its place in the sequence, by which a ledger tells old notes from new.
#[derive(Clone, Debug)]
pub struct Edition {
    pub number: u64,
    pub trust: Arc<Trust>,
}

/// A cheap handle on the trust in force.
#[derive(Clone, Default)]
pub struct Current(watch::Sender<Option<Edition>>);

impl Current {
    pub fn get(&self) -> Option<Edition> {
        self.0.borrow().clone()
    }

    /// Waits for the first edition, so that no object is blamed for a CA that is still being read.
    pub async fn wait(&self) -> Edition {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(edition) = self.get() {
                return edition;
            }
            // The sender is ours, so the channel cannot close.
            let _ = changes.changed().await;
        }
    }

    /// Puts a trust in force, and says whether it differs from the last.
    pub fn set(&self, trust: Trust) -> bool {
        self.0.send_if_modified(|current| {
            let changed = current.as_ref().is_none_or(|current| *current.trust != trust);
            if changed {
                let number = current.as_ref().map_or(1, |current| current.number + 1);
                *current = Some(Edition { number, trust: Arc::new(trust) });
            }
            changed
        })
    }
}
