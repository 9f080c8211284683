//! `cargo xtask gen-docs`: writes each operator's reference page from its CRDs, its `--help` and its chart's
//! values.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::cargo::{self, Profile};
use crate::generated::{self, Args, Files};
use crate::tools;
use crate::workspace::{self, Operator};

const COMMAND: &str = "cargo xtask gen-docs";

/// Fields whose subfields the reference leaves out, mostly because they are Kubernetes' own types and
/// documented there.
const EMBEDDED: [&str; 25] = [
    "affinity",
    "clients",
    "conditions",
    "dataVolumeClaimTemplate",
    "env",
    "envFrom",
    "etcdEnv",
    "imagePullSecrets",
    "passwordSecretRef",
    "persistentVolumeClaimSpec",
    "resources",
    "scrapers",
    "secretKeyRef",
    "securityContext",
    "sidecars",
    "tolerations",
    "topologySpreadConstraints",
    "volumeMounts",
    "volumes",
    "Redis.spec.initContainers",
    "VaultService.spec.pod.initContainers",
    "VaultService.spec.networkPolicy.metrics",
    // These have the fields of `dbservers`.
    "ArangoDeployment.spec.agents",
    "ArangoDeployment.spec.coordinators",
    "ArangoDeployment.spec.single",
];

pub fn run(args: &Args) -> Result<()> {
    let operators = workspace::or_all(&args.operators);
    let names: Vec<_> = operators.iter().map(|operator| operator.name).collect();
    let mut files = Files::new();
    for (operator, binary) in operators.into_iter().zip(cargo::build(&names, Profile::Dev)?) {
        let path = workspace::root().join(format!("docs/reference/{}.md", operator.name));
        files.insert(path, Some(page(operator, &binary)?));
    }
    generated::sync(&files, args.check, COMMAND)
}

fn page(operator: Operator, binary: &Path) -> Result<String> {
    // Clear the environment, because `--help` shows the values of the variables that are set.
    let ask = |argument| tools::output(Command::new(binary).arg(argument).env_clear());
    let name = operator.name;
    let mut page = format!(
        "<!-- Written by `{COMMAND}`. Do not edit. -->\n# Reference of {name}\n\n\
         [Its page](../{name}.md) says how to use all this.\n"
    );
    let crds: Vec<Value> = serde_saphyr::from_multiple(&ask("crds")?)?;
    for crd in &crds {
        let (kind, version) = (text(&crd["spec"]["names"]["kind"]), &crd["spec"]["versions"][0]);
        let api = format!("{}/{}", text(&crd["spec"]["group"]), text(&version["name"]));
        writeln!(
            page,
            "\n## {kind}\n\n`apiVersion: {api}`\n\n| Field | Type | Meaning |\n|---|---|---|"
        )?;
        for part in ["spec", "status"] {
            rows(&version["schema"]["openAPIV3Schema"]["properties"][part], kind, part, &mut page)?;
        }
    }
    writeln!(page, "\n## Command line\n\n```text\n{}\n```", ask("-h")?.trim_end())?;
    let values = fs::read_to_string(operator.chart().join("values.yaml"))?;
    let (_, values) = values.split_once("\n\n").context("values.yaml has no header")?;
    writeln!(page, "\n## Chart values\n\n```yaml\n{values}```")?;
    Ok(page)
}

/// Adds a table row for each field beneath `path`. Fails if a field has no description.
fn rows(schema: &Value, kind: &str, path: &str, page: &mut String) -> Result<()> {
    for (inner, mark) in [("items", "[]"), ("additionalProperties", ".*")] {
        if schema[inner].is_object() {
            return rows(&schema[inner], kind, &format!("{path}{mark}"), page);
        }
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let (required, path) = (schema["required"].as_array(), format!("{path}.{name}"));
        let meaning = field["description"].as_str();
        let meaning = meaning.with_context(|| format!("{kind}'s {path} needs a doc comment"))?;
        let meaning = meaning.split_whitespace().collect::<Vec<_>>().join(" ");
        let meaning = meaning.replace('|', "\\|").replace('<', "&lt;");
        let required = if required.is_some_and(|names| names.contains(&name[..].into())) {
            ", required"
        } else {
            ""
        };
        writeln!(page, "| `{path}` | {}{required} | {meaning} |", type_of(field))?;
        if !EMBEDDED.contains(&&name[..]) && !EMBEDDED.contains(&&format!("{kind}.{path}")[..]) {
            rows(field, kind, &path, page)?;
        }
    }
    Ok(())
}

fn type_of(field: &Value) -> String {
    if let Some(choices) = field["enum"].as_array() {
        let choices = choices.iter().filter_map(Value::as_str).map(|choice| format!("`{choice}`"));
        return choices.collect::<Vec<_>>().join(", ");
    }
    match (field["type"].as_str(), &field["additionalProperties"]) {
        (Some("array"), _) => format!("list of {}", type_of(&field["items"])),
        (_, values @ Value::Object(_)) => format!("map of {}", type_of(values)),
        (name, _) => name.unwrap_or("any").to_owned(),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_of_ours_needs_a_description_and_one_of_kubernetes_does_not() {
        let schema = |name: &str| {
            let item = json!({ "type": "object", "properties": { "key": { "type": "string" } } });
            json!({ "properties": { name: { "description": "A | b", "type": "array", "items": item } } })
        };
        let mut page = String::new();
        rows(&schema("tolerations"), "Thing", "spec", &mut page).unwrap();
        assert_eq!(page, "| `spec.tolerations` | list of object | A \\| b |\n");
        let error = rows(&schema("users"), "Thing", "spec", &mut page).unwrap_err();
        assert_eq!(error.to_string(), "Thing's spec.users[].key needs a doc comment");
    }
}
