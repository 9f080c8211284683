//! Takes the spec's users and passwords into the stored ones. A user with a fault stays as it was.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Secret, SecretKeySelector};
use operator_core::Failure;
use operator_core::secrets;
use secrecy::{ExposeSecret, SecretSlice};

use super::{Credentials, Observed};
use crate::access::{Access, Account, DEFAULT_USER};
use crate::api::Redis;
use crate::config::Tried;
use crate::names;
use crate::settings::Trial;
use crate::spec::{self, Login};

pub struct Users {
    pub access: Access,
    pub trials: Vec<Trial>,
    pub problem: Option<Failure>,
    pub weak_passwords: Vec<String>,
    /// When the next replaced password stops working.
    pub expiry: Option<Timestamp>,
}

pub fn password(
    login: &Login,
    reference: &SecretKeySelector,
    secret: Option<&Secret>,
) -> Result<SecretSlice<u8>, Failure> {
    let SecretKeySelector { name, key, .. } = reference;
    let missing = |what: String| {
        Failure::transient("PasswordMissing", format!("{} names {what}", login.field))
    };
    let secret = secret.ok_or_else(|| missing(format!("Secret {name}, which does not exist")))?;
    let password = secrets::filled(secret, key)
        .ok_or_else(|| missing(format!("key {key} of Secret {name}, which is missing or empty")))?;
    Ok(password.to_vec().into())
}

pub fn plan(redis: &Redis, observed: &Observed, now: Timestamp) -> Result<Users, Failure> {
    let mut access = match &observed.credentials {
        Credentials::Stored(access) => access.clone(),
        Credentials::New(seed) => Access::new(seed.clone()),
        Credentials::Lost => {
            let secret = names::child(redis.metadata.name.as_deref().unwrap_or_default());
            let message = format!(
                "Secret {secret} is gone or damaged, and the servers know no other credentials, so there is no failover. Restore it, or delete it and all the pods"
            );
            return Err(Failure::transient("CredentialsLost", message));
        }
    };
    let logins = spec::logins(&redis.spec);
    access.accounts.retain(|name, _| logins.iter().any(|login| login.name == name));
    let mut users = Users {
        access,
        trials: Vec::new(),
        problem: None,
        weak_passwords: Vec::new(),
        expiry: None,
    };
    for login in &logins {
        if let Err(failure) = users.take(login, observed, now) {
            // Without its password, a new group would start open to all.
            if !users.access.accounts.contains_key(DEFAULT_USER) {
                return Err(failure);
            }
            users.problem.get_or_insert(failure);
        }
    }
    users.expiry = users.access.expire(now);
    Ok(users)
}

impl Users {
    fn take(&mut self, login: &Login, observed: &Observed, now: Timestamp) -> Result<(), Failure> {
        let rules = login.rules()?;
        let password = observed.passwords.get(login.name).cloned().transpose()?;
        let old = self.access.accounts.get(login.name);
        // A rule that the server does not know stops it from starting, so even a first one is tried.
        if login.name != DEFAULT_USER && old.is_none_or(|old| old.rules != rules) {
            let trial = Trial::Rules(rules.clone());
            match observed.tried.get(&trial) {
                Some(Tried::Refused(why)) => {
                    let message = format!("{}.rules were refused by a replica: {why}", login.field);
                    return Err(Failure::terminal("InvalidUser", message));
                }
                Some(_) => {}
                None => {
                    self.trials.push(trial);
                    return Ok(());
                }
            }
        }
        let bytes = password.as_ref().map(ExposeSecret::expose_secret);
        let account = Account::new(old, rules, bytes, login.grace, now);
        let weak = bytes.is_some_and(|it| it.len() < 8 && it.iter().all(u8::is_ascii_alphanumeric));
        if weak && old.is_none_or(|old| old.hash != account.hash) {
            self.weak_passwords
                .push(format!("The password of {} is short enough to guess", login.field));
        }
        self.access.accounts.insert(login.name.to_owned(), account);
        if login.name == DEFAULT_USER {
            self.access.password = password;
        }
        Ok(())
    }
}
