//! Completes the members' Pods and claims with the labels and annotations that the reconciler reads back later.

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use kube::api::ObjectMeta;
use operator_core::metadata::{ManagedKeys, changes};
use operator_core::{MANAGED_BY, build, pods, text};
use serde_json::{Value, json};

use super::Builders;
use crate::model::{Inputs, Member, Phase, Spec, Stamp};
use crate::names::{
    FORCED, IMAGE_PROBE, Labels, MANAGED_KEYS, OPERATOR, REVISION, SERVING, STAMP, TRUST,
};

/// A member's claim, with the annotation from which a lost status can be rebuilt. `None` if it is to have no volume.
pub fn claim<E: Builders>(
    inputs: &Inputs<'_, E>,
    member: &Member,
) -> Option<PersistentVolumeClaim> {
    let Inputs { spec, record, .. } = *inputs;
    let template = spec.claim_of(member)?.clone();
    let group = spec.group(&member.group)?;
    let mut labels = group.claim_labels.clone();
    let mut annotations = group.claim_annotations.clone();
    if !labels.is_empty() || !annotations.is_empty() {
        annotations.insert(MANAGED_KEYS.into(), ManagedKeys::of(&labels, &annotations).text());
    }
    annotations.insert(STAMP.into(), Stamp::new(record, member).text());
    labels.extend(E::labels(&spec.key));
    labels.insert(MANAGED_BY.into(), OPERATOR.into());
    let name = Some(E::claim_name(&spec.key, member));
    let metadata = ObjectMeta { name, ..build::unnamed(labels, annotations) };
    Some(PersistentVolumeClaim { metadata, spec: Some(template), status: None })
}

/// A member's Pod, with the labels and annotations that can change while it runs.
pub fn pod<E: Builders>(inputs: &Inputs<'_, E>, member: &Member, serving: bool) -> Pod {
    let Inputs { spec, record, view, .. } = *inputs;
    let mut pod = E::pod(spec, record, view, member);
    pod.metadata.name = Some(E::pod_name(&spec.key, member));
    pod.labels_mut().insert(MANAGED_BY.into(), OPERATOR.into());
    if serving {
        pod.labels_mut().insert(SERVING.into(), "true".into());
    }
    if spec.claim_of(member).is_none() {
        pod.annotations_mut().insert(STAMP.into(), Stamp::new(record, member).text());
    }
    let keys = ManagedKeys::of(pod.labels(), pod.annotations()).text();
    pod.annotations_mut().insert(MANAGED_KEYS.into(), keys);
    pod
}

/// Adds the annotations that record what a Pod was created with. They are never updated while it runs.
pub fn annotate_new_pod<E: Builders>(inputs: &Inputs<'_, E>, member: &Member, pod: &mut Pod) {
    let annotations = pod.annotations_mut();
    annotations.insert(REVISION.into(), E::revision(inputs.spec, member));
    annotations.extend(E::start_annotations(inputs.spec));
    annotations.extend(inputs.view.trust.clone().map(|trust| (TRUST.to_owned(), trust)));
    if member.phase == Phase::Recovering {
        annotations.insert(FORCED.into(), "true".into());
    }
}

pub fn image_probe<E: Builders>(spec: &Spec<E::Config>) -> Pod {
    let mut pod = E::image_probe(spec);
    // The test Pod's name has a checksum of the whole Pod spec, so that mending a bad node selector also starts a new test.
    pod.metadata.name = Some(format!("{}-id-{}", spec.key.name, &text::checksum(&pod.spec)[..6]));
    pod.labels_mut().insert(IMAGE_PROBE.into(), "true".into());
    pods::keep_out_of_meshes(&mut pod.metadata);
    pod
}

/// The merge patch that gives `live` the labels and annotations of `wanted`, unless it has them.
pub fn metadata_patch(live: &ObjectMeta, wanted: &ObjectMeta) -> Option<Value> {
    let managed = live.annotations.as_ref().and_then(|annotations| annotations.get(MANAGED_KEYS));
    let managed = managed.and_then(|text| ManagedKeys::parse(text)).unwrap_or_default();
    fn entries(entries: &Option<Labels>) -> &Labels {
        static NONE: Labels = Labels::new();
        entries.as_ref().unwrap_or(&NONE)
    }
    let labels = changes(entries(&live.labels), entries(&wanted.labels), &managed.labels);
    let annotations =
        changes(entries(&live.annotations), entries(&wanted.annotations), &managed.annotations);
    let mut patch = json!({  "labels": labels, "annotations": annotations });
    let disowned = live.owner_references.as_ref().is_none_or(Vec::is_empty);
    if disowned && wanted.owner_references.is_some() {
        patch["ownerReferences"] = json!(wanted.owner_references);
    } else if labels.is_empty() && annotations.is_empty() {
        return None;
    }
    Some(json!({ "metadata": patch }))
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
