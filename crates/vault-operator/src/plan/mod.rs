//! Decides what to do next. Pure: no client, clock or random source.

mod advice;
mod blueprint;
mod care;
mod etcd;
mod fleet;
mod init;
pub mod keys;
pub mod mark;
pub mod recovery;
pub mod refusals;
mod restore;
mod steps;
#[cfg(test)]
mod tests;
pub mod tls;
mod volumes;
#[cfg(test)]
pub mod world;

use std::time::Duration;

use fleet::Fleet;
use init::Stage;
use jiff::Timestamp;
use kube::ResourceExt;
use operator_core::{Failure, Outcome, State};
pub use steps::{CaStep, Change, Step};

use crate::api::{VaultService, WhenDeleted, set};
use crate::names::{FINALIZER, IMAGE, Names, STORAGE};
use crate::observe::{Node, Observed};
use crate::orders;
use crate::resources::Blueprint;
use crate::spec::Spec;

/// No watch sees a pod being sealed or losing its lead, so the pods are asked this often.
pub const AT_REST: Duration = Duration::from_secs(5);
const AT_WORK: Duration = Duration::from_secs(1);
/// The seal that needs unseal keys.
const SHAMIR: &str = "shamir";

pub struct Plan {
    /// Steps that are safe at any time. One that fails holds up no other.
    pub steps: Vec<Step>,
    /// The children, unless the spec is refused: they then stay as they are.
    pub children: Option<Blueprint>,
    /// At most one act that disturbs Vault or cannot be undone. It follows the children.
    pub change: Option<Change>,
    /// What to report if all that succeeds.
    pub outcome: Result<Outcome, Failure>,
    pub recheck: Duration,
}

