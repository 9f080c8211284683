//! Renders the `vault.hcl` that the pods read: the user's own settings, followed by the operator's
//! listeners, storage, telemetry and seal.
//!
//! The pods' revision is a checksum over [`Config::revised`]. If a release of the operator changed
//! that text, upgrading the operator would replace every Vault pod.

pub mod json;
mod listener;
mod lookup;
mod replaced;
mod storage;
pub mod syntax;
#[cfg(test)]
mod tests;
mod user;

use std::collections::BTreeMap;

pub use lookup::{audit_device, block_of, setting};
use operator_core::Failure;
use syntax::{block, quoted};
pub use user::POD_VARIABLES;
use user::UserConfig;

use crate::model::{ExternalEtcd, Flavor, Seal, Spec, invalid};
use crate::names::{PLUGIN_DIR, SHAMIR};

/// The seal settings that hold a credential or a key, and so must not go into a ConfigMap.
const CREDENTIALS: [&str; 9] = [
    "token",
    "secret_key",
    "session_token",
    "client_secret",
    "access_secret",
    "pin",
    "key",
    "current_key",
    "previous_key",
];
/// An OpenBao setting that the operator turns on. The main Service includes the standbys, which
/// would otherwise answer reads from data that may be out of date.
const NO_STALE_READS: &str = "disable_standby_reads";
/// The fixed text that stands for the sidecar's listener in [`Config::revised`].
const METRICS_IN_REVISION: &str = "  telemetry {\n    unauthenticated_metrics_access = true\n  }\n";

/// A rendered `vault.hcl`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub text: String,
    /// The text that goes into the pods' revision checksum. It leaves out the sidecar's listener,
    /// so that a release of the operator can change that listener without restarting a Vault that
    /// has a single pod or is unsealed by hand.
    pub revised: String,
    /// The type of the seal, such as `shamir` or `transit`.
    pub seal: String,
    /// The type of the seal that is configured only to migrate from it.
    pub disabled_seal: Option<String>,
    /// Whether Vault's `service_registration` labels its own pod, for which Vault needs
    /// [`POD_VARIABLES`].
    pub labels_pod: bool,
}

/// Merges the user's `vault.hcl` with the operator's settings. The storage is Raft unless `etcd` is
/// given.
pub fn render(spec: &Spec, user: &str, etcd: Option<&ExternalEtcd>) -> Result<Config, Failure> {
    let refuse = |cause: &str| {
        let map = spec.config_map.as_deref().unwrap_or_default();
        let message = format!("spec.configMapName: vault.hcl in ConfigMap {map} {cause}");
        Failure::terminal("InvalidConfig", message)
    };
    let user = UserConfig::read(spec, user, etcd.is_none()).map_err(|cause| refuse(&cause))?;

    let mut telemetry: BTreeMap<_, _> =
        [("disable_hostname", "true"), ("prometheus_retention_time", "\"24h\"")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into();
    telemetry.extend(user.telemetry);
    let telemetry = block("telemetry", &telemetry);

    let (seal, stanza) = match (user.seal, spec.seal.as_ref().or(spec.disabled_seal.as_ref())) {
        (Some(_), Some(_)) => return Err(refuse("has a seal, and so has spec.unseal. Remove one")),
        (Some(theirs), None) => (theirs, String::new()),
        (None, Some(seal)) if spec.seal.is_none() => (SHAMIR.to_owned(), seal_stanza(seal, true)?),
        (None, Some(seal)) => (seal.type_.clone(), seal_stanza(seal, false)?),
        (None, None) => (SHAMIR.to_owned(), String::new()),
    };
    let storage = etcd.map_or_else(|| storage::raft(spec, &user.raft), storage::etcd);
    let openbao = match spec.flavor {
        Flavor::Vault => String::new(),
        Flavor::OpenBao if user.names.contains(NO_STALE_READS) => audit_stanzas(spec)?,
        Flavor::OpenBao => format!("{NO_STALE_READS} = true\n\n{}", audit_stanzas(spec)?),
    };
    let plain = spec.tls.also_plain.then(|| listener::without_tls(&user.listener));
    let plain = plain.unwrap_or_default();
    let with_listeners = |clients: &str, sidecar: &str| {
        let own: &str = &own_settings(spec);
        let clients = listener::for_clients(clients) + &plain;
        let parts = [&user.kept, own, &clients, sidecar, &storage, &telemetry, &stanza, &openbao];
        let parts = parts.into_iter().map(str::trim).filter(|part| !part.is_empty());
        Vec::from_iter(parts).join("\n\n") + "\n"
    };
    Ok(Config {
        text: with_listeners(&user.listener, &listener::for_sidecar(spec.flavor)),
        revised: with_listeners(&format!("{}{METRICS_IN_REVISION}", user.listener), ""),
        seal,
        disabled_seal: spec
            .disabled_seal
            .as_ref()
            .map(|seal| seal.type_.clone())
            .or(user.disabled_seal),
        labels_pod: user.labels_pod,
    })
}

/// The operator's settings outside any block.
fn own_settings(spec: &Spec) -> String {
    let ui = spec.ui.map(|is_on| format!("\nui = {is_on}"));
    let plugins =
        spec.pod.plugins.as_ref().map(|_| format!("\nplugin_directory = {}", quoted(PLUGIN_DIR)));
    format!("disable_mlock = true{}{}", ui.unwrap_or_default(), plugins.unwrap_or_default())
}

/// A message that names the settings in the user's `vault.hcl` that the operator replaces or drops,
/// if there are any.
pub fn replaced(spec: &Spec, user: &str, is_raft: bool) -> Option<String> {
    UserConfig::read(spec, user, is_raft).ok()?.replaced.message()
}

fn seal_stanza(seal: &Seal, is_disabled: bool) -> Result<String, Failure> {
    const FIELD: &str = "spec.unseal.seal.config";
    let mut config = seal.config.clone().unwrap_or_default();
    config.extend(is_disabled.then(|| ("disabled".into(), "true".into())));
    let is_reference = |value: &str| value.starts_with("env://") || value.starts_with("file://");
    let is_secret = |name: &str, value: &str| CREDENTIALS.contains(&name) && !is_reference(value);
    if let Some((name, _)) = config.iter().find(|(name, value)| is_secret(name, value)) {
        return Err(invalid(format!(
            "{FIELD}: {name:?} would end up in a ConfigMap. Pass it from a Secret in spec.pod.env"
        )));
    }
    Ok(block(&format!("seal {:?}", seal.type_), &settings(FIELD, config)?))
}

/// The audit devices as HCL blocks. OpenBao takes them only from its configuration file, and not
/// through its API.
fn audit_stanzas(spec: &Spec) -> Result<String, Failure> {
    const FIELD: &str = "spec.configuration.audit";
    let mut text = String::new();
    for device in &spec.audit {
        let options = settings(FIELD, device.options.clone().unwrap_or_default())?;
        let (type_, path) = (quoted(&device.type_), quoted(&device.path));
        text += &format!("audit {type_} {path} {{\n{}\n}}\n", block("options", &options));
    }
    Ok(text)
}

fn settings(
    field: &str,
    given: BTreeMap<String, String>,
) -> Result<BTreeMap<String, String>, Failure> {
    let legal =
        |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_';
    let setting = |(name, value): (String, String)| {
        if !name.starts_with(|first: char| first.is_ascii_lowercase()) || !name.chars().all(legal) {
            return Err(invalid(format!("{field}: {name:?} is not the name of a setting")));
        }
        Ok((name, quoted(&value)))
    };
    given.into_iter().map(setting).collect()
}
