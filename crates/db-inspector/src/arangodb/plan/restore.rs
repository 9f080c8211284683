//! Follows the Jobs that check and load `spec.restore` into a new deployment, and decides when clients may come.
//!
//! `model/arangodb/restore.rs` lists the stages, and `resources/arangodb/backups.rs` says when each Job is made.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use operator_core::Failure;
use operator_core::backup::{self, Chosen};

use crate::members::plan::rules::RoutineTasks;
use crate::model::Inputs;
use crate::model::arangodb::restore::{self, BEGUN, FAILED, FILE, OPENED};
use crate::model::arangodb::{ArangoDb, Call, bootstrap};
use crate::names::BACKUP_LOADED;
use crate::names::arangodb::{BACKUP_FILE, ROOT_PASSWORD_SET, UNPACK};

const START_ANEW: &str = "or delete this resource with its volumes, and start again";

pub fn advance(inputs: &Inputs<'_, ArangoDb>, tasks: &mut RoutineTasks<Call>) {
    let Inputs { spec, record, restore_jobs, restore_pods, .. } = *inputs;
    let mut reach = |stage: &str, value: String| drop(tasks.founding.insert(stage.into(), value));
    // No client has been let in before the members have formed a database.
    if record.cluster_id.is_none() && spec.config.restore.is_some() {
        reach(BEGUN, "true".into());
    }
    if !restore::is_pending(record) {
        return;
    }
    tasks.waiting.push("the dump in spec.restore has yet to be loaded".into());
    if record.founding.contains_key(BACKUP_LOADED) {
        if !bootstrap::awaits_password(spec, record) {
            reach(OPENED, "true".into());
        }
        return;
    }
    if let Some(file) = restore_pods.iter().find_map(|pod| unpacked_file(pod)) {
        reach(FILE, file);
    }
    if restore_jobs
        .iter()
        .any(|job| restore::is_loader(job) && backup::succeeded(job) == Some(true))
    {
        reach(BACKUP_LOADED, "true".into());
        // The dump has replaced the users, so root's password is checked anew.
        tasks.marks.remove(ROOT_PASSWORD_SET);
        return;
    }
    let failed = restore_jobs.iter().find(|job| backup::succeeded(job) == Some(false));
    let complaint = restore_pods.iter().find_map(|pod| backup::complaint(pod));
    let fault = match (&spec.config.restore, failed) {
        (None, _) => Some(format!(
            "spec.restore was removed before the dump was loaded. Put it back, {START_ANEW}"
        )),
        (Some(wanted), _) if let Some(file) = restore::other_file(record, wanted) => Some(format!(
            "A part of {file} may have been loaded. Name that file again, {START_ANEW}"
        )),
        (_, Some(job)) => Some(format!(
            "spec.restore cannot be loaded: {}. Mend the spec, or delete Job {} to try again",
            complaint.as_deref().unwrap_or("its Pod is gone"),
            job.name_any()
        )),
        _ => complaint.map(|why| format!("spec.restore cannot be loaded: {why}")),
    };
    tasks.blocked.extend(fault.map(|message| Failure::terminal(FAILED, message)));
}

/// The backup that this Pod has found whole, if all that it had to do was check one.
fn unpacked_file(pod: &Pod) -> Option<String> {
    let mut containers = pod.status.as_ref()?.container_statuses.iter().flatten();
    let state = containers.find(|container| container.name == UNPACK)?.state.as_ref()?;
    state.terminated.as_ref().filter(|ended| ended.exit_code == 0)?;
    Chosen::of(pod)
        .map(|chosen| chosen.file)
        .or_else(|| pod.annotations().get(BACKUP_FILE).cloned())
}
