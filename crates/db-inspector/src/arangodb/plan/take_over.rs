//! Takes a running deployment over from kube-arangodb, the operator that this one replaces.
//!
//! Only the objects' metadata is changed here: they become this operator's, and each claim gets its stamp, the
//! annotation from which a lost status is rebuilt. The usual planner then rebuilds the status, finds every Pod outdated,
//! and restarts the members one by one. Until then the status is not written, so kube-arangodb can carry on.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use operator_core::{Failure, MANAGED_BY};
use serde_json::{Value, json};

use super::obstacles;
use crate::members::observed::Observed;
use crate::members::plan::steps::{Plan, RECHECK_SOON, Report, Step, waiting};
use crate::model::arangodb::predecessor::{Predecessor, runs_as_root};
use crate::model::arangodb::{ArangoDb, Call, Role, Spec, View, bootstrap, role};
use crate::model::{Desired, Engine, Inherited, Record, Stamp};
use crate::names::arangodb::{TAKE_OVER, external_service};
use crate::names::{OPERATOR, OWNER, SERVING, STAMP, TRUST};

/// All of kube-arangodb's finalizers have this in their names.
const FINALIZER_DOMAIN: &str = "database.arangodb.com/";

/// The plan for a deployment in which kube-arangodb still has a part.
pub fn plan(observed: &Observed<ArangoDb>, found: &Predecessor) -> Plan<Call> {
    let desired = &*observed.desired;
    let leave = |outcome: Report| Plan { leaves_status: true, ..Plan::only(outcome) };
    let blocked = |why: String| {
        let message = format!("It cannot be taken over from kube-arangodb, because {why}");
        leave(Err(Failure::terminal("TakeOverBlocked", message)))
    };
    let (Some(spec), None) = (&desired.spec, &desired.refusal) else {
        return blocked(desired.refusal.clone().unwrap_or_default());
    };
    let record = first_record(spec, found, &observed.view);
    let obstacle = obstacles::check(observed, spec, found, &record).err();
    if !ArangoDb::ORDERS.is_given(&desired.metadata, TAKE_OVER) {
        return leave(Err(awaiting_order(found, obstacle)));
    }
    let still_runs = found.operator_pod.as_ref().map(|name| format!("its Pod {name} still runs"));
    if let Some(why) = still_runs.or(obstacle) {
        return blocked(why);
    }

    // The Pods come last, in a later reconcile, because a Pod that is not yet adopted is what leads here again.
    let mut steps = adopt_all_but_pods(observed, spec, found, &record);
    if steps.is_empty() {
        steps = adopt_pods(observed, found, &record);
    }
    let message = "The objects that kube-arangodb made are being adopted";
    Plan { steps, ..leave(Ok(waiting("TakingOver", message, RECHECK_SOON))) }
}

fn awaiting_order(found: &Predecessor, obstacle: Option<String>) -> Failure {
    let order = ArangoDb::ORDERS.key(TAKE_OVER);
    let verdict = obstacle.map_or("Nothing else is in the way".into(), |why| format!("But {why}"));
    let mut message = format!(
        "This deployment is left to kube-arangodb. To take it over, stop that operator and annotate the resource with {order}=true. {verdict}"
    );
    if !found.unsupported.is_empty() {
        message = format!("{message}. These will have no effect: {}", found.unsupported.join(", "));
    }
    Failure::terminal("AwaitingOrder", message)
}

/// The record that the stamps are made from.
fn first_record(spec: &Spec, found: &Predecessor, view: &View) -> Record {
    let mut record = found.record(spec);
    for member in &mut record.members {
        let reply = view.members.get(&member.name);
        member.version = reply.and_then(|reply| reply.version.clone()).unwrap_or_default();
    }
    record.cluster_id = view.quorum.as_ref().map(|quorum| quorum.cluster_id.clone());
    let with_data =
        record.members.iter().filter(|member| Role::of(&member.name) != Role::Coordinator);
    let mut pods = with_data.map(|member| &found.pods[&ArangoDb::pod_name(&spec.key, member)]);
    let as_root = pods.any(|pod| runs_as_root(pod));
    record.founding = bootstrap::taken_over(as_root);
    record
}

