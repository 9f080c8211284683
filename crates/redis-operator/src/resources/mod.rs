//! The children of a resource, as they should be.

pub mod jobs;
mod network;
mod pod;

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetSpec, StatefulSetUpdateStrategy};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Secret, Service};
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::api::ObjectMeta;
pub use network::{policy, servers_monitor};
use operator_core::{MANAGED_BY, pods};

use crate::access::Access;
use crate::api::{Redis, WriteQuorum};
use crate::config::Stored;
use crate::plan::{MAX_LAG, quorum};
use crate::{names, spec};

pub struct Children {
    pub config_map: ConfigMap,
    pub secret: Secret,
    pub services: [Service; 4],
    pub budget: PodDisruptionBudget,
    pub set: StatefulSet,
}

/// What the children are made from, beside the resource.
pub struct Inputs<'a> {
    pub config: &'a Stored,
    pub access: &'a Access,
    pub pods: u32,
    pub claim: Option<PersistentVolumeClaim>,
}

pub fn children(redis: &Redis, inputs: Inputs) -> Children {
    let name = redis.name_any();
    let selector =
        LabelSelector { match_labels: Some(names::selector(&name)), ..Default::default() };
    let plain = || meta(redis, "", None);
    let files = [
        ("redis.conf", redis_conf(redis, inputs.config)),
        ("backup.sh", include_str!("backup.sh").into()),
        ("probe.sh", include_str!("probe.sh").into()),
        ("start.sh", include_str!("start.sh").into()),
        ("data-files", inputs.config.data_files()),
    ];
    let mut annotations = BTreeMap::from([
        (names::CONFIG.into(), serde_json::json!(inputs.config).to_string()),
        (pods::NO_RELOAD.0.into(), pods::NO_RELOAD.1.into()),
    ]);
    annotations.extend(closed_stamp(inputs.access));
    Children {
        config_map: ConfigMap {
            metadata: plain(),
            data: Some(files.map(|(file, text)| (file.to_owned(), text)).into()),
            ..ConfigMap::default()
        },
        secret: Secret {
            metadata: plain(),
            data: Some(
                inputs.access.data((0..inputs.pods).map(|ordinal| names::pod(&name, ordinal))),
            ),
            ..Secret::default()
        },
        services: network::services(redis, inputs.access.tls.as_deref()),
        budget: PodDisruptionBudget {
            metadata: plain(),
            spec: Some(PodDisruptionBudgetSpec {
                max_unavailable: Some(IntOrString::Int(1)),
                selector: Some(selector.clone()),
                ..Default::default()
            }),
            status: None,
        },
        set: StatefulSet {
            metadata: ObjectMeta { annotations: Some(annotations), ..plain() },
            spec: Some(StatefulSetSpec {
                replicas: i32::try_from(inputs.pods).ok(),
                selector,
                service_name: Some(format!("{}-headless", names::child(&name))),
                // No pod is ready before all have been seen, and only the operator knows which may restart.
                pod_management_policy: Some("Parallel".into()),
                update_strategy: Some(StatefulSetUpdateStrategy {
                    type_: Some("OnDelete".into()),
                    rolling_update: None,
                }),
                template: pod::template(redis, inputs.config, inputs.claim.as_ref()),
                volume_claim_templates: inputs.claim.map(|claim| vec![claim]),
                ..Default::default()
            }),
            status: None,
        },
    }
}

/// The annotation by which a group is known to be closed by default once its Secret is gone.
pub fn closed_stamp(access: &Access) -> Option<(String, String)> {
    access.closed_by_default.then(|| (names::CLOSED_BY_DEFAULT.into(), "true".into()))
}

/// The labels of every child, pod and claim.
pub fn labels(redis: &Redis) -> BTreeMap<String, String> {
    let mut labels = pods::inheritable_labels(redis.labels());
    labels.retain(|label, _| label != names::ROLE && label != names::POD_NAME);
    labels.extend(names::selector(&redis.name_any()));
    labels.insert(MANAGED_BY.into(), names::OPERATOR.into());
    labels
}

/// The claim template that the spec asks for.
pub fn claim(redis: &Redis) -> Option<PersistentVolumeClaim> {
    let given = redis.spec.data_volume_claim_template.as_ref()?;
    let mut all = given.labels().clone();
    all.extend(labels(redis));
    let metadata = ObjectMeta {
        name: given.metadata.name.clone().or_else(|| Some("data".into())),
        labels: Some(all),
        annotations: given.metadata.annotations.clone(),
        ..ObjectMeta::default()
    };
    Some(PersistentVolumeClaim { metadata, spec: given.spec.clone(), status: None })
}

fn meta(redis: &Redis, suffix: &str, label: Option<(&str, &str)>) -> ObjectMeta {
    let mut labels = labels(redis);
    labels.extend(label.map(|(label, value)| (label.into(), value.into())));
    let name = format!("{}{suffix}", names::child(&redis.name_any()));
    ObjectMeta { name: Some(name), labels: Some(labels), ..ObjectMeta::default() }
}

fn redis_conf(redis: &Redis, config: &Stored) -> String {
    let enforced = spec::policy(redis).write_quorum != WriteQuorum::Disabled;
    let quorum = if enforced { quorum(redis.spec.replicas) } else { 0 };
    format!(
        "# Defaults that spare a failover a full sync, and a full sync its delay.\n\
         repl-backlog-size 16mb\n\
         repl-diskless-sync-delay 0\n\
         \n\
         # From spec.config, the volumes and the memory limit.\n\
         {}\n\
         # A server starts as the replica of nowhere, until the operator gives it a role.\n\
         replicaof 127.0.0.1 0\n\
         replica-serve-stale-data no\n\
         min-replicas-to-write {quorum}\n\
         min-replicas-max-lag {MAX_LAG}\n\
         repl-ping-replica-period 1\n\
         repl-backlog-ttl 0\n\
         protected-mode no\n\
         unixsocket {}\n\
         unixsocketperm 777\n\
         dir /data\n\
         include /secret/auth.conf\n",
        config.file_lines(),
        names::SOCKET
    )
}
