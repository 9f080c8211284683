//! Tests the plans for a rekey, a seal migration, the root token and the escrow.

use jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::check;
use crate::cluster::observed::{Access, State};
use crate::cluster::plan::{KeyStep, Step, UnsealWith, escrow, key_orders, snapshots};
use crate::model::key_edit::Edit;
use crate::model::keys::{REKEY_ORDER, STATE, promote, stage};
use crate::model::root_lease::{ROOT_LEASE, RootLease, RootRole};
use crate::model::{KeyCheck, KeyOrder, Keys, Split};
use crate::names::{MIGRATING_TO, POSSIBLE_SEALS, ROOT_KEY_ROTATED, SEAL};
use crate::tests::fixtures::{Cluster, from, start, unreachable};

pub const RECIPIENT: &str = "age10t0srnr9xcratp8ehp3esku9xfarqhd7q557wrt7vsz62u4rg53s0r2jzr";
const OTHER_RECIPIENT: &str = "age1kmnudy74fv0n7n2cqkll6dp58vya8ks2al27au6m9yt9gzydtyqqua6sfa";
/// The stand-in for encryption puts this before the text.
pub const ENCRYPTED: &str = "encrypted:";

/// A key Secret that the operator has made, as JSON.
pub fn secret(entries: &[(&str, &str)]) -> Value {
    let mut secret = json!({ "metadata": { "annotations": { STATE: "stored" } }, "data": {} });
    let login = [("role-id", "role"), ("secret-id", "secret")];
    let plain = entries.iter().chain(&login).map(|(name, text)| ((*name).into(), (*text).into()));
    apply(&mut secret, &Edit { plain: plain.collect(), ..Edit::default() });
    secret
}

pub fn apply(secret: &mut Value, edit: &Edit) {
    merge(secret, &edit.patch(|text| Ok::<_, ()>(format!("{ENCRYPTED}{text}"))).unwrap());
}

fn merge(secret: &mut Value, patch: &Value) {
    for path in ["/data", "/metadata/annotations"] {
        let changes = patch.pointer(path).unwrap().as_object().unwrap().clone();
        secret.pointer_mut(path).unwrap().as_object_mut().unwrap().extend(changes);
    }
    *secret = operator_core::text::without_nulls(secret.take());
}

pub fn read(secret: &Value) -> Keys {
    Keys::read(&from(secret.clone()))
}

/// Gives an order with the current token, and returns its value.
pub fn order(cluster: &mut Cluster, kind: KeyOrder, target: &str) -> String {
    let value = format!("{target}{}", cluster.seen.record.as_ref().unwrap().token(&cluster.spec()));
    cluster.vault.annotations_mut().insert(kind.annotation().into(), value.clone());
    value
}

fn hold(cluster: &mut Cluster, entries: &[(&str, &str)]) {
    cluster.seen.keys = Some(read(&secret(entries)));
}

fn keys(cluster: &mut Cluster) -> &mut Keys {
    cluster.seen.keys.as_mut().unwrap()
}

fn set_unseal(cluster: &mut Cluster, unseal: Value) {
    cluster.vault.spec.unseal = from(unseal);
}

fn with_shamir() -> Cluster {
    let mut cluster = Cluster::running(0);
    hold(&mut cluster, &[("vault-unseal-0", "one")]);
    cluster.node(0).split = Some(Split { shares: 7, threshold: 4 });
    cluster.seen.key_check = Some(KeyCheck::Opens);
    cluster
}

fn with_transit() -> Cluster {
    let mut cluster = with_shamir();
    set_unseal(&mut cluster, json!({ "seal": { "type": "transit" } }));
    (0..3).for_each(|ordinal| cluster.stamp(ordinal, SEAL, "transit"));
    cluster.sync();
    for (ordinal, state) in [(0, State::Active), (1, State::Standby), (2, State::Standby)] {
        cluster.spawn(ordinal, state);
        cluster.node(ordinal).unseals_itself = true;
    }
    hold(&mut cluster, &[("vault-recovery-0", "one")]);
    cluster.seen.key_check = None;
    cluster
}

fn key_steps(cluster: &Cluster) -> Vec<Step> {
    let mut steps = cluster.plan().steps;
    steps.retain(|step| matches!(step, Step::Keys(_) | Step::RevokeRoot | Step::Unseal(..)));
    steps
}

