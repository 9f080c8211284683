//! Tells which settings and variables may hold a credential, and so are never printed. A wrong yes costs little, since
//! the value then reaches the new Vault through a Secret.

use serde_json::Value;

/// Parts of a name that suggest a credential.
const SUSPECT: &str =
    "pass pwd secret token key credential jwt bundle private json hash auth licen role_id";
/// Endings of names that describe a credential or say where it is, such as `token_ttl` and `tls_key_file`.
const HARMLESS: &str = "ttl policies policy type bits uses period cidrs name names url uri address addr addrs file \
    path dir usage region size length lengths issuer algs statements scopes format ring headers method version label \
    endpoint namespace authentication pubkeys kms_key_id seal_key_id crypto_key request_keys response_keys";

/// Whether the value, or anything inside it, may be a credential.
pub fn is_secret(name: &str, value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) => false,
        Value::Number(_) => names_secret(name),
        Value::String(text) if ["", "true", "false"].contains(&text.as_str()) => false,
        Value::String(text) => names_secret(name) || holds_secret(text),
        Value::Array(items) => items.iter().any(|item| is_secret(name, item)),
        Value::Object(fields) => {
            names_secret(name) || fields.iter().any(|(name, value)| is_secret(name, value))
        }
    }
}

fn names_secret(name: &str) -> bool {
    let name = format!("_{}", name.to_lowercase().replace(['-', '.'], "_"));
    let ends_in = |word: &str| name.ends_with(&format!("_{word}"));
    let is_suspect = SUSPECT.split(' ').any(|part| name.contains(part))
        || ["pin", "pw"].map(ends_in).contains(&true);
    is_suspect && !HARMLESS.split_whitespace().any(ends_in)
}

/// Whether the text has a key, a token of Vault's, or an address or connection string with a password.
fn holds_secret(text: &str) -> bool {
    // Vault fills this template in from a field of its own.
    let text = text.replace("{{password}}", "").replace("://", " ").to_lowercase();
    let has_login = |word: &str| {
        let login = word.rsplit_once('@').and_then(|(login, _)| login.split_once(':'));
        login.is_some_and(|(_, password)| !password.is_empty())
    };
    let has_parameter = |word: &str| {
        word.split_once('=').is_some_and(|(name, value)| !value.is_empty() && names_secret(name))
    };
    ["private key", "private_key", "hvs.", "hvb."].iter().any(|mark| text.contains(mark))
        || text.split_whitespace().any(has_login)
        || text.split([' ', '\n', ';', '&', '?', ',']).any(has_parameter)
}
