//! Lets rollouts start within a rate and a number at once. Namespaces take turns, and within one the
//! workloads go in the order in which they asked.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::time::Duration;

use operator_core::lock;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::api::Id;
use crate::settings::Settings;

pub struct Pacer {
    spacing: Duration,
    limit: usize,
    timeout: Duration,
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    next_start: Instant,
    /// One for each namespace that waits, and none is empty.
    lines: VecDeque<VecDeque<Id>>,
    turns: BTreeMap<Id, Turn>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    Granted,
    RunningUntil(Instant),
}

impl Pacer {
    pub fn new(settings: &Settings) -> Self {
        Self {
            spacing: Duration::from_secs_f64(settings.rollout_rate.recip()),
            limit: settings
                .max_concurrent_rollouts
                .map_or(usize::MAX, |limit| limit.get() as usize),
            timeout: settings.rollout_timeout,
            state: Mutex::new(State {
                next_start: Instant::now(),
                lines: VecDeque::new(),
                turns: BTreeMap::new(),
            }),
            changed: Notify::new(),
        }
    }

    /// Whether the workload may roll now. If not, it is woken when it may.
    pub fn admit(&self, id: &Id) -> bool {
        let mut state = lock(&self.state);
        if state.turns.get(id) == Some(&Turn::Granted) {
            return true;
        }
        // A new rollout of a workload replaces its own unfinished one.
        state.turns.remove(id);
        if state.lines.is_empty() && self.is_free(&state) {
            self.grant(&mut state, id.clone());
            return true;
        }
        match state.lines.iter_mut().find(|line| line[0].key.namespace == id.key.namespace) {
            Some(line) if line.contains(id) => {}
            Some(line) => line.push_back(id.clone()),
            None => state.lines.push_back([id.clone()].into()),
        }
        self.changed.notify_one();
        false
    }

    /// The granted rollout has begun.
    pub fn started(&self, id: &Id) {
        lock(&self.state)
            .turns
            .insert(id.clone(), Turn::RunningUntil(Instant::now() + self.timeout));
        self.changed.notify_one();
    }

    /// The workload's pods are all new and available.
    pub fn finished(&self, id: &Id) {
        self.end(id, |turn| turn != Turn::Granted);
    }

    /// The workload has no use for a turn that it was given.
    pub fn withdraw(&self, id: &Id) {
        self.end(id, |turn| turn == Turn::Granted);
    }

    fn end(&self, id: &Id, applies: impl Fn(Turn) -> bool) {
        let mut state = lock(&self.state);
        if state.turns.get(id).is_some_and(|turn| applies(*turn)) {
            state.turns.remove(id);
            self.changed.notify_one();
        }
    }

    fn is_free(&self, state: &State) -> bool {
        state.turns.len() < self.limit && state.next_start <= Instant::now()
    }

    fn grant(&self, state: &mut State, id: Id) {
        state.next_start = Instant::now() + self.spacing;
        state.turns.insert(id, Turn::Granted);
    }

    /// Hands out turns for ever. `wake` says whether the workload still exists.
    pub async fn run(&self, wake: impl Fn(&Id) -> bool) {
        loop {
            let (granted, next) = self.advance();
            match (granted, next) {
                (Some(id), _) if !wake(&id) => self.withdraw(&id),
                (Some(_), _) => {}
                (None, Some(next)) => {
                    drop(tokio::time::timeout_at(next, self.changed.notified()).await)
                }
                (None, None) => self.changed.notified().await,
            }
        }
    }

    /// Whose turn has come, and when time alone may bring another's.
    fn advance(&self) -> (Option<Id>, Option<Instant>) {
        let (mut state, now) = (lock(&self.state), Instant::now());
        let end = |turn: &Turn| if let Turn::RunningUntil(end) = turn { Some(*end) } else { None };
        state.turns.retain(|_, turn| end(turn).is_none_or(|end| end > now));
        let granted = if self.is_free(&state) { state.next_in_line() } else { None };
        if let Some(id) = &granted {
            self.grant(&mut state, id.clone());
        }
        let start = Some(state.next_start)
            .filter(|_| !state.lines.is_empty() && state.turns.len() < self.limit);
        (granted, state.turns.values().filter_map(end).chain(start).min())
    }
}

impl State {
    fn next_in_line(&mut self) -> Option<Id> {
        let mut line = self.lines.pop_front()?;
        let next = line.pop_front();
        self.lines.extend(Some(line).filter(|line| !line.is_empty()));
        next
    }
}

#[cfg(test)]
mod tests {
    use operator_core::Key;

    use super::*;
    use crate::api::Kind;

    /// The milliseconds at which three workloads that ask at once may start.
    async fn starts(flags: &[&str], finish: bool) -> Vec<u128> {
        let (pacer, begin) = (Pacer::new(&Settings::of(flags).unwrap()), Instant::now());
        let starts = Mutex::new(Vec::new());
        let ask = |id: &Id| {
            if pacer.admit(id) {
                lock(&starts).push(begin.elapsed().as_millis());
                pacer.started(id);
                if finish {
                    pacer.finished(id);
                }
            }
            true
        };
        for name in ["a", "b", "b", "c"] {
            ask(&Id { kind: Kind::Deployment, key: Key::new("n", name) });
        }
        let _ = tokio::time::timeout(Duration::from_hours(1), pacer.run(ask)).await;
        starts.into_inner().unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn a_namespace_with_many_rollouts_does_not_hold_up_another() {
        let pacer = Pacer::new(&Settings::of(&[]).unwrap());
        for (namespace, name) in [("a", "1"), ("a", "2"), ("a", "3"), ("a", "4"), ("b", "5")] {
            pacer.admit(&Id { kind: Kind::Deployment, key: Key::new(namespace, name) });
        }
        let order = std::iter::from_fn(|| lock(&pacer.state).next_in_line());
        assert_eq!(order.map(|id| id.key.name).collect::<String>(), "2534");
    }

    #[tokio::test(start_paused = true)]
    async fn rollouts_keep_to_the_rate_and_a_stuck_one_holds_its_place_only_until_the_timeout() {
        let one = ["--max-concurrent-rollouts=1", "--rollout-timeout=10s"];
        assert_eq!(starts(&[], false).await, [0, 50, 100]);
        assert_eq!(starts(&one, true).await, [0, 50, 100]);
        assert_eq!(starts(&one, false).await, [0, 10_000, 20_000]);
    }
}
