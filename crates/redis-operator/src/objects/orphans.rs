//! Tells a deletion with `--cascade=orphan`, after which everything must stay.
//!
//! The garbage collector takes the owner reference off each child, and then its finalizer `orphan` off
//! the resource. So either the finalizer is still there, or the children have no owner.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use operator_core::{Cache, Doing, Failure, Key, Kind, Subject};

use crate::api::Redis;
use crate::controller::World;
use crate::names;
use crate::resources::Children;

pub async fn is_orphaning(world: &World, redis: &Redis) -> Result<bool, Failure> {
    Ok(redis.metadata.deletion_timestamp.is_some()
        && (redis.finalizers().iter().any(|finalizer| finalizer == "orphan")
            || is_disowned::<StatefulSet>(world, redis).await?
            || is_disowned::<ConfigMap>(world, redis).await?))
}

/// It reads the child live, since the cache may be behind the resource's.
async fn is_disowned<K: Kind>(world: &World, redis: &Redis) -> Result<bool, Failure> {
    let key = Key::of(redis).sibling(names::child(&redis.name_any()));
    let child = world.cx.api::<K>(&key.namespace).get_metadata_opt(&key.name).await;
    let child = child.doing(format!("read {} {}", K::kind(&()), key.name))?;
    Ok(child.is_some_and(|child| child.owner_references().is_empty()))
}

/// Fails if a child has lost its owner to a deletion that the cache does not show yet: applying would
/// own it again, and have it deleted with the resource.
pub async fn check_before_owning(
    world: &World,
    subject: &Subject<Redis>,
    children: &Children,
) -> Result<(), Failure> {
    fn lacks_owner<K: Kind>(cache: &Cache<K>, key: &Key) -> bool {
        cache.get(key).is_some_and(|child| child.owner_references().is_empty())
    }
    let key = subject.key();
    let child = key.sibling(names::child(&key.name));
    let mut services = children.services.iter().map(|service| key.sibling(service.name_any()));
    let disowned = lacks_owner(&world.sets, &child)
        || lacks_owner(&world.config_maps, &child)
        || lacks_owner(&world.secrets, &child)
        || lacks_owner(&world.budgets, &child)
        || lacks_owner(&world.policies, &child)
        || services.any(|service| lacks_owner(&world.services, &service));
    if disowned && subject.refresh().await?.metadata.deletion_timestamp.is_some() {
        return Err(Failure::conflict("The resource is being deleted"));
    }
    Ok(())
}
