//! What the engines' models share.

use std::sync::Arc;

use clap::Parser;
use kube::Resource;
use kube::api::ObjectMeta;
use operator_core::State;
use serde_json::Value;

use crate::api::Ledger;
use crate::plan::{Effect, Pass};
use crate::settings::Settings;

/// A model of Kubernetes and a database, in which the planner is run pass by pass.
pub trait World {
    type Call;

    fn ledger(&self) -> Ledger;

    fn store(&mut self, ledger: Ledger);

    /// Time passes, Pods end and start, and the database does what it does by itself.
    fn tick(&mut self, seconds: u64);

    fn plan(&mut self) -> Pass<Self::Call>;

    /// Panics if the effect is unsafe.
    fn perform(&mut self, effect: Effect<Self::Call>);

    fn assert_as_specified(&self);

    /// Runs a pass whose operator dies after `writes` writes, and returns how many it wanted to make.
    fn pass(&mut self, writes: usize) -> usize {
        let pass = self.plan();
        self.carry_out(pass, writes)
    }

    fn carry_out(&mut self, pass: Pass<Self::Call>, writes: usize) -> usize {
        let records = usize::from(pass.ledger.is_some());
        let wanted = records + pass.effects.len();
        if let Some(ledger) = pass.ledger.filter(|_| writes > 0) {
            self.store(ledger);
        }
        for effect in pass.effects.into_iter().take(writes.saturating_sub(records)) {
            self.perform(effect);
        }
        wanted
    }

    fn run(&mut self, passes: u32, seconds: u64) {
        for _ in 0..passes {
            self.pass(usize::MAX);
            self.tick(seconds);
        }
    }

    /// Runs until the operator is done and writes nothing, and checks that it has cause to be.
    fn settle(&mut self) {
        let mut last = None;
        for _ in 0..400 {
            self.tick(20);
            let pass = self.plan();
            let outcome = last.insert(pass.outcome.clone());
            if self.carry_out(pass, usize::MAX) == 0
                && outcome.as_ref().is_ok_and(|it| it.state() == State::Done)
            {
                self.tick(1);
                return self.assert_as_specified();
            }
        }
        panic!("it does not settle: {last:?}\n{:#?}", self.ledger());
    }
}

pub fn settings() -> Settings {
    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        settings: Settings,
    }
    Line::parse_from(["db-inspector"]).settings
}

/// Applies a merge patch of labels and annotations.
pub fn merge<K: Resource + Clone>(object: Option<&mut Arc<K>>, patch: &Value) {
    let ObjectMeta { labels, annotations, .. } = Arc::make_mut(object.unwrap()).meta_mut();
    for (map, field) in [(labels, "labels"), (annotations, "annotations")] {
        for (key, value) in patch["metadata"][field].as_object().unwrap() {
            match value.as_str() {
                Some(value) => map.get_or_insert_default().insert(key.clone(), value.into()),
                None => map.get_or_insert_default().remove(key),
            };
        }
    }
}
