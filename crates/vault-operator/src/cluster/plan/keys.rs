//! Decides which pods are given the unseal keys, when the operator's own login is made, and when wrong keys must stop a
//! rollout. The keys and the login are in the key Secret. Unsealing goes on even while the spec is refused.

use jiff::{SignedDuration, Timestamp};
use operator_core::Failure;

use super::steps::{Decision, Step, UnsealWith};
use crate::cluster::observed::{Access, Node, Observed, State};
use crate::model::{KeyCheck, Peer, Spec};
use crate::names::{CLUSTER_ID, JOINING, OLD_SEAL, POSSIBLE_SEALS, RECOVERY};

/// How long a joining pod may take to fetch the data before it is given the keys again.
const JOIN_DEADLINE: SignedDuration = SignedDuration::from_mins(10);

pub fn unseal(spec: &Spec, seen: &Observed, now: Timestamp) -> Vec<Step> {
    let has_staged = seen.keys.as_ref().is_some_and(|keys| !keys.next_shares.is_empty());
    let keys = if has_staged { UnsealWith::CurrentOrPromoteStaged } else { UnsealWith::Current };
    let sealed =
        seen.nodes.iter().filter(|node| will_unseal(spec, seen, node) && !is_joining(node, now));
    let joined =
        seen.nodes.iter().filter(|node| node.is_unsealed() && node.annotation(JOINING).is_some());
    let unseals = sealed.map(|node| Step::Unseal(node.ordinal, keys));
    unseals.chain(joined.map(|node| Step::Joined(node.ordinal))).collect()
}

/// Whether the pod has its keys, and calls itself sealed only because it is still fetching the leader's data.
///
/// If it were given the keys again it would unseal twice, after which Vault may ignore every step-down.
fn is_joining(node: &Node, now: Timestamp) -> bool {
    let since = node.annotation(JOINING).and_then(|note| {
        note.strip_prefix(&format!("{}/", node.restarts()))?.parse::<Timestamp>().ok()
    });
    since.is_some_and(|since| now.duration_since(since) < JOIN_DEADLINE)
}

/// Whether restoring a snapshot that has other keys (a forced restore) has sealed the pod. The pod still asks for the
/// old number of keys, so it must be replaced.
pub fn has_old_seal(node: &Node) -> bool {
    node.state == State::Sealed && node.annotation(OLD_SEAL).is_some()
}

/// Whether the pod is sealed and it is up to the operator to unseal it.
pub fn will_unseal(spec: &Spec, seen: &Observed, node: &Node) -> bool {
    // Unsealing a new pod makes it join Raft, which a pod that is about to be scaled away must not do. But a
    // StatefulSet shrinks from the end, so a pod stays, and must be healthy, while a later one is a member.
    let is_at_or_after = |peer: &Peer| spec.names.ordinal(&peer.name) >= Some(node.ordinal);
    let is_wanted = node.ordinal < spec.nodes
        || seen.peers.as_ref().is_none_or(|peers| peers.iter().any(is_at_or_after));
    // A new pod would accept wrong keys, fail to join, and get no others until `JOIN_DEADLINE`. An existing
    // member does get them: it may have been down during the rekey, and then they still unseal it.
    let would_fail_to_join = (seen.has_bad_shares() || seen.has_staged_rekey())
        && seen.claim(node.ordinal).is_some_and(|claim| claim.stamp(CLUSTER_ID).is_none());
    spec.is_automatic
        && seen.keys.as_ref().is_some_and(|keys| !keys.shares.is_empty())
        && node.state == State::Sealed
        // Unsealing such a pod lets it migrate the data, which must be on record first.
        && if node.migrates { seen.recorded(POSSIBLE_SEALS).is_some() } else { !node.unseals_itself }
        && !node.is_terminating()
        && !has_old_seal(node)
        && !would_fail_to_join
        && is_wanted
        // A pod from before a recovery from a lost quorum still has its old data, and could outvote the pod that was
        // recovered from.
        && seen.recorded(RECOVERY).is_none_or(|id| node.annotation(RECOVERY) == Some(id))
}

/// The failure to report if the stored unseal keys are wrong, so that a restarted pod would stay sealed.
pub fn refusal(spec: &Spec, seen: &Observed) -> Option<Failure> {
    let secret = &spec.names.keys_secret;
    let check = seen.key_check.filter(|check| check.is_bad())?;
    let reason = if check == KeyCheck::Stale { "KeysStale" } else { "TooFewKeys" };
    let cause = match check {
        KeyCheck::TooFew(threshold) => format!(
            "It takes {threshold} unseal keys to open this Vault, and Secret {secret} holds fewer. \
             Put that many of the current ones there"
        ),
        _ => format!(
            "The unseal keys in Secret {secret} no longer open this Vault, as after vault operator rekey. \
             Save them, since earlier snapshots need them. Then put the current ones there"
        ),
    };
    let message = format!(
        "{cause} as vault-unseal-0 and so on, or set spec.unseal.mode to Manual. \
         Until then the operator restarts no unsealed pod. Restart none yourself: it would stay sealed"
    );
    Some(Failure::terminal(reason, message))
}

/// A rollout waits while someone's rekey is under way, because the unseal keys cannot be checked until it ends.
pub fn await_rekey(seen: &Observed) -> Option<Decision> {
    let message = "Waiting for a rekey that someone has started. vault operator rekey -status shows it. \
                   Finish it, or cancel it if nobody is at it";
    (seen.key_check == Some(KeyCheck::RekeyUnderWay))
        .then(|| Decision::Wait("AwaitingRekey", message.into()))
}

/// Uses the root token to create the operator's login.
///
/// This is done only with a key Secret that the operator made. A Secret of the user's is never written.
pub fn login(spec: &Spec, seen: &Observed) -> Option<Step> {
    let keys =
        seen.keys.as_ref().filter(|keys| keys.progress.is_some() && spec.unseal.is_some())?;
    keys.root_token.as_ref().and(keys.login.as_ref())?;
    match seen.access {
        // A forced restore may be about to replace the root token along with the data.
        _ if keys.staged.is_some() && seen.restoring().is_some() => None,
        Access::Rejected => Some(Step::Enrol),
        _ => None,
    }
}

/// Keeps a healthy Vault from being reported as done while the operator has no working login to it.
pub fn await_login(spec: &Spec, seen: &Observed) -> Option<Decision> {
    if let Some(step) = login(spec, seen) {
        return Some(Decision::Wait("Starting", format!("About to {step}")));
    }
    let secret = &spec.names.keys_secret;
    let is_rejected = matches!(seen.access, Access::Rejected);
    let reason = if is_rejected { "LoginRejected" } else { "CredentialsMissing" };
    let cause = match (&seen.access, seen.keys_owner()) {
        (Access::Rejected, Some(owner)) => format!(
            "Secret {secret} belongs to {owner}, and this Vault does not accept its login. \
             Leave it as it is, and name a Secret of this Vault's own in spec.unseal.keysSecret"
        ),
        (Access::Rejected, None) => format!(
            "Vault does not accept the login in Secret {secret}. Check that spec.unseal.keysSecret \
             names this Vault's Secret. If so, put a role-id and secret-id that work into it, and \
             leave its other keys as they are"
        ),
        (Access::Missing, _) if spec.is_automatic && !seen.has_keys() => format!(
            "Secret {secret} is missing or holds no login. Vault unseals itself, but the operator \
             cannot take snapshots, configure it or scale it down. Restore role-id and secret-id, \
             or set spec.unseal.mode to Manual"
        ),
        _ => return None,
    };
    Some(Decision::Stop(Failure::transient(reason, cause)))
}
