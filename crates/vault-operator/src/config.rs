//! The one `vault.hcl` that the pods read: the user's settings, then ours.
//!
//! A change to the text replaces every pod, so it must stay the same from one release to the next.

use std::collections::BTreeMap;

use hcl_edit::structure::Body;
use operator_core::Failure;

use crate::api::{Seal, VaultService, set};
use crate::names::{CLIENT_PORT, CLUSTER_PORT, Names, STORE, TLS_DIR, VOLUME_DIR};
use crate::spec::invalid;

pub const SHAMIR: &str = "shamir";

/// Settings of the user's that ours replace.
const REPLACED: [&str; 8] = [
    "storage",
    "backend",
    "ha_storage",
    "ha_backend",
    "listener",
    "api_addr",
    "cluster_addr",
    "disable_mlock",
];
/// The settings of Vault's seals that hold a credential.
const CREDENTIALS: [&str; 6] =
    ["token", "secret_key", "session_token", "client_secret", "access_secret", "pin"];
const SIZE_LIMIT: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub text: String,
    /// The type of seal that it sets.
    pub seal: String,
}

pub fn render(vault: &VaultService, user: &str) -> Result<Config, Failure> {
    let refuse = |cause: &str| {
        let map = set(&vault.spec.config_map_name).unwrap_or_default();
        let message = format!("spec.configMapName: vault.hcl in ConfigMap {map} {cause}");
        Failure::terminal("InvalidConfig", message)
    };
    if user.len() > SIZE_LIMIT {
        return Err(refuse("is larger than 64 KiB"));
    }
    // The parser's own text quotes the line, which may hold a credential.
    let mut body: Body =
        format!("{user}\n").parse().map_err(|error: hcl_edit::parser::Error| {
            refuse(&format!("is not valid HCL at line {}", error.location().line()))
        })?;
    for name in REPLACED {
        body.remove_blocks(name);
        body.remove_attribute(name);
    }
    if let Some(name) = ["telemetry", "seal"].into_iter().find(|name| body.has_attribute(name)) {
        return Err(refuse(&format!("must write {name} as a block, with no equals sign")));
    }

    let mut telemetry: BTreeMap<_, _> =
        [("disable_hostname", "true"), ("prometheus_retention_time", "\"24h\"")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into();
    for block in body.remove_blocks("telemetry") {
        for attribute in block.body.attributes() {
            let value = attribute.value.to_string();
            telemetry.insert(attribute.key.as_str().to_owned(), value.trim().to_owned());
        }
    }

    let theirs = body.get_blocks("seal").find_map(|block| block.labels.first());
    let ours = vault.spec.unseal.as_ref().and_then(|unseal| unseal.seal.as_ref());
    let (seal, stanza) = match (theirs, ours) {
        (Some(_), Some(_)) => return Err(refuse("has a seal, and so has spec.unseal. Remove one")),
        (Some(label), None) => (label.as_str().to_owned(), String::new()),
        (None, Some(seal)) => (seal.type_.clone(), seal_stanza(seal)?),
        (None, None) => (SHAMIR.to_owned(), String::new()),
    };
    let parts = [body.to_string(), own_settings(vault), block("telemetry", &telemetry), stanza];
    let parts: Vec<_> =
        parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()).collect();
    Ok(Config { text: parts.join("\n\n") + "\n", seal })
}

/// Nodes join through the Service, so that the text does not depend on their number.
fn own_settings(vault: &VaultService) -> String {
    let host = Names::of(vault).host();
    let multiplier = vault.raft().and_then(|raft| raft.performance_multiplier).unwrap_or(1);
    format!(
        r#"disable_mlock = true

listener "tcp" {{
  address = "[::]:{CLIENT_PORT}"
  cluster_address = "[::]:{CLUSTER_PORT}"
  tls_cert_file = "{TLS_DIR}/server.crt"
  tls_key_file = "{TLS_DIR}/server.key"
  telemetry {{
    unauthenticated_metrics_access = true
  }}
}}

storage "raft" {{
  path = "{VOLUME_DIR}/{STORE}"
  performance_multiplier = {multiplier}
  retry_join {{
    leader_api_addr = "https://{host}:{CLIENT_PORT}"
    leader_tls_servername = "{host}"
    leader_ca_cert_file = "{TLS_DIR}/server-ca.crt"
  }}
}}"#
    )
}