fn message(cluster: &Cluster) -> String {
    cluster.plan().outcome.unwrap_err().message().into()
}

#[test]
fn a_rekey_needs_an_order_a_healthy_vault_and_a_secret_of_the_operators() {
    let mut base = with_shamir();
    assert_eq!(base.next(), "Running");
    order(&mut base, KeyOrder::Rekey, "");
    check(
        &base,
        &[
            ("the split stays", |_| {}, "rekey to 7 keys, of which it takes 4"),
            (
                "the spec's split",
                |cluster| set_unseal(cluster, json!({ "shares": 2 })),
                "rekey to 2 keys, of which it takes 2",
            ),
            ("a pod is down", |cluster| cluster.set(1, unreachable()), "Starting"),
            ("a pod lags", |cluster| cluster.node(1).caught_up = false, "Starting"),
            ("a rollout is due", |cluster| cluster.upgrade("2.0.4"), "replace pod"),
            (
                "Vault judges the keys itself",
                |cluster| cluster.seen.key_check = Some(KeyCheck::Stale),
                "rekey to 7",
            ),
            (
                "a failed check and no order",
                |cluster| {
                    cluster.seen.key_check = Some(KeyCheck::Stale);
                    cluster.vault.annotations_mut().clear();
                },
                "KeysStale",
            ),
            ("the user's Secret", |cluster| keys(cluster).progress = None, "KeysNotOurs"),
            (
                "unsealed by hand",
                |cluster| set_unseal(cluster, json!({ "mode": "Manual" })),
                "KeysNotOurs",
            ),
            ("paused", |cluster| cluster.vault.spec.paused = Some(true), "Paused"),
            (
                "snapshots",
                |cluster| cluster.vault.spec.snapshots = from(json!({ "claimName": "c" })),
                "TakingSnapshot",
            ),
            (
                "staged keys come before a rollout",
                |cluster| {
                    hold(cluster, &[("vault-unseal-0", "one"), ("rekey-vault-unseal-0", "two")]);
                    cluster.vault.annotations_mut().clear();
                    cluster.upgrade("2.0.4");
                },
                "Rekeying",
            ),
        ],
    );

    let mut sealed = with_transit();
    let value = order(&mut sealed, KeyOrder::Rekey, "");
    assert_eq!(sealed.next(), "rotate the root key");
    sealed.record(ROOT_KEY_ROTATED, Some(&value));
    assert!(sealed.next().starts_with("rekey to"));
    hold(&mut sealed, &[("keys.age", "text")]);
    assert_eq!(sealed.next(), "RecoveryKeysNeeded");
}

#[test]
fn an_order_fires_once_and_a_wrong_token_is_reported() {
    let mut cluster = with_shamir();
    let value = order(&mut cluster, KeyOrder::Rekey, "");
    let mut stored = secret(&[("vault-unseal-0", "two")]);
    stored["metadata"]["annotations"][REKEY_ORDER] = value.as_str().into();
    cluster.seen.keys = Some(read(&stored));
    let mut with_snapshots = cluster.clone();
    with_snapshots.vault.spec.snapshots = from(json!({ "claimName": "c" }));
    let need = snapshots::need(&with_snapshots.spec(), &cluster.seen, Some(&cluster.workload()));
    assert_eq!(need, Some(format!("rekeyed-{value}")));

    let spent = key_orders::spent(KeyOrder::Rekey, &value);
    assert_eq!(cluster.plan().steps, [Step::Record(spent.clone())]);
    spent.iter().for_each(|(name, value)| cluster.record(name, Some(value)));
    hold(&mut cluster, &[("vault-unseal-0", "two")]);
    assert_eq!(
        (cluster.next().as_str(), key_orders::ignored(&cluster.spec(), &cluster.seen)),
        ("Running", None)
    );

    for kind in KeyOrder::ALL {
        let mut cluster = with_shamir();
        cluster.vault.annotations_mut().insert(kind.annotation().into(), "true".into());
        assert!(cluster.plan().steps.is_empty() && cluster.next() == "Running");
        assert!(key_orders::ignored(&cluster.spec(), &cluster.seen).unwrap().contains(kind.name()));
    }
}

