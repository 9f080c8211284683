//! The faults that a history is made of, and the changes that the user makes to the spec.

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::kubernetes::BROKEN;
use super::state::Simulation;
use crate::model::keys::Keys;
use crate::tests::fixtures::from;

/// In ascending order.
pub const VERSIONS: [&str; 4] = ["1.19.5", "1.20.4", "1.21.4", "2.0.4"];

pub type Fault = fn(&mut Simulation);

impl Simulation {
    fn any_pod(&mut self) -> Option<u32> {
        self.live.pods.keys().copied().choose(&mut self.rng)
    }

    /// The operator loses all that it has in memory, which may be the only copy of Vault's keys.
    pub fn crash_the_operator(&mut self) {
        self.note("FAULT: the operator crashes");
        self.downtime = self.rng.random_range(1..=3);
        self.key_check = None;
        self.silences = Default::default();
        if let Some(call) = &mut self.init_call {
            call.is_orphaned = true;
        }
    }

    pub fn crash_a_container(&mut self) {
        let Some(ordinal) = self.any_pod() else { return };
        self.note(format!("FAULT: Vault crashes in pod {ordinal}"));
        self.kill_vault(ordinal);
    }

    pub fn evict_a_pod(&mut self) {
        let Some(ordinal) = self.any_pod() else { return };
        self.note(format!("FAULT: pod {ordinal} is evicted"));
        self.delete_pod(ordinal);
    }

    /// Loses one volume, provided that Raft is meant to survive that: either the other voters are a
    /// majority with intact data, or there is no data yet.
    pub fn lose_a_volume(&mut self) {
        let Some(ordinal) = self.any_pod() else { return };
        let voters = self.raft.voters();
        let is_intact = |voter: &&u32| {
            let claim = self.live.claims.get(voter).filter(|_| **voter != ordinal);
            claim.is_some_and(|claim| claim.metadata.deletion_timestamp.is_none())
                && self.flaw(**voter).is_none()
                && self.raft.disks[voter].members().get(voter) == Some(&true)
        };
        let is_survivable = voters.iter().filter(is_intact).count() * 2 > voters.len();
        if is_survivable || self.stored_cluster.is_none() && self.init_call.is_none() {
            self.lose_volume(ordinal);
        }
    }

    /// The claim is deleted and its stamps go with it, or the disk under it comes back empty, or it
    /// is put back from a copy that is older than its recorded index.
    pub fn lose_volume(&mut self, ordinal: u32) {
        let recorded =
            self.recorded_index(ordinal).filter(|_| self.raft.disks[&ordinal].log.len() > 1);
        if let Some(index) = recorded.filter(|_| self.chance(0.3)) {
            let length = self.rng.random_range(1..index.max(2)) as usize;
            self.note(format!("FAULT: disk {ordinal} goes back to index {length}"));
            self.kill_vault(ordinal);
            let disk = self.raft.disks.get_mut(&ordinal).unwrap();
            disk.log.truncate(length);
            disk.applied = disk.applied.min(length);
        } else if self.chance(0.5) {
            self.note(format!("FAULT: claim {ordinal} is deleted"));
            self.delete_claim(ordinal);
            self.delete_pod(ordinal);
        } else {
            self.note(format!("FAULT: disk {ordinal} is emptied"));
            self.kill_vault(ordinal);
            self.empty_disk(ordinal);
        }
    }

    pub fn lose_the_status(&mut self) {
        self.note("FAULT: the status is lost");
        self.edit_vault(|vault| vault.status = None);
    }

    /// The user keeps a copy, and puts it back when the faults end.
    pub fn delete_the_key_secret(&mut self) {
        if self.stored_cluster.is_some() && self.users_keys.is_none() {
            self.note("FAULT: the key Secret is deleted");
            self.users_keys = self.live.keys.take();
        }
    }

    /// The user runs `vault operator rekey`, and stores the new key only when the faults end.
    pub fn rekey(&mut self) {
        let (Some(cluster), Some(keys)) = (self.stored_cluster, self.live.keys.clone()) else {
            return;
        };
        if self.raft.leader.is_some() {
            self.note("FAULT: Vault is rekeyed");
            self.raft.rekeys += 1;
            self.users_keys = Some(Keys { shares: vec![self.raft.key(cluster).into()], ..keys });
        }
    }

    pub fn put_the_keys_back(&mut self) {
        if let Some(keys) = self.users_keys.take() {
            self.note("USER: stores the current keys");
            self.store_keys(keys);
        }
    }

    pub fn scale(&mut self) {
        let nodes = self.rng.random_range(1..=5);
        self.note(format!("USER: scales to {nodes}"));
        self.edit_vault(|vault| vault.spec.nodes = Some(nodes));
    }

    /// Asks for any version, higher or lower, and sometimes for an image that does not exist.
    pub fn change_the_version(&mut self) {
        let version = VERSIONS.choose(&mut self.rng).unwrap();
        let suffix = if self.chance(0.15) { BROKEN } else { "" };
        self.set_version(&format!("{version}{suffix}"));
    }

    pub fn set_version(&mut self, version: &str) {
        self.note(format!("USER: sets version {version}"));
        self.edit_vault(|vault| vault.spec.version = Some(version.into()));
    }

    pub fn change_the_pods(&mut self) {
        self.note("USER: changes a label of the pods");
        let pod = from(serde_json::json!({ "labels": { "edit": self.serial() } }));
        self.edit_vault(|vault| vault.spec.pod = pod);
    }
}
