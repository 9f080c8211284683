//! Asks etcd's leader whether authentication is on and, when they may differ from the spec, for its users and roles.

use std::collections::BTreeMap;

use super::compare::is_hourly_check_due;
use crate::model::Record;
use crate::model::etcd::logins::Logins;
use crate::model::etcd::{Spec, View};

pub async fn read(spec: &Spec, record: &Record, view: &View) -> Option<Logins> {
    let auth = spec.config.auth.as_ref()?;
    let leader = view.quorum.as_ref()?.leader.as_ref()?;
    let connection = view.detail.endpoints.get(leader)?.connect().ok()?;
    let is_on = connection.demands_login().await.ok()?;
    let secrets = &view.detail.secrets;
    // Reading the users takes an entry in etcd's log for each, and trying a password takes a bcrypt hash.
    let is_applied = is_on && record.marks.contains(&secrets.applied_mark(auth, record));
    if !auth.is_enabled || is_applied && !is_hourly_check_due(spec) {
        return Some(Logins { is_on: Some(is_on), accounts: None });
    }
    let passwords = auth.users.iter().filter(|_| is_on);
    let passwords: BTreeMap<_, _> = passwords
        .filter_map(|(name, user)| Some((name.clone(), secrets.password(&user.password).ok()?)))
        .collect();
    let accounts = connection.accounts(passwords).await.map_err(|error| error.to_string());
    Some(Logins { is_on: Some(is_on), accounts: Some(accounts) })
}
