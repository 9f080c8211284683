//! Builds the one merge patch that records a workload's sources and starts its rollout.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::{self, Store, reloader};
use crate::observe::Origin;
use crate::plan::Change;
use crate::record::Record;
use crate::spec::Workload;

/// Writes the record, or removes it. It fails if the workload has changed since it was read.
pub fn record(workload: &Workload, record: Option<&Record>) -> Value {
    let text = record.and_then(|record| serde_json::to_string(record).ok());
    json!({ "metadata": { "resourceVersion": workload.version, "annotations": { api::OBSERVED: text } } })
}

/// Also starts a rollout. With `containers`, the changes go into variables instead of an annotation.
pub fn rollout(
    workload: &Workload,
    new: &Record,
    changes: &[Change],
    mut containers: Option<Value>,
    now: Timestamp,
) -> Value {
    let mut patch = record(workload, Some(new));
    if workload.restarts {
        patch["spec"] = json!({ "restartAt": format!("{now:.0}") });
        return patch;
    }
    let mut annotations = json!({ api::ROLLOUT: format!("{}@{now:.3}", new.serial) });
    for change in changes {
        match (&change.origin, &mut containers) {
            (Origin::Vault, _) => {
                if let Some(vault) = &workload.vault {
                    annotations[vault.counter] = vault.count.saturating_add(1).to_string().into();
                }
            }
            (Origin::Object { store, name, container }, containers) => {
                let container = container.as_ref().unwrap_or(&workload.first_container);
                if let Some(containers) = containers {
                    set_variable(
                        containers,
                        container,
                        &variable(*store, name),
                        &change.fingerprint,
                    );
                    continue;
                }
                let source = json!({
                    "type": store.lower_case().to_uppercase(),
                    "name": name,
                    "namespace": workload.id.key.namespace,
                    "hash": change.fingerprint,
                    "containerRefs": [container],
                    "observedAt": now.as_second(),
                });
                annotations[reloader::LAST_RELOADED_FROM] = source.to_string().into();
            }
        }
    }
    patch["spec"] = json!({ "template": { "metadata": { "annotations": annotations } } });
    if let Some(containers) = containers {
        patch["spec"]["template"]["spec"] = json!({ "containers": containers });
    }
    patch
}

fn variable(store: Store, name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    format!("STAKATER_{}_{store}", words.collect::<Vec<_>>().join("_")).to_uppercase()
}

fn set_variable(containers: &mut Value, container: &str, name: &str, value: &str) {
    let mut all = containers.as_array_mut().into_iter().flatten();
    let Some(container) = all.find(|it| it["name"] == container) else { return };
    let variable = json!({ "name": name, "value": value });
    let Some(variables) = container["env"].as_array_mut() else {
        container["env"] = json!([variable]);
        return;
    };
    match variables.iter_mut().find(|it| it["name"] == name) {
        Some(old) => *old = variable,
        None => variables.push(variable),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_named_as_reloader_names_it_and_replaced_in_place() {
        let name = variable(Store::ConfigMap, "my--app.v2");
        assert_eq!(name, "STAKATER_MY_APP_V2_CONFIGMAP");
        let mut containers = json!([{ "name": "a" }, { "name": "b", "env": [{ "name": name, "value": "old" }, { "name": "X" }] }]);
        set_variable(&mut containers, "b", &name, "new");
        assert_eq!(
            containers,
            json!([{ "name": "a" }, { "name": "b", "env": [{ "name": name, "value": "new" }, { "name": "X" }] }])
        );
    }
}
