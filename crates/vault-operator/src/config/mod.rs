//! The one `vault.hcl` that the pods read: the user's settings, then ours.
//!
//! A change to [`Config::revised`] replaces every pod, so it must stay the same from one release to the next.

mod json;
mod listener;
mod storage;
mod syntax;
#[cfg(test)]
mod tests;
mod user;

use std::collections::BTreeMap;

use operator_core::Failure;
use syntax::quoted;
pub use user::POD_VARIABLES;
use user::{Replaced, UserConfig};

use crate::api::{ExternalEtcd, Flavor, Seal, VaultService, set};
use crate::spec::invalid;

pub const SHAMIR: &str = "shamir";

/// The settings of seals that hold a credential or a key.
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
/// Service NAME includes the standbys, which in OpenBao would answer reads from data that may be old.
const NO_STALE_READS: &str = "disable_standby_reads";
/// What stands for the sidecar's listener in the revision, and has done so since the first release.
const METRICS_IN_REVISION: &str = "  telemetry {\n    unauthenticated_metrics_access = true\n  }\n";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub text: String,
    /// The text as the pods' revision covers it. The sidecar's listener is no choice of the user's, so a
    /// release can change it without stopping a Vault that has one pod or is unsealed by hand.
    pub revised: String,
    /// The type of seal that it sets.
    pub seal: String,
    /// Whether Vault labels its own pod, and so needs [`POD_VARIABLES`].
    pub labels_pod: bool,
}

/// With no `etcd` the storage is Raft.
pub fn render(
    vault: &VaultService,
    user: &str,
    etcd: Option<&ExternalEtcd>,
) -> Result<Config, Failure> {
    let refuse = |cause: &str| {
        let map = set(&vault.spec.config_map_name).unwrap_or_default();
        let message = format!("spec.configMapName: vault.hcl in ConfigMap {map} {cause}");
        Failure::terminal("InvalidConfig", message)
    };
    let user = UserConfig::read(vault, user, etcd.is_none()).map_err(|cause| refuse(&cause))?;

    let mut telemetry: BTreeMap<_, _> =
        [("disable_hostname", "true"), ("prometheus_retention_time", "\"24h\"")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into();
    telemetry.extend(user.telemetry);
    let telemetry = block("telemetry", &telemetry);

    let ours = vault.spec.unseal.as_ref().and_then(|unseal| unseal.seal.as_ref());
    let (seal, stanza) = match (user.seal, ours) {
        (Some(_), Some(_)) => return Err(refuse("has a seal, and so has spec.unseal. Remove one")),
        (Some(theirs), None) => (theirs, String::new()),
        (None, Some(seal)) => (seal.type_.clone(), seal_stanza(seal)?),
        (None, None) => (SHAMIR.to_owned(), String::new()),
    };
    let storage = etcd.map_or_else(|| storage::raft(vault, &user.raft), storage::etcd);
    let openbao = match vault.flavor() {
        Flavor::Vault => String::new(),
        Flavor::OpenBao if user.names.contains(NO_STALE_READS) => audit_stanzas(vault)?,
        Flavor::OpenBao => format!("{NO_STALE_READS} = true\n\n{}", audit_stanzas(vault)?),
    };
    let with_listeners = |clients: &str, sidecar: &str| {
        let (mlock, clients) = ("disable_mlock = true", listener::for_clients(clients));
        let parts = [&user.kept, mlock, &clients, sidecar, &storage, &telemetry, &stanza, &openbao];
        let parts = parts.into_iter().map(str::trim).filter(|part| !part.is_empty());
        Vec::from_iter(parts).join("\n\n") + "\n"
    };
    Ok(Config {
        text: with_listeners(&user.listener, &listener::for_sidecar(vault.flavor())),
        revised: with_listeners(&format!("{}{METRICS_IN_REVISION}", user.listener), ""),
        seal,
        labels_pod: user.labels_pod,
    })
}

/// Names the settings in the user's `vault.hcl` that are not in force as written, if it has any.
pub fn replaced(vault: &VaultService, user: &str, is_raft: bool) -> Option<String> {
    UserConfig::read(vault, user, is_raft).ok()?.replaced.message()
}

fn seal_stanza(seal: &Seal) -> Result<String, Failure> {
    const FIELD: &str = "spec.unseal.seal.config";
    let config = seal.config.clone().unwrap_or_default();
    let is_reference = |value: &str| value.starts_with("env://") || value.starts_with("file://");
    let is_secret = |name: &str, value: &str| CREDENTIALS.contains(&name) && !is_reference(value);
    if let Some((name, _)) = config.iter().find(|(name, value)| is_secret(name, value)) {
        return Err(invalid(format!(
            "{FIELD}: {name:?} would end up in a ConfigMap. Pass it from a Secret in spec.pod.env"
        )));
    }
    Ok(block(&format!("seal {:?}", seal.type_), &settings(FIELD, config)?))
}

/// OpenBao makes no audit device through its API.
fn audit_stanzas(vault: &VaultService) -> Result<String, Failure> {
    const FIELD: &str = "spec.configuration.audit";
    let mut text = String::new();
    for device in vault.spec.configuration.iter().flat_map(|it| it.audit.iter().flatten()) {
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
    let legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    let setting = |(name, value): (String, String)| {
        if !name.starts_with(|c: char| c.is_ascii_lowercase()) || !name.chars().all(legal) {
            return Err(invalid(format!("{field}: {name:?} is not the name of a setting")));
        }
        Ok((name, quoted(&value)))
    };
    given.into_iter().map(setting).collect()
}

fn block(head: &str, settings: &BTreeMap<String, String>) -> String {
    let line = |(name, value): (&String, &String)| match syntax::is_word(name) {
        true => format!("  {name} = {value}\n"),
        false => format!("  {} = {value}\n", quoted(name)),
    };
    format!("{head} {{\n{}}}", settings.iter().map(line).collect::<String>())
}
