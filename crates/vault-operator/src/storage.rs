//! The kind of storage, and the record of what must outlast the resource and fits on no volume.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use operator_core::text;

use crate::api::{ExternalEtcd, ManagedEtcd, VaultService};
use crate::etcd::Side;
use crate::marks::{self, Marks};
use crate::names::{Names, ORDER, RECOVERY};

pub const RAFT: &str = "raft";
const MANAGED: &str = "etcd";
const EXTERNAL: &str = "external-etcd";

/// Where the spec puts Vault's data.
#[derive(Clone, Debug, Default)]
pub enum Backend {
    #[default]
    Raft,
    Managed(ManagedEtcd),
    External(ExternalEtcd),
}

impl Backend {
    /// A spec that names no storage means the storage that there is.
    ///
    /// `inherited` is whether the original operator has left an EtcdCluster, which is used and never written.
    pub fn of(vault: &VaultService, in_use: Option<&str>, inherited: bool) -> Self {
        let storage = vault.spec.storage.clone().unwrap_or_default();
        match storage.etcd {
            Some(etcd) => match etcd.external {
                Some(external) => Self::External(external),
                None => Self::Managed(etcd.managed.unwrap_or_default()),
            },
            None if storage.raft.is_some() => Self::Raft,
            None if inherited => Self::External(beside(&Names::of(vault))),
            None if in_use == Some(MANAGED) => Self::Managed(ManagedEtcd::default()),
            None => Self::Raft,
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Raft => RAFT,
            Self::Managed(_) => MANAGED,
            Self::External(_) => EXTERNAL,
        }
    }

    /// How Vault reaches its etcd.
    pub fn etcd(&self, names: &Names) -> Option<ExternalEtcd> {
        match self {
            Self::Raft => None,
            Self::Managed(_) => Some(beside(names)),
            Self::External(external) => Some(external.clone()),
        }
    }
}

/// The resource's own EtcdCluster.
fn beside(names: &Names) -> ExternalEtcd {
    ExternalEtcd {
        endpoints: vec![format!("https://{}-client:2379", names.etcd())],
        tls_secret: Some(Side::Client.secret(names)),
        path: None,
    }
}

/// ConfigMap `NAME-record`. Each write to it insists on the version that was observed.
#[derive(Clone, Debug)]
pub struct Record(pub Arc<ConfigMap>);

impl Record {
    pub fn stamp(&self, name: &str) -> Option<&str> {
        self.0.annotations().get(name).map(String::as_str)
    }

    pub fn marks(&self) -> Option<Marks> {
        Marks::read(
            self.0.data.as_ref()?.get(marks::KEY)?,
            self.stamp(RECOVERY).unwrap_or_default(),
        )
    }

    /// What a dangerous order must name.
    ///
    /// Taking an order changes it, and so does making the resource or the record anew from a backup.
    pub fn token(&self, vault: &VaultService) -> String {
        text::checksum(&(vault.uid(), self.0.uid(), self.stamp(ORDER)))
    }
}
