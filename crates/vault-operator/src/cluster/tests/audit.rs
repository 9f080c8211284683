//! Tests of adding the audit volume to a running Vault, and of taking it away.

use serde_json::json;

use super::check;
use crate::cluster::observed::State;
use crate::tests::fixtures::{Cluster, from, unreachable};

fn recreates(cluster: &Cluster) -> bool {
    let plan = cluster.plan();
    let recreates = plan.children.unwrap().needs_new_stateful_set;
    assert!(!recreates || plan.change.is_none(), "a pod is disturbed while it has no StatefulSet");
    recreates
}

/// Three pods, led by `leader`, whose StatefulSet has just got the audit volume.
fn adding(leader: u32) -> Cluster {
    let mut cluster = Cluster::running(leader);
    cluster.vault.spec.storage = from(json!({ "audit": {} }));
    assert!(recreates(&cluster));
    cluster.sync();
    assert!(!recreates(&cluster));
    cluster
}

#[test]
fn the_pods_get_the_volume_from_the_lowest_up() {
    assert_eq!(adding(0).next(), "have pod v-0 hand over to a standby");
    let mut cluster = adding(1);
    assert_eq!(cluster.next(), "replace pod v-0");
    cluster.seen.nodes.remove(0);
    assert!(!recreates(&cluster));
    cluster.spawn(0, State::Standby);
    assert_eq!(cluster.next(), "have pod v-1 hand over to a standby");
    cluster.set(0, State::Active);
    cluster.spawn(1, State::Standby);
    assert_eq!(cluster.next(), "replace pod v-2");
    cluster.spawn(2, State::Standby);
    assert_eq!(cluster.next(), "Running");
}

#[test]
fn a_higher_pod_that_is_lost_meanwhile_comes_back_and_is_left_to_start() {
    let mut cluster = adding(1);
    let mounts = json!([{ "name": "vault-audit", "mountPath": "/log" }]);
    cluster.vault.spec.pod =
        from(json!({ "sidecars": [{ "name": "a", "image": "i", "volumeMounts": mounts }] }));
    cluster.seen.nodes.remove(2);
    assert!(recreates(&cluster), "the StatefulSet's controller would stop at pod v-0");
    cluster.sync();
    for state in [unreachable(), State::Sealed] {
        cluster.spawn(2, state);
        assert!(!recreates(&cluster) && cluster.plan().change.is_none());
    }
    let pod = json!(*cluster.node(2).pod).to_string();
    assert!(
        pod.matches(r#""subPath":"audit""#).count() == 2 && !pod.contains("vault-audit"),
        "{pod}"
    );
    cluster.set(2, State::Standby);
    assert!(recreates(&cluster));
}

#[test]
fn scaling_and_an_upgrade_come_first() {
    let mut cluster = adding(0);
    cluster.vault.spec.nodes = Some(5);
    assert!(recreates(&cluster));

    let mut cluster = Cluster::running(0);
    cluster.vault.spec.storage = from(json!({ "audit": {} }));
    cluster.upgrade("2.0.4");
    assert_eq!(cluster.next(), "replace pod v-2");
    for (ordinal, state) in [(2, State::Active), (1, State::Standby), (0, State::Standby)] {
        assert!(!recreates(&cluster));
        cluster.spawn(ordinal, state);
    }
    assert!(recreates(&cluster));
}

#[test]
fn the_volume_is_not_taken_from_under_an_audit_device() {
    let mut cluster = adding(0);
    for (ordinal, state) in [(0, State::Active), (1, State::Standby), (2, State::Standby)] {
        cluster.spawn(ordinal, state);
    }
    let device =
        json!({ "path": "f", "type": "file", "options": { "file_path": "/vault/audit/log" } });
    cluster.vault.spec.configuration = from(json!({ "audit": [device] }));
    check(
        &cluster,
        &[
            ("as it is", |_| {}, "Running"),
            ("removed", |cluster| cluster.vault.spec.storage = None, "InvalidSpec"),
            (
                "moved",
                |cluster| {
                    cluster.vault.spec.storage = from(json!({ "audit": { "mountPath": "/log" } }))
                },
                "InvalidSpec",
            ),
            (
                "another class",
                |cluster| {
                    cluster.vault.spec.storage =
                        from(json!({ "audit": { "storageClassName": "fast" } }))
                },
                "InvalidSpec",
            ),
        ],
    );
    (cluster.vault.spec.storage, cluster.vault.spec.configuration) = (None, None);
    assert!(recreates(&cluster));
    cluster.sync();
    assert_eq!(cluster.next(), "replace pod v-2");
}
