//! Bounds the making of keys, and lets Services without a certificate go first.

use std::collections::HashMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use operator_core::pki::{self, KeyType, PrivateKey};
use operator_core::{Key, lock};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

/// Each thread costs memory, and beyond this many the API server is the limit.
const MOST_THREADS: usize = 4;

/// So few of the queue's workers may be busy with leaves that can wait.
const MOST_REISSUES: usize = 2;

pub struct Pace {
    threads: Arc<Semaphore>,
    reissues: Semaphore,
    spacing: Duration,
    turns: Mutex<Turns>,
}

struct Turns {
    next_free: Instant,
    given: HashMap<Key, Instant>,
}

impl Pace {
    pub fn new(per_second: NonZeroU32) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self {
            threads: Arc::new(Semaphore::new(cores.min(MOST_THREADS))),
            reissues: Semaphore::new(MOST_REISSUES),
            spacing: Duration::from_secs(1) / per_second.get(),
            turns: Mutex::new(Turns { next_free: Instant::now(), given: HashMap::new() }),
        }
    }

    /// A permit to replace a leaf that still works, or how long to stay out of the queue before asking again.
    pub fn turn(&self, key: &Key) -> Result<SemaphorePermit<'_>, Duration> {
        let now = Instant::now();
        let mut turns = lock(&self.turns);
        let mut turn = turns.given.remove(key).unwrap_or_else(|| turns.take(now, self.spacing));
        if turn <= now {
            match self.reissues.try_acquire() {
                Ok(permit) => return Ok(permit),
                Err(_) => turn = turns.take(now + self.spacing, self.spacing),
            }
        }
        turns.given.insert(key.clone(), turn);
        Err(turn - now)
    }

    pub fn forget(&self, key: &Key) {
        lock(&self.turns).given.remove(key);
    }

    pub async fn generate(&self, key_type: KeyType) -> Result<PrivateKey, pki::Error> {
        if matches!(key_type, KeyType::EcdsaP256 | KeyType::EcdsaP384) {
            return PrivateKey::generate(key_type);
        }
        // The permit goes with the thread, which runs on when a reconcile is cut off.
        let permit = self.threads.clone().acquire_owned().await;
        let key =
            tokio::task::spawn_blocking(move || (PrivateKey::generate(key_type), permit).0).await;
        key.unwrap_or_else(|_| Err(pki::Error::Generation("the thread was cut short".into())))
    }
}

impl Turns {
    fn take(&mut self, earliest: Instant, spacing: Duration) -> Instant {
        let turn = self.next_free.max(earliest);
        self.next_free = turn + spacing;
        turn
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn reissues_keep_their_turn_and_never_take_more_than_two_workers() {
        let pace = Pace::new(NonZeroU32::new(10).unwrap());
        let turn = |name| pace.turn(&Key::new("shop", name));
        let wait = |name| turn(name).unwrap_err().as_millis();
        let _first = turn("a").unwrap();
        assert_eq!(["b", "c", "b"].map(wait), [100, 200, 100]);

        tokio::time::advance(Duration::from_millis(200)).await;
        let second = turn("b").unwrap();
        assert_eq!(wait("c"), 100);
        drop(second);
        tokio::time::advance(Duration::from_millis(100)).await;
        assert!(turn("c").is_ok());
    }
}
