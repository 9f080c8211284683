//! Runs one import Job at a time, and reads its report.

use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use operator_core::{Failure, backup, pods};

use crate::cluster::observed::Observed;
use crate::cluster::plan::import_steps::ImportStep;
use crate::cluster::plan::steps::{Decision, Step};
use crate::model::import::{Findings, Obstacle, Reason, Report};
use crate::names::CONTAINER;

/// What the Job has found once it has succeeded, and until then what to report. `reason` names the work.
pub fn run(
    seen: &Observed,
    wanted: Job,
    reason: &'static str,
    steps: &mut Vec<Step>,
) -> Result<Findings, Decision> {
    let name = wanted.name_any();
    let waiting = Decision::Wait(reason, format!("Waiting for Job {name}"));
    let import = &seen.import;
    let Some(job) = import.jobs.iter().find(|job| job.name_any() == name) else {
        // The pod of an earlier Job must be gone first, or two could write to one volume.
        match import.jobs.is_empty() && import.job_pods.is_empty() {
            true => steps.push(Step::Import(ImportStep::CreateJob(wanted.into()))),
            false => delete(seen, steps),
        }
        return Err(waiting);
    };
    let mut own = import.job_pods.iter().filter(|pod| {
        pod.owner_references().iter().any(|owner| Some(&owner.uid) == job.metadata.uid.as_ref())
    });
    let report = own.clone().filter_map(|pod| {
        let container = pods::container(pod, CONTAINER)?;
        let mut states = [&container.state, &container.last_state].into_iter().flatten();
        let ended = states.find_map(|state| state.terminated.as_ref())?;
        serde_json::from_str::<Report>(ended.message.as_deref()?).ok()
    });
    match report.min_by_key(Result::is_err) {
        Some(Ok(findings)) => Ok(findings),
        // The Job has run out of restarts, or its pod was deleted before its report was read. Each can be run again.
        _ if backup::succeeded(job).is_some()
            && own.clone().all(|pod| pods::address(pod, 0).is_none()) =>
        {
            delete(seen, steps);
            Err(waiting)
        }
        Some(Err(obstacle)) => Err(blocked(obstacle)),
        None => Err(own.find_map(|pod| pods::fault(pod)).map_or(waiting, |fault| {
            Decision::Stop(Failure::transient("PodFailed", format!("Cannot go on: {fault}")))
        })),
    }
}

pub fn delete(seen: &Observed, steps: &mut Vec<Step>) {
    steps.extend((!seen.import.jobs.is_empty()).then_some(Step::Import(ImportStep::DeleteJobs)));
}

pub fn blocked(Obstacle { reason, message }: Obstacle) -> Decision {
    match reason {
        // This is the ordinary wait of a migration, and no fault.
        Reason::SourceRunning => Decision::Wait(reason.into(), message),
        _ => Decision::Stop(Failure::terminal(reason.into(), message)),
    }
}
