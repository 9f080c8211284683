//! Reconciles a resource's CronJobs for backups and for their proofs, and creates a Job for each that the user requests.

use std::sync::Arc;

use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::api::core::v1::Pod;
use kube::{Resource, ResourceExt};

use super::proof::{self, PROOF, ProofRecipe};
use super::resources::{BACKUP, purpose_label, resource_label};
use super::schedule::{Schedule, job_name};
use super::{ProofStatus, Recipe, Status, results};
use crate::pods::{self, OwnImage};
use crate::{Cache, Context, Failure, Key, Kind, Owner, Queue};

/// The watches of the CronJobs, Jobs and pods that carry [`job_labels`](super::job_labels).
#[derive(Clone)]
pub struct Jobs {
    cx: Context,
    cron_jobs: Cache<CronJob>,
    jobs: Cache<Job>,
    pods: Cache<Pod>,
}

impl Jobs {
    /// Starts the watches. A change to a CronJob, Job or pod enqueues its resource in each of `queues`.
    pub fn watch(cx: &Context, queues: &[&Queue]) -> Self {
        fn start<K: Kind>(cx: &Context, queues: &[&Queue]) -> Cache<K> {
            let label = resource_label(cx.name());
            let watch =
                queues.iter().fold(cx.watch::<K>().ours().labels(&label), |watch, queue| {
                    let label = label.clone();
                    watch.wakes(queue, move |object| object.labels().get(&label).cloned())
                });
            watch.start()
        }
        let (cron_jobs, jobs, pods) = (start(cx, queues), start(cx, queues), start(cx, queues));
        Self { cx: cx.clone(), cron_jobs, jobs, pods }
    }

    fn select<K: Kind>(&self, cache: &Cache<K>, resource: &Key, purpose: &str) -> Vec<Arc<K>> {
        let labels = [resource_label, purpose_label].map(|label| label(self.cx.name()));
        cache.select(&resource.namespace, |object| {
            let [of, doing] = labels.each_ref().map(|label| object.labels().get(label));
            of == Some(&resource.name) && doing.is_some_and(|doing| doing == purpose)
        })
    }

    /// A resource's Jobs with this purpose: those that the operator made for it, and those that its CronJob started.
    ///
    /// The labels do not suffice, since a resource of another kind can have the same name.
    pub fn jobs(&self, owner: &Owner, resource: &Key, purpose: &str) -> Vec<Arc<Job>> {
        let mut cron_jobs = self.select(&self.cron_jobs, resource, purpose);
        cron_jobs.retain(|cron_job| owner.owns(&**cron_job));
        let mut jobs = self.select(&self.jobs, resource, purpose);
        jobs.retain(|job| {
            owner.owns(&**job) || cron_jobs.iter().any(|cron_job| is_child(&**job, &**cron_job))
        });
        jobs
    }

    /// The pods of the Jobs that [`jobs`](Self::jobs) returns.
    pub fn own_pods(&self, owner: &Owner, resource: &Key, purpose: &str) -> Vec<Arc<Pod>> {
        let jobs = self.jobs(owner, resource, purpose);
        let mut pods = self.pods(resource, purpose);
        pods.retain(|pod| jobs.iter().any(|job| is_child(&**pod, &**job)));
        pods
    }

    /// The pods with a resource's name and this purpose in their labels, whoever made their Jobs.
    pub fn pods(&self, resource: &Key, purpose: &str) -> Vec<Arc<Pod>> {
        self.select(&self.pods, resource, purpose)
    }

    /// Makes the CronJob and Jobs match `recipe`, which describes the resource's backups, or deletes them if there is
    /// no recipe. Returns the new backup status, given the `old` one.
    ///
    /// A `request` that differs from the last one starts a backup at once. Stored backups are never deleted
    /// here. A terminal failure to schedule is returned in the status and not as an error, so that it does
    /// not block the rest of the reconcile.
    pub async fn keep(
        &self,
        owner: &Owner,
        resource: &Key,
        recipe: Option<&Recipe>,
        request: Option<&str>,
        old: Option<&Status>,
    ) -> Result<Option<Status>, Failure> {
        let Some(recipe) = recipe else {
            self.remove(owner, resource, BACKUP).await?;
            return Ok(old.map(|old| Status { failure: None, ..old.clone() }));
        };
        let found = self.find(owner, resource, BACKUP);
        let mut old = old.cloned().unwrap_or_default();
        old.failure.take_if(|failure| failure.contains(UNSCHEDULED));
        let mut status = results::status(&old, &found.jobs, &found.pods);
        let wanted = recipe.schedule(self.cx.name(), &resource.name, &self.image());
        let refusal = self.sync(owner, &found, &wanted, request, &mut status.request).await?;
        status.failure = refusal.map(|why| format!("No backup {why}")).or(status.failure);
        Ok(Some(status))
    }

