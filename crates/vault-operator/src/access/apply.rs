//! Writes a Vault's Ingress, its routes, and the copies of its CA bundle.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::networking::v1::Ingress;
use kube::ResourceExt;
use kube::api::PostParams;
use operator_core::monitoring::{self, Monitored};
use operator_core::{Context as Core, Doing, Failure, Key, Kind, MANAGED_BY, Owner};
use serde::Serialize;

use super::observed::Report;
use super::plan::{Copies, Entrances, Step};
use crate::context::outdated;
use crate::names::{CA_BUNDLE, OPERATOR};
use crate::resources::access::Routes;

pub async fn entrances(
    owner: &Owner,
    name: &str,
    wanted: &Entrances,
    cached: Option<Arc<Ingress>>,
) -> Report {
    let mut results = Vec::new();
    if let Some(ingress) = &wanted.ingress {
        results.push(owner.sync(ingress.as_ref(), cached).await);
    }
    if let Some(Routes { tls, http, backend }) = &wanted.routes {
        results.push(sync(owner, name, tls.as_ref()).await);
        // Without the policy, the Gateway would send clients' tokens to Vault's port in the clear. So the route is
        // made after the policy, and deleted before it.
        results.push(
            async {
                if http.is_none() {
                    sync(owner, name, http.as_ref()).await?;
                    return sync(owner, name, backend.as_ref()).await;
                }
                sync(owner, name, backend.as_ref()).await?;
                sync(owner, name, http.as_ref()).await
            }
            .await,
        );
    }
    results.into_iter().collect::<Result<(), _>>().and(wanted.report.clone())
}

/// Applies or deletes an object whose kind the cluster may lack.
async fn sync<K: Kind + Serialize>(
    owner: &Owner,
    name: &str,
    wanted: Option<&K>,
) -> Result<(), Failure> {
    if monitoring::sync(owner, name, wanted).await? != Monitored::KindMissing {
        return Ok(());
    }
    let message =
        format!("spec.route: the cluster lacks version v1 of the Gateway API's {}", K::kind(&()));
    Err(Failure::terminal("KindMissing", message))
}

/// Goes on after a failed write, so that one namespace cannot keep the bundle from the others.
pub async fn copies(core: &Core, wanted: &Copies) -> Report {
    let mut failures = Vec::new();
    for step in &wanted.steps {
        let written = match step {
            Step::Create(namespace, copy) => create(core, namespace, copy).await,
            Step::Update(live, copy) => update(core, live, copy).await,
            Step::Delete(live) => core.delete(&**live).await.map(drop),
        };
        failures.extend(written.err());
    }
    failures.into_iter().min_by_key(Failure::is_conflict).map_or_else(|| wanted.report.clone(), Err)
}

async fn create(core: &Core, namespace: &str, copy: &ConfigMap) -> Result<(), Failure> {
    let (api, name) = (core.api::<ConfigMap>(namespace), copy.name_any());
    let title = format!("ConfigMap {name} in namespace {namespace}");
    // Reading first keeps someone else's ConfigMap from costing a refused write at each retry.
    let Some(live) = api.get_metadata_opt(&name).await.doing(format!("read {title}"))? else {
        let params = PostParams { field_manager: Some(OPERATOR.into()), dry_run: false };
        return api.create(&params, copy).await.map(drop).doing(format!("create {title}"));
    };
    let labels = live.labels();
    if labels.contains_key(CA_BUNDLE) && labels.get(MANAGED_BY).is_some_and(|by| by == OPERATOR) {
        return Err(outdated());
    }
    let message = format!("{title} was not made by {OPERATOR}, so it is left as it is");
    Err(Failure::terminal("NameTaken", message))
}

/// The `resourceVersion` makes sure that the ConfigMap is still the operator's.
async fn update(core: &Core, live: &ConfigMap, copy: &ConfigMap) -> Result<(), Failure> {
    let patch = serde_json::json!({ "metadata": { "resourceVersion": live.resource_version() }, "data": copy.data });
    core.merge::<ConfigMap>(&Key::of(live), patch).await.map(drop)
}
