use std::sync::Arc;

use jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::json;

use super::check;
use crate::api::Flavor;
use crate::names::{CLUSTER_ID, FINALIZER, JOINING, LED_BY, RESTARTED_AT};
use crate::observe::{Access, State};
use crate::plan::Step;
use crate::plan::world::{World, from, silent, start};
use crate::storage::Backend;

fn upgrading(leader: u32) -> World {
    let mut world = World::running(leader);
    world.upgrade("2.0.4");
    world
}

#[test]
fn a_cluster_at_rest_needs_nothing_even_from_a_new_operator() {
    let mut world = World::running(1);
    world.seen.own_image.name = "vault-operator:next".into();
    assert_eq!((world.next().as_str(), world.plan().steps), ("Running", vec![]));
}

#[test]
fn wherever_the_leader_is_it_steps_down_once_and_goes_last() {
    for leader in 0..3 {
        let (mut world, mut acts) = (upgrading(leader), Vec::new());
        while world.next() != "Running" {
            let act = world.next();
            match act.strip_prefix("replace pod v-") {
                Some(ordinal) => world.spawn(ordinal.parse().unwrap(), State::Standby),
                None => {
                    world.set(leader, State::Standby);
                    world.set((leader + 1) % 3, State::Active);
                }
            }
            acts.push(act);
            assert!(acts.len() <= 4, "{acts:?}");
        }
        let last = [
            format!("have pod v-{leader} hand over to a standby"),
            format!("replace pod v-{leader}"),
        ];
        assert_eq!(acts[2..], last);
    }
}

#[test]
fn a_serving_pod_goes_only_while_all_others_are_healthy() {
    let mut world = upgrading(0);
    world.spawn(2, State::Standby);
    check(
        &world,
        &[
            ("healthy", |_| {}, "replace pod v-1"),
            ("sealed", |w| w.set(2, State::Sealed), "RollingOut"),
            ("behind", |w| w.node(2).caught_up = false, "RollingOut"),
            ("no voter", |w| w.seen.peers.as_mut().unwrap()[2].voter = false, "RollingOut"),
            ("missing", |w| _ = w.seen.nodes.pop(), "RollingOut"),
            ("crashing", |w| w.crash(2), "PodFailed"),
            ("no leader", |w| w.set(0, State::Standby), "RollingOut"),
            ("two leaders", |w| w.set(2, State::Active), "RollingOut"),
            (
                "members unknown",
                |w| (w.seen.peers, w.seen.access) = (None, Access::Unknown),
                "RollingOut",
            ),
            ("another cluster", |w| w.node(2).cluster_id = Some("other".into()), "SplitCluster"),
            ("old template", |w| w.vault.spec.version = Some("2.0.5".into()), "RollingOut"),
            ("hidden from us", |w| w.node(1).state = silent(), "RollingOut"),
            ("no keys", |w| w.seen.keys = None, "KeysMissing"),
            (
                "by hand",
                |w| {
                    w.vault.spec.unseal = None;
                    w.set(2, State::Sealed)
                },
                "AwaitingUnseal",
            ),
            (
                "no login",
                |w| {
                    (w.seen.peers, w.seen.access) = (None, Access::Missing);
                    w.spawn(1, State::Standby);
                },
                "replace pod v-0",
            ),
        ],
    );
}

#[test]
fn a_bad_change_spreads_no_further_and_can_be_taken_back() {
    let mut world = upgrading(0);
    world.spawn(2, silent());
    world.crash(2);
    check(
        &world,
        &[
            ("an old pod restarts", |w| w.set(1, silent()), "PodFailed"),
            ("reverted", |w| w.upgrade("1.21.4"), "replace pod v-2"),
            (
                "reverted with no leader",
                |w| {
                    w.upgrade("1.21.4");
                    w.set(0, State::Standby)
                },
                "replace pod v-2",
            ),
        ],
    );
    let mut world = upgrading(0);
    (0..3).for_each(|ordinal| world.set(ordinal, State::Sealed));
    assert_eq!(world.next(), "RollingOut", "after an outage the old pods are unsealed first");
}

