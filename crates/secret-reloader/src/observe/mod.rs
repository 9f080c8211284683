//! Reads the present state of each source of a workload.

mod objects;
mod runs;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
pub use objects::Objects;
use objects::{ANY_NAME, Content};
use operator_core::{Failure, text};
pub use runs::Runs;

use crate::allowance::{Allowance, SWEEP_PERIOD};
use crate::api::{ITEM_BYTES, PROBLEM_LIMIT, Problem, Problems, Store, VaultPath, reason};
use crate::controller::Shared;
use crate::history::History;
use crate::record::{Mark, Record, SOURCE_LIMIT};
use crate::settings::Settings;
use crate::spec::{self, Counts, Followed, Patterns, Run, VaultUse, Workload};
use crate::vault::Fault;

/// How long one workload's expressions may take over the names of one kind.
const MATCH_TIME: Duration = Duration::from_secs(5);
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
    pub problems: Problems,
    /// The unfinished Jobs of a CronJob whose Jobs may not overlap.
    pub runs: Vec<Run>,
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
    /// `written` is when it was last written, where that is known.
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
    allowance: Arc<Allowance>,
    /// What the workload's entries in the indexes take.
    subscribed_bytes: usize,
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
        problems: Problems::default(),
        runs: shared.runs.as_ref().map(|runs| runs.of(workload)).unwrap_or_default(),
    };
    if !observed.in_scope || !workload.is_opted_in() {
        shared.unsubscribe(&workload.id);
        return Ok(observed);
    }
    let allowance = shared.allowances.of(&workload.id.key.namespace);
    let mut observer = Observer {
        shared,
        workload,
        record,
        observed,
        changed: None,
        allowance,
        subscribed_bytes: 0,
    };
    let result = observer.sources().await;
    if result.as_ref().is_err_and(|failure| failure.reason() == reason::TOO_LARGE) {
        shared.unsubscribe(&workload.id);
    }
    result.map(|()| observer.observed)
}

