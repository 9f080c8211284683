//! Tests of the live move: tables of what is in its way, and histories of kills, faults and deletions.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use operator_core::Key;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::model::Model;
use crate::frontend::FrontEnd;
use crate::model::etcd::source::Source;
use crate::model::etcd::{Etcd, Request};
use crate::model::{ImportPhase, Record};
use crate::tests::simulation::{RECOVER_KEY, Simulation, flags};

fn until(model: &mut Model, what: &str, is_reached: impl Fn(&Model) -> bool) {
    for _ in 0..200 {
        if is_reached(model) {
            return;
        }
        model.run(1, 2);
    }
    panic!("{what} is not reached: {:?}\n{:#?}", model.plan().outcome, model.record());
}

fn following(old: usize, size: u32) -> Model {
    let mut model = Model::importing(old, size);
    until(&mut model, "Following", |model| model.phase() == Some(ImportPhase::Following));
    model
}

/// The next plan's reason and message.
fn report(model: &mut Model) -> String {
    match model.plan().outcome {
        Ok(outcome) => format!("{}: {}", outcome.reason(), outcome.message()),
        Err(failure) => format!("{}: {}", failure.reason(), failure.message()),
    }
}

#[track_caller]
fn assert_reports(model: &mut Model, reason: &str, words: &str) {
    let report = report(model);
    assert!(
        report.starts_with(&format!("{reason}:")) && report.contains(words),
        "not {reason} with {words:?}: {report}"
    );
}

fn set(model: &mut Model, field: &str, value: Value) {
    let mut spec = json!(model.resource.spec);
    spec[field] = value;
    model.resource.spec = serde_json::from_value(spec).unwrap();
}

fn chart_pod(source: &mut Source, members: &str, mut container: Value) {
    container["env"] = json!([{ "name": "ETCD_ON_K8S", "value": "yes" }, { "name": "ETCD_INITIAL_CLUSTER", "value": members }]);
    let pod: Pod =
        serde_json::from_value(json!({ "spec": { "containers": [container] } })).unwrap();
    source.pods = Some(vec![pod]);
}

type Obstacle = (fn(&mut Model), &'static str, &'static str);

#[rustfmt::skip]
const OBSTACLES: &[Obstacle] = &[
    (|model| model.old().names.clear(), "SourceUnreachable", "select no pod"),
    (|model| model.hidden.extend(model.old_members()), "SourceUnreachable", "Pod old-0: no answer"),
    (|model| model.old().facts = |source| source.problem = Some("wrong password".into()), "SourceUnreachable", "wrong password"),
    (|model| model.old().status = |status| status.header.cluster_id = status.header.member_id.clone(), "SourceUnreachable", "cluster"),
    (|model| model.broken.extend(["old-0".into()]), "SourceUnhealthy", "member old-0"),
    (|model| model.old().status = |status| status.errors.push("alarm:NOSPACE".into()), "SourceUnhealthy", "NOSPACE"),
    (|model| model.raft.learners.extend(["old-0".into()]), "SourceUnsuitable", "learner old-0"),
    (|model| drop(model.raft.members.insert("old-0".into(), "http://localhost:2380".into())), "SourceUnsuitable", "no other pod"),
    (|model| drop(model.raft.members.insert("old-0".into(), "https://old-0.old:2380".into())), "SourceUnsuitable", "peerSecret"),
    (|model| set(model, "importFrom", json!({ "endpoints": ["https://old"], "cutover": true })), "SourceUnsuitable", "serves its clients TLS"),
    (|model| model.old().status = |status| status.version = "3.3.27".into(), "IncompatibleVersion", "no learners"),
    (|model| model.old().status = |status| status.version = "3.5.1".into(), "IncompatibleVersion", "Set spec.version"),
    (|model| model.old().status = |status| if status.header.member_id == "old-0" { status.version = "3.5.1".into() }, "IncompatibleVersion", "Finish its upgrade"),
    (|model| model.old().facts = |source| source.has_login = true, "LoginMismatch", "asks for a login"),
    (|model| model.old().facts = |source| {
        source.services.insert("all".into(), [("app".into(), "etcd".into())].into());
        source.pods.as_mut().unwrap()[0].labels_mut().insert("app".into(), "etcd".into());
    }, "SelectorOverlaps", "Service all"),
    (|model| model.old().facts = |source| source.manager = Some("old".into()), "SourceManaged", "spec.paused"),
    (|model| model.old().facts = |source| source.hook = Some("old-pre-upgrade".into()), "SourceManaged", "preUpgradeJob.enabled=false"),
    (|model| model.old().facts = |source| chart_pod(source, "a,b", json!({})), "SourceManaged", "add themselves back"),
    (|model| model.old().facts = |source| chart_pod(source, "a,b", json!({ "command": ["sh"], "args": ["/opt/bitnami/scripts/etcd/run.sh"] })), "SourceManaged", "add themselves back"),
    (|model| model.old().facts = |source| chart_pod(source, "a,b", json!({ "lifecycle": { "preStop": { "exec": { "command": ["/prestop.sh"] } } } })), "SourceManaged", "remove themselves"),
];

