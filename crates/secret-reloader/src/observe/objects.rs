//! Secrets and ConfigMaps: the metadata of all, and keyed digests of those that a workload uses.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use operator_core::{Cache, Context, Doing, Failure, Index, Key, lock};
use prometheus::IntCounter;

use crate::api::{Id, Store};
use crate::controller::{Queues, scoped};
use crate::fingerprint::{Digest, Digester};
use crate::metrics::Metrics;
use crate::settings::Settings;
use crate::spec::reference::{self, Found};

/// In the index, stands for every name in a namespace.
pub const ANY_NAME: &str = "";

/// All that is kept of an object that no workload uses.
pub struct Listed {
    pub name: Box<str>,
    /// Stands for the UID and the `resourceVersion`.
    edition: u64,
    pub matches: bool,
    pub ignored: bool,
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
}

/// Locked during a read, so that the many users of one object cause one request.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<Content>>>>;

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
        let wake = move |key: &Key, _: Option<&Listed>, _: Option<&Listed>| {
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
        }
    }

    /// The data of an object, no older than `listed`. Nothing if it has just been deleted.
    pub async fn content(
        &self,
        key: &Key,
        listed: &Listed,
    ) -> Result<Option<Arc<Content>>, Failure> {
        let slot = lock(&self.contents).entry(key.clone()).or_default().clone();
        let mut slot = slot.lock().await;
        if slot.as_ref().is_some_and(|content| content.editions.contains(&listed.edition)) {
            return Ok(slot.clone());
        }
        let Some((read, data)) = self.read(key).await? else { return Ok(None) };
        let whole = self
            .digester
            .digest(data.iter().flat_map(|(key, value)| [key.as_bytes(), value.as_slice()]));
        let by_key = data.iter().filter(|_| self.key_level);
        let references = data.iter().flat_map(|(key, value)| {
            let found = reference::in_value(str::from_utf8(value).unwrap_or_default());
            found.into_iter().map(|found| (key.clone(), found))
        });
        *slot = Some(Arc::new(Content {
            editions: [listed.edition, read],
            whole,
            by_key: by_key
                .map(|(key, value)| (key.clone(), self.digester.digest([value.as_slice()])))
                .collect(),
            references: references.take(crate::record::SOURCE_LIMIT + 1).collect(),
            changed: slot.as_ref().and_then(|old| {
                if old.whole == whole { old.changed } else { Some(Instant::now()) }
            }),
        }));
        Ok(slot.clone())
    }

    async fn read(&self, key: &Key) -> Result<Option<(u64, BTreeMap<String, Vec<u8>>)>, Failure> {
        self.reads.inc();
        let action = format!("read {} {}", self.store, key.name);
        Ok(match self.store {
            Store::Secret => {
                let secret =
                    self.cx.api::<Secret>(&key.namespace).get_opt(&key.name).await.doing(action)?;
                secret.map(|secret| {
                    let read = edition(&secret);
                    (
                        read,
                        secret
                            .data
                            .into_iter()
                            .flatten()
                            .map(|(key, value)| (key, value.0))
                            .collect(),
                    )
                })
            }
            Store::ConfigMap => {
                let map = self
                    .cx
                    .api::<ConfigMap>(&key.namespace)
                    .get_opt(&key.name)
                    .await
                    .doing(action)?;
                map.map(|map| {
                    let read = edition(&map);
                    let texts =
                        map.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
                    let bytes =
                        map.binary_data.into_iter().flatten().map(|(key, value)| (key, value.0));
                    (read, texts.chain(bytes).collect())
                })
            }
        })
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

fn edition(object: &impl ResourceExt) -> u64 {
    operator_core::hash((&object.meta().uid, &object.meta().resource_version))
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
            |key: &String| object.annotations().get(key).is_some_and(|value| value == "true");
        Some(Listed {
            name: object.name_any().into(),
            edition: edition(&object),
            matches: marked(&settings.names.matches),
            ignored: marked(&settings.names.ignore),
        })
    };
    watch.project(project).on_change(wake).start()
}
