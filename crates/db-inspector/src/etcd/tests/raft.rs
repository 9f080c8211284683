//! etcd's membership rules, as a real server enforces them.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::etcd::Request;

pub const CLUSTER_ID: &str = "77";

#[derive(Clone, Default)]
pub struct Raft {
    /// Each member's peer URL by its name, which also serves as its ID.
    pub members: BTreeMap<String, String>,
    pub learners: BTreeSet<String>,
    pub leader: Option<String>,
    /// The disk on which each member first started.
    pub disks: BTreeMap<String, String>,
    /// The members that have taken no snapshot since they ran 3.4.
    pub old_logs: BTreeSet<String>,
}

impl Raft {
    pub fn voters(&self) -> impl Iterator<Item = &String> {
        self.members.keys().filter(|name| !self.learners.contains(*name))
    }

    pub fn has_quorum(&self, up: &BTreeSet<String>) -> bool {
        self.voters().filter(|name| up.contains(*name)).count() > self.voters().count() / 2
    }

    pub fn without(&self, member: &str) -> Self {
        let mut rest = self.clone();
        rest.members.remove(member);
        rest.learners.remove(member);
        rest
    }

    pub fn elect(&mut self, up: &BTreeSet<String>) {
        let candidates: Vec<_> = self.voters().filter(|name| up.contains(*name)).cloned().collect();
        let stays = self.leader.take().filter(|leader| candidates.contains(leader));
        self.leader = stays.or(candidates.last().cloned()).filter(|_| self.has_quorum(up));
    }

    /// Applies a membership request. One that a real etcd would refuse changes nothing.
    pub fn receive(&mut self, request: &Request, up: &BTreeSet<String>) {
        if !self.has_quorum(up) {
            return;
        }
        match request {
            Request::AddLearner { peer_url } => {
                let name = peer_url.split_once("://").unwrap().1.split('.').next().unwrap();
                let healthy = self.voters().all(|voter| up.contains(voter));
                if healthy && self.learners.is_empty() && !self.members.contains_key(name) {
                    self.members.insert(name.into(), peer_url.clone());
                    self.learners.insert(name.into());
                }
            }
            Request::Promote { id } if up.contains(id) => drop(self.learners.remove(id)),
            Request::Remove { id } if self.without(id).has_quorum(up) => *self = self.without(id),
            Request::MoveLeader { id } if up.contains(id) => self.leader = Some(id.clone()),
            _ => {}
        }
        self.elect(up);
    }
}
