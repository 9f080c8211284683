//! Helpers that read the state of pods, and the defaults for pods that an operator creates.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerStatus, EnvVar, EnvVarSource, LocalObjectReference,
    ObjectFieldSelector, Pod, PodSecurityContext, PodSpec, SeccompProfile, SecretKeySelector,
    SecurityContext, TopologySpreadConstraint, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;

use crate::build::{entries, selector};

/// An annotation that keeps secret-reloader and Stakater's Reloader from restarting a workload, for pods that
/// only their operator may restart.
pub const NO_RELOAD: (&str, &str) = ("reloader.stakater.com/auto", "false");

/// The kubelet copies this file into the pod's status when the container ends.
pub const TERMINATION_LOG: &str = "/dev/termination-log";

/// The operator's own image, for its sidecars and Jobs. Leave it out of revision checksums, so that upgrading
/// the operator restarts no database.
#[derive(Clone, Debug, Default)]
pub struct OwnImage {
    /// The image's name. It is empty if `--operator-image` is not set.
    pub name: String,
    /// Its pull policy.
    pub pull_policy: String,
    /// The Secrets to pull it with.
    pub pull_secrets: Vec<String>,
}

impl OwnImage {
    /// The image that the flags name.
    pub fn of(flags: &crate::Flags) -> Self {
        Self {
            name: flags.operator_image.clone().unwrap_or_default(),
            pull_policy: flags.operator_image_pull_policy.clone(),
            pull_secrets: flags.operator_image_pull_secrets.clone(),
        }
    }

    /// A restricted container of this image. The caller adds the command that it runs.
    pub fn container(&self, name: &str, mounts: Vec<VolumeMount>) -> Container {
        Container {
            name: name.into(),
            image: Some(self.name.clone()),
            image_pull_policy: Some(self.pull_policy.clone()),
            volume_mounts: Some(mounts),
            security_context: Some(restricted_container()),
            ..Container::default()
        }
    }

    /// Adds the image's pull secrets to a pod's `imagePullSecrets`.
    pub fn add_pull_secrets(&self, secrets: &mut Option<Vec<LocalObjectReference>>) {
        for name in &self.pull_secrets {
            let secrets = secrets.get_or_insert_default();
            if secrets.iter().all(|secret| secret.name != *name) {
                secrets.push(LocalObjectReference { name: name.clone() });
            }
        }
    }
}

/// An environment variable whose value is a key of a Secret.
pub fn secret_variable(name: &str, secret: &str, key: &str, optional: bool) -> EnvVar {
    let key = SecretKeySelector {
        name: secret.into(),
        key: key.into(),
        optional: optional.then_some(true),
    };
    EnvVar {
        name: name.into(),
        value: None,
        value_from: Some(EnvVarSource { secret_key_ref: Some(key), ..Default::default() }),
    }
}

/// An environment variable whose value is a field of the pod, such as `metadata.name`.
pub fn field_variable(name: &str, path: &str) -> EnvVar {
    let field = ObjectFieldSelector { api_version: Some("v1".into()), field_path: path.into() };
    EnvVar {
        name: name.into(),
        value: None,
        value_from: Some(EnvVarSource { field_ref: Some(field), ..Default::default() }),
    }
}

/// An environment variable whose value is an annotation of the pod. The kubelet reads the annotation anew each
/// time that it starts the container.
pub fn annotation_variable(name: &str, annotation: &str) -> EnvVar {
    field_variable(name, &format!("metadata.annotations['{annotation}']"))
}

/// Drops all of a pod's spec but `nodeName`. Pass it to [`Watch::project`](crate::Watch::project) to save
/// memory.
pub fn lean(pod: Pod) -> Option<Pod> {
    let node_name = pod.spec.and_then(|spec| spec.node_name);
    Some(Pod { spec: Some(PodSpec { node_name, ..PodSpec::default() }), ..pod })
}

