//! Reads each item and its record from the active pod.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use operator_core::{Failure, Key, Outcome, conditions};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::endpoints::{Endpoint, Evidence, audit_takes};
use super::items::{self, AUDIT, AUTH, ENGINES, Item, Kind, RECORD_ENGINE, Write};
use super::observed::{LiveMount, LiveWrite, Seen, Shown, Sighting, View, old_digest};
use super::record::{self, LEDGER, Record};
use super::schema::Schema;
use super::sources::Sources;
use super::store::Store;
use super::{CONFIGURED, Configurator, Inside, NOT_CONFIGURED, RESTORING, status_entries};
use crate::api::{Flavor, VaultService};
use crate::observe::Access;
use crate::vault::{ACT, Client, Error};
use crate::{names, orders};

const AWAIT_VAULT: Duration = Duration::from_secs(3);
const ITEMS_AT_ONCE: usize = 4;
/// Of the records and schemas that one pass holds. The largest spec needs about half.
const HELD_LIMIT: usize = 4 << 20;

impl Configurator {
    /// Gives the outcome at once if there is nothing to look at, or no way to. It looks at the writes
    /// from position `start` until the deadline.
    pub(super) async fn look(
        &self,
        vault: &VaultService,
        start: usize,
        deadline: Instant,
    ) -> Result<Result<Inside, Outcome>, Failure> {
        let conditions = vault.status.as_ref().map_or(&[][..], |status| &status.conditions);
        // The condition stays until what a removed `configuration` had created is pruned.
        let was_configured = conditions::find(conditions, CONFIGURED).is_some();
        if vault.spec.configuration.is_none() && !was_configured && status_entries(vault).is_empty()
        {
            return Ok(Err(Outcome::done(NOT_CONFIGURED, "There is no spec.configuration")));
        }
        if orders::is_paused(vault) || vault.metadata.deletion_timestamp.is_some() {
            return Ok(Err(Outcome::waiting("Paused", "Nothing is changed in Vault")));
        }
        let mut items = items::items(&vault.spec.configuration.clone().unwrap_or_default())?;
        let (client, old_key) = match self.log_in(vault).await? {
            Ok(login) => login,
            Err(outcome) => return Ok(Err(outcome.recheck(AWAIT_VAULT))),
        };
        let mounts = mounts(&client).await?;
        if vault.flavor() == Flavor::OpenBao {
            // Its audit devices are in its vault.hcl, so only a misspelt option is reported from here.
            items.retain(|item| match &item.kind {
                Kind::Mount(device) if device.table == AUDIT => {
                    device.options.keys().any(|option| !audit_takes(&device.type_, option))
                }
                _ => true,
            });
        }
        let ledger = match mounts.contains_key(&format!("{ENGINES}/{RECORD_ENGINE}")) {
            false => None,
            true => match Store(&client).get(LEDGER).await {
                Ok((ledger, _)) => Some(ledger.unwrap_or_default()),
                Err(error) if error.says("pgrad") => {
                    let outcome = Outcome::waiting("AwaitingVault", "Waiting for a new kv engine");
                    return Ok(Err(outcome.recheck(Duration::from_secs(1))));
                }
                Err(error) => return Err(unreadable(RECORD_ENGINE, &error)),
            },
        };
        let sources = Sources::read(&self.vaults.secrets, &Key::of(vault), &items).await?;
        let old_digests = status_entries(vault).iter();
        let old_digests =
            old_digests.filter_map(|entry| Some((&*entry.path, entry.digest.as_deref()?)));
        let reader = Reader {
            client: &client,
            sources: &sources,
            mounts: ledger.as_ref().map(|_| &mounts),
            old_digests: old_digests.collect(),
            old_key,
            held: AtomicUsize::new(0),
        };
        let sightings = stream::iter(items).enumerate().map(|(position, item)| {
            let is_late = position >= start + ITEMS_AT_ONCE && Instant::now() > deadline;
            reader.sight(item, position < start || is_late)
        });
        let sightings = sightings.buffered(ITEMS_AT_ONCE).try_collect().await?;
        Ok(Ok(Inside { client, sources, view: View { ledger, sightings, start } }))
    }

