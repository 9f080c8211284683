//! The Services, the disruption budget and the NetworkPolicy of an etcd cluster.

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use operator_core::backup::job_labels;
use operator_core::build;
use operator_core::network::{self, Admission};

use crate::model::etcd::{Spec, View, voters};
use crate::model::{ImportPhase, Record};
use crate::names::etcd::{
    CLIENT_PORT, CLOSED_BY_DEFAULT, METRICS_PORT, PEER_PORT, client_service, labels,
};
use crate::names::{OPERATOR, RESTORE_JOB, SERVING};
use crate::resources::Shared;
use crate::resources::parts::budget;

pub fn shared(spec: &Spec, record: &Record) -> Shared {
    let key = &spec.key;
    let metadata = |name| build::metadata(name, labels(key));
    let service = |name, spec| Service { metadata: metadata(name), spec: Some(spec), status: None };
    let port = |name, port| ServicePort { target_port: None, ..build::service_port(name, port) };
    // The Service and the budget select by the `serving` label that the operator sets, because a learner is ready but
    // refuses clients and has no vote.
    let mut serving = labels(key);
    serving.insert(SERVING.into(), "true".into());

    let peers = ServiceSpec {
        cluster_ip: Some("None".into()),
        publish_not_ready_addresses: Some(true),
        selector: Some(labels(key)),
        ports: Some(vec![port("client", CLIENT_PORT), port("peer", PEER_PORT)]),
        ..ServiceSpec::default()
    };
    let voters = voters(record);
    // Until the new members serve, the Service leads to the source of a live move, so that clients can move at their own pace.
    let source = record.import.as_ref().filter(|import| {
        record.is_importing() && (import.phase < ImportPhase::Finishing || voters == 0)
    });
    let target_port = source.and_then(|source| Some(IntOrString::Int(source.port?.into())));
    let clients = ServiceSpec {
        selector: Some(
            source.and_then(|source| source.selectors.first()).unwrap_or(&serving).clone(),
        ),
        ports: Some(vec![ServicePort { target_port, ..port("client", CLIENT_PORT) }]),
        ..ServiceSpec::default()
    };

    let has_spare = spec.groups.iter().any(|group| group.count >= 3);
    let min_available = (voters - 1).max(voters / 2 + 1);
    let budgets = has_spare.then(|| budget(metadata(key.name.clone()), serving, min_available));
    Shared {
        services: vec![service(key.name.clone(), peers), service(client_service(key), clients)],
        budgets: budgets.into_iter().collect(),
        ..Shared::default()
    }
}

/// By default, a port that asks for no client certificate is closed to other namespaces. A cluster that an earlier
/// release created may have clients anywhere, so it gets a policy only when its spec asks for one.
pub fn policy(spec: &Spec, record: &Record, view: &View) -> Option<NetworkPolicy> {
    let Spec { key, config, .. } = spec;
    let clients_log_in = config.server_secret.is_some();
    // Without peer TLS, whoever reaches the peer port can act as a member.
    let is_unguarded = !clients_log_in || config.peer_secret.is_none();
    let closed = is_unguarded && record.founding.contains_key(CLOSED_BY_DEFAULT);
    let admission = Admission::resolve(config.network_policy.as_ref(), closed)?;

    let members = network::pods(labels(key));
    let jobs = network::pods(job_labels(OPERATOR, &key.name, "backup"));
    let operator = network::operator(OPERATOR, &config.own_namespace);
    let mut clients = vec![members.clone(), jobs, operator];
    clients.extend(
        record.restoring().map(|_| network::pods(job_labels(OPERATOR, &key.name, RESTORE_JOB))),
    );
    // An empty client Service does not keep clients out, since each member also has a DNS name of its own.
    let admits_clients = !view.detail.awaits_logins;
    clients.extend(admission.clients().into_iter().filter(|_| admits_clients));
    let is_open_to_all = admits_clients && clients_log_in && config.network_policy.is_none();
    let source =
        record.import.iter().filter(|_| record.is_importing()).flat_map(|import| &import.selectors);
    let peers = std::iter::once(members).chain(source.cloned().map(network::pods)).collect();
    let rules = [
        ((!is_open_to_all).then_some(clients), &[CLIENT_PORT][..]),
        (Some(peers), &[PEER_PORT]),
        (admission.scrapers, &[METRICS_PORT]),
    ];
    // The name has a suffix, because a user's own policy is likely to be named just like the cluster.
    let metadata = build::metadata(format!("{}-members", key.name), labels(key));
    Some(NetworkPolicy { metadata, spec: Some(network::ingress(labels(key), rules)) })
}
