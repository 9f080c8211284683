//! Checks `spec.pod` of a `VaultService`.
//!
//! The API server may accept a StatefulSet whose pods it then refuses. By that time a rollout has deleted a pod that
//! cannot come back, so the likely mistakes are refused here.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Container, VolumeMount};
use operator_core::{Failure, pods, text};

use crate::api::{AuditVolume, PodPolicy, set};
use crate::model::invalid;
use crate::names::{
    AUDIT_VOLUME, CLIENT_PORT, CLUSTER_PORT, CONFIG_DIR, CONTAINER, METRICS_PORT, Names,
    PLUGIN_DIR, PLUGIN_VOLUME, PREPARE, RECORD_DIR, ROLE, SCRAPE_PORT, SIDECAR, TLS_DIR,
    VOLUME_DIR, VOLUMES, plugin_container,
};

/// The variables that give a pod its identity and its data folder, and that the user must not set.
const OWN_VARIABLES: [&str; 4] =
    ["POD_NAME", "VAULT_CLUSTER_ADDR", "VAULT_RAFT_NODE_ID", "VAULT_RAFT_PATH"];
const OWN_PORTS: [u16; 4] = [CLIENT_PORT, CLUSTER_PORT, SCRAPE_PORT, METRICS_PORT];
/// The operator's cache holds a copy of `spec.pod` for each pod, of which there are at most 15.
const POD_SIZE_LIMIT: usize = 64 << 10;

/// The pods' settings, with the name of the ServiceAccount that the operator makes filled in.
pub fn settings(given: &Option<PodPolicy>, names: &Names) -> PodPolicy {
    let mut pod = given.clone().unwrap_or_default();
    if pod.service_account_annotations.is_some() && set(&pod.service_account_name).is_none() {
        pod.service_account_name = Some(names.name.clone());
    }
    pod
}

/// Refuses settings that are too large, that would overwrite what the operator sets itself, or that make no valid pod.
pub fn check(pod: &PodPolicy, audit: Option<&AuditVolume>, names: &Names) -> Option<Failure> {
    if text::without_nulls(serde_json::json!(pod)).to_string().len() > POD_SIZE_LIMIT {
        return Some(invalid(
            "spec.pod is larger than 64 KiB as JSON. Pass large values from a Secret or a ConfigMap",
        ));
    }
    let fault = reserved(pod, names).or_else(|| containers(pod)).or_else(|| volumes(pod, audit));
    fault.or_else(|| mount_paths(pod, audit)).map(invalid)
}

fn reserved(pod: &PodPolicy, names: &Names) -> Option<String> {
    let ours = names.selector();
    let mut labels = pod.labels.iter().flat_map(BTreeMap::keys);
    let mut annotations = pod.annotations.iter().flat_map(BTreeMap::keys);
    let mut variables = pod.env.iter().flatten().map(|variable| &variable.name);
    let taken = [
        ("labels", labels.find(|name| ours.contains_key(*name) || *name == ROLE)),
        ("annotations", annotations.find(|name| name.starts_with("vault-operator.deckhand/"))),
        ("env", variables.find(|name| OWN_VARIABLES.contains(&name.as_str()))),
    ];
    taken.into_iter().find_map(|(field, name)| {
        Some(format!("spec.pod.{field}: {} is set by the operator. Remove it", name?))
    })
}

/// The user's containers, each with the field that lists it.
fn users_containers(pod: &PodPolicy) -> impl Iterator<Item = (&str, &Container)> {
    let sidecars = pod.sidecars.iter().flatten().map(|container| ("sidecars", container));
    sidecars
        .chain(pod.init_containers.iter().flatten().map(|container| ("initContainers", container)))
}

fn containers(pod: &PodPolicy) -> Option<String> {
    let plugins = pod.plugins.as_deref().unwrap_or_default();
    let mut files = BTreeSet::new();
    if let Some(plugin) = plugins.iter().find(|plugin| !files.insert(&plugin.name)) {
        return Some(format!("spec.pod.plugins: two plugins are called {}", plugin.name));
    }
    let mut names = BTreeSet::from([CONTAINER, SIDECAR, PREPARE].map(String::from));
    names.extend((0..plugins.len()).map(plugin_container));
    users_containers(pod).find_map(|(field, container)| {
        let fault = if !names.insert(container.name.clone()) {
            "has the name of another container, of yours or of the operator's. Rename it".into()
        } else if !is_label(&container.name) {
            "needs a name of at most 63 lower-case letters, digits and dashes".into()
        } else if set(&container.image).is_none() {
            "has no image".into()
        } else {
            let port = pods::ports(container).find(|port| OWN_PORTS.contains(port))?;
            format!("has port {port}, which Vault or the operator's sidecar uses")
        };
        Some(format!("spec.pod.{field}: {:.63} {fault}", container.name))
    })
}

