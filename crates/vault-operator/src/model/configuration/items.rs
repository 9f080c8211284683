//! The items of `spec.configuration`. An item is one path in Vault's API: an audit device, a
//! plugin, a policy, an auth method, a secret engine, a write beneath one of the last two, or an identity group. A
//! group's alias is an item too.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::endpoints::Endpoint;
pub use crate::api::configuration::SecretKey;

pub const AUDIT: &str = "sys/audit";
pub const AUTH: &str = "sys/auth";
pub const ENGINES: &str = "sys/mounts";
/// The start of the path of an identity group. The group's name follows.
pub const GROUPS: &str = "identity/group/name/";
/// Where Vault's API has the aliases of groups, which it finds only by their IDs.
pub const ALIASES: &str = "identity/group-alias";
/// The start of the path of an alias's item. The group's name follows. Vault's API has no such path.
pub const ALIAS_OF: &str = "identity/group-alias/of/";
/// Stands for the accessor of the auth method whose path follows. Vault picks accessors at random, so a manifest cannot
/// hold one. bank-vaults spells it the same way.
pub const ACCESSOR: &str = "__accessor__";
/// The kv engine in which the operator records what it has written.
pub const RECORD_ENGINE: &str = "vault-operator-record";

/// The most items in one configuration. Each costs two requests to Vault at every check.
pub const ITEM_LIMIT: usize = 2000;
/// The most bytes in all paths together, because they are stored in a single kv secret. A mount's
/// path counts again for each write beneath it.
pub const ALL_PATHS_LIMIT: usize = 256 << 10;

#[derive(Clone, Debug)]
pub struct Item {
    /// The item's path in Vault's API.
    pub path: String,
    /// The path of the item that must be in place first, such as the mount of a role.
    pub parent: Option<String>,
    /// Whether the operator may delete the item once it is not declared, provided that it created
    /// it.
    pub deletable: bool,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// The item is invalid for this reason, and is never sent to Vault.
    Refused(String),
    Mount(Mount),
    Write(Write),
    Alias(Alias),
}

/// The alias of an external identity group.
#[derive(Clone, Debug)]
pub struct Alias {
    pub name: String,
    /// The path of its auth method, such as `oidc`.
    pub auth: String,
}

/// An audit device, auth method or engine.
#[derive(Clone, Debug)]
pub struct Mount {
    /// [`AUDIT`], [`AUTH`] or [`ENGINES`].
    pub table: &'static str,
    pub type_: String,
    pub options: BTreeMap<String, String>,
    /// Whether its `tune` sets the option `version`, which is how a kv engine is upgraded.
    pub tunes_version: bool,
}

/// The fields to write to one path.
#[derive(Clone, Debug, Default)]
pub struct Write {
    /// The path of the item for its mount, such as `sys/auth/k8s`. A policy has none.
    pub mount: Option<String>,
    /// The start of every path beneath that mount, such as `auth/k8s/`.
    pub prefix: String,
    pub endpoint: Endpoint,
    pub data: Map<String, Value>,
    /// The fields whose values come from Secrets.
    pub from: BTreeMap<String, SecretKey>,
    /// A path to list first. If it lists anything, the write is not sent.
    pub unless_listed: Option<String>,
}

impl Write {
    pub fn fields(&self) -> impl Iterator<Item = &String> {
        self.data.keys().filter(|field| !self.from.contains_key(*field)).chain(self.from.keys())
    }

    pub fn declares(&self, field: &str) -> bool {
        self.data.contains_key(field) || self.from.contains_key(field)
    }

    /// Whether the write is sent only once, even if its fields change later.
    pub fn is_once(&self) -> bool {
        self.unless_listed.is_some() || matches!(self.endpoint, Endpoint::MakesKey(_))
    }
}

/// The form in which the paths of items are compared. Vault takes `Admins` and `admins` for one group, so a change of
/// case must not prune it. A write still needs the user's spelling, since it renames the group.
pub fn canonical(path: &str) -> Cow<'_, str> {
    match path.starts_with(GROUPS) || path.starts_with(ALIAS_OF) {
        true => path.to_lowercase().into(),
        false => path.into(),
    }
}

/// The path of the group, if `path` is that of an alias's item.
pub fn group_of_alias(path: &str) -> Option<String> {
    path.strip_prefix(ALIAS_OF).map(|group| format!("{GROUPS}{group}"))
}

/// Whether deleting the item at this path destroys data.
pub fn holds_data(path: &str) -> bool {
    [AUTH, ENGINES].iter().any(|table| path.starts_with(table))
}

/// Turns the flat fields of a `tune`, such as `options.version`, back into the nested body that
/// Vault takes.
pub fn nested(fields: Map<String, Value>) -> Value {
    let mut body = Map::new();
    for (field, value) in fields {
        match field.split_once('.') {
            Some((outer, key)) => {
                let inner = body.entry(outer).or_insert_with(|| Map::new().into());
                inner.as_object_mut().and_then(|inner| inner.insert(key.to_owned(), value))
            }
            None => body.insert(field, value),
        };
    }
    body.into()
}
