//! Looks for kube-arangodb, the operator that this one replaces, and for what it has made for a deployment.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::ResourceExt;
use kube::api::ListParams;
use operator_core::{Context as Core, Doing, Failure, Key, Kind, Owner, Referenced};

use crate::client::Inspect;
use crate::frontend::arangodb::unsupported_fields;
use crate::members::plan::health::has_ended;
use crate::model::arangodb::predecessor::{Predecessor, member_id};
use crate::model::arangodb::{ArangoDb, Config, Spec, View, role};
use crate::model::{ByName, Desired, Inherited, Record, running_pods};
use crate::names::arangodb::{exporter_service, external_service, headless_service, labels};

/// kube-arangodb's chart sets the first label, unless the chart is renamed. Its leading Pod sets the second on itself.
const OPERATOR_SELECTORS: [&str; 2] = ["app.kubernetes.io/name=kube-arangodb", "role=leader"];

/// The deployment as its servers report it, if kube-arangodb runs in the namespace or one of its members' Pods is left.
pub async fn inspect(
    cx: &Core,
    secrets: &Referenced<Secret>,
    owner: &Owner,
    desired: &Desired<Config>,
) -> Result<Option<View>, Failure> {
    let key = &desired.key;
    let labels: Vec<_> =
        labels(key).iter().map(|(name, value)| format!("{name}={value}")).collect();
    let selector = labels.join(",");
    let mut found = Predecessor {
        operator_pod: find_operator(cx, key).await?,
        pods: list(cx, key, &selector).await?,
        ..Predecessor::default()
    };
    let is_theirs = |pod: &Arc<Pod>| member_id(pod).is_some() && !owner.owns(&**pod);
    if found.operator_pod.is_none() && !found.pods.values().any(is_theirs) {
        return Ok(None);
    }

    let mut view = View::default();
    if let Some(spec) = &desired.spec {
        let record = found.record(spec);
        found.claims = list(cx, key, &selector).await?;
        found.others = find_others(cx, secrets, spec, &record).await?;
        found.jwt_folder = secrets.get(key, &format!("{}-jwt-folder", key.name)).await?;
        found.unsupported = unsupported_fields(&desired.spec_json);
        let running = running_pods::<ArangoDb>(key, &record, &found.pods);
        view = ArangoDb::inspect(secrets, spec, &record, &running).await;
    }
    view.detail.predecessor = Some(found);
    Ok(Some(view))
}

/// kube-arangodb serves only the namespace that it runs in, so no other needs searching.
async fn find_operator(cx: &Core, key: &Key) -> Result<Option<String>, Failure> {
    let serves_deployments = |pod: &Pod| {
        let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
        let mut arguments = containers.flat_map(|container| container.args.iter().flatten());
        arguments
            .any(|flag| ["--operator.deployment", "--operator.deployment=true"].contains(&&**flag))
    };
    for selector in OPERATOR_SELECTORS {
        let mut pods = list::<Pod>(cx, key, selector).await?.into_iter();
        if let Some((name, _)) = pods.find(|(_, pod)| serves_deployments(pod) && !has_ended(pod)) {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

async fn find_others(
    cx: &Core,
    secrets: &Referenced<Secret>,
    spec: &Spec,
    record: &Record,
) -> Result<Vec<Inherited>, Failure> {
    let Spec { key, config, .. } = spec;
    let mut found = Vec::new();
    for name in
        [key.name.clone(), headless_service(key), external_service(key), exporter_service(key)]
    {
        found.extend(get(cx, key, &name).await?.map(Inherited::Service));
    }
    for role in config.roles {
        let name = format!("{}-{}-pdb", key.name, role.label());
        found.extend(get(cx, key, &name).await?.map(Inherited::Budget));
    }
    found.extend(get(cx, key, &exporter_service(key)).await?.map(Inherited::Monitor));

    let named =
        [&config.jwt_secret, &config.ca_secret, &config.root_secret, &config.exporter_secret];
    let keyfiles = record.members.iter().map(|member| role::keyfile_name(key, &member.name));
    let names: Vec<_> = named.into_iter().flatten().cloned().chain(keyfiles).collect();
    for name in names {
        found.extend(secrets.get(key, &name).await?.map(Inherited::Secret));
    }
    Ok(found)
}

async fn get<K: Kind>(cx: &Core, key: &Key, name: &str) -> Result<Option<Arc<K>>, Failure> {
    match cx.api::<K>(&key.namespace).get(name).await {
        // The answer for a kind that the cluster lacks has this code too.
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        live => Ok(Some(Arc::new(live.doing(format!("read {} {name}", K::kind(&())))?))),
    }
}

async fn list<K: Kind>(cx: &Core, key: &Key, selector: &str) -> Result<ByName<K>, Failure> {
    let listed = cx.api::<K>(&key.namespace).list(&ListParams::default().labels(selector)).await;
    let objects = listed.doing(format!("list {}s", K::kind(&())))?;
    Ok(objects.into_iter().map(|object| (object.name_any(), Arc::new(object))).collect())
}
