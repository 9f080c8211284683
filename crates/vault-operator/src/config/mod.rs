//! The one `vault.hcl` that the pods read: the user's settings, then ours.
//!
//! A change to the text replaces every pod, so it must stay the same from one release to the next.

mod listener;

use std::collections::BTreeMap;

use hcl_edit::structure::Body;
use operator_core::Failure;

use crate::api::{ExternalEtcd, Flavor, Seal, VaultService, set};
use crate::etcd::Side;
use crate::names::{CLIENT_PORT, Names, STORE, TLS_DIR, VOLUME_DIR};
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
/// Service NAME includes the standbys, which in OpenBao would answer reads from data that may be old.
const NO_STALE_READS: &str = "disable_standby_reads";
const SIZE_LIMIT: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub text: String,
    /// The type of seal that it sets.
    pub seal: String,
}

/// With no `etcd` the storage is Raft.
pub fn render(
    vault: &VaultService,
    user: &str,
    etcd: Option<&ExternalEtcd>,
) -> Result<Config, Failure> {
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
    let listener = listener::render(&body).map_err(|cause| refuse(&cause))?;
    if body.get_attribute("disable_mlock").is_some_and(|it| !listener::is_true(&it.value)) {
        return Err(refuse(
            "asks for mlock, which needs a capability that the pods do not get. Remove disable_mlock, and keep swap off on the nodes",
        ));
    }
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
    let storage = etcd.map_or_else(|| raft_stanza(vault), etcd_stanza);
    let openbao = match vault.flavor() {
        Flavor::Vault => String::new(),
        Flavor::OpenBao if body.has_attribute(NO_STALE_READS) => audit_stanzas(vault)?,
        Flavor::OpenBao => format!("{NO_STALE_READS} = true\n\n{}", audit_stanzas(vault)?),
    };
    let telemetry = block("telemetry", &telemetry);
    let parts = [body.to_string(), listener, storage, telemetry, stanza, openbao];
    let parts: Vec<_> =
        parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()).collect();
    Ok(Config { text: parts.join("\n\n") + "\n", seal })
}

