//! How much of the operator's memory the cached objects of each namespace may take.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use super::{MIB, TOO_LARGE};
use crate::{Failure, Key, lock};

/// The part of the memory limit that one namespace may fill. The rest is for the others, for the
/// reconciles, and for objects that take more than their estimate.
const SHARE: usize = 3;

/// What all watches together hold for each namespace.
pub(crate) struct Budget {
    per_namespace: usize,
    namespaces: Mutex<HashMap<String, Usage>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Usage {
    cached: usize,
    /// What the objects that found no room would take.
    left_out: usize,
}

impl Budget {
    pub fn new(memory_limit: Option<usize>) -> Arc<Self> {
        let per_namespace = memory_limit.map_or(usize::MAX, |limit| limit / SHARE);
        Arc::new(Self { per_namespace, namespaces: Mutex::default() })
    }

    /// Fails while the caches lack objects of the namespace: a plan would take them for absent.
    pub fn check(&self, namespace: &str) -> Result<(), Failure> {
        if self.usage(namespace).left_out == 0 {
            return Ok(());
        }
        Err(Failure::terminal(TOO_LARGE, self.message(namespace)))
    }

    pub fn message(&self, namespace: &str) -> String {
        format!(
            "Nothing in namespace {namespace} is managed: its objects would take more than {} MiB, a third \
             of the operator's memory limit. Raise that limit, or keep fewer or smaller objects there",
            self.per_namespace / MIB
        )
    }

    fn usage(&self, namespace: &str) -> Usage {
        lock(&self.namespaces).get(namespace).copied().unwrap_or_default()
    }
}

/// Whether an object may be cached.
#[derive(Debug, PartialEq)]
pub(crate) enum Admission {
    Cached,
    /// There is no room for it. `first` unless the namespace was full already.
    LeftOut {
        first: bool,
    },
}

/// What one watch has drawn from the budget.
pub(crate) struct Account {
    budget: Arc<Budget>,
    objects: BTreeMap<Key, Usage>,
}

impl Account {
    pub fn new(budget: &Arc<Budget>) -> Self {
        Self { budget: budget.clone(), objects: BTreeMap::new() }
    }

    /// Charges an object in place of its earlier version.
    pub fn charge(&mut self, key: &Key, bytes: usize) -> Admission {
        // No tenant writes the objects of the whole cluster.
        if key.namespace.is_empty() {
            return Admission::Cached;
        }
        let mut namespaces = lock(&self.budget.namespaces);
        let usage = namespaces.entry(key.namespace.clone()).or_default();
        let first = usage.left_out == 0;
        let object = self.objects.entry(key.clone()).or_default();
        let fits = usage.cached - object.cached + bytes <= self.budget.per_namespace;
        let (cached, left_out) = if fits { (bytes, 0) } else { (0, bytes) };
        usage.cached = usage.cached - object.cached + cached;
        usage.left_out = usage.left_out - object.left_out + left_out;
        *object = Usage { cached, left_out };
        if fits { Admission::Cached } else { Admission::LeftOut { first } }
    }

    pub fn release(&mut self, key: &Key) {
        let Some(object) = self.objects.remove(key) else { return };
        let mut namespaces = lock(&self.budget.namespaces);
        let Some(usage) = namespaces.get_mut(&key.namespace) else { return };
        usage.cached -= object.cached;
        usage.left_out -= object.left_out;
        if *usage == Usage::default() {
            namespaces.remove(&key.namespace);
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.objects.keys()
    }

    /// Whether it left out an object of a namespace that would now fit whole.
    pub fn has_room_again(&self) -> bool {
        self.objects.iter().filter(|(_, object)| object.left_out > 0).any(|(key, _)| {
            let usage = self.budget.usage(&key.namespace);
            usage.cached + usage.left_out <= self.budget.per_namespace
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_namespace_is_held_until_all_of_it_is_cached_again_and_holds_no_other() {
        let budget = Budget::new(Some(300));
        let (mut pods, mut secrets) = (Account::new(&budget), Account::new(&budget));
        let key = |name| Key::new("full", name);
        assert_eq!(pods.charge(&key("a"), 90), Admission::Cached);
        assert_eq!(pods.charge(&key("a"), 100), Admission::Cached);
        assert!(budget.check("full").is_ok());

        assert_eq!(secrets.charge(&key("b"), 60), Admission::LeftOut { first: true });
        assert_eq!(secrets.charge(&key("c"), 60), Admission::LeftOut { first: false });
        assert_eq!(secrets.charge(&Key::new("other", "b"), 100), Admission::Cached);
        assert_eq!(secrets.charge(&Key::new("", "node"), 1000), Admission::Cached);
        assert!(budget.check("full").is_err() && budget.check("other").is_ok());

        pods.release(&key("a"));
        assert!(!secrets.has_room_again());
        secrets.release(&key("c"));
        assert!(secrets.has_room_again() && !pods.has_room_again());
        assert!(budget.check("full").is_err());
        assert_eq!(secrets.charge(&key("b"), 60), Admission::Cached);
        assert!(budget.check("full").is_ok());
    }
}
