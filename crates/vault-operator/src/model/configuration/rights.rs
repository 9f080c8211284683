//! Builds the policy that lets the operator's login apply `spec.configuration`: it has each declared path, and each
//! path that is to be pruned. An item is one such path.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::endpoints::{Endpoint, Evidence};
use super::items::{ALIASES, Item, Kind, Write, group_of_alias};
use crate::api::configuration::Entry;

/// Which paths need `sudo` is up to each plugin, so every write has it.
const WRITE: &str = "create update sudo";

/// The capabilities for each path. `created` are the items that the operator may prune once they are not declared.
pub fn needs<'a>(items: &[Item], created: impl Iterator<Item = &'a Entry>) -> Needs {
    let mut needs = Needs::default();
    for Item { path, kind, .. } in items {
        match kind {
            Kind::Refused(_) => {}
            Kind::Mount(_) => needs.add(path, WRITE),
            Kind::Write(write) => needs.add_write(path, write),
            // The group is an item too, and so can be read.
            Kind::Alias(_) => needs.add(ALIASES, WRITE),
        }
    }
    let declared: HashSet<_> = items.iter().map(|item| &item.path).collect();
    for entry in
        created.filter(|entry| entry.created && entry.deletable && !declared.contains(&entry.path))
    {
        if let Some(group) = group_of_alias(&entry.path) {
            needs.add(&group, "read");
            needs.0.entry(format!("{ALIASES}/id/*")).or_default().insert("delete");
        } else {
            needs.add(&entry.path, "delete sudo");
        }
    }
    needs
}

/// Capabilities, by a path as a policy has it.
#[derive(Default)]
pub struct Needs(pub BTreeMap<String, BTreeSet<&'static str>>);

impl Needs {
    fn add_write(&mut self, path: &str, write: &Write) {
        self.add(path, WRITE);
        match &write.endpoint {
            Endpoint::MakesKey(Some(Evidence::List(list))) => {
                self.add(&format!("{}{list}/", write.prefix), "list");
            }
            Endpoint::MakesKey(Some(Evidence::Read)) => self.add(path, "read"),
            _ if write.is_once() => {}
            endpoint => self.add(endpoint.shown_at(path), "read"),
        }
        if let Some(guard) = &write.unless_listed {
            self.add(&format!("{guard}/"), "list");
        }
    }

    /// A policy cannot name a path that has a wildcard, a template or a quote in it. Such a path is matched by what
    /// comes before that character.
    fn add(&mut self, path: &str, capabilities: &'static str) {
        let whole_part = format!("/{path}/").find("/+/");
        let end = path.find(['*', '{', '}', '$', '"', '\\']).into_iter().chain(whole_part).min();
        let (path, capabilities) = match end {
            None => (path.to_owned(), capabilities),
            // Only the longest match counts, so this rule must also allow what a shorter one would.
            Some(end) => (
                format!("{}*", path[..end].trim_end_matches('+')),
                "create read update delete list sudo",
            ),
        };
        self.0.entry(path).or_default().extend(capabilities.split(' '));
    }
}
