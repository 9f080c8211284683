//! Sorts the user's `vault.hcl` into what is passed on, what is merged with ours, and what is replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use operator_core::text;

use super::syntax::{self, Item, Value};
use super::{json, listener, storage};
use crate::api::{VaultService, set};
use crate::names::VOLUME_DIR;

const SIZE_LIMIT: usize = 64 << 10;
const MOST_ITEMS: usize = 1000;
/// Where Vault's registration with Kubernetes finds its pod.
pub const POD_VARIABLES: [(&str, &str); 2] =
    [("VAULT_K8S_NAMESPACE", "metadata.namespace"), ("VAULT_K8S_POD_NAME", "metadata.name")];

/// The names of settings that are not in force as written, by cause. Values stay out: one may be a credential.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Replaced(BTreeMap<&'static str, BTreeSet<String>>);

impl Replaced {
    pub fn add(&mut self, setting: &str, cause: &'static str) {
        self.0.entry(cause).or_default().insert(text::shorten(setting, 80));
    }

    /// A sentence for the status, unless there are none.
    pub fn message(&self) -> Option<String> {
        let groups = self.0.iter().map(|(cause, settings)| {
            let settings = Vec::from_iter(settings.iter().map(String::as_str)).join(", ");
            format!("{} ({cause})", text::shorten(&settings, 300))
        });
        let groups = Vec::from_iter(groups).join("; ");
        (!groups.is_empty())
            .then(|| format!("In vault.hcl these are replaced or left out: {groups}"))
    }
}

#[derive(Default)]
pub struct UserConfig {
    /// What is passed on as it was written, with its comments.
    pub kept: String,
    /// The names of those settings.
    pub names: BTreeSet<String>,
    /// The lines for the listener.
    pub listener: String,
    pub telemetry: BTreeMap<String, String>,
    pub raft: BTreeMap<String, String>,
    /// The type of the seal that is not disabled.
    pub seal: Option<String>,
    /// Whether Vault labels its own pod, and so needs [`POD_VARIABLES`].
    pub labels_pod: bool,
    pub replaced: Replaced,
}

impl UserConfig {
    /// An error completes the sentence "vault.hcl ...".
    pub fn read(vault: &VaultService, source: &str, is_raft: bool) -> Result<Self, String> {
        if source.len() > SIZE_LIMIT {
            return Err("is larger than 64 KiB".into());
        }
        let mut source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n") + "\n";
        if syntax::is_json(&source) {
            source = json::to_hcl(&source)?;
        }
        let (items, last_comments) = syntax::parse(&source)?;
        if items.len() > MOST_ITEMS {
            return Err(format!("has more than {MOST_ITEMS} settings and blocks"));
        }
        let (mut config, mut listeners, mut stores) = (Self::default(), Vec::new(), Vec::new());
        for item in &items {
            match item.name().as_str() {
                "listener" => listeners.push(item),
                "storage" | "backend" | "ha_storage" | "ha_backend" => stores.push(item),
                "telemetry" => config.merge_telemetry(item)?,
                "disable_mlock" if item.is_true() => {}
                name => match cause_to_replace(vault, item, is_raft) {
                    Some(cause) => config.replaced.add(name, cause),
                    None => config.keep(item),
                },
            }
        }
        config.kept += last_comments;
        let is_enterprise = set(&vault.spec.version).is_some_and(|tag| tag.contains("ent"))
            || set(&vault.spec.base_image).is_some_and(|image| image.contains("enterprise"));
        config.listener = listener::settings(&listeners, is_enterprise, &mut config.replaced)?;
        config.raft = storage::tuning(vault, &stores, is_raft, &mut config.replaced);
        Ok(config)
    }

    fn merge_telemetry(&mut self, block: &Item) -> Result<(), String> {
        let Value::Object(settings) = &block.value else {
            return Err("must write telemetry as a block".into());
        };
        self.telemetry.extend(settings.iter().map(|item| (item.name(), item.written.to_owned())));
        Ok(())
    }

    fn keep(&mut self, item: &Item) {
        let name = item.name();
        let is_seal = ["seal", "kms", "hsm"].contains(&name.as_str());
        if is_seal && self.seal.is_none() && !item.get("disabled").is_some_and(Item::is_true) {
            self.seal = item.label();
        }
        if registers_with_kubernetes(item) {
            self.labels_pod = true;
            for setting in ["namespace", "pod_name"].into_iter().filter_map(|name| item.get(name)) {
                self.replaced.add(&format!("{name}.{}", setting.name()), "each pod labels itself");
            }
        }
        self.names.insert(name);
        self.kept += item.lines;
        if !item.lines.ends_with('\n') {
            self.kept.push('\n');
        }
    }
}

/// Why a setting outside the listeners and the storage cannot hold in our pods.
fn cause_to_replace(vault: &VaultService, item: &Item, is_raft: bool) -> Option<&'static str> {
    const READ_ONLY: &str = "only /tmp and /vault/data can be written";
    let is_read_only = |file: &Item| !is_writable(vault, &file.text());
    Some(match item.name().as_str() {
        "api_addr" | "cluster_addr" => "each pod has its own address",
        "disable_mlock" => "the pods cannot lock memory, so keep swap off on the nodes",
        "disable_clustering" if is_raft && item.is_true() => "Raft needs clustering",
        "pid_file" | "log_file" if is_read_only(item) => READ_ONLY,
        "observations" if item.get("ledger_path").is_some_and(is_read_only) => READ_ONLY,
        _ if registers_with_kubernetes(item) && !may_label_pods(vault, item) => {
            "it needs a spec.pod.serviceAccountName that may get and patch pods. \
             The Services for the active pod and the standbys work without it"
        }
        _ => return None,
    })
}

fn registers_with_kubernetes(item: &Item) -> bool {
    item.name() == "service_registration" && item.label().as_deref() == Some("kubernetes")
}

/// Whether the user has prepared the pods for it. With no rights Vault would only log refusals for ever.
fn may_label_pods(vault: &VaultService, registration: &Item) -> bool {
    let is_named = |name: &str| POD_VARIABLES.iter().any(|(own, _)| *own == name);
    registration.get("pod_name").is_some()
        || vault.spec.pod.as_ref().is_some_and(|pod| {
            set(&pod.service_account_name).is_some()
                || pod.env.iter().flatten().any(|variable| is_named(&variable.name))
        })
}

/// The root file system is read-only, and Vault ends if it cannot write such a file.
fn is_writable(vault: &VaultService, file: &str) -> bool {
    let mounts = vault.spec.pod.iter().flat_map(|pod| pod.volume_mounts.iter().flatten());
    let mut folders =
        mounts.map(|mount| mount.mount_path.as_str()).chain(["/tmp", "/dev", VOLUME_DIR]);
    let path = Path::new(file);
    file.is_empty()
        || !path.components().any(|part| part == Component::ParentDir)
            && folders.any(|folder| path.starts_with(folder))
}
