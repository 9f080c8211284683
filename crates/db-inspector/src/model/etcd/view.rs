//! What a reconcile learns from an etcd cluster beyond what every kind of database reports.

use std::collections::{BTreeMap, BTreeSet};

use super::logins::Logins;
use super::protocol::{Endpoint, Listed, Status};
use super::secrets::Secrets;
use super::source::Source;
use crate::model::{Member, Phase, Record};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Comparison {
    #[default]
    NotDue,
    /// A comparison of the members' data was due, but a member gave no usable answer. The text says why.
    Failed(String),
    /// All members have the same data. The set has the strings that note this in `status.marks`, one for each member.
    Equal(BTreeSet<String>),
    /// A majority agrees. The members that differ from it are listed in `View::damaged`.
    Outvoted,
    /// The members differ, and no majority shows which of them are right.
    Disputed,
}

#[derive(Default)]
pub struct Detail {
    pub endpoints: BTreeMap<String, Endpoint>,
    pub statuses: BTreeMap<String, Status>,
    /// The members that the operator did not create, unless they are those of `source`.
    pub unknown: Vec<Listed>,
    /// Present during a live move. The source's members are then also in the quorum, `endpoints` and `statuses`.
    pub source: Option<Source>,
    /// The members whose Pods are annotated to be defragmented.
    pub to_defragment: BTreeSet<String>,
    pub comparison: Comparison,
    pub secrets: Secrets,
    /// Whether every Secret could be asked for, so that one which `secrets` lacks does not exist.
    pub has_read_secrets: bool,
    pub logins: Logins,
    /// Whether clients are kept out of a new cluster until its authentication is on.
    pub awaits_logins: bool,
    /// The quota in bytes that each member runs with, where that is known.
    pub quotas: BTreeMap<String, u64>,
}

impl Detail {
    /// The number of unknown members with a vote. They count towards the quorum's size, and never as healthy.
    pub fn unknown_voters(&self) -> usize {
        self.unknown.iter().filter(|member| !member.is_learner).count()
    }

    /// How much of a member's quota its database file takes, and how much the pages in use take, both in percent.
    pub fn usage(&self, member: &str) -> Option<(u64, u64)> {
        let (status, quota) = self.statuses.get(member).zip(self.quotas.get(member))?;
        let share = |bytes: u64| bytes.saturating_mul(100).checked_div(*quota);
        share(status.db_size).zip(share(status.db_size_in_use))
    }
}

pub type View = crate::model::View<Detail>;

pub fn voters(record: &Record) -> i32 {
    let votes = |member: &&Member| {
        matches!(member.phase, Phase::Running | Phase::Restarting | Phase::Recovering)
    };
    i32::try_from(record.members.iter().filter(votes).count()).unwrap_or(i32::MAX)
}
