//! The new `Redis` resource while it is put together: its spec, what the user has to provide, and what is left out.

use k8s_openapi::api::core::v1::SecretKeySelector;
use operator_core::import::Notes;
use serde_json::{Value, json};

use crate::names;

pub struct Draft {
    pub name: String,
    pub spec: Value,
    pub notes: Notes,
    /// The passwords that no Secret holds yet: the key that each gets, and the prompt that asks for it.
    pub missing_passwords: Vec<(String, String)>,
    /// The old master's TLS files, if the import needs them copied: the key that each gets, and where it is now.
    pub source_files: Vec<(&'static str, SecretKeySelector)>,
}

impl Draft {
    pub fn new(name: String) -> Self {
        Self {
            name,
            spec: json!({}),
            notes: Notes::default(),
            missing_passwords: Vec::new(),
            source_files: Vec::new(),
        }
    }

    /// The Secret for [`Self::missing_passwords`].
    pub fn logins_secret(&self) -> String {
        names::child(&self.name) + "-logins"
    }

    /// The Secret for [`Self::source_files`].
    pub fn source_secret(&self) -> String {
        names::child(&self.name) + "-source-tls"
    }

    /// Has the printed instructions ask the user for a password, and returns where it will be.
    pub fn ask_for(&mut self, key: &str, whose: &str) -> SecretKeySelector {
        self.missing_passwords.push((key.into(), format!("Password of {whose}")));
        SecretKeySelector { name: self.logins_secret(), key: key.into(), optional: None }
    }
}
