//! Turns `spec.ingress`, `spec.route` and `spec.caBundle` of a `VaultService` into an [`Exposure`].

use std::collections::BTreeSet;
use std::net::IpAddr;

use operator_core::{Failure, dns};

use crate::api::{RouteKind, VaultServiceSpec};
use crate::model::{Exposure, invalid};

pub fn exposure(given: &VaultServiceSpec, namespace: &str) -> Exposure {
    let mut ingress = given.ingress.clone();
    let mut route = given.route.clone();
    let of_ingress = ingress.as_mut().and_then(|ingress| clean("ingress", &mut ingress.hosts));
    let of_route = route.as_mut().and_then(|route| clean("route", &mut route.hosts));
    let mut bundle_namespaces: BTreeSet<_> =
        given.ca_bundle.iter().flat_map(|bundle| bundle.namespaces.clone()).collect();
    // A Gateway that ends TLS verifies Vault with the copy in Vault's own namespace.
    if route.as_ref().is_some_and(|route| route.kind == Some(RouteKind::Http)) {
        bundle_namespaces.insert(namespace.into());
    }
    Exposure { ingress, route, refusal: of_ingress.or(of_route), bundle_namespaces }
}

/// Writes each host as Kubernetes wants it. Those that are no host names are removed, and the first is reported.
fn clean(field: &str, hosts: &mut Vec<String>) -> Option<Failure> {
    let is_host = |host: &String| {
        dns::is_name(host.strip_prefix("*.").unwrap_or(host)) && host.parse::<IpAddr>().is_err()
    };
    let written = hosts.iter().map(|host| host.trim().trim_end_matches('.').to_ascii_lowercase());
    let (good, bad): (BTreeSet<_>, BTreeSet<_>) = written.partition(is_host);
    *hosts = good.into_iter().collect();
    Some(invalid(format!(
        "spec.{field}.hosts: {:?} is not a host name. Leave out any scheme, port and path",
        operator_core::text::shorten(bad.first()?, 100)
    )))
}
