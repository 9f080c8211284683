//! The annotations with which a user gives a `VaultService` an order, in the spellings that people write.

use std::collections::BTreeMap;

use kube::ResourceExt;
use operator_core::text;

use crate::api::VaultService;

pub const ACCEPT_DATA_LOSS: &str = "accept-data-loss";
pub const RECOVER_FROM: &str = "recover-from";
pub const SNAPSHOT: &str = "snapshot";
const PAUSED: &str = "paused";
const ALL: [&str; 4] = [ACCEPT_DATA_LOSS, RECOVER_FROM, SNAPSHOT, PAUSED];

/// Each order works under either.
const PREFIXES: [&str; 2] = ["vault-operator.deckhand", "vault.security.coreos.com"];
/// The most bytes of a value that are read.
const VALUE_LIMIT: usize = 200;
/// The most annotations that a report names.
const REPORT_LIMIT: usize = 5;

/// The order that a key means, whatever its prefix. `recoverFrom` and `recover_from` are `recover-from`.
fn meaning(key: &str) -> Option<&'static str> {
    let letters = |name: &str| name.replace(['-', '_'], "").to_ascii_lowercase();
    let name = letters(key.rsplit('/').next()?);
    ALL.into_iter().find(|order| letters(order) == name)
}

fn prefix(key: &str) -> &str {
    key.split_once('/').map_or("", |(prefix, _)| prefix)
}

fn is_ours(key: &str) -> bool {
    PREFIXES.contains(&prefix(key))
}

fn written<'a>(vault: &'a VaultService, order: &'a str) -> impl Iterator<Item = &'a str> {
    let annotations = vault.annotations().iter();
    let given = annotations.filter(move |(key, _)| is_ours(key) && meaning(key) == Some(order));
    given.map(|(_, value)| value.as_str())
}

/// Without the blanks and quotes that a copy from a terminal brings along.
fn bare(value: &str) -> &str {
    let value = value.get(..value.floor_char_boundary(VALUE_LIMIT)).unwrap_or_default();
    value.trim_matches(|character: char| character.is_whitespace() || "\"'".contains(character))
}

/// What the resource gives for this order, under any of its names.
pub fn values<'a>(vault: &'a VaultService, order: &'a str) -> impl Iterator<Item = &'a str> {
    written(vault, order).map(bare)
}

/// A text that changes whenever a snapshot is asked for, under any of the order's names.
pub fn snapshot(vault: &VaultService) -> Option<String> {
    let asked = written(vault, SNAPSHOT).map(|value| text::shorten(value, VALUE_LIMIT));
    asked.take(PREFIXES.len()).reduce(|first, second| format!("{first},{second}"))
}

/// The pod and the token in an order to recover: `POD/TOKEN`, `POD@TOKEN` or `pod/POD/TOKEN`.
pub fn pod_and_token(order: &str) -> Option<(&str, &str)> {
    let (pod, token) = order.rsplit_once(['/', '@'])?;
    Some((pod.strip_prefix("pod/").unwrap_or(pod).trim(), token.trim()))
}

fn boolean(value: &str) -> Option<bool> {
    text::parse_bool(bare(value))
}

pub fn is_paused(vault: &VaultService) -> bool {
    vault.spec.paused == Some(true)
        || written(vault, PAUSED).any(|value| boolean(value) == Some(true))
}

/// Names what looks like an order and has no effect.
pub fn ignored(vault: &VaultService) -> Option<String> {
    let is_near = |key: &str| {
        let prefix = prefix(key);
        meaning(key).is_some() && (is_ours(key) || prefix.is_empty() || prefix.contains("deckhand"))
    };
    let faults = vault.annotations().iter().filter_map(|(key, value)| {
        let fault = match meaning(key) {
            None if is_ours(key) => format!("is none of {}", ALL.join(", ")),
            _ if !is_ours(key) && is_near(key) => format!("needs the prefix {}/", PREFIXES[0]),
            _ if !is_ours(key) => return None,
            Some(PAUSED) if boolean(value).is_none() => "must be true or false".into(),
            _ if bare(value).is_empty() => "has no value".into(),
            _ => return None,
        };
        Some(format!("The annotation {key} {fault}"))
    });
    let misplaced = |place: &str, entries: Option<&BTreeMap<String, String>>| -> Vec<_> {
        let keys = entries.into_iter().flat_map(BTreeMap::keys);
        let orders = keys.filter(|key| is_ours(key) && meaning(key).is_some());
        orders.map(|key| format!("{key} belongs in metadata.annotations, not {place}")).collect()
    };
    let pod = vault.spec.pod.as_ref();
    let faults = faults
        .chain(misplaced("metadata.labels", Some(vault.labels())))
        .chain(misplaced("spec.pod.annotations", pod.and_then(|pod| pod.annotations.as_ref())));
    faults.take(REPORT_LIMIT).reduce(|first, second| format!("{first}. {second}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::world::resource;

    fn annotated(key: &str, value: &str) -> VaultService {
        let mut vault = resource(json!({}));
        vault.annotations_mut().insert(key.into(), value.into());
        vault
    }

    #[test]
    fn a_pause_works_or_is_reported() {
        let long = "é".repeat(100_000);
        for (key, value, pauses, report) in [
            ("vault-operator.deckhand/paused", "true", true, None),
            ("vault.security.coreos.com/Paused", " 'True'\n", true, None),
            ("vault-operator.deckhand/paused", "1", true, None),
            ("vault-operator.deckhand/paused", "no", false, None),
            ("vault-operator.deckhand/paused", "", false, Some("true or false")),
            ("vault-operator.deckhand/paused", &long, false, Some("true or false")),
            ("vault-operator.deckhand/pause", "true", false, Some("is none of")),
            ("vault-operator.deckhand/snapshot", "", false, Some("has no value")),
            ("paused", "true", false, Some("needs the prefix")),
            ("db-inspector.deckhand/accept-data-loss", "ab", false, Some("needs the prefix")),
            ("autoscaling.keda.sh/paused", "true", false, None),
        ] {
            let vault = annotated(key, value);
            let told = ignored(&vault);
            assert_eq!((is_paused(&vault), told.is_some()), (pauses, report.is_some()), "{key}");
            assert!(told.unwrap_or_default().contains(report.unwrap_or_default()), "{key}");
        }
    }

    #[test]
    fn an_order_in_the_wrong_place_is_reported_and_a_report_is_short() {
        let order = json!({ "vault-operator.deckhand/snapshot": "1" });
        let mut vault = resource(json!({ "pod": { "annotations": order } }));
        assert!(ignored(&vault).unwrap().ends_with("not spec.pod.annotations"));
        let unknown = (0..5000).map(|number| (format!("{}/x{number}", PREFIXES[0]), String::new()));
        vault.annotations_mut().extend(unknown);
        assert_eq!(ignored(&vault).unwrap().matches("is none of").count(), REPORT_LIMIT);
    }

    #[test]
    fn either_name_asks_for_a_snapshot() {
        let mut vault = annotated("vault-operator.deckhand/snapshot", "1 ");
        assert_eq!(snapshot(&vault).as_deref(), Some("1 "), "as it is stored in the status");
        vault.annotations_mut().insert("vault.security.coreos.com/snapshot".into(), "2".into());
        assert_eq!(snapshot(&vault).as_deref(), Some("1 ,2"));
    }
}
