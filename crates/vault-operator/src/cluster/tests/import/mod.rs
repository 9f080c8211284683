//! Tests of the plan for `spec.importFrom`: tables, and seeded histories against the model in `model`.

mod checks;
mod model;

use std::sync::Arc;

use model::Model;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::simulation::seeds;
use crate::cluster::observed::State;
use crate::cluster::plan::{ImportStep, Step, import};
use crate::model::import::{Findings, ImportPhase, Reason, Stage, members};
use crate::model::{KeyCheck, Keys, Progress, invalid};
use crate::tests::fixtures::{Cluster, authority, from, start};

type Case = (&'static str, fn(&mut Model), &'static str);

fn check(base: &Model, cases: &[Case]) {
    for (name, change, expected) in cases {
        let mut model = base.clone();
        change(&mut model);
        let next = model.next();
        assert!(next.starts_with(expected), "{name}: {next:?} is not {expected:?}");
    }
}

fn import_steps(model: &Model) -> Vec<String> {
    let steps = model.cluster.plan().steps.into_iter();
    steps.filter(|step| matches!(step, Step::Import(_))).map(|step| step.to_string()).collect()
}

fn run(model: &mut Model, reconciles: u32) {
    for _ in 0..reconciles {
        model.reconcile(usize::MAX);
        model.advance(|| true);
    }
}

#[test]
fn nothing_is_imported_over_what_may_be_data_and_nothing_is_initialised_instead() {
    let cases: &[Case] = &[
        ("new", |_| {}, "Checking"),
        (
            "a Secret of the user's",
            |model| model.cluster.seen.keys = Some(Keys::default()),
            "NameTaken",
        ),
        (
            "a volume",
            |model| model.cluster.seen.claims = Cluster::uninitialized().seen.claims,
            "OtherVolumesPresent",
        ),
        (
            "no keys",
            |model| model.cluster.seen.import.wanted = Some(Err(invalid("gone"))),
            "InvalidSpec",
        ),
        (
            "a bad address",
            |model| model.cluster.vault.spec.import_from.as_mut().unwrap().address = None,
            "InvalidSpec",
        ),
        (
            "a CA that is not the source's",
            |model| {
                let theirs =
                    authority(start(), std::time::Duration::from_hours(1)).certificate().clone();
                model.cluster.seen.import.signer = Some(Ok((theirs, Default::default())));
                (0..2).for_each(|_| model.reconcile(usize::MAX));
            },
            "InvalidSpec",
        ),
        (
            "a restore too",
            |model| {
                let restore =
                    json!({ "keysSecret": "k", "snapshot": { "file": "f", "claimName": "c" } });
                model.cluster.vault.spec.restore_from = from(restore);
            },
            "InvalidSpec",
        ),
    ];
    check(&Model::new(3, 3), cases);
}

#[test]
fn the_field_does_nothing_to_a_vault_with_its_own_data_even_if_it_is_invalid() {
    let mut initialising = Cluster::uninitialized();
    initialising.keys(Progress::Pending, 1);
    let mut without_keys = Cluster::running(0);
    without_keys.seen.keys = None;
    for mut cluster in [Cluster::running(0), initialising, without_keys] {
        let before = cluster.plan();
        for address in ["http://old", "no address"] {
            cluster.vault.spec.import_from =
                from(json!({ "address": address, "keysSecret": "k", "cutover": true }));
            let after = cluster.plan();
            assert_eq!((&after.steps, &after.change), (&before.steps, &before.change));
            let set = |plan: &crate::cluster::plan::Plan| {
                json!(plan.children.as_ref().unwrap().stateful_set)
            };
            assert_eq!(set(&after), set(&before));
            assert_eq!(import::status(&cluster.spec(), &cluster.seen), None);
        }
    }
}

#[test]
fn no_pod_starts_until_the_check_has_passed() {
    let mut model = Model::new(1, 3);
    while model.cluster.seen.import.jobs.is_empty() {
        model.reconcile(usize::MAX);
    }
    model.report(Err(Reason::PluginMissing.because("no plugin")));
    assert_eq!((model.next().as_str(), model.cluster.replicas()), ("PluginMissing", 0));
    model.cluster.vault.spec.pod = from(json!({ "labels": { "mended": "yes" } }));
    model.report(Ok(Findings::default()));
    assert_eq!(import_steps(&model), ["delete the import's Jobs"], "its report is of other pods");
}

