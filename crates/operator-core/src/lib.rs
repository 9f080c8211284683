//! The parts that every Kubernetes operator needs, apart from its own decisions.
//!
//! An operator implements [`Operator`], and its `main` is one call to [`main`]. That gives it flags,
//! logs, metrics, probes, leader election, a clean shutdown and the `explain` and `crds` commands.
//!
//! While a replica is the leader, it starts [`Watch`]es that fill [`Cache`]s and feed a [`Queue`]. The queue takes each
//! object through the steps of a [`Reconciler`]: observe, plan, apply, report. An [`Owner`] writes the objects that
//! belong to the reconciled one, and a [`Subject`] writes its status.
//!
//! This operator gives every ServiceAccount a ConfigMap:
//!
//! ```no_run
#![doc = include_str!("../examples/greeter.rs")]
//! ```
//!
//! Features: `backup` schedules and stores backups, `encryption` encrypts to age recipients,
//! `http` is a client for the servers that an operator
//! runs, `import` has the parts of an `import` command, `pki` makes certificates, and `vault` builds requests to Vault.

#![warn(missing_docs)]

#[cfg(feature = "backup")]
pub mod backup;
pub mod bolt;
pub mod build;
pub mod conditions;
mod context;
pub mod crds;
pub mod dns;
#[cfg(feature = "encryption")]
pub mod encryption;
mod events;
mod explain;
mod gauges;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "import")]
pub mod import;
mod key;
mod kind;
pub mod limits;
pub mod mark;
mod merge;
pub mod metadata;
mod metrics;
pub mod monitoring;
pub mod network;
pub mod orders;
mod outcome;
mod owner;
pub mod pace;
#[cfg(feature = "pki")]
pub mod pki;
pub mod pods;
mod process;
mod queue;
pub mod refusal;
pub mod repairs;
pub mod secrets;
mod subject;
pub mod text;
#[cfg(feature = "vault")]
pub mod vault;
pub mod volumes;
mod watch;

pub use context::Context;
pub use events::Severity;
pub use explain::{DryRun, Explanation, Target, dry_run};
pub use gauges::Gauges;
pub use key::Key;
pub use kind::{Kind, Scope, Tracked};
pub use outcome::{Doing, Failure, Outcome, State, Verdict};
pub use owner::{MANAGED_BY, Owner, Written};
pub use process::flags::{Flags, parse_duration};
pub use process::{
    NoCommands, NoFlags, Operator, Streamed, install_crypto_provider, listen, main,
    read_only_client,
};
pub use queue::{Attempt, Queue, Reconciler};
pub use subject::Subject;
pub use watch::{Cache, Index, NodeFlags, Referenced, Watch};

/// Locks a mutex and ignores poisoning. Use it for contents that stay valid after a panic, such as a cache.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// A hash for comparing values within this process. It may differ between releases, so use [`text::checksum`]
/// for anything that is stored.
pub fn hash(value: impl std::hash::Hash) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
