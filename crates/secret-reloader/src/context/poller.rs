//! Polls Vault. Each path that a workload uses is read once in a period, however many use it.
//!
//! A reconcile never waits for Vault. It takes the last answer, and a new answer wakes the workload.
//!
//! A path's users are the workloads that use it. A path's memory is charged to a Kubernetes namespace, which has a quota.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use operator_core::{Failure, Index, lock};
use tokio::sync::Notify;

use super::quota::{Charge, Quota};

use super::watch::Queues;
use crate::client::vault::{Config, Reader};
use crate::model::{Digest, Fault, Poll, Polled, Target, VaultPath, Version};
use crate::names::Id;

const IN_FLIGHT_LIMIT: usize = 16;
/// However many workloads ask for a fresh answer, a path is read no more often than this.
const SHORTEST_GAP: Duration = Duration::from_secs(1);
/// How soon a path is read again after an outage, so that a short outage does not delay a change by
/// a long period.
const RETRY_AFTER_OUTAGE: Duration = Duration::from_mins(1);
/// The fixed charge for each polled path against its namespace's memory quota, on top of the path's length. It also
/// caps how many paths, and so how many requests to Vault, a namespace can have.
const SLOT_BYTES: usize = 2048;
const TOKEN_CHECK_PERIOD: Duration = Duration::from_secs(1);

pub struct Poller {
    reader: Reader,
    period: Duration,
    queues: Queues,
    /// The workloads that use each path.
    pub users: Index<VaultPath, Id>,
    slots: Mutex<Slots>,
    /// Wakes the polling loop when a path has become due.
    work: Notify,
}

#[derive(Default)]
struct Slots {
    by_path: BTreeMap<VaultPath, Slot>,
    due: ReadQueue,
}

/// The state of one polled path.
struct Slot {
    /// The path's memory, which is charged to the namespace that asked for it first.
    charge: Charge,
    polled: Polled,
    /// The digest of the last version that was read. It is kept while reads fail.
    digest: Option<Digest>,
    /// A workload waits for a read that begins at this time or later.
    wanted: Option<Instant>,
    /// When the next read is due. `None` while a read is in flight.
    due: Option<Instant>,
    /// The policy grants this secret's data but not its metadata, so the data is asked for first.
    by_data: bool,
}

impl Poller {
    pub fn new(reader: Reader, period: Duration, queues: Queues) -> Self {
        let (users, slots, work) = Default::default();
        Self { reader, period, queues, users, slots, work }
    }

    pub fn config(&self) -> &Config {
        self.reader.session.client.config()
    }

    /// Returns what is known about a reference of a workload in the Kubernetes namespace `tenant`, without asking
    /// Vault. It may be another tenant's path: the caller must check `--vault-allowed-paths`.
    pub fn peek(&self, tenant: &str, reference: &VaultPath) -> (Target, Polled) {
        let mount_of = |path: &VaultPath| Some(self.reader.cached_mount(path)?.mount);
        let target = Target::of(tenant, reference, self.reader.has_namespaces(), mount_of);
        let polled = lock(&self.slots).by_path.get(&target.polled).map(|slot| slot.polled.clone());
        (target, polled.unwrap_or_default())
    }

    /// Sets all the paths that are polled for a workload, and brings forward the reads it waits for.
    pub fn subscribe(&self, user: &Id, polls: &[Poll], quota: &Arc<Quota>) -> Result<(), Failure> {
        self.users.set(user, polls.iter().map(|poll| poll.path.clone()));
        let mut slots = lock(&self.slots);
        for Poll { path, since, read_at } in polls {
            let slot = slots.by_path.get_mut(path);
            // An answer may have come after the reconcile looked but before it subscribed here. That answer did not
            // wake the workload, so it is woken now.
            if slot.as_ref().and_then(|slot| slot.polled.read_at()) != *read_at {
                self.queues.wake(user);
            }
            let due = match slot {
                Some(slot) if slot.polled.is_fresh(*since) => continue,
                Some(slot) => {
                    slot.wanted = slot.wanted.max(*since);
                    let soonest = slot.polled.read_at().map(|began| began + SHORTEST_GAP);
                    slot.due.map(|due| due.min(soonest.unwrap_or(due)))
                }
                None => {
                    let mut charge = Charge::none(quota);
                    charge.set(SLOT_BYTES + 2 * path.bytes())?;
                    let (polled, digest, due, by_data) = Default::default();
                    let slot = Slot { charge, polled, digest, wanted: *since, due, by_data };
                    slots.by_path.insert(path.clone(), slot);
                    Some(Instant::now())
                }
            };
            slots.schedule(path, due);
            self.work.notify_one();
        }
        Ok(())
    }

