//! vault-operator on a real cluster, with real Vault.

mod configuration;
mod init;
mod lifecycle;
mod manifests;
mod manual;
mod seal;
mod tls;