/// Whether the pod is ready and not being deleted.
pub fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none()
        && conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

/// The pod's IP with `port`. It is `None` if the pod has no IP or has terminated, since another pod may have
/// that IP by then.
pub fn address(pod: &Pod, port: u16) -> Option<SocketAddr> {
    let status = pod.status.as_ref()?;
    if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
        return None;
    }
    Some(SocketAddr::new(status.pod_ip.as_ref()?.parse().ok()?, port))
}

/// The status of the pod's container of that name.
pub fn container<'a>(pod: &'a Pod, name: &str) -> Option<&'a ContainerStatus> {
    pod.status.as_ref()?.container_statuses.iter().flatten().find(|status| status.name == name)
}

/// The number that ends the name of a StatefulSet's pod or claim.
pub fn ordinal(name: &str) -> Option<u32> {
    name.rsplit_once('-')?.1.parse().ok()
}

/// Why the pod cannot run, when Kubernetes knows. The text stays the same from one try to the next.
pub fn fault(pod: &Pod) -> Option<String> {
    let (name, status) = (pod.name_any(), pod.status.as_ref()?);
    let unscheduled = status.conditions.iter().flatten().find(|condition| {
        condition.type_ == "PodScheduled" && condition.reason.as_deref() == Some("Unschedulable")
    });
    if let Some(condition) = unscheduled {
        let cause = condition.message.as_deref().unwrap_or("no node fits");
        return Some(format!("pod {name} cannot be scheduled: {cause}"));
    }
    let containers = [&status.init_container_statuses, &status.container_statuses];
    containers.into_iter().flatten().flatten().find_map(|container| {
        let waiting = container.state.as_ref()?.waiting.as_ref()?;
        let which = &container.name;
        match waiting.reason.as_deref()? {
            "ContainerCreating" | "PodInitializing" => None,
            "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => {
                Some(format!("pod {name} cannot pull the image {}", container.image))
            }
            "CrashLoopBackOff" => Some(format!(
                "pod {name} keeps crashing: see kubectl logs {name} -c {which} --previous"
            )),
            reason => {
                let cause = waiting.message.as_deref().unwrap_or(reason);
                Some(format!("pod {name} cannot start its container {which}: {cause}"))
            }
        }
    })
}

/// What the `restricted` Pod Security level asks of a pod, for one that runs as `user` and `group`.
pub fn restricted_pod(user: i64, group: i64) -> PodSecurityContext {
    PodSecurityContext {
        run_as_non_root: Some(true),
        run_as_user: Some(user),
        run_as_group: Some(group),
        fs_group: Some(group),
        fs_group_change_policy: Some("OnRootMismatch".into()),
        seccomp_profile: Some(SeccompProfile {
            type_: "RuntimeDefault".into(),
            ..Default::default()
        }),
        ..Default::default()
    }
}

/// What the `restricted` level asks of a container, and a read-only root.
pub fn restricted_container() -> SecurityContext {
    SecurityContext {
        allow_privilege_escalation: Some(false),
        capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
        read_only_root_filesystem: Some(true),
        ..Default::default()
    }
}

/// A user's sidecars or init containers, with `security` on each one that has no security context of its own.
pub fn secured(given: &Option<Vec<Container>>, security: &SecurityContext) -> Vec<Container> {
    let secure = |given: &Container| Container {
        security_context: given.security_context.clone().or_else(|| Some(security.clone())),
        ..given.clone()
    };
    given.iter().flatten().map(secure).collect()
}

/// The ports that a container declares.
pub fn ports(container: &Container) -> impl Iterator<Item = u16> {
    container.ports.iter().flatten().filter_map(|port| u16::try_from(port.container_port).ok())
}

