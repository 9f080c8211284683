//! Inspects, heals and upgrades databases on Kubernetes, member by member.
//!
//! One reconciler, `members`, serves every kind of database. A member is a server with a Pod and usually a volume. The
//! record is the part of the resource's status that lists the members and the actions still to do. An engine is a kind
//! of database: etcd or ArangoDB.
//!
//! Invariants:
//!
//! - The record is stored before anything that follows from it is done.
//! - An action is judged by what is observed, never by what was sent. So it can be repeated, and the stored actions can
//!   be dropped at any point and worked out again from the members' phases.
//! - Membership changes only with proof of a quorum from the same reconcile. Unknown is never absent.
//! - While its resource exists, a volume is deleted only if the database, asked again at that moment, no longer counts
//!   its member.
//! - No new database is created beside a volume of an earlier one, and no old member starts on an empty one.
//! - While data is behind its mark (how far it is known to have come), no client is let in and no member or volume is
//!   removed.
//! - The members of a live move's source count towards the quorum, but are never in the record. They are removed only
//!   after an ordered cut-over, once all new members serve.
//! - Pods are healed whatever else is refused, blocked or failing, and ahead of a database that is slow to answer.
//!
//! What differs between etcd and ArangoDB is behind small traits. To add a database, implement each of them,
//! and name the new engine in `operator`.
//!
//! | Module | Job | Traits that it declares |
//! |---|---|---|
//! | `operator`, `explain` | Watches and queues; the `explain` command | |
//! | `commands` | The programs that run in the databases' Pods and Jobs | |
//! | `members` | Reconciler: `observe`, `plan`, `apply`, `status` | `Upgrades`, `Safety`, `Actions`, `Routine`, `Imports`, `Publish` |
//! | `etcd`, `arangodb` | Each engine's part of those four steps | |
//! | `context` | Caches and other memory | |
//! | `client` | The databases' protocols | `Inspect`, `Execute` |
//! | `resources` | Builders of Pods, claims, Services and the other owned objects | `Builders` |
//! | `frontend` | Defaults and validation: a custom resource into a `Spec` | `FrontEnd` |
//! | `model` | The `Spec`, the `Record`, and what a database says about itself | `Engine` |
//! | `api` | The serde types of the custom resources | |
//! | `names`, `flags` | Annotations, labels and ports; the command line | |

mod api;
mod arangodb;
mod client;
mod commands;
mod context;
mod etcd;
mod explain;
mod flags;
mod frontend;
mod members;
mod model;
mod names;
mod operator;
mod resources;
#[cfg(test)]
mod tests;

pub use operator::DbInspector;
