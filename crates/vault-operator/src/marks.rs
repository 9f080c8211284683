//! What the operator and a pod tell each other about the pod's data.
//!
//! The operator writes [`Marks`] into the record, which every pod mounts, so they are in force while it is down.
//! A pod whose files are unfit does not start Vault, and leaves a [`Flaw`] as its container's last message.

use std::collections::BTreeMap;
use std::fmt;

use operator_core::mark::Mark;
use serde::{Deserialize, Serialize};

/// The key of the marks in the record.
pub const KEY: &str = "mark";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    /// The Raft index that the cluster has reached.
    pub mark: Mark,
    /// The index that each member has applied, by pod. One that merely lags is never behind its own.
    pub members: BTreeMap<String, u64>,
    /// The ID of the last recovery. Each starts a new history, for which older marks do not count.
    pub recovery: String,
}

impl Marks {
    /// The marks in `text`, if they were made since this recovery.
    pub fn read(text: &str, recovery: &str) -> Option<Self> {
        serde_json::from_str::<Self>(text).ok().filter(|marks| marks.recovery == recovery)
    }

    pub fn index(&self) -> u64 {
        self.mark.position.index.unwrap_or_default()
    }
}

/// Why a pod's files must not vote or be served.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "flaw")]
pub enum Flaw {
    /// It has held data, and has none.
    Empty,
    /// Its files are sound, and lack what it had applied.
    Behind { index: u64, had: u64 },
    /// With an index of 0, Vault could not open the files.
    Damaged { index: u64, damage: String },
    /// Its files are from before a recovery that started from another copy.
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

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => write!(f, "has lost its data"),
            Self::Behind { index, had } => write!(f, "is at index {index}, and had reached {had}"),
            Self::Damaged { damage, .. } => write!(f, "is damaged: {damage}"),
            Self::Superseded { .. } => write!(f, "has data from before the last recovery"),
        }
    }
}
