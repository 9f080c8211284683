//! Moves a Vault from Shamir keys to auto-unseal or back. Any other change of the seal's type is refused, and so is
//! this one until the user gives the order `migrate-seal=SEAL/TOKEN`.
//!
//! 1. The order is recorded in ConfigMap `NAME-record` while every pod is healthy, and Vault accepts the stored shares.
//! 2. An ordinary rollout replaces the standbys. Each new pod waits to be unsealed for a migration.
//! 3. Before the first of them is unsealed, the record notes that the data may have either seal. Until then the user can
//!    simply put the old seal back. Afterwards that is a migration too.
//! 4. Vault migrates the data when the first new pod leads, which is at the latest when the old leader steps down.
//! 5. Once every pod has the new seal, the record is cleared, a disabled seal leaves `vault.hcl`, and a second
//!    rollout follows.
//!
//! The shares stay the same throughout: unseal keys become recovery keys, and the other way round. So the migration
//! needs no write to the key Secret, and pods are unsealed with the shares under either name.
//! `rekey::despite_failed_check` has the one exception.

use std::collections::BTreeSet;

use operator_core::Failure;
use operator_core::orders::target_and_token;

use super::key_orders::{own_keys, pending, shares_needed};
use super::key_steps::{KeyChange, KeyStep};
use super::keys;
use super::steps::{Change, Decision, Step};
use crate::cluster::observed::{Node, Observed};
use crate::model::{KeyOrder, Spec};
use crate::names::{MIGRATING_TO, POSSIBLE_SEALS, SEAL, SHAMIR};
use crate::resources::Workload;

const REASON: &str = "MigratingSeal";

/// The types of seal that the data has or may have, in lower case.
fn seals(seen: &Observed) -> BTreeSet<String> {
    let possible = seen.recorded(POSSIBLE_SEALS).into_iter().flat_map(|types| types.split(','));
    seen.stamps(SEAL).chain(possible).map(str::to_ascii_lowercase).collect()
}

/// The spec that `vault.hcl` is rendered from. It has the disabled seal only while the data may need it, because
/// Vault does not start while it cannot reach a seal that is in its configuration.
pub fn rendered(spec: &Spec, seen: &Observed) -> Spec {
    let mut spec = spec.clone();
    spec.disabled_seal.take_if(|seal| !seals(seen).contains(&seal.type_));
    spec
}

/// Refuses a change of the seal, unless it is ordered. A decision means that the workload must not be applied yet.
pub fn admit(
    spec: &Spec,
    seen: &Observed,
    workload: &mut Workload,
    steps: &mut Vec<Step>,
) -> Result<Option<Decision>, Failure> {
    let (wanted, all) = (workload.config.seal.to_ascii_lowercase(), seals(seen));
    let target = seen.recorded(MIGRATING_TO);
    let Some(old) = all.iter().find(|seal| **seal != wanted) else {
        steps.extend(target.map(|_| Step::Keys(KeyStep::EndMigration)));
        return Ok(None);
    };
    let refuse = |advice: &str| {
        let message = format!(
            "spec.unseal.seal: the data is sealed with {old}, and not with {wanted}. {advice}"
        );
        Failure::terminal("SealChangeRefused", message)
    };
    if all.iter().chain([&wanted]).filter(|seal| *seal != SHAMIR).collect::<BTreeSet<_>>().len() > 1
    {
        return Err(refuse(
            "Put it back. To get from one seal to another, migrate to Shamir keys first",
        ));
    }
    let disabled = workload.config.disabled_seal.as_ref();
    if old != SHAMIR && !disabled.is_some_and(|seal| seal.eq_ignore_ascii_case(old)) {
        return Err(refuse(
            "Put it back. To migrate to Shamir keys, keep it and give it disabled: true",
        ));
    }
    if target == Some(&wanted) {
        // Scaling waits, because a new pod cannot join a leader that has another seal.
        if seen.replicas() > 0 {
            workload.wanted_replicas = seen.replicas();
        }
        // A standby that was started for a migration stays ready to repeat it, with the shares of that time, whenever it
        // leads. So the revision changes again at the end, which replaces the pods.
        if workload.wanted_replicas > 1 {
            workload.config.revised += "migrating";
        }
        return Ok(None);
    }
    let names_it = |order: &&str| {
        target_and_token(order).is_some_and(|(seal, _)| seal.eq_ignore_ascii_case(&wanted))
    };
    if seen.is_importing() {
        return Err(refuse("Put it back, and migrate once the import is done"));
    }
    let Some(order) = pending(spec, seen, KeyOrder::MigrateSeal).filter(names_it) else {
        let token = seen.record.as_ref().map_or("TOKEN".into(), |record| record.token(spec));
        return Err(refuse(&format!(
            "Put it back, or migrate: kubectl annotate --overwrite vault/{} {}={wanted}/{token}",
            spec.names.name,
            KeyOrder::MigrateSeal.annotation()
        )));
    };
    if spec.is_automatic && seen.keys.as_ref().is_none_or(|keys| keys.shares.is_empty()) {
        return Err(shares_needed(spec, KeyOrder::MigrateSeal));
    }
    // A migration that is half done, or a Vault that is down, may never be healthy without this order.
    let has_old_seal = |node: &Node| node.seal().is_none_or(|seal| seal == *old);
    let is_serving =
        all.len() == 1 && seen.active().is_some() && seen.nodes.iter().all(has_old_seal);
    if is_serving {
        keys::refusal(spec, seen).map_or(Ok(()), Err)?;
        if !is_at_rest(seen) {
            let message = "The seal migration waits for every pod to be healthy, and for any rekey or restore to end";
            return Ok(Some(Decision::Wait(REASON, message.into())));
        }
    }
    let tests_shares = is_serving && spec.is_automatic;
    let step = KeyStep::BeginMigration { order: order.into(), seal: wanted, tests_shares };
    Ok(Some(push(steps, step)))
}

