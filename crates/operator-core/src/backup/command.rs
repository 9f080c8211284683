//! What the operator's own image does in a backup or restore Job.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;

use super::store::{Store, UNFINISHED};
use super::{DEADLINE, FILE, Series, Target};

/// The kubelet copies this file into the pod's status.
const RESULT: &str = "/dev/termination-log";

/// Make it the operator's [`Command`](crate::Operator::Command), or flatten it into that.
#[derive(clap::Subcommand, Debug)]
#[command(about = None, long_about = None)]
pub enum Command {
    /// In a backup Job: stores the backup, then removes the oldest ones
    #[command(hide = true)]
    Publish {
        /// The volume or bucket, in JSON
        #[arg(long, value_parser = target)]
        target: Target,
        /// Its place among the others
        #[command(flatten)]
        series: Series,
        /// How many of the series are kept
        #[arg(long)]
        keep: u32,
    },
    /// In a restore: brings a backup into the pod
    #[command(hide = true)]
    Fetch {
        /// The volume or bucket, in JSON
        #[arg(long, value_parser = target)]
        target: Target,
        /// The backup's name
        #[arg(long)]
        file: String,
    },
}

fn target(json: &str) -> serde_json::Result<Target> {
    serde_json::from_str(json)
}

impl Command {
    /// Does the work.
    pub async fn run(self) -> Result<()> {
        // The status quotes the last line of the log, and a server's complaint may have several.
        self.transfer().await.map_err(|error| anyhow!(format!("{error:#}").replace('\n', " ")))
    }

    async fn transfer(self) -> Result<()> {
        match self {
            Self::Publish { target, series, keep } => {
                let store = Store::open(&target)?;
                let result =
                    publish(&store, Path::new(FILE), &series, keep, Timestamp::now()).await?;
                tracing::info!("Stored {result}");
                Ok(tokio::fs::write(RESULT, result).await?)
            }
            Self::Fetch { target, file } => {
                let fetched = Store::open(&target)?.get(&file, Path::new(FILE)).await;
                fetched.with_context(|| format!("cannot fetch {file}"))
            }
        }
    }
}

/// Returns the backup's name, and on a second line why older ones could not be removed.
async fn publish(
    store: &Store,
    source: &Path,
    series: &Series,
    keep: u32,
    now: Timestamp,
) -> Result<String> {
    let name = series.name(now);
    store.put(source, &name).await.context("cannot store the backup")?;
    let pruned = async {
        let stored = store.list().await?;
        let abandoned = stored.iter().filter(|name| {
            let begun = name.strip_suffix(UNFINISHED).and_then(|name| series.time(name));
            begun.is_some_and(|begun| now.as_second() - begun.as_second() > DEADLINE)
        });
        for old in abandoned.chain(&series.surplus(stored.clone(), &name, keep)) {
            store.remove(old).await?;
        }
        anyhow::Ok(())
    };
    // Failing the Job would take another backup, and make it worse.
    Ok(match pruned.await {
        Ok(()) => name,
        Err(error) => format!("{name}\nOlder backups cannot be removed: {error:#}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_backup_that_was_stored_whole_pushes_out_another() {
        let (work, volume) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (store, source) = (Store::Folder(volume.path().into()), work.path().join("backup"));
        let series = Series::new("db", "uid", "1", "rdb");
        let at = |second| Timestamp::from_second(second).unwrap();
        let stored = async || {
            let mut names = store.list().await.unwrap();
            names.sort();
            names
        };
        std::fs::write(&source, "first").unwrap();
        let first = publish(&store, &source, &series, 1, at(0)).await.unwrap();

        std::fs::write(&source, "").unwrap();
        assert!(publish(&store, &source, &series, 1, at(1)).await.is_err());
        // Opening a folder works, and reading it fails in the middle of the copy.
        assert!(publish(&store, work.path(), &series, 1, at(2)).await.is_err());
        assert_eq!(stored().await, [first]);

        let [abandoned, running] = [3, 5].map(|it| format!("{}{UNFINISHED}", series.name(at(it))));
        for name in [&abandoned, &running] {
            std::fs::write(volume.path().join(name), "half").unwrap();
        }
        std::fs::write(&source, "second").unwrap();
        let second = publish(&store, &source, &series, 1, at(DEADLINE + 4)).await.unwrap();
        assert_eq!(stored().await, [running, second.clone()]);
        store.get(&second, &work.path().join("fetched")).await.unwrap();
        assert_eq!(std::fs::read(work.path().join("fetched")).unwrap(), b"second");
    }
}