fn seal_stanza(seal: &Seal) -> Result<String, Failure> {
    let mut settings = BTreeMap::new();
    for (name, value) in seal.config.iter().flatten() {
        let refuse = |cause| invalid(format!("spec.unseal.seal.config: {name:?} {cause}"));
        let legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        if !name.starts_with(|c: char| c.is_ascii_lowercase()) || !name.chars().all(legal) {
            return Err(refuse("is not the name of a setting"));
        }
        if CREDENTIALS.contains(&name.as_str()) {
            return Err(refuse(
                "would end up in a ConfigMap. Pass it from a Secret in spec.pod.env",
            ));
        }
        // Within ${ }, Vault's parser no longer sees the quote that ends the text.
        if value.contains("${") {
            return Err(refuse("must not contain ${"));
        }
        settings.insert(name.clone(), serde_json::Value::from(value.as_str()).to_string());
    }
    Ok(block(&format!("seal {:?}", seal.type_), &settings))
}

fn block(head: &str, settings: &BTreeMap<String, String>) -> String {
    let lines: String =
        settings.iter().map(|(name, value)| format!("  {name} = {value}\n")).collect();
    format!("{head} {{\n{lines}}}")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::world::resource;

    fn with_seal(config: Value) -> Result<Config, Failure> {
        render(
            &resource(json!({ "unseal": { "seal": { "type": "transit", "config": config } } })),
            "",
        )
    }

    #[test]
    fn storage_and_listeners_are_replaced_and_telemetry_is_merged() {
        let user = "ui = true\ndisable_mlock = false\nstorage \"file\" {\n path = \"/x\"\n}\n\
                    listener \"tcp\" { tls_disable = 1 }\n\
                    telemetry {\n disable_hostname = false # ours\n statsd_address = \"a:1\"\n}";
        let text = render(&resource(json!({})), user).unwrap().text;
        let body: Body = text.parse().unwrap();
        for name in ["storage", "listener", "telemetry"] {
            assert_eq!(body.get_blocks(name).count(), 1, "{text}");
        }
        for kept in
            ["ui = true", "disable_hostname = false", "statsd_address", "prometheus_retention"]
        {
            assert!(text.contains(kept), "{text}");
        }
        assert!(!text.contains("/x") && !text.contains("tls_disable"), "{text}");
    }

    #[test]
    fn bad_text_is_refused_without_being_quoted() {
        let refusal = |user: &str| render(&resource(json!({})), user).unwrap_err().to_string();
        let message = refusal("ui = true\ntoken = hunter2 oops");
        assert!(message.contains("line 2") && !message.contains("hunter2"), "{message}");
        assert!(refusal(&format!("a = {}", "1".repeat(SIZE_LIMIT))).contains("64 KiB"));
    }

    #[test]
    fn deep_nesting_is_refused_and_overflows_no_stack() {
        for level in ["[", "(", "{b = ", "-", "1+", "b ? "] {
            let text = format!("a = {}1", level.repeat(10_000));
            assert!(render(&resource(json!({})), &text).is_err(), "{level}");
        }
    }

    #[test]
    fn a_seal_is_found_in_either_place_and_its_text_stays_text() {
        let theirs = render(&resource(json!({})), "seal \"awskms\" {}").unwrap();
        assert_eq!(theirs.seal, "awskms");
        let ours = with_seal(json!({ "key_name": "a\"\n}" })).unwrap();
        assert!(ours.seal == "transit" && ours.text.contains(r#"key_name = "a\"\n}""#));
        for config in [json!({ "token": "t" }), json!({ "a b": "c" }), json!({ "a": "${" })] {
            assert!(
                with_seal(config).unwrap_err().message().starts_with("spec.unseal.seal.config")
            );
        }
    }
}
