//! Polls Vault: each path that some workload uses, once in a period.
//!
//! A reconcile never waits for Vault. It takes the last answer, and a new one wakes the workload.

mod allowed;
mod client;
mod config;
mod due;
mod kv;
mod session;
mod transport;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use allowed::AllowedPaths;
pub use config::Config;
use due::Due;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use operator_core::{Context, Failure, Index, lock};
use prometheus::IntCounterVec;
use tokio::sync::Notify;

use crate::allowance::{Allowance, Charge};
use crate::api::{Id, VaultPath};
use crate::controller::Queues;
use crate::fingerprint::{Digest, Digester};
use crate::settings::Settings;

const IN_FLIGHT_LIMIT: usize = 16;
/// However many workloads ask for a fresh answer, a path is read no more often than this.
const SHORTEST_GAP: Duration = Duration::from_secs(1);
/// With a period of an hour, a short outage should not cost one.
const RETRY_AFTER_OUTAGE: Duration = Duration::from_mins(1);
/// What a polled path is charged beyond its text. It stands for its requests too.
const SLOT_BYTES: usize = 2048;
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
    #[error(
        "the operator watches no Vault path until its administrator sets --vault-allowed-paths"
    )]
    NothingAllowed,
    #[error("Vault does not take its path")]
    BadPath,
    #[error("{0}")]
    Unavailable(String),
}

pub struct Vault {
    reader: kv::Reader,
    config: Arc<Config>,
    period: Duration,
    users: Index<VaultPath, Id>,
    allowed: AllowedPaths,
    slots: Mutex<Slots>,
    work: Notify,
}

#[derive(Default)]
struct Slots {
    by_path: BTreeMap<VaultPath, Slot>,
    due: Due,
}

