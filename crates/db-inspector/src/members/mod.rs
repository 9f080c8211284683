//! The reconciler that creates, heals, scales and upgrades a database, one member at a time.
//!
//! It serves every kind of database. A member is a server with a Pod and usually a volume. The operator's
//! record of the members, and the actions still to do, are stored in the resource's status.

pub mod apply;
mod observe;
pub mod observed;
pub mod plan;
pub mod status;

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::Resource;
use kube::core::object::HasStatus;
use operator_core::{Attempt, Failure, Key, Outcome, Reconciler, Severity, Subject, Verdict};

use self::observed::{Applied, Observed};
use self::plan::rules::Rules;
use self::plan::steps::{Plan, RECHECK_IDLE, RECHECK_SOON};
use self::status::{Publish, Summary};
use crate::client::{Execute, Inspect};
use crate::context::Context;
use crate::frontend::{FrontEnd, desired};

/// A kind of database, such as etcd, with everything that the reconciler needs of it.
pub trait Database: FrontEnd + Inspect + Rules + Execute + Publish {}

impl<E: FrontEnd + Inspect + Rules + Execute + Publish> Database for E {}

pub struct Members<E: Database>(pub Context<E>);

// No watch sees inside a database, so every outcome, a failure too, is rechecked within `RECHECK_IDLE`.
impl<E: Database> Reconciler for Members<E> {
    type Object = E::Resource;
    type Observed = Observed<E>;
    type Plan = Plan<E::Call>;
    type Applied = Applied;

    async fn observe(&self, subject: &Subject<E::Resource>) -> Result<Observed<E>, Failure> {
        let resource = subject.get();
        let desired = Arc::new(desired::<E>(&resource, &self.0.flags));
        let can_heal =
            |partial: &Observed<E>| !plan::plan(partial, Timestamp::now()).steps.is_empty();
        let observed = observe::observe(&self.0, &resource, desired, can_heal).await;
        observed.map_err(|failure| failure.recheck(RECHECK_IDLE))
    }

    fn plan(
        _: &E::Resource,
        observed: &Observed<E>,
        now: Timestamp,
    ) -> Result<Self::Plan, Failure> {
        Ok(plan::plan(observed, now))
    }

    async fn apply(
        &self,
        subject: &Subject<E::Resource>,
        observed: &Observed<E>,
        plan: &Self::Plan,
        applied: &mut Applied,
    ) -> Result<Outcome, Failure> {
        let result = apply::apply(&self.0, subject, observed, plan).await;
        applied.failed_to_heal = observed.skipped_database
            && result.as_ref().is_err_and(|failure| !failure.is_conflict());
        let delay = if applied.failed_to_heal { RECHECK_SOON } else { RECHECK_IDLE };
        result.map(|outcome| outcome.recheck(delay)).map_err(|failure| failure.recheck(delay))
    }

    async fn report(
        &self,
        subject: &Subject<E::Resource>,
        attempt: &Attempt<Self>,
        verdict: &Verdict,
    ) -> Result<bool, Failure> {
        // A Pod that cannot be created must not keep the database from ever being inspected.
        self.0.must_wait().remove(subject.key());
        self.0.must_wait().extend(attempt.applied.failed_to_heal.then(|| subject.key().clone()));
        if let Some(observed) = &attempt.observed {
            // A reconcile that only put back a Pod knows nothing of the database, and a full one follows at once.
            if observed.skipped_database {
                return Ok(false);
            }
            self.0.durations.set(subject.key(), [Some(observed.started.elapsed().as_secs_f64())]);
        }
        let resource = subject.get();
        if resource.meta().deletion_timestamp.is_some() {
            return Ok(verdict.failed());
        }
        // The verdict is then published as an Event alone, once for each new message.
        if attempt.plan.as_ref().is_some_and(|plan| plan.leaves_status)
            || attempt.plan.is_none() && E::has_foreign_status(&resource)
        {
            return Ok(true);
        }
        let summary =
            Summary::new(&*resource, attempt.observed.as_ref(), verdict, Timestamp::now());
        let is_news = subject.write_status(|status| status::write(status, &summary)).await?;
        for (reason, message) in summary.new_warnings(&Self::conditions(&resource)) {
            subject.event(Severity::Warning, reason, message).await;
        }
        Ok(is_news)
    }

    fn conditions(resource: &E::Resource) -> Vec<Condition> {
        std::mem::take(E::conditions(&mut resource.status().cloned().unwrap_or_default()))
    }

    fn forget(&self, key: &Key) {
        self.0.durations.forget(key);
        self.0.must_wait().remove(key);
        self.0.caches.secrets.forget(key);
    }
}
