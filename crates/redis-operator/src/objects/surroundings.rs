//! Writes the optional children: the NetworkPolicy and the PodMonitor.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use operator_core::conditions::{self, Conditions};
use operator_core::monitoring::{self, PodMonitor};
use operator_core::{Failure, Owner, Subject};

use crate::api::Redis;
use crate::controller::World;
use crate::{names, resources};

const MONITORED: &str = "Monitored";

pub async fn keep_policy(
    owner: &Owner,
    wanted: Option<&NetworkPolicy>,
    live: Option<Arc<NetworkPolicy>>,
) -> Result<(), Failure> {
    match wanted {
        Some(policy) => owner.apply(policy, live.as_deref()).await.map(drop),
        None => owner.prune(live.as_slice(), |_| false).await.map(drop),
    }
}

pub async fn keep_monitor(world: &World, subject: &Subject<Redis>) -> Result<(), Failure> {
    let (redis, key) = (subject.get(), subject.key());
    let (owner, child) = (Owner::new(&world.cx, &*redis), key.sibling(names::child(&key.name)));
    let said = redis.status.as_ref().and_then(|it| conditions::find(&it.conditions, MONITORED));
    let applied = match resources::servers_monitor(&redis) {
        Some(monitor) => Some(monitoring::apply(&owner, &monitor).await?),
        None if said.is_none() => return Ok(()),
        None => {
            monitoring::remove::<PodMonitor>(&world.cx, &owner, &key.namespace, &child.name)
                .await?;
            None
        }
    };
    let written = subject.write_status(|status| {
        let mut conditions =
            Conditions::new(&mut status.conditions, redis.metadata.generation, Timestamp::now());
        match applied {
            Some(true) => conditions.set(MONITORED, true, "Applied", "The PodMonitor exists"),
            Some(false) => conditions.set(
                MONITORED,
                false,
                "KindMissing",
                "spec.monitoring.podMonitor waits for the Prometheus Operator's PodMonitor definition",
            ),
            None => conditions.remove(MONITORED),
        }
    });
    written.await.map(drop)
}
