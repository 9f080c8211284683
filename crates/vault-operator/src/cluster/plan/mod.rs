//! Decides what to do next with one Vault cluster. It has no client, clock or random source.
//!
//! [`plan`] first adds what is needed whatever the spec says, such as unsealing. It then asks the modules
//! below, most urgent first, and follows the first one that has a [`Decision`].

pub mod advice;
mod audit;
mod children;
pub mod escrow;
pub mod etcd;
pub mod import;
mod import_steps;
mod init;
mod key_check;
pub mod key_orders;
mod key_steps;
pub mod keys;
pub mod mark;
mod pods;
pub mod proof;
pub mod recovery;
pub mod refusals;
pub mod rekey;
pub mod rights;
mod rollout;
pub mod root_token;
mod scale;
mod seal;
pub mod snapshots;
mod stamps;
mod steps;
pub mod tls;

use std::time::Duration;

pub use children::Children;
pub use import_steps::{ImportChange, ImportStep};
use init::Stage;
use jiff::Timestamp;
pub use key_steps::{KeyChange, KeyStep};
use kube::ResourceExt;
use operator_core::{Failure, Outcome, State};
use pods::Pods;
use steps::Decision;
pub use steps::{Change, Granter, Step, UnsealWith};

use super::observed::{Node, Observed};
use crate::model::{Release, Spec, Version, WhenDeleted};
use crate::names::{FINALIZER, IMAGE, SHAMIR, STORAGE};
use crate::resources::Workload;

/// No watch shows that a pod has been sealed or has lost the lead, so the pods are asked this often.
pub const AT_REST: Duration = Duration::from_secs(5);
const AT_WORK: Duration = Duration::from_secs(1);

pub struct Plan {
    /// The writes that interrupt no service. They come first. If one fails, the rest of the plan is still applied.
    pub steps: Vec<Step>,
    /// The StatefulSet, Services and other objects to apply. `None` leaves them as they are, such as when the spec is
    /// refused.
    pub children: Option<Children>,
    /// The one disruptive act, such as deleting a pod. It is done only once the StatefulSet has been applied.
    pub change: Option<Change>,
    /// Whether the unseal keys must be checked again just before `change`. A rekey may have ended since the
    /// last check, and then a pod that restarts would stay sealed.
    pub recheck_keys: bool,
    /// What to report if every write succeeds.
    pub outcome: Result<Outcome, Failure>,
    pub recheck: Duration,
}

impl Plan {
    /// A plan that leaves the Vault's objects alone and does nothing disruptive.
    fn only(steps: Vec<Step>, outcome: Outcome, recheck: Duration) -> Self {
        let outcome = Ok(outcome);
        Self { steps, children: None, change: None, recheck_keys: false, outcome, recheck }
    }
}

