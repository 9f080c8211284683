//! Watches, which fill caches and wake queues.

mod cache;
mod feed;
mod index;
mod nodes;
mod referenced;

use std::fmt::Debug;
use std::sync::Arc;

pub use cache::Cache;
use cache::Listener;
pub use index::Index;
use kube::api::{ApiResource, DynamicObject};
use kube::core::DeserializeGuard;
use kube::runtime::watcher;
use kube::{Api, Resource};
pub use nodes::NodeFlags;
pub use referenced::Referenced;
use serde::de::DeserializeOwned;

use crate::{Context, Key, Kind, MANAGED_BY, Queue, Scope, Severity, Tracked, owner};

/// Smaller than kube's default, because a page of large objects sets the operator's peak memory.
const PAGE_SIZE: u32 = 100;

/// Drops the bulk that no operator reads.
pub(crate) fn trim(meta: &mut kube::api::ObjectMeta) {
    meta.managed_fields = None;
    // kubectl keeps a whole copy of the object here, a Secret's data included.
    if let Some(annotations) = &mut meta.annotations {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
}

/// Gives the API of a kind in a namespace, or in all when that is empty.
type ApiIn<K> = Box<dyn Fn(&str) -> Api<K> + Send>;
type Projection<K, T> = Arc<dyn Fn(K) -> Option<T> + Send + Sync>;

/// A watch of kind `K` that keeps a `T` for each object. It does nothing until [`start`](Self::start).
///
/// Watch children with [`ours`](Self::ours), and other people's Secrets and ConfigMaps as
/// `PartialObjectMeta<K>` with a [`project`](Self::project)ion, so that memory follows the operator's
/// own objects and not the cluster's. Cached objects lack `managedFields` and kubectl's last-applied
/// annotation, so patch an object rather than write a cached one back.
#[must_use]
pub struct Watch<K, T = K> {
    cx: Context,
    kind: String,
    api: ApiIn<K>,
    namespaces: Vec<String>,
    config: watcher::Config,
    required: bool,
    project: Projection<K, T>,
    listeners: Vec<Listener<T>>,
}

impl Context {
    /// A watch of `K` in the namespaces that the operator serves.
    pub fn watch<K: Kind>(&self) -> Watch<K> {
        let cx = self.clone();
        let api = Box::new(move |namespace: &str| cx.api(namespace));
        Watch::new(self, K::kind(&()).into_owned(), K::Scope::NAMESPACED, api)
    }

    /// A watch of a namespaced kind that has no Rust type.
    pub fn watch_dynamic(&self, resource: ApiResource) -> Watch<DynamicObject> {
        let (client, kind) = (self.client().clone(), resource.kind.clone());
        let api = Box::new(move |namespace: &str| match namespace {
            "" => Api::all_with(client.clone(), &resource),
            _ => Api::namespaced_with(client.clone(), namespace, &resource),
        });
        Watch::new(self, kind, true, api)
    }

    /// A [`sharded`](Watch::sharded) watch of the operator's own custom resource.
    ///
    /// A stored object that does not parse gets an Event and is left alone, and holds up no other.
    pub fn watch_custom<K: Kind>(&self) -> Watch<DeserializeGuard<K>, K> {
        let cx = self.clone();
        self.watch::<DeserializeGuard<K>>().sharded().project(move |guarded| {
            let about = guarded.reference();
            let report = |invalid: &kube::core::error_boundary::InvalidObject| {
                let message = format!("The object is left alone until it can be read: {invalid}");
                let events = cx.clone();
                cx.spawn(async move {
                    events.event(&about, Severity::Warning, "Malformed", &message).await;
                });
            };
            guarded.0.inspect_err(report).ok()
        })
    }
}

impl<K: 'static> Watch<K> {
    fn new(cx: &Context, kind: String, namespaced: bool, api: ApiIn<K>) -> Self {
        let mut namespaces = cx.flags().namespaces.clone();
        namespaces.sort();
        namespaces.dedup();
        if namespaces.is_empty() || !namespaced {
            namespaces = vec![String::new()];
        }
        Self {
            cx: cx.clone(),
            kind,
            api,
            namespaces,
            config: watcher::Config::default().page_size(PAGE_SIZE),
            required: true,
            project: Arc::new(Some),
            listeners: Vec::new(),
        }
    }

    /// Keeps what `project` makes of each object, and nothing where it gives `None`.
    ///
    /// Call it before adding listeners, which are handed the projected values.
    pub fn project<T>(
        self,
        project: impl Fn(K) -> Option<T> + Send + Sync + 'static,
    ) -> Watch<K, T> {
        assert!(self.listeners.is_empty(), "a watch's projection must come before its listeners");
        let Self { cx, kind, api, namespaces, config, required, .. } = self;
        let (project, listeners) = (Arc::new(project), Vec::new());
        Watch { cx, kind, api, namespaces, config, required, project, listeners }
    }
}

