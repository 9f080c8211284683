//! The command of a Raft pod's container. It becomes Vault once the files are fit to vote and to be served.
//!
//! Raft trusts every member to remember what it has acknowledged. One that has forgotten can elect a leader that
//! lacks data, or be initialised anew. So such a pod waits until the others are shown to hold the data, sets
//! its files aside and joins them. That needs no operator, and is no init container because those do not run
//! again when Vault alone restarts.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use operator_core::pods::TERMINATION_LOG;
use serde_json::json;

use crate::marks::{Flaw, Marks};
use crate::member::Member;
use crate::names::{CLUSTER_PORT, CONFIG_DIR, STORE, VOLUME_DIR};
use crate::spec::Version;
use crate::store::{self, CHECKSUMS, DATA, LOG, Report};

const POLL: Duration = Duration::from_secs(2);
/// In the pod's own folder: the flaw that the pod's status already shows.
const REPORTED: &str = "reported";
/// In the pod's own folder: one byte for each start since Vault was last unsealed.
pub const STARTS: &str = "starts";
const CRASHES: usize = 3;
/// In the store: the highest version that has opened it.
const OPENED_BY: &str = "opened-by";
/// On the volume: the files that the last rebuild replaced.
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
        let (volume, own) = (Path::new(VOLUME_DIR), Path::new(CONFIG_DIR));
        self.await_fit_files(volume, own).await?;
        let starts = fs::read(own.join(STARTS)).unwrap_or_default();
        let is_too_new = self.opened_by(volume) > Version::parse(&self.vault_version);
        if is_too_new && starts.len() >= CRASHES && self.member.is_dispensable(false).await {
            tracing::warn!("Vault keeps ending on files that a later version has opened");
            set_aside(volume, REBUILT)?;
        }
        if store::applied(&volume.join(STORE)).is_none_or(|index| index == 0) {
            // They would be those of data that is gone.
            _ = fs::remove_file(volume.join(STORE).join(CHECKSUMS));
        }
        if self.opened_by(volume) < Version::parse(&self.vault_version) {
            // On a full disk Vault must start all the same.
            _ = fs::write(volume.join(STORE).join(OPENED_BY), &self.vault_version);
        }
        fs::write(own.join(STARTS), [&starts[..], b"."].concat())?;
        fs::write(own.join(REPORTED), "")?;
        fs::write(TERMINATION_LOG, "")?;
        let (program, arguments) = self.command.split_first().context("there is no command")?;
        Err(Command::new(program).args(arguments).exec()).context(format!("cannot run {program}"))
    }

    async fn await_fit_files(&self, volume: &Path, own: &Path) -> Result<()> {
        let (mut changed, mut report) = (None, None);
        loop {
            let times = Some(change_times(volume));
            if changed != times {
                (changed, report) = (times, inspect(volume, own));
            }
            let marks = self.member.marks();
            let Some(flaw) = self.admit(volume, report.as_ref(), marks.as_ref())? else {
                return Ok(());
            };
            if self.member.is_dispensable(false).await {
                tracing::warn!("This pod {flaw}. The others hold the data, so it joins them anew");
                return self.start_over(volume, &flaw);
            }
            let message = json!(flaw).to_string();
            fs::write(TERMINATION_LOG, &message)?;
            if fs::read_to_string(own.join(REPORTED)).ok().as_ref() != Some(&message) {
                fs::write(own.join(REPORTED), message)?;
                bail!("this pod {flaw}. Vault starts once the others are shown to hold the data");
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Brings the volume past a recovery where that needs nobody else, and says what is wrong with it.
    fn admit(
        &self,
        volume: &Path,
        report: Option<&Report>,
        marks: Option<&Marks>,
    ) -> Result<Option<Flaw>> {
        let Member { pod, recovery, .. } = &self.member;
        let is_empty = report == Some(&Report::default());
        let index = report.map_or(0, |report| report.index);
        // Marks are made only once the survivor leads. From then on it is a member like any other.
        if !recovery.is_empty() && self.survivor == *pod && marks.is_none() {
            if report.is_some() && index == 0 {
                return Ok(Some(report.and_then(damage).unwrap_or(Flaw::Empty)));
            }
            return self.lead_alone(volume, report).map(|()| None);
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

    /// Has Vault found a cluster of one on these files as they are, once.
    fn lead_alone(&self, volume: &Path, report: Option<&Report>) -> Result<()> {
        if self.has_seen_recovery(volume)? {
            return Ok(());
        }
        let (Member { pod, pod_domain, recovery, .. }, store) = (&self.member, volume.join(STORE));
        let is_log_damaged = report.and_then(|it| it.damage).is_some_and(|it| it.file == LOG);
        if is_log_damaged && store.join(LOG).try_exists()? {
            fs::rename(store.join(LOG), volume.join(format!("set-aside-{recovery}-raft.db")))?;
        }
        if store.join(CHECKSUMS).try_exists()? {
            fs::remove_file(store.join(CHECKSUMS))?;
        }
        let (raft, address) = (store.join("raft"), format!("{pod}.{pod_domain}:{CLUSTER_PORT}"));
        let peers = json!([{ "id": pod, "address": address, "non_voter": false }]).to_string();
        fs::create_dir_all(&raft)?;
        fs::write(raft.join("peers.json"), peers).context("cannot write peers.json")?;
        File::open(raft.join("peers.json"))?.sync_all()?;
        File::open(raft)?.sync_all()?;
        self.note_recovery(volume)
    }

    /// Files from before a recovery may hold writes that the survivor lacks, so no later rebuild replaces them.
    fn start_over(&self, volume: &Path, flaw: &Flaw) -> Result<()> {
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

/// `None` if the files cannot be checked. Vault then judges them itself.
fn inspect(volume: &Path, own: &Path) -> Option<Report> {
    let checked = store::check(&volume.join(STORE), &own.join(CHECKSUMS));
    checked.inspect_err(|error| tracing::warn!("Cannot check the files: {error}")).ok()
}

fn damage(report: &Report) -> Option<Flaw> {
    let damage = report.damage.map(|damage| format!("{} {}", damage.file, damage.what))?;
    Some(Flaw::Damaged { index: report.index, damage })
}

fn change_times(volume: &Path) -> [Option<SystemTime>; 2] {
    [DATA, LOG].map(|file| fs::metadata(volume.join(STORE).join(file)).ok()?.modified().ok())
}

/// Moves the store into `folder`, in place of what that held. A store with neither file replaces nothing.
fn set_aside(volume: &Path, folder: &str) -> Result<()> {
    let (store, aside) = (volume.join(STORE), volume.join(folder));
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
    use crate::plan::world::marks;
    use crate::store::tests::{BOTH, Sample};

    const PEERS: &str = "raft/peers.json";

    fn pod(recovery: &str, survivor: &str) -> Start {
        let member = Member { pod: "v-0".into(), recovery: recovery.into(), ..Member::default() };
        Start { member, survivor: survivor.into(), vault_version: "1.21".into(), command: vec![] }
    }

    fn admit(pod: &Start, sample: &Sample, marks: Option<&Marks>) -> Option<Flaw> {
        pod.admit(sample.volume(), Some(&sample.check()), marks).unwrap()
    }

    #[test]
    fn a_member_starts_only_with_all_that_it_had_and_may_lag_behind_the_others() {
        let had = Sample::new().put("late", BOTH).check().index;
        let (pod, sample, mut marks) = (pod("", ""), Sample::new(), marks(had, 3));
        assert_eq!(admit(&pod, &sample, None), None, "a new Vault");
        assert_eq!(admit(&pod, &sample, Some(&marks)), Some(Flaw::Empty));
        let index = sample.put("early", BOTH).check().index;
        assert_eq!(admit(&pod, &sample, Some(&marks)), Some(Flaw::Behind { index, had }));
        marks.members.insert("v-0".into(), index);
        assert_eq!(admit(&pod, &sample, Some(&marks)), None);
        assert_eq!(admit(&pod, sample.edit(DATA, Vec::clear), Some(&marks)), Some(Flaw::Empty));
        let damaged = admit(&pod, sample.put("late", BOTH).flip(DATA, "secret-25", 40), None);
        assert!(matches!(damaged, Some(Flaw::Damaged { index, .. }) if index == had));
    }

    #[test]
    fn the_survivor_founds_a_cluster_once_and_never_on_a_volume_that_is_put_back() {
        let (survivor, sample) = (pod("ab", "v-0"), Sample::new());
        assert_eq!(admit(&survivor, &sample, None), Some(Flaw::Empty));
        sample.put("late", BOTH).edit(LOG, |bytes| bytes.truncate(9000));
        assert_eq!(admit(&survivor, &sample, None), None);
        assert!(sample.volume().join("set-aside-ab-raft.db").exists());
        fs::remove_file(sample.file(PEERS)).unwrap();
        assert!(admit(&survivor, &sample, None).is_none() && !sample.file(PEERS).exists());

        let put_back = Sample::new();
        let flaw = admit(&survivor, put_back.put("late", BOTH), Some(&marks(1, 3)));
        assert!(matches!(flaw, Some(Flaw::Superseded { .. })) && !put_back.file(PEERS).exists());
    }

    #[test]
    fn data_from_before_a_recovery_is_set_aside_once_and_outlasts_later_rebuilds() {
        let (other, sample) = (pod("ab", "v-1"), Sample::new());
        let flaw = admit(&other, sample.put("early", BOTH), None).unwrap();
        assert!(sample.file(DATA).exists(), "the others have not been asked yet");
        other.start_over(sample.volume(), &flaw).unwrap();
        assert!(!sample.file(DATA).exists());
        assert_eq!(admit(&other, sample.put("late", BOTH), None), None);
        for _ in 0..2 {
            other.start_over(sample.volume(), &Flaw::Empty).unwrap();
        }
        for folder in ["set-aside-ab", REBUILT] {
            assert!(sample.volume().join(folder).join(DATA).exists(), "{folder}");
        }
    }
}
