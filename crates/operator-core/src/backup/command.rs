//! The subcommands that the operator's own image runs inside a backup or restore Job, and those that list backups.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;

use super::listing::{self, Listing};
use super::retention::Stored;
use super::store::{Store, UNFINISHED};
use super::{
    CHOSEN_FILE, Candidates, DEADLINE, ESCROW_FILE, ESCROW_SUFFIX, FILE, KEYS_FILE, Restore,
    Retention, Series, Target, latest,
};
use crate::pods::TERMINATION_LOG;

/// The subcommands for backups. Use this type as the operator's
/// [`Command`](crate::Operator::Command), or flatten it into that type.
#[derive(clap::Subcommand, Debug)]
#[command(about = None, long_about = None)]
pub enum Command {
    /// In a backup Job: stores the backup, then removes the oldest ones
    #[command(hide = true)]
    Publish {
        /// The volume or bucket, in JSON
        #[arg(long, value_parser = target)]
        target: Target,
        /// How the backups of this resource are named
        #[command(flatten)]
        series: Series,
        /// How many of the series are kept
        #[command(flatten)]
        retention: Retention,
    },
    /// In a restore: brings a backup into the pod
    #[command(hide = true)]
    Fetch {
        /// The volume or bucket, in JSON
        #[arg(long, value_parser = target)]
        target: Target,
        /// The backup's name, or "latest"
        #[arg(long)]
        file: String,
        /// The backups that "latest" may stand for
        #[command(flatten)]
        candidates: Candidates,
    },
    /// Prints a pod that lists the backups on a volume or in a bucket, for kubectl run --overrides
    BackupsPod(Listing),
    /// In that pod: prints the backups once its input has ended
    #[command(hide = true)]
    ListBackups {
        /// The volume or bucket, in JSON
        #[arg(long, value_parser = target)]
        target: Target,
    },
}

fn target(json: &str) -> serde_json::Result<Target> {
    serde_json::from_str(json)
}

impl Command {
    /// Runs the subcommand.
    pub async fn run(self) -> Result<()> {
        // The resource's status quotes only the last line of the log, so put the whole error on one line.
        self.transfer().await.map_err(|error| anyhow!(format!("{error:#}").replace('\n', " ")))
    }

    async fn transfer(self) -> Result<()> {
        match self {
            Self::Publish { target, series, retention } => {
                let store = Store::open(&target)?;
                let keys = tokio::fs::read_to_string(KEYS_FILE).await.ok();
                let keys = keys.map(|keys| keys.trim().parse()).transpose();
                let keys = keys.context("the keys of the backup were not counted")?;
                let (source, now) = (Path::new(FILE), Timestamp::now());
                let escrow = Some(Path::new(ESCROW_FILE)).filter(|file| file.exists());
                let result = publish(&store, source, escrow, keys, &series, retention, now).await?;
                tracing::info!("Stored {result}");
                Ok(tokio::fs::write(TERMINATION_LOG, result).await?)
            }
            Self::Fetch { target, file, candidates } => {
                let restore = Restore { file, target };
                let store = Store::open(&restore.target)?;
                let mut file = restore.file.clone();
                if restore.is_latest() {
                    let chosen = choose_once(&store, &candidates, Path::new(CHOSEN_FILE)).await;
                    file = chosen.context("cannot choose the latest backup")?;
                }
                let fetched = store.get(&file, Path::new(FILE)).await;
                fetched.with_context(|| format!("cannot fetch {file}"))?;
                if restore.is_latest() {
                    tokio::fs::write(TERMINATION_LOG, file).await?;
                }
                Ok(())
            }
            Self::BackupsPod(listing) => {
                Ok(writeln!(std::io::stdout(), "{}", serde_json::json!(listing.pod()))?)
            }
            Self::ListBackups { target } => {
                // kubectl does not show what a pod prints before it has attached. The input ends only after that.
                std::io::copy(&mut std::io::stdin(), &mut std::io::sink())?;
                let files =
                    Store::open(&target)?.list().await.context("cannot list the backups")?;
                Ok(std::io::stdout().write_all(listing::table(&files).as_bytes())?)
            }
        }
    }
}

/// The name of the latest backup, or the name in the file `note` if an earlier run in this pod has chosen one.
async fn choose_once(store: &Store, candidates: &Candidates, note: &Path) -> Result<String> {
    let noted = tokio::fs::read_to_string(note).await.unwrap_or_default();
    if !noted.is_empty() {
        return Ok(noted);
    }
    let file = latest::choose(&store.list().await?, candidates)?;
    tokio::fs::write(note, &file).await?;
    Ok(file)
}

