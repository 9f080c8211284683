//! Looks for what else would change the members of a move's source: another operator, or a hook of Bitnami's chart.

use std::io::{BufReader, Read};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::GzDecoder;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject, ListParams};
use operator_core::{Context as Core, Doing, Failure, Key, secrets};
use serde::Deserialize;

use crate::api::etcd::EtcdCluster;
use crate::model::etcd::source::{Bitnami, Source};

/// How much of a Helm release is unpacked.
const LARGEST_RELEASE: u64 = 8 << 20;

pub async fn find(cx: &Core, key: &Key, source: &mut Source) -> Result<(), Failure> {
    let pods = || source.pods.iter().flatten();
    let mut owners = pods().flat_map(ResourceExt::owner_references);
    if let Some(name) = owners.find(|owner| owner.kind == "EtcdCluster").map(|owner| &owner.name) {
        // The resource is read untyped, since the CoreOS operator's status need not fit ours.
        let kind = ApiResource::erase::<EtcdCluster>(&());
        let api =
            kube::Api::<DynamicObject>::namespaced_with(cx.client().clone(), &key.namespace, &kind);
        let owner = api.get_opt(name).await.doing(format!("read EtcdCluster {name}"))?;
        source.manager =
            owner.filter(|owner| owner.data["spec"]["paused"] != true).map(|_| name.clone());
    }
    let is_of_chart = |pod: &&Pod| {
        pod.spec.as_ref().is_some_and(|spec| Bitnami::among(&spec.containers).is_some())
    };
    if let Some(pod) = pods().find(is_of_chart) {
        source.hook = hook(cx, key, pod).await?;
    }
    Ok(())
}

/// Helm keeps a release's hooks in a Secret. Argo CD has no such Secret, but leaves the hook's Job behind after each sync.
async fn hook(cx: &Core, key: &Key, pod: &Pod) -> Result<Option<String>, Failure> {
    let Some(set) = pod.owner_references().iter().find(|owner| owner.kind == "StatefulSet") else {
        return Ok(None);
    };
    let name = format!("{}-pre-upgrade", set.name);
    let release = pod.labels().get("app.kubernetes.io/instance").map_or("", String::as_str);
    let deployed = ListParams::default()
        .labels(&format!("owner=helm,status=deployed,name={release}"))
        .limit(1);
    let stored =
        cx.api::<Secret>(&key.namespace).list(&deployed).await.doing("list Helm's Secrets")?;
    let exists = match stored.items.first().and_then(hooks) {
        Some(hooks) => hooks.contains(&name),
        None => cx
            .api::<Job>(&key.namespace)
            .get_metadata_opt(&name)
            .await
            .doing(format!("read Job {name}"))?
            .is_some(),
    };
    Ok(exists.then_some(name))
}

/// The names of a release's hooks. Its values, which hold passwords, are skipped.
fn hooks(stored: &Secret) -> Option<Vec<String>> {
    #[derive(Deserialize)]
    struct Release {
        hooks: Option<Vec<Hook>>,
    }
    #[derive(Deserialize)]
    struct Hook {
        name: String,
    }
    let packed = BASE64_STANDARD.decode(secrets::value(stored, "release")?).ok()?;
    let text = BufReader::new(GzDecoder::new(packed.as_slice()).take(LARGEST_RELEASE));
    let release: Release = serde_json::from_reader(text).ok()?;
    Some(release.hooks.into_iter().flatten().map(|hook| hook.name).collect())
}
