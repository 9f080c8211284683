//! Runs whole changes to an etcd cluster, with the operator killed between any two writes.

use kube::ResourceExt;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::model::{BAD_VERSION, Model};
use crate::members::plan::steps::Step;
use crate::model::Phase;
use crate::model::etcd::PodPolicy;
use crate::tests::simulation::{RECOVER_KEY, Simulation};

/// Runs a change to its end. At each write it also tries a copy of the simulation in which the operator dies there,
/// and another in which the status is lost as well. Each copy must still reach the spec.
pub fn survives_every_crash(mut model: Model) {
    let mut crashes = 0;
    let mut idle = 0;
    while idle < 3 {
        for writes in 1..=model.clone().reconcile(0) {
            let mut crashed = model.clone();
            crashed.reconcile(writes);
            let mut forgetful = crashed.clone();
            crashed.settle();
            if forgetful.record().epoch.is_none() {
                forgetful.resource.status = None;
                forgetful.settle();
            }
            crashes += 1;
        }
        idle = if model.reconcile(usize::MAX) == 0 { idle + 1 } else { 0 };
        model.tick(1);
    }
    assert!(crashes > 5, "only {crashes} writes were made");
}

#[test]
fn creating_a_cluster_survives_every_crash() {
    survives_every_crash(Model::new(3));
}

#[test]
fn scaling_survives_every_crash() {
    for (from, to) in [(1, 3), (5, 3), (3, 1)] {
        let mut model = Model::formed(from);
        model.resource.spec.size = to;
        survives_every_crash(model);
    }
}

#[test]
fn an_upgrade_survives_every_crash() {
    let mut model = Model::formed(3);
    model.resource.spec.version = Some("3.5.26".into());
    survives_every_crash(model.clone());
    model.settle();
    model.resource.spec.version = Some("3.6.14".into());
    survives_every_crash(model.clone());

    // The upgrade is taken back while the first member runs its preparatory restart on the old version.
    model.reconcile(usize::MAX);
    while model.record().members.iter().all(|member| !member.priming) {
        model.tick(1);
        model.reconcile(usize::MAX);
    }
    model.resource.spec.version = Some("3.5.26".into());
    model.settle();
}

#[test]
fn a_replacement_survives_every_crash() {
    let mut model = Model::formed(3);
    model.lose_volume(&model.raft.leader.clone().unwrap());
    survives_every_crash(model);
}

#[test]
fn rebuilding_an_emptied_member_survives_every_crash() {
    let mut model = Model::formed(3);
    model.write_and_mark(100);
    model.crash(&model.raft.leader.clone().unwrap(), None);
    survives_every_crash(model);
}

#[test]
fn a_cluster_without_volumes_stays_so_until_it_is_given_them_member_by_member() {
    let mut model = Model::new(3);
    let with_volumes = model.resource.spec.pod.take();
    model.resource.spec.pod = Some(PodPolicy { ephemeral: Some(true), ..PodPolicy::default() });
    model.settle();
    model.write_and_mark(100);

    // This is how an earlier release stored such a cluster, before volumes were the default.
    model.resource.spec.pod = None;
    let stored = &mut model.resource.status.as_mut().unwrap().record;
    stored.members.iter_mut().for_each(|member| member.ephemeral = false);
    let pods: Vec<_> = model.pods.values().map(|pod| pod.uid()).collect();
    for loses_status in [false, true] {
        let mut model = model.clone();
        model.resource.status.take_if(|_| loses_status);
        model.settle();
        assert!(
            model.claims.is_empty() && model.pods.values().map(|pod| pod.uid()).eq(pods.clone())
        );
    }

    model.resource.spec.pod = with_volumes;
    survives_every_crash(model.clone());
    model.settle();
    assert_eq!((model.claims.len(), model.revision()), (3, 101));
}

