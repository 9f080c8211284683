//! What is stored on a workload. Later releases must go on reading this format.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::ITEM_BYTES;

pub const FORMAT: u32 = 1;

/// Keeps the record of the longest names well inside the 256 KiB that an object's annotations may take.
pub const SOURCE_LIMIT: usize = 500;

/// The sources as the workload's pods have them, or will once its rollout ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    /// The ID of the key that made the fingerprints.
    pub key: String,
    /// The workload's. A copy of the manifest brings a record that says nothing about its pods.
    pub uid: String,
    /// Rises with each write, so that a record that was put back is known to be old.
    pub serial: u64,
    /// Stands for the regular expressions in force. While they stay, a new match is a new object.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub patterns: String,
    pub sources: BTreeMap<String, Mark>,
    /// Stands for the problems that an Event has told of, so that a restart repeats none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub told: Vec<String>,
}

/// What is known of one source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mark {
    Absent,
    /// It exists, and its changes do not count.
    Ignored,
    /// It has never been read. A version written since this time is newer than the pods.
    UnreadSince(Timestamp),
    /// Its fingerprint.
    Seen(String),
}

impl Record {
    /// Nothing for text that this operator cannot have written.
    pub fn parse(text: &str) -> Option<Self> {
        let record: Self = serde_json::from_str(text).ok()?;
        (record.sources.len() <= SOURCE_LIMIT && record.told.len() <= SOURCE_LIMIT)
            .then_some(record)
    }

    /// About the memory that it takes.
    pub fn bytes(&self) -> usize {
        let fingerprints = self.sources.values().filter_map(|mark| match mark {
            Mark::Seen(fingerprint) => Some(fingerprint),
            _ => None,
        });
        let texts = [&self.key, &self.uid, &self.patterns].into_iter().chain(&self.told);
        texts
            .chain(self.sources.keys())
            .chain(fingerprints)
            .map(|text| text.len() + ITEM_BYTES)
            .sum()
    }

    /// Whether its fingerprints can be compared with those that `key` makes for the workload `uid`.
    pub fn is_of(&self, key: &str, uid: &str) -> bool {
        self.format == FORMAT && self.key == key && self.uid == uid
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_is_read_and_written_unchanged() {
        let text = r#"{"format":1,"key":"k","uid":"u","serial":3,"patterns":"p","sources":{"configmap/a":"absent","secret/b":"ignored","secret/c":{"seen":"00"},"vault/d":{"unreadSince":"2026-01-01T00:00:00Z"}},"told":["t"]}"#;
        let record: Record = serde_json::from_str(text).unwrap();
        assert!(record.is_of("k", "u") && !record.is_of("k", "copy") && !record.is_of("new", "u"));
        assert_eq!(serde_json::to_string(&record).unwrap(), text);
    }
}
