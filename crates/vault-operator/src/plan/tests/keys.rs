use std::sync::Arc;

use kube::ResourceExt;
use operator_core::conditions::find;
use operator_core::{State as Standing, Verdict};
use serde_json::json;

use super::check;
use crate::api::{Mode, Status};
use crate::keys::Keys;
use crate::keys::Progress::{Calling, Pending, Stored, Unknown};
use crate::names::{MEMBER, SEAL};
use crate::observe::{Access, State};
use crate::plan::Step;
use crate::plan::world::{World, from, silent, start};
use crate::shares::Fit;
use crate::storage::Backend;
use crate::tls::{Authorities, Ca};

const OTHER: &str = "VaultService safe";

fn message(world: &World) -> String {
    world.plan().outcome.unwrap_err().message().to_owned()
}

/// The status and the reason of a condition, after a report on top of `status`.
fn condition(world: &World, status: &mut Status, type_: &str) -> Option<String> {
    let verdict = Verdict { state: Standing::Done, reason: "", message: "".into(), failures: 0 };
    crate::status::update(status, &world.vault, Some(&world.seen), &verdict, start());
    find(&status.conditions, type_).map(|found| format!("{} {}", found.status, found.reason))
}

fn borrow_keys(world: &mut World) {
    let keys = world.seen.keys.take().unwrap_or_default();
    world.seen.keys = Some(keys.of_another(OTHER.into()));
}

#[test]
fn a_copied_manifest_is_told_whose_keys_it_names_and_never_writes_them() {
    for (progress, shares) in [(Stored, 1), (Pending, 0), (Calling, 0)] {
        for state in [State::Blank, silent()] {
            let mut world = World::blank();
            world.keys(progress, 1).shares = vec!["share".into(); shares];
            borrow_keys(&mut world);
            world.set(0, state);
            let (plan, told) = (world.plan(), message(&world));
            assert!(told.contains("belongs to VaultService safe") && !told.contains("elete"));
            assert_eq!((plan.steps, plan.change, world.replicas()), (vec![], None, 1));
            let initialized = condition(&world, &mut Status::default(), "Initialized");
            assert_eq!(initialized.unwrap(), "False NotInitialized");
        }
    }
}

#[test]
fn a_vault_that_was_given_anothers_volumes_opens_with_its_keys() {
    let mut world = World::blank();
    world.keys(Stored, 1).shares = vec!["share".into()];
    borrow_keys(&mut world);
    world.set(0, State::Sealed);
    assert_eq!((world.replicas(), &world.plan().steps[0]), (3, &Step::Unseal(0)));

    let mut world = World::running(0);
    world.vault.spec.unseal = from(json!({ "rootToken": "Revoke" }));
    let keys = world.seen.keys.as_mut().unwrap();
    (keys.root_token, keys.login) = (Some("root".into()), Some(("a".into(), "b".into())));
    assert!(world.plan().steps.contains(&Step::RevokeRoot));
    borrow_keys(&mut world);
    assert!(world.plan().steps.is_empty() && world.next() == "Running");
    let ignored = condition(&world, &mut Status::default(), "UnsupportedFields");
    assert_eq!(ignored.unwrap(), "True Ignored");
}

#[test]
fn advice_to_delete_comes_last_says_what_is_lost_and_spares_every_secret() {
    type Change = fn(&mut World);
    let with_keys: Change = |w| w.keys(Stored, 1).shares = vec!["share".into()];
    let one_node = |mut world: World| {
        world.vault.spec.nodes = Some(1);
        world
    };
    let cases: [(&str, Change); 5] = [
        ("DataMissing", with_keys),
        ("DataMissing", |w| {
            w.vault.spec.unseal = None;
            w.stamp(0, MEMBER, "v-0");
        }),
        ("InitOutcomeUnknown", |w| _ = w.keys(Unknown, 1)),
        ("OtherVolumesPresent", |w| w.spawn(1, State::Blank)),
        ("SplitCluster", |w| {
            *w = World::running(0);
            w.node(2).cluster_id = Some("stray".into());
        }),
    ];
    for (reason, change) in cases {
        let mut world = one_node(World::blank());
        change(&mut world);
        let told = message(&world);
        let (before, after) = told.split_once(" delete ").unwrap();
        let doomed = after.split(". ").next().unwrap().split("and apply").next().unwrap();
        assert!(world.next() == reason && before.matches(". ").count() >= 2, "{told}");
        assert!(doomed.contains("loses") && !doomed.contains("Secret"), "{told}");
    }

    let mut world = World::blank();
    world.seen.backend = Backend::External(from(json!({ "endpoints": ["https://etcd"] })));
    let told = crate::plan::advice::initialised_by_another(&world.vault, &world.seen, false);
    assert!(told.message().starts_with("If another Vault") && !told.message().contains("elete"));

    world = World::blank();
    world.keys(Stored, 1).progress = None;
    assert!(!message(&world).contains("elete"));
    world.seen.tls.authorities = Some(Authorities::find(&from(json!({ "metadata": {} })), false));
    assert!(message(&world).contains("spec.TLS.static") && !message(&world).contains("elete"));
}