#[test]
fn staged_keys_are_dropped_only_if_the_current_ones_are_accepted() {
    let stored = secret(&[
        ("vault-unseal-0", "old"),
        ("vault-unseal-1", "old"),
        ("rekey-vault-unseal-0", "new"),
    ]);
    let promoted = "until-20270115T080000Z-vault-unseal-0 until-20270115T080000Z-vault-unseal-1 vault-unseal-0";
    for (current, staged, left) in [
        (Some(true), Some(false), Some("vault-unseal-0 vault-unseal-1")),
        (Some(true), None, Some("vault-unseal-0 vault-unseal-1")),
        (Some(false), Some(true), Some(promoted)),
        (None, Some(true), Some(promoted)),
        (Some(false), None, Some(promoted)),
        (Some(false), Some(false), None),
        (None, Some(false), None),
        (None, None, None),
    ] {
        let names = read(&stored).settle(current, staged, start()).map(|edit| {
            let mut stored = stored.clone();
            apply(&mut stored, &edit);
            Vec::from_iter(read(&stored).entries.into_keys().skip(2)).join(" ")
        });
        assert_eq!(names.as_deref(), left, "{current:?} {staged:?}");
    }
}

#[test]
fn a_forced_restore_brings_the_earlier_keys_along_and_looks_among_them() {
    let source = secret(&[("vault-unseal-0", "two"), ("until-1-vault-unseal-0", "one")]);
    let mut own = secret(&[("vault-unseal-0", "own"), ("keys.age", "own")]);
    let patch = stage(&from(own.clone()), &from(source), "ab/1");
    merge(&mut own, &patch);
    assert_eq!(read(&own).earlier_sets("next-"), ["next-until-1-"]);
    let patch = promote(&from(own.clone())).unwrap();
    merge(&mut own, &patch);
    let mut cluster = with_shamir();
    cluster.seen.keys = Some(read(&own));
    assert!(keys(&mut cluster).entries.contains_key("before-ab-keys.age"));
    assert_eq!(key_steps(&cluster), []);
    cluster.seen.key_check = Some(KeyCheck::Stale);
    assert_eq!(key_steps(&cluster), [Step::Keys(KeyStep::FindShares)]);
}

#[test]
fn the_seal_changes_only_on_an_order_that_names_it() {
    let mut base = with_shamir();
    set_unseal(&mut base, json!({ "seal": { "type": "transit" } }));
    let refusal = message(&base);
    let value = order(&mut base, KeyOrder::MigrateSeal, "transit/");
    assert!(refusal.ends_with(&format!("migrate-seal={value}")), "{refusal}");
    let begin =
        KeyStep::BeginMigration { order: value, seal: "transit".into(), tests_shares: true };
    assert!(key_steps(&base) == [Step::Keys(begin)] && base.plan().children.is_none());
    type Change = fn(&mut Cluster);
    let cases: [(Change, &str); 5] = [
        (|cluster| _ = order(cluster, KeyOrder::MigrateSeal, "awskms/"), "SealChangeRefused"),
        (|cluster| cluster.set(1, unreachable()), "MigratingSeal"),
        (|cluster| cluster.drop_peer("v-2"), "MigratingSeal"),
        (|cluster| cluster.seen.key_check = Some(KeyCheck::Stale), "KeysStale"),
        (
            |cluster| hold(cluster, &[("vault-unseal-0", "a"), ("rekey-vault-unseal-0", "b")]),
            "MigratingSeal",
        ),
    ];
    for (change, expected) in cases {
        let mut cluster = base.clone();
        change(&mut cluster);
        assert!(cluster.next().starts_with(expected), "{} is not {expected}", cluster.next());
        assert!(key_steps(&cluster).iter().all(|step| *step == Step::Keys(KeyStep::SettleRekey)));
    }

    let mut back = with_transit();
    order(&mut back, KeyOrder::MigrateSeal, "shamir/");
    set_unseal(&mut back, json!({}));
    assert!(message(&back).contains("disabled: true"));
    set_unseal(&mut back, json!({ "seal": { "type": "awskms" } }));
    assert!(message(&back).contains("to Shamir keys first"));
    for seal in [json!({ "disabled": true }), json!({ "config": { "disabled": "true" } })] {
        set_unseal(
            &mut back,
            json!({ "seal": seal.as_object().unwrap().clone().into_iter().chain([("type".into(), "transit".into())]).collect::<Value>() }),
        );
        assert_eq!(key_steps(&back).len(), 1);
    }
    hold(&mut back, &[("keys.age", "text")]);
    assert_eq!(back.next(), "RecoveryKeysNeeded");
}

