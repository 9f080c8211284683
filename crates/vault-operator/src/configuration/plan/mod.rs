//! Decides what to write to Vault and what to prune, by comparing each item (a path that `spec.configuration` declares)
//! with what Vault shows and with the operator's record of what it last wrote there.
//!
//! The inventory lists the items that the operator created. A step is one write. A pass is one reconcile, and a round
//! is the passes that it takes to check every item.

mod mounts;
mod once;
pub mod reply;
mod steps;
mod writes;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use operator_core::{Failure, Outcome};
use serde_json::json;
use steps::Decision;
pub use steps::{Action, PlannedWrite, Step};

use super::observed::{Contents, Live, Observed, ObservedItem, Unavailable};
use crate::model::configuration::{
    ALL_PATHS_LIMIT, Entry, Findings, ITEM_LIMIT, Inventory, Kind, NOT_CONFIGURED, RECORD_ENGINE,
    Shown, Spec, State, canonical, holds_data,
};

const AWAIT_VAULT: Duration = Duration::from_secs(3);
const AWAIT_ENGINE: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct Plan {
    /// The outcome to report if nothing can or need be done in Vault. There are then no steps.
    pub idle: Option<Outcome>,
    /// Whether the round under way is abandoned, because a restore may change what it has checked.
    pub abandons_round: bool,
    /// Whether the resource has a `spec.configuration`.
    pub is_declared: bool,
    /// The policy with the declared paths, if it must be written. Nothing else is done in such a pass.
    pub policy: Option<String>,
    /// Whether the kv engine for the records must be mounted. Nothing else is done in such a pass.
    pub lacks_engine: bool,
    /// The new inventory. It is stored before any step, so that the operator knows what it created
    /// even if it is killed right after a write.
    pub inventory: Inventory,
    /// The new `status.configuration`, which is also stored before any step.
    pub entries: Vec<Entry>,
    pub steps: Vec<Step>,
    /// The position of the first item that is left to a later pass.
    pub rest: Option<usize>,
    /// The paths to delete, in order. They are deleted only in the last pass of a round.
    pub deletions: Vec<String>,
    pub findings: Findings,
}

impl Plan {
    /// The plan as sentences for `explain`.
    pub fn describe(&self) -> impl Iterator<Item = String> {
        let engine = self.lacks_engine.then(|| format!("mount {RECORD_ENGINE} in Vault"));
        let deletions = self.deletions.iter().map(|path| format!("delete {path} in Vault"));
        let rest = self.rest.map(|_| "look at the remaining items in a further pass".to_owned());
        let policy = self
            .policy
            .as_ref()
            .map(|_| "let the operator's login reach the declared paths".to_owned());
        policy
            .into_iter()
            .chain(engine)
            .chain(self.steps.iter().map(Step::to_string))
            .chain(rest)
            .chain(deletions)
    }
}

pub fn plan(spec: &Spec, observed: &Observed, now: Timestamp) -> Result<Plan, Failure> {
    let cause = match &observed.vault {
        Ok((_, contents)) => {
            return Ok(Plan { is_declared: spec.is_declared, ..compare(contents, spec, now) });
        }
        Err(cause) => *cause,
    };
    let wait = |reason, message: &str| Outcome::waiting(reason, message).recheck(AWAIT_VAULT);
    let outcome = match (cause, &spec.items) {
        _ if !spec.is_managed => Outcome::done(NOT_CONFIGURED, "There is no spec.configuration"),
        (Unavailable::NotAsked, Err(refusal)) if !spec.is_suspended => return Err(refusal.clone()),
        (Unavailable::NotAsked, _) => Outcome::waiting("Paused", "Nothing is changed in Vault"),
        (Unavailable::Restoring, _) => wait("Restoring", "Waiting for the restore to end"),
        (Unavailable::NoAuditVolume, _) => {
            wait("AwaitingVault", "Waiting for every pod to have its audit volume")
        }
        (Unavailable::NoActivePod, _) => wait("AwaitingVault", "Waiting for an active pod"),
        (Unavailable::NoLogin, _) => {
            let message = format!("Waiting for a login that works in Secret {}", spec.keys_secret);
            wait("CredentialsMissing", &message)
        }
        (Unavailable::NoRights, _) => wait(
            "AwaitingRights",
            "Waiting for the operator's login to get its rights. The condition LoginOutdated says if it needs you",
        ),
        (Unavailable::EngineStarting, _) => {
            Outcome::waiting("AwaitingVault", "Waiting for a new kv engine").recheck(AWAIT_ENGINE)
        }
    };
    let abandons_round = cause == Unavailable::Restoring;
    Ok(Plan { idle: Some(outcome.silent()), abandons_round, ..Plan::default() })
}

