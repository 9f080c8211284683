//! vault-operator on a real cluster, with real Vault.

mod access;
mod children;
mod configuration;
mod disks;
mod etcd;
mod identity;
mod imports;
mod init;
mod keys;
mod lifecycle;
mod manifests;
mod manual;
mod original;
mod pods;
mod proof;
mod recovery;
mod rekey;
mod rights;
mod seal;
mod server;
mod snapshots;
mod tls;
