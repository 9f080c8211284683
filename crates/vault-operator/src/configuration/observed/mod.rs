//! What one pass has read from inside Vault. Fields are held as digests, since their values may be
//! large or secret.
//!
//! An item is one path that `spec.configuration` declares. Its record, stored in a kv engine in Vault, notes what the
//! operator last wrote there. A pass is one reconcile, and a round is the passes that it takes to check every item.

pub mod accessors;
mod schema;
mod sources;

use std::collections::BTreeMap;
use std::time::Instant;

use operator_core::text;
pub use schema::Schema;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value, json};

use crate::model::Address;
use crate::model::configuration::{
    Inventory, Item, Record, Shown, State, Write, is_repeatable, unordered,
};
pub use sources::Sources;

pub struct Observed {
    /// The generation of the resource that was observed.
    pub generation: Option<i64>,
    /// When the pass began. Its deadlines count from here.
    pub started: Instant,
    pub vault: Result<(Login, Contents), Unavailable>,
}

/// Why nothing was read from Vault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// Vault was not asked, because the spec gives the operator nothing to do there.
    NotAsked,
    /// A declared audit device writes to a volume that some pod still lacks. That pod could not lead once the device is on.
    NoAuditVolume,
    /// A snapshot is being restored, or `spec.restoreFrom` has yet to be.
    Restoring,
    NoActivePod,
    /// The Secret with Vault's keys holds no login that Vault accepts.
    NoLogin,
    /// The operator's login has yet to get the right to configure Vault.
    NoRights,
    /// The kv engine for the records was just mounted, and takes no requests yet.
    EngineStarting,
}

/// The active pod, and a token that it accepts.
pub struct Login {
    pub address: Address,
    pub token: SecretString,
}

/// Each declared item, with its state in Vault.
#[derive(Default)]
pub struct Contents {
    /// The policy that the operator's login needs for these items, if it has another. No item is read until then.
    pub missing_policy: Option<String>,
    /// The values that the items take from Secrets.
    pub sources: Sources,
    /// The list of the items that the operator created. `None` until the kv engine for the records is mounted. No item
    /// is read before that.
    pub inventory: Option<Inventory>,
    pub items: Vec<ObservedItem>,
    /// The position of the first item that this pass is responsible for. Earlier passes of the
    /// round have dealt with those before it.
    pub start: usize,
}

pub struct ObservedItem {
    pub item: Item,
    pub live: Live,
}

/// An item's state in Vault.
#[derive(Clone, Debug)]
pub enum Live {
    /// There is nothing to read: the item is refused, or it or its mount does not exist.
    Nothing,
    /// The item is left to another pass of the round.
    Skipped,
    /// The item or one of its Secrets cannot be read, for this reason.
    Fault(String),
    Mount(LiveMount),
    Write(Box<LiveWrite>),
    Alias(LiveAlias),
}

/// What it takes to set the alias of a group that exists.
#[derive(Clone, Debug, Default)]
pub struct LiveAlias {
    pub group_id: String,
    /// The accessor of the auth method that the spec names.
    pub accessor: String,
    /// The name and the accessor of the alias that the group has.
    pub current: Option<(String, String)>,
}

/// An audit device, auth method or engine, as Vault lists it.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default)]
pub struct LiveMount {
    #[serde(rename = "type")]
    pub type_: String,
    pub options: Option<BTreeMap<String, String>>,
    pub uuid: String,
    pub accessor: String,
    pub running_plugin_version: String,
}

/// The state in Vault of one declared write.
#[derive(Clone, Debug, Default)]
pub struct LiveWrite {
    /// The UUID of the mount that is written to.
    pub mount: String,
    /// The digest of each declared field's value.
    pub sources: BTreeMap<String, String>,
    pub shown: Shown,
    /// The stored record of the write. It may belong to an earlier mount of the same path, which
    /// [`Self::record`] checks.
    pub stored: Option<Record>,
    /// Whether the [`old_digest`] in the status still matches, if the status has one.
    pub fits_old_digest: Option<bool>,
    /// Whether the path in the write's `unlessListed` lists anything.
    pub is_listed: bool,
    /// Whether the key that the write generates exists, if Vault has a way to show that.
    pub has_key: Option<bool>,
    /// The fields that the path takes. They are read only if [`Self::needs_schema`].
    pub schema: Option<Schema>,
}

impl LiveWrite {
    pub fn record(&self) -> Option<&Record> {
        self.stored.as_ref().filter(|record| record.mount == self.mount)
    }

    /// Whether sending the write twice may do harm. That is assumed of any unknown path that cannot
    /// be read, since it may generate something.
    pub fn is_unrepeatable(&self, path: &str, write: &Write) -> bool {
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

    /// Whether the record says that the write worked, and the object that it made still exists.
    pub fn is_written(&self, record: &Record) -> bool {
        matches!(record.state, State::Written { readable } if !readable || self.shown != Shown::Absent)
    }

    /// Whether the plan will need the path's schema. It does not for a write that is already in
    /// place, which saves a request for nearly every item.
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

/// The digest that the first release of the operator stored in `status.configuration`. It covers
/// all declared fields, and what Vault shows for each.
pub fn old_digest(key: &SecretString, data: &Map<String, Value>, shown: Option<&Value>) -> String {
    let shown = shown.map_or(Value::Null, |shown| {
        data.keys().map(|field| (field.clone(), unordered(&shown[field]))).collect()
    });
    let mut covered = json!([key.expose_secret(), data, shown]);
    covered.sort_all_objects();
    text::checksum(&covered)
}
