//! Signs the operator's tokens, and reads and changes etcd's users and roles.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use aws_lc_rs::{hmac, rand};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use prost::Message;
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::grpc::{Connection, Error, WRITE_DEADLINE};
use super::wire::{self, Names, Texts};
use crate::model::etcd::logins::{Access, Accounts, AuthChange, KeyRange, PasswordCheck, Tokens};
use crate::model::etcd::{Login, Password, TokenKey};
use crate::names::etcd::ROOT;

/// How long the operator's tokens are valid, in seconds. That is ample for a member whose clock is ahead.
const TOKEN_LIFE: i64 = 3600;
/// A token names the revision of etcd's users and roles at which it was issued, and is refused once they have a later
/// one. They never reach this one.
const LAST_REVISION: u64 = 1 << 52;
/// How many users or roles are asked about at once.
const AT_ONCE: usize = 4;
/// The kinds of access, in the order of etcd's numbers for them.
const ACCESS: [(i32, Access); 3] = [(0, Access::Read), (1, Access::Write), (2, Access::ReadWrite)];

impl Login {
    /// The login of root: by tokens that are signed with `key`, and failing that by `password`.
    pub fn root(key: Option<&TokenKey>, password: Option<Password>) -> Arc<Self> {
        let expiry = Timestamp::now().as_second() + TOKEN_LIFE;
        let token = |user, revision| {
            sign(key?, &json!({ "username": user, "revision": revision, "exp": expiry }))
        };
        let tokens = token(ROOT, LAST_REVISION).zip(token("", 0));
        let tokens = tokens.map(|(root, nobody)| Tokens { root, nobody });
        Arc::new(Self { tokens, user: ROOT.into(), password })
    }
}

/// A JWT with these claims, or `None` if the key is unusable.
fn sign(key: &TokenKey, claims: &Value) -> Option<String> {
    let encode = |part: &Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    let method = if matches!(key, TokenKey::Rsa(_)) { "RS256" } else { "HS256" };
    let text = format!("{}.{}", encode(&json!({ "alg": method, "typ": "JWT" })), encode(claims));
    let signature = match key {
        TokenKey::Shared(secret) => {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), text.as_bytes())
                .as_ref()
                .to_vec()
        }
        TokenKey::Rsa(pem) => {
            let key = PrivateKeyDer::from_pem_slice(pem).ok()?;
            let der = key.secret_der();
            let pair = RsaKeyPair::from_der(der).or_else(|_| RsaKeyPair::from_pkcs8(der)).ok()?;
            let mut signature = vec![0; pair.public_modulus_len()];
            pair.sign(
                &RSA_PKCS1_SHA256,
                &rand::SystemRandom::new(),
                text.as_bytes(),
                &mut signature,
            )
            .ok()?;
            signature
        }
    };
    Some(format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}

fn texts(first: &str, second: &str) -> Texts {
    Texts { first: first.into(), second: second.into() }
}

impl Connection {
    /// Reads all users and roles, and tries these users' passwords.
    pub async fn accounts(&self, passwords: BTreeMap<String, Password>) -> Result<Accounts, Error> {
        let users = self.describe_all::<Names>("Auth/UserList", "Auth/UserGet").await?;
        let roles = self.describe_all::<wire::Permissions>("Auth/RoleList", "Auth/RoleGet").await?;
        let mut accounts = Accounts::default();
        for (user, roles) in users {
            accounts.users.insert(user, roles.names.into_iter().collect());
        }
        for (role, reply) in roles {
            let permissions = reply.permissions.into_iter().filter_map(|permission| {
                let (_, access) = ACCESS.iter().find(|(number, _)| *number == permission.access)?;
                Some((KeyRange { start: permission.key, end: permission.range_end }, *access))
            });
            accounts.roles.insert(role, permissions.collect());
        }
        let checks = stream::iter(passwords).map(async |(user, password)| {
            let check = match self.authenticate(&user, &password).await {
                Ok(Some(_)) => PasswordCheck::Right,
                Ok(None) => PasswordCheck::Wrong,
                Err(error) if error.says("no password user") => PasswordCheck::NotAllowed,
                Err(error) if error.says("authentication failed") => PasswordCheck::Wrong,
                Err(error) => return Err(error),
            };
            Ok((user, check))
        });
        accounts.passwords = checks.buffer_unordered(AT_ONCE).try_collect().await?;
        Ok(accounts)
    }

    /// Gets a list of names with the method `list`, and asks about each with the method `get`.
    async fn describe_all<Reply: Message + Default>(
        &self,
        list: &'static str,
        get: &'static str,
    ) -> Result<Vec<(String, Reply)>, Error> {
        let Names { names } = self.call(list, &(), WRITE_DEADLINE).await?;
        let replies = stream::iter(names).map(async |name| {
            let reply = self.call(get, &texts(&name, ""), WRITE_DEADLINE).await?;
            Ok((name, reply))
        });
        replies.buffer_unordered(AT_ONCE).try_collect().await
    }

    /// Makes the changes in order, and stops at the first that fails.
    pub(super) async fn change_logins(&self, changes: &[AuthChange]) -> Result<(), Error> {
        for change in changes {
            let (method, request) = match change {
                AuthChange::AddUser(user, password) => ("Auth/UserAdd", texts(user, &password.0)),
                AuthChange::SetPassword(user, password) => {
                    ("Auth/UserChangePassword", texts(user, &password.0))
                }
                AuthChange::DeleteUser(user) => ("Auth/UserDelete", texts(user, "")),
                AuthChange::GrantRole(user, role) => ("Auth/UserGrantRole", texts(user, role)),
                AuthChange::RevokeRole(user, role) => ("Auth/UserRevokeRole", texts(user, role)),
                AuthChange::AddRole(role) => ("Auth/RoleAdd", texts(role, "")),
                AuthChange::DeleteRole(role) => ("Auth/RoleDelete", texts(role, "")),
                AuthChange::Enable => ("Auth/AuthEnable", Texts::default()),
                AuthChange::Disable => ("Auth/AuthDisable", Texts::default()),
                AuthChange::Permit(role, range, access) => {
                    let KeyRange { start: key, end: range_end } = range.clone();
                    let access = ACCESS
                        .iter()
                        .find(|(_, kind)| kind == access)
                        .map_or(0, |(number, _)| *number);
                    let permission = wire::Permission { access, key, range_end };
                    let request = wire::Permit { role: role.clone(), permission };
                    self.call::<()>("Auth/RoleGrantPermission", &request, WRITE_DEADLINE).await?;
                    continue;
                }
                AuthChange::Forbid(role, range) => {
                    let KeyRange { start: key, end: range_end } = range.clone();
                    let request = wire::Forbid { role: role.clone(), key, range_end };
                    self.call::<()>("Auth/RoleRevokePermission", &request, WRITE_DEADLINE).await?;
                    continue;
                }
            };
            self.call::<()>(method, &request, WRITE_DEADLINE).await?;
        }
        Ok(())
    }
}
