//! The pods that take a backup and that serve one.

use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{Container, KeyToPath, PodSpec, Probe};
use kube::ResourceExt;
use kube::api::ObjectMeta;
use operator_core::backup::{self, Backup, Recipe, Restore, Series};
use operator_core::pods::{self, OwnImage};
use operator_core::text;

use super::pod;
use crate::access::REPLICATION_PASSWORD;
use crate::api::{ClientAuth, Phase, Redis};
use crate::config::Stored;
use crate::controller::topology;
use crate::names;
use crate::tls::{self, Tls};

pub fn backup(redis: &Redis, settings: &Backup, tls: Option<&Tls>) -> Recipe {
    let (spec, name, record) = (&redis.spec, names::child(&redis.name_any()), topology(redis));
    let history = record.and_then(|record| record.replids.first()).cloned().unwrap_or_default();
    let port = tls::ports(tls)[0];
    let mut command = ["sh", "/config/backup.sh", &history].map(String::from).to_vec();
    command.extend(["-h".into(), format!("{name}-replicas"), "-p".into(), port.to_string()]);
    let mut files = Vec::new();
    if let Some(tls) = tls.filter(|_| port == names::TLS_PORT) {
        command.push("--tls".into());
        files.push(("--cacert", tls::TRUST));
        if tls.client_auth == ClientAuth::Required {
            files.extend([("--cert", tls::CHAIN), ("--key", tls::KEY)]);
        }
    }
    command.extend(files.iter().flat_map(|(it, file)| [(*it).into(), format!("/secret/{file}")]));

    // Of the Secret, it gets only what it needs.
    let mut volumes = pod::volumes(&name);
    volumes.truncate(if files.is_empty() { 1 } else { 2 });
    let item = |file: &str| KeyToPath { key: file.into(), path: file.into(), mode: None };
    for secret in volumes.iter_mut().filter_map(|volume| volume.secret.as_mut()) {
        secret.items = Some(files.iter().map(|(_, file)| item(file)).collect());
    }
    let mounts = volumes.iter().zip(["/config", "/secret"]);
    let dump = Container {
        command: Some(command),
        env: Some(vec![pods::secret_variable("REDISCLI_AUTH", &name, REPLICATION_PASSWORD, false)]),
        volume_mounts: Some(
            mounts.map(|(it, path)| pod::mount(it.name.clone(), path, true)).collect(),
        ),
        ports: None,
        resources: None,
        ..pod::container(spec, &spec.redis, "dump", port)
    };
    let generation = record.map_or(0, |record| record.generation).to_string();
    Recipe {
        name: format!("{name}-backup"),
        backup: settings.clone(),
        series: Series::new(
            &redis.name_any(),
            &redis.uid().unwrap_or_default(),
            &generation,
            "rdb",
        ),
        pod: PodSpec {
            init_containers: Some(vec![dump]),
            volumes: Some(volumes),
            ..pod::base(spec)
        },
        // The resource's own may be what another's Service or disruption budget selects.
        labels: Default::default(),
        suspended: record.is_none_or(|record| record.phase == Phase::Promoting),
    }
}

/// A master that holds the backup and takes no writes, with the group's configuration and users.
pub fn restore(redis: &Redis, settings: &Restore, config: &Stored, image: &OwnImage) -> Job {
    const OPTIONS: [&[&str]; 8] = [
        &["--replicaof", "no", "one"],
        &["--min-replicas-to-write", "1000"],
        &["--dir", backup::FOLDER],
        &["--dbfilename", "backup"],
        &["--save", ""],
        &["--appendonly", "no"],
        // It must evict nothing.
        &["--maxmemory", "0"],
        &["--repl-diskless-sync", "yes"],
    ];
    let (spec, name) = (&redis.spec, names::child(&redis.name_any()));
    let mut volumes = pod::volumes(&name);
    volumes.push(pod::scratch("data".into()));
    let server = pod::server(spec, config, &name, "data".into());
    let arguments = std::iter::once("/config/redis.conf".to_owned()).chain(config.arguments());
    let server = Container {
        args: Some(arguments.chain(OPTIONS.concat().into_iter().map(String::from)).collect()),
        readiness_probe: server.readiness_probe.map(|it| Probe { period_seconds: Some(1), ..it }),
        liveness_probe: None,
        lifecycle: None,
        ..server
    };
    let mut pod = PodSpec {
        containers: vec![server],
        volumes: Some(volumes),
        restart_policy: Some("OnFailure".into()),
        ..pod::base(spec)
    };
    let revision = text::revision(&(settings, &pod));
    backup::add_fetch(&mut pod, image, settings);
    let labels = backup::job_labels(names::OPERATOR, &redis.name_any(), names::RESTORE);
    Job {
        spec: Some(JobSpec { backoff_limit: Some(i32::MAX), ..backup::job_spec(&labels, pod) }),
        metadata: ObjectMeta {
            name: Some(format!("{name}-from-{revision:.5}")),
            labels: Some(labels),
            ..ObjectMeta::default()
        },
        status: None,
    }
}
