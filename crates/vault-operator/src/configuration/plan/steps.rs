//! The writes that a plan for `spec.configuration` is made of.
//!
//! An item is one declared path in Vault's API. Its record, stored inside Vault, notes what the operator wrote there.

use std::fmt;

use serde_json::{Map, Value};

use crate::model::configuration::Record;

/// The action that one item needs, if any. An error is reported as the item's fault, and blocks the
/// items beneath it.
pub type Decision = Result<Option<Action>, String>;

#[derive(Debug)]
pub struct Step {
    /// The position of the step's item among the observed items.
    pub position: usize,
    pub path: String,
    pub action: Action,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    /// Enables an audit device, auth method or engine.
    Enable,
    /// Stores this record for a write that is already in place, and sends nothing else.
    Adopt(Record),
    Write(Box<PlannedWrite>),
    /// Gives a group the alias with these fields, in place of any other.
    SetAlias(Value),
}

/// How to send a declared write.
#[derive(Debug, Default, PartialEq)]
pub struct PlannedWrite {
    /// The record to store before the write is sent. It names every field that may reach Vault, so
    /// that each can be reset later even if the operator is killed now.
    pub before: Record,
    /// Whether sending the write twice may do harm.
    pub is_unrepeatable: bool,
    /// Whether the write only undoes a change that someone else made in Vault.
    pub is_repair: bool,
    /// The declared fields that Vault ignores.
    pub unknown: Vec<String>,
    /// The declared fields that are not sent, so that a credential that Vault has rotated is not
    /// overwritten.
    pub withheld: Vec<String>,
    /// The fields that were removed from the spec, with the defaults to write for them.
    pub resets: Map<String, Value>,
    /// The credentials that were removed from the spec, and that are left as they are in Vault.
    pub released: Vec<String>,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.action {
            Action::Adopt(_) => write!(f, "record {} in Vault", self.path),
            _ => write!(f, "write {} in Vault", self.path),
        }
    }
}
