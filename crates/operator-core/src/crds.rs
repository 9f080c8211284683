//! Completes the CustomResourceDefinitions that kube derives from Rust types: adds validation rules and size
//! limits, and corrects the schema.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
    ValidationRule,
};

use crate::limits;

/// The schema of each version.
pub fn schemas(crd: &mut CustomResourceDefinition) -> impl Iterator<Item = &mut JSONSchemaProps> {
    let versions = crd.spec.versions.iter_mut();
    versions.filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
}

/// Makes the CRD refuse names that do not match `pattern` and fields over the [`limits`], and gives new
/// objects a default status.
///
/// Names are restricted because a resource's name becomes part of the names of the objects made for it, which have
/// stricter rules. `rule` completes the message "metadata.name must ...". Without the default status, kstatus would
/// treat a new object as already reconciled.
pub fn finish(
    mut crd: CustomResourceDefinition,
    pattern: &str,
    rule: &str,
) -> CustomResourceDefinition {
    for schema in schemas(&mut crd) {
        correct(schema);
        if let Some(spec) = schema.properties.as_mut().and_then(|fields| fields.get_mut("spec")) {
            limit_sizes("spec", spec);
        }
        schema.x_kubernetes_validations.get_or_insert_default().push(ValidationRule {
            rule: format!("self.metadata.name.matches('{pattern}')"),
            message: Some(format!("metadata.name must {rule}")),
            ..ValidationRule::default()
        });
        if let Some(status) = schema.properties.as_mut().and_then(|fields| fields.get_mut("status"))
        {
            let generation = crate::conditions::never_observed();
            status.default = Some(JSON(serde_json::json!({ "observedGeneration": generation })));
        }
    }
    crd
}

/// Removes the descriptions beneath each field that `embedded` names, whose type is Kubernetes' own. With them, a
/// definition that embeds containers or volumes is too large for `kubectl apply`.
pub fn drop_embedded_descriptions(schema: &mut JSONSchemaProps, embedded: &[&str]) {
    drop_descriptions(schema, embedded, false);
}

fn drop_descriptions(schema: &mut JSONSchemaProps, embedded: &[&str], is_inside: bool) {
    let item = match &mut schema.items {
        Some(JSONSchemaPropsOrArray::Schema(item)) => Some(("", &mut **item)),
        _ => None,
    };
    let fields = schema.properties.iter_mut().flatten().map(|(name, field)| (name.as_str(), field));
    for (name, field) in fields.chain(item) {
        if is_inside {
            field.description = None;
        }
        drop_descriptions(field, embedded, is_inside || embedded.contains(&name));
    }
    if let Some(JSONSchemaPropsOrBool::Schema(values)) = &mut schema.additional_properties {
        values.description = None;
    }
}

/// Sets a maximum size on every list, map and string in the field `name`, unless it already has one.
fn limit_sizes(name: &str, schema: &mut JSONSchemaProps) {
    let most = |limit: usize| i64::try_from(limit).ok();
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        schema.max_items = schema.max_items.or(most(limits::items_in(name)));
        limit_sizes("", item);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(entry)) = &mut schema.additional_properties {
        schema.max_properties = schema.max_properties.or(most(limits::ITEMS));
        limit_sizes("", entry);
    }
    if schema.type_.as_deref() == Some("string") && schema.enum_.is_none() {
        schema.max_length = schema.max_length.or(most(limits::STRING));
    }
    schema.properties.iter_mut().flatten().for_each(|(name, field)| limit_sizes(name, field));
}

/// Corrects the mistakes of a derived schema, at every depth.
fn correct(schema: &mut JSONSchemaProps) {
    // The library's schema of an embedded claim requires `metadata`, which Kubernetes' own does not.
    schema.required.iter_mut().for_each(|required| required.retain(|field| field != "metadata"));
    schema.required.take_if(|required| required.is_empty());
    // The API server refuses a null value even if the enum lists null. If the field is not nullable, it drops
    // the null instead, which is what the user means.
    if let Some(values) = &mut schema.enum_ {
        values.retain(|value| !value.0.is_null());
        schema.nullable = None;
    }
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        correct(item);
    }
    for (name, field) in schema.properties.iter_mut().flatten() {
        // A Pod accepts `cpu: 0.5`, which is neither an integer nor a string. A CRD schema cannot say "number
        // or string", so accept any value.
        if let ("limits" | "requests", Some(JSONSchemaPropsOrBool::Schema(quantity))) =
            (name.as_str(), &mut field.additional_properties)
        {
            quantity.x_kubernetes_preserve_unknown_fields =
                quantity.x_kubernetes_int_or_string.take();
        }
        correct(field);
    }
}
