//! Builds the pods, Jobs and CronJobs of backups and restores.

use std::collections::BTreeMap;

use k8s_openapi::api::batch::v1::{CronJob, Job, JobSpec};
use k8s_openapi::api::core::v1::{Container, PodSpec, PodTemplateSpec, SecurityContext, Volume};
use kube::api::ObjectMeta;

use super::schedule::{self, Schedule};
use super::{
    Backup, CA_FOLDER, Candidates, DEADLINE, FOLDER, Restore, Retention, Series, TARGET_FOLDER,
    Target,
};
use crate::pods::{self, OwnImage};
use crate::{MANAGED_BY, build, text};

pub(super) const BACKUP: &str = "backup";
pub(super) const PUBLISH: &str = "publish";
pub(super) const FETCH: &str = "fetch";
pub(super) const LIST: &str = "list-backups";

/// Everything that goes into one resource's backup Jobs.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    /// The CronJob's name. A name that is too long is cut, and ends in a checksum.
    pub name: String,
    /// The user's settings.
    pub backup: Backup,
    /// How the backups are named.
    pub series: Series,
    /// The part of the pod that the operator supplies: init containers that write [`FILE`](super::FILE) and
    /// fail unless it is valid, their volumes, the pod's security context and its scheduling.
    pub pod: PodSpec,
    /// Further labels, none of which may make a Service select the pod.
    pub labels: BTreeMap<String, String>,
    /// Set while the database has nothing to back up yet. Scheduled and requested backups then wait.
    pub suspended: bool,
}

pub(super) fn resource_label(operator: &str) -> String {
    format!("{operator}.deckhand/job-of")
}

pub(super) fn purpose_label(operator: &str) -> String {
    format!("{operator}.deckhand/job")
}

/// The labels by which [`Jobs`](super::Jobs) finds a resource's Jobs and their pods.
///
/// `purpose` is `backup` for the Jobs that `Jobs` creates itself.
pub fn job_labels(operator: &str, resource: &str, purpose: &str) -> BTreeMap<String, String> {
    let labels = [
        (MANAGED_BY.to_owned(), operator),
        (resource_label(operator), resource),
        (purpose_label(operator), purpose),
    ];
    labels.map(|(label, value)| (label, value.to_owned())).into()
}

/// The spec of a Job that runs `pod`, with service mesh sidecars turned off.
pub fn job_spec(labels: &BTreeMap<String, String>, mut pod: PodSpec) -> JobSpec {
    let mut metadata = ObjectMeta { labels: Some(labels.clone()), ..ObjectMeta::default() };
    pods::keep_out_of_meshes(&mut metadata);
    pod.restart_policy.get_or_insert_with(|| "Never".into());
    pod.enable_service_links = Some(false);
    JobSpec {
        template: PodTemplateSpec { metadata: Some(metadata), spec: Some(pod) },
        ..JobSpec::default()
    }
}

/// Adds a first init container, which downloads the backup to [`FILE`](super::FILE). `candidates` matter
/// only for `file: latest`.
pub fn add_fetch(pod: &mut PodSpec, image: &OwnImage, restore: &Restore, candidates: &Candidates) {
    let mut options = vec![format!("--file={}", restore.file)];
    options.extend(candidates.options().filter(|_| restore.is_latest()));
    let fetch = transfer(pod, image, &restore.target, FETCH, &options);
    pod.init_containers.get_or_insert_default().insert(0, fetch);
}

/// The option that names the volume or bucket. It is the second argument of the container that transfers backups.
pub(super) fn target_option(target: &Target) -> String {
    format!("--target={}", text::without_nulls(serde_json::json!(target)))
}

/// Escapes `$`. The kubelet expands `$(NAME)` in arguments, and the variables hold the S3 credentials.
pub(super) fn argument(text: &str) -> String {
    text.replace('$', "$$")
}

