//! Decides a restore's next step. Pure.

use kube::ResourceExt;
use operator_core::{Failure, backup};

use super::Observed;
use crate::api::VaultService;
use crate::api::restore::{Phase, VaultRestore};
use crate::keys::Keys;
use crate::names::{OLD_SEAL, ORDER, SURVIVOR};
use crate::observe::{self, Access, Node};
use crate::{orders, snapshots};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    /// Records the order, which spends its token.
    Accept,
    /// Copies the snapshot's keys in beside the Vault's own, under this mark.
    Stage(String),
    /// Marks the pods, so that each is replaced once the restore has sealed it.
    MarkPods,
    Start,
    /// Takes the staged keys into use.
    Promote,
    Complete,
    Fail(String),
    Wait(String),
    /// It has ended.
    Rest,
}

pub fn plan(restore: &VaultRestore, seen: &Observed) -> Result<Next, Failure> {
    if matches!(restore.phase(), Some(Phase::Completed | Phase::Failed)) {
        return Ok(Next::Rest);
    }
    let Some((vault, inside)) = &seen.vault else {
        return Ok(Next::Fail(format!("there is no VaultService {}", restore.spec.vault_service)));
    };
    if orders::is_paused(vault) {
        return Ok(Next::Wait("the VaultService, which is paused".into()));
    }
    match restore.phase() {
        None => Ok(admit(restore, vault, inside)),
        Some(Phase::Accepted) => prepare(restore, vault, inside, seen),
        _ => Ok(stage(restore, inside, seen)
            .ok()
            .flatten()
            .unwrap_or_else(|| conclude(restore, inside, seen))),
    }
}

fn admit(restore: &VaultRestore, vault: &VaultService, inside: &observe::Observed) -> Next {
    // The token was spent on this very order, just before an interruption.
    if inside.recorded(ORDER) == Some(&restore.id()) {
        return Next::Accept;
    }
    let force = restore.spec.force == Some(true);
    let refusal = match inside.record.as_ref().map(|record| record.token(vault)) {
        _ if !inside.is_raft() => "a restore needs Raft storage",
        token if token.as_ref() != Some(&restore.spec.token) => {
            "spec.token is not the VaultService's status.recoveryToken, so nothing was done"
        }
        _ if inside.restoring().is_some() => "another restore is under way",
        _ if force && !vault.is_automatic() => "force needs spec.unseal, with mode Auto",
        _ if force && inside.keys_owner().is_some() => {
            "force replaces the keys, and the key Secret was made for another VaultService. \
             Copy its data into a new Secret, and name that in spec.unseal.keysSecret"
        }
        _ if force && vault.spec.snapshots.is_none() && !inside.awaits_restore(vault) => {
            "force needs spec.snapshots, since the Vault's own data is saved first"
        }
        _ if matches!(inside.access, Access::Missing) => "the key Secret holds no login",
        _ => return Next::Accept,
    };
    Next::Fail(refusal.into())
}

fn prepare(
    restore: &VaultRestore,
    vault: &VaultService,
    inside: &observe::Observed,
    seen: &Observed,
) -> Result<Next, Failure> {
    if seen.job.is_some() {
        return Ok(Next::Start);
    }
    let whole = inside.restoring().is_some_and(|it| it.uid() == restore.uid())
        && inside.recorded(SURVIVOR).is_none()
        && matches!(inside.access, Access::Granted(_))
        && inside.nodes.len() == inside.replicas() as usize
        && inside.nodes.iter().all(|node| node.is_unsealed() && !node.is_terminating());
    if !whole {
        return Ok(Next::Wait("every pod to be unsealed, and the operator's login to work".into()));
    }
    if restore.spec.force != Some(true) {
        return Ok(Next::Start);
    }
    if let Some(next) = stage(restore, inside, seen)? {
        return Ok(next);
    }
    if let Some(need) = snapshots::need(vault, inside, None) {
        match snapshots::result(vault, inside, &need) {
            Some(result) => result?,
            None => return Ok(Next::Wait("a snapshot of the Vault's own data".into())),
        }
    }
    let marked = inside.nodes.iter().all(|node| node.annotation(OLD_SEAL).is_some());
    Ok(if marked { Next::Start } else { Next::MarkPods })
}

/// Follows the source's Secret until its keys are in use, so that wrong ones can be mended there.
fn stage(
    restore: &VaultRestore,
    inside: &observe::Observed,
    seen: &Observed,
) -> Result<Option<Next>, Failure> {
    let (Some(name), Some(own)) = (&restore.spec.keys_secret, &inside.keys) else {
        return Ok(None);
    };
    if own.restored == Some(restore.id()) {
        return Ok(None);
    }
    let unseals_itself = inside.nodes.iter().any(|node| node.unseals_itself);
    let source = seen.source.as_deref().map(Keys::read).filter(|keys| {
        (unseals_itself || !keys.shares.is_empty())
            && (keys.login.is_some() || keys.root_token.is_some())
    });
    let Some(source) = source else {
        let shares = if unseals_itself { "" } else { "unseal keys, and its " };
        let message = format!(
            "spec.keysSecret: Secret {name} must hold the snapshot's {shares}root token or login"
        );
        return Err(Failure::transient("KeysMissing", message));
    };
    let mark = format!("{}/{}", restore.id(), source.resource_version);
    Ok((own.staged.as_ref() != Some(&mark)).then_some(Next::Stage(mark)))
}

fn conclude(restore: &VaultRestore, inside: &observe::Observed, seen: &Observed) -> Next {
    let succeeded = match seen.job.as_deref().map(backup::succeeded) {
        Some(None) => {
            let fault = seen.complaint.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
            return Next::Wait(format!("Job {} to end{fault}", restore.name_any()));
        }
        ending => ending.flatten().unwrap_or_default(),
    };
    let failed = || {
        let unknown =
            "its Job was ended from outside, so the data may or may not be the snapshot's";
        Next::Fail(seen.complaint.clone().unwrap_or(unknown.into()))
    };
    let keys = inside.keys.as_ref();
    let promoted = keys.is_some_and(|keys| keys.restored == Some(restore.id()));
    let staged = restore.spec.force == Some(true) && keys.is_some_and(|keys| keys.staged.is_some());
    let open = inside.nodes.iter().all(Node::is_unsealed);
    match inside.access {
        _ if !succeeded && !promoted && !staged => failed(),
        // A Job that was cut off may have restored all the same. Then our login is no longer known.
        Access::Rejected if staged => Next::Promote,
        Access::Granted(_) if staged && succeeded && open => Next::Promote,
        Access::Granted(_) if open && (succeeded || promoted) => Next::Complete,
        Access::Granted(_) if open => failed(),
        _ => Next::Wait(
            "Vault to open and take the operator's login. The VaultService says what hinders it"
                .into(),
        ),
    }
}
