//! The `storage` block of `vault.hcl`, which is made from `spec.storage`. From a storage block in
//! the user's own file, only the settings that tune Raft are kept.

use std::collections::BTreeMap;

use super::replaced::Replaced;
use super::syntax::{Item, block, quoted};
use crate::model::{CLIENT_FILES, ExternalEtcd, Spec, set};
use crate::names::{CLIENT_PORT, STORE, TLS_DIR, VOLUME_DIR};

const MULTIPLIER: &str = "performance_multiplier";
/// The Raft settings that the user may set. They affect neither the place and format of the files,
/// nor the membership.
const TUNING: [&str; 9] = [
    MULTIPLIER,
    "autopilot_reconcile_interval",
    "autopilot_update_interval",
    "max_entry_size",
    "max_mount_and_namespace_table_entry_size",
    "max_transaction_size",
    "snapshot_interval",
    "snapshot_threshold",
    "trailing_logs",
];
const CAUSE: &str = "spec.storage says where the data is";

/// Picks the [`TUNING`] settings from the user's storage blocks, and adds all others to `replaced`.
pub fn tuning(
    spec: &Spec,
    blocks: &[&Item],
    is_raft: bool,
    replaced: &mut Replaced,
) -> BTreeMap<String, String> {
    let multiplier = spec.raft.performance_multiplier;
    let mut tuning = BTreeMap::new();
    for block in blocks {
        let name = block.name();
        let kind = block.label().unwrap_or_default();
        if !is_raft || kind != "raft" || name.starts_with("ha_") {
            replaced.add(&format!("{name} {kind:?}"), CAUSE);
            continue;
        }
        for setting in block.body() {
            match setting.name() {
                name if name == MULTIPLIER && multiplier.is_some() => {
                    replaced.add(&format!("storage.{name}"), "spec.storage.raft sets it too");
                }
                name if TUNING.contains(&name.as_str()) => {
                    tuning.insert(name, setting.written.to_owned());
                }
                name => replaced.add(&format!("storage.{name}"), CAUSE),
            }
        }
    }
    tuning.entry(MULTIPLIER.into()).or_insert(multiplier.unwrap_or(1).to_string());
    tuning
}

/// The block for Raft storage. New pods join through the Service and not through a list of pods, so
/// scaling does not change the text and restarts no pod.
pub fn raft(spec: &Spec, tuning: &BTreeMap<String, String>) -> String {
    let host = spec.names.host();
    let tuning: String =
        tuning.iter().map(|(name, value)| format!("  {name} = {value}\n")).collect();
    format!(
        r#"storage "raft" {{
  path = "{VOLUME_DIR}/{STORE}"
{tuning}  retry_join {{
    leader_api_addr = "https://{host}:{CLIENT_PORT}"
    leader_tls_servername = "{host}"
    leader_ca_cert_file = "{TLS_DIR}/server-ca.crt"
  }}
}}"#
    )
}

pub fn etcd(etcd: &ExternalEtcd) -> String {
    let mut settings = vec![
        ("address", etcd.endpoints.join(",")),
        ("etcd_api", "v3".into()),
        ("ha_enabled", "true".into()),
        ("sync", "false".into()),
        ("path", etcd.path.clone().unwrap_or_default()),
    ];
    if set(&etcd.tls_secret).is_some() {
        let files = CLIENT_FILES.map(|file| format!("{TLS_DIR}/{file}"));
        settings.extend(["tls_cert_file", "tls_key_file", "tls_ca_file"].into_iter().zip(files));
    }
    let settings = settings.into_iter().map(|(name, value)| (name.to_owned(), quoted(&value)));
    block("storage \"etcd\"", &settings.collect())
}
