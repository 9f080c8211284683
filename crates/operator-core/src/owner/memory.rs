//! What came of recent writes to children. Losing it costs one needless write.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use crate::{hash, lock};

/// More repairs than this to one child within [`FIGHT_WINDOW`] mean a controller, not a person.
const REPAIR_LIMIT: u32 = 5;
pub(super) const FIGHT_WINDOW: Duration = Duration::from_secs(300);
const FORGET_AFTER: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(crate) struct Memory(Mutex<HashMap<String, Entry>>);

struct Entry {
    desired: u64,
    /// The version that the last write gave. It is as close to `desired` as a write can get.
    version: String,
    repairs: u32,
    since: Instant,
    used: Instant,
}

/// What to do about a child that differs from what is wanted.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Advice {
    Write,
    /// A webhook rewrote our last write, and would do so again.
    Settled,
    /// Someone keeps undoing our write.
    Contested,
}

impl Memory {
    pub(super) fn advise(&self, child: &str, desired: &Value, version: &str) -> Advice {
        let mut entries = lock(&self.0);
        let Some(entry) = entries.get_mut(child).filter(|entry| entry.desired == hash(desired))
        else {
            return Advice::Write;
        };
        entry.used = Instant::now();
        if entry.since.elapsed() >= FIGHT_WINDOW {
            (entry.repairs, entry.since) = (0, Instant::now());
        }
        match entry {
            Entry { version: written, .. } if written == version => Advice::Settled,
            Entry { repairs: REPAIR_LIMIT.., .. } => Advice::Contested,
            _ => Advice::Write,
        }
    }

    pub(super) fn wrote(&self, child: &str, desired: &Value, before: Option<&str>, after: &str) {
        let (desired, now) = (hash(desired), Instant::now());
        let mut entries = lock(&self.0);
        match entries.get_mut(child).filter(|entry| entry.desired == desired) {
            Some(entry) => {
                entry.repairs += u32::from(before.is_some_and(|before| before != after));
                (entry.version, entry.used) = (after.to_owned(), now);
            }
            None => {
                if entries.len() == entries.capacity() {
                    entries.retain(|_, entry| entry.used.elapsed() < FORGET_AFTER);
                }
                let version = after.to_owned();
                entries.insert(
                    child.to_owned(),
                    Entry { desired, version, repairs: 0, since: now, used: now },
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_fight_pauses_until_the_window_ends_or_something_else_is_wanted() {
        let (memory, desired) = (Memory::default(), json!(1));
        memory.wrote("child", &desired, None, "ours");
        assert_eq!(memory.advise("child", &desired, "ours"), Advice::Settled);
        for _ in 0..REPAIR_LIMIT {
            assert_eq!(memory.advise("child", &desired, "theirs"), Advice::Write);
            memory.wrote("child", &desired, Some("theirs"), "ours");
        }
        assert_eq!(memory.advise("child", &desired, "theirs"), Advice::Contested);
        assert_eq!(memory.advise("child", &json!(2), "theirs"), Advice::Write);
        tokio::time::advance(FIGHT_WINDOW).await;
        assert_eq!(memory.advise("child", &desired, "theirs"), Advice::Write);
    }
}
