//! Builds the Jobs that run `arangodump` and `arangorestore`. Both come from the image that the members run.

use std::sync::Arc;

use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use kube::ResourceExt;
use operator_core::backup::{self, Candidates, Recipe, Restore, Series};
use operator_core::build::{self, empty_dir, mount, secret_volume};
use operator_core::text;

use super::placement;
use crate::model::arangodb::spec::Placement;
use crate::model::arangodb::{ArangoDb, Role, Spec, bootstrap, restore};
use crate::model::{Inputs, Record};
use crate::names::arangodb::{
    BACKUP_FILE, DUMP_FOLDER, ENCRYPTION_FOLDER, ENCRYPTION_KEY, ENCRYPTION_VOLUME, JWT_FOLDER,
    JWT_VOLUME, LOADER, PORT, SCRATCH, TOKEN, UNPACK, key_copy_name,
};
use crate::names::{BACKUP_LOADED, Labels, OPERATOR, RESTORE_JOB};
use crate::resources::parts::{add_launcher, helper};

const EXTENSION: &str = "tgz";

/// The tools need no root, and the container that transfers backups refuses to run as root.
fn job_placement(spec: &Spec) -> Placement {
    let mut placement = placement::of_helper(spec);
    placement.security_context.take_if(|given| given.run_as_user == Some(0));
    placement
}

/// A Pod whose one container runs the operator's command `arangodb-NAME`, which runs `arangoNAME` against `host`.
fn tool_pod(
    spec: &Spec,
    record: &Record,
    name: &str,
    host: &str,
    options: &[String],
) -> Option<PodSpec> {
    let Spec { key, config, .. } = spec;
    let placement = job_placement(spec);
    let scheme = if config.ca_secret.is_some() { "ssl" } else { "tcp" };
    let mut command = vec![
        format!("/usr/bin/arango{name}"),
        format!("--server.endpoint={scheme}://{host}:{PORT}"),
        "--all-databases=true".into(),
        "--include-system-collections=true".into(),
    ];
    command.extend_from_slice(options);
    let mut args = vec![format!("arangodb-{name}")];
    let (scratch, folder) = SCRATCH[0];
    let (mut volumes, mut mounts) = (vec![empty_dir(scratch)], vec![mount(scratch, folder)]);
    let mut mount_key = |volume, folder, file| {
        volumes.push(secret_volume(volume, &key_copy_name(key), &[(file, file)]));
        mounts.push(mount(volume, folder));
        format!("{folder}/{file}")
    };
    command.push(match config.jwt_secret {
        Some(_) => {
            format!("--server.jwt-secret-keyfile={}", mount_key(JWT_VOLUME, JWT_FOLDER, TOKEN))
        }
        None => "--server.authentication=false".into(),
    });
    if config.encryption_secret.is_some() {
        args.push(format!(
            "--keyfile={}",
            mount_key(ENCRYPTION_VOLUME, ENCRYPTION_FOLDER, ENCRYPTION_KEY)
        ));
    }
    let image = record.current_image.as_ref()?.reference();
    let tool = Container {
        name: name.into(),
        volume_mounts: Some(mounts),
        ..placement::container(spec, &placement, image, command)
    };
    let mut pod = PodSpec {
        containers: vec![tool],
        volumes: Some(volumes),
        ..placement::pod_spec(spec, &placement)
    };
    add_launcher(&mut pod, &config.own_image, args);
    Some(pod)
}

pub fn recipe(inputs: &Inputs<'_, ArangoDb>) -> Option<Recipe> {
    let Inputs { spec, record, uid, .. } = *inputs;
    let (key, backup) = (&spec.key, spec.config.backup.clone()?);
    let host = format!("{}.{}.svc", key.name, key.namespace);
    let mut pod =
        tool_pod(spec, record, "dump", &host, &[format!("--output-directory={DUMP_FOLDER}")])?;
    pod.init_containers.get_or_insert_default().append(&mut pod.containers);
    let generation = &text::checksum(&record.cluster_id)[..6];
    Some(Recipe {
        name: format!("{}-dump", key.name),
        backup,
        series: Series::new(&key.name, uid, generation, EXTENSION),
        pod,
        labels: Labels::new(),
        suspended: record.cluster_id.is_none() || record.is_held() || restore::is_pending(record),
    })
}

