//! Validates an `EtcdCluster`'s `spec.importFrom`.
//!
//! Each endpoint is reduced to a Service in the resource's namespace, so that the operator finds the source's pods
//! through the API server and never looks up a name that a tenant has given.

use operator_core::dns;

use crate::api::etcd::EtcdClusterSpec;
use crate::model::Record;
use crate::model::etcd::source::{Address, ImportFrom};
use crate::names::etcd::CLIENT_PORT;

const FIELD: &str = "spec.importFrom";

pub fn accept(
    spec: &EtcdClusterSpec,
    namespace: &str,
    record: &Record,
) -> Result<Option<ImportFrom>, String> {
    let Some(given) = &spec.import_from else {
        if record.is_importing() {
            return Err(format!(
                "{FIELD} cannot be removed during the move. Put it back. To give the move up, then delete this resource"
            ));
        }
        return Ok(None);
    };
    if spec.restore.is_some() {
        return Err(format!("{FIELD} and spec.restore exclude each other. Remove one"));
    }
    if spec.tls.as_ref().is_some_and(|tls| tls.generated.is_some()) {
        return Err(format!(
            "{FIELD} needs spec.TLS.static, since no source trusts the CA of spec.TLS.generated"
        ));
    }
    // etcdctl takes its endpoints in one text, separated by commas.
    let endpoints = given.endpoints.iter().flat_map(|text| text.split(',')).map(str::trim);
    let (mut addresses, mut schemes) = (Vec::new(), Vec::new());
    for (index, endpoint) in endpoints.filter(|text| !text.is_empty()).enumerate() {
        // The endpoint is not quoted, since a refused one may hold a password.
        let (scheme, address) = parse(&endpoint.to_lowercase(), namespace)
            .map_err(|why| format!("{FIELD}.endpoints: number {} {why}", index + 1))?;
        schemes.extend(scheme);
        addresses.push(address);
    }
    if !(1..=9).contains(&addresses.len()) {
        return Err(format!("{FIELD}.endpoints must have from 1 to 9 URLs"));
    }
    let has_tls = given.tls.is_some() || schemes.contains(&true);
    if has_tls && schemes.contains(&false) {
        return Err(format!("{FIELD}.endpoints: with TLS, each must start with https://"));
    }
    let tls = given.tls.clone().unwrap_or_default();
    let server_name = tls.server_name.map(|name| name.to_lowercase());
    if server_name.as_deref().is_some_and(|name| !is_host_name(name)) {
        return Err(format!("{FIELD}.tls.serverName must be a DNS name, and not an address"));
    }
    let cutover = given.cutover == Some(true);
    Ok(Some(ImportFrom { addresses, has_tls, tls_secret: tls.secret_name, server_name, cutover }))
}

/// Whether an HTTP client takes the text for a name. It would dial `10.1` or `0x7f000001` as addresses, in place of the
/// pod that it is told to reach.
fn is_host_name(text: &str) -> bool {
    let last = text.rsplit('.').next().unwrap_or_default();
    dns::is_name(text) && !last.starts_with("0x") && !last.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns whether the endpoint's scheme is https, if it has a scheme, and where it leads.
fn parse(endpoint: &str, namespace: &str) -> Result<(Option<bool>, Address), String> {
    let (scheme, rest) = match endpoint.split_once("://") {
        Some(("http", rest)) => (Some(false), rest),
        Some(("https", rest)) => (Some(true), rest),
        Some(_) => return Err("must start with http:// or https://".into()),
        None => (None, endpoint),
    };
    let rest = rest.trim_end_matches('/');
    let (host, port) = match rest.rsplit_once(':') {
        Some((host, port)) => (host, port.parse().ok().filter(|port| *port != 0)),
        None => (rest, Some(CLIENT_PORT)),
    };
    let host = host.trim_end_matches('.');
    let port = port.filter(|_| is_host_name(host)).ok_or(
        "must be the name of a Service and a port, such as http://old:2379, with no address, login or path",
    )?;
    let (pod, service) = match host.split('.').collect::<Vec<_>>()[..] {
        [service] => (None, service),
        [service, given] | [service, given, "svc", ..] if given == namespace => (None, service),
        [pod, service] => (Some(pod), service),
        [pod, service, given] | [pod, service, given, "svc", ..] if given == namespace => {
            (Some(pod), service)
        }
        _ => {
            return Err(format!(
                "is outside this namespace, {namespace}. Create this resource in the source's"
            ));
        }
    };
    Ok((
        scheme,
        Address { host: host.into(), service: service.into(), pod: pod.map(Into::into), port },
    ))
}
