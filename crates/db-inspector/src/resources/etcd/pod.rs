//! Builds an etcd member's Pod, and the Pod that tests a new image.

use k8s_openapi::api::core::v1::{
    Affinity, Container, EnvVar, ExecAction, Pod, PodSpec, Probe, Volume, VolumeMount,
};
use operator_core::build::{self, container_port, mount, secret_volume, tcp_probe, variable};
use operator_core::pods::{self, annotation_variable};
use operator_core::text;
use serde_json::json;

use super::base::{PROGRAM, container, helper_pod_spec, pod_spec};
use super::{backups, in_place, logins, services};
use crate::model::etcd::{Etcd, PodPolicy, Quota, Spec, View, scheme};
use crate::model::{Inputs, Member, Phase, Record};
use crate::names::etcd::{
    CLIENT_PORT, CLUSTER_ID, CLUSTER_VARIABLE, DATA, DATA_VOLUME, HAS_DATA_VARIABLE, LEAST_INDEX,
    LEAST_INDEX_VARIABLE, METRICS_PORT, PEER_PORT, QUOTA, QUOTA_VARIABLE, VOLUME_FOLDER, labels,
};
use crate::names::{HAS_DATA, LAUNCHER, Labels};
use crate::resources::parts::{add_launcher, data_volume, same_host};
use crate::resources::{Builders, Shared};

fn command(spec: &Spec, record: &Record, view: &View, member: &Member) -> Vec<String> {
    let config = &spec.config;
    let name = &member.name;
    // A member that has data ignores `--initial-cluster`. A new member starts only if it lists exactly the cluster's
    // members.
    let peers = record.members.iter().filter(|peer| !view.has_dropped(&peer.name));
    let mut peers: Vec<_> =
        peers.map(|peer| format!("{}={}", peer.name, spec.peer_url(&peer.name))).collect();
    // etcd matches the members by their URLs. The names that a move's source gives its own need not be unique.
    for old in view.detail.source.iter().flat_map(|source| source.members.values()) {
        peers.extend(old.peer_urls.iter().map(|url| format!("{}={url}", old.id)));
    }
    let state = if record.cluster_id.is_none() { "new" } else { "existing" };
    // Go listens on IPv6 too when it is given 0.0.0.0.
    let mut command = vec![
        PROGRAM.to_owned(),
        format!("--data-dir={VOLUME_FOLDER}/{DATA}"),
        format!("--name={name}"),
        format!("--initial-advertise-peer-urls={}", spec.peer_url(name)),
        format!("--listen-peer-urls={}://0.0.0.0:{PEER_PORT}", scheme(config.peer_secret.as_ref())),
        format!("--advertise-client-urls={}", spec.client_url(name)),
        format!(
            "--listen-client-urls={}://0.0.0.0:{CLIENT_PORT}",
            scheme(config.server_secret.as_ref())
        ),
        format!("--listen-metrics-urls=http://0.0.0.0:{METRICS_PORT}"),
        format!("--initial-cluster={}", peers.join(",")),
        format!("--initial-cluster-state={state}"),
        // The members' random names already make the cluster's ID unique. The resource's UID would change in a
        // restore.
        format!("--initial-cluster-token={}", spec.key.name),
        "--pre-vote".into(),
    ];
    for (side, _) in spec.tls_secrets() {
        let (flag, file) =
            (if side == "peer" { "--peer-" } else { "--" }, format!("{}/{side}", tls_folder(side)));
        command.extend([
            format!("{flag}client-cert-auth=true"),
            format!("{flag}trusted-ca-file={file}-ca.crt"),
            format!("{flag}cert-file={file}.crt"),
            format!("{flag}key-file={file}.key"),
        ]);
    }
    command.extend(config.auth.as_ref().map(logins::token_flag));
    if member.phase == Phase::Recovering {
        command.push("--force-new-cluster".into());
    }
    command
}

fn tls_folder(side: &str) -> String {
    format!("/etc/etcdtls/member/{side}-tls")
}

