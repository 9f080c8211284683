//! The kinds of storage that Vault can keep its data in.

use crate::api::{ExternalEtcd, ManagedEtcd};
use crate::names::Names;

// These names are stored in annotations and in the status.
pub const RAFT: &str = "raft";
const MANAGED: &str = "etcd";
const EXTERNAL: &str = "external-etcd";

/// Where Vault's data is.
#[derive(Clone, Debug, Default)]
pub enum Backend {
    /// On the pods' volumes.
    #[default]
    Raft,
    /// In an EtcdCluster that this operator makes.
    Managed(ManagedEtcd),
    /// In an etcd that this operator only connects to.
    External(ExternalEtcd),
}

impl Backend {
    /// The storage of a Vault whose spec names none: the kind that is `in_use`, or else Raft.
    ///
    /// `inherited` is whether coreos/vault-operator, which this operator replaces, left an EtcdCluster behind. Vault
    /// then uses that cluster, and this operator never changes it.
    pub fn unset(names: &Names, in_use: Option<&str>, inherited: bool) -> Self {
        match in_use {
            _ if inherited => Self::External(own_etcd(names)),
            Some(MANAGED) => Self::Managed(ManagedEtcd::default()),
            _ => Self::Raft,
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Raft => RAFT,
            Self::Managed(_) => MANAGED,
            Self::External(_) => EXTERNAL,
        }
    }

    /// How Vault connects to its etcd, unless the storage is Raft.
    pub fn etcd(&self, names: &Names) -> Option<ExternalEtcd> {
        match self {
            Self::Raft => None,
            Self::Managed(_) => Some(own_etcd(names)),
            Self::External(external) => Some(external.clone()),
        }
    }
}

/// The address and the client certificate of EtcdCluster `NAME-etcd`.
fn own_etcd(names: &Names) -> ExternalEtcd {
    ExternalEtcd {
        endpoints: vec![format!("https://{}-client:2379", names.etcd())],
        tls_secret: Some(names.etcd_client_secret()),
        path: None,
    }
}
