//! The Pods, Services, NetworkPolicy and backup Jobs of an `EtcdCluster`.

mod backups;
mod base;
mod in_place;
mod logins;
mod pod;
mod services;
