//! The boundary between the loop and a database.
//!
//! The loop owns time, the ledger, the plan and every write to Kubernetes. An engine knows its
//! resource, its Pods and its protocol. Only `discover`, `observe` and `call` do I/O, and an engine keeps no state.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::core::object::HasStatus;
use operator_core::backup::Recipe;
use operator_core::monitoring::ServiceMonitor;
use operator_core::{Failure, Key, Kind, Referenced};
use semver::Version;
use serde::Serialize;
use serde_json::Value;

use crate::api::{Action, Image, Ledger, Member};
use crate::observe::ByName;
use crate::settings::Settings;
use crate::spec::Spec;
use crate::status::Summary;
use crate::view::View;

pub type Labels = BTreeMap<String, String>;

pub trait Engine: Sized + Send + Sync + 'static {
    type Resource: Kind + HasStatus<Status = Self::Status>;
    type Status: Clone + Default + Serialize + Send + Sync;
    /// The part of an accepted spec that the loop does not read.
    type Config: Send + Sync;
    /// The part of a view that the loop does not read.
    type Detail: Default + Send + Sync;
    /// A request that changes the database.
    type Call: Display + Send + Sync;

    /// What a user may call the kind, in lower case. The first names the work queue.
    const SPELLINGS: &[&str];

    /// The prefix under which the operator that this one replaces takes the same annotations.
    const OTHER_PREFIX: Option<&str> = None;

    /// The annotations on the resource that only this kind takes.
    const OWN_ANNOTATIONS: &[&str] = &[];

    /// Whether one member can be made to carry on alone when the quorum is lost for good.
    const CAN_FORCE_QUORUM: bool;

    /// Whether a member converts its data as soon as it runs a new version, so that it cannot go back.
    const CONVERTS_DATA: bool;

    /// Whether clients reach members past the Service, so that a hold has to stop the servers.
    const STOPS_WHEN_HELD: bool = false;

    /// The parts of the resource that count even while its spec is refused.
    fn orders(resource: &Self::Resource) -> Orders;

    /// Fills in and checks a spec, or says which field to change. `running` stands in for a default image.
    fn accept(
        key: &Key,
        spec: &Value,
        running: Option<&Image>,
        settings: &Settings,
    ) -> Result<Spec<Self::Config>, String>;

    /// Fills in what a spec leaves open from the layout of the data that exists.
    fn inherit(_spec: &mut Spec<Self::Config>, _layout: &str) {}

    /// Whether data of one layout can be moved to another, member by member.
    fn can_convert(_from_layout: &str, _to_layout: &str) -> bool {
        false
    }

    /// What a database that is founded on this image keeps for good, as `Ledger::founding`.
    fn founding(_spec: &Spec<Self::Config>, _image: &Image) -> Labels {
        Labels::new()
    }

    /// Whether a member that runs `from` may be taken to `to`.
    fn check_upgrade(spec: &Spec<Self::Config>, from: &Version, to: &Version)
    -> Result<(), String>;

    /// Whether a member must first be started as `priming` on `from`, before its volume can be read by `to`.
    fn needs_priming(_from: &Version, _to: &Version) -> bool {
        false
    }

    /// The labels of all of a resource's Pods and claims, also under the operator that this one replaces.
    fn labels(key: &Key) -> Labels;

    /// A member's name, from ten random letters and digits.
    fn member_name(key: &Key, group: &str, random: &str) -> String;

    fn pod_name(_key: &Key, member: &Member) -> String {
        member.name.clone()
    }

    fn claim_name(_key: &Key, member: &Member) -> String {
        member.name.clone()
    }

    /// A member's Pod. Its labels and annotations are kept up to date without a restart.
    fn pod(
        spec: &Spec<Self::Config>,
        ledger: &Ledger,
        view: &View<Self::Detail>,
        member: &Member,
    ) -> Pod;

    /// A checksum of the user's settings that reach a member only through a new Pod.
    ///
    /// It covers nothing that a new release of the operator could change.
    fn revision(spec: &Spec<Self::Config>, member: &Member) -> String;

    /// A Pod that tries the spec's image. Its first container succeeds, or answers `discover`.
    fn image_probe(spec: &Spec<Self::Config>) -> Pod;

    /// Asks a running probe for its version, where the spec does not give it.
    fn discover(_probe: &Pod) -> impl Future<Output = Option<String>> + Send {
        async { None }
    }

    fn shared(spec: &Spec<Self::Config>, ledger: &Ledger, context: &Surroundings<'_>) -> Shared;

    /// Asks the members, whose running Pods are given by member name. It changes nothing.
    fn observe(
        secrets: &Referenced<Secret>,
        spec: &Spec<Self::Config>,
        ledger: &Ledger,
        pods: &BTreeMap<String, Arc<Pod>>,
    ) -> impl Future<Output = View<Self::Detail>> + Send;

    /// What the Pod's condition `IN_SYNC` is to say. `None` leaves it as it is.
    fn gate(_view: &View<Self::Detail>, _member: &Member, _pod: &Pod) -> Option<bool> {
        None
    }

    /// Allows an operation on a member, or says what it has to wait for.
    fn may(view: &View<Self::Detail>, operation: Operation, member: &str) -> Result<(), String>;

    /// The types of the actions that carry out a change: the loop's, from `plan::actions`, and its own.
    fn steps(change: Change, group: &str) -> &'static [&'static str];

    /// Upkeep to do when nothing else is.
    fn chore(spec: &Spec<Self::Config>, view: &View<Self::Detail>) -> Option<Chore>;

    /// What must not wait for the plan. `cordoned` names the members on nodes that are being drained.
    fn errands(
        _spec: &Spec<Self::Config>,
        ledger: &Ledger,
        _view: &View<Self::Detail>,
        _cordoned: &BTreeSet<String>,
        _now: Timestamp,
    ) -> Errands<Self::Call> {
        Errands { marks: ledger.marks.clone(), ..Errands::default() }
    }

    /// Where one of the engine's own actions stands.
    fn progress(
        spec: &Spec<Self::Config>,
        view: &View<Self::Detail>,
        action: &Action,
        now: Timestamp,
    ) -> Progress<Self::Call>;

    /// Sends a request. It may be one that was sent before.
    fn call(
        view: &View<Self::Detail>,
        call: &Self::Call,
    ) -> impl Future<Output = Result<Answer, Failure>> + Send;

    /// Facts from the engine's part of a view, for a person who chooses a survivor or runs `explain`.
    fn describe(view: &View<Self::Detail>, member: &str) -> Option<String>;

    fn ledger(status: &Self::Status) -> Ledger;

    fn store(status: &mut Self::Status, ledger: Ledger);

    fn conditions(status: &mut Self::Status) -> &mut Vec<Condition>;

    /// Writes the fields and conditions that users of this kind expect.
    fn publish(status: &mut Self::Status, summary: &Summary<'_, Self>);
}

