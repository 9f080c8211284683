//! Defaults and checks of an `ArangoDeployment`.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use operator_core::pods::{self, OwnImage};
use operator_core::{Key, MANAGED_BY, parse_duration, text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::ArangoDeployment;
use super::fields::{self, Fields};
use super::membership::CLEAN_OUT_MEMBER;
use super::role::Role;
use super::{Spec, keys, resources, size, unsupported};
use crate::api::Image;
use crate::engine::{Labels, Orders};
use crate::settings::Settings;
use crate::spec::Group;

const IMAGE: &str = "arangodb:3.12";
const MOST_MEMBERS: u16 = 256;
const CERTIFICATE_LIFE: Duration = Duration::from_hours(2610);
/// A renewal has a third of this to be noticed and to reach the Pod.
const SHORTEST_CERTIFICATE_LIFE: Duration = Duration::from_secs(30);

pub struct Config {
    pub fields: Fields,
    pub production: bool,
    /// The names of Secrets. Each is absent if what it is for is off.
    pub jwt_secret: Option<String>,
    pub ca_secret: Option<String>,
    pub encryption_secret: Option<String>,
    /// Read it through `founding::root_secret`.
    pub root_secret: Option<String>,
    pub license_secret: Option<String>,
    pub exporter_secret: Option<String>,
    /// Whether the spec says what root's password is to be.
    pub names_root_secret: bool,
    pub certificate_life: Duration,
    pub member_failure_timeout: Duration,
    /// What follows `.svc` in a member's name, with its dot.
    pub domain: String,
    pub cluster_domain: String,
    pub own_image: OwnImage,
}

impl Config {
    /// Whether the spec asks for the Service for outsiders, by its type or by any of its settings.
    pub fn asks_for_external_access(&self) -> bool {
        let given = text::without_nulls(json!(self.fields.external_access));
        let is_set = |value: &Value| ![json!(""), json!(0), json!([])].contains(value);
        given.as_object().is_some_and(|fields| fields.values().any(is_set))
    }

    pub fn has_metrics(&self) -> bool {
        self.fields.metrics.enabled == Some(true)
    }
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

pub fn orders(deployment: &ArangoDeployment) -> Orders {
    let spec = json!(deployment.spec.text);
    let unsupported = parse(&spec).map(|fields| unsupported::paths(&spec, &fields));
    Orders {
        paused: false,
        retain_volumes: spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] != "Delete",
        unsupported: unsupported.unwrap_or_default(),
        spec,
    }
}

/// In the order in which they are upgraded.
pub fn roles(fields: &Fields) -> &'static [Role] {
    match fields.mode.as_deref() {
        Some("Single") => &[Role::Single],
        _ => &[Role::Agent, Role::DbServer, Role::Coordinator],
    }
}

pub fn set(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// The value, or the first choice if there is none.
fn one_of<'a>(
    field: &str,
    value: &'a Option<String>,
    choices: &[&'a str],
) -> Result<&'a str, String> {
    let value = set(value).unwrap_or(choices[0]);
    if choices.contains(&value) {
        return Ok(value);
    }
    Err(format!("spec.{field}: {value} is not supported. Set it to {}", choices.join(" or ")))
}