fn volumes(spec: &Spec, member: &Member) -> (Vec<Volume>, Vec<VolumeMount>) {
    let claim = spec.claim_of(member).map(|_| member.name.clone());
    let mut volumes = vec![data_volume(DATA_VOLUME, claim)];
    let mut mounts = vec![mount(DATA_VOLUME, VOLUME_FOLDER)];
    for (side, secret) in spec.tls_secrets() {
        let name = format!("member-{side}-tls");
        volumes.push(secret_volume(&name, secret, &[]));
        mounts.push(mount(&name, &tls_folder(side)));
    }
    if let Some((volume, mount)) = spec.config.auth.as_ref().map(logins::token_key) {
        volumes.push(volume);
        mounts.push(mount);
    }
    (volumes, mounts)
}

fn environment(spec: &Spec, member: &Member) -> Vec<EnvVar> {
    const SNAPSHOT_COUNT: &str = "ETCD_SNAPSHOT_COUNT";
    const TRACEBACK: &str = "GOTRACEBACK";
    let config = &spec.config;
    let mut variables = [&config.pod.etcd_env[..], &config.compaction].concat();
    // The quota is no part of the Pod's revision, so that growing a volume does not restart its member at once.
    if let Quota::OfVolume(bytes) = config.quota {
        variables.push(variable(QUOTA_VARIABLE, bytes.to_string()));
    }
    // Go's stack trace is switched off. The operator sees only the last 2 KiB of a crashed member's output, and the
    // trace would push the cause out of those. etcd logs a trace of its own anyway.
    if !variables.iter().any(|variable| variable.name == TRACEBACK) {
        variables.push(variable(TRACEBACK, "none"));
    }
    if member.priming {
        variables.retain(|variable| variable.name != SNAPSHOT_COUNT);
        variables.push(variable(SNAPSHOT_COUNT, "1"));
    }
    variables.extend([
        annotation_variable(HAS_DATA_VARIABLE, HAS_DATA),
        annotation_variable(LEAST_INDEX_VARIABLE, LEAST_INDEX),
        annotation_variable(CLUSTER_VARIABLE, CLUSTER_ID),
    ]);
    variables
}

/// The Pod's annotations that tell `etcd-start`, which runs before etcd, what the member's volume must hold.
fn start_check_annotations(record: &Record, member: &Member) -> [(String, String); 3] {
    let has_data = member.mark.is_some() || !member.phase.is_new();
    let index = member.mark.as_ref().and_then(|mark| mark.position.index);
    [
        (HAS_DATA.into(), has_data.to_string()),
        (LEAST_INDEX.into(), index.unwrap_or_default().to_string()),
        (CLUSTER_ID.into(), record.cluster_id.clone().unwrap_or_else(|| "0".into())),
    ]
}

/// A probe that passes once the member has a quorum and the same data as another member.
///
/// It fails for as long as there is no quorum, so its threshold is too high ever to restart the server.
fn startup_probe(spec: &Spec, member: &Member) -> Probe {
    let url = format!("--url={}", spec.client_url(&member.name));
    let mut command = vec![LAUNCHER.into(), "etcd-agree".into(), url];
    if spec.config.server_secret.is_some() {
        command.push(format!("--credentials={}", tls_folder("server")));
    }
    command.extend(spec.config.auth.as_ref().map(logins::token_key_option));
    let exec = Some(ExecAction { command: Some(command) });
    Probe { exec, timeout_seconds: Some(120), ..build::probe(2, i32::MAX) }
}

fn affinity(spec: &Spec) -> Option<Affinity> {
    let mut affinity = spec.config.pod.affinity.clone();
    if spec.config.pod.anti_affinity {
        let rules = affinity.get_or_insert_default().pod_anti_affinity.get_or_insert_default();
        let required = &mut rules.required_during_scheduling_ignored_during_execution;
        required.get_or_insert_default().push(same_host(labels(&spec.key)));
    }
    affinity
}

