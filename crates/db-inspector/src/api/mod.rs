//! The serde types of both custom resources. Their doc comments become the CRDs' descriptions.

pub mod arangodb;
pub mod etcd;
pub mod import;
pub mod in_place;
pub mod logins;
pub mod record;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct AnyObject {}

/// Whether the database's volumes are kept or deleted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RetentionPolicy {
    /// What happens to the volumes when the resource is deleted. The default is Retain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when_deleted: Option<Retention>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Retention {
    Delete,
    Retain,
}
