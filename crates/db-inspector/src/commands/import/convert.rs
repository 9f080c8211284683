//! Puts together what the `import` command prints: the new `EtcdCluster` manifest, the steps for the user to take, and notes.

use anyhow::{Result, bail};
use k8s_openapi::api::networking::v1::NetworkPolicyPort;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use operator_core::import::{self, Objects, Proposal, Workload, named, policies, quoted};
use operator_core::{Key, network};
use serde_json::{Value, json};

use super::draft::{Draft, step};
use super::{resource, stateful_set};
use crate::api::etcd::EtcdCluster;
use crate::names::OPERATOR;
use crate::names::etcd::{CLIENT_PORT, PEER_PORT, labels};

const LONGEST_NAME: usize = 52;
/// What the names of the objects that are made for an `EtcdCluster` end in.
const CHILDREN: [&str; 4] = ["", "-client", "-members", "-login"];

/// `source` names the StatefulSet or the EtcdCluster, and `name` is the user's choice for the new resource.
pub fn convert(objects: &Objects, source: &str, name: Option<&str>) -> Result<Proposal> {
    let (kind, source) = source.split_once('/').unwrap_or(("", source));
    let kind = kind.to_lowercase();
    let set = named(&objects.sets, source).filter(|_| !kind.starts_with("etcd"));
    let cluster = named(&objects.resources, source).filter(|_| !kind.starts_with("st"));
    let mut draft = Draft::new(objects, choose_name(objects, source, name)?);
    match (set.and_then(Workload::of), cluster) {
        (Some(set), None) => stateful_set::carry(&set, &mut draft)?,
        (None, Some(cluster)) => resource::carry(cluster, &mut draft)?,
        (None, None) => {
            bail!("the namespace {} has no StatefulSet or EtcdCluster {source}", objects.namespace)
        }
        (Some(_), Some(_)) => {
            bail!("there are two of that name. Write statefulset/{source} or etcd/{source}")
        }
    }
    open_network(&mut draft);

    let Draft { kubectl, name, spec, before, after, notes, .. } = draft;
    let cutover = quoted(r#"{"spec":{"importFrom":{"cutover":true}}}"#);
    let moving = [
        step(
            format!("Save the manifest as {name}.yaml, and apply it. One new member copies the data, and has no vote."),
            [
                kubectl.with(format!("apply -f {name}.yaml")),
                kubectl.with(format!("wait etcd/{name} --for=jsonpath='{{.status.import.phase}}'=Following --timeout=30m")),
            ],
        ),
        step(
            format!("Move the clients to {name}-client:{CLIENT_PORT}, which leads to the old members for now. To go back, return them and delete etcd/{name}."),
            [],
        ),
        step(
            "Cut over. This removes the old members from the cluster, and there is no way back.",
            [
                kubectl.with(format!("patch etcd {name} --type=merge -p {cutover}")),
                kubectl.with(format!("wait etcd/{name} --for=condition=Imported --timeout=30m")),
            ],
        ),
    ];
    let steps = before.into_iter().chain(moving).chain(after).collect();
    let manifest = import::manifest::<EtcdCluster>(
        &objects.namespace,
        &name,
        spec,
        &["/pod/affinity", "/pod", ""],
    );
    Ok(Proposal { manifest, steps, notes })
}

fn choose_name(objects: &Objects, source: &str, given: Option<&str>) -> Result<String> {
    let names_source = |endpoint: &Value| {
        let host = endpoint.as_str().and_then(|url| url.split(['/', ':', '.']).nth(3));
        host.and_then(|host| host.strip_prefix(source))
            .is_some_and(|rest| ["", "-headless", "-client", "-0"].contains(&rest))
    };
    let begun = objects
        .resources
        .iter()
        .find(|other| names_source(&other.data["spec"]["importFrom"]["endpoints"][0]));
    // The user makes the Secret before the resource, so it alone is no collision for a name that they have chosen.
    let children = &CHILDREN[..CHILDREN.len() - usize::from(given.is_some())];
    let collision = |name: &str| {
        let names: Vec<_> = children.iter().map(|ending| format!("{name}{ending}")).collect();
        let has_claim = objects
            .claims
            .iter()
            .find(|claim| claim.labels().get("etcd_cluster").is_some_and(|owner| owner == name));
        (named(&objects.resources, name).map(|_| format!("EtcdCluster {name}")))
            .or_else(|| objects.taken(&names))
            .or_else(|| has_claim.map(|claim| format!("the claim {}", claim.name_any())))
    };
    let base = source.strip_suffix("-etcd").unwrap_or(source);
    import::choose_name(given, base, begun.map(ResourceExt::name_any), LONGEST_NAME, collision)
}

/// Admits the old cluster's clients to the new one, and the new members and the operator to the old one.
fn open_network(draft: &mut Draft) {
    let objects = draft.objects;
    let ingress = policies::limiting(objects, &draft.old_labels, "Ingress");
    let admitted = |name: &str, number| {
        let is_the_port = |port: &NetworkPolicyPort| {
            policies::covers(port, number) || port.port == Some(IntOrString::String(name.into()))
        };
        policies::admitted(&ingress, is_the_port)
    };
    let clients = admitted("client", draft.old_port);
    let has_login =
        draft.spec["auth"].is_object() || draft.spec["TLS"]["static"]["operatorSecret"].is_string();
    if draft.spec["networkPolicy"].is_null() {
        match &clients {
            Some(clients) => draft.spec["networkPolicy"] = json!({ "clients": clients }),
            None if has_login => draft.spec["networkPolicy"] = json!({ "clients": [{ "namespaceSelector": {} }] }),
            None => draft.notes.add("The new members admit only clients in this namespace. Name the others in networkPolicy.clients before the cut-over."),
        }
    }

    let is_closed = clients.is_some() || admitted("peer", PEER_PORT).is_some();
    let limits_egress = policies::limits_egress(objects, &draft.old_labels);
    if !is_closed && !limits_egress {
        return;
    }
    let members = network::pods(labels(&Key::new(&objects.namespace, &draft.name)));
    let operator = network::operator(OPERATOR, "deckhand");
    let mut spec = json!({ "podSelector": { "matchLabels": draft.old_labels } });
    let mut directions = Vec::new();
    if is_closed {
        spec["ingress"] = json!([{ "from": [members, operator] }]);
        directions.push("Ingress");
    }
    if limits_egress {
        spec["egress"] = json!([{ "to": [members] }]);
        directions.push("Egress");
    }
    spec["policyTypes"] = json!(directions);
    let name = format!("{}-import", draft.name);
    let policy = json!({ "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": { "name": name }, "spec": spec });
    draft.before.push(step(
        "Let the new members and the operator through the old pods' NetworkPolicy. Change the namespace deckhand if the operator runs in another.",
        [format!("echo {} |\n  {}", quoted(&policy.to_string()), draft.kubectl.with("apply -f -"))],
    ));
    draft.after.push(step(
        "Delete the NetworkPolicy of the move.",
        [draft.kubectl.with(format!("delete networkpolicy {name}"))],
    ));
}