impl Observer<'_> {
    async fn sources(&mut self) -> Result<(), Failure> {
        for (store, objects) in &self.shared.objects {
            self.objects(*store, objects).await?;
        }
        let paths = match &self.workload.vault {
            Some(used) => self.vault_paths(used).await?,
            None => Vec::new(),
        };
        self.vault(paths)?;
        self.shared.charge(&self.workload.id, &self.allowance, self.subscribed_bytes)
    }

    /// Counts entries in an index, which holds each source twice and its user once.
    fn count_subscriptions(&mut self, lengths: impl Iterator<Item = usize>) {
        let user = &self.workload.id.key;
        let fixed = 3 * (user.namespace.len() + ITEM_BYTES) + user.name.len();
        self.subscribed_bytes += lengths.map(|length| 2 * length + fixed).sum::<usize>();
    }

    fn mark(&self, id: &str) -> Option<&Mark> {
        self.record.as_ref()?.sources.get(id)
    }

    /// Cuts a list of further sources to what the record has room for.
    fn limit<T>(&mut self, sources: &mut Vec<T>) {
        let room = SOURCE_LIMIT.saturating_sub(self.observed.sightings.len());
        spec::limit(sources, room, &mut self.observed.problems);
    }

    async fn objects(&mut self, store: Store, objects: &Objects) -> Result<(), Failure> {
        let workload = self.workload;
        let followed = || workload.followed.iter().filter(|it| it.store == store);
        let patterns = workload.patterns.iter().find(|it| it.store == store);
        let holders =
            workload.vault.iter().flat_map(|it| &it.holders).filter(|it| it.store == store);
        let named: BTreeSet<&str> = (followed().map(|it| it.name.as_str()))
            .chain(holders.map(|it| it.name.as_str()))
            .chain(patterns.map(|_| ANY_NAME))
            .collect();
        // Subscribed before anything is read, so that no change falls between the two.
        let subscribe = |names: &BTreeSet<&str>| {
            objects
                .users
                .set(&workload.id, names.iter().map(|name| workload.id.key.sibling(*name)));
        };
        subscribe(&named);

        let mut matched = match patterns {
            Some(patterns) => self.matching(objects, patterns).await?,
            None => Vec::new(),
        };
        let by_name: BTreeSet<_> = followed().map(|followed| &followed.name).collect();
        let also_matched: BTreeSet<_> =
            matched.extract_if(.., |name| by_name.contains(name)).collect();
        let mut all = Vec::new();
        for followed in followed() {
            let counts = if also_matched.contains(&followed.name) {
                Counts::Always
            } else {
                followed.counts
            };
            if counts != Counts::OnlyByPattern {
                all.push((Followed { counts, ..followed.clone() }, false));
            }
        }
        let whole =
            |name| Followed { store, name, keys: None, counts: Counts::Always, container: None };
        all.extend(matched.into_iter().map(|name| (whole(name), true)));
        self.limit(&mut all);
        let mut subscribed = named;
        subscribed.extend(all.iter().map(|(followed, _)| followed.name.as_str()));
        if patterns.is_some() {
            subscribe(&subscribed);
        }
        self.count_subscriptions(subscribed.iter().map(|name| name.len()));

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

    /// The names that match: those that exist or are referred to, then some that are only in the record.
    ///
    /// The matching has a thread of its own, since a tenant chooses both the expressions and the names.
    async fn matching(
        &self,
        objects: &Objects,
        patterns: &Patterns,
    ) -> Result<Vec<String>, Failure> {
        let turn = self.allowance.heavy_work.clone().lock_owned().await;
        let (store, patterns, record) = (patterns.store, patterns.clone(), self.record.clone());
        let listed = objects.listed.select(&self.workload.id.key.namespace, |_| true);
        let referred = self.workload.followed.iter().filter(|followed| followed.store == store);
        let referred: Vec<_> = referred.map(|followed| followed.name.clone()).collect();
        let work = move || {
            let (_turn, deadline) = (turn, Instant::now() + MATCH_TIME);
            let present: BTreeSet<&str> = (listed.iter().map(|listed| &*listed.name))
                .chain(referred.iter().map(String::as_str))
                .collect();
            let recorded = record.iter().flat_map(|record| record.sources.keys());
            let vanished = recorded
                .filter_map(|id| id.strip_prefix(store.lower_case())?.strip_prefix('/'))
                .filter(|name| !present.contains(name));
            let mut vanished = patterns.select(vanished, deadline)?;
            let mut matched = patterns.select(present.iter().copied(), deadline)?;
            matched.sort_unstable();
            vanished.sort_unstable();
            let all = matched.into_iter().chain(vanished.into_iter().take(VANISHED_LIMIT));
            Some(all.map(String::from).collect())
        };
        tokio::task::spawn_blocking(work).await.ok().flatten().ok_or_else(|| {
            let message = format!(
                "This workload is not watched: its expressions take over {MATCH_TIME:?} on the {store}s of its namespace. Make them simpler, or list names"
            );
            Failure::terminal(reason::TOO_LARGE, message).recheck(SWEEP_PERIOD)
        })
    }

    async fn object(
        &mut self,
        objects: &Objects,
        followed: &Followed,
        id: &str,
    ) -> Result<Reading, Failure> {
        let key = self.workload.id.key.sibling(&followed.name);
        let Some(listed) = objects.listed.get(&key) else {
            let in_doubt = self.mark(id) != Some(&Mark::Absent);
            let hidden = in_doubt && objects.exists(&key).await?;
            return match self.mark(id) {
                // It was made again a moment ago, and must be compared with what it was.
                Some(Mark::Seen(fingerprint)) if hidden => {
                    Ok(Reading::Present { fingerprint: fingerprint.clone(), written: None })
                }
                _ => Ok(if hidden { Reading::Ignored } else { Reading::Absent }),
            };
        };
        if listed.ignored || followed.counts == Counts::IfMarked && !listed.matches {
            return Ok(Reading::Ignored);
        }
        let Some(content) = objects.content(&key, &listed, &self.allowance).await? else {
            return Ok(Reading::Absent);
        };
        self.changed = self.changed.max(content.changed);
        let digest = match &followed.keys {
            None => content.whole,
            Some(keys) => {
                let chosen = keys.iter().filter_map(|key| {
                    content
                        .by_key
                        .get(content.by_key.binary_search_by_key(&key, |(key, _)| key).ok()?)
                });
                self.shared
                    .digester
                    .digest(chosen.flat_map(|(key, digest)| [key.as_bytes(), digest.as_slice()]))
            }
        };
        let fingerprint = self.shared.digester.fingerprint(&self.workload.uid, id, &digest);
        // The time is that of any change by the data's writer. That is too little to run a Job on.
        let conclusive = followed.keys.is_none() && !self.workload.id.kind.is_batch();
        Ok(Reading::Present { fingerprint, written: content.updated.filter(|_| conclusive) })
    }

    /// Each path with its label. A path in a Secret is part of that Secret's data, and is never shown.
    async fn vault_paths(&mut self, used: &VaultUse) -> Result<Vec<(VaultPath, String)>, Failure> {
        let shown = |path: &VaultPath| format!("Vault secret {path}");
        let mut paths: BTreeMap<_, _> =
            used.paths.iter().map(|path| (path.clone(), shown(path))).collect();
        for holder in &used.holders {
            let Some(content) = self.held(holder.store, &holder.name).await? else { continue };
            if content.references.len() > SOURCE_LIMIT {
                self.observed.problems.push(spec::too_many_sources());
            }
            let taken =
                |(key, _): &&(String, _)| holder.key.as_ref().is_none_or(|taken| taken == key);
            for (key, found) in content.references.iter().filter(taken) {
                if paths.len() > SOURCE_LIMIT {
                    break;
                }
                let place = || format!("key {key} of {} {}", holder.store, holder.name);
                match found {
                    Ok(path) => {
                        let path = VaultPath {
                            namespace: used.namespace.clone(),
                            path: path.clone(),
                            agent: false,
                        };
                        let label = match holder.store {
                            Store::Secret => format!("The Vault secret named in {}", place()),
                            Store::ConfigMap => shown(&path),
                        };
                        paths.entry(path).or_insert(label);
                    }
                    Err(_) if self.observed.problems.len() == PROBLEM_LIMIT => {}
                    Err(fault) => self.observed.problems.push(spec::malformed(&place(), *fault)),
                }
            }
            tokio::task::coop::consume_budget().await;
        }
        if let Some(host) = used.host.as_ref().filter(|host| !self.shared.vault.may_be_at(host)) {
            let message = format!(
                "The pods use the Vault at {host}, and the operator polls the one at its VAULT_ADDR. Unless these are the same, changes are missed"
            );
            self.observed
                .problems
                .push(Problem::new(reason::ANNOTATION_IGNORED, message).harmless());
        }
        let mut paths = paths.into_iter().collect();
        self.limit(&mut paths);
        Ok(paths)
    }

    async fn held(&mut self, store: Store, name: &str) -> Result<Option<Arc<Content>>, Failure> {
        let key = self.workload.id.key.sibling(name);
        let Some(objects) = self.shared.objects.get(&store) else { return Ok(None) };
        let Some(listed) = objects.listed.get(&key) else { return Ok(None) };
        let content = objects.content(&key, &listed, &self.allowance).await?;
        self.changed = self.changed.max(content.as_ref().and_then(|content| content.changed));
        Ok(content)
    }

    fn vault(&mut self, paths: Vec<(VaultPath, String)>) -> Result<(), Failure> {
        let (Shared { vault, digester, .. }, workload) = (self.shared, self.workload);
        let polled: Vec<_> =
            paths.iter().map(|(path, _)| vault.resolve(&workload.id.key.namespace, path)).collect();
        self.count_subscriptions(polled.iter().flatten().map(VaultPath::bytes));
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
                Ok(polled) => vault.reading(&polled, changed.max(baseline), &self.allowance)?,
                Err(refusal) => Some(Err(refusal)),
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
        Ok(())
    }
}
