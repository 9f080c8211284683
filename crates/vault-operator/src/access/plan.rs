//! Decides which Ingress and routes a Vault has, and which namespaces get a copy of its CA bundle.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::networking::v1::Ingress;
use operator_core::{Failure, conditions};

use super::observed::{Observed, Report};
use crate::model::access::{EVERY_NAMESPACE, Route};
use crate::model::tls::STANDARD_CA;
use crate::model::{Spec, set};
use crate::names::EXPOSED;
use crate::resources::access::{self, Routes};

/// The operator caches every copy, and each counts against the share of the namespace that it is in.
const BUNDLE_LIMIT: usize = 32 << 10;

/// A part that is `None` is left as it is.
#[derive(Default)]
pub struct Plan {
    pub entrances: Option<Entrances>,
    pub copies: Option<Copies>,
}

/// The ways in from outside the cluster.
pub struct Entrances {
    /// The Ingress to have, or to delete if the inner value is `None`.
    pub ingress: Option<Option<Ingress>>,
    /// The Gateway API's kinds may be missing, and so are not watched. `None` spares the requests that look for them.
    pub routes: Option<Routes>,
    /// What to report if every write succeeds.
    pub report: Report,
}

pub struct Copies {
    pub steps: Vec<Step>,
    /// What to report if every write succeeds.
    pub report: Report,
}

#[derive(Debug)]
pub enum Step {
    /// Creates a copy in this namespace, unless something has its name.
    Create(String, Arc<ConfigMap>),
    /// Gives the first ConfigMap, which is the operator's, the content of the second.
    Update(Arc<ConfigMap>, Arc<ConfigMap>),
    Delete(Arc<ConfigMap>),
}

impl Plan {
    /// What `explain` prints: the writes to the copies, and what the conditions are to say.
    pub fn describe(&self) -> impl Iterator<Item = String> {
        let place = |copy: &ConfigMap| copy.metadata.namespace.clone().unwrap_or_default();
        let steps =
            self.copies.iter().flat_map(|copies| &copies.steps).map(move |step| match step {
                Step::Create(namespace, _) => {
                    format!("copy the CA bundle to namespace {namespace}")
                }
                Step::Update(live, _) => {
                    format!("update the CA bundle in namespace {}", place(live))
                }
                Step::Delete(live) => format!("delete the CA bundle in namespace {}", place(live)),
            });
        let reports = self.entrances.iter().map(|entrances| &entrances.report);
        let reports = reports.chain(self.copies.iter().map(|copies| &copies.report));
        let failures = reports.filter_map(|report| report.as_ref().err());
        steps.chain(failures.map(|failure| format!("{}: {failure}", failure.reason())))
    }
}

pub fn plan(spec: &Spec, seen: &Observed) -> Plan {
    if spec.is_deleting || spec.orders.is_paused {
        return Plan::default();
    }
    Plan { entrances: Some(entrances(spec, seen)), copies: Some(copies(spec, seen)) }
}

fn entrances(spec: &Spec, seen: &Observed) -> Entrances {
    let Spec { names, exposure, .. } = spec;
    if let Some(refusal) = &exposure.refusal {
        return Entrances { ingress: None, routes: None, report: Err(refusal.clone()) };
    }
    let refusal = exposure.route.as_ref().and_then(|route| check_gateway(spec, seen, route));
    let route = exposure.route.as_ref().filter(|_| refusal.is_none());
    let may_have_routes = exposure.route.is_some()
        || !seen.options.allowed_gateways.is_empty()
        || conditions::find(&spec.reported.conditions, EXPOSED).is_some();
    let hosts = Vec::from_iter(BTreeSet::from_iter(exposure.hosts().map(String::as_str)));
    let message = format!("Service {} is the backend for {}", names.with("active"), list(&hosts));
    Entrances {
        ingress: Some(exposure.ingress.as_ref().map(|given| access::ingress(names, given))),
        routes: may_have_routes
            .then(|| route.map(|route| access::routes(names, route)).unwrap_or_default()),
        report: refusal.map_or(Ok(exposure.has_entrance().then_some(message)), Err),
    }
}

