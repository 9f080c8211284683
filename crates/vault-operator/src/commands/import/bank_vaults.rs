//! Reads the `Vault` resource of bank-vaults' operator: the pods that it asks for, and the `${ }` templates in it.

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::StatefulSet;
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use operator_core::import::UNKNOWN;
use operator_core::text;
use serde_json::{Value, json};

use crate::model::configuration::ACCESSOR;

/// The kind as kubectl takes it. A bare `vault` may mean ours.
pub const KUBECTL_KIND: &str = "vaults.vault.banzaicloud.com";
/// The label by which its operator marks a resource's objects.
pub const RESOURCE_LABEL: &str = "vault_cr";

/// The fields that the new resource takes over, or that concern only bank-vaults' own containers and their start.
const HANDLED: &str = "size image config configPath externalConfig unsealConfig envsConfig vaultEnvsConfig \
    credentialsConfig annotations vaultAnnotations vaultLabels vaultPodSpec affinity podAntiAffinity nodeAffinity \
    nodeSelector tolerations securityContext serviceAccount volumes volumeMounts volumeClaimTemplates resources \
    vaultContainers vaultInitContainers serviceType servicePorts loadBalancerIP serviceRegistrationEnabled \
    serviceMonitorEnabled existingTlsSecretName tlsAdditionalHosts bankVaultsImage statsdDisabled ingress caNamespaces";

pub fn kind() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("vault.banzaicloud.com", "v1alpha1", "Vault"))
}

/// Whether a field asks for anything. Its operator writes empty values back into the resource.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(is_set),
        other => ![Value::Null, json!(false), json!(""), json!([])].contains(other),
    }
}

/// The fields of the spec that are set and have no counterpart.
pub fn unhandled(spec: &Value) -> impl Iterator<Item = &String> {
    let is_handled = |name: &str| HANDLED.split_whitespace().any(|field| field == name);
    let fields = spec.as_object().into_iter().flatten();
    fields.filter(move |(name, value)| is_set(value) && !is_handled(name)).map(|(name, _)| name)
}

/// The items of several lists, of which any may be absent.
fn joined<const N: usize>(lists: [&Value; N]) -> Value {
    lists.into_iter().filter_map(Value::as_array).flatten().cloned().collect()
}

/// The entries of several maps, of which any may be absent. A later one wins.
fn merged<const N: usize>(maps: [&Value; N]) -> Value {
    Value::Object(maps.into_iter().filter_map(Value::as_object).flat_map(Clone::clone).collect())
}

/// The StatefulSet that the resource asks for, without what its operator adds for its own use. Vault's container is the
/// first, and its variables start with `vaultEnvsConfig`.
pub fn workload(resource: &DynamicObject) -> Result<StatefulSet> {
    let name = resource.name_any();
    let spec = &resource.data["spec"];
    let selector = json!({ "app.kubernetes.io/name": "vault", RESOURCE_LABEL: name });

    let credentials = &spec["credentialsConfig"];
    let path = credentials["path"].as_str().unwrap_or_default();
    let with = |field: &str, item: Value| {
        if is_set(&credentials[field]) { json!([item]) } else { Value::Null }
    };
    let variables = with("env", json!({ "name": credentials["env"], "value": path }));
    let secret = json!({ "secretName": credentials["secretName"] });
    let volumes = with("secretName", json!({ "name": "credentials", "secret": secret }));
    let file = path.rsplit('/').next();
    let mounts =
        with("secretName", json!({ "name": "credentials", "mountPath": path, "subPath": file }));
    let server = json!([{
        "name": "vault",
        "image": spec["image"].as_str().filter(|image| !image.is_empty()).unwrap_or("hashicorp/vault:latest"),
        "resources": spec["resources"]["vault"],
        "env": joined([&spec["vaultEnvsConfig"], &variables]),
        "volumeMounts": joined([&spec["volumeMounts"], &mounts]),
    }]);

    let apart = spec["podAntiAffinity"].as_str().filter(|key| !key.is_empty()).map(|key| {
        let term = json!({ "topologyKey": key, "labelSelector": { "matchLabels": selector } });
        json!({ "requiredDuringSchedulingIgnoredDuringExecution": [term] })
    });
    let given = |field: &str| Some(&spec[field]).filter(|value| is_set(value));
    let affinity = json!({ "podAntiAffinity": apart, "nodeAffinity": given("nodeAffinity") });
    let own = &spec["vaultPodSpec"];
    let pod = text::without_nulls(json!({
        "containers": joined([&server, &spec["vaultContainers"], &own["containers"]]),
        "initContainers": joined([&spec["vaultInitContainers"], &own["initContainers"]]),
        "volumes": joined([&spec["volumes"], &volumes, &own["volumes"]]),
        "tolerations": Some(joined([&spec["tolerations"], &own["tolerations"]])).filter(is_set),
        "affinity": given("affinity").or(Some(&affinity).filter(|affinity| is_set(affinity))),
        "nodeSelector": given("nodeSelector"),
        "securityContext": given("securityContext"),
        "serviceAccountName": given("serviceAccount"),
    }));
    let metadata = json!({
        "labels": merged([&spec["vaultLabels"], &selector]),
        "annotations": merged([&spec["annotations"], &spec["vaultAnnotations"]]),
    });
    let set = json!({ "metadata": { "name": name }, "spec": {
        "replicas": spec["size"].as_i64().unwrap_or(1),
        "selector": { "matchLabels": selector },
        "template": { "metadata": metadata, "spec": merged([own, &pod]) },
        "volumeClaimTemplates": spec["volumeClaimTemplates"],
    }});
    // serde's own message would quote the value.
    serde_json::from_value(text::without_nulls(set))
        .ok()
        .with_context(|| format!("the pod settings of Vault {name} are malformed"))
}

/// The variable that a template's inside names, as `.Env.NAME` or as `env` and the name in quotes.
fn variable(inside: &str) -> Option<&str> {
    inside
        .strip_prefix(".Env.")
        .filter(|name| !name.contains([' ', '|']))
        .or(argument(inside, "env"))
}

fn argument<'a>(inside: &'a str, function: &str) -> Option<&'a str> {
    let quoted = inside.strip_prefix(function)?.trim_start();
    let text = quoted.strip_prefix(['`', '"'])?.strip_suffix(['`', '"'])?;
    Some(text).filter(|text| !text.contains(['`', '"']))
}

/// The variable, if the text is a template that only names one.
pub fn whole_variable(text: &str) -> Option<&str> {
    variable(text.strip_prefix("${")?.strip_suffix('}')?.trim())
}

/// Fills in the templates that name a variable or an auth method's accessor. Any other becomes a placeholder.
pub fn expand(text: &str, lookup: impl Fn(&str) -> Option<String>) -> String {
    let mut parts = text.split("${");
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (inside, rest) = part.split_once('}').unwrap_or_default();
        let accessor = argument(inside.trim(), "accessor");
        let accessor = accessor.map(|path| format!("{ACCESSOR}{}", path.trim_end_matches('/')));
        result += &accessor.or_else(|| lookup(variable(inside.trim())?)).unwrap_or(UNKNOWN.into());
        result += rest;
    }
    result
}
