//! Carries out a pass: the ledger first, then its effects.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Pod, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kube::api::{DeleteParams, ObjectMeta, Patch, PatchParams};
use operator_core::monitoring::{self, ServiceMonitor};
use operator_core::{Cache, Doing, Failure, Kind, Outcome, Owner, Subject, volumes};
use serde::Serialize;
use serde_json::json;

use crate::api::{FINALIZER, IN_SYNC, MONITOR};
use crate::backups;
use crate::controller::{Caches, Controller};
use crate::engine::{Answer, Engine, Operation, SecretWrite, Shared};
use crate::observe::{self, Observed};
use crate::plan::{Effect, Pass, SHORT_GRACE, SOON, marks};

pub async fn apply<E: Engine>(
    controller: &Controller<E>,
    subject: &Subject<E::Resource>,
    observed: &Observed<E>,
    pass: Pass<E::Call>,
) -> Result<Outcome, Failure> {
    let Pass { ledger, finalizer, shared, effects, events, outcome } = pass;
    let planned_on = subject.get().resource_version();
    if finalizer == Some(true) {
        subject.add_finalizer(FINALIZER).await?;
    }
    // Either request fails on an outdated resource, so a stale cache or a second leader does not act.
    if let Some(ledger) = ledger {
        subject.write_status(|status| E::store(status, ledger)).await?;
    }
    if !effects.is_empty()
        && subject.get().resource_version() == planned_on
        && subject.refresh().await?.resource_version() != planned_on
    {
        return Err(Failure::conflict(format!("{} has changed", subject.key())));
    }

    let owner = Owner::new(&controller.cx, &*subject.get());
    let writer = Writer { controller, subject, observed, owner };
    // One write that fails must not keep a Pod from being healed.
    let mut failures = Vec::new();
    if let Some(Shared { policy, .. }) = &shared {
        let kept = writer.keep(&controller.caches.policies, policy.as_slice()).await;
        // But a new database does not start open to all.
        if observe::ledger_of::<E>(&subject.get()).cluster_id.is_none() {
            kept?;
        } else {
            failures.extend(kept.err());
        }
    }
    let mut not_yet = None;
    for effect in effects {
        match writer.perform(effect).await {
            Ok(Answer::Accepted) => {}
            Ok(Answer::NotYet(why)) => not_yet = Some(why),
            Err(failure) => failures.push(failure),
        }
    }
    if let Some(shared) = shared {
        failures.extend(writer.share(&shared).await.err());
    }
    for (severity, reason, message) in events {
        subject.event(severity, &reason, &message).await;
    }
    if let Some(failure) = failures.into_iter().min_by_key(Failure::is_conflict) {
        return Err(failure);
    }
    if finalizer == Some(false) {
        subject.remove_finalizer(FINALIZER).await?;
    }
    outcome.map(|outcome| match not_yet {
        Some(why) => {
            let message = format!("{} waits: {why}", outcome.message());
            Outcome::waiting(outcome.reason(), message).recheck(SOON * 4).silent()
        }
        None => outcome,
    })
}

struct Writer<'a, E: Engine> {
    controller: &'a Controller<E>,
    subject: &'a Subject<E::Resource>,
    observed: &'a Observed<E>,
    owner: Owner,
}

