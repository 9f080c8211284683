//! Decides the steps of an import, by which a new Vault takes over the data of another, called the source.
//!
//! 1. The resource gets a finalizer, and its key Secret is created as a copy of the source's keys. That Secret also holds
//!    the import's record, so nothing depends on the status. From then on Vault is never initialised.
//! 2. The StatefulSet is created with no pods, and a Job checks the source and takes a snapshot.
//! 3. `live` has the pods join a source on Raft, and `offline` copies any other.
//! 4. Only when the import is done does the operator write anything into Vault, such as its login or the configuration.

mod jobs;
mod leave;
mod live;
mod offline;

use jiff::Timestamp;
use operator_core::Failure;

use super::import_steps::ImportStep;
use super::pods::Pods;
use super::scale;
use super::steps::{Decision, Step};
use crate::cluster::observed::{Claim, Node, Observed};
use crate::model::import::{
    Import, ImportPhase, ImportRecord, ImportStatus, Purpose, Reason, Stage, checks,
};
use crate::model::{Spec, invalid, release};
use crate::names::{CLUSTER_ID, IMPORT_FINALIZER};
use crate::resources::Workload;

const CHECKING: &str = "Checking";

fn has_finalizer(spec: &Spec) -> bool {
    spec.finalizers.iter().any(|name| name == IMPORT_FINALIZER)
}

/// Whether this Vault has been or is being initialised, other than by an import.
pub fn has_own_data(spec: &Spec, seen: &Observed) -> bool {
    let has_begun_init = seen.keys.as_ref().is_some_and(|keys| keys.progress.is_some());
    let has_data = seen.has_had_data(spec) || seen.nodes.iter().any(Node::is_initialized);
    // With the finalizer the data is the source's, and the record was lost with the key Secret.
    seen.import_record().is_none() && (has_begun_init || has_data && !has_finalizer(spec))
}

/// For a resource that is being deleted: what must happen first, while it has the import's finalizer.
///
/// Of the `unseals`, those of Raft's members go on, since the source may need them for its majority.
pub fn before_deletion(
    spec: &Spec,
    seen: &Observed,
    unseals: Vec<Step>,
) -> Option<(Vec<Step>, Decision)> {
    if !has_finalizer(spec) {
        return None;
    }
    let is_member =
        |ordinal| seen.claim(ordinal).is_some_and(|own| own.stamp(CLUSTER_ID).is_some());
    let mut steps = unseals;
    steps.retain(|step| matches!(step, Step::Unseal(ordinal, _) if is_member(*ordinal)));
    // The user may have to mend the address or the token before our members can leave.
    let update = match &spec.import {
        Some(Ok(import)) if seen.import_stage() != Some(Stage::Left) => {
            let is_needed = seen.is_importing() || seen.keys.is_none() && seen.replicas() > 0;
            is_needed.then(|| update_record(import, seen).ok()).flatten().flatten()
        }
        _ => None,
    };
    let decision = match update {
        Some(step) => about_to(step, &mut steps),
        None => leave::next(spec, seen, &mut steps),
    };
    Some((steps, decision))
}

fn about_to(step: ImportStep, steps: &mut Vec<Step>) -> Decision {
    let decision = Decision::Wait(CHECKING, format!("About to {step}"));
    steps.push(Step::Import(step));
    decision
}

/// What must be stored before any of the Vault's objects is made. `None` lets the rest of the plan go on.
pub fn begin(
    spec: &Spec,
    seen: &Observed,
    steps: &mut Vec<Step>,
) -> Result<Option<Decision>, Failure> {
    let stage = seen.import_stage();
    if stage == Some(Stage::Done)
        || stage.is_none() && (spec.import.is_none() || has_own_data(spec, seen))
    {
        jobs::delete(seen, steps);
        let can_release = has_finalizer(spec) && !leave::has_unowned_objects(seen);
        let is_clean = seen.import.jobs.is_empty();
        steps.extend(
            (can_release && is_clean).then_some(Step::Import(ImportStep::Finalizer(false))),
        );
        return Ok(None);
    }
    let is_new = seen.import_record().is_none_or(ImportRecord::is_void);
    if is_new
        && stage.is_some()
        && let Some(decision) = leave::clean_up(seen, steps)
    {
        return Ok(Some(decision));
    }

    let import = match wanted(spec) {
        Ok(import) => import,
        Err(failure) if is_new => return Err(failure),
        // Pods that have joined the source still need their certificates and their StatefulSet.
        Err(_) => return Ok(None),
    };
    if is_new {
        check_new(spec, seen)?;
    }
    let update = update_record(import, seen)?;
    let step = if !has_finalizer(spec) {
        Some(ImportStep::Finalizer(true))
    } else if update.is_some() {
        update
    } else {
        copy_ca(spec, seen)?
    };
    Ok(step.map(|step| about_to(step, steps)))
}