impl Builders for Etcd {
    fn pod(spec: &Spec, record: &Record, view: &View, member: &Member) -> Pod {
        let policy = &spec.config.pod;
        let (volumes, mounts) = volumes(spec, member);

        // A member that has used up its quota must stay ready, or no client could reach it to make room.
        let health = build::http_get("/health?exclude=NOSPACE", METRICS_PORT, false);
        let ports = [("client", CLIENT_PORT), ("server", PEER_PORT), ("metrics", METRICS_PORT)];

        let container = Container {
            command: Some(command(spec, record, view, member)),
            env: Some(environment(spec, member)),
            ports: Some(ports.map(|(name, port)| container_port(name, port)).into()),
            volume_mounts: Some(mounts),
            startup_probe: Some(startup_probe(spec, member)),
            // The liveness probe does not ask /health, which fails without a quorum. A restart would not bring the
            // quorum back.
            liveness_probe: Some(tcp_probe(METRICS_PORT, 10, 6)),
            readiness_probe: Some(Probe { http_get: health, ..build::probe(3, 3) }),
            // The operator reads why etcd ended from the termination message.
            termination_message_policy: Some("FallbackToLogsOnError".into()),
            ..container(policy, &member.image)
        };

        let mut pod_labels = policy.labels.clone();
        pod_labels.extend(labels(&spec.key));
        pod_labels.insert("etcd_node".into(), member.name.clone());
        let mut annotations = policy.annotations.clone();
        annotations.insert("etcd.version".into(), member.version.clone());
        annotations.extend(start_check_annotations(record, member));
        let mut pod = PodSpec {
            hostname: Some(member.name.clone()),
            subdomain: Some(spec.key.name.clone()),
            affinity: affinity(spec),
            topology_spread_constraints: Some(pods::spread(&labels(&spec.key))),
            volumes: Some(volumes),
            ..pod_spec(policy, vec![container])
        };
        backups::add_restore(spec, record, member, &mut pod);
        add_launcher(&mut pod, &spec.config.own_image, vec!["etcd-start".into()]);
        Pod { metadata: build::unnamed(pod_labels, annotations), spec: Some(pod), status: None }
    }

    fn revision(spec: &Spec, member: &Member) -> String {
        let config = &spec.config;
        let pod = PodPolicy {
            labels: Labels::new(),
            annotations: Labels::new(),
            persistent_volume_claim_spec: None,
            ephemeral: None,
            busybox_image: None,
            dns_timeout_in_second: None,
            ..config.pod.clone()
        };
        text::revision(&json!({
        "image": member.image, "pod": pod, "startCheck": true,
        "peerSecret": config.peer_secret, "serverSecret": config.server_secret,
        "tokens": config.auth.as_ref().map(|auth| (&auth.token_key, logins::token_flag(auth))),
        "compaction": Some(&config.compaction).filter(|variables| !variables.is_empty()),
        "priming": member.priming.then_some(true),
        "restoresInPlace": (member.seed && config.restore.is_none()).then_some(true),
        "restore": config.restore.as_ref().filter(|_| member.seed),
        }))
    }

    fn start_annotations(spec: &Spec) -> Labels {
        match spec.config.quota {
            Quota::OfVolume(bytes) | Quota::Given(Some(bytes)) => {
                [(QUOTA.into(), bytes.to_string())].into()
            }
            Quota::Given(None) => Labels::new(),
        }
    }

    fn image_probe(spec: &Spec) -> Pod {
        let policy = &spec.config.pod;
        let command = Some(vec![PROGRAM.into(), "--version".into()]);
        let container = Container { command, ..container(policy, &spec.image.image) };
        let pod = PodSpec {
            restart_policy: Some("Never".into()),
            ..helper_pod_spec(policy, vec![container])
        };
        Pod { spec: Some(pod), ..Pod::default() }
    }

    fn shared(inputs: &Inputs<'_, Self>) -> Shared {
        let Inputs { spec, record, view, uid, .. } = *inputs;
        Shared {
            backups: backups::recipe(spec, record, uid),
            restore_job: in_place::job(inputs),
            policy: services::policy(spec, record, view),
            ..services::shared(spec, record)
        }
    }
}
