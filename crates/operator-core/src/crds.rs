//! What a derived CustomResourceDefinition still lacks.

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

/// Refuses names that do not match `pattern` and fields over the [`limits`], and gives a new object a status
/// that is not yet observed.
///
/// A resource's name becomes part of its children's, which have stricter rules. `rule` completes
/// "metadata.name must ...". Without the status, kstatus would take a new object for a finished one.
pub fn finish(
    mut crd: CustomResourceDefinition,
    pattern: &str,
    rule: &str,
) -> CustomResourceDefinition {
    for schema in schemas(&mut crd) {
        mend(schema);
        if let Some(spec) = schema.properties.as_mut().and_then(|fields| fields.get_mut("spec")) {
            bound("spec", spec);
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

/// Gives every list, map and string below the field `name` a bound, unless it has its own.
fn bound(name: &str, schema: &mut JSONSchemaProps) {
    let most = |limit: usize| i64::try_from(limit).ok();
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        schema.max_items = schema.max_items.or(most(limits::items_in(name)));
        bound("", item);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(entry)) = &mut schema.additional_properties {
        schema.max_properties = schema.max_properties.or(most(limits::ITEMS));
        bound("", entry);
    }
    if schema.type_.as_deref() == Some("string") && schema.enum_.is_none() {
        schema.max_length = schema.max_length.or(most(limits::STRING));
    }
    schema.properties.iter_mut().flatten().for_each(|(name, field)| bound(name, field));
}

/// Takes out what the derived schemas get wrong, at every depth.
fn mend(schema: &mut JSONSchemaProps) {
    // The library's schema of an embedded claim requires `metadata`, which Kubernetes' own does not.
    schema.required.iter_mut().for_each(|required| required.retain(|field| field != "metadata"));
    schema.required.take_if(|required| required.is_empty());
    // The API server refuses a null even where the enumeration lists it. It drops one that is not nullable.
    if let Some(values) = &mut schema.enum_ {
        values.retain(|value| !value.0.is_null());
        schema.nullable = None;
    }
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        mend(item);
    }
    for (name, field) in schema.properties.iter_mut().flatten() {
        // A Pod takes `cpu: 0.5`, which is neither an integer nor a string. No schema says "number or string".
        if let ("limits" | "requests", Some(JSONSchemaPropsOrBool::Schema(quantity))) =
            (name.as_str(), &mut field.additional_properties)
        {
            quantity.x_kubernetes_preserve_unknown_fields =
                quantity.x_kubernetes_int_or_string.take();
        }
        mend(field);
    }
}
