//! The Jobs of each CronJob that have not finished, whoever started them.

use kube::ResourceExt;
use kube::api::DynamicObject;
use operator_core::{Cache, Context, Key};

use crate::api::{ITEM_BYTES, Id, Kind};
use crate::controller::{Queues, scoped};
use crate::settings::Settings;
use crate::spec::{Concurrency, Run, Workload};

pub struct Runs(Cache<Owned>);

struct Owned {
    run: Run,
    cron_job: String,
    cron_job_uid: String,
}

impl Runs {
    /// A Job that ends wakes its CronJob.
    pub fn start(cx: &Context, settings: &Settings, queues: &Queues) -> Self {
        let queues = queues.clone();
        let wake = move |key: &Key, old: Option<&Owned>, new: Option<&Owned>| {
            if let (Some(ended), None) = (old, new) {
                queues.wake(&Id { kind: Kind::CronJob, key: key.sibling(&ended.cron_job) });
            }
        };
        let watch = scoped(cx.watch_dynamic(Kind::Job.resource()), settings);
        let bytes = |job: &Owned| 4 * ITEM_BYTES + job.cron_job.len() + job.cron_job_uid.len();
        Self(watch.project(|job| unfinished(&job)).weighed(bytes).on_change(wake).start())
    }

    /// Nothing for a workload whose Jobs may overlap.
    ///
    /// The status alone would miss a Job that was started by hand, and the watch alone a very new one.
    pub fn of(&self, workload: &Workload) -> Vec<Run> {
        let schedule = workload.schedule.as_ref();
        let Some(schedule) = schedule.filter(|schedule| schedule.concurrency != Concurrency::Allow)
        else {
            return Vec::new();
        };
        let owned =
            self.0.select(&workload.id.key.namespace, |job| job.cron_job_uid == workload.uid);
        let mut runs: Vec<_> =
            owned.iter().map(|job| &job.run).chain(&schedule.active).cloned().collect();
        runs.sort();
        runs.dedup();
        runs
    }
}

fn unfinished(job: &DynamicObject) -> Option<Owned> {
    let owner = job.owner_references().iter().find(|owner| owner.controller == Some(true))?;
    let mut conditions = job.data["status"]["conditions"].as_array().into_iter().flatten();
    let finished = conditions.any(|condition| {
        matches!(condition["type"].as_str(), Some("Complete" | "Failed"))
            && condition["status"] == "True"
    });
    // Kubernetes does not check the length of what an owner reference says.
    let plausible = owner.kind == "CronJob" && owner.name.len() + owner.uid.len() < 256;
    (plausible && !finished).then(|| Owned {
        run: Run { name: job.name_any(), uid: job.uid().unwrap_or_default() },
        cron_job: owner.name.clone(),
        cron_job_uid: owner.uid.clone(),
    })
}
