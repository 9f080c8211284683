//! What must hold in every history. Each constant is the message for a violation.

use secrecy::ExposeSecret;

use super::raft::Disk;
use super::state::Simulation;
use crate::model::keys::Keys;

pub const ONE_INIT: &str =
    "Vault is never initialised beside data, nor again once its keys are stored";
pub const KEYS_KEPT: &str = "the keys that open the data are never lost";
pub const QUORUM_KEPT: &str = "no act of the operator costs the quorum";
pub const REOPENS: &str = "no serving pod is restarted while the stored keys do not open it";
pub const WRITES_KEPT: &str = "no acknowledged write is lost";
pub const NO_FALSE_ALARM: &str = "service is never stopped for a loss that Raft survives";
pub const NO_DOWNGRADE: &str =
    "no version older than one that has led is rolled out or made leader";

impl Simulation {
    /// Checks the invariants that are about a state. Those about an act are checked where it is made.
    pub fn check(&mut self) {
        let mut copies = self.raft.disks.values().filter(|disk| !disk.is_removed);
        let is_kept = self.raft.acknowledged.is_none()
            || self.has_lost_majority
            || copies.any(|disk| self.raft.has_acknowledged_writes(disk));
        self.require(is_kept, WRITES_KEPT);
        let is_held = self.live.marks().is_some_and(|marks| marks.mark.is_held());
        self.require(!is_held || self.has_lost_majority, NO_FALSE_ALARM);
        let Some(leader) = self.raft.leader else { return };
        let disk = self.raft.disks[&leader].clone();
        self.require(self.raft.has_acknowledged_writes(&disk), WRITES_KEPT);
        let mut holders = self.live.keys.iter().chain(&self.users_keys);
        self.require(holders.any(|keys| self.opens(keys, &disk)), KEYS_KEPT);
    }

    pub fn opens(&self, keys: &Keys, disk: &Disk) -> bool {
        let key = disk.cluster.map(|cluster| self.raft.key(cluster));
        keys.shares.first().is_some_and(|share| Some(share.expose_secret()) == key.as_deref())
    }

    /// Whether a majority of the voters is unsealed, in pods that are not about to end.
    pub fn has_quorum(&self) -> bool {
        let voters = self.raft.voters();
        let lasts = |voter: &&u32| {
            let pod = self.live.pods.get(voter).filter(|_| **voter < self.live.replicas());
            self.raft.is_serving(**voter)
                && pod.is_some_and(|pod| pod.metadata.deletion_timestamp.is_none())
        };
        voters.iter().filter(lasts).count() * 2 > voters.len()
    }
}
