//! Secrets and ConfigMaps: the metadata of all, and keyed digests of those that a workload uses.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference, Secret};
use kube::ResourceExt;
use kube::api::ObjectMeta;
use kube::core::PartialObjectMeta;
use operator_core::{Cache, Context, Doing, Failure, Index, Key, lock};
use prometheus::IntCounter;

use crate::allowance::{Allowance, Charge};
use crate::api::{ITEM_BYTES, Id, Problem, Store, is_true};
use crate::controller::{Queues, scoped};
use crate::fingerprint::{Digest, Digester};
use crate::metrics::Metrics;
use crate::record::SOURCE_LIMIT;
use crate::settings::Settings;
use crate::spec::SourceMistakes;
use crate::spec::reference::{self, Found};

/// In the index, stands for every name in a namespace.
pub const ANY_NAME: &str = "";
/// What is kept of an object's data, beside the lists in it.
const CONTENT_BYTES: usize = 320;

/// All that is kept of an object that no workload uses.
pub struct Listed {
    pub name: Box<str>,
    /// Stands for the UID and the `resourceVersion`.
    edition: u64,
    pub matches: bool,
    pub ignored: bool,
    /// With the object's UID.
    mistakes: Option<Box<(String, SourceMistakes)>>,
}

impl Listed {
    fn bytes(&self) -> usize {
        let mistakes =
            self.mistakes.iter().flat_map(|found| found.1.faulty.iter().chain(&*found.1.misplaced));
        let told = mistakes.map(|mistake| mistake.message.len() + ITEM_BYTES);
        size_of::<Self>() + self.name.len() + told.sum::<usize>()
    }
}

/// An object as it was read.
struct Read {
    edition: u64,
    updated: Option<Timestamp>,
    data: BTreeMap<String, Vec<u8>>,
}

/// What is kept of an object's data.
pub struct Content {
    /// The edition that was listed before the read, and the one that was read.
    editions: [u64; 2],
    pub whole: Digest,
    /// Only with `--key-level`.
    pub by_key: Vec<(String, Digest)>,
    /// The Vault references among the values, by key.
    pub references: Vec<(String, Found)>,
    /// When the data was last seen to change.
    pub changed: Option<Instant>,
    /// When whoever writes its data last changed it, unless that was its creation.
    pub updated: Option<Timestamp>,
}

/// Locked during a read, so that the many users of one object cause one request.
type Slot = Arc<tokio::sync::Mutex<(Option<Arc<Content>>, Charge)>>;

/// The objects of one kind.
pub struct Objects {
    cx: Context,
    store: Store,
    digester: Arc<Digester>,
    key_level: bool,
    reads: IntCounter,
    pub listed: Cache<Listed>,
    pub users: Index<Key, Id>,
    contents: Mutex<HashMap<Key, Slot>>,
    /// The objects with mistakes in their annotations that have yet to be told.
    untold: Arc<Mutex<BTreeSet<Key>>>,
}

impl Objects {
    pub fn start(
        cx: &Context,
        store: Store,
        settings: &Arc<Settings>,
        digester: &Arc<Digester>,
        metrics: &Metrics,
        queues: &Queues,
    ) -> Self {
        let users = Index::<Key, Id>::default();
        let (index, queues) = (users.clone(), queues.clone());
        let untold = Arc::<Mutex<BTreeSet<Key>>>::default();
        let to_tell = untold.clone();
        let wake = move |key: &Key, old: Option<&Listed>, new: Option<&Listed>| {
            match [old, new].map(|listed| listed.and_then(|listed| listed.mistakes.as_ref())) {
                [_, None] => drop(lock(&to_tell).remove(key)),
                [old, new] if old != new => drop(lock(&to_tell).insert(key.clone())),
                _ => {}
            }
            for user in [index.users(key), index.users(&key.sibling(ANY_NAME))].concat() {
                queues.wake(&user);
            }
        };
        let listed = match store {
            Store::Secret => watch::<Secret>(cx, settings, wake),
            Store::ConfigMap => watch::<ConfigMap>(cx, settings, wake),
        };
        Self {
            cx: cx.clone(),
            store,
            digester: digester.clone(),
            key_level: settings.key_level,
            reads: metrics.source_reads.with_label_values(&[store.lower_case()]),
            listed,
            users,
            contents: Mutex::default(),
            untold,
        }
    }

    /// The data of an object, no older than `listed`. Nothing if it has just been deleted.
    pub async fn content(
        &self,
        key: &Key,
        listed: &Listed,
        allowance: &Arc<Allowance>,
    ) -> Result<Option<Arc<Content>>, Failure> {
        let empty = || Arc::new((None, Charge::none(allowance)).into());
        let slot = lock(&self.contents).entry(key.clone()).or_insert_with(empty).clone();
        let (kept, charge) = &mut *slot.lock().await;
        if kept.as_ref().is_some_and(|content| content.editions.contains(&listed.edition)) {
            return Ok(kept.clone());
        }
        let _request = allowance.request().await;
        let Some(Read { edition, updated, data }) = self.read(key).await? else { return Ok(None) };
        let whole = self
            .digester
            .digest(data.iter().flat_map(|(key, value)| [key.as_bytes(), value.as_slice()]));
        let references = data.iter().flat_map(|(key, value)| {
            let found = reference::in_value(str::from_utf8(value).unwrap_or_default());
            found.into_iter().map(|found| (key.clone(), found))
        });
        let references: Vec<_> = references.take(SOURCE_LIMIT + 1).collect();
        let by_key = data.iter().filter(|_| self.key_level);
        let texts = (references.iter())
            .flat_map(|(key, found)| [key].into_iter().chain(found))
            .chain(by_key.clone().map(|(key, _)| key))
            .chain([&key.name]);
        charge.set(CONTENT_BYTES + texts.map(|text| text.len() + ITEM_BYTES).sum::<usize>())?;
        *kept = Some(Arc::new(Content {
            editions: [listed.edition, edition],
            whole,
            by_key: by_key
                .map(|(key, value)| (key.clone(), self.digester.digest([value.as_slice()])))
                .collect(),
            references,
            changed: kept.as_ref().and_then(|old| {
                if old.whole == whole { old.changed } else { Some(Instant::now()) }
            }),
            updated,
        }));
        Ok(kept.clone())
    }

