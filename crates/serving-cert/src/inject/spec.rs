//! What is kept of an object that asks for the bundle.

use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference, Secret};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::api::{ApiResource, ObjectMeta};
use operator_core::{Key, Tracked};

use crate::api;
use crate::settings::InjectInto;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    ConfigMap,
    Secret,
    MutatingWebhooks,
    ValidatingWebhooks,
    Crd,
    ApiService,
}

impl Kind {
    pub const ALL: [Self; 6] = [
        Self::ConfigMap,
        Self::Secret,
        Self::MutatingWebhooks,
        Self::ValidatingWebhooks,
        Self::Crd,
        Self::ApiService,
    ];

    pub fn resource(self) -> ApiResource {
        match self {
            Self::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
            Self::Secret => ApiResource::erase::<Secret>(&()),
            Self::MutatingWebhooks => ApiResource::erase::<MutatingWebhookConfiguration>(&()),
            Self::ValidatingWebhooks => ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
            Self::Crd => ApiResource::erase::<CustomResourceDefinition>(&()),
            Self::ApiService => ApiResource::erase::<APIService>(&()),
        }
    }

    /// What `explain` takes. The first is also the queue's name.
    pub fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::ConfigMap => &["configmap", "configmaps", "cm"],
            Self::Secret => &["secret", "secrets"],
            Self::MutatingWebhooks => {
                &["mutatingwebhookconfiguration", "mutatingwebhookconfigurations"]
            }
            Self::ValidatingWebhooks => {
                &["validatingwebhookconfiguration", "validatingwebhookconfigurations"]
            }
            Self::Crd => &["customresourcedefinition", "customresourcedefinitions", "crd", "crds"],
            Self::ApiService => &["apiservice", "apiservices"],
        }
    }

    pub fn setting(self) -> InjectInto {
        match self {
            Self::ConfigMap => InjectInto::ConfigMaps,
            Self::Secret => InjectInto::Secrets,
            Self::MutatingWebhooks | Self::ValidatingWebhooks => InjectInto::Webhooks,
            Self::Crd => InjectInto::Crds,
            Self::ApiService => InjectInto::ApiServices,
        }
    }

    pub fn is_namespaced(self) -> bool {
        matches!(self, Self::ConfigMap | Self::Secret)
    }
}

#[derive(Clone, Debug)]
pub struct Target {
    pub kind: Kind,
    pub key: Key,
    pub uid: String,
    pub version: String,
}

impl Target {
    pub fn of(kind: Kind, meta: ObjectMeta) -> Option<Self> {
        if !(wants_bundle(&meta) || wants_legacy_bundle(&meta)) || meta.deletion_timestamp.is_some()
        {
            return None;
        }
        let key = Key::new(meta.namespace.unwrap_or_default(), meta.name?);
        Some(Self { kind, key, uid: meta.uid?, version: meta.resource_version? })
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.kind.resource().kind, self.key)
    }
}

pub fn wants_bundle(meta: &ObjectMeta) -> bool {
    api::INJECT.any(meta, |value| api::boolean(value) == Some(true))
}

pub fn wants_legacy_bundle(meta: &ObjectMeta) -> bool {
    api::annotation(meta, api::INJECT_LEGACY).and_then(api::boolean) == Some(true)
}

impl Tracked for Target {
    fn reference(&self) -> ObjectReference {
        let resource = self.kind.resource();
        ObjectReference {
            api_version: Some(resource.api_version),
            kind: Some(resource.kind),
            namespace: self.kind.is_namespaced().then(|| self.key.namespace.clone()),
            name: Some(self.key.name.clone()),
            uid: Some(self.uid.clone()),
            ..ObjectReference::default()
        }
    }

    /// The watch sees only metadata, so any new version may hold an edited bundle.
    fn fingerprint(&self) -> u64 {
        operator_core::hash(&self.version)
    }
}
