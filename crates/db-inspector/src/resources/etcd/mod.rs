//! The Pods, Services, NetworkPolicy and backup Jobs of an `EtcdCluster`.

mod backups;
mod base;
mod logins;
mod pod;
mod services;
