//! What holds the pods back because of the key Secret, and what the user is told about it.

use operator_core::Failure;

use super::Decision;
use crate::api::VaultService;
use crate::names::{self, CLUSTER_ID};
use crate::observe::{Access, Observed};
use crate::shares::Fit;

/// Why a pod that restarts would stay sealed.
pub fn refusal(vault: &VaultService, seen: &Observed) -> Option<Failure> {
    let secret = names::keys_secret(vault);
    let (reason, cause) = match seen.shares? {
        Fit::Stale => (
            "KeysStale",
            format!(
                "The unseal keys in Secret {secret} no longer open this Vault, as after vault operator rekey. \
                 Save them, since earlier snapshots need them. Then put the current ones there"
            ),
        ),
        Fit::TooFew(threshold) => (
            "TooFewKeys",
            format!(
                "It takes {threshold} unseal keys to open this Vault, and Secret {secret} holds fewer. \
                 Put that many of the current ones there"
            ),
        ),
        Fit::Opens | Fit::RekeyUnderWay | Fit::Untestable => return None,
    };
    let message = format!(
        "{cause} as vault-unseal-0 and so on, or set spec.unseal.mode to Manual. \
         Until then the operator restarts no unsealed pod. Restart none yourself: it would stay sealed"
    );
    Some(Failure::terminal(reason, message))
}

/// A rollout waits for a rekey that keeps the shares from being tested.
pub(super) fn await_rekey(seen: &Observed) -> Option<Decision> {
    let message = "Waiting for a rekey that someone has started. vault operator rekey -status shows it. \
                   Finish it, or cancel it if nobody is at it";
    (seen.shares == Some(Fit::RekeyUnderWay))
        .then(|| Decision::Wait("AwaitingRekey", message.into()))
}

/// Whether a pod is to be spared keys that are known to be wrong.
///
/// One that joins would take them and fail, and get no others for minutes. One that has been a member
/// may have missed the rekey, and then they still open it.
pub(super) fn would_spoil_join(seen: &Observed, ordinal: u32) -> bool {
    seen.has_bad_shares()
        && seen.claim(ordinal).is_some_and(|claim| claim.stamp(CLUSTER_ID).is_none())
}

/// Why the operator cannot act in a Vault that is otherwise as it should be.
pub(super) fn login_fault(vault: &VaultService, seen: &Observed) -> Option<Failure> {
    let secret = names::keys_secret(vault);
    let (reason, cause) = match (&seen.access, seen.keys_owner()) {
        (Access::Rejected, Some(owner)) => (
            "LoginRejected",
            format!(
                "Secret {secret} belongs to {owner}, and this Vault does not accept its login. \
                 Leave it as it is, and name a Secret of this Vault's own in spec.unseal.keysSecret"
            ),
        ),
        (Access::Rejected, None) => (
            "LoginRejected",
            format!(
                "Vault does not accept the login in Secret {secret}. Check that spec.unseal.keysSecret \
                 names this Vault's Secret. If so, put a role-id and secret-id that work into it, and \
                 leave its other keys as they are"
            ),
        ),
        (Access::Missing, _) if vault.is_automatic() && !seen.has_keys() => (
            "CredentialsMissing",
            format!(
                "Secret {secret} is missing or holds no login. Vault unseals itself, but the operator \
                 cannot take snapshots, configure it or scale it down. Restore role-id and secret-id, \
                 or set spec.unseal.mode to Manual"
            ),
        ),
        _ => return None,
    };
    Some(Failure::transient(reason, cause))
}