#[test]
fn a_migration_can_be_taken_back_freely_until_a_pod_may_have_migrated_the_data() {
    let mut cluster = with_shamir();
    set_unseal(&mut cluster, json!({ "seal": { "type": "transit" } }));
    cluster.record(MIGRATING_TO, Some("transit"));
    cluster.vault.spec.nodes = Some(5);
    cluster.sync();
    assert_eq!((cluster.next().as_str(), cluster.replicas()), ("replace pod v-2", 3));
    cluster.spawn(2, State::Sealed);
    (cluster.node(2).migrates, cluster.node(2).unseals_itself) = (true, true);
    assert_eq!(key_steps(&cluster), []);
    assert!(
        cluster
            .plan()
            .steps
            .contains(&Step::Record([(POSSIBLE_SEALS, "shamir,transit".into())].into()))
    );

    let mut reverted = cluster.clone();
    set_unseal(&mut reverted, json!({}));
    assert_eq!(key_steps(&reverted), [Step::Keys(KeyStep::EndMigration)]);
    cluster.record(POSSIBLE_SEALS, Some("shamir,transit"));
    assert_eq!(key_steps(&cluster), [Step::Unseal(2, UnsealWith::Current)]);
    set_unseal(&mut cluster, json!({ "mode": "Manual", "seal": { "type": "transit" } }));
    assert!(format!("{:?}", cluster.plan().outcome).contains("operator unseal -migrate"));
    set_unseal(&mut cluster, json!({}));
    assert_eq!(cluster.next(), "SealChangeRefused");
}

#[test]
fn only_a_root_token_that_the_operator_obtained_expires() {
    let [expire, replace] =
        [KeyStep::ExpireRoot, KeyStep::EscrowRoot].map(|step| Some(Step::Keys(step)));
    let (keep, revoke) = (json!({ "rootToken": "Keep" }), json!({ "rootToken": "Revoke" }));
    let escrow = json!({ "escrow": { "recipients": [RECIPIENT] } });
    for (unseal, lease, hours, wanted) in [
        (&json!({}), None, 999, None),
        (&json!({}), Some(("root", RootRole::Initial)), 23, None),
        (&json!({}), Some(("root", RootRole::Initial)), 24, expire.clone()),
        (&json!({}), Some(("another", RootRole::Initial)), 24, None),
        (&keep, Some(("root", RootRole::Initial)), 999, None),
        (&revoke, Some(("root", RootRole::Initial)), 0, Some(Step::RevokeRoot)),
        (&revoke, Some(("root", RootRole::Ordered)), 23, None),
        (&revoke, Some(("root", RootRole::Ordered)), 24, expire.clone()),
        (&escrow, Some(("root", RootRole::Initial)), 0, replace.clone()),
        (&escrow, Some(("root", RootRole::Ordered)), 0, replace),
        (&escrow, Some(("root", RootRole::Replaced)), 0, expire),
        (&escrow, None, 0, None),
    ] {
        let mut stored = secret(&[("vault-unseal-0", "one"), ("vault-root", "root")]);
        if let Some((token, role)) = lease {
            let lease =
                RootLease::new(&token.into(), role, start() - SignedDuration::from_hours(hours));
            stored["metadata"]["annotations"][ROOT_LEASE] = lease.annotation().into();
        }
        let mut cluster = with_shamir();
        cluster.seen.keys = Some(read(&stored));
        set_unseal(&mut cluster, unseal.clone());
        let on_root = |cluster: &Cluster| {
            key_steps(cluster)
                .into_iter()
                .find(|step| !matches!(step, Step::Keys(KeyStep::Export { .. })))
        };
        assert_eq!(on_root(&cluster), wanted, "{unseal} {lease:?} {hours}");
        cluster.seen.access = Access::Unknown;
        assert_eq!(on_root(&cluster), None, "the operator's login is unproven");
    }
}

