//! What identifies an engine, which is a kind of database such as etcd: its types, its annotations, and the names of
//! its objects.
//!
//! One reconciler serves every kind. Each of its parts declares a small trait on top of [`Engine`] for what differs
//! between the kinds. `lib.rs` lists those traits.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, Service};
use operator_core::Key;
use operator_core::orders::Orders;

use super::spec::Spec;
use super::view::{ByName, View};
use crate::api::record::{Member, Record};
use crate::names::Labels;

/// A kind of database. It is implemented by a type with no fields, because an engine keeps no state.
pub trait Engine: Sized + Send + Sync + 'static {
    /// The part of a validated spec that only this engine reads.
    type Config: Send + Sync;
    /// The part of a [`View`] that only this engine reads.
    type Detail: Default + Send + Sync;
    /// A request that changes the database, and the member to send it to.
    type Call: Display + Send + Sync;

    /// The annotations with which a user tells the operator to do something to this kind of database.
    const ORDERS: Orders;

    /// The labels of all of a resource's Pods and claims. The operator that this one replaces sets them too.
    fn labels(key: &Key) -> Labels;

    /// Makes a new member's name from ten random hexadecimal digits.
    fn member_name(key: &Key, group: &str, random: &str) -> String;

    fn pod_name(_key: &Key, member: &Member) -> String {
        member.name.clone()
    }

    fn claim_name(_key: &Key, member: &Member) -> String {
        member.name.clone()
    }

    /// Whether members can be moved, one by one, from one [`Spec::layout`](super::spec::Spec::layout) (the settings
    /// that the data depends on) to another.
    fn can_convert(_from_layout: &str, _to_layout: &str) -> bool {
        false
    }

    /// Facts about a member for a person who runs `explain`, or has to choose the member from which to recover a lost
    /// quorum.
    fn describe(view: &View<Self::Detail>, member: &str) -> Option<String>;
}

pub fn check_layout<E: Engine>(of_data: &str, of_spec: &str) -> Result<(), String> {
    if of_data == of_spec || E::can_convert(of_data, of_spec) {
        return Ok(());
    }
    Err(format!(
        "The data was written with {of_data}, and the spec has {of_spec}. These cannot change: set them back"
    ))
}

/// The members' Pods that exist and are not being deleted, by member name.
pub fn running_pods<E: Engine>(key: &Key, record: &Record, pods: &ByName<Pod>) -> ByName<Pod> {
    let pods = record.members.iter().filter_map(|member| {
        let pod = pods.get(&E::pod_name(key, member))?;
        pod.metadata.deletion_timestamp.is_none().then(|| (member.name.clone(), pod.clone()))
    });
    pods.collect()
}

/// What an engine gets to work out a database's Services and other shared objects, and its routine tasks.
pub struct Inputs<'a, E: Engine> {
    pub spec: &'a Spec<E::Config>,
    /// The operator's state in the status, as this reconcile has updated it.
    pub record: &'a Record,
    pub view: &'a View<E::Detail>,
    /// The UID of the custom resource.
    pub uid: &'a str,
    /// Those of the resource's Services that exist.
    pub services: &'a ByName<Service>,
    /// The members whose Pods are on nodes that are being drained.
    pub cordoned: &'a BTreeSet<String>,
    /// The Jobs of a restore, and their Pods.
    pub restore_jobs: &'a [Arc<Job>],
    pub restore_pods: &'a [Arc<Pod>],
    pub now: Timestamp,
}
