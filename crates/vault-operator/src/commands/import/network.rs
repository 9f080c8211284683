//! Carries over how clients reach an existing ("old") Vault: their host names, scheme and CA, and the NetworkPolicies.

use k8s_openapi::api::networking::v1::{NetworkPolicyPeer, NetworkPolicyPort};
use operator_core::import::matches;
use operator_core::import::policies::{self, admitted, covers};
use serde_json::json;

use super::bank_vaults::is_set;
use super::draft::Draft;
use super::origin::Origin;
use crate::names::{CLUSTER_PORT, Names};

pub fn carry(origin: &Origin, names: &Names, draft: &mut Draft) {
    tls(origin, draft);
    policy(origin, names, draft);
    draft.notes.add("The old Services stay, with their addresses, and so does an Ingress or a route that leads to one. A ServiceMonitor, alerts and a snapshot agent for the old pods are not carried over: see monitoring and snapshots in the spec.");
}

fn tls(origin: &Origin, draft: &mut Draft) {
    let name = &origin.workload.name;
    let namespace = &origin.objects.namespace;
    let mut services: Vec<_> =
        origin.entrances().into_iter().map(|entrance| entrance.name).collect();
    services.extend((!services.contains(name)).then(|| name.clone()));
    let forms = |service: &String| {
        let ends =
            ["", ".svc", ".svc.cluster.local"].map(|end| format!("{service}.{namespace}{end}"));
        std::iter::once(service.clone()).chain(ends)
    };
    let resource = origin.bank_vaults.unwrap_or_default();
    let further = resource["tlsAdditionalHosts"].as_array().into_iter().flatten();
    draft.hosts = services
        .iter()
        .flat_map(forms)
        .chain(further.filter_map(|host| Some(host.as_str()?.into())))
        .collect();
    draft.hosts.sort();
    draft.hosts.dedup();

    let generated = json!({ "extraSANs": draft.hosts });
    let certificate = origin.listener.get("tls_cert_file").unwrap_or_default();
    let is_from_bank_vaults = origin.bank_vaults.is_some()
        && !is_set(&resource["existingTlsSecretName"])
        && certificate == "/vault/tls/server.crt";
    if origin.is_plain() {
        draft.spec["TLS"] = json!({ "alsoPlainHTTP": true, "generated": generated });
    } else if is_from_bank_vaults {
        let secret = format!("{name}-tls");
        draft.spec["TLS"] = json!({ "generated": generated });
        draft.spec["importFrom"]["tls"] =
            json!({ "secretName": secret, "serverName": name, "signerSecret": secret });
    } else {
        let secret = draft.with("tls");
        draft.spec["TLS"] = json!({ "static": { "serverSecret": secret } });
        draft.spec["importFrom"]["tls"] =
            json!({ "secretName": secret, "serverName": format!("{name}.{namespace}.svc") });
        draft.notes.add("The old certificate was not read. If it lacks the name in importFrom.tls.serverName, put one of its own there.");
    }
}

fn policy(origin: &Origin, names: &Names, draft: &mut Draft) {
    let old = &origin.workload.labels;
    if policies::limits_egress(origin.objects, old) {
        draft.notes.add("The limits on the old pods' outgoing traffic. They must let those pods reach the new ones on ports 8200 and 8201.");
    }
    let ingress = policies::limiting(origin.objects, old, "Ingress");
    let is_of_api = |port: &NetworkPolicyPort| {
        covers(port, origin.port()) || port.port.as_ref().is_some_and(|port| origin.has_port(port))
    };
    let clients = admitted(&ingress, is_of_api);
    let members =
        admitted(&ingress, |port| covers(port, CLUSTER_PORT)).filter(|_| origin.is_raft());
    let admits = |peers: &Option<Vec<NetworkPolicyPeer>>, labels| {
        let is_for = |peer: &NetworkPolicyPeer| {
            peer.ip_block.is_none()
                && peer
                    .namespace_selector
                    .as_ref()
                    .is_none_or(|selector| *selector == Default::default())
                && peer.pod_selector.as_ref().is_none_or(|selector| matches(selector, &labels))
        };
        peers.as_ref().is_none_or(|peers| peers.iter().any(is_for))
    };
    if !(admits(&clients, names.selector())
        && admits(&clients, names.job_labels())
        && admits(&members, names.selector()))
    {
        draft.notes.add(format!("The old pods' NetworkPolicy may keep the import out. Admit the pods with the label vault_cluster={} on ports {} and {CLUSTER_PORT}.", names.name, origin.port()));
    }
    if let Some(clients) = clients {
        draft.spec["networkPolicy"] = json!({ "enabled": true, "clients": clients });
    }
}
