//! The `VaultService` resource. The doc comments are the user's reference.
//!
//! As with coreos/vault-operator, no field is required, and `""`, `0` and `null` all mean "unset".

#![allow(clippy::duplicated_attributes, reason = "the lint takes columns of one type for repeats")]

pub mod configuration;
pub mod import;
mod network;
mod pod;
pub mod restore;
mod status;
mod storage;

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps, ValidationRule,
};
use kube::{CustomResource, CustomResourceExt, KubeSchema};
pub use network::{
    Budget, CaBundle, Firewall, IngressPolicy, Monitoring, Route, RouteKind, ServicePolicy,
    ServiceType,
};
use operator_core::backup::ProvenBackup;
use operator_core::crds;
pub use operator_core::pki::GeneratedTls;
pub use pod::{PodPolicy, ProbeTiming};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use status::{RaftStatus, Status, TlsStatus, VaultStatus};
pub use storage::{AuditVolume, ExternalEtcd, ManagedEtcd, Raft, Storage, WhenDeleted};

use self::configuration::Configuration;

/// A Vault cluster.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, Deserialize, Serialize)]
#[kube(
    group = "vault.security.coreos.com",
    version = "v1alpha1",
    kind = "VaultService",
    doc = "A Vault cluster",
    namespaced,
    shortname = "vault",
    status = "Status",
    scale(
        spec_replicas_path = ".spec.nodes",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(name = "Pods", type_ = "integer", json_path = ".status.replicas"),
    printcolumn(name = "Active", type_ = "string", json_path = ".status.vaultStatus.active"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "Image", type_ = "string", json_path = ".status.image"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct VaultServiceSpec {
    /// The number of Vault pods. Default 1. It takes 3 to survive the loss of one.
    #[schemars(range(min = 0, max = 15))]
    pub nodes: Option<i32>,
    /// The image without its tag. Default hashicorp/vault, or openbao/openbao for that flavor.
    #[serde(alias = "baseimage")]
    pub base_image: Option<String>,
    /// The image's tag, 1.19 or later. Unset, a new Vault gets the operator's default and keeps it.
    pub version: Option<String>,
    /// Vault or OpenBao. By default it is OpenBao if baseImage has that word in it. It cannot be changed.
    pub flavor: Option<Flavor>,
    /// Settings of the pods. A change replaces them one by one.
    pub pod: Option<PodPolicy>,
    /// A ConfigMap whose key vault.hcl holds further configuration. A change replaces the pods one by one.
    #[schemars(regex(pattern = r"^[-.a-z0-9]{0,248}$"))]
    #[serde(alias = "configmapName", alias = "configmapname")]
    pub config_map_name: Option<String>,
    /// The certificates that the pods serve. By default they are generated and renewed.
    #[serde(rename = "TLS", alias = "tls")]
    pub tls: Option<TlsPolicy>,
    /// Where Vault keeps its data.
    pub storage: Option<Storage>,
    /// With this block, even an empty one, the operator initialises and unseals Vault and keeps its keys in a Secret.
    pub unseal: Option<Unseal>,
    /// Audit devices, policies, auth methods and secret engines to keep in place.
    pub configuration: Option<Configuration>,
    /// Snapshots of Raft storage. The annotation vault-operator.deckhand/snapshot asks for one whenever it changes.
    pub snapshots: Option<ProvenBackup>,
    /// The snapshot that a new Vault starts from. It has no effect once Vault has been initialised.
    pub restore_from: Option<restore::RestoreFrom>,
    /// The Vault whose data a new one takes over. It has no effect on a Vault that has data of its own.
    pub import_from: Option<import::ImportFrom>,
    /// What a change of version may do.
    pub upgrade: Option<Upgrade>,
    /// Settings of Service NAME.
    pub service: Option<ServicePolicy>,
    /// An Ingress NAME that leads to the active pod.
    pub ingress: Option<IngressPolicy>,
    /// A Gateway API route NAME that leads to the active pod.
    pub route: Option<Route>,
    /// Whether Vault serves its web UI at /ui. A change replaces the pods one by one.
    pub ui: Option<bool>,
    /// Copies of the CA bundle for clients in other namespaces.
    pub ca_bundle: Option<CaBundle>,
    /// Whether evictions are held to one pod at a time.
    pub pod_disruption_budget: Option<Budget>,
    /// Who may reach the pods.
    pub network_policy: Option<Firewall>,
    /// How Prometheus finds Vault's metrics.
    pub monitoring: Option<Monitoring>,
    /// If true, the operator reports status but changes nothing and unseals nothing.
    pub paused: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema, strum::Display)]
pub enum Flavor {
    Vault,
    OpenBao,
}

/// What a change of version may do.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Upgrade {
    /// Whether a new image, a rekey and a seal migration wait for a snapshot. Default true with spec.snapshots.
    pub snapshot_before: Option<bool>,
    /// Lets a lower minor version open data that a higher one has led. Vault does not promise that it can.
    pub allow_downgrade: Option<bool>,
}

/// Where certificates come from.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct TlsPolicy {
    /// Certificates of your own. The operator never writes to these Secrets.
    #[serde(rename = "static")]
    pub supplied: Option<StaticTls>,
    /// If true, serving-cert issues the certificate, into the Secret NAME-serving-cert.
    #[serde(rename = "servingCert")]
    pub serving_cert: Option<bool>,
    /// Settings of generated certificates.
    pub generated: Option<GeneratedTls>,
    /// Has the pods also serve plain HTTP on port 8210, for a Service of yours, while clients move to TLS. A change replaces the pods one by one.
    #[serde(rename = "alsoPlainHTTP")]
    pub also_plain_http: Option<bool>,
}

