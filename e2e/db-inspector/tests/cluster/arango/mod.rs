//! Tests of `ArangoDeployment`, against the simulator or real servers.

mod backups;
mod data_safety;
mod disks;
mod maintenance;
mod manifests;
mod rollout;
mod scaling;
mod secrets;
mod simulated;
