//! The order in which paths are read: namespaces take turns, each with its longest due first.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use crate::api::VaultPath;

#[derive(Default)]
pub struct Due {
    /// By the Kubernetes namespace that a path is charged to.
    lines: BTreeMap<String, BTreeSet<(Instant, VaultPath)>>,
    served_last: String,
}

impl Due {
    /// Moves a path from one time to another. None is out of line.
    pub fn set(
        &mut self,
        namespace: &str,
        path: &VaultPath,
        old: Option<Instant>,
        new: Option<Instant>,
    ) {
        let line = self.lines.entry(namespace.to_owned()).or_default();
        if let Some(old) = old {
            line.remove(&(old, path.clone()));
        }
        line.extend(new.map(|new| (new, path.clone())));
        if line.is_empty() {
            self.lines.remove(namespace);
        }
    }

    /// The path whose turn it is. It stays in line until it is [`set`](Self::set) out of it.
    pub fn next(&mut self, now: Instant) -> Option<VaultPath> {
        let heads =
            self.lines.iter().filter_map(|(namespace, line)| Some((namespace, line.first()?)));
        let (namespace, (_, path)) = heads
            .filter(|(_, (due, _))| *due <= now)
            .min_by_key(|(namespace, _)| **namespace <= self.served_last)?;
        self.served_last.clone_from(namespace);
        Some(path.clone())
    }

    pub fn earliest(&self) -> Option<Instant> {
        self.lines.values().filter_map(|line| Some(line.first()?.0)).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_does_not_hold_up_another_namespace() {
        let (mut due, now) = (Due::default(), Instant::now());
        for name in ["a1", "a2", "a3", "b1"] {
            let path = VaultPath { namespace: None, path: name.into(), agent: false };
            due.set(&name[..1], &path, None, Some(now));
        }
        let taken = std::iter::from_fn(|| {
            let path = due.next(now)?;
            due.set(&path.path[..1], &path, Some(now), None);
            Some(path.path)
        });
        assert_eq!(taken.collect::<Vec<_>>(), ["a1", "b1", "a2", "a3"]);
    }
}
