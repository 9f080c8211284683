//! Sends the planned writes and deletions to Vault, and records each. An item that fails blocks
//! only the items beneath it.
//!
//! An item is one path in Vault's API that `spec.configuration` declares. Its record, stored inside Vault, notes what
//! the operator wrote there. A pass is one reconcile, and a round is the passes that it takes to check every item.

use std::collections::HashSet;
use std::time::Instant;

use jiff::Timestamp;
use operator_core::{Failure, Outcome, Severity, Subject, lock};
use serde_json::{Map, Value, json};

use super::observed::{Contents, Live, LiveWrite, Observed, ObservedItem};
use super::plan::reply::{Accepted, state_after_refusal};
use super::plan::{Action, Plan, PlannedWrite, Step};
use crate::api::VaultService;
use crate::client::configuration::{Records, read_back};
use crate::client::{CHANGE_TIMEOUT, Client, Error};
use crate::context::Context;
use crate::model::configuration::{
    ALIASES, APPLYING, Endpoint, Entry, Findings, INVENTORY, Inventory, Kind, RECORD_ENGINE,
    Record, Round, State, Write, again, group_of_alias, nested, record,
};
use crate::model::rights::DECLARED;

/// How often a status write is retried after a conflict with the `cluster` reconciler, which writes the same status.
const STATUS_TRIES: usize = 5;
/// If Vault refuses a write that resets several fields, at most this many are then tried one by
/// one.
const RESET_TRIES: usize = 20;

pub async fn apply(
    context: &Context,
    vault: &Subject<VaultService>,
    observed: &Observed,
    plan: &Plan,
) -> Result<Outcome, Failure> {
    if plan.abandons_round {
        lock(&context.rounds).remove(vault.key());
    }
    let (None, Ok((login, contents))) = (&plan.idle, &observed.vault) else {
        return plan.idle.clone().ok_or_else(changed);
    };
    let client = Client::connect(&login.address).map_err(unrecorded)?;
    let client = client.within(CHANGE_TIMEOUT).with_token(&login.token);
    // The deadline is earlier than the reconcile's own, to leave time for the write then under way, which must not be
    // cut off.
    let deadline = observed.started + context.core.flags().reconcile_timeout * 3 / 5;
    let generation = observed.generation;
    let round = lock(&context.rounds).remove(vault.key());
    let mut round = round.filter(|round| round.generation == generation).unwrap_or_default();
    let result = Pass { vault, client, contents, deadline }.run(plan, &mut round).await;
    if round.next > 0 {
        // A pass that failed may have written something first.
        let is_outdated = round.is_outdated || result.is_err();
        let round = Round { generation, is_outdated, ..round };
        lock(&context.rounds).insert(vault.key().clone(), round);
    }
    result
}

/// The writes of one reconcile. A long plan takes several passes.
struct Pass<'a> {
    vault: &'a Subject<VaultService>,
    client: Client,
    contents: &'a Contents,
    /// No new write is begun after this time.
    deadline: Instant,
}

/// The outer error ends the whole pass. The inner error says why this one item failed.
type ItemResult<T> = Result<Result<T, String>, Failure>;