#[test]
fn an_old_member_goes_only_when_all_of_ours_are_sound() {
    let mut base = Model::new(3, 3).until("Following");
    base.cutover(true);
    assert_eq!(
        import_steps(&base),
        ["record the import as Checked"],
        "the cut-over is recorded first"
    );
    base.record().has_cut = true;
    let cases: &[Case] = &[
        ("all is well", |_| {}, "remove member old-1"),
        ("a dead one goes first", |model| model.crash("old-2"), "remove member old-2"),
        (
            "the leader goes last",
            |model| model.raft.retain(|old| !["old-1", "old-2"].contains(&old.id.as_str())),
            "have member old-0 step down",
        ),
        ("ours leads", |model| model.elect("v-1"), "remove member old-0"),
        ("one has no vote", |model| model.member("v-2").is_voter = false, "Syncing"),
        ("one is down", |model| model.crash("v-2"), "Syncing"),
        ("stale keys", |model| model.keys = KeyCheck::Stale, "KeysRejected"),
        ("untested keys", |model| model.keys = KeyCheck::Untestable, "Syncing"),
        ("set back", |model| model.cutover(false), "Following"),
        ("the field is removed", |model| model.cluster.vault.spec.import_from = None, "Abandoned"),
        (
            "an upgrade",
            |model| model.cluster.vault.spec.version = Some("2.0.1".into()),
            "IncompatibleVersion",
        ),
        (
            "another cluster",
            |model| model.record().findings.cluster_id = Some("other".into()),
            "SplitCluster",
        ),
        (
            "another kind of source",
            |model| {
                model.cluster.vault.spec.import_from.as_mut().unwrap().file =
                    from(json!({ "claimName": "c" }));
            },
            "InvalidSpec",
        ),
        (
            "one believes that it was removed",
            |model| {
                model.crash("v-2");
                model.cluster.set(2, State::Removed);
            },
            "remove member v-2",
        ),
        (
            "an order to recover",
            |model| {
                let token =
                    model.cluster.seen.record.as_ref().unwrap().token(&model.cluster.spec());
                let order =
                    json!({ "vault-operator.deckhand/recover-from": format!("v-0/{token}") });
                model.cluster.vault.metadata.annotations = from(order);
            },
            "drop the order to recover",
        ),
    ];
    check(&base, cases);
    base.next();
    base.cluster.node(1).caught_up = false;
    assert_eq!(base.cluster.next(), "Syncing");
}

#[test]
fn before_the_cut_over_the_source_keeps_the_lead_and_its_majority() {
    let relabel = |model: &mut Model| {
        model.cluster.vault.spec.pod = from(json!({ "labels": { "new": "yes" } }));
        model.cluster.sync();
    };
    let cases: &[Case] = &[("ours leads", |model| model.elect("v-0"), "have member v-0 step down")];
    check(&Model::new(1, 3).until("Following"), cases);
    for (old, nodes, expected) in [(1, 3, "replace pod v-2"), (1, 1, "Following")] {
        let mut model = Model::new(old, nodes).until("Following");
        relabel(&mut model);
        assert_eq!(model.next(), expected);
    }
}

#[test]
fn a_deletion_keeps_the_volumes_and_keys_once_a_cut_over_has_begun() {
    let mut model = Model::new(3, 3).until("Following");
    model.cutover(true);
    let mut model = model.until("have member old-0 step down");
    model.delete();
    run(&mut model, 20);
    assert!(model.is_gone() && model.ids() == ["old-0"]);
    assert!(model.cluster.seen.claims.len() == 3 && model.cluster.seen.keys.is_some());
    model.cluster.vault.metadata.deletion_timestamp = None;
    run(&mut model, 3);
    assert_eq!((model.record().stage, model.cluster.seen.claims.len()), (Stage::Checked, 3));
}

#[test]
fn a_deletion_waits_for_the_source_but_not_for_a_namespace_that_is_being_emptied() {
    let mut model = Model::new(1, 3).until("Following");
    model.crash("old-0");
    model.delete();
    model.reconcile(usize::MAX);
    model.report(
        members::leave(&model.raft, &model.cluster.spec().names).map(|_| Findings::default()),
    );
    assert_eq!(model.next(), "SourceUnsuitable");

    let seen = &mut model.cluster.seen;
    (seen.keys, seen.stateful_set, seen.import) = Default::default();
    seen.import.wanted = Some(Err(invalid("the Secret is gone")));
    assert_eq!(import_steps(&model), ["remove the import's finalizer"]);
}

