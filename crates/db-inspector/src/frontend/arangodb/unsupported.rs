//! Lists the paths in an `ArangoDeployment`'s spec that are set and have no effect, typos included.

use serde_json::{Value, json};

use super::checks::roles;
use crate::api::arangodb::fields::Fields;
use crate::model::arangodb::Role;
use crate::names::actions::TIMED_ACTIONS;

/// Unsupported fields that are not reported while they are false. kube-arangodb writes its defaults into the spec, so
/// exported manifests are full of them.
const FALSE_BY_DEFAULT: [&str; 7] = [
    "autoRecover",
    "autoUpgrade",
    "debugLog",
    "downtimeAllowed",
    "enabled",
    "extendedRotationCheck",
    "volumeAllowShrink",
];

fn is_default(name: &str, value: &Value) -> bool {
    match (name, value) {
        (_, Value::Bool(false)) => FALSE_BY_DEFAULT.contains(&name),
        ("networkAttachedVolumes", Value::Bool(true)) => true,
        ("architecture", _) => *value == json!(["amd64"]) || *value == json!([]),
        ("communicationMethod", _) => value == "headless",
        ("memberPropagationMode", _) => value == "always",
        ("sync" | "chaos", Value::Object(_)) => value["enabled"] != true,
        (_, Value::Object(fields)) => fields.iter().all(|(name, value)| is_default(name, value)),
        (_, Value::Array(items)) => items.is_empty(),
        _ => value.is_null() || value == "",
    }
}

pub fn paths(text: &Value, fields: &Fields) -> Vec<String> {
    let mut text = text.clone();
    let syncs = text["sync"]["enabled"] == true;
    let used = roles(fields);
    let mut paths = Vec::new();
    if let Some(text) = text.as_object_mut() {
        let unused = Role::ALL.iter().filter(|role| !used.contains(role)).map(|role| role.group());
        text.retain(|name, _| syncs || !["syncmasters", "syncworkers"].contains(&name.as_str()));
        for group in unused {
            let Some(mut settings) = text.remove(group) else { continue };
            // kube-arangodb writes a volume's size even into the groups that the mode has no use for.
            if let Some(settings) = settings.as_object_mut() {
                settings.retain(|name, _| !["volumeClaimTemplate", "resources"].contains(&&**name));
            }
            paths.extend((!is_default(group, &settings)).then(|| format!("spec.{group}")));
        }
    }
    // A field that is missing after the spec was parsed and serialized again is one that the operator does not read.
    compare("spec", &text, &json!(fields), &mut paths);

    let no_login = fields.auth.jwt_secret_name.as_deref() == Some("None");
    let root = &text["bootstrap"]["passwordSecretNames"]["root"];
    let single = used == [Role::Single];
    let access = &fields.external_access;
    let no_service = matches!(access.type_.as_deref(), Some("None" | "Managed"));
    let no_balancer = no_service || access.type_.as_deref() == Some("NodePort");
    let has_ranges =
        access.load_balancer_source_ranges.as_ref().is_some_and(|ranges| !ranges.is_empty());
    let ineffective = [
        ("externalAccess.type", access.type_.as_deref() == Some("Managed")),
        ("externalAccess.advertisedEndpoint", single && access.advertised_endpoint.is_some()),
        ("externalAccess.loadBalancerSourceRanges", no_balancer && has_ranges),
        ("externalAccess.nodePort", no_service && access.node_port.is_some_and(|port| port != 0)),
        ("bootstrap.passwordSecretNames.root", no_login && root.is_string() && root != "None"),
        ("database.maintenance", single && fields.database.maintenance == Some(true)),
        (
            "coordinators.volumeClaimTemplate",
            !single && fields.coordinators.volume_claim_template.is_some(),
        ),
        (
            "coordinators.storageClassName",
            !single && fields.coordinators.storage_class_name.is_some(),
        ),
    ];
    paths
        .extend(ineffective.iter().filter(|(_, set)| *set).map(|(path, _)| format!("spec.{path}")));
    let names = fields.tls.alt_names.iter().flatten().enumerate();
    let mail = names.filter(|(_, name)| name.contains('@'));
    paths.extend(mail.map(|(index, _)| format!("spec.tls.altNames[{index}]")));
    let actions = fields.timeouts.actions.iter().flat_map(|actions| actions.keys());
    let unknown = actions.filter(|action| !TIMED_ACTIONS.contains(&action.as_str()));
    paths.extend(unknown.map(|action| format!("spec.timeouts.actions.{action}")));
    paths
}

fn compare(path: &str, written: &Value, read: &Value, paths: &mut Vec<String>) {
    match written {
        Value::Object(fields) => {
            for (name, value) in fields {
                let path = format!("{path}.{name}");
                match read.get(name) {
                    Some(read) => compare(&path, value, read, paths),
                    None if is_default(name, value) => {}
                    None => paths.push(path),
                }
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                compare(&format!("{path}[{index}]"), item, &read[index], paths);
            }
        }
        _ => {}
    }
}