fn is_label(name: &str) -> bool {
    name.len() <= 63 && !name.contains('.') && operator_core::dns::is_object_name(name)
}

fn volumes(pod: &PodPolicy, audit: Option<&AuditVolume>) -> Option<String> {
    let mut names = BTreeSet::from(VOLUMES);
    names.extend(audit.map(|_| AUDIT_VOLUME));
    names.extend(pod.plugins.as_ref().map(|_| PLUGIN_VOLUME));
    if let Some(volume) = pod.volumes.iter().flatten().find(|volume| !names.insert(&volume.name)) {
        return Some(format!(
            "spec.pod.volumes: {:.63} is the name of another volume, of yours or of the operator's. Rename it",
            volume.name
        ));
    }
    let of_containers = users_containers(pod).map(|(field, given)| (field, &given.volume_mounts));
    [("volumeMounts", &pod.volume_mounts)].into_iter().chain(of_containers).find_map(
        |(field, mounts)| {
            let is_unknown = |mount: &&VolumeMount| !names.contains(mount.name.as_str());
            let mount = mounts.iter().flatten().find(is_unknown)?;
            Some(format!("spec.pod.{field}: there is no volume {:.63} to mount", mount.name))
        },
    )
}

fn mount_paths(pod: &PodPolicy, audit: Option<&AuditVolume>) -> Option<String> {
    let mut paths = BTreeSet::from([VOLUME_DIR, CONFIG_DIR, TLS_DIR, RECORD_DIR, "/tmp"]);
    paths.extend(pod.plugins.as_ref().map(|_| PLUGIN_DIR));
    if let Some(path) = audit.map(AuditVolume::path) {
        // An audit volume inside the data volume could hide Vault's storage.
        if path.starts_with(&format!("{VOLUME_DIR}/")) || path.is_empty() || !paths.insert(path) {
            return Some(
                "spec.storage.audit.mountPath is a folder that the operator uses. Choose another"
                    .into(),
            );
        }
    }
    let mount =
        pod.volume_mounts.iter().flatten().find(|mount| !paths.insert(&mount.mount_path))?;
    Some(format!("spec.pod.volumeMounts: another volume is mounted at {:.255}", mount.mount_path))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::frontend::spec;
    use crate::tests::fixtures::resource;

    fn refusal(pod: Value, audit: Value) -> Option<String> {
        let given = json!({ "pod": pod, "storage": { "audit": audit } });
        spec(&resource(given)).refusal.map(|refusal| refusal.message().to_owned())
    }

    #[test]
    fn settings_that_would_make_no_pod_are_refused() {
        let container = |name: &str| json!({ "name": name, "image": "i" });
        let mount = |name: &str, path: &str| json!([{ "name": name, "mountPath": path }]);
        let plugin = json!({ "name": "p", "image": "i", "path": "/p" });
        for (pod, cause) in [
            (json!({ "sidecars": [container("sidecar")] }), "sidecars: sidecar has the name"),
            (
                json!({ "sidecars": [container("a")], "initContainers": [container("a")] }),
                "initContainers: a has",
            ),
            (
                json!({ "plugins": [plugin], "initContainers": [container("plugin-0")] }),
                "plugin-0 has the name",
            ),
            (json!({ "plugins": [plugin, plugin] }), "two plugins"),
            (json!({ "sidecars": [container("Log_Shipper")] }), "lower-case"),
            (json!({ "sidecars": [{ "name": "a" }] }), "has no image"),
            (
                json!({ "sidecars": [{ "name": "a", "image": "i", "ports": [{ "containerPort": 9102 }] }] }),
                "port 9102",
            ),
            (
                json!({ "sidecars": [{ "name": "a", "image": "i", "volumeMounts": mount("log", "/l") }] }),
                "no volume log",
            ),
            (json!({ "volumes": [{ "name": "vault-audit" }] }), "volumes: vault-audit"),
            (
                json!({ "volumes": [{ "name": "a" }], "volumeMounts": mount("a", "/vault/audit") }),
                "mounted at",
            ),
        ] {
            let refusal = refusal(pod, json!({})).unwrap_or_default();
            assert!(refusal.contains(cause), "{cause}: {refusal}");
        }
        for path in ["/vault/data/store", "/vault/data/", "/tmp"] {
            assert!(
                refusal(json!({}), json!({ "mountPath": path })).unwrap().contains("mountPath")
            );
        }
    }

    #[test]
    fn the_names_of_optional_volumes_are_free_until_they_are_asked_for() {
        let volumes = json!([{ "name": "vault-audit" }, { "name": "vault-plugins" }]);
        let mounts = json!([{ "name": "vault-audit", "mountPath": "/vault/audit" }]);
        assert_eq!(
            refusal(json!({ "volumes": volumes, "volumeMounts": mounts }), Value::Null),
            None
        );
    }
}
