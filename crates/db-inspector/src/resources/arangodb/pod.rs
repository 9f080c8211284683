//! Builds an ArangoDB member's Pod, and the Pod that tests a new image.
//!
//! The start check is the command `arangodb-identify`. It runs before arangod, and refuses a volume that is empty or
//! has older data than the Pod's annotations say.

use k8s_openapi::api::core::v1::{
    Container, EnvVar, EnvVarSource, Pod, PodReadinessGate, PodSpec, Probe, ResourceFieldSelector,
    Volume, VolumeMount,
};
use operator_core::build::{
    self, container_port, empty_dir, mount, secret_volume, tcp_probe, variable,
};
use operator_core::pods::{annotation_variable, secret_variable};
use operator_core::text;
use serde_json::json;

use super::{backups, command, placement, services};
use crate::model::arangodb::spec::{ProbeTiming, Server};
use crate::model::arangodb::{
    ArangoDb, Role, Spec, View, bootstrap, jwt, merged, non_empty, role, role_labels,
};
use crate::model::{Inputs, Member, Phase, Record};
use crate::names::arangodb::{
    ACTIVE_LABEL, DATA, DATA_VOLUME, ENCRYPTION_FOLDER, ENCRYPTION_KEY, ENCRYPTION_VOLUME,
    EXPORTER, EXPORTER_FOLDER, EXPORTER_VOLUME, HAS_DATA_VARIABLE, IDENTIFY, JWT_FOLDER,
    JWT_VOLUME, KEYFILE, MARK, MARK_VARIABLE, MEMBER_LABEL, PASSIVE_TOKEN, PORT, SCRATCH, SERVER,
    TLS_FOLDER, TLS_VOLUME, TOKEN, UPGRADE, headless_service, key_copy_name,
};
use crate::names::{HAS_DATA, IN_SYNC};
use crate::resources::parts::{add_launcher, data_volume, helper};
use crate::resources::{Builders, Shared};

fn volumes(
    spec: &Spec,
    id: &str,
    server: &Server,
    has_jwt_folder: bool,
) -> (Vec<Volume>, Vec<VolumeMount>) {
    let Spec { key, config, .. } = spec;
    let claim = spec.claim(Role::of(id).group()).map(|_| role::claim_name(key, id));
    let mut volumes = vec![data_volume(DATA_VOLUME, claim)];
    let mut mounts = vec![mount(DATA_VOLUME, DATA)];
    let (copy, keyfile) = (key_copy_name(key), role::keyfile_name(key, id));
    let tokens: &[&str] = if has_jwt_folder { &[TOKEN, PASSIVE_TOKEN] } else { &[TOKEN] };
    for (wanted, name, secret, files, folder) in [
        (&config.jwt_secret, JWT_VOLUME, &copy, tokens, JWT_FOLDER),
        (&config.ca_secret, TLS_VOLUME, &keyfile, &[KEYFILE], TLS_FOLDER),
        (&config.encryption_secret, ENCRYPTION_VOLUME, &copy, &[ENCRYPTION_KEY], ENCRYPTION_FOLDER),
    ] {
        if wanted.is_some() {
            let files: Vec<_> = files.iter().map(|file| (*file, *file)).collect();
            volumes.push(secret_volume(name, secret, &files));
            mounts.push(mount(name, folder));
        }
    }
    let exporter = config.exporter_secret.iter();
    volumes
        .extend(exporter.map(|secret| secret_volume(EXPORTER_VOLUME, secret, &[(TOKEN, TOKEN)])));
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

fn environment(spec: &Spec, record: &Record, server: &Server) -> Vec<EnvVar> {
    let limits = server.placement.resources.as_ref().and_then(|given| given.limits.as_ref());
    let mut variables = Vec::new();
    for (name, resource, wanted) in [
        ("TOTAL_MEMORY", "memory", server.override_detected_total_memory),
        ("NUMBER_OF_CORES", "cpu", server.override_detected_number_of_cores),
    ] {
        if wanted != Some(false) && limits.is_some_and(|limits| limits.contains_key(resource)) {
            let resource = format!("limits.{resource}");
            let limit = ResourceFieldSelector { resource, ..Default::default() };
            let source = EnvVarSource { resource_field_ref: Some(limit), ..Default::default() };
            let name = format!("ARANGODB_OVERRIDE_DETECTED_{name}");
            variables.push(EnvVar { name, value_from: Some(source), value: None });
        }
    }
    // The variable is optional, so that a missing licence Secret does not keep a Pod from starting.
    let license = spec.config.license_secret.as_ref();
    variables.extend(license.map(|name| secret_variable("ARANGO_LICENSE_KEY", name, TOKEN, true)));
    let is_given = server.envs.iter().flatten().any(|variable| variable.name == "LANG");
    if let Some(language) = bootstrap::language(record).filter(|_| !is_given) {
        variables.push(variable("LANG", language));
    }
    variables.extend(server.envs.iter().flatten().cloned());
    variables
}

/// Adds arangod's probes, none of which needs a token. `/_admin/server/availability` also fails under load, so it
/// decides only readiness and never restarts the server.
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
    let mut ready = tcp_probe(PORT, 2, 3);
    if role.serves_clients() {
        ready.tcp_socket = None;
        let has_tls = spec.config.ca_secret.is_some();
        ready.http_get = build::http_get("/_admin/server/availability", PORT, has_tls);
    }
    let unready = given.readiness_probe_disabled.or(given.old_readiness_probe_disabled);
    container.readiness_probe = tuned(ready, unready, given.readiness_probe_spec);
    // The startup probe allows six hours, because replaying a large log can take that long.
    container.startup_probe =
        tuned(tcp_probe(PORT, 1, 6 * 3600), given.startup_probe_disabled, given.startup_probe_spec);
    container.liveness_probe =
        tuned(tcp_probe(PORT, 10, 6), given.liveness_probe_disabled, given.liveness_probe_spec);
}

