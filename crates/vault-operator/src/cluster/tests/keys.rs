//! Tests of the key Secret: another Vault's keys, stale keys and auto-unseal.

use std::sync::Arc;

use kube::ResourceExt;
use operator_core::conditions::find;
use operator_core::{State as Standing, Verdict};
use serde_json::json;

use super::check;
use crate::api::{Mode, Status};
use crate::cluster::observed::{Access, State};
use crate::cluster::plan::Step;
use crate::cluster::plan::UnsealWith::{Current, CurrentOrPromoteStaged};
use crate::model::keys::Keys;
use crate::model::keys::Progress::{Calling, Pending, Stored, Unknown};
use crate::model::shares::KeyCheck;
use crate::model::storage::Backend;
use crate::model::tls::authorities;
use crate::names::{MEMBER, SEAL};
use crate::tests::fixtures::{Cluster, from, start, unreachable};

const OTHER: &str = "VaultService safe";

fn message(cluster: &Cluster) -> String {
    cluster.plan().outcome.unwrap_err().message().to_owned()
}

/// The status and the reason of a condition, after a report on top of `status`.
fn condition(cluster: &Cluster, status: &mut Status, type_: &str) -> Option<String> {
    let verdict = Verdict { state: Standing::Done, reason: "", message: "".into(), failures: 0 };
    crate::cluster::status::update(
        status,
        &cluster.spec(),
        Some(&cluster.seen),
        &Default::default(),
        &verdict,
        start(),
    );
    find(&status.conditions, type_).map(|found| format!("{} {}", found.status, found.reason))
}

fn borrow_keys(cluster: &mut Cluster) {
    let keys = cluster.seen.keys.take().unwrap_or_default();
    cluster.seen.keys = Some(keys.of_another(OTHER.into()));
}

#[test]
fn a_copied_manifest_is_told_whose_keys_it_names_and_never_writes_them() {
    for (progress, shares) in [(Stored, 1), (Pending, 0), (Calling, 0)] {
        for state in [State::Uninitialized, unreachable()] {
            let mut cluster = Cluster::uninitialized();
            cluster.keys(progress, 1).shares = vec!["share".into(); shares];
            borrow_keys(&mut cluster);
            cluster.set(0, state);
            let (plan, told) = (cluster.plan(), message(&cluster));
            assert!(told.contains("belongs to VaultService safe") && !told.contains("elete"));
            assert_eq!((plan.steps, plan.change, cluster.replicas()), (vec![], None, 1));
            let initialized = condition(&cluster, &mut Status::default(), "Initialized");
            assert_eq!(initialized.unwrap(), "False NotInitialized");
        }
    }
}

#[test]
fn a_vault_that_was_given_anothers_volumes_opens_with_its_keys() {
    let mut cluster = Cluster::uninitialized();
    cluster.keys(Stored, 1).shares = vec!["share".into()];
    borrow_keys(&mut cluster);
    cluster.set(0, State::Sealed);
    assert_eq!((cluster.replicas(), &cluster.plan().steps[0]), (3, &Step::Unseal(0, Current)));

    let mut cluster = Cluster::running(0);
    cluster.vault.spec.unseal = from(json!({ "rootToken": "Revoke" }));
    let keys = cluster.seen.keys.as_mut().unwrap();
    (keys.root_token, keys.login) = (Some("root".into()), Some(("a".into(), "b".into())));
    assert!(cluster.plan().steps.contains(&Step::RevokeRoot));
    borrow_keys(&mut cluster);
    assert!(cluster.plan().steps.is_empty() && cluster.next() == "Running");
    let ignored = condition(&cluster, &mut Status::default(), "UnsupportedFields");
    assert_eq!(ignored.unwrap(), "True Ignored");
}

