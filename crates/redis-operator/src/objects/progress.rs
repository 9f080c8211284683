//! Says how far the servers are from the spec.

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::ResourceExt;
use operator_core::{Failure, Outcome, conditions, pods};

use super::claims::Claims;
use super::{Observed, damage};
use crate::api::{Phase, Redis};
use crate::config::{Hold, Stored, Wanted};
use crate::controller::topology;
use crate::settings::Settings;
use crate::{names, observe};

pub const CONFIG_APPLIED: &str = "ConfigApplied";
pub const KEYS_IGNORED: &str = "KeysIgnored";
pub const MEMORY_TIGHT: &str = "MemoryTight";
pub const INVALID: &str = "InvalidConfig";
pub const APPLYING: &str = "Applying";

/// The condition `ConfigApplied`, which covers users and passwords too.
pub struct ConfigState {
    pub applied: bool,
    pub reason: &'static str,
    pub message: String,
}

/// What the servers should have.
pub struct Goal<'a> {
    pub settings: &'a Settings,
    pub stored: &'a Stored,
    pub hold: Option<&'a Hold>,
    pub wanted: &'a Wanted,
    /// TLS has further steps to go.
    pub tls_pending: bool,
}

pub fn config(redis: &Redis, observed: &Observed, set: &StatefulSet, goal: &Goal) -> ConfigState {
    let Goal { settings, stored, hold, wanted, tls_pending } = *goal;
    let not = |reason, message: String| ConfigState { applied: false, reason, message };
    let complaint = observed
        .servers
        .iter()
        .find_map(|(pod, (notes, _))| Some((pod, notes.complaint.as_ref()?)));
    let said =
        redis.status.as_ref().and_then(|it| conditions::find(&it.conditions, CONFIG_APPLIED));
    let was_applied = said.is_some_and(|it| {
        it.status == "True" && it.observed_generation == redis.metadata.generation
    });
    let running = observed.pods.iter().filter(|pod| observe::is_running(pod));
    let untuned = running.map(|pod| pod.name_any()).find(|pod| match observed.servers.get(pod) {
        Some((notes, info)) if notes.tuned.is_some() => !settings.are_on(notes, info),
        // A new connection knows nothing yet, which must not make a restarted operator write.
        _ => !was_applied,
    });
    let outdated = observed.pods.iter().any(|pod| observe::is_outdated(pod, set));
    match hold {
        Some(Hold::Refused(failure)) => return not(INVALID, failure.message().into()),
        Some(Hold::Untried(_)) => return not("Trying", TRYING.into()),
        None => {}
    }
    let unloaded = observed.servers.iter().find(|(_, (notes, _))| notes.unloaded.is_some());
    let misdialled = observed.servers.values().any(|(_, info)| settings.is_misdialled(info));
    if let Some((pod, _)) = unloaded {
        not(
            "LoadingCertificate",
            format!(
                "Pod {pod} has yet to load the certificate. If that takes over two minutes, see kubectl logs {pod} -c redis"
            ),
        )
    } else if tls_pending || misdialled {
        not(
            APPLYING,
            "TLS is changed in steps, each once every ready pod has taken the last".into(),
        )
    } else if let Some(pod) = untuned {
        not(APPLYING, format!("Pod {pod} has yet to be given the users and configuration"))
    } else if let Some((pod, complaint)) = complaint {
        not(INVALID, format!("Pod {pod} refused {complaint}"))
    } else if stored.aof_pending {
        not("WritingAof", "Waiting until every server has written its append-only file".into())
    } else if outdated {
        not("RollingUpdate", "Some pods have yet to be replaced".into())
    } else if let Some(memory) = stored.memory.filter(|memory| memory.is_tight()) {
        let message = format!(
            "The group held more than its memory limit leaves room for, so maxmemory is {} and the kernel may kill a server while it saves. Raise spec.redis.resources.limits.memory to {}Mi",
            memory.maxmemory,
            memory.ample_limit()
        );
        ConfigState { applied: true, reason: MEMORY_TIGHT, message }
    } else if wanted.ignored.is_empty() {
        ConfigState {
            applied: true,
            reason: "Applied",
            message: "The servers have the spec's configuration".into(),
        }
    } else {
        let message = format!(
            "The operator sets these itself, and ignores them in spec.config: {}",
            wanted.ignored.join(", ")
        );
        ConfigState { applied: true, reason: KEYS_IGNORED, message }
    }
}

const TRYING: &str =
    "A change is tried on a replica first, once one answers and all run the same version";

pub fn outcome(
    redis: &Redis,
    observed: &Observed,
    set: &StatefulSet,
    config: &ConfigState,
    untried: bool,
    claims: &Claims,
) -> Result<Outcome, Failure> {
    let waiting = |reason, message: String| Ok(Outcome::waiting(reason, message).silent());
    if let Some(failure) = damage::failure(redis, observed) {
        return Err(failure);
    }
    if let Some(fault) = observed.pods.iter().find_map(|pod| pods::fault(pod)) {
        return Err(Failure::transient("PodFault", format!("Cannot go on: {fault}")));
    }
    if config.reason == INVALID {
        return Err(Failure::terminal(INVALID, config.message.clone()));
    }
    if let Some(refusal) = &observed.refusal {
        return Err(refusal.clone());
    }
    let (name, wanted) = (redis.name_any(), redis.spec.replicas);
    let Some(record) = topology(redis).filter(|record| record.phase == Phase::Stable) else {
        return waiting("Electing", "Waiting for a master".into());
    };
    if record.size > wanted || observed.pods.len() > wanted as usize {
        return waiting(
            "ScalingDown",
            format!(
                "Scaling down to {wanted} pods, once the master and its quorum are among those"
            ),
        );
    }
    let rolling = observed.pods.iter().any(|pod| observe::is_outdated(pod, set));
    for ordinal in 0..wanted {
        let name = names::pod(&name, ordinal);
        let pod = observed.pods.iter().find(|pod| pod.name_any() == name);
        let serves = |uid: &String| {
            pod.is_some_and(|pod| pod.metadata.uid.as_ref() == Some(uid) && pods::is_ready(pod))
        };
        if !record.in_sync().chain([&record.master]).any(|process| serves(&process.uid)) {
            return waiting(
                if rolling { "RollingUpdate" } else { "Syncing" },
                format!("Waiting for pod {name} to be ready and in sync"),
            );
        }
    }
    if rolling {
        return Ok(Outcome::waiting(
            "RollingUpdate",
            "Replacing the outdated pods one at a time, the master last",
        ));
    }
    if untried {
        return waiting("Trying", TRYING.into());
    }
    if !config.applied {
        return waiting(config.reason, config.message.clone());
    }
    if let Some(claim) = &claims.growing {
        return Ok(Outcome::waiting(
            "GrowingVolume",
            format!("Waiting for volume {claim} to grow"),
        ));
    }
    Ok(Outcome::done("Reconciled", format!("{wanted} pods are in sync and match the spec")))
}
