//! Looks for signs of an earlier CA when there is no record of one, as in a cluster that is being restored.
//!
//! Anyone can write `signed-by` on a Service, so a mark counts only if a Secret or a bundle holds a certificate of
//! that CA. A tenant can forge those too. So nothing found here is ever handed to another namespace, and only what an
//! administrator must have written can keep another namespace waiting.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use operator_core::pki::Certificate;
use operator_core::{Doing, Failure, Key};

use crate::controller::Shared;
use crate::inject::observe::Holder;
use crate::inject::spec::{Kind, Target};
use crate::leaves::spec::Request;
use crate::names;
use crate::requests::{Object, value};
use crate::trust::{LONGEST_CHAIN, parse_untrusted};

// These bound the reads, however many Services are marked.
const MOST_SIGNERS: usize = 10;
const MOST_SIGNERS_OF_A_NAMESPACE: usize = 2;
const MOST_NAMESPACES_OF_A_SIGNER: usize = 10;
const MOST_OBJECTS_OF_A_KIND: usize = 2;

#[derive(Clone, Default)]
pub struct Survey {
    /// The most credible first.
    pub traces: Vec<Trace>,
    /// Some Service wants a certificate in a namespace where none is marked with one of those CAs.
    pub others_wait: bool,
}

/// A CA that Services name in `signed-by`, and of which a certificate was found.
#[derive(Clone)]
pub struct Trace {
    pub signer: String,
    /// That certificate and its issuers, or the roots of the bundle that holds it.
    pub certificates: Vec<Certificate>,
    /// The object in which it was found.
    pub witness: String,
    /// No tenant can have written that object.
    pub cluster_wide: bool,
}

/// For each namespace, a few of the Services that name one signer.
type Marked<'a> = BTreeMap<&'a str, Vec<&'a Request>>;

pub async fn survey(shared: &Shared) -> Result<Survey, Failure> {
    let services: Vec<_> = shared.services.cache.all().into_iter().map(|(_, one)| one).collect();
    let signers = signers(&services);
    if signers.is_empty() {
        return Ok(Survey::default());
    }
    let mut traces = in_cluster_wide_bundles(shared, &signers).await?;
    for (signer, marked) in signers.iter().take(MOST_SIGNERS) {
        if traces.iter().all(|trace| trace.signer != *signer) {
            traces.extend(in_namespaces(shared, signer, marked).await?);
        }
    }
    let is_traced = |service: &&Arc<Request>| {
        traces.iter().any(|trace| service.marks.signed_by.as_ref() == Some(&trace.signer))
    };
    let traced: BTreeSet<_> =
        services.iter().filter(is_traced).map(|service| &service.key.namespace).collect();
    let others_wait = services.iter().any(|service| !traced.contains(&service.key.namespace));
    Ok(Survey { traces, others_wait })
}

/// The signers that Services name: those of the most namespaces first, and of those the newest.
fn signers(services: &[Arc<Request>]) -> Vec<(&str, Marked<'_>)> {
    let mut signers = BTreeMap::<&str, Marked<'_>>::new();
    let mut named = BTreeMap::<&str, BTreeSet<&str>>::new();
    for service in services {
        let Some(signer) = service.marks.signed_by.as_deref() else { continue };
        let namespace = service.key.namespace.as_str();
        let named = named.entry(namespace).or_default();
        if named.len() < MOST_SIGNERS_OF_A_NAMESPACE || named.contains(signer) {
            named.insert(signer);
            let few = signers.entry(signer).or_default().entry(namespace).or_default();
            few.extend((few.len() < MOST_OBJECTS_OF_A_KIND).then_some(&**service));
        }
    }
    let mut signers: Vec<_> = signers.into_iter().collect();
    signers.sort_by_key(|(signer, marked)| Reverse((marked.len(), *signer)));
    signers
}

async fn in_cluster_wide_bundles(
    shared: &Shared,
    signers: &[(&str, Marked<'_>)],
) -> Result<Vec<Trace>, Failure> {
    let mut found = BTreeMap::new();
    for (_, targets) in shared.targets.iter().filter(|(kind, _)| !kind.is_namespaced()) {
        for (_, target) in targets.cache.all() {
            let roots = roots_in(shared, &target).await?;
            for (rank, (signer, _)) in signers.iter().enumerate() {
                if let Some(trace) = Trace::of(signer, &roots, target.title()) {
                    found.entry(rank).or_insert(Trace { cluster_wide: true, ..trace });
                }
            }
        }
    }
    Ok(found.into_values().take(MOST_SIGNERS).collect())
}

async fn in_namespaces(
    shared: &Shared,
    signer: &str,
    marked: &Marked<'_>,
) -> Result<Option<Trace>, Failure> {
    let configmaps = shared.targets.iter().find(|(kind, _)| *kind == Kind::ConfigMap);
    for (namespace, services) in marked.iter().take(MOST_NAMESPACES_OF_A_SIGNER) {
        for secret in services.iter().map(|service| service.secret()) {
            let issuers = issuers_in(shared, &secret).await?;
            if let Some(trace) = Trace::of(signer, &issuers, format!("Secret {secret}")) {
                return Ok(Some(trace));
            }
        }
        // Some backup tools leave out the Secrets that an operator made.
        let targets = configmaps.map(|(_, targets)| targets.cache.select(namespace, |_| true));
        for target in targets.unwrap_or_default().iter().take(MOST_OBJECTS_OF_A_KIND) {
            let roots = roots_in(shared, target).await?;
            if let Some(trace) = Trace::of(signer, &roots, target.title()) {
                return Ok(Some(trace));
            }
        }
    }
    Ok(None)
}

async fn issuers_in(shared: &Shared, key: &Key) -> Result<Vec<Certificate>, Failure> {
    if !names::is_object_name(&key.name) {
        return Ok(Vec::new());
    }
    let issuers = |secret: Secret| {
        parse_untrusted(value(&secret, crate::api::TLS_CRT)).into_iter().skip(1).collect()
    };
    let read = Object::of::<Secret>(&shared.cx, key).read(issuers).await;
    Ok(read.doing(format!("read Secret {key}"))?.unwrap_or_default())
}

async fn roots_in(shared: &Shared, target: &Target) -> Result<Vec<Certificate>, Failure> {
    let roots = |holder: Holder| {
        let ours = target.kind.is_namespaced() || holder.is_served(&shared.settings);
        let bundles = holder.bundles(target.kind).filter(|_| ours);
        bundles.flat_map(|pem| parse_untrusted(&pem)).collect()
    };
    let read = Object::new(&shared.cx, &target.kind.resource(), &target.key).read(roots).await;
    Ok(read.doing(format!("read {}", target.title()))?.unwrap_or_default())
}

impl Trace {
    /// `None` unless one of `certificates` is the signer's own.
    pub fn of(signer: &str, certificates: &[Certificate], witness: String) -> Option<Self> {
        let own = certificates.iter().find(|one| one.is_ca() && one.common_name() == signer)?;
        let others = certificates.iter().filter(|other| *other != own && other.is_ca());
        let certificates = [own].into_iter().chain(others).take(LONGEST_CHAIN).cloned().collect();
        Some(Self { signer: signer.to_owned(), certificates, witness, cluster_wide: false })
    }
}
