//! Decides how etcd's users and roles must change to match `spec.auth`, and when authentication is turned on or off.
//!
//! Each change follows from what etcd holds, so the operator can be killed between any two. What was declared is noted in
//! etcd itself, and not in the status: a declared user has the role [`DECLARED`], and a declared role may read the key of
//! that name. So an account that has left the spec is deleted even if an old backup brings it back.

use std::collections::BTreeMap;

use operator_core::Failure;

use crate::members::plan::rules::RoutineTasks;
use crate::model::etcd::logins::{Access, Accounts, Auth, AuthChange, KeyRange, PasswordCheck};
use crate::model::etcd::{Call, Etcd, Password, Request};
use crate::model::{Generate, Inputs, Phase, SecretData, SecretWrite};
use crate::names::etcd::{DECLARED, LOGINS_APPLIED, LOGINS_FIRST, OPENED, ROOT, TOKEN_KEY_ENTRY};

/// The most changes in one reconcile, so that healing never waits long for them.
const BATCH: usize = 50;
const SECRET_MISSING: &str = "SecretMissing";

pub fn sync(inputs: &Inputs<'_, Etcd>, tasks: &mut RoutineTasks<Call>) {
    let Inputs { spec, record, view, .. } = *inputs;
    let (secrets, logins) = (&view.detail.secrets, &view.detail.logins);
    note_opening(inputs, tasks);
    let Some(auth) = &spec.config.auth else {
        return tasks.marks.retain(|mark| !mark.starts_with(LOGINS_APPLIED));
    };
    // The view is empty if the Secrets could not be read, which does not show that any is missing.
    if !view.detail.has_read_secrets {
        return;
    }
    if auth.generates_key && secrets.get(&auth.token_key.name).is_none() {
        let key = Some(Generate::Token(TOKEN_KEY_ENTRY));
        let write = SecretWrite::new(&auth.token_key.name, None, SecretData::new(), key);
        return tasks.secrets.push(SecretWrite { lasting: false, ..write });
    }
    let mut faults = Vec::from_iter(secrets.token_key(&spec.key, auth).err());
    let mut passwords = BTreeMap::new();
    for (name, user) in auth.users.iter().filter(|_| auth.is_enabled) {
        match secrets.password(&user.password) {
            Ok(password) => drop(passwords.insert(name.as_str(), password)),
            Err(fault) => faults.push(fault),
        }
    }
    let mut started = record.members.iter().filter(|member| member.phase != Phase::Pending);
    let all_have_key = view.trust.is_some() && started.all(|member| member.trust == view.trust);
    let applied = secrets.applied_mark(auth, record);
    let changes = match (logins.is_on, &logins.accounts) {
        (Some(true), _) if !auth.is_enabled => vec![AuthChange::Disable],
        (Some(false), _) if !auth.is_enabled => Vec::new(),
        // A client whose password is missing would be locked out, and a member without the key would refuse the
        // others' tokens.
        (Some(false), _) if !faults.is_empty() || !all_have_key => {
            tasks.waiting.push(
                "Authentication is turned on once every member has the key for tokens".into(),
            );
            Vec::new()
        }
        (Some(is_on), Some(Ok(accounts))) => {
            if accounts.passwords.get(ROOT) == Some(&PasswordCheck::NotAllowed) {
                faults.push("The user root was created with no password, and etcd cannot give it one. Set spec.auth.enabled to false, run etcdctl user delete root, and set it to true again".into());
            }
            let changes = changes(auth, &passwords, accounts, is_on);
            tasks.marks.retain(|mark| !mark.starts_with(LOGINS_APPLIED));
            tasks.marks.extend(changes.is_empty().then_some(applied));
            changes
        }
        (_, Some(Err(why))) => {
            tasks.waiting.push(format!("The users and roles cannot be read: {why}"));
            Vec::new()
        }
        _ => {
            let is_pending = auth.is_enabled && !record.marks.contains(&applied);
            tasks
                .waiting
                .extend(is_pending.then(|| "The users and roles have yet to be checked".into()));
            Vec::new()
        }
    };
    tasks.blocked.extend(faults.into_iter().map(|fault| Failure::terminal(SECRET_MISSING, fault)));
    let leader = view.quorum.as_ref().and_then(|quorum| quorum.leader.clone());
    if let Some(to) = leader.filter(|_| !changes.is_empty()) {
        tasks.waiting.push("Users, roles and passwords are being brought up to date".into());
        tasks.calls.push(Call { to, request: Request::ChangeLogins(changes) });
    }
}

/// Notes that a new cluster must let no client in before its authentication is on, and later that it may.
fn note_opening(inputs: &Inputs<'_, Etcd>, tasks: &mut RoutineTasks<Call>) {
    let Inputs { record, view, .. } = *inputs;
    match &record.cluster_id {
        // During a restore in place the cluster is new again, so an earlier opening does not count.
        None if view.detail.awaits_logins => {
            tasks.marks.retain(|mark| !mark.starts_with(OPENED));
            drop(tasks.founding.insert(LOGINS_FIRST.into(), "true".into()))
        }
        Some(id) if record.founding.contains_key(LOGINS_FIRST) && !view.detail.awaits_logins => {
            tasks.marks.retain(|mark| !mark.starts_with(OPENED));
            tasks.marks.insert(format!("{OPENED}{id}"));
        }
        _ => {}
    }
}

