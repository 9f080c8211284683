//! The real planner and engine, against a model of Kubernetes and ArangoDB.

mod decisions;
mod histories;
mod model;
mod secrets;
mod specs;
mod supervision;
