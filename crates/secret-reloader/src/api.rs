//! What users write and read: annotations and Event reasons, and the names of workloads and sources.

use std::fmt;

use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use operator_core::{Context, Key, text};

/// On a workload's own metadata, where writing it rolls nothing.
pub const OBSERVED: &str = "secret-reloader.deckhand/observed";
/// On the pod template. Its value never repeats.
pub const ROLLOUT: &str = "secret-reloader.deckhand/rollout";
/// On the Secret that holds a Job's manifest while the Job is replaced.
pub const PARKED_BY: &str = "secret-reloader.deckhand/parked-by";
/// A label on that Secret, with the Job's namespace.
pub const PARKED_FOR: &str = "secret-reloader.deckhand/parked-for";
/// On a suspended CronJob that exists to be run by reloads.
pub const RUN_WHILE_SUSPENDED: &str = "secret-reloader.deckhand/run-while-suspended";

/// More would only repeat the first few, at the price of a write each.
pub const PROBLEM_LIMIT: usize = 20;
/// What a short string costs beyond its text, with its share of the list or map that holds it.
pub const ITEM_BYTES: usize = 96;
/// Bytes of a user's text that a message quotes.
const QUOTE_LIMIT: usize = 100;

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
    pub const ADDRESS: [&str; 2] = [
        "secrets-webhook.security.bank-vaults.io/vault-addr",
        "vault.security.banzaicloud.io/vault-addr",
    ];
    pub const BAO_FROM_PATH: &str = "secrets-webhook.security.bank-vaults.io/bao-from-path";
}

/// Those of Reloader's annotations that no flag renames.
pub mod reloader {
    pub const EXCLUDE_SECRETS: &str = "secrets.exclude.reloader.stakater.com/reload";
    pub const EXCLUDE_CONFIG_MAPS: &str = "configmaps.exclude.reloader.stakater.com/reload";
    pub const ROLLOUT_STRATEGY: &str = "reloader.stakater.com/rollout-strategy";
    pub const LAST_RELOADED_FROM: &str = "reloader.stakater.com/last-reloaded-from";
    pub const META_INFO: &str = "reloader.stakater.com/meta-info";
    pub const CSI: [&str; 3] = [
        "secretproviderclasses.exclude.reloader.stakater.com/reload",
        "secretproviderclass.reloader.stakater.com/auto",
        "secretproviderclass.reloader.stakater.com/reload",
    ];
}

/// The reasons of Events.
pub mod reason {
    pub const RELOADED: &str = "Reloaded";
    pub const RELOAD_FAILED: &str = "ReloadFail";
    pub const RELOAD_SKIPPED: &str = "ReloadSkipped";
    pub const RELOAD_WAITING: &str = "ReloadWaiting";
    pub const JOB_REPLACED: &str = "JobReplaced";
    pub const ANNOTATION_IGNORED: &str = "AnnotationIgnored";
    pub const TOO_LARGE: &str = operator_core::limits::TOO_LARGE;
    pub const RECORD_RESET: &str = "RecordReset";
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

impl VaultPath {
    pub fn bytes(&self) -> usize {
        self.path.len() + self.namespace.as_ref().map_or(0, String::len)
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

    pub fn harmless(self) -> Self {
        Self { harmless: true, ..self }
    }
}

/// The first few distinct problems, however many a manifest has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Problems(Vec<Problem>);

impl Problems {
    pub fn push(&mut self, problem: Problem) {
        // A bound that cut the sources short matters more than any one of them.
        let room = if problem.reason == reason::TOO_LARGE { 0 } else { self.0.len() };
        if room < PROBLEM_LIMIT && !self.0.contains(&problem) {
            self.0.insert(room, problem);
            self.0.truncate(PROBLEM_LIMIT);
        }
    }

    pub fn add(&mut self, reason: &'static str, message: impl Into<String>) {
        self.push(Problem::new(reason, message));
    }
}

impl std::ops::Deref for Problems {
    type Target = [Problem];

    fn deref(&self) -> &[Problem] {
        &self.0
    }
}

/// The start of a user's text, for a message.
pub fn brief(given: &str) -> String {
    text::shorten(given, QUOTE_LIMIT)
}

/// A boolean as Go reads it.
pub fn boolean(text: &str) -> Option<bool> {
    match text.trim() {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

/// Anything unknown is false.
pub fn is_true(text: &str) -> bool {
    boolean(text) == Some(true)
}

/// Whether a Secret or ConfigMap can have this name. Kubernetes does not check the names in a volume.
pub fn is_name(name: &str) -> bool {
    let plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    name.len() <= 253
        && name.bytes().next().is_some_and(plain)
        && name.bytes().all(|byte| plain(byte) || matches!(byte, b'-' | b'.'))
}

/// The items of a list with commas, trimmed.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
