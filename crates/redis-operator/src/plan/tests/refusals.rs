//! Servers that say no, and what clients meet during a handover.

use super::{group, master, run, stop};
use crate::api::Cause;
use crate::names::{FORCE_PROMOTE, SWITCHOVER};
use crate::plan::simulation::{Storage, World};
use crate::plan::{Standing, Trouble};

#[test]
fn a_busy_master_is_replaced_only_by_order() {
    let mut world = group(3, Storage::Nothing);
    (world.pods[0].frozen, world.pods[0].hidden) = (true, Some((Trouble::Busy, world.now)));
    world.log.clear();
    assert_eq!((run(&mut world, 600), world.log.len()), (Standing::Busy, 0));
    world.order(FORCE_PROMOTE, "redis-db-1");
    run(&mut world, 10);
    assert_eq!(master(&world).0, 1);
}

#[test]
fn a_master_that_cannot_save_hands_over_only_where_that_helps() {
    for (full, winner, epoch) in [(&[0][..], 1, 2), (&[0, 1], 2, 2), (&[0, 1, 2], 0, 1)] {
        let mut world = group(3, Storage::AppendOnly);
        full.iter().for_each(|pod| world.pods[*pod].cannot_save = true);
        run(&mut world, 300);
        assert_eq!((master(&world).0, world.record.as_ref().unwrap().epoch), (winner, epoch));
        assert_eq!(world.holds(world.acknowledged.clone()), Ok(()));
    }
}

#[test]
fn the_master_does_not_go_back_to_a_pod_whose_restart_hid_its_full_disk() {
    let mut world = group(3, Storage::AppendOnly);
    world.pods[0].cannot_save = true;
    run(&mut world, 60);
    assert_eq!(master(&world), (1, Cause::CannotSave));
    (0..3).for_each(|pod| world.pods[pod].cannot_save = pod != 0);
    run(&mut world, 300);
    assert_eq!(master(&world).0, 1);
}

#[test]
fn late_clients_are_disconnected_only_a_few_times_and_not_before_the_service_has_moved() {
    let mut world = group(3, Storage::Nothing);
    world.log.clear();
    world.order(SWITCHOVER, "redis-db-1");
    run(&mut world, 20);
    let ticks = |text: &str| -> Vec<u64> {
        let lines = world.log.iter().filter(|line| line.contains(text));
        lines.map(|line| line[..4].trim().parse().unwrap()).collect()
    };
    let (routed, evicted) = (ticks("point the master"), ticks("clients of redis-db-0"));
    assert!(evicted[0] > routed[0] + 2 && evicted.len() <= 4, "{routed:?}, {evicted:?}");
}

#[test]
fn during_a_handover_no_route_of_the_last_seconds_leads_to_an_error() {
    for is_a_replica_down in [false, true] {
        let mut world = group(3, Storage::Nothing);
        if is_a_replica_down {
            stop(&mut world, 2);
        }
        world.order(SWITCHOVER, "redis-db-1");
        let mut routes = vec![world.route.pod.clone()];
        let mut check = |world: &mut World| {
            routes.extend((routes.len() as u64 <= world.now).then(|| world.route.pod.clone()));
            let recent = routes.iter().rev().take(8).chain([&world.route.pod]);
            for pod in recent.map(|name| usize::from(name.ends_with('1'))) {
                let process = world.pods[pod].process.as_ref().unwrap();
                assert!(process.draining || process.takes_writes(world.now), "pod {pod}");
            }
        };
        for _ in 0..40 {
            world.advance(|_| {});
            check(&mut world);
        }
        assert_eq!(master(&world).0, 1);
        let old = world.pods[0].process.as_ref().unwrap();
        assert!(!old.draining && old.link.is_some());
    }
}
