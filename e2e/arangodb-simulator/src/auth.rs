//! Authentication: JSON web tokens and passwords.

use std::fs;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64_URL};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::options::Options;

pub fn sha256(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    Superuser,
    Root,
}

/// The JWT secrets. The first signs tokens, and any of them verifies one.
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(secret: &str) -> Self {
        Self(vec![secret.to_owned()])
    }

    pub fn read(options: &Options) -> Result<Self> {
        let mut files = Vec::from_iter(options.path("server.jwt-secret-keyfile"));
        if let Some(folder) = options.path("server.jwt-secret-folder") {
            files = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
            files.retain(|file| file.is_file());
            files.sort();
            ensure!(!files.is_empty(), "the folder of JWT secrets is empty");
        }
        let mut secrets = Vec::new();
        for file in files {
            let text = fs::read_to_string(&file)
                .with_context(|| format!("cannot read {}", file.display()))?;
            ensure!((1..=64).contains(&text.trim().len()), "a JWT secret takes 1 to 64 bytes");
            secrets.push(text.trim().to_owned());
        }
        if secrets.is_empty() {
            secrets.push(hex::encode(rand::random::<[u8; 32]>()));
        }
        Ok(Self(secrets))
    }

    pub fn describe(&self) -> Value {
        let hashes: Vec<_> =
            self.0.iter().map(|secret| json!({ "sha256": sha256(secret) })).collect();
        json!({ "active": hashes[0], "passive": hashes[1..] })
    }

    pub fn sign(&self, claims: &Value) -> String {
        let header = BASE64_URL.encode(r#"{"alg":"HS256","typ":"JWT"}"#);
        let signed = format!("{header}.{}", BASE64_URL.encode(claims.to_string()));
        format!("{signed}.{}", BASE64_URL.encode(hmac::sign(&key(&self.0[0]), signed.as_bytes())))
    }

    /// Who sent this `Authorization` header. `root` is that user's password hash, on servers that know users.
    pub fn caller(&self, header: &str, path: &str, root: Option<&str>) -> Option<Caller> {
        let (scheme, proof) = header.split_once(' ')?;
        if scheme.eq_ignore_ascii_case("basic") {
            let pair = BASE64_STANDARD.decode(proof).ok()?;
            return (sha256(pair.strip_prefix(b"root:")?) == root?).then_some(Caller::Root);
        }
        let claims = self.verify(proof).filter(|_| scheme.eq_ignore_ascii_case("bearer"))?;
        let now = Timestamp::now().as_duration().as_secs_f64();
        let valid = claims["iss"] == "arangodb"
            && claims.get("exp").is_none_or(|end| end.as_f64().is_some_and(|end| now < end))
            && claims.get("allowed_paths").is_none_or(|paths| {
                paths.as_array().is_some_and(|allowed| allowed.contains(&json!(path)))
            });
        match claims.get("preferred_username") {
            _ if !valid => None,
            Some(user) => (user == "root" && root.is_some()).then_some(Caller::Root),
            None => claims.get("server_id").map(|_| Caller::Superuser),
        }
    }

    fn verify(&self, token: &str) -> Option<Value> {
        let (signed, signature) = token.rsplit_once('.')?;
        let signature = BASE64_URL.decode(signature).ok()?;
        self.0
            .iter()
            .find(|secret| hmac::verify(&key(secret), signed.as_bytes(), &signature).is_ok())?;
        let decode = |part| serde_json::from_slice::<Value>(&BASE64_URL.decode(part).ok()?).ok();
        let (header, claims) = signed.split_once('.')?;
        decode(header).filter(|decoded| decoded["alg"] == "HS256" && decoded["typ"] == "JWT")?;
        decode(claims)
    }
}

fn key(secret: &str) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_needs_the_secret_the_issuer_a_subject_its_path_and_time_left() {
        let (ours, theirs) = (Secrets(vec!["ours".into()]), Secrets(vec!["theirs".into()]));
        let caller = |signer: &Secrets, claims: &Value| {
            ours.caller(&format!("BEARER {}", signer.sign(claims)), "/a", Some("hash"))
        };
        let server = json!({ "iss": "arangodb", "server_id": "x" });
        assert_eq!(caller(&theirs, &server), None);
        for (claim, value, expected) in [
            ("exp", json!(u32::MAX), Some(Caller::Superuser)),
            ("exp", json!(1), None),
            ("iss", json!("other"), None),
            ("allowed_paths", json!(["/a"]), Some(Caller::Superuser)),
            ("allowed_paths", json!(["/"]), None),
            ("preferred_username", json!("root"), Some(Caller::Root)),
            ("preferred_username", json!("nobody"), None),
        ] {
            let mut claims = server.clone();
            claims[claim] = value;
            assert_eq!(caller(&ours, &claims), expected, "{claims}");
        }
        assert_eq!(caller(&ours, &json!({ "iss": "arangodb" })), None);
    }
}
