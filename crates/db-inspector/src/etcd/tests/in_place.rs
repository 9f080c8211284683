//! Tests of a restore in place, which the annotation `restore=FILE/TOKEN` orders.

use kube::ResourceExt;
use operator_core::backup::RestoreStage;
use serde_json::json;

use super::model::Model;
use super::store::SAFETY_BACKUP;
use crate::frontend::FrontEnd;
use crate::model::InPlace;
use crate::model::etcd::Etcd;
use crate::tests::simulation::Simulation;

const RESTORE_KEY: &str = "db-inspector.deckhand/restore";

fn ordered(file: &str) -> Model {
    let mut model = Model::new(3);
    model.set("backup", json!({ "claimName": "snapshots" }));
    model.set("version", json!("3.5.26"));
    model.settle();
    model.write_and_mark(40);
    let order = format!("{file}/{}", model.record().token.unwrap());
    model.resource.annotations_mut().insert(RESTORE_KEY.into(), order);
    model
}

fn restore(model: &Model) -> InPlace {
    model.record().restore.unwrap()
}

fn run_until(model: &mut Model, is_there: impl Fn(&InPlace) -> bool) {
    let reached = (0..300).any(|_| {
        model.run(1, 1);
        is_there(&restore(model))
    });
    assert!(reached, "{:?}", restore(model));
}

/// The spec of the Pod of the member that loads a backup.
fn seed(model: &mut Model) -> String {
    model.run(3, 0);
    json!(model.pods[&model.names()[0]].spec).to_string()
}

#[test]
fn a_restore_survives_every_crash_and_fires_once() {
    let mut model = ordered("monday.db");
    let old = model.names();
    while model.record().restore.is_none_or(|restore| restore.is_under_way()) {
        for writes in 1..=model.clone().reconcile(0) {
            let mut crashed = model.clone();
            crashed.reconcile(writes);
            crashed.settle();
            assert_eq!(
                (restore(&crashed).stage, crashed.record().epoch),
                (RestoreStage::Done, Some(1))
            );
            assert!(
                crashed.claims.len() == 3
                    && old.iter().all(|name| !crashed.claims.contains_key(name))
            );
        }
        model.run(1, 1);
        let is_saved = restore(&model).safety_backup.is_some();
        assert!(is_saved || old.iter().all(|name| model.up.contains(name)));
    }
    model.settle();
    assert_eq!(Etcd::ignored_orders(&model.resource), None);
    model.resource.status = None;
    model.settle();
    assert_eq!(model.record().epoch, Some(1));
    assert!(Etcd::ignored_orders(&model.resource).unwrap().ends_with("the token in status.token"));
}

#[test]
fn a_job_that_fails_leaves_the_members_as_they_were() {
    for stage in [RestoreStage::Checking, RestoreStage::Saving] {
        let mut model = ordered("monday.db");
        let pods = model.pod_uids();
        model.store.failing_stage = Some(stage);
        model.settle();
        assert_eq!(
            restore(&model).describe(),
            "monday.db was not restored: container publish of pod job failed: no room"
        );
        assert_eq!((model.pod_uids(), model.store.alarms.len()), (pods, 0));
    }
}

#[test]
fn writes_that_are_let_in_again_cancel_the_restore() {
    let mut model = ordered("monday.db");
    run_until(&mut model, |restore| restore.revision.is_some());
    model.store.alarms.clear();
    model.settle();
    assert!(
        restore(&model).describe().contains("writes were let in again")
            && model.record().epoch.is_none()
    );
}

#[test]
fn a_file_on_which_etcd_does_not_start_gives_way_to_the_safety_backup() {
    let mut model = ordered("monday.db");
    run_until(&mut model, |restore| restore.stage == RestoreStage::Loading);
    model.exit_messages.insert(model.names().remove(0), "panic: bad page");
    let pod = seed(&mut model);
    assert!(pod.contains("--file=monday.db") && pod.contains("--bump-revision=1000041"), "{pod}");

    let mut forgetful = model.clone();
    forgetful.resource.status = None;
    assert!(forgetful.verdict().starts_with("UnusableVolumes"), "{}", forgetful.verdict());

    run_until(&mut model, |restore| restore.failure.is_some());
    assert!(seed(&mut model).contains(&format!("--file={SAFETY_BACKUP}")));
    model.settle();
    assert_eq!((restore(&model).stage, model.claims.len()), (RestoreStage::Failed, 3));
}

#[test]
fn a_path_is_refused_and_uses_up_the_token() {
    let mut model = ordered("../monday.db");
    model.settle();
    assert!(restore(&model).describe().contains("with no folder or prefix"));
    assert_ne!(model.record().token, Some(restore(&model).token));
}