/// Plans the writes and deletions for a Vault that has been read.
pub fn compare(contents: &Contents, spec: &Spec, now: Timestamp) -> Plan {
    if contents.missing_policy.is_some() {
        return Plan { policy: contents.missing_policy.clone(), ..Plan::default() };
    }
    let Some(inventory) = &contents.inventory else {
        let lacks_engine = !contents.items.is_empty() || !spec.entries.is_empty();
        return Plan { lacks_engine, entries: spec.entries.clone(), ..Plan::default() };
    };
    let known = inventory.entries.iter().chain(&spec.entries).filter(|entry| entry.created);
    let created: HashSet<_> = known.map(|entry| canonical(&entry.path)).collect();
    let in_status: HashMap<_, _> = spec.entries.iter().map(|entry| (&*entry.path, entry)).collect();

    let mut plan = Plan::default();
    plan.inventory.owner.clone_from(&spec.key);
    plan.rest = (contents.start..contents.items.len())
        .find(|position| matches!(contents.items[*position].live, Live::Skipped));
    let mut named = HashSet::new();
    // The paths of items with a fault. The items beneath them are not planned.
    let mut blocked = HashSet::new();
    for (position, observed) in contents.items.iter().enumerate() {
        let ObservedItem { item, live } = observed;
        let path = &*item.path;
        let old = in_status.get(path).copied();
        let mut is_created = created.contains(&canonical(path));
        let decision = match item.parent.as_deref().is_some_and(|parent| blocked.contains(parent)) {
            true => None,
            false => Some(decide(observed, is_created, old, now, &mut plan.findings)),
        };
        let is_first = named.insert(canonical(path));
        match decision {
            Some(Ok(None)) => {}
            Some(Ok(Some(_))) if position < contents.start => {}
            Some(Ok(Some(action))) => {
                is_created |= creates(live, old);
                plan.steps.push(Step { position, path: item.path.clone(), action });
            }
            Some(Err(cause)) => {
                plan.findings.fault(path, &cause);
                blocked.extend(is_first.then_some(path));
            }
            None => drop(blocked.insert(path)),
        }
        if is_first {
            plan.track(observed, is_created, old);
        }
    }
    // An inventory that came with another resource's snapshot gives no right to prune. Its items
    // become this resource's only by being declared.
    let ours = inventory.entries.iter().filter(|_| inventory.owner == spec.key);
    let ours = ours.chain(&spec.entries).filter(|entry| entry.created);
    plan.prune(ours.filter(|entry| named.insert(canonical(&entry.path))), &in_status);
    // A refused item may be a mount whose path was mistyped. The real mount then looks undeclared,
    // and must not lose its data for that.
    let all_are_valid =
        !contents.items.iter().any(|observed| matches!(observed.item.kind, Kind::Refused(_)));
    plan.deletions.retain(|path| spec.prune && (all_are_valid || !holds_data(path)));
    plan
}