fn adopt_all_but_pods(
    observed: &Observed<ArangoDb>,
    spec: &Spec,
    found: &Predecessor,
    record: &Record,
) -> Vec<Step<Call>> {
    let (desired, config) = (&*observed.desired, &spec.config);
    let finalizers = desired.metadata.finalizers.iter().flatten();
    let theirs = finalizers.filter(|finalizer| finalizer.contains(FINALIZER_DOMAIN));
    let mut steps: Vec<_> = theirs.cloned().map(Step::RemoveFinalizer).collect();

    for member in &record.members {
        let claim = found.claims.get(&role::claim_name(&spec.key, &member.name));
        // An earlier stamp names the wrong Pod if kube-arangodb has run again since an interrupted take-over.
        let stamp = Stamp::new(record, member);
        if let Some(claim) = claim.filter(|claim| Stamp::on(&***claim).as_ref() != Some(&stamp)) {
            let mut patch = adoption(desired, &claim.metadata, true);
            patch["metadata"]["annotations"][STAMP] = stamp.text().into();
            steps.push(Step::PatchClaim(claim.clone(), patch));
        }
    }
    let keys = [&config.jwt_secret, &config.ca_secret, &config.root_secret];
    for object in &found.others {
        let name = object.name();
        // With the type Managed, the external Service is the user's to keep.
        let is_users = config.external_access.type_.as_deref() == Some("Managed")
            && name == external_service(&spec.key);
        if is_made_for(desired, object.metadata()) && !is_adopted(object.metadata()) && !is_users {
            let is_key = matches!(object, Inherited::Secret(_))
                && keys.into_iter().flatten().any(|key| key == name);
            steps.push(Step::Adopt(object.clone(), adoption(desired, object.metadata(), is_key)));
        }
    }
    steps
}

fn adopt_pods(
    observed: &Observed<ArangoDb>,
    found: &Predecessor,
    record: &Record,
) -> Vec<Step<Call>> {
    let desired = &*observed.desired;
    let steps = record.members.iter().filter_map(|member| {
        let pod = found.pods.get(&ArangoDb::pod_name(&desired.key, member))?;
        let mut patch = adoption(desired, &pod.metadata, false);
        // The client Service is about to select by this label.
        patch["metadata"]["labels"][SERVING] = "true".into();
        let annotations = &mut patch["metadata"]["annotations"];
        annotations[TRUST] = json!(observed.view.trust);
        if Role::of(&member.name) == Role::Coordinator {
            annotations[STAMP] = Stamp::new(record, member).text().into();
        }
        (!is_adopted(&pod.metadata)).then(|| Step::PatchPod(pod.clone(), patch))
    });
    steps.collect()
}

fn is_adopted(metadata: &ObjectMeta) -> bool {
    metadata.annotations.as_ref().is_some_and(|annotations| annotations.contains_key(OWNER))
}

/// Whether kube-arangodb made the object for this deployment. A Secret that the user made has no such owner.
fn is_made_for<C>(desired: &Desired<C>, metadata: &ObjectMeta) -> bool {
    metadata.owner_references.iter().flatten().any(|owner| match owner.kind.as_str() {
        "ArangoDeployment" => owner.name == desired.key.name,
        // This owner of a member's certificate is named like the Secret, without its ending.
        "ArangoMember" => metadata.name.as_ref().is_some_and(|name| name.starts_with(&owner.name)),
        _ => false,
    })
}

/// The merge patch that makes an object this operator's. A `lasting` one is no longer deleted with the resource.
fn adoption<C>(desired: &Desired<C>, live: &ObjectMeta, lasting: bool) -> Value {
    let finalizers = live.finalizers.iter().flatten();
    let kept: Vec<_> = finalizers.filter(|name| !name.contains(FINALIZER_DOMAIN)).collect();
    let mut labels = ArangoDb::labels(&desired.key);
    labels.insert(MANAGED_BY.into(), OPERATOR.into());
    json!({ "metadata": {
        "resourceVersion": live.resource_version,
        "labels": labels,
        "annotations": { OWNER: format!("ArangoDeployment/{}", desired.key.name) },
        "ownerReferences": desired.owner.as_ref().filter(|_| !lasting).map(|owner| [owner]),
        "finalizers": kept,
    } })
}
