//! Tests of detecting and accepting a loss of data.

use std::sync::Arc;

use jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::json;

use super::check;
use crate::cluster::observed::{Access, State};
use crate::cluster::plan::{Step, mark};
use crate::model::marks::{Flaw, Marks};
use crate::names::{CHECKED, RECOVERY, SURVIVOR};
use crate::tests::fixtures::{Cluster, from, marks, start, unreachable};

const ACCEPT: &str = "vault-operator.deckhand/accept-data-loss";

fn marked() -> Cluster {
    let mut cluster = Cluster::running(0);
    (0..3).for_each(|ordinal| cluster.reach(ordinal, 100));
    cluster.seen.marks = Some(marks(100, 3));
    cluster
}

fn review(cluster: &Cluster, seconds: i64) -> Option<Marks> {
    mark::review(&cluster.spec(), &cluster.seen, start() + SignedDuration::from_secs(seconds))
}

/// Stores the marks that the plan wants.
fn store(cluster: &mut Cluster) {
    cluster.seen.marks = review(cluster, 1);
}

fn behind(index: u64) -> Flaw {
    Flaw::Behind { index, had: 100 }
}

fn damaged(index: u64) -> Flaw {
    Flaw::Damaged { index, damage: "vault.db is cut short".into() }
}

/// After an outage. A pod with no flaw is an unsealed standby.
fn back_with(flaws: [Option<Flaw>; 3]) -> Cluster {
    let mut cluster = marked();
    (cluster.seen.peers, cluster.seen.access) = (None, Access::Unknown);
    for (ordinal, flaw) in (0..).zip(flaws) {
        cluster.set(ordinal, State::Standby);
        flaw.into_iter().for_each(|flaw| cluster.hold_back(ordinal, flaw));
    }
    store(&mut cluster);
    cluster
}

fn accept(cluster: &mut Cluster) {
    let token = cluster.seen.marks.as_ref().unwrap().mark.hold.clone().unwrap().token;
    cluster.vault.annotations_mut().insert(ACCEPT.into(), token);
}

fn uncheck(cluster: &mut Cluster) {
    for node in &mut cluster.seen.nodes {
        Arc::make_mut(&mut node.pod).annotations_mut().remove(CHECKED);
    }
}

#[test]
fn the_marks_follow_writes_once_a_minute_and_need_no_login() {
    let mut cluster = marked();
    (cluster.seen.peers, cluster.seen.access) = (None, Access::Missing);
    assert_eq!((cluster.plan().steps, review(&cluster, 999)), (vec![], cluster.seen.marks.clone()));
    cluster.reach(0, 150);
    cluster.reach(1, 149);
    cluster.set(2, unreachable());
    assert_eq!(review(&cluster, 59), cluster.seen.marks);
    let next = review(&cluster, 60).unwrap();
    assert_eq!(
        (next.index(), Vec::from_iter(next.members.into_values())),
        (150, vec![150, 149, 100])
    );
    cluster.seen.last_write = Some(100);
    assert_eq!(review(&cluster, 999), cluster.seen.marks, "housekeeping is no write");
}

#[test]
fn members_are_noted_and_dropped_at_once() {
    let mut cluster = marked();
    cluster.seen.marks = Some(marks(100, 1));
    cluster.node(2).caught_up = false;
    assert_eq!(review(&cluster, 1), Some(marks(100, 2)));
    cluster.seen.marks = Some(marks(100, 3));
    cluster.drop_peer("v-2");
    assert_eq!(review(&cluster, 1), Some(marks(100, 2)));
}

