//! What a running Vault needs whatever its spec says: unsealing, role labels, stamps and a login.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use super::{Step, init};
use crate::api::{RootToken, VaultService};
use crate::names::{CLUSTER_ID, IMAGE, JOINING, LED_BY, MEMBER, ROLE, SEAL};
use crate::observe::{Access, Claim, Node, Observed, State};
use crate::spec::{self, Version};

/// How long a pod may take to fetch the data before it is given its keys again.
const JOIN_DEADLINE: SignedDuration = SignedDuration::from_mins(10);

pub fn steps(vault: &VaultService, seen: &Observed, now: Timestamp) -> Vec<Step> {
    if seen.awaits_keys(vault) {
        return init::is_overtaken(seen).then_some(Step::AbandonInit).into_iter().collect();
    }
    let sealed =
        seen.nodes.iter().filter(|node| will_unseal(vault, seen, node) && !is_joining(node, now));
    let mut steps: Vec<_> = sealed.map(|node| Step::Unseal(node.ordinal)).collect();
    let joined =
        seen.nodes.iter().filter(|node| node.is_unsealed() && node.annotation(JOINING).is_some());
    steps.extend(joined.map(|node| Step::Joined(node.ordinal)));
    steps.extend(labels(seen));
    let led_by = led_by(vault, seen);
    steps.extend(seen.nodes.iter().filter_map(|node| stamp(seen, node, led_by)));
    steps.extend(login(vault, seen));
    steps
}

/// Given its keys twice while it joins, Vault unseals twice, and may then ignore every step-down.
fn is_joining(node: &Node, now: Timestamp) -> bool {
    let since = node.annotation(JOINING).and_then(|note| {
        note.strip_prefix(&format!("{}/", node.restarts()))?.parse::<Timestamp>().ok()
    });
    since.is_some_and(|since| now.duration_since(since) < JOIN_DEADLINE)
}

pub fn will_unseal(vault: &VaultService, seen: &Observed, node: &Node) -> bool {
    // Unsealing is what makes a new pod join, and one beyond the wanted number is about to go.
    let wanted = node.ordinal < vault.spec.nodes.unwrap_or(1).max(1).unsigned_abs()
        || seen.peers.is_none()
        || seen.peer(&node.name).is_some();
    vault.is_automatic()
        && seen.keys.as_ref().is_some_and(|keys| !keys.shares.is_empty())
        && node.state == State::Sealed
        && !node.unseals_itself
        && !node.is_terminating()
        && wanted
}

/// The old leader's label comes before the new one's, so that two pods are never labelled active.
fn labels(seen: &Observed) -> Vec<Step> {
    let active = seen.active().map(|node| node.ordinal);
    let changed = seen.nodes.iter().filter_map(|node| {
        let role = match node.state {
            _ if active == Some(node.ordinal) => Some("active"),
            State::Standby => Some("standby"),
            // It may be only the operator that cannot reach it.
            State::Silent(_) | State::Active if active.is_none() => return None,
            _ => None,
        };
        let differs = node.pod.labels().get(ROLE).map(String::as_str) != role;
        differs.then_some((node.ordinal, role))
    });
    let mut changed: Vec<_> = changed.collect();
    changed.sort_by_key(|(_, role)| *role == Some("active"));
    changed.into_iter().map(|(ordinal, role)| Step::Label { ordinal, role }).collect()
}

pub fn version(image: &str) -> Option<Version> {
    Version::parse(spec::tag(image)?)
}

/// The highest version that has led.
pub fn led_by(vault: &VaultService, seen: &Observed) -> Option<Version> {
    let recorded = seen.claims.iter().filter_map(|claim| Version::parse(claim.stamp(LED_BY)?));
    let active = seen.active().filter(|_| !seen.awaits_keys(vault));
    recorded.chain(active.and_then(|node| version(node.image()?))).max()
}

fn stamp(seen: &Observed, node: &Node, led_by: Option<Version>) -> Option<Step> {
    let usable = |claim: &&Claim| node.is_initialized() && !claim.is_terminating();
    let claim = seen.claim(node.ordinal).filter(usable)?;
    let mut stamps = vec![(MEMBER, Some(node.name.clone()))];
    if node.is_unsealed() {
        stamps.extend([
            (CLUSTER_ID, node.cluster_id.clone()),
            (IMAGE, node.image().map(str::to_owned)),
            (SEAL, node.annotation(SEAL).map(str::to_owned)),
            (LED_BY, led_by.map(|version| version.to_string())),
        ]);
    }
    let stamps: BTreeMap<_, _> = stamps
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .filter(|(name, value)| claim.stamp(name) != Some(value))
        .collect();
    (!stamps.is_empty()).then_some(Step::Stamp { ordinal: node.ordinal, stamps })
}

/// Only for a Secret that we made: the user's own is never written, nor its root token spent.
pub fn login(vault: &VaultService, seen: &Observed) -> Option<Step> {
    let keys = seen.keys.as_ref().filter(|keys| keys.progress.is_some())?;
    keys.root_token.as_ref().and(keys.login.as_ref())?;
    let revoke = vault.spec.unseal.as_ref()?.root_token == Some(RootToken::Revoke);
    match seen.access {
        Access::Rejected => Some(Step::Enrol),
        Access::Granted(_) if revoke => Some(Step::RevokeRoot),
        _ => None,
    }
}
