//! Runs the real planner against a simulation of Kubernetes and etcd.

mod certificates;
mod decisions;
mod disks;
mod files;
mod histories;
mod imports;
mod in_place;
mod logins;
mod losses;
pub mod model;
mod network;
mod raft;
mod source;
mod space;
mod specs;
mod store;