/// Stores the backup, then removes those that retention does not keep. Returns the backup's name, and on a
/// second line the error if older backups could not be removed.
async fn publish(
    store: &Store,
    source: &Path,
    escrow: Option<&Path>,
    keys: Option<u64>,
    series: &Series,
    retention: Retention,
    now: Timestamp,
) -> Result<String> {
    let name = series.name(now, keys);
    // The encrypted keys are stored first and removed last, so that no backup is ever without them.
    let escrow_of = |backup: &str| format!("{backup}{ESCROW_SUFFIX}");
    if let Some(escrow) = escrow {
        store.put(escrow, &escrow_of(&name)).await.context("cannot store the backup's keys")?;
    }
    if let Err(error) = store.put(source, &name).await {
        // An upload that reports a failure may still have been stored.
        let is_absent = |files: Vec<(String, u64)>| files.iter().all(|(file, _)| *file != name);
        if escrow.is_some() && store.list().await.is_ok_and(is_absent) {
            store.remove(&escrow_of(&name)).await.ok();
        }
        return Err(error.context("cannot store the backup"));
    }
    let pruned = async {
        let files = store.list().await?;
        let abandoned = files.iter().map(|(name, _)| name).filter(|name| {
            let whole = name.strip_suffix(UNFINISHED);
            let begun = whole.and_then(|name| series.parse(name.trim_end_matches(ESCROW_SUFFIX)));
            begun.is_some_and(|(begun, _)| now.as_second() - begun.as_second() > DEADLINE)
        });
        let stored = files.iter().filter_map(|(name, bytes)| {
            let (time, keys) = series.parse(name)?;
            Some(Stored { name: name.clone(), time, bytes: *bytes, keys })
        });
        for old in abandoned.chain(&retention.surplus(stored.collect(), &name)) {
            store.remove(old).await?;
            if files.iter().any(|(file, _)| *file == escrow_of(old)) {
                store.remove(&escrow_of(old)).await?;
            }
        }
        anyhow::Ok(())
    };
    // A pruning error must not fail the backup Job: its retry would store yet another backup.
    Ok(match pruned.await {
        Ok(()) => name,
        Err(error) => format!("{name}\nOlder backups cannot be removed: {error:#}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_pod_that_starts_again_fetches_the_same_latest_backup() {
        let (work, volume) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (store, note) = (Store::Folder(volume.path().into()), work.path().join("chosen"));
        let names = ["db-ab-1-20300101T030000Z.rdb", "db-ab-1-20300102T030000Z.rdb"];
        for name in names {
            std::fs::write(volume.path().join(name), "data").unwrap();
            assert_eq!(
                choose_once(&store, &Candidates::any("rdb"), &note).await.unwrap(),
                names[0]
            );
        }
    }

    #[tokio::test]
    async fn encrypted_keys_come_and_go_with_their_backup() {
        let (work, volume) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let store = Store::Folder(volume.path().into());
        let [source, escrow, missing] =
            ["backup", "escrow", "missing"].map(|name| work.path().join(name));
        std::fs::write(&source, "a snapshot").unwrap();
        std::fs::write(&escrow, "keys").unwrap();
        let series = Series::new("db", "uid", "1", "snap");
        let two = Retention { keep: 2, daily: 0, weekly: 0, days_after_drop: 1 };
        let at = |second| Timestamp::from_second(second).unwrap();
        // The user has moved this backup elsewhere, and still needs its keys.
        let archived = series.name(at(0), None) + ESCROW_SUFFIX;
        std::fs::write(volume.path().join(&archived), "keys").unwrap();
        for (second, source, escrow) in [
            (1, &source, None),
            (2, &source, Some(&escrow)),
            (3, &source, Some(&escrow)),
            (4, &source, Some(&escrow)),
            (5, &missing, Some(&escrow)),
            (6, &source, Some(&missing)),
        ] {
            let escrow = escrow.map(|file| file.as_path());
            let result = publish(&store, source, escrow, None, &series, two, at(second)).await;
            assert_eq!(result.is_ok(), second < 5, "{result:?}");
        }
        let mut names = Vec::from_iter(store.list().await.unwrap().into_iter().map(|file| file.0));
        names.sort();
        let kept = [3, 4].map(|second| series.name(at(second), None));
        let kept = kept.into_iter().flat_map(|name| [name.clone(), name + ESCROW_SUFFIX]);
        assert_eq!(names, Vec::from_iter([archived].into_iter().chain(kept)));
    }

    #[tokio::test]
    async fn only_a_backup_that_was_stored_whole_pushes_out_another() {
        let (work, volume) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (store, source) = (Store::Folder(volume.path().into()), work.path().join("backup"));
        let series = Series::new("db", "uid", "1", "rdb");
        let one = Retention { keep: 1, daily: 0, weekly: 0, days_after_drop: 1 };
        let at = |second| Timestamp::from_second(second).unwrap();
        let stored = async || {
            let files = store.list().await.unwrap();
            let mut names: Vec<_> = files.into_iter().map(|(name, _)| name).collect();
            names.sort();
            names
        };
        std::fs::write(&source, "first").unwrap();
        let first = publish(&store, &source, None, None, &series, one, at(0)).await.unwrap();

        std::fs::write(&source, "").unwrap();
        assert!(publish(&store, &source, None, None, &series, one, at(1)).await.is_err());
        // Opening a folder works, and reading it fails in the middle of the copy.
        assert!(publish(&store, work.path(), None, None, &series, one, at(2)).await.is_err());
        assert_eq!(stored().await, [first]);

        let [abandoned, running] =
            [3, 5].map(|second| format!("{}{UNFINISHED}", series.name(at(second), None)));
        for name in [&abandoned, &running] {
            std::fs::write(volume.path().join(name), "half").unwrap();
        }
        std::fs::write(&source, "second").unwrap();
        let second =
            publish(&store, &source, None, None, &series, one, at(DEADLINE + 4)).await.unwrap();
        assert_eq!(stored().await, [running, second.clone()]);
        store.get(&second, &work.path().join("fetched")).await.unwrap();
        assert_eq!(std::fs::read(work.path().join("fetched")).unwrap(), b"second");
    }
}
