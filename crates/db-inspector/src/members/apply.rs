//! Performs what the planner decided. It first stores the record (the operator's state, in the resource's status), and
//! then runs the steps: single writes to Kubernetes or the database.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Pod, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::{Resource, ResourceExt};
use operator_core::monitoring::{self, Monitored};
use operator_core::pki::{self, Authority, KeyType, PrivateKey};
use operator_core::{
    Cache, Doing, Failure, Kind, Outcome, Owner, Subject, backup, build, text, volumes,
};
use serde::Serialize;
use serde_json::json;

use crate::client::{Answer, Execute, Inspect};
use crate::context::{Caches, Context};
use crate::frontend::{FrontEnd, stored_record};
use crate::members::observe::ask_database;
use crate::members::observed::Observed;
use crate::members::plan::marks::may_delete_volume;
use crate::members::plan::rules::Rules;
use crate::members::plan::steps::{Plan, RECHECK_SOON, SHORT_GRACE, Step, waiting};
use crate::model::{Generate, Inherited, SecretWrite, running_pods};
use crate::names::arangodb::{AUTHORITY, AUTHORITY_KEY, KEYFILE};
use crate::names::{BACKUP, FINALIZER, IN_SYNC, MONITOR};
use crate::resources::Shared;

pub async fn apply<E: FrontEnd + Inspect + Rules + Execute>(
    context: &Context<E>,
    subject: &Subject<E::Resource>,
    observed: &Observed<E>,
    plan: &Plan<E::Call>,
) -> Result<Outcome, Failure> {
    let planned_on = subject.get().resource_version();
    if plan.finalizer == Some(true) {
        subject.add_finalizer(FINALIZER).await?;
    }
    // The status write fails if the resource has changed. With no status to write, the resource is read again instead.
    // So neither a stale cache nor a second leader gets to run a step.
    if let Some(record) = &plan.record {
        subject.write_status(|status| E::store(status, record.clone())).await?;
    }
    if !plan.steps.is_empty()
        && subject.get().resource_version() == planned_on
        && subject.refresh().await?.resource_version() != planned_on
    {
        return Err(Failure::conflict(format!("{} has changed", subject.key())));
    }

    let owner = Owner::new(&context.cx, &*subject.get());
    let writer = Writer { context, subject, observed, owner };
    // Failures are collected, because one write that fails must not keep a Pod from being healed.
    let mut failures = Vec::new();
    if let Some(Shared { policy, .. }) = &plan.shared {
        match writer.sync(&context.caches.policies, policy.as_slice()).await {
            Err(failure) if plan.requires_policy => return Err(failure),
            synced => failures.extend(synced.err()),
        }
    }
    let mut not_yet = None;
    for step in &plan.steps {
        match writer.perform(step).await {
            Ok(Answer::Accepted) => {}
            Ok(Answer::NotYet(why)) => not_yet = Some(why),
            Err(failure) => failures.push(failure),
        }
    }
    if let Some(shared) = &plan.shared {
        let services = writer.sync(&context.caches.services, &shared.services).await;
        let budgets = writer.sync(&context.caches.budgets, &shared.budgets).await;
        let monitor = writer.sync_monitor(shared).await;
        let backups = writer.sync_backups(shared).await;
        failures.extend(writer.sync_restore_job(shared).await.err());
        failures.extend(services.and(budgets).and(monitor).and(backups).err());
    }
    for (severity, reason, message) in &plan.events {
        subject.event(*severity, reason, message).await;
    }
    if let Some(failure) = failures.into_iter().min_by_key(Failure::is_conflict) {
        return Err(failure);
    }
    if plan.finalizer == Some(false) {
        subject.remove_finalizer(FINALIZER).await?;
    }
    plan.outcome.clone().map(|outcome| match not_yet {
        Some(why) => {
            let message = format!("{} waits: {why}", outcome.message());
            waiting(outcome.reason(), message, RECHECK_SOON * 4)
        }
        None => outcome,
    })
}

struct Writer<'a, E: FrontEnd> {
    context: &'a Context<E>,
    subject: &'a Subject<E::Resource>,
    observed: &'a Observed<E>,
    owner: Owner,
}

