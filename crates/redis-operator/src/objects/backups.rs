//! Backups, and the Job that serves one to a new group.

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use operator_core::backup::{self, Recipe};
use operator_core::conditions::Conditions;
use operator_core::{Failure, Owner, Subject};

use super::{Objects, Observed};
use crate::api::{Redis, Topology};
use crate::config::Stored;
use crate::controller::topology;
use crate::names;
use crate::resources::jobs;
use crate::tls::Tls;

const RESTORED: &str = "Restored";

pub struct Plan {
    recipe: Option<Recipe>,
    restore: Option<Job>,
    /// Why the backup to start from cannot be served.
    pub problem: Option<Failure>,
}

pub fn plan(redis: &Redis, observed: &Observed, config: &Stored, tls: Option<&Tls>) -> Plan {
    let unserved = topology(redis).map_or(!observed.had_master, Topology::is_restoring);
    let restore = redis.spec.restore.as_ref().filter(|_| unserved);
    let mut sources = observed.sources.iter().filter(|it| it.metadata.deletion_timestamp.is_none());
    let complaint = restore.and_then(|_| sources.find_map(|pod| backup::complaint(pod)));
    Plan {
        recipe: redis.spec.backup.as_ref().map(|backup| jobs::backup(redis, backup, tls)),
        restore: restore.map(|restore| jobs::restore(redis, restore, config, &observed.own_image)),
        problem: complaint.map(|why| {
            Failure::transient("RestoreFailed", format!("spec.restore cannot be loaded: {why}"))
        }),
    }
}

pub async fn keep(objects: &Objects, subject: &Subject<Redis>, plan: &Plan) -> Result<(), Failure> {
    let (world, redis, key) = (&objects.world, subject.get(), subject.key());
    let owner = Owner::new(&world.cx, &*redis);
    // A Job cannot be changed, and its name follows from its settings.
    let (live, wanted) = (world.jobs.jobs(key, names::RESTORE), plan.restore.as_ref());
    let is_wanted = |job: &Job| wanted.is_some_and(|wanted| wanted.name_any() == job.name_any());
    owner.prune(&live, is_wanted).await?;
    if let Some(job) = wanted.filter(|_| !live.iter().any(|job| is_wanted(job))) {
        owner.create(job.clone()).await?;
    }

    let old = redis.status.as_ref().and_then(|status| status.last_backup.as_ref());
    let request = redis.annotations().get(names::BACKUP).map(String::as_str);
    let new = world.jobs.keep(&owner, key, plan.recipe.as_ref(), request, old).await?;
    objects.metrics.observe_backups(key, new.as_ref().filter(|_| plan.recipe.is_some()));
    let (old, now) = (old.cloned().unwrap_or_default(), new.clone().unwrap_or_default());
    let unplaced = request.filter(|it| plan.recipe.is_none() && now.request.as_deref() != Some(it));
    let unplaced = unplaced.map(|_| format!("{} is set, but spec.backup is not", names::BACKUP));
    let written = subject.write_status(|status| {
        let restored = status.topology.as_ref().map(|record| record.restored);
        let mut conditions =
            Conditions::new(&mut status.conditions, redis.metadata.generation, Timestamp::now());
        backup::set_condition(&mut conditions, now.failure.as_ref().or(unplaced.as_ref()));
        match redis.spec.restore.as_ref().map(|_| restoration(plan, restored)) {
            Some((done, reason, message)) => conditions.set(RESTORED, done, reason, message),
            None => conditions.remove(RESTORED),
        }
        status.last_backup = new;
    });
    written.await?;
    backup::announce(subject, old, now).await;
    Ok(())
}

fn restoration(plan: &Plan, restored: Option<bool>) -> (bool, &'static str, &'static str) {
    match restored {
        _ if plan.restore.is_some() => (false, "Restoring", "The backup is being loaded"),
        Some(true) => {
            (true, RESTORED, "The group started from a backup. spec.restore has no further effect")
        }
        _ => (
            false,
            "NotNew",
            "spec.restore is ignored, because the group has held data. Restore under a new name",
        ),
    }
}
