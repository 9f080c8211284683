//! Giving a running server the stored users and configuration, and trying new ones on a replica.
//!
//! Neither replicates, and a pod's mounted files lag behind, so each process is given them directly.

use std::collections::BTreeMap;

use operator_core::lock;
use operator_core::text::checksum;

use crate::access::Access;
use crate::config::{STALE_READS, Stored, Tried};
use crate::info::Info;
use crate::links::{Notes, Session};
use crate::redis::{Connection, Error};

/// No user of a spec can have this name.
const TRIAL_USER: &str = "-trial";

pub struct Settings {
    users: BTreeMap<String, Vec<String>>,
    config: BTreeMap<String, String>,
    /// It covers password hashes, so it never leaves the process.
    checksum: String,
}

impl Settings {
    pub fn new(access: &Access, stored: &Stored) -> Self {
        let users =
            access.accounts.iter().map(|(name, account)| (name.clone(), account.acl())).collect();
        let mut config: BTreeMap<_, _> =
            stored.live().map(|(key, value)| (key.to_owned(), value)).collect();
        config.entry(STALE_READS.into()).or_insert_with(|| "yes".into());
        Self { checksum: checksum(&(&users, &config)), users, config }
    }

    pub fn are_on(&self, notes: &Notes, info: &Info) -> bool {
        let current = |(checksum, fed): &(String, bool)| {
            *checksum == self.checksum && (*fed || !is_fed(info))
        };
        notes.tuned.as_ref().is_some_and(current)
    }

    /// What the server refuses is noted on the session, and does not hold up the rest.
    pub async fn give(&self, session: &Session, info: &Info) -> Result<(), Error> {
        let (connection, fed) = (&session.connection, is_fed(info));
        let mut complaint = None;
        let mut note = |what: String, result: Result<(), Error>| match result {
            Err(Error::NoAnswer) => Err(Error::NoAnswer),
            Err(error) if !error.needs_restart() => {
                complaint = Some(format!("{what}: {error}"));
                Ok(())
            }
            _ => Ok(()),
        };
        for (user, rules) in &self.users {
            // The server's own words may quote a password's hash.
            let result = connection.set_user(user, rules).await.map_err(|error| match error {
                Error::Refused(_) => Error::Refused("its rules do not suit this version".into()),
                Error::NoAnswer => error,
            });
            note(format!("user {user}"), result)?;
        }
        for user in connection.users().await? {
            if !self.users.contains_key(&user) && user != TRIAL_USER {
                note(format!("user {user}"), connection.delete_user(&user).await)?;
            }
        }
        for (key, value) in self.config.iter().filter(|(key, _)| fed || *key != STALE_READS) {
            note(format!("spec.config[{key:?}]"), connection.config_set(key, value).await)?;
        }
        let mut notes = lock(&session.notes);
        (notes.tuned, notes.complaint) = (Some((self.checksum.clone(), fed)), complaint);
        Ok(())
    }
}

/// Whether it holds the group's data, as opposed to nothing or an old file.
fn is_fed(info: &Info) -> bool {
    info.is_master() || info.heard().is_some()
}

/// Something that must not be stored before a server has accepted it: in a file, it could stop them all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trial {
    Directive(String, Vec<String>),
    Rules(Vec<String>),
}

impl Trial {
    /// Tries it, and undoes that.
    pub async fn run(&self, connection: &Connection) -> Result<Tried, Error> {
        let result = match self {
            Self::Directive(key, words) => {
                let Some(old) = connection.config_get(key).await? else {
                    return Ok(Tried::Refused("this version has no such directive".into()));
                };
                let result = connection.config_set(key, &words.join(" ")).await;
                if result.is_ok() {
                    connection.config_set(key, &old).await?;
                }
                result
            }
            Self::Rules(rules) => {
                // With no password, no one can log in as it.
                let rules: Vec<_> =
                    std::iter::once("resetchannels".to_owned()).chain(rules.clone()).collect();
                let result = connection.set_user(TRIAL_USER, &rules).await;
                connection.delete_user(TRIAL_USER).await?;
                result
            }
        };
        match result {
            Ok(()) => Ok(Tried::Live),
            Err(error) if error.needs_restart() => Ok(Tried::Restart),
            Err(Error::Refused(why)) if why.starts_with("ERR") => Ok(Tried::Refused(why)),
            // It is loading or busy, which says nothing about the value.
            Err(error) => Err(error),
        }
    }
}
