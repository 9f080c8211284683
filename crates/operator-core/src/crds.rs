//! What a derived CustomResourceDefinition still lacks.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps, JSONSchemaPropsOrArray, ValidationRule,
};

/// The schema of each version.
pub fn schemas(crd: &mut CustomResourceDefinition) -> impl Iterator<Item = &mut JSONSchemaProps> {
    let versions = crd.spec.versions.iter_mut();
    versions.filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
}

/// Refuses names that do not match `pattern`, and gives a new object a status that is not yet observed.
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
    schema.properties.iter_mut().flatten().for_each(|(_, field)| mend(field));
}