/// The next changes, in order. `passwords` lacks the users whose Secrets cannot be used.
fn changes(
    auth: &Auth,
    passwords: &BTreeMap<&str, Password>,
    accounts: &Accounts,
    is_on: bool,
) -> Vec<AuthChange> {
    let mut changes = removals(auth, accounts);
    changes.extend(role_changes(auth, accounts));
    changes.extend(user_changes(auth, passwords, accounts));
    if !changes.is_empty() {
        changes.truncate(BATCH);
        return changes;
    }
    // Passwords cannot be tried while authentication is off. So all are set, and it is turned on only if that worked.
    let is_wrong =
        |name: &str| !is_on || accounts.passwords.get(name) == Some(&PasswordCheck::Wrong);
    let wrong =
        passwords.iter().filter(|(name, _)| is_wrong(name) && accounts.users.contains_key(**name));
    changes.extend(
        wrong.map(|(name, password)| AuthChange::SetPassword((*name).into(), password.clone())),
    );
    changes.extend((!is_on).then_some(AuthChange::Enable));
    changes
}

fn declared_key() -> KeyRange {
    KeyRange { start: DECLARED.into(), end: Vec::new() }
}

/// Deletes the users and roles that were once declared, and are not any more.
fn removals(auth: &Auth, accounts: &Accounts) -> Vec<AuthChange> {
    let users = accounts
        .users
        .iter()
        .filter(|(name, roles)| roles.contains(DECLARED) && !auth.users.contains_key(*name));
    let roles = accounts.roles.iter().filter(|(name, permissions)| {
        permissions.iter().any(|(range, _)| *range == declared_key())
            && !auth.roles.contains_key(*name)
    });
    let users = users.map(|(name, _)| AuthChange::DeleteUser(name.clone()));
    users.chain(roles.map(|(name, _)| AuthChange::DeleteRole(name.clone()))).collect()
}

fn role_changes(auth: &Auth, accounts: &Accounts) -> Vec<AuthChange> {
    // Every change ends all clients' tokens, so these two roles are added only for a user who is about to get them.
    let is_due = |role: &str| {
        auth.users.iter().any(|(name, user)| {
            (user.roles.contains(role) || role == DECLARED && name != ROOT)
                && !accounts.users.get(name).is_some_and(|held| held.contains(role))
        })
    };
    let built_in = [ROOT, DECLARED].into_iter();
    let built_in = built_in.filter(|name| !accounts.roles.contains_key(*name) && is_due(name));
    let mut changes: Vec<_> = built_in.map(|name| AuthChange::AddRole(name.into())).collect();
    for (name, declared) in &auth.roles {
        let held = accounts.roles.get(name);
        changes.extend(held.is_none().then(|| AuthChange::AddRole(name.clone())));
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for (range, access) in held.into_iter().flatten() {
            found.entry(range.clone()).or_default().push(*access);
        }
        let mut wanted = declared.clone();
        wanted.entry(declared_key()).or_insert(Access::Read);
        for (range, access) in wanted {
            // A second grant for a range may be added beside the first one, so that is revoked before.
            match found.remove(&range) {
                Some(kinds) if kinds == [access] => continue,
                Some(_) => changes.push(AuthChange::Forbid(name.clone(), range.clone())),
                None => {}
            }
            changes.push(AuthChange::Permit(name.clone(), range, access));
        }
        changes.extend(found.into_keys().map(|range| AuthChange::Forbid(name.clone(), range)));
    }
    changes
}

fn user_changes(
    auth: &Auth,
    passwords: &BTreeMap<&str, Password>,
    accounts: &Accounts,
) -> Vec<AuthChange> {
    let mut changes = Vec::new();
    // A role that is about to be deleted is taken from its users by etcd.
    let deleted = removals(auth, accounts);
    for (name, user) in &auth.users {
        let is_unfit =
            name != ROOT && accounts.passwords.get(name) == Some(&PasswordCheck::NotAllowed);
        changes.extend(is_unfit.then(|| AuthChange::DeleteUser(name.clone())));
        let held =
            match (accounts.users.get(name).filter(|_| !is_unfit), passwords.get(name.as_str())) {
                (Some(roles), _) => roles.clone(),
                (None, Some(password)) => {
                    changes.push(AuthChange::AddUser(name.clone(), password.clone()));
                    Default::default()
                }
                (None, None) => continue,
            };
        // The note that the user is declared comes first, so that no user with rights is ever without it.
        let wanted = || {
            (name != ROOT)
                .then_some(DECLARED)
                .into_iter()
                .chain(user.roles.iter().map(String::as_str))
        };
        let missing = wanted().filter(|role| !held.contains(*role));
        changes.extend(missing.map(|role| AuthChange::GrantRole(name.clone(), role.into())));
        let is_surplus = |role: &&String| {
            name != ROOT
                && wanted().all(|kept| kept != *role)
                && !deleted.contains(&AuthChange::DeleteRole((*role).clone()))
        };
        changes.extend(
            held.iter()
                .filter(is_surplus)
                .map(|role| AuthChange::RevokeRole(name.clone(), role.clone())),
        );
    }
    changes
}
