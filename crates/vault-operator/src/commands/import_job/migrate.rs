//! Copies the storage of a stopped Vault, called the source, to Raft on the first pod's volume, by running
//! `operator migrate`. The data stays encrypted, so this needs no keys.
//!
//! The copy is made in a folder of its own, and becomes Vault's storage only once it is whole and the source is shown to
//! have stood still. So the Job can be killed and run again at any point.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::source::Source;
use crate::commands::start::OPENED_BY;
use crate::model::import::{Findings, Obstacle, Origin, Reason, Report, SOURCE_ETCD, Task};
use crate::names::{CLUSTER_PORT, CONFIG_DIR, IMPORT_DIR, IMPORT_KEYS_DIR, STORE, VOLUME_DIR};
use crate::resources::hcl;

/// The folder on the volume that the copy is made in.
const DRAFT: &str = "import-draft";
/// A file in Vault's storage folder, which says that this program made that folder.
const IMPORTED: &str = "imported";
/// A file in the pod's own folder, with the time at which the source was last found running.
const LAST_RUNNING: &str = "last-running";
const HOLDS_LOCK: &str = "A server of the source holds its lock in etcd";
/// The start of the name of a file on the volume that exists while `operator migrate` may hold its lock in the source's storage.
const LOCKING: &str = "import-locking";

pub async fn run(task: &Task, source: &Source) -> Report {
    let (began, note) = (Timestamp::now(), Path::new(CONFIG_DIR).join(LAST_RUNNING));
    let obstacle = if matches!(task.source.origin, Origin::Etcd { .. }) && source.is_serving().await
    {
        Ok(Some(running("The source answers at its address")))
    } else {
        let folders = Folders {
            volume: VOLUME_DIR.into(),
            scratch: CONFIG_DIR.into(),
            old: IMPORT_DIR.into(),
        };
        let (task, has_tls) = (task.clone(), source.has(SOURCE_ETCD[0]));
        let copied = tokio::task::spawn_blocking(move || folders.copy(&task, has_tls)).await;
        copied.map_err(anyhow::Error::from).flatten()
    };
    let failed =
        |error| Reason::MigrationFailed.because(format!("The data is not copied: {error:#}"));
    if let Some(obstacle) = obstacle.map_err(failed)? {
        _ = fs::write(note, began.to_string());
        return Err(obstacle);
    }
    let stopped = fs::read_to_string(note).ok().and_then(|time| time.parse().ok());
    Ok(Findings { stopped, ..Findings::default() })
}

fn running(sign: &str) -> Obstacle {
    Reason::SourceRunning
        .because(format!("{sign}. Stop all of its servers, and keep them from coming back"))
}

struct Folders {
    /// The first pod's volume.
    volume: PathBuf,
    scratch: PathBuf,
    /// The source's volume, which is read-only.
    old: PathBuf,
}

/// What `operator migrate` has logged.
#[derive(Default)]
struct Log {
    has_keyring: bool,
    /// Every unsealed server on etcd has a key under `core/lock/`, whether it leads or waits to.
    has_lock: bool,
    last_error: String,
}

