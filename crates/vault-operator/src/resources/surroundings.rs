//! The Services, the disruption budget and the network policy.

use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use operator_core::{Failure, network};
use serde_json::{Value, json};

use super::build;
use crate::api::{ServiceType, VaultService};
use crate::names::{CLIENT_PORT, CLUSTER_PORT, HELD, METRICS_PORT, Names, OPERATOR, ROLE};

/// Only one Service has the metrics port, so that a monitor that selects by label scrapes once.
///
/// During a hold those for clients select no pod.
pub fn services(vault: &VaultService, is_held: bool) -> Result<Vec<Service>, Failure> {
    let (names, policy) = (Names::of(vault), vault.spec.service.clone().unwrap_or_default());
    let port = |name: &str, port: u16| json!({ "name": name, "port": port, "targetPort": port });
    let client = port("vault-client", CLIENT_PORT);
    let (cluster, metrics) =
        (port("vault-cluster", CLUSTER_PORT), port("prometheus", METRICS_PORT));
    let service = |name: String, spec: Value| {
        build::<Service>(
            json!({ "metadata": { "name": name, "labels": names.labels() }, "spec": spec }),
        )
    };
    let mut serving = names.selector();
    serving.extend(is_held.then(|| (HELD.to_owned(), "true".to_owned())));
    let for_role = |role: &str| {
        let mut selector = serving.clone();
        selector.insert(ROLE.into(), role.into());
        service(names.with(role), json!({ "selector": selector, "ports": [client] }))
    };
    // Metrics take no token, so they never leave the cluster on a plain port.
    let (main_ports, internal_ports) = match policy.type_ {
        None | Some(ServiceType::ClusterIP) => {
            (json!([client, cluster, metrics]), json!([client, cluster]))
        }
        Some(_) => (json!([client]), json!([client, cluster, metrics])),
    };
    let type_ = policy.type_.unwrap_or(ServiceType::ClusterIP);
    let main = json!({ "type": type_, "selector": serving, "ports": main_ports });
    let mut main = service(names.name.clone(), main)?;
    main.metadata.annotations = policy.annotations;
    let internal = json!({
        "selector": names.selector(),
        "clusterIP": "None",
        "publishNotReadyAddresses": true,
        "ports": internal_ports,
    });
    Ok(vec![
        service(names.with("internal"), internal)?,
        main,
        for_role("active")?,
        for_role("standby")?,
    ])
}

/// A budget for one pod would only keep its node from being drained.
pub fn budget(vault: &VaultService, replicas: u32) -> Result<Option<PodDisruptionBudget>, Failure> {
    let names = Names::of(vault);
    let enabled = vault.spec.pod_disruption_budget.as_ref().and_then(|budget| budget.enabled);
    let budget = json!({
        "metadata": { "name": names.name, "labels": names.labels() },
        "spec": {
            "maxUnavailable": 1,
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
            "selector": { "matchLabels": names.selector() },
        },
    });
    (replicas > 1 && enabled != Some(false)).then(|| build(budget)).transpose()
}

/// It leaves egress open, since Vault's seals, logins and engines may call anything.
pub fn network_policy(
    vault: &VaultService,
    own_namespace: &str,
) -> Result<Option<NetworkPolicy>, Failure> {
    let Some(wanted) = vault.spec.network_policy.as_ref().filter(|it| it.enabled == Some(true))
    else {
        return Ok(None);
    };
    let names = Names::of(vault);
    let (pods, jobs) = (network::pods(names.selector()), network::pods(names.job_labels()));
    let operator = network::operator(OPERATOR, own_namespace);
    let clients = wanted.clients.clone().unwrap_or_else(|| vec![network::own_namespace()]);
    let scrapers = wanted.metrics.clone().unwrap_or_else(|| clients.clone());
    let rules = [
        (vec![pods.clone(), jobs, operator.clone()], &[CLIENT_PORT][..]),
        (vec![pods], &[CLUSTER_PORT]),
        (clients, &[CLIENT_PORT]),
        (scrapers, &[METRICS_PORT]),
        // The sidecar tells there why its pod is not ready.
        (vec![operator], &[METRICS_PORT]),
    ];
    let spec = network::ingress(names.selector(), rules.map(|(peers, ports)| (Some(peers), ports)));
    build(json!({ "metadata": { "name": names.name, "labels": names.labels() }, "spec": spec }))
        .map(Some)
}