/// Nodes join through the Service, so that the text does not depend on their number.
fn raft_stanza(vault: &VaultService) -> String {
    let host = Names::of(vault).host();
    let multiplier = vault.raft().and_then(|raft| raft.performance_multiplier).unwrap_or(1);
    format!(
        r#"storage "raft" {{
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

fn etcd_stanza(etcd: &ExternalEtcd) -> String {
    let mut settings = vec![
        ("address", etcd.endpoints.join(",")),
        ("etcd_api", "v3".into()),
        ("ha_enabled", "true".into()),
        ("sync", "false".into()),
        ("path", etcd.path.clone().unwrap_or_default()),
    ];
    if set(&etcd.tls_secret).is_some() {
        let files = Side::Client.files().map(|file| format!("{TLS_DIR}/{file}"));
        settings.extend(["tls_cert_file", "tls_key_file", "tls_ca_file"].into_iter().zip(files));
    }
    let settings = settings.into_iter().map(|(name, value)| (name.to_owned(), quoted(&value)));
    block("storage \"etcd\"", &settings.collect())
}

fn seal_stanza(seal: &Seal) -> Result<String, Failure> {
    const FIELD: &str = "spec.unseal.seal.config";
    let config = seal.config.clone().unwrap_or_default();
    if let Some(name) = config.keys().find(|name| CREDENTIALS.contains(&name.as_str())) {
        return Err(invalid(format!(
            "{FIELD}: {name:?} would end up in a ConfigMap. Pass it from a Secret in spec.pod.env"
        )));
    }
    Ok(block(&format!("seal {:?}", seal.type_), &settings(FIELD, config)?))
}

/// OpenBao makes no audit device through its API.
fn audit_stanzas(vault: &VaultService) -> Result<String, Failure> {
    const FIELD: &str = "spec.configuration.audit";
    let mut text = String::new();
    for device in vault.spec.configuration.iter().flat_map(|it| it.audit.iter().flatten()) {
        let options = settings(FIELD, device.options.clone().unwrap_or_default())?;
        let (type_, path) =
            (literal(FIELD, "type", &device.type_)?, literal(FIELD, "path", &device.path)?);
        text += &format!("audit {type_} {path} {{\n{}\n}}\n", block("options", &options));
    }
    Ok(text)
}

fn settings(
    field: &str,
    given: BTreeMap<String, String>,
) -> Result<BTreeMap<String, String>, Failure> {
    let legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    let setting = |(name, value): (String, String)| {
        if !name.starts_with(|c: char| c.is_ascii_lowercase()) || !name.chars().all(legal) {
            return Err(invalid(format!("{field}: {name:?} is not the name of a setting")));
        }
        let value = literal(field, &name, &value)?;
        Ok((name, value))
    };
    given.into_iter().map(setting).collect()
}

/// Within `${ }`, Vault's parser no longer sees the quote that ends the text.
fn literal(field: &str, name: &str, value: &str) -> Result<String, Failure> {
    match value.contains("${") {
        true => Err(invalid(format!("{field}: {name:?} must not contain ${{"))),
        false => Ok(quoted(value)),
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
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

    fn render(vault: &VaultService, user: &str) -> Result<Config, Failure> {
        super::render(vault, user, None)
    }

    #[test]
    fn openbao_gets_its_audit_devices_here() {
        let audit =
            json!([{ "path": "out", "type": "file", "options": { "file_path": "stdout" } }]);
        let spec =
            json!({ "baseImage": "quay.io/openbao/openbao", "configuration": { "audit": audit } });
        let text = render(&resource(spec), "").unwrap().text;
        let body: Body = text.parse().unwrap();
        assert!(body.has_attribute(NO_STALE_READS) && body.has_blocks("audit"), "{text}");
        assert!(text.contains("audit \"file\" \"out\"") && text.contains("file_path = \"stdout\""));
    }

    fn with_seal(config: Value) -> Result<Config, Failure> {
        render(
            &resource(json!({ "unseal": { "seal": { "type": "transit", "config": config } } })),
            "",
        )
    }

    #[test]
    fn storage_and_listeners_are_replaced_and_telemetry_is_merged() {
        let user = "ui = true\ndisable_mlock = true\nstorage \"file\" {\n path = \"/x\"\n}\n\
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
    fn a_setting_that_secures_the_server_is_honoured_or_refused() {
        let render = |user: &str| render(&resource(json!({})), user).map(|config| config.text);
        let listener = |settings: &str| format!("listener \"tcp\" {{\n{settings}\n}}\n");
        let replaced = listener("address = \"127.0.0.1:1\"\ntls_disable = 1\ntls_key_file = \"k\"");
        assert_eq!(render(&replaced), render(""), "no pod is replaced for it");

        let strict = "tls_min_version = \"tls13\" # new\nmax_request_size = 1024\n\
                      custom_response_headers {\ndefault = { \"X-A\" = [\"b\"] }\n}";
        let text = render(&(replaced + &listener(strict))).unwrap();
        assert_eq!(text.matches("listener").count(), 1, "{text}");
        for kept in ["tls_min_version = \"tls13\"", "max_request_size = 1024", "X-A"] {
            assert!(text.split("storage").next().unwrap().contains(kept), "{text}");
        }

        for (user, named) in [
            (listener("tls_require_and_verify_client_cert = \"true\""), "tls_require_and_verify"),
            (listener("x_forwarded_for_authorized_addrs = \"10.0.0.0/8\""), "x_forwarded_for"),
            (listener("proxy_protocol_behavior = \"deny_unauthorized\""), "proxy_protocol"),
            (listener("telemetry {\nunauthenticated_metrics_access = false\n}"), "metrics_access"),
            (listener("tls_min_version = \"tls12\"") + &listener(strict), "tls_min_version"),
            ("listener = { tcp = { tls_min_version = \"tls13\" } }".into(), "as a block"),
            ("disable_mlock = false".into(), "disable_mlock"),
        ] {
            let refusal = render(&user).unwrap_err();
            assert!(refusal.message().contains(named), "{refusal}");
        }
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
