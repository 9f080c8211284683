//! Reads each item (a path that `spec.configuration` declares) from the active Vault pod, along with the operator's
//! record of what it last wrote there.
//!
//! A pass is one reconcile, and a round is the passes that it takes to check every item.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use futures::{StreamExt, TryStreamExt, stream};
use operator_core::{Failure, Key, Owner, lock};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::observed::accessors::{self, Accessors};
use super::observed::{
    Contents, Live, LiveAlias, LiveMount, LiveWrite, Login, Observed, ObservedItem, Schema,
    Sources, Unavailable, old_digest,
};
use crate::client::configuration::{Records, read_back};
use crate::client::{CHANGE_TIMEOUT, Client, Error};
use crate::cluster::observe::observe as observe_cluster;
use crate::cluster::observed::{Access, Observed as Cluster};
use crate::cluster::plan::rights::lacks;
use crate::context::Context;
use crate::model::Spec as ClusterSpec;
use crate::model::configuration::rights::needs;
use crate::model::configuration::{
    AUDIT, AUTH, Alias, ENGINES, Endpoint, Evidence, INVENTORY, Inventory, Item, Kind,
    RECORD_ENGINE, Record, Shown, Spec, Write, group_of_alias, record,
};
use crate::model::rights::{self, DECLARED};

const ITEMS_AT_ONCE: usize = 4;
/// The most bytes of records and schemas that one pass holds. The largest spec needs about half.
const HELD_LIMIT: usize = 4 << 20;

/// Reads the items from where the current round has got to. Those that are not reached within a
/// quarter of the reconcile's deadline are left to the next pass.
pub async fn observe(
    context: &Context,
    cluster: &ClusterSpec,
    spec: Spec,
    owner: &Owner,
) -> Result<Observed, Failure> {
    let key = cluster.names.key();
    let started = Instant::now();
    let deadline = started + context.core.flags().reconcile_timeout / 4;
    let observed = |vault| Ok(Observed { generation: cluster.generation, started, vault });
    let items = match spec.items {
        Ok(items) if spec.is_managed && !spec.is_suspended => items,
        _ => return observed(Err(Unavailable::NotAsked)),
    };
    let pods = observe_cluster(context, cluster, owner).await?;
    let (login, old_key) = match login(cluster, &pods) {
        Ok(found) => found,
        Err(cause) => return observed(Err(cause)),
    };
    let client = Client::connect(&login.address).map_err(|error| unreadable(AUDIT, &error))?;
    let client = client.within(CHANGE_TIMEOUT).with_token(&login.token);
    let mounts = mounts(&client).await?;
    let inventory = match mounts.contains_key(&format!("{ENGINES}/{RECORD_ENGINE}")) {
        false => None,
        true => match Records(&client).get(INVENTORY).await {
            Ok((inventory, _)) => Some(inventory.unwrap_or_default()),
            // A new kv-v2 engine says "Upgrading" or "upgrade" for its first moments.
            Err(error) if error.says("pgrad") => return observed(Err(Unavailable::EngineStarting)),
            Err(error) => return Err(unreadable(RECORD_ENGINE, &error)),
        },
    };
    if pods.grants.as_ref().is_some_and(|grants| grants.policy.is_some()) {
        let created = inventory.iter().flat_map(|inventory: &Inventory| &inventory.entries);
        let wanted =
            rights::declared(needs(&items, created.chain(&spec.entries).filter(|_| spec.prune)));
        let stored = client.policy(DECLARED).await.map_err(|error| unreadable(DECLARED, &error))?;
        if stored.as_ref() != Some(&wanted) {
            return observed(Ok((
                login,
                Contents { missing_policy: Some(wanted), ..Contents::default() },
            )));
        }
    }
    let sources = read_secrets(context, &key, &items).await?;
    let old_digests =
        spec.entries.iter().filter_map(|entry| Some((&*entry.path, entry.digest.as_deref()?)));
    let accessors = mounts.iter().filter_map(|(path, mount)| {
        Some((path.strip_prefix(AUTH)?.strip_prefix('/')?.to_owned(), mount.accessor.clone()))
    });
    let reader = Reader {
        accessors: accessors.collect(),
        client: &client,
        sources: &sources,
        mounts: inventory.as_ref().map(|_| &mounts),
        old_digests: old_digests.collect(),
        old_key,
        held: AtomicUsize::new(0),
    };
    let start = lock(&context.rounds)
        .get(&key)
        .filter(|round| round.generation == cluster.generation)
        .map_or(0, |round| round.next);
    let reads = stream::iter(items).enumerate().map(|(position, item)| {
        let is_late = position >= start + ITEMS_AT_ONCE && Instant::now() > deadline;
        reader.item(item, position < start || is_late)
    });
    let items = reads.buffered(ITEMS_AT_ONCE).try_collect().await?;
    observed(Ok((login, Contents { missing_policy: None, sources, inventory, items, start })))
}

/// The login to the active pod, and the secret that each [`old_digest`] was keyed with.
fn login(cluster: &ClusterSpec, pods: &Cluster) -> Result<(Login, SecretString), Unavailable> {
    if pods.restoring().is_some() || pods.awaits_restore(cluster) {
        return Err(Unavailable::Restoring);
    }
    if let Some(folder) = cluster.audit_volume.as_ref().map(|audit| audit.path())
        && cluster.audit_files().any(|file| Path::new(file).starts_with(folder))
        && pods.nodes.iter().any(|node| node.audit_folder() != Some(folder))
    {
        return Err(Unavailable::NoAuditVolume);
    }
    if lacks(pods, |rights| rights.configure) {
        return Err(Unavailable::NoRights);
    }
    match (pods.active().and_then(|node| node.address.clone()), &pods.access, &pods.keys) {
        (Some(address), Access::Granted(token), Some(keys)) => {
            let old_key = keys.login.as_ref().map_or(token, |(_, secret_id)| secret_id);
            Ok((Login { address, token: token.clone() }, old_key.clone()))
        }
        (None, ..) | (_, Access::Unknown, _) => Err(Unavailable::NoActivePod),
        _ => Err(Unavailable::NoLogin),
    }
}

