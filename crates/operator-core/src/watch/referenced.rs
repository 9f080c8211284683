//! Reads the Secrets and ConfigMaps that resources refer to by name. The metadata of all of them is watched,
//! but only the contents of those in use are cached.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::limits::{Limits, Meter};
use crate::{Cache, Context, Doing, Failure, Key, Kind, Queue, lock};

/// The most bytes that are cached for one namespace. Objects beyond that are read from the API server each
/// time.
const NAMESPACE_BYTES: usize = 8 << 20;
const SWEEP_PERIOD: Duration = Duration::from_secs(60);
/// The least time that an unused object stays cached. It is twice the delay after which a stalled resource is
/// retried.
const LEAST_RETENTION: Duration = Duration::from_secs(600);

/// The Secrets or ConfigMaps that resources refer to. Each is read again only when its `resourceVersion` has
/// changed.
#[derive(Clone)]
pub struct Referenced<K> {
    cx: Context,
    reader_kind: &'static str,
    versions: Cache<String>,
    held: Arc<Mutex<Held<K>>>,
}

impl<K: Kind + Serialize> Referenced<K>
where
    PartialObjectMeta<K>: Kind,
{
    /// Starts the watch. When an object changes, each resource that has read it is enqueued in all `queues`.
    pub fn watch<const N: usize>(cx: &Context, queues: [Queue; N]) -> Self {
        // Within two resync periods, every resource has read again each object that it still refers to.
        let retention = cx.flags().resync_period.saturating_mul(2).max(LEAST_RETENTION);
        let held = Arc::new(Mutex::new(Held::<K>::new(retention, Instant::now())));
        let changed = held.clone();
        let versions = cx
            .watch::<PartialObjectMeta<K>>()
            .project(|object| object.metadata.resource_version)
            .weighed(String::len)
            .on_change(move |key, old, _| {
                let readers = lock(&changed).outdate(key, old);
                for reader in readers {
                    queues.iter().for_each(|queue| queue.restart(reader.clone()));
                }
            })
            // Failover and other urgent work must not wait for a list of every Secret in the cluster.
            .optional()
            .start();
        Self { cx: cx.clone(), reader_kind: "", versions, held }
    }

    /// A handle on the same watch for resources of one kind, so that they are not confused with resources of
    /// another kind that have the same name.
    pub fn for_kind(&self, reader_kind: &'static str) -> Self {
        Self { reader_kind, ..self.clone() }
    }

    /// The object called `name` in the namespace of the resource `reader`. It may be outdated, so write to it
    /// only with a precondition.
    pub async fn get(&self, reader: &Key, name: &str) -> Result<Option<Arc<K>>, Failure> {
        let key = reader.sibling(name);
        let content = lock(&self.held).ask(&key, self.reader(reader), Instant::now());
        let current = self.versions.is_synced().then(|| self.versions.get(&key));
        match (content, current) {
            (Content::None, Some(None)) => return Ok(None),
            (Content::Held(object, _), Some(Some(version)))
                if object.meta().resource_version.as_ref() == Some(&version) =>
            {
                return Ok(Some(object));
            }
            _ => {}
        }
        let live = self.read(reader, name).await?;
        lock(&self.held).hold(&key, live.clone());
        Ok(live)
    }

    /// As [`get`](Self::get), but always reads from the API server, and does not cache the contents.
    pub async fn read(&self, reader: &Key, name: &str) -> Result<Option<Arc<K>>, Failure> {
        lock(&self.held).ask(&reader.sibling(name), self.reader(reader), Instant::now());
        let live = self.cx.api::<K>(&reader.namespace).get_opt(name).await;
        Ok(live.doing(format!("read {} {name}", K::kind(&())))?.map(Arc::new))
    }

    /// Caches the reply to a write, so that the next read does not return an older version.
    pub fn wrote(&self, object: K) {
        lock(&self.held).hold(&Key::of(&object), Some(Arc::new(object)));
    }

    /// Drops the objects that no resource but `reader` has read.
    pub fn forget(&self, reader: &Key) {
        let gone = self.reader(reader);
        lock(&self.held).retain_readers(|reader, _| *reader != gone);
    }

    fn reader(&self, key: &Key) -> Reader {
        (self.reader_kind, key.clone())
    }
}