impl<K, T> Watch<K, T>
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
    T: Send + Sync + 'static,
{
    /// Only objects that match this label selector, as well as any given before.
    pub fn labels(mut self, selector: &str) -> Self {
        self.config.label_selector = Some(match self.config.label_selector {
            Some(earlier) => format!("{earlier},{selector}"),
            None => selector.to_owned(),
        });
        self
    }

    /// Only objects that match this field selector.
    pub fn fields(mut self, selector: &str) -> Self {
        self.config.field_selector = Some(selector.to_owned());
        self
    }

    /// Only objects with the operator's managed-by label.
    pub fn ours(self) -> Self {
        let selector = format!("{MANAGED_BY}={}", self.cx.name());
        self.labels(&selector)
    }

    /// Only objects that match `--watch-label-selector`. For the kinds that users write.
    pub fn sharded(self) -> Self {
        match self.cx.flags().watch_label_selector.clone() {
            Some(selector) => self.labels(&selector),
            None => self,
        }
    }

    /// Lists this many objects at a time. A page of large objects sets the peak memory.
    pub fn page_size(mut self, objects: u32) -> Self {
        self.config.page_size = Some(objects);
        self
    }

    /// Only this namespace, whichever the operator serves.
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespaces: vec![namespace.to_owned()], ..self }
    }

    /// Holds up neither readiness nor any queue. Ask [`Cache::is_synced`] before trusting the cache.
    pub fn optional(self) -> Self {
        Self { required: false, ..self }
    }

    /// Calls `listener` with the key, the old and the new value, once the cache holds the new one.
    ///
    /// It runs on the watch's task, so it must be quick.
    pub fn on_change(
        mut self,
        listener: impl Fn(&Key, Option<&T>, Option<&T>) + Send + Sync + 'static,
    ) -> Self {
        self.listeners.push(Box::new(listener));
        self
    }

    /// Makes these the queue's objects: each is reconciled when its [`Tracked::fingerprint`] changes.
    pub fn drives(self, queue: &Queue) -> Self
    where
        T: Tracked,
    {
        let queue = queue.clone();
        self.on_change(move |key, old, new| {
            if old.map(T::fingerprint) != new.map(T::fingerprint) {
                queue.restart(key.clone());
            }
        })
    }

    /// On any change, wakes the object that `name` gives, in the same namespace.
    pub fn wakes(
        self,
        queue: &Queue,
        name: impl Fn(&T) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        let queue = queue.clone();
        self.on_change(move |key, old, new| {
            for name in [old, new].into_iter().flatten().filter_map(&name) {
                queue.wake(key.sibling(name));
            }
        })
    }

    /// On any change, wakes the object whose [`Owner`](crate::Owner) wrote this one.
    pub fn wakes_owner(self, queue: &Queue) -> Self
    where
        T: Resource,
    {
        let annotation = owner::owner_annotation(self.cx.name());
        self.wakes(queue, move |child| {
            let owner = child.meta().annotations.as_ref()?.get(&annotation)?;
            owner.split_once('/').map(|(_, name)| name.to_owned())
        })
    }

    /// Starts the watch. It lasts for this term as leader, and outlives any fault of the API server.
    pub fn start(self) -> Cache<T> {
        let cache = Cache::new(self.listeners, self.namespaces.len());
        for namespace in self.namespaces {
            let feed = feed::Feed {
                cache: cache.clone(),
                project: self.project.clone(),
                first_list: Some(feed::FirstList::expect(&self.cx, &self.kind, self.required)),
                kind: self.kind.clone(),
                namespace,
            };
            let events = watcher((self.api)(&feed.namespace), self.config.clone());
            self.cx.spawn(feed.run(Box::pin(events)));
        }
        cache
    }
}