fn exporter(spec: &Spec) -> Container {
    let mut args = vec!["arangodb-exporter".into(), format!("--port={}", spec.exporter_port())];
    let mut mounts = Vec::new();
    args.extend(spec.config.ca_secret.as_ref().map(|_| "--server-tls".into()));
    if spec.config.exporter_secret.is_some() {
        args.push(format!("--token-file={EXPORTER_FOLDER}/{TOKEN}"));
        mounts.push(mount(EXPORTER_VOLUME, EXPORTER_FOLDER));
    }
    if spec.exporter_has_tls() {
        args.push(format!("--keyfile={TLS_FOLDER}/{KEYFILE}"));
        mounts.push(mount(TLS_VOLUME, TLS_FOLDER));
    }
    Container {
        ports: Some(vec![container_port(EXPORTER, spec.exporter_port())]),
        resources: spec.config.metrics.resources.clone(),
        ..helper(&spec.config.own_image, EXPORTER, args, mounts)
    }
}

fn check_command(member: &Member) -> Vec<String> {
    vec!["arangodb-identify".into(), member.name.clone(), format!("--directory={DATA}")]
}

/// Tells the start check what the volume must hold. Arguments would not do, because they are fixed when the Pod is
/// created, and a container may restart much later.
fn check_variables() -> [EnvVar; 2] {
    [annotation_variable(HAS_DATA_VARIABLE, HAS_DATA), annotation_variable(MARK_VARIABLE, MARK)]
}

/// The sequence number that the start check requires of the volume.
///
/// It is zero where that check cannot read RocksDB's logs. The operator still compares what the running server
/// reports.
fn mark_for_check(spec: &Spec, member: &Member) -> u64 {
    let options = ["rocksdb.wal-directory", "rocksdb.recycle-log-file-num"];
    let can_read = spec.config.encryption_secret.is_none()
        && !command::is_given(spec, Role::of(&member.name), &options);
    let index = member.mark.as_ref().and_then(|mark| mark.position.index);
    index.filter(|_| can_read).unwrap_or_default()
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
    // A coordinator has no volume, so there is nothing for the start check to verify.
    identify.env = has_volume.then(|| check_variables().into());

    let mut containers =
        server.init_containers.clone().and_then(|init| init.containers).unwrap_or_default();
    // With the server's resources this container fits any quota that the server fits, and adds nothing to the Pod's
    // requests.
    containers.push(Container { resources: arangod.resources.clone(), ..identify });
    if has_volume && member.upgrade_to.is_some() {
        let mut upgrade = Container { name: UPGRADE.into(), ..arangod.clone() };
        upgrade.command.get_or_insert_default().push("--database.auto-upgrade=true".into());
        containers.push(upgrade);
    }
    containers
}

