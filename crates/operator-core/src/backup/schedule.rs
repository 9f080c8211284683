//! Builds a CronJob and the Jobs that users request beside it. Backups and their proofs each have one.

use std::collections::BTreeMap;

use k8s_openapi::api::batch::v1::{CronJob, CronJobSpec, Job, JobSpec, JobTemplateSpec};
use kube::api::ObjectMeta;

use crate::{build, pods, text};

/// The longest name of a CronJob. Kubernetes adds eleven characters to name its Jobs, whose limit is 63.
const LONGEST_NAME: usize = 52;

/// The Jobs of one resource and one purpose, and when they run.
pub(super) struct Schedule {
    pub name: String,
    /// The CronJob's schedule. Without one, Jobs run only on request.
    pub times: Option<String>,
    pub suspended: bool,
    pub labels: BTreeMap<String, String>,
    /// The name and the value of an annotation with a checksum of the settings. By it a stuck Job is recognised as
    /// made from older ones.
    pub settings: (String, String),
    pub job: JobSpec,
}

pub(super) fn settings(operator: &str, settings: &impl serde::Serialize) -> (String, String) {
    (format!("{operator}.deckhand/settings"), text::revision(settings))
}

/// Cuts a name that is too long for a CronJob, and ends it in a checksum.
pub(super) fn short_name(name: &str) -> String {
    if name.len() <= LONGEST_NAME {
        return name.into();
    }
    let start = &name[..name.floor_char_boundary(LONGEST_NAME - 9)];
    format!("{}-{:.8}", start.trim_end_matches(['-', '.']), text::checksum(&name))
}

/// The name of a requested Job. It depends only on the request, so an operator that restarts halfway does not
/// create a second Job.
pub(super) fn job_name(name: &str, request: &str) -> String {
    format!("{}-r{:.8}", short_name(name), text::checksum(&request))
}

impl Schedule {
    fn metadata(&self, name: Option<String>) -> ObjectMeta {
        let no_reload = (pods::NO_RELOAD.0.into(), pods::NO_RELOAD.1.into());
        let annotations = [self.settings.clone(), no_reload].into();
        ObjectMeta { name, ..build::unnamed(self.labels.clone(), annotations) }
    }

    pub fn cron_job(&self) -> Option<CronJob> {
        Some(CronJob {
            metadata: self.metadata(Some(short_name(&self.name))),
            spec: Some(CronJobSpec {
                schedule: self.times.clone()?,
                time_zone: Some("Etc/UTC".into()),
                suspend: Some(self.suspended),
                concurrency_policy: Some("Forbid".into()),
                successful_jobs_history_limit: Some(1),
                failed_jobs_history_limit: Some(1),
                job_template: JobTemplateSpec {
                    metadata: Some(self.metadata(None)),
                    spec: Some(self.job.clone()),
                },
                ..CronJobSpec::default()
            }),
            status: None,
        })
    }

    pub fn job(&self, name: String) -> Job {
        Job { metadata: self.metadata(Some(name)), spec: Some(self.job.clone()), status: None }
    }
}
