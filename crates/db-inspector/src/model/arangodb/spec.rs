//! The validated settings of an ArangoDB deployment, and the names and ports that follow from them.

use std::time::Duration;

use operator_core::backup::{Backup, Restore};
use operator_core::pods::OwnImage;
use operator_core::text;
use serde_json::{Value, json};

use super::role::{self, Role};
use crate::names::Labels;
use crate::names::arangodb::{EXPORTER_PORT, headless_service};

pub use crate::api::arangodb::fields::{
    ExternalAccess, Metrics, Placement, ProbeTiming, Server, ServerGroup,
};

pub type Spec = crate::model::Spec<Config>;

pub struct Config {
    /// The kinds of server that the deployment has, in the order in which they are upgraded.
    pub roles: &'static [Role],
    /// The user's settings for each role, in the order of [`Role::ALL`].
    pub groups: [ServerGroup; 4],
    /// Where the Pod runs that tests a new image, if the user has chosen that.
    pub probe_placement: Option<Placement>,
    pub image_pull_policy: Option<String>,
    pub image_pull_secrets: Option<Vec<String>>,
    pub labels: Option<Labels>,
    pub annotations: Option<Labels>,
    pub external_access: ExternalAccess,
    pub metrics: Metrics,
    pub backup: Option<Backup>,
    pub restore: Option<Restore>,
    /// Further names and addresses for the servers' certificates.
    pub alt_names: Vec<String>,
    /// Whether the cluster's own supervision is to be switched off.
    pub maintenance: bool,
    pub allow_unsafe_upgrade: bool,
    pub disable_ipv6: bool,
    pub production: bool,
    /// This and the next five fields name Secrets. Each is `None` if the feature that needs the Secret is off.
    pub jwt_secret: Option<String>,
    pub ca_secret: Option<String>,
    pub encryption_secret: Option<String>,
    /// The Secret with root's password. Read it through `bootstrap::root_secret`, because an older database does not
    /// get the default Secret.
    pub root_secret: Option<String>,
    pub license_secret: Option<String>,
    pub exporter_secret: Option<String>,
    /// Whether the spec itself has an entry for root's password, as opposed to getting the default.
    pub names_root_secret: bool,
    pub certificate_life: Duration,
    pub member_failure_timeout: Duration,
    /// What follows `.svc` in a member's name, with its dot.
    pub domain: String,
    pub cluster_domain: String,
    pub own_image: OwnImage,
}

impl Config {
    pub fn group(&self, role: Role) -> &ServerGroup {
        &self.groups[role as usize]
    }

    /// Whether the spec asks for the external Service, by setting any field of `externalAccess`.
    pub fn asks_for_external_access(&self) -> bool {
        let given = text::without_nulls(json!(self.external_access));
        let is_set = |value: &Value| ![json!(""), json!(0), json!([])].contains(value);
        given.as_object().is_some_and(|fields| fields.values().any(is_set))
    }

    /// The role whose servers hold the data. Pods that are no members are placed like those servers.
    pub fn data_role(&self) -> Role {
        if self.roles == [Role::Single] { Role::Single } else { Role::DbServer }
    }

    pub fn has_metrics(&self) -> bool {
        self.metrics.enabled == Some(true)
    }
}

pub fn option_name(argument: &str) -> Option<&str> {
    argument.trim().strip_prefix("--")?.split(['=', ' ']).next()
}

/// Merges maps of labels or annotations. A later map wins over an earlier one.
pub fn merged<const N: usize>(maps: [&Option<Labels>; N]) -> Labels {
    maps.into_iter().flatten().flat_map(Labels::clone).collect()
}

pub fn non_empty(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

impl Spec {
    pub fn host(&self, member: &str) -> String {
        let key = &self.key;
        let domain = &self.config.domain;
        format!(
            "{}.{}.{}.svc{domain}",
            role::hostname(key, member),
            headless_service(key),
            key.namespace
        )
    }

    pub fn exporter_port(&self) -> u16 {
        self.config.metrics.port.unwrap_or(EXPORTER_PORT)
    }

    pub fn exporter_has_tls(&self) -> bool {
        self.config.ca_secret.is_some() && self.config.metrics.tls != Some(false)
    }
}
