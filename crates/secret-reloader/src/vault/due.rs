//! The order in which paths are read: namespaces take turns, each with its longest due first.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use crate::api::VaultPath;

/// Between two reads for one namespace, so that its many paths cannot keep Vault or the operator busy.
const SPACING: Duration = Duration::from_millis(10);

/// By the Kubernetes namespace that a path is charged to.
#[derive(Default)]
pub struct Due(BTreeMap<String, Line>);

#[derive(Default)]
struct Line {
    paths: BTreeSet<(Instant, VaultPath)>,
    served: Option<Instant>,
}

impl Line {
    fn next_turn(&self) -> Option<Instant> {
        let (due, _) = self.paths.first()?;
        Some(self.served.map_or(*due, |served| (served + SPACING).max(*due)))
    }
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
        let line = self.0.entry(namespace.to_owned()).or_default();
        if let Some(old) = old {
            line.paths.remove(&(old, path.clone()));
        }
        line.paths.extend(new.map(|new| (new, path.clone())));
        if line.paths.is_empty() {
            self.0.remove(namespace);
        }
    }

    /// The path whose turn it is. It stays in line until it is [`set`](Self::set) out of it.
    pub fn next(&mut self, now: Instant) -> Option<VaultPath> {
        let ready =
            self.0.values_mut().filter(|line| line.next_turn().is_some_and(|turn| turn <= now));
        let line = ready.min_by_key(|line| line.served)?;
        line.served = Some(now);
        line.paths.first().map(|(_, path)| path.clone())
    }

    pub fn earliest(&self) -> Option<Instant> {
        self.0.values().filter_map(Line::next_turn).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_spaced_out_and_does_not_hold_up_another_namespace() {
        let (mut due, start) = (Due::default(), Instant::now());
        for name in ["a1", "a2", "a3", "b1"] {
            let path = VaultPath { namespace: None, path: name.into(), agent: false };
            due.set(&name[..1], &path, None, Some(start));
        }
        let taken = std::iter::from_fn(|| {
            let now = due.earliest()?;
            let path = due.next(now)?;
            due.set(&path.path[..1], &path, Some(start), None);
            Some(format!("{} at {}", path.path, (now - start).as_millis()))
        });
        assert_eq!(taken.collect::<Vec<_>>(), ["a1 at 0", "b1 at 0", "a2 at 10", "a3 at 20"]);
    }
}
