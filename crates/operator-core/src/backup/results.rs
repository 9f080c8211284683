//! Works out the backup status from the backup Jobs and their pods.

use std::sync::Arc;

use k8s_openapi::api::batch::v1::{Job, JobCondition};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use super::Status;
use super::resources::PUBLISH;
use crate::{pods, text};

const LONGEST_QUOTE: usize = 600;

/// Why the pod of a Job has failed or cannot run. It quotes the last line of the failed container's
/// termination message.
pub fn complaint(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let containers = [&status.init_container_statuses, &status.container_statuses];
    let failed = containers.into_iter().flatten().flatten().find_map(|container| {
        let ended = container.state.as_ref()?.terminated.as_ref();
        let ended = ended.or_else(|| container.last_state.as_ref()?.terminated.as_ref());
        let ended = ended.filter(|ended| ended.exit_code != 0 && !container.ready)?;
        let words = ended.message.as_deref().and_then(|text| text.trim().lines().next_back());
        let words = words.or(ended.reason.as_deref()).unwrap_or("it gave no reason");
        Some(format!(
            "container {} of pod {} failed: {}",
            container.name,
            pod.name_any(),
            text::shorten(words, LONGEST_QUOTE)
        ))
    });
    failed.or_else(|| pods::fault(pod))
}

/// Whether a Job has succeeded, once it has ended.
pub fn succeeded(job: &Job) -> Option<bool> {
    ending(job, "Complete").map(|_| true).or(ending(job, "Failed").map(|_| false))
}

fn ending<'a>(job: &'a Job, type_: &str) -> Option<&'a JobCondition> {
    let mut conditions = job.status.as_ref()?.conditions.iter().flatten();
    conditions.find(|condition| condition.type_ == type_ && condition.status == "True")
}

/// When a container of the pod ended with success, and its termination message.
pub(super) fn passed<'a>(pod: &'a Pod, container: &str) -> Option<(Time, &'a str)> {
    let ended = pods::container(pod, container)?.state.as_ref()?.terminated.as_ref()?;
    ended.finished_at.clone().zip(ended.message.as_deref()).filter(|_| ended.exit_code == 0)
}

/// The name of the backup that the pod of a backup Job has stored.
pub fn stored_file(pod: &Pod) -> Option<&str> {
    passed(pod, PUBLISH)?.1.lines().next()
}

/// Updates the `old` status from the Jobs and their pods. A success stays in the status after its pod is
/// deleted, and a failure stays until the next success.
pub(super) fn status(old: &Status, jobs: &[Arc<Job>], pods: &[Arc<Pod>]) -> Status {
    let mut status = old.clone();
    let newest = pods.iter().filter_map(|pod| passed(pod, PUBLISH)).max();
    if let Some((time, result)) = newest.filter(|(time, _)| Some(time) >= old.time.as_ref()) {
        let (file, failure) = result.split_once('\n').unzip();
        let file = file.unwrap_or(result);
        if old.file.as_deref() != Some(file) {
            status.failure = failure.map(|why| text::shorten(why, LONGEST_QUOTE));
        }
        (status.file, status.time) = (Some(file.into()), Some(time));
    }
    let failure = failure_since(&status.time, jobs, pods);
    status.failure = failure.map(|(_, why)| format!("The backup failed: {why}")).or(status.failure);
    status
}

/// The latest failure after the last success, with the pod that shows it if there is one.
pub(super) fn failure_since<'a>(
    success: &Option<Time>,
    jobs: &[Arc<Job>],
    pods: &'a [Arc<Pod>],
) -> Option<(Option<&'a Pod>, String)> {
    let later = |time: &Option<Time>| time > success;
    let of_pods = pods.iter().filter(|pod| later(&pod.metadata.creation_timestamp));
    let of_pods =
        of_pods.filter_map(|pod| Some((pod.creation_timestamp(), Some(&**pod), complaint(pod)?)));
    // A Job that passes its deadline deletes its pods, so only the Job itself shows that failure.
    let of_jobs = jobs.iter().filter_map(|job| {
        let failed = ending(job, "Failed").filter(|end| later(&end.last_transition_time))?;
        let why = failed.message.as_deref().unwrap_or_default();
        Some((job.creation_timestamp(), None, format!("job {} failed: {why}", job.name_any())))
    });
    let (_, pod, why) = of_jobs.chain(of_pods).max_by_key(|(time, ..)| time.clone())?;
    Some((pod, why))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(second: u32, exit_code: i32, message: &str) -> Arc<Pod> {
        let time = format!("2030-01-01T00:00:{second:02}Z");
        let ended = json!({ "exitCode": exit_code, "message": message, "finishedAt": time });
        let pod = json!({
            "metadata": { "name": "p", "creationTimestamp": time },
            "status": { "containerStatuses": [{
                "name": PUBLISH, "image": "", "imageID": "", "ready": false, "restartCount": 0,
                "state": { "terminated": ended },
            }]},
        });
        Arc::new(serde_json::from_value(pod).unwrap())
    }

    #[test]
    fn a_failure_shows_until_the_next_success_and_hides_no_earlier_one() {
        let first = status(&Status::default(), &[], &[pod(1, 0, "one")]);
        let failed = status(&first, &[], &[pod(1, 0, "one"), pod(2, 1, "log\nerror: denied\n")]);
        assert_eq!(failed.file.as_deref(), Some("one"));
        assert!(failed.failure.as_ref().unwrap().ends_with("pod p failed: error: denied"));
        assert_eq!(status(&failed, &[], &[pod(1, 0, "one")]), failed);
        let mended = status(&failed, &[], &[pod(2, 1, "denied"), pod(3, 0, "two")]);
        assert_eq!((mended.file.as_deref(), mended.failure), (Some("two"), None));
    }

    #[test]
    fn a_stored_backup_can_still_report_that_pruning_failed() {
        let status = status(&Status::default(), &[], &[pod(1, 0, "one\nnot pruned")]);
        assert_eq!(
            (status.file.unwrap(), status.failure.unwrap()),
            ("one".into(), "not pruned".into())
        );
    }
}
