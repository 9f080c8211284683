//! `spec.pod` of a `VaultService`. The doc comments are the user's reference.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Affinity, Container, EnvFromSource, EnvVar, LocalObjectReference, PodSecurityContext,
    ResourceRequirements, Toleration, TopologySpreadConstraint, Volume, VolumeMount,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the pods, each as in a Pod.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodPolicy {
    /// Resources of the Vault container.
    pub resources: Option<ResourceRequirements>,
    /// Variables of the Vault container, such as a seal's credentials.
    pub env: Option<Vec<EnvVar>>,
    /// Sources of further variables.
    pub env_from: Option<Vec<EnvFromSource>>,
    /// Further volumes of any kind, for volumeMounts, sidecars and init containers.
    pub volumes: Option<Vec<Volume>>,
    /// Where the Vault container mounts them.
    pub volume_mounts: Option<Vec<VolumeMount>>,
    /// Further containers beside Vault. One with no securityContext gets Vault's. One that is not ready keeps its pod out of the Services.
    pub sidecars: Option<Vec<Container>>,
    /// Further init containers, which run after the operator's. One with no securityContext gets Vault's.
    pub init_containers: Option<Vec<Container>>,
    /// Programs to put into /vault/plugins, which becomes Vault's plugin_directory. With an empty list, an init container of yours can fill the volume vault-plugins.
    #[schemars(length(max = 32))]
    pub plugins: Option<Vec<PluginImage>>,
    /// The probe that waits for Vault to listen. By default it tries each second for 30 minutes.
    pub startup_probe: Option<ProbeTiming>,
    /// The probe that restarts a Vault that gives no answer. By default 6 tries must fail, 10 seconds apart.
    pub liveness_probe: Option<ProbeTiming>,
    /// The probe that takes a pod out of the Services. By default 2 tries must fail, 2 seconds apart.
    pub readiness_probe: Option<ProbeTiming>,
    /// How long a pod may take to end. Default 30.
    #[schemars(range(min = 5, max = 86400))]
    pub termination_grace_period_seconds: Option<i64>,
    /// Further labels.
    pub labels: Option<BTreeMap<String, String>>,
    /// Further annotations.
    pub annotations: Option<BTreeMap<String, String>>,
    /// Labels that a node must have.
    pub node_selector: Option<BTreeMap<String, String>>,
    /// Taints that the pods tolerate.
    pub tolerations: Option<Vec<Toleration>>,
    /// Further rules for scheduling. The pods spread over hosts and zones without any.
    pub affinity: Option<Affinity>,
    /// Replaces the default spread over hosts and zones.
    pub topology_spread_constraints: Option<Vec<TopologySpreadConstraint>>,
    /// Replaces the default, which is user 100, group 1000 and what the restricted level asks.
    pub security_context: Option<PodSecurityContext>,
    /// The pods' PriorityClass.
    pub priority_class_name: Option<String>,
    /// The pods' ServiceAccount.
    pub service_account_name: Option<String>,
    /// With this map, even an empty one, the operator makes the pods' ServiceAccount and gives it these annotations. Its name is serviceAccountName, or else NAME.
    pub service_account_annotations: Option<BTreeMap<String, String>>,
    /// Secrets for pulling the image.
    pub image_pull_secrets: Option<Vec<LocalObjectReference>>,
}

/// A plugin's program, copied out of an image when a pod starts.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct PluginImage {
    /// The file's name in /vault/plugins, which is the plugin's command.
    #[schemars(regex(pattern = r"^[A-Za-z0-9][-_.+A-Za-z0-9]{0,127}$"))]
    pub name: String,
    /// The image. It needs no shell.
    #[schemars(length(min = 1, max = 1024))]
    pub image: String,
    /// The program's path in the image.
    #[schemars(length(max = 1024), regex(pattern = r"^/"))]
    pub path: String,
}

/// When and how often a probe runs. What it tests is fixed.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProbeTiming {
    /// The wait before the first try.
    #[schemars(range(min = 0))]
    pub initial_delay_seconds: Option<i32>,
    /// The time between tries.
    #[schemars(range(min = 1))]
    pub period_seconds: Option<i32>,
    /// How long a try may take. Default 5.
    #[schemars(range(min = 1, max = 60))]
    pub timeout_seconds: Option<i32>,
    /// How many tries in a row must fail.
    #[schemars(range(min = 1))]
    pub failure_threshold: Option<i32>,
}

/// The fields of a `VaultService` whose type is Kubernetes' own.
pub const EMBEDDED: &[&str] = &[
    "affinity",
    "clients",
    "env",
    "envFrom",
    "imagePullSecrets",
    "initContainers",
    "metrics",
    "resources",
    "securityContext",
    "sidecars",
    "tolerations",
    "topologySpreadConstraints",
    "volumeMounts",
    "volumes",
];