#[test]
fn with_something_in_the_way_the_source_gets_no_learner_and_no_cut_over_begins() {
    for (change, reason, words) in OBSTACLES {
        for mut model in [Model::importing(3, 3), following(3, 3)] {
            change(&mut model);
            model.set_cutover(true);
            model.tick(1);
            let (raft, claims) = (model.raft.clone(), model.claims.len());
            model.run(8, 30);
            assert_reports(&mut model, reason, words);
            assert_eq!(
                (&model.raft.members, &model.raft.learners),
                (&raft.members, &raft.learners),
                "{words}"
            );
            assert_eq!(model.claims.len(), claims, "{words}");
        }
    }
}

#[test]
fn a_release_of_one_pod_or_without_the_scripts_is_moved() {
    let harmless: [fn(&mut Source); 2] = [
        |source| chart_pod(source, "a", json!({})),
        |source| {
            chart_pod(
                source,
                "a,b",
                json!({ "command": ["env", "-u", "ETCD_ROOT_PASSWORD", "etcd"] }),
            )
        },
    ];
    for facts in harmless {
        let mut model = Model::importing(1, 1);
        model.old().facts = facts;
        model.set_cutover(true);
        model.settle();
    }
}

#[test]
fn an_endpoint_is_a_service_of_this_namespace_or_is_refused() {
    let accept = |from: Value| {
        let spec = Etcd::accept(
            &Key::new("ns", "db"),
            &json!({ "size": 1, "importFrom": from }),
            &Record::default(),
            &flags(),
        );
        spec.map(|spec| spec.config.import_from.unwrap())
    };
    for (endpoint, service, pod, port) in [
        ("old", "old", None, 2379),
        (" HTTP://Old.ns:4001/ ", "old", None, 4001),
        ("http://old.ns.svc.cluster.local.:80,", "old", None, 80),
        ("old-0.old:2379", "old", Some("old-0"), 2379),
        ("https://old-0.old.ns.svc:2379,https://old-1.old.ns.svc:2379", "old", Some("old-0"), 2379),
    ] {
        let address = accept(json!({ "endpoints": [endpoint] })).unwrap().addresses.remove(0);
        assert_eq!(
            (&*address.service, address.pod.as_deref(), address.port),
            (service, pod, port),
            "{endpoint}"
        );
    }
    for (endpoint, words) in [
        ("old.other.svc", "outside this namespace"),
        ("old-0.old.other.svc.cluster.local", "outside this namespace"),
        ("db.example.com", "outside this namespace"),
        ("http://192.0.2.1:2379", "no address"),
        ("http://[2001:db8::1]:2379", "no address"),
        ("3221225985", "no address"),
        ("0xc0.1", "no address"),
        ("http://root:hunter2@old:2379", "no address, login"),
        ("http://old:2379/v3", "or path"),
        ("old:0", "a port"),
        ("unix://old", "must start with"),
        ("http://a,https://b", "each must start with https"),
        (",", "from 1 to 9"),
    ] {
        let refusal = accept(json!({ "endpoints": [endpoint] })).err().unwrap();
        assert!(refusal.contains(words) && !refusal.contains("hunter2"), "{endpoint}: {refusal}");
    }
    let refusal =
        accept(json!({ "endpoints": ["old"], "tls": { "serverName": "192.0.2.1" } })).err();
    assert!(refusal.unwrap().contains("not an address"));
}

