//! The field `spec.auth` of an `EtcdCluster`. Its doc comments are the user's reference.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// etcd's authentication.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Auth {
    /// Set it to false to turn authentication off again. Only then can spec.auth be removed.
    pub enabled: Option<bool>,
    /// The password of the user root. A new value takes effect without a restart.
    pub root_password_secret_ref: SecretKey,
    /// An RSA private key in PEM, with which the members sign tokens (RS256). The default is a generated key in the Secret NAME-token-key.
    pub token_key_secret_ref: Option<SecretKey>,
    /// How long a token is valid. The default is 10m.
    #[serde(rename = "tokenTTL")]
    #[schemars(length(max = 32))]
    pub token_ttl: Option<String>,
    /// Users besides root. One that is taken off this list is deleted, and one that never was on it is left alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub users: Vec<User>,
    /// Roles besides root. One that is taken off this list is deleted, and one that never was on it is left alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub roles: Vec<Role>,
}

impl Auth {
    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }
}

/// One value of a Secret in the resource's namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKey {
    /// The Secret's name.
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// The key in the Secret.
    #[schemars(length(max = 253), regex(pattern = r"^[-._a-zA-Z0-9]+$"))]
    pub key: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct User {
    /// The user's name. A client certificate with this common name also logs in as the user.
    #[schemars(length(min = 1, max = 128))]
    pub name: String,
    /// The user's password. A new value takes effect without a restart.
    pub password_secret_ref: SecretKey,
    /// The user's roles: root, or names from spec.auth.roles.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 128)))]
    pub roles: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Role {
    /// The role's name.
    #[schemars(length(min = 1, max = 128))]
    pub name: String,
    /// The keys that the role may use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub permissions: Vec<Permission>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Permission {
    /// What the role may do with the keys.
    pub access: Access,
    /// All keys that start with this text. An empty one means all keys. Set either this or key.
    #[schemars(length(max = 1024))]
    pub prefix: Option<String>,
    /// One key, or with rangeEnd the first of a range.
    #[schemars(length(min = 1, max = 1024))]
    pub key: Option<String>,
    /// The key just after the range.
    #[schemars(length(min = 1, max = 1024))]
    pub range_end: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Access {
    Read,
    Write,
    ReadWrite,
}
