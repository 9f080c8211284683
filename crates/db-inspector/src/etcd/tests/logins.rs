//! Tests of `spec.auth`: when authentication is turned on, and how users, roles and passwords follow the spec.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::histories::survives_every_crash;
use super::model::Model;
use super::store::Store;
use crate::model::etcd::logins::{Access, KeyRange};
use crate::names::TRUST;
use crate::names::etcd::DECLARED;
use crate::tests::simulation::Simulation;

fn auth() -> Value {
    json!({
        "rootPasswordSecretRef": { "name": "root", "key": "password" },
        "users": [{ "name": "shop", "passwordSecretRef": { "name": "shop", "key": "password" }, "roles": ["shop"] }],
        "roles": [{ "name": "shop", "permissions": [{ "prefix": "/shop/", "access": "ReadWrite" }] }],
    })
}

fn with_logins(mut model: Model) -> Model {
    model.set("auth", auth());
    model.provide_passwords();
    model
}

fn admits_clients(model: &mut Model) -> bool {
    let policy = model.plan().shared.and_then(|shared| shared.policy);
    json!(policy).to_string().contains(r#"{"podSelector":{}}"#)
}

#[test]
fn a_new_cluster_lets_no_client_in_before_logins_are_on_even_if_its_status_is_lost() {
    let mut model = Model::new(3);
    model.set("auth", auth());
    for round in 0..40 {
        match round {
            15 => model.resource.status = None,
            30 => {
                assert_eq!(
                    model.verdict(),
                    "SecretMissing: Secret root, which spec.auth names, does not exist"
                );
                model.provide_passwords();
            }
            _ => {}
        }
        model.run(1, 1);
        assert!(
            model.store.is_on || model.serving().is_empty() && !admits_clients(&mut model),
            "{round}"
        );
    }
    model.settle();
    assert!(model.serving().len() == 3 && admits_clients(&mut model));
}

#[test]
fn a_running_cluster_serves_on_and_gets_logins_once_every_member_has_the_key() {
    let mut model = with_logins(Model::formed(3));
    for _ in 0..40 {
        model.run(1, 1);
        assert!(model.serving().len() >= 2);
        let have_key =
            model.pods.values().all(|pod| json!(pod.metadata).to_string().contains(TRUST));
        assert!(have_key || !model.store.is_on);
    }
    assert!(model.store.is_on);
}

#[test]
fn a_restore_in_place_lets_no_client_in_with_the_logins_of_its_backup() {
    for had_logins in [false, true] {
        let mut model = with_logins(Model::new(1));
        model.set("backup", json!({ "claimName": "snapshots" }));
        model.settle();
        let mut backup = had_logins.then(|| model.store.clone());
        model.store.put("shop", "password", "second");
        model.settle();
        let order = format!("monday.db/{}", model.record().token.unwrap());
        model.resource.metadata.annotations =
            Some([("db-inspector.deckhand/restore".into(), order)].into());
        for _ in 0..40 {
            model.run(1, 1);
            // The simulation starts a restored member with no users at all.
            if let Some(backup) = backup.take_if(|_| !model.store.is_on) {
                model.store = Store { secrets: model.store.secrets.clone(), ..backup };
            }
            let is_guarded = model.store.is_on && model.store.passwords["shop"] == "second";
            assert!(is_guarded || model.serving().is_empty() && !admits_clients(&mut model));
        }
        assert!(model.record().epoch == Some(1) && model.serving().len() == 1 && backup.is_none());
    }
}

#[test]
fn turning_logins_on_survives_every_crash() {
    survives_every_crash(with_logins(Model::new(1)));
    survives_every_crash(with_logins(Model::formed(3)));
}

#[test]
fn a_missing_key_for_tokens_restarts_no_member() {
    let mut model = with_logins(Model::formed(1));
    let pods = model.pod_uids();
    model.resource.spec.auth.as_mut().unwrap().token_key_secret_ref =
        serde_json::from_value(json!({ "name": "jwt", "key": "key.pem" })).unwrap();
    for expected in
        ["Secret jwt, which spec.auth names, does not exist", "must be an RSA private key"]
    {
        model.run(5, 1);
        assert!(model.verdict().contains(expected), "{}", model.verdict());
        model.store.put("jwt", "key.pem", "no key");
    }
    assert_eq!((model.pod_uids(), model.store.is_on), (pods, false));
}

#[test]
fn accounts_follow_the_spec_without_a_restart_wherever_a_request_is_cut_short() {
    for changes_per_request in [None, Some(1), Some(2)] {
        let mut model = with_logins(Model::new(1));
        model.settle();
        let pods = model.pod_uids();
        model.store.changes_per_request = changes_per_request;
        model.store.accounts.users.insert("by-hand".into(), ["shop".into()].into());

        let mut changed = auth();
        changed["users"][0]["name"] = "till".into();
        changed["users"][0]["roles"] = json!(["till"]);
        changed["roles"] =
            json!([{ "name": "till", "permissions": [{ "key": "a", "access": "Write" }] }]);
        model.set("auth", changed.clone());
        model.store.put("root", "password", "second\n");
        model.settle();
        changed["roles"][0]["permissions"] =
            json!([{ "key": "a", "access": "Read" }, { "prefix": "", "access": "Read" }]);
        model.set("auth", changed);
        model.settle();

        let store = &model.store;
        let held =
            |user: &str| store.accounts.users[user].iter().map(String::as_str).collect::<Vec<_>>();
        assert_eq!(store.accounts.users.keys().collect::<Vec<_>>(), ["by-hand", "root", "till"]);
        assert_eq!((held("by-hand"), held("till")), (vec![], vec![DECLARED, "till"]));
        let range = |start: &[u8], end: &[u8]| KeyRange { start: start.into(), end: end.into() };
        let ranges = store.accounts.roles["till"]
            .iter()
            .map(|(range, access)| (range.clone(), *access == Access::Read));
        let wanted = [range(b"a", b""), range(&[0], &[0]), range(DECLARED.as_bytes(), b"")];
        assert_eq!(ranges.collect::<BTreeSet<_>>(), wanted.map(|range| (range, true)).into());
        assert_eq!((store.passwords["root"].as_str(), model.pod_uids()), ("second", pods));
    }
}

#[test]
fn logins_come_back_when_someone_turns_them_off_and_go_only_when_the_spec_says_so() {
    let mut model = with_logins(Model::new(1));
    model.settle();
    model.store.is_on = false;
    model.settle();
    assert!(model.store.is_on);
    model.resource.spec.auth.as_mut().unwrap().enabled = Some(false);
    model.settle();
    assert!(!model.store.is_on && model.serving().len() == 1);
}

#[test]
fn a_password_that_etcd_would_cut_or_refuse_is_named_and_the_old_one_stays() {
    for (stored, fault) in [("\n", "is empty"), (&"x".repeat(73), "is longer than 72 bytes")] {
        let mut model = with_logins(Model::new(1));
        model.settle();
        model.store.put("shop", "password", stored);
        model.run(3, 1);
        assert_eq!(
            model.verdict(),
            format!("SecretMissing: The password under password in Secret shop {fault}")
        );
        assert_eq!(model.store.passwords["shop"], "shop");
    }
}

#[test]
fn faulty_declarations_are_refused_by_name() {
    let read = json!({ "key": "a", "access": "Read" });
    for (pointer, value, words) in [
        ("/users/0/roles", json!(["shopp"]), "has the role \"shopp\", which spec.auth.roles lacks"),
        ("/users/0/name", json!("root"), "is built in"),
        ("/roles/0/name", json!("root"), "is built in"),
        ("/users", json!([auth()["users"][0], auth()["users"][0]]), "is listed twice"),
        ("/roles/0/permissions", json!([read, read]), "two permissions for the same keys"),
        ("/roles/0/permissions/0", json!({ "access": "Read" }), "either prefix or key"),
        (
            "/roles/0/permissions/0",
            json!({ "key": "b", "rangeEnd": "a", "access": "Read" }),
            "does not come after",
        ),
    ] {
        let mut given = auth();
        *given.pointer_mut(pointer).unwrap() = value;
        let mut model = Model::new(1);
        model.set("auth", given);
        assert!(model.verdict().contains(words), "{pointer}: {}", model.verdict());
    }
}
