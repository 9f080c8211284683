//! Init that survives a kill at any instant.
//!
//! Vault hands out its keys once, and finishes init even if the caller has gone, so the keys can always
//! be lost. What is ensured instead is that such a Vault holds nothing:
//!
//! 1. One pod runs, on a volume that has never held data.
//! 2. The key Secret is made, `pending`. That proves that it can be written.
//! 3. It is marked `calling`, Vault is asked, and the reply is `stored`.
//! 4. Only then is the pod unsealed, and are others started.
//! 5. `calling` with no call under way means that the reply is lost. A new attempt fences the old one,
//!    the pod is replaced by one that moves the storage aside, and all repeats.
//!
//! With etcd the record stands for the volume. A managed etcd gives each attempt a key prefix of its own.
//! In an external one, what a lost call has left cannot be told from another Vault's data, so init stops.

use operator_core::Failure;

use super::{Change, Decision, Fleet, advice};
use crate::api::VaultService;
use crate::keys::{Keys, Progress};
use crate::names::SET_ASIDE;
use crate::observe::{Node, Observed, State};
use crate::storage::Backend;

/// Each attempt leaves a folder behind, and so many failures are no accident.
const ATTEMPT_LIMIT: u32 = 20;

#[derive(PartialEq, Eq)]
pub enum Stage {
    /// Init is done, or is the user's.
    Over,
    Due,
    Stopped(Failure),
}

/// `has_seal` is whether the configuration has Vault unseal itself.
pub fn stage(vault: &VaultService, seen: &Observed, has_seal: bool) -> Stage {
    if !vault.is_automatic() {
        return Stage::Over;
    }
    let initialized = !seen.awaits_keys(vault) && seen.nodes.iter().any(Node::is_initialized);
    let has_history = initialized || seen.has_history(vault);
    if let Some(owner) = seen.keys_owner().filter(|_| !has_history) {
        return Stage::Stopped(advice::keys_of_another(vault, owner));
    }
    if seen.has_keys() {
        return Stage::Over;
    }
    let has_seal = has_seal || seen.nodes.iter().any(|node| node.unseals_itself);
    let progress = seen.keys.as_ref().map(|keys| keys.progress);
    let has_others = seen.replicas() > 1 || seen.claims.iter().any(|claim| claim.ordinal > 0);
    if progress == Some(Some(Progress::Unknown)) || seen.awaits_keys(vault) && is_overtaken(seen) {
        Stage::Stopped(advice::initialised_by_another(vault, seen, has_seal))
    } else if has_history && has_seal && !seen.awaits_keys(vault) {
        // Recovery keys open nothing, and are safer elsewhere.
        Stage::Over
    } else if has_history {
        Stage::Stopped(advice::keys_missing(vault, seen))
    } else if progress == Some(None) {
        Stage::Stopped(advice::secret_without_keys(vault))
    } else if has_others {
        Stage::Stopped(advice::other_volumes(vault, seen))
    } else {
        Stage::Due
    }
}

/// The record of the attempt, if it is for the volume that is there now.
pub fn attempt(seen: &Observed) -> Option<&Keys> {
    let volume = seen.first_volume()?;
    seen.keys.as_ref().filter(|keys| keys.volume == volume)
}

/// The attempt whose order to set the storage aside no pod has taken yet.
///
/// It leaves the template as soon as one has, so that it can reach no other volume.
pub fn order(seen: &Observed) -> Option<String> {
    let keys = attempt(seen).filter(|keys| keys.progress == Some(Progress::Pending))?;
    let taken = seen.node(0).and_then(|node| node.annotation(SET_ASIDE)) == Some(&keys.attempt);
    (keys.attempt_number() > 1 && !taken).then(|| keys.attempt.clone())
}

/// Whether the pod holds something that no call of ours accounts for.
pub fn is_overtaken(seen: &Observed) -> bool {
    let Some(node) = seen.node(0).filter(|node| node.is_initialized()) else { return false };
    if seen.init_running || seen.first_volume().is_none() {
        return false;
    }
    // Whoever unsealed it has keys.
    let opened = node.is_unsealed() && !node.unseals_itself;
    let called = attempt(seen).is_some_and(|keys| keys.progress == Some(Progress::Calling));
    let foreign = matches!(seen.backend, Backend::External(_));
    opened || foreign || !called && order(seen).is_none()
}

pub(super) fn next(vault: &VaultService, fleet: &Fleet) -> Decision {
    let seen = fleet.seen;
    if seen.init_running {
        return Decision::Wait("Initializing", "Waiting for Vault's keys to be stored".into());
    }
    if let Some(decision) = fleet.heal() {
        return decision;
    }
    let node = seen.node(0).filter(|node| node.answers() && !node.is_terminating());
    let going = seen.claim(0).is_some_and(|claim| claim.is_terminating());
    let Some(node) = node.filter(|_| seen.first_volume().is_some() && !going) else {
        return fleet.obstacle(0).unwrap_or_else(|| fleet.wait("its volume".into()));
    };
    match attempt(seen) {
        None => Decision::Act(Change::BeginInit),
        Some(keys) if keys.progress == Some(Progress::Calling) => {
            if keys.attempt_number() < ATTEMPT_LIMIT {
                return Decision::Act(Change::RestartInit);
            }
            Decision::Stop(advice::init_failed(vault, seen, ATTEMPT_LIMIT))
        }
        Some(_) if order(seen).is_some() => fleet.replace(node),
        Some(_) if node.state == State::Blank => {
            Decision::Act(Change::Init(fleet.blueprint.spec.split))
        }
        Some(_) => fleet.wait(format!("pod {} to say that it is not initialised", node.name)),
    }
}