    /// A client for the active pod, and the key of the digests that commit 9caa11e left in the status.
    async fn log_in(
        &self,
        vault: &VaultService,
    ) -> Result<Result<(Client, SecretString), Outcome>, Failure> {
        let seen = self.vaults.look(vault).await?;
        if seen.restoring().is_some() || seen.awaits_restore(vault) {
            return Ok(Err(Outcome::waiting(RESTORING, "Waiting for the restore to end")));
        }
        let active = seen.active().and_then(|node| node.client.as_ref());
        Ok(match (active, &seen.access, &seen.keys) {
            (Some(active), Access::Granted(token), Some(keys)) => {
                let old_key = keys.login.as_ref().map_or(token, |login| &login.1);
                Ok((active.within(ACT).with_token(token), old_key.clone()))
            }
            (None, ..) | (_, Access::Unknown, _) => {
                Err(Outcome::waiting("AwaitingVault", "Waiting for an active pod"))
            }
            _ => Err(Outcome::waiting(
                "CredentialsMissing",
                format!("Waiting for a login that works in Secret {}", names::keys_secret(vault)),
            )),
        })
    }
}

/// Every audit device, auth method and engine, by the path of its item.
async fn mounts(client: &Client) -> Result<HashMap<String, LiveMount>, Failure> {
    let mut mounts = HashMap::new();
    for table in [AUDIT, AUTH, ENGINES] {
        let entries = client.read(table).await.map_err(|error| unreadable(table, &error))?;
        mounts.extend(entries.as_object().into_iter().flatten().map(|(name, entry)| {
            let path = format!("{table}/{}", name.trim_end_matches('/'));
            (path, LiveMount::deserialize(entry).unwrap_or_default())
        }));
    }
    Ok(mounts)
}

struct Reader<'a> {
    client: &'a Client,
    sources: &'a Sources,
    /// `None` while there is no engine for the record.
    mounts: Option<&'a HashMap<String, LiveMount>>,
    old_digests: HashMap<&'a str, &'a str>,
    old_key: SecretString,
    held: AtomicUsize,
}

