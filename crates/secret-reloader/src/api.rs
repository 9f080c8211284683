//! What users write and read: annotations and Event reasons, and the names of workloads and sources.

use std::fmt;

use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use operator_core::{Context, Key};

/// On a workload's own metadata, where writing it rolls nothing.
pub const OBSERVED: &str = "secret-reloader.deckhand/observed";
/// On the pod template. Its value never repeats.
pub const ROLLOUT: &str = "secret-reloader.deckhand/rollout";
/// On the Secret that holds a Job's manifest while the Job is replaced.
pub const PARKED_BY: &str = "secret-reloader.deckhand/parked-by";

/// bank-vaults' annotations, each in its current and then its old spelling.
pub mod bank_vaults {
    pub const OPT_IN: [&str; 2] = [
        "secrets-reloader.security.bank-vaults.io/reload-on-secret-change",
        "alpha.vault.security.banzaicloud.io/reload-on-secret-change",
    ];
    pub const COUNT: [&str; 2] = [
        "secrets-reloader.security.bank-vaults.io/secret-reload-count",
        "alpha.vault.security.banzaicloud.io/secret-reload-count",
    ];
    pub const FROM_PATH: [&str; 2] = [
        "secrets-webhook.security.bank-vaults.io/vault-from-path",
        "vault.security.banzaicloud.io/vault-env-from-path",
    ];
    pub const NAMESPACE: [&str; 2] = [
        "secrets-webhook.security.bank-vaults.io/vault-namespace",
        "vault.security.banzaicloud.io/vault-namespace",
    ];
}

/// Those of Reloader's annotations that no flag renames.
pub mod reloader {
    pub const EXCLUDE_SECRETS: &str = "secrets.exclude.reloader.stakater.com/reload";
    pub const EXCLUDE_CONFIG_MAPS: &str = "configmaps.exclude.reloader.stakater.com/reload";
    pub const ROLLOUT_STRATEGY: &str = "reloader.stakater.com/rollout-strategy";
    pub const LAST_RELOADED_FROM: &str = "reloader.stakater.com/last-reloaded-from";
    pub const CSI: [&str; 2] = [
        "secretproviderclass.reloader.stakater.com/auto",
        "secretproviderclass.reloader.stakater.com/reload",
    ];
}

/// The reasons of Events.
pub mod reason {
    pub const RELOADED: &str = "Reloaded";
    pub const RELOAD_FAILED: &str = "ReloadFail";
    pub const RELOAD_SKIPPED: &str = "ReloadSkipped";
    pub const INVALID: &str = "InvalidReference";
    pub const UNSUPPORTED: &str = "Unsupported";
    pub const MISSING: &str = "SourceMissing";
    pub const UNREADABLE: &str = "SourceUnreadable";
    pub const NOT_WATCHED: &str = "SourceNotWatched";
    pub const VAULT_UNAVAILABLE: &str = "VaultUnavailable";
    pub const UNDONE: &str = "RolloutUndone";
    pub const CONTESTED: &str = "RecordContested";
}

/// A kind of workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
    CronJob,
    Job,
    Rollout,
}

impl Kind {
    /// What kubectl takes for it: the singular, the plural, and any short name.
    pub fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::Deployment => &["deployment", "deployments", "deploy"],
            Self::StatefulSet => &["statefulset", "statefulsets", "sts"],
            Self::DaemonSet => &["daemonset", "daemonsets", "ds"],
            Self::CronJob => &["cronjob", "cronjobs", "cj"],
            Self::Job => &["job", "jobs"],
            Self::Rollout => &["rollout", "rollouts", "ro"],
        }
    }

    pub fn resource(self) -> ApiResource {
        let (group, version) = match self {
            Self::Deployment | Self::StatefulSet | Self::DaemonSet => ("apps", "v1"),
            Self::CronJob | Self::Job => ("batch", "v1"),
            Self::Rollout => ("argoproj.io", "v1alpha1"),
        };
        let kind = GroupVersionKind::gvk(group, version, &self.to_string());
        ApiResource::from_gvk_with_plural(&kind, self.spellings()[1])
    }

    pub fn api(self, cx: &Context, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(cx.client().clone(), namespace, &self.resource())
    }

    /// Whether reloading it runs a Job, which is never done unasked.
    pub fn is_batch(self) -> bool {
        matches!(self, Self::CronJob | Self::Job)
    }

    /// Whether its status tells when every pod runs the present template.
    pub fn reports_templates(self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet | Self::DaemonSet)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Names a workload of any kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub kind: Kind,
    pub key: Key,
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key)
    }
}

/// A kind of Kubernetes object that holds data for pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Store {
    Secret,
    ConfigMap,
}

impl Store {
    pub const ALL: [Self; 2] = [Self::Secret, Self::ConfigMap];

    pub fn lower_case(self) -> &'static str {
        match self {
            Self::Secret => "secret",
            Self::ConfigMap => "configmap",
        }
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A path in Vault's API, checked to be safe in a URL and a header.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VaultPath {
    /// The workload's own Vault namespace, if it names one.
    pub namespace: Option<String>,
    pub path: String,
    /// It is spelled for Vault Agent, which adds `data/` on a KV version 2 mount.
    pub agent: bool,
}

impl fmt::Display for VaultPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.path),
            None => f.write_str(&self.path),
        }
    }
}

/// Something to tell a workload's owner, once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub reason: &'static str,
    pub message: String,
    /// It deserves a mention, but nothing needs mending.
    pub harmless: bool,
}

impl Problem {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), harmless: false }
    }
}

/// A boolean as Go reads it, where anything unknown is false.
pub fn is_true(text: &str) -> bool {
    matches!(text, "1" | "t" | "T" | "true" | "TRUE" | "True")
}

/// The items of a list with commas, trimmed.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
