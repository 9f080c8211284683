//! What a running Vault needs whatever its spec says: unsealing, role labels, stamps and a login.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use super::{Step, init, keys};
use crate::api::{RootToken, VaultService};
use crate::names::{
    CLUSTER_ID, FLAVOR, IMAGE, JOINING, LED_BY, MEMBER, OLD_SEAL, PREFIX, RECOVERY, ROLE, SEAL,
};
use crate::observe::{Access, Node, Observed, State};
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
    steps.extend(stamp_record(seen, led_by));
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

/// A pod that a forced restore has sealed asks for the old number of keys until it is replaced.
pub fn has_old_seal(node: &Node) -> bool {
    node.state == State::Sealed && node.annotation(OLD_SEAL).is_some()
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
        && !has_old_seal(node)
        && !keys::would_spoil_join(seen, node.ordinal)
        && wanted
        // A pod from before a recovery may be on data that would outvote the survivor.
        && seen.recorded(RECOVERY).is_none_or(|id| node.annotation(RECOVERY) == Some(id))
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
    let recorded = seen.stamps(LED_BY).filter_map(Version::parse);
    let active = seen.active().filter(|_| !seen.awaits_keys(vault));
    let leads = active.and_then(|node| version(node.image()?));
    // Once a downgrade is complete, the spec need not allow it for ever.
    let downgraded = vault.spec.upgrade.as_ref().is_some_and(|it| it.allow_downgrade == Some(true))
        && seen.nodes.iter().all(|node| seen.has_image(node));
    leads.filter(|_| downgraded).or_else(|| recorded.chain(leads).max())
}

fn stamp(seen: &Observed, node: &Node, led_by: Option<Version>) -> Option<Step> {
    let claim = seen.claim(node.ordinal).filter(|claim| !claim.is_terminating())?;
    let stamps = news(node, &node.name, led_by, |name| claim.stamp(name))?;
    Some(Step::Stamp { ordinal: node.ordinal, stamps })
}

/// On etcd all pods have the same data, so one speaks for them.
fn stamp_record(seen: &Observed, led_by: Option<Version>) -> Option<Step> {
    let record = seen.record.as_ref().filter(|_| !seen.is_raft())?;
    let first =
        || seen.nodes.iter().find(|node| node.is_initialized() && record.stamp(MEMBER).is_none());
    news(seen.active().or_else(first)?, "all", led_by, |name| record.stamp(name)).map(Step::Record)
}

/// What the pod tells of its data, as far as that is not stamped yet.
fn news<'a>(
    node: &Node,
    member: &str,
    led_by: Option<Version>,
    stamped: impl Fn(&str) -> Option<&'a str>,
) -> Option<BTreeMap<&'static str, String>> {
    let noted = |name| (name, node.annotation(name).map(str::to_owned));
    let mut stamps = vec![(MEMBER, Some(member.to_owned())), noted(PREFIX)];
    if node.is_unsealed() {
        stamps.extend([
            (CLUSTER_ID, node.cluster_id.clone()),
            (IMAGE, node.image().map(str::to_owned)),
            (LED_BY, led_by.map(|version| version.to_string())),
            noted(SEAL),
            noted(FLAVOR),
        ]);
    }
    let stamps: BTreeMap<_, _> = stamps
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .filter(|(name, value)| stamped(name) != Some(value))
        .collect();
    (node.is_initialized() && !stamps.is_empty()).then_some(stamps)
}

/// Only for a Secret that we made: the user's own is never written, nor its root token spent.
pub fn login(vault: &VaultService, seen: &Observed) -> Option<Step> {
    let keys = seen.keys.as_ref().filter(|keys| keys.progress.is_some())?;
    keys.root_token.as_ref().and(keys.login.as_ref())?;
    let revoke = vault.spec.unseal.as_ref()?.root_token == Some(RootToken::Revoke);
    match seen.access {
        // The root token may be about to be replaced along with the data.
        _ if keys.staged.is_some() && seen.restoring().is_some() => None,
        Access::Rejected => Some(Step::Enrol),
        Access::Granted(_) if revoke => Some(Step::RevokeRoot),
        _ => None,
    }
}
