//! What `spec.configuration` asks for inside Vault, and what the operator records about its writes.

pub mod endpoints;
pub mod findings;
pub mod items;
pub mod record;
pub mod rights;
pub mod round;

use operator_core::Failure;

pub use self::endpoints::{
    Endpoint, Evidence, RENAMED, as_bool, audit_takes, is_repeatable, mount_takes,
};
pub use self::findings::{Findings, names};
pub use self::items::{
    ACCESSOR, ALIAS_OF, ALIASES, ALL_PATHS_LIMIT, AUDIT, AUTH, Alias, ENGINES, GROUPS, ITEM_LIMIT,
    Item, Kind, Mount, RECORD_ENGINE, SecretKey, Write, canonical, group_of_alias, holds_data,
    nested,
};
pub use self::record::{
    Field, Flaw, INVENTORY, Inventory, Record, Shown, State, digest, forget_command, shown_digest,
    unordered,
};
pub use self::round::{APPLYING, CHECKING, NOT_CONFIGURED, Round, again};
pub use crate::api::configuration::Entry;

/// The condition that reports on `spec.configuration`.
pub const CONFIGURED: &str = "Configured";

/// What one VaultService declares inside Vault.
#[derive(Clone, Debug)]
pub struct Spec {
    /// The resource, as `NAMESPACE/NAME`.
    pub key: String,
    /// The declared items in the order in which they are applied, or why the whole list is refused.
    pub items: Result<Vec<Item>, Failure>,
    /// Whether items that the operator created are deleted once they are not declared.
    pub prune: bool,
    /// The stored `status.configuration`.
    pub entries: Vec<Entry>,
    /// Whether the resource has a `spec.configuration`.
    pub is_declared: bool,
    /// Whether the resource has a `spec.configuration`, or had one whose items may still have to be pruned.
    pub is_managed: bool,
    /// Whether the resource is paused or is being deleted.
    pub is_suspended: bool,
    /// The name of the Secret that holds the operator's login.
    pub keys_secret: String,
}