fn is_at_rest(seen: &Observed) -> bool {
    let is_healthy = |node: &Node| node.is_unsealed() && node.caught_up && !node.is_terminating();
    seen.nodes.len() == seen.replicas() as usize
        && seen.nodes.iter().all(is_healthy)
        && seen.nodes.iter().all(|node| seen.peers.is_none() || seen.is_voter(&node.name))
        && seen.restoring().is_none()
        && !seen.has_staged_rekey()
}

fn push(steps: &mut Vec<Step>, step: KeyStep) -> Decision {
    let message = format!("About to {step}");
    steps.push(Step::Keys(step));
    Decision::Wait(REASON, message)
}

/// Step 3. Like unsealing, which waits for it, this goes on while the spec is refused.
pub fn note_possible_seals(seen: &Observed) -> Option<Step> {
    let target = seen.recorded(MIGRATING_TO).filter(|_| seen.recorded(POSSIBLE_SEALS).is_none())?;
    let mut all = seals(seen);
    all.insert(target.to_owned());
    let has_begun = seen
        .nodes
        .iter()
        .any(|node| node.answers() && node.seal().is_some_and(|seal| seal == target));
    has_begun.then(|| Step::Record([(POSSIBLE_SEALS, Vec::from_iter(all).join(","))].into()))
}

/// Whether every pod has the new seal, and the data too.
fn is_migrated(seen: &Observed, target: &str) -> bool {
    let has_it = |node: &Node| node.seal().is_some_and(|seal| seal == target) && !node.migrates;
    seen.active().is_some() && seen.nodes.iter().all(has_it)
}

/// Step 5. Call it only while every pod is healthy and up to date.
pub fn finish(spec: &Spec, seen: &Observed, steps: &mut Vec<Step>) -> Option<Decision> {
    let target = seen.recorded(MIGRATING_TO)?;
    let is_stamped = seen.stamps(SEAL).all(|seal| seal.eq_ignore_ascii_case(target));
    // On Raft, the check of the unseal keys shows whether the migration must end with a rekey.
    let is_checked = seen.key_check.is_some() || !seen.needs_shares(spec) || !seen.is_raft();
    if !is_migrated(seen, target) || !is_stamped || !is_checked {
        return Some(Decision::Wait(
            REASON,
            format!("Waiting for all data to have the {target} seal"),
        ));
    }
    let has_seal = target != SHAMIR;
    if own_keys(spec, seen).is_some_and(|keys| keys.rename_shares(has_seal).is_some()) {
        return Some(Decision::Act(Change::Keys(KeyChange::RenameShares { has_seal })));
    }
    Some(push(steps, KeyStep::EndMigration))
}

/// Names the snapshot that is due before or after the migration. A snapshot opens only with the seal that it was
/// taken under.
pub fn snapshot(seen: &Observed) -> Option<String> {
    let target = seen.recorded(MIGRATING_TO)?;
    let order = seen.recorded(KeyOrder::MigrateSeal.annotation())?;
    let (_, token) = target_and_token(order)?;
    let has_rekeyed =
        seen.keys.as_ref().is_some_and(|keys| keys.rekey_order.as_deref() == Some(order));
    let is_untouched = seen.recorded(POSSIBLE_SEALS).is_none() && seen.active().is_some();
    match is_migrated(seen, target) {
        true if has_rekeyed => Some(format!("rekeyed-{token}")),
        true => Some(format!("migrated-{token}")),
        false => is_untouched.then(|| format!("migrate-{token}")),
    }
}
