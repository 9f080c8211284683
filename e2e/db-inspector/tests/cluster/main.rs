//! db-inspector, from its chart and image, against real etcd.

mod data_safety;
mod manifests;
mod membership;
mod rollout;
mod tls;
mod upkeep;
