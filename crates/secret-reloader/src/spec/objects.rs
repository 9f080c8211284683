//! The Secrets and ConfigMaps that a workload follows, by Reloader's annotations and their precedence.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::annotations::Places;
use super::{Patterns, containers, each, text};
use crate::api::{self, Kind, Problems, Store, reason, reloader};
use crate::record::SOURCE_LIMIT;
use crate::settings::Settings;

/// One object that is followed by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Followed {
    pub store: Store,
    pub name: String,
    /// The keys that count, sorted. None stands for all.
    pub keys: Option<Vec<String>>,
    pub counts: Counts,
    /// The first container that uses it, unless only init containers or none do.
    pub container: Option<String>,
}

/// When an object's changes count. They always do if one of the workload's expressions matches it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counts {
    Always,
    /// While it carries the match annotation.
    IfMarked,
    OnlyByPattern,
}

/// Where a workload's annotations and references are read from.
pub struct Manifest<'a> {
    pub kind: Kind,
    pub places: &'a Places<'a>,
    pub pod: &'a Value,
}

/// What a workload asks for of one kind.
pub struct Request<'a> {
    store: Store,
    auto: bool,
    search: bool,
    list_key: &'a str,
    list: &'a str,
}

impl<'a> Request<'a> {
    /// Nothing unless the workload opts in. As in Reloader, one place decides and overrules the others.
    pub fn of(
        store: Store,
        manifest: &Manifest<'a>,
        settings: &'a Settings,
        mistakes: &mut Problems,
    ) -> Option<Self> {
        let (names, places) = (&settings.names, manifest.places);
        let (typed, list_key) = match store {
            Store::Secret => (&names.secret_auto, &names.secret_list),
            Store::ConfigMap => (&names.config_map_auto, &names.config_map_list),
        };
        let keys = [&names.auto, typed, list_key, &names.search].map(String::as_str);
        let deciding = places.first_with(&keys).unwrap_or(&places.own);
        for place in places.all() {
            for key in keys {
                let value = place.get(key).unwrap_or_default().trim();
                let opts_in = if key == list_key { !value.is_empty() } else { api::is_true(value) };
                let fault = if !settings.reads(store) && (key == typed || key == list_key) {
                    "the operator runs with --resources-to-ignore".to_owned()
                } else if settings.reads(store) && deciding.get(key).is_none() {
                    format!("the annotations on {} come first. Put it there", deciding.name)
                } else {
                    continue;
                };
                if opts_in {
                    let place = place.name;
                    let message =
                        format!("Annotation {key} on {place} has no effect on {store}s: {fault}");
                    mistakes.add(reason::ANNOTATION_IGNORED, message);
                }
            }
        }

        let [any, typed, list, search] = keys.map(|key| deciding.get(key).unwrap_or_default());
        let by_default = settings.auto_reload_all && !manifest.kind.is_batch();
        let auto = api::is_true(any)
            || api::is_true(typed)
            || by_default && any.is_empty() && typed.is_empty();
        let search = api::is_true(search);
        (settings.reads(store) && (auto || search || !list.is_empty())).then_some(Self {
            store,
            auto,
            search,
            list_key,
            list,
        })
    }

    pub fn select(
        &self,
        manifest: &Manifest,
        settings: &Settings,
        problems: &mut Problems,
    ) -> (Vec<Followed>, Patterns) {
        let store = self.store;
        let Some(excluded) = excluded(store, manifest.places, problems) else {
            return (Vec::new(), Patterns::new(store, Vec::new()));
        };
        let mut patterns = Patterns::new(store, excluded.iter().copied().map(Into::into).collect());
        let named = self.read_list(&mut patterns, problems);
        let excluded = BTreeSet::from_iter(excluded);

        let mut uses = referenced(store, manifest.pod);
        for name in &named {
            uses.entry(name).or_default();
        }
        let followed = uses.into_iter().filter_map(|(name, used)| {
            let counts = if self.auto || named.contains(name) {
                Counts::Always
            } else if self.search {
                Counts::IfMarked
            } else if !patterns.expressions.is_empty() {
                Counts::OnlyByPattern
            } else {
                return None;
            };
            let by_key = settings.key_level && !used.whole && !used.keys.is_empty();
            (api::is_name(name) && !excluded.contains(name)).then(|| Followed {
                store,
                name: name.to_owned(),
                keys: by_key.then(|| used.keys.into_iter().map(String::from).collect()),
                counts,
                container: used.container.map(String::from),
            })
        });
        let mut followed: Vec<_> = followed.take(SOURCE_LIMIT + 1).collect();
        super::limit(&mut followed, SOURCE_LIMIT, problems);
        (followed, patterns)
    }

