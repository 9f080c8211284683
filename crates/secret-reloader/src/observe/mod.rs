//! Reads the present state of each source of a workload.

mod objects;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
pub use objects::Objects;
use objects::{ANY_NAME, Content};
use operator_core::{Failure, text};

use crate::api::{Problem, Store, VaultPath, reason};
use crate::controller::Shared;
use crate::history::History;
use crate::record::{Mark, Record, SOURCE_LIMIT};
use crate::settings::Settings;
use crate::spec::{self, Followed, VaultUse, Workload};
use crate::vault::Fault;

/// How many deleted objects that once matched a pattern are remembered, in case they return.
const VANISHED_LIMIT: usize = 50;

/// All that the plan depends on beside the workload.
pub struct Observed {
    pub settings: Arc<Settings>,
    /// The ID of the fingerprints' key, and when that was made.
    pub key: String,
    pub key_created: Timestamp,
    pub missing_is_harmless: bool,
    /// Its namespace has the labels that `--namespace-selector` asks for.
    pub in_scope: bool,
    pub history: History,
    pub sightings: Vec<Sighting>,
    pub problems: Vec<Problem>,
}

/// One source as it is now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    /// Its name in the record.
    pub id: String,
    /// Its name for the user.
    pub label: String,
    pub origin: Origin,
    /// Only a regular expression names it.
    pub by_pattern: bool,
    pub reading: Reading,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Object { store: Store, name: String, container: Option<String> },
    Vault,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reading {
    /// `written` is known for KV version 2 only.
    Present {
        fingerprint: String,
        written: Option<Timestamp>,
    },
    Absent,
    Ignored,
    /// Vault has been asked.
    Awaited,
    Unreadable(Fault),
}

struct Observer<'a> {
    shared: &'a Shared,
    workload: &'a Workload,
    record: Option<Arc<Record>>,
    observed: Observed,
    /// When any of the sources was last seen to change.
    changed: Option<Instant>,
}

pub async fn observe(shared: &Shared, workload: &Workload) -> Result<Observed, Failure> {
    let history = shared.histories.with(workload, |history| history.clone());
    let record = history.record.clone();
    let observed = Observed {
        settings: shared.settings.clone(),
        key: shared.digester.id.clone(),
        key_created: shared.digester.created,
        missing_is_harmless: shared.vault.missing_is_harmless(),
        in_scope: shared.serves(&workload.id.key.namespace),
        history,
        sightings: Vec::new(),
        problems: Vec::new(),
    };
    if !observed.in_scope || !workload.is_opted_in() {
        shared.unsubscribe(&workload.id);
        return Ok(observed);
    }
    let mut observer = Observer { shared, workload, record, observed, changed: None };
    for (store, objects) in &shared.objects {
        observer.objects(*store, objects).await?;
    }
    let paths = match &workload.vault {
        Some(used) => observer.vault_paths(used).await?,
        None => Vec::new(),
    };
    observer.vault(paths);
    Ok(observer.observed)
}