pub struct Orders {
    pub spec: Value,
    pub paused: bool,
    pub retain_volumes: bool,
    /// The fields and annotations that are set and have no effect.
    pub unsupported: Vec<String>,
}

pub struct Surroundings<'a> {
    /// The resource's UID.
    pub uid: &'a str,
    /// Those of its Services that exist.
    pub services: &'a ByName<Service>,
    pub now: Timestamp,
}

/// The children that belong to no one member.
#[derive(Default)]
pub struct Shared {
    pub services: Vec<Service>,
    pub budgets: Vec<PodDisruptionBudget>,
    pub policy: Option<NetworkPolicy>,
    pub monitor: Option<ServiceMonitor>,
    pub backups: Option<Recipe>,
}

/// Work beside the plan. Each piece is judged by what is observed, so it can be repeated.
pub struct Errands<C> {
    pub secrets: Vec<SecretWrite>,
    pub calls: Vec<C>,
    /// The ledger's marks, which are stored before the calls are made.
    pub marks: BTreeSet<String>,
    /// Entries for `Ledger::founding`. One that it has already stays as it is.
    pub founding: Labels,
    /// What keeps the database from being up to date.
    pub waiting: Vec<String>,
    pub blocked: Vec<Failure>,
}

impl<C> Default for Errands<C> {
    fn default() -> Self {
        let (secrets, calls, marks, founding, waiting, blocked) = Default::default();
        Self { secrets, calls, marks, founding, waiting, blocked }
    }
}

pub type SecretData = BTreeMap<&'static str, Vec<u8>>;

pub struct SecretWrite {
    pub name: String,
    /// Whether it is kept for as long as the volumes are.
    pub lasting: bool,
    pub replaces: Option<Arc<Secret>>,
    /// Run only when it is written, because it draws randomness.
    pub make: Box<dyn FnOnce() -> Result<SecretData, String> + Send + Sync>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Take it down for a restart.
    Stop,
    /// Begin to do without it.
    Retire,
    /// Take it out of the database.
    Remove,
    /// Take it down for good.
    Shutdown,
    DeleteVolume,
    /// Start it under its old name on an empty volume.
    Refill,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Add,
    Remove,
    Restart,
}

pub struct Chore {
    pub name: &'static str,
    pub member: String,
    pub reason: String,
    pub steps: &'static [&'static str],
}

#[derive(Debug, PartialEq, Eq)]
pub enum Progress<C> {
    Done,
    /// Do this, then look again.
    Do(C),
    /// As `Do`, and the member cannot be kept afterwards, since the request may take effect late.
    Retire(C),
    /// As `Do`, and this annotation, which asked for it, is taken off the member's Pod.
    Fulfil(C, &'static str),
    /// The text completes "waits: ...".
    Wait(String),
    /// An earlier step no longer holds, so the plan is made anew.
    Abort,
}

pub enum Answer {
    Accepted,
    /// The database will take the request later. The text says why not now.
    NotYet(String),
}
