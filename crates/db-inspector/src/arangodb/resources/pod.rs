//! A member's Pod, and the Pod that tries an image.

use k8s_openapi::api::core::v1::{
    Container, ContainerPort, EmptyDirVolumeSource, EnvVar, EnvVarSource, HTTPGetAction, KeyToPath,
    PersistentVolumeClaimVolumeSource, Pod, PodReadinessGate, PodSpec, Probe,
    ResourceFieldSelector, SecretVolumeSource, TCPSocketAction, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;
use operator_core::{pods, text};
use serde_json::json;

use super::{
    DATA, ENCRYPTION_FOLDER, JWT_FOLDER, MEMBER_LABEL, TLS_FOLDER, command, exporter_has_tls,
    exporter_port, headless_service, merged, placement, role_labels,
};
use crate::api::{HAS_DATA, IN_SYNC, Ledger, Member, Phase};
use crate::arangodb::certificates::KEYFILE;
use crate::arangodb::fields::{Placement, ProbeTiming, Server};
use crate::arangodb::keys::{self, ENCRYPTION_KEY, TOKEN};
use crate::arangodb::role::{self, Role};
use crate::arangodb::spec::{roles, set};
use crate::arangodb::{PORT, Spec, founding, identify};
use crate::launcher;
use crate::resources::{helper, mount};

/// On a Pod: the sequence number that its member's volume must have reached for the server to start.
const MARK: &str = "db-inspector.deckhand/mark";

const SERVER: &str = "server";
const IDENTIFY: &str = "uuid";
const UPGRADE: &str = "upgrade";
const EXPORTER: &str = "exporter";

const DATA_VOLUME: &str = "arangod-data";
const JWT_VOLUME: &str = "cluster-jwt";
const TLS_VOLUME: &str = "tls-keyfile";
const ENCRYPTION_VOLUME: &str = "rocksdb-encryption";
const EXPORTER_VOLUME: &str = "exporter-jwt";
const EXPORTER_FOLDER: &str = "/secrets/exporter/jwt";
/// Where arangod writes outside its data directory.
const SCRATCH: [(&str, &str); 2] =
    [("arangod-tmp", "/tmp"), ("arangod-apps", "/var/lib/arangodb3-apps")];

/// Refuses what the API server would: a member that was stopped for it could not be made again.
pub fn check_server(path: &str, server: &Server) -> Result<(), String> {
    if let Some(option) = server.args.iter().flatten().find_map(|it| command::reserved(it)) {
        return Err(format!("{path}.args: the operator decides --{option}. Remove it"));
    }
    let first = server.init_containers.iter().flat_map(|it| it.containers.iter().flatten());
    let containers = server.sidecars.iter().flatten().chain(first).map(|it| it.name.as_str());
    let volumes = server.volumes.iter().flatten().map(|it| it.name.as_str());
    let own = [
        DATA_VOLUME,
        JWT_VOLUME,
        TLS_VOLUME,
        ENCRYPTION_VOLUME,
        EXPORTER_VOLUME,
        SCRATCH[0].0,
        SCRATCH[1].0,
        "deckhand",
    ];
    let mut clashes = (containers
        .filter(|it| [SERVER, IDENTIFY, UPGRADE, EXPORTER, "launcher"].contains(it)))
    .chain(volumes.filter(|it| own.contains(it)));
    match clashes.next() {
        Some(name) => Err(format!(
            "{path}: the operator has a container or volume named {name}. Rename yours"
        )),
        None => Ok(()),
    }
}

/// Whether this is one of the operator's containers that open the member's data.
pub fn uses_volume(container: &str) -> bool {
    [IDENTIFY, UPGRADE, SERVER].contains(&container)
}

/// Settings that are not set are left out, so that a new field restarts nothing.
pub fn revision(spec: &Spec, member: &Member) -> String {
    let (config, role) = (&spec.config, Role::of(&member.name));
    let (fields, mut server) = (&config.fields, config.fields.group(role).server.clone());
    server.placement.resources = placement::resources(&server.placement);
    let advertised = set(&fields.external_access.advertised_endpoint);
    let metrics = config.has_metrics().then(|| {
        json!({
            "port": exporter_port(spec), "tls": exporter_has_tls(spec),
            "secret": config.exporter_secret, "resources": fields.metrics.resources,
        })
    });
    text::revision(&json!({
        // A Pod from before the start check has another revision, and so is replaced by a roll.
        "checksStart": true,
        "image": member.image, "server": server, "metrics": metrics,
        "production": config.production.then_some(true),
        "imagePullPolicy": fields.image_pull_policy, "imagePullSecrets": fields.image_pull_secrets,
        "disableIPv6": fields.disable_ipv6.filter(|off| *off), "license": config.license_secret,
        "advertisedEndpoint": advertised.filter(|_| role == Role::Coordinator),
    }))
}

fn empty_dir(name: &str) -> Volume {
    Volume {
        name: name.into(),
        empty_dir: Some(EmptyDirVolumeSource::default()),
        ..Volume::default()
    }
}

fn secret_volume(name: &str, secret: String, key: &str) -> Volume {
    let items = Some(vec![KeyToPath { key: key.into(), path: key.into(), mode: None }]);
    let secret = SecretVolumeSource { secret_name: Some(secret), items, ..Default::default() };
    Volume { name: name.into(), secret: Some(secret), ..Volume::default() }
}

fn volumes(spec: &Spec, id: &str, server: &Server) -> (Vec<Volume>, Vec<VolumeMount>) {
    let (key, config) = (&spec.key, &spec.config);
    let mut data = empty_dir(DATA_VOLUME);
    if spec.claim(Role::of(id).group()).is_some() {
        let claim = PersistentVolumeClaimVolumeSource {
            claim_name: role::claim_name(key, id),
            read_only: None,
        };
        (data.empty_dir, data.persistent_volume_claim) = (None, Some(claim));
    }
    let (mut volumes, mut mounts) = (vec![data], vec![mount(DATA_VOLUME, DATA)]);
    for (wanted, name, secret, file, folder) in [
        (&config.jwt_secret, JWT_VOLUME, keys::copy_name(key), TOKEN, JWT_FOLDER),
        (&config.ca_secret, TLS_VOLUME, role::keyfile_name(key, id), KEYFILE, TLS_FOLDER),
        (
            &config.encryption_secret,
            ENCRYPTION_VOLUME,
            keys::copy_name(key),
            ENCRYPTION_KEY,
            ENCRYPTION_FOLDER,
        ),
    ] {
        if wanted.is_some() {
            volumes.push(secret_volume(name, secret, file));
            mounts.push(mount(name, folder));
        }
    }
    volumes
        .extend(config.exporter_secret.clone().map(|it| secret_volume(EXPORTER_VOLUME, it, TOKEN)));
    volumes.extend(server.volumes.iter().flatten().cloned());
    mounts.extend(server.volume_mounts.iter().flatten().cloned());
    for (name, folder) in SCRATCH {
        if mounts.iter().all(|given| given.mount_path != folder) {
            volumes.push(empty_dir(name));
            mounts.push(mount(name, folder));
        }
    }
    (volumes, mounts)
}

fn environment(spec: &Spec, ledger: &Ledger, server: &Server) -> Vec<EnvVar> {
    let variable =
        |name: &str, source| EnvVar { name: name.into(), value_from: Some(source), value: None };
    let limits = server.placement.resources.as_ref().and_then(|it| it.limits.as_ref());
    let mut variables = Vec::new();
    for (name, resource, wanted) in [
        (
            "ARANGODB_OVERRIDE_DETECTED_TOTAL_MEMORY",
            "memory",
            server.override_detected_total_memory,
        ),
        (
            "ARANGODB_OVERRIDE_DETECTED_NUMBER_OF_CORES",
            "cpu",
            server.override_detected_number_of_cores,
        ),
    ] {
        if wanted != Some(false) && limits.is_some_and(|limits| limits.contains_key(resource)) {
            let limit = ResourceFieldSelector {
                resource: format!("limits.{resource}"),
                ..Default::default()
            };
            variables.push(variable(
                name,
                EnvVarSource { resource_field_ref: Some(limit), ..Default::default() },
            ));
        }
    }
    // A missing licence must not keep a Pod from being healed.
    let license = spec.config.license_secret.as_ref();
    variables
        .extend(license.map(|name| pods::secret_variable("ARANGO_LICENSE_KEY", name, TOKEN, true)));
    let is_given = server.envs.iter().flatten().any(|variable| variable.name == "LANG");
    if let Some(language) = founding::language(ledger).filter(|_| !is_given) {
        let value = Some(language.clone());
        variables.push(EnvVar { name: "LANG".into(), value, value_from: None });
    }
    variables.extend(server.envs.iter().flatten().cloned());
    variables
}

fn port_is_open(period: i32, failures: i32) -> Probe {
    Probe {
        tcp_socket: Some(TCPSocketAction { port: IntOrString::Int(PORT.into()), host: None }),
        period_seconds: Some(period),
        timeout_seconds: Some(5),
        failure_threshold: Some(failures),
        ..Probe::default()
    }
}

/// None of them needs a token. Availability also fails under load, so it decides only readiness.
fn add_probes(spec: &Spec, role: Role, server: &Server, container: &mut Container) {
    let given = server.probes.clone().unwrap_or_default();
    let tuned = |probe: Probe, disabled: Option<bool>, timing: Option<ProbeTiming>| {
        let timing = timing.unwrap_or_default();
        (disabled != Some(true)).then(|| Probe {
            initial_delay_seconds: timing.initial_delay_seconds,
            period_seconds: timing.period_seconds.or(probe.period_seconds),
            timeout_seconds: timing.timeout_seconds.or(probe.timeout_seconds),
            success_threshold: timing.success_threshold,
            failure_threshold: timing.failure_threshold.or(probe.failure_threshold),
            ..probe
        })
    };
    let mut ready = port_is_open(2, 3);
    if role.serves_clients() {
        ready.tcp_socket = None;
        ready.http_get = Some(HTTPGetAction {
            path: Some("/_admin/server/availability".into()),
            port: IntOrString::Int(PORT.into()),
            scheme: spec.config.ca_secret.as_ref().map(|_| "HTTPS".into()),
            ..HTTPGetAction::default()
        });
    }
    let unready = given.readiness_probe_disabled.or(given.old_readiness_probe_disabled);
    container.readiness_probe = tuned(ready, unready, given.readiness_probe_spec);
    // Replaying a large log can take hours.
    container.startup_probe =
        tuned(port_is_open(1, 6 * 3600), given.startup_probe_disabled, given.startup_probe_spec);
    container.liveness_probe =
        tuned(port_is_open(10, 6), given.liveness_probe_disabled, given.liveness_probe_spec);
}

fn port(name: &str, number: u16) -> Option<Vec<ContainerPort>> {
    Some(vec![ContainerPort {
        name: Some(name.into()),
        container_port: number.into(),
        ..Default::default()
    }])
}

fn arangod(spec: &Spec, placement: &Placement, image: &str, command: Vec<String>) -> Container {
    let policy = set(&spec.config.fields.image_pull_policy).unwrap_or("IfNotPresent");
    Container {
        name: SERVER.into(),
        image: Some(image.into()),
        image_pull_policy: Some(policy.into()),
        command: Some(command),
        resources: placement::resources(placement),
        security_context: Some(placement::container_security(placement)),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Container::default()
    }
}

fn exporter(spec: &Spec) -> Container {
    let mut args = vec!["arangodb-exporter".into(), format!("--port={}", exporter_port(spec))];
    let mut mounts = Vec::new();
    args.extend(spec.config.ca_secret.as_ref().map(|_| "--server-tls".into()));
    if spec.config.exporter_secret.is_some() {
        args.push(format!("--token-file={EXPORTER_FOLDER}/{TOKEN}"));
        mounts.push(mount(EXPORTER_VOLUME, EXPORTER_FOLDER));
    }
    if exporter_has_tls(spec) {
        args.push(format!("--keyfile={TLS_FOLDER}/{KEYFILE}"));
        mounts.push(mount(TLS_VOLUME, TLS_FOLDER));
    }
    Container {
        ports: port(EXPORTER, exporter_port(spec)),
        resources: spec.config.fields.metrics.resources.clone(),
        ..helper(&spec.config.own_image, EXPORTER, args, mounts)
    }
}

fn check_command(member: &Member) -> Vec<String> {
    vec!["arangodb-identify".into(), member.name.clone(), format!("--directory={DATA}")]
}

/// A container may start again long after its Pod was made. Arguments would be outdated then.
fn check_variables() -> [EnvVar; 2] {
    [(identify::HAS_DATA, HAS_DATA), (identify::MARK, MARK)].map(|(variable, annotation)| {
        pods::field_variable(variable, &format!("metadata.annotations['{annotation}']"))
    })
}

/// Zero where the start check cannot read RocksDB's logs. The operator still compares what the server reports.
fn mark_for_check(spec: &Spec, member: &Member) -> u64 {
    let options = ["rocksdb.wal-directory", "rocksdb.recycle-log-file-num"];
    let can_read = spec.config.encryption_secret.is_none()
        && !command::is_given(spec, Role::of(&member.name), &options);
    member
        .mark
        .as_ref()
        .and_then(|mark| mark.position.index)
        .filter(|_| can_read)
        .unwrap_or_default()
}

fn init_containers(
    spec: &Spec,
    member: &Member,
    server: &Server,
    arangod: &Container,
) -> Vec<Container> {
    let has_volume = spec.claim(&member.group).is_some();
    let mounts = vec![mount(DATA_VOLUME, DATA)];
    let mut identify = helper(&spec.config.own_image, IDENTIFY, check_command(member), mounts);
    // A coordinator's directory is new with each Pod.
    identify.env = has_volume.then(|| check_variables().into());

    let mut containers =
        server.init_containers.clone().and_then(|it| it.containers).unwrap_or_default();
    // With the server's resources it fits any quota that the server fits, and asks the node for no more.
    containers.push(Container { resources: arangod.resources.clone(), ..identify });
    if has_volume && member.upgrade_to.is_some() {
        let mut upgrade = Container { name: UPGRADE.into(), ..arangod.clone() };
        upgrade.command.get_or_insert_default().push("--database.auto-upgrade=true".into());
        containers.push(upgrade);
    }
    containers
}

pub fn pod(spec: &Spec, ledger: &Ledger, member: &Member) -> Pod {
    let (id, fields) = (&member.name, &spec.config.fields);
    let (role, group) = (Role::of(id), fields.group(Role::of(id)));
    let server = &group.server;
    let (volumes, mounts) = volumes(spec, id, server);
    let mut arangod = Container {
        env: Some(environment(spec, ledger, server)),
        volume_mounts: Some(mounts),
        ..arangod(spec, &server.placement, &member.image, command::server(spec, ledger, id))
    };
    let init_containers = init_containers(spec, member, server, &arangod);
    if role == Role::Coordinator && member.upgrade_to.is_some() {
        // It has no directory to convert, and upgrades the system collections as it starts.
        arangod.command.get_or_insert_default().push("--cluster.upgrade=online".into());
    }
    arangod.ports = port(SERVER, PORT);
    add_probes(spec, role, server, &mut arangod);
    let mut containers = vec![arangod];
    containers.extend(spec.config.has_metrics().then(|| exporter(spec)));
    containers.extend(server.sidecars.iter().flatten().cloned());

    let grace = if matches!(role, Role::Single | Role::Agent) { 60 } else { 3600 };
    let mut pod = PodSpec {
        hostname: Some(role::hostname(&spec.key, id)),
        subdomain: Some(headless_service(&spec.key)),
        init_containers: Some(init_containers),
        containers,
        volumes: Some(volumes),
        scheduler_name: set(&server.scheduler_name).map(Into::into),
        termination_grace_period_seconds: server.termination_grace_period_seconds.or(Some(grace)),
        ..placement::pod_spec(spec, &server.placement)
    };
    placement::spread(spec, role, &mut pod);
    if role != Role::Coordinator {
        pod.containers[0].env.get_or_insert_default().extend(check_variables());
        launcher::wrap(&mut pod, &spec.config.own_image, check_command(member));
    }
    if role == Role::DbServer {
        pod.readiness_gates = Some(vec![PodReadinessGate { condition_type: IN_SYNC.into() }]);
    }

    let mut labels = merged([&fields.labels, &group.labels]);
    labels.extend(role_labels(&spec.key, role));
    labels.insert(MEMBER_LABEL.into(), id.clone());
    let mut annotations = merged([&fields.annotations, &group.annotations]);
    annotations.insert(HAS_DATA.into(), (member.phase != Phase::Joining).to_string());
    if role != Role::Coordinator {
        annotations.insert(MARK.into(), mark_for_check(spec, member).to_string());
    }
    let annotations = Some(annotations);
    let metadata = ObjectMeta { labels: Some(labels), annotations, ..ObjectMeta::default() };
    Pod { metadata, spec: Some(pod), status: None }
}

pub fn image_probe(spec: &Spec) -> Pod {
    let fields = &spec.config.fields;
    let holder = if roles(fields) == [Role::Single] { &fields.single } else { &fields.dbservers };
    let placement = fields.id.clone().unwrap_or_else(|| Placement {
        resources: None,
        affinity: None,
        anti_affinity: None,
        ..holder.server.placement.clone()
    });
    let folders = [(DATA_VOLUME, DATA), SCRATCH[0], SCRATCH[1]];
    let container = Container {
        volume_mounts: Some(folders.map(|(name, folder)| mount(name, folder)).into()),
        readiness_probe: Some(port_is_open(1, 3)),
        ..arangod(spec, &placement, &spec.image.image, command::probe(spec))
    };
    let pod = PodSpec {
        containers: vec![container],
        volumes: Some(folders.map(|(name, _)| empty_dir(name)).into()),
        restart_policy: Some("Never".into()),
        termination_grace_period_seconds: Some(1),
        ..placement::pod_spec(spec, &placement)
    };
    Pod { spec: Some(pod), ..Pod::default() }
}
