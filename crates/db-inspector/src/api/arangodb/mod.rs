//! The `ArangoDeployment` resource and its status.

#![allow(clippy::duplicated_attributes, reason = "several columns have the same type")]

pub mod fields;

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
    ValidationRule,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::{CustomResource, CustomResourceExt};
use operator_core::crds;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::fields::Fields;
use crate::api::AnyObject;
use crate::api::record::Record;

/// The spec as the user wrote it. The front end parses it later, so that a fault in it can be reported while the
/// database is still healed.
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize)]
#[kube(
    group = "database.arangodb.com",
    version = "v1",
    kind = "ArangoDeployment",
    shortname = "arangodb",
    shortname = "arango",
    namespaced,
    status = "ArangoDeploymentStatus",
    doc = "An ArangoDB server or cluster, managed member by member",
    printcolumn(
        name = "Version",
        type_ = "string",
        json_path = ".status.current-image.arangodb-version"
    ),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "State",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='UpToDate')].reason"
    ),
    printcolumn(name = "Action", type_ = "string", json_path = ".status.plan[0].type"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct ArangoDeploymentSpec {
    #[serde(flatten)]
    pub text: Map<String, Value>,
}

impl JsonSchema for ArangoDeploymentSpec {
    fn schema_name() -> Cow<'static, str> {
        "ArangoDeploymentSpec".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Fields::json_schema(generator)
    }
}

/// What the operator has seen and is doing.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ArangoDeploymentStatus {
    /// The generation of the spec that this status describes.
    #[serde(default = "operator_core::conditions::never_observed")]
    pub observed_generation: i64,
    /// Ready, UpToDate, SpecAccepted and others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Running, once the deployment has members.
    pub phase: Option<String>,
    /// Why the operator is stalled.
    pub reason: Option<String>,
    /// The checksum of the last spec that was reached in full.
    pub applied_version: Option<String>,
    /// The checksum of accepted-spec.
    pub accepted_spec_version: Option<String>,
    /// The last spec that could be run. The database stays on it while a later one is refused.
    #[serde(rename = "accepted-spec")]
    #[schemars(with = "Option<AnyObject>")]
    pub accepted: Option<Value>,
    /// The Service for clients.
    pub service_name: Option<String>,
    /// The Service for metrics.
    pub exporter_service_name: Option<String>,
    /// HMACs of the secrets in use. Their key is kept in a Secret, so they cannot be used to guess a secret.
    #[serde(rename = "secret-hashes")]
    #[schemars(with = "Option<AnyObject>")]
    pub secret_hashes: Option<Value>,
    /// The images that are in use or asked for.
    #[serde(rename = "arangodb-images", default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ImageInfo>,
    /// The image that members are brought to.
    #[serde(rename = "current-image")]
    pub image: Option<ImageInfo>,
    /// The members, by group.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub members: BTreeMap<String, Vec<MemberStatus>>,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct ImageInfo {
    /// The image's name, as the spec gave it.
    pub image: String,
    /// The digest that the image had when the operator tested it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_id: Option<String>,
    /// The version of arangod in the image.
    #[serde(default)]
    pub arangodb_version: String,
    /// Whether the image holds the Enterprise edition.
    #[serde(default)]
    pub enterprise: bool,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", default)]
