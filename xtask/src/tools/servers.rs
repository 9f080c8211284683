//! Builds images of real servers under the official names, with the official entrypoints, paths and accounts.
//! Manifests written for the official images then run unchanged where no registry can be reached.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::cache::Entry;
use super::conda::Environment;
use super::debian::Packages;
use super::layers::{Debian, add_account};
use crate::oci::{Image, Layer};

const VAULT_1_19: Environment =
    Environment { name: "vault", packages: &["vault=1.19.0"], exposed: &[] };
const VAULT_1: Environment =
    Environment { name: "vault", packages: &["vault=1.21.4"], exposed: &[] };
const VAULT_2: Environment =
    Environment { name: "vault", packages: &["vault=2.0.1"], exposed: &[] };
const REDIS_6: Environment =
    Environment { name: "redis", packages: &["redis-server=6.2.6"], exposed: &[] };
const REDIS_7_2: Environment =
    Environment { name: "redis", packages: &["redis-server=7.2.11"], exposed: &[] };
const REDIS_7: Environment =
    Environment { name: "redis", packages: &["redis-server=7.4.7"], exposed: &[] };
const REDIS_8: Environment =
    Environment { name: "redis", packages: &["redis-server=8.8.0"], exposed: &[] };
const VALKEY: Environment =
    Environment { name: "valkey", packages: &["valkey-server=9.1.0"], exposed: &[] };
const ETCD: Environment = Environment { name: "etcd", packages: &["etcd=3.4.16"], exposed: &[] };

const SEAWEEDFS: Environment =
    Environment { name: "seaweedfs", packages: &["seaweedfs=4.18"], exposed: &[] };

const PROMETHEUS: Environment =
    Environment { name: "prometheus", packages: &["prometheus=2.34.0"], exposed: &[] };

pub const ENVIRONMENTS: [&Environment; 11] = [
    &PROMETHEUS,
    &SEAWEEDFS,
    &VAULT_1_19,
    &VAULT_1,
    &VAULT_2,
    &REDIS_6,
    &REDIS_7_2,
    &REDIS_7,
    &REDIS_8,
    &VALKEY,
    &ETCD,
];

pub const DEBIAN: Packages = Packages {
    name: "image-system",
    packages: &[
        "busybox-static",
        "curl",
        "dumb-init",
        "etcd-client",
        "etcd-server",
        "gosu",
        "jq",
        "nftables",
        "openssl",
        "prometheus-redis-exporter",
        "redis-tools",
        "socat",
    ],
};

const ENTRYPOINT: &str = "/usr/local/bin/docker-entrypoint.sh";

const VAULT_ENTRYPOINT: &str = r#"#!/usr/bin/dumb-init /bin/sh
set -e
[ -z "$VAULT_LOCAL_CONFIG" ] || printf '%s\n' "$VAULT_LOCAL_CONFIG" >/vault/config/local.json
[ "$1" != vault ] || shift
case "$1" in
  server)
    shift
    set -- server -config=/vault/config "-dev-root-token-id=$VAULT_DEV_ROOT_TOKEN_ID" \
      "-dev-listen-address=${VAULT_DEV_LISTEN_ADDRESS:-0.0.0.0:8200}" "$@" ;;
  -* | version) ;;
  *) ! command -v "$1" >/dev/null || exec "$@" ;;
esac
[ "$(id -u)" = 0 ] || exec vault "$@"
[ -n "$SKIP_CHOWN" ] || chown -R vault:vault /vault/config /vault/file /vault/logs || true
exec gosu vault vault "$@"
"#;

/// The entrypoint of Redis and Valkey. `FLAVOR` is replaced by `redis` or `valkey`.
const REDIS_ENTRYPOINT: &str = r#"#!/bin/sh
set -e
case "$1" in -* | *.conf) set -- FLAVOR-server "$@" ;; esac
[ "$1:$(id -u)" = FLAVOR-server:0 ] || exec "$@"
chown -R FLAVOR .
exec gosu FLAVOR "$@"
"#;

