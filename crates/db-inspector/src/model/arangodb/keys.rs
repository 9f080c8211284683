//! What the Secrets of an ArangoDB deployment hold, and the tokens that are signed with its JWT secret.
//!
//! Members mount a private copy of the JWT secret and the encryption key. So a Pod that is created again starts with
//! the keys that the others run on, whatever has become of the Secrets that the spec names.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use operator_core::{MANAGED_BY, pki, secrets, text};
use serde_json::{Value, json};

use super::spec::Spec;
use crate::names::OPERATOR;
use crate::names::arangodb::{
    AGENCY_PATH, AUTHORITY, ENCRYPTION_KEY, HASH_KEY, ISSUED, PASSIVE_TOKEN, TOKEN, key_copy_name,
};

/// A checksum of what reaches a member only through a new Pod: the CA, and reading the JWT secrets from a folder.
pub fn trust(keys: &Keys) -> Option<String> {
    let authority = value(keys.authority.as_ref(), AUTHORITY).map(String::from_utf8_lossy);
    match keys.passive_secret() {
        Some(_) => Some(trust_with_folder(keys)),
        None => authority.map(|pem| text::checksum(&pem)),
    }
}

/// The [`trust`] of a member that reads its JWT secrets from a folder.
pub fn trust_with_folder(keys: &Keys) -> String {
    text::checksum(&(value(keys.authority.as_ref(), AUTHORITY), PASSIVE_TOKEN))
}

/// The CA certificates, in PEM, that may have signed this member's certificate.
pub fn authorities(keys: &Keys, member: &str) -> Vec<u8> {
    let lists = [keys.keyfiles.get(member), keys.authority.as_ref()];
    let parsed =
        lists.into_iter().filter_map(|list| pki::parse_bundle(value(list, AUTHORITY)?).ok());
    pki::bundle_pem(&parsed.flatten().collect::<Vec<_>>()).into_bytes()
}

pub fn issued(keyfile: Option<&Arc<Secret>>) -> Option<Timestamp> {
    str::from_utf8(value(keyfile, ISSUED)?).ok()?.parse().ok()
}

pub type OptionalSecret = Option<Arc<Secret>>;

/// The deployment's Secrets. Each is `None` if it does not exist, or if the spec has no use for it.
#[derive(Clone, Default)]
pub struct Keys {
    pub jwt: OptionalSecret,
    pub encryption: OptionalSecret,
    pub copy: OptionalSecret,
    pub authority: OptionalSecret,
    pub root: OptionalSecret,
    pub license: OptionalSecret,
    pub exporter: OptionalSecret,
    /// The Secrets with the members' certificates, by member name.
    pub keyfiles: BTreeMap<String, Arc<Secret>>,
}

pub fn value<'a>(secret: Option<&'a Arc<Secret>>, key: &str) -> Option<&'a [u8]> {
    secrets::filled(secret?, key)
}

pub fn is_ours(secret: &Secret) -> bool {
    secret.labels().get(MANAGED_BY).is_some_and(|manager| manager == OPERATOR)
}

pub fn sha256(data: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, data))
}

fn mac(key: &[u8], data: &[u8]) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), data)
}

