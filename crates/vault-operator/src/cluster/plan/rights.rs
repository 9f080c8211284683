//! Decides what the operator's login to Vault may do, and gives the snapshot Job a login of its own.
//!
//! The login cannot widen its own policy unless the spec has `configuration`. That takes a root token: the one in the
//! key Secret, or one that is generated from the stored keys and revoked at once.

use super::steps::{Granter, Step};
use crate::cluster::observed::{Access, Observed};
use crate::model::rights::Rights;
use crate::model::{Phase, Spec};

pub fn wanted(spec: &Spec, seen: &Observed) -> Rights {
    let raft = seen.is_raft();
    let restore = seen.restoring();
    let force = seen.awaits_restore(spec) || restore.is_some_and(|restore| restore.force);
    Rights {
        raft,
        // A Vault that has snapshots keeps this right, so that a restore does not depend on keys being at hand.
        restore: raft && (force || restore.is_some() || spec.snapshots.is_some()),
        force: raft && force,
        configure: spec.is_configured,
    }
}

/// The text of the operator's policy, if the operator maintains it and has just logged in.
fn policy(seen: &Observed) -> Option<&str> {
    seen.grants.as_ref()?.policy.as_deref()
}

/// Whether the policy has yet to be made as [`wanted`].
fn is_pending(spec: &Spec, seen: &Observed) -> bool {
    policy(seen).is_some_and(|policy| policy != wanted(spec, seen).policy())
}

/// Whether the policy is about to be written. The root token and the keys must stay until it is.
pub fn is_due(spec: &Spec, seen: &Observed) -> bool {
    is_pending(spec, seen) && granter(seen).is_some()
}

/// Whether the operator maintains its policy, and that does not give what `is_enough` asks for.
pub fn lacks(seen: &Observed, is_enough: impl Fn(Rights) -> bool) -> bool {
    policy(seen).is_some_and(|policy| !is_enough(Rights::of(policy)))
}

pub fn steps(spec: &Spec, seen: &Observed) -> Vec<Step> {
    // A restore that is running replaces the policies and the logins along with the data.
    let is_restoring =
        seen.restoring().is_some_and(|restore| restore.phase == Some(Phase::Running));
    if is_restoring || seen.is_held() || !matches!(seen.access, Access::Granted(_)) {
        return Vec::new();
    }
    let granter = granter(seen).filter(|_| is_pending(spec, seen));
    let grant = granter.map(|granter| Step::Grant(wanted(spec, seen), granter));
    job_login(spec, seen).into_iter().chain(grant).collect()
}

fn granter(seen: &Observed) -> Option<Granter> {
    let keys = seen.keys.as_ref()?;
    let has_shares = !keys.shares.is_empty() && !seen.has_bad_shares();
    match seen.grants.as_ref()?.may_rewrite {
        true => Some(Granter::Login),
        false => (keys.root_token.is_some() || has_shares).then_some(Granter::Root),
    }
}

/// The message of the condition `LoginOutdated`, while only a person can bring the policy in line with the spec.
pub fn complaint(spec: &Spec, seen: &Observed) -> Option<String> {
    (is_pending(spec, seen) && granter(seen).is_none()).then(|| {
        format!(
            "The spec needs other rights than the operator's login has, and Secret {} holds nothing to change them \
             with. Put a root token there as vault-root, or the keys, until this condition has gone",
            spec.names.keys_secret
        )
    })
}

fn job_login(spec: &Spec, seen: &Observed) -> Option<Step> {
    let is_wanted = spec.snapshots.is_some() && seen.is_raft();
    let grants = seen.grants.as_ref()?;
    match &seen.job_login {
        Some(login) if !login.is_ours => None,
        Some(_) if !is_wanted => Some(Step::JobLogin(false)),
        _ if !is_wanted || !grants.may_enrol_job => None,
        None => Some(Step::JobLogin(true)),
        Some(_) => (!grants.job_logs_in).then_some(Step::EnrolJob),
    }
}

/// Whether the snapshot Job has a login of its own, or is about to get one. If not, it uses the operator's, which is
/// then one that the user has made and limited.
pub fn job_has_login(seen: &Observed) -> bool {
    let is_enrolled = seen.keys.as_ref().is_some_and(|keys| keys.progress.is_some());
    let grants = seen.grants.as_ref();
    seen.job_login.is_some() || grants.map_or(is_enrolled, |grants| grants.may_enrol_job)
}

/// Whether snapshots must wait for that login.
pub fn job_awaits_login(seen: &Observed) -> bool {
    match (&seen.job_login, &seen.grants) {
        (None, _) => job_has_login(seen),
        (Some(login), Some(grants)) => login.is_ours && grants.may_enrol_job && !grants.job_logs_in,
        (Some(_), None) => false,
    }
}