impl<E: FrontEnd + Inspect + Rules + Execute> Writer<'_, E> {
    async fn perform(&self, step: &Step<E::Call>) -> Result<Answer, Failure> {
        let Context { cx, caches: Caches { pods, claims, .. }, .. } = self.context;
        let with_grace = |seconds| DeleteParams::background().grace_period(seconds);
        tracing::debug!("About to {step}");
        match step {
            Step::CreateClaim(claim) => drop(self.owner.lasting().create(*claim.clone()).await?),
            Step::CreatePod(pod) => drop(self.owner.create(*pod.clone()).await?),
            Step::CreateLastingPod(pod) => drop(self.owner.lasting().create(*pod.clone()).await?),
            Step::PatchClaim(claim, patch) => cx.merge_into(claims, claim, patch.clone()).await?,
            Step::PatchPod(pod, patch) => cx.merge_into(pods, pod, patch.clone()).await?,
            Step::Adopt(object, patch) => self.adopt(object, patch.clone()).await?,
            Step::RemoveFinalizer(name) => self.subject.remove_finalizer(name).await?,
            Step::GrowClaim(claim, size) => volumes::grow(cx, claim, size).await?,
            Step::DeletePod(pod) => drop(cx.delete(&**pod).await?),
            Step::ForcePod(pod) => drop(cx.delete_with(&**pod, with_grace(0)).await?),
            Step::AbortPod(pod) => drop(cx.delete_with(&**pod, with_grace(SHORT_GRACE)).await?),
            Step::SetGate(pod, is_open) => self.set_gate(pod, *is_open).await?,
            Step::WriteSecret(write) => self.write_secret(write).await?,
            Step::DeleteSecret(secret) => drop(cx.delete(&**secret).await?),
            Step::RoutineCall(call) => drop(E::call(&self.observed.view, call).await?),
            Step::DiscardClaim(claim) => drop(cx.delete(&**claim).await?),
            Step::DeleteClaim { claim, member } => {
                if let Err(why) = self.confirm_volume_is_unused(member).await {
                    return Ok(Answer::NotYet(why));
                }
                cx.delete(&**claim).await?;
            }
            Step::Call(call) => return E::call(&self.observed.view, call).await,
        }
        Ok(Answer::Accepted)
    }

    async fn adopt(&self, object: &Inherited, patch: serde_json::Value) -> Result<(), Failure> {
        let Context { cx, caches, .. } = self.context;
        let key = self.subject.key().sibling(object.name());
        match object {
            Inherited::Service(service) => cx.merge_into(&caches.services, service, patch).await,
            Inherited::Budget(budget) => cx.merge_into(&caches.budgets, budget, patch).await,
            Inherited::Monitor(_) => {
                cx.merge::<monitoring::ServiceMonitor>(&key, patch).await.map(drop)
            }
            Inherited::Secret(_) => {
                cx.merge(&key, patch).await.map(|written| caches.secrets.wrote(written))
            }
        }
    }

    async fn set_gate(&self, pod: &Pod, is_open: bool) -> Result<(), Failure> {
        let condition = json!({
            "type": IN_SYNC,
            "status": if is_open { "True" } else { "False" },
            "lastTransitionTime": Time(Timestamp::now()),
        });
        let patch =
            json!({ "metadata": { "uid": pod.uid() }, "status": { "conditions": [condition] } });
        let api = self.context.cx.api::<Pod>(&self.subject.key().namespace);
        let name = pod.name_any();
        let written =
            api.patch_status(&name, &PatchParams::default(), &Patch::Strategic(patch)).await;
        written.doing(format!("set the readiness gate of Pod {name}")).map(drop)
    }

    async fn write_secret(&self, write: &SecretWrite) -> Result<(), Failure> {
        let name = write.name.clone();
        let data = Some(secret_contents(write).map_err(|why| {
            Failure::terminal("SecretUnusable", format!("Cannot make Secret {name}: {why}"))
        })?);
        let key = self.subject.key();
        let written = if let Some(old) = &write.replaces {
            let metadata = json!({ "resourceVersion": old.resource_version() });
            let entries = data.iter().flatten();
            let data =
                entries.map(|(key, value)| (key, Some(value).filter(|value| !value.0.is_empty())));
            let patch = json!({ "metadata": metadata, "data": BTreeMap::from_iter(data) });
            self.context.cx.merge(&key.sibling(name), patch).await?
        } else {
            let metadata = build::metadata(name, E::labels(key));
            let owner = if write.lasting { self.owner.lasting() } else { self.owner.clone() };
            owner.create(Secret { metadata, data, ..Secret::default() }).await?
        };
        self.context.caches.secrets.wrote(written);
        Ok(())
    }

    /// Asks the database again just before a volume is deleted, because its state may have changed since the plan was made.
    async fn confirm_volume_is_unused(&self, member: &str) -> Result<(), String> {
        let spec = self.observed.desired.spec.as_ref().ok_or("the spec is refused")?;
        let record = stored_record::<E>(&self.subject.get());
        let pods = running_pods::<E>(&spec.key, &record, &self.observed.pods);
        let view = ask_database(self.context, spec, &record, &pods).await;
        may_delete_volume::<E>(&record, &view, member)
    }

    /// A cluster may lack the ServiceMonitor kind, so it is not watched. `status.marks` names the one that may exist.
    async fn sync_monitor(&self, shared: &Shared) -> Result<(), Failure> {
        let mut record = stored_record::<E>(&self.subject.get());
        let Some(name) = record.marks.iter().find_map(|mark| mark.strip_prefix(MONITOR)) else {
            return Ok(());
        };
        if monitoring::sync(&self.owner, name, shared.monitor.as_ref()).await? == Monitored::Absent
        {
            record.marks.retain(|mark| !mark.starts_with(MONITOR));
            self.subject.write_status(|status| E::store(status, record)).await?;
        }
        Ok(())
    }

    /// Keeps the backup CronJob, starts a Job when the `backup` annotation asks for one, and stores how the last backup
    /// went.
    async fn sync_backups(&self, shared: &Shared) -> Result<(), Failure> {
        let Self { context, subject, owner, .. } = self;
        let mut record = stored_record::<E>(&subject.get());
        let old = record.last_backup.take();
        let order = E::ORDERS.request(subject.get().meta(), BACKUP);
        let jobs = &context.caches.jobs;
        let recipe = shared.backups.as_ref();
        let new = jobs.keep(owner, subject.key(), recipe, order.as_deref(), old.as_ref()).await?;
        if new != old {
            record.last_backup = new.clone();
            subject.write_status(|status| E::store(status, record)).await?;
            backup::announce(subject, old.unwrap_or_default(), new.unwrap_or_default()).await;
        }
        Ok(())
    }

    async fn sync_restore_job(&self, shared: &Shared) -> Result<(), Failure> {
        let (live, wanted) = (&self.observed.restore_jobs, shared.restore_job.as_ref());
        let name = wanted.map(ResourceExt::name_any);
        self.owner.prune(live, |job| job.metadata.name == name).await?;
        match wanted.filter(|_| live.iter().all(|job| job.metadata.name != name)) {
            Some(job) => self.owner.create(job.clone()).await.map(drop),
            None => Ok(()),
        }
    }

    /// Applies the `wanted` objects, and deletes the others of that kind that this resource owns.
    async fn sync<K: Kind + Serialize>(
        &self,
        cache: &Cache<K>,
        wanted: &[K],
    ) -> Result<(), Failure> {
        let key = self.subject.key();
        for child in wanted {
            self.owner.apply(child, cache.get(&key.sibling(child.name_any())).as_deref()).await?;
        }
        let ours = cache.select(&key.namespace, |child| self.owner.owns(child));
        let is_wanted = |live: &K| wanted.iter().any(|child| child.meta().name == live.meta().name);
        self.owner.prune(&ours, is_wanted).await.map(drop)
    }
}

