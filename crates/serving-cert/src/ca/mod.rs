//! Keeps the CA: creates, adopts and rotates it, or follows an external one.

mod chain;
mod lost;
pub mod observe;
pub mod plan;
pub mod resources;
mod survey;
#[cfg(test)]
mod tests;

use std::convert::identity;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference, Secret};
use observe::{Contents, Observed, Record};
use operator_core::{
    Doing, Failure, Key, Outcome, Reconciler, Severity, Subject, Tracked, Verdict, lock,
};
use plan::{Plan, Step};
use resources::Place;

use crate::controller::Shared;
use crate::ledger::time_until;
use crate::requests::Object;
use crate::trust::Trust;

/// The signing Secret, which is reconciled whether or not it exists.
pub struct Signing(pub Key);

impl Tracked for Signing {
    fn reference(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Secret".into()),
            namespace: Some(self.0.namespace.clone()),
            name: Some(self.0.name.clone()),
            ..ObjectReference::default()
        }
    }

    fn fingerprint(&self) -> u64 {
        0
    }
}

pub struct Keeper(pub Arc<Shared>);

impl Reconciler for Keeper {
    type Object = Signing;
    type Observed = Arc<Observed>;
    type Plan = Plan;

    const RETRY_LIMIT: u32 = 10;

    /// Reads live: a CA is made because one is absent, and a cache cannot prove that.
    async fn observe(&self, _: &Subject<Signing>) -> Result<Arc<Observed>, Failure> {
        let Shared { cx, settings, trust, .. } = &*self.0;
        let (secret, configmap) = (&settings.ca_secret, &settings.ca_configmap);
        let configmap: Option<ConfigMap> =
            (Object::of::<ConfigMap>(cx, configmap).read(identity).await)
                .doing(format!("read ConfigMap {configmap}"))
                .map_err(soon)?;
        let secret: Option<Secret> = Object::of::<Secret>(cx, secret)
            .read(identity)
            .await
            .doing(format!("read Secret {secret}"))
            .map_err(soon)?;
        let record = configmap.as_ref().and_then(Record::of);
        let survey = match record {
            Some(_) => survey::Survey::default(),
            None => survey::survey(&self.0).await.map_err(soon)?,
        };
        let edition = trust.get();
        Ok(Arc::new(Observed {
            settings: settings.clone(),
            contents: Contents::of(secret.as_ref(), settings.options.ca_mode),
            secret: secret.map(|secret| secret.metadata),
            record,
            configmap: configmap.map(|configmap| configmap.metadata),
            census: edition
                .as_ref()
                .map(|edition| self.0.census(edition.number))
                .unwrap_or_default(),
            in_force: edition.map(|edition| edition.trust),
            survey,
        }))
    }

    fn plan(_: &Signing, observed: &Arc<Observed>, now: Timestamp) -> Result<Plan, Failure> {
        plan::plan(observed, now)
    }

    async fn apply(
        &self,
        subject: &Subject<Signing>,
        observed: &Arc<Observed>,
        plan: Plan,
    ) -> Result<Outcome, Failure> {
        let Plan { trust, step, ignored } = plan;
        if let Some(trust) = trust {
            self.0.put_in_force(trust);
        }
        let told = std::mem::replace(&mut lock(&self.0.ca_status).ignored_order, ignored.clone());
        if let Some(message) = ignored.filter(|message| Some(message) != told.as_ref()) {
            subject.event(Severity::Warning, "OrderIgnored", &message).await;
        }
        if let Step::Wait { until, .. } = &step {
            let pause = time_until(*until, Timestamp::now());
            return Ok(Outcome::done("Resting", step.to_string()).silent().recheck(pause));
        }
        self.write(subject, observed, step).await.map_err(soon)?;
        // What was written is read back before anything is signed with it.
        Ok(Outcome::waiting("Working", "A step was stored").silent().recheck(Duration::ZERO))
    }

    async fn report(
        &self,
        _: &Subject<Signing>,
        observed: Option<&Arc<Observed>>,
        verdict: &Verdict,
    ) -> Result<bool, Failure> {
        let record = observed.and_then(|observed| observed.record.as_ref());
        {
            let mut status = lock(&self.0.ca_status);
            status.failing = verdict.failed();
            status.phase = record.map(|record| record.phase).or(status.phase);
        }
        // The last good CA stays in force. Without one, Services learn why, but not of a passing hiccup.
        let has_signer = self.0.trust.get().is_some_and(|edition| edition.trust.signer.is_ok());
        if verdict.state == operator_core::State::Stalled && !has_signer {
            self.0.put_in_force(without_signer(record, &verdict.message));
        }
        Ok(true)
    }
}

impl Keeper {
    async fn write(
        &self,
        subject: &Subject<Signing>,
        observed: &Arc<Observed>,
        step: Step,
    ) -> Result<(), Failure> {
        let seen = observed.clone();
        let write =
            tokio::task::spawn_blocking(move || resources::write(&step, &seen, Timestamp::now()))
                .await;
        let write = write
            .map_err(|_| Failure::transient("InternalError", "Making the CA was cut short"))?;
        let write = write.map_err(|error| {
            Failure::transient("SigningFailed", format!("Cannot make the CA: {error}"))
        });
        let Some(write) = write? else { return Ok(()) };

        let Shared { cx, settings, .. } = &*self.0;
        let (secret, configmap) = (&settings.ca_secret, &settings.ca_configmap);
        match write.place {
            Place::Secret => (Object::of::<Secret>(cx, secret)
                .write(observed.secret.as_ref(), write.fields)
                .await)
                .doing(format!("write Secret {secret}"))?,
            Place::ConfigMap => (Object::of::<ConfigMap>(cx, configmap)
                .write(observed.configmap.as_ref(), write.fields)
                .await)
                .doing(format!("write ConfigMap {configmap}"))?,
        };
        subject.event(write.severity, write.reason, &write.message).await;
        Ok(())
    }
}

/// The trust when no CA can sign: the published bundle stays.
pub fn without_signer(record: Option<&Record>, cause: &str) -> Trust {
    let bundle = record.map(Record::bundle);
    Trust { signer: Err(cause.to_owned()), bundle, hold_leaves: false, awaits_restore: None }
}

/// Every Service depends on the CA, so it never waits out the queue's five minutes.
fn soon(failure: Failure) -> Failure {
    failure.recheck(Duration::from_secs(15))
}