impl Pass<'_> {
    async fn run(&self, plan: &Plan, round: &mut Round) -> Result<Outcome, Failure> {
        let Plan { lacks_engine, inventory, entries, steps, rest, deletions, findings, .. } = plan;
        if let Some(policy) = &plan.policy {
            let failed = |error| {
                Failure::transient(
                    "VaultError",
                    format!("Cannot write the policy {DECLARED}: {error}"),
                )
            };
            return self
                .client
                .write_policy(DECLARED, policy)
                .await
                .map(|()| again(APPLYING))
                .map_err(failed);
        }
        if *lacks_engine {
            self.records().create().await.map_err(unrecorded)?;
            return Ok(again(APPLYING));
        }
        if self.contents.inventory.as_ref().is_some_and(|stored| stored != inventory) {
            self.records().put(INVENTORY, inventory).await.map_err(unrecorded)?;
        }
        self.write_entries(|stored| stored.clone_from(entries)).await?;

        let sources = self.contents.sources.checksum();
        round.is_outdated |= round.next > 0 && round.sources != sources;
        round.sources = sources;
        round.findings.extend(findings.clone());
        let postponed = self.apply_steps(steps, round).await?;
        if let Some(next) = postponed.into_iter().chain(*rest).min() {
            return Ok(round.pause(next));
        }
        self.prune(deletions, inventory.clone(), round).await?;
        std::mem::take(round).finish(plan.is_declared)
    }

    /// Applies steps until the deadline. Returns the item position of the first step that is left
    /// over, if any.
    async fn apply_steps(
        &self,
        steps: &[Step],
        round: &mut Round,
    ) -> Result<Option<usize>, Failure> {
        let mut failed = HashSet::new();
        for (number, step) in steps.iter().enumerate() {
            let observed = &self.contents.items[step.position];
            if observed.item.parent.as_ref().is_some_and(|parent| failed.contains(parent)) {
                failed.insert(&step.path);
                continue;
            }
            if number > 0 && Instant::now() > self.deadline {
                return Ok(Some(step.position));
            }
            match self.apply_step(step, observed).await? {
                Ok(findings) => {
                    round.findings.extend(findings);
                    // A repair asks for no further round. Otherwise another writer that undoes each
                    // repair would keep the operator in a tight loop.
                    round.is_outdated |=
                        !matches!(&step.action, Action::Write(planned) if planned.is_repair);
                }
                Err(cause) => {
                    failed.insert(&step.path);
                    round.findings.fault(&step.path, &cause);
                    round.has_failed = true;
                }
            }
        }
        Ok(None)
    }

    async fn apply_step(
        &self,
        step: &Step,
        ObservedItem { item, live }: &ObservedItem,
    ) -> ItemResult<Findings> {
        let path = &step.path;
        let mut findings = Findings::default();
        match (&step.action, &item.kind, live) {
            (Action::Adopt(record), ..) => {
                return self.save_record(path, record).await.map(|()| Ok(findings));
            }
            (Action::Enable, Kind::Mount(mount), _) => {
                let body = json!({ "type": mount.type_, "options": mount.options });
                let reply = match self.client.write(path, body).await {
                    Ok(reply) => reply,
                    Err(error) => return Ok(Err(error.to_string())),
                };
                let warnings = reply["warnings"].as_array().into_iter().flatten();
                for warning in warnings.filter_map(Value::as_str).take(5) {
                    findings.warning(path, &format!("Vault warns: {warning}"));
                }
            }
            (Action::Write(planned), Kind::Write(write), Live::Write(live)) => {
                match self.write(path, write, live, planned).await? {
                    Ok(record) => findings.recorded(path, write, &record),
                    Err(cause) => return Ok(Err(cause)),
                }
            }
            (Action::SetAlias(fields), ..) => {
                if let Err(error) = self.client.write(ALIASES, fields.clone()).await {
                    return Ok(Err(error.to_string()));
                }
            }
            _ => return Ok(Ok(findings)),
        }
        self.vault.event(Severity::Normal, "Configured", &format!("Wrote {path}")).await;
        for (reason, lines) in
            [("FieldsIgnored", &findings.faults), ("VaultWarned", &findings.warnings)]
        {
            if !lines.is_empty() {
                self.vault.event(Severity::Warning, reason, &lines.join("; ")).await;
            }
        }
        Ok(Ok(findings))
    }

    /// Records that the write is about to be sent, sends the write, reads it back, and stores the final record.
    async fn write(
        &self,
        path: &str,
        write: &Write,
        live: &LiveWrite,
        planned: &PlannedWrite,
    ) -> ItemResult<Record> {
        if planned.is_unrepeatable {
            self.ensure_spec_is_current().await?;
            let key = record::key(path);
            let swap = self.records().swap(&key, live.stored.as_ref(), &planned.before).await;
            if !swap.map_err(unrecorded)? {
                return Err(changed());
            }
        } else if live.stored.as_ref() != Some(&planned.before) {
            self.save_record(path, &planned.before).await?;
        }
        let (reply, refused) = match self.send(path, write, planned).await {
            Ok(answer) => answer,
            Err(error) => {
                let cause = match &error {
                    Error::Refused { code, .. } if !write.from.is_empty() => {
                        format!("Vault answers {code}, with a text that may quote dataFrom")
                    }
                    _ => error.to_string(),
                };
                let state = match error {
                    Error::Refused { code, .. } => Some(state_after_refusal(path, code, &cause)),
                    // With no answer the record stays `Started`, unless nothing was sent.
                    _ => error.was_not_sent().then_some(State::Unwritten),
                };
                if let Some(state) = state.filter(|_| planned.is_unrepeatable) {
                    self.save_record(path, &Record { state, ..planned.before.clone() }).await?;
                }
                return Ok(Err(cause));
            }
        };
        // If the read fails, the write is still recorded, so that a credential is not sent twice.
        let shown = read_back(&self.client, path, write).await.ok().and_then(Result::ok);
        let written =
            Accepted { path, write, live, planned, reply, shown, refused, now: Timestamp::now() };
        let record = written.record(&self.contents.sources);
        self.save_record(path, &record).await.map(|()| Ok(record))
    }

    /// Sends the write. Returns Vault's reply, and the removed fields whose default Vault refused.
    async fn send(
        &self,
        path: &str,
        write: &Write,
        planned: &PlannedWrite,
    ) -> Result<(Value, Vec<String>), Error> {
        let mut declared = self.contents.sources.data(write);
        declared.retain(|field, _| !planned.withheld.contains(field));
        let send = async |mut fields: Map<String, Value>| {
            fields.extend(declared.clone());
            let body =
                if write.endpoint == Endpoint::Tune { nested(fields) } else { fields.into() };
            match self.client.write(path, body).await {
                // Vault says this if an AppRole already has this custom secret ID, which is what
                // was wanted.
                Err(error) if error.says("already registered") => Ok(Value::Null),
                answer => answer,
            }
        };
        match send(planned.resets.clone()).await {
            Err(Error::Refused { code: 400 | 500, .. }) if !planned.resets.is_empty() => {}
            answer => return Ok((answer?, Vec::new())),
        }
        // One default that Vault refuses must not hold up the other fields.
        let mut reply = send(Map::new()).await?;
        let mut refused: Vec<_> = planned.resets.keys().skip(RESET_TRIES).cloned().collect();
        for (field, default) in planned.resets.iter().take(RESET_TRIES) {
            match send(Map::from_iter([(field.clone(), default.clone())])).await {
                Ok(later) => reply = later,
                Err(Error::Refused { code: 400 | 500, .. }) => refused.push(field.clone()),
                Err(error) => return Err(error),
            }
        }
        Ok((reply, refused))
    }

    async fn prune(
        &self,
        paths: &[String],
        mut inventory: Inventory,
        round: &mut Round,
    ) -> Result<(), Failure> {
        let mut gone = HashSet::new();
        for (number, path) in paths.iter().enumerate() {
            if number > 0 && Instant::now() > self.deadline {
                break;
            }
            self.ensure_spec_is_current().await?;
            match self.delete(path).await {
                Ok(()) => {
                    self.vault.event(Severity::Normal, "Pruned", &format!("Deleted {path}")).await
                }
                // The item's mount has been disabled, and the item went with it.
                Err(Error::Refused { code: 404, .. }) => {}
                Err(Error::Refused { code: 405, .. }) => {
                    let message = format!("{path} stays as it is, since Vault cannot delete it");
                    self.vault.event(Severity::Warning, "NotPruned", &message).await;
                    gone.insert(path);
                    continue;
                }
                Err(error) => {
                    round.findings.fault(path, &error.to_string());
                    round.has_failed = true;
                    continue;
                }
            }
            self.records().remove(&record::key(path)).await.map_err(unrecorded)?;
            gone.insert(path);
        }
        if gone.is_empty() {
            return Ok(());
        }
        round.is_outdated = true;
        inventory.entries.retain(|entry| !gone.contains(&entry.path));
        self.records().put(INVENTORY, &inventory).await.map_err(unrecorded)?;
        self.write_entries(|entries| entries.retain(|entry| !gone.contains(&entry.path))).await
    }

    async fn delete(&self, path: &str) -> Result<(), Error> {
        let Some(group) = group_of_alias(path) else { return self.client.delete(path).await };
        match self.client.read(&group).await?["alias"]["id"].as_str() {
            Some(id) => self.client.delete(&format!("{ALIASES}/id/{id}")).await,
            None => Ok(()),
        }
    }

    async fn save_record(&self, path: &str, record: &Record) -> Result<(), Failure> {
        self.records().put(&record::key(path), record).await.map_err(unrecorded)
    }

    /// Reads the resource live, and fails if its spec has changed since the plan. A deletion or a
    /// once-only write must not follow a mistake that the user has just corrected.
    async fn ensure_spec_is_current(&self) -> Result<(), Failure> {
        let planned = self.vault.get().metadata.generation;
        match self.vault.refresh().await?.metadata.generation == planned {
            true => Ok(()),
            false => Err(changed()),
        }
    }

    async fn write_entries(&self, edit: impl Fn(&mut Vec<Entry>)) -> Result<(), Failure> {
        for _ in 0..STATUS_TRIES {
            match self.vault.write_status(|status| edit(&mut status.configuration)).await {
                Err(failure) if failure.is_conflict() => self.ensure_spec_is_current().await?,
                written => return written.map(drop),
            }
        }
        Err(changed())
    }

    fn records(&self) -> Records<'_> {
        Records(&self.client)
    }
}

fn unrecorded(error: Error) -> Failure {
    Failure::transient("VaultError", format!("Cannot write to the engine {RECORD_ENGINE}: {error}"))
}

fn changed() -> Failure {
    Failure::conflict("The resource changed while Vault was being configured")
}
