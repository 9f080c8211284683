//! Reads the user's annotations on the resource, and names those that have no effect.

use kube::ResourceExt;
use operator_core::{mark, text};

use crate::api::Redis;
use crate::names::{BACKUP, FORCE_PROMOTE, OPERATOR, PAUSED, RESTART, SWITCHOVER};

/// Both are in use, and are easily confused, so each annotation works under either.
const PREFIXES: [&str; 2] = ["k8s.amaiz.com/", "redis-operator.deckhand/"];

fn without_prefix(key: &str) -> Option<&str> {
    PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix))
}

pub fn get<'a>(redis: &'a Redis, key: &str) -> Option<&'a String> {
    let annotations = redis.annotations();
    annotations.get(key).or_else(|| {
        let name = without_prefix(key)?;
        PREFIXES.iter().find_map(|prefix| annotations.get(&format!("{prefix}{name}")))
    })
}

pub fn is_paused(redis: &Redis) -> bool {
    get(redis, PAUSED).and_then(|value| text::parse_bool(value)) == Some(true)
}

/// Each with the reason.
pub fn ineffective(redis: &Redis) -> Vec<String> {
    let acceptance = mark::order(OPERATOR);
    let known = [BACKUP, FORCE_PROMOTE, PAUSED, RESTART, SWITCHOVER, &acceptance];
    let find = |key: &str| known.into_iter().find(|it| without_prefix(it) == without_prefix(key));
    let ours = redis.annotations().iter().filter(|(key, _)| without_prefix(key).is_some());
    let on_resource = ours.filter_map(|(key, value)| {
        let why = match find(key) {
            None => "there is no such annotation".into(),
            Some(usual) if get(redis, usual) != Some(value) => format!("{usual} overrides it"),
            Some(PAUSED) if text::parse_bool(value).is_none() => "set it to true or false".into(),
            Some(_) => return None,
        };
        Some(format!("{key} ({why})"))
    });
    // Any change to the pods' annotations restarts them, so that one order works there too.
    let on_pods = redis.spec.annotations.iter().flat_map(|annotations| annotations.keys());
    let misplaced = on_pods.filter(|key| find(key).is_some_and(|order| order != RESTART));
    let misplaced =
        misplaced.map(|key| format!("spec.annotations[{key}] (put it in metadata.annotations)"));
    on_resource.chain(misplaced).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn redis(on_resource: &Value, on_pods: &Value) -> Redis {
        let spec =
            json!({ "replicas": 3, "redis": { "image": "redis:8" }, "annotations": on_pods });
        serde_json::from_value(json!({ "metadata": { "annotations": on_resource }, "spec": spec }))
            .unwrap()
    }

    #[test]
    fn a_pause_works_in_every_spelling_and_under_both_prefixes() {
        for key in [PAUSED, "redis-operator.deckhand/paused"] {
            for (value, paused) in [("True", true), ("1", true), ("yes", true), ("FALSE", false)] {
                let redis = redis(&json!({ key: value }), &Value::Null);
                assert_eq!((is_paused(&redis), ineffective(&redis)), (paused, Vec::new()));
            }
        }
    }

    #[test]
    fn an_annotation_without_effect_is_named() {
        let on_resource =
            json!({ PAUSED: "ture", "k8s.amaiz.com/pause": "true", "team/paused": "x" });
        let named = ineffective(&redis(&on_resource, &json!({ BACKUP: "1", RESTART: "1" })));
        assert_eq!(
            named,
            [
                "k8s.amaiz.com/pause (there is no such annotation)",
                "k8s.amaiz.com/paused (set it to true or false)",
                "spec.annotations[k8s.amaiz.com/backup] (put it in metadata.annotations)",
            ]
        );
    }
}
