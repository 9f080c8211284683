//! Typed builders of the Kubernetes objects that make up a database.

pub mod arangodb;
pub mod etcd;
pub mod member;
pub mod parts;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use operator_core::backup::Recipe;
use operator_core::monitoring::ServiceMonitor;

use crate::model::{Engine, Inputs, Member, Record, Spec, View};
use crate::names::Labels;

/// How the Pods, Services and other objects of one kind of database are built.
pub trait Builders: Engine {
    /// A member's Pod. A change to its labels and annotations reaches a running Pod without a restart.
    fn pod(
        spec: &Spec<Self::Config>,
        record: &Record,
        view: &View<Self::Detail>,
        member: &Member,
    ) -> Pod;

    /// A checksum of the user's settings that reach a member only through a new Pod. A new checksum restarts it.
    ///
    /// It must cover nothing that a new release of the operator could change. Leave out the settings that are
    /// not set, so that adding a field to the CRD restarts nothing.
    fn revision(spec: &Spec<Self::Config>, member: &Member) -> String;

    /// Annotations that say what a new Pod was started with. They are never updated while it runs.
    fn start_annotations(_spec: &Spec<Self::Config>) -> Labels {
        Labels::new()
    }

    /// A Pod that tests the spec's image. Its first container exits with 0, or serves its version.
    fn image_probe(spec: &Spec<Self::Config>) -> Pod;

    /// The objects that belong to no one member, such as Services.
    fn shared(inputs: &Inputs<'_, Self>) -> Shared;
}

/// The objects that belong to no one member.
#[derive(Default)]
pub struct Shared {
    pub services: Vec<Service>,
    pub budgets: Vec<PodDisruptionBudget>,
    pub policy: Option<NetworkPolicy>,
    pub monitor: Option<ServiceMonitor>,
    pub backups: Option<Recipe>,
    /// The Job that a restore needs now. It is created once, and never updated.
    pub restore_job: Option<Job>,
}