struct Slot {
    /// To the namespace that asked for the path first.
    charge: Charge,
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
        settings: &Settings,
        requests: IntCounterVec,
    ) -> Self {
        let period = settings.reloader_run_period;
        let client = Arc::new(client::Client::new(cx, config.clone(), requests));
        let session = session::Session::new(client.clone(), config.clone());
        Self {
            reader: kv::Reader::new(client, session, digester.clone(), period),
            config: config.clone(),
            period,
            users: Index::default(),
            allowed: AllowedPaths {
                prefixes: settings.vault_allowed_paths.clone(),
                own_namespace: config.namespace.clone(),
            },
            slots: Mutex::default(),
            work: Notify::new(),
        }
    }

    pub fn missing_is_harmless(&self) -> bool {
        self.config.missing_is_harmless
    }

    /// Whether `host` may be the server that is polled, which has a longer or shorter name in other places.
    pub fn may_be_at(&self, host: &str) -> bool {
        let polled = self.config.address.host_str().unwrap_or_default();
        host.split('.').zip(polled.split('.')).all(|(one, other)| one == other)
    }

    /// The one spelling under which a reference is polled for a workload in the namespace `tenant`.
    pub fn resolve(&self, tenant: &str, reference: &VaultPath) -> Result<VaultPath, Fault> {
        let mount_of = |path: &VaultPath| self.reader.known_mount(path);
        self.allowed.resolve(tenant, reference, self.reader.has_namespaces(), mount_of)
    }

    /// Sets all the paths of a workload, and returns when any of them was last seen to change.
    pub fn subscribe<'a>(
        &self,
        user: &Id,
        paths: impl Iterator<Item = &'a VaultPath> + Clone,
    ) -> Option<Instant> {
        self.users.set(user, paths.clone().cloned());
        let slots = lock(&self.slots);
        paths.filter_map(|path| slots.by_path.get(path)?.changed).max()
    }

    /// The last answer, unless it is older than `since`. Then Vault is asked, and the path's users woken.
    pub fn reading(
        &self,
        path: &VaultPath,
        since: Option<Instant>,
        allowance: &Arc<Allowance>,
    ) -> Result<Option<Result<Version, Fault>>, Failure> {
        let mut slots = lock(&self.slots);
        let Some(slot) = slots.by_path.get_mut(path) else {
            let mut charge = Charge::none(allowance);
            charge.set(SLOT_BYTES + 2 * path.bytes())?;
            let slot = Slot {
                charge,
                answer: None,
                digest: None,
                changed: None,
                wanted: since,
                due: None,
                by_data: false,
            };
            slots.by_path.insert(path.clone(), slot);
            slots.schedule(path, Some(Instant::now()));
            self.work.notify_one();
            return Ok(None);
        };
        let due = match &slot.answer {
            Some((_, outage @ Err(Fault::Unavailable(_)))) => return Ok(Some(outage.clone())),
            Some((at, answer)) if since.is_none_or(|since| *at >= since) => {
                return Ok(Some(answer.clone()));
            }
            Some((at, _)) => slot.due.map(|due| due.min(*at + SHORTEST_GAP)),
            None => slot.due,
        };
        slot.wanted = slot.wanted.max(since);
        slots.schedule(path, due);
        self.work.notify_one();
        Ok(None)
    }

    /// Forgets the paths that no workload uses any more, which could otherwise stay for a long period.
    pub fn sweep(&self) {
        let mut slots = lock(&self.slots);
        let unused = (slots.by_path.iter())
            .filter(|(path, slot)| slot.due.is_some() && self.users.users(path).is_empty());
        for path in unused.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            slots.schedule(&path, None);
            slots.by_path.remove(&path);
        }
    }

    /// Never returns.
    pub async fn poll(&self, queues: &Queues) {
        let renew = async {
            loop {
                tokio::time::sleep(TOKEN_CHECK_PERIOD).await;
                if !lock(&self.slots).by_path.is_empty() {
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

    /// The paths to read now, and when to look again.
    fn take_due(&self, room: usize) -> (Vec<(VaultPath, bool)>, Instant) {
        let now = Instant::now();
        let mut slots = lock(&self.slots);
        let mut taken = Vec::new();
        while taken.len() < room
            && let Some(path) = slots.due.next(now)
        {
            slots.schedule(&path, None);
            if self.users.users(&path).is_empty() {
                slots.by_path.remove(&path);
            } else {
                taken.extend(slots.by_path.get(&path).map(|slot| (path.clone(), slot.by_data)));
            }
        }
        (taken, slots.due.earliest().unwrap_or(now + self.period))
    }

    async fn read(&self, path: VaultPath, mut by_data: bool) -> Finished {
        let began = Instant::now();
        let result = self.reader.read(&path, &mut by_data).await;
        Finished { path, began, by_data, result }
    }

    fn store(&self, Finished { path, began, by_data, result }: Finished, queues: &Queues) {
        let mut slots = lock(&self.slots);
        let news = match (result.transpose(), slots.by_path.get_mut(&path)) {
            (Some(answer), Some(slot)) => {
                slot.by_data = by_data;
                let (news, due) = slot.take(answer, began, self.period, operator_core::hash(&path));
                slots.schedule(&path, Some(due));
                news
            }
            // What Vault would read is known now, and its users move on to that.
            _ => slots.by_path.remove(&path).is_some(),
        };
        drop(slots);
        if news {
            self.users.users(&path).iter().for_each(|user| queues.wake(user));
        }
    }
}

impl Slots {
    fn schedule(&mut self, path: &VaultPath, due: Option<Instant>) {
        if let Some(slot) = self.by_path.get_mut(path) {
            let old = std::mem::replace(&mut slot.due, due);
            self.due.set(&slot.charge.allowance.namespace, path, old, due);
        }
    }
}

impl Slot {
    /// Stores an answer. Says whether the path's users must look again, and when the next read is due.
    fn take(
        &mut self,
        answer: Result<Version, Fault>,
        began: Instant,
        period: Duration,
        seed: u64,
    ) -> (bool, Instant) {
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
        let old = self.answer.replace((began, answer));
        let differs = old.map(|(_, old)| old).as_ref() != self.answer.as_ref().map(|(_, new)| new);
        (served.is_some() || differs, began + gap)
    }
}
