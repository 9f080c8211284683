//! Writes the items and their record. One that fails holds up only what lies beneath it.

use operator_core::{Failure, Outcome, Severity, Subject};
use serde_json::json;

use super::Inside;
use super::api::Entry;
use super::items::{Item, Kind};
use super::observe::show;
use super::plan::{Act, Plan, Shown, digest};
use crate::api::VaultService;
use crate::vault::Error;

/// The other queue writes the status too.
const RECORD_TRIES: usize = 5;

pub(super) async fn carry_out(
    vault: &Subject<VaultService>,
    inside: &Inside,
    plan: Plan,
) -> Result<Outcome, Failure> {
    let Plan { ledger, acts, mut faults } = plan;
    vault.write_status(|status| status.configuration = ledger).await?;
    let mut failed = Vec::new();
    for act in &acts {
        let (path, done) = match act {
            Act::Put { position, path } => {
                let item = &inside.sightings[*position].item;
                if item.mount.as_ref().is_some_and(|mount| failed.contains(&mount)) {
                    continue;
                }
                (path, put(vault, inside, item).await?)
            }
            Act::Delete(path) => (path, delete(vault, inside, path).await?),
        };
        if let Err(cause) = done {
            failed.push(path);
            faults.push(format!("{path}: {cause}"));
        }
    }
    if !faults.is_empty() {
        return Err(Failure::transient("ItemsFailed", faults.join("; ")));
    }
    Ok(Outcome::done("Applied", "Vault is configured as spec.configuration says").silent())
}

async fn put(
    vault: &Subject<VaultService>,
    inside: &Inside,
    item: &Item,
) -> Result<Result<(), String>, Failure> {
    let (body, holds_secrets) = match &item.kind {
        Kind::Enable { type_, options, .. } => {
            (json!({ "type": type_, "options": options }), false)
        }
        Kind::Write { data, from, .. } => (json!(data), !from.is_empty()),
    };
    let warnings = match inside.client.write(&item.path, body).await {
        Ok(warnings) => warnings,
        Err(Error::Refused { code, .. }) if holds_secrets => {
            return Ok(Err(format!("Vault answers {code}, with a text that may quote dataFrom")));
        }
        Err(error) => return Ok(Err(error.to_string())),
    };
    if let Kind::Write { data, unless_listed: None, .. } = &item.kind {
        let shown = show(&inside.client, item).await?;
        if let Shown::Fault(cause) = shown {
            return Ok(Err(cause));
        }
        let digest = digest(&inside.digest_key, data, &shown);
        record(vault, |ledger| {
            let entries = ledger.iter_mut().filter(|entry| entry.path == item.path);
            entries.for_each(|entry| entry.digest = Some(digest.clone()));
        })
        .await?;
    }
    match warnings.iter().find(|warning| warning.contains("unrecognized parameters")) {
        Some(warning) => {
            vault
                .event(Severity::Warning, "FieldsIgnored", &format!("{}: {warning}", item.path))
                .await
        }
        None => vault.event(Severity::Normal, "Configured", &format!("Wrote {}", item.path)).await,
    }
    Ok(Ok(()))
}

async fn delete(
    vault: &Subject<VaultService>,
    inside: &Inside,
    path: &str,
) -> Result<Result<(), String>, Failure> {
    // The plan must not rest on a spec that has been put right since.
    let planned = vault.get().metadata.generation;
    let live = vault.refresh().await?;
    if live.metadata.generation != planned {
        return Err(changed());
    }
    match inside.client.delete(path).await {
        Ok(()) => vault.event(Severity::Normal, "Pruned", &format!("Deleted {path}")).await,
        // Its mount has gone, or it is a setting that Vault cannot delete.
        Err(Error::Refused { code: 404 | 405, .. }) => {}
        Err(error) => return Ok(Err(error.to_string())),
    }
    record(vault, |ledger| ledger.retain(|entry| entry.path != path)).await.map(Ok)
}

/// Records what has been done, and ends the work if the spec has changed meanwhile.
async fn record(
    vault: &Subject<VaultService>,
    edit: impl Fn(&mut Vec<Entry>),
) -> Result<(), Failure> {
    let planned = vault.get().metadata.generation;
    for _ in 0..RECORD_TRIES {
        match vault.write_status(|status| edit(&mut status.configuration)).await {
            Err(failure) if failure.is_conflict() => drop(vault.refresh().await?),
            Err(failure) => return Err(failure),
            Ok(_) if vault.get().metadata.generation == planned => return Ok(()),
            Ok(_) => break,
        }
    }
    Err(changed())
}

fn changed() -> Failure {
    Failure::conflict("The resource changed while Vault was being configured")
}
