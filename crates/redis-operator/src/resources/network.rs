//! How the servers are reached: the Services, the NetworkPolicy and the PodMonitor.

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::api::networking::v1::{NetworkPolicy, NetworkPolicyEgressRule, NetworkPolicyPort};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use operator_core::backup::job_labels;
use operator_core::monitoring::PodMonitor;
use operator_core::network::{self, Admission};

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

/// It limits outgoing traffic only if the spec asks for a policy. Policies add up, so a rule that nobody
/// asked for would open what the namespace's own policies have closed.
pub fn policy(redis: &Redis, admission: &Admission, operator_namespace: &str) -> NetworkPolicy {
    const SERVERS: &[u16] = &[PORT, TLS_PORT];
    let name = redis.name_any();
    let jobs = |purpose| network::pods(job_labels(names::OPERATOR, &name, purpose));
    let siblings = network::pods(names::selector(&name));
    let operator = network::operator(names::OPERATOR, operator_namespace);
    let mut admitted = vec![siblings.clone(), jobs("backup"), operator];
    admitted.extend(admission.clients());
    let rules = [(Some(admitted), SERVERS), (admission.scrapers.clone(), &[EXPORTER_PORT])];
    let mut spec = network::ingress(names::selector(&name), rules);
    if redis.spec.network_policy.is_some() {
        let range = |(protocol, first, last): (&str, u16, u16)| NetworkPolicyPort {
            protocol: Some(protocol.into()),
            port: Some(IntOrString::Int(first.into())),
            end_port: Some(last.into()),
        };
        // Only replication's ports are limited, since init containers and sidecars have needs too.
        let other = [("TCP", 1, PORT - 1), ("TCP", TLS_PORT + 1, u16::MAX), ("UDP", 1, u16::MAX)];
        spec.policy_types.get_or_insert_default().push("Egress".into());
        spec.egress = Some(vec![
            NetworkPolicyEgressRule {
                to: Some(vec![siblings, jobs(names::RESTORE)]),
                ports: Some(network::ports(SERVERS)),
            },
            NetworkPolicyEgressRule { to: None, ports: Some(other.map(range).into()) },
        ]);
    }
    NetworkPolicy { metadata: meta(redis, "", None), spec: Some(spec) }
}

pub fn servers_monitor(redis: &Redis) -> Option<PodMonitor> {
    let scrape = redis.spec.monitoring.as_ref()?.pod_monitor.as_ref()?;
    Some(scrape.pods(meta(redis, "", None), &names::selector(&redis.name_any()), "exporter"))
}