/// Secrets with certificates of your own.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StaticTls {
    /// Holds server.crt and server.key, or tls.crt and tls.key. The certificate must cover NAME.NAMESPACE.svc.
    #[schemars(regex(pattern = r"^[-.a-z0-9]{0,253}$"))]
    pub server_secret: Option<String>,
    /// Holds the CA as vault-client-ca.crt or ca.crt. Leave it out if serverSecret has ca.crt, as cert-manager's does.
    #[schemars(regex(pattern = r"^[-.a-z0-9]{0,253}$"))]
    pub client_secret: Option<String>,
}

/// How Vault is initialised and unsealed.
#[derive(KubeSchema, Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new("!has(self.threshold) || self.threshold <= (has(self.shares) ? self.shares : 5)")
        .message("threshold must not exceed shares"),
    validation = Rule::new("!has(self.threshold) || self.threshold > 1 || has(self.shares) && self.shares == 1")
        .message("threshold must be at least 2 when there are several shares")
)]
pub struct Unseal {
    /// Auto, the default, or Manual, which leaves init and unseal to you.
    pub mode: Option<Mode>,
    /// The Secret with the keys. Default NAME-unseal-keys. Whoever can read it owns the Vault.
    #[schemars(regex(pattern = r"^[-.a-z0-9]{0,253}$"))]
    pub keys_secret: Option<String>,
    /// The number of unseal or recovery keys. Default 5. It applies at init, and at the order rekey.
    #[schemars(range(min = 1, max = 255))]
    pub shares: Option<i32>,
    /// How many of them it takes. Default 3, or all if there are fewer. It applies at init, and at the order rekey.
    #[schemars(range(min = 1, max = 255))]
    pub threshold: Option<i32>,
    /// Unset, a root token from init or from the order root-token is revoked after 24 hours. Keep leaves it, and Revoke ends any but an ordered one once the operator's own login works.
    pub root_token: Option<RootToken>,
    /// A seal with which Vault unseals itself. Adding or disabling it after init takes the order migrate-seal.
    pub seal: Option<Seal>,
    /// Stores the root token and recovery keys only encrypted, and puts the encrypted keys beside each snapshot.
    pub escrow: Option<Escrow>,
}

/// Who can decrypt Vault's keys.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Escrow {
    /// Public keys as age-keygen prints them, at most 16. The private key of any one of them decrypts.
    #[schemars(length(min = 1, max = 16))]
    pub recipients: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Mode {
    Auto,
    Manual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum RootToken {
    Keep,
    Revoke,
}

/// A seal stanza of Vault's configuration.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Seal {
    /// Such as transit or awskms.
    #[serde(rename = "type")]
    #[schemars(regex(pattern = r"^[a-z][a-z0-9]{0,31}$"))]
    pub type_: String,
    /// The stanza's settings. Credentials belong in pod.env.
    pub config: Option<BTreeMap<String, String>>,
    /// If true, Vault is to use Shamir keys, and needs this seal only to migrate from it.
    pub disabled: Option<bool>,
}

/// The CRD. Even `spec` may be left out of a VaultService, as it could with coreos/vault-operator.
pub fn crd() -> CustomResourceDefinition {
    let rule = "start with a letter and have at most 52 letters, digits and dashes";
    let mut crd = crds::finish(VaultService::crd(), "^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$", rule);
    for root in crds::schemas(&mut crd) {
        root.required = None;
        crds::drop_embedded_descriptions(root, pod::EMBEDDED);
        if let Some(spec) = root.properties.as_mut().and_then(|fields| fields.get_mut("spec")) {
            spec.default = Some(JSON(serde_json::json!({})));
            add_spellings(spec);
        }
    }
    crd
}

/// coreos/vault-operator ignored the case of field names. The API server does not, and drops a field that the
/// schema lacks. So the spellings that old manifests are likely to have are added here, and each is a serde `alias`.
fn add_spellings(spec: &mut JSONSchemaProps) {
    let fields = spec.properties.get_or_insert_default();
    for names in [
        &["TLS", "tls"][..],
        &["baseImage", "baseimage"],
        &["configMapName", "configmapName", "configmapname"],
    ] {
        let description = Some(format!("Another spelling of {}.", names[0]));
        let schema = JSONSchemaProps { description, ..fields[names[0]].clone() };
        fields.extend(names[1..].iter().map(|name| ((*name).to_owned(), schema.clone())));
        let count = Vec::from_iter(names.iter().map(|name| format!("(has(self.{name}) ? 1 : 0)")));
        spec.x_kubernetes_validations.get_or_insert_default().push(ValidationRule {
            rule: format!("{} <= 1", count.join(" + ")),
            message: Some(format!("set only one of {}", names.join(", "))),
            ..ValidationRule::default()
        });
    }
}

/// A text field, unless it is absent or empty.
pub fn set(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

impl Flavor {
    /// The name of the program in its image.
    pub fn program(self) -> &'static str {
        match self {
            Self::Vault => "vault",
            Self::OpenBao => "bao",
        }
    }
}