/// Adds the shared folder and the target's volumes to `pod`, and returns the container that uploads,
/// downloads or lists backups.
pub(super) fn transfer(
    pod: &mut PodSpec,
    image: &OwnImage,
    target: &Target,
    command: &str,
    options: &[String],
) -> Container {
    let (mut volumes, mut mounts) = (Vec::new(), Vec::new());
    let mut mount = |path: &str, volume: Volume| {
        mounts.push(build::mount(&volume.name, path));
        volumes.push(volume);
    };
    mount(FOLDER, build::empty_dir("backup"));
    for container in pod.init_containers.iter_mut().flatten().chain(&mut pod.containers) {
        container.volume_mounts.get_or_insert_default().push(build::mount("backup", FOLDER));
        container.termination_message_policy = Some("FallbackToLogsOnError".into());
    }
    let s3 = target.s3.clone().unwrap_or_default();
    if let Some(claim_name) = target.claim_name.clone() {
        mount(TARGET_FOLDER, build::claim_volume("target", claim_name, command != PUBLISH));
    }
    if let Some(name) = s3.ca_secret_name {
        let mut volume = build::secret_volume("target-ca", &name, &[("ca.crt", "ca.crt")]);
        // With an optional Secret the container starts, and can report that the Secret is missing. A
        // failed mount would show only in Events.
        volume.secret.get_or_insert_default().optional = Some(true);
        mount(CA_FOLDER, volume);
    }
    pod.volumes.get_or_insert_default().extend(volumes);
    pod.service_account_name = s3.service_account_name.or(pod.service_account_name.take());
    // The API server copies between `serviceAccountName` and the deprecated `serviceAccount`. Set both, or a
    // name that the user removed would come back from the deprecated field.
    pod.service_account.clone_from(&pod.service_account_name);
    // The pod needs no API token. Workload identity mounts a token of its own.
    pod.automount_service_account_token.get_or_insert(false);
    image.add_pull_secrets(&mut pod.image_pull_secrets);

    let keys = [
        ("AWS_ACCESS_KEY_ID", false),
        ("AWS_SECRET_ACCESS_KEY", false),
        ("AWS_SESSION_TOKEN", true),
    ];
    let variables = |secret: String| {
        keys.map(|(key, optional)| pods::secret_variable(key, &secret, key, optional)).into()
    };
    let target = target_option(target);
    let arguments = [command, &target].into_iter().chain(options.iter().map(String::as_str));
    Container {
        args: Some(arguments.map(argument).collect()),
        env: s3.credentials_secret_name.map(variables),

        security_context: Some(SecurityContext {
            run_as_non_root: Some(true),
            ..pods::restricted_container()
        }),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..image.container(command, mounts)
    }
}

impl Recipe {
    pub(super) fn schedule(&self, operator: &str, resource: &str, image: &OwnImage) -> Schedule {
        let mut labels = self.labels.clone();
        labels.extend(job_labels(operator, resource, BACKUP));
        let mut options = vec![
            format!("--stem={}", self.series.stem),
            format!("--extension={}", self.series.extension),
        ];
        options.extend(Retention::of(&self.backup).options());
        let mut pod = self.pod.clone();
        let publish = transfer(&mut pod, image, &self.backup.target, PUBLISH, &options);
        pod.containers.push(publish);
        for container in pod.init_containers.iter_mut().flatten().chain(&mut pod.containers) {
            container.resources = self.backup.resources.clone().or(container.resources.take());
        }
        Schedule {
            name: self.name.clone(),
            times: self.backup.schedule.clone(),
            suspended: self.suspended,
            settings: schedule::settings(operator, &(&self.backup, &self.pod)),
            job: JobSpec {
                backoff_limit: Some(2),
                active_deadline_seconds: Some(DEADLINE),
                ..job_spec(&labels, pod)
            },
            labels,
        }
    }

    /// The CronJob that takes the scheduled backups, or `None` if there is no schedule.
    pub fn cron_job(&self, operator: &str, resource: &str, image: &OwnImage) -> Option<CronJob> {
        self.schedule(operator, resource, image).cron_job()
    }

    /// The name of the Job for a requested backup.
    pub fn job_name(&self, request: &str) -> String {
        schedule::job_name(&self.name, request)
    }

    /// A Job that takes one backup at once.
    pub fn job(&self, operator: &str, resource: &str, image: &OwnImage, name: String) -> Job {
        self.schedule(operator, resource, image).job(name)
    }
}

#[cfg(test)]
mod tests {
    use super::super::S3;
    use super::*;

    fn recipe(name: &str, prefix: &str) -> Recipe {
        let s3 = S3 { bucket: "b".into(), prefix: Some(prefix.into()), ..S3::default() };
        let target = Target { claim_name: None, s3: Some(s3) };
        Recipe {
            name: name.into(),
            backup: Backup { target, ..Backup::default() },
            series: Series::new("db", "uid", "1", "rdb"),
            pod: PodSpec::default(),
            labels: BTreeMap::new(),
            suspended: false,
        }
    }

    #[test]
    fn long_names_stay_legal_and_distinct() {
        let names = ["a", "b"].map(|end| format!("{}{end}", "x".repeat(60)));
        let [first, second] = names.each_ref().map(|name| schedule::short_name(name));
        assert_ne!(first, second);
        assert_eq!((first.len(), recipe(&names[0], "").job_name("now").len()), (52, 62));
    }

    #[test]
    fn a_prefix_cannot_name_a_variable() {
        let job = recipe("db", "$(AWS_SECRET_ACCESS_KEY)");
        let job = serde_json::json!(job.job("operator", "db", &OwnImage::default(), "db".into()));
        assert_eq!(
            job["spec"]["template"]["spec"]["containers"][0]["args"][1],
            r#"--target={"s3":{"bucket":"b","prefix":"$$(AWS_SECRET_ACCESS_KEY)"}}"#
        );
    }
}
