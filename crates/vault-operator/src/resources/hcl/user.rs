//! Sorts the user's `vault.hcl` into what is passed on, what is merged with ours, and what is replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use super::replaced::Replaced;
use super::syntax::{self, Item, Value};
use super::{json, listener, storage};
use crate::model::{Spec, set};
use crate::names::{PLUGIN_DIR, VOLUME_DIR};

const SIZE_LIMIT: usize = 64 << 10;
const ITEM_LIMIT: usize = 1000;
/// The variables from which Vault's `service_registration "kubernetes"` learns which pod to label,
/// each with the pod field that fills it.
pub const POD_VARIABLES: [(&str, &str); 2] =
    [("VAULT_K8S_NAMESPACE", "metadata.namespace"), ("VAULT_K8S_POD_NAME", "metadata.name")];

#[derive(Default)]
pub struct UserConfig {
    /// The settings that are passed on unchanged, with their comments.
    pub kept: String,
    /// The names of the settings in `kept`.
    pub names: BTreeSet<String>,
    /// The user's lines for the listener that serves clients.
    pub listener: String,
    pub telemetry: BTreeMap<String, String>,
    pub raft: BTreeMap<String, String>,
    /// The type of the seal that is not disabled.
    pub seal: Option<String>,
    pub disabled_seal: Option<String>,
    /// Whether Vault's `service_registration` labels its own pod, for which Vault needs
    /// [`POD_VARIABLES`].
    pub labels_pod: bool,
    pub replaced: Replaced,
}

impl UserConfig {
    /// Parses and sorts the user's file. An error is a phrase that completes the sentence
    /// "vault.hcl ...".
    pub fn read(spec: &Spec, source: &str, is_raft: bool) -> Result<Self, String> {
        if source.len() > SIZE_LIMIT {
            return Err("is larger than 64 KiB".into());
        }
        let mut source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n") + "\n";
        if syntax::is_json(&source) {
            source = json::to_hcl(&source)?;
        }
        let (items, last_comments) = syntax::parse(&source)?;
        if items.len() > ITEM_LIMIT {
            return Err(format!("has more than {ITEM_LIMIT} settings and blocks"));
        }
        let mut config = Self::default();
        let mut listeners = Vec::new();
        let mut stores = Vec::new();
        for item in &items {
            match item.name().as_str() {
                "listener" => listeners.push(item),
                "storage" | "backend" | "ha_storage" | "ha_backend" => stores.push(item),
                "telemetry" => config.merge_telemetry(item)?,
                "disable_mlock" if item.is_true() => {}
                "ui" if spec.ui == Some(item.is_true()) => {}
                "plugin_directory" if spec.pod.plugins.is_some() => {
                    if Path::new(&item.text()) != Path::new(PLUGIN_DIR) {
                        return Err(format!(
                            "has a plugin_directory other than the {PLUGIN_DIR} of spec.pod.plugins. Remove one"
                        ));
                    }
                }
                name => match cause_to_replace(spec, item, is_raft) {
                    Some(cause) => config.replaced.add(name, cause),
                    None => config.pass_on(item),
                },
            }
        }
        config.kept += last_comments;
        let is_enterprise = spec.tag.as_ref().is_some_and(|tag| tag.contains("ent"))
            || spec.base_image.as_ref().is_some_and(|image| image.contains("enterprise"));
        config.listener = listener::settings(&listeners, is_enterprise, &mut config.replaced)?;
        config.raft = storage::tuning(spec, &stores, is_raft, &mut config.replaced);
        Ok(config)
    }

    fn merge_telemetry(&mut self, block: &Item) -> Result<(), String> {
        let Value::Object(settings) = &block.value else {
            return Err("must write telemetry as a block".into());
        };
        self.telemetry.extend(settings.iter().map(|item| (item.name(), item.written.to_owned())));
        Ok(())
    }

    fn pass_on(&mut self, item: &Item) {
        let name = item.name();
        let is_seal = ["seal", "kms", "hsm"].contains(&name.as_str());
        if is_seal && item.get("disabled").is_some_and(Item::is_true) {
            self.disabled_seal = item.label();
        } else if is_seal && self.seal.is_none() {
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

/// Why a top-level setting cannot work in the operator's pods, if it cannot.
fn cause_to_replace(spec: &Spec, item: &Item, is_raft: bool) -> Option<&'static str> {
    const READ_ONLY: &str = "only /tmp and /vault/data can be written";
    let is_read_only = |file: &Item| !is_writable(spec, &file.text());
    Some(match item.name().as_str() {
        "api_addr" | "cluster_addr" => "each pod has its own address",
        "disable_mlock" => "the pods cannot lock memory, so keep swap off on the nodes",
        "ui" if spec.ui.is_some() => "spec.ui says otherwise",
        "disable_clustering" if is_raft && item.is_true() => "Raft needs clustering",
        "pid_file" | "log_file" if is_read_only(item) => READ_ONLY,
        "observations" if item.get("ledger_path").is_some_and(is_read_only) => READ_ONLY,
        _ if registers_with_kubernetes(item) && !may_label_pods(spec, item) => {
            "it needs a spec.pod.serviceAccountName that may get and patch pods. \
             The Services for the active pod and the standbys work without it"
        }
        _ => return None,
    })
}

fn registers_with_kubernetes(item: &Item) -> bool {
    item.name() == "service_registration" && item.label().as_deref() == Some("kubernetes")
}

/// Whether the user has set the pods up for `service_registration`. Without the RBAC rights to
/// patch its pod, Vault would only fill its log with errors.
fn may_label_pods(spec: &Spec, registration: &Item) -> bool {
    let is_named = |name: &str| POD_VARIABLES.iter().any(|(own, _)| *own == name);
    // The ServiceAccount that the operator names and makes itself has no rights.
    let is_made_bare =
        |name| name == spec.names.name && spec.pod.service_account_annotations.is_some();
    registration.get("pod_name").is_some()
        || set(&spec.pod.service_account_name).is_some_and(|name| !is_made_bare(name))
        || spec.pod.env.iter().flatten().any(|variable| is_named(&variable.name))
}

/// Whether Vault can write `file`. The root file system is read-only, and Vault exits if it cannot
/// write its PID file or log file.
fn is_writable(spec: &Spec, file: &str) -> bool {
    let mounts = spec.pod.volume_mounts.iter().flatten();
    let audit = spec.audit_volume.as_ref().map(|audit| audit.path());
    let mut folders = mounts
        .map(|mount| mount.mount_path.as_str())
        .chain(audit)
        .chain(["/tmp", "/dev", VOLUME_DIR]);
    let path = Path::new(file);
    file.is_empty()
        || !path.components().any(|part| part == Component::ParentDir)
            && folders.any(|folder| path.starts_with(folder))
}
