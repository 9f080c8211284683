//! Installs minimal stand-ins for other projects' CustomResourceDefinitions, such as the Prometheus
//! Operator's.

use anyhow::{Context, Result};
use kube::api::{ApiResource, GroupVersionKind};
use serde_json::json;

use crate::Namespace;

impl Namespace {
    /// Defines a kind of the Prometheus Operator, such as `ServiceMonitor`.
    pub async fn define_monitor(&self, kind: &str) -> Result<()> {
        self.define_kind("monitoring.coreos.com/v1", kind).await
    }

    /// Defines a kind whose schema accepts anything. The CRD stays for the life of the cluster.
    pub async fn define_kind(&self, api_version: &str, kind: &str) -> Result<()> {
        let (group, version) = api_version.split_once('/').context("the kind has no group")?;
        let plural = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind)).plural;
        // The API server asks for this in a group that ends in k8s.io.
        let annotations = json!({ "api-approved.kubernetes.io": "unapproved, a test's stand-in" });
        let schema = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
        let version = json!({ "name": version, "served": true, "storage": true, "subresources": { "status": {} }, "schema": { "openAPIV3Schema": schema } });
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": { "name": format!("{plural}.{group}"), "annotations": annotations },
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": { "kind": kind, "plural": plural },
                "versions": [version],
            },
        });
        // Retry, because two tests may create the CRD at once.
        crate::eventually("the definition", async || self.apply(&definition).await).await?;
        self.dynamic(api_version, kind).await.map(drop)
    }
}