/// The Job that `spec.restore` needs now: first one that only checks the file, and then one that loads it.
///
/// The file's name is stored between the two. So however often the loading is tried, it is of that one file.
pub fn restore_job(inputs: &Inputs<'_, ArangoDb>) -> Option<Job> {
    let Inputs { spec, record, view, restore_jobs, restore_pods, .. } = *inputs;
    if !restore::is_pending(record) || record.founding.contains_key(BACKUP_LOADED) {
        return None;
    }
    let config = &spec.config;
    let live =
        restore_jobs.iter().max_by_key(|job| restore::is_loader(job)).map(|job| (**job).clone());
    let has_succeeded = live.as_ref().and_then(backup::succeeded) == Some(true);
    let runs = |pod: &Arc<Pod>| {
        pod.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Running")
    };
    let wanted =
        config.restore.as_ref().filter(|wanted| restore::other_file(record, wanted).is_none());
    // A Job that is loading is never replaced, whatever the spec has come to say.
    let is_loading = live.as_ref().is_some_and(restore::is_loader)
        && (has_succeeded || restore_pods.iter().any(runs));
    let Some(wanted) = wanted.filter(|_| !is_loading) else { return live };
    let checked = restore::file(record);
    // Only its Pod can say which file a Job has checked. If that is gone, so is this Job, and the next one checks again.
    if checked.is_none() && has_succeeded && restore_pods.is_empty() {
        return None;
    }
    let resources = config.backup.as_ref().and_then(|backup| backup.resources.clone());
    let resources = resources
        .or_else(|| placement::resources(&config.group(config.data_role()).server.placement));
    let settings = text::checksum(&(wanted, checked, &resources, &config.encryption_secret));
    let name = format!("{}-r-{}", spec.key.name, &settings[..6]);
    // Every dbserver must be there to take its shards, and nobody may read them with root's empty password.
    let can_load = record.cluster_id.is_some()
        && record.members.iter().all(|member| view.is_healthy(&member.name))
        && !bootstrap::awaits_password(spec, record);
    if checked.is_some() && !can_load {
        return live.filter(|job| job.name_any() == name);
    }

    let mut args = vec!["arangodb-unpack".into()];
    args.extend(config.encryption_secret.as_ref().map(|_| "--has-key".into()));
    let unpack = helper(&config.own_image, UNPACK, args, Vec::new());
    let mut pod = if checked.is_some() {
        // The client Service selects no Pod yet, so the Job calls a server by its own name.
        let server =
            record.members.iter().find(|member| Role::of(&member.name).serves_clients())?;
        let options = [format!("--input-directory={DUMP_FOLDER}"), "--create-database=true".into()];
        let mut pod = tool_pod(spec, record, LOADER, &spec.host(&server.name), &options)?;
        pod.init_containers.get_or_insert_default().push(unpack);
        pod
    } else {
        PodSpec { containers: vec![unpack], ..placement::pod_spec(spec, &job_placement(spec)) }
    };
    let file = checked.unwrap_or(&wanted.file).clone();
    let from = Restore { file: file.clone(), target: wanted.target.clone() };
    backup::add_fetch(&mut pod, &config.own_image, &from, &Candidates::any(EXTENSION));
    for container in pod.init_containers.iter_mut().flatten().chain(&mut pod.containers) {
        container.resources.clone_from(&resources);
    }
    let labels = backup::job_labels(OPERATOR, &spec.key.name, RESTORE_JOB);
    let mut job = JobSpec { backoff_limit: Some(0), ..backup::job_spec(&labels, pod) };
    let annotations =
        job.template.metadata.get_or_insert_default().annotations.get_or_insert_default();
    annotations.insert(BACKUP_FILE.into(), file);
    Some(Job { metadata: build::metadata(name, labels), spec: Some(job), status: None })
}
