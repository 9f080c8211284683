//! What one namespace may take of the operator's memory and time, beyond the caches of the watches.
//!
//! A workload of a few bytes can name a thousand large things, and a namespace can hold any number of
//! workloads. So what is kept because of them is charged to their namespace.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use operator_core::{Failure, lock};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::api::reason;

const MEBIBYTES: usize = 24;
/// A reply can be several MiB, and is held whole until it is parsed.
const REQUESTS_AT_ONCE: usize = 6;
/// Bytes of a manifest, beyond which parsing it holds up other work noticeably.
pub const LARGE_WORKLOAD: usize = 64 * 1024;
/// Each write of a workload is parsed several times, as the reply and as events of the watch.
const LARGE_BYTES_PER_MILLISECOND: usize = 256;
/// What no workload uses any more is freed within this time.
pub const SWEEP_PERIOD: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Allowances(Mutex<HashMap<String, Weak<Allowance>>>);

pub struct Allowance {
    pub namespace: String,
    held: AtomicUsize,
    requests: Semaphore,
    next_large_write: Mutex<Instant>,
    /// Held for work that takes long or much memory.
    pub heavy_work: Arc<tokio::sync::Mutex<()>>,
}

/// Memory that counts against a namespace until this is dropped.
pub struct Charge {
    pub allowance: Arc<Allowance>,
    bytes: usize,
}

impl Allowances {
    pub fn of(&self, namespace: &str) -> Arc<Allowance> {
        let mut all = lock(&self.0);
        all.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
            let allowance = Arc::new(Allowance {
                namespace: namespace.to_owned(),
                held: AtomicUsize::new(0),
                requests: Semaphore::new(REQUESTS_AT_ONCE),
                next_large_write: Mutex::new(Instant::now()),
                heavy_work: Arc::default(),
            });
            all.insert(namespace.to_owned(), Arc::downgrade(&allowance));
            allowance
        })
    }

    pub fn sweep(&self) {
        lock(&self.0).retain(|_, allowance| allowance.strong_count() > 0);
    }
}

impl Allowance {
    /// Books the time at which a large workload of `size` bytes may be written.
    pub fn book_write(&self, size: usize) -> Instant {
        let mut next = lock(&self.next_large_write);
        let turn = Instant::now().max(*next);
        *next = turn + Duration::from_millis((size / LARGE_BYTES_PER_MILLISECOND) as u64);
        turn
    }

    /// To be held during a request for a whole object.
    pub async fn request(&self) -> Option<SemaphorePermit<'_>> {
        self.requests.acquire().await.ok()
    }
}

impl Charge {
    pub fn none(allowance: &Arc<Allowance>) -> Self {
        Self { allowance: allowance.clone(), bytes: 0 }
    }

    /// Only growth can fail, so what already works goes on working in a namespace that is full.
    pub fn set(&mut self, bytes: usize) -> Result<(), Failure> {
        let changed = |held| Some(held - self.bytes + bytes).filter(|sum| *sum <= MEBIBYTES << 20);
        if self.allowance.held.fetch_update(Ordering::Relaxed, Ordering::Relaxed, changed).is_err()
        {
            let message = format!(
                "This workload is not watched: the sources of its namespace already take the {MEBIBYTES} MiB that one may have. Name fewer sources, or spread the workloads over more namespaces"
            );
            return Err(Failure::terminal(reason::TOO_LARGE, message).recheck(SWEEP_PERIOD));
        }
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.allowance.held.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_writes_are_spaced_by_their_size() {
        let allowance = Allowances::default().of("a");
        let first = allowance.book_write(60_000 * LARGE_BYTES_PER_MILLISECOND);
        assert_eq!(allowance.book_write(1) - first, Duration::from_mins(1));
    }

    #[test]
    fn a_full_namespace_refuses_only_its_own_growth() {
        let allowances = Allowances::default();
        let [mut first, mut second, mut neighbour] =
            ["a", "a", "b"].map(|namespace| Charge::none(&allowances.of(namespace)));
        first.set(MEBIBYTES << 20).unwrap();
        assert_eq!(second.set(1).unwrap_err().reason(), reason::TOO_LARGE);
        first.set(MEBIBYTES << 20).unwrap();
        neighbour.set(1).unwrap();
        drop(first);
        second.set(1).unwrap();
    }
}
