//! Merge patches, for a few fields of an object that is not applied whole.

use std::sync::Arc;

use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::Value;

use crate::{Cache, Context, Doing, Failure, Key, Kind};

impl Context {
    /// Merges `patch` into an object. Put `metadata.resourceVersion` into it to insist on a version.
    ///
    /// An object that has gone, or whose UID is not the one in the patch, is a conflict.
    pub async fn merge<K: Kind>(&self, key: &Key, patch: Value) -> Result<K, Failure> {
        let title = format!("{} {}", K::kind(&()), key.name);
        let params = PatchParams { field_manager: Some(self.name().into()), ..Default::default() };
        match self.api::<K>(&key.namespace).patch(&key.name, &params, &Patch::Merge(patch)).await {
            Err(kube::Error::Api(status))
                if status.code == 404
                    || status.code == 422 && status.message.contains("metadata.uid") =>
            {
                Err(Failure::conflict(format!("{title} was deleted")))
            }
            written => written.doing(format!("write {title}")),
        }
    }

    /// Merges `patch` into exactly this object, never a later one of its name, and tells its cache.
    pub async fn merge_into<K: Kind>(
        &self,
        cache: &Cache<K>,
        object: &K,
        mut patch: Value,
    ) -> Result<(), Failure> {
        let key = Key::of(object);
        patch["metadata"]["uid"] = object.uid().into();
        let mut written: K = self.merge(&key, patch).await?;
        crate::watch::trim(written.meta_mut());
        cache.advance(&key, &written.resource_version().unwrap_or_default(), Arc::new(written));
        Ok(())
    }
}
