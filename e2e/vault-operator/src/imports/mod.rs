//! Tests of `spec.importFrom`, by which a new Vault takes over the data of another, called the source.

mod plain;
mod soak;

use anyhow::Result;
use e2e_harness::Namespace;
pub use plain::Plain;
use serde_json::{Value, json};
pub use soak::parts;

use crate::Vault;

/// The name of the source's StatefulSet, and of the Service that its clients use.
pub const OLD: &str = "old";
/// The name of the new resource, which is that of the example.
pub const NEW: &str = "moved";

impl Vault {
    /// Waits until `status.import.phase` is this.
    pub async fn import_reaches(&self, phase: &str) -> Result<()> {
        self.status_becomes("/import/phase", json!(phase)).await
    }

    pub async fn cut_over(&self) -> Result<()> {
        self.patch(json!({ "importFrom": { "cutover": true } })).await
    }
}

/// Leads the Service of the source's clients to the pods of the Vault `name`, on this port of theirs.
pub async fn repoint(ns: &Namespace, name: &str, port: u16) -> Result<()> {
    let selector = json!({ "app": "vault", "vault_cluster": name });
    let patch = json!([
        { "op": "replace", "path": "/spec/selector", "value": selector },
        { "op": "replace", "path": "/spec/ports/0/targetPort", "value": port },
    ]);
    ns.kubectl(&["patch", "service", OLD, "--type=json", "-p", &patch.to_string()]).await.map(drop)
}

/// The IDs of the members in a reply of `sys/storage/raft/configuration`.
pub fn members(reply: &Value) -> Vec<&str> {
    let servers = reply["data"]["config"]["servers"].as_array().into_iter().flatten();
    let mut ids: Vec<_> = servers.filter_map(|server| server["node_id"].as_str()).collect();
    ids.sort_unstable();
    ids
}
