//! Carries out the order `rekey`, which gives Vault new shares (unseal or recovery keys) and a new root key. At every
//! instant the key Secret holds shares that open each pod.
//!
//! 1. Every pod is healthy and, with `spec.snapshots`, a snapshot is stored.
//! 2. With a seal, the root key is rotated. Without one, Vault does that as a part of step 4.
//! 3. Vault is given the current shares and returns new ones, which are staged: stored beside the current ones.
//! 4. Only then are they given back to Vault, which puts them in force.
//! 5. The operator never assumes that step 4 was reached. It asks Vault which set it accepts, and makes the staged
//!    shares current, or drops them and starts again. The replaced shares stay in the Secret.
//! 6. Another snapshot is stored, and the order is recorded.

use super::key_orders::{pending, spent, usable_keys};
use super::key_steps::{KeyChange, KeyStep};
use super::steps::{Change, Decision, Step};
use crate::cluster::observed::Observed;
use crate::model::{KeyCheck, KeyOrder, Keys, Spec, Split};
use crate::names::{MIGRATING_TO, ROOT_KEY_ROTATED, SHAMIR};

/// Step 5. It goes on while the spec is refused, and after the order has been removed.
pub fn settle(seen: &Observed) -> Option<Step> {
    let may_write = seen.keys.as_ref().is_some_and(|keys| keys.progress.is_some());
    (seen.has_staged_rekey() && may_write && seen.active().is_some())
        .then_some(Step::Keys(KeyStep::SettleRekey))
}

/// Holds up rollouts and scaling until step 5 is done.
pub fn await_settling(seen: &Observed) -> Option<Decision> {
    settle(seen).map(|step| Decision::Wait("Rekeying", format!("About to {step}")))
}

/// The next of the other steps. Call it only while every pod is healthy.
pub fn next(spec: &Spec, seen: &Observed, steps: &mut Vec<Step>) -> Option<Decision> {
    let order = pending(spec, seen, KeyOrder::Rekey)?.to_owned();
    if is_in_force(seen, &order) {
        steps.push(Step::Record(spent(KeyOrder::Rekey, &order)));
        return Some(Decision::Wait("Rekeying", "Recording that the rekey is done".into()));
    }
    if let Err(failure) = usable_keys(spec, seen, KeyOrder::Rekey) {
        return Some(Decision::Stop(failure));
    }
    if seen.active()?.unseals_itself && seen.recorded(ROOT_KEY_ROTATED) != Some(&order) {
        return Some(act(KeyChange::RotateRootKey { order }));
    }
    Some(act(KeyChange::Rekey { order, split: split(spec, seen) }))
}

/// Rekeys although the check of the unseal keys has failed. Call it only while every pod is healthy.
///
/// Vault keeps a copy of its Shamir key, which a seal migration does not update. If the recovery keys were replaced
/// before a migration back to Shamir keys, they unseal Vault, but it challenges joining pods with the old copy. The check
/// uses that challenge, and only a rekey mends the copy. Vault refuses the rekey if the keys are really wrong.
pub fn despite_failed_check(spec: &Spec, seen: &Observed) -> Option<Decision> {
    let is_migrating = seen.recorded(MIGRATING_TO) == Some(SHAMIR);
    let migration = seen.recorded(KeyOrder::MigrateSeal.annotation()).filter(|_| is_migrating);
    let mut orders = pending(spec, seen, KeyOrder::Rekey).into_iter().chain(migration);
    let order = orders.find(|order| !is_in_force(seen, order))?.to_owned();
    let is_due =
        seen.key_check == Some(KeyCheck::Stale) && usable_keys(spec, seen, KeyOrder::Rekey).is_ok();
    is_due.then(|| act(KeyChange::Rekey { order, split: split(spec, seen) }))
}

fn act(change: KeyChange) -> Decision {
    Decision::Act(Change::Keys(change))
}

/// Whether the current shares are those that were made for this order.
fn is_in_force(seen: &Observed, order: &str) -> bool {
    let is_done =
        |keys: &Keys| keys.rekey_order.as_deref() == Some(order) && !keys.has_staged_rekey();
    seen.keys.as_ref().is_some_and(is_done)
}

/// The split of new shares: the spec's if the user has set one, and otherwise the one that Vault has.
pub fn split(spec: &Spec, seen: &Observed) -> Split {
    let is_set =
        spec.unseal.as_ref().is_some_and(|unseal| unseal.shares.or(unseal.threshold).is_some());
    seen.active().and_then(|node| node.split).filter(|_| !is_set).unwrap_or(spec.split)
}

/// Names the snapshot that is due before or after the rekey. Vault does not write its new keys in one transaction, and
/// the latest snapshot should be one that the current shares open.
pub fn snapshot(spec: &Spec, seen: &Observed) -> Option<String> {
    let order = pending(spec, seen, KeyOrder::Rekey)?;
    if is_in_force(seen, order) {
        return Some(format!("rekeyed-{order}"));
    }
    usable_keys(spec, seen, KeyOrder::Rekey).ok().map(|_| format!("rekey-{order}"))
}

/// A forced restore of a snapshot from before a rekey puts the earlier shares back in force.
pub fn find_shares(seen: &Observed) -> Option<Step> {
    let keys = seen.keys.as_ref().filter(|keys| keys.restored.is_some())?;
    let may_help = seen.has_bad_shares() && seen.is_raft() && !keys.earlier_sets("").is_empty();
    (may_help && seen.active().is_some() && !seen.is_changing_keys())
        .then_some(Step::Keys(KeyStep::FindShares))
}
