//! Carries out the plan. An item that fails holds up only what lies beneath it.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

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
use super::{Inside, NOT_CONFIGURED};
use crate::api::VaultService;
use crate::vault::Error;

/// The other queue writes the status too.
const STATUS_TRIES: usize = 5;
/// The most defaults that are tried one by one for a write.
const RESET_TRIES: usize = 20;
const NEXT_PASS: Duration = Duration::from_millis(200);

/// When each path last failed.
pub type Failures = HashMap<String, Instant>;

/// One pass over the plan. A long plan takes several.
pub struct Pass<'a> {
    pub vault: &'a Subject<VaultService>,
    pub inside: &'a Inside,
    /// After this, only what has begun is finished.
    pub deadline: Instant,
}

/// The outer error ends the pass. The inner one says why one item is not in place.
type Done<T> = Result<Result<T, String>, Failure>;

#[derive(Default)]
struct Tally {
    findings: Findings,
    failures: Failures,
    /// Whether something was done that may make further work possible.
    progressed: bool,
    /// The first path that there was no time for.
    postponed: Option<String>,
}

impl Pass<'_> {
    pub async fn carry_out(&self, plan: Plan, failures: &mut Failures) -> Result<Outcome, Failure> {
        let applying = Outcome::waiting("Applying", "Writing spec.configuration to Vault");
        let applying = applying.recheck(NEXT_PASS).silent();
        let Plan { lacks_engine, ledger, entries, mut steps, deletions, findings } = plan;
        if lacks_engine {
            self.store().create().await.map_err(unrecorded)?;
            return Ok(applying);
        }
        if self.inside.view.ledger.as_ref().is_some_and(|stored| *stored != ledger) {
            self.store().put(LEDGER, &ledger).await.map_err(unrecorded)?;
        }
        self.write_entries(|stored| stored.clone_from(&entries)).await?;

        self.put_failed_last(&mut steps, failures);
        let mut tally = Tally { findings, ..Tally::default() };
        self.take_steps(&steps, &mut tally).await?;
        self.prune(&deletions, ledger, &mut tally).await?;
        let has_failed = !tally.failures.is_empty();
        let planned: HashSet<_> = steps.iter().map(|step| &step.path).collect();
        failures.extend(tally.failures);
        failures.retain(|path, _| planned.contains(path));

        let mut findings = tally.findings;
        if tally.progressed || tally.postponed.is_some() && !has_failed {
            return Ok(applying);
        }
        if let Some(path) = &tally.postponed {
            findings.fault(path, "it waits behind items that are slow to fail");
        }
        findings.faults.sort();
        findings.warnings.sort();
        let applied = "Vault is configured as spec.configuration says";
        match (findings.faults.is_empty(), findings.message()) {
            (false, message) if has_failed => Err(Failure::transient("ItemsFailed", message)),
            (false, message) => Err(Failure::terminal("ItemsFailed", message)),
            _ if self.vault.get().spec.configuration.is_none() => {
                Ok(Outcome::done(NOT_CONFIGURED, "There is no spec.configuration").silent())
            }
            (true, message) if message.is_empty() => Ok(Outcome::done("Applied", applied).silent()),
            (true, message) => {
                Ok(Outcome::done("Applied", format!("{applied}. {message}")).silent())
            }
        }
    }

    /// What is slow to fail must not use up the time of every pass. An item stays behind its parent.
    fn put_failed_last(&self, steps: &mut [Step], failures: &Failures) {
        let mut turns = HashMap::<String, Option<Instant>>::new();
        for step in steps.iter() {
            let parent = self.inside.view.sightings[step.position].item.parent.as_ref();
            let parents_turn = parent.and_then(|parent| *turns.get(parent)?);
            turns.insert(step.path.clone(), failures.get(&step.path).copied().max(parents_turn));
        }
        steps.sort_by_key(|step| turns[&step.path]);
    }

    async fn take_steps(&self, steps: &[Step], tally: &mut Tally) -> Result<(), Failure> {
        let mut undone: HashSet<_> = steps.iter().map(|step| &step.path).collect();
        let mut is_first = true;
        for step in steps {
            let sighting = &self.inside.view.sightings[step.position];
            if sighting.item.parent.as_ref().is_some_and(|parent| undone.contains(parent)) {
                continue;
            }
            if !std::mem::take(&mut is_first) && Instant::now() > self.deadline {
                tally.postponed = Some(step.path.clone());
                break;
            }
            match self.take_step(step, sighting).await? {
                Ok(findings) => {
                    undone.remove(&step.path);
                    tally.findings.extend(findings);
                    // Something that undoes each repair must not keep the operator busy.
                    tally.progressed |= !matches!(&step.act, Act::Write(put) if put.is_repair);
                }
                Err(cause) => {
                    tally.findings.fault(&step.path, &cause);
                    tally.failures.insert(step.path.clone(), Instant::now());
                }
            }
        }
        Ok(())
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
        tally: &mut Tally,
    ) -> Result<(), Failure> {
        let mut gone = HashSet::new();
        for path in paths {
            if !gone.is_empty() && Instant::now() > self.deadline {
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
                    tally.findings.fault(path, &error.to_string());
                    tally.failures.insert(path.clone(), Instant::now());
                    continue;
                }
            }
            self.store().remove(&record::key(path)).await.map_err(unrecorded)?;
            gone.insert(path);
        }
        if gone.is_empty() {
            return Ok(());
        }
        tally.progressed = true;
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
