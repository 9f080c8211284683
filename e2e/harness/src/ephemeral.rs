//! Ephemeral containers, from which a test reaches into a pod that has no tools.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::{Namespace, TOOLBOX, eventually};

impl Namespace {
    /// The name of a running toolbox in the pod, which is added unless one for this `purpose` answers.
    ///
    /// An ephemeral container can be neither restarted nor removed, so one that went down with its node gets a successor.
    pub async fn attach_toolbox(
        &self,
        pod: &str,
        purpose: &str,
        security: Value,
    ) -> Result<String> {
        let found = eventually(pod, async || Ok(self.api::<Pod>().get(pod).await?)).await?;
        let earlier = toolboxes(&found, purpose);
        if let Some(last) = earlier.last()
            && self.exec_in(pod, last, &["true"]).await.is_ok()
        {
            return Ok(last.clone());
        }
        let name = format!("{purpose}-{}", earlier.len());
        let container = json!({
            "name": name,
            "image": TOOLBOX,
            "command": ["dumb-init", "sleep", "86400"],
            "securityContext": security,
        });
        let patch = Patch::Strategic(json!({ "spec": { "ephemeralContainers": [container] } }));
        eventually(&format!("container {name} in {pod}"), async || {
            let pods = self.api::<Pod>();
            pods.patch_ephemeral_containers(pod, &PatchParams::default(), &patch).await?;
            self.exec_in(pod, &name, &["true"]).await
        })
        .await?;
        Ok(name)
    }
}

/// What [`Namespace::attach_toolbox`] has added to the pod for this purpose, oldest first.
pub(crate) fn toolboxes(pod: &Pod, purpose: &str) -> Vec<String> {
    let all = pod.spec.iter().flat_map(|spec| spec.ephemeral_containers.iter().flatten());
    // A strategic merge puts new ones wherever it likes.
    let count = all.filter(|it| it.name.starts_with(purpose)).count();
    (0..count).map(|number| format!("{purpose}-{number}")).collect()
}