/// What a part of the planner concludes.
enum Decision {
    Act(Change),
    Wait(&'static str, String),
    Stop(Failure),
}

pub fn plan(vault: &VaultService, seen: &Observed, now: Timestamp) -> Plan {
    let mut plan = Plan {
        steps: deletion(vault, seen).into_iter().collect(),
        children: None,
        change: None,
        outcome: Ok(Outcome::done(
            "Paused",
            "Nothing is changed or unsealed while spec.paused or the annotation paused is true",
        )),
        recheck: AT_REST,
    };
    if vault.metadata.deletion_timestamp.is_some() {
        plan.outcome = Ok(Outcome::done("Deleting", "The resource is being deleted").silent());
        return plan;
    }
    // A paused resource can be deleted too.
    plan.steps.extend(seen.dependent_cas.iter().copied().map(Step::KeepCa));
    if orders::is_paused(vault) {
        return plan;
    }
    plan.steps.extend(care::steps(vault, seen, now));
    let marks = mark::review(vault, seen, now);
    let begins_hold = marks.as_ref().is_some_and(|it| it.mark.is_held()) && !seen.is_held();
    if marks != seen.marks && seen.record.is_some() {
        plan.steps.insert(0, Step::Mark(marks));
    }
    if begins_hold {
        // Its token is shown, and the Services are closed, only once it is stored.
        plan.outcome = Ok(Outcome::waiting("Holding", "The data is behind its mark").silent());
        plan.recheck = AT_WORK;
        return plan;
    }
    plan.outcome = match steer(vault, seen, now, &mut plan) {
        Ok(None) => Ok(Outcome::done("Running", "Every pod is unsealed and up to date")),
        Ok(Some(Decision::Act(change))) => {
            let outcome = Outcome::waiting(change.reason(), format!("About to {change}")).silent();
            plan.change = Some(change);
            Ok(outcome)
        }
        Ok(Some(Decision::Wait(reason, message))) => Ok(Outcome::waiting(reason, message).silent()),
        Ok(Some(Decision::Stop(failure))) | Err(failure) => Err(failure),
    };
    if let Some(blueprint) = &plan.children {
        let fleet = Fleet::new(vault, seen, blueprint);
        let must_wait = |ordinal| seen.node(ordinal).is_some_and(|node| fleet.awaits_check(node));
        plan.steps.retain(|step| !matches!(step, Step::Unseal(ordinal) if must_wait(*ordinal)));
    }
    plan.steps.extend(restore::steps(vault, seen, plan.children.as_ref()));
    let waiting = plan.outcome.as_ref().is_ok_and(|outcome| outcome.state() == State::Waiting);
    if waiting || !seen.nodes.iter().all(Node::is_unsealed) {
        plan.recheck = AT_WORK;
    }
    plan
}

/// Works towards the spec, and gives `None` once it is reached.
fn steer(
    vault: &VaultService,
    seen: &Observed,
    now: Timestamp,
    plan: &mut Plan,
) -> Result<Option<Decision>, Failure> {
    if seen.legacy {
        return Err(refuse_legacy(&Names::of(vault)));
    }
    let spec = Spec::of(vault, running_image(vault, seen));
    // A Vault that runs needs its certificate renewed, whatever else is wrong with its spec.
    if spec.is_ok() || seen.workload.is_some() {
        plan.steps.extend(tls::steps(vault, seen, now)?);
        blueprint::check_storage(vault, seen)?;
        plan.steps.extend(etcd::steps(vault, seen, now)?);
    }
    let spec = spec?;
    restore::check(vault, seen)?;
    let Some(mount) = tls::mount(vault, seen, now)?.filter(|_| etcd::has_certificates(seen)) else {
        return Ok(Some(Decision::Wait(
            "IssuingCertificates",
            "Certificates are being issued".into(),
        )));
    };
    let mut blueprint = blueprint::blueprint(vault, seen, spec, mount)?;
    if seen.recorded(STORAGE) != Some(blueprint.storage) {
        plan.steps.push(Step::Record([(STORAGE, blueprint.storage.to_owned())].into()));
    }
    let first = recovery::next(vault, seen, &mut blueprint)
        .or_else(|| hold(vault, seen, &mut blueprint))
        .or_else(|| etcd::await_members(vault, seen));
    if first.is_some() {
        plan.children = Some(blueprint);
        return Ok(first);
    }
    let stage = init::stage(vault, seen, !blueprint.config.seal.eq_ignore_ascii_case(SHAMIR));
    if seen.awaits_restore(vault) {
        blueprint.spec.nodes = 1;
    }
    blueprint.replicas = match stage {
        Stage::Over => fleet::replicas(vault, seen, blueprint.spec.nodes),
        Stage::Stopped(_) if seen.has_history(vault) => fleet::replicas_with_data(seen).max(1),
        Stage::Stopped(_) | Stage::Due => seen.replicas().max(1),
    };
    if stage == Stage::Due {
        blueprint.set_aside = init::order(seen);
    }
    let volumes = volumes::grow(vault, seen, &mut plan.steps);
    let fleet = Fleet::new(vault, seen, &blueprint);
    let decision = match stage {
        Stage::Due => Some(init::next(vault, &fleet)),
        Stage::Stopped(failure) => fleet.heal().or(Some(Decision::Stop(failure))),
        Stage::Over if seen.awaits_restore(vault) => Some(restore::initial(vault, &fleet)),
        Stage::Over => etcd::free_lock(vault, &fleet, now)
            .or_else(|| fleet.next())
            .or(volumes)
            .or_else(|| etcd::fault(vault, seen))
            .or_else(|| tls::await_reload(seen)),
    };
    plan.children = Some(blueprint);
    Ok(decision)
}

/// While data is missing, every volume keeps its pod, and only a pod that serves nobody is replaced.
fn hold(vault: &VaultService, seen: &Observed, blueprint: &mut Blueprint) -> Option<Decision> {
    let etcd = || Some(Decision::Stop(seen.etcd.cluster.as_ref()?.alarm()?));
    let decision = mark::hold(vault, seen).or_else(etcd)?;
    let members = seen.marks.iter().flat_map(|marks| marks.members.keys());
    let ordinals = members.filter_map(|pod| blueprint.spec.names.ordinal(pod));
    blueprint.replicas = ordinals.map(|it| it + 1).fold(fleet::replicas_with_data(seen), u32::max);
    Fleet::new(vault, seen, blueprint).heal().or(Some(decision))
}

fn refuse_legacy(names: &Names) -> Failure {
    let message = format!(
        "Deployment {} is the original operator's Vault. It is left running, and nothing is started \
         beside it. The manual's section on coming from coreos/vault-operator has the steps to move it",
        names.name
    );
    Failure::terminal("LegacyDeploymentPresent", message)
}

/// With `whenDeleted: Delete` a finalizer deletes what has no owner reference.
fn deletion(vault: &VaultService, seen: &Observed) -> Option<Step> {
    let wanted = vault.raft().is_some_and(|raft| raft.when_deleted == Some(WhenDeleted::Delete));
    let has = |name| vault.finalizers().iter().any(|finalizer| finalizer == name);
    if vault.metadata.deletion_timestamp.is_none() {
        return (wanted != has(FINALIZER)).then_some(Step::Finalizer(wanted));
    }
    let orphaned =
        has("orphan") || seen.workload.as_ref().is_some_and(|it| it.owner_references().is_empty());
    has(FINALIZER).then_some(if wanted && !orphaned { Step::Purge } else { Step::Finalizer(false) })
}

fn running_image<'a>(vault: &'a VaultService, seen: &'a Observed) -> Option<&'a str> {
    seen.image()
        .or_else(|| set(&vault.status.as_ref()?.image))
        .or_else(|| seen.stamps(IMAGE).max_by_key(|image| care::version(image)))
}