    /// Gives the plain names, and adds the other items to `patterns`.
    fn read_list(&self, patterns: &mut Patterns, problems: &mut Problems) -> BTreeSet<&'a str> {
        let (mut named, key) = (BTreeSet::new(), self.list_key);
        let mut listed: Vec<_> = items(self.list).take(SOURCE_LIMIT + 1).collect();
        super::limit(&mut listed, SOURCE_LIMIT, problems);
        for item in listed {
            let taken = if api::is_name(item) && !item.contains('.') {
                named.insert(item);
                Ok(())
            } else if item.strip_suffix("-*").is_some_and(api::is_name) {
                Err("it is a regular expression, in which any text is written .*".to_owned())
            } else if api::is_name(item) || item.starts_with('.') || item.contains(SYNTAX) {
                patterns.add(item)
            } else {
                Err(NO_NAME.to_owned())
            };
            if let Err(fault) = taken {
                let item = api::brief(item);
                problems.add(
                    reason::INVALID,
                    format!("{item:?} in annotation {key} is skipped: {fault}"),
                );
            }
        }
        named
    }
}

/// What tells a regular expression from a mistyped name.
const SYNTAX: [char; 10] = ['*', '+', '?', '|', '(', '[', '{', '^', '$', '\\'];
const NO_NAME: &str = "no object can have that name. Write names from the workload's own namespace, in lower case, with commas";

/// Names on lines of their own count too, since no name holds a space.
fn items(list: &str) -> impl Iterator<Item = &str> {
    api::items(list).flat_map(|item| {
        let only_names = item.split_whitespace().all(api::is_name);
        item.split(move |letter: char| only_names && letter.is_whitespace())
            .filter(|name| !name.is_empty())
    })
}

/// Nothing if there are too many: to cut the list short would roll what was meant not to roll.
fn excluded<'a>(
    store: Store,
    places: &Places<'a>,
    problems: &mut Problems,
) -> Option<Vec<&'a str>> {
    let key = match store {
        Store::Secret => reloader::EXCLUDE_SECRETS,
        Store::ConfigMap => reloader::EXCLUDE_CONFIG_MAPS,
    };
    let lists = places.all().into_iter().filter_map(|place| place.get(key));
    let mut names: Vec<_> = lists.flat_map(items).take(SOURCE_LIMIT + 1).collect();
    if names.len() > SOURCE_LIMIT {
        let message =
            format!("No {store} is watched: annotation {key} may have {SOURCE_LIMIT} names");
        problems.add(reason::TOO_LARGE, message);
        return None;
    }
    for item in names.extract_if(.., |name| !api::is_name(name)) {
        let item = api::brief(item);
        let message = format!("{item:?} in annotation {key} is skipped: it takes only exact names");
        problems.add(reason::INVALID, message);
    }
    Some(names)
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
    // Each volume is visited once, for the first container that mounts it.
    let mut unvisited: BTreeMap<_, _> =
        each(&pod["volumes"]).map(|volume| (text(&volume["name"]), volume)).collect();
    for (index, container) in containers(pod).enumerate() {
        let mounted = each(&container["volumeMounts"])
            .filter_map(|mount| unvisited.remove(text(&mount["name"])));
        let all = mounted.flat_map(in_volume).chain(in_variables(container));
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
