//! The real planner and engine, against a model of Kubernetes and etcd.

mod decisions;
mod histories;
mod model;
mod raft;
mod specs;
