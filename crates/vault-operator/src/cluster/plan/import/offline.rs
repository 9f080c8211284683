//! Moves the data of a Vault on file or etcd storage, called the source, to Raft. Once the source has stopped, a Job
//! copies the data to the first pod's volume. That pod then starts alone, and the others join it after the import.

use jiff::Timestamp;
use kube::ResourceExt;
use operator_core::Failure;

use super::jobs;
use crate::cluster::observed::{Observed, State};
use crate::cluster::plan::import_steps::ImportStep;
use crate::cluster::plan::pods::Pods;
use crate::cluster::plan::steps::{Decision, Step};
use crate::model::import::{ImportRecord, Purpose, Reason, Stage};
use crate::resources::Workload;

/// Waits for the cut-over and for the source to stop, and then runs the Job.
pub fn copy(
    seen: &Observed,
    workload: &Workload,
    record: &ImportRecord,
    steps: &mut Vec<Step>,
) -> Decision {
    let hindrance = if !workload.spec.wants_cutover() {
        let checks = match record.findings.version {
            Some(_) => "Nothing is in the way",
            None => "Without an address the source is not checked",
        };
        let message = format!("{checks}. Set spec.importFrom.cutover, and stop the source");
        Some(Decision::Wait("Checked", message))
    } else {
        seen.import.volume_user.as_ref().map(|pod| {
            let message =
                format!("Pod {pod} has the source's volume. Stop it, and keep it from coming back");
            jobs::blocked(Reason::SourceRunning.because(message))
        })
    };
    if let Some(decision) = hindrance {
        // A copy that a Job has made is out of date if the source has run since.
        jobs::delete(seen, steps);
        return decision;
    }
    if seen.claim(0).is_none() {
        let claim = workload.import_claim(Purpose::Migrate);
        steps.push(Step::Import(ImportStep::CreateClaim(claim.into())));
        return Decision::Wait("Copying", "Creating the first pod's volume".into());
    }
    let job = workload.import_job(Purpose::Migrate, &record.source, seen.keys_version());
    let name = job.name_any();
    match jobs::run(seen, job, "Copying", steps) {
        Ok(found) => {
            let job = seen.import.jobs.iter().find(|job| job.name_any() == name);
            let created = job.and_then(|job| job.creation_timestamp()).map(|time| time.0);
            let mut record = record.at(Stage::Copied);
            record.findings.stopped = found.stopped.max(created);
            steps.push(Step::Import(ImportStep::Record(record)));
            Decision::Wait("Finishing", "The data is copied".into())
        }
        Err(decision) => decision,
    }
}

/// Waits until the first pod has opened the copy.
pub fn open(pods: &Pods, record: &ImportRecord, now: Timestamp, steps: &mut Vec<Step>) -> Decision {
    if pods.seen.active().is_some() {
        let outage_seconds =
            record.findings.stopped.map(|since| now.duration_since(since).as_secs());
        let record = ImportRecord { outage_seconds, ..record.at(Stage::Done) };
        steps.push(Step::Import(ImportStep::Finish(record)));
    }
    if pods.seen.node(0).is_some_and(|node| node.state == State::Uninitialized) {
        let message = "The first pod's volume has lost the copy. The source's data is as it was. Delete this \
                       resource, its volume and its own key Secret, and apply it again";
        return Decision::Stop(Failure::transient("DataMissing", message));
    }
    let active = Decision::Wait("Finishing", "Waiting for the first pod to become active".into());
    pods.heal().or_else(|| pods.obstacle(0)).unwrap_or(active)
}
