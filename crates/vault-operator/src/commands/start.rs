//! The entrypoint of Vault's container on Raft storage. It checks the data files, and then replaces
//! itself with Vault.
//!
//! Raft trusts every member to remember the writes that it has acknowledged. A member whose volume was emptied, damaged
//! or restored from an old copy could help to elect a leader that lacks data, or could be initialised a second time. So
//! such a pod does not start Vault. It waits until the other pods are shown to hold the data, moves its own files
//! aside, and joins as a new member.
//!
//! This works while the operator is down. It is not an init container, because those do not run
//! again when only Vault's container restarts.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use operator_core::pods::TERMINATION_LOG;
use serde_json::json;

use super::member::Member;
use super::store::{self, CHECKSUMS, DATA, LOG, Report};
use crate::model::{Flaw, Marks, Version};
use crate::names::{CLUSTER_PORT, CONFIG_DIR, STORE, VOLUME_DIR};

const POLL: Duration = Duration::from_secs(2);
/// A file in the pod's own folder, with the flaw that the pod's status already shows.
const REPORTED: &str = "reported";
/// A file in the pod's own folder. It grows by one byte at each start, and the sidecar deletes it
/// once Vault is unsealed, so its length counts the starts that failed.
pub const STARTS: &str = "starts";
/// After this many failed starts, files that a later Vault version has opened are taken to be
/// unreadable for this version.
const CRASH_LIMIT: usize = 3;
/// A file in Vault's storage folder, with the highest version that has opened the storage.
pub const OPENED_BY: &str = "opened-by";
/// A folder on the data volume, with the files that this pod last gave up to join anew.
const REBUILT: &str = "set-aside-rebuilt";

