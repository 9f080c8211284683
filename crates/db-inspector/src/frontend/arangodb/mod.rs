//! Reads an `ArangoDeployment`: validates the spec, fills in its defaults, and maps the operator's state (`Record`) to
//! and from the status.

pub mod checks;
pub mod config;
pub mod unsupported;

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use operator_core::{Key, parse_duration, pods, text};
use serde::Deserialize;
use serde_json::{Value, json};

use self::checks::{check_exporter_secret, check_metadata, check_server, check_size, one_of};
use self::config::configure;
use crate::api::arangodb::fields::Fields;
use crate::api::arangodb::{ArangoDeployment, ArangoDeploymentStatus, ImageInfo};
use crate::flags::Flags;
use crate::frontend::{FrontEnd, ignored_backup};
use crate::model::arangodb::spec::ServerGroup;
use crate::model::arangodb::versions::ENTERPRISE;
use crate::model::arangodb::{ArangoDb, Config, Role, Spec, merged, non_empty};
use crate::model::{Engine, Group, Image, Record};
use crate::names::actions::CLEAN_OUT_MEMBER;

const IMAGE: &str = "arangodb:3.12";

impl FrontEnd for ArangoDb {
    type Resource = ArangoDeployment;
    type Status = ArangoDeploymentStatus;

    const SPELLINGS: &[&str] = &["arangodeployment", "arangodeployments", "arangodb", "arango"];

    fn spec_json(deployment: &ArangoDeployment) -> Value {
        json!(deployment.spec.text)
    }

    fn unsupported(deployment: &ArangoDeployment) -> Vec<String> {
        unsupported_fields(&Self::spec_json(deployment))
    }

    fn ignored_orders(deployment: &ArangoDeployment) -> Option<String> {
        let has_backup = deployment.spec.text.get("backup").is_some_and(Value::is_object);
        ignored_backup::<Self>(deployment, has_backup)
            .or_else(|| Self::ORDERS.ignored(&deployment.metadata, ("", [])))
    }

    fn has_foreign_status(deployment: &ArangoDeployment) -> bool {
        let status = deployment.status.as_ref();
        status.is_some_and(|status| !status.members.is_empty() && status.record.members.is_empty())
    }

    fn accept(key: &Key, json: &Value, record: &Record, flags: &Flags) -> Result<Spec, String> {
        let fields = parse(json)?;
        if json["restoreFrom"].as_str().is_some_and(|backup| !backup.is_empty()) {
            return Err(
            "spec.restoreFrom is not supported, and the data would not be the backup's. Remove it. spec.restore loads a dump"
                .into(),
        );
        }
        let mode = one_of("mode", &fields.mode, &["Cluster", "Single"])?;
        one_of("storageEngine", &fields.storage_engine, &["RocksDB"])?;
        one_of("imagePullPolicy", &fields.image_pull_policy, &["IfNotPresent", "Always", "Never"])?;
        let access = ["Auto", "None", "LoadBalancer", "NodePort", "Managed"];
        one_of("externalAccess.type", &fields.external_access.type_, &access)?;
        let discovery =
            one_of("imageDiscoveryMode", &fields.image_discovery_mode, &["kubelet", "direct"])?;
        check_metadata("spec", &fields.labels, &fields.annotations)?;

        let config = configure(key, fields.clone(), flags)?;
        check_exporter_secret(key, &config)?;
        if config.production && non_empty(&fields.image).is_none() {
            return Err("spec.image is missing. Production needs one that names a version".into());
        }
        let groups = config.roles.iter().map(|role| group(&config, *role));
        let groups = groups.collect::<Result<Vec<_>, _>>()?;
        check_size(&fields, &groups)?;
        let agents = groups.iter().find(|group| group.name == Role::Agent.group());
        let layout = format!(
            "mode={mode} agents={} authentication={} tls={} encryption={} ClusterDomain={}",
            agents.map_or(0, |group| group.count),
            config.jwt_secret.is_some(),
            config.ca_secret.is_some(),
            config.encryption_secret.is_some(),
            config.domain,
        );
        let running = record.current_image.as_ref();
        let image =
            non_empty(&fields.image).or(running.map(|image| &*image.image)).unwrap_or(IMAGE);
        Ok(Spec {
            key: key.clone(),
            groups,
            image: Image { image: image.into(), ..Image::default() },
            pins_image: discovery == "kubelet",
            restore: None,
            timeouts: timeouts(&fields)?,
            layout,
            config,
        })
    }

    fn record(status: &ArangoDeploymentStatus) -> Record {
        Record {
            accepted_spec: status.accepted.clone(),
            current_image: status.image.clone().map(Into::into),
            known_images: status.images.iter().cloned().map(Into::into).collect(),
            ..status.record.clone()
        }
    }

    fn store(status: &mut ArangoDeploymentStatus, mut record: Record) {
        status.accepted = record.accepted_spec.take();
        status.image = record.current_image.take().map(Into::into);
        status.images = record.known_images.drain(..).map(Into::into).collect();
        status.record = record;
    }

