//! The loop's share of a member's Pod and claim: the marks that it reads back later.

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, PersistentVolumeClaimSpec, Pod};
use kube::ResourceExt;
use kube::api::ObjectMeta;
use operator_core::{MANAGED_BY, Operator, text};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Inspector;
use crate::api::{
    FORCED, IMAGE_PROBE, Ledger, MANAGED_KEYS, Member, Phase, REVISION, SERVING, STAMP, Stamp,
    TRUST,
};
use crate::engine::{Engine, Labels};
use crate::spec::Spec;
use crate::view::View;

#[derive(Default, Serialize, Deserialize)]
struct ManagedKeys {
    labels: Vec<String>,
    annotations: Vec<String>,
}

pub fn claim<E: Engine>(
    spec: &Spec<E::Config>,
    ledger: &Ledger,
    member: &Member,
    template: &PersistentVolumeClaimSpec,
) -> PersistentVolumeClaim {
    let mut labels = E::labels(&spec.key);
    labels.insert(MANAGED_BY.into(), Inspector::NAME.into());
    PersistentVolumeClaim {
        metadata: ObjectMeta {
            name: Some(E::claim_name(&spec.key, member)),
            labels: Some(labels),
            annotations: Some([(STAMP.into(), Stamp::new(ledger, member).text())].into()),
            ..ObjectMeta::default()
        },
        spec: Some(template.clone()),
        status: None,
    }
}

/// A member's Pod, with the labels and annotations that can change while it runs.
pub fn pod<E: Engine>(
    spec: &Spec<E::Config>,
    ledger: &Ledger,
    view: &View<E::Detail>,
    member: &Member,
    serving: bool,
) -> Pod {
    let mut pod = E::pod(spec, ledger, view, member);
    pod.metadata.name = Some(E::pod_name(&spec.key, member));
    pod.labels_mut().insert(MANAGED_BY.into(), Inspector::NAME.into());
    if serving {
        pod.labels_mut().insert(SERVING.into(), "true".into());
    }
    if spec.claim(&member.group).is_none() {
        pod.annotations_mut().insert(STAMP.into(), Stamp::new(ledger, member).text());
    }
    let keys = ManagedKeys {
        labels: pod.labels().keys().cloned().collect(),
        annotations: pod.annotations().keys().cloned().collect(),
    };
    pod.annotations_mut().insert(MANAGED_KEYS.into(), json!(keys).to_string());
    pod
}

/// Adds what a Pod is born with and keeps.
pub fn newborn(mut pod: Pod, member: &Member, revision: String, trust: Option<&String>) -> Pod {
    let annotations = pod.annotations_mut();
    annotations.insert(REVISION.into(), revision);
    annotations.extend(trust.map(|trust| (TRUST.to_owned(), trust.clone())));
    if member.phase == Phase::Recovering {
        annotations.insert(FORCED.into(), "true".into());
    }
    pod
}

pub fn image_probe<E: Engine>(spec: &Spec<E::Config>) -> Pod {
    let mut pod = E::image_probe(spec);
    // Named after all of its spec, so that mending a bad node selector also starts a new try.
    pod.metadata.name = Some(format!("{}-id-{}", spec.key.name, &text::checksum(&pod.spec)[..6]));
    pod.labels_mut().insert(IMAGE_PROBE.into(), "true".into());
    pod
}

/// The merge patch that gives `live` the labels and annotations of `wanted`, unless it has them.
pub fn metadata_patch(live: &ObjectMeta, wanted: &ObjectMeta) -> Option<Value> {
    let managed = live.annotations.as_ref().and_then(|annotations| annotations.get(MANAGED_KEYS));
    let managed: ManagedKeys =
        managed.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let labels = changes(live.labels.as_ref(), wanted.labels.as_ref(), &managed.labels);
    let annotations =
        changes(live.annotations.as_ref(), wanted.annotations.as_ref(), &managed.annotations);
    let mut patch = json!({  "labels": labels, "annotations": annotations });
    let disowned = live.owner_references.as_ref().is_none_or(Vec::is_empty);
    if disowned && wanted.owner_references.is_some() {
        patch["ownerReferences"] = json!(wanted.owner_references);
    } else if labels.is_empty() && annotations.is_empty() {
        return None;
    }
    Some(json!({ "metadata": patch }))
}

fn changes(
    live: Option<&Labels>,
    wanted: Option<&Labels>,
    managed: &[String],
) -> Map<String, Value> {
    let keys = wanted.into_iter().flat_map(Labels::keys).chain(managed);
    keys.filter_map(|key| {
        let value = wanted.and_then(|wanted| wanted.get(key));
        (live.and_then(|live| live.get(key)) != value).then(|| (key.clone(), json!(value)))
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meta(value: Value) -> ObjectMeta {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn a_label_that_is_no_longer_wanted_goes_and_other_peoples_stay() {
        let keys = r#"{"labels":["team"],"annotations":[]}"#;
        let live = meta(json!({
             "labels": { "team": "a", "theirs": "x" }, "annotations": { MANAGED_KEYS: keys },
        }));
        assert_eq!(metadata_patch(&live, &meta(json!({ "labels": { "team": "a" } }))), None);
        let patch = metadata_patch(&live, &meta(json!({ "labels": { "tier": "b" } }))).unwrap();
        assert_eq!(patch["metadata"]["labels"], json!({ "team": null, "tier": "b" }));
    }
}
