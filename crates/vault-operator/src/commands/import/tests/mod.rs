//! Tests of the conversion, on small objects. The soak runs it on what the charts render, and on real resources of
//! bank-vaults.

mod bank_vaults;
mod charts;

use kube::api::DynamicObject;
use operator_core::import::Objects;
use serde_json::{Value, json};

use super::convert::convert;
use super::secrets::is_secret;
use crate::frontend;
use crate::model::configuration::Kind;
use crate::tests::fixtures::from;

const PASSWORD: &str = "hunter2";

/// What the command prints.
struct Output {
    spec: Value,
    /// The `vault.hcl` in the ConfigMap, if there is one.
    config: String,
    /// The notes and the steps, each on a line.
    text: String,
}

impl Output {
    /// Converts `old`. The operator must accept the result, and no password may be printed.
    fn of(objects: &Objects, resources: &[DynamicObject]) -> Self {
        let proposal = convert(objects, resources, "old", None).unwrap();
        let everything = format!("{}{proposal}", proposal.manifest);
        assert!(everything.is_ascii() && !everything.contains(PASSWORD), "{everything}");
        let manifest = proposal.manifest.get(1).unwrap_or(&proposal.manifest);
        let vault = from(manifest.clone());
        let items = frontend::configuration::spec(&vault, &frontend::spec(&vault)).items.unwrap();
        assert!(!items.iter().any(|item| matches!(item.kind, Kind::Refused(_))), "{items:?}");
        let steps = proposal
            .steps
            .into_iter()
            .flat_map(|step| [step.text].into_iter().chain(step.commands));
        Self {
            spec: manifest["spec"].clone(),
            config: proposal.manifest[0]["data"]["vault.hcl"].as_str().unwrap_or_default().into(),
            text: proposal.notes.0.into_iter().chain(steps).collect::<Vec<_>>().join("\n"),
        }
    }

    /// Each key of `expected` is a JSON pointer into the spec.
    #[track_caller]
    fn assert_spec(&self, expected: Value) {
        for (path, value) in expected.as_object().unwrap() {
            assert_eq!(
                self.spec.pointer(path).unwrap_or_default(),
                value,
                "{path} in {}",
                self.spec
            );
        }
    }

    /// The notes and the steps must have these parts, in this order.
    #[track_caller]
    fn assert_says(&self, parts: &[&str]) {
        parts.iter().fold(self.text.as_str(), |rest, part| {
            rest.split_once(part)
                .unwrap_or_else(|| panic!("{part:?} is not next in:\n{}", self.text))
                .1
        });
    }
}

#[test]
fn credentials_are_told_from_the_settings_that_describe_them() {
    let secrets = "password bindpass oidc_client_secret token_reviewer_jwt secret_key access_key secret_id role_id \
        pem_bundle pin VAULT_TOKEN AWS_ACCESS_KEY_ID VAULT_LICENSE circonus_api_token current_key";
    let settings = "token_ttl token_policies secret_id_num_uses key_type key_name kms_key_id tls_key_file crypto_key \
        VAULT_LICENSE_PATH audit_non_hmac_request_keys bound_service_account_names ttl";
    for (names, expected) in [(secrets, true), (settings, false)] {
        for name in names.split_whitespace() {
            assert_eq!(is_secret(name, &json!("text")), expected, "{name}");
        }
    }
    for (text, expected) in [
        ("postgres://app:a/b@db/shop", true),
        ("root:word@tcp(db:3306)/", true),
        ("host=db password=word", true),
        ("https://example.com/?access_token=word", true),
        ("-----BEGIN EC PRIVATE KEY-----", true),
        ("postgres://{{username}}:{{password}}@db:5432/shop?sslmode=require", false),
        ("host=db password={{password}}", false),
        ("CREATE USER '{{name}}'@'%' IDENTIFIED BY '{{password}}';", false),
    ] {
        assert_eq!(is_secret("connection_url", &json!([text])), expected, "{text}");
    }
}