#[test]
fn a_root_token_can_be_ordered_while_a_pod_is_down() {
    let mut cluster = with_transit();
    let order = order(&mut cluster, KeyOrder::RootToken, "");
    let mut degraded = cluster.clone();
    degraded.set(1, unreachable());
    assert_eq!(key_steps(&degraded), [Step::Keys(KeyStep::IssueRoot { order })]);
    hold(&mut cluster, &[("keys.age", "text")]);
    assert_eq!((key_steps(&cluster), cluster.next().as_str()), (vec![], "RecoveryKeysNeeded"));
}

#[test]
fn keys_are_removed_only_once_they_are_encrypted_and_nothing_needs_them() {
    let escrowed = |recipient| json!({ "seal": { "type": "transit" }, "escrow": { "recipients": [recipient] } });
    let mut stored = secret(&[
        ("vault-recovery-0", "one"),
        ("vault-root", "root"),
        ("before-ab-vault-root", "older"),
    ]);
    let mut cluster = with_transit();
    set_unseal(&mut cluster, escrowed(RECIPIENT));
    cluster.seen.keys = Some(read(&stored));
    assert_eq!(key_steps(&cluster), [Step::Keys(KeyStep::Export { tests_shares: false })]);
    assert_eq!(cluster.next(), "EncryptingKeys");

    let recipients = cluster.spec().escrow.unwrap();
    apply(&mut stored, &keys(&mut cluster).export(&recipients, start()));
    cluster.seen.keys = Some(read(&stored));
    check(
        &cluster,
        &[
            ("exported", |_| {}, "store root tokens and recovery keys only encrypted"),
            ("a pod is down", |cluster| cluster.set(1, unreachable()), "Starting"),
            (
                "an order waits",
                |cluster| _ = order(cluster, KeyOrder::MigrateSeal, "shamir/"),
                "Running",
            ),
        ],
    );
    assert_eq!(
        Vec::from_iter(keys(&mut cluster).exposed(false).into_keys()),
        ["before-ab-vault-root", "vault-root"]
    );

    apply(&mut stored, &keys(&mut cluster).lock_away(true, start()));
    cluster.seen.keys = Some(read(&stored));
    let left = Vec::from_iter(read(&stored).entries.into_keys()).join(" ");
    assert_eq!(
        left,
        "before-20270115T080000Z-keys.age keys.age keys.sum role-id secret-id vault-root.age"
    );
    assert_eq!(
        (cluster.next().as_str(), escrow::shortfall(&cluster.spec(), &cluster.seen)),
        ("Running", None)
    );

    // The operator cannot encrypt the keys to another recipient, and must not write a file without them.
    set_unseal(&mut cluster, escrowed(OTHER_RECIPIENT));
    assert_eq!(key_steps(&cluster), []);
    assert_eq!(escrow::shortfall(&cluster.spec(), &cluster.seen).unwrap().0, "RecoveryKeysNeeded");
    merge(&mut stored, &secret(&[("vault-recovery-0", "lent")]));
    cluster.seen.keys = Some(read(&stored));
    assert_eq!(key_steps(&cluster), [Step::Keys(KeyStep::Export { tests_shares: true })]);
    assert!(
        read(&stored)
            .export(&recipients, start())
            .plain
            .contains_key("before-20270115T080001Z-keys.age")
    );

    set_unseal(&mut cluster, escrowed("age1mistyped"));
    assert!(message(&cluster).starts_with("spec.unseal.escrow.recipients: entry 1"));
}

#[test]
fn init_stores_no_readable_recovery_key_with_an_escrow() {
    let recipients = operator_core::encryption::Recipients::parse(&[RECIPIENT.into()]).unwrap();
    for (has_seal, recipients, readable) in [
        (true, Some(&recipients), "keys.sum role-id secret-id vault-root"),
        (false, Some(&recipients), "keys.sum role-id secret-id vault-root vault-unseal-0"),
        (true, None, "role-id secret-id vault-recovery-0 vault-root"),
    ] {
        let edit = read(&secret(&[])).first_keys(
            &["one".into()],
            has_seal,
            &"root".into(),
            recipients,
            start(),
        );
        assert_eq!(Vec::from_iter(edit.plain.into_keys()).join(" "), readable);
        assert_eq!(edit.encrypted.contains_key("keys.age"), recipients.is_some());
    }
}
