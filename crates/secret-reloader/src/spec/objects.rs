//! The Secrets and ConfigMaps that a workload follows, by Reloader's annotations and their precedence.

use std::collections::{BTreeMap, BTreeSet};

use regex_lite::{Regex, RegexBuilder};
use serde_json::Value;

use super::{Annotations, containers, each, text};
use crate::api::{self, Kind, Problem, Store, reason, reloader};
use crate::settings::Settings;

/// Bytes of a compiled expression. Names are short, so no real one comes near.
const PATTERN_LIMIT: usize = 64 * 1024;

/// One object that is followed by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Followed {
    pub store: Store,
    pub name: String,
    /// The keys that count. None stands for all.
    pub keys: Option<Vec<String>>,
    /// It counts only while it carries the match annotation.
    pub needs_match: bool,
    /// The first container that uses it, unless only init containers or none do.
    pub container: Option<String>,
}

/// Regular expressions over the names of one kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patterns {
    pub store: Store,
    pub expressions: Vec<String>,
    pub excluded: Vec<String>,
}

impl Patterns {
    /// Compiled for each use, because compiled expressions would be most of a workload's memory.
    pub fn matcher(&self) -> impl Fn(&str) -> bool {
        let all: Vec<_> = self.expressions.iter().filter_map(|it| compile(it).ok()).collect();
        move |name| {
            all.iter().any(|it| it.is_match(name)) && !self.excluded.iter().any(|it| it == name)
        }
    }
}

/// With no group around it, as in Reloader: `a|b` is any name that starts with a or ends with b.
fn compile(expression: &str) -> Result<Regex, regex_lite::Error> {
    RegexBuilder::new(&format!("^{expression}$")).size_limit(PATTERN_LIMIT).build()
}

/// Where a workload's annotations and references are read from.
pub struct Manifest<'a> {
    pub kind: Kind,
    pub own: &'a Annotations<'a>,
    pub of_pod: &'a Annotations<'a>,
    pub pod: &'a Value,
}

/// What is followed of one kind, if the workload opted in for it.
pub fn select(
    store: Store,
    manifest: &Manifest,
    settings: &Settings,
    problems: &mut Vec<Problem>,
) -> Option<(Vec<Followed>, Patterns)> {
    let names = &settings.names;
    let (typed, list, exclude) = match store {
        Store::Secret => (&names.secret_auto, &names.secret_list, reloader::EXCLUDE_SECRETS),
        Store::ConfigMap => {
            (&names.config_map_auto, &names.config_map_list, reloader::EXCLUDE_CONFIG_MAPS)
        }
    };
    let keys = [&names.auto, typed, list, &names.search].map(String::as_str);
    let own = keys.iter().any(|key| manifest.own.contains_key(key));
    let annotations = if own { manifest.own } else { manifest.of_pod };
    let [any, typed, listed, search] = keys.map(|key| *annotations.get(key).unwrap_or(&""));
    let by_default = settings.auto_reload_all && !manifest.kind.is_batch();
    let auto = api::is_true(any)
        || api::is_true(typed)
        || by_default && any.is_empty() && typed.is_empty();
    let search = search == "true";
    if !auto && !search && listed.is_empty() {
        return None;
    }

    let excluded = api::items(manifest.own.get(exclude).unwrap_or(&"")).map(String::from).collect();
    let mut patterns = Patterns { store, expressions: Vec::new(), excluded };
    let mut named = BTreeSet::new();
    for item in api::items(listed) {
        if item.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            named.insert(item);
        } else if let Err(error) = compile(item) {
            let message = format!("{item:?} in annotation {list} is skipped: {error}");
            problems.push(Problem::new(reason::INVALID, message));
        } else {
            patterns.expressions.push(item.to_owned());
        }
    }

    let mut uses = referenced(store, manifest.pod);
    for name in &named {
        uses.entry(name).or_default();
    }
    let matches = patterns.matcher();
    let followed = uses.into_iter().filter_map(|(name, used)| {
        let listed = named.contains(name) || matches(name);
        let wanted = (listed || auto || search) && !patterns.excluded.iter().any(|it| it == name);
        let by_key = settings.key_level && !used.whole && !used.keys.is_empty();
        wanted.then(|| Followed {
            store,
            name: name.to_owned(),
            keys: by_key.then(|| used.keys.into_iter().map(String::from).collect()),
            needs_match: !listed && !auto,
            container: used.container.map(String::from),
        })
    });
    let followed = followed.collect();
    drop(matches);
    Some((followed, patterns))
}

#[derive(Default)]
struct Use<'a> {
    whole: bool,
    keys: BTreeSet<&'a str>,
    container: Option<&'a str>,
}

/// An object, and the one key that is taken from it or none for all.
type Reference<'a> = (Store, &'a str, Option<&'a str>);

fn referenced(store: Store, pod: &Value) -> BTreeMap<&str, Use<'_>> {
    let mut uses = BTreeMap::<_, Use>::new();
    let regular = each(&pod["containers"]).count();
    for (index, container) in containers(pod).enumerate() {
        let mounts = |volume: &&Value| {
            each(&container["volumeMounts"]).any(|mount| mount["name"] == volume["name"])
        };
        let all =
            each(&pod["volumes"]).filter(mounts).flat_map(in_volume).chain(in_variables(container));
        for (_, name, key) in all.filter(|(of, ..)| *of == store) {
            let used = uses.entry(name).or_default();
            used.whole |= key.is_none();
            used.keys.extend(key);
            used.container = used.container.or((index < regular).then(|| text(&container["name"])));
        }
    }
    uses
}

pub fn in_variables(container: &Value) -> Vec<Reference<'_>> {
    let mut found = Vec::new();
    for (store, one, all) in [
        (Store::Secret, "secretKeyRef", "secretRef"),
        (Store::ConfigMap, "configMapKeyRef", "configMapRef"),
    ] {
        let keys = each(&container["env"]).map(|variable| &variable["valueFrom"][one]);
        let wholes = each(&container["envFrom"]).map(|source| &source[all]);
        for reference in keys.chain(wholes) {
            found.extend(
                reference["name"].as_str().map(|name| (store, name, reference["key"].as_str())),
            );
        }
    }
    found
}

fn in_volume(volume: &Value) -> Vec<Reference<'_>> {
    let mut found = Vec::new();
    for source in each(&volume["projected"]["sources"]).chain([volume]) {
        for (store, source) in
            [(Store::Secret, &source["secret"]), (Store::ConfigMap, &source["configMap"])]
        {
            let Some(name) = source["name"].as_str().or(source["secretName"].as_str()) else {
                continue;
            };
            let keys: Vec<_> = each(&source["items"]).map(|item| item["key"].as_str()).collect();
            found.extend(keys.is_empty().then_some((store, name, None)));
            found.extend(keys.into_iter().map(|key| (store, name, key)));
        }
    }
    found
}
