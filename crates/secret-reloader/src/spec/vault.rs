//! The Vault paths that a pod template names.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::reference::{self, Found};
use super::{Annotations, containers, each, objects, template, text};
use crate::api::bank_vaults::{COUNT, FROM_PATH, NAMESPACE, OPT_IN};
use crate::api::{self, Problem, Store, VaultPath, reason};

const AGENT: &str = "vault.hashicorp.com/";

/// What a workload that opted in takes from Vault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VaultUse {
    /// The annotation that counts reloads, in the opt-in's spelling.
    pub counter: &'static str,
    pub count: u64,
    /// The namespace of the references that the webhook resolves.
    pub namespace: Option<String>,
    pub paths: Vec<VaultPath>,
    /// Objects whose values become variables, and so may be references too.
    pub holders: Vec<Holder>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    pub store: Store,
    pub name: String,
    /// None stands for all.
    pub key: Option<String>,
}

struct Collector<'a> {
    paths: BTreeSet<VaultPath>,
    problems: &'a mut Vec<Problem>,
}

impl VaultUse {
    pub fn of(pod: &Value, annotations: &Annotations, problems: &mut Vec<Problem>) -> Option<Self> {
        let spelling = OPT_IN.iter().position(|key| annotations.contains_key(key))?;
        if annotations.get(OPT_IN[spelling]) != Some(&"true") {
            return None;
        }
        let count = annotations.get(COUNT[spelling]).and_then(|count| count.parse().ok());
        let mut used = Self {
            counter: COUNT[spelling],
            count: count.unwrap_or_default(),
            namespace: None,
            paths: Vec::new(),
            holders: Vec::new(),
        };
        let mut collector = Collector { paths: BTreeSet::new(), problems };
        if let Some(namespace) = collector.namespace(annotations, &NAMESPACE) {
            collector.variables(pod, namespace.as_ref());
            collector.whole_paths(annotations, namespace.as_ref());
            (used.namespace, used.holders) = (namespace, holders(pod));
        }
        if annotations.get(&*format!("{AGENT}agent-inject")).is_some_and(|on| api::is_true(on)) {
            collector.agent(annotations);
        }
        used.paths = collector.paths.into_iter().collect();
        used.paths.shrink_to_fit();
        used.holders.shrink_to_fit();
        Some(used)
    }
}

fn holders(pod: &Value) -> Vec<Holder> {
    let all = containers(pod).flat_map(objects::in_variables);
    let all =
        all.map(|(store, name, key)| Holder { store, name: name.into(), key: key.map(Into::into) });
    all.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The Event for a reference that cannot be followed. `place` completes "The Vault reference in ...".
pub fn malformed(place: &str, fault: reference::Malformed) -> Problem {
    Problem::new(
        reason::INVALID,
        format!("The Vault reference in {place} is not watched: it {fault}"),
    )
}

impl Collector<'_> {
    fn add(&mut self, place: &str, found: Vec<Found>, namespace: Option<&String>, agent: bool) {
        for found in found {
            match found {
                Ok(path) => {
                    self.paths.insert(VaultPath { namespace: namespace.cloned(), path, agent });
                }
                Err(fault) => self.problems.push(malformed(place, fault)),
            }
        }
    }

    /// Nothing if the annotation is unusable: the same path in another namespace is another secret.
    fn namespace(&mut self, annotations: &Annotations, keys: &[&str]) -> Option<Option<String>> {
        let mut given = keys.iter().filter_map(|key| Some((key, *annotations.get(key)?)));
        let Some((key, name)) = given.find(|(_, name)| !name.is_empty()) else { return Some(None) };
        let name = reference::checked(name).ok().filter(|name| name.is_ascii());
        if name.is_none() {
            let message =
                format!("Annotation {key} is not a Vault namespace, so its paths are not watched");
            self.problems.push(Problem::new(reason::INVALID, message));
        }
        name.map(Some)
    }

    fn variables(&mut self, pod: &Value, namespace: Option<&String>) {
        for container in containers(pod) {
            let mut earlier = BTreeMap::new();
            for variable in each(&container["env"]) {
                let name = text(&variable["name"]);
                if !variable["valueFrom"].is_null() {
                    earlier.remove(name);
                    continue;
                }
                let value = reference::expand(text(&variable["value"]), &earlier);
                let place = format!("variable {name} of container {}", text(&container["name"]));
                self.add(&place, reference::in_value(&value), namespace, false);
                earlier.insert(name, value);
            }
        }
    }

    /// The old spelling counts only if the current one yields no path.
    fn whole_paths(&mut self, annotations: &Annotations, namespace: Option<&String>) {
        for key in FROM_PATH {
            let found = reference::in_list(annotations.get(key).unwrap_or(&""));
            let enough = found.iter().any(Result::is_ok);
            self.add(&format!("annotation {key}"), found, namespace, false);
            if enough {
                break;
            }
        }
    }

    fn agent(&mut self, annotations: &Annotations) {
        let Some(namespace) = self.namespace(annotations, &[&format!("{AGENT}namespace")]) else {
            return;
        };
        let get = |key: String| {
            annotations.get(&*format!("{AGENT}{key}")).copied().filter(|value| !value.is_empty())
        };
        let prefixes = ["secret-", "template-file-", "template-"];
        let names: BTreeSet<_> = annotations
            .keys()
            .filter_map(|key| key.strip_prefix(AGENT)?.strip_prefix("agent-inject-"))
            .filter_map(|key| prefixes.iter().find_map(|prefix| key.strip_prefix(prefix)))
            .collect();
        if names.is_empty() && get("agent-configmap".into()).is_some() {
            self.unresolved(&format!("{AGENT}agent-configmap"), "NAME");
        }
        for name in names {
            let (key, mut reads) = match get(format!("agent-inject-template-{name}")) {
                Some(text) => {
                    let left = get(format!("agent-template-left-delim-{name}")).unwrap_or("{{");
                    let right = get(format!("agent-template-right-delim-{name}")).unwrap_or("}}");
                    ("template", template::reads(text, left, right))
                }
                None => ("secret", template::Reads { paths: Vec::new(), incomplete: true }),
            };
            if reads.incomplete {
                match get(format!("agent-inject-secret-{name}")) {
                    Some(path) => reads.paths.push(path.to_owned()),
                    None => self.unresolved(&format!("the Vault Agent template {name}"), name),
                }
            }
            let found = reads.paths.iter().filter_map(|path| agent_path(path)).collect();
            let place = format!("annotation {AGENT}agent-inject-{key}-{name}");
            self.add(&place, found, namespace.as_ref(), true);
        }
    }

    fn unresolved(&mut self, what: &str, name: &str) {
        let message = format!(
            "Cannot tell which paths {what} reads: name one in {AGENT}agent-inject-secret-{name}"
        );
        self.problems.push(Problem::new(reason::INVALID, message));
    }
}

fn agent_path(text: &str) -> Option<Found> {
    let (path, query) = text.trim().split_once('?').unwrap_or((text.trim(), ""));
    let version = query.split('&').find_map(|pair| pair.strip_prefix("version="));
    reference::unless_pinned(path, version.unwrap_or_default())
}
