//! Carries over, from an existing ("old") Redis installation to the new `Redis` resource, who may connect: the
//! NetworkPolicies that select the old pods, and Services that are exposed.
//!
//! The import proxy is the pod that connects to the Redis in `spec.importFrom`.

use k8s_openapi::api::networking::v1::{NetworkPolicyPeer, NetworkPolicyPort};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use operator_core::import::policies::{self, admitted, covers};
use operator_core::import::{Labels, Workload, matches};
use operator_core::network;
use serde_json::json;

use super::draft::Draft;
use super::origin::{Origin, ROLE_LABELS};
use crate::names::{self, EXPORTER_PORT};

pub fn carry(origin: &Origin, draft: &mut Draft) {
    let exposed = origin.services().into_iter().filter(|service| {
        let kind = service.spec.as_ref().and_then(|spec| spec.type_.as_deref());
        matches!(kind, Some("NodePort" | "LoadBalancer"))
    });
    draft.notes.add_each(
        "Nothing is exposed, since two Services cannot share an address, a node port or a DNS name. Set spec.service for the outside clients of",
        exposed.map(ResourceExt::name_any),
    );

    let main = &origin.main;
    if policies::limits_egress(origin.objects, &main.labels) {
        draft.notes.add("The limits on the old pods' outgoing traffic. They may also keep the old master from following the group, so that its data is stale after the cut-over.");
    }

    let ingress = policies::limiting(origin.objects, &main.labels, "Ingress");
    let is_servers = |port: &NetworkPolicyPort| {
        covers(port, main.server.port())
            || port.port.as_ref().is_some_and(|port| main.has_port(port))
    };
    let is_exporters = |port: &NetworkPolicyPort| {
        covers(port, EXPORTER_PORT) || port.port == Some(IntOrString::String("metrics".into()))
    };
    let scrapers = admitted(&ingress, is_exporters).filter(|_| draft.spec["exporter"].is_object());
    // The schema needs at least one scraper.
    let scrapers = scrapers.map(|peers| {
        if peers.is_empty() { vec![network::pods(names::selector(&draft.name))] } else { peers }
    });
    let has_password = draft.spec["password"].is_object();
    let clients = match admitted(&ingress, is_servers) {
        Some(peers) => Some(with_the_import(origin, peers, draft)),
        None if !has_password => {
            draft.notes.add("Every namespace may reach the old servers, but a group with no password admits only its own. Name the others in networkPolicy.clients.");
            None
        }
        None if scrapers.is_some() => {
            draft.notes.add("A policy that limits the scrapers must name the clients too, so it admits every namespace but nothing outside the cluster.");
            Some(vec![NetworkPolicyPeer {
                namespace_selector: Some(Default::default()),
                ..NetworkPolicyPeer::default()
            }])
        }
        None => None,
    };
    draft.spec["networkPolicy"] = json!({ "clients": clients, "scrapers": scrapers });
}

/// Lets the pod that dials the old servers (the import proxy) through the old policy. Returns the peers for the new
/// policy, with the old pods among them, since the old master becomes a replica of the new pods.
fn with_the_import(
    origin: &Origin,
    mut peers: Vec<NetworkPolicyPeer>,
    draft: &mut Draft,
) -> Vec<NetworkPolicyPeer> {
    let Workload { labels: old, set, .. } = &*origin.main;
    let local: Vec<_> = peers
        .iter()
        .filter(|peer| peer.namespace_selector.is_none())
        .filter_map(|peer| peer.pod_selector.clone())
        .collect();
    // The proxy may borrow a client's labels, but only if no Service would then send it that client's traffic.
    let is_free = |labels: &Labels| {
        let is_admitted = local.iter().any(|selector| matches(selector, labels));
        let is_of_old_pods =
            !labels.is_empty() && labels.iter().all(|(key, value)| old.get(key) == Some(value));
        is_admitted
            && !is_of_old_pods
            && origin.objects.services_of(labels, &ROLE_LABELS).is_empty()
    };
    let candidates = local.iter().map(|selector| selector.match_labels.clone().unwrap_or_default());
    match candidates.filter(is_free).min_by_key(Labels::len) {
        Some(labels) => draft.spec["importFrom"]["podLabels"] = json!(labels),
        None => {
            let labels: Vec<_> = names::proxy_selector(&draft.name)
                .iter()
                .map(|(key, value)| format!("{key}={value}"))
                .collect();
            draft.notes.add(format!("The old pods' NetworkPolicy may keep the import out. Admit the pod with the labels {}.", labels.join(",")));
        }
    }
    if !local.iter().any(|selector| matches(selector, old)) {
        peers.push(NetworkPolicyPeer {
            pod_selector: set.spec.as_ref().map(|spec| spec.selector.clone()),
            ..NetworkPolicyPeer::default()
        });
    }
    peers
}
