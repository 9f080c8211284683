//! etcd's authentication as plain data: the users and roles that are wanted, those that exist, and changes to them.
//!
//! The operator logs in with tokens that it signs itself, with the members' own key. So it needs no quorum to log in,
//! and never has to know the password that is being replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

pub use crate::api::logins::{Access, SecretKey};

/// The validated `spec.auth`.
#[derive(Clone, Debug)]
pub struct Auth {
    pub is_enabled: bool,
    /// Where the key for tokens is.
    pub token_key: SecretKey,
    /// Whether the operator generates that key. It is then a shared secret (HS256), and otherwise an RSA key (RS256).
    pub generates_key: bool,
    pub token_ttl: Duration,
    /// The declared users by name, root included.
    pub users: BTreeMap<String, User>,
    pub roles: BTreeMap<String, BTreeMap<KeyRange, Access>>,
}

#[derive(Clone, Debug)]
pub struct User {
    pub password: SecretKey,
    pub roles: BTreeSet<String>,
}

/// The keys from `start` to just before `end`. An empty `end` means the one key, and a zero byte means no limit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub end: Vec<u8>,
}

/// A password. `Debug` does not show it.
#[derive(Clone, PartialEq, Eq)]
pub struct Password(pub String);

impl Password {
    /// Reads a password as people store it, which is often with a line break at its end.
    pub fn parse(stored: &[u8]) -> Result<Self, &'static str> {
        let text = str::from_utf8(stored).or(Err("is not UTF-8 text"))?;
        match text.trim_end_matches(['\r', '\n']) {
            "" => Err("is empty"),
            // etcd hashes passwords with bcrypt, which ignores or refuses anything longer.
            text if text.len() > 72 => Err("is longer than 72 bytes"),
            text => Ok(Self(text.into())),
        }
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password")
    }
}

/// The key with which the members sign and verify tokens.
pub enum TokenKey {
    /// A shared secret, for HS256.
    Shared(Vec<u8>),
    /// An RSA private key in PEM, for RS256.
    Rsa(Vec<u8>),
}

/// How a client logs in. It tries `tokens` first, and `password` if a member refuses those.
pub struct Login {
    pub tokens: Option<Tokens>,
    pub user: String,
    pub password: Option<Password>,
}

/// Tokens that were signed with the members' key.
pub struct Tokens {
    pub root: String,
    /// A token that names no user. It keeps etcd from taking the name in the client's certificate as a login.
    pub nobody: String,
}

/// The users and roles that exist in etcd.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accounts {
    /// Each user's roles.
    pub users: BTreeMap<String, BTreeSet<String>>,
    /// Each role's permissions. etcd can hold several for one range.
    pub roles: BTreeMap<String, Vec<(KeyRange, Access)>>,
    /// For each declared user, whether etcd takes the declared password. etcd tells only while authentication is on.
    pub passwords: BTreeMap<String, PasswordCheck>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PasswordCheck {
    Right,
    Wrong,
    /// The user was created without a password, and can never get one.
    NotAllowed,
}

/// What the leader has said about authentication in this reconcile.
#[derive(Clone, Debug, Default)]
pub struct Logins {
    /// Whether authentication is on, if that is known.
    pub is_on: Option<bool>,
    /// The users and roles, or why they could not be read. They are read only when they may differ from the spec.
    pub accounts: Option<Result<Accounts, String>>,
}

/// One change to etcd's authentication. In each, a user's name comes before a role's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AuthChange {
    AddUser(String, Password),
    SetPassword(String, Password),
    DeleteUser(String),
    GrantRole(String, String),
    RevokeRole(String, String),
    AddRole(String),
    DeleteRole(String),
    Permit(String, KeyRange, Access),
    Forbid(String, KeyRange),
    Enable,
    Disable,
}
