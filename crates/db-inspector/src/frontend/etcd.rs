//! Reads an `EtcdCluster`: validates the spec, fills in its defaults, and maps the operator's state (`Record`) to and
//! from the status.

use k8s_openapi::api::core::v1::{PersistentVolumeClaimSpec, VolumeResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use operator_core::network::Admission;
use operator_core::orders::target_and_token;
use operator_core::{Key, MANAGED_BY, text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{FrontEnd, etcd_import, etcd_logins, etcd_space};
use crate::api::etcd::{EtcdCluster, EtcdClusterSpec, EtcdClusterStatus, PodPolicy, TlsPolicy};
use crate::flags::{Flags, OLDEST_ETCD, etcd_version};
use crate::model::etcd::{Config, Etcd, Generated, Spec, WITH_VOLUMES, WITHOUT_VOLUMES};
use crate::model::{Engine, Group, Image, Record};
use crate::names::RESTORE;
use crate::names::etcd::{CLUSTER_VARIABLE, GROUP, HAS_DATA_VARIABLE, LEAST_INDEX_VARIABLE, Side};

/// The flags of etcd that users may not set: those that the operator sets, and those that would undo them.
pub const RESERVED_FLAGS: [&str; 23] = [
    "advertise-client-urls",
    "cert-file",
    "client-cert-auth",
    "config-file",
    "data-dir",
    "enable-grpc-gateway",
    "force-new-cluster",
    "initial-advertise-peer-urls",
    "initial-cluster",
    "initial-cluster-state",
    "initial-cluster-token",
    "key-file",
    "listen-client-urls",
    "listen-metrics-urls",
    "listen-peer-urls",
    "name",
    "peer-cert-file",
    "peer-client-cert-auth",
    "peer-key-file",
    "peer-trusted-ca-file",
    "pre-vote",
    "trusted-ca-file",
    "wal-dir",
];

const REPOSITORY: &str = "quay.io/coreos/etcd";
/// The default size of a volume. It gives a quota of 3.5 GiB.
const VOLUME_SIZE: &str = "8Gi";
const SCOPE: &str = "etcd.database.coreos.com/scope";

impl FrontEnd for Etcd {
    type Resource = EtcdCluster;
    type Status = EtcdClusterStatus;

    const SPELLINGS: &[&str] = &["etcdcluster", "etcdclusters", "etcd"];

    fn spec_json(cluster: &EtcdCluster) -> Value {
        text::without_nulls(json!(cluster.spec))
    }

    fn is_paused(cluster: &EtcdCluster) -> bool {
        cluster.spec.paused == Some(true)
    }

    fn unsupported(cluster: &EtcdCluster) -> Vec<String> {
        let pod = cluster.spec.pod.clone().unwrap_or_default();
        let has_unused_peers =
            cluster.spec.network_policy.as_ref().is_some_and(Admission::has_unused_peers);
        let fields = [
            ("spec.pod.busyboxImage", pod.busybox_image.is_some_and(|image| !image.is_empty())),
            ("spec.pod.DNSTimeoutInSecond", pod.dns_timeout_in_second.unwrap_or(0) != 0),
            ("the peers in spec.networkPolicy (enabled is false)", has_unused_peers),
            (SCOPE, cluster.annotations().contains_key(SCOPE)),
        ];
        fields.into_iter().filter(|(_, is_set)| *is_set).map(|(field, _)| field.into()).collect()
    }

    fn ignored_orders(cluster: &EtcdCluster) -> Option<String> {
        super::ignored_backup::<Self>(cluster, cluster.spec.backup.is_some())
            .or_else(|| ignored_restore(cluster))
            .or_else(|| Self::ORDERS.ignored(&cluster.metadata, ("", [])))
    }

    fn accept(key: &Key, json: &Value, record: &Record, flags: &Flags) -> Result<Spec, String> {
        let spec = EtcdClusterSpec::deserialize(json).map_err(|error| format!("spec: {error}"))?;
        let import_from = etcd_import::accept(&spec, &key.namespace, record)?;
        let set = |text: Option<String>| text.filter(|text| !text.is_empty());
        let default = &flags.default_etcd_version;
        let of_source =
            record.import.as_ref().and_then(|import| etcd_version(import.source.as_ref()?).ok());
        let running = record.current_image.as_ref();
        let version = match set(spec.version).or_else(|| running.map(|image| image.version.clone()))
        {
            Some(text) => etcd_version(&text).map_err(|why| {
                format!("spec.version: {why}. Set it to {OLDEST_ETCD} or later, such as {default}")
            })?,
            None => of_source.filter(|_| import_from.is_some()).unwrap_or_else(|| default.clone()),
        };
        let repository = set(spec.repository).unwrap_or_else(|| REPOSITORY.into());
        let count = usize::try_from(spec.size).ok().filter(|size| (1..=7).contains(size));
        if spec.backup.is_none() && record.restoring().is_some() {
            return Err(
                "spec.backup cannot be removed during a restore in place. Put it back".into()
            );
        }
        let tls = spec.tls.unwrap_or_default();
        let generated = generated(key, &tls, record, flags)?;
        let [peer_secret, server_secret, operator_secret] = tls_secrets(key, &tls);
        let pod = spec.pod.unwrap_or_default();
        check_pod(&pod)?;
        if spec.auth.is_some()
            && pod.etcd_env.iter().any(|variable| variable.name == "ETCD_AUTH_TOKEN")
        {
            return Err(
                "spec.pod.etcdEnv: spec.auth decides ETCD_AUTH_TOKEN. Remove the variable".into()
            );
        }

        let mut claim = pod.persistent_volume_claim_spec.clone();
        // A cluster that has no volumes gets them only when its spec asks for them.
        let stays_without_volumes = lacks_volumes(record) && claim.is_none();
        if !pod.ephemeral.unwrap_or(stays_without_volumes) {
            let claim = claim.get_or_insert_with(default_claim);
            claim.access_modes.get_or_insert_with(|| vec!["ReadWriteOnce".into()]);
        }
        let config = Config {
            peer_secret,
            server_secret,
            operator_secret,
            generated,
            auth: spec.auth.map(|auth| etcd_logins::accept(key, auth)).transpose()?,
            quota: etcd_space::quota(&pod.etcd_env, claim.as_ref(), record),
            compaction: etcd_space::compaction(spec.compaction.as_ref(), &pod.etcd_env)?,
            pod,
            defragment_above: flags.etcd_defragment_above_mib.saturating_mul(1 << 20),
            backup: spec.backup,
            restore: spec.restore,
            import_from,
            network_policy: spec.network_policy,
            own_image: flags.own_image.clone(),
            own_namespace: flags.own_namespace.clone(),
        };
        let layout = format!(
            "{} peerSecret={} serverSecret={} ClusterDomain={}",
            if claim.is_some() { WITH_VOLUMES } else { WITHOUT_VOLUMES },
            config.peer_secret.is_some(),
            config.server_secret.is_some(),
            config.pod.cluster_domain.as_deref().unwrap_or_default(),
        );
        let count = count.ok_or("spec.size must be from 1 to 7")?;
        let image = format!("{repository}:v{version}");
        Ok(Spec {
            key: key.clone(),
            groups: vec![Group { name: GROUP, count, claim, ..Group::default() }],
            image: Image { image, version: version.to_string(), id: None },
            pins_image: false,
            restore: config.restore.clone(),
            timeouts: Default::default(),
            layout,
            config,
        })
    }

    /// A status from an earlier release says only in its `layout` field that the members have no volumes, so that is
    /// copied to each member.
    fn record(status: &EtcdClusterStatus) -> Record {
        let mut record = status.record.clone();
        if lacks_volumes(&record) {
            record.members.iter_mut().for_each(|member| member.ephemeral = true);
        }
        record
    }

    fn store(status: &mut EtcdClusterStatus, record: Record) {
        status.record = record;
    }

    fn conditions(status: &mut EtcdClusterStatus) -> &mut Vec<Condition> {
        &mut status.conditions
    }
}

/// Why the annotation `restore` has no effect. One that has been carried out is not reported.
fn ignored_restore(cluster: &EtcdCluster) -> Option<String> {
    let order = Etcd::ORDERS.values(&cluster.metadata, RESTORE).next()?;
    let token = target_and_token(order).map(|(_, token)| token);
    let record = &cluster.status.as_ref()?.record;
    let known =
        [record.token.as_deref(), record.restore.as_ref().map(|restore| restore.token.as_str())];
    let fault = match &cluster.spec.backup {
        _ if token.is_some() && token == known[1] => return None,
        None => {
            "needs spec.backup, which names where the file is, and where the present data is saved first"
        }
        Some(_) if token.is_some() && token == known[0] => return None,
        Some(_) => "must be FILE/TOKEN, with the token in status.token",
    };
    Some(format!("The annotation {} {fault}", Etcd::ORDERS.key(RESTORE)))
}

/// The names of the peer, server and client Secrets, if the spec has any.
fn tls_secrets(key: &Key, tls: &TlsPolicy) -> [Option<String>; 3] {
    if tls.generated.is_some() {
        return Side::ALL.map(|side| Some(side.generated_secret(key)));
    }
    let given = tls.static_.clone().unwrap_or_default();
    let member = given.member.unwrap_or_default();
    let names = [member.peer_secret, member.server_secret, given.operator_secret];
    names.map(|name| name.filter(|name| !name.is_empty()))
}

fn generated(
    key: &Key,
    tls: &TlsPolicy,
    record: &Record,
    flags: &Flags,
) -> Result<Option<Generated>, String> {
    let Some(given) = &tls.generated else { return Ok(None) };
    if tls.static_.is_some() {
        return Err("spec.TLS.generated and spec.TLS.static exclude each other".into());
    }
    let running = record
        .accepted_spec
        .as_ref()
        .and_then(|spec| TlsPolicy::deserialize(spec.get("TLS")?).ok());
    if running.is_some_and(|running| tls_secrets(key, &running) != tls_secrets(key, tls)) {
        return Err("spec.TLS.generated cannot replace spec.TLS.static, since neither the members nor their clients trust the CA that it would make. Set it back".into());
    }
    Ok(Some(Generated {
        certificates: given.settings.certificates()?,
        approved_ca: given.approved_ca.clone().filter(|name| !name.is_empty()),
        cluster_domain: flags.cluster_domain.clone(),
    }))
}

fn lacks_volumes(record: &Record) -> bool {
    record.layout.as_ref().is_some_and(|layout| layout.starts_with(WITHOUT_VOLUMES))
}

fn default_claim() -> PersistentVolumeClaimSpec {
    let requests = Some([("storage".into(), Quantity(VOLUME_SIZE.into()))].into());
    let resources = Some(VolumeResourceRequirements { requests, limits: None });
    PersistentVolumeClaimSpec { resources, ..PersistentVolumeClaimSpec::default() }
}

fn check_pod(pod: &PodPolicy) -> Result<(), String> {
    let own = |key: &str| key.starts_with("db-inspector.deckhand/");
    let reserved =
        |key: &&String| *key == "app" || *key == MANAGED_BY || key.starts_with("etcd_") || own(key);
    if let Some(label) = pod.labels.keys().find(reserved) {
        return Err(format!("spec.pod.labels: {label} is reserved. Remove it"));
    }
    if let Some(annotation) = pod.annotations.keys().find(|key| own(key)) {
        return Err(format!("spec.pod.annotations: {annotation} is reserved. Remove it"));
    }
    // etcd refuses to start when a variable repeats a flag.
    let repeats = |name: &str| {
        let flag = name.strip_prefix("ETCD_").unwrap_or_default().to_lowercase().replace('_', "-");
        RESERVED_FLAGS.contains(&flag.as_str())
    };
    if let Some(variable) = pod.etcd_env.iter().find(|variable| repeats(&variable.name)) {
        return Err(format!("spec.pod.etcdEnv: the operator decides {}. Remove it", variable.name));
    }
    let of_start_check = [HAS_DATA_VARIABLE, LEAST_INDEX_VARIABLE, CLUSTER_VARIABLE];
    if let Some(variable) = pod.etcd_env.iter().find(|env| of_start_check.contains(&&*env.name)) {
        return Err(format!("spec.pod.etcdEnv: {} is reserved. Remove it", variable.name));
    }
    let Some(claim) = &pod.persistent_volume_claim_spec else { return Ok(()) };
    let field = "spec.pod.persistentVolumeClaimSpec";
    if claim.resources.as_ref().and_then(|given| given.requests.as_ref()?.get("storage")).is_none()
    {
        return Err(format!(
            "{field}.resources.requests.storage is missing. Set it to a size such as 8Gi"
        ));
    }
    if claim.data_source.is_some() || claim.data_source_ref.is_some() {
        return Err(format!("{field}.dataSource: every new member must start empty. Remove it"));
    }
    Ok(())
}
