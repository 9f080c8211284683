//! The Services and the disruption budget of an etcd cluster.

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;

use super::resources::{client_service, labels, selector};
use super::{CLIENT_PORT, PEER_PORT, Spec};
use crate::api::{Ledger, Member, Phase, SERVING};
use crate::engine::Shared;

pub fn voters(ledger: &Ledger) -> i32 {
    let votes =
        |it: &&Member| matches!(it.phase, Phase::Running | Phase::Restarting | Phase::Recovering);
    i32::try_from(ledger.members.iter().filter(votes).count()).unwrap_or(i32::MAX)
}

pub fn shared(spec: &Spec, ledger: &Ledger) -> Shared {
    let key = &spec.key;
    let metadata =
        |name| ObjectMeta { name: Some(name), labels: Some(labels(key)), ..ObjectMeta::default() };
    let service = |name, spec| Service { metadata: metadata(name), spec: Some(spec), status: None };
    let port = |name: &str, port: u16| ServicePort {
        name: Some(name.into()),
        port: port.into(),
        ..Default::default()
    };
    // A learner passes its readiness probe, yet refuses clients and has no vote.
    let mut serving = labels(key);
    serving.insert(SERVING.into(), "true".into());

    let peers = ServiceSpec {
        cluster_ip: Some("None".into()),
        publish_not_ready_addresses: Some(true),
        selector: Some(labels(key)),
        ports: Some(vec![port("client", CLIENT_PORT), port("peer", PEER_PORT)]),
        ..ServiceSpec::default()
    };
    let clients = ServiceSpec {
        selector: Some(serving.clone()),
        ports: Some(vec![port("client", CLIENT_PORT)]),
        ..ServiceSpec::default()
    };
    // Kubernetes cannot work out maxUnavailable for Pods that it does not count itself.
    let voters = voters(ledger);
    let budget = spec.groups.iter().any(|group| group.count >= 3).then(|| PodDisruptionBudget {
        metadata: metadata(key.name.clone()),
        spec: Some(PodDisruptionBudgetSpec {
            min_available: Some(IntOrString::Int((voters - 1).max(voters / 2 + 1))),
            selector: Some(selector(serving)),
            ..PodDisruptionBudgetSpec::default()
        }),
        status: None,
    });
    Shared {
        services: vec![service(key.name.clone(), peers), service(client_service(key), clients)],
        budgets: budget.into_iter().collect(),
        ..Shared::default()
    }
}