#[test]
fn one_learner_follows_for_any_length_of_time_and_the_clients_reach_the_source() {
    let mut model = following(3, 3);
    let learner = model.names();
    model.run(5, 3600);
    assert_eq!((model.reconcile(usize::MAX), model.names()), (0, learner));
    assert_reports(&mut model, "Following", "db-client");
    assert!(model.clients_reach_the_source() && model.raft.voters().count() == 3);
    let policy = json!(model.plan().shared.unwrap().policy.unwrap().spec);
    assert_eq!(
        policy["ingress"][1]["from"][1]["podSelector"]["matchLabels"],
        json!({ "app": "old" })
    );

    model.set_cutover(true);
    assert_reports(&mut model, "Executing", "PromoteLearner");
    model.settle();
    assert!(
        !model.clients_reach_the_source()
            && model.pods.values().all(|pod| pod.owner_references().len() == 1)
    );
    assert!(!json!(model.plan().shared.unwrap().policy).to_string().contains("old"));
}

#[test]
fn without_a_version_the_members_get_the_sources_and_keep_it() {
    let mut model = Model::importing(1, 3);
    model.resource.spec.version = None;
    model.set_cutover(true);
    model.settle();
    model.resource.status = None;
    model.settle();
    assert!(model.record().members.iter().all(|member| member.image.ends_with(":v3.4.16")));
}

/// Any change to etcd's users or roles would end the tokens that the source has given its clients.
#[test]
fn a_move_with_roots_password_alone_changes_no_user_or_role() {
    let mut model = Model::importing(1, 1);
    set(
        &mut model,
        "auth",
        json!({ "rootPasswordSecretRef": { "name": "secret", "key": "password" } }),
    );
    model.provide_passwords();
    model.old().facts = |source| source.has_login = true;
    model.store.is_on = true;
    model.store.passwords.insert("root".into(), "secret".into());
    model.store.accounts.users.insert("root".into(), ["root".into()].into());
    let accounts = model.store.accounts.clone();
    model.set_cutover(true);
    model.settle();
    assert_eq!(model.store.accounts, accounts);
}

#[test]
fn a_cluster_with_data_of_its_own_ignores_the_source() {
    let mut model = Model::formed(3);
    let members = model.names();
    set(&mut model, "importFrom", json!({ "endpoints": ["old"], "cutover": true }));
    for loses_status in [false, true] {
        model.resource.status.take_if(|_| loses_status);
        model.settle();
        assert_eq!((model.phase(), model.names().len()), (None, members.len()));
    }
}

#[test]
fn a_move_whose_source_leaves_the_spec_goes_no_further() {
    for loses_status in [false, true] {
        let mut model = following(3, 3);
        model.resource.spec.import_from = None;
        model.resource.status.take_if(|_| loses_status);
        model.run(10, 600);
        assert_reports(&mut model, "InvalidSpec", "cannot be removed during the move");
        assert_eq!((model.raft.voters().count(), model.claims.len()), (3, 1));
    }
}

#[test]
fn a_move_that_waits_for_a_pod_to_be_ready_is_not_up_to_date() {
    let mut model = following(1, 1);
    model.old().facts = |source| source.comparison = None;
    model.set_cutover(true);
    model.run(10, 2);
    model.pods.values_mut().for_each(|pod| Arc::make_mut(pod).status = None);
    assert_reports(&mut model, "Updating", "The move waits");
}

#[test]
fn the_source_stays_while_its_data_differs() {
    let mut model = following(3, 3);
    model.old().facts = |source| source.comparison = Some(Err("it differs".into()));
    model.set_cutover(true);
    model.run(60, 10);
    assert_reports(&mut model, "Comparing", "it differs");
    assert!(model.old_members().len() == 3 && model.clients_reach_the_source());
}

