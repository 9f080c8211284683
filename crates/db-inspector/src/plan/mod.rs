//! Every decision of the loop, as a pure function of the resource, what was observed and the time.
//!
//! A pass updates the ledger from what it sees (`marks`, `adopt`, `inspect`), works out the one change that is
//! due (`intent`, `recover`), takes that change's plan a step on (`actions`), and whatever came of
//! that, keeps every member's Pod and claim in place (`heal`). The engine's errands run beside it.

pub mod actions;
mod adopt;
mod deletion;
mod heal;
mod image;
mod inspect;
mod intent;
pub mod marks;
mod recover;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use inspect::trouble;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Resource, ResourceExt};
use operator_core::refusal::{Cause, Refusal};
use operator_core::{Failure, Outcome, Severity, text};
use serde_json::Value;

use crate::annotations;
use crate::api::{Ledger, MAINTENANCE, MONITOR};
use crate::engine::{Engine, Orders, SecretWrite, Shared, Surroundings};
use crate::observe::{self, Observed};
use crate::spec::Spec;
use crate::view::View;

/// The shortest and the longest pause between two passes.
pub const SOON: Duration = Duration::from_millis(250);
pub const AT_REST: Duration = Duration::from_secs(10);

/// The seconds that a server which has never joined gets to end.
pub const SHORT_GRACE: u32 = 5;

/// What one pass is to write, and how it ends if all of that works.
pub struct Pass<C> {
    /// The ledger, if it has changed.
    pub ledger: Option<Ledger>,
    /// Whether the resource is to have the finalizer. `None` leaves it as it is.
    pub finalizer: Option<bool>,
    pub shared: Option<Shared>,
    pub effects: Vec<Effect<C>>,
    pub events: Vec<(Severity, String, String)>,
    pub outcome: Result<Outcome, Failure>,
}

pub enum Effect<C> {
    CreateClaim(Box<PersistentVolumeClaim>),
    CreatePod(Box<Pod>),
    PatchClaim(Arc<PersistentVolumeClaim>, Value),
    PatchPod(Arc<Pod>, Value),
    GrowClaim(Arc<PersistentVolumeClaim>, Quantity),
    DeletePod(Arc<Pod>),
    /// Gives the server only [`SHORT_GRACE`]: one that is still starting may not obey SIGTERM.
    AbortPod(Arc<Pod>),
    SetGate(Arc<Pod>, bool),
    /// Does not wait for the Pod's node, so it is only for a member with no data.
    ForcePod(Arc<Pod>),
    WriteSecret(SecretWrite),
    DeleteSecret(Arc<Secret>),
    /// Needs the database's word that it has no use for this member.
    DeleteClaim {
        claim: Arc<PersistentVolumeClaim>,
        member: String,
    },
    /// The user has deleted the database.
    DiscardClaim(Arc<PersistentVolumeClaim>),
    Call(C),
    /// A call that is no part of the plan.
    Errand(C),
}

impl<C: fmt::Display> fmt::Display for Effect<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CreateClaim(claim) => write!(f, "create volume {}", claim.name_any()),
            Self::CreatePod(pod) => write!(f, "create pod {}", pod.name_any()),
            Self::PatchClaim(claim, _) => write!(f, "stamp volume {}", claim.name_any()),
            Self::PatchPod(pod, _) => write!(f, "label pod {}", pod.name_any()),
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
            Self::Call(call) | Self::Errand(call) => call.fmt(f),
        }
    }
}

impl<C> Pass<C> {
    fn only(outcome: Result<Outcome, Failure>) -> Self {
        let (effects, events) = (Vec::new(), Vec::new());
        Self { ledger: None, finalizer: None, shared: None, effects, events, outcome }
    }
}

pub fn is_paused<E: Engine>(resource: &E::Resource, orders: &Orders) -> bool {
    orders.paused || annotations::is_in_maintenance::<E>(resource)
}

