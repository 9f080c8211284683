//! The Pods, Services and disruption budgets of an `ArangoDeployment`.

mod command;
mod placement;
mod pod;
mod shared;

use operator_core::Key;
pub use pod::{check_server, image_probe, pod, revision, uses_volume};
pub use shared::{exporter_service, external_service, shared};

use super::Spec;
use super::role::{self, Role};
use crate::engine::Labels;

pub const MEMBER_LABEL: &str = "deployment.arangodb.com/member";

const DATA: &str = "/data";
const JWT_FOLDER: &str = "/secrets/cluster/jwt";
const TLS_FOLDER: &str = "/secrets/tls";
const ENCRYPTION_FOLDER: &str = "/secrets/rocksdb/encryption";
const EXPORTER_PORT: u16 = 9101;

pub fn labels(key: &Key) -> Labels {
    [("app".into(), "arangodb".into()), ("arango_deployment".into(), key.name.clone())].into()
}

fn role_labels(key: &Key, role: Role) -> Labels {
    let mut labels = labels(key);
    labels.insert("role".into(), role.label().into());
    labels
}

/// A later map wins over an earlier one.
pub fn merged<const N: usize>(maps: [&Option<Labels>; N]) -> Labels {
    maps.into_iter().flatten().flat_map(Labels::clone).collect()
}

pub fn headless_service(key: &Key) -> String {
    format!("{}-int", key.name)
}

pub fn host(spec: &Spec, member: &str) -> String {
    let (key, domain) = (&spec.key, &spec.config.domain);
    format!(
        "{}.{}.{}.svc{domain}",
        role::hostname(key, member),
        headless_service(key),
        key.namespace
    )
}

fn exporter_port(spec: &Spec) -> u16 {
    spec.config.fields.metrics.port.unwrap_or(EXPORTER_PORT)
}

fn exporter_has_tls(spec: &Spec) -> bool {
    spec.config.ca_secret.is_some() && spec.config.fields.metrics.tls != Some(false)
}
