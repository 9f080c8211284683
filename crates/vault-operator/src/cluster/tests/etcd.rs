//! Tests of storage in etcd.

use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use operator_core::pki::{Authority, KeyType, PrivateKey, Validity};
use serde_json::json;

use super::check;
use crate::cluster::observed::{Access, State};
use crate::cluster::plan::{Step, etcd};
use crate::model::etcd::{CLIENT_FILES, Identity};
use crate::model::keys::Progress::{Calling, Pending, Stored};
use crate::model::storage::Backend;
use crate::names::{MEMBER, PREFIX, STORAGE};
use crate::tests::fixtures::{Cluster, authority, from, resource, start};

const DAY: Duration = Duration::from_hours(24);

/// A managed etcd that is ready.
fn managed() -> Cluster {
    let mut cluster = Cluster::new();
    cluster.seen.backend = Backend::Managed(from(json!({})));
    cluster.record(STORAGE, Some("etcd"));
    let bundle = authority(start(), DAY * 100).certificate().to_pem();
    cluster.seen.etcd.identity = Some(Ok(Identity { bundle, files: CLIENT_FILES }));
    members(&mut cluster, 3);
    cluster.sync();
    cluster.spawn(0, State::Uninitialized);
    cluster
}

fn members(cluster: &mut Cluster, ready: usize) {
    let status = json!({ "members": { "ready": vec!["m"; ready] } });
    cluster.seen.etcd.cluster =
        Some(Arc::new(from(json!({ "metadata": {}, "spec": {}, "status": status }))));
}

#[test]
fn unset_storage_means_the_storage_that_there_is() {
    let kind = |given, in_use, inherited| {
        let spec = crate::frontend::spec(&resource(given));
        spec.storage.unwrap_or(Backend::unset(&spec.names, in_use, inherited)).kind()
    };
    assert_eq!(kind(json!({}), None, false), "raft");
    assert_eq!(kind(json!({}), Some("etcd"), false), "etcd");
    assert_eq!(kind(json!({}), None, true), "external-etcd");
    assert_eq!(kind(json!({ "storage": { "etcd": {} } }), None, false), "etcd");
}

#[test]
fn no_pod_starts_before_every_member_is_ready() {
    let mut cluster = managed();
    (cluster.seen.stateful_set, cluster.seen.nodes) = (None, Vec::new());
    assert_eq!(cluster.replicas(), 1);
    members(&mut cluster, 2);
    assert_eq!((cluster.replicas(), cluster.next().as_str()), (0, "AwaitingEtcd"));
}

#[test]
fn the_next_ca_is_approved_only_once_every_pod_trusts_it() {
    let approved =
        |cluster: &Cluster| match etcd::steps(&cluster.spec(), &cluster.seen).unwrap().pop() {
            Some(Step::Etcd(_, wanted)) => wanted.spec.0["TLS"]["generated"]["approvedCA"].clone(),
            step => panic!("{step:?}"),
        };
    let mut cluster = managed();
    let key = PrivateKey::generate(KeyType::EcdsaP256).unwrap();
    let next = Authority::create("next", key, Validity::starting(start() + DAY, DAY)).unwrap();
    let identity = cluster.seen.etcd.identity.as_mut().unwrap().as_mut().unwrap();
    identity.bundle.insert_str(0, &next.certificate().to_pem());
    assert_eq!(approved(&cluster), "none");
    cluster.sync();
    cluster.spawn(0, State::Uninitialized);
    assert_eq!(approved(&cluster), "next");
}

#[test]
fn the_secrets_of_an_earlier_release_are_handed_over_and_no_pod_changes() {
    let mut cluster = managed();
    let revision = cluster.workload().revision();
    cluster.seen.etcd.own_secrets = vec!["v-etcd-ca".into()];
    assert!(cluster.plan().steps.contains(&Step::HandOver("v-etcd-ca".into())));
    assert_eq!(cluster.workload().revision(), revision);
}

