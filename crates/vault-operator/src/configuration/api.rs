//! `spec.configuration` and its record in the status. The doc comments are the user's reference.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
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
    /// ACL policies.
    #[schemars(length(max = 1000))]
    pub policies: Option<Vec<Policy>>,
    /// Auth methods.
    #[schemars(length(max = 100))]
    pub auth: Option<Vec<Mount>>,
    /// Secret engines.
    #[schemars(length(max = 100))]
    pub secret_engines: Option<Vec<Mount>>,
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
    pub options: Option<BTreeMap<String, String>>,
}

/// An ACL policy.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Policy {
    /// Its name, in lower case as Vault keeps it.
    #[schemars(regex(pattern = r"^[a-z0-9][-_.a-z0-9]*$"))]
    pub name: String,
    /// Its text.
    pub rules: String,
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
    pub options: Option<BTreeMap<String, String>>,
    /// Its tunable settings, such as max_lease_ttl.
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

/// One write to Vault's API. It may be repeated, so guard one that must not be with unlessListed.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Write {
    /// The path beneath the mount.
    pub path: String,
    /// The fields to write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub data: Option<Map<String, Value>>,
    /// Further fields, each from a Secret in this namespace.
    pub data_from: Option<BTreeMap<String, SecretKey>>,
    /// Writes only while this path beneath the mount lists nothing.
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

/// The record of one item. Without it the item is written once more, and never pruned.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Entry {
    /// Its path in Vault's API.
    pub path: String,
    /// Whether the operator created it.
    pub created: bool,
    /// Whether deleting it is allowed.
    pub deletable: bool,
    /// A keyed digest of what was written and of what Vault then showed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
}
