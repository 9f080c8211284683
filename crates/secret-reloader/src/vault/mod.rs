//! Polls Vault: each path that some workload uses, once in a period.
//!
//! A reconcile never waits for Vault. It takes the last answer, and a new one wakes the workload.

mod client;
mod config;
mod kv;
mod session;
mod transport;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub use config::Config;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use operator_core::{Context, Index, lock};
use prometheus::IntCounterVec;
use tokio::sync::Notify;

use crate::api::{Id, VaultPath};
use crate::controller::Queues;
use crate::fingerprint::{Digest, Digester};

const IN_FLIGHT_LIMIT: usize = 16;
/// However many workloads ask for a fresh answer, a path is read no more often than this.
const SHORTEST_GAP: Duration = Duration::from_secs(1);
/// With a period of an hour, a short outage should not cost one.
const RETRY_AFTER_OUTAGE: Duration = Duration::from_mins(1);
const TOKEN_CHECK_PERIOD: Duration = Duration::from_secs(1);

/// A secret's latest version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub digest: Digest,
    pub written: Option<Timestamp>,
}

/// Why a path has no version. The text never holds the path, which may have come from a Secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("it does not exist")]
    Missing,
    #[error("its latest version is deleted")]
    Deleted,
    #[error("its latest version is destroyed")]
    Destroyed,
    #[error(
        "Vault refuses. Check that the mount exists, that the operator's token is valid, and that its policy may read the secret or its metadata"
    )]
    Denied,
    #[error("on a KV version 2 mount, data/ must follow the mount's name")]
    NoView,
    #[error("its engine is {0}, and only key-value secrets are read")]
    Dynamic(String),
    #[error("--vault-allowed-paths does not allow it for this namespace")]
    NotAllowed,
    #[error("{0}")]
    Unavailable(String),
}

pub struct Vault {
    reader: kv::Reader,
    config: Arc<Config>,
    period: Duration,
    users: Index<VaultPath, Id>,
    slots: Mutex<BTreeMap<VaultPath, Slot>>,
    work: Notify,
}

struct Slot {
    /// With the time at which the request began.
    answer: Option<(Instant, Result<Version, Fault>)>,
    /// The last version, which outlasts a fault.
    digest: Option<Digest>,
    /// When it was last seen to change.
    changed: Option<Instant>,
    /// Some workload waits for an answer newer than this.
    wanted: Option<Instant>,
    /// None during a read.
    due: Option<Instant>,
    by_data: bool,
}

struct Finished {
    path: VaultPath,
    began: Instant,
    by_data: bool,
    result: Result<Option<Version>, Fault>,
}

impl Vault {
    pub fn new(
        cx: &Context,
        config: &Arc<Config>,
        digester: &Arc<Digester>,
        period: Duration,
        requests: IntCounterVec,
    ) -> Self {
        let client = Arc::new(client::Client::new(cx, config.clone(), requests));
        let session = session::Session::new(client.clone(), config.clone());
        Self {
            reader: kv::Reader::new(client, session, digester.clone(), period),
            config: config.clone(),
            period,
            users: Index::default(),
            slots: Mutex::default(),
            work: Notify::new(),
        }
    }

    pub fn missing_is_harmless(&self) -> bool {
        self.config.missing_is_harmless
    }

    /// The one spelling under which a path is polled.
    pub fn canonical(&self, path: &VaultPath) -> VaultPath {
        self.reader.canonical(path)
    }

