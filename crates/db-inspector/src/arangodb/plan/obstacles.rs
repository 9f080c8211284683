//! Finds what is in the way of taking a deployment over from kube-arangodb.
//!
//! Each member is restarted from this operator's Pod template. So it must be at rest, and come back with the address,
//! the volume and the keys that it has now.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::members::observed::Observed;
use crate::model::arangodb::keys::value;
use crate::model::arangodb::predecessor::{Predecessor, claim_name, option};
use crate::model::arangodb::{ArangoDb, Role, Spec, View, role, versions};
use crate::model::{Engine, Health, Member, Record};
use crate::names::arangodb::{PORT, TOKEN};

/// The key of the JWT secret that signs tokens, in kube-arangodb's Secret `NAME-jwt-folder`.
const ACTIVE_JWT: &str = "-";

/// The first obstacle, in words for the user. `record` has the members that the Pods show.
pub fn check(
    observed: &Observed<ArangoDb>,
    spec: &Spec,
    found: &Predecessor,
    record: &Record,
) -> Result<(), String> {
    let Observed { desired, view, .. } = observed;
    if let Some(cause) = &desired.paused_by {
        return Err(format!("the resource is paused by {cause}"));
    }
    if let Some(action) = desired.record.plan.first() {
        return Err(format!("kube-arangodb has yet to finish the action {}", action.type_));
    }
    check_objects(spec, found, record)?;
    view.access_problem.clone().map_or(Ok(()), Err)?;
    for member in &record.members {
        let pod = &found.pods[&ArangoDb::pod_name(&spec.key, member)];
        check_pod(spec, found, view, member, pod)?;
    }
    check_database(spec, view, record)
}

/// Requires one Pod for each member, and no Pod or claim besides theirs.
fn check_objects(spec: &Spec, found: &Predecessor, record: &Record) -> Result<(), String> {
    let (key, members) = (&spec.key, &record.members);
    if members.is_empty() {
        return Err("it has no members".into());
    }
    let is_member_pod = |name: &&String| {
        let member = members.iter().find(|member| ArangoDb::pod_name(key, member) == **name);
        member.is_some_and(|member| record.member(&member.name) == Some(member))
    };
    if let Some(name) = found.pods.keys().find(|name| !is_member_pod(name)) {
        return Err(format!(
            "Pod {name} is not the one Pod of an agent, dbserver, coordinator or single server of the spec's mode"
        ));
    }
    let is_member_claim =
        |name: &&String| members.iter().any(|member| role::claim_name(key, &member.name) == **name);
    match found.claims.keys().find(|name| !is_member_claim(name)) {
        Some(name) => Err(format!("the member of claim {name} has no Pod")),
        None => Ok(()),
    }
}

fn check_pod(
    spec: &Spec,
    found: &Predecessor,
    view: &View,
    member: &Member,
    pod: &Pod,
) -> Result<(), String> {
    let (config, id, name) = (&spec.config, &member.name, pod.name_any());
    let scheme = if config.ca_secret.is_some() { "ssl" } else { "tcp" };
    let wanted = format!("{scheme}://{}:{PORT}", spec.host(id));
    let address = option(pod, "cluster.my-address").or(option(pod, "agency.my-address"));
    if let Some(address) = address.filter(|address| *address != wanted) {
        return Err(format!(
            "{id} has the address {address}, and would get {wanted}. Another communicationMethod or a very long name causes that"
        ));
    }
    if (option(pod, "server.authentication") == Some("true")) != config.jwt_secret.is_some() {
        return Err(format!("Pod {name} and spec.auth disagree on authentication"));
    }
    if option(pod, "server.jwt-secret-folder").is_some() && member.inherited_pod.is_some() {
        let keys = view.detail.keys.as_ref();
        let named = keys.and_then(|keys| value(keys.jwt.as_ref(), TOKEN));
        let active = value(found.jwt_folder.as_ref(), ACTIVE_JWT);
        if named.map(unpadded) != active.map(unpadded) {
            return Err("kube-arangodb has yet to finish rotating the JWT secret".into());
        }
    }
    if Role::of(id) != Role::Coordinator {
        let wanted = role::claim_name(&spec.key, id);
        let claim = found.claims.get(&wanted).filter(|_| claim_name(pod) == Some(&wanted));
        if claim.is_none_or(|claim| claim.metadata.deletion_timestamp.is_some()) {
            return Err(format!(
                "Pod {name} must keep its data on claim {wanted}, which must stay"
            ));
        }
        if option(pod, "rocksdb.encryption-keyfile").is_some() != config.encryption_secret.is_some()
        {
            return Err(format!(
                "Pod {name} does not use the one key file of spec.rocksdb.encryption. A folder of keys is not supported"
            ));
        }
    }
    match view.health(id) {
        Some(Health::Healthy) => Ok(()),
        Some(Health::Unproven(why)) => Err(format!("{id} is not healthy: {why}")),
        _ => Err(format!("Pod {name} does not run")),
    }
}

/// A JWT secret without the white space and the zero bytes around it, neither of which changes a signature.
fn unpadded(secret: &[u8]) -> &[u8] {
    let end = secret.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
    secret[..end].trim_ascii()
}

/// Requires the database to count the members that the Pods show, on one version that is supported.
fn check_database(spec: &Spec, view: &View, record: &Record) -> Result<(), String> {
    let quorum = view.quorum.as_ref().ok_or("the database has no quorum")?;
    let missing = quorum.members.keys().find(|id| record.member(id).is_none());
    if let Some(id) = missing.or(quorum.unknown_members.first()) {
        return Err(format!("the cluster counts {id}, which has no Pod"));
    }
    if let Some(member) = record.members.iter().find(|member| view.has_dropped(&member.name)) {
        return Err(format!("the cluster does not count {}", member.name));
    }
    let agents = record.members.iter().filter(|member| Role::of(&member.name) == Role::Agent);
    let (running, wanted) = (agents.count(), spec.group(Role::Agent.group()));
    if wanted.is_some_and(|wanted| wanted.count != running) {
        return Err(format!("spec.agents.count differs from the {running} agents that run"));
    }
    match (record.versions().min(), record.versions().max()) {
        (Some(oldest), Some(newest)) if oldest != newest => {
            Err(format!("kube-arangodb has yet to finish the upgrade from {oldest} to {newest}"))
        }
        (Some(version), _) => versions::check_upgrade(&version, &version, false),
        _ => Err("no member reports its version".into()),
    }
}
