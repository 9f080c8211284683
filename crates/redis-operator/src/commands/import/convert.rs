//! Puts together what the `import` command prints: the new `Redis` manifest, the steps for the user to take, and notes.

use anyhow::Result;
use kube::ResourceExt;
use operator_core::import::{self, Objects, Proposal, named};
use serde_json::json;

use super::draft::Draft;
use super::origin::{Origin, ROLE_LABELS, SUFFIXES};
use super::steps::steps;
use super::{config, network, pods, security};
use crate::api::Redis;
use crate::names::{self, PORT};

const LONGEST_NAME: usize = 46;
/// What the names of the objects that the operator makes for a `Redis` end in.
const CHILDREN: [&str; 7] =
    ["", "-master", "-replicas", "-headless", "-sentinel", "-connection", "-import-proxy"];

/// `source` names the StatefulSet, and `name` is the user's choice for the new resource.
pub fn convert(objects: &Objects, source: &str, name: Option<&str>) -> Result<Proposal> {
    let origin = Origin::find(objects, source)?;
    let (host, port) = origin.address()?;
    let mut draft = Draft::new(choose_name(&origin, &host, name)?);
    draft.spec["importFrom"] =
        json!({ "host": host, "port": (port != i32::from(PORT)).then_some(port) });
    pods::carry(&origin, &mut draft);
    config::carry(&origin, &mut draft);
    security::carry(&origin, &mut draft);
    network::carry(&origin, &mut draft);
    draft.notes.add("No server was asked, and scripts were read as if every branch ran. Compare with CONFIG GET * and ACL LIST for what was set at run time.");

    let steps = steps(&origin, &draft);
    let tidy = ["/redis", "/exporter", "/importFrom", "/affinity", ""];
    let manifest = import::manifest::<Redis>(&objects.namespace, &draft.name, draft.spec, &tidy);
    Ok(Proposal { manifest, steps, notes: draft.notes })
}

fn choose_name(origin: &Origin, host: &str, given: Option<&str>) -> Result<String> {
    let objects = origin.objects;
    let mut groups = objects.resources.iter();
    let begun = groups.find(|group| group.data["spec"]["importFrom"]["host"] == host);
    let full = &origin.main.name;
    let base = SUFFIXES.iter().find_map(|suffix| full.strip_suffix(suffix)).unwrap_or(full);
    let base = base
        .strip_prefix("redis-")
        .or(base.strip_suffix("-redis"))
        .or(base.strip_suffix("-valkey"))
        .unwrap_or(base);
    let begun = begun.map(ResourceExt::name_any);
    import::choose_name(given, base, begun, LONGEST_NAME, |name| collision(objects, name))
}

/// An object that a `Redis` of this name would clash with.
fn collision(objects: &Objects, name: &str) -> Option<String> {
    let claim = objects
        .claims
        .iter()
        .map(ResourceExt::name_any)
        .find(|claim| names::pod_of_name(name, claim).is_some());
    let selecting = objects
        .services_of(&names::selector(name), &ROLE_LABELS)
        .first()
        .map(|service| format!("the selector of Service {}", service.name_any()));
    (named(&objects.resources, name).map(|_| format!("Redis {name}")))
        .or_else(|| objects.taken(&CHILDREN.map(|suffix| names::child(name) + suffix)))
        .or(claim.map(|claim| format!("the claim {claim}")))
        .or(selecting)
}
