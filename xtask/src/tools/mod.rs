//! The pinned programs and server images that the cluster and the tests use.
//!
//! They come from conda-forge and Debian into a cache folder, and nothing is installed. They are fetched in
//! groups, so that someone who uses their own cluster does not download ours.

pub mod arango_driver;
pub mod cache;
mod conda;
mod debian;
mod layers;
mod servers;
pub mod workers;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use self::conda::Environment;
use self::debian::Packages;
pub use self::servers::{given_etcd_image, server_images};

const CLIENT: Environment = Environment {
    name: "client",
    packages: &[
        "kubernetes-client=1.34.3",
        "kubernetes-helm=4.2.0",
        "cargo-nextest=0.9.132",
        "openssl=3.6.5",
        "curl=8.23.0",
        "ca-certificates=2026.10.18",
    ],
    exposed: &["kubectl", "helm", "cargo-nextest", "openssl", "curl"],
};

pub const AGE: Environment = Environment { name: "age", packages: &["age=1.3.1"], exposed: &[] };
pub const SHELLCHECK: Environment =
    Environment { name: "shellcheck", packages: &["shellcheck=0.11.0"], exposed: &[] };
pub const PYTHON_CHECKERS: Environment =
    Environment { name: "python-checkers", packages: &["ruff=0.16.9", "mypy=2.3.0"], exposed: &[] };
pub const CARGO_DENY: Environment =
    Environment { name: "cargo-deny", packages: &["cargo-deny=0.19.0"], exposed: &[] };
pub const CRANE: Environment =
    Environment { name: "crane", packages: &["crane=0.21.6"], exposed: &[] };
pub const LUA_CHECKER: Environment = Environment {
    name: "lua-language-server",
    packages: &["lua-language-server=3.17.1"],
    exposed: &[],
};
#[cfg(test)]
pub const LUA: Environment = Environment { name: "lua", packages: &["lua=5.1.5"], exposed: &[] };

const KUBERNETES: Environment = Environment {
    name: "kubernetes",
    packages: &[
        "kubernetes-server=1.34.3",
        "kubernetes-node=1.34.3",
        "kubernetes-client=1.34.3",
        "etcd=3.4.16",
        "coredns=1.8.4",
    ],
    exposed: &[],
};

const NODE_SYSTEM: Packages = Packages {
    name: "node-system",
    packages: &[
        "catatonit",
        "conntrack",
        "containerd",
        "containernetworking-plugins",
        "iproute2",
        "iptables",
        "mount",
        "netbase",
        "runc",
    ],
};

/// The programs that talk to a cluster: kubectl, helm, cargo-nextest, openssl and curl.
#[derive(Clone, Debug)]
pub struct Client {
    programs: PathBuf,
}

impl Client {
    /// Fetches the programs unless they are cached. Needs neither root nor apt.
    pub fn ensure() -> Result<Self> {
        Ok(Self { programs: CLIENT.ensure()?.join(conda::EXPOSED) })
    }

    /// This process's `PATH`, with these programs first.
    pub fn path_variable(&self) -> OsString {
        let mut path = self.programs.clone().into_os_string();
        if let Some(inherited) = env::var_os("PATH") {
            path.push(":");
            path.push(inherited);
        }
        path
    }
}

/// What the cluster itself is made of.
#[derive(Debug)]
pub struct Cluster {
    /// A folder whose `bin` holds Kubernetes, etcd and CoreDNS.
    pub kubernetes: PathBuf,
    /// A small Debian root with the container runtime, the network tools and every library that they load.
    pub system: PathBuf,
}

impl Cluster {
    /// Fetches Kubernetes and the nodes' system unless they are cached.
    pub fn ensure() -> Result<Self> {
        Ok(Self { kubernetes: KUBERNETES.ensure()?, system: NODE_SYSTEM.ensure()? })
    }

    /// Whether nothing remains to be fetched for the cluster and its images.
    pub fn is_cached() -> bool {
        conda_is_cached() && debian_is_cached()
    }

    /// What has to be installed before the cluster's tools and images can be fetched.
    pub fn missing() -> Vec<String> {
        let mut missing = Vec::new();
        if !conda_is_cached() {
            missing.extend(conda::missing());
        }
        if !debian_is_cached() {
            missing.extend(debian::missing());
        }
        missing
    }
}

fn conda_is_cached() -> bool {
    [&CLIENT, &KUBERNETES].into_iter().chain(servers::ENVIRONMENTS).all(Environment::is_cached)
}

fn debian_is_cached() -> bool {
    NODE_SYSTEM.is_cached() && servers::DEBIAN.is_cached()
}

/// Helm, for work that needs no cluster.
pub fn helm() -> Result<Command> {
    Ok(Command::new(CLIENT.program("helm")?))
}

/// The path of `docker-registry` or `promtool`. They come from Debian, because conda-forge lacks them.
#[cfg(test)]
pub fn from_debian(program: &str) -> Result<PathBuf> {
    let packages = Packages { name: "checkers", packages: &["docker-registry", "prometheus"] };
    Ok(packages.ensure()?.join("usr/bin").join(program))
}

/// Mozilla's root certificates, as one PEM file.
pub fn ca_bundle() -> Result<PathBuf> {
    Ok(CLIENT.ensure()?.join("ssl/cacert.pem"))
}

/// Runs a program to its end and returns what it printed. A failure carries the program's own complaint.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output =
        command.stderr(Stdio::piped()).output().with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed ({}): {}", output.status, complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn is_installed(program: &str) -> bool {
    env::var_os("PATH")
        .is_some_and(|path| env::split_paths(&path).any(|folder| folder.join(program).is_file()))
}