/// Spreads the pods with these labels over hosts and zones, as far as the cluster allows.
pub fn spread(labels: &BTreeMap<String, String>) -> Vec<TopologySpreadConstraint> {
    let over = |topology: &str| TopologySpreadConstraint {
        topology_key: topology.into(),
        max_skew: 1,
        when_unsatisfiable: "ScheduleAnyway".into(),
        label_selector: Some(selector(labels.clone())),
        ..Default::default()
    };
    vec![over("kubernetes.io/hostname"), over("topology.kubernetes.io/zone")]
}

/// Turns off sidecar injection by service meshes. A sidecar would keep a Job's pod from ever completing.
pub fn keep_out_of_meshes(pod: &mut ObjectMeta) {
    const ISTIO: (&str, &str) = ("sidecar.istio.io/inject", "false");
    let labels = [ISTIO, ("kuma.io/sidecar-injection", "disabled")];
    let annotations = [
        ISTIO,
        ("linkerd.io/inject", "disabled"),
        ("consul.hashicorp.com/connect-inject", "false"),
    ];

    pod.labels.get_or_insert_default().extend(entries(labels));
    pod.annotations.get_or_insert_default().extend(entries(annotations));
}

/// Those of a resource's labels that the objects made for it may carry.
///
/// The tracking labels of GitOps tools are left out, because such a tool deletes any object that has its
/// label and is not in Git.
pub fn inheritable_labels(labels: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    const TRACKING: [&str; 7] = [
        "app.kubernetes.io/instance",
        "app.kubernetes.io/managed-by",
        "argocd.argoproj.io/",
        "kustomize.toolkit.fluxcd.io/",
        "helm.toolkit.fluxcd.io/",
        "applyset.kubernetes.io/",
        "kapp.k14s.io/",
    ];
    let tracks = |label: &str| TRACKING.iter().any(|prefix| label.starts_with(prefix));
    labels.clone().into_iter().filter(|(label, _)| !tracks(label)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(status: Value) -> Pod {
        serde_json::from_value(json!({ "metadata": { "name": "db-0" }, "status": status })).unwrap()
    }

    fn waiting(reason: &str, message: &str) -> Pod {
        pod(json!({ "containerStatuses": [{
            "name": "db", "image": "db:0", "imageID": "", "ready": false, "restartCount": 0,
            "state": { "waiting": { "reason": reason, "message": message } },
        }]}))
    }

    #[test]
    fn only_a_pod_that_has_not_ended_has_an_address() {
        let at = |phase| address(&pod(json!({ "phase": phase, "podIP": "fd00::1" })), 80);
        assert_eq!(at("Running").unwrap().to_string(), "[fd00::1]:80");
        assert_eq!(at("Failed"), None);
    }

    #[test]
    fn a_fault_reads_the_same_while_the_kubelet_retries() {
        assert_eq!(fault(&waiting("ContainerCreating", "")), None);
        assert_eq!(
            fault(&waiting("ErrImagePull", "a")).unwrap(),
            "pod db-0 cannot pull the image db:0"
        );
        assert_eq!(fault(&waiting("ErrImagePull", "a")), fault(&waiting("ImagePullBackOff", "b")));
    }

    #[test]
    fn a_pod_that_opts_out_of_meshes_keeps_its_other_labels() {
        let labels = json!({ "labels": { "team": "a", "kuma.io/sidecar-injection": "enabled" } });
        let mut pod: ObjectMeta = serde_json::from_value(labels).unwrap();
        keep_out_of_meshes(&mut pod);
        let labels = pod.labels.unwrap();
        assert_eq!(labels["team"], "a");
        assert_eq!(labels["kuma.io/sidecar-injection"], "disabled");
        assert_eq!(pod.annotations.unwrap()["linkerd.io/inject"], "disabled");
    }

    #[test]
    fn tracking_labels_are_not_inherited() {
        let labels = [("team", "a"), ("app.kubernetes.io/instance", "b")];
        let labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        assert_eq!(inheritable_labels(&labels).into_keys().collect::<Vec<_>>(), ["team"]);
    }
}
