//! The storage block, which follows `spec.storage`. Of the user's own block only Raft's tuning is kept.

use std::collections::BTreeMap;

use super::syntax::{Item, quoted};
use super::{Replaced, block};
use crate::api::{ExternalEtcd, VaultService, set};
use crate::etcd::Side;
use crate::names::{CLIENT_PORT, Names, STORE, TLS_DIR, VOLUME_DIR};

const MULTIPLIER: &str = "performance_multiplier";
/// Raft's settings that change neither its files' place and format nor its members.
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

/// Raft's settings from the user's storage blocks, as they were written.
pub fn tuning(
    vault: &VaultService,
    blocks: &[&Item],
    is_raft: bool,
    replaced: &mut Replaced,
) -> BTreeMap<String, String> {
    let multiplier = vault.raft().and_then(|raft| raft.performance_multiplier);
    let mut tuning = BTreeMap::new();
    for block in blocks {
        let (name, kind) = (block.name(), block.label().unwrap_or_default());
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

/// Nodes join through the Service, so that the text does not depend on their number.
pub fn raft(vault: &VaultService, tuning: &BTreeMap<String, String>) -> String {
    let host = Names::of(vault).host();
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
        let files = Side::Client.files().map(|file| format!("{TLS_DIR}/{file}"));
        settings.extend(["tls_cert_file", "tls_key_file", "tls_ca_file"].into_iter().zip(files));
    }
    let settings = settings.into_iter().map(|(name, value)| (name.to_owned(), quoted(&value)));
    block("storage \"etcd\"", &settings.collect())
}
