//! Compares the items with what Vault shows and with the record. Pure.

mod mounts;
mod once;
mod writes;

use std::collections::{HashMap, HashSet};
use std::fmt;

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::api::Entry;
use super::findings::Findings;
use super::items::{ALL_PATHS_LIMIT, ITEM_LIMIT, Kind, RECORD_ENGINE, holds_data};
use super::observed::{Seen, Shown, Sighting, View};
use super::record::{Ledger, Record, State};

/// What the plan needs of the resource.
pub struct Resource<'a> {
    /// Its namespace and name.
    pub key: String,
    pub prune: bool,
    /// `status.configuration`.
    pub entries: &'a [Entry],
}

#[derive(Debug, Default)]
pub struct Plan {
    /// Whether the engine for the record must be mounted first.
    pub lacks_engine: bool,
    /// To be stored before any step, so that a kill cannot hide what was created.
    pub ledger: Ledger,
    /// The new `status.configuration`, likewise.
    pub entries: Vec<Entry>,
    pub steps: Vec<Step>,
    /// The position of the first item that is left to a later pass.
    pub rest: Option<usize>,
    /// The paths to prune, in order, once there is no such item.
    pub deletions: Vec<String>,
    pub findings: Findings,
}

#[derive(Debug)]
pub struct Step {
    /// Of its item among the sightings.
    pub position: usize,
    pub path: String,
    pub act: Act,
}

#[derive(Debug, PartialEq)]
pub enum Act {
    Enable,
    /// Stores the record of a write that is in place.
    Adopt(Record),
    Write(Box<Put>),
}

#[derive(Debug, Default, PartialEq)]
pub struct Put {
    /// The record to store first. It names every field that may reach Vault.
    pub before: Record,
    /// Whether a repeat may do harm.
    pub is_action: bool,
    /// Whether nothing has changed but Vault.
    pub is_repair: bool,
    /// The declared fields that Vault ignores.
    pub unknown: Vec<String>,
    /// The declared fields that are left out, so that Vault keeps the secret that it has.
    pub withheld: Vec<String>,
    /// The fields that are no longer declared, with their defaults.
    pub resets: Map<String, Value>,
    /// The credentials that are no longer declared, and that Vault keeps.
    pub released: Vec<String>,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.act {
            Act::Adopt(_) => write!(f, "record {} in Vault", self.path),
            _ => write!(f, "write {} in Vault", self.path),
        }
    }
}

impl Plan {
    /// What it would do, for `explain`.
    pub fn intentions(&self) -> impl Iterator<Item = String> {
        let engine = self.lacks_engine.then(|| format!("mount {RECORD_ENGINE} in Vault"));
        let deletions = self.deletions.iter().map(|path| format!("delete {path} in Vault"));
        let rest = self.rest.map(|_| "look at the remaining items in a further pass".to_owned());
        engine
            .into_iter()
            .chain(self.steps.iter().map(Step::to_string))
            .chain(rest)
            .chain(deletions)
    }
}

/// What one item needs. An error holds up what lies beneath it.
type Decision = Result<Option<Act>, String>;

pub fn plan(view: &View, resource: &Resource, now: Timestamp) -> Plan {
    let Some(ledger) = &view.ledger else {
        let lacks_engine = !view.sightings.is_empty() || !resource.entries.is_empty();
        return Plan { lacks_engine, entries: resource.entries.to_vec(), ..Plan::default() };
    };
    let known = ledger.entries.iter().chain(resource.entries).filter(|entry| entry.created);
    let created: HashSet<_> = known.map(|entry| &*entry.path).collect();
    let in_status: HashMap<_, _> =
        resource.entries.iter().map(|entry| (&*entry.path, entry)).collect();

    let mut plan = Plan::default();
    plan.ledger.owner.clone_from(&resource.key);
    plan.rest = (view.start..view.sightings.len())
        .find(|position| matches!(view.sightings[*position].seen, Seen::Skipped));
    let mut named = HashSet::new();
    let mut held = HashSet::new();
    for (position, sighting) in view.sightings.iter().enumerate() {
        let Sighting { item, seen } = sighting;
        let path = &*item.path;
        let old = in_status.get(path).copied();
        let mut is_created = created.contains(path);
        let decision = match item.parent.as_deref().is_some_and(|parent| held.contains(parent)) {
            true => None,
            false => Some(decide(sighting, is_created, old, now, &mut plan.findings)),
        };
        let is_first = named.insert(path);
        match decision {
            Some(Ok(None)) => {}
            Some(Ok(Some(_))) if position < view.start => {}
            Some(Ok(Some(act))) => {
                is_created |= creates(seen, old);
                plan.steps.push(Step { position, path: item.path.clone(), act });
            }
            Some(Err(cause)) => {
                plan.findings.fault(path, &cause);
                held.extend(is_first.then_some(path));
            }
            None => drop(held.insert(path)),
        }
        if is_first {
            plan.note(sighting, is_created, old);
        }
    }
    // Of what came with another resource's snapshot, only the items that this one names become its own.
    let ours = ledger.entries.iter().filter(|_| ledger.owner == resource.key);
    let ours = ours.chain(resource.entries).filter(|entry| entry.created);
    plan.prune(ours.filter(|entry| named.insert(&entry.path)), &in_status);
    // A mount whose path was mistyped is no longer named, and must not lose its data for that.
    let is_sound =
        !view.sightings.iter().any(|sighting| matches!(sighting.item.kind, Kind::Refused(_)));
    plan.deletions.retain(|path| resource.prune && (is_sound || !holds_data(path)));
    plan
}

