//! The few fields of a target that matter. The rest, such as a CRD's schema, is never parsed.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use kube::api::ObjectMeta;
use serde::Deserialize;

use super::spec::Kind;
use crate::api;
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
    /// Without the keys and the metadata that are none of our business.
    pub fn slim(mut self) -> Self {
        api::slim(&mut self.metadata);
        self.metadata.owner_references = None;
        let key = self.data_key().to_owned();
        self.data.retain(|name, _| *name == key);
        self
    }

    /// Where a ConfigMap or a Secret wants the bundle.
    pub fn data_key(&self) -> &str {
        api::annotation(&self.metadata, api::BUNDLE_KEY).unwrap_or(api::SERVICE_CA_CRT)
    }

    /// Whether a cluster-wide object sends the API server to a namespace that this operator serves.
    pub fn is_served(&self, settings: &Settings) -> bool {
        let services = self.clients().map(|client| &client.service).chain([&self.spec.service]);
        settings.namespaces.is_empty()
            || services.flatten().any(|service| settings.serves(&service.namespace))
    }

    /// The bundles that it holds, as PEM.
    pub fn bundles(&self, kind: Kind) -> impl Iterator<Item = Vec<u8>> {
        let fields = self.clients().map(|client| &client.ca_bundle).chain([&self.spec.ca_bundle]);
        fields.chain(self.data.get(self.data_key())).map(move |field| decoded(kind, field))
    }

    fn clients(&self) -> impl Iterator<Item = &Client> {
        let webhooks = self.webhooks.iter().chain([&self.spec.conversion.webhook]);
        webhooks.map(|webhook| &webhook.client_config)
    }
}

/// The text in a bundle's field, which only a ConfigMap holds without base64.
pub fn decoded(kind: Kind, field: &str) -> Vec<u8> {
    match kind {
        Kind::ConfigMap => field.into(),
        _ => base64::engine::general_purpose::STANDARD.decode(field).unwrap_or_default(),
    }
}
