//! From the certificates in the signing Secret to the roots to publish and the chain to serve.

use jiff::Timestamp;
use operator_core::pki::Certificate;

use super::observe::Keys;
use crate::settings::{CaMode, Settings};
use crate::trust::Signer;
use crate::{api, names};

/// What the Secret amounts to at one moment.
pub struct Source {
    pub signer: Signer,
    pub roots: Vec<Certificate>,
}

/// The error says why the CA cannot work.
pub fn source(keys: &Keys, settings: &Settings, now: Timestamp) -> Result<Source, String> {
    match settings.options.ca_mode {
        CaMode::Managed => managed(keys, now),
        CaMode::External => external(keys, settings, now),
    }
}

fn managed(keys: &Keys, now: Timestamp) -> Result<Source, String> {
    let active = keys.active.certificate();
    // A rotation erases the key, which must not happen to a CA that somebody brought.
    if !active.is_self_signed() || !active.common_name().starts_with(api::SIGNER_PREFIX) {
        let name = active.common_name();
        return Err(format!(
            "{name} was not made by this operator or by OpenShift; to use it, set caMode to external"
        ));
    }
    let mut roots = unexpired(&keys.roots, now);
    for own in [Some(&keys.active), keys.next.as_ref()].into_iter().flatten() {
        if !roots.contains(own.certificate()) {
            roots.push(own.certificate().clone());
        }
    }
    let chain = crossed_chain(active, &unexpired(&keys.links, now), &roots);
    Ok(Source {
        signer: Signer { authority: keys.active.clone(), chain, ends: active.not_after() },
        roots,
    })
}

/// The cross certificates back to the oldest root, and then that root.
///
/// OpenSSL stops at the first self-signed certificate, so the active root must not come before them.
fn crossed_chain(
    active: &Certificate,
    crosses: &[Certificate],
    roots: &[Certificate],
) -> Vec<Certificate> {
    let cross_of = |root: &Certificate| crosses.iter().find(|cross| cross.has_identity_of(root));
    let (mut chain, mut oldest) = (Vec::new(), active);
    while let Some(cross) = cross_of(oldest).filter(|cross| !chain.contains(*cross))
        && let Some(issuer) =
            roots.iter().find(|root| root.is_self_signed() && cross.is_signed_by(root))
    {
        chain.push(cross.clone());
        oldest = issuer;
    }
    let uncrossed = chain.is_empty();
    chain.push(oldest.clone());
    // OpenShift keeps the old key only as a cross certificate, and its leaves have this order.
    if uncrossed && roots.iter().any(|root| !root.is_self_signed()) {
        chain.extend(cross_of(active).cloned());
    }
    chain
}

fn external(keys: &Keys, settings: &Settings, now: Timestamp) -> Result<Source, String> {
    let chain = path_to_root(keys, now)?;
    for (depth, certificate) in (0..).zip(&chain) {
        if let Some(flaw) = flaw(certificate, depth, settings, now) {
            return Err(format!("{} {flaw}", certificate.common_name()));
        }
    }
    let roots = match (keys.roots.as_slice(), chain.last()) {
        ([], Some(root)) => vec![root.clone()],
        (given, _) => unexpired(given, now),
    };
    let ends = chain.iter().map(Certificate::not_after).min().unwrap_or(now);
    Ok(Source { signer: Signer { authority: keys.active.clone(), chain, ends }, roots })
}

/// The signer, its issuers in order, and a root that clients will be given.
fn path_to_root(keys: &Keys, now: Timestamp) -> Result<Vec<Certificate>, String> {
    let mut candidates: Vec<_> = keys.roots.iter().chain(&keys.links).collect();
    // A renewed CA often lies beside its expired self.
    candidates.sort_by_key(|candidate| (!candidate.is_valid_at(now), !candidate.is_self_signed()));
    let (mut chain, mut top) = (Vec::new(), keys.active.certificate());
    loop {
        chain.push(top.clone());
        let name = top.common_name();
        if top.is_self_signed() {
            let trusted = keys.roots.is_empty()
                || keys
                    .roots
                    .iter()
                    .any(|root| root == top || root.has_identity_of(top) && root.is_valid_at(now));
            return trusted.then_some(chain).ok_or_else(|| {
                format!(
                    "its root {name} is not among the roots in {} or {}",
                    api::CA_BUNDLE_CRT,
                    api::CA_CRT
                )
            });
        }
        let issuer =
            candidates.iter().find(|issuer| !chain.contains(issuer) && top.is_signed_by(issuer));
        top = issuer.ok_or_else(|| {
            format!(
                "no certificate in it verifies the signature of {name}; add each issuer up to the root to {} or {} \
                 (SHA-1 signatures are not accepted)",
                api::TLS_CRT,
                api::CA_CRT
            )
        })?;
    }
}

/// Why clients would refuse a leaf beneath this certificate, which has `depth` intermediates beneath it.
fn flaw(
    certificate: &Certificate,
    depth: u32,
    settings: &Settings,
    now: Timestamp,
) -> Option<String> {
    let permits = |namespace: &String| {
        let names = names::of_service("any", namespace, &settings.cluster_domain);
        names.iter().all(|name| certificate.permits(name))
    };
    Some(if certificate.not_after() <= now {
        format!("expired at {}", certificate.not_after())
    } else if now < certificate.not_before() {
        format!("is not valid before {}", certificate.not_before())
    } else if !certificate.is_ca() {
        "is not a CA".to_owned()
    } else if certificate.path_length().is_some_and(|limit| limit < depth) {
        "has a path length that forbids the intermediates beneath it".to_owned()
    } else if !certificate.allows_servers() {
        "has an extended key usage without serverAuth".to_owned()
    } else if !permits(&"any".to_owned()) && !settings.namespaces.iter().any(permits) {
        format!(
            "has name constraints that forbid names under svc or svc.{}",
            settings.cluster_domain
        )
    } else {
        return None;
    })
}

pub fn unexpired(certificates: &[Certificate], now: Timestamp) -> Vec<Certificate> {
    certificates.iter().filter(|certificate| now < certificate.not_after()).cloned().collect()
}
