//! Compares the items with what Vault shows. Pure.
//!
//! Vault rewrites what it is given (`1h` comes back as `3600`) and hides passwords. So a write is not
//! compared with its source, but with a digest of the source and of Vault's answer right after the write.

use std::fmt;

use operator_core::text;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value, json};

use super::api::Entry;
use super::items::{Item, Kind};

/// What Vault shows at an item's path.
#[derive(Clone, PartialEq)]
pub enum Shown {
    Absent,
    /// The path takes writes only.
    Hidden,
    Data(Value),
    /// It cannot be worked on, for this cause.
    Fault(String),
}

/// An item, with the values of its Secrets in its data.
pub struct Sighting {
    pub item: Item,
    pub shown: Shown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Act {
    /// Enables or writes the item at this position.
    Put {
        position: usize,
        path: String,
    },
    Delete(String),
}

impl fmt::Display for Act {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Put { path, .. } => write!(f, "write {path} in Vault"),
            Self::Delete(path) => write!(f, "delete {path} in Vault"),
        }
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    /// To be stored before any act, so that a kill cannot hide what was created.
    pub ledger: Vec<Entry>,
    pub acts: Vec<Act>,
    pub faults: Vec<String>,
}

pub fn plan(sightings: &[Sighting], ledger: &[Entry], prune: bool, key: &SecretString) -> Plan {
    let mut plan = Plan::default();
    let mut faulty = Vec::new();
    for (position, Sighting { item, shown }) in sightings.iter().enumerate() {
        let known = ledger.iter().find(|entry| entry.path == item.path);
        let mut entry =
            known.cloned().unwrap_or(Entry { path: item.path.clone(), ..Entry::default() });
        entry.deletable = item.deletable;
        if !item.mount.as_ref().is_some_and(|mount| faulty.contains(&mount)) {
            match is_due(item, shown, &entry, key) {
                Ok(false) => {}
                Ok(true) => {
                    // What was there before us and has since been deleted is still not ours.
                    entry.created |= *shown == Shown::Absent && entry.digest.is_none();
                    plan.acts.push(Act::Put { position, path: item.path.clone() });
                }
                Err(cause) => {
                    faulty.push(&item.path);
                    plan.faults.push(format!("{}: {cause}", item.path));
                }
            }
        }
        plan.ledger.push(entry);
    }
    let named = |entry: &&Entry| sightings.iter().any(|sighting| sighting.item.path == entry.path);
    let left = ledger.iter().filter(|entry| !named(entry) && entry.created && entry.deletable);
    // Backwards, so that roles go before their mounts and audit devices last.
    let deletions =
        left.clone().rev().filter(|_| prune).map(|entry| Act::Delete(entry.path.clone()));
    plan.acts.extend(deletions);
    plan.ledger.extend(left.cloned());
    plan
}

fn is_due(item: &Item, shown: &Shown, entry: &Entry, key: &SecretString) -> Result<bool, String> {
    match (&item.kind, shown) {
        (_, Shown::Fault(cause)) => Err(cause.clone()),
        (Kind::Enable { type_, options, .. }, Shown::Data(live)) => {
            // A kv engine that names no version has the first.
            let option =
                |name: &str| live["options"][name].as_str().or((name == "version").then_some("1"));
            let same = live["type"] == **type_
                && options.iter().all(|(name, value)| option(name) == Some(value));
            let cause = "it exists with another type or other options, and is never remounted. Use another path";
            if same { Ok(false) } else { Err(cause.into()) }
        }
        (Kind::Enable { .. }, _) | (Kind::Write { unless_listed: Some(_), .. }, Shown::Absent) => {
            Ok(true)
        }
        (Kind::Write { unless_listed: Some(_), .. }, _) => Ok(false),
        (Kind::Write { data, .. }, _) => {
            Ok(entry.digest.as_ref() != Some(&digest(key, data, shown)))
        }
    }
}

/// Covers only the fields that are declared. `key` keeps a password among them from being guessed.
pub fn digest(key: &SecretString, data: &Map<String, Value>, shown: &Shown) -> String {
    let shown = match shown {
        Shown::Data(live) => {
            data.keys().map(|field| (field.clone(), unordered(&live[field]))).collect()
        }
        _ => Value::Null,
    };
    let mut covered = json!([key.expose_secret(), data, shown]);
    covered.sort_all_objects();
    text::checksum(&covered)
}

/// Vault returns some lists in a different order each time.
fn unordered(value: &Value) -> Value {
    let mut value = value.clone();
    if let Value::Array(items) = &mut value {
        items.sort_by_cached_key(Value::to_string);
    }
    value
}
