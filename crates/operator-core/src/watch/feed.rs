//! Moves one watch's events into a cache.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::Resource;
use kube::runtime::watcher::{self, Event};
use tokio::time::Instant;

use super::{Cache, Projection};
use crate::{Context, Key, outcome, queue};

/// Short, because failover is blind for this long after the API server returns.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// A watch that has run this long without an error starts its backoff afresh.
const HEALTHY_AFTER: Duration = Duration::from_secs(60);

/// Holds back readiness and the queues until a required watch has listed its objects.
pub(super) struct FirstList {
    cx: Context,
    entry: (String, u64),
}

impl FirstList {
    pub fn expect(cx: &Context, kind: &str, required: bool) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let entry = (kind.to_owned(), NEXT.fetch_add(1, Ordering::Relaxed));
        if required {
            cx.unsynced.send_if_modified(|unsynced| unsynced.insert(entry.clone()));
        }
        Self { cx: cx.clone(), entry }
    }

    fn arrived(self) {
        self.cx.unsynced.send_if_modified(|unsynced| unsynced.remove(&self.entry));
    }
}

pub(super) struct Feed<K, T> {
    pub cache: Cache<T>,
    pub project: Projection<K, T>,
    pub first_list: Option<FirstList>,
    pub kind: String,
    pub namespace: String,
}

impl<K: Resource, T> Feed<K, T> {
    pub async fn run(mut self, mut events: BoxStream<'static, watcher::Result<Event<K>>>) {
        // kube's own backoff restarts with every list, so a list that is refused would never slow down.
        let (mut errors, mut last_error) = (0, Instant::now());
        while let Some(event) = events.next().await {
            match event {
                Ok(event) => self.take(event),
                Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
                Err(error) => {
                    errors = if last_error.elapsed() > HEALTHY_AFTER { 1 } else { errors + 1 };
                    last_error = Instant::now();
                    let (kind, namespace) = (&self.kind, &self.namespace);
                    tracing::warn!(kind, namespace, "Cannot watch: {}", describe(&error));
                    tokio::time::sleep(queue::doubling(FIRST_PAUSE, LONGEST_PAUSE, errors)).await;
                }
            }
        }
    }

    fn take(&mut self, event: Event<K>) {
        match event {
            Event::Init => self.cache.start_list(&self.namespace),
            Event::InitApply(mut object) | Event::Apply(mut object) => {
                let key = Key::of(&object);
                let meta = object.meta_mut();
                let version =
                    meta.resource_version.as_ref().and_then(|version| version.parse().ok());
                super::trim(meta);
                let project = std::panic::AssertUnwindSafe(|| (self.project)(object));
                match std::panic::catch_unwind(project) {
                    Ok(value) => self.cache.watched(&key, version, value),
                    Err(_) => tracing::error!(kind = self.kind, %key, "Cannot take in the object"),
                }
            }
            Event::Delete(object) => self.cache.watched(&Key::of(&object), None, None),
            Event::InitDone => {
                self.cache.finish_list(&self.namespace);
                if let Some(first_list) = self.first_list.take() {
                    self.cache.one_more_synced();
                    first_list.arrived();
                }
            }
        }
    }
}

fn describe(error: &watcher::Error) -> String {
    match error {
        watcher::Error::InitialListFailed(cause)
        | watcher::Error::WatchStartFailed(cause)
        | watcher::Error::WatchFailed(cause) => outcome::describe(cause),
        watcher::Error::WatchError(status) => status.message.clone(),
        other => other.to_string(),
    }
}
