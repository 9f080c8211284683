//! The successor of an `EtcdCluster`, whether the CoreOS etcd operator or this one runs it.

use anyhow::Result;
use kube::ResourceExt;
use kube::api::DynamicObject;
use operator_core::Key;
use operator_core::import::{may_hold_secret, quoted};
use serde_json::{Value, json};

use super::draft::{Draft, step};
use crate::names::etcd::{CLIENT_PORT, labels};

/// The version that the CoreOS operator runs if the spec names none.
const COREOS_DEFAULT: &str = "3.2.13";

pub fn carry(old: &DynamicObject, draft: &mut Draft) -> Result<()> {
    let name = old.name_any();
    let (given, status) = (&old.data["spec"], &old.data["status"]);
    let key = |name: &str| Key::new(&draft.objects.namespace, name);
    draft.old_labels = labels(&key(&name));
    let new_labels = labels(&key(&draft.name));

    let mut left_out = Vec::new();
    for (field, value) in given.as_object().into_iter().flatten() {
        match field.as_str() {
            "size"
            | "repository"
            | "pod"
            | "auth"
            | "compaction"
            | "networkPolicy"
            | "persistentVolumeClaimRetentionPolicy" => {
                draft.spec[field] = value.clone();
            }
            "version" | "paused" | "TLS" | "importFrom" | "restore" => {}
            _ => left_out.push(field.clone()),
        }
    }
    let versions = [&status["currentVersion"], &given["version"]].map(Value::as_str);
    draft.set_version(
        versions.into_iter().flatten().find(|text| !text.is_empty()).unwrap_or(COREOS_DEFAULT),
    )?;

    if let Some(pod) = draft.spec.get_mut("pod").and_then(Value::as_object_mut) {
        let unsupported = ["busyboxImage", "DNSTimeoutInSecond"].into_iter();
        left_out.extend(
            unsupported.filter_map(|field| pod.remove(field).map(|_| format!("pod.{field}"))),
        );
        if let Some(Value::Array(variables)) = pod.get_mut("etcdEnv") {
            let is_risky = |variable: &mut Value| {
                variable["value"].is_string()
                    && variable["name"] != "ETCD_AUTH_TOKEN_TTL"
                    && may_hold_secret(&variable.to_string())
            };
            let risky = variables.extract_if(.., is_risky);
            left_out.extend(risky.map(|variable| format!("pod.etcdEnv {}", variable["name"])));
        }
        if let Some(affinity) = pod.get_mut("affinity") {
            rename(affinity, &name, &new_labels["etcd_cluster"]);
        }
    }
    draft.notes.add_each("These fields are left out", left_out);
    if given["pod"]["persistentVolumeClaimSpec"].is_null() && given["pod"]["ephemeral"] != true {
        draft.notes.add("Each new member gets a volume of 8Gi. Set pod.persistentVolumeClaimSpec for another size.");
    }

    let is_set = |secret: &str| {
        given["TLS"]["static"]["member"][secret].as_str().is_some_and(|name| !name.is_empty())
    };
    anyhow::ensure!(
        given["TLS"]["generated"].is_null(),
        "{name} has generated certificates, so its members would trust no new one. Move it by a snapshot and spec.restore"
    );
    let has_tls = is_set("serverSecret");
    draft.ask_for_certificates(is_set("peerSecret"), has_tls);
    let scheme = if has_tls { "https" } else { "http" };
    let endpoint =
        format!("{scheme}://{name}-client.{}.svc:{CLIENT_PORT}", draft.objects.namespace);
    draft.spec["importFrom"] = json!({ "endpoints": [endpoint] });

    let pause = quoted(r#"{"spec":{"paused":true}}"#);
    draft.before.push(step(
        "Pause the old resource, or its operator would undo the move. Nothing heals it from then on.",
        [draft.kubectl.with(format!("patch etcd {name} --type=merge -p {pause}"))],
    ));
    draft.after.push(step(
        "Delete the old resource, and with it its pods. The CoreOS operator's volumes go too.",
        [draft.kubectl.with(format!("delete etcd {name}"))],
    ));
    Ok(())
}

/// Turns each selector of the old members' label `etcd_cluster` to the new members.
fn rename(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, old, new)),
        Value::Object(fields) => {
            let is_expression = fields.get("key").is_some_and(|key| key == "etcd_cluster");
            for (name, field) in fields {
                match field {
                    Value::Array(values) if is_expression => {
                        values
                            .iter_mut()
                            .filter(|value| **value == old)
                            .for_each(|value| *value = new.into());
                    }
                    _ if name == "etcd_cluster" && *field == old => *field = new.into(),
                    _ => rename(field, old, new),
                }
            }
        }
        _ => {}
    }
}
