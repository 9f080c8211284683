//! The source of a live move, which is the running etcd that `spec.importFrom` names: where it is, and what was seen of it.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, Pod};

use super::protocol::{Listed, Status};
use crate::names::Labels;

/// A validated `spec.importFrom`.
pub struct ImportFrom {
    /// There is at least one.
    pub addresses: Vec<Address>,
    pub has_tls: bool,
    pub tls_secret: Option<String>,
    pub server_name: Option<String>,
    pub cutover: bool,
}

/// One of `spec.importFrom.endpoints`.
#[derive(Debug, PartialEq, Eq)]
pub struct Address {
    /// The name as it was written. It is never looked up, and only certificates are checked against it.
    pub host: String,
    /// A Service in the resource's namespace.
    pub service: String,
    /// The host name of a pod behind that Service, if the endpoint names one.
    pub pod: Option<String>,
    pub port: u16,
}

/// What one reconcile has seen of the source.
#[derive(Default)]
pub struct Source {
    /// The selectors of the source's Services, and the port on which their pods serve clients.
    pub selectors: Vec<Labels>,
    pub port: Option<u16>,
    /// Why the source cannot be asked as the spec says.
    pub problem: Option<String>,
    /// The pods that the selectors pick, or `None` if that is unknown.
    pub pods: Option<Vec<Pod>>,
    /// By pod name, the status of each server that belongs to the cluster and has a quorum, or what is wrong with it.
    pub answers: BTreeMap<String, Result<Status, String>>,
    /// Whether the source refuses a client that has not logged in.
    pub has_login: bool,
    /// The cluster's members that the operator did not make, by the name that each has in the view's quorum.
    pub members: BTreeMap<String, Listed>,
    /// The names and selectors of the namespace's Services. This and the next two are read only before the cut-over.
    pub services: BTreeMap<String, Labels>,
    /// An EtcdCluster that owns the source's pods, and is not paused.
    pub manager: Option<String>,
    /// The name of a Helm hook that removes the members which its chart does not list.
    pub hook: Option<String>,
    /// Whether the new members hold the same data as the source's, if that was compared.
    pub comparison: Option<Result<(), String>>,
}

impl Source {
    /// Whether the API server has just said that the source has no pod.
    pub fn is_gone(&self) -> bool {
        self.pods.as_ref().is_some_and(Vec::is_empty)
    }

    pub fn statuses(&self) -> impl Iterator<Item = &Status> {
        self.answers.values().flatten()
    }

    pub fn versions(&self) -> impl Iterator<Item = semver::Version> {
        self.statuses().filter_map(|status| status.version.parse().ok())
    }
}

pub fn selects(selector: &Labels, labels: &Labels) -> bool {
    !selector.is_empty() && selector.iter().all(|(key, value)| labels.get(key) == Some(value))
}

fn variable<'a>(container: &'a Container, name: &str) -> Option<&'a str> {
    container.env.iter().flatten().rfind(|variable| variable.name == name)?.value.as_deref()
}

/// The value of `command` with which Bitnami's chart starts etcd without the image's scripts. etcd would log a variable
/// that it does not know, so the password is taken out of them.
pub const PLAIN_COMMAND: &str = "{env,-u,ETCD_ROOT_PASSWORD,etcd}";

/// An etcd container of Bitnami's chart, whose image has scripts that change the cluster's members.
pub struct Bitnami<'a>(&'a Container);

impl<'a> Bitnami<'a> {
    pub fn among(containers: &'a [Container]) -> Option<Self> {
        containers
            .iter()
            .find(|container| variable(container, "ETCD_ON_K8S") == Some("yes"))
            .map(Self)
    }

    /// Whether the member removes itself when its pod stops, as it does by default up to version 10 of the chart.
    pub fn leaves_when_stopped(&self) -> bool {
        let hook =
            self.0.lifecycle.as_ref().and_then(|hooks| hooks.pre_stop.as_ref()?.exec.as_ref());
        hook.iter().flat_map(|exec| &exec.command).flatten().any(|word| word.contains("prestop.sh"))
    }

    /// Whether the container, once its member has been removed, erases its data and adds itself back as a voter. The
    /// image's entrypoint does that in a release of several members.
    pub fn rejoins(&self) -> bool {
        let mut words = self.0.command.iter().chain(&self.0.args).flatten();
        let runs_scripts =
            self.0.command.is_none() || words.any(|word| word.contains("/opt/bitnami/scripts/"));
        runs_scripts
            && variable(self.0, "ETCD_INITIAL_CLUSTER").is_some_and(|all| all.contains(','))
    }
}