/// Signs a superuser's JWT that also has these claims.
pub fn sign(secret: &[u8], mut claims: Value) -> String {
    claims["iss"] = "arangodb".into();
    claims["server_id"] = OPERATOR.into();
    let parts = [json!({ "alg": "HS256", "typ": "JWT" }), claims];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = mac(secret.trim_ascii(), signed.as_bytes());
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

/// A token that can only read the cluster's state from the agency, ArangoDB's Raft group.
pub fn agency_reader(secret: &[u8], now: Timestamp) -> Arc<str> {
    sign(secret, json!({ "allowed_paths": [AGENCY_PATH], "exp": now.as_second() + 3600 })).into()
}

impl Keys {
    fn signing_secret(&self) -> Option<&[u8]> {
        value(self.copy.as_ref(), TOKEN).or(value(self.jwt.as_ref(), TOKEN))
    }

    pub fn token(&self, now: Timestamp) -> Option<Arc<str>> {
        // The token lasts an hour, so that a server whose clock is ahead still takes it.
        let claims = json!({ "exp": now.as_second() + 3600 });
        Some(sign(self.signing_secret()?, claims).into())
    }

    pub fn root_password(&self) -> Option<&str> {
        str::from_utf8(value(self.root.as_ref(), "password")?).ok()
    }

    /// The licence as arangod's API takes it. An older licence, under the key `token`, reaches the servers as a
    /// variable.
    pub fn license(&self) -> Option<String> {
        let secret = self.license.as_ref();
        let license = value(secret, "license-v2").or(value(secret, "token-v2"))?.trim_ascii();
        Some(match serde_json::from_slice::<Value>(license) {
            Ok(_) => BASE64_STANDARD.encode(license),
            Err(_) => String::from_utf8_lossy(license).into_owned(),
        })
    }

    /// Whether the licence's Secret holds a login for ArangoDB's activation service.
    pub fn has_license_login(&self) -> bool {
        value(self.license.as_ref(), "client-id").is_some()
    }

    pub fn license_fault(&self, spec: &Spec) -> Option<String> {
        let name = spec.config.license_secret.as_ref()?;
        let unsupported = if self.has_license_login() {
            ". Activation by client-id and client-secret is not supported: generate a licence key with them"
        } else {
            ""
        };
        (self.license().is_none() && value(self.license.as_ref(), TOKEN).is_none()).then(|| {
            format!("Secret {name}, which spec.license names, must exist with the key token-v2, license-v2 or token{unsupported}")
        })
    }

    /// The second JWT secret that members accept. It exists from the first rotation on, and then makes the members read
    /// their secrets from a folder. Between rotations it is the same as the first.
    pub fn passive_secret(&self) -> Option<&[u8]> {
        value(self.copy.as_ref(), PASSIVE_TOKEN)
    }

    /// The token of the Secret that the spec names, if arangod would take it.
    pub fn named_secret(&self) -> Option<&[u8]> {
        let token = value(self.jwt.as_ref(), TOKEN);
        token.filter(|token| (1..=64).contains(&token.trim_ascii().len()))
    }

    /// The first Secret that the spec names and that differs from the private copy, with the key that differs. The JWT
    /// secret is left out if a new one can be rotated in.
    pub fn difference<'a>(
        &self,
        spec: &'a Spec,
        can_rotate: bool,
    ) -> Option<(&'a String, &'static str)> {
        let copy = Some(self.copy.as_ref()?);
        let config = &spec.config;
        let is_rotated = can_rotate && self.named_secret().is_some();
        let pairs = [
            (config.jwt_secret.as_ref().filter(|_| !is_rotated), &self.jwt, TOKEN),
            (config.encryption_secret.as_ref(), &self.encryption, ENCRYPTION_KEY),
        ];
        pairs.into_iter().find_map(|(name, secret, key)| {
            Some((name.filter(|_| value(secret.as_ref(), key) != value(copy, key))?, key))
        })
    }

    /// A message for the user if a Secret that the spec names has a change that cannot reach the members.
    pub fn mismatch(&self, spec: &Spec, older_version: Option<&str>) -> Option<String> {
        let (name, key) = self.difference(spec, older_version.is_none())?;
        let why = match (older_version, self.named_secret()) {
            _ if key != TOKEN || self.jwt.is_none() => String::new(),
            (_, None) => " A token takes 1 to 64 bytes.".into(),
            (version, _) => format!(
                " ArangoDB {} cannot rotate its JWT secret: that takes the Enterprise edition, or 3.12.5 or later.",
                version.unwrap_or_default()
            ),
        };
        Some(format!(
            "Secret {name} does not hold the {key} that the members keep running on.{why} If the spec names another Secret \
             than before, name the earlier one again. Otherwise put the old value back: Secret {} has it. Check first \
             that nothing else needs the value that this replaces",
            key_copy_name(&spec.key)
        ))
    }

    /// The HMACs for `status.secret-hashes`. Their key is in the private copy, so nobody can test a guess against
    /// them.
    pub fn hashes(&self) -> Option<Value> {
        let key = value(self.copy.as_ref(), HASH_KEY)?;
        let hash = |secret: &OptionalSecret, field| {
            value(secret.as_ref(), field).map(|bytes| hex::encode(mac(key, bytes)))
        };
        Some(text::without_nulls(json!({
            "auth-jwt": hash(&self.copy, TOKEN),
            "rocksdb-encryption-key": hash(&self.copy, ENCRYPTION_KEY),
            "tls-ca": hash(&self.authority, "ca.crt"),
            "users": hash(&self.root, "password").map(|hash| json!({ "root": hash })),
        })))
    }

    /// Whether every Secret that this member's Pod mounts exists.
    pub fn are_complete(&self, spec: &Spec, member: &str) -> bool {
        self.copy.is_some()
            && (spec.config.ca_secret.is_none() || self.keyfiles.contains_key(member))
            && (spec.config.exporter_secret.is_none() || self.exporter.is_some())
    }
}
