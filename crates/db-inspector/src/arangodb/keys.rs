//! The Secrets of a deployment: what they hold, and which are still to be made.
//!
//! Members mount a private copy of the JWT secret and the encryption key. So a Pod that is made again
//! starts with the keys that the others run on, whatever has become of the Secrets that the spec names.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use operator_core::{Failure, Key, MANAGED_BY, Operator, Referenced, secrets, text};
use serde_json::{Value, json};

use super::client::{AGENCY_PATH, Call, METRICS_PATH};
use super::{Spec, founding, role};
use crate::DbInspector;
use crate::api::Ledger;
use crate::engine::{Errands, SecretData, SecretWrite};

pub const TOKEN: &str = "token";
pub const ENCRYPTION_KEY: &str = "key";
const HASH_KEY: &str = "hash-key";
pub const SECRETS_CHANGED: &str = "SecretsChanged";
pub const SECRET_MISSING: &str = "SecretMissing";

type Held = Option<Arc<Secret>>;

/// Each is absent if it does not exist, or if the spec has no use for it.
#[derive(Clone, Default)]
pub struct Keys {
    pub jwt: Held,
    pub encryption: Held,
    pub copy: Held,
    pub authority: Held,
    pub root: Held,
    pub license: Held,
    pub exporter: Held,
    /// By member.
    pub keyfiles: BTreeMap<String, Arc<Secret>>,
}

pub fn copy_name(key: &Key) -> String {
    format!("{}-keys", key.name)
}

pub fn value<'a>(secret: Option<&'a Arc<Secret>>, key: &str) -> Option<&'a [u8]> {
    secrets::filled(secret?, key)
}

pub fn is_ours(secret: &Secret) -> bool {
    secret.labels().get(MANAGED_BY).is_some_and(|manager| manager == DbInspector::NAME)
}

/// The deployment that the operator made it for, if that is another one, such as the original of a copied manifest.
fn made_for_other<'a>(secret: &'a Secret, key: &Key) -> Option<&'a String> {
    secret.labels().get("arango_deployment").filter(|name| **name != key.name)
}

pub fn sha256(data: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, data))
}

fn mac(key: &[u8], data: &[u8]) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), data)
}

/// A superuser's token, with these claims added.
fn sign(secret: &[u8], mut claims: Value) -> String {
    claims["iss"] = "arangodb".into();
    claims["server_id"] = DbInspector::NAME.into();
    let parts = [json!({ "alg": "HS256", "typ": "JWT" }), claims];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = mac(secret.trim_ascii(), signed.as_bytes());
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

/// A token that can only read the agency's store.
pub fn agency_reader(secret: &[u8]) -> Arc<str> {
    sign(
        secret,
        json!({ "allowed_paths": [AGENCY_PATH], "exp": Timestamp::now().as_second() + 3600 }),
    )
    .into()
}

impl Keys {
    pub async fn read(
        secrets: &Referenced<Secret>,
        spec: &Spec,
        ledger: &Ledger,
    ) -> Result<Self, Failure> {
        let (key, config) = (&spec.key, &spec.config);
        let get = async |name: Option<String>| match name {
            Some(name) => secrets.get(key, &name).await,
            None => Ok(None),
        };
        let mut keyfiles = BTreeMap::new();
        for member in ledger.members.iter().filter(|_| config.ca_secret.is_some()) {
            let keyfile = get(Some(role::keyfile_name(key, &member.name))).await?;
            keyfiles.extend(keyfile.map(|keyfile| (member.name.clone(), keyfile)));
        }
        Ok(Self {
            jwt: get(config.jwt_secret.clone()).await?,
            encryption: get(config.encryption_secret.clone()).await?,
            copy: get(Some(copy_name(key))).await?.filter(|copy| is_ours(copy)),
            authority: get(config.ca_secret.clone()).await?,
            root: get(founding::root_secret(spec, ledger).cloned()).await?,
            license: get(config.license_secret.clone()).await?,
            exporter: get(config.exporter_secret.clone()).await?,
            keyfiles,
        })
    }

    fn signing_secret(&self) -> Option<&[u8]> {
        value(self.copy.as_ref(), TOKEN).or(value(self.jwt.as_ref(), TOKEN))
    }

    pub fn token(&self, now: Timestamp) -> Option<Arc<str>> {
        // Long enough for a server whose clock is ahead.
        let claims = json!({ "exp": now.as_second() + 3600 });
        Some(sign(self.signing_secret()?, claims).into())
    }

    pub fn root_password(&self) -> Option<&str> {
        str::from_utf8(value(self.root.as_ref(), "password")?).ok()
    }

    /// The licence in the form that the API takes. The older form reaches the servers as a variable.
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

    /// Why the Secrets that the spec names are not what the members run on.
    pub fn change(&self, spec: &Spec) -> Option<String> {
        let copy = Some(self.copy.as_ref()?);
        let config = &spec.config;
        let pairs = [
            (&config.jwt_secret, &self.jwt, TOKEN),
            (&config.encryption_secret, &self.encryption, ENCRYPTION_KEY),
        ];
        pairs.into_iter().find_map(|(name, secret, key)| {
            let name = name.as_ref().filter(|_| value(secret.as_ref(), key) != value(copy, key))?;
            Some(format!(
                "Secret {name} does not hold the {key} that the members keep running on. If the spec names another Secret \
                 than before, name the earlier one again. Otherwise put the old value back: Secret {} has it. Check first \
                 that nothing else needs the value that this replaces",
                copy_name(&spec.key)
            ))
        })
    }

    /// What the status shows. Without the key in the copy, no guess can be tested against it.
    pub fn hashes(&self) -> Option<Value> {
        let key = value(self.copy.as_ref(), HASH_KEY)?;
        let hash = |secret: &Held, field| {
            value(secret.as_ref(), field).map(|it| hex::encode(mac(key, it)))
        };
        Some(text::without_nulls(json!({
            "auth-jwt": hash(&self.copy, TOKEN),
            "rocksdb-encryption-key": hash(&self.copy, ENCRYPTION_KEY),
            "tls-ca": hash(&self.authority, "ca.crt"),
            "users": hash(&self.root, "password").map(|hash| json!({ "root": hash })),
        })))
    }

    /// Whether all that this member's Pod mounts is there.
    pub fn are_complete(&self, spec: &Spec, member: &str) -> bool {
        self.copy.is_some()
            && (spec.config.ca_secret.is_none() || self.keyfiles.contains_key(member))
            && (spec.config.exporter_secret.is_none() || self.exporter.is_some())
    }
}

/// How far a database has got, which decides whether its keys may still be chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// No member has run.
    New,
    Started,
    /// A member refuses the operator's token.
    Refusing,
}

