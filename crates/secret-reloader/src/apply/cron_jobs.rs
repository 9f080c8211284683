//! Starts one Job of a CronJob.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions};
use operator_core::{Context, Doing, Failure, Key, Severity, Subject};
use serde_json::json;

use super::jobs;
use crate::api::{Kind, reason};
use crate::plan::NewJob;
use crate::spec::Workload;

/// Gives the CronJob if that changed it. Every step can be repeated.
pub async fn start(
    cx: &Context,
    subject: &Subject<Workload>,
    mut cron_job: DynamicObject,
    new: &NewJob,
) -> Result<Option<DynamicObject>, Failure> {
    let Key { namespace, name } = subject.key();
    let mut template = cron_job.data["spec"]["jobTemplate"].take();
    let mut annotations = template["metadata"]["annotations"].take();
    annotations["cronjob.kubernetes.io/instantiate"] = "manual".into();
    let owner = json!({ "apiVersion": "batch/v1", "kind": "CronJob", "name": name, "uid": cron_job.uid(), "controller": true });
    let metadata = json!({
        "name": new.name,
        "namespace": namespace,
        "labels": template["metadata"]["labels"],
        "annotations": annotations,
        "ownerReferences": [owner],
    });
    let mut job = json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": metadata });
    job["spec"] = template["spec"].take();
    let job = jobs::parse(job.to_string().as_bytes())?;

    if !new.replaces.is_empty() {
        // No running Job is given up for one that would be refused.
        jobs::create(cx, &job, PostParams { dry_run: true, ..PostParams::default() }).await?;
    }
    let api = Kind::Job.api(cx, namespace);
    for run in &new.replaces {
        let preconditions =
            Some(Preconditions { uid: Some(run.uid.clone()), resource_version: None });
        match api
            .delete(&run.name, &DeleteParams { preconditions, ..DeleteParams::background() })
            .await
        {
            // It is gone, or another Job has its name.
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => continue,
            deleted => drop(deleted.doing(format!("delete Job {}", run.name))?),
        }
        let message =
            format!("Deleted the running Job {}, since concurrencyPolicy is Replace", run.name);
        subject.event(Severity::Normal, reason::JOB_REPLACED, &message).await;
    }
    jobs::create(cx, &job, PostParams::default()).await?;
    if !new.is_listed {
        return Ok(None);
    }

    let job = api.get_metadata_opt(&new.name).await.doing(format!("read Job {}", new.name))?;
    let is_owned = |owners: &[OwnerReference]| {
        owners.iter().any(|owner| Some(&owner.uid) == cron_job.metadata.uid.as_ref())
    };
    let Some(job) = job.filter(|job| is_owned(job.owner_references())) else { return Ok(None) };
    let listed = json!({ "apiVersion": "batch/v1", "kind": "Job", "namespace": namespace, "name": new.name, "uid": job.uid() });
    let patch = json!({
        "metadata": { "resourceVersion": cron_job.resource_version() },
        "status": { "active": [listed] },
    });
    let params = PatchParams { field_manager: Some(cx.name().into()), ..PatchParams::default() };
    let patched =
        Kind::CronJob.api(cx, namespace).patch_status(name, &params, &Patch::Merge(patch)).await;
    patched.map(Some).doing(format!("list Job {} in the status of CronJob {name}", new.name))
}
