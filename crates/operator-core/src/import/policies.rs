//! Works out whom the NetworkPolicies of a namespace let through to the old pods.

use k8s_openapi::api::networking::v1::{
    NetworkPolicyIngressRule, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::objects::{Labels, Objects, matches};

/// The policies that limit one direction, `Ingress` or `Egress`, of the pods with these labels.
pub fn limiting<'a>(
    objects: &'a Objects,
    labels: &Labels,
    direction: &str,
) -> Vec<&'a NetworkPolicySpec> {
    let applies = |spec: &&NetworkPolicySpec| {
        let types = spec.policy_types.as_ref();
        spec.pod_selector.as_ref().is_none_or(|selector| matches(selector, labels))
            && types.map_or(direction == "Ingress", |all| all.iter().any(|each| each == direction))
    };
    objects.policies.iter().filter_map(|policy| policy.spec.as_ref()).filter(applies).collect()
}

/// Whether the pods with these labels may not connect to everything.
pub fn limits_egress(objects: &Objects, labels: &Labels) -> bool {
    let egress = limiting(objects, labels, "Egress");
    let mut rules = egress.iter().flat_map(|spec| &spec.egress).flatten();
    !egress.is_empty() && !rules.any(|rule| rule.to.is_none() && rule.ports.is_none())
}

/// Whether a rule's port or range of ports includes this number.
pub fn covers(port: &NetworkPolicyPort, number: u16) -> bool {
    match port.port {
        None => true,
        Some(IntOrString::Int(first)) => {
            (first..=port.end_port.unwrap_or(first)).contains(&number.into())
        }
        Some(IntOrString::String(_)) => false,
    }
}

/// The peers that the policies let through to a TCP port. `None` means everyone.
pub fn admitted(
    policies: &[&NetworkPolicySpec],
    is_the_port: impl Fn(&NetworkPolicyPort) -> bool,
) -> Option<Vec<NetworkPolicyPeer>> {
    policies.first()?;
    let applies = |rule: &&NetworkPolicyIngressRule| {
        let ports = rule.ports.as_deref().unwrap_or_default();
        ports.is_empty()
            || ports.iter().any(|port| {
                port.protocol.as_deref().is_none_or(|protocol| protocol == "TCP")
                    && is_the_port(port)
            })
    };
    let rules = policies.iter().flat_map(|spec| &spec.ingress).flatten().filter(applies);
    let peers: Option<Vec<_>> =
        rules.map(|rule| rule.from.clone().filter(|peers| !peers.is_empty())).collect();
    Some(peers?.concat())
}
