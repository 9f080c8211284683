//! What the simulations of both databases share.

use std::sync::Arc;

use clap::Parser;
use kube::Resource;
use kube::api::ObjectMeta;
use operator_core::State;
use serde_json::Value;

use crate::flags::Flags;
use crate::members::plan::steps::{Plan, Step};
use crate::model::Record;

/// A simulation of Kubernetes and a database, in which the real planner is run one reconcile at a time.
pub trait Simulation {
    type Call;

    fn record(&self) -> Record;

    fn store(&mut self, record: Record);

    /// Time passes, Pods end and start, and the database does what it does by itself.
    fn tick(&mut self, seconds: u64);

    fn plan(&mut self) -> Plan<Self::Call>;

    /// Applies one step of a plan to the simulation, and panics if that step is unsafe.
    fn perform(&mut self, step: Step<Self::Call>);

    fn assert_as_specified(&self);

    /// Runs a reconcile in which the operator dies after `writes` writes. Returns how many writes were planned.
    fn reconcile(&mut self, writes: usize) -> usize {
        let plan = self.plan();
        self.apply(plan, writes)
    }

    fn apply(&mut self, plan: Plan<Self::Call>, writes: usize) -> usize {
        let records = usize::from(plan.record.is_some());
        let wanted = records + plan.steps.len();
        if let Some(record) = plan.record.filter(|_| writes > 0) {
            self.store(record);
        }
        for step in plan.steps.into_iter().take(writes.saturating_sub(records)) {
            self.perform(step);
        }
        wanted
    }

    fn run(&mut self, reconciles: u32, seconds: u64) {
        for _ in 0..reconciles {
            self.reconcile(usize::MAX);
            self.tick(seconds);
        }
    }

    /// Reconciles until the operator reports that it is done and writes nothing, and checks that the spec was really
    /// reached.
    fn settle(&mut self) {
        let mut last = None;
        for _ in 0..400 {
            self.tick(20);
            let plan = self.plan();
            let outcome = last.insert(plan.outcome.clone());
            if self.apply(plan, usize::MAX) == 0
                && outcome.as_ref().is_ok_and(|outcome| outcome.state() == State::Done)
            {
                self.tick(1);
                return self.assert_as_specified();
            }
        }
        panic!("it does not settle: {last:?}\n{:#?}", self.record());
    }
}

pub fn flags() -> Flags {
    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        flags: Flags,
    }
    Line::parse_from(["db-inspector"]).flags
}

/// Applies a merge patch of labels, annotations and owner references.
pub fn merge<K: Resource + Clone>(object: Option<&mut Arc<K>>, patch: &Value) {
    let ObjectMeta { labels, annotations, owner_references, .. } =
        Arc::make_mut(object.unwrap()).meta_mut();
    if let Some(owners) = patch["metadata"].get("ownerReferences") {
        *owner_references = serde_json::from_value(owners.clone()).unwrap();
    }
    for (map, field) in [(labels, "labels"), (annotations, "annotations")] {
        for (key, value) in patch["metadata"][field].as_object().unwrap() {
            match value.as_str() {
                Some(value) => map.get_or_insert_default().insert(key.clone(), value.into()),
                None => map.get_or_insert_default().remove(key),
            };
        }
    }
}

// The orders as a user writes them. They are spelt out, because released manuals name them.
pub const BACKUP_KEY: &str = "db-inspector.deckhand/backup";
pub const MAINTENANCE_KEY: &str = "db-inspector.deckhand/maintenance";
pub const RECOVER_KEY: &str = "db-inspector.deckhand/recover";
pub const REPLACE_KEY: &str = "db-inspector.deckhand/replace";
pub const ROTATE_KEY: &str = "db-inspector.deckhand/rotate";