#[test]
fn what_is_refused_leaves_the_pods_alone_and_still_unseals_them() {
    type Change = fn(&mut World);
    let cases: [(Change, &str); 9] = [
        (
            |w| {
                (w.vault.spec.flavor, w.vault.spec.version) =
                    (Some(Flavor::OpenBao), Some("2.6.2".into()))
            },
            "FlavorChangeRefused",
        ),
        (
            |w| {
                (w.seen.storage_in_use, w.seen.backend) =
                    (Some("raft".into()), Backend::Managed(from(json!({}))))
            },
            "StorageChangeRefused",
        ),
        (|w| w.vault.spec.version = Some("0.9.1-0".into()), "UnsupportedVersion"),
        (|w| w.vault.spec.version = Some("1.20.0".into()), "DowngradeRefused"),
        (|w| w.stamp(1, LED_BY, "2.0"), "DowngradeRefused"),
        (|w| w.seen.user_config = None, "ConfigMapMissing"),
        (|w| w.seen.user_config = Some("{".into()), "InvalidConfig"),
        (|w| w.seen.user_config = Some("seal \"awskms\" {}".into()), "SealChangeRefused"),
        (
            |w| w.vault.spec.storage = from(json!({ "raft": { "storageClassName": "x" } })),
            "InvalidSpec",
        ),
    ];
    for (change, reason) in cases {
        let mut world = World::running(0);
        world.set(2, State::Sealed);
        change(&mut world);
        let plan = world.plan();
        assert_eq!(world.next(), reason);
        assert!(plan.children.is_none() && plan.steps.contains(&Step::Unseal(2)), "{reason}");
    }
}

#[test]
fn a_pod_that_is_refused_is_reported_with_the_cause() {
    let mut world = World::running(0);
    world.seen.nodes.pop();
    assert_eq!(world.plan().outcome.unwrap().message(), "Waiting for pod v-2 to be created");
    let refusal = operator_core::Failure::transient("Forbidden", "exceeded quota");
    world.seen.refusal = Some(refusal.clone());
    assert_eq!(world.plan().outcome.unwrap_err(), refusal);
}

#[test]
fn a_rollout_restart_replaces_the_pods() {
    let mut world = World::running(2);
    let workload = Arc::make_mut(world.seen.workload.as_mut().unwrap());
    let template = workload.spec.as_mut().unwrap().template.metadata.as_mut().unwrap();
    template.annotations.as_mut().unwrap().insert(RESTARTED_AT.into(), "now".into());
    assert_eq!(world.next(), "replace pod v-1");
}

#[test]
fn a_pod_leaves_raft_before_it_or_its_volume_goes() {
    let mut world = World::running(0);
    world.vault.spec.nodes = Some(1);
    assert_eq!(world.replicas(), 3);
    check(
        &world,
        &[
            ("healthy", |_| {}, "remove pod v-2"),
            ("it is down", |w| w.crash(2), "remove pod v-2"),
            ("another is down", |w| w.set(1, silent()), "ScalingDown"),
            (
                "it leads",
                |w| {
                    w.set(0, State::Standby);
                    w.set(2, State::Active)
                },
                "have pod v-2 hand over",
            ),
            (
                "no login",
                |w| (w.seen.peers, w.seen.access) = (None, Access::Missing),
                "CredentialsMissing",
            ),
            ("it has left", |w| w.drop_peer("v-2"), "delete volume vault-data-v-2"),
            (
                "another cluster's volume",
                |w| {
                    w.drop_peer("v-2");
                    w.stamp(2, CLUSTER_ID, "x")
                },
                "remove pod v-1",
            ),
            (
                "removed by hand",
                |w| {
                    (w.seen.peers, w.seen.access) = (None, Access::Missing);
                    w.set(2, State::Removed);
                },
                "delete volume vault-data-v-2",
            ),
        ],
    );
    world.drop_peer("v-2");
    assert_eq!(world.replicas(), 2);
}

#[test]
fn a_resource_applied_anew_starts_every_member_and_keeps_its_version() {
    let mut world = World::running(0);
    (world.vault.spec.nodes, world.vault.spec.version) = (Some(1), None);
    (world.seen.workload, world.seen.peers, world.seen.nodes) = (None, None, Vec::new());
    let children = world.plan().children.unwrap();
    assert_eq!((children.replicas, children.spec.image.as_str()), (3, "hashicorp/vault:1.21.4"));
}

#[test]
fn lost_data_is_reported_and_a_removed_pod_starts_afresh() {
    check(
        &World::running(0),
        &[
            ("all blank", |w| (0..3).for_each(|n| w.set(n, State::Blank)), "DataMissing"),
            ("one blank", |w| w.set(1, State::Blank), "Starting"),
            (
                "removed",
                |w| {
                    w.set(1, State::Removed);
                    w.drop_peer("v-1")
                },
                "delete volume vault-data-v-1",
            ),
            (
                "removed, with no leader",
                |w| {
                    (w.seen.peers, w.seen.access) = (None, Access::Unknown);
                    w.set(0, State::Standby);
                    w.set(1, State::Removed);
                },
                "Starting",
            ),
        ],
    );
}

