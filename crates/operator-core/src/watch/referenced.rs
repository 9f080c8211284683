//! Secrets and ConfigMaps by name: all are watched as metadata, and only those in use are held whole.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kube::ResourceExt;
use kube::core::PartialObjectMeta;

use crate::{Cache, Context, Doing, Failure, Key, Kind, Queue, lock};

/// By object, the resources that read it and its content when they last did.
type Held<K> = HashMap<Key, (Vec<String>, Option<Arc<K>>)>;

#[derive(Clone)]
/// The Secrets or ConfigMaps that resources name. Each is read only when its version has moved.
pub struct Referenced<K> {
    cx: Context,
    versions: Cache<String>,
    held: Arc<Mutex<Held<K>>>,
}

impl<K: Kind> Referenced<K>
where
    PartialObjectMeta<K>: Kind,
{
    /// Starts the watch. A change to an object restarts each resource that has asked for it.
    pub fn watch(cx: &Context, queues: [Queue; 2]) -> Self {
        let held = Arc::new(Mutex::new(Held::<K>::new()));
        let readers = held.clone();
        let versions = cx
            .watch::<PartialObjectMeta<K>>()
            .project(|object| object.metadata.resource_version)
            .on_change(move |key, _, _| {
                for reader in lock(&readers).get(key).iter().flat_map(|(readers, _)| readers) {
                    queues.iter().for_each(|queue| queue.restart(key.sibling(reader)));
                }
            })
            // Healing must not wait for a list of every Secret in the cluster.
            .optional()
            .start();
        Self { cx: cx.clone(), versions, held }
    }

    /// The object of that name beside `reader`. It may be outdated, so write to it with a precondition.
    pub async fn get(&self, reader: &Key, name: &str) -> Result<Option<Arc<K>>, Failure> {
        let key = reader.sibling(name);
        let content = {
            let mut held = lock(&self.held);
            let (readers, content) = held.entry(key.clone()).or_default();
            if !readers.contains(&reader.name) {
                readers.push(reader.name.clone());
            }
            content.clone()
        };
        let version = content.as_ref().and_then(|object| object.resource_version());
        if self.versions.is_synced() && version.as_ref() == self.versions.get(&key).as_deref() {
            return Ok(content);
        }
        let live = self.cx.api::<K>(&key.namespace).get_opt(name).await;
        let live = live.doing(format!("read {} {name}", K::kind(&())))?.map(Arc::new);
        self.hold(&key, live.clone());
        Ok(live)
    }

    /// Takes the reply to a write, so that the next read does not go back behind it.
    pub fn wrote(&self, object: K) {
        self.hold(&Key::of(&object), Some(Arc::new(object)));
    }

    fn hold(&self, key: &Key, object: Option<Arc<K>>) {
        if let Some((_, content)) = lock(&self.held).get_mut(key) {
            *content = object;
        }
    }

    /// Drops what only `reader` has asked for.
    pub fn forget(&self, reader: &Key) {
        lock(&self.held).retain(|key, (readers, _)| {
            readers.retain(|name| key.sibling(name) != *reader);
            !readers.is_empty()
        });
    }
}
