//! Tests of when a take-over starts, and of the order of its steps.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, from_value, json};

use super::observed::{Observed, Old, OldSet, Probe};
use super::plan::{Step, plan};
use crate::api::RedisFailover;
use crate::frontend::Frontend;
use crate::model::import::OldMaster;
use crate::model::spotahome::{Order, ROLE};
use crate::model::{Stage, TakeOver};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn ago(seconds: i64) -> Timestamp {
    NOW - SignedDuration::from_secs(seconds)
}

fn new_resource() -> Observed {
    let metadata = json!({ "name": "db", "creationTimestamp": ago(10) });
    let spec = json!({ "redis": { "image": "redis:7" } });
    let resource =
        json!({ "metadata": metadata, "spec": spec, "status": { "definition": "deckhand" } });
    let resource: RedisFailover = from_value(resource).unwrap();
    Observed {
        spec: resource.to_spec(),
        extras: resource.extras(),
        status: resource.status.unwrap(),
        services: BTreeMap::new(),
        other_services: BTreeMap::new(),
        has_served: false,
        is_other_operator_in_use: false,
        old: Old::default(),
        is_sentinel_ready: false,
    }
}

/// A group that spotahome's operator has started.
fn running() -> Observed {
    let pod = |name, role| {
        from_value(json!({ "metadata": { "name": name, "labels": { ROLE: role } } })).unwrap()
    };
    let old = Old {
        set: Some(OldSet { replicas: 2, image: "redis:7".into() }),
        servers: vec![pod("rfr-db-0", "master"), pod("rfr-db-1", "slave")],
        wanted_sentinels: 3,
        sentinels: 3,
        budgets: vec![from_value(json!({ "metadata": { "name": "rfr-db" } })).unwrap()],
        ..Old::default()
    };
    Observed { old, ..new_resource() }
}

/// A take-over that has been in `stage` for a while, with the import in this phase and for this reason.
fn at(stage: Stage, phase: &str, reason: &str) -> Observed {
    let mut observed = running();
    let said = json!({ "type": "Imported", "status": "False", "reason": reason, "message": reason, "lastTransitionTime": NOW });
    observed.status =
        from_value(json!({ "import": { "phase": phase, "reason": reason }, "conditions": [said] }))
            .unwrap();
    observed.status.take_over = Some(TakeOver { stage, since: from_value(json!(ago(5))).unwrap() });
    observed.extras.order = Some(Order::WithData);
    observed.old.probe = Probe::SetAt(ago(60));
    let master: Value = json!({ "metadata": {}, "spec": { "selector": { "to": "proxy" } } });
    observed.services.insert("redis-db-master".into(), Arc::new(from_value(master).unwrap()));
    observed
}

/// The plan's reason, and its steps other than the writes of Services.
fn decided(observed: &Observed) -> (&'static str, Vec<String>) {
    let plan = plan(observed, NOW);
    let steps = plan.steps.iter().filter(|step| !matches!(step, Step::Write(_)));
    let reason =
        plan.result.as_ref().map_or_else(|failure| failure.reason(), |outcome| outcome.reason());
    (reason, steps.map(ToString::to_string).collect())
}

fn assert_untouched(observed: &Observed, reason: &str) {
    assert_eq!(decided(observed).0, reason);
    assert!(plan(observed, NOW).steps.is_empty(), "{reason}");
}

#[test]
fn nothing_is_written_for_a_group_that_another_operator_runs() {
    let mut observed = running();
    assert_untouched(&observed, "AwaitingOrder");
    observed.extras.order = Some(Order::Empty);
    assert_untouched(&observed, "AwaitingOrder");
    observed.extras.order = Some(Order::WithData);
    observed.extras.lacks_image = true;
    assert_untouched(&observed, "SpecRefused");
    observed.extras.has_our_definition = false;
    assert_untouched(&observed, "ForeignDefinition");
}

#[test]
fn a_new_group_starts_only_if_no_other_operator_claims_it_and_no_data_is_left() {
    let starts = ("Served", vec!["enter the stage Done".to_owned()]);
    let mut observed = new_resource();
    assert_eq!(decided(&observed), starts);
    observed.is_other_operator_in_use = true;
    assert_untouched(&observed, "Starting");
    observed.old.claims = vec!["data-rfr-db-0".into()];
    observed.extras.order = Some(Order::WithData);
    assert_untouched(&observed, "OldData");
    observed.extras.order = Some(Order::Empty);
    assert_eq!(decided(&observed), starts);
}

#[test]
fn a_lost_status_does_not_start_a_second_take_over() {
    let mut observed = Observed { has_served: true, ..running() };
    observed.extras.order = Some(Order::WithData);
    assert_eq!(decided(&observed).1, ["enter the stage Done"]);
    assert_eq!(decided(&at(Stage::Done, "Done", "Imported")), ("OtherOperator", vec![]));
}