    /// As [`keep`](Self::keep), for the proofs of the backups.
    pub async fn keep_proofs(
        &self,
        owner: &Owner,
        resource: &Key,
        recipe: Option<&ProofRecipe>,
        request: Option<&str>,
        old: Option<&ProofStatus>,
    ) -> Result<Option<ProofStatus>, Failure> {
        let Some(recipe) = recipe else {
            return self.remove(owner, resource, PROOF).await.map(|()| None);
        };
        let found = self.find(owner, resource, PROOF);
        let mut old = old.cloned().unwrap_or_default();
        old.failure.take_if(|failure| failure.contains(UNSCHEDULED));
        let mut status = proof::status(&old, &found.jobs, &found.pods);
        status.since = found.cron_jobs.first().and_then(|cron_job| cron_job.creation_timestamp());
        let wanted = recipe.schedule(self.cx.name(), &resource.name, &self.image());
        let refusal = self.sync(owner, &found, &wanted, request, &mut status.request).await?;
        status.failure = refusal.map(|why| format!("No proof {why}")).or(status.failure);
        Ok(Some(status))
    }

    fn image(&self) -> OwnImage {
        OwnImage::of(self.cx.flags())
    }

    fn find(&self, owner: &Owner, resource: &Key, purpose: &str) -> Found {
        Found {
            resource: resource.clone(),
            cron_jobs: self.select(&self.cron_jobs, resource, purpose),
            jobs: self.jobs(owner, resource, purpose),
            pods: self.own_pods(owner, resource, purpose),
        }
    }

    /// Deletes the CronJob, and the Jobs that have ended.
    async fn remove(&self, owner: &Owner, resource: &Key, purpose: &str) -> Result<(), Failure> {
        owner.prune(&self.select(&self.cron_jobs, resource, purpose), |_| false).await?;
        owner.prune(&self.jobs(owner, resource, purpose), |job| !has_ended(job)).await.map(drop)
    }

    /// Applies the schedule, and deletes the Jobs that are no longer needed. `last` is the last request that got a
    /// Job. Returns why nothing can be scheduled, if that failure is terminal.
    async fn sync(
        &self,
        owner: &Owner,
        found: &Found,
        wanted: &Schedule,
        request: Option<&str>,
        last: &mut Option<String>,
    ) -> Result<Option<String>, Failure> {
        let refusal = match self.schedule(owner, found, wanted, request, last).await {
            Err(failure) if failure.is_terminal() => Some(format!("{UNSCHEDULED}: {failure}")),
            scheduled => scheduled.map(|()| None)?,
        };
        let last = last.as_ref().map(|request| job_name(&wanted.name, request));
        owner.prune(&found.jobs, |job| !has_ended(job) || Some(job.name_any()) == last).await?;
        // Delete a Job that was made from older settings and cannot start, for example because its volume or
        // Secret does not exist. It would block all later Jobs.
        let (annotation, settings) = &wanted.settings;
        for job in
            found.jobs.iter().filter(|job| job.annotations().get(annotation) != Some(settings))
        {
            let mut own = found.pods.iter().filter(|pod| is_child(&***pod, &**job));
            if own.any(|pod| pods::fault(pod).is_some()) {
                self.cx.delete(&**job).await?;
            }
        }
        Ok(refusal)
    }

    async fn schedule(
        &self,
        owner: &Owner,
        found: &Found,
        wanted: &Schedule,
        request: Option<&str>,
        last: &mut Option<String>,
    ) -> Result<(), Failure> {
        if self.image().name.is_empty() {
            return Err(Failure::terminal("NoImage", "The operator's --operator-image is not set"));
        }
        if let Some(cron_job) = wanted.cron_job() {
            let cached = self.cron_jobs.get(&found.resource.sibling(cron_job.name_any()));
            owner.apply(&cron_job, cached.as_deref()).await?;
        } else {
            owner.prune(&found.cron_jobs, |_| false).await?;
        }
        if let Some(request) = request.filter(|id| !wanted.suspended && last.as_deref() != Some(id))
        {
            match owner.create(wanted.job(job_name(&wanted.name, request))).await {
                Err(failure) if !failure.is_conflict() => return Err(failure),
                _ => *last = Some(request.into()),
            }
        }
        Ok(())
    }
}

/// A resource's cached objects that have one purpose.
struct Found {
    resource: Key,
    cron_jobs: Vec<Arc<CronJob>>,
    jobs: Vec<Arc<Job>>,
    pods: Vec<Arc<Pod>>,
}

const UNSCHEDULED: &str = "can be scheduled";

fn has_ended(job: &Job) -> bool {
    results::succeeded(job).is_some()
}

fn is_child(child: &impl Resource, parent: &impl Resource) -> bool {
    child.owner_references().iter().any(|owner| Some(&owner.uid) == parent.meta().uid.as_ref())
}