/// Our CA must be the source's if the spec says so, or clients would fail once they are led to our pods.
fn copy_ca(spec: &Spec, seen: &Observed) -> Result<Option<ImportStep>, Failure> {
    match (&seen.import.signer, &seen.tls.authorities) {
        (Some(signer), None) => signer.clone().map(|_| Some(ImportStep::CopyCa)),
        (Some(Ok((theirs, _))), Some(Ok(ours))) if !ours.bundle().contains(theirs) => {
            Err(invalid(format!(
                "spec.importFrom.tls.signerSecret: Secret {} already has another CA. Delete it if no client trusts that one",
                spec.names.ca_secret()
            )))
        }
        _ => Ok(None),
    }
}

fn wanted(spec: &Spec) -> Result<&Import, Failure> {
    let message = format!(
        "spec.importFrom was removed before the import was done, and Secret {} holds the source's keys. Put the field \
         back, or delete this resource, which takes its pods out of the source's Raft",
        spec.names.keys_secret
    );
    let import = spec.import.as_ref().ok_or_else(|| Failure::terminal("Abandoned", message))?;
    import.as_ref().map_err(Failure::clone)
}

/// Refuses to begin an import that could not work, or that could overwrite something.
fn check_new(spec: &Spec, seen: &Observed) -> Result<(), Failure> {
    if !seen.is_raft() || spec.restore_from.is_some() {
        return Err(invalid("spec.importFrom needs Raft storage, and no spec.restoreFrom"));
    }
    if seen.keys.is_some() && seen.import_record().is_none() {
        let message = format!(
            "Secret {} exists, and the import would copy the source's keys into it. Leave it as it is, and name a \
             new one in spec.unseal.keysSecret",
            spec.names.keys_secret
        );
        return Err(Failure::terminal("NameTaken", message));
    }
    match seen.claims.first().filter(|_| !has_finalizer(spec)) {
        Some(Claim { name, .. }) => {
            let message = format!(
                "Volume {name} may hold data, so nothing is imported beside it. Give this resource another name"
            );
            Err(Failure::terminal("OtherVolumesPresent", message))
        }
        None => Ok(()),
    }
}

/// The write that brings the key Secret in line with `spec.importFrom` and the Secrets that it names.
fn update_record(import: &Import, seen: &Observed) -> Result<Option<ImportStep>, Failure> {
    let fresh = ImportRecord { source: import.source.clone(), ..ImportRecord::default() };
    let has_data =
        seen.claims.iter().any(Claim::holds_data) || seen.nodes.iter().any(Node::is_initialized);
    let has_started = seen.replicas() > 0 || !seen.claims.is_empty();
    let stored = seen.import_record().filter(|record| !record.is_void());
    let record = match stored {
        // The record was lost with the key Secret, so it is unknown how far the cut-over had come.
        None if has_data => {
            let stage = if fresh.is_live() { Stage::Checked } else { Stage::Copied };
            ImportRecord { has_cut: true, ..fresh.at(stage) }
        }
        // The resource was deleted during the cut-over, and has been applied again.
        Some(record) if record.stage == Stage::Left => record.at(Stage::Checked),
        None => fresh,
        Some(record) if record.source == import.source || record.stage == Stage::Copied => {
            record.clone()
        }
        Some(record) if record.is_live() != fresh.is_live() && has_started => {
            return Err(invalid(
                "spec.importFrom: the kind of source cannot be changed any more. Put it back, or delete this resource and apply it again",
            ));
        }
        Some(record) if has_data => ImportRecord { source: fresh.source, ..record.clone() },
        // No pod has joined yet, so a source that may be another one is checked anew.
        Some(_) => fresh,
    };
    let is_current = stored == Some(&record);
    match &seen.import.wanted {
        Some(Ok(_)) => {
            Ok((!is_current || !seen.import.is_copied()).then_some(ImportStep::CopyKeys(record)))
        }
        // Once there is a copy, the import goes on without the Secrets that it was made from.
        Some(Err(failure)) if stored.is_none_or(|stored| stored.stage == Stage::Checking) => {
            Err(failure.clone())
        }
        _ => Ok((!is_current).then_some(ImportStep::Record(record))),
    }
}

