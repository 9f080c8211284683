//! Checks Vault's files on a volume, with no key: how far they have come, and whether they are as Vault wrote them.
//!
//! Vault has no checksums at rest. With a changed byte a secret no longer decrypts or, if the byte is in its
//! name, is just not found. So each check leaves checksums behind. `vault.db` changes only through Raft's
//! log, and the next check requires every difference from them to be one that the log accounts for.

mod checksums;
#[cfg(test)]
pub mod tests;
mod wire;

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::Path;

use operator_core::bolt::{Bolt, Error};

use checksums::{Pair, Reader, Writer, hash};
use wire::{Effect, Entry};

pub const DATA: &str = "vault.db";
pub const LOG: &str = "raft/raft.db";
pub const CHECKSUMS: &str = "checksums";
/// Vault collects the chunks of a large write under these keys, past the log.
const CHUNKS: &[u8] = b"raftchunking/";
/// What Vault rewrites by itself, as after an election or five minutes after any login.
const HOUSEKEEPING: [&str; 8] = [
    "core/keyring",
    "core/master",
    "core/root-key",
    "core/lock",
    "core/leader/",
    "core/raft/tls",
    "core/cluster/feature-flags",
    "sys/counters/",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The last Raft index in the files. It is 0 if they hold no data, or none that Vault could open.
    pub index: u64,
    /// The index after which the log shows nothing but housekeeping.
    pub last_write: u64,
    pub damage: Option<Damage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage {
    /// [`DATA`] or [`LOG`].
    pub file: &'static str,
    pub what: &'static str,
}

/// What `raft.db` holds.
#[derive(Default)]
struct Log {
    /// The hash of each entry, by its index.
    entries: BTreeMap<u64, u64>,
    /// The keys that the entries since the last check may have changed.
    touched: HashSet<u64>,
    /// Those keys, with each value that was written to them.
    written: HashSet<Pair>,
    /// Whether one of those entries does not tell its keys.
    has_chunks: bool,
    /// The last entry that is more than housekeeping, or that the log lacks.
    last_write: u64,
}

impl Log {
    fn covers(&self, after: u64, last: u64) -> bool {
        (after + 1..=last).all(|index| self.entries.contains_key(&index))
    }

    fn last(&self) -> u64 {
        self.entries.keys().next_back().copied().unwrap_or_default()
    }
}

/// The last Raft index that `vault.db` has applied, if it can be read.
pub fn applied(store: &Path) -> Option<u64> {
    read_applied(&Bolt::open(&store.join(DATA)).ok()??).ok()
}

/// Checks the files in `store`, and renews their checksums if they are sound. Vault may be running.
///
/// `draft` is a file to work in, on another volume, since this one may be full. An error tells nothing of the data.
pub fn check(store: &Path, draft: &Path) -> io::Result<Report> {
    let damaged = |index, file, error| match error {
        Error::Damaged(what) => {
            Ok(Report { index, last_write: index, damage: Some(Damage { file, what }) })
        }
        Error::Unchecked(error) => Err(error),
    };
    let (applied, writer) = match read_data(store, draft) {
        Ok(Some(read)) => read,
        Ok(None) => return Ok(Report::default()),
        Err(error) => return damaged(0, DATA, error),
    };
    // The log comes second, so that it has every write that was seen in the data.
    let known = Reader::open(&store.join(CHECKSUMS));
    let log = match read_log(store, known.index.min(applied)) {
        Ok(log) => log,
        Err(error) => return damaged(applied, LOG, error),
    };
    if !log.covers(applied, log.last()) {
        return damaged(applied, DATA, Error::Damaged("is older than the log reaches back"));
    }
    // An entry that has not been applied may still be replaced.
    writer.finish(log.entries.range(..=applied).map(|(index, hash)| (*index, *hash)))?;
    let has_moved = known.index != applied;
    let damage = compare(known, Reader::open(draft), &log);
    if damage.is_none()
        && has_moved
        && let Err(error) = keep(draft, store)
    {
        tracing::warn!("Cannot keep the checksums: {error}");
    }
    let last_write = if applied > log.last() { applied } else { log.last_write };
    Ok(Report { index: applied.max(log.last()), last_write, damage })
}

fn read_applied(data: &Bolt) -> Result<u64, Error> {
    let mut applied = 0;
    data.scan("config", &mut |key, value| {
        if key == b"latest_indexes" {
            applied = wire::applied_index(value).ok_or(Error::Damaged("has a broken index"))?;
        }
        Ok(())
    })?;
    Ok(applied)
}

/// `None` if there is no data.
fn read_data(store: &Path, draft: &Path) -> Result<Option<(u64, Writer)>, Error> {
    let Some(data) = Bolt::open(&store.join(DATA))? else { return Ok(None) };
    let applied = read_applied(&data)?;
    let mut writer = Writer::create(draft, applied)?;
    data.scan("data", &mut |key, value| match key.starts_with(CHUNKS) {
        true => Ok(()),
        false => Ok(writer.add((hash(key), hash(value)))?),
    })?;
    Ok((applied > 0).then_some((applied, writer)))
}

fn read_log(store: &Path, checked_until: u64) -> Result<Log, Error> {
    let file = Bolt::open(&store.join(LOG))?.ok_or(Error::Damaged("is missing or empty"))?;
    let mut log = Log::default();
    file.scan("conf", &mut |_, _| Ok(()))?;
    file.scan("logs", &mut |key, entry| {
        let index = wire::big_endian(key);
        let decoded = Entry::decode(index, entry).ok_or(Error::Damaged("has a broken entry"))?;
        let effect = decoded.effect();
        if !is_housekeeping(&effect) {
            log.last_write = index;
        } else if index.saturating_sub(1) > log.last() {
            log.last_write = index - 1;
        }
        log.entries.insert(index, hash(entry));
        match effect {
            _ if index <= checked_until => {}
            Effect::Unknown => log.has_chunks = true,
            Effect::Changes(changes) => {
                for (key, value) in changes {
                    log.touched.insert(hash(key));
                    log.written.insert((hash(key), hash(value)));
                }
            }
        }
        Ok(())
    })?;
    Ok(log)
}

fn is_housekeeping(effect: &Effect) -> bool {
    let is_own = |key: &[u8]| HOUSEKEEPING.iter().any(|own| key.starts_with(own.as_bytes()));
    matches!(effect, Effect::Changes(changes) if changes.iter().all(|(key, _)| is_own(key)))
}

fn compare(mut known: Reader, mut found: Reader, log: &Log) -> Option<Damage> {
    let (mut possible, mut untouched) = (log.written.clone(), [0_u64; 2]);
    let fold = |sum: u64, (key, value): Pair| sum.wrapping_add(key ^ value.rotate_left(1));
    for pair in known.by_ref() {
        match log.touched.contains(&pair.0) {
            true => _ = possible.insert(pair),
            false => untouched[0] = fold(untouched[0], pair),
        }
    }
    let mut is_explained = true;
    for pair in found.by_ref() {
        match log.touched.contains(&pair.0) {
            true => is_explained &= possible.contains(&pair),
            false => untouched[1] = fold(untouched[1], pair),
        }
    }
    // A restore, or a copy from the leader, replaces the data and leaves a gap in the log.
    let can_tell = !log.has_chunks && log.covers(known.index, found.index);
    if can_tell && !(is_explained && untouched[0] == untouched[1]) {
        return Some(Damage { file: DATA, what: "differs from what Vault wrote" });
    }
    let differs = |(index, hash): Pair| log.entries.get(&index).is_some_and(|now| *now != hash);
    known.any(differs).then_some(Damage { file: LOG, what: "differs from what Vault wrote" })
}

fn keep(draft: &Path, store: &Path) -> io::Result<()> {
    let next = store.join(format!("{CHECKSUMS}.next"));
    let mut file = File::create(&next)?;
    io::copy(&mut File::open(draft)?, &mut file)?;
    file.sync_all()?;
    fs::rename(next, store.join(CHECKSUMS))
}
