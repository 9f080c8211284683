//! Decides what a Vault's StatefulSet, Services and other objects are built from, and refuses a spec that could make
//! the existing data unreadable.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Service, ServiceAccount};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use operator_core::monitoring::{MONITORED, ServiceMonitor};
use operator_core::volumes::{self, Size};
use operator_core::{Failure, conditions};

use super::steps::{Decision, Step};
use super::{audit, etcd, recovery, stamps};
use crate::cluster::observed::Observed;
use crate::model::{Flavor, Release, Spec, invalid, set};
use crate::names::{AUDIT_VOLUME, DATA_VOLUME, DEFAULT_VOLUME_SIZE, FLAVOR};
use crate::resources::{self, TlsMount, Workload, hcl};

/// The Vault's objects as they should be. An optional one that is `None` is deleted.
pub struct Children {
    /// What `config_map` and `stateful_set` were built from.
    pub workload: Workload,
    pub config_map: ConfigMap,
    pub stateful_set: StatefulSet,
    /// Whether the existing StatefulSet cannot be changed into this one, and must first be deleted without its pods.
    pub needs_new_stateful_set: bool,
    /// The pods' ServiceAccount, if the operator makes it.
    pub account: Option<ServiceAccount>,
    /// The ServiceAccounts that a pod has or is about to have. Any other that the operator made is deleted.
    pub used_accounts: Vec<String>,
    /// The ConfigMaps that a pod mounts or is about to mount. Any other rendered `vault.hcl` is deleted.
    pub mounted_config_maps: Vec<String>,
    pub network_policy: Option<NetworkPolicy>,
    pub services: Vec<Service>,
    pub budget: Option<PodDisruptionBudget>,
    pub monitor: Option<ServiceMonitor>,
    /// ServiceMonitors cannot be watched, so the API server is asked for ours only while one is wanted or
    /// the status says that one was made.
    pub sync_monitor: bool,
    /// Whether the StatefulSet and the headless Service have no owner reference. During an import the pods must run until
    /// they have left the other Vault's Raft, however the resource is deleted.
    pub pods_outlive: bool,
}

impl Children {
    pub fn new(seen: &Observed, workload: Workload) -> Self {
        let spec = &workload.spec;
        let template = seen.stateful_set.iter().flat_map(|set| &set.spec);
        let template = template.flat_map(|set| &set.template.spec);
        let pods = seen.nodes.iter().flat_map(|node| &node.pod.spec).chain(template);
        let accounts = pods.clone().filter_map(|pod| pod.service_account_name.clone());
        // An account that the operator once made stays its own, so that removed annotations leave it.
        let account = workload.service_account().filter(|account| {
            spec.pod.service_account_annotations.is_some()
                || seen.accounts.iter().any(|made| made.name_any() == account.name_any())
        });
        let volumes = pods.flat_map(|pod| pod.volumes.iter().flatten());
        let mounted = volumes.filter_map(|volume| Some(&volume.config_map.as_ref()?.name));
        let was_monitored = conditions::find(&spec.reported.conditions, MONITORED).is_some();
        let mut network_policy = resources::network_policy(spec, &seen.own_namespace);
        if seen.is_importing() {
            let rules = network_policy.iter_mut().flat_map(|policy| &mut policy.spec);
            rules.for_each(|rules| {
                rules.ingress.get_or_insert_default().push(resources::admit_source())
            });
        }
        Self {
            config_map: workload.config_map(),
            stateful_set: workload.stateful_set(),
            needs_new_stateful_set: audit::needs_new_stateful_set(seen, &workload),
            used_accounts: accounts.chain(spec.pod.service_account_name.clone()).collect(),
            account,
            mounted_config_maps: mounted.chain([&workload.config_copy]).cloned().collect(),
            network_policy,
            pods_outlive: seen.is_importing(),
            services: resources::services(spec, seen.is_held()),
            budget: resources::budget(spec, workload.replicas),
            monitor: resources::service_monitor(spec),
            sync_monitor: spec.monitor.is_some() || was_monitored,
            workload,
        }
    }
}

/// Refuses a change of the kind of storage. Call it before anything is created for the storage in the spec.
pub fn check_storage(spec: &Spec, seen: &Observed) -> Result<(), Failure> {
    let wanted = seen.backend.kind();
    if let Some(kind) = seen.storage_in_use.as_ref().filter(|kind| *kind != wanted) {
        let message = format!(
            "spec.storage: this Vault's storage is {kind}, which cannot be changed to {wanted}. Put it back"
        );
        return Err(Failure::terminal("StorageChangeRefused", message));
    }
    if !seen.is_raft() && spec.flavor == Flavor::OpenBao {
        return Err(invalid("spec.storage: OpenBao has no etcd storage"));
    }
    Ok(())
}

