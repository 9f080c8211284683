//! Names, labels, annotations, ports and paths. All are stored in users' clusters, so none may change.

use std::collections::BTreeMap;

use kube::ResourceExt;
use operator_core::MANAGED_BY;

use crate::api::{VaultService, set};

pub const OPERATOR: &str = "vault-operator";

pub const CLIENT_PORT: u16 = 8200;
pub const CLUSTER_PORT: u16 = 8201;
pub const METRICS_PORT: u16 = 9102;
/// Where Vault gives its metrics to the sidecar, on loopback only.
pub const SCRAPE_PORT: u16 = 8202;

/// The label that names a child's resource.
pub const CLUSTER: &str = "vault_cluster";
/// The label that says whether a pod is `active` or `standby`.
pub const ROLE: &str = "vault.security.coreos.com/role";

/// On a pod: the checksum of the settings that it was started with.
pub const REVISION: &str = "vault-operator.deckhand/revision";
/// On a pod: the init attempt for which it must first set its data aside.
pub const SET_ASIDE: &str = "vault-operator.deckhand/set-aside";
/// On a pod: that it has taken its keys and is joining, as its restart count, a slash and the time.
pub const JOINING: &str = "vault-operator.deckhand/joining";
/// On a pod and on a volume: the type of seal.
pub const SEAL: &str = "vault-operator.deckhand/seal";
/// On a pod and on a volume: Vault or OpenBao.
pub const FLAVOR: &str = "vault-operator.deckhand/flavor";
/// On a pod and on the record: the prefix of Vault's keys in etcd.
pub const PREFIX: &str = "vault-operator.deckhand/etcd-prefix";
/// On a pod: the checksum of the authorities that it trusts for etcd.
pub const ETCD_TRUST: &str = "vault-operator.deckhand/etcd-trust";
/// On a pod and on the record: the ID of the last recovery.
pub const RECOVERY: &str = "vault-operator.deckhand/recovery";
/// On the record: the pod that a recovery under way starts from.
pub const SURVIVOR: &str = "vault-operator.deckhand/survivor";
/// On the record: the last order that was taken, which the token for the next one is made from.
pub const ORDER: &str = "vault-operator.deckhand/order";
/// On the record: the last restore that replaced the data, after which snapshots start a new series.
pub const GENERATION: &str = "vault-operator.deckhand/generation";
/// On a pod: it ran before a forced restore, and knows the threshold of the old keys until it is replaced.
pub const OLD_SEAL: &str = "vault-operator.deckhand/old-seal";
/// On a pod: it checks its files before Vault starts on them, and has the sidecar's own listener.
pub const CHECKED: &str = "vault-operator.deckhand/checked";
/// In the selector of each Service for clients, during a hold. No pod has this label.
pub const HELD: &str = "vault-operator.deckhand/held";
/// On the resource: each new value asks for a snapshot.
pub const SNAPSHOT: &str = "vault-operator.deckhand/snapshot";
/// On the resource: the user's order to recover, as a pod's name, a slash and the token.
pub const RECOVER_FROM: &str = "vault.security.coreos.com/recover-from";
/// On the resource: deletes its volumes and keys.
pub const FINALIZER: &str = "vault-operator.deckhand/delete-data";
/// What `kubectl rollout restart` puts on the pod template.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
/// On the rendered configuration: the user's ConfigMap that it was made from.
pub const SOURCE: &str = "vault-operator.deckhand/source";

// With etcd there are no volumes, and these stamps are on the record.
/// On a volume: the kind of storage.
pub const STORAGE: &str = "vault-operator.deckhand/storage";
/// On a volume: the Raft node whose data it holds. A volume with this stamp is never initialised.
pub const MEMBER: &str = "vault-operator.deckhand/member";
/// On a volume: the cluster whose data it holds.
pub const CLUSTER_ID: &str = "vault-operator.deckhand/cluster-id";
/// On a volume: the image that last opened it.
pub const IMAGE: &str = "vault-operator.deckhand/image";
/// On a volume: the highest minor version that has led, and so may have changed the data's format.
pub const LED_BY: &str = "vault-operator.deckhand/led-by";

