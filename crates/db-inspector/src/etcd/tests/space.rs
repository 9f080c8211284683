//! Tests of what keeps a cluster from filling up: its quota, compaction, and the end of the alarm `NOSPACE`.

use std::sync::Arc;

use kube::ResourceExt;
use serde_json::json;

use super::model::Model;
use crate::names::etcd::{QUOTA, QUOTA_FOLLOWS_VOLUME};
use crate::tests::simulation::Simulation;

const MIB: u64 = 1 << 20;

fn set_volume(model: &mut Model, size: &str) {
    let claim = json!({ "resources": { "requests": { "storage": size } } });
    model.set("pod", json!({ "persistentVolumeClaimSpec": claim }));
    for claim in model.claims.values_mut() {
        Arc::make_mut(claim).spec =
            serde_json::from_value(json!({ "resources": { "requests": { "storage": size } } }))
                .unwrap();
    }
}

fn quotas(model: &Model) -> Vec<u64> {
    model.pods.values().map(|pod| pod.annotations()[QUOTA].parse::<u64>().unwrap() / MIB).collect()
}

#[test]
fn the_quota_leaves_room_for_the_log_and_a_second_copy() {
    for (size, mebibytes) in
        [("1Gi", 256), ("2Gi", 512), ("8Gi", 3584), ("1.5Gi", 384), ("1Ti", 8192)]
    {
        let mut model = Model::new(1);
        set_volume(&mut model, size);
        model.settle();
        assert_eq!(quotas(&model), [mebibytes], "{size}");
    }
}

#[test]
fn a_cluster_of_an_earlier_release_keeps_its_pods_and_never_gets_a_smaller_quota() {
    let mut model = Model::formed(3);
    model.resource.status.as_mut().unwrap().record.founding.remove(QUOTA_FOLLOWS_VOLUME);
    for pod in model.pods.values_mut() {
        Arc::make_mut(pod).annotations_mut().remove(QUOTA);
    }
    let pods = model.pod_uids();
    model.store.in_use = 600 * MIB;
    model.settle();
    assert_eq!(model.pod_uids(), pods);
    model.names().iter().for_each(|name| model.delete_pod(name));
    model.settle();
    assert_eq!(quotas(&model), [2048; 3]);
}

#[test]
fn members_restart_for_a_larger_quota_only_once_they_need_it() {
    let mut model = Model::formed(3);
    set_volume(&mut model, "8Gi");
    model.store.in_use = 100 * MIB;
    model.settle();
    assert_eq!(quotas(&model), [256; 3]);
    model.store.in_use = 130 * MIB;
    model.settle();
    assert_eq!(quotas(&model), [3584; 3]);
}

#[test]
fn the_alarm_is_disarmed_only_once_every_member_has_room() {
    let mut full = Model::formed(3);
    (full.store.in_use, full.store.alarms) = (255 * MIB, [7, 8].into());
    full.run(10, 1);
    assert!(full.verdict().starts_with("Alarm: NOSPACE") && full.store.alarms.len() == 2);

    let mut compacted = full.clone();
    compacted.store.in_use = 200 * MIB;
    compacted.store.unused = compacted.names().into_iter().map(|name| (name, 55 * MIB)).collect();
    let mut grown = full;
    set_volume(&mut grown, "2Gi");
    for mut model in [compacted, grown] {
        for _ in 0..40 {
            model.run(1, 1);
            let has_room = model.store.unused.is_empty()
                && (model.store.in_use < 255 * MIB || quotas(&model) == [512; 3]);
            assert!(has_room || !model.store.alarms.is_empty());
        }
        assert!(model.store.alarms.is_empty());
    }
}

#[test]
fn compaction_reaches_etcd_and_is_refused_beside_its_variables() {
    let mut model = Model::formed(1);
    model.set("compaction", json!({ "retention": "1h30m" }));
    model.settle();
    let pods = json!(model.pods).to_string();
    assert!(
        pods.contains(r#""value":"periodic""#) && pods.contains(r#""value":"5400s""#),
        "{pods}"
    );
    model.resource.spec.pod.as_mut().unwrap().etcd_env =
        vec![operator_core::build::variable("ETCD_AUTO_COMPACTION_RETENTION", "1")];
    assert!(model.verdict().contains("spec.compaction decides ETCD_AUTO_COMPACTION_RETENTION"));
}
