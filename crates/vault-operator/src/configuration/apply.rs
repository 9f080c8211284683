//! Carries out the plan. An item that fails holds up only what lies beneath it.

use std::collections::HashSet;

use jiff::Timestamp;
use operator_core::{Failure, Outcome, Severity, Subject, text};
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::api::Entry;
use super::endpoints::Endpoint;
use super::findings::Findings;
use super::items::{Kind, RECORD_ENGINE, Write, nested};
use super::observe::read_back;
use super::observed::{LiveWrite, Seen, Sighting};
use super::plan::{Act, Plan, Put, Step};
use super::record::{self, LEDGER, Ledger, Record, State};
use super::reply::Written;
use super::store::Store;
use super::sweep::{Sweep, again};
use super::{APPLYING, Inside};
use crate::api::VaultService;
use crate::vault::Error;

/// The other queue writes the status too.
const STATUS_TRIES: usize = 5;
/// The most defaults that are tried one by one for a write.
const RESET_TRIES: usize = 20;

/// One pass over the plan. A long plan takes several.
pub struct Pass<'a> {
    pub vault: &'a Subject<VaultService>,
    pub inside: &'a Inside,
    /// After this, only what has begun is finished.
    pub deadline: Instant,
}

/// The outer error ends the pass. The inner one says why one item is not in place.
type Done<T> = Result<Result<T, String>, Failure>;

