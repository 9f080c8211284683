//! Builds the Kubernetes objects of a Vault, and the `vault.hcl` that its pods read.

pub mod access;
mod etcd;
pub mod hcl;
mod import;
mod inputs;
mod jobs;
mod network;
mod parts;
mod pod;
mod proof;
mod secrets;
#[cfg(test)]
mod tests;
mod workload;

pub use etcd::etcd_cluster;
pub use import::{admit_source, leave_job};
pub use inputs::{AuditClaim, EtcdLink, Recovery, TlsMount, Workload};
pub use jobs::{ESCROW_VARIABLES, EXTENSION, RESTORE, escrow_container, restore_job, snapshot_pod};
pub use network::{budget, main_service, network_policy, service_monitor, services};
pub use proof::{proof_labels, proof_pod};
pub use secrets::{record, secret};