#[test]
fn advice_to_delete_comes_last_says_what_is_lost_and_spares_every_secret() {
    type Change = fn(&mut Cluster);
    let with_keys: Change = |cluster| cluster.keys(Stored, 1).shares = vec!["share".into()];
    let one_node = |mut cluster: Cluster| {
        cluster.vault.spec.nodes = Some(1);
        cluster
    };
    let cases: [(&str, Change); 5] = [
        ("DataMissing", with_keys),
        ("DataMissing", |cluster| {
            cluster.vault.spec.unseal = None;
            cluster.stamp(0, MEMBER, "v-0");
        }),
        ("InitOutcomeUnknown", |cluster| _ = cluster.keys(Unknown, 1)),
        ("OtherVolumesPresent", |cluster| cluster.spawn(1, State::Uninitialized)),
        ("SplitCluster", |cluster| {
            *cluster = Cluster::running(0);
            cluster.node(2).cluster_id = Some("stray".into());
        }),
    ];
    for (reason, change) in cases {
        let mut cluster = one_node(Cluster::uninitialized());
        change(&mut cluster);
        let told = message(&cluster);
        let (before, after) = told.split_once(" delete ").unwrap();
        let doomed = after.split(". ").next().unwrap().split("and apply").next().unwrap();
        assert!(cluster.next() == reason && before.matches(". ").count() >= 2, "{told}");
        assert!(doomed.contains("loses") && !doomed.contains("Secret"), "{told}");
    }

    let mut cluster = Cluster::uninitialized();
    cluster.seen.backend = Backend::External(from(json!({ "endpoints": ["https://etcd"] })));
    let told =
        crate::cluster::plan::advice::initialised_by_another(&cluster.spec(), &cluster.seen, false);
    assert!(told.message().starts_with("If another Vault") && !told.message().contains("elete"));

    cluster = Cluster::uninitialized();
    cluster.keys(Stored, 1).progress = None;
    assert!(!message(&cluster).contains("elete"));
    cluster.seen.tls.authorities = Some(authorities(&from(json!({ "metadata": {} })), false));
    assert!(message(&cluster).contains("spec.TLS.static") && !message(&cluster).contains("elete"));
}

#[test]
fn stale_shares_restart_nothing_that_serves() {
    let mut cluster = Cluster::running(0);
    cluster.seen.key_check = Some(KeyCheck::Stale);
    check(
        &cluster,
        &[
            ("at rest", |_| {}, "KeysStale"),
            ("too few", |cluster| cluster.seen.key_check = Some(KeyCheck::TooFew(3)), "TooFewKeys"),
            ("a roll", |cluster| cluster.upgrade("2.0.4"), "KeysStale"),
            ("scaling down", |cluster| cluster.vault.spec.nodes = Some(1), "KeysStale"),
            (
                "a rekey at rest",
                |cluster| cluster.seen.key_check = Some(KeyCheck::RekeyUnderWay),
                "Running",
            ),
        ],
    );
    cluster.upgrade("2.0.4");
    check(
        &cluster,
        &[
            ("mended", |cluster| cluster.seen.key_check = Some(KeyCheck::Opens), "replace pod v-2"),
            (
                "a rekey",
                |cluster| cluster.seen.key_check = Some(KeyCheck::RekeyUnderWay),
                "AwaitingRekey",
            ),
            ("a pod that is down anyway", |cluster| cluster.crash(1), "replace pod v-1"),
        ],
    );
}

#[test]
fn stale_shares_go_to_a_member_that_may_have_missed_the_rekey_and_to_no_new_pod() {
    let mut cluster = Cluster::running(0);
    cluster.vault.spec.nodes = Some(4);
    cluster.set(1, State::Sealed);
    cluster.spawn(3, State::Sealed);
    let unsealed = |cluster: &Cluster| {
        [1, 3].map(|pod| cluster.plan().steps.contains(&Step::Unseal(pod, Current)))
    };
    assert_eq!(unsealed(&cluster), [true, true]);
    cluster.seen.key_check = Some(KeyCheck::Stale);
    assert_eq!(unsealed(&cluster), [true, false]);
}

#[test]
fn the_condition_follows_the_last_test_and_goes_when_no_shares_are_needed() {
    let (mut cluster, mut status) = (Cluster::running(0), Status::default());
    for (fit, expected) in [
        (Some(KeyCheck::Opens), "True Tested"),
        (Some(KeyCheck::Stale), "False KeysStale"),
        (None, "False KeysStale"),
        (Some(KeyCheck::RekeyUnderWay), "Unknown RekeyUnderWay"),
    ] {
        cluster.seen.key_check = fit;
        assert_eq!(condition(&cluster, &mut status, "KeysValid").unwrap(), expected);
    }
    cluster.vault.spec.unseal.as_mut().unwrap().mode = Some(Mode::Manual);
    assert_eq!(condition(&cluster, &mut status, "KeysValid"), None);
}

