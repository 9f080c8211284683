//! Validates an `EtcdCluster`'s `spec.auth`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use operator_core::{Key, parse_duration};

use crate::api::logins::{self, Permission};
use crate::model::etcd::logins::{Auth, KeyRange, SecretKey, User};
use crate::names::etcd::{DECLARED, ROOT, TOKEN_KEY_ENTRY, token_key_secret};

const TOKEN_TTL: Duration = Duration::from_mins(10);

pub fn accept(cluster: &Key, given: logins::Auth) -> Result<Auth, String> {
    let is_enabled = given.is_enabled();
    let mut roles = BTreeMap::new();
    for role in given.roles {
        let refuse = |cause: &str| format!("spec.auth.roles: {:?} {cause}", role.name);
        let mut permissions = BTreeMap::new();
        for permission in &role.permissions {
            if permissions.insert(range(permission).map_err(refuse)?, permission.access).is_some() {
                return Err(refuse(
                    "has two permissions for the same keys. Use one, with ReadWrite if need be",
                ));
            }
        }
        if [ROOT, DECLARED].contains(&role.name.as_str()) {
            return Err(refuse("is built in. Remove it"));
        }
        if roles.insert(role.name.clone(), permissions).is_some() {
            return Err(refuse("is listed twice"));
        }
    }

    let root = User { password: given.root_password_secret_ref, roles: [ROOT.into()].into() };
    let mut users = BTreeMap::from([(ROOT.to_owned(), root)]);
    for user in given.users {
        let refuse = |cause: &str| format!("spec.auth.users: {:?} {cause}", user.name);
        if user.name == ROOT {
            return Err(refuse(
                "is built in, and has the password in rootPasswordSecretRef. Remove it",
            ));
        }
        if let Some(role) =
            user.roles.iter().find(|role| *role != ROOT && !roles.contains_key(*role))
        {
            return Err(refuse(&format!("has the role {role:?}, which spec.auth.roles lacks")));
        }
        let declared =
            User { password: user.password_secret_ref, roles: BTreeSet::from_iter(user.roles) };
        if users.insert(user.name.clone(), declared).is_some() {
            return Err(refuse("is listed twice"));
        }
    }

    let token_ttl = given.token_ttl.filter(|text| !text.is_empty());
    let token_ttl = token_ttl.map_or(Ok(TOKEN_TTL), |text| parse_duration(&text));
    let token_ttl = token_ttl.map_err(|cause| format!("spec.auth.tokenTTL: {cause}"))?;
    if !(Duration::from_secs(5)..=Duration::from_hours(365 * 24)).contains(&token_ttl) {
        return Err("spec.auth.tokenTTL must be from 5s to 365d".into());
    }
    let generated = SecretKey { name: token_key_secret(cluster), key: TOKEN_KEY_ENTRY.into() };
    let generates_key = given.token_key_secret_ref.is_none();
    let token_key = given.token_key_secret_ref.unwrap_or(generated);
    Ok(Auth { is_enabled, token_key, generates_key, token_ttl, users, roles })
}

fn range(permission: &Permission) -> Result<KeyRange, &'static str> {
    let range = |start: &[u8], end: &[u8]| Ok(KeyRange { start: start.into(), end: end.into() });
    match (&permission.prefix, &permission.key, &permission.range_end) {
        (Some(prefix), None, None) => match prefix.as_bytes().split_last() {
            // No byte of UTF-8 text is 255, so the last one can always be raised.
            Some((last, others)) => range(prefix.as_bytes(), &[others, &[last + 1]].concat()),
            None => range(&[0], &[0]),
        },
        (None, Some(key), None) => range(key.as_bytes(), &[]),
        (None, Some(key), Some(end)) if end > key || end == "\0" => {
            range(key.as_bytes(), end.as_bytes())
        }
        (None, Some(_), Some(_)) => Err("has a rangeEnd that does not come after its key"),
        _ => Err("needs, in each permission, either prefix or key, and rangeEnd only beside key"),
    }
}
