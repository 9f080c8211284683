//! Stands in for the main loop's `observe`: objects come from caches that may lag, and each pod's
//! answers are live.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;

use super::raft::{Entry, Phase};
use super::state::Simulation;
use crate::cluster::observed::{Access, Claim, Node, Observed, State};
use crate::model::record::Record;
use crate::model::server::Peer;
use crate::model::shares::KeyCheck;
use crate::model::spec::Spec;
use crate::model::storage::RAFT;

impl Simulation {
    /// Each kind has a watch of its own, so each cache lags or catches up by itself.
    pub fn refresh_caches(&mut self) {
        let odds = self.odds.stale_cache;
        let live = self.live.clone();
        if !self.chance(odds) {
            self.cached.vault = live.vault;
        }
        if !self.chance(odds) {
            self.cached.stateful_set = live.stateful_set;
        }
        if !self.chance(odds) {
            self.cached.pods = live.pods;
        }
        if !self.chance(odds) {
            self.cached.claims = live.claims;
        }
        if !self.chance(odds) {
            self.cached.keys = live.keys;
        }
        if !self.chance(odds) {
            self.cached.record = live.record;
        }
    }

    pub fn observe(&mut self, spec: &Spec) -> Observed {
        let cached = self.cached.clone();
        let claims =
            cached.claims.values().filter_map(|claim| Claim::of(&spec.names, claim.clone()));
        let has_storage = cached.stateful_set.is_some() || !cached.claims.is_empty();
        let mut seen = Observed {
            init_running: self.init_call.as_ref().is_some_and(|call| !call.is_orphaned),
            claims: claims.collect(),
            marks: cached.marks(),
            storage_in_use: has_storage.then(|| RAFT.into()),
            stateful_set: cached.stateful_set,
            record: cached.record.map(Record),
            keys: cached.keys,
            ..self.fixed.clone()
        };
        if seen.stateful_set.is_some() {
            seen.nodes =
                cached.pods.into_iter().map(|(ordinal, pod)| self.ask(ordinal, pod)).collect();
        }
        self.silences.judge(&spec.names.key(), &mut seen.nodes, self.now);
        let committed = seen.active().and_then(|node| Some(node.progress?.committed));
        for node in &mut seen.nodes {
            let progress = node.progress.zip(committed);
            node.caught_up = progress.is_some_and(|(own, goal)| own.is_self || own.applied >= goal);
        }
        if seen.keys.is_some() {
            seen.access = Access::Unknown;
        }
        if let Some(disk) = seen.active().map(|node| &self.raft.disks[&node.ordinal]) {
            let mut entries = disk.log.iter().map(|(_, entry)| entry);
            let last_write = entries
                .clone()
                .rposition(|entry| !matches!(entry, Entry::Election | Entry::Members(_)));
            let has_passed_mark =
                seen.marks.as_ref().is_some_and(|marks| disk.applied as u64 > marks.index());
            seen.last_write = last_write.filter(|_| has_passed_mark).map(|at| at as u64 + 1);
            if seen.keys.is_some() && entries.any(|entry| *entry == Entry::Login) {
                let peer = |(ordinal, voter)| Peer { name: spec.names.pod(ordinal), voter };
                seen.peers = Some(disk.members().into_iter().map(peer).collect());
                seen.access = Access::Granted("token".into());
            } else if seen.keys.is_some() {
                seen.access = Access::Rejected;
            }
        }
        // The real result is cached for 15 seconds, which is three ticks.
        let is_due = self.cached_key_check(&seen).is_none() || self.chance(0.33);
        if seen.needs_shares(spec) {
            seen.key_check =
                if is_due { self.check_keys(&seen) } else { self.cached_key_check(&seen) };
        }
        seen
    }

    fn ask(&mut self, ordinal: u32, pod: Arc<Pod>) -> Node {
        // A pod that has been replaced since it was cached has another address.
        let is_there = self.is_live(ordinal, &pod) && !self.chance(self.odds.unreachable);
        let mut node = Node::new(ordinal, pod);
        let Some(phase) = self.raft.phase(ordinal).filter(|_| is_there) else { return node };
        let disk = &self.raft.disks[&ordinal];
        node.progress = self.raft.progress(ordinal);
        node.state = match node.progress {
            _ if disk.is_removed => State::Removed,
            Some(progress) if progress.is_self => State::Active,
            Some(_) => State::Standby,
            None if phase == Phase::Uninitialized => State::Uninitialized,
            None => State::Sealed,
        };
        node.cluster_id = node.progress.and(disk.cluster).map(|cluster| cluster.to_string());
        node
    }

    /// Whether this very pod still exists, and not just another of its name.
    pub fn is_live(&self, ordinal: u32, pod: &Pod) -> bool {
        self.live.pods.get(&ordinal).is_some_and(|live| live.metadata.uid == pod.metadata.uid)
    }

    /// Checks the observed keys on the active pod. Without such a pod the last result stands.
    pub fn check_keys(&mut self, seen: &Observed) -> Option<KeyCheck> {
        let keys = seen.keys.as_ref()?;
        if let Some(active) = seen.active().filter(|node| self.raft.is_serving(node.ordinal)) {
            let opens = self.opens(keys, &self.raft.disks[&active.ordinal]);
            let result = if opens { KeyCheck::Opens } else { KeyCheck::Stale };
            self.key_check = Some((keys.resource_version.clone(), result));
        }
        self.cached_key_check(seen)
    }

    fn cached_key_check(&self, seen: &Observed) -> Option<KeyCheck> {
        let (version, result) = self.key_check.as_ref()?;
        (*version == seen.keys.as_ref()?.resource_version).then_some(*result)
    }
}
