use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use operator_core::{pki, text};
use serde_json::json;

use super::check;
use crate::etcd::{Identity, Side};
use crate::keys::Progress::{Calling, Pending, Stored};
use crate::names::{MEMBER, Names, PREFIX, STORAGE};
use crate::observe::{Access, State};
use crate::plan::world::{World, authority, from, issue, resource, start};
use crate::plan::{CaStep, Step, etcd};
use crate::spec::Certificates;
use crate::storage::Backend;
use crate::tls::{Authorities, Ca};

const DAY: Duration = Duration::from_hours(24);

/// A managed etcd that is ready, and whose next CA is due to sign on day 60.
fn managed() -> World {
    let mut world = World::new();
    world.vault.spec.tls = from(json!({ "generated": { "renewBefore": "10d" } }));
    world.seen.backend = Backend::Managed(from(json!({})));
    world.record(STORAGE, Some("etcd"));
    let (ca, next) = (authority(start(), DAY * 100), authority(start(), DAY * 3650));
    let authorities = Authorities {
        signer: ca.certificate().clone(),
        next: Some(next.certificate().clone()),
        previous: None,
    };
    let bundle = pki::bundle_pem(&authorities.bundle());
    world.seen.etcd.identities = Side::ALL.map(|side| {
        let dns_names = side.dns_names(&Names::of(&world.vault), "cluster.local");
        let wanted = Certificates::of(&world.vault, "").unwrap();
        let wanted = Certificates { dns_names, ip_addresses: Vec::new(), ..wanted };
        let certificate = issue(&ca, &wanted, start()).certificate;
        Some(Ok(Identity { certificate, bundle: bundle.clone(), files: side.files() }))
    });
    world.seen.etcd.authorities = Some(Ok(authorities));
    members(&mut world, 3, &[&bundle, &bundle, &bundle]);
    world.sync();
    world.spawn(0, State::Blank);
    world
}

fn members(world: &mut World, ready: usize, bundles: &[&str]) {
    let records: Vec<_> =
        bundles.iter().map(|it| json!({ "trust": text::checksum(&[it, it]) })).collect();
    let status = json!({ "members": { "ready": vec!["m"; ready] }, "memberRecords": records });
    world.seen.etcd.cluster =
        Some(Arc::new(from(json!({ "metadata": {}, "spec": {}, "status": status }))));
}

#[test]
fn unset_storage_means_the_storage_that_there_is() {
    let kind = |spec, in_use, inherited| Backend::of(&resource(spec), in_use, inherited).kind();
    assert_eq!(kind(json!({}), None, false), "raft");
    assert_eq!(kind(json!({}), Some("etcd"), false), "etcd");
    assert_eq!(kind(json!({}), None, true), "external-etcd");
    assert_eq!(kind(json!({ "storage": { "etcd": {} } }), None, false), "etcd");
}

#[test]
fn no_pod_starts_before_every_member_is_ready() {
    let mut world = managed();
    (world.seen.workload, world.seen.nodes) = (None, Vec::new());
    assert_eq!(world.replicas(), 1);
    members(&mut world, 2, &[]);
    assert_eq!((world.replicas(), world.next().as_str()), (0, "AwaitingEtcd"));
}

#[test]
fn the_next_ca_signs_only_once_every_member_and_pod_trusts_it() {
    let promotes = |world: &World, day| {
        let steps = etcd::steps(&world.vault, &world.seen, start() + DAY * day).unwrap();
        steps.contains(&Step::Ca(Ca::Etcd, CaStep::Promote))
    };
    let world = managed();
    assert!(promotes(&world, 60) && !promotes(&world, 40));
    let bundle = world.seen.etcd.identity(Side::Peer).unwrap().bundle.clone();
    for (ready, last) in [(3, "old"), (2, &bundle)] {
        let mut world = world.clone();
        members(&mut world, ready, &[&bundle, &bundle, last]);
        assert!(!promotes(&world, 60) && promotes(&world, 101));
    }
    let mut world = world.clone();
    Arc::make_mut(&mut world.node(0).pod).metadata.annotations = None;
    assert!(!promotes(&world, 60));
}

#[test]
fn a_lost_init_moves_to_a_new_prefix_unless_the_etcd_is_not_ours() {
    let prefix = |world: &World| world.plan().children.unwrap().etcd.unwrap().prefix;
    let mut world = managed();
    assert!(prefix(&world) == "/vault/" && world.next().starts_with("record an attempt"));
    world.keys(Calling, 1);
    world.set(0, State::Sealed);
    check(
        &world,
        &[
            ("managed", |_| {}, "start init over"),
            (
                "external",
                |w| {
                    w.seen.backend = external("/vault/");
                    w.sync();
                    w.spawn(0, State::Sealed)
                },
                "InitOutcomeUnknown",
            ),
            (
                "keys lost",
                |w| {
                    w.seen.keys = None;
                    w.set(0, State::Blank);
                    w.record(MEMBER, Some("all"))
                },
                "KeysMissing",
            ),
            (
                "moved",
                |w| {
                    w.seen.backend = external("/b/");
                    w.record(PREFIX, Some("/a/"))
                },
                "StorageChangeRefused",
            ),
        ],
    );
    world.keys(Pending, 2);
    assert_eq!(prefix(&world), "/vault-2-ab/");
    world.seen.keys = None;
    world.record(PREFIX, Some("/vault-2-ab/"));
    assert_eq!(prefix(&world), "/vault-2-ab/");
}

