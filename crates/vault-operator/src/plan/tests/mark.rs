use std::sync::Arc;

use jiff::SignedDuration;
use kube::ResourceExt;
use operator_core::mark::order;
use serde_json::json;

use super::check;
use crate::marks::{Flaw, Marks};
use crate::names::{CHECKED, OPERATOR, RECOVERY, SURVIVOR};
use crate::observe::{Access, State};
use crate::plan::world::{World, from, marks, silent, start};
use crate::plan::{Step, mark};

fn marked() -> World {
    let mut world = World::running(0);
    (0..3).for_each(|ordinal| world.reach(ordinal, 100));
    world.seen.marks = Some(marks(100, 3));
    world
}

fn review(world: &World, seconds: i64) -> Option<Marks> {
    mark::review(&world.vault, &world.seen, start() + SignedDuration::from_secs(seconds))
}

/// Stores the marks that the plan wants.
fn store(world: &mut World) {
    world.seen.marks = review(world, 1);
}

fn behind(index: u64) -> Flaw {
    Flaw::Behind { index, had: 100 }
}

fn damaged(index: u64) -> Flaw {
    Flaw::Damaged { index, damage: "vault.db is cut short".into() }
}

/// After an outage. A pod with no flaw is an unsealed standby.
fn back_with(flaws: [Option<Flaw>; 3]) -> World {
    let mut world = marked();
    (world.seen.peers, world.seen.access) = (None, Access::Unknown);
    for (ordinal, flaw) in (0..).zip(flaws) {
        world.set(ordinal, State::Standby);
        flaw.into_iter().for_each(|flaw| world.hold_back(ordinal, flaw));
    }
    store(&mut world);
    world
}

fn accept(world: &mut World) {
    let token = world.seen.marks.as_ref().unwrap().mark.hold.clone().unwrap().token;
    world.vault.annotations_mut().insert(order(OPERATOR), token);
}

fn uncheck(world: &mut World) {
    for node in &mut world.seen.nodes {
        Arc::make_mut(&mut node.pod).annotations_mut().remove(CHECKED);
    }
}

#[test]
fn the_marks_follow_writes_once_a_minute_and_need_no_login() {
    let mut world = marked();
    (world.seen.peers, world.seen.access) = (None, Access::Missing);
    assert_eq!((world.plan().steps, review(&world, 999)), (vec![], world.seen.marks.clone()));
    world.reach(0, 150);
    world.reach(1, 149);
    world.set(2, silent());
    assert_eq!(review(&world, 59), world.seen.marks);
    let next = review(&world, 60).unwrap();
    assert_eq!(
        (next.index(), Vec::from_iter(next.members.into_values())),
        (150, vec![150, 149, 100])
    );
    world.seen.last_write = Some(100);
    assert_eq!(review(&world, 999), world.seen.marks, "housekeeping is no write");
}

#[test]
fn members_are_noted_and_dropped_at_once() {
    let mut world = marked();
    world.seen.marks = Some(marks(100, 1));
    world.node(2).caught_up = false;
    assert_eq!(review(&world, 1), Some(marks(100, 2)));
    world.seen.marks = Some(marks(100, 3));
    world.drop_peer("v-2");
    assert_eq!(review(&world, 1), Some(marks(100, 2)));
}

