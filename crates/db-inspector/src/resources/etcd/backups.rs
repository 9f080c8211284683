//! Builds the Job that takes an etcd snapshot, and the init containers that create a cluster from one.

use k8s_openapi::api::core::v1::{Container, PodSpec};
use operator_core::backup::{self, Candidates, Recipe, Restore, Series};
use operator_core::build::{mount, secret_volume};
use operator_core::text;
use semver::Version;

use super::base::{container, helper_pod_spec};
use super::logins;
use crate::model::etcd::{Spec, scheme};
use crate::model::{Member, Record};
use crate::names::Labels;
use crate::names::etcd::{CLIENT_PORT, DATA_VOLUME, RESTORE_FOLDER, VOLUME_FOLDER, client_service};
use crate::resources::parts::helper;

pub const EXTENSION: &str = "db";
/// Deletions and expiring leases still raise the revision while writes are stopped, but by less than this.
const REVISION_MARGIN: u64 = 1_000_000;
const CREDENTIALS: (&str, &str) = ("operator-tls", "/etc/etcdtls/operator");

pub fn recipe(spec: &Spec, record: &Record, uid: &str) -> Option<Recipe> {
    let scheme = scheme(spec.config.server_secret.as_ref());
    let url = format!(
        "{scheme}://{}.{}.svc:{CLIENT_PORT}",
        client_service(&spec.key),
        spec.key.namespace
    );
    recipe_from(&url, spec, record, uid)
}

/// The backups of the member or Service at `url`.
pub fn recipe_from(url: &str, spec: &Spec, record: &Record, uid: &str) -> Option<Recipe> {
    let Spec { key, config, .. } = spec;
    let backup = config.backup.clone()?;
    let mut args = vec![
        "etcd-snapshot".into(),
        format!("--url={url}"),
        format!("--cluster-id={}", record.cluster_id.as_deref().unwrap_or_default()),
    ];
    let (mut volumes, mut mounts) = (Vec::new(), Vec::new());
    if let Some(name) = &config.operator_secret {
        volumes.push(secret_volume(CREDENTIALS.0, name, &[]));
        mounts.push(mount(CREDENTIALS.0, CREDENTIALS.1));
        args.push(format!("--credentials={}", CREDENTIALS.1));
    }
    if let Some(auth) = &config.auth {
        let (key_volume, key_mount) = logins::token_key(auth);
        let key = (key_volume, key_mount, logins::token_key_option(auth));
        for (volume, mount, option) in [key].into_iter().chain(logins::root_password(auth)) {
            volumes.push(volume);
            mounts.push(mount);
            args.push(option);
        }
    }

    // Each recovery from a lost quorum starts a new series of snapshots. The older ones may hold writes that it lost,
    // and must not be pruned.
    let generation = &text::checksum(&(&record.cluster_id, record.epoch))[..6];
    Some(Recipe {
        name: format!("{}-backup", key.name),
        backup,
        series: Series::new(&key.name, uid, generation, EXTENSION),
        pod: PodSpec {
            init_containers: Some(vec![helper(&config.own_image, "snapshot", args, mounts)]),
            volumes: Some(volumes),
            ..helper_pod_spec(&config.pod, Vec::new())
        },
        labels: Labels::new(),
        // During a restore in place, retention could remove the file that is about to be loaded.
        suspended: record.cluster_id.is_none() || record.restoring().is_some(),
    })
}

/// Adds the init containers that restore a snapshot into the first member's volume.
///
/// Init containers run again when a node reboots, so these never replace a data directory that exists. The member
/// gets a new Pod without them as soon as the cluster has grown.
pub fn add_restore(spec: &Spec, record: &Record, member: &Member, pod: &mut PodSpec) {
    let config = &spec.config;
    let in_place = record.restoring().zip(config.backup.as_ref());
    let (restore, revision) = match (in_place, &config.restore) {
        _ if !member.seed => return,
        (Some((restore, backup)), _) => (
            Restore { file: restore.source().into(), target: backup.target.clone() },
            restore.revision,
        ),
        (None, Some(restore)) => (restore.pinned(record.chosen_backup.as_ref()), None),
        (None, None) => return,
    };
    pod.init_containers = Some(unpacking(spec, member, revision).into());
    backup::add_fetch(pod, &config.own_image, &restore, &Candidates::any(EXTENSION));
}

/// Whether this release of etcd can raise the revision of a snapshot as it unpacks it.
fn can_raise_revision(version: &Version) -> bool {
    *version >= Version::new(3, 5, 10) || version.minor == 4 && version.patch >= 27
}

/// The containers that check a fetched snapshot, unpack it, and make it the member's data.
///
/// `revision` is how far the data had come that the snapshot replaces. Clients may remember that, and would miss the
/// changes at any lower revision.
pub fn unpacking(spec: &Spec, member: &Member, revision: Option<u64>) -> [Container; 3] {
    let config = &spec.config;
    let data = vec![mount(DATA_VOLUME, VOLUME_FOLDER)];
    let own = |name: &str| Container {
        resources: config.pod.resources.clone(),
        ..helper(&config.own_image, name, vec![format!("etcd-{name}")], data.clone())
    };
    let program = if member.version.starts_with("3.4.") { "etcdctl" } else { "etcdutl" };
    let (name, url) = (&member.name, spec.peer_url(&member.name));
    let mut command = vec![
        format!("/usr/local/bin/{program}"),
        "snapshot".into(),
        "restore".into(),
        backup::FILE.into(),
        format!("--data-dir={VOLUME_FOLDER}/{RESTORE_FOLDER}"),
        format!("--name={name}"),
        format!("--initial-cluster={name}={url}"),
        format!("--initial-advertise-peer-urls={url}"),
        format!("--initial-cluster-token={}", spec.key.name),
    ];
    if let Some(revision) = revision
        .filter(|_| member.version.parse().is_ok_and(|version| can_raise_revision(&version)))
    {
        command.extend([
            format!("--bump-revision={}", revision + REVISION_MARGIN),
            "--mark-compacted".into(),
        ]);
    }
    let unpack = Container {
        name: "restore".into(),
        command: Some(command),
        volume_mounts: Some(data.clone()),
        ..container(&config.pod, &member.image)
    };
    [own("check"), unpack, own("install")]
}
