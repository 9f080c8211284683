//! `spec.configuration` and its entries in the status. The doc comments are the user's reference.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

/// What the operator keeps in place inside Vault. What is not named here is left alone.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Configuration {
    /// Whether what the operator created is deleted once it is no longer named. Default true.
    pub prune: Option<bool>,
    /// Audit devices.
    #[schemars(length(max = 10))]
    pub audit: Option<Vec<Audit>>,
    /// Entries of the plugin catalog. They are never pruned, since a mount may still need one.
    #[schemars(length(max = 100))]
    pub plugins: Option<Vec<Plugin>>,
    /// ACL policies.
    #[schemars(length(max = 1000))]
    pub policies: Option<Vec<Policy>>,
    /// Auth methods.
    #[schemars(length(max = 100))]
    pub auth: Option<Vec<Mount>>,
    /// Secret engines.
    #[schemars(length(max = 100))]
    pub secret_engines: Option<Vec<Mount>>,
    /// Identity groups.
    #[schemars(length(max = 1000))]
    pub groups: Option<Vec<Group>>,
}

/// An audit device. Vault cannot change one in place.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Audit {
    /// Its name.
    pub path: String,
    /// file, socket or syslog.
    #[serde(rename = "type")]
    pub type_: String,
    /// Its options, such as file_path.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "as_text")]
    #[schemars(schema_with = "any_object")]
    pub options: Option<BTreeMap<String, String>>,
}

/// An ACL policy.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Policy {
    /// Its name, which Vault keeps in lower case.
    pub name: String,
    /// Its text. In identity.entity.aliases.__accessor__PATH, the accessor of the auth method at PATH is filled in.
    pub rules: String,
}

/// A plugin whose program is in Vault's plugin_directory. It is registered without a version.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Plugin {
    /// Its name, which a mount gives as its type.
    pub name: String,
    /// auth, secret or database.
    #[serde(rename = "type")]
    #[schemars(regex(pattern = r"^(auth|secret|database)$"))]
    pub type_: String,
    /// The program's file name. Default the plugin's name.
    pub command: Option<String>,
    /// The program's arguments.
    pub args: Option<Vec<String>>,
    /// The program's SHA-256, in hexadecimal.
    pub sha256: String,
}

/// An identity group. Its members are left alone.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Group {
    /// Its name. Names that differ only in case are the same group.
    pub name: String,
    /// internal or external. Default external with an alias, and else internal. It cannot be changed.
    #[serde(rename = "type")]
    #[schemars(regex(pattern = r"^(internal|external)$"))]
    pub type_: Option<String>,
    /// The policies that its members get.
    pub policies: Option<Vec<String>>,
    /// Its metadata.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "as_text")]
    #[schemars(schema_with = "any_object")]
    pub metadata: Option<BTreeMap<String, String>>,
    /// The group of an auth method whose members belong to this one. An external group has at most one.
    pub alias: Option<GroupAlias>,
}

/// A group as an auth method knows it.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct GroupAlias {
    /// Its name there, such as a value of an OIDC groups claim.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The auth method's path, such as oidc.
    pub auth: String,
}

/// An auth method or a secret engine.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mount {
    /// Where it is mounted.
    pub path: String,
    /// Such as kubernetes, kv or pki. It cannot be changed.
    #[serde(rename = "type")]
    pub type_: String,
    /// Its options, such as a kv engine's version. They cannot be changed.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "as_text")]
    #[schemars(schema_with = "any_object")]
    pub options: Option<BTreeMap<String, String>>,
    /// Its tunable settings, such as max_lease_ttl. One that is removed returns to Vault's default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub tune: Option<Map<String, Value>>,
    /// Retain, the default, or Delete, with which pruning disables it and so destroys all that it holds.
    pub deletion_policy: Option<DeletionPolicy>,
    /// What to write beneath it, in order.
    pub writes: Option<Vec<Write>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum DeletionPolicy {
    Retain,
    Delete,
}

/// One write to Vault's API. One that makes a key or a credential happens once.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Write {
    /// The path beneath the mount.
    pub path: String,
    /// The fields to write. One that is removed returns to Vault's default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub data: Option<Map<String, Value>>,
    /// Further fields, each from a Secret in this namespace.
    pub data_from: Option<BTreeMap<String, SecretKey>>,
    /// Writes once, and only if this path beneath the mount lists nothing.
    pub unless_listed: Option<String>,
}

/// One value of a Secret.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct SecretKey {
    /// The Secret.
    #[schemars(regex(pattern = r"^[-.a-z0-9]{1,253}$"))]
    pub name: String,
    /// The key in it.
    pub key: String,
}

/// What the operator may do with an item once it is no longer named.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Entry {
    /// Its path in Vault's API.
    pub path: String,
    /// Whether the operator created it.
    pub created: bool,
    /// Whether deleting it is allowed.
    pub deletable: bool,
    /// What an earlier version of the operator wrote, until that is in the record inside Vault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
}

/// Vault takes `version: 2` and `log_raw: true` for the text that they spell.
fn as_text<'de, D: Deserializer<'de>>(
    options: D,
) -> Result<Option<BTreeMap<String, String>>, D::Error> {
    let text = |(name, value)| match value {
        Value::Null => None,
        Value::String(text) => Some((name, text)),
        other => Some((name, other.to_string())),
    };
    let options = Option::<Map<String, Value>>::deserialize(options)?;
    Ok(options.map(|options| options.into_iter().filter_map(text).collect()))
}