pub fn accept(
    key: &Key,
    text: &Value,
    running: Option<&Image>,
    settings: &Settings,
) -> Result<Spec, String> {
    let fields = parse(text)?;
    if text["restoreFrom"].as_str().is_some_and(|backup| !backup.is_empty()) {
        return Err(
            "spec.restoreFrom is not supported, and the data would not be the backup's. Remove it"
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

    let config = configure(key, fields.clone(), settings)?;
    check_exporter_secret(key, &config)?;
    if config.production && set(&fields.image).is_none() {
        return Err("spec.image is missing. Production needs one that names a version".into());
    }
    let groups = roles(&fields).iter().map(|role| group(&config, *role));
    let groups = groups.collect::<Result<Vec<_>, _>>()?;
    size::check(&fields, &groups)?;
    let layout = format!(
        "mode={mode} agents={} authentication={} tls={} encryption={} ClusterDomain={}",
        groups.iter().find(|it| it.name == Role::Agent.group()).map_or(0, |it| it.count),
        config.jwt_secret.is_some(),
        config.ca_secret.is_some(),
        config.encryption_secret.is_some(),
        config.domain,
    );
    let image = set(&fields.image).or(running.map(|image| &*image.image)).unwrap_or(IMAGE);
    Ok(Spec {
        key: key.clone(),
        groups,
        image: Image { image: image.into(), ..Image::default() },
        pins_image: discovery == "kubelet",
        restores: false,
        timeouts: timeouts(&fields)?,
        layout,
        config,
    })
}

fn configure(key: &Key, fields: Fields, settings: &Settings) -> Result<Config, String> {
    let secret = |field: &str, name: Option<&str>, ending: &str| match name {
        Some("None") => Ok(None),
        None => Ok(Some(format!("{}-{ending}", key.name))),
        Some(name) if is_dns_name(name) => Ok(Some(name.to_owned())),
        Some(name) => Err(format!("spec.{field}: {name:?} cannot be the name of a Secret")),
    };
    let optional = |field, name| secret(field, set(name).or(Some("None")), "");
    let users = fields.bootstrap.password_secret_names.clone().unwrap_or_default();
    if let Some(user) = users.keys().find(|user| *user != "root") {
        return Err(format!(
            "spec.bootstrap.passwordSecretNames: only root is allowed. Remove {user}"
        ));
    }
    let root = users.get("root").map(String::as_str).filter(|it| !it.is_empty());
    let names_root_secret = root.is_some();
    let root = root.filter(|name| *name != "Auto");
    let jwt_secret = secret("auth.jwtSecretName", set(&fields.auth.jwt_secret_name), "jwt")?;
    let exporter = set(&fields.metrics.authentication.jwt_token_secret_name);

    let life = set(&fields.tls.ttl).map_or(Ok(CERTIFICATE_LIFE), parse_duration);
    let certificate_life = life.map_err(|why| format!("spec.tls.ttl: {why}"))?;
    if certificate_life < SHORTEST_CERTIFICATE_LIFE {
        return Err(format!(
            "spec.tls.ttl must be {}s or more",
            SHORTEST_CERTIFICATE_LIFE.as_secs()
        ));
    }
    let is_name = |name: &str| {
        name.contains('@')
            || name.parse::<std::net::IpAddr>().is_ok()
            || is_dns_name(&name.trim_start_matches("*.").to_lowercase())
    };
    if let Some(name) = fields.tls.alt_names.iter().flatten().find(|name| !is_name(name)) {
        return Err(format!("spec.tls.altNames: {name:?} is no DNS name or IP address"));
    }
    let domain = set(&fields.cluster_domain).map(|it| format!(".{}", it.trim_matches('.')));
    Ok(Config {
        production: one_of("environment", &fields.environment, &["Development", "Production"])?
            == "Production",
        ca_secret: secret("tls.caSecretName", set(&fields.tls.ca_secret_name), "ca")?,
        encryption_secret: optional(
            "rocksdb.encryption.keySecretName",
            &fields.rocksdb.encryption.key_secret_name,
        )?,
        license_secret: optional("license.secretName", &fields.license.secret_name)?,
        root_secret: secret("bootstrap.passwordSecretNames.root", root, "root-password")?
            .filter(|_| jwt_secret.is_some()),
        exporter_secret: secret(
            "metrics.authentication.jwtTokenSecretName",
            exporter,
            "exporter-jwt-token",
        )?
        .filter(|_| jwt_secret.is_some() && fields.metrics.enabled == Some(true)),
        jwt_secret,
        names_root_secret,
        certificate_life,
        member_failure_timeout: settings.member_failure_timeout,
        domain: domain.unwrap_or_else(|| default_domain(key, &settings.cluster_domain)),
        cluster_domain: settings.cluster_domain.clone(),
        own_image: settings.own_image.clone(),
        fields,
    })
}

/// The operator writes the exporter's token into that Secret, over what it holds.
fn check_exporter_secret(key: &Key, config: &Config) -> Result<(), String> {
    let others = [&config.jwt_secret, &Some(keys::copy_name(key))];
    if config.exporter_secret.is_some() && others.contains(&&config.exporter_secret) {
        return Err("spec.metrics.authentication.jwtTokenSecretName names a Secret with the JWT secret. Give it one of its own".into());
    }
    Ok(())
}

/// None, unless a member's name would be too long with a pod's first search domain after it.
/// glibc's resolver then gives up, and never tries the domain that would fit.
fn default_domain(key: &Key, cluster_domain: &str) -> String {
    const LONGEST_NAME: usize = 253;
    let (host, namespace) = (super::role::hostname(key, "CRDN-12345678"), &key.namespace);
    let service = super::resources::headless_service(key);
    let searched = format!("{host}.{service}.{namespace}.svc.{namespace}.svc.{cluster_domain}");
    if searched.len() > LONGEST_NAME { format!(".{cluster_domain}") } else { String::new() }
}

fn is_dns_name(name: &str) -> bool {
    let legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    name.len() <= 253 && name.split('.').all(|label| !label.is_empty() && label.chars().all(legal))
}

fn group(config: &Config, role: Role) -> Result<Group, String> {
    let (given, path) = (config.fields.group(role), format!("spec.{}", role.group()));
    let (least, most) = match role {
        Role::Single => (1, 1),
        Role::Agent if config.production => (3, MOST_MEMBERS),
        Role::Coordinator if config.production => (2, MOST_MEMBERS),
        Role::DbServer => (2, MOST_MEMBERS),
        Role::Agent | Role::Coordinator => (1, MOST_MEMBERS),
    };
    let count = given.count.unwrap_or(most.min(3));
    let least = given.min_count.map_or(least, |given| given.max(least));
    let most = given.max_count.map_or(most, |given| given.min(most));
    if !(least..=most).contains(&count) {
        return Err(format!("{path}.count is {count}, and must be from {least} to {most}"));
    }
    check_metadata(&path, &given.labels, &given.annotations)?;
    resources::check_server(&path, &given.server)?;
    let field = format!("{}.pvcResizeMode", role.group());
    let resize = one_of(&field, &given.pvc_resize_mode, &["runtime", "rotate"])?;

    let template = given.volume_claim_template.clone().unwrap_or_default().metadata;
    check_metadata(
        &format!("{path}.volumeClaimTemplate.metadata"),
        &template.labels,
        &template.annotations,
    )?;
    let mut claim_labels =
        resources::merged([&config.fields.labels, &given.labels, &template.labels]);
    claim_labels.insert("role".into(), role.label().into());
    Ok(Group {
        name: role.group(),
        nature: role.nature(),
        count: count.into(),
        claim: (role != Role::Coordinator).then(|| claim(&path, given)).transpose()?,
        claim_labels: pods::inheritable_labels(&claim_labels),
        claim_annotations: resources::merged([
            &config.fields.annotations,
            &given.annotations,
            &template.annotations,
        ]),
        restarts_to_grow: resize == "rotate",
    })
}

fn claim(path: &str, group: &fields::Group) -> Result<PersistentVolumeClaimSpec, String> {
    let template = group.volume_claim_template.as_ref();
    let mut claim = template.and_then(|template| template.spec.clone()).unwrap_or_default();
    if claim.data_source.is_some() || claim.data_source_ref.is_some() {
        return Err(format!(
            "{path}.volumeClaimTemplate.spec.dataSource: every new member must start empty. Remove it"
        ));
    }
    let resources = group.server.placement.resources.as_ref();
    let size = resources.and_then(|it| it.requests.as_ref()?.get("storage").cloned());
    let requests = claim.resources.get_or_insert_default().requests.get_or_insert_default();
    requests.entry("storage".into()).or_insert(size.unwrap_or_else(|| Quantity("8Gi".into())));
    claim.access_modes.get_or_insert_with(|| vec!["ReadWriteOnce".into()]);
    claim.storage_class_name =
        claim.storage_class_name.or(set(&group.storage_class_name).map(Into::into));
    Ok(claim)
}

fn check_metadata(
    path: &str,
    labels: &Option<Labels>,
    annotations: &Option<Labels>,
) -> Result<(), String> {
    let own = |key: &str| key.starts_with("db-inspector.deckhand/");
    let reserved = ["app", "arango_deployment", "role", resources::MEMBER_LABEL, MANAGED_BY];
    if let Some((label, _)) =
        labels.iter().flatten().find(|(key, _)| own(key) || reserved.contains(&key.as_str()))
    {
        return Err(format!("{path}.labels: {label} is reserved. Remove it"));
    }
    // On every Pod, one of these would restart or replace members without end.
    let orders = ["deployment.arangodb.com/rotate", "deployment.arangodb.com/replace"];
    match annotations.iter().flatten().find(|(key, _)| own(key) || orders.contains(&key.as_str())) {
        Some((annotation, _)) => {
            Err(format!("{path}.annotations: {annotation} is reserved. Remove it"))
        }
        None => Ok(()),
    }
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
