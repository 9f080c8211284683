//! Decides when snapshots are taken: on the user's schedule or request, before an upgrade or a forced restore, and
//! before and after a rekey or a seal migration.
//!
//! A forced restore loads a snapshot that was made with other unseal keys.

use kube::ResourceExt;
use operator_core::backup::{self, Recipe, Series};
use operator_core::{Failure, text};

use super::pods::Pods;
use super::rights;
use super::steps::{Decision, Step};
use super::{rekey, seal};
use crate::cluster::observed::{Access, Observed};
use crate::model::{Phase, Restore, Spec};
use crate::names::{GENERATION, REVISION, SNAPSHOT};
use crate::resources::{self, Workload};

/// The write that applies the snapshot CronJob and Jobs. It is also needed after `spec.snapshots` has been removed, to
/// delete the CronJob.
pub fn step(spec: &Spec, seen: &Observed, workload: Option<&Workload>) -> Option<Step> {
    let is_used = spec.reported.snapshots.is_some() || spec.snapshots.is_some();
    (is_used && seen.stateful_set.is_some()).then(|| {
        let request = request(spec, need(spec, seen, workload).as_deref());
        Step::Snapshots(recipe(spec, seen).map(Box::new), request)
    })
}

/// What `operator-core` builds the CronJob and the Jobs from.
pub fn recipe(spec: &Spec, seen: &Observed) -> Option<Recipe> {
    let backup = spec.snapshots.clone().filter(|_| seen.is_raft())?;
    let (names, cluster_id) = (&spec.names, &spec.reported.cluster_id);
    let mut pod = resources::snapshot_pod(
        spec,
        &seen.own_image,
        seen.tls.ca_key(),
        rights::job_has_login(seen),
    );
    pod.containers
        .extend(spec.escrow.as_ref().map(|_| resources::escrow_container(spec, &seen.own_image)));
    pod.init_containers = Some(std::mem::take(&mut pod.containers));
    // Old snapshots are deleted only within one series. The snapshot before a forced restore is a series of
    // its own, so it pushes out no other snapshot and none pushes it out.
    let restore = seen.restoring();
    let data = (cluster_id, seen.recorded(GENERATION), restore.map(Restore::id));
    let generation = format!("{:.6}", text::checksum(&data));
    let uid = spec.uid.as_deref().unwrap_or_default();
    Some(Recipe {
        name: names.with("snapshot"),
        backup,
        series: Series::new(&names.name, uid, &generation, resources::EXTENSION),
        pod,
        labels: names.job_labels(),
        suspended: cluster_id.is_none()
            || matches!(seen.access, Access::Missing)
            || seen.awaits_restore(spec)
            || rights::job_awaits_login(seen)
            || seen.is_held()
            || restore.is_some_and(|restore| restore.phase == Some(Phase::Running)),
    })
}

/// Names the forced restore, upgrade, seal migration or rekey that needs a snapshot, if there is one.
pub fn need(spec: &Spec, seen: &Observed, workload: Option<&Workload>) -> Option<String> {
    if seen.awaits_restore(spec) {
        return None;
    }
    if let Some(restore) = seen.restoring() {
        return restore.force.then(|| format!("restore-{}", restore.id()));
    }
    let (workload, active) = workload.zip(seen.active())?;
    // The revision is compared too, because an admission webhook may have rewritten the pod's image.
    let is_upgrading = active.image() != Some(&workload.release.image)
        && active.annotation(REVISION) != Some(&workload.revision());
    let is_wanted = spec.snapshots.is_some() && spec.upgrade.snapshot_before != Some(false);
    let upgrade = is_upgrading.then(|| format!("upgrade-{}", spec.generation.unwrap_or_default()));
    upgrade
        .or_else(|| seal::snapshot(seen))
        .or_else(|| rekey::snapshot(spec, seen))
        .filter(|_| is_wanted)
}

/// The operator's latest [`need`], a slash, and the user's latest request. A snapshot is taken whenever this
/// text changes, so each half keeps its last value when nothing new is asked for.
fn request(spec: &Spec, need: Option<&str>) -> Option<String> {
    let last = spec.reported.snapshots.as_ref().and_then(|last| last.request.as_ref());
    let (ours, theirs) = last.and_then(|last| last.split_once('/')).unwrap_or_default();
    let theirs = spec.orders.snapshot.as_deref().unwrap_or(theirs);
    Some(format!("{}/{theirs}", need.unwrap_or(ours))).filter(|request| request != "/")
}

/// How the snapshot for this [`need`] has ended, or `None` if it has not.
pub fn result(spec: &Spec, seen: &Observed, need: &str) -> Option<Result<(), Failure>> {
    let name = recipe(spec, seen)?.job_name(&request(spec, Some(need))?);
    let job = seen.snapshot_jobs.iter().find(|job| job.name_any() == name)?;
    let succeeded = backup::succeeded(job)?;
    let message = format!(
        "A snapshot must come first, and Job {name} has failed. Mend what the condition BackupFailed \
         names, then give the annotation {SNAPSHOT} a new value"
    );
    Some(if succeeded { Ok(()) } else { Err(Failure::transient("SnapshotFailed", message)) })
}

/// Holds up rollouts and scaling during a restore, and until the snapshot before an upgrade is stored.
pub fn await_snapshot_or_restore(pods: &Pods) -> Option<Decision> {
    let Pods { spec, seen, workload, .. } = *pods;
    if let Some(Restore { name, .. }) = seen.restoring() {
        return Some(Decision::Wait("Restoring", format!("Waiting for VaultRestore {name}")));
    }
    let message = "Waiting for a snapshot that an upgrade or a change of keys needs. If anything hinders it, the condition BackupFailed says what";
    match result(spec, seen, &need(spec, seen, Some(workload))?) {
        Some(result) => result.err().map(Decision::Stop),
        None => Some(Decision::Wait("TakingSnapshot", message.into())),
    }
}