impl Folders {
    fn copy(&self, task: &Task, has_tls: bool) -> Result<Option<Obstacle>> {
        let (store, draft) = (self.volume.join(STORE), self.volume.join(DRAFT));
        let is_empty = fs::read_dir(&store).map_or(true, |mut files| files.next().is_none());
        let is_unopened_copy = store.join(IMPORTED).exists() && !store.join(OPENED_BY).exists();
        ensure!(is_empty || is_unopened_copy, "the first pod's volume holds data of its own");
        if !is_empty {
            // One rename, so that a kill leaves no folder that is half of a copy.
            remove(&draft)?;
            fs::rename(&store, &draft)?;
        }
        remove(&draft)?;
        fs::create_dir_all(&draft)?;
        let (storage, old) = match &task.source.origin {
            Origin::File { path, .. } => {
                let (old, mirror) = (self.old.join(path), self.scratch.join("source"));
                ensure!(
                    old.join("core/_keyring")
                        .try_exists()
                        .context("cannot read the source's volume")?,
                    "the source's volume has no core/_keyring. Set spec.importFrom.file.path to the folder with core"
                );
                link(&old, &mirror)?;
                (
                    hcl::block_of(
                        "storage_source \"file\"",
                        [("path", mirror.display().to_string())],
                    ),
                    Some(old),
                )
            }
            Origin::Etcd { endpoints, path } => {
                // The copy alone would miss a server that writes while it begins, and stops before it gets to the locks.
                let core =
                    etcd(endpoints, &format!("{}/core/", path.trim_end_matches('/')), has_tls);
                let nowhere = hcl::block_of("storage_destination \"inmem\"", []);
                if self.migrate(task, "probe", [core, nowhere])?.has_lock {
                    return Ok(Some(running(HOLDS_LOCK)));
                }
                (etcd(endpoints, path, has_tls), None)
            }
            Origin::Raft => anyhow::bail!("the source is on Raft"),
        };
        let changes = || {
            old.as_deref().map(last_changes).transpose().context("cannot read the source's files")
        };
        let before = changes()?;
        let raft = [
            ("path", draft.display().to_string()),
            ("node_id", task.names.pod(0)),
            ("performance_multiplier", "1".into()),
        ];
        let log = self.migrate(
            task,
            "copy",
            [storage, hcl::block_of("storage_destination \"raft\"", raft)],
        )?;
        if log.has_lock {
            return Ok(Some(running(HOLDS_LOCK)));
        }
        if changes()? != before {
            return Ok(Some(running("The source's files changed while they were copied")));
        }
        ensure!(log.has_keyring, "the source's storage holds no Vault. Check its path");
        fs::write(draft.join(IMPORTED), "")?;
        File::open(&draft)?.sync_all()?;
        fs::rename(&draft, &store)?;
        File::open(&self.volume)?.sync_all()?;
        Ok(None)
    }

    /// Runs `operator migrate` between the two storage `blocks`. `name` tells the kinds of run apart.
    fn migrate(&self, task: &Task, name: &str, blocks: [String; 2]) -> Result<Log> {
        let pod = task.names.pod(0);
        let address = format!("https://{pod}.{}:{CLUSTER_PORT}", task.names.pod_domain());
        let config = self.scratch.join("migrate.hcl");
        fs::write(&config, format!("{}\ncluster_addr = {address:?}\n", blocks.join("\n")))?;
        let command = |options: &[&str]| {
            let mut command = Command::new(task.flavor.program());
            command.args(["operator", "migrate", "-config"]).arg(&config).args(options);
            // The pod has these variables for a Vault of its own name, and they overrule the file.
            command.env("VAULT_RAFT_NODE_ID", &pod).env("VAULT_CLUSTER_ADDR", &address);
            command.env_remove("VAULT_LOG_LEVEL").env_remove("VAULT_LOG_FORMAT");
            command.stdout(Stdio::null()).stderr(Stdio::piped());
            command
        };
        let locking = self.volume.join(format!("{LOCKING}-{name}"));
        if locking.exists() {
            // An earlier run was killed, and its lock would stop both this run and the source itself.
            read_log(command(&["-reset"]))?;
        }
        File::create(&locking)?.sync_all()?;
        let log = read_log(command(&[]));
        // Unless it is killed, the command removes its lock. One that it has found there is someone else's.
        if log.is_ok() || log.as_ref().is_err_and(|error| error.to_string().contains("in progress"))
        {
            fs::remove_file(locking)?;
        }
        log
    }
}

/// Runs the command. Its log names every key, so that is not passed on.
fn read_log(mut command: Command) -> Result<Log> {
    let mut child = command.spawn().context("cannot run operator migrate")?;
    let mut log = Log::default();
    for line in BufReader::new(child.stderr.take().context("no output")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        match line.split_once("copied key: path=") {
            Some((_, key)) => {
                log.has_keyring |= key == "core/keyring";
                log.has_lock |= key.strip_prefix("core/").unwrap_or(key).starts_with("lock/");
            }
            None if line.starts_with("Error") => log.last_error = line,
            None => {}
        }
    }
    let status = child.wait()?;
    ensure!(status.success(), "operator migrate has ended with {status}. {}", log.last_error);
    Ok(log)
}