#[derive(clap::Args)]
pub struct Start {
    #[command(flatten)]
    member: Member,
    /// The pod whose data the last recovery keeps
    #[arg(long, default_value = "")]
    survivor: String,
    /// Vault's version
    #[arg(long)]
    vault_version: String,
    /// Vault's command line
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl Start {
    pub async fn run(&self) -> Result<()> {
        let volume = Path::new(VOLUME_DIR);
        let pod_folder = Path::new(CONFIG_DIR);
        self.await_usable_files(volume, pod_folder).await?;
        let starts = fs::read(pod_folder.join(STARTS)).unwrap_or_default();
        let is_too_new = self.opened_by(volume) > Version::parse(&self.vault_version);
        if is_too_new
            && starts.len() >= CRASH_LIMIT
            && self.member.others_hold_the_data(false).await
        {
            tracing::warn!("Vault keeps ending on files that a later version has opened");
            set_aside(volume, REBUILT)?;
        }
        if store::applied(&volume.join(STORE)).is_none_or(|index| index == 0) {
            // The storage is empty, so any checksums describe data that is gone.
            _ = fs::remove_file(volume.join(STORE).join(CHECKSUMS));
        }
        if self.opened_by(volume) < Version::parse(&self.vault_version) {
            // An error is ignored, because Vault must start on a full disk too.
            _ = fs::write(volume.join(STORE).join(OPENED_BY), &self.vault_version);
        }
        fs::write(pod_folder.join(STARTS), [&starts[..], b"."].concat())?;
        fs::write(pod_folder.join(REPORTED), "")?;
        fs::write(TERMINATION_LOG, "")?;
        let (program, arguments) = self.command.split_first().context("there is no command")?;
        Err(Command::new(program).args(arguments).exec()).context(format!("cannot run {program}"))
    }

    /// Returns once the files have no flaw, or have been moved aside because the other pods hold
    /// the data. Until then the flaw is reported in the container's termination message.
    async fn await_usable_files(&self, volume: &Path, pod_folder: &Path) -> Result<()> {
        let mut changed = None;
        let mut report = None;
        loop {
            let times = Some(change_times(volume));
            if changed != times {
                (changed, report) = (times, inspect(volume, pod_folder));
            }
            let marks = self.member.marks();
            let Some(flaw) = self.find_flaw(volume, report.as_ref(), marks.as_ref())? else {
                return Ok(());
            };
            if self.member.others_hold_the_data(false).await {
                tracing::warn!("This pod {flaw}. The others hold the data, so it joins them anew");
                return self.discard_files(volume, &flaw);
            }
            let message = json!(flaw).to_string();
            fs::write(TERMINATION_LOG, &message)?;
            // The kubelet shows the message only after the container has exited, so exit once for
            // each new message.
            if fs::read_to_string(pod_folder.join(REPORTED)).ok().as_ref() != Some(&message) {
                fs::write(pod_folder.join(REPORTED), message)?;
                bail!("this pod {flaw}. Vault starts once the others are shown to hold the data");
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Returns the reason why Vault must not start on this volume, if there is one.
    ///
    /// During a recovery from lost quorum this also prepares the volume: the surviving pod gets its
    /// `peers.json`, and an empty volume is noted as being newer than the recovery.
    fn find_flaw(
        &self,
        volume: &Path,
        report: Option<&Report>,
        marks: Option<&Marks>,
    ) -> Result<Option<Flaw>> {
        let Member { pod, recovery, .. } = &self.member;
        let is_empty = report == Some(&Report::default());
        let index = report.map_or(0, |report| report.index);
        // The operator records new Raft indexes (the marks) only once the survivor, the pod whose data a recovery
        // keeps, leads. From then on that pod is checked like any other member.
        if !recovery.is_empty() && self.survivor == *pod && marks.is_none() {
            if report.is_some() && index == 0 {
                return Ok(Some(report.and_then(damage).unwrap_or(Flaw::Empty)));
            }
            return self.write_peers_json(volume, report).map(|()| None);
        }
        if !self.has_seen_recovery(volume)? {
            if !is_empty {
                return Ok(Some(Flaw::Superseded { index }));
            }
            self.note_recovery(volume)?;
        }
        let had = marks.and_then(|marks| marks.members.get(pod)).copied().unwrap_or_default();
        Ok(report.and_then(|report| match damage(report) {
            None if index >= had => None,
            None if is_empty => Some(Flaw::Empty),
            None => Some(Flaw::Behind { index, had }),
            damaged => damaged,
        }))
    }

    /// Writes the `peers.json` that makes Vault start as a one-member cluster on the existing
    /// files. It does so once for each recovery.
    fn write_peers_json(&self, volume: &Path, report: Option<&Report>) -> Result<()> {
        if self.has_seen_recovery(volume)? {
            return Ok(());
        }
        let Member { pod, pod_domain, recovery, .. } = &self.member;
        let store = volume.join(STORE);
        let is_log_damaged =
            report.and_then(|report| report.damage).is_some_and(|damage| damage.file == LOG);
        if is_log_damaged && store.join(LOG).try_exists()? {
            fs::rename(store.join(LOG), volume.join(format!("set-aside-{recovery}-raft.db")))?;
        }
        if store.join(CHECKSUMS).try_exists()? {
            fs::remove_file(store.join(CHECKSUMS))?;
        }
        let raft = store.join("raft");
        let address = format!("{pod}.{pod_domain}:{CLUSTER_PORT}");
        let peers = json!([{ "id": pod, "address": address, "non_voter": false }]).to_string();
        fs::create_dir_all(&raft)?;
        fs::write(raft.join("peers.json"), peers).context("cannot write peers.json")?;
        File::open(raft.join("peers.json"))?.sync_all()?;
        File::open(raft)?.sync_all()?;
        self.note_recovery(volume)
    }

    /// Moves the flawed files aside, so that Vault joins the cluster with empty storage.
    ///
    /// Files from before a recovery may hold writes that the surviving pod lacks. They get a folder
    /// of their own, which later rebuilds do not overwrite.
    fn discard_files(&self, volume: &Path, flaw: &Flaw) -> Result<()> {
        match flaw {
            Flaw::Superseded { .. } => {
                set_aside(volume, &format!("set-aside-{}", self.member.recovery))?;
                self.note_recovery(volume)
            }
            _ => set_aside(volume, REBUILT),
        }
    }

    fn has_seen_recovery(&self, volume: &Path) -> Result<bool> {
        let id = &self.member.recovery;
        Ok(id.is_empty() || volume.join(format!("recovery-{id}")).try_exists()?)
    }

    fn note_recovery(&self, volume: &Path) -> Result<()> {
        File::create(volume.join(format!("recovery-{}", self.member.recovery)))?.sync_all()?;
        Ok(File::open(volume)?.sync_all()?)
    }

    fn opened_by(&self, volume: &Path) -> Option<Version> {
        Version::parse(&fs::read_to_string(volume.join(STORE).join(OPENED_BY)).ok()?)
    }
}

/// Checks the files. Returns `None` if the check itself fails, and Vault is then started on the
/// files as they are.
fn inspect(volume: &Path, pod_folder: &Path) -> Option<Report> {
    let checked = store::check(&volume.join(STORE), &pod_folder.join(CHECKSUMS));
    checked.inspect_err(|error| tracing::warn!("Cannot check the files: {error}")).ok()
}

fn damage(report: &Report) -> Option<Flaw> {
    let damage = report.damage.map(|damage| format!("{} {}", damage.file, damage.what))?;
    Some(Flaw::Damaged { index: report.index, damage })
}

fn change_times(volume: &Path) -> [Option<SystemTime>; 2] {
    [DATA, LOG].map(|file| fs::metadata(volume.join(STORE).join(file)).ok()?.modified().ok())
}

/// Renames the storage folder to `folder`, replacing what was there. If the storage has neither of
/// Vault's two files, `folder` is left as it is.
fn set_aside(volume: &Path, folder: &str) -> Result<()> {
    let store = volume.join(STORE);
    let aside = volume.join(folder);
    if change_times(volume) != [None, None] {
        if aside.try_exists()? {
            fs::remove_dir_all(&aside)?;
        }
        fs::rename(&store, &aside).context("cannot set the storage aside")?;
        tracing::info!("Moved the storage to {}", aside.display());
    }
    fs::create_dir_all(&store)?;
    Ok(File::open(volume)?.sync_all()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::store::tests::{BOTH, Sample};
    use crate::tests::fixtures::marks;

    const PEERS: &str = "raft/peers.json";

    fn pod(recovery: &str, survivor: &str) -> Start {
        let member = Member { pod: "v-0".into(), recovery: recovery.into(), ..Member::default() };
        Start { member, survivor: survivor.into(), vault_version: "1.21".into(), command: vec![] }
    }

    fn find_flaw(pod: &Start, sample: &Sample, marks: Option<&Marks>) -> Option<Flaw> {
        pod.find_flaw(sample.volume(), Some(&sample.check()), marks).unwrap()
    }

    #[test]
    fn a_member_starts_only_with_all_that_it_had_and_may_lag_behind_the_others() {
        let had = Sample::new().put("late", BOTH).check().index;
        let (pod, sample, mut marks) = (pod("", ""), Sample::new(), marks(had, 3));
        assert_eq!(find_flaw(&pod, &sample, None), None, "a new Vault");
        assert_eq!(find_flaw(&pod, &sample, Some(&marks)), Some(Flaw::Empty));
        let index = sample.put("early", BOTH).check().index;
        assert_eq!(find_flaw(&pod, &sample, Some(&marks)), Some(Flaw::Behind { index, had }));
        marks.members.insert("v-0".into(), index);
        assert_eq!(find_flaw(&pod, &sample, Some(&marks)), None);
        assert_eq!(find_flaw(&pod, sample.edit(DATA, Vec::clear), Some(&marks)), Some(Flaw::Empty));
        let damaged = find_flaw(&pod, sample.put("late", BOTH).flip(DATA, "secret-25", 40), None);
        assert!(matches!(damaged, Some(Flaw::Damaged { index, .. }) if index == had));
    }

    #[test]
    fn the_survivor_writes_peers_json_once_and_never_on_a_restored_volume() {
        let survivor = pod("ab", "v-0");
        let sample = Sample::new();
        assert_eq!(find_flaw(&survivor, &sample, None), Some(Flaw::Empty));
        sample.put("late", BOTH).edit(LOG, |bytes| bytes.truncate(9000));
        assert_eq!(find_flaw(&survivor, &sample, None), None);
        assert!(sample.volume().join("set-aside-ab-raft.db").exists());
        fs::remove_file(sample.file(PEERS)).unwrap();
        assert!(find_flaw(&survivor, &sample, None).is_none() && !sample.file(PEERS).exists());

        let put_back = Sample::new();
        let flaw = find_flaw(&survivor, put_back.put("late", BOTH), Some(&marks(1, 3)));
        assert!(matches!(flaw, Some(Flaw::Superseded { .. })) && !put_back.file(PEERS).exists());
    }

    #[test]
    fn data_from_before_a_recovery_is_set_aside_once_and_outlasts_later_rebuilds() {
        let other = pod("ab", "v-1");
        let sample = Sample::new();
        let flaw = find_flaw(&other, sample.put("early", BOTH), None).unwrap();
        assert!(sample.file(DATA).exists(), "the others have not been asked yet");
        other.discard_files(sample.volume(), &flaw).unwrap();
        assert!(!sample.file(DATA).exists());
        assert_eq!(find_flaw(&other, sample.put("late", BOTH), None), None);
        for _ in 0..2 {
            other.discard_files(sample.volume(), &Flaw::Empty).unwrap();
        }
        for folder in ["set-aside-ab", REBUILT] {
            assert!(sample.volume().join(folder).join(DATA).exists(), "{folder}");
        }
    }
}
