//! The parts of a plan that change Vault's keys, its seal or its root token, and how `explain` and Events word them.
//!
//! A share is an unseal or recovery key. An `order` is the value of the annotation that a user gave.

use std::fmt;

use crate::model::Split;

/// A write that does not wait for the pods to be healthy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyStep {
    /// Revokes the root token, and leaves the tokens that were made with it.
    ExpireRoot,
    /// Has Vault make another root token, and stores that one encrypted.
    EscrowRoot,
    /// Sees to it that the key Secret has a root token that works, and then records the order.
    IssueRoot { order: String },
    /// Writes `keys.age`, with `tests_shares` only if Vault accepts the stored shares.
    Export { tests_shares: bool },
    /// Asks Vault whether the staged shares are in force, and makes them current or drops them.
    SettleRekey,
    /// Tests the earlier shares, and makes current the set that opens the restored data.
    FindShares,
    /// Records the order to migrate to this type of seal, with `tests_shares` only if Vault accepts the stored shares.
    BeginMigration { order: String, seal: String, tests_shares: bool },
    /// Removes the migration from the record, once it has ended or the user has put the old seal back.
    EndMigration,
}

/// An act on the keys, which is done only on the condition that the resource and the pods are still as they were seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyChange {
    /// Rotates the root key of a Vault that has a seal, and records that for this order.
    RotateRootKey { order: String },
    /// Has Vault make new shares, stores them beside the current ones, and only then puts them in force.
    Rekey { order: String, split: Split },
    /// Calls the shares recovery keys or unseal keys, as fits the seal.
    RenameShares { has_seal: bool },
    /// Encrypts the root tokens and recovery keys, and removes their readable form.
    LockAway { has_seal: bool },
}

impl KeyChange {
    /// The message of the Event that is published once the change is made.
    pub fn report(&self) -> &'static str {
        match self {
            Self::RotateRootKey { .. } => "Rotated the root key",
            Self::Rekey { .. } => "Vault has new keys, which are stored",
            Self::RenameShares { has_seal: true } => "The unseal keys have become recovery keys",
            Self::RenameShares { has_seal: false } => "The recovery keys have become unseal keys",
            Self::LockAway { .. } => "Root tokens and recovery keys are stored only encrypted",
        }
    }

    /// The reason of that Event, and of the status meanwhile.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::RotateRootKey { .. } | Self::Rekey { .. } => "Rekeying",
            Self::RenameShares { .. } => "MigratingSeal",
            Self::LockAway { .. } => "EncryptingKeys",
        }
    }
}

impl fmt::Display for KeyChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RotateRootKey { .. } => write!(f, "rotate the root key"),
            Self::Rekey { split: Split { shares, threshold }, .. } => {
                write!(f, "rekey to {shares} keys, of which it takes {threshold}")
            }
            Self::RenameShares { .. } => write!(f, "rename the keys to fit the seal"),
            Self::LockAway { .. } => {
                write!(f, "store root tokens and recovery keys only encrypted")
            }
        }
    }
}

impl fmt::Display for KeyStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ExpireRoot => write!(f, "revoke the root token, whose time is up"),
            Self::EscrowRoot => write!(f, "replace the root token by an encrypted one"),
            Self::IssueRoot { .. } => write!(f, "store a root token"),
            Self::Export { .. } => write!(f, "encrypt the keys to the escrow's recipients"),
            Self::SettleRekey => write!(f, "ask Vault whether the new keys are in force"),
            Self::FindShares => write!(f, "look for the earlier keys that open the restored data"),
            Self::BeginMigration { seal, .. } => {
                write!(f, "begin the migration to the {seal} seal")
            }
            Self::EndMigration => write!(f, "note that no seal migration is under way"),
        }
    }
}
