//! The new `VaultService` while it is put together: its spec, what the user has to provide, and what is left out.

use k8s_openapi::api::core::v1::SecretKeySelector;
use operator_core::import::Notes;
use serde_json::{Value, json};

use super::settings::Setting;

#[derive(Default)]
pub struct Draft {
    pub name: String,
    pub spec: Value,
    /// The settings for the ConfigMap with `vault.hcl`.
    pub config: Vec<Setting>,
    pub notes: Notes,
    /// The credentials that stand in the old object as plain text: the key that each gets in a Secret, and its path there.
    pub copied: Vec<(String, Vec<Value>)>,
    /// The credentials that the user types: the key that each gets in a Secret, and the prompt that asks for it.
    pub asked: Vec<(String, String)>,
    /// The old server's TLS files for etcd: the key that each gets in a Secret, and where it is now.
    pub etcd_files: Vec<(&'static str, SecretKeySelector)>,
    /// The host names that clients use today.
    pub hosts: Vec<String>,
}

impl Draft {
    /// The name of an object that goes with the new resource.
    pub fn with(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.name)
    }

    /// Has the steps copy the value at `path` of the old object into a Secret, and returns where it will be.
    pub fn copy(&mut self, name: &str, path: Vec<Value>) -> Value {
        let name: String = name
            .chars()
            .filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_')
            .take(100)
            .collect();
        let key = format!("{}-{name}", self.copied.len() + 1);
        self.copied.push((key.clone(), path));
        json!({ "name": self.with("values"), "key": key })
    }

    /// Has the steps ask the user for a setting of the seal, and returns where it will be.
    pub fn ask_for(&mut self, setting: &str) -> Value {
        self.asked.push((setting.into(), format!("The seal's {setting}")));
        json!({ "name": self.with("seal"), "key": setting })
    }

    /// Appends an item to a list in `spec.pod`.
    pub fn add_to_pod(&mut self, list: &str, item: Value) {
        match &mut self.spec["pod"][list] {
            Value::Array(items) => items.push(item),
            absent => *absent = json!([item]),
        }
    }
}
