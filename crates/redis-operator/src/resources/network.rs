//! How the servers are reached: the Services, the NetworkPolicy and the PodMonitor.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::api::networking::v1::{
    NetworkPolicy, NetworkPolicyEgressRule, NetworkPolicyIngressRule, NetworkPolicyPeer,
    NetworkPolicyPort, NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use operator_core::backup::job_labels;
use operator_core::monitoring::PodMonitor;

use super::meta;
use crate::api::Redis;
use crate::names::{self, EXPORTER_PORT, PORT, TLS_PORT};
use crate::spec;
use crate::tls::{Stage, Tls};

const SERVING_CERT: &str = "service.beta.openshift.io/serving-cert-secret-name";
const INCLUDE_CA: &str = "serving-cert.deckhand/include-ca";

pub fn services(redis: &Redis, tls: Option<&Tls>) -> [Service; 4] {
    let ports = [
        ("redis", PORT, tls.is_none_or(|tls| tls.stage < Stage::Only)),
        ("redis-tls", TLS_PORT, tls.is_some()),
        ("exporter", EXPORTER_PORT, redis.spec.exporter.is_some()),
    ];
    let ports = ports.into_iter().filter(|(.., open)| *open).map(|(name, port, _)| ServicePort {
        name: Some(name.into()),
        port: port.into(),
        protocol: Some("TCP".into()),
        target_port: Some(IntOrString::Int(port.into())),
        ..ServicePort::default()
    });
    let mut selector = names::selector(&redis.name_any());
    let all = ServiceSpec {
        ports: Some(ports.collect()),
        selector: Some(selector.clone()),
        ..Default::default()
    };
    selector.insert(names::ROLE.into(), names::REPLICA.into());
    let service = |suffix, label, spec| Service {
        metadata: meta(redis, suffix, label),
        spec: Some(spec),
        status: None,
    };
    // Failover alone writes this one's selector, and must not wait for a probe.
    let mut master = service(
        "-master",
        Some((names::ROLE, names::MASTER)),
        ServiceSpec { selector: None, publish_not_ready_addresses: Some(true), ..all.clone() },
    );
    let issued = redis.spec.tls.as_ref().is_some_and(|tls| tls.serving_cert == Some(true));
    master.metadata.annotations = spec::tls_secret(redis)
        .filter(|_| issued)
        .map(|secret| [(SERVING_CERT.into(), secret), (INCLUDE_CA.into(), "true".into())].into());
    [
        master,
        service(
            "-replicas",
            Some((names::ROLE, names::REPLICA)),
            ServiceSpec { selector: Some(selector), ..all.clone() },
        ),
        service(
            "-headless",
            Some(("service-type", "headless")),
            ServiceSpec { cluster_ip: Some("None".into()), ..all.clone() },
        ),
        service("", None, all),
    ]
}

/// Of outgoing traffic it limits only replication's ports, since init containers and sidecars have needs too.
pub fn policy(redis: &Redis, operator_namespace: &str) -> Option<NetworkPolicy> {
    let (given, name) = (redis.spec.network_policy.as_ref()?, redis.name_any());
    let matching = |labels| Some(LabelSelector { match_labels: labels, ..Default::default() });
    let one = |label: &str, value: &str| Some(BTreeMap::from([(label.into(), value.into())]));
    let pods = |labels| NetworkPolicyPeer { pod_selector: matching(labels), ..Default::default() };
    let jobs = |purpose| pods(Some(job_labels(names::OPERATOR, &name, purpose)));
    let range = |protocol: &str, first: u16, last: u16| NetworkPolicyPort {
        protocol: Some(protocol.into()),
        port: Some(IntOrString::Int(first.into())),
        end_port: (last > first).then_some(last.into()),
    };
    let servers = || Some(vec![range("TCP", PORT, PORT), range("TCP", TLS_PORT, TLS_PORT)]);
    let siblings = pods(Some(names::selector(&name)));
    let operator = NetworkPolicyPeer {
        namespace_selector: matching(one("kubernetes.io/metadata.name", operator_namespace)),
        ..pods(one("app.kubernetes.io/name", names::OPERATOR))
    };
    let mut admitted = vec![siblings.clone(), jobs("backup"), operator];
    admitted.extend(given.clients.clone().unwrap_or_else(|| vec![pods(None)]));
    let exporter = Some(vec![range("TCP", EXPORTER_PORT, EXPORTER_PORT)]);
    let other = [("TCP", 1, PORT - 1), ("TCP", TLS_PORT + 1, u16::MAX), ("UDP", 1, u16::MAX)];
    let other = other.map(|(protocol, first, last)| range(protocol, first, last));
    let spec = NetworkPolicySpec {
        pod_selector: siblings.pod_selector.clone(),
        policy_types: Some(vec!["Ingress".into(), "Egress".into()]),
        ingress: Some(vec![
            NetworkPolicyIngressRule { from: Some(admitted), ports: servers() },
            NetworkPolicyIngressRule { from: given.scrapers.clone(), ports: exporter },
        ]),
        egress: Some(vec![
            NetworkPolicyEgressRule {
                to: Some(vec![siblings, jobs(names::RESTORE)]),
                ports: servers(),
            },
            NetworkPolicyEgressRule { to: None, ports: Some(other.into()) },
        ]),
    };
    Some(NetworkPolicy { metadata: meta(redis, "", None), spec: Some(spec) })
}

pub fn servers_monitor(redis: &Redis) -> Option<PodMonitor> {
    let scrape = redis.spec.monitoring.as_ref()?.pod_monitor.as_ref()?;
    Some(scrape.pods(meta(redis, "", None), &names::selector(&redis.name_any()), "exporter"))
}