/// Three voters with a transit seal, whose key Secret holds only the login.
fn with_seal() -> Cluster {
    let mut cluster = Cluster::running(0);
    cluster.vault.spec.unseal = from(json!({ "seal": { "type": "transit" } }));
    (0..3).for_each(|ordinal| cluster.stamp(ordinal, SEAL, "transit"));
    cluster.keys(Stored, 1).login = Some(("a".into(), "b".into()));
    cluster.sync();
    for ordinal in 0..3 {
        let state = cluster.node(ordinal).state.clone();
        cluster.spawn(ordinal, state);
        cluster.node(ordinal).unseals_itself = true;
    }
    cluster
}

#[test]
fn a_seal_needs_no_recovery_keys() {
    let mut cluster = with_seal();
    check(
        &cluster,
        &[
            ("at rest", |_| {}, "Running"),
            ("a roll", |cluster| cluster.upgrade("2.0.4"), "replace pod v-2"),
            ("scaling down", |cluster| cluster.vault.spec.nodes = Some(2), "remove pod v-2"),
            ("no pod yet", |cluster| cluster.seen.nodes.clear(), "Starting"),
            (
                "the user's own Secret",
                |cluster| cluster.seen.keys.as_mut().unwrap().progress = None,
                "Running",
            ),
        ],
    );
    (cluster.seen.keys, cluster.seen.access) = (None::<Keys>, Access::Missing);
    check(
        &cluster,
        &[
            ("no Secret at all", |_| {}, "CredentialsMissing"),
            ("a roll even so", |cluster| cluster.upgrade("2.0.4"), "replace pod v-2"),
        ],
    );
    cluster.vault.spec.nodes = Some(5);
    assert_eq!(cluster.replicas(), 5);
}

#[test]
fn a_seal_with_no_recovery_keys_is_never_initialised_again() {
    let mut cluster = with_seal();
    cluster.vault.spec.nodes = Some(1);
    (cluster.seen.stateful_set, cluster.seen.peers) = (None, None);
    cluster.seen.nodes.clear();
    cluster.seen.claims.clear();
    cluster.sync();
    cluster.spawn(0, State::Uninitialized);
    assert_eq!(cluster.next(), "DataMissing");
}

#[test]
fn a_ca_that_would_go_with_the_resource_is_freed_even_while_paused_or_refused() {
    let mut cluster = Cluster::running(0);
    cluster.seen.has_dependent_ca = true;
    cluster.vault.spec.version = Some("0.9".into());
    assert!(cluster.plan().steps.contains(&Step::KeepCa));
    cluster.vault.annotations_mut().insert("vault-operator.deckhand/paused".into(), "True".into());
    Arc::make_mut(&mut cluster.node(1).pod).labels_mut().clear();
    assert_eq!((cluster.plan().steps, cluster.next()), (vec![Step::KeepCa], "Paused".into()));
}

#[test]
fn staged_keys_are_tried_only_while_the_secret_has_some() {
    let mut cluster = Cluster::running(0);
    cluster.set(1, State::Sealed);
    assert_eq!(cluster.plan().steps[0], Step::Unseal(1, Current));
    cluster.seen.keys.as_mut().unwrap().next_shares = vec!["staged".into()];
    assert_eq!(cluster.plan().steps[0], Step::Unseal(1, CurrentOrPromoteStaged));
}

#[test]
fn a_snapshot_that_cannot_be_taken_is_reported_and_retired_conditions_go() {
    let mut cluster = Cluster::running(0);
    cluster.vault.spec.snapshots = from(json!({ "claimName": "snapshots" }));
    let retired = json!({
        "type": "SnapshotHealthy", "status": "True", "reason": "Stored", "message": "", "lastTransitionTime": start(),
    });
    let mut status: Status = from(json!({ "conditions": [retired] }));
    assert_eq!(condition(&cluster, &mut status, "SnapshotHealthy"), None);
    assert_eq!(condition(&cluster, &mut status, "BackupFailed"), None);
    cluster.seen.access = Access::Missing;
    assert_eq!(condition(&cluster, &mut status, "BackupFailed").unwrap(), "True BackupFailed");
    cluster.seen.access = Access::Granted("token".into());
    cluster.vault.status = from(json!({ "snapshots": { "failure": "no space left" } }));
    assert_eq!(condition(&cluster, &mut status, "BackupFailed").unwrap(), "True BackupFailed");
}