impl Builders for ArangoDb {
    fn pod(spec: &Spec, record: &Record, view: &View, member: &Member) -> Pod {
        let id = &member.name;
        let role = Role::of(id);
        let group = spec.config.group(role);
        let mut server = group.server.clone();
        if bootstrap::stays_root(spec, record, role) {
            server.placement.security_context.get_or_insert_default().run_as_user = Some(0);
        }
        let server = &server;
        let has_rotated =
            view.detail.keys.as_ref().is_some_and(|keys| keys.passive_secret().is_some());
        let has_jwt_folder = has_rotated && jwt::can_use_folder(member);
        let (volumes, mounts) = volumes(spec, id, server, has_jwt_folder);
        let mut arangod = Container {
            env: Some(environment(spec, record, server)),
            volume_mounts: Some(mounts),
            ..placement::container(
                spec,
                &server.placement,
                &member.image,
                command::server(spec, record, id, has_jwt_folder),
            )
        };
        let init_containers = init_containers(spec, member, server, &arangod);
        if role == Role::Coordinator && member.upgrade_to.is_some() {
            // A coordinator has no data directory to convert. It upgrades the system collections as it starts.
            arangod.command.get_or_insert_default().push("--cluster.upgrade=online".into());
        }
        arangod.ports = Some(vec![container_port(SERVER, PORT)]);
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
            scheduler_name: non_empty(&server.scheduler_name).map(Into::into),
            termination_grace_period_seconds: server
                .termination_grace_period_seconds
                .or(Some(grace)),
            ..placement::pod_spec(spec, &server.placement)
        };
        placement::spread(spec, role, &mut pod);
        if role != Role::Coordinator {
            pod.containers[0].env.get_or_insert_default().extend(check_variables());
            add_launcher(&mut pod, &spec.config.own_image, check_command(member));
        }
        if role == Role::DbServer {
            pod.readiness_gates = Some(vec![PodReadinessGate { condition_type: IN_SYNC.into() }]);
        }

        let mut labels = merged([&spec.config.labels, &group.labels]);
        labels.extend(role_labels(&spec.key, role));
        labels.insert(MEMBER_LABEL.into(), id.clone());
        labels
            .extend(bootstrap::is_taken_over(record).then(|| (ACTIVE_LABEL.into(), "true".into())));
        let mut annotations = merged([&spec.config.annotations, &group.annotations]);
        annotations.insert(HAS_DATA.into(), (member.phase != Phase::Joining).to_string());
        if role != Role::Coordinator {
            annotations.insert(MARK.into(), mark_for_check(spec, member).to_string());
        }
        Pod { metadata: build::unnamed(labels, annotations), spec: Some(pod), status: None }
    }

    fn revision(spec: &Spec, member: &Member) -> String {
        let config = &spec.config;
        let role = Role::of(&member.name);
        let mut server = config.group(role).server.clone();
        server.placement.resources = placement::resources(&server.placement);
        let advertised = non_empty(&config.external_access.advertised_endpoint);
        let metrics = config.has_metrics().then(|| {
            json!({
                "port": spec.exporter_port(), "tls": spec.exporter_has_tls(),
                "secret": config.exporter_secret, "resources": config.metrics.resources,
            })
        });
        text::revision(&json!({
            // This constant gives Pods that lack the start check another checksum of their settings, so that a rolling
            // restart replaces them.
            "checksStart": true,
            "image": member.image, "server": server, "metrics": metrics,
            "production": config.production.then_some(true),
            "imagePullPolicy": config.image_pull_policy, "imagePullSecrets": config.image_pull_secrets,
            "disableIPv6": config.disable_ipv6.then_some(true), "license": config.license_secret,
            "advertisedEndpoint": advertised.filter(|_| role == Role::Coordinator),
        }))
    }

    fn image_probe(spec: &Spec) -> Pod {
        let placement =
            spec.config.probe_placement.clone().unwrap_or_else(|| placement::of_helper(spec));
        let folders = [(DATA_VOLUME, DATA), SCRATCH[0], SCRATCH[1]];
        let container = Container {
            volume_mounts: Some(folders.map(|(name, folder)| mount(name, folder)).into()),
            readiness_probe: Some(tcp_probe(PORT, 1, 3)),
            ..placement::container(spec, &placement, &spec.image.image, command::probe(spec))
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

    fn shared(inputs: &Inputs<'_, Self>) -> Shared {
        Shared {
            backups: backups::recipe(inputs),
            restore_job: backups::restore_job(inputs),
            ..services::shared(inputs)
        }
    }
}
