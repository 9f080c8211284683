//! What the pods' planner does for snapshots and restores. `crate::restore` runs a restore itself.

use kube::ResourceExt;
use operator_core::{Failure, text};

use super::{Change, Decision, Fleet, Step};
use crate::api::VaultService;
use crate::names::{self, Names};
use crate::observe::Observed;
use crate::resources::Blueprint;
use crate::snapshots;
use crate::spec::invalid;

pub fn check(vault: &VaultService, seen: &Observed) -> Result<(), Failure> {
    let spec = &vault.spec;
    let before = spec.upgrade.as_ref().is_some_and(|it| it.snapshot_before == Some(true));
    let source = spec.restore_from.as_ref().filter(|_| !seen.has_history(vault));
    let refusal = match source {
        _ if !seen.is_raft() && spec.snapshots.is_some() => "spec.snapshots needs Raft storage",
        _ if before && spec.snapshots.is_none() => {
            "spec.upgrade.snapshotBefore needs spec.snapshots"
        }
        Some(_) if !seen.is_raft() => "spec.restoreFrom needs Raft storage",
        Some(_) if !vault.is_automatic() => "spec.restoreFrom needs spec.unseal, with mode Auto",
        _ if spec
            .restore_from
            .as_ref()
            .is_some_and(|it| it.keys_secret == names::keys_secret(vault)) =>
        {
            "spec.restoreFrom.keysSecret must not be this Vault's own key Secret. Give the copy another name"
        }
        _ => return Ok(()),
    };
    Err(invalid(refusal))
}

pub fn steps(vault: &VaultService, seen: &Observed, blueprint: Option<&Blueprint>) -> Vec<Step> {
    let taken = vault.status.as_ref().is_some_and(|status| status.snapshots.is_some());
    let kept = seen.workload.is_some() && (taken || vault.spec.snapshots.is_some());
    let request = || snapshots::request(vault, snapshots::need(vault, seen, blueprint).as_deref());
    // From now on the Vault may get data, which a restoreFrom that came back must not replace.
    let given_up = vault.spec.restore_from.is_none()
        && seen.keys.as_ref().is_some_and(|keys| keys.restore_due);
    let steps = [kept.then(|| Step::Snapshots(request())), given_up.then_some(Step::ForgetRestore)];
    steps.into_iter().flatten().collect()
}

/// Has `spec.restoreFrom` forced into the one pod that was initialised for it.
pub(super) fn initial(vault: &VaultService, fleet: &Fleet) -> Decision {
    let seen = fleet.seen;
    // Another source is another order.
    let name = Names::of(vault).with(&format!("{:.8}", text::revision(&vault.spec.restore_from)));
    let Some(restore) = seen.restores.iter().find(|restore| restore.name_any() == name) else {
        return fleet.next().unwrap_or(Decision::Act(Change::OrderRestore(name)));
    };
    let outcome = match restore.failure() {
        Some(cause) => Decision::Stop(Failure::terminal(
            "RestoreFailed",
            format!(
                "spec.restoreFrom: {cause}. Mend the field, or delete VaultRestore {name} to try again"
            ),
        )),
        None => Decision::Wait("Restoring", format!("Waiting for VaultRestore {name}")),
    };
    fleet.heal().unwrap_or(outcome)
}

/// What keeps a serving pod from being disturbed.
pub(super) fn hold(
    vault: &VaultService,
    seen: &Observed,
    blueprint: &Blueprint,
) -> Option<Decision> {
    if let Some(restore) = seen.restoring() {
        return Some(Decision::Wait(
            "Restoring",
            format!("Waiting for VaultRestore {}", restore.name_any()),
        ));
    }
    match snapshots::result(vault, seen, &snapshots::need(vault, seen, Some(blueprint))?) {
        Some(result) => result.err().map(Decision::Stop),
        None => {
            let message = "Waiting for a snapshot before the upgrade. The condition SnapshotHealthy says what hinders it";
            Some(Decision::Wait("TakingSnapshot", message.into()))
        }
    }
}
