//! What comes back from the volumes, compared with the mark.

use super::{NEVER, is_blocked, master, run};
use crate::api::{Cause, OnTotalLoss};
use crate::names::{FORCE_PROMOTE, SWITCHOVER};
use crate::plan::simulation::{Harm, Storage, World, policy};
use crate::plan::{Policy, Standing, Step};

/// Pod 0 is master, and the mark covers a minute of writes. An odd seed stands for Redis 6.2.
fn marked(seed: u64) -> World {
    let policy = Policy { on_total_loss: OnTotalLoss::Wait, ..policy(3) };
    let mut world = World::new(seed, Storage::AppendOnly, policy);
    world.settle().unwrap();
    world.copy_disks();
    run(&mut world, 90);
    world
}

fn count(world: &mut World, seconds: u64, counts: fn(&Step) -> bool) -> usize {
    let plans = (0..seconds * 2).filter_map(|_| {
        world.tick();
        world.reconcile(|_| {})
    });
    plans.flat_map(|plan| plan.steps).filter(counts).count()
}

#[test]
fn the_mark_is_written_once_a_minute_under_writes_and_never_at_rest() {
    for seed in [0, 1] {
        let mut world = marked(seed);
        let writes = count(&mut world, 600, |step| matches!(step, Step::Mark(_)));
        assert!((8..=10).contains(&writes), "{writes} in ten minutes");
        world.is_idle = true;
        run(&mut world, 90);
        let mark = world.mark.clone();
        world.crash_operator(10);
        assert_eq!(count(&mut world, 200, |_| true), 0);
        assert_eq!((&world.mark, &world.claim_mark), (&mark, &mark));
    }
}

#[test]
fn a_switchover_at_rest_does_not_move_the_mark() {
    let mut world = marked(0);
    world.is_idle = true;
    run(&mut world, 90);
    world.order(SWITCHOVER, "any");
    assert_eq!(count(&mut world, 200, |step| matches!(step, Step::Mark(_))), 0);
    assert_eq!(master(&world).1, Cause::Requested);
}

#[test]
fn a_hold_outlasts_the_status_and_the_operator_and_its_answer_works_once() {
    for (seed, harm) in [(0, Harm::Empty), (0, Harm::Old), (1, Harm::Empty), (1, Harm::Cut)] {
        let mut world = marked(seed);
        world.power_cut(&[harm; 3]);
        assert_eq!(run(&mut world, 20), Standing::Behind);
        (world.record, world.mark) = (None, None);
        world.crash_operator(10);
        world.acceptance = Some("00000000".into());
        assert_eq!(run(&mut world, 120), Standing::Behind);

        world.accept_loss();
        world.settle().unwrap();
        assert_eq!(world.record.as_ref().unwrap().emptied, None);
        run(&mut world, 90);
        world.power_cut(&[Harm::Empty; 3]);
        assert_eq!(run(&mut world, 20), Standing::Behind);
    }
}

#[test]
fn volumes_that_are_put_right_during_a_hold_come_back_whole() {
    let mut world = marked(0);
    world.power_cut(&[Harm::None; 3]);
    let good = std::mem::take(&mut world.disks);
    assert_eq!(run(&mut world, 20), Standing::Behind);
    world.power_cut(&[Harm::None; 3]);
    world.disks = good;
    assert_eq!(run(&mut world, 20), Standing::Behind);
    world.accept_loss();
    world.settle().unwrap();
    assert_eq!(world.holds(world.acknowledged.clone()), Ok(()));
}

#[test]
fn a_forced_promotion_ends_a_hold_with_the_pod_that_it_names() {
    let mut world = marked(0);
    world.power_cut(&[Harm::Old; 3]);
    assert_eq!(run(&mut world, 20), Standing::Behind);
    world.loss_accepted = true;
    world.order(FORCE_PROMOTE, "redis-db-2");
    world.settle().unwrap();
    assert_eq!(master(&world), (2, Cause::Forced));
}

#[test]
fn deleting_every_key_is_no_loss_even_while_the_operator_is_down() {
    for (seed, is_down) in [(0, false), (0, true), (1, false), (1, true)] {
        let mut world = marked(seed);
        world.is_idle = true;
        if is_down {
            world.crash_operator(20);
        }
        world.flush_all();
        run(&mut world, 2);
        world.power_cut(&[Harm::None; 3]);
        world.settle().unwrap();
        assert_eq!((master(&world), world.loss_accepted), ((0, Cause::MasterDied), false));
    }
}

#[test]
fn deleting_every_key_just_after_an_accepted_loss_is_no_second_one() {
    for seed in [0, 1] {
        let mut world = marked(seed);
        world.power_cut(&[Harm::Old; 3]);
        assert_eq!(run(&mut world, 20), Standing::Behind);
        world.accept_loss();
        world.settle().unwrap();
        world.is_idle = true;
        world.flush_all();
        world.power_cut(&[Harm::None; 3]);
        assert_eq!(world.settle(), Ok(()));
    }
}

#[test]
fn losing_the_last_moment_everywhere_is_no_alarm_whenever_it_happens() {
    for seconds in 0..70 {
        let mut world = marked(seconds % 2);
        run(&mut world, seconds);
        world.loss_accepted = true;
        world.power_cut(&[Harm::Unsynced; 3]);
        assert_eq!(world.settle(), Ok(()), "after {seconds} s");
    }
}

#[test]
fn unreadable_files_are_waited_for_only_if_no_other_copy_will_do() {
    let mut world = marked(0);
    world.power_cut(&[Harm::Unreadable, Harm::Unreadable, Harm::None]);
    assert_eq!(run(&mut world, 30), Standing::Serving);
    assert_eq!(master(&world).0, 2);

    for others in [Harm::Old, Harm::Empty, Harm::Unreadable] {
        let mut world = marked(0);
        world.power_cut(&[Harm::Unreadable, others, others]);
        assert!(is_blocked(&run(&mut world, 30), "out of sight"));
    }
}

#[test]
fn stale_replicas_do_not_replace_a_master_that_wrote_alone_and_lost_its_disk() {
    let mut world = marked(0);
    world.pods[0].side = 1;
    run(&mut world, 100);
    world.kill(0);
    world.disks.remove(&0);
    world.heal();
    assert_eq!(run(&mut world, 30), Standing::Behind);
}

#[test]
fn a_replica_that_fell_behind_unseen_does_not_wipe_the_restarted_pods() {
    let mut world = marked(0);
    world.crash_operator(NEVER / 2);
    world.pods[2].side = 1;
    run(&mut world, 30);
    world.kill(0);
    world.kill(1);
    world.heal();
    world.crash_operator(30);
    world.settle().unwrap();
    assert_eq!(world.holds(world.acknowledged.clone()), Ok(()));
}

#[test]
fn a_cache_goes_on_after_a_total_loss_and_the_record_keeps_that() {
    let mut world = super::group(3, Storage::Nothing);
    (0..3).for_each(|pod| world.kill(pod));
    world.settle().unwrap();
    world.order(SWITCHOVER, "any");
    world.settle().unwrap();
    assert_eq!((master(&world).1, &world.mark), (Cause::Requested, &None));
    assert!(world.record.unwrap().emptied.is_some());
}
