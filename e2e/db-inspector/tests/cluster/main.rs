//! The cluster tests of db-inspector, installed from its chart and image.

mod arango;
mod data_safety;
mod disks;
mod isolation;
mod logins;
mod maintenance;
mod manifests;
mod membership;
mod moves;
mod network;
mod refusals;
mod rollout;
mod snapshots;
mod space;
mod tls;
mod watchers;