impl Reader<'_> {
    async fn sight(&self, item: Item, is_skipped: bool) -> Result<Sighting, Failure> {
        let mount = |path| self.mounts.and_then(|mounts| mounts.get(path));
        let seen = match &item.kind {
            _ if self.mounts.is_none() => Seen::Nothing,
            Kind::Refused(_) => Seen::Nothing,
            Kind::Mount(_) => mount(&item.path).cloned().map_or(Seen::Nothing, Seen::Mount),
            Kind::Write(_) if is_skipped => Seen::Skipped,
            Kind::Write(write) => match write.mount.as_ref().map(mount) {
                Some(None) => Seen::Nothing,
                live => {
                    let uuid = live.flatten().map(|mount| mount.uuid.clone()).unwrap_or_default();
                    match self.write(&item.path, write, uuid).await {
                        Ok(seen) => seen,
                        // The pod has gone, which is no fault of this item.
                        Err(error) if error.was_not_sent() => {
                            return Err(unreadable(&item.path, &error));
                        }
                        Err(error) => Seen::Fault(format!("it cannot be read: {error}")),
                    }
                }
            },
        };
        if self.held.load(Ordering::Relaxed) > HELD_LIMIT {
            let message = format!("The records in Vault's engine {RECORD_ENGINE} exceed 4 MiB");
            return Err(Failure::terminal("VaultError", message));
        }
        Ok(Sighting { item, seen })
    }

    async fn write(&self, path: &str, write: &Write, mount: String) -> Result<Seen, Error> {
        let sources = match self.sources.digests(path, write) {
            Ok(sources) => sources,
            Err(cause) => return Ok(Seen::Fault(cause)),
        };
        let (stored, size) = Store(self.client).get::<Record>(&record::key(path)).await?;
        self.held.fetch_add(size + mount.len(), Ordering::Relaxed);
        let mut live = LiveWrite { mount, sources, stored, ..LiveWrite::default() };
        if write.endpoint == Endpoint::Tune && write.data.is_empty() && live.record().is_none() {
            return Ok(Seen::Nothing);
        }
        if let Some(guard) = &write.unless_listed {
            match self.client.list(guard).await {
                Err(error) if error.says("unsupported") => {
                    return Ok(Seen::Fault(
                        "unlessListed names a path that cannot be listed".into(),
                    ));
                }
                answer => live.is_listed = exists(answer)?,
            }
        }
        if let Endpoint::MakesKey(Some(evidence)) = &write.endpoint {
            live.has_key = Some(match evidence {
                Evidence::List(list) => {
                    exists(self.client.list(&format!("{}{list}", write.prefix)).await)?
                }
                // The ssh engine answers 400 until it has a key.
                Evidence::Read => match self.client.read(path).await {
                    Err(Error::Refused { code: 400, .. }) => false,
                    answer => exists(answer)?,
                },
            });
        }
        self.compare(path, write, &mut live).await?;
        if live.needs_schema(write) {
            let recorded =
                |field: &str| live.record().is_some_and(|record| record.fields.contains_key(field));
            let schema = match self.client.help(path).await {
                Ok(help) => Schema::read(&help, |field| write.declares(field) || recorded(field)),
                // There is no such path, which the write will tell in Vault's words.
                Err(Error::Refused { code: 404, .. }) => Schema::read(&Value::Null, |_| false),
                Err(error) => return Err(error),
            };
            let size = json!([schema.defaults, schema.parameters]).to_string().len();
            self.held.fetch_add(size, Ordering::Relaxed);
            live.schema = Some(schema);
        }
        Ok(Seen::Write(Box::new(live)))
    }

    /// Adds the digests of what Vault shows. The values are dropped at once, since they may be large.
    async fn compare(&self, path: &str, write: &Write, live: &mut LiveWrite) -> Result<(), Error> {
        let data = read_back(self.client, path, write).await?;
        let recorded = live.record().into_iter().flat_map(|record| record.fields.keys());
        live.shown = match &data {
            Ok(data) => Shown::of(path, write, write.fields().chain(recorded), data),
            Err(shown) => shown.clone(),
        };
        if let Some(old) = self.old_digests.get(path).filter(|_| live.stored.is_none()) {
            let now = old_digest(&self.old_key, &self.sources.data(write), data.as_ref().ok());
            live.fits_old_digest = Some(*old == now);
        }
        Ok(())
    }
}

/// What Vault shows of a write, or why it shows nothing.
pub(super) async fn read_back(
    client: &Client,
    path: &str,
    write: &Write,
) -> Result<Result<Value, Shown>, Error> {
    if write.is_once() {
        return Ok(Err(Shown::Hidden));
    }
    Ok(match client.read(write.endpoint.shown_at(path)).await {
        Ok(data) => Ok(data),
        Err(Error::Refused { code: 404, .. }) => Err(Shown::Absent),
        Err(Error::Refused { code: 405, .. }) => Err(Shown::Hidden),
        Err(error @ Error::Refused { code: 400 | 500, .. }) => {
            Err(Shown::Unreadable(error.to_string()))
        }
        Err(error) => return Err(error),
    })
}

fn exists(answer: Result<Value, Error>) -> Result<bool, Error> {
    match answer {
        Ok(data) => Ok(!data.is_null() && data != json!({}) && data["keys"] != json!([])),
        Err(Error::Refused { code: 404, .. }) => Ok(false),
        Err(error) => Err(error),
    }
}

fn unreadable(path: &str, error: &Error) -> Failure {
    Failure::transient("VaultError", format!("Cannot read {path}: {error}"))
}
