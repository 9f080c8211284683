//! The Pods of an etcd cluster, and the names by which they are reached.

use k8s_openapi::api::core::v1::{
    Affinity, Container, ContainerPort, EmptyDirVolumeSource, EnvVar, ExecAction, HTTPGetAction,
    PersistentVolumeClaimVolumeSource, Pod, PodAffinityTerm, PodSpec, Probe, SecretVolumeSource,
    TCPSocketAction, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;
use operator_core::{Key, pods, text};
use serde_json::json;

use super::api::PodPolicy;
use super::start::{CLUSTER_VARIABLE, HAS_DATA_VARIABLE, LEAST_INDEX_VARIABLE};
use super::{CLIENT_PORT, METRICS_PORT, PEER_PORT, Spec, View, backups};
use crate::api::{HAS_DATA, Ledger, Member, Phase};
use crate::engine::Labels;
use crate::launcher;

/// On a Pod: a Raft index that its member's log has reached.
pub const LEAST_INDEX: &str = "db-inspector.deckhand/least-index";
/// On a Pod: the cluster that its member's log must belong to.
const CLUSTER_ID: &str = "db-inspector.deckhand/cluster-id";

pub const CONTAINER: &str = "etcd";
const PROGRAM: &str = "/usr/local/bin/etcd";
pub const DATA_VOLUME: &str = "etcd-data";
pub const VOLUME_FOLDER: &str = "/var/etcd";
/// The data directory, in that folder.
pub const DATA: &str = "data";
const USER: i64 = 65532;

/// The flags that the operator sets, and those that would undo them.
pub const RESERVED_FLAGS: [&str; 23] = [
    "advertise-client-urls",
    "cert-file",
    "client-cert-auth",
    "config-file",
    "data-dir",
    "enable-grpc-gateway",
    "force-new-cluster",
    "initial-advertise-peer-urls",
    "initial-cluster",
    "initial-cluster-state",
    "initial-cluster-token",
    "key-file",
    "listen-client-urls",
    "listen-metrics-urls",
    "listen-peer-urls",
    "name",
    "peer-cert-file",
    "peer-client-cert-auth",
    "peer-key-file",
    "peer-trusted-ca-file",
    "pre-vote",
    "trusted-ca-file",
    "wal-dir",
];

pub fn labels(key: &Key) -> Labels {
    [("app".into(), "etcd".into()), ("etcd_cluster".into(), key.name.clone())].into()
}

pub fn client_service(key: &Key) -> String {
    format!("{}-client", key.name)
}

pub fn host(spec: &Spec, member: &str) -> String {
    let domain = spec.config.pod.cluster_domain.as_deref().unwrap_or_default();
    format!("{member}.{}.{}.svc{domain}", spec.key.name, spec.key.namespace)
}

pub fn peer_url(spec: &Spec, member: &str) -> String {
    format!("{}://{}:{PEER_PORT}", scheme(spec.config.peer_secret.as_ref()), host(spec, member))
}

pub fn client_url(spec: &Spec, member: &str) -> String {
    format!("{}://{}:{CLIENT_PORT}", scheme(spec.config.server_secret.as_ref()), host(spec, member))
}

pub fn scheme(secret: Option<&String>) -> &'static str {
    if secret.is_some() { "https" } else { "http" }
}

/// Settings that are not set are left out, so that a new field restarts nothing.
pub fn revision(spec: &Spec, member: &Member) -> String {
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
    "priming": member.priming.then_some(true),
    "restore": config.restore.as_ref().filter(|_| member.seed),
    }))
}

fn command(spec: &Spec, ledger: &Ledger, view: &View, member: &Member) -> Vec<String> {
    let (config, name) = (&spec.config, &member.name);
    // A member that has data ignores this list. One that has none needs exactly the database's.
    let peers = ledger.members.iter().filter(|it| !view.has_dropped(&it.name));
    let peers: Vec<_> =
        peers.map(|it| format!("{}={}", it.name, peer_url(spec, &it.name))).collect();
    let state = if ledger.cluster_id.is_none() { "new" } else { "existing" };
    // Go listens on IPv6 too when it is given 0.0.0.0.
    let mut command = vec![
        PROGRAM.to_owned(),
        format!("--data-dir={VOLUME_FOLDER}/{DATA}"),
        format!("--name={name}"),
        format!("--initial-advertise-peer-urls={}", peer_url(spec, name)),
        format!("--listen-peer-urls={}://0.0.0.0:{PEER_PORT}", scheme(config.peer_secret.as_ref())),
        format!("--advertise-client-urls={}", client_url(spec, name)),
        format!(
            "--listen-client-urls={}://0.0.0.0:{CLIENT_PORT}",
            scheme(config.server_secret.as_ref())
        ),
        format!("--listen-metrics-urls=http://0.0.0.0:{METRICS_PORT}"),
        format!("--initial-cluster={}", peers.join(",")),
        format!("--initial-cluster-state={state}"),
        // The members' random names make the cluster's ID unique. A UID here would not survive a restore.
        format!("--initial-cluster-token={}", spec.key.name),
        "--pre-vote".into(),
    ];
    for (side, _) in tls_secrets(spec) {
        let (flag, file) =
            (if side == "peer" { "--peer-" } else { "--" }, format!("{}/{side}", tls_folder(side)));
        command.extend([
            format!("{flag}client-cert-auth=true"),
            format!("{flag}trusted-ca-file={file}-ca.crt"),
            format!("{flag}cert-file={file}.crt"),
            format!("{flag}key-file={file}.key"),
        ]);
    }
    if member.phase == Phase::Recovering {
        command.push("--force-new-cluster".into());
    }
    command
}