    /// Forgets the paths that no workload uses. Otherwise each would stay until its next read is
    /// due.
    pub fn sweep(&self) {
        let mut slots = lock(&self.slots);
        let unused = (slots.by_path.iter())
            .filter(|(path, slot)| slot.due.is_some() && self.users.users(path).is_empty());
        for path in unused.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            slots.schedule(&path, None);
            slots.by_path.remove(&path);
        }
    }

    /// Reads the paths as they become due, and keeps the token renewed. It never returns.
    pub async fn run(&self) {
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
                    Some(()) = reading.next() => {}
                    () = tokio::time::sleep_until(next.into()), if reading.len() < IN_FLIGHT_LIMIT => {}
                    () = self.work.notified() => {}
                }
            }
        };
        tokio::join!(renew, read);
    }

    /// Takes up to `room` due paths out of the queue, each with its `by_data`. Also returns when
    /// the next path is due.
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

    /// Reads one path, stores the answer, and wakes the path's users if it matters to them.
    async fn read(&self, path: VaultPath, mut by_data: bool) {
        let began = Instant::now();
        let result = self.reader.read(&path, &mut by_data).await;
        let mut slots = lock(&self.slots);
        let wake_users = match (result.transpose(), slots.by_path.get_mut(&path)) {
            (Some(answer), Some(slot)) => {
                slot.by_data = by_data;
                let (wake_users, due) =
                    slot.store(answer, began, self.period, operator_core::hash(&path));
                slots.schedule(&path, Some(due));
                wake_users
            }
            // This read only looked up the mount or the server's namespaces. The users are woken to
            // subscribe to the real path.
            _ => slots.by_path.remove(&path).is_some(),
        };
        drop(slots);
        if wake_users {
            self.users.users(&path).iter().for_each(|user| self.queues.wake(user));
        }
    }
}

impl Slots {
    fn schedule(&mut self, path: &VaultPath, due: Option<Instant>) {
        if let Some(slot) = self.by_path.get_mut(path) {
            let old = std::mem::replace(&mut slot.due, due);
            self.due.set(&slot.charge.quota.namespace, path, old, due);
        }
    }
}

impl Slot {
    /// Stores an answer. Returns whether the path's users must be woken, and when the next read is
    /// due. `seed` places the path within the period.
    fn store(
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
            // If a workload asked for this read, the change is dated to that request. A later date
            // would make the workload ask for its other paths again, and two busy paths could keep
            // it waiting for ever.
            self.polled.changed = self.polled.changed.max(served.or(Some(began)));
        }
        let gap = match (&answer, &self.polled.answer) {
            _ if self.wanted.is_some() => SHORTEST_GAP.min(period),
            (Err(Fault::Unavailable(_)), _) => RETRY_AFTER_OUTAGE.min(period),
            // The first reads all happen at start-up, so the second ones are spread over the
            // period.
            (_, None) => {
                period.mul_f64(f64::from(u8::try_from(seed % 100).unwrap_or_default() + 1) / 100.0)
            }
            _ => period,
        };
        let differs = self.polled.answer.as_ref().is_none_or(|(_, old)| *old != answer);
        self.polled.answer = Some((began, answer));
        (served.is_some() || differs, began + gap)
    }
}

/// The least time between two reads for one namespace, so that its paths cannot keep Vault or the
/// operator busy.
const SPACING: Duration = Duration::from_millis(10);

/// The order in which Vault paths are read. Each Kubernetes namespace has a line of the paths that are
/// charged to it. The lines take turns, and within one the path that has been due for longest goes first.
#[derive(Default)]
struct ReadQueue(BTreeMap<String, Line>);

#[derive(Default)]
struct Line {
    paths: BTreeSet<(Instant, VaultPath)>,
    /// When this namespace last had its turn.
    served: Option<Instant>,
}

impl Line {
    fn next_turn(&self) -> Option<Instant> {
        let (due, _) = self.paths.first()?;
        Some(self.served.map_or(*due, |served| (served + SPACING).max(*due)))
    }
}

impl ReadQueue {
    /// Changes the time at which a path is due from `old` to `new`. `None` means that it is not in
    /// the queue.
    fn set(
        &mut self,
        namespace: &str,
        path: &VaultPath,
        old: Option<Instant>,
        new: Option<Instant>,
    ) {
        let line = self.0.entry(namespace.to_owned()).or_default();
        if let Some(old) = old {
            line.paths.remove(&(old, path.clone()));
        }
        line.paths.extend(new.map(|new| (new, path.clone())));
        if line.paths.is_empty() {
            self.0.remove(namespace);
        }
    }

    /// Returns the path whose turn it is. The path stays in the queue until [`set`](Self::set)
    /// removes it.
    fn next(&mut self, now: Instant) -> Option<VaultPath> {
        let ready =
            self.0.values_mut().filter(|line| line.next_turn().is_some_and(|turn| turn <= now));
        let line = ready.min_by_key(|line| line.served)?;
        line.served = Some(now);
        line.paths.first().map(|(_, path)| path.clone())
    }

    /// When the next turn comes.
    fn earliest(&self) -> Option<Instant> {
        self.0.values().filter_map(Line::next_turn).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_spaced_out_and_does_not_hold_up_another_namespace() {
        let mut due = ReadQueue::default();
        let start = Instant::now();
        for name in ["a1", "a2", "a3", "b1"] {
            let path = VaultPath { namespace: None, path: name.into(), agent: false };
            due.set(&name[..1], &path, None, Some(start));
        }
        let taken = std::iter::from_fn(|| {
            let now = due.earliest()?;
            let path = due.next(now)?;
            due.set(&path.path[..1], &path, Some(start), None);
            Some(format!("{} at {}", path.path, (now - start).as_millis()))
        });
        assert_eq!(taken.collect::<Vec<_>>(), ["a1 at 0", "b1 at 0", "a2 at 10", "a3 at 20"]);
    }
}
