//! The Services, disruption budgets and ServiceMonitor.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use operator_core::Key;
use operator_core::monitoring::{Scrape, ServiceMonitor};
use serde_json::json;

use super::{exporter_has_tls, exporter_port, headless_service, labels, merged, role_labels};
use crate::api::{Ledger, SERVING};
use crate::arangodb::role::Role;
use crate::arangodb::spec::{roles, set};
use crate::arangodb::{PORT, Spec, founding};
use crate::engine::{Labels, Shared};
use crate::observe::ByName;

/// How long a cluster gets to give a LoadBalancer an address.
const LOAD_BALANCER_PATIENCE: Duration = Duration::from_mins(1);

pub fn external_service(key: &Key) -> String {
    format!("{}-ea", key.name)
}

pub fn exporter_service(key: &Key) -> String {
    format!("{}-exporter", key.name)
}

fn metadata(spec: &Spec, name: String) -> ObjectMeta {
    let fields = &spec.config.fields;
    ObjectMeta {
        name: Some(name),
        labels: Some(merged([&fields.labels, &Some(labels(&spec.key))])),
        annotations: fields.annotations.clone(),
        ..ObjectMeta::default()
    }
}

fn selecting(selector: Labels, name: &str, port: u16) -> ServiceSpec {
    let port = ServicePort {
        name: Some(name.into()),
        port: port.into(),
        target_port: Some(IntOrString::Int(port.into())),
        ..ServicePort::default()
    };
    ServiceSpec { selector: Some(selector), ports: Some(vec![port]), ..ServiceSpec::default() }
}

pub fn shared(spec: &Spec, ledger: &Ledger, live: &ByName<Service>, now: Timestamp) -> Shared {
    let (key, config) = (&spec.key, &spec.config);
    let service =
        |name, it| Service { metadata: metadata(spec, name), spec: Some(it), status: None };
    let headless = |it| ServiceSpec { cluster_ip: Some("None".into()), ..it };
    let front = roles(&config.fields).iter().filter(|role| role.serves_clients());
    let mut serving: Labels = front.flat_map(|role| role_labels(key, *role)).collect();
    serving.insert(SERVING.into(), "true".into());
    let clients = selecting(serving, "server", PORT);

    let peers = ServiceSpec {
        publish_not_ready_addresses: Some(true),
        ..selecting(labels(key), "server", PORT)
    };
    let mut services = vec![
        service(headless_service(key), headless(peers)),
        service(key.name.clone(), clients.clone()),
    ];
    let name = external_service(key);
    let live = live.get(&name).map(|it| &**it);
    let is_wanted = match live {
        Some(_) => config.asks_for_external_access() || !founding::has_safe_defaults(ledger),
        None => config.asks_for_external_access() && !founding::awaits_password(spec, ledger),
    };
    if is_wanted {
        services.extend(external(spec, clients, live, now).map(|it| service(name, it)));
    }
    if config.has_metrics() {
        let exporters = selecting(labels(key), "exporter", exporter_port(spec));
        services.push(service(exporter_service(key), headless(exporters)));
    }
    Shared { services, budgets: budgets(spec), monitor: monitor(spec), ..Shared::default() }
}

fn monitor(spec: &Spec) -> Option<ServiceMonitor> {
    let (key, given) = (&spec.key, &spec.config.fields.metrics.service_monitor);
    if !spec.config.has_metrics() || given.enabled == Some(false) {
        return None;
    }
    let scrape = Scrape { interval: Some("10s".into()), labels: given.labels.clone() };
    let mut monitor =
        scrape.services(metadata(spec, exporter_service(key)), &labels(key), "exporter");
    if exporter_has_tls(spec) {
        let endpoint = &mut monitor.spec.0["endpoints"][0];
        endpoint["scheme"] = "https".into();
        endpoint["tlsConfig"] = json!({
            "ca": { "secret": { "name": spec.config.ca_secret, "key": "ca.crt" } },
            "serverName": format!("{}.{}.svc", key.name, key.namespace),
        });
    }
    Some(monitor)
}

fn external(
    spec: &Spec,
    mut service: ServiceSpec,
    live: Option<&Service>,
    now: Timestamp,
) -> Option<ServiceSpec> {
    let access = &spec.config.fields.external_access;
    let has_given_up = |live: &Service| {
        let addresses =
            live.status.as_ref().and_then(|it| it.load_balancer.as_ref()?.ingress.as_ref());
        live.spec.as_ref().and_then(|it| it.type_.as_deref()) == Some("NodePort")
            || addresses.is_none_or(Vec::is_empty)
                && live.creation_timestamp().is_some_and(|it| it.0 + LOAD_BALANCER_PATIENCE < now)
    };
    // A NodePort would let in whoever these keep out.
    let ranges = access.load_balancer_source_ranges.clone().filter(|it| !it.is_empty());
    let type_ = match set(&access.type_).unwrap_or("Auto") {
        "None" | "Managed" => return None,
        "Auto" if ranges.is_none() && live.is_some_and(has_given_up) => "NodePort",
        "Auto" => "LoadBalancer",
        other => other,
    };
    service.type_ = Some(type_.into());
    for port in service.ports.iter_mut().flatten() {
        port.node_port = access.node_port.filter(|port| *port != 0);
    }
    if type_ == "LoadBalancer" {
        service.load_balancer_ip = set(&access.load_balancer_ip).map(Into::into);
        service.load_balancer_source_ranges = ranges;
    }
    Some(service)
}

fn budgets(spec: &Spec) -> Vec<PodDisruptionBudget> {
    let groups = spec.groups.iter().filter(|group| spec.config.production && group.count > 1);
    let budget = |group: &crate::spec::Group| {
        let role = Role::of_group(group.name);
        let all_but_one = i32::try_from(group.count - 1).unwrap_or(i32::MAX);
        let available = if role == Role::Coordinator { all_but_one.min(2) } else { all_but_one };
        let selector = LabelSelector {
            match_labels: Some(role_labels(&spec.key, role)),
            match_expressions: None,
        };
        PodDisruptionBudget {
            metadata: metadata(spec, format!("{}-{}-pdb", spec.key.name, role.label())),
            spec: Some(PodDisruptionBudgetSpec {
                min_available: Some(IntOrString::Int(available)),
                selector: Some(selector),
                ..PodDisruptionBudgetSpec::default()
            }),
            status: None,
        }
    };
    groups.map(budget).collect()
}
