//! One history for each row of the decision table, and for each that a simpler table gets wrong.

mod marks;
mod refusals;

use super::simulation::{Storage, World, policy};
use super::{Standing, Step, Trouble};
use crate::api::{Cause, OnTotalLoss, WriteQuorum};
use crate::info::Source;
use crate::names::{FORCE_PROMOTE, SWITCHOVER};

const NEVER: u64 = u64::MAX;

/// Pod 0 is master, and has taken writes.
fn group(replicas: u32, storage: Storage) -> World {
    let mut world = World::new(0, storage, policy(replicas));
    world.settle().unwrap();
    assert_eq!(world.master(), Some(0));
    world
}

fn run(world: &mut World, seconds: u64) -> Standing {
    let plans = (0..seconds * 2).filter_map(|_| world.advance(|_| {}));
    let standing = plans.last().map_or(Standing::Unsure, |plan| plan.standing);
    assert_eq!(world.violation, None, "{}", world.log.join("\n"));
    standing
}

fn stop(world: &mut World, pod: usize) {
    world.kill(pod);
    world.pods[pod].starts_at = NEVER;
}

fn master(world: &World) -> (u32, Cause) {
    (world.pods[world.master().unwrap()].ordinal, world.record.as_ref().unwrap().reason)
}

fn is_blocked(standing: &Standing, because: &str) -> bool {
    matches!(standing, Standing::Blocked(why) if why.contains(because))
}

#[test]
fn each_fault_of_the_master_is_given_its_own_time() {
    type Fault = fn(&mut World);
    let table: [(&str, Fault, u64); 6] = [
        ("it exits", |world| stop(world, 0), 0),
        (
            "it exits before its kubelet says so",
            |world| {
                world.kill(0);
                world.pods[0].hidden = Some((Trouble::Exited, 0));
            },
            0,
        ),
        ("its node is silent", |world| world.cut(0, Trouble::Silent), 6),
        ("a firewall refuses for it", |world| world.cut(0, Trouble::Refused), 4),
        ("it is frozen", |world| world.pods[0].frozen = true, 14),
        ("a proxy accepts for it", |world| world.cut(0, Trouble::Stalled), 14),
    ];
    for (fault, inject, seconds) in table {
        let mut world = group(3, Storage::Nothing);
        inject(&mut world);
        run(&mut world, seconds);
        assert_eq!(master(&world).0, 0, "too early when {fault}");
        run(&mut world, 1);
        assert_eq!(master(&world).0, 1, "too late when {fault}");
    }
}

#[test]
fn clients_are_sent_on_from_every_master_of_the_last_moments() {
    let evicted = |world: &mut World| {
        world.pods.iter_mut().for_each(|pod| pod.misleads = true);
        let steps = world.advance(|_| {}).unwrap().steps;
        world.pods.iter_mut().for_each(|pod| pod.misleads = false);
        steps.iter().filter(|step| matches!(step, Step::Evict(_))).count()
    };
    let mut world = group(5, Storage::Nothing);
    for dying in [0, 1] {
        stop(&mut world, dying);
        run(&mut world, 1);
    }
    assert_eq!(master(&world).0, 2);
    (world.pods[0].starts_at, world.pods[1].starts_at) = (world.now, world.now);
    world.settle().unwrap();
    assert_eq!(evicted(&mut world), 2);
    run(&mut world, 30);
    assert_eq!(evicted(&mut world), 0);
}

#[test]
fn clients_are_sent_on_from_a_pod_that_the_service_was_pointed_at_by_hand() {
    for master_has_died in [true, false] {
        let mut world = group(3, Storage::Nothing);
        if master_has_died {
            stop(&mut world, 0);
        }
        let detour = world.route.pod.replace('0', "2");
        world.route.pod.clone_from(&detour);
        run(&mut world, 1);
        assert_eq!(master(&world).0, u32::from(master_has_died));
        assert_ne!(world.route.pod, detour);

        world.pods.iter_mut().for_each(|pod| pod.misleads = true);
        assert_eq!(world.advance(|_| {}).unwrap().steps, [Step::Evict(detour)]);
    }
}

#[test]
fn the_master_service_moves_before_any_other() {
    let mut world = group(3, Storage::Nothing);
    stop(&mut world, 0);
    world.log.clear();
    run(&mut world, 1);
    let at = |text| world.log.iter().position(|line| line.contains(text)).unwrap();
    assert!(["point the master Service", "as master", "as replica"].map(at).is_sorted());
}