pub fn plan<E: Engine>(
    resource: &E::Resource,
    observed: &Observed<E>,
    now: Timestamp,
) -> Pass<E::Call> {
    let (orders, stored) = (E::orders(resource), observe::ledger_of::<E>(resource));
    if resource.meta().deletion_timestamp.is_some() {
        return deletion::finalize(resource, &orders, &stored, observed);
    }
    let refusal =
        observed.resolved.refusal.as_ref().map(|why| Failure::terminal("InvalidSpec", why));
    let Some((spec, text)) = &observed.resolved.accepted else {
        return Pass::only(Err(refusal.unwrap_or_else(|| Failure::terminal("InvalidSpec", ""))));
    };
    let mut planner = Planner {
        resource,
        observed,
        spec,
        view: &observed.view,
        now,
        ledger: stored.clone(),
        effects: Vec::new(),
        events: Vec::new(),
        blocked: refusal.into_iter().collect(),
        has_moved_marks: false,
    };
    let paused = is_paused::<E>(resource, &orders);
    if observed.hurried {
        if !paused && observed.view.obstacle.is_none() {
            planner.heal_unasked();
        }
        let outcome = Ok(waiting("Healing", "Missing Pods are made again", SOON));
        return Pass { effects: planner.effects, ..Pass::only(outcome) };
    }
    let outcome = if paused { Ok(planner.pause()) } else { planner.run() };

    let Planner { mut ledger, mut effects, events, .. } = planner;
    for effect in &mut effects {
        if let Effect::DeletePod(pod) = effect
            && let Some(quicker) = heal::abort(pod)
        {
            *effect = quicker;
        }
    }
    let exists = !ledger.members.is_empty();
    if exists && !paused {
        ledger.accepted_spec = Some(text.clone());
    }
    let uid = resource.meta().uid.as_deref().unwrap_or_default();
    let surroundings = Surroundings { uid, services: &observed.services, now };
    let shared = (exists && !paused).then(|| E::shared(spec, &ledger, &surroundings));
    let monitor = shared.as_ref().and_then(|shared| shared.monitor.as_ref());
    ledger.marks.extend(monitor.map(|monitor| format!("{MONITOR}{}", monitor.name_any())));
    let has_volumes = spec.groups.iter().any(|group| group.claim.is_some());
    Pass {
        finalizer: exists
            .then_some(has_volumes && !orders.retain_volumes || ledger.cluster_id.is_none()),
        shared,
        ledger: (ledger != stored).then_some(ledger),
        effects,
        events,
        outcome,
    }
}

struct Planner<'a, E: Engine> {
    resource: &'a E::Resource,
    observed: &'a Observed<E>,
    spec: &'a Spec<E::Config>,
    view: &'a View<E::Detail>,
    now: Timestamp,
    ledger: Ledger,
    effects: Vec<Effect<E::Call>>,
    events: Vec<(Severity, String, String)>,
    /// What the user has to mend. Each holds up only the change concerned.
    blocked: Vec<Failure>,
    /// Whether this pass has moved marks on, and so copies them to the claims and Pods.
    has_moved_marks: bool,
}