    fn conditions(status: &mut ArangoDeploymentStatus) -> &mut Vec<Condition> {
        &mut status.conditions
    }
}

pub fn unsupported_fields(json: &Value) -> Vec<String> {
    parse(json).map(|fields| unsupported::paths(json, &fields)).unwrap_or_default()
}

fn parse(text: &Value) -> Result<Fields, String> {
    let text = text::without_nulls(text.clone());
    Fields::deserialize(&text).map_err(|error| {
        let mut parts = text.as_object().into_iter().flatten();
        let faulty =
            parts.find(|(name, value)| Fields::deserialize(json!({ *name: value })).is_err());
        format!("spec.{}: {error}", faulty.map_or("", |(name, _)| name))
    })
}

fn timeouts(fields: &Fields) -> Result<BTreeMap<String, Duration>, String> {
    let mut timeouts = BTreeMap::from([(CLEAN_OUT_MEMBER.to_owned(), Duration::from_hours(12))]);
    for (action, value) in fields.timeouts.actions.iter().flatten() {
        let timeout = match value.as_u64() {
            Some(seconds) => Ok(Duration::from_secs(seconds)),
            None => parse_duration(value.as_str().unwrap_or_default()),
        };
        let timeout = timeout.map_err(|why| format!("spec.timeouts.actions.{action}: {why}"))?;
        timeouts.insert(action.clone(), if timeout.is_zero() { Duration::MAX } else { timeout });
    }
    Ok(timeouts)
}

impl From<Image> for ImageInfo {
    fn from(Image { image, version, id }: Image) -> Self {
        let (number, edition) = version.split_once('+').unwrap_or((&version, ""));
        let enterprise = edition == ENTERPRISE;
        Self { image, image_id: id, arangodb_version: number.into(), enterprise }
    }
}

impl From<ImageInfo> for Image {
    fn from(ImageInfo { image, image_id, arangodb_version, enterprise }: ImageInfo) -> Self {
        let version =
            if enterprise { format!("{arangodb_version}+{ENTERPRISE}") } else { arangodb_version };
        Self { image, version, id: image_id }
    }
}

const MAX_MEMBERS: u16 = 256;

fn group(config: &Config, role: Role) -> Result<Group, String> {
    let given = config.group(role);
    let path = format!("spec.{}", role.group());
    let (least, most) = match role {
        Role::Single => (1, 1),
        Role::Agent if config.production => (3, MAX_MEMBERS),
        Role::Coordinator if config.production => (2, MAX_MEMBERS),
        Role::DbServer => (2, MAX_MEMBERS),
        Role::Agent | Role::Coordinator => (1, MAX_MEMBERS),
    };
    let count = given.count.unwrap_or(most.min(3));
    let least = given.min_count.map_or(least, |given| given.max(least));
    let most = given.max_count.map_or(most, |given| given.min(most));
    if !(least..=most).contains(&count) {
        return Err(format!("{path}.count is {count}, and must be from {least} to {most}"));
    }
    check_metadata(&path, &given.labels, &given.annotations)?;
    check_server(&path, &given.server)?;
    let field = format!("{}.pvcResizeMode", role.group());
    let resize = one_of(&field, &given.pvc_resize_mode, &["runtime", "rotate"])?;

    let template = given.volume_claim_template.clone().unwrap_or_default().metadata;
    let template_path = format!("{path}.volumeClaimTemplate.metadata");
    check_metadata(&template_path, &template.labels, &template.annotations)?;
    let mut claim_labels = merged([&config.labels, &given.labels, &template.labels]);
    claim_labels.insert("role".into(), role.label().into());
    Ok(Group {
        name: role.group(),
        kind: role.kind(),
        count: count.into(),
        claim: (role != Role::Coordinator).then(|| claim(&path, given)).transpose()?,
        claim_labels: pods::inheritable_labels(&claim_labels),
        claim_annotations: merged([&config.annotations, &given.annotations, &template.annotations]),
        restarts_to_grow: resize == "rotate",
    })
}

fn claim(path: &str, group: &ServerGroup) -> Result<PersistentVolumeClaimSpec, String> {
    let template = group.volume_claim_template.as_ref();
    let mut claim = template.and_then(|template| template.spec.clone()).unwrap_or_default();
    if claim.data_source.is_some() || claim.data_source_ref.is_some() {
        return Err(format!(
            "{path}.volumeClaimTemplate.spec.dataSource: every new member must start empty. Remove it"
        ));
    }
    let resources = group.server.placement.resources.as_ref();
    let size = resources.and_then(|given| given.requests.as_ref()?.get("storage").cloned());
    let requests = claim.resources.get_or_insert_default().requests.get_or_insert_default();
    requests.entry("storage".into()).or_insert(size.unwrap_or_else(|| Quantity("8Gi".into())));
    claim.access_modes.get_or_insert_with(|| vec!["ReadWriteOnce".into()]);
    claim.storage_class_name =
        claim.storage_class_name.or(non_empty(&group.storage_class_name).map(Into::into));
    Ok(claim)
}
