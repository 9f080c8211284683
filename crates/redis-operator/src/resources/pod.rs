//! Builds the servers' pod template, and the parts of it that the Jobs' pods share.

use k8s_openapi::api::core::v1::{
    Container, ContainerPort, Lifecycle, LifecycleHandler, PersistentVolumeClaim,
    PodSecurityContext, PodSpec, PodTemplateSpec, Probe, SecurityContext, Volume, VolumeMount,
};
use kube::ResourceExt;
use operator_core::{build, pods, text};
use serde_json::json;

use super::metadata::pod_labels;
use crate::model::access::{EXPORTER_PASSWORD, EXPORTER_USER, PASSWORD};
use crate::model::lease::GRACE_PERIOD;
use crate::model::{ContainerSpec, PodSettings, Spec, StoredConfig};
use crate::names;

/// The user ID of the official images.
const USER: i64 = 999;
const SOCKET_FOLDER: &str = "/run/redis";

pub fn template(
    spec: &Spec,
    config: &StoredConfig,
    claim: Option<&PersistentVolumeClaim>,
) -> PodTemplateSpec {
    let settings = &spec.pod;
    let name = names::child(&spec.name);
    let mut volumes = volumes(&name, &[]);
    let data = claim.map_or_else(|| format!("{name}-data"), ResourceExt::name_any);
    volumes.extend(claim.is_none().then(|| build::empty_dir(&data)));
    volumes.extend(settings.volumes.iter().flatten().cloned());
    let mut annotations = settings.annotations.clone().unwrap_or_default();
    annotations.insert(names::REVISION.into(), revision(settings, config));
    let server = server(settings, config, &name, &data);
    let server = if claim.is_some() { on_volume(server) } else { server };
    let exporter = settings.exporter.as_ref().map(|given| exporter(settings, given, &name));
    let sidecars = pods::secured(&settings.sidecars, &restricted(settings));
    let account = settings.service_account_name.clone().filter(|account| !account.is_empty());
    PodTemplateSpec {
        metadata: Some(build::unnamed(pod_labels(spec), annotations)),
        spec: Some(PodSpec {
            containers: std::iter::once(server).chain(exporter).chain(sidecars).collect(),
            init_containers: settings.init_containers.clone(),
            volumes: Some(volumes),
            affinity: settings.affinity.clone(),
            topology_spread_constraints: (settings.topology_spread_constraints.clone())
                .or_else(|| Some(pods::spread(&names::selector(&spec.name)))),
            priority_class_name: settings.priority_class_name.clone(),
            automount_service_account_token: account.is_none().then_some(false),
            // The API server fills in this deprecated copy of the field, and would bring a removed name back
            // from it.
            service_account: account.clone(),
            service_account_name: account,
            enable_service_links: Some(false),
            termination_grace_period_seconds: Some(GRACE_PERIOD.into()),
            ..base(settings)
        }),
    }
}

/// What the pods of Jobs share with those of servers.
pub fn base(settings: &PodSettings) -> PodSpec {
    // The user ID is set on our containers only, because a user's init container may need its own.
    let security = PodSecurityContext {
        run_as_non_root: None,
        run_as_user: None,
        run_as_group: None,
        ..pods::restricted_pod(USER, USER)
    };
    PodSpec {
        security_context: settings.security_context.clone().or(Some(security)),
        node_selector: settings.node_selector.clone(),
        tolerations: settings.tolerations.clone(),
        image_pull_secrets: settings.image_pull_secrets.clone(),
        ..PodSpec::default()
    }
}

/// A server's volumes, except the one for its data. The Secret's volume holds `keys`, or every key if there are none.
pub fn volumes(name: &str, keys: &[(&str, &str)]) -> Vec<Volume> {
    vec![
        build::config_map_volume(&format!("{name}-config"), name, false),
        build::secret_volume(&format!("{name}-secret"), name, keys),
        build::empty_dir(&format!("{name}-run")),
    ]
}

/// Those of the user's volumes that the server's container mounts.
pub fn mounted_volumes(settings: &PodSettings) -> impl Iterator<Item = Volume> {
    let mounts = settings.redis.volume_mounts.as_deref().unwrap_or_default();
    let volumes = settings.volumes.iter().flatten();
    volumes.filter(|volume| mounts.iter().any(|mount| mount.name == volume.name)).cloned()
}

pub fn read_only(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { read_only: Some(true), ..build::mount(volume, path) }
}

/// The checksum that decides whether a pod is replaced. It covers what the user wrote and not the template, so
/// that upgrading the operator restarts nothing.
fn revision(settings: &PodSettings, config: &StoredConfig) -> String {
    let mut inputs = json!(settings);
    inputs["config"] = json!((&config.args, config.restarts));
    text::revision(&inputs)
}

/// The security context of a container that has none of its own.
fn restricted(settings: &PodSettings) -> SecurityContext {
    let pod_names_user =
        settings.security_context.as_ref().is_some_and(|pod| pod.run_as_user.is_some());
    let user = (!pod_names_user).then_some(USER);
    SecurityContext {
        run_as_user: user,
        run_as_group: user,
        run_as_non_root: user.map(|_| true),
        ..pods::restricted_container()
    }
}

