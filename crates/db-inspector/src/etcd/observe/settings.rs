//! Completes the `View`, which is the cluster's state as the planner reads it: which Secrets are missing, whether clients
//! must wait for authentication, and each member's quota. Nothing here does I/O.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::model::etcd::{Quota, Secrets, Spec, View};
use crate::model::{ByName, Record};
use crate::names::SERVING;
use crate::names::etcd::{DEFAULT_QUOTA, QUOTA, Side};

/// Adds the Secrets, the checksum that members restart by, and which members cannot start for want of a Secret.
pub fn add_secrets(view: &mut View, spec: &Spec, record: &Record, secrets: Secrets) {
    let config = &spec.config;
    let own = spec.secret(Side::Client).and_then(|name| secrets.pems(name, Side::Client).err());
    let lacks_key =
        config.auth.as_ref().is_some_and(|auth| secrets.token_key(&spec.key, auth).is_err());
    let trust = secrets.trust(spec);
    // The planner makes or reports the generated Secrets and the key for tokens.
    if lacks_key || config.generated.is_some() && trust.is_err() {
        view.missing_secrets = record.members.iter().map(|member| member.name.clone()).collect();
    }
    if config.generated.is_none() {
        let of_members = trust.as_ref().err().filter(|_| !lacks_key).cloned();
        let problem = own.or(of_members).or_else(|| secrets.server_fault(spec));
        view.access_problem = problem.or(view.access_problem.take());
    }
    view.trust = trust.unwrap_or_default();
    view.detail.secrets = secrets;
}

/// Keeps clients out of a new cluster until its authentication is on, and its users are the spec's and not a backup's.
pub fn await_logins(view: &mut View, spec: &Spec, record: &Record, running: &ByName<Pod>) {
    let Some(auth) = &spec.config.auth else { return };
    let is_applied = view.detail.logins.is_on == Some(true)
        && record.marks.contains(&view.detail.secrets.applied_mark(auth, record));
    // After the status was lost, only the Pods' labels show that clients have been let in.
    let is_serving = running.values().any(|pod| pod.labels().contains_key(SERVING));
    if spec.awaits_logins(record) && !is_applied && !is_serving {
        view.detail.awaits_logins = true;
        view.withholds_service = true;
        view.not_serving
            .get_or_insert_with(|| "Clients are let in once authentication is on".into());
    }
}

/// Adds the quota that each member runs with, and which members are to restart for a larger one.
///
/// A member restarts only once it has used half of its quota, so that growing a volume usually restarts nothing.
pub fn add_quotas(view: &mut View, spec: &Spec, running: &ByName<Pod>) {
    let wanted = spec.config.quota;
    for (name, pod) in running {
        let quota = match (pod.annotations().get(QUOTA), wanted) {
            (Some(text), _) => text.parse().ok(),
            (None, Quota::Given(bytes)) => bytes,
            (None, Quota::OfVolume(_)) => Some(DEFAULT_QUOTA),
        };
        let Some((quota, status)) = quota.zip(view.detail.statuses.get(name)) else { continue };
        if matches!(wanted, Quota::OfVolume(larger) if larger > quota)
            && status.db_size >= quota / 2
        {
            view.outgrown.insert(name.clone());
        }
        view.detail.quotas.insert(name.clone(), quota);
    }
}