#[test]
fn what_a_quorum_survives_starts_no_hold() {
    for flaw in [Flaw::Empty, behind(5), damaged(0)] {
        let cluster = back_with([Some(flaw), None, None]);
        assert!(!cluster.seen.is_held() && cluster.next() == "PodFailed");
    }
    type Case = (&'static str, fn(&mut Cluster));
    let cases: [Case; 5] = [
        ("all are down", |cluster| (0..3).for_each(|ordinal| cluster.crash(ordinal))),
        ("a failover", |cluster| {
            cluster.set(0, unreachable());
            cluster.set(1, State::Active);
            cluster.reach(1, 102);
        }),
        ("the leader has logged it all", |cluster| {
            cluster.node(0).progress.as_mut().unwrap().applied = 98
        }),
        ("a recovery", |cluster| {
            cluster.record(SURVIVOR, Some("v-0"));
            cluster.reach(0, 50);
        }),
        ("pods that were never members", |cluster| {
            cluster.seen.marks = Some(marks(100, 1));
            cluster.set(0, State::Sealed);
            (1..3).for_each(|ordinal| cluster.hold_back(ordinal, Flaw::Superseded { index: 5 }));
        }),
    ];
    for (name, change) in cases {
        let mut cluster = marked();
        change(&mut cluster);
        assert!(!review(&cluster, 99).unwrap().mark.is_held(), "{name}");
    }
}

#[test]
fn a_hold_lasts_until_its_order_and_then_goes_on_from_the_best_copy() {
    for (flaws, survivor) in [
        ([Some(behind(40)), Some(behind(42)), Some(behind(41))], "v-1"),
        ([Some(behind(40)), Some(behind(40)), None], "v-2"),
        ([None, Some(Flaw::Empty), Some(Flaw::Empty)], "v-0"),
        ([Some(damaged(100)), Some(behind(40)), Some(damaged(0))], "v-1"),
        ([Some(damaged(0)), Some(Flaw::Empty), Some(damaged(100))], "v-2"),
    ] {
        let mut cluster = back_with(flaws);
        cluster.vault.spec.nodes = Some(1);
        cluster.vault.annotations_mut().insert(ACCEPT.into(), "guessed".into());
        store(&mut cluster);
        assert_eq!((cluster.next().as_str(), cluster.replicas()), ("DataBehind", 3));
        assert!(cluster.plan().outcome.unwrap_err().message().contains(&format!("od {survivor}")));
        accept(&mut cluster);
        assert_eq!(cluster.next(), format!("recover from pod {survivor} alone"));
        cluster.set(0, unreachable());
        assert_eq!(cluster.next(), "DataBehind", "a silent pod may have the best copy");
    }
}

#[test]
fn with_no_data_left_the_order_ends_the_hold_and_initialises_nothing() {
    let mut cluster = back_with([Some(Flaw::Empty), Some(Flaw::Empty), Some(Flaw::Empty)]);
    assert_eq!(cluster.next(), "DataBehind");
    accept(&mut cluster);
    store(&mut cluster);
    (0..3).for_each(|ordinal| cluster.set(ordinal, State::Uninitialized));
    assert_eq!((cluster.next().as_str(), &cluster.seen.marks), ("DataMissing", &None));
}

#[test]
fn a_leader_behind_the_mark_is_held_even_after_it_has_passed_it() {
    let mut cluster = marked();
    cluster.reach(0, 99);
    cluster.drop_peer("v-2");
    cluster.set(2, State::Removed);
    assert_eq!(cluster.next(), "Holding");
    store(&mut cluster);
    cluster.reach(0, 120);
    store(&mut cluster);
    assert_eq!(cluster.next(), "DataBehind");
    accept(&mut cluster);
    store(&mut cluster);
    assert!(!cluster.seen.is_held() && cluster.seen.marks.unwrap().index() == 120);
}

#[test]
fn the_marks_outlast_all_else_but_not_a_recovery() {
    let mut cluster = Cluster::uninitialized();
    cluster.seen.marks = Some(marks(100, 3));
    assert_eq!(cluster.next(), "KeysMissing");
    let text = serde_json::json!(marks(100, 3)).to_string();
    let record = Arc::make_mut(&mut cluster.seen.record.as_mut().unwrap().0);
    record.data = Some([(crate::model::marks::KEY.into(), text)].into());
    assert_eq!(cluster.seen.record.as_ref().unwrap().marks(), Some(marks(100, 3)));
    cluster.record(RECOVERY, Some("ab"));
    assert_eq!(cluster.seen.record.unwrap().marks(), None);
}

#[test]
fn a_pod_with_no_check_is_replaced_where_that_costs_nothing_and_never_unsealed() {
    let mut cluster = marked();
    uncheck(&mut cluster);
    check(
        &cluster,
        &[
            ("three pods", |_| {}, "replace pod v-2"),
            ("unsealed by hand", |cluster| cluster.vault.spec.unseal = None, "Running"),
            (
                "unsealed by hand, and one has yet to start",
                |cluster| {
                    cluster.vault.spec.unseal = None;
                    cluster.set(2, unreachable());
                    Arc::make_mut(&mut cluster.node(2).pod).status =
                        from(json!({ "phase": "Pending" }));
                },
                "replace pod v-2",
            ),
            (
                "one pod",
                |cluster| {
                    cluster.vault.spec.nodes = Some(1);
                    cluster.seen.nodes.truncate(1);
                    cluster.seen.claims.truncate(1);
                    cluster.seen.peers.as_mut().unwrap().truncate(1);
                },
                "Running",
            ),
        ],
    );
    (0..3).for_each(|ordinal| cluster.set(ordinal, State::Sealed));
    let unseals = cluster.plan().steps.iter().any(|step| matches!(step, Step::Unseal(..)));
    assert!(!unseals && cluster.next() == "replace pod v-0");
}

#[test]
fn a_volume_is_deleted_only_beside_a_majority_that_has_caught_up() {
    let mut cluster = marked();
    cluster.vault.spec.nodes = Some(2);
    cluster.drop_peer("v-2");
    check(
        &cluster,
        &[
            ("both have the data", |_| {}, "delete volume vault-data-v-2"),
            ("one lags", |cluster| cluster.node(1).caught_up = false, "Starting"),
            ("one is damaged", |cluster| cluster.hold_back(1, damaged(0)), "PodFailed"),
        ],
    );
}

#[test]
fn a_member_list_that_lags_behind_raft_raises_no_alarm() {
    let is_held = |cluster: &Cluster| review(cluster, 1).unwrap().mark.is_held();
    let mut grown = back_with([Some(Flaw::Empty), None, None]);
    grown.seen.marks = Some(marks(100, 2));
    assert!(!is_held(&grown), "pod 2 may have joined");
    grown.set(2, State::Uninitialized);
    assert!(is_held(&grown));

    let mut shrunk = back_with([None, Some(Flaw::Empty), None]);
    shrunk.set(2, State::Removed);
    shrunk.seen.marks = marks(100, 2).before_removing("v-1");
    assert!(!is_held(&shrunk), "pod 1 may have left");
    shrunk.hold_back(0, Flaw::Empty);
    assert!(is_held(&shrunk));
}

#[test]
fn an_outdated_pod_that_has_just_fallen_silent_is_not_taken_for_dead() {
    let mut cluster = marked();
    cluster.upgrade("1.21.5");
    cluster.set(2, unreachable());
    assert_eq!(cluster.next(), "replace pod v-2");
    cluster.node(2).is_newly_silent = true;
    assert_eq!(cluster.next(), "RollingOut");
}
