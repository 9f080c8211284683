//! What the operator remembers of its writes. Plain data, which `store` keeps inside Vault.
//!
//! Vault rewrites what it is given (`1h` comes back as `3600`) and hides passwords. So a field is not
//! compared with its source, but with digests of the source and of Vault's answer right after the write.

use std::collections::BTreeMap;

use jiff::Timestamp;
use operator_core::text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::api::Entry;
use super::items::RECORD_ENGINE;

/// The key of the [`Ledger`].
pub const LEDGER: &str = "created";

/// The items that the operator has created, in the order of the spec.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Ledger {
    /// The resource, as namespace/name. A snapshot may be restored into another.
    pub owner: String,
    pub entries: Vec<Entry>,
}

/// The record of one write.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Record {
    /// The UUID of the mount. What was written beneath an earlier one of that name has gone with it.
    pub mount: String,
    pub state: State,
    pub fields: BTreeMap<String, Field>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub enum State {
    /// No write is known to have worked.
    #[default]
    Unwritten,
    /// A write that must not be repeated was about to be sent at this time.
    Started(Timestamp),
    /// Vault failed in the middle of such a write, with this error.
    Failed(String),
    Written {
        /// Whether the path could then be read.
        readable: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Field {
    /// The digest of what was written. Empty until a write is known to have worked.
    pub source: String,
    /// The digest of what Vault then showed.
    pub shown: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flaw: Option<Flaw>,
}

/// Why a field is not as declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Flaw {
    /// Vault has no such field at this path.
    Unknown,
    /// Vault answered the write with success, and shows another value.
    NotTaken,
    /// A certificate ends sooner than this field asks.
    CutShort,
    /// It was removed from the spec, and Vault does not put it back to its default.
    Stuck,
    /// A credential whose source may have changed while the operator was being upgraded.
    InDoubt,
}

/// The key of the record of the write to `path`. Any path gives a name that a shell leaves alone.
pub fn key(path: &str) -> String {
    format!("writes/{}", text::checksum(&path))
}

/// The command with which a person has the operator forget the write to `path`.
pub fn forget_command(path: &str) -> String {
    format!("`vault kv delete {RECORD_ENGINE}/{}`", key(path))
}

/// It never leaves Vault. `path` keeps equal passwords from having equal digests.
pub fn digest(path: &str, value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    text::checksum(&(path, value))
}

/// The digest of a value that Vault shows.
pub fn shown_digest(path: &str, value: &Value) -> String {
    digest(path, &unordered(value))
}

/// Vault returns some lists in a different order each time.
pub fn unordered(value: &Value) -> Value {
    let mut value = value.clone();
    if let Value::Array(items) = &mut value {
        items.sort_by_cached_key(Value::to_string);
    }
    value
}
