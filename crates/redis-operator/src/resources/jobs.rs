//! Builds the pod that takes a backup, and the Job that serves one to a new group.
//!
//! A group is one Redis master and its replicas.

use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{Container, PodSpec, Probe};
use operator_core::backup::{self, Backup, Candidates, Chosen, Recipe, Restore, Series};
use operator_core::pods::{self, OwnImage};
use operator_core::{build, text};

use super::pod;
use crate::model::access::REPLICATION_PASSWORD;
use crate::model::{ClientAuth, InPlace, Phase, Record, Spec, StoredConfig, TlsState, tls};
use crate::names;

/// The file extension of a backup.
pub const EXTENSION: &str = "rdb";

/// The recipe for scheduled and requested backups, which read from the Service `redis-NAME-replicas`.
pub fn backup(
    spec: &Spec,
    settings: &Backup,
    record: Option<&Record>,
    tls: Option<&TlsState>,
) -> Recipe {
    backup_from(&format!("{}-replicas", names::child(&spec.name)), spec, settings, record, tls)
}

/// How to back up a server that is behind this Service.
pub fn backup_from(
    service: &str,
    spec: &Spec,
    settings: &Backup,
    record: Option<&Record>,
    tls: Option<&TlsState>,
) -> Recipe {
    let name = names::child(&spec.name);
    let history = record.and_then(|record| record.replids.first()).cloned().unwrap_or_default();
    let port = tls::ports(tls)[0];
    let mut command = ["sh", "/config/backup.sh", &history].map(String::from).to_vec();
    command.extend(["-h".into(), service.into(), "-p".into(), port.to_string()]);
    let mut files = Vec::new();
    if let Some(tls) = tls.filter(|_| port == names::TLS_PORT) {
        command.push("--tls".into());
        files.push(("--cacert", tls::TRUST));
        if tls.client_auth == ClientAuth::Required {
            files.extend([("--cert", tls::CHAIN), ("--key", tls::KEY)]);
        }
    }
    command
        .extend(files.iter().flat_map(|(flag, file)| [(*flag).into(), format!("/secret/{file}")]));

    // The pod mounts only those keys of the group's Secret that it needs.
    let keys: Vec<_> = files.iter().map(|(_, file)| (*file, *file)).collect();
    let mut volumes = pod::volumes(&name, &keys);
    volumes.truncate(if keys.is_empty() { 1 } else { 2 });
    let mounts = volumes.iter().zip(["/config", "/secret"]);
    let mounts = mounts.map(|(volume, path)| pod::read_only(&volume.name, path)).collect();
    let dump = Container {
        command: Some(command),
        env: Some(vec![pods::secret_variable("REDISCLI_AUTH", &name, REPLICATION_PASSWORD, false)]),
        volume_mounts: Some(mounts),
        ports: None,
        resources: None,
        ..pod::container(&spec.pod, &spec.pod.redis, "dump", port)
    };
    let generation = record.map_or(0, |record| record.generation).to_string();
    Recipe {
        name: format!("{name}-backup"),
        backup: settings.clone(),
        series: Series::new(&spec.name, &spec.uid, &generation, EXTENSION),
        pod: PodSpec {
            init_containers: Some(vec![dump]),
            volumes: Some(volumes),
            ..pod::base(&spec.pod)
        },
        // The pod does not inherit the resource's labels, since someone else's Service or disruption budget
        // may select by them.
        labels: Default::default(),
        suspended: record.is_none_or(|record| {
            record.phase == Phase::Promoting
                || record.restore.as_ref().is_some_and(InPlace::stops_writes)
        }),
    }
}

/// The Job that serves `spec.restore` to the group's first master. Its name does not change once `latest` has
/// been `chosen`, so the backup is fetched only once.
pub fn restore(
    spec: &Spec,
    settings: &Restore,
    chosen: Option<&Chosen>,
    config: &StoredConfig,
    image: &OwnImage,
) -> Job {
    let mut pod = source_pod(spec, config);
    let revision = text::revision(&(settings, &pod));
    backup::add_fetch(&mut pod, image, &settings.pinned(chosen), &Candidates::any(EXTENSION));
    source_job(spec, &format!("from-{revision:.5}"), pod)
}

/// A pod whose server loads a fetched backup and takes no writes, with the group's configuration and users.
pub fn source_pod(spec: &Spec, config: &StoredConfig) -> PodSpec {
    const OPTIONS: [&[&str]; 8] = [
        &["--replicaof", "no", "one"],
        &["--min-replicas-to-write", "1000"],
        &["--dir", backup::FOLDER],
        &["--dbfilename", "backup"],
        &["--save", ""],
        &["--appendonly", "no"],
        // The server must evict no key.
        &["--maxmemory", "0"],
        &["--repl-diskless-sync", "yes"],
    ];
    let name = names::child(&spec.name);
    let mut volumes = pod::volumes(&name, &[]);
    volumes.push(build::empty_dir("data"));
    volumes.extend(pod::mounted_volumes(&spec.pod));
    let server = pod::server(&spec.pod, config, &name, "data");
    let arguments = std::iter::once("/config/redis.conf".to_owned()).chain(config.arguments());
    // Redis 7 and 8 still dial the master that `--replicaof no one` has cleared, and with TLS that crashes them.
    let no_tls = spec.tls.iter().flat_map(|_| ["--tls-replication", "no"]);
    let options = OPTIONS.concat().into_iter().chain(no_tls);
    let server = Container {
        args: Some(arguments.chain(options.map(String::from)).collect()),
        readiness_probe: server
            .readiness_probe
            .map(|probe| Probe { period_seconds: Some(1), ..probe }),
        liveness_probe: None,
        lifecycle: None,
        ..server
    };
    PodSpec {
        containers: vec![server],
        volumes: Some(volumes),
        restart_policy: Some("OnFailure".into()),
        ..pod::base(&spec.pod)
    }
}

/// A Job that keeps a [`source_pod`] running until the Job is deleted.
pub fn source_job(spec: &Spec, suffix: &str, pod: PodSpec) -> Job {
    let name = names::child(&spec.name);
    let labels = backup::job_labels(names::OPERATOR, &spec.name, names::RESTORE);
    Job {
        spec: Some(JobSpec { backoff_limit: Some(i32::MAX), ..backup::job_spec(&labels, pod) }),
        metadata: build::metadata(format!("{name}-{suffix}"), labels),
        status: None,
    }
}