/// The archives of all server images and of the toolbox, built unless they are cached. Needs no root.
pub fn server_images() -> Result<Vec<PathBuf>> {
    let debian = Debian { root: DEBIAN.ensure()? };
    let images = [
        vault(&debian, &VAULT_1_19, "1.19.0")?,
        vault(&debian, &VAULT_1, "1.21.4")?,
        vault(&debian, &VAULT_2, "2.0.1")?,
        redis(&debian, &REDIS_6, "docker.io/library/redis", &["6.2.6", "6", "6-alpine"], 1000)?,
        redis(&debian, &REDIS_7_2, "docker.io/library/redis", &["7.2.11", "7.2"], 999)?,
        redis(&debian, &REDIS_7, "docker.io/library/redis", &["7.4.7", "7"], 999)?,
        redis(&debian, &REDIS_8, "docker.io/library/redis", &["8.8.0", "8"], 999)?,
        redis(&debian, &VALKEY, "docker.io/valkey/valkey", &["9.1.0", "9"], 999)?,
        redis_exporter(&debian)?,
        etcd(&debian, ETCD.ensure()?.join("bin"), "v3.4.16"),
        etcd(&debian, debian.root.join("usr/bin"), "v3.4.23"),
        seaweedfs(&debian)?,
        prometheus(&debian)?,
        toolbox(&debian)?,
    ];
    images.iter().map(cached_archive).collect()
}

/// The archive of an image of the etcd, etcdctl and etcdutl in the folder that `DECKHAND_ETCD_PROGRAMS` names, if that is
/// set. Neither conda-forge nor Debian has an etcd after 3.4.
pub fn given_etcd_image() -> Result<Option<PathBuf>> {
    const VARIABLE: &str = "DECKHAND_ETCD_PROGRAMS";
    let Some(folder) = std::env::var_os(VARIABLE).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let folder = std::path::absolute(folder)?;
    let printed = super::output(Command::new(folder.join("etcd")).arg("--version"));
    let printed = printed.with_context(|| format!("{VARIABLE} must name a folder with etcd"))?;
    let version = printed.lines().find_map(|line| line.strip_prefix("etcd Version: "));
    let tag = format!("v{}", version.context("etcd does not print its version")?);
    let mut tools = Layer::default();
    tools.file("/usr/local/bin/etcdutl", 0o755, &folder.join("etcdutl"));
    let mut image = etcd(&Debian { root: DEBIAN.ensure()? }, folder, &tag);
    image.layers.push(tools);
    cached_archive(&image).map(Some)
}

fn cached_archive(image: &Image) -> Result<PathBuf> {
    let name = image.names.first().context("an image has no name")?;
    let short_name = name.rsplit('/').next().unwrap_or(name).replace(':', "-");
    let file = format!("{short_name}.tar");
    // The image is a complete cache key: it refers to its files by paths in other cache entries, which change
    // with their content.
    let entry = Entry::new(&format!("image-{short_name}"), image)?;
    Ok(entry
        .ensure(&format!("Building the image {name}"), |folder, _| {
            image.write(&folder.join(&file))
        })?
        .join(&file))
}

/// An image with the usual `PATH`. The first tag must be the real version, and becomes its version label.
fn image(repository: &str, tags: &[&str], layers: Vec<Layer>) -> Image {
    let version =
        tags.first().map(|tag| ("org.opencontainers.image.version".to_owned(), (*tag).to_owned()));
    Image {
        names: tags.iter().map(|tag| format!("{repository}:{tag}")).collect(),
        env: vec!["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin".into()],
        labels: BTreeMap::from_iter(version),
        layers,
        ..Image::default()
    }
}

fn vault(debian: &Debian, environment: &Environment, version: &str) -> Result<Image> {
    let account = (100, 1000);
    let mut layer = Layer::default();
    layer.file("/bin/vault", 0o755, &environment.ensure()?.join("bin/vault"));
    debian.add_program(&mut layer, "/usr/bin/dumb-init", &debian.root.join("usr/bin/dumb-init"))?;
    layer.file("/usr/sbin/gosu", 0o755, &debian.root.join("usr/sbin/gosu"));
    layer.bytes(ENTRYPOINT, 0o755, VAULT_ENTRYPOINT);
    add_account(&mut layer, "vault", account);
    for folder in ["/vault", "/vault/config", "/vault/file", "/vault/logs"] {
        layer.dir(folder, 0o755, account);
    }
    Ok(Image {
        entrypoint: vec!["docker-entrypoint.sh".into()],
        cmd: vec!["server".into(), "-dev".into()],
        ..image(
            "docker.io/hashicorp/vault",
            &[version],
            vec![debian.base(), debian.shell()?, layer],
        )
    })
}

