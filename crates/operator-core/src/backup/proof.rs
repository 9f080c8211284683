//! Proves that the latest backup can be restored: builds the Job, reads its result, and reports that.
//!
//! The Job fetches the newest backup of a series to [`FILE`](super::FILE). The operator's container, named [`PROVE`],
//! then loads it into a server that is thrown away. It fails if anything is amiss, and otherwise leaves a sentence on
//! what it found as its termination message.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::batch::v1::{CronJob, Job, JobSpec};
use k8s_openapi::api::core::v1::{Pod, PodSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::resources::{add_fetch, job_labels, job_spec};
use super::schedule::{self, Schedule};
use super::{Backup, Candidates, Chosen, LATEST, Proof, ProofStatus, Restore, Series, results};
use crate::conditions::{self, Conditions};
use crate::pods::OwnImage;
use crate::{Context, Gauges, Key, parse_duration, text};

/// The name of the container that proves the backup, and of the order that asks for a proof.
pub const PROVE: &str = "prove";
/// The Jobs' purpose in their labels.
pub(super) const PROOF: &str = "proof";
const PROVEN: &str = "BackupProven";
const DEADLINE_SECONDS: i64 = 2 * 60 * 60;
const LONGEST_SUMMARY: usize = 300;

/// Everything that goes into one resource's proof Jobs.
#[derive(Clone, Debug, PartialEq)]
pub struct ProofRecipe {
    /// The CronJob's name. A name that is too long is cut, and ends in a checksum.
    pub name: String,
    /// The user's settings for the proofs.
    pub proof: Proof,
    /// The user's settings for the backups, which say where those are.
    pub backup: Backup,
    /// The backups of the resource's current data, of which the newest is proven.
    pub series: Series,
    /// The part of the pod that the operator supplies. It must have the container [`PROVE`].
    pub pod: PodSpec,
    /// Further labels, none of which may make a Service select the pod.
    pub labels: BTreeMap<String, String>,
    /// Set while there is no backup to prove. Scheduled and requested proofs then wait.
    pub suspended: bool,
}

impl ProofRecipe {
    pub(super) fn schedule(&self, operator: &str, resource: &str, image: &OwnImage) -> Schedule {
        let mut labels = self.labels.clone();
        labels.extend(job_labels(operator, resource, PROOF));
        let mut pod = self.pod.clone();
        let latest = Restore { file: LATEST.into(), target: self.backup.target.clone() };
        add_fetch(&mut pod, image, &latest, &Candidates::newest_of(&self.series));
        let helpers =
            pod.init_containers.iter_mut().flatten().map(|init| (init, &self.backup.resources));
        let provers = pod.containers.iter_mut().map(|prover| (prover, &self.proof.resources));
        for (container, given) in helpers.chain(provers) {
            container.resources = given.clone().or(container.resources.take());
        }
        Schedule {
            name: self.name.clone(),
            times: self.proof.schedule.clone(),
            suspended: self.suspended,
            settings: schedule::settings(operator, &pod),
            job: JobSpec {
                // The second try is for a pod that was evicted, or a bucket that was down for a moment.
                backoff_limit: Some(1),
                active_deadline_seconds: Some(DEADLINE_SECONDS),
                ..job_spec(&labels, pod)
            },
            labels,
        }
    }

    /// The CronJob that runs the scheduled proofs, or `None` if there is no schedule.
    pub fn cron_job(&self, operator: &str, resource: &str, image: &OwnImage) -> Option<CronJob> {
        self.schedule(operator, resource, image).cron_job()
    }
}

/// Updates the `old` status from the Jobs and their pods. A pass stays in the status after its pod is deleted, and a
/// failure stays until the next pass.
pub(super) fn status(old: &ProofStatus, jobs: &[Arc<Job>], pods: &[Arc<Pod>]) -> ProofStatus {
    let mut status = old.clone();
    let file = |pod: &Pod| Some(Chosen::of(pod)?.file);
    let passes = pods.iter().filter_map(|pod| Some((results::passed(pod, PROVE)?, file(pod)?)));
    if let Some(((time, summary), file)) = passes.max()
        && Some(&time) > old.time.as_ref()
    {
        status.summary = Some(text::shorten(summary.trim(), LONGEST_SUMMARY));
        (status.file, status.time, status.failure) = (Some(file), Some(time), None);
    }
    let failure = results::failure_since(&status.time, jobs, pods).map(|(pod, why)| {
        let file = pod.and_then(file).unwrap_or("the latest backup".into());
        format!("The proof of {file} failed: {why}")
    });
    ProofStatus { failure: failure.or(status.failure), ..status }
}

impl Proof {
    /// How long a pass counts. The default is longer than the longest gap that a schedule of its form can have.
    fn max_age(&self) -> Result<Option<SignedDuration>, String> {
        if let Some(given) = &self.max_age {
            return Ok(parse_duration(given)?.try_into().ok());
        }
        let Some(schedule) = &self.schedule else { return Ok(None) };
        let fields = Vec::from_iter(schedule.split_whitespace());
        let days = match fields[..] {
            ["@hourly" | "@daily" | "@midnight"] | [_, _, "*" | "?", "*", "*" | "?"] => 2,
            ["@weekly"] | [_, _, "*" | "?", "*", _] => 8,
            // Not every month has a 29th, 30th or 31st.
            [_, _, "29" | "30" | "31", "*", _] => 63,
            ["@monthly"] | [_, _, _, "*", _] => 32,
            _ => 367,
        };
        Ok(Some(SignedDuration::from_hours(days * 24)))
    }
}

/// Sets the condition `BackupProven`, or removes it if no proof is wanted.
pub fn set_proof_condition(
    conditions: &mut Conditions,
    proof: Option<&Proof>,
    status: Option<&ProofStatus>,
    now: Timestamp,
) {
    let Some(proof) = proof else { return conditions.remove(PROVEN) };
    let ProofStatus { since, file, time, summary, failure, .. } =
        status.cloned().unwrap_or_default();
    let last_pass = file.zip(time.as_ref()).map(|(file, Time(time))| {
        format!("{file} was restored at {time:.0}. {}", summary.unwrap_or_default())
    });
    let age = time.or(since).map(|Time(start)| now.duration_since(start));
    match (failure, proof.max_age(), last_pass) {
        (Some(failure), ..) => conditions.set(PROVEN, false, "ProofFailed", &failure),
        (_, Err(cause), _) => {
            conditions.set(PROVEN, false, "InvalidSpec", &format!("proof.maxAge: {cause}"));
        }
        (_, Ok(Some(limit)), last_pass) if age > Some(limit) => {
            let last_pass = last_pass.unwrap_or("Check that backups are stored".into());
            let message = format!("No proof has passed for over {limit:#}. {last_pass}");
            conditions.set(PROVEN, false, "ProofTooOld", &message);
        }
        (_, _, Some(last_pass)) => conditions.set(PROVEN, true, "Proven", &last_pass),
        (_, _, None) => conditions.unknown(PROVEN, "NotYetProven", "No proof has ended yet"),
    }
}

/// The gauges that report the proofs of one kind of resource.
#[derive(Clone)]
pub struct ProofMetrics(Gauges<2>);

impl ProofMetrics {
    /// Registers the gauges. Call it from [`Operator::new`](crate::Operator::new).
    pub fn register(cx: &Context, kind: &str) -> prometheus::Result<Self> {
        let gauges = [
            ("deckhand_backup_proof_timestamp_seconds", "When a backup last passed its proof"),
            ("deckhand_backup_proof_failed", "1 while the last proof has failed or is too old"),
        ];
        Gauges::register_for_kind(cx, kind, gauges).map(Self)
    }

    /// Sets a resource's values from its stored status.
    pub fn record(&self, key: &Key, status: Option<&ProofStatus>, conditions: &[Condition]) {
        let time = status.and_then(|status| Some(status.time.as_ref()?.0.as_second() as f64));
        let has_failed =
            conditions::find(conditions, PROVEN).is_some_and(|found| found.status == "False");
        self.0.set(key, [time, Some(has_failed.into())]);
    }

    /// Drops the series of a resource that is gone.
    pub fn forget(&self, key: &Key) {
        self.0.forget(key);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(hour: i64) -> Timestamp {
        Timestamp::from_second(hour * 3600).unwrap()
    }

    fn pod(hour: i64, file: &str, exit_code: i32, message: &str) -> Arc<Pod> {
        let ended = |name, exit_code, message| {
            let ended =
                json!({ "exitCode": exit_code, "message": message, "finishedAt": at(hour) });
            json!([{ "name": name, "state": { "terminated": ended } }])
        };
        let pod = json!({
            "metadata": { "name": "p", "creationTimestamp": at(hour) },
            "spec": { "initContainers": [{ "name": "fetch", "args": ["fetch", "--target={}"] }] },
            "status": {
                "initContainerStatuses": ended("fetch", 0, file),
                "containerStatuses": ended(PROVE, exit_code, message),
            },
        });
        Arc::new(serde_json::from_value(pod).unwrap())
    }

    fn report(proof: &Proof, status: &ProofStatus, hour: i64) -> String {
        let mut list = Vec::new();
        let conditions = &mut Conditions::new(&mut list, None, at(hour));
        set_proof_condition(conditions, Some(proof), Some(status), at(hour));
        format!("{} {}: {}", list[0].status, list[0].reason, list[0].message)
    }

    #[test]
    fn a_failure_names_its_file_and_shows_until_the_next_pass() {
        let (proof, first) = (Proof::default(), pod(1, "one", 0, "It has 9 keys"));
        let passed = status(&ProofStatus::default(), &[], std::slice::from_ref(&first));
        let expected = "True Proven: one was restored at 1970-01-01T01:00:00Z. It has 9 keys";
        assert_eq!(report(&proof, &passed, 9999), expected);
        let failed = status(&passed, &[], &[first.clone(), pod(2, "two", 1, "log\nit is damaged")]);
        let expected = "False ProofFailed: The proof of two failed: container prove of pod p failed: it is damaged";
        assert_eq!((report(&proof, &failed, 2).as_str(), &failed.time), (expected, &passed.time));
        assert_eq!(status(&failed, &[], &[first]), failed, "after the failed pod is deleted");
        let mended = status(&failed, &[], &[pod(2, "two", 1, "damaged"), pod(3, "one", 0, "")]);
        assert_eq!((mended.failure, mended.time), (None, Some(Time(at(3)))));
    }

    #[test]
    fn a_proof_that_stops_running_or_never_ran_becomes_too_old() {
        let never = ProofStatus { since: Some(Time(at(0))), ..ProofStatus::default() };
        let passed = status(&never, &[], &[pod(10, "one", 0, "")]);
        for (schedule, max_age, hours) in [
            ("0 3 * * *", None, 48),
            ("0 3 * * 0", None, 8 * 24),
            ("@monthly", None, 32 * 24),
            ("0 3 31 * *", None, 63 * 24),
            ("0 3 1 */3 *", None, 367 * 24),
            ("@monthly", Some("1d12h"), 36),
        ] {
            let (schedule, max_age) = (Some(schedule.into()), max_age.map(String::from));
            let proof = Proof { schedule, max_age, resources: None };
            for (status, hour, expected) in [
                (&never, hours, "Unknown NotYetProven"),
                (&never, hours + 1, "False ProofTooOld"),
                (&passed, hours + 10, "True Proven"),
                (&passed, hours + 11, "False ProofTooOld"),
            ] {
                assert!(report(&proof, status, hour).starts_with(expected), "{proof:?} {hour}");
            }
        }
        let vague = Proof { max_age: Some("a week".into()), ..Proof::default() };
        assert!(report(&vague, &passed, 10).starts_with("False InvalidSpec: proof.maxAge"));
    }
}
