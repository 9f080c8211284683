//! Validates the settings of an `ArangoDeployment` that apply to all its servers, and fills in their defaults.

use std::time::Duration;

use operator_core::{Key, dns, parse_duration};

use super::checks::{one_of, roles};
use crate::api::arangodb::fields::Fields;
use crate::flags::Flags;
use crate::model::arangodb::{Config, non_empty, role};
use crate::names::arangodb::headless_service;

const CERTIFICATE_LIFE: Duration = Duration::from_hours(2610);
/// Certificates are renewed when a third of their life is left, which must be enough for the new one to reach the
/// Pod.
const SHORTEST_CERTIFICATE_LIFE: Duration = Duration::from_secs(30);

pub fn configure(key: &Key, fields: Fields, flags: &Flags) -> Result<Config, String> {
    let secret = |field: &str, name: Option<&str>, ending: &str| match name {
        Some("None") => Ok(None),
        None => Ok(Some(format!("{}-{ending}", key.name))),
        Some(name) if is_dns_name(name) => Ok(Some(name.to_owned())),
        Some(name) => Err(format!("spec.{field}: {name:?} cannot be the name of a Secret")),
    };
    let optional = |field, name| secret(field, non_empty(name).or(Some("None")), "");
    let users = fields.bootstrap.password_secret_names.clone().unwrap_or_default();
    if let Some(user) = users.keys().find(|user| *user != "root") {
        return Err(format!(
            "spec.bootstrap.passwordSecretNames: only root is allowed. Remove {user}"
        ));
    }
    let root = users.get("root").map(String::as_str).filter(|name| !name.is_empty());
    let names_root_secret = root.is_some();
    let root = root.filter(|name| *name != "Auto");
    let jwt_secret = secret("auth.jwtSecretName", non_empty(&fields.auth.jwt_secret_name), "jwt")?;
    let exporter = non_empty(&fields.metrics.authentication.jwt_token_secret_name);

    let exporter_field = "metrics.authentication.jwtTokenSecretName";
    let life = non_empty(&fields.tls.ttl).map_or(Ok(CERTIFICATE_LIFE), parse_duration);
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
    let domain =
        non_empty(&fields.cluster_domain).map(|domain| format!(".{}", domain.trim_matches('.')));
    Ok(Config {
        production: one_of("environment", &fields.environment, &["Development", "Production"])?
            == "Production",
        ca_secret: secret("tls.caSecretName", non_empty(&fields.tls.ca_secret_name), "ca")?,
        encryption_secret: optional(
            "rocksdb.encryption.keySecretName",
            &fields.rocksdb.encryption.key_secret_name,
        )?,
        license_secret: optional("license.secretName", &fields.license.secret_name)?,
        root_secret: secret("bootstrap.passwordSecretNames.root", root, "root-password")?
            .filter(|_| jwt_secret.is_some()),
        exporter_secret: secret(exporter_field, exporter, "exporter-jwt-token")?
            .filter(|_| jwt_secret.is_some() && fields.metrics.enabled == Some(true)),
        jwt_secret,
        names_root_secret,
        certificate_life,
        member_failure_timeout: flags.member_failure_timeout,
        domain: domain.unwrap_or_else(|| default_domain(key, &flags.cluster_domain)),
        cluster_domain: flags.cluster_domain.clone(),
        own_image: flags.own_image.clone(),
        roles: roles(&fields),
        groups: [fields.single, fields.agents, fields.dbservers, fields.coordinators],
        probe_placement: fields.id,
        image_pull_policy: fields.image_pull_policy,
        image_pull_secrets: fields.image_pull_secrets,
        labels: fields.labels,
        annotations: fields.annotations,
        external_access: fields.external_access,
        metrics: fields.metrics,
        backup: fields.backup,
        restore: fields.restore,
        alt_names: fields.tls.alt_names.unwrap_or_default(),
        maintenance: fields.database.maintenance == Some(true),
        allow_unsafe_upgrade: fields.allow_unsafe_upgrade == Some(true),
        disable_ipv6: fields.disable_ipv6 == Some(true),
    })
}

/// The suffix of the members' DNS names when the spec gives none.
///
/// It is empty, unless a name would be too long once the Pod's first search domain is appended. glibc's resolver then
/// gives up without trying the domain that would fit, so the cluster's domain is spelt out.
fn default_domain(key: &Key, cluster_domain: &str) -> String {
    const LONGEST_NAME: usize = 253;
    let host = role::hostname(key, "CRDN-12345678");
    let namespace = &key.namespace;
    let service = headless_service(key);
    let searched = format!("{host}.{service}.{namespace}.svc.{namespace}.svc.{cluster_domain}");
    if searched.len() > LONGEST_NAME { format!(".{cluster_domain}") } else { String::new() }
}

/// This is laxer than `dns::is_name` on purpose: a hyphen may stand anywhere, and a label may be of any length.
///
/// A running database may have such a name in its spec, and it is not healed without a valid spec.
fn is_dns_name(name: &str) -> bool {
    dns::is_object_name(&name.replace('-', "x"))
}
