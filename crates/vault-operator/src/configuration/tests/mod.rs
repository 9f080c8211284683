//! The plan against a small stand-in for one path of Vault. The cluster tests use the real server.

mod items;
mod once;
mod writes;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::api::Entry;
use super::items::{Item, Kind, Write};
use super::observed::{LiveMount, LiveWrite, Seen, Shown, Sighting, View};
use super::plan::{Act, Plan, Put, Resource, plan};
use super::record::{Ledger, Record};
use super::reply::Written;
use super::schema::Schema;
use super::sources::Sources;
use crate::plan::world::from;

const OWNER: &str = "ns/vault";

fn items(configuration: Value) -> Vec<Item> {
    super::items::items(&from(configuration)).unwrap()
}

fn planned(sightings: Vec<Sighting>, ledger: &Ledger, entries: &[Entry], second: i64) -> Plan {
    let view = View { ledger: Some(ledger.clone()), sightings, start: 0 };
    let resource = Resource { key: OWNER.into(), prune: true, entries };
    plan(&view, &resource, Timestamp::from_second(second).unwrap())
}

fn live_mount(type_: &str, options: Value) -> Seen {
    let mount =
        json!({ "type": type_, "options": options, "running_plugin_version": "v1+builtin" });
    Seen::Mount(from::<LiveMount>(mount))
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
        sources.keep("secret", &secret, &["key"].into());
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
        let sighting = Sighting { item, seen: Seen::Write(Box::new(self.live.clone())) };
        planned(vec![sighting], &Ledger::default(), &self.status, self.second)
    }

    fn put(&mut self) -> Option<Put> {
        match self.plan().steps.pop()?.act {
            Act::Write(put) => Some(*put),
            Act::Adopt(record) => {
                self.live.stored = Some(record);
                None
            }
            Act::Enable => panic!("a write is not enabled"),
        }
    }

    /// Takes the planned step, after which Vault shows `shown`. Returns the fields that were sent.
    fn apply(&mut self, shown: Value) -> Option<Value> {
        let put = self.put()?;
        let ((item, write), sources) = (self.item(), self.sources());
        let written = Written {
            path: &item.path,
            write: &write,
            live: &self.live,
            put: &put,
            reply: self.reply.clone(),
            shown: Some(shown.clone()).filter(Value::is_object),
            refused: Vec::new(),
            now: Timestamp::UNIX_EPOCH,
        };
        let record: Record = written.record(&sources);
        (self.live.stored, self.shown) = (Some(record), shown);
        let declared = sources.data(&write).into_iter();
        let mut sent: Map<_, _> =
            declared.filter(|(name, _)| !put.withheld.contains(name)).collect();
        sent.extend(put.resets);
        Some(sent.into())
    }

    /// The faults, of a plan that has nothing to do.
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