pub fn plan(spec: &Spec, seen: &Observed, now: Timestamp) -> Plan {
    if spec.is_deleting
        && let Some((steps, decision)) =
            import::before_deletion(spec, seen, keys::unseal(spec, seen, now))
    {
        let (change, outcome) = conclude(Some(decision));
        return Plan {
            steps,
            children: None,
            change,
            recheck_keys: false,
            outcome,
            recheck: AT_WORK,
        };
    }
    let mut steps = Vec::from_iter(finalizer(spec, seen));
    if spec.is_deleting {
        let outcome = Outcome::done("Deleting", "The resource is being deleted");
        return Plan::only(steps, outcome.silent(), AT_REST);
    }
    // The CAs' Secrets lose their owner references even while paused, because a paused resource can be deleted too.
    steps.extend(seen.has_dependent_ca.then_some(Step::KeepCa));
    if spec.orders.is_paused {
        return Plan::only(steps, Outcome::paused("spec.paused or the annotation paused"), AT_REST);
    }
    if seen.awaits_keys(spec) {
        steps.extend(init::is_foreign(seen).then_some(Step::AbandonInit));
    } else {
        steps.extend(keys::unseal(spec, seen, now));
        steps.extend(stamps::steps(spec, seen));
        steps.extend(keys::login(spec, seen));
        steps.extend(rights::steps(spec, seen));
        steps.extend(key_check::step(spec, seen));
        steps.extend(seal::note_possible_seals(seen));
        steps.extend(rekey::settle(seen).or_else(|| rekey::find_shares(seen)));
        steps.extend(root_token::step(spec, seen, now));
        steps.extend(escrow::export(spec, seen));
    }
    let marks = mark::review(spec, seen, now);
    let begins_hold = marks.as_ref().is_some_and(|marks| marks.mark.is_held()) && !seen.is_held();
    if marks != seen.marks && seen.record.is_some() {
        steps.insert(0, Step::Mark(marks));
    }
    if begins_hold {
        // Data has been lost. That must be stored before the next reconcile empties the Services and shows the token
        // with which a user accepts the loss.
        let outcome = Outcome::waiting("Holding", "The data is behind its mark");
        return Plan::only(steps, outcome.silent(), AT_WORK);
    }

    let (workload, decision) = converge(spec, seen, now, &mut steps)
        .unwrap_or_else(|failure| (None, Some(Decision::Stop(failure))));
    let recreation =
        workload.as_ref().and_then(|workload| audit::await_stateful_set(seen, workload));
    let decision = recreation.or(decision);
    let (change, outcome) = conclude(decision);
    if let Some(pods) = workload.as_ref().map(|workload| Pods::new(seen, workload)) {
        let must_wait = |ordinal| seen.node(ordinal).is_some_and(|node| pods.awaits_check(node));
        steps.retain(|step| !matches!(step, Step::Unseal(ordinal, _) if must_wait(*ordinal)));
    }
    steps.extend(snapshots::step(spec, seen, workload.as_ref()).filter(|_| !seen.is_importing()));
    steps.extend(proof::step(spec, seen));
    steps.extend(init::forget_restore(spec, seen));
    let is_busy = outcome.as_ref().is_ok_and(|outcome| outcome.state() == State::Waiting)
        && !import::is_idle(spec, seen)
        || !seen.nodes.iter().all(Node::is_unsealed);
    Plan {
        steps,
        children: workload.map(|workload| Children::new(seen, workload)),
        recheck_keys: key_check::is_allowed(spec, seen)
            && change.as_ref().is_some_and(|change| affects_serving_pod(seen, change)),
        change,
        outcome,
        recheck: if is_busy { AT_WORK } else { AT_REST },
    }
}

/// The change that a decision asks for, and what to report.
fn conclude(decision: Option<Decision>) -> (Option<Change>, Result<Outcome, Failure>) {
    match decision {
        None => (None, Ok(Outcome::done("Running", "Every pod is unsealed and up to date"))),
        Some(Decision::Act(act)) => {
            let outcome = Outcome::waiting(act.reason(), format!("About to {act}")).silent();
            (Some(act), Ok(outcome))
        }
        Some(Decision::Wait(reason, message)) => {
            (None, Ok(Outcome::waiting(reason, message).silent()))
        }
        Some(Decision::Stop(failure)) => (None, Err(failure)),
    }
}