#[test]
fn stale_shares_restart_nothing_that_serves() {
    let mut world = World::running(0);
    world.seen.shares = Some(Fit::Stale);
    check(
        &world,
        &[
            ("at rest", |_| {}, "KeysStale"),
            ("too few", |w| w.seen.shares = Some(Fit::TooFew(3)), "TooFewKeys"),
            ("a roll", |w| w.upgrade("2.0.4"), "KeysStale"),
            ("scaling down", |w| w.vault.spec.nodes = Some(1), "KeysStale"),
            ("a rekey at rest", |w| w.seen.shares = Some(Fit::RekeyUnderWay), "Running"),
        ],
    );
    world.upgrade("2.0.4");
    check(
        &world,
        &[
            ("mended", |w| w.seen.shares = Some(Fit::Opens), "replace pod v-2"),
            ("a rekey", |w| w.seen.shares = Some(Fit::RekeyUnderWay), "AwaitingRekey"),
            ("a pod that is down anyway", |w| w.crash(1), "replace pod v-1"),
        ],
    );
}

#[test]
fn stale_shares_go_to_a_member_that_may_have_missed_the_rekey_and_to_no_new_pod() {
    let mut world = World::running(0);
    world.vault.spec.nodes = Some(4);
    world.set(1, State::Sealed);
    world.spawn(3, State::Sealed);
    let unsealed =
        |world: &World| [1, 3].map(|pod| world.plan().steps.contains(&Step::Unseal(pod)));
    assert_eq!(unsealed(&world), [true, true]);
    world.seen.shares = Some(Fit::Stale);
    assert_eq!(unsealed(&world), [true, false]);
}

#[test]
fn the_condition_follows_the_last_test_and_goes_when_no_shares_are_needed() {
    let (mut world, mut status) = (World::running(0), Status::default());
    for (fit, expected) in [
        (Some(Fit::Opens), "True Tested"),
        (Some(Fit::Stale), "False KeysStale"),
        (None, "False KeysStale"),
        (Some(Fit::RekeyUnderWay), "Unknown RekeyUnderWay"),
    ] {
        world.seen.shares = fit;
        assert_eq!(condition(&world, &mut status, "KeysValid").unwrap(), expected);
    }
    world.vault.spec.unseal.as_mut().unwrap().mode = Some(Mode::Manual);
    assert_eq!(condition(&world, &mut status, "KeysValid"), None);
}

/// Three voters with a transit seal, whose key Secret holds only the login.
fn with_seal() -> World {
    let mut world = World::running(0);
    world.vault.spec.unseal = from(json!({ "seal": { "type": "transit" } }));
    (0..3).for_each(|ordinal| world.stamp(ordinal, SEAL, "transit"));
    world.keys(Stored, 1).login = Some(("a".into(), "b".into()));
    world.sync();
    for ordinal in 0..3 {
        let state = world.node(ordinal).state.clone();
        world.spawn(ordinal, state);
        world.node(ordinal).unseals_itself = true;
    }
    world
}

#[test]
fn a_seal_needs_no_recovery_keys() {
    let mut world = with_seal();
    check(
        &world,
        &[
            ("at rest", |_| {}, "Running"),
            ("a roll", |w| w.upgrade("2.0.4"), "replace pod v-2"),
            ("scaling down", |w| w.vault.spec.nodes = Some(2), "remove pod v-2"),
            ("no pod yet", |w| w.seen.nodes.clear(), "Starting"),
            ("the user's own Secret", |w| w.seen.keys.as_mut().unwrap().progress = None, "Running"),
        ],
    );
    (world.seen.keys, world.seen.access) = (None::<Keys>, Access::Missing);
    check(
        &world,
        &[
            ("no Secret at all", |_| {}, "CredentialsMissing"),
            ("a roll even so", |w| w.upgrade("2.0.4"), "replace pod v-2"),
        ],
    );
    world.vault.spec.nodes = Some(5);
    assert_eq!(world.replicas(), 5);
}

#[test]
fn a_seal_with_no_recovery_keys_is_never_initialised_again() {
    let mut world = with_seal();
    world.vault.spec.nodes = Some(1);
    (world.seen.workload, world.seen.peers) = (None, None);
    world.seen.nodes.clear();
    world.seen.claims.clear();
    world.sync();
    world.spawn(0, State::Blank);
    assert_eq!(world.next(), "DataMissing");
}

#[test]
fn a_ca_that_would_go_with_the_resource_is_freed_even_while_paused_or_refused() {
    let mut world = World::running(0);
    world.seen.dependent_cas = vec![Ca::Vault];
    world.vault.spec.version = Some("0.9".into());
    assert!(world.plan().steps.contains(&Step::KeepCa(Ca::Vault)));
    world.vault.annotations_mut().insert("vault-operator.deckhand/paused".into(), "True".into());
    Arc::make_mut(&mut world.node(1).pod).labels_mut().clear();
    assert_eq!(
        (world.plan().steps, world.next()),
        (vec![Step::KeepCa(Ca::Vault)], "Paused".into())
    );
}