/// Reads the values that the items name in `dataFrom`.
async fn read_secrets(context: &Context, vault: &Key, items: &[Item]) -> Result<Sources, Failure> {
    let mut wanted = BTreeMap::<&str, BTreeSet<&str>>::new();
    for item in items {
        let Kind::Write(write) = &item.kind else { continue };
        for source in write.from.values() {
            wanted.entry(&source.name).or_default().insert(&source.key);
        }
    }
    let mut sources = Sources::default();
    for (name, keys) in wanted {
        if sources.admits(name)
            && let Some(secret) = context.secrets.read(vault, name).await?
        {
            sources.add(name, &secret, &keys);
        }
    }
    Ok(sources)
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

/// Reads single items, several at a time.
struct Reader<'a> {
    client: &'a Client,
    sources: &'a Sources,
    /// `None` while the kv engine for the records is not mounted.
    mounts: Option<&'a HashMap<String, LiveMount>>,
    accessors: Accessors,
    /// The digests that the first release of the operator left in the status, by path.
    old_digests: HashMap<&'a str, &'a str>,
    old_key: SecretString,
    /// The bytes that count towards [`HELD_LIMIT`].
    held: AtomicUsize,
}

impl Reader<'_> {
    async fn item(&self, mut item: Item, is_skipped: bool) -> Result<ObservedItem, Failure> {
        if let Kind::Write(write) = &mut item.kind
            && let Err(cause) = write
                .data
                .values_mut()
                .try_for_each(|value| accessors::fill_in(value, &self.accessors))
        {
            return Ok(ObservedItem { item, live: Live::Fault(cause) });
        }
        let or_fault = |read: Result<Live, Error>| match read {
            // The pod is unreachable, so the whole pass fails and not just this item.
            Err(error) if error.was_not_sent() => Err(unreadable(&item.path, &error)),
            Err(error) => Ok(Live::Fault(format!("it cannot be read: {error}"))),
            Ok(live) => Ok(live),
        };
        let mount = |path| self.mounts.and_then(|mounts| mounts.get(path));
        let live = match &item.kind {
            _ if self.mounts.is_none() => Live::Nothing,
            Kind::Refused(_) => Live::Nothing,
            Kind::Mount(_) => mount(&item.path).cloned().map_or(Live::Nothing, Live::Mount),
            Kind::Write(_) | Kind::Alias(_) if is_skipped => Live::Skipped,
            Kind::Alias(alias) => or_fault(self.alias(&item.path, alias).await)?,
            Kind::Write(write) => match write.mount.as_ref().map(mount) {
                Some(None) => Live::Nothing,
                found => {
                    let uuid = found.flatten().map(|mount| mount.uuid.clone()).unwrap_or_default();
                    or_fault(self.write(&item.path, write, uuid).await)?
                }
            },
        };
        if self.held.load(Ordering::Relaxed) > HELD_LIMIT {
            let message = format!("The records in Vault's engine {RECORD_ENGINE} exceed 4 MiB");
            return Err(Failure::terminal("VaultError", message));
        }
        Ok(ObservedItem { item, live })
    }

    async fn alias(&self, path: &str, alias: &Alias) -> Result<Live, Error> {
        let Some(accessor) = self.accessors.get(&alias.auth).cloned() else {
            return Ok(Live::Fault(accessors::missing(&alias.auth)));
        };
        let group = match self.client.read(&group_of_alias(path).unwrap_or_default()).await {
            Err(Error::Refused { code: 404, .. }) => return Ok(Live::Nothing),
            group => group?,
        };
        let text = |value: &Value| value.as_str().map(str::to_owned);
        Ok(Live::Alias(LiveAlias {
            group_id: text(&group["id"]).unwrap_or_default(),
            accessor,
            current: text(&group["alias"]["name"]).zip(text(&group["alias"]["mount_accessor"])),
        }))
    }

    async fn write(&self, path: &str, write: &Write, mount: String) -> Result<Live, Error> {
        let sources = match self.sources.digests(path, write) {
            Ok(sources) => sources,
            Err(cause) => return Ok(Live::Fault(cause)),
        };
        let (stored, size) = Records(self.client).get::<Record>(&record::key(path)).await?;
        self.held.fetch_add(size + mount.len(), Ordering::Relaxed);
        let mut live = LiveWrite { mount, sources, stored, ..LiveWrite::default() };
        if write.endpoint == Endpoint::Tune && write.data.is_empty() && live.record().is_none() {
            return Ok(Live::Nothing);
        }
        if let Some(guard) = &write.unless_listed {
            match self.client.list(guard).await {
                Err(error) if error.says("unsupported") => {
                    return Ok(Live::Fault(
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
                // The path does not exist. The write is still tried, so that the user gets Vault's
                // own error.
                Err(Error::Refused { code: 404, .. }) => Schema::read(&Value::Null, |_| false),
                Err(error) => return Err(error),
            };
            let size = json!([schema.defaults, schema.parameters]).to_string().len();
            self.held.fetch_add(size, Ordering::Relaxed);
            live.schema = Some(schema);
        }
        Ok(Live::Write(Box::new(live)))
    }

    /// Reads the write back, and adds the digests of what Vault shows to `live`. The values are
    /// dropped at once, since they may be large.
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
