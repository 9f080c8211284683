//! The plan of one reconcile, as plain data: what to store, what to write, and what to report.
//!
//! A step is one write. This plan lasts for one reconcile, unlike the actions in `status.plan`, which last until a
//! change to a member is done.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use operator_core::{Failure, Outcome, Severity};
use serde_json::Value;

use crate::model::{Inherited, Record, SecretWrite};
use crate::resources::Shared;

/// The shortest and the longest pause between two reconciles of one resource.
pub const RECHECK_SOON: Duration = Duration::from_millis(250);
pub const RECHECK_IDLE: Duration = Duration::from_secs(10);
/// The grace period, in seconds, of a Pod whose member has never joined.
pub const SHORT_GRACE: u32 = 5;

/// What one reconcile is to write, and its outcome if all of that works.
pub struct Plan<C> {
    /// The operator's state to store in the status, if it has changed.
    pub record: Option<Record>,
    /// Whether the resource is to have the finalizer. `None` leaves it as it is.
    pub finalizer: Option<bool>,
    pub shared: Option<Shared>,
    /// Whether no step may run unless the NetworkPolicy is in place. A new database must not start open to all.
    pub requires_policy: bool,
    /// Whether the status is still the previous operator's, and so must not be written.
    pub leaves_status: bool,
    /// The writes to Pods, claims, Secrets and the database, in order.
    pub steps: Vec<Step<C>>,
    pub events: Vec<(Severity, String, String)>,
    pub outcome: Report,
}

/// One write to Kubernetes or to the database. `C` is the type of a request to this kind of database.
pub enum Step<C> {
    CreateClaim(Box<PersistentVolumeClaim>),
    CreatePod(Box<Pod>),
    /// Creates a Pod with no owner reference, so that Kubernetes does not delete it with the resource.
    CreateLastingPod(Box<Pod>),
    PatchClaim(Arc<PersistentVolumeClaim>, Value),
    PatchPod(Arc<Pod>, Value),
    /// Merges a patch into an object that the previous operator made.
    Adopt(Inherited, Value),
    /// Removes one of the previous operator's finalizers from the resource.
    RemoveFinalizer(String),
    GrowClaim(Arc<PersistentVolumeClaim>, Quantity),
    DeletePod(Arc<Pod>),
    /// Deletes a Pod with only [`SHORT_GRACE`], because a server that is still starting may ignore SIGTERM.
    AbortPod(Arc<Pod>),
    SetGate(Arc<Pod>, bool),
    /// Deletes a Pod without waiting for its node. The server may still run, so this is only for a member with no
    /// data.
    ForcePod(Arc<Pod>),
    WriteSecret(SecretWrite),
    DeleteSecret(Arc<Secret>),
    /// Deletes a member's claim, but only if the database confirms once more that it does not need the member.
    DeleteClaim {
        claim: Arc<PersistentVolumeClaim>,
        member: String,
    },
    /// Deletes a claim without asking the database, because the user has deleted the resource, or has had its data
    /// replaced and there is a backup of it.
    DiscardClaim(Arc<PersistentVolumeClaim>),
    Call(C),
    /// A request to the database that is no part of `status.plan`. If the database cannot take it yet, that is not
    /// reported.
    RoutineCall(C),
}

impl<C: fmt::Display> fmt::Display for Step<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CreateClaim(claim) => write!(f, "create volume {}", claim.name_any()),
            Self::CreatePod(pod) | Self::CreateLastingPod(pod) => {
                write!(f, "create pod {}", pod.name_any())
            }
            Self::PatchClaim(claim, _) => write!(f, "stamp volume {}", claim.name_any()),
            Self::PatchPod(pod, _) => write!(f, "label pod {}", pod.name_any()),
            Self::Adopt(object, _) => write!(f, "adopt {}", object.name()),
            Self::RemoveFinalizer(name) => write!(f, "remove the finalizer {name}"),
            Self::GrowClaim(claim, to) => write!(f, "grow volume {} to {}", claim.name_any(), to.0),
            Self::WriteSecret(write) => write!(f, "write Secret {}", write.name),
            Self::DeleteSecret(secret) => write!(f, "delete Secret {}", secret.name_any()),
            Self::AbortPod(pod) => write!(f, "delete pod {} with a short grace", pod.name_any()),
            Self::SetGate(pod, true) => write!(f, "open the gate of pod {}", pod.name_any()),
            Self::SetGate(pod, false) => write!(f, "close the gate of pod {}", pod.name_any()),
            Self::ForcePod(pod) => write!(f, "delete pod {} by force", pod.name_any()),
            Self::DeletePod(pod) => write!(f, "delete pod {}", pod.name_any()),
            Self::DeleteClaim { claim, .. } | Self::DiscardClaim(claim) => {
                write!(f, "delete volume {}", claim.name_any())
            }
            Self::Call(call) | Self::RoutineCall(call) => call.fmt(f),
        }
    }
}

impl<C> Plan<C> {
    /// A plan that writes nothing.
    pub fn only(outcome: Report) -> Self {
        let (record, finalizer, shared, steps, events) = Default::default();
        Self {
            record,
            finalizer,
            shared,
            requires_policy: false,
            leaves_status: false,
            steps,
            events,
            outcome,
        }
    }
}

/// An outcome that waits and publishes no Event, because the actions in `status.plan` publish their own.
pub fn waiting(reason: &'static str, message: impl Into<String>, delay: Duration) -> Outcome {
    Outcome::waiting(reason, message).recheck(delay).silent()
}

/// What a reconcile reports to the user.
pub type Report = Result<Outcome, Failure>;
