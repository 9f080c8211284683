//! Reads each item from the active pod.

use std::collections::HashMap;
use std::time::Duration;

use operator_core::{Failure, Key, Outcome, secrets};
use serde_json::Value;

use super::items::{self, AUDIT, AUTH, ENGINES, Item, Kind};
use super::plan::{Shown, Sighting};
use super::{Configurator, Inside, ledger};
use crate::api::{Flavor, VaultService};
use crate::names;
use crate::observe::Access;
use crate::vault::{ACT, Client, Error};

const AWAIT_VAULT: Duration = Duration::from_secs(3);

impl Configurator {
    /// Gives the outcome at once if there is nothing to look at, or no way to.
    pub(super) async fn look(
        &self,
        vault: &VaultService,
    ) -> Result<Result<Inside, Outcome>, Failure> {
        if vault.spec.configuration.is_none() && ledger(vault).is_empty() {
            return Ok(Err(Outcome::done("NotConfigured", "There is no spec.configuration")));
        }
        if vault.spec.paused == Some(true) || vault.metadata.deletion_timestamp.is_some() {
            return Ok(Err(Outcome::waiting("Paused", "Nothing is changed in Vault")));
        }
        let mut wanted = vault.spec.configuration.clone().unwrap_or_default();
        if vault.flavor() == Flavor::OpenBao {
            // They are in its vault.hcl.
            wanted.audit = None;
        }
        let items = items::items(&wanted)?;
        let seen = self.0.look(vault).await?;
        if seen.restoring().is_some() || seen.awaits_restore(vault) {
            let outcome = Outcome::waiting("Restoring", "Waiting for the restore to end");
            return Ok(Err(outcome.recheck(AWAIT_VAULT)));
        }
        let (Some(active), Access::Granted(token), Some(keys)) =
            (seen.active().and_then(|node| node.client.as_ref()), &seen.access, &seen.keys)
        else {
            let outcome = if seen.active().is_some() && !matches!(seen.access, Access::Unknown) {
                let secret = names::keys_secret(vault);
                Outcome::waiting(
                    "CredentialsMissing",
                    format!("Waiting for a login that works in Secret {secret}"),
                )
            } else {
                Outcome::waiting("AwaitingVault", "Waiting for an active pod")
            };
            return Ok(Err(outcome.recheck(AWAIT_VAULT)));
        };
        let client = active.within(ACT).with_token(token);
        let digest_key = keys.login.as_ref().map_or(token, |login| &login.1).clone();

        let mut tables = HashMap::new();
        for table in [AUDIT, AUTH, ENGINES] {
            tables.insert(
                table,
                client.read(table).await.map_err(|error| unreadable(table, &error))?,
            );
        }
        let mut sightings = Vec::<Sighting>::new();
        for mut item in items {
            let mut mount =
                sightings.iter().filter(|it| Some(&it.item.path) == item.mount.as_ref());
            let unmounted = mount.any(|mount| mount.shown == Shown::Absent);
            let shown = match (self.fill(&Key::of(vault), &mut item).await?, &item.kind) {
                (Some(cause), _) => Shown::Fault(cause),
                (None, Kind::Enable { table, .. }) => {
                    let name = format!("{}/", &item.path[table.len() + 1..]);
                    tables[table].get(name).cloned().map_or(Shown::Absent, Shown::Data)
                }
                _ if unmounted => Shown::Absent,
                _ => show(&client, &item).await?,
            };
            sightings.push(Sighting { item, shown });
        }
        Ok(Ok(Inside { client, digest_key, sightings }))
    }

    /// Adds the values of the item's Secrets to its data, or says which one is missing.
    async fn fill(&self, key: &Key, item: &mut Item) -> Result<Option<String>, Failure> {
        let Kind::Write { data, from, .. } = &mut item.kind else { return Ok(None) };
        for (field, source) in from.iter() {
            let secret = self.0.secrets.get(key, &source.name).await?;
            let value = secret.as_ref().and_then(|secret| secrets::value(secret, &source.key));
            match value.and_then(|value| str::from_utf8(value).ok()) {
                Some(text) => data.insert(field.clone(), Value::from(text)),
                None => {
                    return Ok(Some(format!(
                        "there is no Secret {:?} with text under the key {:?}",
                        source.name, source.key
                    )));
                }
            };
        }
        Ok(None)
    }
}

/// What Vault shows of a write, or of the list that guards it.
pub(super) async fn show(client: &Client, item: &Item) -> Result<Shown, Failure> {
    let guard = match &item.kind {
        Kind::Write { unless_listed, .. } => unless_listed.as_deref(),
        Kind::Enable { .. } => None,
    };
    let answer = match guard {
        Some(list) => client.list(list).await,
        None => client.read(&item.path).await,
    };
    match answer {
        Ok(data) => Ok(Shown::Data(data)),
        // Taking a misspelt list for an empty one would repeat the write for ever.
        Err(error) if guard.is_some() && error.says("unsupported") => {
            Ok(Shown::Fault("unlessListed names a path that cannot be listed".into()))
        }
        Err(Error::Refused { code: 404, .. }) => Ok(Shown::Absent),
        Err(Error::Refused { code: 405, .. }) if guard.is_none() => Ok(Shown::Hidden),
        Err(error @ Error::Refused { .. }) => {
            Ok(Shown::Fault(format!("it cannot be read: {error}")))
        }
        Err(error) => Err(unreadable(&item.path, &error)),
    }
}

fn unreadable(path: &str, error: &Error) -> Failure {
    Failure::transient("VaultError", format!("Cannot read {path}: {error}"))
}