#[test]
fn a_member_that_believes_itself_removed_leaves_raft_before_its_volume_goes() {
    let mut world = World::running(0);
    world.set(1, State::Removed);
    check(
        &world,
        &[
            ("the others are well", |_| {}, "remove pod v-1"),
            ("its vote may be needed", |w| w.set(2, silent()), "Starting"),
            ("another believes the same", |w| w.set(2, State::Removed), "PodFailed"),
            (
                "that other has no vote yet",
                |w| {
                    w.set(2, State::Removed);
                    w.seen.peers.as_mut().unwrap()[2].voter = false;
                },
                "remove pod v-2",
            ),
            (
                "the leader gave no list this time",
                |w| (w.seen.peers, w.seen.access) = (None, Access::Unknown),
                "Starting",
            ),
        ],
    );
}

#[test]
fn the_old_leader_loses_its_label_first_and_only_to_a_successor() {
    let mut world = World::running(2);
    world.set(2, silent());
    assert_eq!(world.plan().steps, []);
    world.set(0, State::Active);
    let label = |ordinal, role| Step::Label { ordinal, role };
    assert_eq!(world.plan().steps, [label(2, None), label(0, Some("active"))]);
}

#[test]
fn the_root_token_is_revoked_only_after_a_login_has_worked() {
    let mut world = World::running(0);
    world.vault.spec.unseal = from(json!({ "rootToken": "Revoke" }));
    let keys = world.seen.keys.as_mut().unwrap();
    (keys.root_token, keys.login) = (Some("root".into()), Some(("role".into(), "secret".into())));
    assert_eq!(world.plan().steps, [Step::RevokeRoot]);
    world.seen.access = Access::Unknown;
    assert_eq!(world.plan().steps, []);
    world.seen.access = Access::Rejected;
    assert_eq!(world.plan().steps, [Step::Enrol]);
    world.seen.keys.as_mut().unwrap().progress = None;
    assert_eq!((world.plan().steps, world.next().as_str()), (vec![], "LoginRejected"));
}

#[test]
fn a_pod_that_is_joining_gets_its_keys_once() {
    for (restarts, minutes, state, step) in [
        (0, 1, State::Sealed, None),
        (0, 11, State::Sealed, Some(Step::Unseal(1))),
        (1, 1, State::Sealed, Some(Step::Unseal(1))),
        (0, 1, State::Standby, Some(Step::Joined(1))),
    ] {
        let mut world = World::running(0);
        world.set(1, state);
        let note = format!("{restarts}/{}", start() - SignedDuration::from_mins(minutes));
        Arc::make_mut(&mut world.node(1).pod).annotations_mut().insert(JOINING.into(), note);
        let mut steps = world.plan().steps.into_iter();
        assert_eq!(steps.find(|step| !matches!(step, Step::Label { .. })), step);
    }
}

#[test]
fn a_downgrade_that_is_allowed_is_forgotten_once_it_is_complete() {
    let mut world = World::running(0);
    world.vault.spec.upgrade = from(json!({ "allowDowngrade": true }));
    world.upgrade("1.20.0");
    assert_eq!((world.next().as_str(), world.plan().steps), ("replace pod v-2", vec![]));
    world.spawn(0, State::Active);
    (1..3).for_each(|ordinal| world.spawn(ordinal, State::Standby));
    let lowers =
        |step: &&Step| matches!(step, Step::Stamp { stamps, .. } if stamps[LED_BY] == "1.20");
    assert_eq!(world.plan().steps.iter().filter(lowers).count(), 3);
}

#[test]
fn data_goes_with_the_resource_only_on_request_and_never_from_an_orphan() {
    for (policy, finalizers, deleted, expected) in [
        ("Retain", vec![], true, None),
        ("Delete", vec![], false, Some(Step::Finalizer(true))),
        ("Retain", vec![FINALIZER], false, Some(Step::Finalizer(false))),
        ("Retain", vec![FINALIZER], true, Some(Step::Finalizer(false))),
        ("Delete", vec![FINALIZER, "orphan"], true, Some(Step::Finalizer(false))),
        ("Delete", vec![FINALIZER], true, Some(Step::Purge)),
    ] {
        let mut world = World::running(0);
        Arc::make_mut(world.seen.workload.as_mut().unwrap())
            .owner_references_mut()
            .push(Default::default());
        world.vault.spec.storage = from(json!({ "raft": { "whenDeleted": policy } }));
        world.vault.metadata.finalizers = from(json!(finalizers));
        world.vault.metadata.deletion_timestamp = deleted.then(|| from(json!(start())));
        assert_eq!(world.plan().steps.first(), expected.as_ref(), "{policy}, {finalizers:?}");
    }
}
