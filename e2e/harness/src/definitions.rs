//! Stand-ins for the Prometheus Operator's definitions.

use anyhow::Result;
use serde_json::json;

use crate::Namespace;

impl Namespace {
    /// Defines `PodMonitor` or `ServiceMonitor`, with a schema that takes anything, for the cluster's life.
    pub async fn define_monitor(&self, kind: &str) -> Result<()> {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
        let version = json!({ "name": "v1", "served": true, "storage": true, "schema": { "openAPIV3Schema": schema } });
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": { "name": format!("{plural}.monitoring.coreos.com") },
            "spec": {
                "group": "monitoring.coreos.com",
                "scope": "Namespaced",
                "names": { "kind": kind, "plural": plural },
                "versions": [version],
            },
        });
        // Two tests may create it at once.
        crate::eventually("the definition", async || self.apply(&definition).await).await?;
        self.dynamic("monitoring.coreos.com/v1", kind).await.map(drop)
    }
}
