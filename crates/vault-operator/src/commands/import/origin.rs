//! Finds the installation that the `import` command moves to this operator, and reads how its server is configured.

use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Container, Service};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::api::DynamicObject;
use operator_core::import::{
    Objects, Program, Startup, UNKNOWN, Workload, is_headless, is_known, named, release,
};
use serde_json::{Value, json};

use super::bank_vaults::{self, KUBECTL_KIND, RESOURCE_LABEL};
use super::secrets::is_secret;
use super::settings::{self, Setting};
use crate::names::{CLIENT_PORT, OPERATOR};

pub const PROGRAM: Program =
    Program { names: &["vault", "bao"], folder: "/", entrypoint: |_, _| {} };
/// The words in a configuration that the charts' script replaces with the variables of those names.
const PLACEHOLDERS: [&str; 6] =
    ["HOST_IP", "POD_IP", "HOSTNAME", "API_ADDR", "TRANSIT_ADDR", "RAFT_ADDR"];
/// The labels that Vault gives its own pod, and that no pod template has.
pub const ROLE_LABELS: [&str; 2] = ["vault-active", "openbao-active"];

pub struct Origin<'a> {
    pub objects: &'a Objects,
    pub workload: Workload<'a>,
    /// The spec of bank-vaults' resource, if that is the origin.
    pub bank_vaults: Option<&'a Value>,
    /// The server's container.
    pub startup: Startup<'a>,
    pub settings: Vec<Setting>,
    /// The configuration files that could not be read.
    pub unread: Vec<String>,
    pub storage: Setting,
    /// The listener that clients use.
    pub listener: Setting,
}

/// A Service by which clients reach the old pods.
pub struct Entrance {
    pub name: String,
    /// The positions of its ports that lead to Vault's API.
    pub ports: Vec<usize>,
    /// Whether Raft's members reach each other through it too.
    pub carries_raft: bool,
}

fn server<'a>(objects: &'a Objects, workload: &Workload<'a>) -> Option<Startup<'a>> {
    let mut containers = workload
        .pod
        .containers
        .iter()
        .map(|container| Startup::of(objects, workload.pod, container, &PROGRAM));
    containers.find(|startup| startup.command_line.get(1).is_some_and(|word| word == "server"))
}

/// The StatefulSets that start a server as the charts do.
fn chart_sets(objects: &Objects) -> impl Iterator<Item = &StatefulSet> {
    objects.sets.iter().filter(|set| {
        let labels = set.labels();
        let is_ours =
            labels.get(operator_core::MANAGED_BY).is_some_and(|manager| manager == OPERATOR);
        let runs_server =
            Workload::of(set).is_some_and(|workload| server(objects, &workload).is_some());
        runs_server && !is_ours && !labels.contains_key(RESOURCE_LABEL)
    })
}

/// The chart's StatefulSet that has this name, or else the only one of the release with this name.
pub fn chart_set<'a>(objects: &'a Objects, given: &str) -> Option<&'a StatefulSet> {
    let name = given.rsplit('/').next().unwrap_or(given);
    let mut of_release =
        chart_sets(objects).filter(|set| release(*set).is_some_and(|own| own == name));
    let only = of_release.next().filter(|_| of_release.next().is_none());
    chart_sets(objects).find(|set| set.name_any() == name).or(only)
}

/// The StatefulSet of the installation with this name, and bank-vaults' resource if it is one of those.
pub fn find<'a>(
    objects: &Objects,
    resources: &'a [DynamicObject],
    given: &str,
) -> Result<(StatefulSet, Option<&'a Value>)> {
    if let Some(set) = chart_set(objects, given) {
        return Ok((set.clone(), None));
    }
    let name = given.rsplit('/').next().unwrap_or(given);
    let Some(resource) = named(resources, name) else {
        let sets = chart_sets(objects).map(ResourceExt::name_any);
        let known: Vec<_> = sets.chain(resources.iter().map(ResourceExt::name_any)).collect();
        let hint = if known.is_empty() { "none".into() } else { known.join(", ") };
        bail!(
            "namespace {} has no release of Vault's or OpenBao's chart, and no Vault of bank-vaults, called {name}. It has {hint}",
            objects.namespace
        );
    };
    Ok((bank_vaults::workload(resource)?, Some(&resource.data["spec"])))
}