fn decide(
    ObservedItem { item, live }: &ObservedItem,
    is_created: bool,
    old: Option<&Entry>,
    now: Timestamp,
    findings: &mut Findings,
) -> Decision {
    match (&item.kind, live) {
        (Kind::Refused(cause), _) | (_, Live::Fault(cause)) => Err(cause.clone()),
        (Kind::Mount(mount), Live::Mount(live)) => {
            mounts::check(&item.path, mount, live, is_created, findings)
        }
        (Kind::Mount(mount), _) => mounts::enable(mount),
        (Kind::Write(write), Live::Write(live)) if live.is_unrepeatable(&item.path, write) => {
            once::decide(&item.path, write, live, old, now, findings)
        }
        (Kind::Write(write), Live::Write(live)) => {
            writes::decide(&item.path, write, live, findings)
        }
        (Kind::Alias(alias), Live::Alias(live)) => {
            // Vault ignores the case of an alias's name.
            let is_set = live.current.as_ref().is_some_and(|(name, accessor)| {
                name.to_lowercase() == alias.name.to_lowercase() && *accessor == live.accessor
            });
            let fields = json!({ "name": alias.name, "mount_accessor": live.accessor, "canonical_id": live.group_id });
            Ok((!is_set).then_some(Action::SetAlias(fields)))
        }
        (Kind::Write(_) | Kind::Alias(_), _) => Ok(None),
    }
}

/// Whether the planned step creates the item, which makes it the operator's to prune. An item that
/// existed before the operator first wrote it never counts, even if someone has deleted it since.
fn creates(live: &Live, old: Option<&Entry>) -> bool {
    let live = match live {
        Live::Write(live) => live,
        Live::Alias(live) => return live.current.is_none(),
        _ => return true,
    };
    live.shown == Shown::Absent
        && live.record().is_none_or(|record| record.state == State::Unwritten)
        && old.is_none_or(|old| old.digest.is_none())
}

impl Plan {
    /// Adds a declared item to the new inventory if the operator created it, and to the new status
    /// entries if it needs one.
    ///
    /// A status entry is needed for a mount whose data may be destroyed, and for an item whose entry from the
    /// operator's first release has not yet been replaced by a record inside Vault.
    fn track(
        &mut self,
        ObservedItem { item, live }: &ObservedItem,
        created: bool,
        old: Option<&Entry>,
    ) {
        let entry =
            Entry { path: item.path.clone(), created, deletable: item.deletable, digest: None };
        let is_carried_over = match (&item.kind, live) {
            (Kind::Mount(_), _) | (Kind::Write(_), Live::Nothing) => true,
            (_, Live::Write(live)) => live.stored.is_some() || live.is_listed && !created,
            _ => false,
        };
        if matches!(item.kind, Kind::Mount(_)) && holds_data(&item.path) {
            self.entries.extend((created && item.deletable).then(|| entry.clone()));
        } else if !is_carried_over {
            self.entries.extend(old.cloned());
        }
        self.inventory.entries.extend(created.then_some(entry));
    }

    /// Plans the deletion of `left`, the items that the operator created and that the spec does not
    /// declare.
    fn prune<'a>(
        &mut self,
        left: impl Iterator<Item = &'a Entry>,
        in_status: &HashMap<&str, &Entry>,
    ) {
        // Only the status can allow a mount's data to be destroyed. The inventory comes back with a
        // snapshot, which the user may have restored precisely to recover that mount.
        let allowed = |entry: &&Entry| match holds_data(&entry.path) {
            true => in_status.get(&*entry.path).is_some_and(|entry| entry.deletable),
            false => entry.deletable,
        };
        // The list is bounded, because with `prune: false` its entries would pile up for ever.
        let mut bytes = 0;
        for entry in left.filter(allowed).take(ITEM_LIMIT) {
            bytes += entry.path.len();
            if bytes > ALL_PATHS_LIMIT {
                break;
            }
            let entry = Entry { digest: None, deletable: true, ..entry.clone() };
            self.entries.extend(holds_data(&entry.path).then(|| entry.clone()));
            self.deletions.push(entry.path.clone());
            self.inventory.entries.push(entry);
        }
        // Roles go before their mounts, and audit devices last.
        self.deletions.reverse();
    }
}
