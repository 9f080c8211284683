//! Requests to the API server that hold little of a reply, however large a tenant has made the object.

use futures::AsyncReadExt;
use kube::Resource;
use kube::api::{
    ApiResource, DynamicObject, GetParams, ObjectMeta, Patch, PatchParams, PostParams,
};
use kube::core::Request;
use operator_core::{Context, Key, Streamed, text};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;

/// A reply of this many bytes is large. Parsed, it can take thirty times its size.
const LARGE_REPLY: usize = 64 << 10;

/// The process reads one large reply at a time.
static LARGE_REPLIES: Semaphore = Semaphore::const_new(1);

/// One object, stored or not.
pub struct Object<'a> {
    cx: &'a Context,
    request: Request,
    name: &'a str,
}

#[derive(Deserialize)]
struct Reply {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl Reply {
    fn version(self) -> String {
        self.metadata.resource_version
    }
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

    /// What `reduce` keeps of the object, if it exists.
    pub async fn read<T: DeserializeOwned, R>(
        &self,
        reduce: impl FnOnce(T) -> R,
    ) -> kube::Result<Option<R>> {
        match self.send(self.request.get(self.name, &GetParams::default()), reduce).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Creates the object from its fields, and fails if it exists. Unlike an apply, this can overwrite nothing.
    ///
    /// Like the other writes, it returns the new `resourceVersion`.
    pub async fn create(&self, mut fields: Value) -> kube::Result<String> {
        fields["metadata"]["name"] = self.name.into();
        let params =
            PostParams { field_manager: Some(self.cx.name().into()), ..PostParams::default() };
        let body = text::without_nulls(fields).to_string().into_bytes();
        self.send(self.request.create(&params, body), Reply::version).await
    }

    pub async fn patch(&self, patch: Patch<Value>) -> kube::Result<String> {
        let request = self.request.patch_metadata(self.name, &self.patch_params(), &patch);
        self.send(request, Reply::version).await
    }

    /// Merges `fields` into the object, and returns what `reduce` keeps of the result.
    pub async fn merge<T: DeserializeOwned, R>(
        &self,
        fields: Value,
        reduce: impl FnOnce(T) -> R,
    ) -> kube::Result<R> {
        let request = self.request.patch(self.name, &self.patch_params(), &Patch::Merge(fields));
        self.send(request, reduce).await
    }

    /// Merges `fields` into the object if it is still as `seen`, or creates it if none was seen.
    pub async fn write(
        &self,
        seen: Option<&ObjectMeta>,
        mut fields: Value,
    ) -> kube::Result<String> {
        let Some(seen) = seen else { return self.create(fields).await };
        fields["metadata"]["resourceVersion"] = seen.resource_version.clone().into();
        self.patch(Patch::Merge(fields)).await
    }

    fn patch_params(&self) -> PatchParams {
        PatchParams { field_manager: Some(self.cx.name().into()), ..PatchParams::default() }
    }

    async fn send<T: DeserializeOwned, R>(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
        reduce: impl FnOnce(T) -> R,
    ) -> kube::Result<R> {
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        request.extensions_mut().insert(Streamed);
        let mut reply = Box::pin(self.cx.client().request_stream(request).await?);
        let mut bytes = Vec::new();
        let start = (&mut reply).take(LARGE_REPLY as u64).read_to_end(&mut bytes).await;
        let mut _permit = None;
        if start.map_err(kube::Error::ReadEvents)? == LARGE_REPLY {
            _permit = LARGE_REPLIES.acquire().await.ok();
            reply.read_to_end(&mut bytes).await.map_err(kube::Error::ReadEvents)?;
        }
        serde_json::from_slice(&bytes).map(reduce).map_err(kube::Error::SerdeError)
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
