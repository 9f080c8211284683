//! Decides when the memory budget follows a new limit.

use k8s_openapi::api::core::v1::ResourceRequirements;
use kube_quantity::ParsedQuantity;
use operator_core::pods;

use super::Observed;
use crate::api::Redis;
use crate::config::{MAXMEMORY, MemoryBudget, Stored};
use crate::{names, observe};

/// The budget follows the master's container, which a rolling update replaces last. So a raised limit
/// is not used before the servers have it, and one that is too low harms a single replica.
pub fn plan(redis: &Redis, observed: &Observed, stored: &Stored) -> Option<MemoryBudget> {
    if stored.given().contains_key(MAXMEMORY) {
        return None;
    }
    match limit_and_use(redis, observed) {
        Some((limit, held)) if limit != stored.memory.map_or(0, |memory| memory.limit) => {
            Some(MemoryBudget::new(limit, held))
        }
        _ => stored.memory,
    }
}

/// The limit and what the data takes of it, in bytes, if both are known.
fn limit_and_use(redis: &Redis, observed: &Observed) -> Option<(u64, u64)> {
    let Some(set) = &observed.set else {
        let starts_empty =
            observed.pods.is_empty() && observed.claims.is_empty() && redis.spec.restore.is_none();
        return starts_empty.then_some((redis.spec.redis.resources.as_ref().map_or(0, limit), 0));
    };
    let (pod, info) = observed.master(redis)?;
    // From Kubernetes 1.33 on, the status has the limit in force, which a LimitRange may have set.
    let limit =
        match pods::container(pod, names::CONTAINER).and_then(|status| status.resources.as_ref()) {
            Some(in_force) => limit(in_force),
            None if observe::is_outdated(pod, set) => return None,
            None => {
                let server = set.spec.as_ref()?.template.spec.as_ref()?.containers.first()?;
                server.resources.as_ref().map_or(0, limit)
            }
        };
    Some((limit, info.memory))
}

/// In bytes, or 0 if there is none.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the cast saturates")]
fn limit(resources: &ResourceRequirements) -> u64 {
    let memory = resources.limits.as_ref().and_then(|limits| limits.get("memory"));
    // The library's conversions to integers read 1.5Gi as 1Gi.
    let bytes = memory.and_then(|memory| ParsedQuantity::try_from(memory).ok()?.to_bytes_f64());
    bytes.unwrap_or_default() as u64
}
