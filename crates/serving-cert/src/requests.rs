//! Requests to the API server that parse only as much of the reply as is needed.

use kube::Resource;
use kube::api::{
    ApiResource, DynamicObject, GetParams, ObjectMeta, Patch, PatchParams, PostParams,
};
use kube::core::Request;
use operator_core::{Context, Key};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// One object, stored or not.
pub struct Object<'a> {
    cx: &'a Context,
    request: Request,
    name: &'a str,
}

#[derive(Deserialize)]
struct Reply {
    metadata: ObjectMeta,
}

impl<'a> Object<'a> {
    pub fn of<K: Resource<DynamicType = ()>>(cx: &'a Context, key: &'a Key) -> Self {
        Self::new(cx, &ApiResource::erase::<K>(&()), key)
    }

    pub fn new(cx: &'a Context, resource: &ApiResource, key: &'a Key) -> Self {
        let namespace = Some(key.namespace.as_str()).filter(|namespace| !namespace.is_empty());
        Self {
            cx,
            request: Request::new(DynamicObject::url_path(resource, namespace)),
            name: &key.name,
        }
    }

    pub async fn read<T: DeserializeOwned>(&self) -> kube::Result<Option<T>> {
        let request = self.request.get(self.name, &GetParams::default());
        match self.cx.client().request(request.map_err(kube::Error::BuildRequest)?).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Creates the object from its fields, and fails if it exists. Unlike an apply, this can overwrite nothing.
    pub async fn create(&self, mut fields: Value) -> kube::Result<ObjectMeta> {
        fields["metadata"]["name"] = self.name.into();
        let params =
            PostParams { field_manager: Some(self.cx.name().into()), ..PostParams::default() };
        let request = self.request.create(&params, fields.to_string().into_bytes());
        let reply: Reply =
            self.cx.client().request(request.map_err(kube::Error::BuildRequest)?).await?;
        Ok(reply.metadata)
    }

    pub async fn patch(&self, patch: Patch<Value>) -> kube::Result<ObjectMeta> {
        let params =
            PatchParams { field_manager: Some(self.cx.name().into()), ..PatchParams::default() };
        let request = self.request.patch_metadata(self.name, &params, &patch);
        let reply: Reply =
            self.cx.client().request(request.map_err(kube::Error::BuildRequest)?).await?;
        Ok(reply.metadata)
    }

    /// Merges `fields` into the object if it is still as `seen`, or creates it if none was seen.
    pub async fn write(
        &self,
        seen: Option<&ObjectMeta>,
        mut fields: Value,
    ) -> kube::Result<ObjectMeta> {
        let Some(seen) = seen else { return self.create(fields).await };
        fields["metadata"]["resourceVersion"] = seen.resource_version.clone().into();
        self.patch(Patch::Merge(fields)).await
    }
}

/// Bytes as a Secret's `data` and a `caBundle` hold them.
pub fn encoded(text: &str) -> Value {
    base64::Engine::encode(&base64::engine::general_purpose::STANDARD, text).into()
}

/// Whether the object, or the namespace that it was to be made in, is gone or going.
pub fn is_gone(error: &kube::Error) -> bool {
    let kube::Error::Api(status) = error else { return false };
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    status.code == 404 || causes.any(|cause| cause.reason == "NamespaceTerminating")
}

/// A Secret's value, or nothing if it lacks the key.
pub fn value<'a>(secret: &'a k8s_openapi::api::core::v1::Secret, key: &str) -> &'a [u8] {
    operator_core::secrets::value(secret, key).unwrap_or_default()
}
