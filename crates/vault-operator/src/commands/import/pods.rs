//! Carries the resources, variables, volumes, placement, labels and annotations of an existing ("old") Vault's pods over
//! to the new `VaultService`.

use std::path::Path;

use k8s_openapi::api::core::v1::Volume;
use operator_core::import::{Labels, PLACEMENT};
use serde_json::{Value, json};

use super::draft::Draft;
use super::origin::Origin;
use super::secrets::is_secret;
use crate::names::{self, Names};

/// The variables that the charts or the operator set for each pod, without `VAULT_` or `BAO_` before them.
const OF_EACH_POD: &str = "HOST_IP POD_IP POD_NAME HOSTNAME HOME SKIP_CHOWN SKIP_SETCAP K8S_POD_NAME K8S_NAMESPACE \
    ADDR API_ADDR CLUSTER_ADDR RAFT_NODE_ID RAFT_PATH";
/// The charts' volumes for the configuration and the home folder.
const OF_CHART: [&str; 2] = ["config", "home"];

pub fn carry(origin: &Origin, names: &Names, draft: &mut Draft) {
    let workload = &origin.workload;
    let Draft { spec, notes, .. } = draft;
    let reserved = ["app", names::CLUSTER, names::ROLE];
    let labels = workload.free_labels(origin.objects, &[workload.set], &reserved, notes);
    let placement = workload.placement(&labels, &names.selector());
    let pod = &mut spec["pod"];
    for field in PLACEMENT {
        pod[field] = placement[field].clone();
    }
    let checksums =
        ["vault.hashicorp.com/config-checksum", "openbao.hashicorp.com/config-checksum"];
    let annotations: Labels = workload.safe_annotations(&checksums, notes);
    pod["labels"] = json!(labels);
    pod["annotations"] = json!(annotations);
    pod["resources"] = json!(origin.container().resources);
    // Kubernetes auth and a cloud's roles know Vault by its account.
    pod["serviceAccountName"] = json!(workload.pod.service_account_name);
    pod["envFrom"] = json!(origin.container().env_from);
    variables(origin, draft);
    volumes(origin, draft);
    rest(origin, draft);
}

fn variables(origin: &Origin, draft: &mut Draft) {
    let all = origin.container().env.as_deref().unwrap_or_default();
    let is_of_each_pod = |name: &str| {
        let short = name.strip_prefix("VAULT_").or(name.strip_prefix("BAO_")).unwrap_or(name);
        OF_EACH_POD.split_whitespace().any(|own| own == short)
    };
    let users = || all.iter().filter(|variable| !is_of_each_pod(&variable.name));
    let is_referred_to = |name: &str| {
        let reference = format!("$({name})");
        name != "POD_NAME"
            && users().flat_map(|variable| &variable.value).any(|value| value.contains(&reference))
    };
    for (position, variable) in all.iter().enumerate() {
        let name = variable.name.as_str();
        if is_of_each_pod(name) && !is_referred_to(name) {
            continue;
        }
        // The first two would have the `vault` command in a new pod distrust that pod.
        if ["_CACERT", "_TLS_SERVER_NAME", "_LOCAL_CONFIG"].iter().any(|end| name.ends_with(end)) {
            draft.notes.add(format!("The variable {name} is left out. If a seal needs it, set that in unseal.seal.config."));
            continue;
        }
        let is_mounted_file =
            |value: &String| value.starts_with('/') && !origin.startup.place(value).0.is_empty();
        let literal = variable.value.as_ref().filter(|value| !is_mounted_file(value));
        let literal = literal.map(String::as_str).unwrap_or_default();
        // The kubelet fills in `$(NAME)` only in a value that stands in the pod, and not in one from a Secret.
        let mut parts = literal.split("$(");
        let first = parts.next().unwrap_or_default();
        let rest = parts.map(|part| part.split_once(')').map_or(part, |(_, after)| after));
        let fixed: String = std::iter::once(first).chain(rest).collect();
        if !is_secret(name, &fixed.as_str().into()) {
            draft.add_to_pod("env", json!(variable));
        } else if fixed == literal {
            let source = draft.copy(name, origin.variable_path(position));
            draft.add_to_pod(
                "env",
                json!({ "name": name, "valueFrom": { "secretKeyRef": source } }),
            );
        } else {
            draft.notes.add(format!("The variable {name} may hold a credential, and refers to others. Add it to pod.env."));
        }
    }
}