pub fn tls_secrets(spec: &Spec) -> impl Iterator<Item = (&'static str, &String)> {
    let sides = [("peer", &spec.config.peer_secret), ("server", &spec.config.server_secret)];
    sides.into_iter().filter_map(|(side, secret)| Some((side, secret.as_ref()?)))
}

fn tls_folder(side: &str) -> String {
    format!("/etc/etcdtls/member/{side}-tls")
}

fn volumes(spec: &Spec, member: &Member) -> (Vec<Volume>, Vec<VolumeMount>) {
    let persistent = spec.claim_of(member).is_some();
    let data = Volume {
        name: DATA_VOLUME.into(),
        persistent_volume_claim: persistent.then(|| PersistentVolumeClaimVolumeSource {
            claim_name: member.name.clone(),
            read_only: None,
        }),
        empty_dir: (!persistent).then(EmptyDirVolumeSource::default),
        ..Volume::default()
    };
    let secrets = tls_secrets(spec).map(|(side, secret)| {
        let secret =
            Some(SecretVolumeSource { secret_name: Some(secret.clone()), ..Default::default() });
        (
            Volume { name: format!("member-{side}-tls"), secret, ..Volume::default() },
            tls_folder(side),
        )
    });
    std::iter::once((data, VOLUME_FOLDER.to_owned()))
        .chain(secrets)
        .map(|(volume, mount_path)| {
            let name = volume.name.clone();
            (volume, VolumeMount { name, mount_path, ..VolumeMount::default() })
        })
        .unzip()
}

fn environment(policy: &PodPolicy, member: &Member) -> Vec<EnvVar> {
    const SNAPSHOT_COUNT: &str = "ETCD_SNAPSHOT_COUNT";
    const TRACEBACK: &str = "GOTRACEBACK";
    let mut variables = policy.etcd_env.clone();
    // The operator sees only the last 2 KiB of an ended member's output. Go's trace of a panic would push the
    // cause out of those, and etcd logs a trace of its own with it.
    if !variables.iter().any(|variable| variable.name == TRACEBACK) {
        let value = Some("none".into());
        variables.push(EnvVar { name: TRACEBACK.into(), value, value_from: None });
    }
    if member.priming {
        variables.retain(|variable| variable.name != SNAPSHOT_COUNT);
        variables.push(EnvVar {
            name: SNAPSHOT_COUNT.into(),
            value: Some("1".into()),
            value_from: None,
        });
    }
    // The kubelet reads these anew each time that it starts the container.
    let known = [
        (HAS_DATA_VARIABLE, HAS_DATA),
        (LEAST_INDEX_VARIABLE, LEAST_INDEX),
        (CLUSTER_VARIABLE, CLUSTER_ID),
    ];
    variables.extend(known.map(|(variable, annotation)| {
        pods::field_variable(variable, &format!("metadata.annotations['{annotation}']"))
    }));
    variables
}

/// What the start check holds the member's volume against.
fn known_of(ledger: &Ledger, member: &Member) -> [(String, String); 3] {
    let has_data =
        member.mark.is_some() || !matches!(member.phase, Phase::Pending | Phase::Joining);
    let index = member.mark.as_ref().and_then(|mark| mark.position.index);
    [
        (HAS_DATA.into(), has_data.to_string()),
        (LEAST_INDEX.into(), index.unwrap_or_default().to_string()),
        (CLUSTER_ID.into(), ledger.cluster_id.clone().unwrap_or_else(|| "0".into())),
    ]
}

/// It fails for as long as there is no quorum, so it must never run out and restart the server.
fn startup_probe(spec: &Spec, member: &Member) -> Probe {
    let url = format!("--url={}", client_url(spec, &member.name));
    let mut command = vec![launcher::PROGRAM.into(), "etcd-agree".into(), url];
    if spec.config.server_secret.is_some() {
        command.push(format!("--credentials={}", tls_folder("server")));
    }
    Probe {
        exec: Some(ExecAction { command: Some(command) }),
        period_seconds: Some(2),
        timeout_seconds: Some(120),
        failure_threshold: Some(i32::MAX),
        ..Probe::default()
    }
}

