//! db-inspector, from its chart and image, against real etcd.

mod arango;
mod data_safety;
mod disks;
mod isolation;
mod manifests;
mod membership;
mod network;
mod refusals;
mod rollout;
mod snapshots;
mod tls;
mod upkeep;
mod watchers;
