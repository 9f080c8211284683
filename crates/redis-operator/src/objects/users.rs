//! Takes the spec's users and passwords into the stored ones. A user with a fault stays as it was.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, Secret, SecretKeySelector};
use kube::ResourceExt;
use operator_core::Failure;
use operator_core::secrets;
use secrecy::{ExposeSecret, SecretSlice};

use super::{Credentials, Observed, network};
use crate::access::{Access, Account, DEFAULT_USER};
use crate::api::Redis;
use crate::config::Tried;
use crate::names;
use crate::settings::Trial;
use crate::spec::{self, Login};

const LONGEST_PASSWORD: usize = 16 * 1024;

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
    if password.len() > LONGEST_PASSWORD {
        let message = format!(
            "{} names key {key} of Secret {name}, which has more than {LONGEST_PASSWORD} bytes",
            login.field
        );
        return Err(Failure::terminal("InvalidUser", message));
    }
    Ok(password.to_vec().into())
}

pub fn plan(redis: &Redis, observed: &Observed, now: Timestamp) -> Result<Users, Failure> {
    let mut access = match &observed.credentials {
        Credentials::Stored(access) => access.clone(),
        Credentials::New(seed) => Access {
            closed_by_default: network::is_closed_by_default(observed),
            ..Access::new(seed.clone())
        },
        Credentials::Lost => return Err(credentials_lost(redis, observed)),
    };
    access.trusts_scrapers = network::names_scrapers(redis);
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

fn credentials_lost(redis: &Redis, observed: &Observed) -> Failure {
    let secret = names::child(&redis.name_any());
    let has_volume = |pod: &Arc<Pod>| {
        let suffix = format!("-{}", pod.name_any());
        observed.claims.iter().any(|claim| claim.name_any().ends_with(&suffix))
    };
    let loss = if observed.pods.iter().all(has_volume) {
        "which stops the group and loses what is not yet on its volumes"
    } else {
        "which loses ALL THE DATA, since they have no volumes. Copy it first with redis-cli --rdb"
    };
    let pods: Vec<_> = observed.pods.iter().map(|pod| pod.name_any()).collect();
    let message = format!(
        "Secret {secret} is missing or damaged, so there is no failover. If this resource was just applied again \
         or is being restored, wait: that ends once the earlier pods have gone or the Secret has arrived. \
         Otherwise put the Secret back from a backup. The last resort is to delete it and, all at once, \
         the pods [{}], {loss}",
        pods.join(", ")
    );
    Failure::transient("CredentialsLost", message)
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
