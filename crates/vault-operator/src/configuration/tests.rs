use serde_json::{Value, json};

use super::api::Entry;
use super::items::{Kind, items};
use super::plan::{Plan, Shown, Sighting, digest, plan};
use crate::plan::world::from;

fn planned(configuration: Value, shown: &[Shown], ledger: &[Entry]) -> Plan {
    let prune = configuration["prune"] != false;
    let items = items(&from(configuration)).unwrap();
    assert_eq!(items.len(), shown.len());
    let sightings =
        items.into_iter().zip(shown.to_vec()).map(|(item, shown)| Sighting { item, shown });
    plan(&sightings.collect::<Vec<_>>(), ledger, prune, &"key".into())
}

fn acts(plan: &Plan) -> Vec<String> {
    plan.acts.iter().map(|act| act.to_string().replace(" in Vault", "")).collect()
}

#[test]
fn only_what_was_created_and_holds_no_data_is_pruned() {
    let write = |path| json!({ "path": path });
    let configuration = json!({
        "audit": [{ "path": "log", "type": "file" }],
        "policies": [{ "name": "ours", "rules": "" }, { "name": "theirs", "rules": "" }],
        "auth": [{ "path": "k8s", "type": "kubernetes", "writes": [write("role/a")] }],
        "secretEngines": [
            { "path": "kv", "type": "kv", "writes": [write("roles/a")] },
            { "path": "db", "type": "database", "writes": [write("config/a"), write("roles/a")] },
            { "path": "tmp", "type": "kv", "deletionPolicy": "Delete" },
        ],
    });
    let mut shown = vec![Shown::Absent; 11];
    shown[2] = Shown::Data(json!({ "policy": "old" }));
    let first = planned(configuration, &shown, &[]);
    assert_eq!(first.acts.len(), 11);
    let pruned = [
        "sys/mounts/tmp",
        "db/roles/a",
        "auth/k8s/role/a",
        "sys/policies/acl/ours",
        "sys/audit/log",
    ];
    assert_eq!(
        acts(&planned(json!({}), &[], &first.ledger)),
        pruned.map(|path| format!("delete {path}"))
    );
    assert!(planned(json!({ "prune": false }), &[], &first.ledger).acts.is_empty());
}

#[test]
fn a_write_is_repeated_when_its_source_or_a_declared_field_changes() {
    let configuration = |ttl: &str| {
        let role =
            json!({ "path": "role/a", "data": { "ttl": ttl, "names": "a,b", "password": "p" } });
        json!({ "auth": [{ "path": "m", "type": "t", "writes": [role] }] })
    };
    let role = |ttl, names: [&str; 2], other| {
        Shown::Data(json!({ "ttl": ttl, "names": names, "other": other }))
    };
    let item = items(&from(configuration("1h"))).unwrap().remove(1);
    let Kind::Write { data, .. } = &item.kind else { panic!() };
    let written = digest(&"key".into(), data, &role(3600, ["a", "b"], 0));
    assert_ne!(written, digest(&"other key".into(), data, &role(3600, ["a", "b"], 0)));
    let ledger = [Entry { path: item.path.clone(), digest: Some(written), ..Entry::default() }];
    for (ttl, shown, writes) in [
        ("1h", role(3600, ["b", "a"], 1), 0),
        ("1h", role(60, ["a", "b"], 0), 1),
        ("1h", Shown::Absent, 1),
        ("2h", role(3600, ["a", "b"], 0), 1),
    ] {
        let plan =
            planned(configuration(ttl), &[Shown::Data(json!({ "type": "t" })), shown], &ledger);
        assert_eq!((plan.acts.len(), plan.ledger[1].created), (writes, false));
    }
}

#[test]
fn a_mount_of_another_type_is_left_alone_with_all_beneath_it() {
    let engine = json!({ "path": "a", "type": "kv-v2", "writes": [{ "path": "config" }] });
    for (live, faults) in [
        (json!({ "type": "kv", "options": { "version": "2" } }), 0),
        (json!({ "type": "kv", "options": null }), 1),
        (json!({ "type": "pki" }), 1),
    ] {
        let plan =
            planned(json!({ "secretEngines": [engine] }), &[Shown::Data(live), Shown::Absent], &[]);
        assert_eq!((plan.faults.len(), plan.acts.len()), (faults, 1 - faults));
    }
}

#[test]
fn no_item_can_reach_the_operators_own_login() {
    let engine = |path, write| json!({ "secretEngines": [{ "path": path, "type": "kv", "writes": [{ "path": write }] }] });
    for configuration in [
        json!({ "policies": [{ "name": "vault-operator", "rules": "" }] }),
        json!({ "auth": [{ "path": "/vault-operator/", "type": "approle" }] }),
        engine("auth/vault-operator", "a"),
        engine("sys", "a"),
        engine("a", "../sys/seal"),
        engine("a", "b?c"),
        engine("", "sys/seal"),
        json!({ "audit": [{ "path": "a", "type": "file" }, { "path": "a/", "type": "file" }] }),
    ] {
        let refusal = items(&from(configuration)).unwrap_err();
        assert!(refusal.message().starts_with("spec.configuration"), "{refusal}");
    }
}
