//! Tests the configuration plan against a small stand-in for one path of Vault. The cluster tests
//! use the real server.

mod identity;
mod idle;
mod items;
mod once;
mod writes;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::observed::{Contents, Live, LiveMount, LiveWrite, ObservedItem, Schema, Sources};
use super::plan::reply::Accepted;
use super::plan::{Action, Plan, PlannedWrite, compare};
use crate::model::configuration::items::{Item, Kind, Write};
use crate::model::configuration::record::{Inventory, Record, Shown};
use crate::model::configuration::{Entry, Spec};
use crate::tests::fixtures::{from, resource};

fn spec(prune: bool, entries: &[Entry]) -> Spec {
    let vault = resource(json!({ "configuration": { "prune": prune } }));
    let spec = crate::frontend::configuration::spec(&vault, &crate::frontend::spec(&vault));
    Spec { entries: entries.to_vec(), ..spec }
}

fn items(configuration: Value) -> Vec<Item> {
    crate::frontend::configuration::items(&from(configuration)).unwrap()
}

fn plan_for(
    items: Vec<ObservedItem>,
    inventory: &Inventory,
    entries: &[Entry],
    second: i64,
) -> Plan {
    let contents = Contents { inventory: Some(inventory.clone()), items, ..Contents::default() };
    compare(&contents, &spec(true, entries), Timestamp::from_second(second).unwrap())
}

fn live_mount(type_: &str, options: Value) -> Live {
    let mount =
        json!({ "type": type_, "options": options, "running_plugin_version": "v1+builtin" });
    Live::Mount(from::<LiveMount>(mount))
}

/// One write beneath one mount, with what Vault holds for it.
#[derive(Default)]
struct Case {
    mount_type: &'static str,
    write: Value,
    /// The fields that Vault describes, with their defaults.
    described: Value,
    /// What Vault shows: null if the object is absent, and false if the path cannot be read.
    shown: Value,
    reply: Value,
    password: &'static str,
    live: LiveWrite,
    status: Vec<Entry>,
    second: i64,
}

impl Case {
    fn new(mount_type: &'static str, write: Value, described: Value) -> Self {
        Self { mount_type, write, described, password: "first-canary", ..Self::default() }
    }

    fn item(&self) -> (Item, Write) {
        let mount = json!({ "path": "m", "type": self.mount_type, "writes": [self.write] });
        let item = items(json!({ "secretEngines": [mount] })).remove(2);
        let Kind::Write(write) = item.kind.clone() else { panic!("{item:?}") };
        (item, write)
    }

    fn sources(&self) -> Sources {
        let mut secret: k8s_openapi::api::core::v1::Secret = from(json!({ "metadata": {} }));
        secret.data = Some([("key".into(), k8s_openapi::ByteString(self.password.into()))].into());
        let mut sources = Sources::default();
        sources.add("secret", &secret, &["key"].into());
        sources
    }

    fn plan(&mut self) -> Plan {
        let (item, write) = self.item();
        let recorded = self.live.stored.iter().flat_map(|record| record.fields.keys());
        self.live.shown = match &self.shown {
            Value::Null if !write.is_once() => Shown::Absent,
            Value::Object(_) => {
                Shown::of(&item.path, &write, write.fields().chain(recorded), &self.shown)
            }
            _ => Shown::Hidden,
        };
        self.live.sources = self.sources().digests(&item.path, &write).unwrap();
        let schema = Schema { defaults: from(self.described.clone()), ..Schema::default() };
        self.live.schema = self.live.needs_schema(&write).then_some(schema);
        let observed = ObservedItem { item, live: Live::Write(Box::new(self.live.clone())) };
        plan_for(vec![observed], &Inventory::default(), &self.status, self.second)
    }

    fn put(&mut self) -> Option<PlannedWrite> {
        match self.plan().steps.pop()?.action {
            Action::Write(planned) => Some(*planned),
            Action::Adopt(record) => {
                self.live.stored = Some(record);
                None
            }
            other => panic!("{other:?} is no action for a write"),
        }
    }

    /// Pretends to send the planned write, after which Vault shows `shown`. Returns the fields that
    /// were sent.
    fn apply(&mut self, shown: Value) -> Option<Value> {
        let planned = self.put()?;
        let ((item, write), sources) = (self.item(), self.sources());
        let written = Accepted {
            path: &item.path,
            write: &write,
            live: &self.live,
            planned: &planned,
            reply: self.reply.clone(),
            shown: Some(shown.clone()).filter(Value::is_object),
            refused: Vec::new(),
            now: Timestamp::UNIX_EPOCH,
        };
        let record: Record = written.record(&sources);
        (self.live.stored, self.shown) = (Some(record), shown);
        let declared = sources.data(&write).into_iter();
        let mut sent: Map<_, _> =
            declared.filter(|(name, _)| !planned.withheld.contains(name)).collect();
        sent.extend(planned.resets);
        Some(sent.into())
    }

    /// Asserts that the plan has no steps, and returns its faults.
    fn faults(&mut self) -> String {
        let plan = self.plan();
        assert!(plan.steps.is_empty(), "{:?}", plan.steps);
        plan.findings.faults.join("; ")
    }
}

fn from_secret() -> Value {
    json!({ "name": "secret", "key": "key" })
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}
