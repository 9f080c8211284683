//! Builds the scheduling and security settings of an ArangoDB Pod: where it runs, and as which user.

use k8s_openapi::api::core::v1::{
    Affinity, Capabilities, Container, LocalObjectReference, PodSecurityContext, PodSpec,
    ResourceRequirements, SecurityContext, Toleration, WeightedPodAffinityTerm,
};
use operator_core::pods;

use crate::model::arangodb::spec::Placement;
use crate::model::arangodb::{Role, Spec, non_empty, role_labels};
use crate::names::arangodb::SERVER;
use crate::resources::parts::same_host;

const USER: i64 = 1000;

pub fn pod_spec(spec: &Spec, placement: &Placement) -> PodSpec {
    let account = non_empty(&placement.service_account_name);
    let secrets = spec.config.image_pull_secrets.iter().flatten();
    let mut image_pull_secrets =
        Some(secrets.map(|name| LocalObjectReference { name: name.clone() }).collect());
    spec.config.own_image.add_pull_secrets(&mut image_pull_secrets);
    PodSpec {
        node_selector: placement.node_selector.clone(),
        tolerations: placement.tolerations.clone(),
        affinity: Some(Affinity {
            node_affinity: placement.node_affinity.clone(),
            pod_affinity: placement.affinity.clone(),
            pod_anti_affinity: placement.anti_affinity.clone(),
        }),
        priority_class_name: non_empty(&placement.priority_class_name).map(Into::into),
        service_account_name: account.map(Into::into),
        automount_service_account_token: account.is_none().then_some(false),
        enable_service_links: Some(false),
        image_pull_secrets,
        security_context: Some(pod_security(placement)),
        ..PodSpec::default()
    }
}

/// Where a Pod runs that is no member: on the nodes that the servers with the data may use.
pub fn of_helper(spec: &Spec) -> Placement {
    let servers = &spec.config.group(spec.config.data_role()).server.placement;
    Placement { resources: None, affinity: None, anti_affinity: None, ..servers.clone() }
}

/// A container that runs a program of ArangoDB's image.
pub fn container(
    spec: &Spec,
    placement: &Placement,
    image: &str,
    command: Vec<String>,
) -> Container {
    let policy = non_empty(&spec.config.image_pull_policy).unwrap_or("IfNotPresent");
    Container {
        name: SERVER.into(),
        image: Some(image.into()),
        image_pull_policy: Some(policy.into()),
        command: Some(command),
        resources: resources(placement),
        security_context: Some(container_security(placement)),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Container::default()
    }
}

/// Keeps the members of one role on different hosts, and sets how long each Pod stays on a node that is lost.
pub fn spread(spec: &Spec, role: Role, pod: &mut PodSpec) {
    let labels = role_labels(&spec.key, role);
    pod.topology_spread_constraints = Some(pods::spread(&labels));
    let pod_affinity_term = same_host(labels);
    let rules = pod.affinity.get_or_insert_default().pod_anti_affinity.get_or_insert_default();
    if spec.config.production {
        let required = &mut rules.required_during_scheduling_ignored_during_execution;
        required.get_or_insert_default().push(pod_affinity_term);
    } else {
        let preferred = &mut rules.preferred_during_scheduling_ignored_during_execution;
        preferred
            .get_or_insert_default()
            .push(WeightedPodAffinityTerm { weight: 1, pod_affinity_term });
    }

    let toleration_seconds = match role {
        Role::Single | Role::Agent => None,
        Role::DbServer => Some(300),
        Role::Coordinator => Some(15),
    };
    let tolerations = pod.tolerations.get_or_insert_default();
    for taint in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        if tolerations.iter().all(|given| given.key.as_deref() != Some(taint)) {
            tolerations.push(Toleration {
                key: Some(taint.into()),
                operator: Some("Exists".into()),
                effect: Some("NoExecute".into()),
                toleration_seconds,
                value: None,
            });
        }
    }
}

/// The container's requests and limits, without `storage`. Older manifests put the volume's size there.
pub fn resources(placement: &Placement) -> Option<ResourceRequirements> {
    let mut resources = placement.resources.clone()?;
    for list in [&mut resources.requests, &mut resources.limits] {
        list.as_mut().map(|list| list.remove("storage"));
        list.take_if(|list| list.is_empty());
    }
    Some(resources).filter(|resources| *resources != ResourceRequirements::default())
}

fn pod_security(placement: &Placement) -> PodSecurityContext {
    let given = placement.security_context.clone().unwrap_or_default();
    let user = given.run_as_user.unwrap_or(USER);
    let default = pods::restricted_pod(user, given.run_as_group.unwrap_or(USER));
    PodSecurityContext {
        run_as_non_root: given.run_as_non_root.or(Some(user != 0)),
        fs_group: given.fs_group.or(default.fs_group),
        supplemental_groups: given.supplemental_groups,
        seccomp_profile: given.seccomp_profile.or(default.seccomp_profile.clone()),
        se_linux_options: given.se_linux_options,
        ..default
    }
}

pub fn container_security(placement: &Placement) -> SecurityContext {
    let given = placement.security_context.clone().unwrap_or_default();
    let escalation = given.allow_privilege_escalation.or(given.privileged);
    SecurityContext {
        privileged: given.privileged,
        allow_privilege_escalation: escalation.or(Some(false)),
        read_only_root_filesystem: given.read_only_root_filesystem.or(Some(true)),
        capabilities: Some(Capabilities {
            drop: (given.drop_all_capabilities != Some(false)).then(|| vec!["ALL".into()]),
            add: given.add_capabilities,
        }),
        ..SecurityContext::default()
    }
}