/// Adds the user's variables and mounts after the operator's own, so that a value can refer to those.
fn extended(mut container: Container, given: &ContainerSpec) -> Container {
    container.env.get_or_insert_default().extend(given.env.iter().flatten().cloned());
    let mounts = given.volume_mounts.iter().flatten().cloned();
    container.volume_mounts.get_or_insert_default().extend(mounts);
    container
}

pub fn container(
    settings: &PodSettings,
    given: &ContainerSpec,
    name: &str,
    port: u16,
) -> Container {
    let port = ContainerPort { protocol: Some("TCP".into()), ..build::container_port(name, port) };
    Container {
        name: name.into(),
        image: Some(given.image.clone()),
        image_pull_policy: given.image_pull_policy.clone(),
        resources: given.resources.clone(),
        security_context: given.security_context.clone().or(Some(restricted(settings))),
        ports: Some(vec![port]),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Container::default()
    }
}

pub fn server(settings: &PodSettings, config: &StoredConfig, name: &str, data: &str) -> Container {
    let script = |mode| build::exec(&["sh", "/config/probe.sh", mode]);
    let probe = |mode, period, failures| Probe {
        exec: script(mode),
        initial_delay_seconds: settings.redis.initial_delay_seconds,
        timeout_seconds: Some(10),
        ..build::probe(period, failures)
    };
    // No command: the image's entrypoint picks the server, and loads its bundled modules.
    let identity = [
        "/config/redis.conf",
        "--include",
        "/secret/$(POD_NAME).conf",
        "--syslog-ident",
        "$(POD_UID)",
        "--replica-announce-ip",
        "$(POD_IP)",
    ];
    let own = Container {
        args: Some(identity.map(String::from).into_iter().chain(config.arguments()).collect()),
        working_dir: Some("/data".into()),
        env: Some(vec![
            pods::field_variable("POD_NAME", "metadata.name"),
            pods::field_variable("POD_UID", "metadata.uid"),
            pods::field_variable("POD_IP", "status.podIP"),
            // The key is optional, so that setting or removing the password does not change the template.
            pods::secret_variable("REDISCLI_AUTH", name, PASSWORD, true),
        ]),
        volume_mounts: Some(vec![
            read_only(&format!("{name}-config"), "/config"),
            read_only(&format!("{name}-secret"), "/secret"),
            build::mount(&format!("{name}-run"), SOCKET_FOLDER),
            build::mount(data, "/data"),
        ]),
        readiness_probe: Some(probe("ready", 4, 3)),
        liveness_probe: Some(probe("alive", 30, 6)),
        lifecycle: Some(Lifecycle {
            pre_stop: Some(LifecycleHandler { exec: script("stop"), ..Default::default() }),
            ..Default::default()
        }),
        ..container(settings, &settings.redis, names::CONTAINER, names::PORT)
    };
    extended(own, &settings.redis)
}

/// A volume may hold files of any age and state, which start.sh sorts out before it runs the image's entrypoint.
fn on_volume(mut server: Container) -> Container {
    let order = pods::annotation_variable("SET_ASIDE", names::SET_ASIDE);
    server.env.get_or_insert_default().push(order);
    Container { command: Some(["sh", "/config/start.sh"].map(String::from).into()), ..server }
}

/// The exporter's container. It has no readiness probe, since a failing exporter would take a healthy server
/// out of its Services.
fn exporter(settings: &PodSettings, given: &ContainerSpec, name: &str) -> Container {
    let own = Container {
        args: Some(vec![format!("--web.listen-address=:{}", names::EXPORTER_PORT)]),
        env: Some(vec![
            pods::field_variable("REDIS_ALIAS", "metadata.name"),
            build::variable("REDIS_ADDR", format!("unix://{}", names::SOCKET)),
            // Older exporters ignore this variable, and would not start with the flag.
            build::variable("REDIS_EXPORTER_DISABLE_SCRAPE_ENDPOINT", "true"),
            build::variable("REDIS_USER", EXPORTER_USER),
            pods::secret_variable("REDIS_PASSWORD", name, EXPORTER_PASSWORD, false),
        ]),
        volume_mounts: Some(vec![build::mount(&format!("{name}-run"), SOCKET_FOLDER)]),
        liveness_probe: Some(Probe {
            http_get: build::http_get("/", names::EXPORTER_PORT, false),
            initial_delay_seconds: given.initial_delay_seconds,
            period_seconds: Some(30),
            timeout_seconds: Some(10),
            ..Probe::default()
        }),
        ..container(settings, given, names::EXPORTER, names::EXPORTER_PORT)
    };
    extended(own, given)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Redis;
    use crate::frontend::Frontend;

    #[test]
    fn the_revision_is_pinned_because_a_new_one_would_restart_every_database() {
        let spec = json!({ "replicas": 3, "redis": { "image": "redis:8" }, "failover": {} });
        let redis: Redis = serde_json::from_value(json!({ "metadata": {}, "spec": spec })).unwrap();
        let settings = redis.to_spec().pod;
        // printf '{"config":[{},0],"redis":{"image":"redis:8"}}' | sha256sum
        assert_eq!(revision(&settings, &StoredConfig::default()), "f8556c967ac1fba7");
    }
}