/// The settings of the pods. The caller decides how many of them run.
pub fn workload(
    spec: &Spec,
    seen: &Observed,
    release: Release,
    tls: TlsMount,
) -> Result<Workload, Failure> {
    let (flavor, version) = (spec.flavor.to_string(), release.version);
    if let Some(written) = seen.stamps(FLAVOR).find(|written| *written != flavor) {
        let message = format!(
            "spec.flavor: the data is {written}'s, which {flavor} may not read. Put it back"
        );
        return Err(Failure::terminal("FlavorChangeRefused", message));
    }
    let may_downgrade = spec.upgrade.allow_downgrade == Some(true);
    if let Some(led) = stamps::led_by(spec, seen).filter(|led| version < *led && !may_downgrade) {
        let message = format!(
            "{flavor} {led} has led this cluster and may have changed its data, which {version} may not read. \
             Set spec.version to {led} or later"
        );
        return Err(Failure::terminal("DowngradeRefused", message));
    }
    let source = spec.config_map.as_deref().unwrap_or_default();
    let user_config = seen.user_config.as_deref().ok_or_else(|| {
        let message =
            format!("spec.configMapName: there is no ConfigMap {source} with a key vault.hcl");
        Failure::terminal("ConfigMapMissing", message)
    })?;
    let (address, etcd) = etcd::link(&spec.names, seen)?.unzip();
    let config = hcl::render(spec, user_config, address.as_ref())?;
    let (volume_size, storage_class) = claim_template(spec, seen)?;
    // The fallback name stays even after the preferred one is free, because a new name would replace the pods.
    let falls_back = seen.config_copy.preferred_is_taken || seen.config_copy.fallback_in_use;
    let stem = if falls_back || source.is_empty() { &spec.names.name } else { source };
    Ok(Workload {
        spec: spec.clone(),
        release,
        config,
        config_copy: format!("{stem}-copy"),
        tls,
        own_image: seen.own_image.clone(),
        volume_size,
        storage_class,
        audit_claim: audit::claim(spec, seen)?,
        storage: seen.backend.kind(),
        etcd,
        wanted_replicas: spec.nodes,
        replicas: 0,
        first: 0,
        recovery: recovery::last(seen),
        set_aside: None,
    })
}

/// The size and class of new volumes. A StatefulSet's claim template is immutable, so an existing one is kept.
fn claim_template(spec: &Spec, seen: &Observed) -> Result<(String, Option<String>), Failure> {
    let raft = spec.raft.clone();
    let class = set(&raft.storage_class_name).map(str::to_owned);
    let made = seen.stateful_set.as_ref().and_then(|set| {
        let claim = set
            .spec
            .as_ref()?
            .volume_claim_templates
            .as_ref()?
            .iter()
            .find(|claim| claim.name_any() == DATA_VOLUME)?
            .spec
            .as_ref()?;
        let size = claim.resources.as_ref()?.requests.as_ref()?.get("storage")?;
        Some((size.0.clone(), claim.storage_class_name.clone()))
    });
    let Some(made) = made else {
        return Ok((raft.size.unwrap_or(DEFAULT_VOLUME_SIZE.into()), class));
    };
    let in_use =
        seen.claim(0).and_then(|claim| claim.object.spec.as_ref()?.storage_class_name.clone());
    if class.is_some() && class != made.1 && class != in_use {
        return Err(invalid("spec.storage.raft.storageClassName cannot be changed. Put it back"));
    }
    Ok(made)
}

/// Plans a resize of each volume that is too small, and waits until all of them have grown.
pub fn grow_volumes(spec: &Spec, seen: &Observed, steps: &mut Vec<Step>) -> Option<Decision> {
    let data = seen.claims.iter().map(|claim| &claim.object);
    let data = grow("spec.storage.raft.size", spec.raft.size.as_ref(), data, steps);
    // The audit volume of a pod that was scaled away stays, and only a mounted volume finishes growing.
    let audit = seen.audit_claims.iter().filter(|claim| {
        seen.nodes.iter().any(|node| claim.name_any() == format!("{AUDIT_VOLUME}-{}", node.name))
    });
    let size = spec.audit_volume.as_ref().and_then(|wanted| wanted.size.as_ref());
    data.or(grow("spec.storage.audit.size", size, audit, steps))
}

fn grow<'a>(
    field: &str,
    size: Option<&String>,
    claims: impl Iterator<Item = &'a Arc<PersistentVolumeClaim>>,
    steps: &mut Vec<Step>,
) -> Option<Decision> {
    let size = Quantity(size?.clone());
    let mut decision = None;
    for claim in claims.filter(|claim| claim.metadata.deletion_timestamp.is_none()) {
        let name = claim.name_any();
        match volumes::compare(claim, &size, field) {
            Ok(Size::Settled) => continue,
            Ok(Size::TooSmall) => steps.push(Step::Grow(claim.clone(), size.clone())),
            Ok(Size::Growing) => {}
            Ok(Size::TooLarge) => {
                let message =
                    format!("{field}: volume {name} is larger and cannot shrink. Put it back");
                return Some(Decision::Stop(invalid(message)));
            }
            Err(failure) => return Some(Decision::Stop(failure)),
        }
        let message = format!("Waiting for volume {name} to grow to {}", size.0);
        decision.get_or_insert(Decision::Wait("GrowingVolume", message));
    }
    decision
}
