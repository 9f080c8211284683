//! Keeps a database's backup Jobs, and records how they have gone.

use kube::ResourceExt;
use operator_core::backup::{self, Jobs, Recipe};
use operator_core::{Failure, Owner, Subject};

use crate::api::BACKUP;
use crate::engine::Engine;
use crate::observe::ledger_of;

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
    backup::announce(subject, old.unwrap_or_default(), new.unwrap_or_default()).await;
    Ok(())
}