#[test]
fn the_order_waits_until_the_other_operator_has_been_silent() {
    let mut observed = running();
    observed.extras.order = Some(Order::WithData);
    assert_eq!(decided(&observed).1, ["check that the other operator has stopped"]);
    observed.old.probe = Probe::SetAt(ago(39));
    assert_untouched(&observed, "CheckingOperator");
    observed.old.probe = Probe::SetAt(ago(40));
    assert_eq!(decided(&observed).1, ["enter the stage Copying"]);
}

#[test]
fn the_other_operators_return_undoes_a_take_over_until_the_cut_over() {
    let mut observed = at(Stage::CuttingOver, "Following", "SentinelsWatching");
    observed.old.probe = Probe::Absent;
    let steps: Vec<_> = plan(&observed, NOW).steps.iter().map(ToString::to_string).collect();
    assert_eq!(steps, ["enter the stage Copying", "check that the other operator has stopped"]);
    let mut observed = at(Stage::CuttingOver, "CuttingOver", "CuttingOver");
    observed.old.probe = Probe::Absent;
    observed.old.wanted_sentinels = 0;
    assert_eq!(decided(&observed), ("CuttingOver", vec![]));
    let mut observed = at(Stage::Copying, "Following", "SentinelsWatching");
    observed.extras.order = None;
    assert_eq!(decided(&observed).1, ["give the group back"]);
}

#[test]
fn the_old_sentinels_stay_while_anything_else_is_in_the_way() {
    for stage in [Stage::Copying, Stage::Redirecting, Stage::StoppingSentinels] {
        for (phase, reason) in [("Syncing", "Syncing"), ("Following", "SourceCannotLogIn")] {
            assert_eq!(decided(&at(stage, phase, reason)), ("Copying", vec![]));
        }
    }
}

#[test]
fn clients_move_before_the_sentinels_stop_and_those_stop_before_the_cut_over() {
    let following = |stage| at(stage, "Following", "SentinelsWatching");
    let steps = decided(&following(Stage::Copying)).1;
    assert_eq!(steps, ["delete the old budget rfr-db", "enter the stage Redirecting"]);

    let mut observed = following(Stage::Redirecting);
    observed.other_services = [("rfrm-db".into(), false), ("rfs-db".into(), true)].into();
    assert_eq!(decided(&observed), ("Redirecting", vec![]));
    observed.is_sentinel_ready = true;
    let steps: Vec<_> = plan(&observed, NOW).steps.iter().map(ToString::to_string).collect();
    // The user's own Service rfrm-db is left alone.
    let expected = ["write Service rfrs-db", "adopt Service rfs-db", "write Service rfs-db"];
    assert_eq!(steps[1..], [&expected[..], &["enter the stage StoppingSentinels"]].concat());

    let mut observed = following(Stage::StoppingSentinels);
    assert_eq!(decided(&observed).1, ["scale the old Sentinels to zero"]);
    observed.old.wanted_sentinels = 0;
    assert_eq!(decided(&observed), ("StoppingSentinels", vec![]));
    observed.old.sentinels = 0;
    assert_eq!(decided(&observed).1, ["enter the stage CuttingOver"]);
}

#[test]
fn the_old_servers_stop_only_once_the_new_master_has_a_copy() {
    let mut observed = at(Stage::Retiring, "Done", "Imported");
    observed.old.servers.truncate(1);
    observed.old.wanted_sentinels = 0;
    observed.status.import.as_mut().unwrap().old_master = Some(OldMaster::Replica);
    let process = json!({ "pod": "a", "uid": "a", "runId": "a", "ip": "10.0.0.1", "node": "a", "inSync": false });
    let record = json!({
        "epoch": 1, "generation": 1, "phase": "Stable", "master": process, "since": NOW, "reason": "Imported",
        "writeQuorum": 1, "size": 3, "followers": [process],
    });
    observed.status.topology = from_value(record).unwrap();
    assert_eq!(decided(&observed).1, ["take the role label off pod rfr-db-0"]);
    observed.status.topology.as_mut().unwrap().followers[0].in_sync = true;
    assert_eq!(decided(&observed).1[1], "scale the old servers to zero");

    // The new pods have lost their data and gone on empty, so the old ones hold the only copy.
    observed.status.topology.as_mut().unwrap().generation = 2;
    assert_eq!(
        decided(&observed),
        ("OldData", vec!["take the role label off pod rfr-db-0".into()])
    );
    observed.status.topology.as_mut().unwrap().generation = 1;
    observed.status.import.as_mut().unwrap().old_master = Some(OldMaster::Unknown);
    assert_eq!(decided(&observed).0, "OldData");
}

#[test]
fn a_forced_promotion_moves_the_services_and_stops_the_old_sentinels() {
    let steps = decided(&at(Stage::Copying, "Finishing", "CuttingOver")).1;
    assert_eq!(steps, ["delete the old budget rfr-db", "enter the stage CuttingOver"]);
    let mut observed = at(Stage::CuttingOver, "Finishing", "CuttingOver");
    observed.other_services.insert("rfs-db".into(), true);
    assert_eq!(
        decided(&observed).1[..2],
        ["adopt Service rfs-db", "scale the old Sentinels to zero"]
    );
}
