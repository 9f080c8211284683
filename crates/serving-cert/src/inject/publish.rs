//! Makes an annotated ConfigMap in every namespace, which is then a target like any other.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::core::PartialObjectMeta;
use operator_core::{Cache, Doing, Failure, Key, Outcome, Reconciler, Subject, Verdict};
use serde_json::{Value, json};

use super::spec::Target;
use crate::api;
use crate::controller::Shared;
use crate::requests::{self, Object};

pub struct Publisher {
    pub shared: Arc<Shared>,
    pub name: String,
    pub targets: Cache<Target>,
}

pub struct Observed {
    /// One that is not annotated counts too: it is the user's.
    exists: bool,
    bundle: Option<String>,
}

impl Reconciler for Publisher {
    type Object = PartialObjectMeta<Namespace>;
    type Observed = Observed;
    type Plan = Option<Value>;

    async fn observe(&self, namespace: &Subject<Self::Object>) -> Result<Observed, Failure> {
        let key = Key::new(&namespace.key().name, &self.name);
        let mut exists = self.targets.get(&key).is_some();
        if !exists {
            let read = Object::of::<ConfigMap>(&self.shared.cx, &key)
                .read(drop::<serde::de::IgnoredAny>)
                .await;
            exists = read.doing(format!("read ConfigMap {key}"))?.is_some();
        }
        let trust = self.shared.trust.wait().await.trust;
        Ok(Observed { exists, bundle: trust.bundle.as_ref().map(|bundle| bundle.pem.clone()) })
    }

    fn plan(_: &Self::Object, observed: &Observed, _: Timestamp) -> Result<Option<Value>, Failure> {
        let mut fields = json!({ "metadata": { "annotations": { api::INJECT.beta: "true" } } });
        // With the bundle from the start, no pod mounts it empty.
        if let Some(bundle) = &observed.bundle {
            fields["data"][api::SERVICE_CA_CRT] = bundle.as_str().into();
        }
        Ok((!observed.exists).then_some(fields))
    }

    async fn apply(
        &self,
        namespace: &Subject<Self::Object>,
        _: &Observed,
        plan: Option<Value>,
    ) -> Result<Outcome, Failure> {
        let key = Key::new(&namespace.key().name, &self.name);
        if let Some(fields) = plan
            && let Err(error) = Object::of::<ConfigMap>(&self.shared.cx, &key).create(fields).await
            && !requests::is_gone(&error)
        {
            return Err(Failure::api(format!("create ConfigMap {key}"), &error));
        }
        Ok(Outcome::done("Published", "The ConfigMap exists").silent())
    }

    async fn report(
        &self,
        _: &Subject<Self::Object>,
        _: Option<&Observed>,
        _: &Verdict,
    ) -> Result<bool, Failure> {
        Ok(true)
    }
}