#[test]
fn a_lost_init_moves_to_a_new_prefix_unless_the_etcd_is_not_ours() {
    let prefix = |cluster: &Cluster| cluster.workload().etcd.unwrap().prefix;
    let mut cluster = managed();
    assert!(prefix(&cluster) == "/vault/" && cluster.next().starts_with("record an attempt"));
    cluster.keys(Calling, 1);
    cluster.set(0, State::Sealed);
    check(
        &cluster,
        &[
            ("managed", |_| {}, "start init over"),
            (
                "external",
                |cluster| {
                    cluster.seen.backend = external("/vault/");
                    cluster.sync();
                    cluster.spawn(0, State::Sealed)
                },
                "InitOutcomeUnknown",
            ),
            (
                "keys lost",
                |cluster| {
                    cluster.seen.keys = None;
                    cluster.set(0, State::Uninitialized);
                    cluster.record(MEMBER, Some("all"))
                },
                "KeysMissing",
            ),
            (
                "moved",
                |cluster| {
                    cluster.seen.backend = external("/b/");
                    cluster.record(PREFIX, Some("/a/"))
                },
                "StorageChangeRefused",
            ),
        ],
    );
    cluster.keys(Pending, 2);
    assert_eq!(prefix(&cluster), "/vault-2-ab/");
    cluster.seen.keys = None;
    cluster.record(PREFIX, Some("/vault-2-ab/"));
    assert_eq!(prefix(&cluster), "/vault-2-ab/");
}

fn external(path: &str) -> Backend {
    Backend::External(from(json!({ "endpoints": ["http://etcd:2379"], "path": path })))
}

#[test]
fn pods_are_scaled_away_once_the_rest_can_serve() {
    let mut cluster = managed();
    cluster.keys(Stored, 1).shares = vec!["share".into()];
    cluster.sync();
    [State::Standby, State::Active, State::Standby]
        .into_iter()
        .zip(0..)
        .for_each(|(state, ordinal)| cluster.spawn(ordinal, state));
    (cluster.vault.spec.nodes, cluster.seen.access) = (Some(1), Access::Granted("token".into()));
    assert_eq!(
        (cluster.replicas(), cluster.next().as_str()),
        (2, "have pod v-1 hand over to a standby")
    );
    cluster.set(0, State::Sealed);
    assert_eq!(cluster.replicas(), 3);
}

/// Two unsealed pods that were made an hour ago, on an EtcdCluster with these conditions.
fn serving(conditions: &[(&str, &str, &str)]) -> Cluster {
    let mut cluster = managed();
    cluster.vault.spec.nodes = Some(2);
    cluster.keys(Stored, 1).shares = vec!["share".into()];
    cluster.sync();
    for (ordinal, state) in [(0, State::Active), (1, State::Standby)] {
        cluster.spawn(ordinal, state);
        let made = &mut Arc::make_mut(&mut cluster.node(ordinal).pod).metadata.creation_timestamp;
        *made = from(json!(start() - SignedDuration::from_hours(1)));
    }
    let conditions: Vec<_> = conditions.iter().map(|given| condition(*given, 10)).collect();
    let etcd = json!({ "metadata": {}, "spec": {}, "status": { "conditions": conditions } });
    cluster.seen.etcd.cluster = Some(Arc::new(from(etcd)));
    cluster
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
        let cluster = serving(&conditions);
        let mut status = from(json!({}));
        let verdict = operator_core::Verdict {
            state: operator_core::State::Done,
            reason: "Running",
            message: String::new(),
            failures: 0,
        };
        crate::cluster::status::update(
            &mut status,
            &cluster.spec(),
            Some(&cluster.seen),
            &Default::default(),
            &verdict,
            start(),
        );
        let reason = &operator_core::conditions::find(&status.conditions, "Ready").unwrap().reason;
        assert_eq!((reason.as_str(), cluster.next() == "DataBehind"), (ready, is_held));
    }
}

#[test]
fn standbys_that_elect_nobody_on_a_healthy_etcd_are_replaced_once() {
    fn leaderless_for(cluster: &mut Cluster, minutes: i64) {
        let ready = condition(("Ready", "False", "NoActivePod"), minutes);
        cluster.vault.status = from(json!({ "conditions": [ready] }));
    }
    let mut cluster = serving(&[("Ready", "True", "Serving")]);
    cluster.set(0, State::Standby);
    leaderless_for(&mut cluster, 5);
    check(
        &cluster,
        &[
            ("stuck", |_| {}, "replace pod v-0"),
            (
                "one has been replaced",
                |cluster| cluster.spawn(0, State::Standby),
                "replace pod v-1",
            ),
            (
                "both have",
                |cluster| (0..2).for_each(|ordinal| cluster.spawn(ordinal, State::Standby)),
                "Starting",
            ),
            ("an election", |cluster| leaderless_for(cluster, 1), "Starting"),
            ("a person must unseal", |cluster| cluster.vault.spec.unseal = None, "Starting"),
            (
                "etcd is down",
                |cluster| {
                    cluster.seen.etcd.cluster =
                        serving(&[("Ready", "False", "Down")]).seen.etcd.cluster
                },
                "Starting",
            ),
        ],
    );
}