impl Pass<'_> {
    pub async fn carry_out(&self, plan: Plan, sweep: &mut Sweep) -> Result<Outcome, Failure> {
        let Plan { lacks_engine, ledger, entries, steps, rest, deletions, findings } = plan;
        if lacks_engine {
            self.store().create().await.map_err(unrecorded)?;
            return Ok(again(APPLYING));
        }
        if self.inside.view.ledger.as_ref().is_some_and(|stored| *stored != ledger) {
            self.store().put(LEDGER, &ledger).await.map_err(unrecorded)?;
        }
        self.write_entries(|stored| stored.clone_from(&entries)).await?;

        let sources = self.inside.sources.checksum();
        sweep.is_outdated |= sweep.next > 0 && sweep.sources != sources;
        sweep.sources = sources;
        sweep.findings.extend(findings);
        let untaken = self.take_steps(&steps, sweep).await?;
        if let Some(next) = untaken.into_iter().chain(rest).min() {
            return Ok(sweep.pause(next));
        }
        self.prune(&deletions, ledger, sweep).await?;
        std::mem::take(sweep).finish(self.vault.get().spec.configuration.is_some())
    }

    /// Returns the position of the first step that there was no time for.
    async fn take_steps(
        &self,
        steps: &[Step],
        sweep: &mut Sweep,
    ) -> Result<Option<usize>, Failure> {
        let mut undone = HashSet::new();
        for (number, step) in steps.iter().enumerate() {
            let sighting = &self.inside.view.sightings[step.position];
            if sighting.item.parent.as_ref().is_some_and(|parent| undone.contains(parent)) {
                undone.insert(&step.path);
                continue;
            }
            if number > 0 && Instant::now() > self.deadline {
                return Ok(Some(step.position));
            }
            match self.take_step(step, sighting).await? {
                Ok(findings) => {
                    sweep.findings.extend(findings);
                    // Something that undoes each repair must not keep the operator busy.
                    sweep.is_outdated |= !matches!(&step.act, Act::Write(put) if put.is_repair);
                }
                Err(cause) => {
                    undone.insert(&step.path);
                    sweep.findings.fault(&step.path, &cause);
                    sweep.has_failed = true;
                }
            }
        }
        Ok(None)
    }

    async fn take_step(&self, step: &Step, Sighting { item, seen }: &Sighting) -> Done<Findings> {
        let path = &step.path;
        let mut findings = Findings::default();
        match (&step.act, &item.kind, seen) {
            (Act::Adopt(record), ..) => {
                return self.record(path, record).await.map(|()| Ok(findings));
            }
            (Act::Enable, Kind::Mount(mount), _) => {
                let body = json!({ "type": mount.type_, "options": mount.options });
                let reply = match self.inside.client.write(path, body).await {
                    Ok(reply) => reply,
                    Err(error) => return Ok(Err(error.to_string())),
                };
                let warnings = reply["warnings"].as_array().into_iter().flatten();
                for warning in warnings.filter_map(Value::as_str).take(5) {
                    findings.warning(path, &format!("Vault warns: {warning}"));
                }
            }
            (Act::Write(put), Kind::Write(write), Seen::Write(live)) => {
                match self.write(path, write, live, put).await? {
                    Ok(record) => findings.recorded(path, write, &record),
                    Err(cause) => return Ok(Err(cause)),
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

    async fn write(&self, path: &str, write: &Write, live: &LiveWrite, put: &Put) -> Done<Record> {
        if put.is_action {
            self.ensure_spec_is_current().await?;
            let key = record::key(path);
            let swap = self.store().swap(&key, live.stored.as_ref(), &put.before).await;
            if !swap.map_err(unrecorded)? {
                return Err(changed());
            }
        } else if live.stored.as_ref() != Some(&put.before) {
            self.record(path, &put.before).await?;
        }
        let (reply, refused) = match self.send(path, write, put).await {
            Ok(answer) => answer,
            Err(error) => {
                let cause = match &error {
                    Error::Refused { code, .. } if !write.from.is_empty() => {
                        format!("Vault answers {code}, with a text that may quote dataFrom")
                    }
                    _ => error.to_string(),
                };
                if let Some(state) = state_after(path, &error, &cause).filter(|_| put.is_action) {
                    self.record(path, &Record { state, ..put.before.clone() }).await?;
                }
                return Ok(Err(cause));
            }
        };
        // If this fails the write is recorded all the same, so that no secret is sent again.
        let shown = read_back(&self.inside.client, path, write).await.ok().and_then(Result::ok);
        let written =
            Written { path, write, live, put, reply, shown, refused, now: Timestamp::now() };
        let record = written.record(&self.inside.sources);
        self.record(path, &record).await.map(|()| Ok(record))
    }

    /// Returns Vault's reply, and the removed fields whose default it refused.
    async fn send(
        &self,
        path: &str,
        write: &Write,
        put: &Put,
    ) -> Result<(Value, Vec<String>), Error> {
        let mut declared = self.inside.sources.data(write);
        declared.retain(|field, _| !put.withheld.contains(field));
        let send = async |mut fields: Map<String, Value>| {
            fields.extend(declared.clone());
            let body =
                if write.endpoint == Endpoint::Tune { nested(fields) } else { fields.into() };
            match self.inside.client.write(path, body).await {
                // An AppRole's secret ID.
                Err(error) if error.says("already registered") => Ok(Value::Null),
                answer => answer,
            }
        };
        match send(put.resets.clone()).await {
            Err(Error::Refused { code: 400 | 500, .. }) if !put.resets.is_empty() => {}
            answer => return Ok((answer?, Vec::new())),
        }
        // One default that Vault refuses must not hold up the other fields.
        let mut reply = send(Map::new()).await?;
        let mut refused: Vec<_> = put.resets.keys().skip(RESET_TRIES).cloned().collect();
        for (field, default) in put.resets.iter().take(RESET_TRIES) {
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
        mut ledger: Ledger,
        sweep: &mut Sweep,
    ) -> Result<(), Failure> {
        let mut gone = HashSet::new();
        for (number, path) in paths.iter().enumerate() {
            if number > 0 && Instant::now() > self.deadline {
                break;
            }
            self.ensure_spec_is_current().await?;
            match self.inside.client.delete(path).await {
                Ok(()) => {
                    self.vault.event(Severity::Normal, "Pruned", &format!("Deleted {path}")).await
                }
                // Its mount has gone.
                Err(Error::Refused { code: 404, .. }) => {}
                Err(Error::Refused { code: 405, .. }) => {
                    let message = format!("{path} stays as it is, since Vault cannot delete it");
                    self.vault.event(Severity::Warning, "NotPruned", &message).await;
                    gone.insert(path);
                    continue;
                }
                Err(error) => {
                    sweep.findings.fault(path, &error.to_string());
                    sweep.has_failed = true;
                    continue;
                }
            }
            self.store().remove(&record::key(path)).await.map_err(unrecorded)?;
            gone.insert(path);
        }
        if gone.is_empty() {
            return Ok(());
        }
        sweep.is_outdated = true;
        ledger.entries.retain(|entry| !gone.contains(&entry.path));
        self.store().put(LEDGER, &ledger).await.map_err(unrecorded)?;
        self.write_entries(|entries| entries.retain(|entry| !gone.contains(&entry.path))).await
    }

    async fn record(&self, path: &str, record: &Record) -> Result<(), Failure> {
        self.store().put(&record::key(path), record).await.map_err(unrecorded)
    }

    /// What cannot be undone must not rest on a spec that has been put right since.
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

    fn store(&self) -> Store<'_> {
        Store(&self.inside.client)
    }
}

/// What is known of a write that must not be repeated, once it has failed. `None` if there was no answer.
fn state_after(path: &str, error: &Error, cause: &str) -> Option<State> {
    // A rotation fails with 500 while its database is down, and leaves no second credential behind.
    let is_rotation = path.split('/').any(|part| ["rotate-root", "rotate-role"].contains(&part));
    match error {
        Error::Refused { code: 500, .. } if !is_rotation => {
            Some(State::Failed(text::shorten(cause, 400)))
        }
        Error::Refused { .. } => Some(State::Unwritten),
        _ => error.was_not_sent().then_some(State::Unwritten),
    }
}

fn unrecorded(error: Error) -> Failure {
    Failure::transient("VaultError", format!("Cannot write to the engine {RECORD_ENGINE}: {error}"))
}

fn changed() -> Failure {
    Failure::conflict("The resource changed while Vault was being configured")
}