    /// Sets all the paths of a workload, and returns when any of them was last seen to change.
    pub fn subscribe<'a>(
        &self,
        user: &Id,
        paths: impl Iterator<Item = &'a VaultPath> + Clone,
    ) -> Option<Instant> {
        self.users.set(user, paths.clone().cloned());
        let slots = lock(&self.slots);
        paths.filter_map(|path| slots.get(path)?.changed).max()
    }

    /// The last answer, unless it is older than `since`. Then Vault is asked, and the path's users woken.
    pub fn reading(
        &self,
        path: &VaultPath,
        since: Option<Instant>,
    ) -> Option<Result<Version, Fault>> {
        let mut slots = lock(&self.slots);
        let slot = slots.entry(path.clone()).or_insert_with(|| Slot {
            answer: None,
            digest: None,
            changed: None,
            wanted: None,
            due: Some(Instant::now()),
            by_data: false,
        });
        match &slot.answer {
            Some((_, outage @ Err(Fault::Unavailable(_)))) => return Some(outage.clone()),
            Some((at, answer)) if since.is_none_or(|since| *at >= since) => {
                return Some(answer.clone());
            }
            Some((at, _)) => slot.due = slot.due.map(|due| due.min(*at + SHORTEST_GAP)),
            None => {}
        }
        slot.wanted = slot.wanted.max(since);
        self.work.notify_one();
        None
    }

    /// Never returns.
    pub async fn poll(&self, queues: &Queues) {
        let renew = async {
            loop {
                tokio::time::sleep(TOKEN_CHECK_PERIOD).await;
                if !lock(&self.slots).is_empty() {
                    self.reader.session.keep_alive().await;
                }
            }
        };
        let read = async {
            let mut reading = FuturesUnordered::new();
            loop {
                let (due, next) = self.take_due(IN_FLIGHT_LIMIT - reading.len());
                reading.extend(due.into_iter().map(|(path, by_data)| self.read(path, by_data)));
                tokio::select! {
                    Some(finished) = reading.next() => self.store(finished, queues),
                    () = tokio::time::sleep_until(next.into()), if reading.len() < IN_FLIGHT_LIMIT => {}
                    () = self.work.notified() => {}
                }
            }
        };
        tokio::join!(renew, read);
    }

    /// The paths to read now, longest due first, and when to look again.
    fn take_due(&self, room: usize) -> (Vec<(VaultPath, bool)>, Instant) {
        let now = Instant::now();
        let mut slots = lock(&self.slots);
        let is_due = |slot: &Slot| slot.due.is_some_and(|due| due <= now);
        slots.retain(|path, slot| !is_due(slot) || !self.users.users(path).is_empty());
        let mut due: Vec<_> = slots.iter_mut().filter(|(_, slot)| is_due(slot)).collect();
        due.sort_by_key(|(_, slot)| slot.due);
        let taken = due.into_iter().take(room).map(|(path, slot)| {
            slot.due = None;
            (path.clone(), slot.by_data)
        });
        let taken = taken.collect();
        (taken, slots.values().filter_map(|slot| slot.due).min().unwrap_or(now + self.period))
    }

    async fn read(&self, path: VaultPath, mut by_data: bool) -> Finished {
        let began = Instant::now();
        let result = self.reader.read(&path, &mut by_data).await;
        Finished { path, began, by_data, result }
    }

    fn store(&self, Finished { path, began, by_data, result }: Finished, queues: &Queues) {
        let mut slots = lock(&self.slots);
        let news = match (result.transpose(), slots.get_mut(&path)) {
            (Some(answer), Some(slot)) => {
                slot.by_data = by_data;
                slot.take(answer, began, self.period, operator_core::hash(&path))
            }
            // Its mount is known now, and its users move on to the API path.
            _ => slots.remove(&path).is_some(),
        };
        drop(slots);
        if news {
            self.users.users(&path).iter().for_each(|user| queues.wake(user));
        }
    }
}

impl Slot {
    /// Stores an answer, sets the next read, and says whether the path's users must look again.
    fn take(
        &mut self,
        answer: Result<Version, Fault>,
        began: Instant,
        period: Duration,
        seed: u64,
    ) -> bool {
        let served = self.wanted.take_if(|wanted| *wanted <= began);
        if let Ok(version) = &answer
            && self.digest.replace(version.digest).is_some_and(|old| old != version.digest)
        {
            // A read that another change asked for asks for no further ones, or two busy paths
            // would keep their workload waiting for ever.
            self.changed = self.changed.max(served.or(Some(began)));
        }
        let gap = match (&answer, &self.answer) {
            _ if self.wanted.is_some() => SHORTEST_GAP.min(period),
            (Err(Fault::Unavailable(_)), _) => RETRY_AFTER_OUTAGE.min(period),
            // First reads all come at once, so the second ones are spread over the period.
            (_, None) => {
                period.mul_f64(f64::from(u8::try_from(seed % 100).unwrap_or_default() + 1) / 100.0)
            }
            _ => period,
        };
        self.due = Some(began + gap);
        let old = self.answer.replace((began, answer));
        served.is_some()
            || old.map(|(_, old)| old).as_ref() != self.answer.as_ref().map(|(_, new)| new)
    }
}