/// Redis or Valkey. The group is 1000 in the images based on Alpine and 999 in those based on Debian.
fn redis(
    debian: &Debian,
    environment: &Environment,
    repository: &str,
    tags: &[&str],
    gid: u64,
) -> Result<Image> {
    let (flavor, programs) = (environment.name, environment.ensure()?.join("bin"));
    let mut layer = Layer::default();
    for program in ["server", "cli", "benchmark"].map(|program| format!("{flavor}-{program}")) {
        debian.add_program(
            &mut layer,
            &format!("/usr/local/bin/{program}"),
            &programs.join(&program),
        )?;
    }
    for alias in ["check-aof", "check-rdb", "sentinel"] {
        layer.symlink(&format!("/usr/local/bin/{flavor}-{alias}"), &format!("{flavor}-server"));
    }
    if flavor == "valkey" {
        for alias in ["benchmark", "check-aof", "check-rdb", "cli", "sentinel", "server"] {
            layer.symlink(&format!("/usr/local/bin/redis-{alias}"), &format!("valkey-{alias}"));
        }
    }
    layer.file("/usr/sbin/gosu", 0o755, &debian.root.join("usr/sbin/gosu"));
    layer.bytes(ENTRYPOINT, 0o755, REDIS_ENTRYPOINT.replace("FLAVOR", flavor));
    add_account(&mut layer, flavor, (999, gid));
    layer.dir("/data", 0o755, (999, gid));
    Ok(Image {
        entrypoint: vec!["docker-entrypoint.sh".into()],
        cmd: vec![format!("{flavor}-server")],
        working_dir: Some("/data".into()),
        ..image(repository, tags, vec![debian.base(), debian.shell()?, layer])
    })
}

/// The Redis exporter. The Go operator's sample names v1.11.1, which no package has, so that tag is an alias
/// of v1.45.0.
fn redis_exporter(debian: &Debian) -> Result<Image> {
    let mut layer = Layer::default();
    debian.add_program(
        &mut layer,
        "/redis_exporter",
        &debian.root.join("usr/bin/prometheus-redis-exporter"),
    )?;
    Ok(Image {
        entrypoint: vec!["/redis_exporter".into()],
        user: Some("59000:59000".into()),
        ..image(
            "docker.io/oliver006/redis_exporter",
            &["v1.45.0", "v1.11.1"],
            vec![debian.base(), layer],
        )
    })
}

/// An etcd image. It has no shell, like the official images from 3.4.23 on.
fn etcd(debian: &Debian, programs: PathBuf, tag: &str) -> Image {
    let mut layer = Layer::default();
    for program in ["etcd", "etcdctl"] {
        layer.file(&format!("/usr/local/bin/{program}"), 0o755, &programs.join(program));
    }
    for folder in ["/var/etcd", "/var/lib/etcd"] {
        layer.dir(folder, 0o755, (0, 0));
    }
    Image {
        cmd: vec!["/usr/local/bin/etcd".into()],
        ..image("quay.io/coreos/etcd", &[tag], vec![debian.base(), layer])
    }
}

/// An S3 server for the backup tests.
fn seaweedfs(debian: &Debian) -> Result<Image> {
    let mut layer = Layer::default();
    layer.file("/usr/bin/weed", 0o755, &SEAWEEDFS.ensure()?.join("bin/weed"));
    Ok(image("localhost/deckhand/seaweedfs", &["4.18"], vec![debian.base(), layer]))
}

/// A Prometheus server, for the test of the charts' alerts and dashboards.
fn prometheus(debian: &Debian) -> Result<Image> {
    let mut layer = Layer::default();
    layer.file("/usr/bin/prometheus", 0o755, &PROMETHEUS.ensure()?.join("bin/prometheus"));
    Ok(image("localhost/deckhand/prometheus", &["2.34.0"], vec![debian.base(), layer]))
}

/// A workload for tests, which runs as any user and by default sleeps until it is told to stop.
fn toolbox(debian: &Debian) -> Result<Image> {
    let mut layer = Layer::default();
    for program in ["curl", "dumb-init", "etcdctl", "jq", "openssl", "redis-benchmark", "redis-cli"]
    {
        let source = debian.root.join("usr/bin").join(program);
        debian.add_program(&mut layer, &format!("/usr/bin/{program}"), &source)?;
    }
    debian.add_program(&mut layer, "/usr/bin/socat", &debian.root.join("usr/bin/socat"))?;
    debian.add_program(&mut layer, "/usr/sbin/nft", &debian.root.join("usr/sbin/nft"))?;
    layer.file("/usr/lib/ssl/openssl.cnf", 0o644, &debian.root.join("etc/ssl/openssl.cnf"));
    layer.dir("/etc/ssl/certs", 0o755, (0, 0));
    Ok(Image {
        cmd: ["dumb-init", "sleep", "infinity"].map(String::from).into(),
        user: Some("65532:65532".into()),
        ..image("localhost/deckhand/toolbox", &["1"], vec![debian.base(), debian.shell()?, layer])
    })
}
