//! Names, labels, annotations, ports and paths. All are stored in users' clusters, so none may change.
//!
//! The record is ConfigMap `NAME-record`, in which the operator keeps its own state. A recovery rebuilds a lost Raft
//! quorum from one pod's data.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use operator_core::{Key, MANAGED_BY, build};

pub const OPERATOR: &str = "vault-operator";

pub const CLIENT_PORT: u16 = 8200;
pub const CLUSTER_PORT: u16 = 8201;
/// The port of the listener without TLS, which `TLS.alsoPlainHTTP` adds.
pub const PLAIN_PORT: u16 = 8210;
pub const METRICS_PORT: u16 = 9102;
/// The port on which the sidecar scrapes Vault. It listens on loopback only.
pub const SCRAPE_PORT: u16 = 8202;
/// On the metrics port: the sidecar's readiness probe, which answers with an `Unfit` or with success.
pub const FIT_PATH: &str = "/fit";
/// On the metrics port: the result of the sidecar's last check of the files, as a `Checked` or null.
pub const CHECKED_PATH: &str = "/checked";

/// The label with the name of the VaultService that an object belongs to.
pub const CLUSTER: &str = "vault_cluster";
/// The label that says whether a pod is `active` or `standby`.
pub const ROLE: &str = "vault.security.coreos.com/role";

/// The label of a copy of a CA bundle. Its value is the Vault's namespace.
pub const CA_BUNDLE: &str = "vault-operator.deckhand/ca-bundle";
/// The condition that reports on the Ingress and the route.
pub const EXPOSED: &str = "Exposed";

/// On a pod: the checksum of the settings that it was started with.
pub const REVISION: &str = "vault-operator.deckhand/revision";
/// On a pod: the attempt at init for which it must first move aside what an earlier attempt left on its volume.
pub const SET_ASIDE: &str = "vault-operator.deckhand/set-aside";
/// On a pod: it has been given the unseal keys and is still joining Raft. The value is `RESTART_COUNT/TIME`.
pub const JOINING: &str = "vault-operator.deckhand/joining";
/// On a pod and on a volume: the type of seal.
pub const SEAL: &str = "vault-operator.deckhand/seal";
/// On a pod and on a volume: Vault or OpenBao.
pub const FLAVOR: &str = "vault-operator.deckhand/flavor";
/// On a pod and on the record: the prefix of Vault's keys in etcd.
pub const PREFIX: &str = "vault-operator.deckhand/etcd-prefix";
/// On a pod: the checksum of the CAs that it trusts for etcd.
pub const ETCD_TRUST: &str = "vault-operator.deckhand/etcd-trust";
/// On a pod and on the record: the ID of the last recovery.
pub const RECOVERY: &str = "vault-operator.deckhand/recovery";
/// On the record: while a recovery is under way, the pod whose data it keeps.
pub const SURVIVOR: &str = "vault-operator.deckhand/survivor";
/// On the record: the last request to recover or restore that was accepted. The recovery token is derived from it.
pub const ORDER: &str = "vault-operator.deckhand/order";
/// On the record: the type of seal that a migration under way leads to.
pub const MIGRATING_TO: &str = "vault-operator.deckhand/migrating-to";
/// On the record: the two types of seal, with a comma between them, of which the data has one during a migration.
pub const POSSIBLE_SEALS: &str = "vault-operator.deckhand/possible-seals";
/// On the record: the last order to rekey for which the root key has been rotated.
pub const ROOT_KEY_ROTATED: &str = "vault-operator.deckhand/root-key-rotated";
/// On the record: the last restore that replaced the data, after which snapshots start a new series.
pub const GENERATION: &str = "vault-operator.deckhand/generation";
/// On the record: the operator has begun to generate a root token, and may not have finished.
pub const GENERATING_ROOT: &str = "vault-operator.deckhand/generating-root";
/// On a pod: it ran before a snapshot with other unseal keys was restored, and knows the threshold of the old keys
/// until it is replaced.
pub const OLD_SEAL: &str = "vault-operator.deckhand/old-seal";
/// On a pod: it checks its files before Vault starts on them, and serves Vault's metrics only to its sidecar.
pub const CHECKED: &str = "vault-operator.deckhand/checked";
/// A label that no pod has. After a loss of data it is added to the selectors of the Services, to keep clients away.
pub const HELD: &str = "vault-operator.deckhand/held";
/// On the resource: each new value asks for a snapshot.
pub const SNAPSHOT: &str = "vault-operator.deckhand/snapshot";
/// On the resource: a user's request to recover, as a pod's name, a slash and `status.recoveryToken`.
pub const RECOVER_FROM: &str = "vault-operator.deckhand/recover-from";
/// On the resource: the finalizer that deletes its volumes and keys.
pub const FINALIZER: &str = "vault-operator.deckhand/delete-data";
/// On the resource: the finalizer that takes the pods of an unfinished import out of the other Vault's Raft.
pub const IMPORT_FINALIZER: &str = "vault-operator.deckhand/leave-source";
/// What `kubectl rollout restart` puts on the pod template.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
/// On the rendered configuration: the user's ConfigMap that it was made from.
pub const SOURCE: &str = "vault-operator.deckhand/source";