/// Whether new pods can have the volume beside the old ones, and its fields hold no credential.
fn is_shareable(volume: &Volume) -> bool {
    let fields = json!(volume);
    let attributes = &fields["csi"]["volumeAttributes"];
    let mut attributes = attributes.as_object().into_iter().flatten();
    let kinds = [
        "secret",
        "configMap",
        "emptyDir",
        "projected",
        "downwardAPI",
        "csi",
        "image",
        "ephemeral",
    ];
    kinds.iter().any(|kind| fields[kind].is_object())
        && !attributes.any(|(name, value)| name != "secretProviderClass" && is_secret(name, value))
}

fn volumes(origin: &Origin, draft: &mut Draft) {
    let (data, _) = origin.data_place();
    let certificate =
        origin.listener.get("tls_cert_file").map(|path| origin.startup.place(&path).0);
    let config: String = draft.config.iter().map(ToString::to_string).collect();
    let carried_so_far = format!("{}{config}", draft.spec);
    let mut left = Vec::new();
    let mut added = Vec::new();
    for mount in origin.container().volume_mounts.iter().flatten() {
        let is_replaced = mount.name == data
            || origin.bank_vaults.is_none() && OF_CHART.contains(&&*mount.name)
            || draft.spec["storage"]["audit"]["mountPath"] == *mount.mount_path
            || certificate.as_ref() == Some(&mount.name)
                && !carried_so_far.contains(&mount.mount_path);
        if is_replaced {
            continue;
        }
        let is_ours = |folder: &&str| Path::new(&mount.mount_path).starts_with(folder);
        let is_free =
            ![names::VOLUME_DIR, "/run/vault"].iter().any(is_ours) && mount.mount_path != "/tmp";
        let volume =
            origin.workload.pod.volumes.iter().flatten().find(|each| each.name == mount.name);
        let Some(volume) = volume.filter(|volume| is_free && is_shareable(volume)) else {
            left.push(&mount.mount_path);
            continue;
        };
        // The operator's own volumes all start with `vault-`.
        let name = mount
            .name
            .strip_prefix("vault-")
            .map_or(mount.name.clone(), |rest| format!("old-{rest}"));
        let renamed = |mut object: Value| {
            object["name"] = name.as_str().into();
            object
        };
        draft.add_to_pod("volumeMounts", renamed(json!(mount)));
        if !added.contains(&name) {
            draft.add_to_pod("volumes", renamed(json!(volume)));
            added.push(name);
        }
    }
    draft.notes.add_each(
        "Nothing is mounted at these paths. Use pod.volumes if Vault needs what is there",
        left,
    );
}

/// Gives the new pods a folder for an audit log, if they have none there. Their root file system is read-only.
pub fn make_writable(file: &str, draft: &mut Draft) {
    let Some(folder) = Path::new(file).parent().filter(|folder| folder.parent().is_some()) else {
        return;
    };
    let mounts = draft.spec["pod"]["volumeMounts"].as_array().into_iter().flatten();
    let mounts: Vec<_> = mounts
        .chain([&draft.spec["storage"]["audit"]])
        .filter_map(|mount| mount["mountPath"].as_str())
        .collect();
    if !mounts
        .iter()
        .chain(&["/tmp", "/dev", names::VOLUME_DIR])
        .any(|mount| folder.starts_with(mount))
    {
        let name = format!("audit-log-{}", mounts.len());
        draft.add_to_pod("volumes", json!({ "name": name, "emptyDir": {} }));
        draft.add_to_pod("volumeMounts", json!({ "name": name, "mountPath": folder }));
        draft.notes.add(format!(
            "The audit log in {} ends with its pod. Set storage.audit to keep it.",
            folder.display()
        ));
    }
}

/// Names what else the old pods have. A container is never printed, since its arguments may hold a credential.
fn rest(origin: &Origin, draft: &mut Draft) {
    let pod = origin.workload.pod;
    let others = pod.containers.iter().filter(|each| *each != origin.container());
    draft
        .notes
        .add_each("These containers can go into pod.sidecars", others.map(|each| &each.name));
    draft.notes.add_each(
        "These containers can go into pod.initContainers. Add any that fetches a plugin, or the import stops",
        pod.init_containers.iter().flatten().map(|each| &each.name),
    );
    let grace = pod.termination_grace_period_seconds.filter(|seconds| *seconds > 30);
    draft.spec["pod"]["terminationGracePeriodSeconds"] = json!(grace);
    let mut left = origin.workload.other_settings(origin.container());
    left.retain(|field| {
        field != "serviceAccountName"
            && (grace.is_none() || field != "terminationGracePeriodSeconds")
    });
    draft.notes.add_each(
        "The new pods run as user 100 under restricted Pod Security, with the operator's probes and disruption budget. These settings of the old pods are left out",
        left,
    );
}
