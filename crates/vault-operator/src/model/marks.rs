//! How a loss of data is detected: the Raft indexes that the cluster is known to have reached ("marks").
//!
//! The operator writes [`Marks`] into ConfigMap `NAME-record`. Every pod mounts it, so they apply even while
//! the operator is down.
//! A pod whose files are behind its mark, or damaged, does not start Vault. It leaves a [`Flaw`] as its
//! container's termination message, for the operator to read.

use std::collections::BTreeMap;

use operator_core::mark::Mark;
use serde::{Deserialize, Serialize};

/// The key in that ConfigMap under which the marks are stored, as JSON.
pub const KEY: &str = "mark";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    /// The Raft index that the cluster has reached.
    pub mark: Mark,
    /// The index that each member has applied, by pod. A pod is compared with its own entry, so a
    /// member that only lags behind the others does not count as having lost data.
    pub members: BTreeMap<String, u64>,
    /// The ID of the last recovery from a lost quorum. A recovery may drop writes on purpose, so marks from before it
    /// do not count.
    pub recovery: String,
    /// The member that the operator is about to remove from Raft, or has removed since `members` was written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaving: Option<String>,
}

impl Marks {
    /// The marks in `text`, if they were made since this recovery.
    pub fn read(text: &str, recovery: &str) -> Option<Self> {
        serde_json::from_str::<Self>(text).ok().filter(|marks| marks.recovery == recovery)
    }

    /// The marks to store before a pod is removed from Raft, if they list it.
    pub fn before_removing(&self, pod: &str) -> Option<Self> {
        self.members.contains_key(pod).then(|| Self { leaving: Some(pod.into()), ..self.clone() })
    }

    pub fn index(&self) -> u64 {
        self.mark.position.index.unwrap_or_default()
    }
}

/// Why a pod's files must not vote or be served.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(tag = "flaw")]
pub enum Flaw {
    /// The pod has held data, and its volume is now empty.
    #[strum(to_string = "has lost its data")]
    Empty,
    /// Its files are intact, but end at `index` although the pod had reached `had`.
    #[strum(to_string = "is at index {index}, and had reached {had}")]
    Behind { index: u64, had: u64 },
    /// Its files are corrupt. An index of 0 means that Vault could not even open them.
    #[strum(to_string = "is damaged: {damage}")]
    Damaged { index: u64, damage: String },
    /// Its files are from before a recovery that kept another pod's data.
    #[strum(to_string = "has data from before the last recovery")]
    Superseded { index: u64 },
}

impl Flaw {
    /// The index that a recovery from these files would start at, or 0 if none can.
    pub fn index(&self) -> u64 {
        match self {
            Self::Empty => 0,
            Self::Behind { index, .. }
            | Self::Damaged { index, .. }
            | Self::Superseded { index } => *index,
        }
    }
}
