//! What the last look at each object found. It is only a cache: an object with no note counts as not done.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use operator_core::{Cache, Failure, Key, Queue, lock};

/// So many repairs of one object in a minute mean that somebody else is writing it too.
const REPAIR_LIMIT: u8 = 10;
const REPAIR_WINDOW: SignedDuration = SignedDuration::from_mins(1);

const WAKE_SPACING: Duration = Duration::from_millis(2);
pub const RETRY_SPACING: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Default)]
pub struct Note {
    /// The edition of the trust that the object was compared with.
    pub edition: u64,
    pub lag: Lag,
    /// While the object, the edition and the stored version are as noted, nothing needs reading.
    pub rest: Option<Rest>,
    pub expires: Option<Timestamp>,
    pub failing_since: Option<Timestamp>,
    repairs: u8,
    first_repair: Timestamp,
}

/// What a rotation still waits for in an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lag {
    pub bundle: bool,
    pub leaf: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Rest {
    /// A hash of all that the finding depends on.
    pub inputs: u64,
    pub until: Timestamp,
}

/// The objects of one kind, their queue and their notes.
pub struct Ledger<T> {
    pub cache: Cache<T>,
    pub queue: Queue,
    notes: Mutex<BTreeMap<Key, Note>>,
}

impl<T> Ledger<T> {
    pub fn new(cache: Cache<T>, queue: Queue) -> Arc<Self> {
        Arc::new(Self { cache, queue, notes: Mutex::default() })
    }

    pub fn note(&self, key: &Key) -> Option<Note> {
        lock(&self.notes).get(key).copied()
    }

    pub fn edit<R>(&self, key: &Key, edit: impl FnOnce(&mut Note) -> R) -> R {
        edit(lock(&self.notes).entry(key.clone()).or_default())
    }

    pub fn forget(&self, key: &Key) {
        lock(&self.notes).remove(key);
    }

    /// Every object's key and note.
    pub fn notes(&self) -> impl Iterator<Item = (Key, Note)> {
        self.cache.all().into_iter().map(|(key, _)| {
            let note = self.note(&key).unwrap_or_default();
            (key, note)
        })
    }

    /// Wakes each namespace's objects one after the other, so that a crowded one is not ahead of the rest.
    pub fn wake_all(&self) {
        let all = self.cache.all();
        for namespace in all.chunk_by(|(a, _), (b, _)| a.namespace == b.namespace) {
            for (place, (key, _)) in (0..).zip(namespace) {
                self.queue.wake_after(key.clone(), WAKE_SPACING * place);
            }
        }
    }

    /// The shortest pause between the tries of a failing object, so that a namespace makes ten a second.
    pub fn least_pause(&self, namespace: &str) -> Duration {
        let notes = lock(&self.notes);
        let neighbours = notes.range(Key::new(namespace, "")..);
        let failing = neighbours
            .take_while(|(key, _)| key.namespace == namespace)
            .filter(|(_, note)| note.failing_since.is_some());
        failing.map(|_| RETRY_SPACING).sum()
    }

    /// Has a failure retried after a pause that grows with its age. The queue alone would jump to five minutes.
    pub fn with_pause(&self, key: &Key, failure: Failure) -> Failure {
        let now = Timestamp::now();
        let since = self.note(key).and_then(|note| note.failing_since).unwrap_or(now);
        let pause = Duration::from_secs(3).max(time_until(now, since) / 2);
        failure.recheck(pause.max(self.least_pause(&key.namespace)))
    }
}

impl Note {
    /// What the object may lack of an edition.
    pub fn lag_behind(&self, edition: u64) -> Lag {
        if self.edition == edition { self.lag } else { Lag { bundle: true, leaf: true } }
    }

    /// Fails while `what` has been put back too often.
    pub fn check_uncontested(&self, what: &str, now: Timestamp) -> Result<(), Failure> {
        let window_ends = self.first_repair + REPAIR_WINDOW;
        if self.repairs < REPAIR_LIMIT || now >= window_ends {
            return Ok(());
        }
        let message = format!(
            "Something keeps changing {what}, so it is put back only {REPAIR_LIMIT} times a minute. Look for \
             another controller or a GitOps tool that writes it"
        );
        Err(Failure::terminal("Contested", message).recheck(time_until(window_ends, now)))
    }

    pub fn count_repair(&mut self, now: Timestamp) {
        if now >= self.first_repair + REPAIR_WINDOW {
            (self.first_repair, self.repairs) = (now, 0);
        }
        self.repairs = self.repairs.saturating_add(1);
    }
}

pub fn time_until(moment: Timestamp, now: Timestamp) -> Duration {
    moment.duration_since(now).try_into().unwrap_or_default()
}
