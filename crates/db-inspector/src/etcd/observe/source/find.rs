//! Finds the pods of a move's source through the Services that `spec.importFrom.endpoints` name.

use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::api::ListParams;
use operator_core::Context as Core;

use crate::model::Record;
use crate::model::etcd::Spec;
use crate::model::etcd::source::{Address, ImportFrom, Source, selects};
use crate::names::Labels;
use crate::names::etcd::labels;

/// A Service that selects more pods than this is not an etcd's.
const MOST_PODS: u32 = 20;

/// Fills in the source's selectors, port and pods.
///
/// From the cut-over on, the selectors in the status are used. So the user may delete the old Services, or turn them to
/// the new members.
pub async fn pods(
    cx: &Core,
    spec: &Spec,
    from: &ImportFrom,
    record: &Record,
    source: &mut Source,
) -> Result<(), String> {
    let stored = record.import.clone().unwrap_or_default();
    (source.selectors, source.port) = (stored.selectors, stored.port);
    let mut target = None;
    if record.awaits_cutover() || source.selectors.is_empty() {
        let listed = cx.api::<Service>(&spec.key.namespace).list(&ListParams::default()).await;
        let services = listed.map_err(|error| format!("Cannot list Services: {error}"))?.items;
        source.services = services
            .iter()
            .filter_map(|service| Some((service.name_any(), selector(service)?)))
            .collect();
        match resolve(from, &services) {
            Ok((selectors, port)) => (source.selectors, target) = (selectors, Some(port)),
            Err(problem) if source.selectors.is_empty() => return Err(problem),
            Err(problem) => source.problem = Some(problem),
        }
    }

    let mut found = Vec::<Pod>::new();
    for selector in &source.selectors {
        let terms: Vec<_> = selector.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let params = ListParams::default().labels(&terms.join(",")).limit(MOST_PODS);
        let page = cx.api::<Pod>(&spec.key.namespace).list(&params).await;
        let page = page.map_err(|error| format!("Cannot list Pods: {error}"))?;
        for pod in page.items {
            let is_ours = selects(&labels(&spec.key), pod.labels());
            if !is_ours && found.iter().all(|known| known.metadata.name != pod.metadata.name) {
                found.push(pod);
            }
        }
        if page.metadata.continue_.is_some_and(|token| !token.is_empty())
            || found.len() > MOST_PODS as usize
        {
            return Err(format!(
                "The Services in spec.importFrom.endpoints select more than {MOST_PODS} pods"
            ));
        }
    }
    if let Some(target) = target {
        source.port = number(&target, &found).or(source.port);
    }
    source.pods = Some(found);
    Ok(())
}

fn selector(service: &Service) -> Option<Labels> {
    service.spec.as_ref()?.selector.clone().filter(|selector| !selector.is_empty())
}

/// The selectors of the endpoints' Services, and the pods' port.
fn resolve(from: &ImportFrom, services: &[Service]) -> Result<(Vec<Labels>, IntOrString), String> {
    let (mut selectors, mut ports) = (Vec::new(), Vec::new());
    for address in &from.addresses {
        let Address { service: name, host, .. } = address;
        let service = services.iter().find(|service| service.name_any() == *name);
        let service = service.ok_or_else(|| format!("This namespace has no Service {name}, for the endpoint {host}. The source must run in this namespace"))?;
        let selector = selector(service).ok_or_else(|| {
            format!(
                "The Service {name} has no selector. The source must run in pods of this namespace"
            )
        })?;
        if !selectors.contains(&selector) {
            selectors.push(selector);
        }
        ports.push(
            target_port(address, service)
                .ok_or_else(|| format!("The Service {name} has no port {}", address.port))?,
        );
    }
    Ok((selectors, ports.remove(0)))
}

/// A name that leads straight to a pod is dialled at the port as written. A Service with an address maps that port.
fn target_port(address: &Address, service: &Service) -> Option<IntOrString> {
    let (spec, written) = (service.spec.as_ref()?, i32::from(address.port));
    if address.pod.is_some() || spec.cluster_ip.as_deref() == Some("None") {
        return Some(IntOrString::Int(written));
    }
    let port = spec.ports.iter().flatten().find(|port| port.port == written)?;
    Some(port.target_port.clone().unwrap_or(IntOrString::Int(written)))
}

fn number(port: &IntOrString, pods: &[Pod]) -> Option<u16> {
    let number = match port {
        IntOrString::Int(number) => *number,
        IntOrString::String(name) => {
            let containers =
                pods.iter().flat_map(|pod| &pod.spec).flat_map(|spec| &spec.containers);
            let mut ports = containers.flat_map(|container| &container.ports).flatten();
            ports.find(|port| port.name.as_ref() == Some(name))?.container_port
        }
    };
    number.try_into().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_service_that_selects_pods_leads_anywhere() {
        let ports = json!([{ "port": 80, "targetPort": "client" }]);
        let cases = [
            (
                json!({ "selector": { "app": "old" }, "ports": ports }),
                Ok(IntOrString::String("client".into())),
            ),
            (
                json!({ "selector": { "app": "old" }, "ports": ports, "clusterIP": "None" }),
                Ok(IntOrString::Int(80)),
            ),
            (
                json!({ "selector": { "app": "old" }, "ports": [{ "port": 81 }] }),
                Err("has no port 80"),
            ),
            (
                json!({ "type": "ExternalName", "externalName": "db.example.com" }),
                Err("has no selector"),
            ),
            (json!({ "selector": {}, "ports": ports }), Err("has no selector")),
        ];
        for (spec, expected) in cases {
            let addresses =
                vec![Address { host: "old".into(), service: "old".into(), pod: None, port: 80 }];
            let from = ImportFrom {
                addresses,
                has_tls: false,
                tls_secret: None,
                server_name: None,
                cutover: false,
            };
            let service =
                serde_json::from_value(json!({ "metadata": { "name": "old" }, "spec": spec }))
                    .unwrap();
            match (resolve(&from, &[service]), expected) {
                (Ok((_, port)), Ok(expected)) => assert_eq!(port, expected),
                (Err(why), Err(words)) => assert!(why.contains(words), "{why}"),
                (found, _) => panic!("{spec}: {found:?}"),
            }
        }
    }
}
