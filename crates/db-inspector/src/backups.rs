//! Keeps a database's backup Jobs, and records how they have gone.

use kube::ResourceExt;
use operator_core::backup::{Jobs, Recipe};
use operator_core::{Failure, Owner, Severity, Subject};

use crate::api::BACKUP;
use crate::engine::Engine;
use crate::observe::ledger_of;

pub const BACKUP_FAILED: &str = "BackupFailed";

pub async fn keep<E: Engine>(
    jobs: &Jobs,
    owner: &Owner,
    subject: &Subject<E::Resource>,
    recipe: Option<&Recipe>,
) -> Result<(), Failure> {
    let resource = subject.get();
    let mut ledger = ledger_of::<E>(&resource);
    let (old, request) = (ledger.last_backup.take(), resource.annotations().get(BACKUP));
    let new =
        jobs.keep(owner, subject.key(), recipe, request.map(String::as_str), old.as_ref()).await?;
    if new == old {
        return Ok(());
    }
    ledger.last_backup = new.clone();
    subject.write_status(|status| E::store(status, ledger)).await?;

    let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
    if let Some(file) = new.file.filter(|file| old.file.as_ref() != Some(file)) {
        subject.event(Severity::Normal, "BackedUp", &format!("Stored {file}")).await;
    }
    if let Some(why) = new.failure.filter(|why| old.failure.as_ref() != Some(why)) {
        subject.event(Severity::Warning, BACKUP_FAILED, &why).await;
    }
    Ok(())
}