fn etcd(endpoints: &[String], path: &str, has_tls: bool) -> String {
    let settings = [
        ("address", endpoints.join(",")),
        ("etcd_api", "v3".into()),
        ("sync", "false".into()),
        ("path", path.into()),
    ];
    let files = SOURCE_ETCD.map(|file| format!("{IMPORT_KEYS_DIR}/{file}"));
    let tls = ["tls_cert_file", "tls_key_file", "tls_ca_file"].into_iter().zip(files);
    hcl::block_of("storage_source \"etcd\"", settings.into_iter().chain(tls.filter(|_| has_tls)))
}

fn remove(folder: &Path) -> io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}

/// Makes `mirror` show the files of `old` through links. `operator migrate` writes its lock into the folder `core` of
/// what it copies, so that folder is a real one.
fn link(old: &Path, mirror: &Path) -> io::Result<()> {
    remove(mirror)?;
    fs::create_dir_all(mirror.join("core"))?;
    for folder in ["", "core"] {
        for entry in fs::read_dir(old.join(folder))? {
            let name = entry?.file_name();
            let path = Path::new(folder).join(&name);
            if !["core", "lost+found", "core/_migration"].iter().any(|own| path == Path::new(own)) {
                symlink(old.join(&path), mirror.join(&path))?;
            }
        }
    }
    Ok(())
}

/// When each folder under `top` last had a file written, added or removed.
fn last_changes(top: &Path) -> io::Result<BTreeMap<PathBuf, SystemTime>> {
    let (mut times, mut folders) = (BTreeMap::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        let mut latest = fs::metadata(&folder)?.modified()?;
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let metadata = entry.metadata()?;
            latest = latest.max(metadata.modified()?);
            if metadata.is_dir() && entry.file_name() != "lost+found" {
                folders.push(entry.path());
            }
        }
        times.insert(folder, latest);
    }
    Ok(times)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::fixtures::import_task;

    #[test]
    fn data_that_vault_has_opened_or_that_no_import_made_is_never_replaced() {
        for files in [&["vault.db"][..], &["vault.db", IMPORTED, OPENED_BY]] {
            let volume = tempfile::tempdir().unwrap();
            let store = volume.path().join(STORE);
            fs::create_dir(&store).unwrap();
            files.iter().for_each(|file| fs::write(store.join(file), "").unwrap());
            let folders =
                Folders { volume: volume.path().into(), scratch: "".into(), old: "".into() };
            let error = folders.copy(&import_task(), false).unwrap_err();
            assert!(
                error.to_string().contains("data of its own") && store.join("vault.db").exists()
            );
        }
    }

    #[test]
    fn the_lock_goes_into_the_mirror_and_a_write_to_the_source_shows() {
        let top = tempfile::tempdir().unwrap();
        let (old, mirror) = (top.path().join("old"), top.path().join("mirror"));
        for file in ["core/_keyring", "core/_migration", "logical/a/_b", "lost+found/x"] {
            fs::create_dir_all(old.join(file).parent().unwrap()).unwrap();
            fs::write(old.join(file), "old").unwrap();
        }
        let before = last_changes(&old).unwrap();
        for _ in 0..2 {
            link(&old, &mirror).unwrap();
            fs::write(mirror.join("core/_migration"), "lock").unwrap();
        }
        assert!(mirror.join("logical/a/_b").exists() && !mirror.join("lost+found").exists());
        assert_eq!(fs::read_to_string(old.join("core/_migration")).unwrap(), "old");
        assert_eq!(last_changes(&old).unwrap(), before);
        let later = SystemTime::now() + std::time::Duration::from_secs(1);
        File::open(old.join("logical/a/_b")).unwrap().set_modified(later).unwrap();
        assert_ne!(last_changes(&old).unwrap(), before);
    }
}