#[test]
fn what_a_quorum_survives_starts_no_hold() {
    for flaw in [Flaw::Empty, behind(5), damaged(0)] {
        let world = back_with([Some(flaw), None, None]);
        assert!(!world.seen.is_held() && world.next() == "PodFailed");
    }
    type Case = (&'static str, fn(&mut World));
    let cases: [Case; 5] = [
        ("all are down", |w| (0..3).for_each(|ordinal| w.crash(ordinal))),
        ("a failover", |w| {
            w.set(0, silent());
            w.set(1, State::Active);
            w.reach(1, 102);
        }),
        ("the leader has logged it all", |w| w.node(0).progress.as_mut().unwrap().applied = 98),
        ("a recovery", |w| {
            w.record(SURVIVOR, Some("v-0"));
            w.reach(0, 50);
        }),
        ("pods that were never members", |w| {
            w.seen.marks = Some(marks(100, 1));
            w.set(0, State::Sealed);
            (1..3).for_each(|ordinal| w.hold_back(ordinal, Flaw::Superseded { index: 5 }));
        }),
    ];
    for (name, change) in cases {
        let mut world = marked();
        change(&mut world);
        assert!(!review(&world, 99).unwrap().mark.is_held(), "{name}");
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
        let mut world = back_with(flaws);
        world.vault.spec.nodes = Some(1);
        world.vault.annotations_mut().insert(order(OPERATOR), "guessed".into());
        store(&mut world);
        assert_eq!((world.next().as_str(), world.replicas()), ("DataBehind", 3));
        assert!(world.plan().outcome.unwrap_err().message().contains(&format!("od {survivor}")));
        accept(&mut world);
        assert_eq!(world.next(), format!("recover from pod {survivor} alone"));
        world.set(0, silent());
        assert_eq!(world.next(), "DataBehind", "a silent pod may have the best copy");
    }
}

#[test]
fn with_no_data_left_the_order_ends_the_hold_and_initialises_nothing() {
    let mut world = back_with([Some(Flaw::Empty), Some(Flaw::Empty), Some(Flaw::Empty)]);
    assert_eq!(world.next(), "DataBehind");
    accept(&mut world);
    store(&mut world);
    (0..3).for_each(|ordinal| world.set(ordinal, State::Blank));
    assert_eq!((world.next().as_str(), &world.seen.marks), ("DataMissing", &None));
}

#[test]
fn a_leader_behind_the_mark_is_held_even_after_it_has_passed_it() {
    let mut world = marked();
    world.reach(0, 99);
    world.drop_peer("v-2");
    world.set(2, State::Removed);
    assert_eq!(world.next(), "Holding");
    store(&mut world);
    world.reach(0, 120);
    store(&mut world);
    assert_eq!(world.next(), "DataBehind");
    accept(&mut world);
    store(&mut world);
    assert!(!world.seen.is_held() && world.seen.marks.unwrap().index() == 120);
}

#[test]
fn the_marks_outlast_all_else_but_not_a_recovery() {
    let mut world = World::blank();
    world.seen.marks = Some(marks(100, 3));
    assert_eq!(world.next(), "KeysMissing");
    let text = serde_json::json!(marks(100, 3)).to_string();
    let record = Arc::make_mut(&mut world.seen.record.as_mut().unwrap().0);
    record.data = Some([(crate::marks::KEY.into(), text)].into());
    assert_eq!(world.seen.record.as_ref().unwrap().marks(), Some(marks(100, 3)));
    world.record(RECOVERY, Some("ab"));
    assert_eq!(world.seen.record.unwrap().marks(), None);
}

#[test]
fn a_pod_with_no_check_is_replaced_where_that_costs_nothing_and_never_unsealed() {
    let mut world = marked();
    uncheck(&mut world);
    check(
        &world,
        &[
            ("three pods", |_| {}, "replace pod v-2"),
            ("unsealed by hand", |w| w.vault.spec.unseal = None, "Running"),
            (
                "unsealed by hand, and one has yet to start",
                |w| {
                    w.vault.spec.unseal = None;
                    w.set(2, silent());
                    Arc::make_mut(&mut w.node(2).pod).status = from(json!({ "phase": "Pending" }));
                },
                "replace pod v-2",
            ),
            (
                "one pod",
                |w| {
                    w.vault.spec.nodes = Some(1);
                    w.seen.nodes.truncate(1);
                    w.seen.claims.truncate(1);
                    w.seen.peers.as_mut().unwrap().truncate(1);
                },
                "Running",
            ),
        ],
    );
    (0..3).for_each(|ordinal| world.set(ordinal, State::Sealed));
    let unseals = world.plan().steps.iter().any(|step| matches!(step, Step::Unseal(_)));
    assert!(!unseals && world.next() == "replace pod v-0");
}

#[test]
fn a_volume_is_deleted_only_beside_a_majority_that_has_caught_up() {
    let mut world = marked();
    world.vault.spec.nodes = Some(2);
    world.drop_peer("v-2");
    check(
        &world,
        &[
            ("both have the data", |_| {}, "delete volume vault-data-v-2"),
            ("one lags", |w| w.node(1).caught_up = false, "Starting"),
            ("one is damaged", |w| w.hold_back(1, damaged(0)), "PodFailed"),
        ],
    );
}