/// A variable's value, unless that may be a credential. A placeholder for a Secret's key is returned.
pub fn printable(startup: &Startup, name: &str) -> Option<String> {
    startup
        .variable(name)
        .filter(|value| !is_known(value) || !is_secret(name, &value.as_str().into()))
}

/// The configuration files of a chart's server, each with its text if that could be read.
fn files(startup: &Startup) -> Vec<(String, Option<String>)> {
    let words = &startup.command_line;
    let paths = words.iter().enumerate().filter_map(|(position, word)| {
        match word
            .trim_start_matches('-')
            .strip_prefix("config")
            .filter(|_| word.starts_with('-'))?
        {
            "" => words.get(position + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        }
    });
    let read = |path: &str| (path.to_owned(), startup.read(path).filter(|text| is_known(text)));
    paths.map(read).collect()
}

impl<'a> Origin<'a> {
    pub fn of(
        objects: &'a Objects,
        set: &'a StatefulSet,
        bank_vaults: Option<&'a Value>,
    ) -> Result<Self> {
        let workload = Workload::of(set).context("the StatefulSet has no pods")?;
        let name = &workload.name;
        let first =
            || Some(Startup::of(objects, workload.pod, workload.pod.containers.first()?, &PROGRAM));
        let startup =
            server(objects, &workload).or_else(first).context("the pods have no server")?;
        let is_dev = startup.command_line.iter().any(|word| word == "-dev");
        ensure!(!is_dev, "{name} runs in development mode, so its data is only in memory");

        let expand = |text: &str| match bank_vaults {
            Some(_) => bank_vaults::expand(text, |name| printable(&startup, name)),
            None => PLACEHOLDERS.iter().fold(text.to_owned(), |text, word| {
                startup.variable(word).map_or(text.clone(), |value| text.replace(word, &value))
            }),
        };
        let files = match bank_vaults {
            Some(spec) => vec![("spec.config".into(), Some(spec["config"].to_string()))],
            None => files(&startup),
        };
        let (mut settings, mut unread) = (Vec::new(), Vec::new());
        for (path, text) in files {
            match text.map(|text| settings::parse(&text, &expand)) {
                Some(parsed) => {
                    settings.extend(parsed.map_err(|cause| anyhow!("{path} of {name} {cause}"))?)
                }
                None => unread.push(path),
            }
        }

        let storage =
            settings.iter().rfind(|setting| ["storage", "backend"].contains(&&*setting.name));
        let storage = storage.cloned().with_context(|| {
            format!("found no storage block in the configuration of {name}. A file in a Secret is not read")
        })?;
        ensure!(
            ["raft", "file", "etcd"].contains(&&*storage.label()),
            "{name} keeps its data in {}, and only raft, file and etcd can be imported. First move it to Raft with `vault operator migrate`",
            storage.label()
        );
        let listeners = settings
            .iter()
            .filter(|setting| setting.name == "listener" && setting.label() == "tcp");
        let listener = listeners.min_by_key(|listener| {
            let address = listener.get("address").unwrap_or("127.0.0.1".into());
            let is_local =
                ["127.", "localhost", "[::1]"].iter().any(|start| address.starts_with(start));
            (is_local, !address.ends_with(&format!(":{CLIENT_PORT}")))
        });
        let listener = listener
            .cloned()
            .with_context(|| format!("found no TCP listener in the configuration of {name}"))?;
        Ok(Self { objects, workload, bank_vaults, startup, settings, unread, storage, listener })
    }

    pub fn container(&self) -> &'a Container {
        self.startup.container
    }

    /// Whether the new pods join the old ones. Otherwise a Job copies the data once the old pods have stopped.
    pub fn is_raft(&self) -> bool {
        self.storage.label() == "raft"
    }

    pub fn is_plain(&self) -> bool {
        self.listener.has("tls_disable")
    }

    pub fn port(&self) -> u16 {
        let address = self.listener.get("address").unwrap_or_default();
        address.rsplit(':').next().and_then(|port| port.parse().ok()).unwrap_or(CLIENT_PORT)
    }

    /// The URL for `importFrom`, whose host goes on leading to the old pods when the clients' Services do not.
    pub fn address(&self) -> String {
        let scheme = if self.is_plain() { "http" } else { "https" };
        let Workload { name, domain, .. } = &self.workload;
        // bank-vaults' operator makes a Service for each pod.
        let host = if self.bank_vaults.is_some() { format!("{name}-0") } else { (*domain).into() };
        format!("{scheme}://{host}:{}", self.port())
    }

    /// The volume that holds the data, and the folder on it. The name is empty if the data is on none.
    pub fn data_place(&self) -> (String, String) {
        let path = self.startup.variable("VAULT_RAFT_PATH").filter(|_| self.is_raft());
        self.startup.place(&path.or(self.storage.get("path")).unwrap_or(UNKNOWN.into()))
    }

    /// Whether a port of a Service or a policy is that of Vault's API.
    pub fn has_port(&self, port: &IntOrString) -> bool {
        let mut declared = self.container().ports.iter().flatten();
        let own = i32::from(self.port());
        match port {
            IntOrString::Int(number) => *number == own,
            IntOrString::String(name) => {
                declared.any(|port| port.name.as_ref() == Some(name) && port.container_port == own)
            }
        }
    }

    pub fn entrances(&self) -> Vec<Entrance> {
        let of_file = self.settings.iter().rfind(|setting| setting.name == "cluster_addr");
        let variable = ["VAULT", "BAO"]
            .iter()
            .find_map(|start| self.startup.variable(&format!("{start}_CLUSTER_ADDR")));
        let raft = variable.or(of_file.map(Setting::text)).unwrap_or_default();
        let raft_host = raft.rsplit('/').next().and_then(|host| host.split(['.', ':']).next());
        let entrance = |service: &Service| {
            let ports = service.spec.as_ref()?.ports.iter().flatten().enumerate();
            let ports = ports.filter(|(_, port)| {
                self.has_port(&port.target_port.clone().unwrap_or(IntOrString::Int(port.port)))
            });
            let ports: Vec<_> = ports.map(|(position, _)| position).collect();
            let name = service.name_any();
            let carries_raft = raft_host == Some(&name);
            (!ports.is_empty() && !is_headless(service)).then_some(Entrance {
                name,
                ports,
                carries_raft,
            })
        };
        let services = self.objects.services_of(&self.workload.labels, &ROLE_LABELS);
        services.into_iter().filter_map(entrance).collect()
    }

    /// The object that the user wrote, as kubectl takes it.
    pub fn object(&self) -> String {
        let kind = if self.bank_vaults.is_some() { KUBECTL_KIND } else { "statefulset" };
        format!("{kind}/{}", self.workload.name)
    }

    /// The path in that object to the value of the server's variable at this position.
    pub fn variable_path(&self, position: usize) -> Vec<Value> {
        let server = self.workload.pod.containers.iter().position(|each| each == self.container());
        let path = match self.bank_vaults {
            Some(spec) if spec["vaultEnvsConfig"][position].is_null() => {
                json!(["spec", "credentialsConfig", "path"])
            }
            Some(_) => json!(["spec", "vaultEnvsConfig", position, "value"]),
            None => {
                json!(["spec", "template", "spec", "containers", server, "env", position, "value"])
            }
        };
        path.as_array().cloned().unwrap_or_default()
    }
}