/// Kubernetes' `edit` role may make an Ingress but no route. So a route takes the administrator's consent.
fn check_gateway(spec: &Spec, seen: &Observed, route: &Route) -> Option<Failure> {
    let namespace = set(&route.gateway.namespace).unwrap_or(&spec.names.namespace);
    let name = &route.gateway.name;
    (!seen.options.may_route_from(namespace, name)).then(|| {
        let message = format!(
            "spec.route.gateway: an administrator must add {namespace}/{name} to the operator's setting allowedGateways"
        );
        Failure::terminal("NotAllowed", message)
    })
}

fn copies(spec: &Spec, seen: &Observed) -> Copies {
    let (own, asked) = (&spec.names.namespace, &spec.exposure.bundle_namespaces);
    let is_allowed = |namespace: &&str| seen.options.may_publish(own, namespace);
    let existing: BTreeSet<_> = seen.namespaces.iter().chain([own]).map(String::as_str).collect();
    let named = asked.iter().map(String::as_str).filter(|name| *name != EVERY_NAMESPACE);
    let (mut wanted, refused): (BTreeSet<_>, BTreeSet<_>) = named.partition(is_allowed);
    if asked.contains(EVERY_NAMESPACE) {
        wanted.extend(existing.iter().copied().filter(is_allowed));
    }
    let (wanted, missing): (Vec<_>, Vec<_>) =
        wanted.into_iter().partition(|name| existing.contains(name));

    let surplus =
        seen.copies.iter().filter(|(name, _)| wanted.binary_search(&name.as_str()).is_err());
    let mut steps: Vec<_> = surplus.map(|(_, copy)| Step::Delete(copy.clone())).collect();
    if asked.is_empty() {
        return Copies { steps, report: Ok(None) };
    }
    let copy = match bundle(spec, seen) {
        Ok(pem) => Arc::new(access::bundle_copy(&spec.names, pem)),
        Err(failure) => return Copies { steps, report: Err(failure) },
    };
    steps.extend(wanted.iter().filter_map(|namespace| match seen.copies.get(*namespace) {
        None => Some(Step::Create((*namespace).into(), copy.clone())),
        Some(live) => {
            (content(live) != content(&copy)).then(|| Step::Update(live.clone(), copy.clone()))
        }
    }));
    let report = if !refused.is_empty() {
        let message = format!(
            "spec.caBundle.namespaces: nothing is published in {}. An administrator must add {own}/NAMESPACE \
             to the operator's setting caBundleNamespaces",
            list(&Vec::from_iter(refused))
        );
        Err(Failure::terminal("NotAllowed", message))
    } else if !missing.is_empty() {
        let message = format!(
            "spec.caBundle.namespaces: the operator serves no namespace {}. It gets the bundle once it is there",
            list(&missing)
        );
        Err(Failure::terminal("NamespaceMissing", message))
    } else {
        Ok(Some(format!("ConfigMap {} is in {}", spec.names.bundle_copy(), list(&wanted))))
    };
    Copies { steps, report }
}

fn content(copy: &ConfigMap) -> Option<&String> {
    copy.data.as_ref()?.get(STANDARD_CA)
}

fn bundle<'a>(spec: &Spec, seen: &'a Observed) -> Result<&'a str, Failure> {
    let secret = &spec.tls.client_secret;
    match &seen.bundle {
        Some(pem) if pem.len() <= BUNDLE_LIMIT => Ok(pem),
        Some(_) => {
            let message = format!("The CA bundle in Secret {secret} is larger than 32 KiB");
            Err(Failure::terminal("TooLarge", message))
        }
        None => Err(Failure::transient(
            "AwaitingBundle",
            format!("Secret {secret} holds no CA bundle yet"),
        )),
    }
}

/// The first few names, and how many more there are.
fn list(names: &[&str]) -> String {
    const SHOWN: usize = 5;
    match names.split_at_checked(SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}