fn decide(
    Sighting { item, seen }: &Sighting,
    is_created: bool,
    old: Option<&Entry>,
    now: Timestamp,
    findings: &mut Findings,
) -> Decision {
    match (&item.kind, seen) {
        (Kind::Refused(cause), _) | (_, Seen::Fault(cause)) => Err(cause.clone()),
        (Kind::Mount(mount), Seen::Mount(live)) => {
            mounts::check(&item.path, mount, live, is_created, findings)
        }
        (Kind::Mount(mount), _) => mounts::enable(mount),
        (Kind::Write(write), Seen::Write(live)) if live.is_action(&item.path, write) => {
            once::decide(&item.path, write, live, old, now, findings)
        }
        (Kind::Write(write), Seen::Write(live)) => {
            writes::decide(&item.path, write, live, findings)
        }
        (Kind::Write(_), _) => Ok(None),
    }
}

/// What was there before us and has since been deleted is still not ours.
fn creates(seen: &Seen, old: Option<&Entry>) -> bool {
    let Seen::Write(live) = seen else { return true };
    live.shown == Shown::Absent
        && live.record().is_none_or(|record| record.state == State::Unwritten)
        && old.is_none_or(|old| old.digest.is_none())
}

impl Plan {
    /// Puts an item that is named into the ledger and the status, where it belongs there.
    fn note(&mut self, Sighting { item, seen }: &Sighting, created: bool, old: Option<&Entry>) {
        let entry =
            Entry { path: item.path.clone(), created, deletable: item.deletable, digest: None };
        let is_carried_over = match (&item.kind, seen) {
            (Kind::Mount(_), _) | (Kind::Write(_), Seen::Nothing) => true,
            (_, Seen::Write(live)) => live.stored.is_some() || live.is_listed && !created,
            _ => false,
        };
        if matches!(item.kind, Kind::Mount(_)) && holds_data(&item.path) {
            self.entries.extend((created && item.deletable).then(|| entry.clone()));
        } else if !is_carried_over {
            self.entries.extend(old.cloned());
        }
        self.ledger.entries.extend(created.then_some(entry));
    }

    /// `left` is what the operator has created and the spec no longer names.
    fn prune<'a>(
        &mut self,
        left: impl Iterator<Item = &'a Entry>,
        in_status: &HashMap<&str, &Entry>,
    ) {
        // The ledger comes back with a snapshot, which may have been restored for the sake of that very
        // engine. So only the status can allow its data to be destroyed.
        let allowed = |entry: &&Entry| match holds_data(&entry.path) {
            true => in_status.get(&*entry.path).is_some_and(|entry| entry.deletable),
            false => entry.deletable,
        };
        // With `prune: false` they would pile up for ever.
        let mut bytes = 0;
        for entry in left.filter(allowed).take(ITEM_LIMIT) {
            bytes += entry.path.len();
            if bytes > ALL_PATHS_LIMIT {
                break;
            }
            let entry = Entry { digest: None, deletable: true, ..entry.clone() };
            self.entries.extend(holds_data(&entry.path).then(|| entry.clone()));
            self.deletions.push(entry.path.clone());
            self.ledger.entries.push(entry);
        }
        // Roles go before their mounts, and audit devices last.
        self.deletions.reverse();
    }
}