/// Works towards the spec. Returns the pods that should run now, and no decision once the spec is reached.
fn converge(
    spec: &Spec,
    seen: &Observed,
    now: Timestamp,
    steps: &mut Vec<Step>,
) -> Result<(Option<Workload>, Option<Decision>), Failure> {
    if seen.legacy {
        return Err(advice::legacy_deployment(spec));
    }
    if let Some(decision) = import::begin(spec, seen, steps)? {
        return Ok((None, Some(decision)));
    }
    let release = Release::of(spec, running_image(spec, seen))
        .and_then(|release| spec.refusal.clone().map_or(Ok(release), Err));
    // A running Vault needs its certificates renewed, whatever else is wrong with its spec.
    if release.is_ok() || seen.stateful_set.is_some() {
        steps.extend(tls::steps(spec, seen, now)?);
        children::check_storage(spec, seen)?;
        steps.extend(etcd::steps(spec, seen)?);
    }
    let release = release?;
    init::check_restore(spec, seen)?;
    let Some(mount) = tls::mount(spec, seen, now)? else {
        return Ok((None, Some(tls::await_certificates(spec, seen))));
    };
    if let Some(wait) = etcd::await_certificate(spec, seen) {
        return Ok((None, Some(wait)));
    }
    let mut workload = children::workload(&seal::rendered(spec, seen), seen, release, mount)?;
    if let Some(wait) = seal::admit(spec, seen, &mut workload, steps)? {
        return Ok((None, Some(wait)));
    }
    if seen.recorded(STORAGE) != Some(workload.storage) {
        steps.push(Step::Record([(STORAGE, workload.storage.to_owned())].into()));
    }
    let urgent = recovery::next(spec, seen, &mut workload)
        .or_else(|| mark::hold(spec, seen, &mut workload))
        .or_else(|| etcd::await_members(spec, seen));
    if urgent.is_some() {
        audit::postpone(seen, &mut workload);
        return Ok((Some(workload), urgent));
    }
    if let Some(decision) = import::next(seen, &mut workload, now, steps)? {
        return Ok((Some(workload), Some(decision)));
    }
    let stage = init::stage(spec, seen, !workload.config.seal.eq_ignore_ascii_case(SHAMIR));
    if seen.awaits_restore(spec) {
        workload.wanted_replicas = 1;
    }
    workload.replicas = match stage {
        Stage::Over => scale::replicas(spec, seen, workload.wanted_replicas),
        Stage::Stopped(_) if seen.has_history(spec) => scale::replicas_with_data(seen).max(1),
        Stage::Stopped(_) | Stage::Due => seen.replicas().max(1),
    };
    if stage == Stage::Due {
        workload.set_aside = init::set_aside(seen);
    }
    audit::postpone(seen, &mut workload);
    let volumes = children::grow_volumes(spec, seen, steps);
    let pods = Pods::new(seen, &workload);
    let decision = match stage {
        Stage::Due => Some(init::next(&pods)),
        Stage::Stopped(failure) => pods.heal().or(Some(Decision::Stop(failure))),
        Stage::Over if seen.awaits_restore(spec) => Some(init::restore(&pods)),
        Stage::Over => etcd::free_lock(&pods, now)
            .or_else(|| rollout::next(&pods))
            .or_else(|| seal::finish(spec, seen, steps))
            .or_else(|| rekey::next(spec, seen, steps))
            .or_else(|| root_token::await_step(spec, seen, now))
            .or_else(|| escrow::lock_away(spec, seen))
            .or(volumes)
            .or_else(|| etcd::fault(spec, seen))
            .or_else(|| tls::await_reload(spec, seen)),
    };
    Ok((Some(workload), decision))
}

/// The volumes and keys have no owner reference, so with `whenDeleted: Delete` a finalizer deletes them.
fn finalizer(spec: &Spec, seen: &Observed) -> Option<Step> {
    let wanted = spec.raft.when_deleted == Some(WhenDeleted::Delete);
    let has = |name| spec.finalizers.iter().any(|finalizer| finalizer == name);
    if !spec.is_deleting {
        return (wanted != has(FINALIZER)).then_some(Step::Finalizer(wanted));
    }
    // `kubectl delete --cascade=orphan` leaves the pods running, and they still need their data.
    let orphaned = has("orphan")
        || seen.stateful_set.as_ref().is_some_and(|set| set.owner_references().is_empty());
    has(FINALIZER).then_some(if wanted && !orphaned { Step::Purge } else { Step::Finalizer(false) })
}

/// The image in use. If the StatefulSet is gone, the status or the volumes still name it.
fn running_image<'a>(spec: &'a Spec, seen: &'a Observed) -> Option<&'a str> {
    let stamped = || seen.stamps(IMAGE).max_by_key(|image| Version::of_image(image));
    seen.image().or(spec.reported.image.as_deref()).or_else(stamped)
}

fn affects_serving_pod(seen: &Observed, change: &Change) -> bool {
    match change {
        // An import has tested the keys in this same reconcile.
        _ if seen.is_importing() => false,
        Change::Replace { pod, .. } => {
            seen.nodes.iter().any(|node| node.name == *pod && node.is_unsealed())
        }
        _ => matches!(change, Change::StepDown { .. } | Change::RemovePeer(_)),
    }
}