pub fn pod(spec: &Spec, ledger: &Ledger, view: &View, member: &Member) -> Pod {
    let policy = &spec.config.pod;
    let (volumes, mounts) = volumes(spec, member);
    // /health fails without a quorum, and a restart would not bring one back.
    let alive = |period, failures| Probe {
        tcp_socket: Some(TCPSocketAction {
            port: IntOrString::Int(METRICS_PORT.into()),
            host: None,
        }),
        period_seconds: Some(period),
        timeout_seconds: Some(5),
        failure_threshold: Some(failures),
        ..Probe::default()
    };
    // A full database must stay in the Service, or nobody could make room in it.
    let health = HTTPGetAction {
        path: Some("/health?exclude=NOSPACE".into()),
        port: IntOrString::Int(METRICS_PORT.into()),
        ..HTTPGetAction::default()
    };
    let ports = [("client", CLIENT_PORT), ("server", PEER_PORT), ("metrics", METRICS_PORT)];
    let ports = ports.map(|(name, port)| ContainerPort {
        name: Some(name.into()),
        container_port: port.into(),
        ..ContainerPort::default()
    });
    let container = Container {
        command: Some(command(spec, ledger, view, member)),
        env: Some(environment(policy, member)),
        ports: Some(ports.into()),
        volume_mounts: Some(mounts),
        startup_probe: Some(startup_probe(spec, member)),
        liveness_probe: Some(alive(10, 6)),
        readiness_probe: Some(Probe { http_get: Some(health), tcp_socket: None, ..alive(3, 3) }),
        // The operator reads from it why etcd ended.
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..container(policy, &member.image)
    };

    let mut pod_labels = policy.labels.clone();
    pod_labels.extend(labels(&spec.key));
    pod_labels.insert("etcd_node".into(), member.name.clone());
    let mut annotations = policy.annotations.clone();
    annotations.insert("etcd.version".into(), member.version.clone());
    annotations.extend(known_of(ledger, member));
    let mut pod = PodSpec {
        hostname: Some(member.name.clone()),
        subdomain: Some(spec.key.name.clone()),
        affinity: affinity(spec),
        topology_spread_constraints: Some(pods::spread(&labels(&spec.key))),
        volumes: Some(volumes),
        ..pod_spec(policy, vec![container])
    };
    backups::add_restore(spec, member, &mut pod);
    launcher::wrap(&mut pod, &spec.config.own_image, vec!["etcd-start".into()]);
    Pod {
        metadata: ObjectMeta {
            labels: Some(pod_labels),
            annotations: Some(annotations),
            ..ObjectMeta::default()
        },
        spec: Some(pod),
        status: None,
    }
}

pub fn image_probe(spec: &Spec) -> Pod {
    let policy = &spec.config.pod;
    let command = Some(vec![PROGRAM.into(), "--version".into()]);
    let container = Container { command, ..container(policy, &spec.image.image) };
    let node_affinity = policy.affinity.as_ref().and_then(|it| it.node_affinity.clone());
    Pod {
        metadata: ObjectMeta::default(),
        spec: Some(PodSpec {
            restart_policy: Some("Never".into()),
            affinity: Some(Affinity { node_affinity, ..Affinity::default() }),
            ..pod_spec(policy, vec![container])
        }),
        status: None,
    }
}

pub fn container(policy: &PodPolicy, image: &str) -> Container {
    Container {
        name: CONTAINER.into(),
        image: Some(image.into()),
        resources: policy.resources.clone(),
        security_context: Some(pods::restricted_container()),
        ..Container::default()
    }
}

pub fn pod_spec(policy: &PodPolicy, containers: Vec<Container>) -> PodSpec {
    let security =
        policy.security_context.clone().unwrap_or_else(|| pods::restricted_pod(USER, USER));
    PodSpec {
        containers,
        node_selector: Some(policy.node_selector.clone()),
        tolerations: Some(policy.tolerations.clone()),
        security_context: Some(security),
        automount_service_account_token: Some(false),
        // A Service named etcd would give variables that etcd reads as flags.
        enable_service_links: Some(false),
        ..PodSpec::default()
    }
}

fn affinity(spec: &Spec) -> Option<Affinity> {
    let mut affinity = spec.config.pod.affinity.clone();
    if spec.config.pod.anti_affinity {
        let rules = affinity.get_or_insert_default().pod_anti_affinity.get_or_insert_default();
        rules.required_during_scheduling_ignored_during_execution.get_or_insert_default().push(
            PodAffinityTerm {
                label_selector: Some(selector(labels(&spec.key))),
                topology_key: "kubernetes.io/hostname".into(),
                ..PodAffinityTerm::default()
            },
        );
    }
    affinity
}

pub fn selector(labels: Labels) -> LabelSelector {
    LabelSelector { match_labels: Some(labels), match_expressions: None }
}
