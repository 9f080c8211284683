//! Everything that one reconcile knows: the resource, the objects that it owns, and the database's answers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret, Service};
use operator_core::pods;

use crate::flags::Flags;
use crate::model::{ByName, Desired, Engine, Health, Member, View};

pub struct Observed<E: Engine> {
    pub flags: Arc<Flags>,
    /// Hexadecimal digits, from which the planner makes names and tokens.
    pub random: String,
    pub started: Instant,
    pub desired: Arc<Desired<E::Config>>,
    /// A member's Pod or claim that is absent here was absent from the API server, not only from a cache.
    pub pods: ByName<Pod>,
    pub claims: ByName<PersistentVolumeClaim>,
    pub services: ByName<Service>,
    /// The Secrets that the operator made for this resource and that no other resource names. They are read only
    /// while the resource is being deleted.
    pub secrets: ByName<Secret>,
    /// The Jobs of a restore, and their Pods.
    pub restore_jobs: Vec<Arc<Job>>,
    pub restore_pods: Vec<Arc<Pod>>,
    /// The members whose Pods are on cordoned nodes.
    pub cordoned: BTreeSet<String>,
    /// The version that the Pod which tests the spec's image has just reported.
    pub discovered: Option<String>,
    /// The Pods and claims that have this database's labels, but that another operator made. They are looked for only
    /// before a database is created.
    pub foreign: Vec<String>,
    pub view: View<E::Detail>,
    /// Whether observing stopped waiting for the database, to put back a Pod. `view` then holds only what the Secrets say.
    pub skipped_database: bool,
}

impl<E: Engine> Observed<E> {
    /// Why a member does not count as healthy. The text stays the same while the cause does.
    pub fn unhealthy_reason(&self, member: &Member) -> Option<String> {
        let pod = self.pods.get(&E::pod_name(&self.desired.key, member));
        let view = &self.view;
        if let Some(cause) = view.damaged.get(&member.name) {
            return Some(cause.clone());
        }
        if let Some(refusal) = view.refusal(&member.name).filter(|_| !view.is_healthy(&member.name))
        {
            return Some(format!("it says \"{}\"", refusal.quote));
        }
        Some(match (pod, view.health(&member.name)) {
            (None, _) => "it has no pod".into(),
            (Some(pod), _) if pod.metadata.deletion_timestamp.is_some() => {
                "its pod is ending".into()
            }
            (_, Some(Health::Healthy)) => return None,
            (_, Some(Health::Foreign(id))) => format!("it belongs to cluster {id}"),
            (Some(pod), Some(Health::Unproven(why))) => {
                pods::fault(pod).unwrap_or_else(|| why.clone())
            }
            (Some(pod), None) => pods::fault(pod).unwrap_or_else(|| "its pod is starting".into()),
        })
    }
}

/// What came of applying a plan.
#[derive(Default)]
pub struct Applied {
    /// The reconcile skipped the database to put back a Pod, and putting it back failed.
    pub failed_to_heal: bool,
}
