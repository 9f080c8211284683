//! The data volumes: their template, their size, and the stamp that outlives the status.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, PersistentVolumeClaimSpec};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use operator_core::volumes::{self, Size};
use operator_core::{Failure, Key, pods};
use serde_json::Value;

use super::{Observed, labels};
use crate::access::Access;
use crate::api::{Fate, Redis};
use crate::controller::{pod_of_name, topology};
use crate::{names, observe, resources};

const FIELD: &str = "spec.dataVolumeClaimTemplate";

#[derive(Default)]
pub struct Claims {
    /// For the StatefulSet, which can never be given another.
    pub template: Option<PersistentVolumeClaim>,
    pub marks: Vec<(Arc<PersistentVolumeClaim>, Value)>,
    pub grow: Vec<(Arc<PersistentVolumeClaim>, Quantity)>,
    /// A claim that has yet to reach its size.
    pub growing: Option<String>,
    pub problem: Option<Failure>,
}

pub fn plan(redis: &Redis, observed: &Observed, access: &Access) -> Claims {
    let wanted = resources::claim(redis);
    let template = match observed.set.as_ref().and_then(|set| set.spec.as_ref()) {
        Some(live) => live.volume_claim_templates.iter().flatten().next().cloned(),
        None => wanted.clone().map(|mut claim| {
            claim.annotations_mut().extend(resources::closed_stamp(access));
            // The API server drops an empty map, and the template would then never compare as equal.
            claim.metadata.annotations.take_if(|annotations| annotations.is_empty());
            claim
        }),
    };
    let mut claims = Claims { template, ..Claims::default() };
    if wanted.as_ref().map(fixed_parts) != claims.template.as_ref().map(fixed_parts) {
        let message = format!(
            "{FIELD} cannot be added, removed or changed, but for its size, labels and annotations. Put it back"
        );
        claims.problem = Some(Failure::terminal("VolumeImmutable", message));
    }
    let Some(template) = claims.template.clone() else { return claims };
    let wanted = wanted.filter(|_| claims.problem.is_none());
    let size = wanted
        .as_ref()
        .and_then(|it| it.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?.get("storage"));
    for claim in &observed.claims {
        let name = claim.name_any();
        let Some(pod) = pod_of_claim(redis, &template, claim) else { continue };
        let mut stamps = BTreeMap::from_iter(resources::closed_stamp(access));
        if let Some(record) = topology(redis).filter(|record| record.master.pod == pod) {
            stamps.insert(names::EPOCH.into(), record.epoch.to_string());
        }
        claims.marks.extend(match &wanted {
            Some(wanted) => labels::of_claim(claim, &template, wanted, &stamps),
            None => labels::stamps_only(claim, &stamps),
        });
        let Some(size) = size.filter(|_| pods::ordinal(&name) < Some(redis.spec.replicas)) else {
            continue;
        };
        match volumes::compare(claim, size, FIELD) {
            Ok(Size::Settled) => {}
            Ok(Size::TooSmall) => {
                claims.grow.push((claim.clone(), size.clone()));
                claims.growing = Some(name);
            }
            Ok(Size::Growing) => claims.growing = Some(name),
            Ok(Size::TooLarge) => {
                let message = format!(
                    "{FIELD} asks for {}, but volume {name} is larger and cannot shrink",
                    size.0
                );
                claims.problem = Some(Failure::terminal("VolumeCannotShrink", message));
            }
            Err(failure) => claims.problem = Some(failure),
        }
    }
    // Each write moves the claim's version, which growing insists on.
    claims
        .grow
        .retain(|(claim, _)| claims.marks.iter().all(|(marked, _)| !Arc::ptr_eq(marked, claim)));
    claims
}

pub fn go_with_resource(redis: &Redis) -> bool {
    let policy = redis.spec.persistent_volume_claim_retention_policy.as_ref();
    policy.is_some_and(|policy| policy.when_deleted == Some(Fate::Delete))
}

/// The claims that the retention policy gives up. `settled` says that every pod that stays is in sync.
pub fn doomed(
    redis: &Redis,
    observed: &Observed,
    settled: bool,
) -> Vec<Arc<PersistentVolumeClaim>> {
    let policy = redis.spec.persistent_volume_claim_retention_policy.as_ref();
    let shrunk = settled
        && !super::is_behind(redis)
        && policy.is_some_and(|policy| policy.when_scaled == Some(Fate::Delete));
    let kept = match observed.set.as_deref().and_then(observe::provisioned) {
        _ if redis.metadata.deletion_timestamp.is_some() => {
            (go_with_resource(redis) && !observed.orphaning).then_some(0)
        }
        provisioned => provisioned.filter(|_| shrunk).map(|pods| pods.max(redis.spec.replicas)),
    };
    let Some((kept, template)) = kept.zip(resources::claim(redis)) else { return Vec::new() };
    let goes = |claim: &&Arc<PersistentVolumeClaim>| {
        pod_of_claim(redis, &template, claim).is_some_and(|pod| pods::ordinal(&pod) >= Some(kept))
    };
    observed.claims.iter().filter(goes).cloned().collect()
}

fn pod_of_claim(
    redis: &Redis,
    template: &PersistentVolumeClaim,
    claim: &PersistentVolumeClaim,
) -> Option<String> {
    let name = claim.name_any();
    pod_of_name(&Key::of(redis), &name)
        .filter(|pod| name == format!("{}-{pod}", template.name_any()))
}

fn fixed_parts(claim: &PersistentVolumeClaim) -> (String, PersistentVolumeClaimSpec) {
    let mut spec = claim.spec.clone().unwrap_or_default();
    spec.resources = None;
    spec.volume_mode.get_or_insert_with(|| "Filesystem".into());
    (claim.name_any(), spec)
}