/// A resource's kind and key.
type Reader = (&'static str, Key);

/// The cached contents of the Secrets or ConfigMaps that resources have read recently.
struct Held<K> {
    entries: HashMap<Key, Entry<K>>,
    /// By namespace, a permit for each byte that may still be held.
    room: HashMap<String, Arc<Semaphore>>,
    retention: Duration,
    swept: Instant,
}

struct Entry<K> {
    /// The resources that have read the object, and when each last did.
    readers: HashMap<Reader, Instant>,
    content: Content<K>,
}

#[derive(Clone)]
enum Content<K> {
    None,
    Held(
        Arc<K>,
        #[expect(dead_code, reason = "its drop gives the room back")] Arc<OwnedSemaphorePermit>,
    ),
    /// The object exists, and there was no room for it.
    NoRoom,
}

impl<K: ResourceExt + Clone + Serialize> Held<K> {
    fn new(retention: Duration, now: Instant) -> Self {
        Self { entries: HashMap::new(), room: HashMap::new(), retention, swept: now }
    }

    fn ask(&mut self, key: &Key, reader: Reader, now: Instant) -> Content<K> {
        let empty = || Entry { readers: HashMap::new(), content: Content::None };
        let entry = self.entries.entry(key.clone()).or_insert_with(empty);
        entry.readers.insert(reader, now);
        let content = entry.content.clone();
        if now - self.swept >= SWEEP_PERIOD {
            let retention = self.retention;
            self.retain_readers(|_, asked| now - asked < retention);
            self.swept = now;
        }
        content
    }

    fn hold(&mut self, key: &Key, object: Option<Arc<K>>) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        entry.content = Content::None;
        let Some(object) = object else { return };
        let room = self.room.entry(key.namespace.clone());
        let room = room.or_insert_with(|| Arc::new(Semaphore::new(NAMESPACE_BYTES))).clone();
        let permit = bytes(&*object).and_then(|bytes| room.try_acquire_many_owned(bytes).ok());
        entry.content =
            permit.map_or(Content::NoRoom, |permit| Content::Held(object, permit.into()));
    }

    /// Drops the cached contents if they are of `version`, which was just replaced or deleted. Returns the
    /// resources that have read the object.
    fn outdate(&mut self, key: &Key, version: Option<&String>) -> Vec<Key> {
        let Some(entry) = self.entries.get_mut(key) else { return Vec::new() };
        if let Content::Held(object, _) = &entry.content
            && object.meta().resource_version.as_ref() == version
        {
            entry.content = Content::None;
        }
        entry.readers.keys().map(|(_, reader)| reader.clone()).collect()
    }

    fn retain_readers(&mut self, stays: impl Fn(&Reader, Instant) -> bool) {
        self.entries.retain(|_, entry| {
            entry.readers.retain(|reader, asked| stays(reader, *asked));
            !entry.readers.is_empty()
        });
        self.room.retain(|_, room| Arc::strong_count(room) > 1);
    }
}

/// An estimate of the memory that the object takes.
fn bytes(object: &impl Serialize) -> Option<u32> {
    let mut meter = Meter::new(Limits::OBJECT);
    meter.add("", &serde_json::to_vec(object).ok()?).ok()?;
    meter.memory().try_into().ok()
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;

    use super::*;

    fn key(name: &str) -> Key {
        Key::new("shop", name)
    }

    /// Version 1 of the Secret `keys`, which the ArangoDeployment `db` has read.
    fn held(now: Instant) -> Held<Secret> {
        let mut secret = Secret::default();
        secret.metadata.resource_version = Some("1".into());
        let mut held = Held::new(LEAST_RETENTION, now);
        held.ask(&key("keys"), ("arango", key("db")), now);
        held.hold(&key("keys"), Some(Arc::new(secret)));
        held
    }

    #[test]
    fn a_reader_is_still_woken_when_its_namesake_of_another_kind_is_forgotten() {
        let now = Instant::now();
        let mut held = held(now);
        held.ask(&key("keys"), ("etcd", key("db")), now);
        held.retain_readers(|reader, _| *reader != ("etcd", key("db")));
        assert_eq!(held.outdate(&key("keys"), None), [key("db")]);
    }

    #[test]
    fn a_deleted_object_leaves_memory_at_once_and_a_newer_write_stays() {
        let now = Instant::now();
        let mut held = held(now);
        held.outdate(&key("keys"), Some(&"0".into()));
        assert!(matches!(held.entries[&key("keys")].content, Content::Held(..)));
        held.outdate(&key("keys"), Some(&"1".into()));
        assert!(matches!(held.entries[&key("keys")].content, Content::None));
    }

    #[test]
    fn a_namespace_holds_only_its_share_and_gets_it_back() {
        let mut held = held(Instant::now());
        let data = [("a".to_owned(), "a".repeat(3 << 20))].into();
        let large = Arc::new(Secret { string_data: Some(data), ..Secret::default() });
        let is_kept = |held: &mut Held<Secret>, name: Key| {
            held.ask(&name, ("arango", key("db")), Instant::now());
            held.hold(&name, Some(large.clone()));
            matches!(held.entries[&name].content, Content::Held(..))
        };
        assert_eq!(["a", "b", "c"].map(|name| is_kept(&mut held, key(name))), [true, true, false]);
        assert!(is_kept(&mut held, Key::new("other", "a")));
        held.hold(&key("a"), None);
        assert!(is_kept(&mut held, key("c")));
    }

    #[test]
    fn an_object_that_its_reader_no_longer_names_leaves_memory() {
        let now = Instant::now();
        let mut held = held(now);
        held.ask(&key("other"), ("arango", key("db")), now + LEAST_RETENTION / 2);
        assert_eq!(held.entries.len(), 2);
        held.ask(&key("other"), ("arango", key("db")), now + LEAST_RETENTION);
        assert_eq!(held.entries.keys().collect::<Vec<_>>(), [&key("other")]);
    }
}
