//! The settings that are chosen once for an ArangoDB database, and kept in `status.founding` and on its volumes.
//!
//! A database that kube-arangodb or an earlier release created lacks the entry `SAFE_DEFAULTS` there. Its clients may
//! rely on root's empty password and on the external Service, so it keeps both, and a condition tells the user so.

use super::role::Role;
use super::spec::Spec;
use crate::model::Record;
use crate::names::Labels;
use crate::names::arangodb::{ROOT_PASSWORD_KEPT, ROOT_PASSWORD_SET};

pub const SAFE_DEFAULTS: &str = "safeDefaults";
const LANGUAGE: &str = "language";
const TAKEN_OVER: &str = "takenOver";
const ROOT_OWNS_FILES: &str = "rootOwnsFiles";

/// The settings of a database that is taken over from kube-arangodb. `as_root` says whether its servers run as root.
pub fn taken_over(as_root: bool) -> Labels {
    let settings = [TAKEN_OVER].into_iter().chain(as_root.then_some(ROOT_OWNS_FILES));
    settings.map(|setting| (setting.into(), "true".into())).collect()
}

pub fn is_taken_over(record: &Record) -> bool {
    record.founding.contains_key(TAKEN_OVER)
}

/// Whether the servers of this role go on running as root, as they did under kube-arangodb, until the spec names a user.
///
/// Another user could open their files only on storage that honours `fsGroup`, and the operator cannot tell which does.
pub fn stays_root(spec: &Spec, record: &Record, role: Role) -> bool {
    let given = spec.config.group(role).server.placement.security_context.as_ref();
    record.founding.contains_key(ROOT_OWNS_FILES)
        && role != Role::Coordinator
        && given
            .is_none_or(|given| given.run_as_user.is_none() && given.run_as_non_root != Some(true))
}

pub fn has_safe_defaults(record: &Record) -> bool {
    record.founding.contains_key(SAFE_DEFAULTS)
}

/// The language to record while a member runs a version before 3.12.
///
/// A data directory keeps the language that it was made with. That is en_US before 3.12, and en_US_POSIX since.
pub fn learn_language(record: &Record) -> Labels {
    let is_older = record.lowest_version().is_some_and(|version| version.minor < 12);
    is_older.then(|| (LANGUAGE.into(), "en_US".into())).into_iter().collect()
}

/// The language that a new member must be given, so that it sorts text as the old members do.
pub fn language(record: &Record) -> Option<&String> {
    record.founding.get(LANGUAGE)
}

/// The name of the Secret with root's password, if root is to have one.
pub fn root_secret<'a>(spec: &'a Spec, record: &Record) -> Option<&'a String> {
    let is_wanted = spec.config.names_root_secret || has_safe_defaults(record);
    spec.config.root_secret.as_ref().filter(|_| is_wanted)
}

/// Whether root is to have a password that has not been seen to work yet. No client is let in until it does.
pub fn awaits_password(spec: &Spec, record: &Record) -> bool {
    root_secret(spec, record).is_some()
        && !record.marks.contains(ROOT_PASSWORD_SET)
        && !record.marks.contains(ROOT_PASSWORD_KEPT)
}

/// Whether root's password may be empty only because the database is older than the default that sets one.
pub fn may_lack_password(spec: &Spec, record: &Record) -> bool {
    spec.config.root_secret.is_some()
        && root_secret(spec, record).is_none()
        && !record.marks.contains(ROOT_PASSWORD_KEPT)
}
