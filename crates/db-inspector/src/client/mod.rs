//! The databases' protocols, and the two traits through which the reconciler talks to a database.
//!
//! An engine is a kind of database: etcd or ArangoDB.

pub mod arangodb;
pub mod etcd;

use k8s_openapi::api::core::v1::{Pod, Secret};
use operator_core::{Context as Core, Failure, Owner, Referenced, http};

use crate::model::{ByName, Desired, Engine, Record, Spec, View};

/// How an engine's database is asked about its state. Nothing here changes the database.
pub trait Inspect: Engine {
    /// Asks every member that has a running Pod. `pods` has those Pods by member name.
    fn inspect(
        secrets: &Referenced<Secret>,
        spec: &Spec<Self::Config>,
        record: &Record,
        pods: &ByName<Pod>,
    ) -> impl Future<Output = View<Self::Detail>> + Send;

    /// Asks the members that the previous operator made, or returns `None` if that operator has no part in this database.
    fn inspect_predecessor(
        _cx: &Core,
        _secrets: &Referenced<Secret>,
        _owner: &Owner,
        _desired: &Desired<Self::Config>,
    ) -> impl Future<Output = Result<Option<View<Self::Detail>>, Failure>> + Send {
        async { Ok(None) }
    }

    /// Whether the spec names a running database to move from, called the source, and that move is not over.
    fn has_source(_spec: &Spec<Self::Config>, _record: &Record) -> bool {
        false
    }

    /// Asks the source's members, and adds them to the view.
    fn inspect_source(
        _cx: &Core,
        _secrets: &Referenced<Secret>,
        _spec: &Spec<Self::Config>,
        _record: &Record,
        _view: &mut View<Self::Detail>,
    ) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Asks the Pod that tests a new image for its version, for engines whose spec does not name one.
    fn probe_version(_probe: &Pod) -> impl Future<Output = Option<String>> + Send {
        async { None }
    }
}

/// How an engine's database is changed.
pub trait Execute: Engine {
    /// Sends a request to the member that it names. The same request may have been sent before.
    fn call(
        view: &View<Self::Detail>,
        call: &Self::Call,
    ) -> impl Future<Output = Result<Answer, Failure>> + Send;
}

/// A database's answer to a request that did not fail.
pub enum Answer {
    Accepted,
    /// The database will take the request later. The text says why not now.
    NotYet(String),
}

/// Whether a request failed in a way that leaves open if it took effect, and is worth repeating.
pub fn is_network_fault(error: &http::Error) -> bool {
    matches!(error, http::Error::TimedOut | http::Error::Connect(_) | http::Error::Broken(_))
}