// With etcd there are no volumes, and these annotations are on the record.
/// On a volume: the kind of storage.
pub const STORAGE: &str = "vault-operator.deckhand/storage";
/// On a volume: the Raft node whose data it holds. A volume with this annotation is never initialised.
pub const MEMBER: &str = "vault-operator.deckhand/member";
/// On a volume: the cluster whose data it holds.
pub const CLUSTER_ID: &str = "vault-operator.deckhand/cluster-id";
/// On a volume: the image that last opened it.
pub const IMAGE: &str = "vault-operator.deckhand/image";
/// On a volume: the highest minor version that has led, and so may have changed the data's format.
pub const LED_BY: &str = "vault-operator.deckhand/led-by";

pub const CONTAINER: &str = "vault";
pub const SIDECAR: &str = "sidecar";
pub const PREPARE: &str = "prepare";
pub const DATA_VOLUME: &str = "vault-data";
pub const TLS_VOLUME: &str = "vault-tls";
pub const CONFIG_VOLUME: &str = "vault-config";
pub const RENDERED_VOLUME: &str = "vault-rendered";
pub const RECORD_VOLUME: &str = "vault-operator-record";
pub const TMP_VOLUME: &str = "vault-tmp";
pub const AUDIT_VOLUME: &str = "vault-audit";
pub const PLUGIN_VOLUME: &str = "vault-plugins";
pub const DEFAULT_VOLUME_SIZE: &str = "10Gi";
/// The volumes that every pod has, so that the user's own volumes cannot have these names.
pub const VOLUMES: [&str; 6] =
    [DATA_VOLUME, TLS_VOLUME, RENDERED_VOLUME, CONFIG_VOLUME, TMP_VOLUME, RECORD_VOLUME];
/// The type of Vault's default seal, which is opened with unseal keys.
pub const SHAMIR: &str = "shamir";
/// The default name of the Secret with the unseal keys is the resource's name and this suffix.
pub const KEYS_SUFFIX: &str = "-unseal-keys";
pub const CONFIG_KEY: &str = "vault.hcl";
/// Where the ConfigMap with the rendered `vault.hcl` is mounted.
pub const RENDERED_DIR: &str = "/run/vault/rendered";
/// Where a pod keeps its own copies of `vault.hcl` and of the operator's program.
pub const CONFIG_DIR: &str = "/run/vault/config";
/// Where the record is mounted.
pub const RECORD_DIR: &str = "/run/vault/record";
/// Where the proof Job mounts the Secret with the unseal keys.
pub const KEYS_DIR: &str = "/run/vault/keys";
pub const TLS_DIR: &str = "/run/vault/tls";
/// Vault's `plugin_directory`, if `spec.pod.plugins` is set.
pub const PLUGIN_DIR: &str = "/vault/plugins";
/// The purpose in the labels of an import's Jobs, and the end of the name of the claim for its snapshot.
pub const IMPORT: &str = "import";
/// Where an import's Job mounts the Secret with the keys.
pub const IMPORT_KEYS_DIR: &str = "/run/vault/import-keys";
/// Where it mounts the claim for the snapshot, or the volume that it copies.
pub const IMPORT_DIR: &str = "/run/vault/import";
/// Where the data volume is mounted.
pub const VOLUME_DIR: &str = "/vault/data";
/// The folder on the volume that Vault keeps its storage in.
pub const STORE: &str = "store";

/// The init container that copies the plugin at this place in `spec.pod.plugins`.
pub fn plugin_container(index: usize) -> String {
    format!("plugin-{index}")
}

/// The Vault whose CA bundle belongs in the ConfigMap of this name. See [`Names::bundle_copy`].
pub fn source_of_bundle(config_map: &str) -> Option<Key> {
    let (namespace, name) = config_map.strip_prefix("vault-ca.")?.split_once('.')?;
    Some(Key::new(namespace, name))
}

/// The names of everything that belongs to one Vault.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Names {
    pub name: String,
    pub namespace: String,
    /// The Secret with the unseal keys, the root token and the operator's login.
    pub keys_secret: String,
}

impl Names {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    /// The metadata of this Vault's object with this name.
    pub fn metadata(&self, name: impl Into<String>) -> ObjectMeta {
        build::metadata(name, self.labels())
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

    /// The Secret with the snapshot Job's login.
    pub fn job_login(&self) -> String {
        self.with("snapshot-login")
    }

    /// The Secret with the client certificate that db-inspector generates for the managed etcd.
    pub fn etcd_client_secret(&self) -> String {
        self.with("etcd-client-tls")
    }

    pub fn etcd_ca_secret(&self) -> String {
        self.with("etcd-ca")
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

    /// The name of each copy of the CA bundle. No namespace and no Vault has a dot in its name, so no two Vaults
    /// share this one.
    pub fn bundle_copy(&self) -> String {
        format!("vault-ca.{}.{}", self.namespace, self.name)
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        [("app".into(), "vault".into()), (CLUSTER.into(), self.name.clone())].into()
    }

    /// Selects our pods, and not those that coreos/vault-operator made for the same resource.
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
        let pairs = self.selector().into_iter().map(|(label, value)| format!("{label}={value}"));
        Vec::from_iter(pairs).join(",")
    }
}