pub const CONTAINER: &str = "vault";
pub const SIDECAR: &str = "sidecar";
pub const DATA_VOLUME: &str = "vault-data";
pub const TLS_VOLUME: &str = "vault-tls";
/// After the resource's name, in the default name of its key Secret.
pub const KEYS_SUFFIX: &str = "-unseal-keys";
pub const CONFIG_KEY: &str = "vault.hcl";
/// Where the ConfigMap is mounted.
pub const RENDERED_DIR: &str = "/run/vault/rendered";
/// Where a pod keeps its own copy of it, and of the operator's program.
pub const CONFIG_DIR: &str = "/run/vault/config";
/// Where the record is mounted.
pub const RECORD_DIR: &str = "/run/vault/record";
pub const TLS_DIR: &str = "/run/vault/tls";
/// Where the volume is mounted.
pub const VOLUME_DIR: &str = "/vault/data";
/// The folder on the volume that Vault keeps its storage in.
pub const STORE: &str = "store";

/// The names of what belongs to one resource.
#[derive(Clone, Debug)]
pub struct Names {
    pub name: String,
    pub namespace: String,
}

impl Names {
    pub fn of(vault: &VaultService) -> Self {
        Self { name: vault.name_any(), namespace: vault.namespace().unwrap_or_default() }
    }

    /// `NAME-suffix`.
    pub fn with(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.name)
    }

    pub fn pod(&self, ordinal: u32) -> String {
        self.with(&ordinal.to_string())
    }

    /// The ordinal of a pod or Raft node of this resource.
    pub fn ordinal(&self, pod: &str) -> Option<u32> {
        operator_core::pods::ordinal(pod).filter(|ordinal| self.pod(*ordinal) == pod)
    }

    /// The ordinal of a volume of this resource.
    pub fn claim_ordinal(&self, claim: &str) -> Option<u32> {
        self.ordinal(claim.strip_prefix(DATA_VOLUME)?.strip_prefix('-')?)
    }

    /// The name that every pod's certificate covers.
    pub fn host(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }

    /// The domain under which each pod has a name.
    pub fn pod_domain(&self) -> String {
        format!("{}.{}.svc", self.with("internal"), self.namespace)
    }

    pub fn record(&self) -> String {
        self.with("record")
    }

    pub fn etcd(&self) -> String {
        self.with("etcd")
    }

    pub fn ca_secret(&self) -> String {
        self.with("vault-ca")
    }

    pub fn server_secret(&self) -> String {
        self.with("default-vault-server-tls")
    }

    pub fn client_secret(&self) -> String {
        self.with("default-vault-client-tls")
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        [("app".into(), "vault".into()), (CLUSTER.into(), self.name.clone())].into()
    }

    /// Selects our pods, and not those that the original operator made for the same resource.
    pub fn selector(&self) -> BTreeMap<String, String> {
        let mut labels = self.labels();
        labels.insert(MANAGED_BY.into(), OPERATOR.into());
        labels
    }

    /// The labels of the Jobs' pods, which no Service or budget must select.
    pub fn job_labels(&self) -> BTreeMap<String, String> {
        [("app".into(), "vault-job".into()), (CLUSTER.into(), self.name.clone())].into()
    }

    pub fn selector_text(&self) -> String {
        let pairs: Vec<_> = self.selector().iter().map(|(k, v)| format!("{k}={v}")).collect();
        pairs.join(",")
    }
}

pub fn keys_secret(vault: &VaultService) -> String {
    let named = vault.spec.unseal.as_ref().and_then(|unseal| set(&unseal.keys_secret));
    named.map_or_else(|| vault.name_any() + KEYS_SUFFIX, str::to_owned)
}