#[test]
fn a_master_that_its_replicas_hear_is_left_alone() {
    let mut world = group(3, Storage::Nothing);
    world.pods[0].hidden = Some((Trouble::Refused, 0));
    world.revision += 1;
    world.log.clear();
    assert!(matches!(run(&mut world, 60), Standing::Unreachable(_)));
    assert_eq!(world.log, Vec::<String>::new());
}

#[test]
fn a_master_that_returns_during_the_lease_stays_master() {
    let mut world = group(3, Storage::Nothing);
    world.cut(0, Trouble::Silent);
    assert!(matches!(run(&mut world, 4), Standing::Electing(_)));
    world.heal();
    world.settle().unwrap();
    assert_eq!(master(&world), (0, Cause::Bootstrap));
}

#[test]
fn data_ranks_above_priority_and_priority_zero_never_wins() {
    for (lagging, priorities, winner) in
        [(Some(1), [1, 100], 2), (None, [100, 1], 2), (Some(2), [0, 100], 2)]
    {
        let mut world = group(3, Storage::Nothing);
        for (pod, priority) in [1, 2].into_iter().zip(priorities) {
            world.pods[pod].lagging = lagging == Some(pod);
            world.pods[pod].process.as_mut().unwrap().priority = priority;
        }
        run(&mut world, 2);
        stop(&mut world, 0);
        run(&mut world, 1);
        assert_eq!((master(&world).0, world.loss_accepted), (winner, priorities[0] == 0));
    }
}

#[test]
fn a_master_cut_off_with_its_quorum_blocks_until_forced_once() {
    let mut world = group(3, Storage::Nothing);
    world.cut(0, Trouble::Refused);
    world.cut(1, Trouble::Refused);
    // A replacement says nothing about the process that it replaces.
    world.pods[1].listed = false;
    assert!(is_blocked(&run(&mut world, 120), "may still be taking writes with a replica"));
    stop(&mut world, 0);
    world.order(FORCE_PROMOTE, "redis-db-2");
    run(&mut world, 6);
    assert_eq!(master(&world), (2, Cause::Forced));

    world.heal();
    world.pods[0].starts_at = 0;
    world.settle().unwrap();
    let (master, other) = (world.master().unwrap(), 0);
    world.cut(master, Trouble::Silent);
    world.cut(other, Trouble::Silent);
    assert!(is_blocked(&run(&mut world, 30), "may still be taking writes"));
}

#[test]
fn an_order_given_while_all_is_well_does_not_fire_later() {
    let mut world = group(3, Storage::Nothing);
    world.order(FORCE_PROMOTE, "redis-db-2");
    run(&mut world, 1);
    world.cut(0, Trouble::Silent);
    world.cut(1, Trouble::Silent);
    assert!(is_blocked(&run(&mut world, 30), "may still be taking writes"));
}

#[test]
fn five_pods_fail_over_with_two_cut_off() {
    let mut world = group(5, Storage::Nothing);
    world.cut(0, Trouble::Silent);
    world.cut(1, Trouble::Silent);
    assert_eq!(run(&mut world, 8), Standing::Serving);
    assert_eq!(master(&world), (2, Cause::MasterUnreachable));
}

#[test]
fn a_lone_master_serves_unless_its_quorum_is_required() {
    for (quorum, standing) in
        [(WriteQuorum::Preferred, Standing::Serving), (WriteQuorum::Required, Standing::Short)]
    {
        let mut world = group(3, Storage::Nothing);
        world.policy.write_quorum = quorum;
        stop(&mut world, 1);
        stop(&mut world, 2);
        assert_eq!(run(&mut world, 8), standing);
    }
}

#[test]
fn a_master_that_wrote_alone_outranks_stale_replicas_after_its_restart() {
    let mut world = group(3, Storage::AppendOnly);
    world.pods[0].side = 1;
    run(&mut world, 30);
    stop(&mut world, 0);
    assert!(is_blocked(&run(&mut world, 30), "newer copy may be out of sight"));
    world.pods[0].starts_at = 0;
    world.heal();
    world.settle().unwrap();
    assert_eq!(master(&world), (0, Cause::MasterDied));
}

