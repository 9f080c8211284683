//! Decides when the stored unseal keys are tested on etcd storage. There the test starts a rekey and cancels it, so it
//! is a write like any other. On Raft it only reads, and `observe` does it.

use super::steps::Step;
use crate::cluster::observed::Observed;
use crate::model::Spec;

pub fn step(spec: &Spec, seen: &Observed) -> Option<Step> {
    let is_due = !seen.is_raft() && seen.key_check_is_due && seen.active().is_some();
    (is_due && is_allowed(spec, seen)).then_some(Step::CheckKeys)
}

/// Vault has one rekey at a time, so there is no test while the operator itself is changing the keys.
pub fn is_allowed(spec: &Spec, seen: &Observed) -> bool {
    seen.needs_shares(spec) && (seen.is_raft() || !seen.is_changing_keys())
}
