//! The members of a Raft cluster that holds both our pods and the old servers of an import's source, and the order in
//! which either side can be taken out of it without losing the majority.

use super::types::{Obstacle, Reason};
use crate::names::{CLUSTER_PORT, Names};

/// A member, as the leader lists it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Member {
    pub id: String,
    /// The host and port that the leader dials.
    pub address: String,
    pub is_voter: bool,
    pub is_leader: bool,
    /// Whether it keeps up with the leader.
    pub is_healthy: bool,
    /// The last index in its log, as of a few seconds ago.
    pub index: u64,
}

impl Member {
    /// The ID alone would not tell, because a Vault in another namespace can have the same name.
    pub fn is_ours(&self, names: &Names) -> bool {
        names.ordinal(&self.id).is_some()
            && self.address == format!("{}.{}:{CLUSTER_PORT}", self.id, names.pod_domain())
    }
}

/// One change of the membership.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    Remove(String),
    /// Has this leader hand over. Raft picks the successor.
    StepDown(String),
}

/// Whether more than half of the voters among `members` are healthy.
pub fn has_majority<'a>(members: impl IntoIterator<Item = &'a Member>) -> bool {
    let voters: Vec<_> = members.into_iter().filter(|member| member.is_voter).collect();
    voters.iter().filter(|voter| voter.is_healthy).count() * 2 > voters.len()
}

/// Whether the majority would hold while this member is down.
pub fn can_spare(members: &[Member], id: &str) -> bool {
    let others = members.iter().filter(|member| member.id != id);
    let healthy = others.filter(|member| member.is_voter && member.is_healthy).count();
    healthy * 2 > members.iter().filter(|member| member.is_voter).count()
}

/// The next move that takes the `leaving` members out, or `None` if none is left or no move is safe.
///
/// Members that are down go first, since each of them weighs against the majority. The leader goes last: when it steps
/// down, only members that stay can succeed it.
pub fn next_move(members: &[Member], leaving: impl Fn(&Member) -> bool) -> Option<Move> {
    if !has_majority(members.iter().filter(|member| !leaving(member))) {
        return None;
    }
    let rank = |member: &&Member| (member.is_leader, member.is_voter && member.is_healthy);
    let next = members.iter().filter(|member| leaving(member)).min_by_key(rank)?;
    if next.is_leader {
        return Some(Move::StepDown(next.id.clone()));
    }
    let rest = members.iter().filter(|member| member.id != next.id);
    has_majority(rest).then(|| Move::Remove(next.id.clone()))
}

/// The next move that leaves the source as it was before our pods joined, or `None` once it is.
pub fn leave(members: &[Member], names: &Names) -> Result<Option<Move>, Obstacle> {
    if !members.iter().any(|member| member.is_ours(names)) {
        return Ok(None);
    }
    let message = "Too few of the source's own members are healthy to go on without our pods. Start and unseal them";
    let next = next_move(members, |member| member.is_ours(names));
    next.map(Some).ok_or_else(|| Reason::SourceUnsuitable.because(message))
}