/// The Secret's data: the values that the plan holds, and the generated ones. An empty value removes its key.
pub fn secret_contents(write: &SecretWrite) -> Result<BTreeMap<String, ByteString>, pki::Error> {
    let mut data = write.data.clone();
    match &write.generate {
        None => {}
        Some(Generate::Token(key)) => data.extend([(*key, text::random_token(32).into_bytes())]),
        Some(Generate::Authority(validity)) => {
            let name = format!("ArangoDB authority {}", text::random_token(4));
            let key = PrivateKey::generate(KeyType::EcdsaP256)?;
            let authority = Authority::create(&name, key, *validity)?;
            data.insert(AUTHORITY, authority.certificate().to_pem().into_bytes());
            data.insert(AUTHORITY_KEY, authority.key().to_pem().as_bytes().into());
        }
        Some(Generate::Keyfile { authority, chain, leaf, validity }) => {
            let key = PrivateKey::generate(KeyType::EcdsaP256)?;
            let certificate = authority.issue(leaf, &key, *validity)?.to_pem();
            data.insert(KEYFILE, [certificate.as_bytes(), chain, key.to_pem().as_bytes()].concat());
        }
        Some(Generate::Pair { authority, leaf, validity, entries }) => {
            let key = PrivateKey::generate(KeyType::EcdsaP256)?;
            data.insert(entries[0], authority.issue(leaf, &key, *validity)?.to_pem().into_bytes());
            data.insert(entries[1], key.to_pem().as_bytes().into());
        }
        Some(Generate::CaStep { step, resource, now }) => {
            let entries = step.entries(resource, write.replaces.as_deref(), *now)?;
            data.extend(entries.into_iter().map(|(key, value)| (key, value.unwrap_or_default().0)));
        }
    }
    Ok(data.into_iter().map(|(key, value)| (key.into(), ByteString(value))).collect())
}
