//! The few fields of a target that matter. The rest, such as a CRD's schema, is never parsed.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::api::ObjectMeta;
use serde::Deserialize;

use crate::settings::Settings;
use crate::trust::Edition;

pub struct Observed {
    pub settings: Arc<Settings>,
    pub edition: Edition,
    /// `None` if it is gone, or has not changed since it was found good.
    pub holder: Option<Holder>,
}

/// Any kind of target.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Holder {
    pub metadata: ObjectMeta,
    pub immutable: bool,
    pub data: BTreeMap<String, String>,
    pub webhooks: Vec<Webhook>,
    pub spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Webhook {
    pub name: String,
    pub client_config: Client,
}

/// How the API server reaches a server.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Client {
    pub ca_bundle: String,
    pub service: Option<ServiceReference>,
}

#[derive(Deserialize)]
pub struct ServiceReference {
    pub namespace: String,
}

/// Of an APIService or a CRD.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub ca_bundle: String,
    pub service: Option<ServiceReference>,
    #[serde(rename = "insecureSkipTLSVerify")]
    pub skips_verification: bool,
    pub conversion: Conversion,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Conversion {
    pub strategy: String,
    pub webhook: Webhook,
}

impl Holder {
    /// The namespaces of the Services that it sends the API server to.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        let webhooks = self.webhooks.iter().chain([&self.spec.conversion.webhook]);
        let services =
            webhooks.map(|webhook| &webhook.client_config.service).chain([&self.spec.service]);
        services.flatten().map(|service| service.namespace.as_str())
    }
}
