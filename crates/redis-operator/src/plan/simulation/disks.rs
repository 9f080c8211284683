//! What can happen to the model's volumes, and the histories that show what comes back from them.

use rand::RngExt;

use super::servers::{Data, Storage, WRITE};
use super::world::World;
use super::{policy, seeds};
use crate::api::OnTotalLoss;
use crate::plan::{Policy, Standing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harm {
    None,
    /// It lacks the last two seconds.
    Unsynced,
    Empty,
    /// It is put back from [`World::copy_disks`].
    Old,
    /// Its log is cut to a quarter.
    Cut,
    /// Its server exits on it.
    Unreadable,
}

impl World {
    pub fn copy_disks(&mut self) {
        self.old_disk = self.past.last().cloned();
    }

    /// Kills every server, and harms the disks in the order of the pods.
    pub fn power_cut(&mut self, harms: &[Harm]) {
        self.note(format!("power cut: {harms:?}"));
        for (index, harm) in harms.iter().enumerate() {
            self.kill(index);
            let data = match harm {
                Harm::None => continue,
                Harm::Unsynced => self.past.iter().rev().nth(4).cloned(),
                Harm::Empty | Harm::Unreadable => None,
                Harm::Old => self.old_disk.clone(),
                Harm::Cut => self.past.get(self.past.len() / 4).cloned(),
            };
            let pod = &mut self.pods[index];
            self.disks.insert(pod.ordinal, data.unwrap_or_else(Data::default));
            if *harm == Harm::Unreadable {
                (pod.damaged, pod.starts_at) = (true, u64::MAX);
            }
        }
    }

    pub fn flush_all(&mut self) {
        let master = self.master().unwrap();
        let data = &mut self.pods[master].process.as_mut().unwrap().data;
        data.writes.clear();
        (data.changes, data.offset) = (data.changes + 1, data.offset + WRITE);
        self.everywhere.clear();
    }

    /// Answers a hold as its condition says.
    pub fn accept_loss(&mut self) {
        let hold = self.mark.as_ref().and_then(|marked| marked.mark.hold.as_ref());
        (self.acceptance, self.loss_accepted) = (Some(hold.unwrap().token.clone()), true);
    }

    fn wait(&mut self, ticks: u64) {
        for _ in 0..ticks {
            self.advance(|_| {});
        }
    }
}

#[test]
fn one_good_disk_brings_every_write_back_and_with_none_nothing_is_served() {
    for seed in seeds() {
        let replicas = [3, 3, 5][seed as usize % 3];
        let policy = Policy { on_total_loss: OnTotalLoss::Wait, ..policy(replicas) };
        let mut world = World::new(seed, Storage::AppendOnly, policy);
        world.settled().unwrap();
        world.copy_disks();
        world.planned_work();
        world.settled().unwrap();
        world.heal();
        let ticks = world.rng.random_range(200..320);
        world.wait(ticks);
        if world.rng.random_bool(0.5) {
            let ticks = world.rng.random_range(1..100);
            world.crash_operator(ticks + 20);
            world.wait(ticks);
        }
        if world.rng.random_ratio(1, 4) {
            (world.record, world.mark) = (None, None);
        }

        let kinds = [Harm::Empty, Harm::Old, Harm::Cut, Harm::Empty, Harm::Old, Harm::None];
        let harms: Vec<_> =
            (0..world.pods.len()).map(|_| kinds[world.rng.random_range(0..kinds.len())]).collect();
        let (replicated, acknowledged) = (world.replicated.clone(), world.acknowledged.len());
        world.operator.crash_odds = [0, 8][world.rng.random_range(0..2)];
        world.power_cut(&harms);
        let ending = if harms.contains(&Harm::None) {
            world.settled().and_then(|()| world.holds(replicated))
        } else {
            match world.settle() {
                Err(Some(Standing::Behind)) if world.acknowledged.len() == acknowledged => {
                    world.accept_loss();
                    world.settled()
                }
                other => Err(format!("it was not held: {other:?}")),
            }
        };
        let failure = world.violation.take().or(ending.err());
        assert_eq!(failure, None, "seed {seed}\n{}", world.log.join("\n"));
    }
}
