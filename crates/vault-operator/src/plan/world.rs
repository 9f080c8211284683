use serde_json::{Value, json};
pub fn resource(spec: Value) -> crate::api::VaultService {
    serde_json::from_value(json!({"metadata": {"name": "v", "namespace": "ns"}, "spec": spec}))
        .unwrap()
}
