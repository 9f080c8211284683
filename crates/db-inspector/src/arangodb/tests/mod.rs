//! Runs the real planner against a simulation of Kubernetes and ArangoDB.

mod decisions;
mod defaults;
mod disks;
mod histories;
mod jwt;
mod kubelet;
pub mod model;
mod restore;
mod secrets;
mod specs;
mod supervision;
mod take_over;
