use kube::ResourceExt;

use super::check;
use crate::names::{ORDER, RECOVER_FROM, RECOVERY, SURVIVOR};
use crate::observe::{Access, State};
use crate::plan::world::World;
use crate::plan::{Step, recovery};

/// Only pod 2 has its data.
fn without_quorum() -> World {
    let mut world = World::running(0);
    (world.seen.peers, world.seen.access) = (None, Access::Unknown);
    world.seen.claims.drain(..2);
    (0..2).for_each(|ordinal| world.spawn(ordinal, State::Blank));
    world.reach(2, 42);
    world
}

fn order(world: &mut World, pod: &str) -> String {
    let order = format!("{pod}/{}", world.seen.record.as_ref().unwrap().token(&world.vault));
    world.vault.annotations_mut().insert(RECOVER_FROM.into(), order.clone());
    order
}

#[test]
fn an_order_is_followed_once_and_only_without_a_quorum() {
    let mut world = without_quorum();
    assert!(world.plan().outcome.unwrap_err().message().contains("v-2 (index 42)"));
    order(&mut world, "v-2");
    check(
        &world,
        &[
            ("ordered", |_| {}, "recover from pod v-2"),
            ("a pod with no data", |w| _ = order(w, "v-0"), "drop the order"),
            ("no such pod", |w| _ = order(w, "w-2"), "drop the order"),
            ("a pod leads", |w| w.set(2, State::Active), "drop the order"),
            ("spent", |w| w.record(ORDER, Some("any")), "QuorumLost"),
            ("applied anew", |w| w.vault.metadata.uid = Some("new".into()), "QuorumLost"),
        ],
    );
    let token = world.seen.record.as_ref().unwrap().token(&world.vault);
    for (name, value) in [
        (RECOVER_FROM, format!("\"v-2@{token}\"\n")),
        ("vault-operator.deckhand/recoverFrom", format!("pod/v-2/{token}")),
    ] {
        let mut world = without_quorum();
        world.vault.annotations_mut().insert(RECOVER_FROM.into(), "v-1/spent".into());
        world.vault.annotations_mut().insert(name.into(), value);
        assert_eq!(world.next(), "recover from pod v-2 alone", "{name}");
    }
    assert!(!recovery::has_stale_order(&world.vault, &world.seen));
    world.vault.metadata.uid = Some("new".into());
    assert!(recovery::has_stale_order(&world.vault, &world.seen));
}

#[test]
fn the_survivor_starts_alone_and_no_older_pod_is_unsealed() {
    let mut world = without_quorum();
    let order = order(&mut world, "v-2");
    for (name, value) in [(ORDER, order.as_str()), (RECOVERY, "ab"), (SURVIVOR, "v-2")] {
        world.record(name, Some(value));
    }
    world.set(1, State::Sealed);
    let plan = world.plan();
    let children = plan.children.unwrap();
    assert_eq!((children.first, children.replicas, children.recovery), (2, 1, None));
    assert!(!plan.steps.contains(&Step::Unseal(1)));

    world.seen.nodes.drain(..2);
    assert_eq!(world.next(), "Recovering");
    world.sync();
    assert_eq!(world.next(), "replace pod v-2");
    world.spawn(2, State::Sealed);
    assert!(world.plan().steps.contains(&Step::Unseal(2)) && world.next() == "Recovering");
    world.set(2, State::Active);
    assert_eq!(world.next(), "let the other pods join the survivor");

    world.record(SURVIVOR, None);
    let children = world.plan().children.unwrap();
    assert_eq!((children.first, children.replicas), (0, 3));
    assert!(children.recovery.is_some_and(|it| it.id == "ab" && it.survivor.is_none()));
}
