//! What the user wants of one Vault cluster, whichever custom resource said it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use operator_core::Failure;
use operator_core::backup::{self, Backup};
use operator_core::encryption::Recipients;
use operator_core::monitoring::Scrape;

use super::access::Exposure;
use super::import::Import;
use super::server::Split;
use super::storage::Backend;
use super::tls::Certificates;
pub use crate::api::configuration::Audit;
pub use crate::api::restore::RestoreFrom;
pub use crate::api::{
    AuditVolume, ExternalEtcd, Firewall, Flavor, ManagedEtcd, PodPolicy, ProbeTiming, Raft,
    RootToken, Seal, ServicePolicy, ServiceType, Unseal, Upgrade, WhenDeleted, set,
};
use crate::names::Names;

/// One Vault cluster, with defaults filled in and empty strings turned into `None`.
///
/// Even an invalid resource has a `Spec`, because its pods must still be unsealed and its certificate renewed.
/// What is wrong with it is in [`Spec::refusal`] and [`TlsSpec::generated`].
#[derive(Clone, Debug)]
pub struct Spec {
    pub names: Names,
    pub uid: Option<String>,
    pub generation: Option<i64>,
    pub is_deleting: bool,
    pub finalizers: Vec<String>,
    /// Why no StatefulSet or other object may be built from this spec.
    pub refusal: Option<Failure>,
    pub nodes: u32,
    pub flavor: Flavor,
    /// The image and its tag, if the user set them. `Release` has those that the pods get.
    pub base_image: Option<String>,
    pub tag: Option<String>,
    pub upgrade: Upgrade,
    pub pod: PodPolicy,
    /// The user's ConfigMap with more of `vault.hcl`.
    pub config_map: Option<String>,
    pub tls: TlsSpec,
    /// The kind of storage, if the user chose one.
    pub storage: Option<Backend>,
    pub raft: Raft,
    /// Whether the operator initialises and unseals Vault. If not, the user does.
    pub is_automatic: bool,
    /// The user's own settings for init and unseal, without defaults.
    pub unseal: Option<Unseal>,
    pub split: Split,
    pub root_token: Option<RootToken>,
    /// The seal that Vault is to unseal itself with.
    pub seal: Option<Seal>,
    /// The seal that Vault is to migrate from, to Shamir keys.
    pub disabled_seal: Option<Seal>,
    /// Whom the keys are encrypted to.
    pub escrow: Option<Recipients>,
    /// The audit devices, which OpenBao takes only from `vault.hcl`.
    pub audit: Vec<Audit>,
    /// Whether the resource has a `spec.configuration`, or had one whose items may still have to be pruned.
    pub is_configured: bool,
    pub snapshots: Option<Backup>,
    pub proof: Option<backup::Proof>,
    pub restore_from: Option<RestoreFrom>,
    /// `spec.importFrom`, or why it is refused. That matters only to a Vault with no data of its own.
    pub import: Option<Result<Import, Failure>>,
    pub audit_volume: Option<AuditVolume>,
    pub service: ServicePolicy,
    pub exposure: Exposure,
    /// Whether Vault serves its web UI, if the spec says.
    pub ui: Option<bool>,
    /// Whether a PodDisruptionBudget is wanted.
    pub has_budget: bool,
    /// The NetworkPolicy's settings, if it is enabled.
    pub network_policy: Option<Firewall>,
    /// The ServiceMonitor's settings, if it is enabled.
    pub monitor: Option<Scrape>,
    pub orders: Orders,
    pub reported: Reported,
}

impl Spec {
    /// Whether the user has told an import to take over from its source.
    pub fn wants_cutover(&self) -> bool {
        matches!(&self.import, Some(Ok(import)) if import.cutover)
    }

    /// The files that the declared audit devices write to.
    pub fn audit_files(&self) -> impl Iterator<Item = &str> {
        let options = self.audit.iter().filter_map(|device| device.options.as_ref());
        options
            .filter_map(|options| options.get("file_path").or(options.get("path")))
            .map(String::as_str)
    }
}

/// Where the server certificate and the clients' CA bundle come from.
#[derive(Clone, Debug)]
pub struct TlsSpec {
    pub server_secret: String,
    pub client_secret: String,
    /// Whether the user wrote the server Secret's name, even if it is the default one.
    pub names_server_secret: bool,
    /// Whether serving-cert is asked for the server Secret.
    pub is_from_serving_cert: bool,
    /// Whether the pods have a second listener for clients, without TLS.
    pub also_plain: bool,
    /// Whether the user wrote any settings for generated certificates.
    pub has_generated_settings: bool,
    /// The lifetimes and the extra names of generated certificates, or why they are refused.
    pub generated: Result<Certificates, Failure>,
}

/// The annotations with which a user tells the operator to do something. Each has several spellings, and so can have
/// several values.
#[derive(Clone, Debug)]
pub struct Orders {
    pub is_paused: bool,
    pub accept_data_loss: Vec<String>,
    pub recover_from: Vec<String>,
    pub on_keys: Vec<(KeyOrder, String)>,
    /// A text that changes whenever the user asks for a snapshot.
    pub snapshot: Option<String>,
    /// The same for a proof of the latest snapshot.
    pub prove: Option<String>,
    /// A message that names the annotations that look like commands to the operator but have no effect.
    pub ignored: Option<String>,
}

/// The orders that change Vault's keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyOrder {
    Rekey,
    MigrateSeal,
    RootToken,
}

impl KeyOrder {
    pub const ALL: [Self; 3] = [Self::Rekey, Self::MigrateSeal, Self::RootToken];

    /// The order's annotation on the resource. On ConfigMap `NAME-record`, the same annotation has the last value that fired.
    pub const fn annotation(self) -> &'static str {
        match self {
            Self::Rekey => "vault-operator.deckhand/rekey",
            Self::MigrateSeal => "vault-operator.deckhand/migrate-seal",
            Self::RootToken => "vault-operator.deckhand/root-token",
        }
    }

    /// The annotation's name without its prefix.
    pub const fn name(self) -> &'static str {
        self.annotation().split_at("vault-operator.deckhand/".len()).1
    }
}

/// What earlier reconciles wrote into the status, as far as decisions depend on it.
#[derive(Clone, Debug, Default)]
pub struct Reported {
    pub cluster_id: Option<String>,
    pub image: Option<String>,
    pub snapshots: Option<backup::Status>,
    pub proof: Option<backup::ProofStatus>,
    pub conditions: Vec<Condition>,
}

/// The failure for a spec that only the user can correct.
pub fn invalid(message: impl Into<String>) -> Failure {
    Failure::terminal("InvalidSpec", message)
}
