//! What the operator records, inside Vault, about the writes that it has made for
//! `spec.configuration`.
//!
//! A field in Vault cannot be compared with the spec, because Vault rewrites values (`1h` comes
//! back as `3600`) and hides passwords. So the record keeps two digests for each field: of the
//! value that was written, and of what Vault showed right afterwards. If the first differs later
//! the spec has changed, and if the second differs Vault has drifted.

use std::collections::BTreeMap;

use jiff::Timestamp;
use operator_core::text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::items::{RECORD_ENGINE, Write, canonical};
use crate::api::configuration::Entry;

/// The key under which the [`Inventory`] is stored.
pub const INVENTORY: &str = "created";

/// The items that the operator has created, in the order of the spec. Only these are ever pruned.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Inventory {
    /// The resource that created them, as `NAMESPACE/NAME`. It differs from the resource at hand if
    /// a snapshot of another Vault has been restored.
    pub owner: String,
    pub entries: Vec<Entry>,
}

/// The record of one write.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Record {
    /// The UUID of the mount that was written to. If the mount has been recreated since, the UUID
    /// differs and this record does not count.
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
    /// A write that must not be repeated was about to be sent at this time, and its result is
    /// unknown.
    Started(Timestamp),
    /// Vault answered a write that must not be repeated with this internal error, so it may have
    /// had an effect.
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
    /// The digest of what Vault showed for the field right after the write.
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
    /// The field is a `ttl`, and the certificate that Vault made expires sooner.
    CutShort,
    /// The field was removed from the spec, and Vault does not reset it to its default.
    Stuck,
    /// The field is a credential that the first release of the operator wrote, and there is no
    /// telling whether its value in the spec has changed since.
    InDoubt,
}

/// What Vault shows at a path.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Shown {
    #[default]
    Absent,
    /// The path takes writes only.
    Hidden,
    /// Vault answers with this error, as some paths do until they are written.
    Unreadable(String),
    /// The digest of each field that is declared or recorded.
    Fields(BTreeMap<String, String>),
}

impl Shown {
    pub fn of<'a>(
        path: &str,
        write: &Write,
        fields: impl Iterator<Item = &'a String>,
        data: &Value,
    ) -> Self {
        let digest = |field| shown_digest(path, write.endpoint.shown(data, field));
        Self::Fields(fields.map(|field| (field.clone(), digest(field))).collect())
    }

    pub fn field(&self, name: &str) -> Option<&String> {
        match self {
            Self::Fields(fields) => fields.get(name),
            _ => None,
        }
    }
}

/// The key under which the record of the write to `path` is stored. It is a checksum, so that it
/// needs no quoting in [`forget_command`].
pub fn key(path: &str) -> String {
    format!("writes/{}", text::checksum(&canonical(path)))
}

/// The command with which a user deletes the record of the write to `path`, so that the write is
/// sent again.
pub fn forget_command(path: &str) -> String {
    format!("`vault kv delete {RECORD_ENGINE}/{}`", key(path))
}

/// The digest of a value, which is stored only inside Vault. Including `path` keeps equal passwords
/// from having equal digests.
pub fn digest(path: &str, value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    text::checksum(&(path, value))
}

/// The digest of a value that Vault shows.
pub fn shown_digest(path: &str, value: &Value) -> String {
    digest(path, &unordered(value))
}

/// Sorts a list, because Vault returns some lists in a different order each time.
pub fn unordered(value: &Value) -> Value {
    let mut value = value.clone();
    if let Value::Array(items) = &mut value {
        items.sort_by_cached_key(Value::to_string);
    }
    value
}