#[test]
fn the_copy_is_kept_when_the_source_comes_back_with_less() {
    let mut model = following(1, 3);
    model.write_and_mark(100);
    // The source is restored from an earlier snapshot, which also drops the learner.
    model.raft = model.raft.without(&model.names()[0]);
    model.logs.insert("old-0".into(), 50);
    model.run(10, 600);
    assert_reports(&mut model, "DataBehind", "accept-data-loss");
    delete(&mut model);
    assert_eq!(model.claims.len(), 1);
}

#[test]
fn a_recovery_is_offered_only_while_the_source_has_no_pod() {
    let mut model = following(3, 3);
    model.set_cutover(true);
    until(&mut model, "a voter", |model| model.record().members.len() == 2);
    model.broken.extend(model.old_members());
    model.tick(1);
    model.run(5, 600);
    assert_reports(&mut model, "SourceUnreachable", "bring them back");
    assert_eq!(model.record().recovery_token, None);

    let pods = std::mem::take(&mut model.old().names);
    model.run(3, 600);
    let order = format!("{}/{}", model.names()[0], model.record().recovery_token.unwrap());
    model.resource.annotations_mut().insert(RECOVER_KEY.into(), order);
    let mut returned = model.clone();
    returned.old().names = pods;
    returned.run(3, 600);
    assert_eq!(returned.record().epoch, None);
    model.settle();
    assert_eq!((model.phase(), model.record().epoch), (Some(ImportPhase::Done), Some(1)));
}

/// Deletes the resource, and runs the operator until it lets go of it.
fn delete(model: &mut Model) {
    model.resource.metadata.deletion_timestamp = Some(Time(model.now));
    for _ in 0..50 {
        let plan = model.plan();
        let is_done = plan.finalizer == Some(false);
        model.apply(plan, usize::MAX);
        model.tick(1);
        if is_done {
            return;
        }
    }
    panic!("the deletion does not end: {}", report(model));
}

/// Checks that a deletion leaves the source's members a working cluster of their own, if any is left.
fn assert_can_be_given_up(mut model: Model) {
    let (old, revision) = (model.old_members(), model.revision());
    if !old.is_empty() && model.record().is_importing() {
        delete(&mut model);
        assert_eq!(model.raft.members.keys().cloned().collect::<Vec<_>>(), old);
        assert!(model.claims.is_empty() && model.pods.is_empty() && model.revision() == revision);
    }
}

#[test]
fn a_deletion_waits_for_a_source_that_has_pods() {
    let mut model = following(1, 3);
    model.hidden.insert("old-0".into());
    model.resource.metadata.deletion_timestamp = Some(Time(model.now));
    assert_reports(&mut model, "LeavingSource", "no quorum");
    model.old().names.clear();
    delete(&mut model);
    assert_eq!((model.pods.len(), model.claims.len()), (0, 1));
}

#[test]
fn the_deletion_of_the_namespace_is_not_held_up() {
    for has_spec in [true, false] {
        let mut model = following(3, 3);
        model.set_cutover(true);
        until(&mut model, "a voter", |model| model.record().members.len() == 2);
        if !has_spec {
            (model.resource.spec.import_from, model.resource.status) = (None, None);
            model.run(2, 1);
        }
        model.old().names.clear();
        model.names().iter().for_each(|name| model.delete_pod(name));
        delete(&mut model);
    }
}

#[test]
fn no_learner_stays_that_could_raise_the_alarm_for_the_whole_source() {
    let larger = json!({ "persistentVolumeClaimSpec": { "resources": { "requests": { "storage": "8Gi" } } } });
    for (is_following, grows_volume) in [(false, false), (true, false), (true, true)] {
        let mut model = if is_following { following(3, 3) } else { Model::importing(3, 3) };
        let first = model.names();
        model.old().status = |status| status.db_size = 250 << 20;
        model.set_cutover(true);
        if grows_volume {
            // The learner still runs with the quota of the smaller volume.
            set(&mut model, "pod", larger.clone());
        } else {
            model.run(12, 2);
            assert_reports(&mut model, "NotEnoughSpace", "256 MiB");
            assert!(model.raft.learners.is_empty() && model.pods.is_empty());
            set(&mut model, "pod", larger.clone());
        }
        model.settle();
        assert!(first.iter().all(|name| !model.names().contains(name)));
    }
}

