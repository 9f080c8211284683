//! Seeded histories of faults, run against the real planner and a model of everything else.
//!
//! In every history the invariants in [`invariants`] hold at each step. Once the faults stop, the
//! cluster reaches its spec and the operator stops writing. `DECKHAND_SEEDS=FROM..TO` picks the
//! histories, and a failure prints its own.
//!
//! The model has Raft storage and the Shamir seal. It leaves out etcd, certificates, snapshots, and
//! the recovery from a lost quorum.

mod faults;
mod init;
mod invariants;
mod kubernetes;
mod observe;
mod operator;
mod raft;
mod state;

use std::ops::Range;

use faults::{Fault, VERSIONS};
use jiff::SignedDuration;
use operator_core::mark::{DATA_BEHIND, INTERVAL};
use raft::Entry;
use rand::seq::IndexedRandom;
use state::{Odds, Simulation};

use crate::tests::fixtures::Cluster;

const TICK: SignedDuration = SignedDuration::from_secs(5);
/// Long enough for the ten minutes after which a pod that has failed to join gets its keys again.
const SETTLE_TICKS: usize = 400;

pub fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("DECKHAND_SEEDS") else { return 0..24 };
    let (from, to) = range.split_once("..").expect("DECKHAND_SEEDS must be FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

/// Runs `history` on a new resource for each seed.
fn simulate(history: impl Fn(&mut Simulation) -> Result<(), String>) {
    let template = Cluster::new();
    let mut failures = Vec::new();
    for seed in seeds() {
        let mut simulation = Simulation::new(seed, &template);
        let nodes = [3, 3, 5, 1, 3, 2, 4][seed as usize % 7];
        simulation.edit_vault(|vault| vault.spec.nodes = Some(nodes));
        simulation.set_version(VERSIONS[1]);
        let result = history(&mut simulation);
        if let Some(failure) = simulation.violation.take().or(result.err()) {
            if failures.is_empty() {
                println!("{}", simulation.log.join("\n"));
            }
            failures.push(format!("seed {seed}: {failure}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

impl Simulation {
    /// Lets a few seconds pass for everything but the operator.
    fn tick(&mut self) {
        self.now += TICK;
        self.run_kubernetes();
        self.run_init_call();
        let is_held = self.live.marks().is_some_and(|marks| marks.mark.is_held());
        let has_endpoint = self.live.pods.values().any(|pod| operator_core::pods::is_ready(pod));
        let leader = self.raft.leader;
        self.raft.tick(&mut self.rng, has_endpoint && !is_held);
        if self.raft.leader != leader {
            self.note(format!("the leader is {:?}", self.raft.leader));
        }
        self.check();
    }

    /// One tick and one reconcile, while a client writes.
    fn round(&mut self) {
        if self.chance(0.5) {
            self.raft.append(Entry::ClientWrite);
        }
        self.tick();
        self.reconcile();
    }

    /// Runs some rounds with an unreliable operator, and with one of `faults` in every few of them.
    fn suffer(&mut self, rounds: usize, faults: &[Fault]) {
        let mut pick = |choices: [f64; 3]| *choices.choose(&mut self.rng).unwrap();
        let odds = Odds {
            crash: pick([0.0, 0.05, 0.2]),
            stale_cache: pick([0.0, 0.2, 0.5]),
            unreachable: pick([0.0, 0.0, 0.1]),
        };
        let fault_odds = pick([0.08, 0.15, 0.3]);
        self.odds = odds;
        for _ in 0..rounds {
            if self.chance(fault_odds) {
                faults.choose(&mut self.rng).unwrap()(self);
            }
            self.round();
        }
        self.odds = Odds::default();
    }

    /// Runs without faults until the operator reports one of `reasons` and has nothing left to write.
    fn settle(&mut self, reasons: &[&str]) -> Result<(), String> {
        let mut calm = 0;
        for _ in 0..SETTLE_TICKS {
            let writes = self.writes;
            self.tick();
            self.reconcile();
            let is_calm =
                self.downtime == 0 && self.writes == writes && reasons.contains(&self.reason);
            calm = if is_calm { calm + 1 } else { 0 };
            if calm == 3 || self.violation.is_some() {
                return Ok(());
            }
        }
        Err(format!("it did not settle, and last reported {}", self.reason))
    }

    /// Checks that the cluster comes to match its spec, and that the operator then writes nothing.
    fn converge(&mut self) -> Result<(), String> {
        self.settle(&["Running"])?;
        // The last client writes are recorded in the mark up to a minute later.
        self.now += INTERVAL;
        self.settle(&["Running"])?;
        let spec = crate::frontend::spec(&self.live.vault);
        let wanted = Vec::from_iter(0..spec.nodes);
        let mut images = self.live.pods.values().map(|pod| kubernetes::image(pod));
        let is_as_declared = self.raft.voters() == wanted
            && self.live.claims.keys().eq(&wanted)
            && wanted.iter().all(|ordinal| self.raft.is_serving(*ordinal))
            && images.all(|image| image.ends_with(spec.tag.as_deref().unwrap()));
        self.require(is_as_declared, "a cluster that is reported as Running matches its spec");
        let writes = self.writes;
        for _ in 0..2 {
            self.now += INTERVAL;
            self.tick();
            self.reconcile();
        }
        self.require(self.writes == writes, "the operator writes nothing at rest");
        Ok(())
    }

    /// Brings a new resource to its spec, and has a client write to it.
    fn bring_up(&mut self) -> Result<(), String> {
        self.settle(&["Running"])?;
        self.raft.append(Entry::ClientWrite);
        self.raft.replicate(|| true);
        Ok(())
    }
}

#[test]
fn init_survives_crashes_and_lost_volumes() {
    simulate(|simulation| {
        let faults: [Fault; 5] = [
            Simulation::crash_a_container,
            Simulation::evict_a_pod,
            Simulation::lose_a_volume,
            Simulation::crash_the_operator,
            Simulation::scale,
        ];
        simulation.suffer(25, &faults);
        simulation.converge()
    });
}

#[test]
fn overlapping_faults_and_spec_changes_lose_nothing_and_converge() {
    simulate(|simulation| {
        simulation.bring_up()?;
        let faults: [Fault; 12] = [
            Simulation::crash_a_container,
            Simulation::evict_a_pod,
            Simulation::lose_a_volume,
            Simulation::lose_a_volume,
            Simulation::crash_the_operator,
            Simulation::lose_the_status,
            Simulation::scale,
            Simulation::scale,
            Simulation::change_the_version,
            Simulation::change_the_version,
            Simulation::change_the_version,
            Simulation::change_the_pods,
        ];
        simulation.suffer(60, &faults);
        simulation.set_version(VERSIONS[VERSIONS.len() - 1]);
        simulation.converge()
    });
}

#[test]
fn a_rollout_waits_while_the_key_secret_is_missing_or_stale() {
    simulate(|simulation| {
        simulation.bring_up()?;
        let faults: [Fault; 6] = [
            Simulation::rekey,
            Simulation::delete_the_key_secret,
            Simulation::put_the_keys_back,
            Simulation::change_the_pods,
            Simulation::change_the_pods,
            Simulation::lose_the_status,
        ];
        simulation.suffer(30, &faults);
        simulation.put_the_keys_back();
        simulation.converge()
    });
}

#[test]
fn after_most_volumes_are_lost_nothing_is_served_or_initialised() {
    simulate(|simulation| {
        simulation.bring_up()?;
        simulation.has_lost_majority = true;
        let nodes = simulation.live.replicas();
        let spared = if simulation.chance(0.5) { 0 } else { nodes / 2 };
        for ordinal in 0..nodes - spared {
            simulation.kill_vault(ordinal);
            simulation.lose_volume(ordinal);
        }
        let faults: [Fault; 4] = [
            Simulation::lose_the_status,
            Simulation::delete_the_key_secret,
            Simulation::evict_a_pod,
            Simulation::crash_the_operator,
        ];
        simulation.suffer(20, &faults);
        simulation.put_the_keys_back();
        simulation.settle(&[DATA_BEHIND])
    });
}

#[test]
fn a_vault_that_loses_its_only_volume_just_after_init_is_not_initialised_again() {
    simulate(|simulation| {
        for _ in 0..SETTLE_TICKS {
            simulation.tick();
            if simulation.stored_cluster.is_some() {
                break;
            }
            simulation.reconcile();
        }
        simulation.kill_vault(0);
        simulation.lose_volume(0);
        simulation.suffer(10, &[Simulation::lose_the_status, Simulation::evict_a_pod]);
        simulation.settle(&["DataMissing"])
    });
}
