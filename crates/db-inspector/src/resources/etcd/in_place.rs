//! Builds the two Jobs of a restore in place: one checks the file, and one saves the data that it replaces.

use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::PodSpec;
use operator_core::backup::{self, Backup, Candidates, Recipe, Restore, RestoreStage, Series};
use operator_core::build::{self, empty_dir};

use super::backups::{EXTENSION, recipe_from, unpacking};
use super::base::helper_pod_spec;
use crate::model::etcd::{Etcd, Spec};
use crate::model::{InPlace, Inputs, Member};
use crate::names::etcd::DATA_VOLUME;
use crate::names::{OPERATOR, RESTORE_JOB};

/// The Job that the restore's present stage needs, if any.
pub fn job(inputs: &Inputs<'_, Etcd>) -> Option<Job> {
    let Inputs { spec, record, view, uid, .. } = *inputs;
    let restore = record.restore.as_ref()?;
    let member = record.members.iter().max_by_key(|member| view.is_healthy(&member.name))?;
    let mut job = match restore.stage {
        RestoreStage::Checking => checker(spec, restore, member, uid)?,
        RestoreStage::Saving if restore.revision.is_some() => {
            // The Job calls a member by name, since early releases of etcd are not ready while writes are stopped.
            let recipe = recipe_from(&spec.client_url(&member.name), spec, record, uid)?;
            let recipe = Recipe {
                // Retention removes files only within a series, and this one has no other Job.
                series: Series::new(
                    &spec.key.name,
                    uid,
                    &format!("before{}", restore.token),
                    EXTENSION,
                ),
                backup: Backup { keep: Some(u32::from(u8::MAX)), ..recipe.backup.clone() },
                ..recipe
            };
            recipe.job(OPERATOR, &spec.key.name, &spec.config.own_image, String::new())
        }
        _ => return None,
    };
    // With the labels of a backup, the Job would be taken for a scheduled one, and be deleted when it ends.
    let labels = backup::job_labels(OPERATOR, &spec.key.name, RESTORE_JOB);
    job.spec
        .as_mut()?
        .template
        .metadata
        .get_or_insert_default()
        .labels
        .get_or_insert_default()
        .extend(labels.clone());
    job.metadata = build::metadata(restore.job_name(&spec.key.name), labels);
    Some(job)
}

/// A Job that does all that the new first member will do with the file, in a folder that is thrown away.
fn checker(spec: &Spec, restore: &InPlace, member: &Member, uid: &str) -> Option<Job> {
    let config = &spec.config;
    let [check, unpack, install] = unpacking(spec, member, None);
    let mut pod = PodSpec {
        init_containers: Some(vec![check, unpack]),
        volumes: Some(vec![empty_dir(DATA_VOLUME)]),
        ..helper_pod_spec(&config.pod, vec![install])
    };
    let from =
        Restore { file: restore.file.clone(), target: config.backup.as_ref()?.target.clone() };
    backup::add_fetch(
        &mut pod,
        &config.own_image,
        &from,
        &Candidates::own(&spec.key.name, uid, EXTENSION),
    );
    let job = JobSpec { backoff_limit: Some(0), ..backup::job_spec(&Default::default(), pod) };
    Some(Job { spec: Some(job), ..Job::default() })
}
