//! Refuses a pod label, variable, mount, container name or port that the operator uses itself.
//!
//! The schema of `Redis` refuses the same at admission. This check also covers `RedisFailover`, whose schema does not.

use operator_core::{Failure, pods};

use crate::model::{ContainerSpec, Spec};
use crate::names::{self, OwnContainer};

pub fn check(spec: &Spec) -> Result<(), Failure> {
    let pod = &spec.pod;
    let collision = label(spec)
        .or_else(|| in_container(&pod.redis, &names::OWN_SERVER))
        .or_else(|| in_container(pod.exporter.as_ref()?, &names::OWN_EXPORTER))
        .or_else(|| in_sidecars(spec));
    collision.map_or(Ok(()), |what| {
        let message = format!("{what} is used by the operator. Remove or change it");
        Err(Failure::terminal("NameReserved", message))
    })
}

fn label(spec: &Spec) -> Option<String> {
    let is_ours = |key: &&String| {
        key.starts_with(names::OWN_PREFIX) || names::OWN_LABELS.contains(&key.as_str())
    };
    spec.pod_labels.keys().find(is_ours).map(|key| format!("The pod label {key}"))
}

fn in_container(given: &ContainerSpec, own: &OwnContainer) -> Option<String> {
    let mut variables = given.env.iter().flatten().map(|variable| variable.name.as_str());
    if let Some(name) = variables.find(|name| own.variables.contains(name)) {
        return Some(format!("The variable {name} of container {}", own.name));
    }
    let mut folders = given.volume_mounts.iter().flatten().map(|mount| mount.mount_path.as_str());
    let folder = folders.find(|folder| own.folders.contains(&folder.trim_end_matches('/')))?;
    Some(format!("The mount path {folder} of container {}", own.name))
}

fn in_sidecars(spec: &Spec) -> Option<String> {
    let has_exporter = spec.pod.exporter.is_some();
    spec.pod.sidecars.iter().flatten().find_map(|sidecar| {
        let name = &sidecar.name;
        if name == names::CONTAINER || has_exporter && name == names::EXPORTER {
            return Some(format!("The name of sidecar {name}"));
        }
        let port = pods::ports(sidecar).find(|port| {
            [names::PORT, names::TLS_PORT].contains(port)
                || has_exporter && *port == names::EXPORTER_PORT
        })?;
        Some(format!("Port {port} of sidecar {name}"))
    })
}