/// The next step of the import under way, if there is one. It sets the number of pods.
pub fn next(
    seen: &Observed,
    workload: &mut Workload,
    now: Timestamp,
    steps: &mut Vec<Step>,
) -> Result<Option<Decision>, Failure> {
    let Some(record) = seen.import_record().filter(|_| seen.is_importing()) else {
        return Ok(None);
    };
    let tag = release::tag(&workload.release.image).unwrap_or_default();
    if let Some(theirs) = &record.findings.version
        && !checks::versions_fit(&record.source.origin, tag, theirs)
    {
        let message = format!("spec.version: the source runs {theirs}. Upgrade after the import");
        return Err(Failure::terminal(Reason::IncompatibleVersion.into(), message));
    }
    if let Some(node) = live::stranger(seen, record) {
        let message = format!(
            "Pod {} is part of another Vault than the source that was checked, so the import stops. Someone has \
             initialised it, or spec.importFrom leads elsewhere",
            node.name
        );
        return Err(Failure::terminal("SplitCluster", message));
    }
    workload.replicas = match record.stage {
        Stage::Checked if record.is_live() => {
            scale::replicas_with_data(seen).max(workload.wanted_replicas)
        }
        Stage::Copied => 1,
        _ => seen.replicas(),
    };
    let (spec, pods) = (&workload.spec, Pods::new(seen, workload));
    if record.stage == Stage::Copied || record.stage == Stage::Checked && record.is_live() {
        jobs::delete(seen, steps);
    }
    let is_alone =
        seen.import.raft().is_some_and(|raft| live::old_members(spec, raft).count() == 0);
    Ok(Some(match (record.stage, wanted(spec)) {
        (Stage::Copied, _) => offline::open(&pods, record, now, steps),
        _ if is_alone => {
            steps.push(Step::Import(ImportStep::Finish(record.at(Stage::Done))));
            Decision::Wait("CuttingOver", "None of the source's members is left".into())
        }
        (_, Err(failure)) => {
            jobs::delete(seen, steps);
            Decision::Stop(failure)
        }
        (Stage::Checked, _) if record.is_live() => live::next(&pods, record, steps),
        (Stage::Checked, _) => offline::copy(seen, workload, record, steps),
        _ => check(seen, workload, record, steps),
    }))
}

/// Runs the Job that checks the source and takes its snapshot.
fn check(
    seen: &Observed,
    workload: &Workload,
    record: &ImportRecord,
    steps: &mut Vec<Step>,
) -> Decision {
    // If an object of the source has the name of one of ours, applying ours fails and says so.
    if seen.stateful_set.is_none() || !seen.import.has_services {
        return Decision::Wait(CHECKING, "Creating the StatefulSet and the Services".into());
    }
    if record.source.address.is_none() {
        return about_to(ImportStep::Record(record.at(Stage::Checked)), steps);
    }
    if record.is_live() && !seen.import.has_snapshot_claim {
        return about_to(
            ImportStep::CreateClaim(workload.import_claim(Purpose::Check).into()),
            steps,
        );
    }
    let job = workload.import_job(Purpose::Check, &record.source, seen.keys_version());
    match jobs::run(seen, job, CHECKING, steps) {
        Ok(findings) => about_to(
            ImportStep::Record(ImportRecord { findings, ..record.at(Stage::Checked) }),
            steps,
        ),
        Err(decision) => decision,
    }
}

/// `status.import`, unless there is no import.
pub fn status(spec: &Spec, seen: &Observed) -> Option<ImportStatus> {
    let unbegun = ImportRecord::default();
    let is_due = spec.import.is_some() && !has_own_data(spec, seen);
    let record = seen.import_record().or(is_due.then_some(&unbegun))?;
    let is_in_sync = || (0..spec.nodes).all(|ordinal| live::is_in_sync(spec, seen, ordinal));
    let phase = match (record.stage, record.is_live(), spec.wants_cutover()) {
        (Stage::Done, ..) => ImportPhase::Done,
        _ if spec.is_deleting => ImportPhase::Leaving,
        (Stage::Checking | Stage::Left, ..) => ImportPhase::Checking,
        (Stage::Copied, ..) => ImportPhase::Finishing,
        (Stage::Checked, false, false) => ImportPhase::Checked,
        (Stage::Checked, false, true) => ImportPhase::Copying,
        (Stage::Checked, true, _) if !is_in_sync() => ImportPhase::Syncing,
        (Stage::Checked, true, false) => ImportPhase::Following,
        (Stage::Checked, true, true) => ImportPhase::CuttingOver,
    };
    let ids = |raft| live::old_members(spec, raft).map(|member| member.id.clone()).collect();
    Some(ImportStatus {
        phase,
        source: record
            .findings
            .version
            .as_ref()
            .map(|version| format!("{} {version}", spec.flavor)),
        old_members: seen.import.raft().map(ids),
        snapshot: record.findings.snapshot.clone(),
        outage_seconds: record.outage_seconds,
    })
}

/// Whether the import only waits for the user to set `cutover`, which may take days.
pub fn is_idle(spec: &Spec, seen: &Observed) -> bool {
    let phase = status(spec, seen).map(|status| status.phase);
    matches!(phase, Some(ImportPhase::Following | ImportPhase::Checked))
}
