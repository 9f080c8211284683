//! Servers that exit because they cannot load their files, and refilling them from the master.
//!
//! The order is an annotation on the pod. When the container next starts, start.sh moves the files into
//! a folder on the same volume. The server then starts empty, and is attached like any new replica.

use std::fmt;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use operator_core::{Failure, Severity, Subject, pods};
use serde_json::json;

use super::Observed;
use crate::api::Redis;
use crate::controller::World;
use crate::{names, observe};

/// What the servers and start.sh log last, by cause. The rest of such a line may quote the data.
const TOO_NEW: [&str; 2] = ["Can't handle RDB format version", "log: it is in a newer format"];
const DAMAGED: [&str; 11] = [
    "Cannot load the append-only log",
    "Checking RDB file",
    "RDB ERROR DETECTED",
    "rdb file reading failure",
    "Wrong signature trying to load DB",
    "Short read or OOM loading DB",
    "reading the append only file",
    "Error reading the RDB",
    "Unable to obtain the AOF file",
    "FATAL AOF MANIFEST FILE ERROR",
    "Unexpected end of file reading",
];
/// After this many restarts the kubelet waits longer than a new pod takes. A pod with no volume, or
/// from a template without start.sh, also gets here, since it does not obey the order.
const RESTARTS_BEFORE_REPLACING: i32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Damaged,
    TooNew,
}

#[derive(Debug)]
pub enum Repair {
    SetAside(Arc<Pod>),
    /// Takes that order back.
    Keep(Arc<Pod>),
    Replace(Arc<Pod>),
}

/// Why the pod's server last exited, if that was over its files and it has not become ready since.
pub fn cause(pod: &Pod) -> Option<Cause> {
    let status = pods::container(pod, names::CONTAINER).filter(|status| !status.ready)?;
    let states = [&status.state, &status.last_state].into_iter().flatten();
    let exit = states.filter_map(|state| state.terminated.as_ref()).next()?;
    // A server that ends on a signal may have said these words long before, of a master's data.
    let log = exit.message.as_deref().filter(|_| exit.exit_code == 1)?;
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| log.contains(phrase));
    if says(&TOO_NEW) { Some(Cause::TooNew) } else { says(&DAMAGED).then_some(Cause::Damaged) }
}

/// Says so if the pod's server is down because it cannot load its files.
pub fn of(pod: &Pod) -> Option<String> {
    let why = match cause(pod).filter(|_| !observe::is_running(pod))? {
        Cause::Damaged => "its files are damaged or incomplete",
        Cause::TooNew => "its files were written by a newer server than its image",
    };
    Some(format!("pod {} cannot load its data: {why}", pod.name_any()))
}

/// Whether a master other than `pod` serves, and has all that the group is known to have held.
fn is_spare(pod: &Pod, redis: &Redis, observed: &Observed) -> bool {
    !super::is_behind(redis)
        && observed.master(redis).is_some_and(|(master, _)| master.uid() != pod.uid())
}

pub(super) fn plan(redis: &Redis, observed: &Observed) -> Vec<Repair> {
    let repair = |pod: &Arc<Pod>| {
        let ordered = pod.annotations().contains_key(names::SET_ASIDE);
        let loaded = observed.servers.get(&pod.name_any()).is_some_and(|(_, info)| !info.loading);
        if loaded || cause(pod).is_none() || !is_spare(pod, redis, observed) {
            return ordered.then(|| Repair::Keep(pod.clone()));
        }
        // The pod that replaces an outdated one may be able to read the files.
        let outdated = observed.set.as_deref().is_none_or(|set| observe::is_outdated(pod, set));
        if outdated || observe::is_running(pod) {
            None
        } else if pods::container(pod, names::CONTAINER)?.restart_count >= RESTARTS_BEFORE_REPLACING
        {
            Some(Repair::Replace(pod.clone()))
        } else {
            (!ordered).then(|| Repair::SetAside(pod.clone()))
        }
    };
    observed
        .pods
        .iter()
        .filter(|pod| pod.metadata.deletion_timestamp.is_none())
        .filter_map(repair)
        .collect()
}

/// Names the first pod that cannot load its data, and what comes next.
pub(super) fn failure(redis: &Redis, observed: &Observed) -> Option<Failure> {
    let (pod, fault) = observed.pods.iter().find_map(|pod| Some((pod, of(pod)?)))?;
    let next = if is_spare(pod, redis, observed) {
        "They are set aside, and it is refilled from the master".into()
    } else {
        format!(
            "They are left as they are until a master is shown to hold the data. See kubectl logs {} -c redis",
            pod.name_any()
        )
    };
    Some(Failure::transient("DataUnreadable", format!("Cannot go on: {fault}. {next}")))
}

pub(super) async fn repair(
    world: &World,
    subject: &Subject<Redis>,
    repairs: &[Repair],
) -> Result<(), Failure> {
    let order = async |pod: &Pod, token: Option<String>| {
        let patch = json!({ "metadata": { "annotations": { names::SET_ASIDE: token } } });
        world.cx.merge_into(&world.pods, pod, patch).await
    };
    for repair in repairs {
        match repair {
            Repair::SetAside(pod) => {
                order(pod, pod.resource_version()).await?;
                let message = format!(
                    "The master holds the data, and {}. They are moved to /data/set-aside-*, and the pod is refilled",
                    of(pod).unwrap_or_default()
                );
                subject.event(Severity::Warning, "FilesSetAside", &message).await;
            }
            Repair::Keep(pod) => order(pod, None).await?,
            Repair::Replace(pod) => drop(world.cx.delete(&**pod).await?),
        }
    }
    Ok(())
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SetAside(pod) => write!(f, "set the files of pod {} aside", pod.name_any()),
            Self::Keep(pod) => {
                write!(f, "withdraw the order to set the files of pod {} aside", pod.name_any())
            }
            Self::Replace(pod) => write!(f, "replace pod {}", pod.name_any()),
        }
    }
}