pub struct MemberStatus {
    /// The server's ID in the cluster.
    pub id: String,
    /// Pending, Created, CleanOut, Resign, Rotating, Upgrading or ShuttingDown.
    pub phase: String,
    /// When the member was added.
    pub created_at: Option<Time>,
    /// The name of the member's Pod.
    #[serde(rename = "podName")]
    pub pod_name: Option<String>,
    /// The UID of the member's present Pod.
    #[serde(rename = "podUID")]
    pub pod_uid: Option<String>,
    /// The checksum of the settings that the member's Pod was made from.
    #[serde(rename = "podSpecVersion")]
    pub pod_spec_version: Option<String>,
    /// The name of the member's PersistentVolumeClaim.
    #[serde(rename = "persistentVolumeClaimName")]
    pub claim_name: Option<String>,
    /// The condition Ready, and also Terminating and CleanedOut while they are true.
    pub conditions: Vec<MemberCondition>,
    /// The last times at which the member's server crashed.
    pub recent_terminations: Option<Vec<Time>>,
    /// Whether the member has finished joining the database.
    pub initialized: bool,
    /// The ID of the agency's job that moves the member's shards to other servers.
    pub cleanout_job_id: Option<String>,
    /// The version of ArangoDB that the member runs.
    pub arango_version: String,
    /// The digest of the member's image.
    pub image_id: String,
    /// The member's image.
    pub image: Option<ImageInfo>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MemberCondition {
    /// What the condition is about.
    #[serde(rename = "type")]
    pub type_: String,
    /// True or False.
    pub status: String,
    /// Why the condition is false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// The parts of the spec that cannot change, each as a CEL expression in which `X` stands for the old or the new
/// spec.
const IMMUTABLE: [(&str, &str); 7] = [
    ("has(X.mode) ? X.mode : 'Cluster'", "spec.mode cannot change"),
    ("has(X.storageEngine) ? X.storageEngine : 'RocksDB'", "spec.storageEngine cannot change"),
    (
        "X.?mode.orValue('') == 'Single' ? 3 : X.?agents.?count.orValue(3)",
        "spec.agents.count cannot change",
    ),
    ("X.?auth.?jwtSecretName.orValue('') == 'None'", "spec.auth cannot be turned on or off"),
    ("X.?tls.?caSecretName.orValue('') == 'None'", "spec.tls cannot be turned on or off"),
    (
        "X.?rocksdb.?encryption.?keySecretName.orValue('') == ''",
        "spec.rocksdb.encryption cannot be turned on or off",
    ),
    ("has(X.ClusterDomain) ? X.ClusterDomain : ''", "spec.ClusterDomain cannot change"),
];

pub fn crd() -> CustomResourceDefinition {
    // Services are named after the resource with up to nine more characters, and their names are limited to 63.
    let rule = "start with a letter, hold no dot and have at most 54 characters";
    let mut crd = crds::finish(ArangoDeployment::crd(), "^[a-z][-a-z0-9]{0,53}$", rule);
    for parts in crds::schemas(&mut crd).filter_map(|schema| schema.properties.as_mut()) {
        if let Some(spec) = parts.get_mut("spec") {
            keep_as_written(spec);
            spec.x_kubernetes_validations = Some(immutable_parts());
        }
        // This kind stores these parts of the shared `Record` type under kube-arangodb's names, or has no use for them.
        if let Some(status) = parts.get_mut("status").and_then(|schema| schema.properties.as_mut())
        {
            status.retain(|name, _| {
                !["acceptedSpec", "currentImage", "knownImages"].contains(&&**name)
            });
        }
        parts.get_mut("status").into_iter().for_each(admit_kube_arangodb);
    }
    // kube-arangodb served the same fields under this older name, and manifests still use it.
    let mut older = crd.spec.versions[0].clone();
    (older.name, older.storage) = ("v1alpha".into(), false);
    crd.spec.versions.push(older);
    crds::schemas(&mut crd).skip(1).for_each(drop_descriptions);
    crd
}

/// Lets kube-arangodb store its status, so that it can go on running until its deployments have been taken over.
fn admit_kube_arangodb(status: &mut JSONSchemaProps) {
    status.x_kubernetes_preserve_unknown_fields = Some(true);
    for (name, part) in status.properties.iter_mut().flatten() {
        if ["conditions", "members", "plan"].contains(&name.as_str()) {
            for_each_part(part, &|schema| {
                schema.default = None;
                schema
                    .required
                    .iter_mut()
                    .for_each(|required| required.retain(|field| field == "type"));
                schema.required.take_if(|required| required.is_empty());
                if schema.properties.is_some() {
                    schema.x_kubernetes_preserve_unknown_fields = Some(true);
                }
            });
        }
    }
}

/// Keeps the CRD small enough for `kubectl apply`, which stores a copy of it in an annotation.
fn drop_descriptions(schema: &mut JSONSchemaProps) {
    for_each_part(schema, &|part| part.description = None);
}

/// Edits a schema, and those of its fields, items and entries at every depth.
fn for_each_part(schema: &mut JSONSchemaProps, edit: &impl Fn(&mut JSONSchemaProps)) {
    edit(schema);
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        for_each_part(item, edit);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(entry)) = &mut schema.additional_properties {
        for_each_part(entry, edit);
    }
    schema.properties.iter_mut().flatten().for_each(|(_, field)| for_each_part(field, edit));
}

/// Makes the API server store the spec as the user wrote it: it adds no default, and keeps unknown fields so that the
/// operator can report them.
fn keep_as_written(schema: &mut JSONSchemaProps) {
    schema.default = None;
    if let Some(fields) = &mut schema.properties {
        fields.values_mut().for_each(keep_as_written);
        schema.x_kubernetes_preserve_unknown_fields = Some(true);
    }
}

/// The CEL rules that refuse to change a part in [`IMMUTABLE`].
fn immutable_parts() -> Vec<ValidationRule> {
    let rule = |value: &str, message: &str| ValidationRule {
        rule: format!("({}) == ({})", value.replace('X', "self"), value.replace('X', "oldSelf")),
        message: Some(message.into()),
        ..ValidationRule::default()
    };
    IMMUTABLE.map(|(value, message)| rule(value, message)).into()
}
