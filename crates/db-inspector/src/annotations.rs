//! Reads the user's annotations, and names those on a resource that have no effect.

use k8s_openapi::api::core::v1::Pod;
use kube::{Resource, ResourceExt};
use operator_core::text;

use crate::api::MAINTENANCE;
use crate::engine::Engine;

const PREFIX: &str = "db-inspector.deckhand";
const ON_PODS: [&str; 3] = ["defragment", "replace", "rotate"];

/// An annotation's values, under our prefix and that of the operator that this one replaces.
fn values<'a, E: Engine>(object: &'a impl Resource, key: &str) -> impl Iterator<Item = &'a String> {
    let name = key.rsplit('/').next().unwrap_or_default();
    let other =
        E::OTHER_PREFIX.and_then(|prefix| object.annotations().get(&format!("{prefix}/{name}")));
    object.annotations().get(key).into_iter().chain(other)
}

pub fn is_in_maintenance<E: Engine>(resource: &E::Resource) -> bool {
    values::<E>(resource, MAINTENANCE).any(|value| text::parse_bool(value) == Some(true))
}

/// Whether a Pod carries this order. kube-arangodb takes any value, and so do we, unless it says false.
pub fn is_ordered<E: Engine>(pod: &Pod, order: &str) -> bool {
    values::<E>(pod, order).any(|value| text::parse_bool(value) != Some(false))
}

/// Each with the reason.
pub fn ineffective<E: Engine>(resource: &E::Resource) -> Vec<String> {
    let faults = resource.annotations().iter().filter_map(|(key, value)| {
        let (prefix, name) = key.split_once('/')?;
        let why = match name {
            _ if prefix != PREFIX && Some(prefix) != E::OTHER_PREFIX => return None,
            "maintenance" if text::parse_bool(value).is_some() => return None,
            "maintenance" => "set it to true or false",
            "accept-data-loss" if prefix == PREFIX => return None,
            _ if E::OWN_ANNOTATIONS.contains(&key.as_str()) => return None,
            _ if ON_PODS.contains(&name) => "put it on a member's Pod",
            _ => "this kind has no such annotation",
        };
        Some(format!("{key} ({why})"))
    });
    faults.collect()
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;
    use serde_json::{Value, json};

    use super::*;
    use crate::api::{BACKUP, ROTATE};
    use crate::arangodb::ArangoDb;
    use crate::etcd::Etcd;

    fn annotated<K: DeserializeOwned>(annotations: &Value) -> K {
        let spec = json!({ "size": 1, "containers": [] });
        serde_json::from_value(json!({ "metadata": { "annotations": annotations }, "spec": spec }))
            .unwrap()
    }

    #[test]
    fn an_order_on_a_pod_takes_any_value_that_is_not_false() {
        for key in [ROTATE, "deployment.arangodb.com/rotate"] {
            for (value, ordered) in [("", true), ("now", true), ("True", true), ("False", false)] {
                let pod = annotated(&json!({ key: value }));
                assert_eq!(is_ordered::<ArangoDb>(&pod, ROTATE), ordered, "{key}={value}");
            }
        }
    }

    #[test]
    fn an_annotation_on_the_resource_works_or_is_named() {
        let given = json!({ MAINTENANCE: "True", BACKUP: "1", ROTATE: "true", "team/rotate": "x" });
        assert!(is_in_maintenance::<Etcd>(&annotated(&given)));
        let misplaced = format!("{ROTATE} (put it on a member's Pod)");
        let unknown = format!("{BACKUP} (this kind has no such annotation)");
        assert_eq!(ineffective::<Etcd>(&annotated(&given)), [misplaced.as_str()]);
        assert_eq!(ineffective::<ArangoDb>(&annotated(&given)), [unknown, misplaced]);

        let typo = annotated(&json!({ "deployment.arangodb.com/maintenance": "ture" }));
        assert!(!is_in_maintenance::<ArangoDb>(&typo));
        assert!(ineffective::<ArangoDb>(&typo)[0].ends_with("(set it to true or false)"));
    }
}
