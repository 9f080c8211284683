//! Decides when the keys are encrypted to the recipients of `spec.unseal.escrow`, and when readable ones are removed.
//!
//! Some work needs the recovery keys or a root token. The user then lends them, by putting them into the key Secret, and
//! they are removed again once no such work is left.

use super::key_orders::{not_own_keys, own_keys, pending};
use super::key_steps::{KeyChange, KeyStep};
use super::rights;
use super::steps::{Change, Decision, Step};
use crate::cluster::observed::Observed;
use crate::model::escrow::Export;
use crate::model::keys::ESCROW;
use crate::model::{KeyOrder, Spec};

/// Writes `keys.age` if it is missing or out of date.
pub fn export(spec: &Spec, seen: &Observed) -> Option<Step> {
    let (recipients, keys) = spec.escrow.as_ref().zip(own_keys(spec, seen))?;
    if keys.export_state(recipients) != Export::Due || keys.has_staged_rekey() {
        return None;
    }
    if !keys.entries.contains_key(ESCROW) || keys.shares.is_empty() {
        return Some(Step::Keys(KeyStep::Export { tests_shares: false }));
    }
    // Shares that a user has put there take the place of the exported ones only once Vault has accepted them.
    let tests_shares = seen.active()?.unseals_itself;
    let is_in_doubt = !tests_shares && (seen.key_check.is_none() || seen.has_bad_shares());
    (!is_in_doubt && seen.restoring().is_none())
        .then_some(Step::Keys(KeyStep::Export { tests_shares }))
}

/// Removes what must not stay readable. Call it only while every pod is healthy and up to date, because only
/// then do the pods show whether Vault needs its shares to unseal.
pub fn lock_away(spec: &Spec, seen: &Observed) -> Option<Decision> {
    let (recipients, keys) = spec.escrow.as_ref().zip(own_keys(spec, seen))?;
    if keys.export_state(recipients) == Export::Due {
        return Some(Decision::Wait(
            "EncryptingKeys",
            format!("Waiting for {ESCROW} to be written"),
        ));
    }
    let has_seal = unseals_itself(seen);
    let is_lent = KeyOrder::ALL.into_iter().any(|kind| pending(spec, seen, kind).is_some())
        || seen.is_changing_keys()
        || rights::is_due(spec, seen);
    let change = Change::Keys(KeyChange::LockAway { has_seal });
    (!is_lent && !keys.exposed(has_seal).is_empty()).then_some(Decision::Act(change))
}

fn unseals_itself(seen: &Observed) -> bool {
    !seen.nodes.is_empty() && seen.nodes.iter().all(|node| node.unseals_itself && !node.migrates)
}

/// For the condition `KeysEscrowed`: the reason and the message, if something is not as `spec.unseal.escrow` asks.
pub fn shortfall(spec: &Spec, seen: &Observed) -> Option<(&'static str, String)> {
    let Some((recipients, keys)) = spec.escrow.as_ref().zip(own_keys(spec, seen)) else {
        let is_new = spec.is_automatic && !seen.has_keys();
        let waiting = ("NoKeys", "There are no keys yet".into());
        return Some(if is_new { waiting } else { ("KeysNotOurs", not_own_keys(spec)) });
    };
    let secret = &spec.names.keys_secret;
    let lend = format!("Put the recovery keys into Secret {secret} as vault-recovery-0 and so on");
    let has_seal = seen.active().is_some_and(|node| node.unseals_itself);
    Some(match keys.export_state(recipients) {
        Export::Due => ("NotExported", format!("{ESCROW} does not yet hold the current keys")),
        Export::Outdated => (
            "RecoveryKeysNeeded",
            format!(
                "{ESCROW} is for earlier recipients or an earlier login, and the operator cannot decrypt it. {lend}"
            ),
        ),
        Export::WithoutShares => {
            ("RecoveryKeysNeeded", format!("{ESCROW} holds only the operator's login. {lend}"))
        }
        Export::Current if keys.root_token.is_none() && keys.exposed(has_seal).is_empty() => {
            return None;
        }
        Export::Current => (
            "KeysReadable",
            format!(
                "Secret {secret} holds a readable root token or recovery keys, until every pod is healthy and no work needs them"
            ),
        ),
    })
}
