//! The state that the planner builds up during one reconcile. Each file beside this one adds methods to it.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use operator_core::{Failure, Severity, text};

use super::rules::Rules;
use super::steps::Step;
use crate::members::observed::Observed;
use crate::model::{Inputs, Record, Spec, View};

pub struct Planner<'a, E: Rules> {
    pub observed: &'a Observed<E>,
    pub spec: &'a Spec<E::Config>,
    pub view: &'a View<E::Detail>,
    pub now: Timestamp,
    /// The operator's state as it will be stored in the status. It starts as a copy of the stored one.
    pub record: Record,
    pub steps: Vec<Step<E::Call>>,
    pub events: Vec<(Severity, String, String)>,
    /// Faults that only the user can mend. Each holds up only the change that it concerns.
    pub blocked: Vec<Failure>,
    /// Whether this reconcile has advanced the stored positions of the data, and so has to copy them to the claims and
    /// Pods.
    pub has_moved_marks: bool,
}

impl<'a, E: Rules> Planner<'a, E> {
    pub fn inputs(&self) -> Inputs<'_, E> {
        let Self { spec, view, now, .. } = *self;
        let Observed { desired, services, cordoned, restore_jobs, restore_pods, .. } =
            self.observed;
        let uid = desired.metadata.uid.as_deref().unwrap_or_default();
        Inputs {
            spec,
            record: &self.record,
            view,
            uid,
            services,
            cordoned,
            restore_jobs,
            restore_pods,
            now,
        }
    }

    /// The value of an annotation on the resource that tells the operator to do something, such as `recover`.
    pub fn order(&self, name: &str) -> Option<&'a str> {
        E::ORDERS.values(&self.observed.desired.metadata, name).next()
    }

    pub fn block(&mut self, reason: &'static str, message: String) {
        self.blocked.push(Failure::terminal(reason, message));
    }

    pub fn event(&mut self, severity: Severity, reason: &str, message: String) {
        self.events.push((severity, reason.to_owned(), message));
    }

    pub fn age(&self, since: &Time) -> Duration {
        self.now.duration_since(since.0).try_into().unwrap_or_default()
    }

    /// Sixteen random hexadecimal digits, derived from the observed random value. Each `purpose` gets different ones.
    pub fn random(&self, purpose: &str) -> String {
        text::checksum(&(&self.observed.random, purpose))
    }
}
