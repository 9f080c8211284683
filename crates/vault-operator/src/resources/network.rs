//! Builds the Services, the NetworkPolicy, the ServiceMonitor and the PodDisruptionBudget.

use k8s_openapi::api::core::v1::{Service, ServiceSpec};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use operator_core::metadata::Entries;
use operator_core::monitoring::ServiceMonitor;
use operator_core::{build, network};

use crate::model::{ServiceType, Spec};
use crate::names::{
    CLIENT_PORT, CLUSTER_PORT, HELD, METRICS_PORT, Names, OPERATOR, PLAIN_PORT, ROLE,
};

const CLIENT: (&str, u16) = ("vault-client", CLIENT_PORT);
const CLUSTER: (&str, u16) = ("vault-cluster", CLUSTER_PORT);
const METRICS: (&str, u16) = ("prometheus", METRICS_PORT);
const ALL: &[(&str, u16)] = &[CLIENT, CLUSTER, METRICS];

/// The headless Service for the pods, the main Service, and one Service each for the active pod
/// and the standbys.
///
/// Only one of them has the metrics port, so that a monitor which selects Services by label scrapes
/// each pod once. `is_held` means that data has been lost and nothing may be served. The three
/// Services for clients then select a label that no pod has.
pub fn services(spec: &Spec, is_held: bool) -> Vec<Service> {
    let names = &spec.names;
    let for_role = |role: &str| {
        let mut labels = serving(spec, is_held);
        labels.insert(ROLE.into(), role.into());
        service(names, &names.with(role), &[CLIENT], selecting(labels))
    };
    let mut active = for_role("active");
    if spec.exposure.has_entrance() {
        let ports = active.spec.iter_mut().flat_map(|body| body.ports.iter_mut().flatten());
        ports.for_each(|port| port.app_protocol = Some("https".into()));
        let ingress = spec.exposure.ingress.as_ref();
        active.metadata.annotations = ingress.and_then(|given| given.service_annotations.clone());
    }
    let headless = ServiceSpec {
        cluster_ip: Some("None".into()),
        publish_not_ready_addresses: Some(true),
        ..selecting(names.selector())
    };
    let internal_ports = if is_external(spec) { ALL } else { &[CLIENT, CLUSTER] };
    let internal = service(names, &names.with("internal"), internal_ports, headless);
    vec![internal, main_service(spec, is_held), active, for_role("standby")]
}

/// Service `NAME`.
pub fn main_service(spec: &Spec, is_held: bool) -> Service {
    let given = &spec.service;
    let body = ServiceSpec {
        type_: Some(given.type_.unwrap_or(ServiceType::ClusterIP).to_string()),
        external_traffic_policy: given.external_traffic_policy.map(|policy| policy.to_string()),
        load_balancer_source_ranges: given
            .load_balancer_source_ranges
            .clone()
            .filter(|ranges| !ranges.is_empty()),
        ..selecting(serving(spec, is_held))
    };
    // Metrics need no token, so a Service that is reachable from outside must not have their port.
    let ports = if is_external(spec) { &[CLIENT] } else { ALL };
    let mut main = service(&spec.names, &spec.names.name, ports, body);
    main.metadata.annotations.clone_from(&given.annotations);
    if spec.tls.is_from_serving_cert {
        main.metadata.annotations.get_or_insert_default().extend(build::entries([
            ("service.beta.openshift.io/serving-cert-secret-name", &spec.tls.server_secret),
            ("serving-cert.deckhand/include-ca", "true"),
        ]));
    }
    main
}

fn is_external(spec: &Spec) -> bool {
    spec.service.type_.is_some_and(|type_| type_ != ServiceType::ClusterIP)
}

/// The labels of the pods that clients may be sent to.
fn serving(spec: &Spec, is_held: bool) -> Entries {
    let mut labels = spec.names.selector();
    labels.extend(is_held.then(|| (HELD.to_owned(), "true".to_owned())));
    labels
}

fn selecting(labels: Entries) -> ServiceSpec {
    ServiceSpec { selector: Some(labels), ..ServiceSpec::default() }
}

fn service(names: &Names, name: &str, ports: &[(&str, u16)], spec: ServiceSpec) -> Service {
    let ports = ports.iter().map(|(name, port)| build::service_port(name, *port));
    let spec = ServiceSpec { ports: Some(ports.collect()), ..spec };
    Service { metadata: names.metadata(name), spec: Some(spec), status: None }
}

/// Allows one eviction at a time. A single pod gets no budget, which would only block the draining
/// of its node.
pub fn budget(spec: &Spec, replicas: u32) -> Option<PodDisruptionBudget> {
    let names = &spec.names;
    let unhealthy_pod_eviction_policy = Some("AlwaysAllow".into());
    let limits = PodDisruptionBudgetSpec { unhealthy_pod_eviction_policy, ..build::one_eviction() };
    (replicas > 1 && spec.has_budget)
        .then(|| build::budget(names.metadata(&names.name), names.selector(), limits))
}

/// Limits who may connect to the pods. Egress stays open, because Vault's seals, auth methods and
/// secret engines may call any address. `own_namespace` is where the operator runs.
pub fn network_policy(spec: &Spec, own_namespace: &str) -> Option<NetworkPolicy> {
    let wanted = spec.network_policy.as_ref()?;
    let names = &spec.names;
    let pods = network::pods(names.selector());
    let jobs = network::pods(names.job_labels());
    let operator = network::operator(OPERATOR, own_namespace);
    let clients = wanted.clients.clone().unwrap_or_else(|| vec![network::own_namespace()]);
    let scrapers = wanted.metrics.clone().unwrap_or_else(|| clients.clone());
    let rules = [
        (vec![pods.clone(), jobs, operator.clone()], &[CLIENT_PORT][..]),
        (vec![pods], &[CLUSTER_PORT]),
        (clients, if spec.tls.also_plain { &[CLIENT_PORT, PLAIN_PORT] } else { &[CLIENT_PORT] }),
        (scrapers, &[METRICS_PORT]),
        // On this port the operator asks the sidecar why its pod is not ready.
        (vec![operator], &[METRICS_PORT]),
    ];
    let rules =
        network::ingress(names.selector(), rules.map(|(peers, ports)| (Some(peers), ports)));
    Some(NetworkPolicy { metadata: names.metadata(&names.name), spec: Some(rules) })
}

pub fn service_monitor(spec: &Spec) -> Option<ServiceMonitor> {
    let metadata = spec.names.metadata(&spec.names.name);
    Some(spec.monitor.as_ref()?.services(metadata, &spec.names.selector(), METRICS.0))
}
