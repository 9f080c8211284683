//! What a database says about itself, in terms that hold for etcd and ArangoDB alike.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use operator_core::mark::Position;
use operator_core::refusal::{Cause, Refusal};

pub type ByName<K> = BTreeMap<String, Arc<K>>;

/// What one reconcile has learned from asking a database's members. `D` is the part that is specific to etcd or ArangoDB.
#[derive(Clone, Debug, Default)]
pub struct View<D> {
    /// Present only if the database has just proved that it has a quorum.
    pub quorum: Option<Quorum>,
    /// Each member's answer, by member name. A member that could not be asked is absent.
    pub members: BTreeMap<String, Reply>,
    /// How far the data of the whole database has come. If the status has a later position, data was lost: clients are
    /// shut out until a user accepts that.
    pub position: Option<Position>,
    /// How far each member's own data has come. If the status has a later position for a member, clients are shut out
    /// too, unless the member is a damaged replica and a sound one is left.
    pub positions: BTreeMap<String, Position>,
    /// The members whose files cannot be used, each with the cause. They are replaced without delay.
    pub damaged: BTreeMap<String, String>,
    /// The servers that are alive but refuse requests. None of them counts as failed for that, however long it lasts.
    pub refusals: Vec<Refusal>,
    /// While this is true, no further Pod is added to the client Service.
    pub withholds_service: bool,
    /// While this is true, every Pod is taken out of the client Service.
    pub ends_service: bool,
    /// A checksum of the CA certificates that a member would start with now. Members with another one are restarted.
    pub trust: Option<String>,
    /// Faults that the database reports about itself.
    pub alarms: Vec<String>,
    /// Why the operator cannot ask the database, if only the user can mend that, as with a missing Secret.
    pub access_problem: Option<String>,
    /// Why clients are not served although there is a quorum.
    pub not_serving: Option<String>,
    /// Members that still serve a certificate which has been replaced and can no longer be verified.
    pub stale: BTreeSet<String>,
    /// Members that are filling up, and need a new Pod to use the room of a larger volume.
    pub outgrown: BTreeSet<String>,
    /// Members that cannot start, because a Secret of theirs has yet to be made.
    pub missing_secrets: BTreeSet<String>,
    /// By member name, the Secret that is deleted when that member is removed.
    pub secrets: BTreeMap<String, Arc<Secret>>,
    pub detail: D,
}

/// The database's own list of its members, as read from a leader that had a quorum.
#[derive(Clone, Debug, Default)]
pub struct Quorum {
    pub cluster_id: String,
    pub leader: Option<String>,
    /// The members that the database counts, by name.
    pub members: BTreeMap<String, Membership>,
    /// The addresses of members that cannot have been made by the operator.
    pub unknown_members: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Membership {
    pub id: String,
    pub group: String,
    /// Whether it is a full member. That is false while it only copies the data, as an etcd learner does.
    pub full: bool,
    /// Whether the database relies on the member, so that it must not be shut down for good.
    pub needed: bool,
    /// Whether the database has been told to remove the member.
    pub leaving: bool,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub health: Health,
    pub version: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    /// The member gave no answer, or a bad one, for this reason.
    Unproven(String),
    /// The member belongs to another database, which has this ID. The operator never deletes its data.
    Foreign(String),
}

impl<D> View<D> {
    pub fn health(&self, member: &str) -> Option<&Health> {
        self.members.get(member).map(|reply| &reply.health)
    }

    pub fn is_healthy(&self, member: &str) -> bool {
        self.health(member) == Some(&Health::Healthy)
    }

    pub fn refusal(&self, member: &str) -> Option<&Refusal> {
        self.refusals.iter().find(|refusal| refusal.server == member)
    }

    pub fn membership(&self, member: &str) -> Option<&Membership> {
        self.quorum.as_ref()?.members.get(member)
    }

    pub fn is_full(&self, member: &str) -> bool {
        self.membership(member).is_some_and(|membership| membership.full)
    }

    pub fn is_needed(&self, member: &str) -> bool {
        self.membership(member).is_some_and(|membership| membership.needed)
    }

    /// Whether a quorum has just confirmed that the database does not count this member.
    pub fn has_dropped(&self, member: &str) -> bool {
        self.quorum.is_some() && self.membership(member).is_none()
    }

    pub fn leads(&self, member: &str) -> bool {
        self.quorum.as_ref().is_some_and(|quorum| quorum.leader.as_deref() == Some(member))
    }
}

/// Describes a server's refusal of requests that does not, by itself, stop the whole database from taking writes.
pub fn refusal(server: &str, cause: Cause, quote: &str, advice: &str) -> Refusal {
    let (server, quote, advice) = (server.into(), quote.into(), advice.into());
    Refusal { cause, server, quote, advice, stops_writes: false }
}
