//! Tests identity groups, their aliases, and the accessors in templates.

use serde_json::{Value, json};

use super::{from, items, plan_for, spec};
use crate::configuration::observed::{Live, LiveAlias, ObservedItem, accessors};
use crate::configuration::plan::{Action, Plan};
use crate::model::configuration::{Inventory, Kind, record};

fn plan_with(current: Option<(&str, &str)>) -> Plan {
    let group = json!({ "name": "Admins", "alias": { "name": "Ops", "auth": "/oidc/" } });
    let item = items(json!({ "groups": [group] })).remove(1);
    assert_eq!(item.parent.as_deref(), Some("identity/group/name/Admins"));
    let live = Live::Alias(LiveAlias {
        group_id: "id".into(),
        accessor: "auth_oidc_1".into(),
        current: current.map(|(name, accessor)| (name.into(), accessor.into())),
    });
    plan_for(vec![ObservedItem { item, live }], &Inventory::default(), &[], 0)
}

#[test]
fn an_alias_is_set_only_if_it_differs_and_is_ours_only_if_there_was_none() {
    let fields = json!({ "name": "Ops", "mount_accessor": "auth_oidc_1", "canonical_id": "id" });
    for (current, is_ours) in
        [(None, true), (Some(("Dev", "auth_oidc_1")), false), (Some(("Ops", "auth_oidc_0")), false)]
    {
        let plan = plan_with(current);
        assert_eq!(plan.steps[0].action, Action::SetAlias(fields.clone()));
        assert_eq!(plan.inventory.entries.len(), usize::from(is_ours));
    }
    assert!(plan_with(Some(("ops", "auth_oidc_1"))).steps.is_empty());
}

#[test]
fn a_group_that_is_named_twice_or_cannot_have_its_alias_is_refused() {
    let alias = json!({ "name": "ops", "auth": "oidc" });
    let groups = json!([{ "name": "a", "type": "internal", "alias": alias }, { "name": "A" }, { "name": "../b" }]);
    let listed = items(json!({ "groups": groups }));
    let refused = listed.iter().map(|item| matches!(item.kind, Kind::Refused(_)));
    assert_eq!(Vec::from_iter(refused), [false, true, true, true]);
}

#[test]
fn a_change_of_case_prunes_no_group_and_keeps_its_record() {
    assert_eq!(record::key("identity/group/name/A"), record::key("identity/group/name/a"));
    let entry = |name| json!({ "path": format!("identity/group/name/{name}"), "created": true, "deletable": true });
    let inventory =
        json!({ "owner": spec(true, &[]).key, "entries": [entry("admins"), entry("gone")] });
    let item = items(json!({ "groups": [{ "name": "Admins" }] })).remove(0);
    let plan = plan_for(vec![ObservedItem { item, live: Live::Skipped }], &from(inventory), &[], 0);
    assert_eq!(plan.deletions, ["identity/group/name/gone"]);
}

#[test]
fn an_accessor_is_that_of_the_whole_path() {
    let known = [("k8s", "one"), ("k8s.eu", "two"), ("k8s_b", "three")];
    let known = known.map(|(path, accessor)| (path.into(), accessor.into())).into();
    let filled = |path: &str| {
        let mut value = json!([format!("{{{{identity.entity.aliases.__accessor__{path}.name}}}}")]);
        accessors::fill_in(&mut value, &known).map(|()| value[0].take())
    };
    for (path, accessor) in [("k8s", "one"), ("k8s/", "one"), ("k8s.eu", "two"), ("k8s_b", "three")]
    {
        let expected = format!("{{{{identity.entity.aliases.{accessor}.name}}}}");
        assert_eq!(filled(path), Ok(Value::from(expected)));
    }
    assert_eq!(filled("k8s2"), Err(r#"there is no auth method at "k8s2""#.into()));
}
