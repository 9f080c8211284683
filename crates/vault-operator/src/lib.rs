//! Runs Vault for each `VaultService`: certificates, init, unseal, rollouts, scaling, snapshots and recovery.
//!
//! # Invariants
//!
//! - A Vault holds no data before its keys are stored, and stored keys are never overwritten.
//! - Vault is not initialised if a volume, a key or the status shows that a cluster existed before.
//! - Keys and tokens go only to pods of our StatefulSet, over verified TLS.
//! - One pod is restarted at a time, and a serving pod only while all the others are healthy.
//! - No unsealed pod is restarted while the stored keys are known not to unseal it.
//! - The keys and the CA last as long as the data, and no message advises deleting the keys' Secret.
//! - A recovery or a restore runs only at a user's request that quotes `status.recoveryToken`. When it replaces keys or
//!   a member's data, it keeps a copy of the old ones.
//! - Vault never starts on files that have lost data, whether or not the operator runs. Such files are moved aside only
//!   while a quorum of the other pods holds the data.
//! - A Vault that is restored to prove a snapshot can open no connection.
//! - Unsealing depends on nothing else: it goes on while the spec is refused or a write fails.
//!
//! # Folders
//!
//! Each imports only those below it, and the loops may import each other's steps.
//!
//! | Module | Job |
//! |---|---|
//! | `operator`, `explain` | The watches and queues, and what `explain` prints |
//! | `commands` | The programs that run in Vault's pods and Jobs |
//! | `cluster` | The main loop: the pods, their certificates, their keys and their Services |
//! | `configuration` | The loop for `spec.configuration`: policies, auth methods and engines inside Vault |
//! | `access` | The loop for the Ingress, the Gateway API route and the copies of the CA bundle |
//! | `restore` | The loop for a `VaultRestore` |
//! | `context`, `metrics` | The caches, logins and gauges that the loops share |
//! | `client` | Vault's HTTP API |
//! | `resources` | Builds the Kubernetes objects, and `vault.hcl` |
//! | `frontend` | Turns each custom resource into the model |
//! | `model` | The `Spec`, and what Secrets, ConfigMap `NAME-record` and Vault's replies hold |
//! | `api`, `flags`, `names` | The custom resources, the operator's own flags, and the names, labels and paths that are stored in clusters |

mod access;
mod api;
mod client;
mod cluster;
mod commands;
mod configuration;
mod context;
mod explain;
mod flags;
mod frontend;
mod metrics;
mod model;
mod names;
mod operator;
mod resources;
mod restore;
#[cfg(test)]
mod tests;

pub use operator::VaultOperator;
