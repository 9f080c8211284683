//! Builds the pod of the Job that proves a snapshot. It copies the image and the seal's settings from the pods that the
//! StatefulSet runs, and mounts none of their data.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, PodSpec, PodTemplateSpec, Volume};
use operator_core::backup::PROVE;
use operator_core::build::{empty_dir, mount, secret_volume};
use operator_core::pods::OwnImage;

use crate::model::Spec;
use crate::names::{
    CONFIG_DIR, CONFIG_VOLUME, CONTAINER, KEYS_DIR, OPERATOR, RENDERED_DIR, RENDERED_VOLUME, SEAL,
    SHAMIR, TMP_VOLUME,
};

const KEYS_VOLUME: &str = "vault-keys";
/// Azure gives a pod its identity only if it has this label. Other labels are not copied, since a Service may select them.
const AZURE_IDENTITY: &str = "azure.workload.identity/use";

pub fn proof_labels(spec: &Spec) -> BTreeMap<String, String> {
    let mut labels = spec.pod.labels.clone().unwrap_or_default();
    labels.retain(|name, _| name == AZURE_IDENTITY);
    labels.extend(spec.names.job_labels());
    labels
}

pub fn proof_pod(spec: &Spec, image: &OwnImage, template: &PodTemplateSpec) -> Option<PodSpec> {
    let real = template.spec.as_ref()?;
    let vault = real.containers.iter().find(|container| container.name == CONTAINER)?;
    let install = Container {
        command: Some(vec![OPERATOR.into(), "install".into()]),
        ..image.container("install", vec![mount(CONFIG_VOLUME, CONFIG_DIR)])
    };
    let program = format!("--program={}", spec.flavor.program());
    let mut prove = Container {
        name: PROVE.into(),
        image: vault.image.clone(),
        command: Some(vec![format!("{CONFIG_DIR}/{OPERATOR}"), PROVE.into(), program]),
        resources: vault.resources.clone(),
        security_context: vault.security_context.clone(),
        ..Container::default()
    };
    let mut pod = PodSpec {
        init_containers: Some(vec![install]),
        security_context: real.security_context.clone(),
        image_pull_secrets: real.image_pull_secrets.clone(),
        node_selector: real.node_selector.clone(),
        tolerations: real.tolerations.clone(),
        ..PodSpec::default()
    };
    let mut volumes = vec![empty_dir(CONFIG_VOLUME), empty_dir(TMP_VOLUME)];
    let mut mounts = vec![mount(CONFIG_VOLUME, CONFIG_DIR), mount(TMP_VOLUME, "/tmp")];
    let seal = template.metadata.as_ref()?.annotations.as_ref()?.get(SEAL);
    if seal.is_none_or(|seal| seal.eq_ignore_ascii_case(SHAMIR)) {
        let mut keys = secret_volume(KEYS_VOLUME, &spec.names.keys_secret, &[]);
        // Without the Secret the container still starts, and can say what is missing.
        keys.secret.get_or_insert_default().optional = Some(true);
        volumes.push(keys);
        mounts.push(mount(KEYS_VOLUME, KEYS_DIR));
    } else {
        let users = Vec::from_iter(
            spec.pod.volumes.iter().flatten().filter(|volume| may_hold_credentials(volume)),
        );
        let users_mounts = spec.pod.volume_mounts.iter().flatten();
        mounts.extend(
            users_mounts
                .filter(|mount| users.iter().any(|volume| volume.name == mount.name))
                .cloned(),
        );
        mounts.push(mount(RENDERED_VOLUME, RENDERED_DIR));
        let rendered =
            real.volumes.iter().flatten().filter(|volume| volume.name == RENDERED_VOLUME);
        volumes.extend(rendered.chain(users).cloned());
        (prove.env, prove.env_from) = (vault.env.clone(), vault.env_from.clone());
        pod.service_account_name.clone_from(&real.service_account_name);
    }
    prove.volume_mounts = Some(mounts);
    Some(PodSpec { containers: vec![prove], volumes: Some(volumes), ..pod })
}

/// Whether a seal may find its credentials or its CA on a volume of this kind. Other kinds hold the real Vault's files.
fn may_hold_credentials(volume: &Volume) -> bool {
    volume.secret.is_some()
        || volume.config_map.is_some()
        || volume.projected.is_some()
        || volume.csi.is_some()
}