#[test]
fn a_recovery_survives_every_crash_and_keeps_the_other_volumes() {
    let mut model = Model::formed(3);
    let names = model.names();
    model.lose_volume(&names[1]);
    model.broken.insert(names[2].clone());
    for _ in 0..3 {
        model.tick(60);
        model.reconcile(usize::MAX);
    }
    let order = format!("{}/{}", names[0], model.record().recovery_token.unwrap());
    model.resource.annotations_mut().insert(RECOVER_KEY.into(), order);
    survives_every_crash(model.clone());

    model.settle();
    model.broken.clear();
    model.resource.status = None;
    model.settle();
    assert!(model.names().contains(&names[0]) && !model.names().contains(&names[2]));
    assert!(model.claims.contains_key(&names[2]));
}

/// Set the variable `DECKHAND_HISTORIES` to run more seeds.
#[test]
fn random_faults_never_cost_data_and_always_end_as_specified() {
    let histories = std::env::var("DECKHAND_HISTORIES").map_or(150, |count| count.parse().unwrap());
    for seed in 0..histories {
        let outcome = std::panic::catch_unwind(|| history(StdRng::seed_from_u64(seed)));
        assert!(outcome.is_ok(), "seed {seed} fails");
    }
}

fn history(mut random: StdRng) {
    let mut model = Model::formed(random.random_range(1..=5));
    for _ in 0..80 {
        disturb(&mut model, &mut random);
        if random.random_bool(0.7) {
            model.tick(if random.random_bool(0.05) { 600 } else { 2 });
        }
        let mut plan = model.plan();
        // A request that timed out can still take effect, after the operator's next reconcile.
        let is_call = |step: &mut Step<_>| matches!(step, Step::Call(_));
        let late = if random.random_bool(0.2) { plan.steps.pop_if(is_call) } else { None };
        let writes = if late.is_none() && random.random_bool(0.3) {
            random.random_range(0..3)
        } else {
            usize::MAX
        };
        model.apply(plan, writes);
        assert!(!model.record().is_held(), "a false alarm");
        if let Some(Step::Call(call)) = late {
            model.reconcile(usize::MAX);
            model.raft.receive(&call.request, &model.up);
        }
    }
    model.hidden.clear();
    // A member that broke just as it was restarted looks like a bad change, so a person has to order its replacement.
    if let Some(member) = model.record().in_phase(Phase::Restarting)
        && model.broken.contains(&member.name)
    {
        model.to_replace.insert(member.name.clone());
    }
    model.resource.spec.version = Some("3.4.23".into());
    model.settle();
}

fn disturb(model: &mut Model, random: &mut StdRng) {
    let members: Vec<_> = model.raft.members.keys().cloned().collect();
    let victim = members[random.random_range(0..members.len())].clone();
    // No fault may destroy the quorum for good, because only a person can recover from that.
    let mut intact = model.up.clone();
    intact.retain(|name| *name != victim && !model.broken.contains(name));
    let expendable =
        model.raft.has_quorum(&intact) && model.broken.iter().all(|name| !members.contains(name));
    // Data is damaged only while all members are sound, since the quorum may need each of the others.
    let all_sound =
        members.iter().all(|name| model.up.contains(name)) && model.raft.learners.is_empty();
    let log = model.logs.get(&victim).copied();
    match random.random_range(0..70) {
        0..3 => model.resource.spec.size = random.random_range(1..=5),
        3..5 => {
            let versions = ["3.4.16", "3.4.23", "3.2.13", BAD_VERSION];
            model.resource.spec.version =
                Some(versions[random.random_range(0..versions.len())].into());
        }
        5..8 => model.delete_pod(&victim),
        8 if expendable => model.lose_volume(&victim),
        9 if expendable => {
            model.delete_pod(&victim);
            model.broken.insert(victim);
        }
        10 => model.resource.status = None,
        11 => drop(model.hidden.insert(victim)),
        12..16 => model.hidden.clear(),
        16..19 => {
            model.raft.leader = Some(victim);
            model.raft.elect(&model.up);
        }
        19..30 => model.replicate(random.random_range(1..100)),
        30 => members.iter().for_each(|name| model.crash(name, model.logs.get(name).copied())),
        31 if expendable && all_sound => model.crash(&victim, None),
        32 if expendable && all_sound => model.crash(&victim, log.map(|index| index / 2)),
        _ => {}
    }
}