fn external(path: &str) -> Backend {
    Backend::External(from(json!({ "endpoints": ["http://etcd:2379"], "path": path })))
}

#[test]
fn pods_are_scaled_away_once_the_rest_can_serve() {
    let mut world = managed();
    world.keys(Stored, 1).shares = vec!["share".into()];
    world.sync();
    [State::Standby, State::Active, State::Standby]
        .into_iter()
        .zip(0..)
        .for_each(|(state, n)| world.spawn(n, state));
    (world.vault.spec.nodes, world.seen.access) = (Some(1), Access::Granted("token".into()));
    assert_eq!(
        (world.replicas(), world.next().as_str()),
        (2, "have pod v-1 hand over to a standby")
    );
    world.set(0, State::Sealed);
    assert_eq!(world.replicas(), 3);
}

/// Two unsealed pods that were made an hour ago, on an EtcdCluster with these conditions.
fn serving(conditions: &[(&str, &str, &str)]) -> World {
    let mut world = managed();
    world.vault.spec.nodes = Some(2);
    world.keys(Stored, 1).shares = vec!["share".into()];
    world.sync();
    for (ordinal, state) in [(0, State::Active), (1, State::Standby)] {
        world.spawn(ordinal, state);
        let made = &mut Arc::make_mut(&mut world.node(ordinal).pod).metadata.creation_timestamp;
        *made = from(json!(start() - SignedDuration::from_hours(1)));
    }
    let conditions: Vec<_> = conditions.iter().map(|it| condition(*it, 10)).collect();
    let cluster = json!({ "metadata": {}, "spec": {}, "status": { "conditions": conditions } });
    world.seen.etcd.cluster = Some(Arc::new(from(cluster)));
    world
}

fn condition((type_, status, reason): (&str, &str, &str), minutes: i64) -> serde_json::Value {
    let since = start() - SignedDuration::from_mins(minutes);
    json!({ "type": type_, "status": status, "reason": reason, "message": "etcd's words", "lastTransitionTime": since })
}

#[test]
fn vault_is_not_ready_on_an_etcd_that_has_lost_data_or_takes_no_write() {
    for (conditions, ready, is_held) in [
        (vec![("Ready", "True", "Serving")], "Serving", false),
        (vec![("DataBehind", "True", "DataBehind")], "DataBehind", true),
        (
            vec![("Ready", "False", "DiskFull"), ("ServerRefusing", "True", "DiskFull")],
            "DiskFull",
            false,
        ),
        (
            vec![("Ready", "True", "Serving"), ("ServerRefusing", "True", "DiskFull")],
            "Serving",
            false,
        ),
    ] {
        let world = serving(&conditions);
        let mut status = from(json!({}));
        let verdict = operator_core::Verdict {
            state: operator_core::State::Done,
            reason: "Running",
            message: String::new(),
            failures: 0,
        };
        crate::status::update(&mut status, &world.vault, Some(&world.seen), &verdict, start());
        let reason = &operator_core::conditions::find(&status.conditions, "Ready").unwrap().reason;
        assert_eq!((reason.as_str(), world.next() == "DataBehind"), (ready, is_held));
    }
}

#[test]
fn standbys_that_elect_nobody_on_a_healthy_etcd_are_replaced_once() {
    fn leaderless_for(world: &mut World, minutes: i64) {
        let ready = condition(("Ready", "False", "NoActivePod"), minutes);
        world.vault.status = from(json!({ "conditions": [ready] }));
    }
    let mut world = serving(&[("Ready", "True", "Serving")]);
    world.set(0, State::Standby);
    leaderless_for(&mut world, 5);
    check(
        &world,
        &[
            ("stuck", |_| {}, "replace pod v-0"),
            ("one has been replaced", |w| w.spawn(0, State::Standby), "replace pod v-1"),
            ("both have", |w| (0..2).for_each(|it| w.spawn(it, State::Standby)), "Starting"),
            ("an election", |w| leaderless_for(w, 1), "Starting"),
            ("a person must unseal", |w| w.vault.spec.unseal = None, "Starting"),
            (
                "etcd is down",
                |w| w.seen.etcd.cluster = serving(&[("Ready", "False", "Down")]).seen.etcd.cluster,
                "Starting",
            ),
        ],
    );
}
