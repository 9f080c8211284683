//! Defaults and checks of an `EtcdCluster`, and the rules for versions.

use k8s_openapi::api::core::v1::{PersistentVolumeClaimSpec, VolumeResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use operator_core::backup::{Backup, Restore};
use operator_core::network::Admission;
use operator_core::pods::OwnImage;
use operator_core::{Key, MANAGED_BY, text};
use semver::Version;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{EtcdCluster, EtcdClusterSpec, PodPolicy};
use super::start::{CLUSTER_VARIABLE, HAS_DATA_VARIABLE, LEAST_INDEX_VARIABLE};
use super::{GROUP, resources};
use crate::api::{BACKUP, Image, Retention};
use crate::engine::Orders;
use crate::settings::Settings;
use crate::spec::{Group, Spec};

const REPOSITORY: &str = "quay.io/coreos/etcd";
/// Earlier versions have no learners.
const OLDEST: Version = Version::new(3, 4, 0);
/// Earlier ones could store promoted learners and removed members wrongly, which 3.6 then believes.
const FIT_FOR_3_6: Version = Version::new(3, 5, 26);
/// etcd's default quota of 2 GiB, a second copy while it is defragmented or sent, and the log.
const VOLUME_SIZE: &str = "8Gi";
/// How a layout starts.
const WITH_VOLUMES: &str = "persistentVolumeClaimSpec=true";
const WITHOUT_VOLUMES: &str = "persistentVolumeClaimSpec=false";
const SCOPE: &str = "etcd.database.coreos.com/scope";

pub struct Config {
    pub pod: PodPolicy,
    pub peer_secret: Option<String>,
    pub server_secret: Option<String>,
    pub operator_secret: Option<String>,
    pub defragment_above: u64,
    pub backup: Option<Backup>,
    pub restore: Option<Restore>,
    pub network_policy: Option<Admission>,
    pub own_image: OwnImage,
    pub own_namespace: String,
}

pub fn orders(cluster: &EtcdCluster) -> Orders {
    let (spec, pod) = (&cluster.spec, cluster.spec.pod.as_ref());
    let unsupported = [
        (
            "spec.pod.busyboxImage",
            pod.is_some_and(|it| it.busybox_image.as_ref().is_some_and(|it| !it.is_empty())),
        ),
        (
            "spec.pod.DNSTimeoutInSecond",
            pod.is_some_and(|it| it.dns_timeout_in_second.is_some_and(|it| it != 0)),
        ),
        (
            "the peers in spec.networkPolicy (enabled is false)",
            spec.network_policy.as_ref().is_some_and(Admission::has_unused_peers),
        ),
        (SCOPE, cluster.annotations().contains_key(SCOPE)),
        (BACKUP, cluster.annotations().contains_key(BACKUP) && spec.backup.is_none()),
    ];
    let policy = spec.persistent_volume_claim_retention_policy.as_ref();
    Orders {
        spec: text::without_nulls(json!(spec)),
        paused: spec.paused == Some(true),
        retain_volumes: policy.and_then(|it| it.when_deleted) != Some(Retention::Delete),
        unsupported: unsupported
            .iter()
            .filter(|(_, set)| *set)
            .map(|(it, _)| (*it).into())
            .collect(),
    }
}

pub fn accept(
    key: &Key,
    text: &Value,
    running: Option<&Image>,
    settings: &Settings,
) -> Result<Spec<Config>, String> {
    let spec = EtcdClusterSpec::deserialize(text).map_err(|error| format!("spec: {error}"))?;
    let set = |text: Option<String>| text.filter(|text| !text.is_empty());
    let default = &settings.etcd.default_etcd_version;
    let version = match set(spec.version).or_else(|| running.map(|it| it.version.clone())) {
        Some(text) => version(&text).map_err(|why| {
            format!("spec.version: {why}. Set it to {OLDEST} or later, such as {default}")
        })?,
        None => default.clone(),
    };
    let repository = set(spec.repository).unwrap_or_else(|| REPOSITORY.into());
    let count = usize::try_from(spec.size).ok().filter(|size| (1..=7).contains(size));
    let tls = spec.tls.and_then(|tls| tls.static_).unwrap_or_default();
    let member = tls.member.unwrap_or_default();
    let config = Config {
        pod: spec.pod.unwrap_or_default(),
        peer_secret: set(member.peer_secret),
        server_secret: set(member.server_secret),
        operator_secret: set(tls.operator_secret),
        defragment_above: settings.etcd.etcd_defragment_above_mib.saturating_mul(1 << 20),
        backup: spec.backup,
        restore: spec.restore,
        network_policy: spec.network_policy,
        own_image: settings.own_image.clone(),
        own_namespace: settings.own_namespace.clone(),
    };
    check_pod(&config.pod)?;

    let mut claim = config.pod.persistent_volume_claim_spec.clone();
    if config.pod.ephemeral != Some(true) {
        let claim = claim.get_or_insert_with(default_claim);
        claim.access_modes.get_or_insert_with(|| vec!["ReadWriteOnce".into()]);
    }
    let layout = format!(
        "{} peerSecret={} serverSecret={} ClusterDomain={}",
        if claim.is_some() { WITH_VOLUMES } else { WITHOUT_VOLUMES },
        config.peer_secret.is_some(),
        config.server_secret.is_some(),
        config.pod.cluster_domain.as_deref().unwrap_or_default(),
    );
    Ok(Spec {
        key: key.clone(),
        groups: vec![Group {
            name: GROUP,
            count: count.ok_or("spec.size must be from 1 to 7")?,
            claim,
            ..Group::default()
        }],
        image: Image {
            image: format!("{repository}:v{version}"),
            version: version.to_string(),
            id: None,
        },
        pins_image: false,
        restores: config.restore.is_some(),
        timeouts: Default::default(),
        layout,
        config,
    })
}

fn default_claim() -> PersistentVolumeClaimSpec {
    let requests = Some([("storage".into(), Quantity(VOLUME_SIZE.into()))].into());
    let resources = Some(VolumeResourceRequirements { requests, limits: None });
    PersistentVolumeClaimSpec { resources, ..PersistentVolumeClaimSpec::default() }
}

pub fn lacks_volumes(layout: &str) -> bool {
    layout.starts_with(WITHOUT_VOLUMES)
}

pub fn adds_volumes(from_layout: &str, to_layout: &str) -> bool {
    from_layout.replace(WITHOUT_VOLUMES, WITH_VOLUMES) == to_layout
}

/// A cluster that has no volumes gets them only when its spec asks for them.
pub fn inherit(spec: &mut Spec<Config>, layout: &str) {
    let pod = &spec.config.pod;
    if lacks_volumes(layout)
        && pod.ephemeral.is_none()
        && pod.persistent_volume_claim_spec.is_none()
    {
        spec.groups.iter_mut().for_each(|group| group.claim = None);
        spec.layout = spec.layout.replace(WITH_VOLUMES, WITHOUT_VOLUMES);
    }
}

pub fn version(text: &str) -> Result<Version, String> {
    match Version::parse(text.strip_prefix('v').unwrap_or(text)) {
        Err(_) => Err(format!("{text:?} is not a version of three numbers")),
        Ok(version) if version < OLDEST => {
            Err(format!("etcd {version} is past its end of life, and cannot add members safely"))
        }
        Ok(version) => Ok(version),
    }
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
        resources::RESERVED_FLAGS.contains(&flag.as_str())
    };
    if let Some(variable) = pod.etcd_env.iter().find(|variable| repeats(&variable.name)) {
        return Err(format!("spec.pod.etcdEnv: the operator decides {}. Remove it", variable.name));
    }
    let of_start_check = [HAS_DATA_VARIABLE, LEAST_INDEX_VARIABLE, CLUSTER_VARIABLE];
    if let Some(variable) = pod.etcd_env.iter().find(|it| of_start_check.contains(&&*it.name)) {
        return Err(format!("spec.pod.etcdEnv: {} is reserved. Remove it", variable.name));
    }
    let Some(claim) = &pod.persistent_volume_claim_spec else { return Ok(()) };
    let field = "spec.pod.persistentVolumeClaimSpec";
    if claim.resources.as_ref().and_then(|it| it.requests.as_ref()?.get("storage")).is_none() {
        return Err(format!(
            "{field}.resources.requests.storage is missing. Set it to a size such as 8Gi"
        ));
    }
    if claim.data_source.is_some() || claim.data_source_ref.is_some() {
        return Err(format!("{field}.dataSource: every new member must start empty. Remove it"));
    }
    Ok(())
}

pub fn check_upgrade(from: &Version, to: &Version) -> Result<(), String> {
    let (major, minor) = (from.major, from.minor);
    let advice = match (to.major == major, to.minor.checked_sub(minor)) {
        (true, Some(1)) if (major, minor) == (3, 5) && *from < FIT_FOR_3_6 => {
            format!("Go to {FIT_FOR_3_6} or a later 3.5 first")
        }
        (true, Some(0 | 1)) => return Ok(()),
        _ if to < from => {
            format!("A minor version cannot fall: set it to a {major}.{minor} release")
        }
        _ => format!("Go to {major}.{} first", minor + 1),
    };
    Err(format!("spec.version: etcd cannot go from {from} to {to}. {advice}"))
}
