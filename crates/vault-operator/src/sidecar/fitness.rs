//! Watches whether this pod can write, and whether its files are sound. If not, it leaves the Services.

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use operator_core::lock;
use operator_core::refusal::Cause;
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{VAULT, scrape, signal_vault};
use crate::member::Member;
use crate::names::{CONFIG_DIR, STORE, VOLUME_DIR};
use crate::start::STARTS;
use crate::store::{self, DATA, Damage, Report};

/// Where the sidecar answers with an [`Unfit`], or with success.
pub const FIT_PATH: &str = "/fit";
/// Where it answers with a [`Checked`], or with null.
pub const CHECKED_PATH: &str = "/checked";

/// The largest entry that Vault stores, once in the log and once in the data.
const LEAST_ROOM: u64 = 2 << 20;
const PERIOD: Duration = Duration::from_secs(10);
/// How often files that Vault does not change are read.
const AT_REST: Duration = Duration::from_mins(10);
/// The pause between two checks of the files is at least so many times as long as one.
const PAUSE_FACTOR: u32 = 20;
/// What follows the prefix, which the user can set.
const AUDIT_FAILURES: &str = "_audit_log_request_failure ";
/// It needs no token and writes nothing but an audit record.
const AUDITED: &str = "sys/internal/ui/mounts";

/// Why a pod is kept out of the Services.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unfit {
    DiskFull,
    ReadOnly,
    Audit,
    Damaged(String),
}

impl Unfit {
    /// The cause, the pod's words and what the user can do.
    pub fn explain(&self) -> (Cause, &str, &'static str) {
        match self {
            Self::DiskFull => (
                Cause::DiskFull,
                "no space left on device",
                "Raise spec.storage.raft.size. Deleting its folders /vault/data/set-aside-* makes room too, \
                 and loses the earlier data that they keep.",
            ),
            Self::ReadOnly => (Cause::ReadOnly, "read-only file system", "Mend its volume."),
            Self::Audit => (
                Cause::CannotSave,
                "internal error",
                "No audit device can write, so Vault refuses every request. Its log says why.",
            ),
            Self::Damaged(damage) => (
                Cause::CannotSave,
                damage,
                "It is rebuilt once the others hold the data. If there are none, copy out what Vault can \
                 still read, since after a restart it stays down until you accept the loss.",
            ),
        }
    }
}

/// What the last check of the files found in Raft's log.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checked {
    pub index: u64,
    /// Since this index Vault has only kept house.
    pub last_write: u64,
}

#[derive(Default)]
pub struct Fitness {
    /// The member that this pod is, unless the storage is etcd.
    member: Option<Member>,
    audit: Mutex<Option<Unfit>>,
    files: Mutex<Option<Unfit>>,
    pub checked: Mutex<Option<Checked>>,
}

impl Fitness {
    pub fn of(member: Option<Member>) -> Self {
        Self { member, ..Self::default() }
    }

    pub fn unfit(&self) -> Option<Unfit> {
        let disk = self.member.as_ref().and_then(|_| statvfs(VOLUME_DIR).ok()).and_then(|disk| {
            if disk.f_flag.contains(StatVfsMountFlags::RDONLY) {
                return Some(Unfit::ReadOnly);
            }
            // Some file systems tell no size at all.
            let room = disk.f_bavail.saturating_mul(disk.f_frsize);
            (disk.f_blocks > 0 && room < LEAST_ROOM).then_some(Unfit::DiskFull)
        });
        disk.or_else(|| lock(&self.files).clone()).or_else(|| lock(&self.audit).clone())
    }

    /// Tries a request of its own only after one has failed, so that it adds nothing to a working audit log.
    pub async fn follow_audit(&self, pod: &Member) {
        let mut known = None;
        loop {
            sleep(PERIOD).await;
            let metrics = scrape(&pod.server_name).await.unwrap_or_default();
            let metrics = String::from_utf8_lossy(&metrics);
            let mut samples = metrics.lines().filter(|line| !line.starts_with('#'));
            let failures = samples.find_map(|line| Some(line.split_once(AUDIT_FAILURES)?.1));
            let failures = failures.filter(|count| *count != "0").map(str::to_owned);
            if failures.is_some() && failures != known || lock(&self.audit).is_some() {
                *lock(&self.audit) = refuses(pod).await.then_some(Unfit::Audit);
            }
            known = failures;
        }
    }

    /// Keeps the checksums current. On damage it ends Vault, if the others can refill this pod.
    pub async fn follow_files(&self) {
        let Some(member) = &self.member else { return std::future::pending().await };
        let (mut pause, mut last) = (PERIOD, (None, Instant::now()));
        loop {
            sleep(std::mem::replace(&mut pause, PERIOD)).await;
            let health = async { anyhow::Ok(member.client(VAULT)?.health().await?) };
            // Until Vault is unsealed, the check at its start stands.
            if !health.await.is_ok_and(|health| !health.sealed) {
                (*lock(&self.files), *lock(&self.checked), last.0) = (None, None, None);
                continue;
            }
            _ = std::fs::remove_file(Path::new(CONFIG_DIR).join(STARTS));
            let applied = store::applied(&Path::new(VOLUME_DIR).join(STORE));
            if applied == last.0 && last.1.elapsed() < AT_REST {
                continue;
            }
            let began = Instant::now();
            // A copy from the leader can arrive between the two files, so one finding is no proof.
            let report = match check_files().await {
                Some(Report { damage: Some(_), .. }) => check_files().await,
                report => report,
            };
            let damage = report.as_ref().and_then(|report| report.damage);
            *lock(&self.checked) =
                report.map(|Report { index, last_write, .. }| Checked { index, last_write });
            pause = PERIOD.max(began.elapsed() * PAUSE_FACTOR);
            last = (applied.filter(|_| damage.is_none()), Instant::now());
            // Clients are not served from the log.
            let served = damage.filter(|damage| damage.file == DATA);
            *lock(&self.files) = served.map(|it| Unfit::Damaged(format!("{DATA} {}", it.what)));
            let Some(Damage { file, what }) = damage else { continue };
            tracing::warn!("{file} {what}");
            if member.is_dispensable(true).await
                && let Err(error) = signal_vault(Signal::TERM)
            {
                tracing::warn!("Cannot end Vault: {error:#}");
            }
        }
    }
}

/// A standby would pass the request on, and quote the active pod.
async fn refuses(pod: &Member) -> bool {
    let Ok(vault) = pod.client(VAULT) else { return false };
    vault.read(AUDITED).await.is_err_and(|error| error.is_internal())
        && vault.health().await.is_ok_and(|health| !health.sealed && !health.standby)
}

async fn check_files() -> Option<Report> {
    let check =
        || store::check(&Path::new(VOLUME_DIR).join(STORE), &Path::new(CONFIG_DIR).join("draft"));
    let checked = tokio::task::spawn_blocking(check).await.ok()?;
    checked.inspect_err(|error| tracing::warn!("Cannot check the files: {error}")).ok()
}