pub fn write(
    name: &str,
    replaces: Held,
    make: impl FnOnce() -> SecretData + Send + Sync + 'static,
) -> SecretWrite {
    SecretWrite { name: name.into(), lasting: true, replaces, make: Box::new(|| Ok(make())) }
}

pub fn keep(spec: &Spec, keys: &Keys, stage: Stage, errands: &mut Errands<Call>) {
    let config = &spec.config;
    let random = || text::random_token(32).into_bytes();
    if let (Some(name), None, Stage::New) = (&config.jwt_secret, &keys.jwt, stage) {
        errands.secrets.push(write(name, None, move || [(TOKEN, random())].into()));
    } else if keys.copy.is_none() || stage == Stage::New && keys.change(spec).is_some() {
        match copy_of(spec, keys, stage) {
            Ok(mut data) => {
                errands.secrets.push(write(&copy_name(&spec.key), keys.copy.clone(), move || {
                    data.insert(HASH_KEY, random());
                    data
                }))
            }
            Err(failure) => errands.blocked.push(failure),
        }
    } else if let Some(change) = keys.change(spec) {
        errands.blocked.push(Failure::terminal(SECRETS_CHANGED, change));
    }

    if let (Some(name), Some(secret)) = (&config.exporter_secret, value(keys.copy.as_ref(), TOKEN))
    {
        let token = sign(secret, json!({ "allowed_paths": [METRICS_PATH] })).into_bytes();
        let held = keys.exporter.as_ref();
        let is_stale = held.is_none_or(|it| is_ours(it) && value(held, TOKEN) != Some(&token));
        if let Some(other) = held.and_then(|it| made_for_other(it, &spec.key)).filter(|_| is_stale)
        {
            let message = format!(
                "Secret {name} holds the exporter's token of ArangoDeployment {other}, so it is left as it is. \
                 Name another in spec.metrics.authentication.jwtTokenSecretName"
            );
            errands.blocked.push(Failure::terminal("NameTaken", message));
        } else if is_stale {
            let write = write(name, keys.exporter.clone(), || [(TOKEN, token)].into());
            errands.secrets.push(SecretWrite { lasting: false, ..write });
        }
    }
    errands
        .blocked
        .extend(keys.license_fault(spec).map(|why| Failure::terminal(SECRET_MISSING, why)));
}

fn copy_of(spec: &Spec, keys: &Keys, stage: Stage) -> Result<SecretData, Failure> {
    let mut data = SecretData::new();
    if let Some(name) = &spec.config.jwt_secret {
        let token = value(keys.jwt.as_ref(), TOKEN).filter(|it| it.trim_ascii().len() <= 64);
        let message =
            format!("Secret {name} must exist, with at most 64 bytes under the key token");
        data.insert(TOKEN, token.ok_or(Failure::terminal(SECRET_MISSING, message))?.into());
        if stage == Stage::Refusing {
            let message =
                format!("The members refuse the token in Secret {name}. Put the old one back");
            return Err(Failure::terminal(SECRETS_CHANGED, message));
        }
    }
    if let Some(name) = &spec.config.encryption_secret {
        let key = value(keys.encryption.as_ref(), ENCRYPTION_KEY).filter(|key| key.len() == 32);
        let message =
            format!("Secret {name} must exist, with 32 bytes under the key {ENCRYPTION_KEY}");
        data.insert(ENCRYPTION_KEY, key.ok_or(Failure::terminal(SECRET_MISSING, message))?.into());
    }
    Ok(data)
}
