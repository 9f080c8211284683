//! `spec.storage` of a `VaultService`. The doc comments are the user's reference.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where Vault keeps its data. The kind cannot be changed.
#[derive(KubeSchema, Clone, Debug, Default, Deserialize, Serialize)]
#[x_kube(
    validation = Rule::new("!(has(self.raft) && has(self.etcd))").message("set raft or etcd, not both"),
    validation = Rule::new("!(has(oldSelf.raft) && has(self.etcd) || has(oldSelf.etcd) && has(self.raft))")
        .message("the kind of storage cannot be changed")
)]
pub struct Storage {
    /// Vault's own replicated storage, on one volume for each pod. This is the default.
    pub raft: Option<Raft>,
    /// Storage in etcd. The pods then have no volumes.
    pub etcd: Option<Etcd>,
    /// A volume of its own for each pod's audit log. Adding or removing it replaces the pods one by one.
    pub audit: Option<AuditVolume>,
}

/// The volumes vault-audit-NAME-0 and so on. They outlive their pods, and this block.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditVolume {
    /// The size of each volume. Default 10Gi. It can be raised but not lowered.
    #[schemars(regex(pattern = r"^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])$"))]
    pub size: Option<String>,
    /// The volumes' StorageClass. It cannot be changed.
    pub storage_class_name: Option<String>,
    /// Where Vault's container mounts it. Default /vault/audit.
    #[schemars(regex(pattern = r"^(/[^:]{1,255})?$"))]
    pub mount_path: Option<String>,
}

impl AuditVolume {
    /// The mount path, with no slash at its end.
    pub fn path(&self) -> &str {
        let given = self.mount_path.as_deref().filter(|path| !path.is_empty());
        given.unwrap_or("/vault/audit").trim_end_matches('/')
    }
}

/// Raft storage.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Raft {
    /// The size of each volume. Default 10Gi. It can be raised but not lowered.
    #[schemars(regex(pattern = r"^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])$"))]
    pub size: Option<String>,
    /// The volumes' StorageClass. It cannot be changed.
    pub storage_class_name: Option<String>,
    /// Scales Raft's timeouts. Default 1, the fastest failover. Raise it on slow machines or networks.
    #[schemars(range(min = 1, max = 10))]
    pub performance_multiplier: Option<i32>,
    /// Retain, the default, or Delete, with which the volumes, the keys and the CA go when the resource does.
    pub when_deleted: Option<WhenDeleted>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum WhenDeleted {
    Retain,
    Delete,
}

/// Storage in etcd.
#[derive(KubeSchema, Clone, Debug, Default, Deserialize, Serialize)]
#[x_kube(
    validation = Rule::new("!(has(self.managed) && has(self.external))")
        .message("set managed or external, not both")
)]
pub struct Etcd {
    /// An EtcdCluster NAME-etcd, which db-inspector must serve. This is the default.
    pub managed: Option<ManagedEtcd>,
    /// An etcd that you run.
    pub external: Option<ExternalEtcd>,
}

/// An EtcdCluster with generated certificates. Its volumes outlive the resource.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManagedEtcd {
    /// The number of members. Default 3.
    #[schemars(range(min = 1, max = 7))]
    pub size: Option<u32>,
    /// etcd's version. Default db-inspector's.
    pub version: Option<String>,
    /// etcd's image without its tag. Default db-inspector's.
    pub repository: Option<String>,
    /// The size of each member's volume. Default 10Gi.
    #[schemars(regex(pattern = r"^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])$"))]
    pub volume_size: Option<String>,
    /// The volumes' StorageClass.
    pub storage_class_name: Option<String>,
}

impl ManagedEtcd {
    pub fn members(&self) -> u32 {
        self.size.unwrap_or(3)
    }
}

/// An etcd that you run.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExternalEtcd {
    /// Its URLs, such as https://etcd.example.com:2379.
    #[schemars(
        length(min = 1, max = 20),
        inner(regex(pattern = r"^https?://[-.:\[\]A-Za-z0-9]{1,260}$"))
    )]
    pub endpoints: Vec<String>,
    /// Holds etcd-client.crt, etcd-client.key and etcd-client-ca.crt, or tls.crt, tls.key and ca.crt.
    #[schemars(regex(pattern = r"^[-.a-z0-9]{0,253}$"))]
    pub tls_secret: Option<String>,
    /// The prefix of Vault's keys. Default /vault/. It cannot be changed after init.
    #[schemars(regex(pattern = r"^[-_./A-Za-z0-9]{0,200}$"))]
    pub path: Option<String>,
}