#[test]
fn replicas_that_forgot_their_offset_still_outrank_the_masters_old_snapshot() {
    let mut world = group(3, Storage::Snapshot);
    world.forgetful = true;
    let snapshot = world.pods[0].process.as_ref().unwrap().data.clone();
    run(&mut world, 5);
    world.disks.insert(0, snapshot);
    world.crash_operator(30);
    world.kill(0);
    run(&mut world, 14);
    assert!(world.pods[1].process.as_ref().unwrap().forgot);
    run(&mut world, 5);
    assert_eq!(master(&world), (1, Cause::MasterDied));
}

#[test]
fn a_cold_start_waits_for_the_last_volume_even_without_a_status() {
    for status_lost in [false, true] {
        let mut world = group(3, Storage::AppendOnly);
        world.order(SWITCHOVER, "redis-db-2");
        world.settle().unwrap();
        (0..3).for_each(|pod| world.kill(pod));
        world.pods[2].starts_at = NEVER;
        world.record.take_if(|_| status_lost);
        assert!(is_blocked(&run(&mut world, 30), "redis-db-2"));
        world.pods[2].starts_at = 0;
        world.settle().unwrap();
        assert_eq!((master(&world).0, world.loss_accepted), (2, false));
    }
}

#[test]
fn a_deposed_master_is_not_adopted_when_the_status_is_lost() {
    let mut world = group(3, Storage::AppendOnly);
    world.cut(0, Trouble::Silent);
    run(&mut world, 10);
    world.kill(1);
    world.record = None;
    world.heal();
    world.settle().unwrap();
    assert_eq!(master(&world), (1, Cause::Bootstrap));
}

#[test]
fn a_total_loss_is_reported_or_waits() {
    for on_total_loss in [OnTotalLoss::Bootstrap, OnTotalLoss::Wait] {
        let mut world = group(3, Storage::Nothing);
        world.policy.on_total_loss = on_total_loss;
        (0..3).for_each(|pod| world.kill(pod));
        let waits = is_blocked(&run(&mut world, 20), "onTotalLoss");
        assert_eq!((waits, world.loss_accepted), (on_total_loss == OnTotalLoss::Wait, !waits));
    }
}

#[test]
fn pods_that_vanished_unseen_count_as_ended_only_after_their_grace_period() {
    let mut world = group(3, Storage::Snapshot);
    world.pods.iter_mut().for_each(|pod| pod.listed = false);
    assert!(is_blocked(&run(&mut world, 70), "may still run on node"));
    assert_eq!(run(&mut world, 10), Standing::Serving);
}

#[test]
fn replicas_leave_a_deleted_masters_address_even_while_blocked() {
    let mut world = group(3, Storage::Nothing);
    world.cut(1, Trouble::Silent);
    world.pods[0].listed = false;
    assert!(matches!(run(&mut world, 5), Standing::Blocked(_)));
    let reachable = world.pods.iter().find(|pod| pod.ordinal == 2).unwrap();
    assert_eq!(reachable.process.as_ref().unwrap().source, Some(Source::Fence));
}

#[test]
fn a_rolling_update_switches_over_once() {
    let mut world = group(5, Storage::Nothing);
    world.revision += 1;
    world.settle().unwrap();
    let record = world.record.unwrap();
    assert_eq!((record.epoch, record.reason), (2, Cause::RollingUpdate));
}

#[test]
fn a_switchover_to_a_successor_that_stalls_changes_nothing() {
    let mut world = group(3, Storage::Nothing);
    world.order(SWITCHOVER, "redis-db-1");
    world.tick();
    let plan = world.reconcile(|world| world.pods[1].frozen = true).unwrap();
    assert!(matches!(plan.steps[..], [Step::Record(_), Step::HandOver(..)]));
    assert_eq!(run(&mut world, 5), Standing::Serving);
    assert_eq!(master(&world), (0, Cause::Bootstrap));
}

#[test]
fn an_order_outlasts_a_moment_in_which_its_replica_is_out_of_sight() {
    for (seconds, winner) in [(2, 1), (8, 0)] {
        let mut world = group(3, Storage::Nothing);
        world.pods[1].hidden = Some((Trouble::Stalled, 0));
        world.order(SWITCHOVER, "redis-db-1");
        run(&mut world, seconds);
        world.heal();
        world.settle().unwrap();
        assert_eq!(master(&world).0, winner);
    }
}

#[test]
fn nothing_is_done_while_paused() {
    let mut world = group(3, Storage::Nothing);
    world.policy.paused = true;
    world.log.clear();
    world.kill(0);
    assert_eq!((run(&mut world, 30), world.log.len()), (Standing::Paused, 0));
}