impl Observer<'_> {
    fn mark(&self, id: &str) -> Option<&Mark> {
        self.record.as_ref()?.sources.get(id)
    }

    /// Cuts a list of further sources to what the record has room for.
    fn limit<T>(&mut self, sources: &mut Vec<T>) {
        let room = SOURCE_LIMIT.saturating_sub(self.observed.sightings.len());
        if sources.len() > room {
            sources.truncate(room);
            let message =
                format!("Only the first {SOURCE_LIMIT} sources of a workload are watched");
            self.observed.problems.push(Problem::new(reason::UNSUPPORTED, message));
        }
    }

    async fn objects(&mut self, store: Store, objects: &Objects) -> Result<(), Failure> {
        let workload = self.workload;
        let followed = || workload.followed.iter().filter(|it| it.store == store);
        let patterns = workload.patterns.iter().find(|it| it.store == store);
        let holders =
            workload.vault.iter().flat_map(|it| &it.holders).filter(|it| it.store == store);
        let named: Vec<&str> = (followed().map(|it| it.name.as_str()))
            .chain(holders.map(|it| it.name.as_str()))
            .chain(patterns.map(|_| ANY_NAME))
            .collect();
        // Subscribed before anything is read, so that no change falls between the two.
        let subscribe = |more: &[String]| {
            let all = named.iter().copied().chain(more.iter().map(String::as_str));
            objects.users.set(&workload.id, all.map(|name| workload.id.key.sibling(name)));
        };
        subscribe(&[]);

        let mut all: Vec<_> = followed().map(|it| (it.clone(), false)).collect();
        if let Some(patterns) = patterns {
            let mut matched = self.matching(objects, patterns);
            matched.retain(|name| followed().all(|it| it.name != *name));
            subscribe(&matched);
            let whole =
                |name| Followed { store, name, keys: None, needs_match: false, container: None };
            all.extend(matched.into_iter().map(|name| (whole(name), true)));
        }
        self.limit(&mut all);
        for (followed, by_pattern) in all {
            let Followed { name, keys, .. } = &followed;
            // Other keys make it another source, so that naming them rolls nothing.
            let selection = keys.as_ref().map(|keys| format!("#{}", text::checksum(keys)));
            let id = format!("{}/{name}{}", store.lower_case(), selection.unwrap_or_default());
            let reading = self.object(objects, &followed, &id).await?;
            let label = format!("{store} {name}");
            let origin =
                Origin::Object { store, name: followed.name, container: followed.container };
            self.observed.sightings.push(Sighting { id, label, origin, by_pattern, reading });
        }
        Ok(())
    }

    /// The names that match: those that exist, then some that are only in the record.
    fn matching(&self, objects: &Objects, patterns: &spec::Patterns) -> Vec<String> {
        let matches = patterns.matcher();
        let existing =
            objects.listed.select(&self.workload.id.key.namespace, |it| matches(&it.name));
        let existing: BTreeSet<&str> = existing.iter().map(|it| &*it.name).collect();
        let recorded = self.record.iter().flat_map(|record| record.sources.keys());
        let vanished = recorded
            .filter_map(|id| id.strip_prefix(patterns.store.lower_case())?.strip_prefix('/'))
            .filter(|name| !name.contains('#') && !existing.contains(name) && matches(name));
        existing.iter().copied().chain(vanished.take(VANISHED_LIMIT)).map(String::from).collect()
    }

    async fn object(
        &mut self,
        objects: &Objects,
        followed: &Followed,
        id: &str,
    ) -> Result<Reading, Failure> {
        let key = self.workload.id.key.sibling(&followed.name);
        let Some(listed) = objects.listed.get(&key) else {
            let in_doubt = self.mark(id) != Some(&Mark::Absent) && is_name(&key.name);
            let hidden = in_doubt && objects.exists(&key).await?;
            return match self.mark(id) {
                // It was made again a moment ago, and must be compared with what it was.
                Some(Mark::Seen(fingerprint)) if hidden => {
                    Ok(Reading::Present { fingerprint: fingerprint.clone(), written: None })
                }
                _ => Ok(if hidden { Reading::Ignored } else { Reading::Absent }),
            };
        };
        if listed.ignored || followed.needs_match && !listed.matches {
            return Ok(Reading::Ignored);
        }
        let Some(content) = objects.content(&key, &listed).await? else {
            return Ok(Reading::Absent);
        };
        self.changed = self.changed.max(content.changed);
        let digest = match &followed.keys {
            None => content.whole,
            Some(keys) => {
                let chosen = content.by_key.iter().filter(|(key, _)| keys.contains(key));
                self.shared
                    .digester
                    .digest(chosen.flat_map(|(key, digest)| [key.as_bytes(), digest.as_slice()]))
            }
        };
        let fingerprint = self.shared.digester.fingerprint(&self.workload.uid, id, &digest);
        Ok(Reading::Present { fingerprint, written: None })
    }

    /// Each path with its label. A path in a Secret is part of that Secret's data, and is never shown.
    async fn vault_paths(&mut self, used: &VaultUse) -> Result<Vec<(VaultPath, String)>, Failure> {
        let shown = |path: &VaultPath| format!("Vault secret {path}");
        let mut paths: BTreeMap<_, _> =
            used.paths.iter().map(|path| (path.clone(), shown(path))).collect();
        for holder in &used.holders {
            let Some(content) = self.held(holder.store, &holder.name).await? else { continue };
            let taken =
                |(key, _): &&(String, _)| holder.key.as_ref().is_none_or(|taken| taken == key);
            for (key, found) in content.references.iter().filter(taken) {
                let place = format!("key {key} of {} {}", holder.store, holder.name);
                match found {
                    Ok(path) => {
                        let path = VaultPath {
                            namespace: used.namespace.clone(),
                            path: path.clone(),
                            agent: false,
                        };
                        let label = match holder.store {
                            Store::Secret => format!("The Vault secret named in {place}"),
                            Store::ConfigMap => shown(&path),
                        };
                        paths.entry(path).or_insert(label);
                    }
                    Err(fault) => self.observed.problems.push(spec::malformed(&place, *fault)),
                }
            }
        }
        let mut paths = paths.into_iter().collect();
        self.limit(&mut paths);
        Ok(paths)
    }

    async fn held(&mut self, store: Store, name: &str) -> Result<Option<Arc<Content>>, Failure> {
        let key = self.workload.id.key.sibling(name);
        let Some(objects) = self.shared.objects.get(&store) else { return Ok(None) };
        let Some(listed) = objects.listed.get(&key) else { return Ok(None) };
        let content = objects.content(&key, &listed).await?;
        self.changed = self.changed.max(content.as_ref().and_then(|content| content.changed));
        Ok(content)
    }

    fn vault(&mut self, paths: Vec<(VaultPath, String)>) {
        let (Shared { vault, digester, settings, .. }, workload) = (self.shared, self.workload);
        let polled: Vec<_> = paths
            .iter()
            .map(|(path, _)| vault.canonical(path))
            // Vault Agent's spelling is not read. Its mount is looked up, and the result judged here.
            .map(|path| {
                Some(path).filter(|it| {
                    it.agent || settings.allows(&workload.id.key.namespace, &it.to_string())
                })
            })
            .collect();
        // A rollout gives the pods the latest of every path. One that was last read before the change
        // that causes the rollout may have changed too, and would cause a second.
        let changed = self.changed.max(vault.subscribe(&workload.id, polled.iter().flatten()));

        for ((path, label), polled) in paths.into_iter().zip(polled) {
            let spelling =
                format!("{}\n{}\n{}", path.namespace.unwrap_or_default(), path.path, path.agent);
            let id = format!(
                "vault/{}",
                &digester.fingerprint(&workload.uid, "vault", spelling.as_bytes())[..16]
            );
            let baseline = self.mark(&id).is_none().then_some(self.observed.history.template_seen);
            let answer = match polled {
                Some(polled) => vault.reading(&polled, changed.max(baseline)),
                None => Some(Err(Fault::NotAllowed)),
            };
            let reading = match answer {
                None => Reading::Awaited,
                Some(Err(Fault::Missing)) => Reading::Absent,
                Some(Err(fault)) => Reading::Unreadable(fault),
                Some(Ok(version)) => Reading::Present {
                    fingerprint: digester.fingerprint(&workload.uid, &id, &version.digest),
                    written: version.written,
                },
            };
            self.observed.sightings.push(Sighting {
                id,
                label,
                origin: Origin::Vault,
                by_pattern: false,
                reading,
            });
        }
    }
}

/// Kubernetes does not check the names in a volume, and anything else would change the request's URL.
fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
}