    async fn read(&self, key: &Key) -> Result<Option<Read>, Failure> {
        self.reads.inc();
        let (Key { namespace, name }, action) = (key, format!("read {} {}", self.store, key.name));
        let read =
            |meta: &ObjectMeta, data| Read { edition: edition(meta), updated: updated(meta), data };
        Ok(match self.store {
            Store::Secret => {
                let secret = self.cx.api::<Secret>(namespace).get_opt(name).await.doing(action)?;
                secret.map(|secret| {
                    let data = secret.data.into_iter().flatten().map(|(key, value)| (key, value.0));
                    read(&secret.metadata, data.collect())
                })
            }
            Store::ConfigMap => {
                let map = self.cx.api::<ConfigMap>(namespace).get_opt(name).await.doing(action)?;
                map.map(|map| {
                    let texts =
                        map.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
                    let bytes =
                        map.binary_data.into_iter().flatten().map(|(key, value)| (key, value.0));
                    read(&map.metadata, texts.chain(bytes).collect())
                })
            }
        })
    }

    /// The mistakes of one object in each namespace, which count as told from now on.
    pub fn take_mistakes(&self) -> Vec<(ObjectReference, Vec<Problem>)> {
        let mut namespaces = BTreeSet::new();
        let first_there = |key: &Key| namespaces.insert(key.namespace.clone());
        let keys: Vec<_> = lock(&self.untold).extract_if(.., first_there).collect();
        let told = keys.into_iter().filter_map(|key| {
            let listed = self.listed.get(&key)?;
            let (uid, SourceMistakes { faulty, misplaced }) = listed.mistakes.as_deref()?;
            let is_followed = !self.users.users(&key).is_empty();
            let mistakes = faulty.iter().chain(misplaced.iter().filter(|_| !is_followed));
            let about = ObjectReference {
                api_version: Some("v1".into()),
                kind: Some(self.store.to_string()),
                namespace: Some(key.namespace),
                name: Some(key.name),
                uid: Some(uid.clone()),
                ..ObjectReference::default()
            };
            Some((about, mistakes.cloned().collect()))
        });
        told.collect()
    }

    /// Asks the API server, for an object that the watch has yet to deliver or that a selector hides.
    pub async fn exists(&self, key: &Key) -> Result<bool, Failure> {
        let Key { namespace, name } = key;
        let found = match self.store {
            Store::Secret => {
                self.cx.api::<Secret>(namespace).get_metadata_opt(name).await.map(|it| it.is_some())
            }
            Store::ConfigMap => self
                .cx
                .api::<ConfigMap>(namespace)
                .get_metadata_opt(name)
                .await
                .map(|it| it.is_some()),
        };
        found.doing(format!("read {} {name}", self.store))
    }

    /// Forgets the digests that no workload needs any more.
    pub fn sweep(&self) {
        lock(&self.contents).retain(|key, _| !self.users.users(key).is_empty());
    }
}

fn edition(meta: &ObjectMeta) -> u64 {
    operator_core::hash((&meta.uid, &meta.resource_version))
}

/// The API server notes when each writer last changed an object, and which fields it wrote.
fn updated(meta: &ObjectMeta) -> Option<Timestamp> {
    let writers = meta.managed_fields.iter().flatten().filter(|writer| {
        let fields = ["f:data", "f:binaryData", "f:stringData"];
        writer
            .fields_v1
            .as_ref()
            .is_some_and(|set| fields.iter().any(|field| set.0.get(field).is_some()))
    });
    let last = writers.filter_map(|writer| Some(writer.time.as_ref()?.0)).max()?;
    // The two times of a creation are taken a moment apart, and each is cut to the second.
    (last.as_second() > meta.creation_timestamp.as_ref()?.0.as_second() + 1).then_some(last)
}

fn watch<K>(
    cx: &Context,
    settings: &Arc<Settings>,
    wake: impl Fn(&Key, Option<&Listed>, Option<&Listed>) + Send + Sync + 'static,
) -> Cache<Listed>
where
    PartialObjectMeta<K>: operator_core::Kind,
{
    let mut watch = scoped(cx.watch::<PartialObjectMeta<K>>(), settings);
    if let Some(selector) = settings.resource_selector() {
        watch = watch.labels(&selector);
    }
    let settings = settings.clone();
    let project = move |object: PartialObjectMeta<K>| {
        let marked =
            |key: &String| object.annotations().get(key).is_some_and(|value| is_true(value));
        let mistakes = SourceMistakes::of(&object.metadata, &settings.names);
        Some(Listed {
            name: object.name_any().into(),
            edition: edition(&object.metadata),
            mistakes: mistakes.map(|found| Box::new((object.uid().unwrap_or_default(), found))),
            matches: marked(&settings.names.matches),
            ignored: marked(&settings.names.ignore),
        })
    };
    watch.project(project).weighed(Listed::bytes).on_change(wake).start()
}