impl<E: Engine> Planner<'_, E> {
    fn pause(&mut self) -> Outcome {
        // Time spent in maintenance must not count against a member.
        self.ledger.members.iter_mut().for_each(|member| member.unready_since = None);
        let message = format!("Nothing is changed while spec.paused or {MAINTENANCE} is true");
        Outcome::waiting("Paused", message)
    }

    fn run(&mut self) -> Result<Outcome, Failure> {
        if self.ledger.members.is_empty() {
            return self.begin();
        }
        self.ledger.layout = Some(self.spec.layout.clone());
        // In the pass that ends a hold, the view still shows what the old marks led to.
        let was_held = self.ledger.is_held();
        self.review_marks();
        let step = if was_held || self.ledger.is_held() {
            self.hold();
            None
        } else if self.adopt() {
            // The database has not been asked about the newcomers yet.
            return Ok(waiting("Adopting", "Members were found that the status lacked", SOON));
        } else {
            self.inspect();
            self.choose_image();
            self.follow_recovery_order();
            self.execute()
        };
        self.heal();

        let errands =
            E::errands(self.spec, &self.ledger, self.view, &self.observed.cordoned, self.now);
        self.ledger.marks = errands.marks;
        for (setting, value) in errands.founding {
            self.ledger.founding.entry(setting).or_insert(value);
        }
        self.blocked.extend(errands.blocked);
        let outcome = self.conclude(step, &errands.waiting);
        let soon = !errands.secrets.is_empty() || !errands.waiting.is_empty();
        self.effects.splice(..0, errands.secrets.into_iter().map(Effect::WriteSecret));
        self.effects.extend(errands.calls.into_iter().map(Effect::Errand));
        let delay = if soon { SOON * 4 } else { AT_REST };
        outcome.map(|it| it.recheck(delay)).map_err(|it| it.recheck(delay))
    }

    /// Tells the user the most pressing thing.
    fn conclude(
        &mut self,
        step: Option<Result<Outcome, Failure>>,
        errands: &[String],
    ) -> Result<Outcome, Failure> {
        if let Some(alarm) = marks::alarm(&self.ledger) {
            return Err(alarm.recheck(AT_REST / 4));
        }
        if let Some(obstacle) = &self.view.obstacle {
            return Err(Failure::terminal("Unreachable", obstacle).recheck(AT_REST / 4));
        }
        let troubles = self.troubles();
        if self.ledger.cluster_id.is_none() {
            let message = format!("The members have yet to form a quorum: {troubles}");
            return match self.blocked.first() {
                Some(failure) => Err(failure.clone()),
                None => Ok(waiting("Creating", message, SOON * 4)),
            };
        }
        if let Some(refusal) = self.refusal_in_place_of_quorum() {
            return refused(refusal);
        }
        if let Some(outage) = self.outage(&troubles) {
            return outage;
        }
        if let Some(failure) = self.blocked.first() {
            let delay = if step.is_some() { SOON * 4 } else { AT_REST };
            return Err(failure.clone().recheck(delay));
        }
        if let Some(step) = step {
            return step;
        }
        if !self.view.alarms.is_empty() {
            return Err(Failure::terminal("Alarm", self.view.alarms.join("; ")));
        }
        if let Some(refusal) = self.view.refusals.iter().min_by_key(|it| passes_by_itself(it)) {
            return refused(refusal);
        }
        if !troubles.is_empty() {
            return Ok(waiting("Degraded", troubles, AT_REST / 4));
        }
        if !self.has_wanted_image() {
            let message = format!("A Pod is trying the image {}", self.spec.image.image);
            return Ok(waiting("TryingImage", message, AT_REST));
        }
        if let Some(claim) = self.growing_claim() {
            return Ok(waiting("Growing", format!("Volume {claim} is being grown"), AT_REST));
        }
        if !errands.is_empty() {
            return Ok(waiting("Updating", errands.join("; "), AT_REST));
        }
        // A database that is written to gets new marks every minute, and is up to date all the same.
        let copies_marks = |effect: &Effect<E::Call>| {
            self.has_moved_marks && matches!(effect, Effect::PatchClaim(..) | Effect::PatchPod(..))
        };
        if !self.effects.iter().all(copies_marks) {
            return Ok(waiting("Updating", "Pods and volumes are being brought up to date", SOON));
        }
        Ok(Outcome::done("UpToDate", "Every member is healthy and as the spec says"))
    }

    fn troubles(&self) -> String {
        let troubles = self.ledger.members.iter().filter_map(|member| {
            let trouble = trouble(&self.spec.key, self.observed, member)?;
            Some(format!("{}: {trouble}", member.name))
        });
        troubles.collect::<Vec<_>>().join("; ")
    }

    fn block(&mut self, reason: &'static str, message: String) {
        self.blocked.push(Failure::terminal(reason, message));
    }

    fn event(&mut self, severity: Severity, reason: &str, message: String) {
        self.events.push((severity, reason.to_owned(), message));
    }

    fn age(&self, since: &Time) -> Duration {
        self.now.duration_since(since.0).try_into().unwrap_or_default()
    }

    /// Sixteen random digits, different for each purpose.
    fn random(&self, purpose: &str) -> String {
        text::checksum(&(&self.observed.random, purpose))
    }
}

fn passes_by_itself(refusal: &Refusal) -> bool {
    matches!(refusal.cause, Cause::Loading | Cause::Busy)
}

fn refused(refusal: &Refusal) -> Result<Outcome, Failure> {
    let (reason, message) = (refusal.cause.reason(), refusal.message());
    if passes_by_itself(refusal) {
        return Ok(waiting(reason, message, AT_REST / 4));
    }
    Err(Failure::terminal(reason, message).recheck(AT_REST / 4))
}

/// The plan's own Events tell of progress, so waiting adds none.
fn waiting(reason: &'static str, message: impl Into<String>, delay: Duration) -> Outcome {
    Outcome::waiting(reason, message).recheck(delay).silent()
}
