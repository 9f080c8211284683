//! Plans the cleanup for a resource that is being deleted. Kubernetes removes its Pods and Services by their owner
//! references, so this is mostly about its volumes and Secrets.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use operator_core::{Failure, Outcome};

use super::heal::abort;
use super::marks::may_delete_volume;
use super::rules::{Leaving, Rules};
use super::steps::{Plan, RECHECK_IDLE, RECHECK_SOON, Step, waiting};
use crate::members::observed::Observed;
use crate::model::{Desired, Member, Stamp};

/// Takes the members out of the source of a live move, or returns the plan of the next step towards that. The result says
/// whether the source has all that the members' volumes hold.
fn leave_source<E: Rules>(observed: &Observed<E>) -> Result<bool, Box<Plan<E::Call>>> {
    const REASON: &str = "LeavingSource";
    let (record, view) = (&observed.desired.record, &observed.view);
    match E::leave(view) {
        Leaving::Call(call) => {
            let outcome = waiting(REASON, "The members leave the move's source", RECHECK_SOON * 4);
            Err(Box::new(Plan { steps: vec![Step::Call(call)], ..Plan::only(Ok(outcome)) }))
        }
        // With no spec the source cannot be looked for, and the deletion of the whole namespace must not hang on that.
        Leaving::Wait(_) if observed.desired.spec.is_none() && observed.pods.is_empty() => {
            Ok(false)
        }
        Leaving::Wait(why) => {
            let message = format!(
                "The members must first leave the source of the move, and cannot yet: {why}. If that lasts, remove this resource's finalizer. The Pods and volumes then stay, and a new resource of this name takes the move up again"
            );
            Err(Box::new(Plan::only(Err(
                Failure::terminal(REASON, message).recheck(RECHECK_IDLE / 4)
            ))))
        }
        Leaving::Left => {
            let is_copy =
                |member: &Member| may_delete_volume::<E>(record, view, &member.name).is_ok();
            Ok(!record.is_held() && record.members.iter().all(is_copy))
        }
        Leaving::NoSource => Ok(false),
    }
}

pub fn finalize<E: Rules>(observed: &Observed<E>) -> Plan<E::Call> {
    let Desired { metadata, record, retains_volumes, .. } = &*observed.desired;
    let mut plan = Plan::only(Ok(Outcome::done("Deleted", "The resource is deleted").silent()));
    plan.finalizer = Some(false);
    // With `--cascade=orphan` nothing may be deleted. Kubernetes first removes the Pods' and Services' owner references
    // and then its `orphan` finalizer, so either one shows such a deletion. During a live move the Pods never have one.
    let is_importing = record.is_importing();
    if metadata.finalizers.iter().flatten().any(|finalizer| finalizer == "orphan")
        || !is_importing && observed.pods.values().any(|pod| pod.owner_references().is_empty())
        || observed.services.values().any(|service| service.owner_references().is_empty())
    {
        return plan;
    }
    let mut retains_volumes = *retains_volumes;
    if is_importing {
        match leave_source(observed) {
            Ok(are_copies) => retains_volumes &= !are_copies,
            Err(plan) => return *plan,
        }
    }
    let end = |pod| abort(pod).or_else(|| is_importing.then(|| Step::DeletePod(pod.clone())));
    plan.steps.extend(observed.pods.values().filter_map(end));

    let is_ours = |claim: &PersistentVolumeClaim| {
        Stamp::on(claim).is_some_and(|stamp| match stamp.cluster_id {
            Some(_) => stamp.cluster_id == record.cluster_id,
            None => record.member(&stamp.member).is_some(),
        })
    };
    // Claims that were never bound hold no data. If they were kept, a new resource of this name would inherit their
    // fault, such as a wrong storage class.
    let is_unbound = |claim: &PersistentVolumeClaim| {
        let phase = claim.status.as_ref().and_then(|status| status.phase.as_deref());
        phase == Some("Pending")
            && claim.spec.as_ref().is_some_and(|spec| spec.volume_name.is_none())
    };
    // A database cannot have run unless a claim of its first group of members, such as ArangoDB's agents, was bound.
    let spec = observed.desired.spec.as_ref();
    let first_group = spec.and_then(|spec| spec.groups.first()).map(|group| group.name);
    let is_first = |claim: &PersistentVolumeClaim| {
        Stamp::on(claim).is_none_or(|stamp| Some(stamp.group.as_str()) == first_group)
    };
    let first_claims: Vec<_> = observed.claims.values().filter(|claim| is_first(claim)).collect();
    let never_ran = record.cluster_id.is_none()
        && !first_claims.is_empty()
        && first_claims.iter().all(|claim| is_unbound(claim));
    if !retains_volumes || never_ran {
        let claims = observed.claims.values().filter(|claim| is_ours(claim));
        plan.steps.extend(claims.cloned().map(Step::DiscardClaim));
    }
    if !retains_volumes
        && !record.members.is_empty()
        && observed.claims.values().all(|claim| is_ours(claim))
    {
        plan.steps.extend(observed.secrets.values().cloned().map(Step::DeleteSecret));
    }
    plan
}
