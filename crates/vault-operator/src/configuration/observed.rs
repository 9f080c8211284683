//! What a pass has seen inside Vault. Plain data, with digests in place of values.

use std::collections::BTreeMap;

use operator_core::text;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value, json};

use super::endpoints::is_repeatable;
use super::items::{Item, Write};
use super::record::{Ledger, Record, State, shown_digest, unordered};
use super::schema::Schema;

#[derive(Default)]
pub struct View {
    /// `None` until the engine for the record is mounted. No item is looked at before that.
    pub ledger: Option<Ledger>,
    pub sightings: Vec<Sighting>,
    /// The position at which this pass starts.
    pub start: usize,
}

pub struct Sighting {
    pub item: Item,
    pub seen: Seen,
}

#[derive(Clone, Debug)]
pub enum Seen {
    /// It was not looked at: it is refused, or its mount is not there.
    Nothing,
    /// It is left to another pass.
    Skipped,
    /// It cannot be worked on, for this cause.
    Fault(String),
    Mount(LiveMount),
    Write(Box<LiveWrite>),
}

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default)]
pub struct LiveMount {
    #[serde(rename = "type")]
    pub type_: String,
    pub options: Option<BTreeMap<String, String>>,
    pub uuid: String,
    pub running_plugin_version: String,
}

#[derive(Clone, Debug, Default)]
pub struct LiveWrite {
    /// The UUID of its mount.
    pub mount: String,
    /// The digest of each declared field.
    pub sources: BTreeMap<String, String>,
    pub shown: Shown,
    /// What is stored under its key, even for an earlier mount.
    pub stored: Option<Record>,
    /// Whether the digest that an earlier version left in the status fits, if there is one.
    pub fits_old_digest: Option<bool>,
    /// Whether its `unlessListed` lists anything.
    pub is_listed: bool,
    /// Whether the key that it makes is there, if Vault has a way to show that.
    pub has_key: Option<bool>,
    /// Only if the write [needs it](Self::needs_schema).
    pub schema: Option<Schema>,
}

/// What Vault shows at a path.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Shown {
    #[default]
    Absent,
    /// The path takes writes only.
    Hidden,
    /// Vault answers with this error, as some paths do until they are written.
    Unreadable(String),
    /// The digest of each field that is declared or recorded.
    Fields(BTreeMap<String, String>),
}

impl Shown {
    pub fn of<'a>(
        path: &str,
        write: &Write,
        fields: impl Iterator<Item = &'a String>,
        data: &Value,
    ) -> Self {
        let digest = |field| shown_digest(path, write.endpoint.shown(data, field));
        Self::Fields(fields.map(|field| (field.clone(), digest(field))).collect())
    }

    pub fn field(&self, name: &str) -> Option<&String> {
        match self {
            Self::Fields(fields) => fields.get(name),
            _ => None,
        }
    }
}

impl LiveWrite {
    pub fn record(&self) -> Option<&Record> {
        self.stored.as_ref().filter(|record| record.mount == self.mount)
    }

    /// Whether a repeat may do harm: nothing tells what a path that cannot be read does with a write.
    pub fn is_action(&self, path: &str, write: &Write) -> bool {
        write.is_once() || self.shown == Shown::Hidden && !is_repeatable(path)
    }

    /// Whether Vault shows another value than it did after the last write.
    pub fn has_drifted(&self, write: &Write, record: &Record, field: &str) -> bool {
        let (then, now) = (record.fields.get(field), self.shown.field(field));
        !write.endpoint.is_credential(field)
            && then.zip(now).is_some_and(|(then, now)| then.shown != *now)
    }

    /// Whether the field is new, or has another value in the spec or its Secret.
    pub fn has_changed(&self, record: &Record, field: &str) -> bool {
        record.fields.get(field).map(|then| &then.source) != self.sources.get(field)
    }

    /// Whether the record tells of a write that worked, and its object is still there.
    pub fn is_written(&self, record: &Record) -> bool {
        matches!(record.state, State::Written { readable } if !readable || self.shown != Shown::Absent)
    }

    /// False for a write that is in place, which spares a request for nearly every item of a check.
    pub fn needs_schema(&self, write: &Write) -> bool {
        let Some(record) = self.record() else { return true };
        let differs = |field: &String| {
            self.has_changed(record, field) || self.has_drifted(write, record, field)
        };
        write.is_once()
            || !self.is_written(record)
            || record.fields.values().any(|field| field.flaw.is_some())
            || self.sources.keys().chain(record.fields.keys()).any(differs)
    }
}

/// The digest that commit 9caa11e kept in the status: of the declared fields, and of Vault's answer to each.
pub fn old_digest(key: &SecretString, data: &Map<String, Value>, shown: Option<&Value>) -> String {
    let shown = shown.map_or(Value::Null, |shown| {
        data.keys().map(|field| (field.clone(), unordered(&shown[field]))).collect()
    });
    let mut covered = json!([key.expose_secret(), data, shown]);
    covered.sort_all_objects();
    text::checksum(&covered)
}
