//! Decides how long a root token stays readable in the key Secret, and carries out the order `root-token`.
//!
//! A token that the operator got from init or for that order has a lease. Any other is the user's, and is revoked only if
//! the spec says `Revoke`.

use jiff::Timestamp;

use super::key_orders::{pending, usable_keys};
use super::key_steps::KeyStep;
use super::rights;
use super::steps::{Decision, Step};
use crate::cluster::observed::{Access, Observed};
use crate::model::root_lease::RootRole;
use crate::model::{KeyOrder, RootToken, Spec};

pub fn step(spec: &Spec, seen: &Observed, now: Timestamp) -> Option<Step> {
    // A restore may be about to replace the root token along with the data.
    if seen.restoring().is_some() || seen.active().is_none() {
        return None;
    }
    if let Some(order) = pending(spec, seen, KeyOrder::RootToken)
        && usable_keys(spec, seen, KeyOrder::RootToken).is_ok()
    {
        return Some(Step::Keys(KeyStep::IssueRoot { order: order.into() }));
    }
    let keys =
        seen.keys.as_ref().filter(|keys| keys.progress.is_some() && spec.unseal.is_some())?;
    keys.root_token.as_ref().and(keys.login.as_ref())?;
    // The root token may be needed until the operator's own login works, and has its rights.
    if !matches!(seen.access, Access::Granted(_)) || rights::is_due(spec, seen) {
        return None;
    }
    let role = keys.root_lease.as_ref().map(|lease| lease.role);
    let is_up = expiry(spec, seen).is_some_and(|until| until <= now);
    match role {
        Some(RootRole::Replaced) => Some(Step::Keys(KeyStep::ExpireRoot)),
        None | Some(RootRole::Initial) if spec.root_token == Some(RootToken::Revoke) => {
            Some(Step::RevokeRoot)
        }
        Some(_) if spec.escrow.is_some() => Some(Step::Keys(KeyStep::EscrowRoot)),
        _ => is_up.then_some(Step::Keys(KeyStep::ExpireRoot)),
    }
}

/// When the root token in the key Secret is revoked, if it is to be.
pub fn expiry(spec: &Spec, seen: &Observed) -> Option<Timestamp> {
    let lease = seen.keys.as_ref()?.root_lease.as_ref()?;
    (spec.unseal.is_some() && spec.root_token != Some(RootToken::Keep)).then_some(lease.until)
}

/// Keeps a healthy Vault from being reported as done while a [`step`] is due, or the order lacks something.
pub fn await_step(spec: &Spec, seen: &Observed, now: Timestamp) -> Option<Decision> {
    if let Some(step) = step(spec, seen, now) {
        return Some(Decision::Wait("Starting", format!("About to {step}")));
    }
    pending(spec, seen, KeyOrder::RootToken)?;
    usable_keys(spec, seen, KeyOrder::RootToken).err().map(Decision::Stop)
}
