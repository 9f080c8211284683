//! Bounds the making of keys. Namespaces take turns, and Services without a certificate have a line of their own.

use std::collections::{BTreeSet, HashMap};
use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use operator_core::pki::{self, KeyType, PrivateKey};
use operator_core::{Key, lock};
use tokio::sync::Semaphore;
use tokio::time::Instant;

/// Each thread costs memory, and beyond this many the API server is the limit.
const MOST_THREADS: usize = 4;

/// So few of the queue's workers may be busy with leaves that can wait.
const MOST_REISSUES: usize = 2;

/// Has a Service reconciled after a delay.
type Wake = Box<dyn Fn(Key, Duration) + Send + Sync>;

pub struct Pace {
    threads: Arc<Semaphore>,
    /// For replacing leaves that still work.
    reissues: Mutex<Line>,
    /// For RSA keys that are needed now. Without it, one namespace could keep every worker waiting for a thread.
    urgent: Mutex<Line>,
    wake: Wake,
}

/// Leave to make a key. The next Service is called when it is dropped.
pub struct Turn<'a>(&'a Pace, Key);

/// Services wait here, not in a worker.
struct Line {
    places: usize,
    spacing: Duration,
    waiting: BTreeSet<Key>,
    /// Who holds a place, and from when it may go ahead.
    called: HashMap<Key, Instant>,
    last_namespace: String,
    next_free: Instant,
}

impl Pace {
    pub fn new(
        per_second: NonZeroU32,
        wake: impl Fn(Key, Duration) + Send + Sync + 'static,
    ) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let threads = cores.min(MOST_THREADS);
        Self {
            threads: Arc::new(Semaphore::new(threads)),
            reissues: Line::new(MOST_REISSUES, Duration::from_secs(1) / per_second.get()),
            // Twice the threads, so that they have work while a Secret is read or written.
            urgent: Line::new(2 * threads, Duration::ZERO),
            wake: Box::new(wake),
        }
    }

    /// Leave to make a key now. Otherwise the Service is in line, and is woken when its turn has come.
    pub fn turn(&self, key: &Key, can_wait: bool, key_type: KeyType) -> Option<Turn<'_>> {
        let (line, other) =
            if can_wait { (&self.reissues, &self.urgent) } else { (&self.urgent, &self.reissues) };
        lock(other).leave(key, &self.wake);
        let goes = !can_wait && is_quick(key_type) || lock(line).join(key, &self.wake);
        goes.then(|| Turn(self, key.clone()))
    }

    /// Gives up the Service's place, if it has one.
    pub fn leave(&self, key: &Key) {
        for line in [&self.reissues, &self.urgent] {
            lock(line).leave(key, &self.wake);
        }
    }

    pub async fn generate(&self, key_type: KeyType) -> Result<PrivateKey, pki::Error> {
        if is_quick(key_type) {
            return PrivateKey::generate(key_type);
        }
        // The permit goes with the thread, which runs on when a reconcile is cut off.
        let permit = self.threads.clone().acquire_owned().await;
        let key =
            tokio::task::spawn_blocking(move || (PrivateKey::generate(key_type), permit).0).await;
        key.unwrap_or_else(|_| Err(pki::Error::Generation("the thread was cut short".into())))
    }
}

fn is_quick(key_type: KeyType) -> bool {
    matches!(key_type, KeyType::EcdsaP256 | KeyType::EcdsaP384)
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.leave(&self.1);
    }
}

impl Line {
    fn new(places: usize, spacing: Duration) -> Mutex<Self> {
        let (waiting, called, last_namespace) = Default::default();
        let next_free = Instant::now();
        Mutex::new(Self { places, spacing, waiting, called, last_namespace, next_free })
    }

    /// Says whether the Service may go ahead now.
    fn join(&mut self, key: &Key, wake: &Wake) -> bool {
        if !self.called.contains_key(key) {
            if self.called.len() < self.places {
                self.call(key.clone());
            } else {
                self.waiting.insert(key.clone());
            }
        }
        let Some(from) = self.called.get(key) else { return false };
        let pause = from.saturating_duration_since(Instant::now());
        if !pause.is_zero() {
            wake(key.clone(), pause);
        }
        pause.is_zero()
    }

    fn leave(&mut self, key: &Key, wake: &Wake) {
        self.waiting.remove(key);
        if self.called.remove(key).is_none() {
            return;
        }
        // Keys sort by namespace first, and no name sorts after this one.
        let after_last = Key::new(&self.last_namespace, char::MAX.to_string());
        let next = self.waiting.range(after_last..).next().or(self.waiting.first()).cloned();
        if let Some(next) = next {
            self.waiting.remove(&next);
            wake(next.clone(), self.call(next));
        }
    }

    /// Gives the Service a place, and returns how long it has yet to wait.
    fn call(&mut self, key: Key) -> Duration {
        let now = Instant::now();
        let from = self.next_free.max(now);
        self.next_free = from + self.spacing;
        self.last_namespace.clone_from(&key.namespace);
        self.called.insert(key, from);
        from - now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Woken = Arc<Mutex<Vec<(Key, Duration)>>>;

    fn pace() -> (Pace, Woken) {
        let woken = Woken::default();
        let log = woken.clone();
        let wake = move |key, pause| lock(&log).push((key, pause));
        (Pace::new(NonZeroU32::new(10).unwrap(), wake), woken)
    }

    #[tokio::test(start_paused = true)]
    async fn reissues_keep_their_rate_and_never_take_more_than_two_workers() {
        let (pace, woken) = pace();
        let turn = |name| pace.turn(&Key::new("shop", name), true, KeyType::EcdsaP256);
        let _first = turn("a").unwrap();
        assert!(turn("b").is_none() && turn("c").is_none());
        assert_eq!(*lock(&woken), [(Key::new("shop", "b"), Duration::from_millis(100))]);

        tokio::time::advance(Duration::from_millis(150)).await;
        let second = turn("b").unwrap();
        assert!(turn("c").is_none());
        assert!(pace.turn(&Key::new("shop", "new"), false, KeyType::Rsa2048).is_some());
        drop(second);
        assert_eq!(lock(&woken)[1..], [(Key::new("shop", "c"), Duration::from_millis(50))]);
        tokio::time::advance(Duration::from_millis(50)).await;
        assert!(turn("c").is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn a_crowded_namespace_does_not_keep_another_waiting() {
        for can_wait in [true, false] {
            let (pace, woken) = pace();
            let turn = |key: &Key| pace.turn(key, can_wait, KeyType::Rsa4096);
            let crowd: Vec<_> = (0..1000).map(|n| Key::new("crowd", n.to_string())).collect();
            let mut turns: Vec<_> = crowd.iter().filter_map(turn).collect();
            let neighbour = Key::new("shop", "web");
            assert!(turn(&neighbour).is_none());
            turns.pop();
            assert_eq!(lock(&woken).last().unwrap().0, neighbour);
        }
    }
}