/// At each write, one copy of the simulation loses the operator, one the status too, and in one the resource is deleted.
#[test]
fn a_move_survives_every_crash_and_can_be_given_up_at_every_write() {
    for (old, size) in [(1, 1), (3, 3)] {
        let mut model = Model::importing(old, size);
        model.set_cutover(true);
        let mut crashes = 0;
        while model.phase() != Some(ImportPhase::Done) {
            for writes in 1..=model.clone().reconcile(0) {
                let mut crashed = model.clone();
                crashed.reconcile(writes);
                let mut forgetful = crashed.clone();
                forgetful.resource.status = None;
                assert_can_be_given_up(crashed.clone());
                for mut copy in [crashed, forgetful] {
                    copy.settle();
                    assert_eq!((copy.phase(), copy.revision()), (Some(ImportPhase::Done), 50));
                }
                crashes += 1;
            }
            model.run(1, 2);
        }
        assert!(crashes > 10, "only {crashes} writes were made");
    }
}

/// Set the variable `DECKHAND_HISTORIES` to run more seeds.
#[test]
fn random_faults_never_harm_the_source_and_every_move_ends() {
    let histories = std::env::var("DECKHAND_HISTORIES").map_or(100, |count| count.parse().unwrap());
    for seed in 0..histories {
        let outcome = std::panic::catch_unwind(|| history(StdRng::seed_from_u64(seed)));
        assert!(outcome.is_ok(), "seed {seed} fails");
    }
}

fn history(mut random: StdRng) {
    let mut model = Model::importing(random.random_range(1..=5), random.random_range(1..=5));
    for _ in 0..random.random_range(10..120) {
        disturb(&mut model, &mut random);
        model.tick(if random.random_bool(0.05) { 600 } else { 2 });
        let writes = if random.random_bool(0.2) { random.random_range(0..3) } else { usize::MAX };
        model.reconcile(writes);
        assert!(!model.record().is_held(), "a false alarm");
    }
    model.hidden.clear();
    model.broken.clear();
    model.run(3, 2);
    assert_can_be_given_up(model.clone());
    let revision = model.revision();
    model.set_cutover(true);
    model.settle();
    assert_eq!((model.phase(), model.revision()), (Some(ImportPhase::Done), revision));
}

fn disturb(model: &mut Model, random: &mut StdRng) {
    let members: Vec<_> = model.raft.members.keys().cloned().collect();
    let victim = members[random.random_range(0..members.len())].clone();
    let is_old = victim.starts_with("old-");
    // No fault may destroy the quorum for good, because only a person can recover from that.
    let mut intact = model.up.clone();
    intact.remove(&victim);
    let expendable = !is_old && model.raft.has_quorum(&intact);
    match random.random_range(0..60) {
        0..5 => model.set_cutover(random.random_bool(0.8)),
        5 => model.resource.spec.size = random.random_range(1..=5),
        6 => model.resource.spec.pod.as_mut().unwrap().anti_affinity ^= true,
        7..9 => model.delete_pod(&victim),
        9 if expendable => model.lose_volume(&victim),
        // The chart's hook removes one of the new members.
        10 if expendable && !model.old_members().is_empty() => {
            model.raft.receive(&Request::Remove { id: victim }, &model.up);
        }
        11..13 if is_old => drop(model.broken.insert(victim)),
        13 => drop(model.hidden.insert(victim)),
        14..20 => (model.hidden, model.broken) = Default::default(),
        20..22 => model.resource.status = None,
        22..25 => {
            model.raft.leader = Some(victim);
            model.raft.elect(&model.up);
        }
        25..35 => model.replicate(random.random_range(1..100)),
        _ => {}
    }
}