impl<E: Engine> Writer<'_, E> {
    async fn perform(&self, effect: Effect<E::Call>) -> Result<Answer, Failure> {
        let Controller { cx, caches: Caches { pods, claims, .. }, .. } = self.controller;
        tracing::debug!("About to {effect}");
        match effect {
            Effect::CreateClaim(claim) => drop(self.owner.lasting().create(*claim).await?),
            Effect::CreatePod(pod) => drop(self.owner.create(*pod).await?),
            Effect::PatchClaim(claim, changes) => cx.merge_into(claims, &claim, changes).await?,
            Effect::PatchPod(pod, changes) => cx.merge_into(pods, &pod, changes).await?,
            Effect::GrowClaim(claim, size) => volumes::grow(cx, &claim, &size).await?,
            Effect::DeletePod(pod) => drop(cx.delete(&*pod).await?),
            Effect::ForcePod(pod) => {
                cx.delete_with(&*pod, DeleteParams::background().grace_period(0)).await?;
            }
            Effect::AbortPod(pod) => {
                cx.delete_with(&*pod, DeleteParams::background().grace_period(SHORT_GRACE)).await?;
            }
            Effect::SetGate(pod, is_open) => self.set_gate(&pod, is_open).await?,
            Effect::WriteSecret(write) => self.write_secret(write).await?,
            Effect::DeleteSecret(secret) => drop(cx.delete(&*secret).await?),
            Effect::Errand(call) => drop(E::call(&self.observed.view, &call).await?),
            Effect::DiscardClaim(claim) => drop(cx.delete(&*claim).await?),
            Effect::DeleteClaim { claim, member } => {
                if let Err(why) = self.ask_again(Operation::DeleteVolume, &member).await {
                    return Ok(Answer::NotYet(why));
                }
                cx.delete(&*claim).await?;
            }
            Effect::Call(call) => return E::call(&self.observed.view, &call).await,
        }
        Ok(Answer::Accepted)
    }

    async fn set_gate(&self, pod: &Pod, is_open: bool) -> Result<(), Failure> {
        let condition = json!({
            "type": IN_SYNC,
            "status": if is_open { "True" } else { "False" },
            "lastTransitionTime": Time(Timestamp::now()),
        });
        let patch =
            json!({ "metadata": { "uid": pod.uid() }, "status": { "conditions": [condition] } });
        let (api, name) =
            (self.controller.cx.api::<Pod>(&self.subject.key().namespace), pod.name_any());
        let written =
            api.patch_status(&name, &PatchParams::default(), &Patch::Strategic(patch)).await;
        written.doing(format!("set the readiness gate of Pod {name}")).map(drop)
    }

    async fn write_secret(&self, write: SecretWrite) -> Result<(), Failure> {
        let SecretWrite { name, lasting, replaces, make } = write;
        let data = make().map_err(|why| {
            Failure::terminal("SecretUnusable", format!("Cannot make Secret {name}: {why}"))
        })?;
        let data = Some(data.into_iter().map(|(key, it)| (key.into(), ByteString(it))).collect());
        let key = self.subject.key();
        let written = if let Some(old) = replaces {
            let metadata = json!({ "resourceVersion": old.resource_version() });
            let patch = json!({ "metadata": metadata, "data": data });
            self.controller.cx.merge(&key.sibling(name), patch).await?
        } else {
            let metadata =
                ObjectMeta { name: Some(name), labels: Some(E::labels(key)), ..Default::default() };
            let owner = if lasting { self.owner.lasting() } else { self.owner.clone() };
            owner.create(Secret { metadata, data, ..Secret::default() }).await?
        };
        self.controller.caches.secrets.wrote(written);
        Ok(())
    }

    /// The view that the plan rests on is as old as all the writes before this one.
    async fn ask_again(&self, operation: Operation, member: &str) -> Result<(), String> {
        let (spec, _) = self.observed.resolved.accepted.as_ref().ok_or("the spec is refused")?;
        let ledger = observe::ledger_of::<E>(&self.subject.get());
        let pods = observe::running::<E>(&spec.key, &ledger, &self.observed.pods);
        let view = E::observe(&self.controller.caches.secrets, spec, &ledger, &pods).await;
        if marks::is_behind(&ledger, &view) {
            return Err("the data is behind its mark".into());
        }
        E::may(&view, operation, member)
    }

    async fn share(&self, shared: &Shared) -> Result<(), Failure> {
        let services = self.keep(&self.controller.caches.services, &shared.services).await;
        let budgets = self.keep(&self.controller.caches.budgets, &shared.budgets).await;
        let monitor = self.keep_monitor(shared.monitor.as_ref()).await;
        let (jobs, recipe) = (&self.controller.caches.jobs, shared.backups.as_ref());
        let backups = backups::keep::<E>(jobs, &self.owner, self.subject, recipe).await;
        services.and(budgets).and(monitor).and(backups)
    }

    /// Its kind may be missing, so it cannot be watched: the ledger says whether there is one to remove.
    async fn keep_monitor(&self, wanted: Option<&ServiceMonitor>) -> Result<(), Failure> {
        if let Some(monitor) = wanted {
            return monitoring::apply(&self.owner, monitor).await.map(drop);
        }
        let mut ledger = observe::ledger_of::<E>(&self.subject.get());
        let Some(name) = ledger.marks.iter().find_map(|it| it.strip_prefix(MONITOR)) else {
            return Ok(());
        };
        let (cx, namespace) = (&self.controller.cx, &self.subject.key().namespace);
        monitoring::remove::<ServiceMonitor>(cx, &self.owner, namespace, name).await?;
        ledger.marks.retain(|mark| !mark.starts_with(MONITOR));
        self.subject.write_status(|status| E::store(status, ledger)).await.map(drop)
    }

    async fn keep<K: Kind + Serialize>(
        &self,
        cache: &Cache<K>,
        wanted: &[K],
    ) -> Result<(), Failure> {
        let key = self.subject.key();
        for child in wanted {
            self.owner.apply(child, cache.get(&key.sibling(child.name_any())).as_deref()).await?;
        }
        let ours: Vec<Arc<K>> = cache.select(&key.namespace, |child| self.owner.owns(child));
        let is_wanted = |child: &K| wanted.iter().any(|it| it.meta().name == child.meta().name);
        self.owner.prune(&ours, is_wanted).await.map(drop)
    }
}
