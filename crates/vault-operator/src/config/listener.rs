//! The pods' one listener, with the settings of the user's TCP listeners in it.

use std::collections::BTreeMap;

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body, Structure};

use crate::names::{CLIENT_PORT, CLUSTER_PORT, TLS_DIR};

/// The operator sets these, and always serves TLS.
const REPLACED: [&str; 5] =
    ["address", "cluster_address", "tls_disable", "tls_cert_file", "tls_key_file"];
const METRICS_ACCESS: &str = "unauthenticated_metrics_access";

/// An error completes the sentence "vault.hcl ...".
pub fn render(user: &Body) -> Result<String, String> {
    if user.has_attribute("listener") || user.get_blocks("listener").any(|it| it.labels.is_empty())
    {
        return Err("must write listener as a block with its type, as in listener \"tcp\"".into());
    }
    let mut settings = BTreeMap::new();
    for listener in user.get_blocks("listener").filter(|it| it.has_labels(&["tcp"])) {
        check(listener)?;
        for setting in &listener.body {
            let (name, text) = match setting {
                Structure::Attribute(it) => (it.key.as_str(), format!("= {}", written(&it.value))),
                Structure::Block(it) => (it.ident.as_str(), format!("{{\n{}\n}}", it.body)),
            };
            let is_ours = REPLACED.contains(&name) || name == "telemetry";
            if !is_ours && settings.insert(name, text.clone()).is_some_and(|other| other != text) {
                return Err(format!("gives {name} two values, and the pods have one listener"));
            }
        }
    }
    let theirs: String = settings.iter().map(|(name, text)| format!("  {name} {text}\n")).collect();
    Ok(format!(
        r#"disable_mlock = true

listener "tcp" {{
  address = "[::]:{CLIENT_PORT}"
  cluster_address = "[::]:{CLUSTER_PORT}"
  tls_cert_file = "{TLS_DIR}/server.crt"
  tls_key_file = "{TLS_DIR}/server.key"
{theirs}  telemetry {{
    {METRICS_ACCESS} = true
  }}
}}"#
    ))
}

/// Refuses what would also shut out the kubelet's probes, the operator, the sidecar or the other pods.
fn check(listener: &Block) -> Result<(), String> {
    let value = |name| listener.body.get_attribute(name).map(|it| &it.value);
    let refuse = |name: &str, advice: &str| {
        Err(format!(
            "sets {name} in a listener, which would shut out the probes, the sidecar or the operator. {advice}"
        ))
    };
    for name in ["tls_require_and_verify_client_cert", "require_request_header"] {
        if value(name).is_some_and(is_true) {
            return refuse(name, "Remove it, and limit the clients with spec.networkPolicy");
        }
    }
    if value("chroot_namespace").is_some() {
        return refuse("chroot_namespace", "Remove it");
    }
    let proxy = value("proxy_protocol_behavior");
    if proxy.is_some_and(|it| it.as_str() != Some("allow_authorized")) {
        return refuse("proxy_protocol_behavior", "Set it to allow_authorized");
    }
    if value("x_forwarded_for_authorized_addrs").is_some()
        && value("x_forwarded_for_reject_not_present").is_none_or(is_true)
    {
        let advice = "Set x_forwarded_for_reject_not_present to false";
        return refuse("x_forwarded_for_authorized_addrs", advice);
    }
    let mut telemetry = listener.body.get_blocks("telemetry");
    if value("telemetry").is_some()
        || telemetry
            .any(|it| it.body.get_attribute(METRICS_ACCESS).is_some_and(|it| !is_true(&it.value)))
    {
        let advice = "Remove it, and limit the scrapers with spec.networkPolicy.metrics";
        return refuse(&format!("telemetry's {METRICS_ACCESS}"), advice);
    }
    Ok(())
}

/// Vault takes a switch as a word, a number or a text.
pub fn is_true(value: &Expression) -> bool {
    ["true", "t", "1"].contains(&written(value).trim_matches('"').to_lowercase().as_str())
}

/// A value without the spaces and comments around it.
fn written(value: &Expression) -> String {
    let mut value = value.clone();
    hcl_edit::Decorate::decor_mut(&mut value).clear();
    value.to_string()
}
