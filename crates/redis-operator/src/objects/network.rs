//! Decides whether a group has a NetworkPolicy.
//!
//! A group that needs no login has one by default, unless it is older than that default: its clients
//! may be anywhere. The Secret records which it is. The StatefulSet and the claims carry a stamp, for
//! when the Secret is made anew.

use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::ResourceExt;
use operator_core::network::Admission;

use super::Observed;
use crate::access::Access;
use crate::api::Redis;
use crate::{names, resources};

/// For a group whose Secret is being made.
pub fn is_closed_by_default(observed: &Observed) -> bool {
    let of_claims = observed.claims.iter().map(|claim| claim.annotations());
    let mut earlier = observed.set.iter().map(|set| set.annotations()).chain(of_claims).peekable();
    earlier.peek().is_none()
        || earlier.any(|annotations| annotations.contains_key(names::CLOSED_BY_DEFAULT))
}

pub fn names_scrapers(redis: &Redis) -> bool {
    let admission = Admission::resolve(redis.spec.network_policy.as_ref(), false);
    admission.is_some_and(|admission| admission.scrapers.is_some())
}

/// `applied` says that every server has what `access` holds. Until then, a new login may not be in force.
pub fn policy(
    redis: &Redis,
    observed: &Observed,
    access: &Access,
    applied: bool,
) -> Option<NetworkPolicy> {
    let is_login_pending = observed.policy.is_some() && !applied;
    let closed = access.closed_by_default && (!access.needs_login() || is_login_pending);
    let admission = Admission::resolve(redis.spec.network_policy.as_ref(), closed)?;
    Some(resources::policy(redis, &admission, &observed.own_namespace))
}
