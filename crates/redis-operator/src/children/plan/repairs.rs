//! Plans the repair of a server that exits because it cannot load its files, by refilling it from the master.
//!
//! The operator asks for that with an annotation on the pod. When the container next starts, start.sh moves the files
//! into a folder on the same volume. The server then starts empty, and is pointed at the master like any new replica.
//!
//! A group is one Redis master and its replicas.

use std::fmt;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use operator_core::{Failure, pods};

use crate::children::observed::Observed;
use crate::model::import::Reason;
use crate::model::{damage, workload};
use crate::names;

/// After this many restarts the pod is deleted, because the kubelet's backoff is then longer than a new pod takes. A
/// pod with no volume, or from a template without start.sh, also gets this far, since it does not act on the
/// annotation.
const RESTARTS_BEFORE_REPLACING: i32 = 3;

#[derive(Debug)]
pub enum Repair {
    SetAside(Arc<Pod>),
    /// Removes the annotation that has the files set aside.
    Withdraw(Arc<Pod>),
    Replace(Arc<Pod>),
}

/// Whether a master other than `pod` serves, and has all that the group is known to have held. Before an import's
/// cut-over that is the old server. The reason `Syncing` is given only while it answers and has lost no data.
fn is_spare(pod: &Pod, observed: &Observed) -> bool {
    let reason = observed.status.import.as_ref().and_then(|import| import.reason);
    let is_syncing = observed.is_following() && reason == Some(Reason::Syncing);
    let has_master = observed.master().is_some_and(|(master, _)| master.uid() != pod.uid());
    !observed.is_behind() && (has_master || is_syncing)
}

pub fn plan(observed: &Observed) -> Vec<Repair> {
    let repair = |pod: &Arc<Pod>| {
        let ordered = pod.annotations().contains_key(names::SET_ASIDE);
        let loaded =
            observed.servers.get(&pod.name_any()).is_some_and(|server| !server.info.loading);
        if loaded || damage::cause(pod).is_none() || !is_spare(pod, observed) {
            return ordered.then(|| Repair::Withdraw(pod.clone()));
        }
        // The pod that replaces an outdated one may be able to read the files.
        let outdated = observed.set.as_deref().is_none_or(|set| workload::is_outdated(pod, set));
        if outdated || workload::is_running(pod) {
            None
        } else if pods::container(pod, names::CONTAINER)?.restart_count >= RESTARTS_BEFORE_REPLACING
        {
            Some(Repair::Replace(pod.clone()))
        } else {
            (!ordered).then(|| Repair::SetAside(pod.clone()))
        }
    };
    let staying = observed.pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
    staying.filter_map(repair).collect()
}

/// Names the first pod that cannot load its data, and what comes next.
pub fn failure(observed: &Observed) -> Option<Failure> {
    let (pod, fault) = observed.pods.iter().find_map(|pod| Some((pod, damage::describe(pod)?)))?;
    let next = if is_spare(pod, observed) {
        "They are set aside, and it is refilled from the master".into()
    } else if observed.record().is_some_and(|record| record.size == 1) {
        format!(
            "They are the only copy, and are left as they are. Repair them, or restore a backup under a new name. See kubectl logs {} -c redis",
            pod.name_any()
        )
    } else {
        format!(
            "They are left as they are until a master is shown to hold the data. See kubectl logs {} -c redis",
            pod.name_any()
        )
    };
    Some(Failure::transient("DataUnreadable", format!("Cannot go on: {fault}. {next}")))
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SetAside(pod) => write!(f, "set the files of pod {} aside", pod.name_any()),
            Self::Withdraw(pod) => {
                write!(f, "withdraw the order to set the files of pod {} aside", pod.name_any())
            }
            Self::Replace(pod) => write!(f, "replace pod {}", pod.name_any()),
        }
    }
}
