//! The pod template.

use k8s_openapi::api::core::v1::{
    ConfigMapVolumeSource, Container, ContainerPort, EmptyDirVolumeSource, EnvVar, ExecAction,
    HTTPGetAction, Lifecycle, LifecycleHandler, PersistentVolumeClaim, PodSecurityContext, PodSpec,
    PodTemplateSpec, Probe, SecretVolumeSource, SecurityContext, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use operator_core::{pods, text};
use serde_json::{Value, json};

use crate::access::{EXPORTER_PASSWORD, EXPORTER_USER, PASSWORD};
use crate::api::{ContainerSpec, Redis, RedisSpec};
use crate::config::Stored;
use crate::names;
use crate::plan::GRACE_PERIOD;

/// The account of the official images.
const USER: i64 = 999;
const SOCKET_FOLDER: &str = "/run/redis";
/// The fields that take no restart.
const LIVE: [&str; 11] = [
    "backup",
    "dataVolumeClaimTemplate",
    "failover",
    "monitoring",
    "networkPolicy",
    "password",
    "persistentVolumeClaimRetentionPolicy",
    "replicas",
    "restore",
    "tls",
    "users",
];

pub fn template(
    redis: &Redis,
    config: &Stored,
    claim: Option<&PersistentVolumeClaim>,
) -> PodTemplateSpec {
    let (spec, name) = (&redis.spec, names::child(&redis.name_any()));
    let mut volumes = volumes(&name);
    let data = claim.map_or_else(|| format!("{name}-data"), ResourceExt::name_any);
    volumes.extend(claim.is_none().then(|| scratch(data.clone())));
    volumes.extend(spec.volumes.iter().flatten().cloned());
    let mut annotations = spec.annotations.clone().unwrap_or_default();
    annotations.insert(names::REVISION.into(), revision(spec, config));
    let server = server(spec, config, &name, data);
    let server = if claim.is_some() { on_volume(server) } else { server };
    let exporter = spec.exporter.as_ref().map(|given| exporter(spec, given, &name));
    let account = spec.service_account_name.clone().filter(|account| !account.is_empty());
    PodTemplateSpec {
        metadata: Some(ObjectMeta {
            labels: Some(super::labels(redis)),
            annotations: Some(annotations),
            ..ObjectMeta::default()
        }),
        spec: Some(PodSpec {
            containers: std::iter::once(server).chain(exporter).collect(),
            init_containers: spec.init_containers.clone(),
            volumes: Some(volumes),
            affinity: spec.affinity.clone(),
            topology_spread_constraints: (spec.topology_spread_constraints.clone())
                .or_else(|| Some(pods::spread(&names::selector(&redis.name_any())))),
            priority_class_name: spec.priority_class_name.clone(),
            automount_service_account_token: account.is_none().then_some(false),
            // The API server fills in this older twin, and would bring a removed name back from it.
            service_account: account.clone(),
            service_account_name: account,
            enable_service_links: Some(false),
            termination_grace_period_seconds: Some(GRACE_PERIOD.into()),
            ..base(spec)
        }),
    }
}

/// What the pods of Jobs share with those of servers.
pub(super) fn base(spec: &RedisSpec) -> PodSpec {
    // The account is set on our containers only, because a user's init container may need its own.
    let security = PodSecurityContext {
        run_as_non_root: None,
        run_as_user: None,
        run_as_group: None,
        ..pods::restricted_pod(USER, USER)
    };
    PodSpec {
        security_context: spec.security_context.clone().or(Some(security)),
        node_selector: spec.node_selector.clone(),
        tolerations: spec.tolerations.clone(),
        image_pull_secrets: spec.image_pull_secrets.clone(),
        ..PodSpec::default()
    }
}

/// A server's volumes, but for its data.
pub(super) fn volumes(name: &str) -> Vec<Volume> {
    let config = ConfigMapVolumeSource { name: name.into(), ..Default::default() };
    let secret = SecretVolumeSource { secret_name: Some(name.into()), ..Default::default() };
    vec![
        Volume { name: format!("{name}-config"), config_map: Some(config), ..Volume::default() },
        Volume { name: format!("{name}-secret"), secret: Some(secret), ..Volume::default() },
        scratch(format!("{name}-run")),
    ]
}

pub(super) fn scratch(name: String) -> Volume {
    Volume { name, empty_dir: Some(EmptyDirVolumeSource::default()), ..Volume::default() }
}

pub(super) fn mount(name: String, path: &str, read_only: bool) -> VolumeMount {
    VolumeMount {
        name,
        mount_path: path.into(),
        read_only: read_only.then_some(true),
        ..Default::default()
    }
}

/// It covers what the user wrote and not the template, so that upgrading the operator restarts nothing.
fn revision(spec: &RedisSpec, config: &Stored) -> String {
    let mut inputs = json!(spec);
    for live in LIVE {
        inputs[live] = Value::Null;
    }
    inputs["config"] = json!((&config.args, config.restarts));
    text::revision(&inputs)
}

pub(super) fn container(
    spec: &RedisSpec,
    given: &ContainerSpec,
    name: &str,
    port: u16,
) -> Container {
    let pod_names_user =
        spec.security_context.as_ref().is_some_and(|pod| pod.run_as_user.is_some());
    let user = (!pod_names_user).then_some(USER);
    let security = SecurityContext {
        run_as_user: user,
        run_as_group: user,
        run_as_non_root: user.map(|_| true),
        ..pods::restricted_container()
    };
    Container {
        name: name.into(),
        image: Some(given.image.clone()),
        resources: given.resources.clone(),
        security_context: given.security_context.clone().or(Some(security)),
        ports: Some(vec![ContainerPort {
            name: Some(name.into()),
            container_port: port.into(),
            protocol: Some("TCP".into()),
            ..Default::default()
        }]),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Container::default()
    }
}

pub(super) fn server(spec: &RedisSpec, config: &Stored, name: &str, data: String) -> Container {
    let script = |mode: &str| {
        Some(ExecAction {
            command: Some(["sh", "/config/probe.sh", mode].map(String::from).into()),
        })
    };
    let probe = |mode, period, failures| Probe {
        exec: script(mode),
        initial_delay_seconds: spec.redis.initial_delay_seconds,
        period_seconds: Some(period),
        timeout_seconds: Some(10),
        failure_threshold: Some(failures),
        ..Probe::default()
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
    Container {
        args: Some(identity.map(String::from).into_iter().chain(config.arguments()).collect()),
        working_dir: Some("/data".into()),
        env: Some(vec![
            pods::field_variable("POD_NAME", "metadata.name"),
            pods::field_variable("POD_UID", "metadata.uid"),
            pods::field_variable("POD_IP", "status.podIP"),
            // Optional, so that setting or removing the password does not change the template.
            pods::secret_variable("REDISCLI_AUTH", name, PASSWORD, true),
        ]),
        volume_mounts: Some(vec![
            mount(format!("{name}-config"), "/config", true),
            mount(format!("{name}-secret"), "/secret", true),
            mount(format!("{name}-run"), SOCKET_FOLDER, false),
            mount(data, "/data", false),
        ]),
        readiness_probe: Some(probe("ready", 4, 3)),
        liveness_probe: Some(probe("alive", 30, 6)),
        lifecycle: Some(Lifecycle {
            pre_stop: Some(LifecycleHandler { exec: script("stop"), ..Default::default() }),
            ..Default::default()
        }),
        ..container(spec, &spec.redis, names::CONTAINER, names::PORT)
    }
}

/// A volume may hold files of any age and state, which start.sh sorts out before it runs the image's entrypoint.
fn on_volume(mut server: Container) -> Container {
    // The kubelet reads the annotation anew each time that it starts the container.
    let order = format!("metadata.annotations['{}']", names::SET_ASIDE);
    server.env.get_or_insert_default().push(pods::field_variable("SET_ASIDE", &order));
    Container { command: Some(["sh", "/config/start.sh"].map(String::from).into()), ..server }
}

/// It has no readiness probe, since that would take a healthy server out of its Services.
fn exporter(spec: &RedisSpec, given: &ContainerSpec, name: &str) -> Container {
    let fixed =
        |name: &str, value| EnvVar { name: name.into(), value: Some(value), value_from: None };
    let index = HTTPGetAction {
        path: Some("/".into()),
        port: IntOrString::Int(names::EXPORTER_PORT.into()),
        ..Default::default()
    };
    Container {
        args: Some(vec![format!("--web.listen-address=:{}", names::EXPORTER_PORT)]),
        env: Some(vec![
            pods::field_variable("REDIS_ALIAS", "metadata.name"),
            fixed("REDIS_ADDR", format!("unix://{}", names::SOCKET)),
            // Older versions ignore it, and would not start with the flag.
            fixed("REDIS_EXPORTER_DISABLE_SCRAPE_ENDPOINT", "true".into()),
            fixed("REDIS_USER", EXPORTER_USER.into()),
            pods::secret_variable("REDIS_PASSWORD", name, EXPORTER_PASSWORD, false),
        ]),
        volume_mounts: Some(vec![mount(format!("{name}-run"), SOCKET_FOLDER, false)]),
        liveness_probe: Some(Probe {
            http_get: Some(index),
            initial_delay_seconds: given.initial_delay_seconds,
            period_seconds: Some(30),
            timeout_seconds: Some(10),
            ..Probe::default()
        }),
        ..container(spec, given, "exporter", names::EXPORTER_PORT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_revision_is_pinned_because_a_new_one_would_restart_every_database() {
        let spec = json!({ "replicas": 3, "redis": { "image": "redis:8" }, "failover": {} });
        let spec = serde_json::from_value(spec).unwrap();
        // printf '{"config":[{},0],"redis":{"image":"redis:8"}}' | sha256sum
        assert_eq!(revision(&spec, &Stored::default()), "f8556c967ac1fba7");
    }
}