#[test]
fn the_copy_of_the_keys_outlasts_a_deletion_if_it_is_the_only_one() {
    let mut model = Model::new(1, 1).until("Following");
    model.cluster.seen.import.wanted = Some(Err(invalid("the Secret is gone")));
    model.delete();
    run(&mut model, 20);
    assert!(model.is_gone() && model.ids() == ["old-0"] && model.cluster.seen.keys.is_some());
}

#[test]
fn file_storage_is_copied_only_while_no_pod_has_it_and_one_pod_opens_the_copy() {
    let mut model = Model::new(0, 3);
    model.cluster.vault.spec.import_from.as_mut().unwrap().file = from(json!({ "claimName": "c" }));
    let mut model = model.until("Checked");
    model.cutover(true);
    run(&mut model, 1);
    let mut model = model.until("Finishing");
    let job = json!(model.cluster.seen.import.jobs[0]).to_string();
    assert!(job.contains(r#"{"claimName":"c","readOnly":true}"#), "{job}");

    let mut restarted = model.clone();
    restarted.cluster.seen.import.volume_user = Some("old-0".into());
    assert_eq!(restarted.next(), "SourceRunning");
    assert_eq!(import_steps(&restarted), ["delete the import's Jobs"], "its copy is out of date");

    let job = Arc::make_mut(&mut model.cluster.seen.import.jobs[0]);
    job.metadata.creation_timestamp = from(json!(start() - jiff::SignedDuration::from_secs(9)));
    assert_eq!(model.cluster.replicas(), 0);
    model.reconcile(usize::MAX);
    model.reconcile(usize::MAX);
    model.cluster.spawn(0, State::Uninitialized);
    assert_eq!((model.cluster.replicas(), model.next().as_str()), (1, "DataMissing"));
    model.cluster.set(0, State::Active);
    let finish = |step: &Step| matches!(step, Step::Import(ImportStep::Finish(done)) if done.outage_seconds == Some(9));
    assert!(model.cluster.plan().steps.iter().any(finish));
}

/// The model checks the promises at each write. Once the faults stop, the import must be done or undone.
#[test]
fn simulation_of_imports_with_kills_crashes_and_changes_of_mind() {
    for seed in seeds() {
        println!("seed {seed}");
        let mut random = StdRng::seed_from_u64(seed);
        let old = [1, 3, 2, 5][seed as usize % 4];
        let mut model = Model::new(old, [3, 1, 2][seed as usize % 3]);
        let deletion = random.random_range(0..120);
        for tick in 0..80 {
            if model.is_gone() || model.cluster.seen.import_stage() == Some(Stage::Done) {
                break;
            }
            let id = model.raft[random.random_range(0..model.raft.len())].id.clone();
            let can_lead = model.member(&id).is_voter && model.member(&id).is_healthy;
            match random.random_range(0..24) {
                _ if tick == deletion => model.delete(),
                0 | 1 if members::can_spare(&model.raft, &id) => model.crash(&id),
                2 if can_lead => model.elect(&id),
                3..=5 => model.cutover(random.random_bool(0.6)),
                6 => model.keys = [KeyCheck::Stale, KeyCheck::Opens, KeyCheck::Opens][tick % 3],
                7 => model.cluster.vault.status = from(json!({ "clusterID": "id" })),
                8 => model.cluster.vault.status = None,
                9 if random.random_bool(0.3) => model.cluster.seen.keys = None,
                10 if random.random_bool(0.3) => {
                    model.cluster.vault.spec.pod =
                        from(json!({ "labels": { "tick": tick.to_string() } }));
                }
                _ => {}
            }
            // The status has a cluster ID only once a pod has joined.
            if model.cluster.seen.stamps(crate::names::CLUSTER_ID).next().is_none() {
                model.cluster.vault.status = None;
            }
            model.reconcile(if random.random_bool(0.3) {
                random.random_range(0..4)
            } else {
                usize::MAX
            });
            model.advance(|| random.random_bool(0.7));
        }
        model.keys = KeyCheck::Opens;
        model.cutover(true);
        let is_over = |model: &Model| {
            let phase = import::status(&model.cluster.spec(), &model.cluster.seen)
                .map(|status| status.phase);
            model.is_gone() || phase == Some(ImportPhase::Done) && !model.cluster.spec().is_deleting
        };
        for _ in 0..60 {
            if !is_over(&model) {
                run(&mut model, 1);
            }
        }
        assert!(is_over(&model), "seed {seed} is stuck at {}: {:?}", model.next(), model.raft);
        if model.is_gone() && !model.has_removed_old {
            assert!(
                model.raft.len() == old as usize && model.cluster.seen.stateful_set.is_none(),
                "seed {seed}"
            );
        }
    }
}
