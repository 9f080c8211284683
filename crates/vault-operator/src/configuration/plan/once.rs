//! Decides on a write that must not be repeated: it makes a key or a credential, it has a guard, or
//! nothing tells what it does. Only one of the last kind is sent again, when its fields change.

use jiff::{SignedDuration, Timestamp};

use super::writes::{in_place, overridden, unknown};
use super::{Act, Decision, Put};
use crate::configuration::api::Entry;
use crate::configuration::findings::{Findings, names};
use crate::configuration::items::Write;
use crate::configuration::observed::LiveWrite;
use crate::configuration::record::{Flaw, Record, State, forget_command};

/// By default Vault ends every request after 90 seconds.
const LONGEST_REQUEST: SignedDuration = SignedDuration::from_secs(120);

/// `old` is what commit 9caa11e has left in the status.
pub fn decide(
    path: &str,
    write: &Write,
    live: &LiveWrite,
    old: Option<&Entry>,
    now: Timestamp,
    findings: &mut Findings,
) -> Decision {
    overridden(path, write, live, findings);
    let unknown = unknown(path, write, live);
    let adopt = || Ok(Some(Act::Adopt(in_place(live, &unknown))));
    let send = || {
        if !unknown.is_empty() {
            return Err(format!("it is not written, since Vault would ignore {}", names(&unknown)));
        }
        let before = Record { state: State::Started(now), ..in_place(live, &[]) };
        Ok(Some(Act::Write(Box::new(Put { before, is_action: true, ..Put::default() }))))
    };
    let is_there = live.is_listed || live.has_key == Some(true);
    let Some(record) = live.record() else {
        // That commit kept no digest of a guarded write, and marked it as created before it sent it.
        let was_sent = live.stored.is_none()
            && old.is_some_and(|old| {
                old.digest.is_some() || old.created && write.unless_listed.is_some()
            });
        return match (was_sent, live.fits_old_digest) {
            (true, Some(false)) if !write.is_once() => send(),
            (true, Some(_)) => adopt(),
            (true, None) if is_there || live.has_key.is_none() => adopt(),
            _ if live.is_listed => Ok(None),
            _ if is_there => {
                findings.warning(path, "it is not written, since the mount has such a key already");
                Ok(None)
            }
            _ => send(),
        };
    };
    let changed = changed(write, live, record);
    let again = forget_command(path);
    match &record.state {
        State::Written { .. } if !write.is_once() && !changed.is_empty() => send(),
        State::Written { .. } => {
            report(path, write, live, record, findings);
            Ok(None)
        }
        _ if is_there => adopt(),
        State::Unwritten => send(),
        State::Failed(_) if !changed.is_empty() || live.has_key == Some(false) => send(),
        State::Failed(error) => Err(format!(
            "{error}. It may have had an effect, so it is sent again only if it changes, or after {again}"
        )),
        State::Started(at) if live.has_key == Some(false) => {
            match now.duration_since(*at) > LONGEST_REQUEST {
                true => send(),
                false => Err("it was interrupted, and is sent again if no key appears".into()),
            }
        }
        State::Started(_) => Err(format!(
            "it was interrupted, and may have had an effect. If it had, remove this write. If not, run {again}"
        )),
    }
}

/// The fields that differ from what was sent, but for those that Vault ignored.
fn changed(write: &Write, live: &LiveWrite, record: &Record) -> String {
    let removed = record.fields.iter().filter(|(name, _)| !write.declares(name));
    let removed = removed.filter(|(_, field)| field.flaw != Some(Flaw::Unknown));
    let edited = write.fields().filter(|field| live.has_changed(record, field));
    names(edited.chain(removed.map(|(name, _)| name)))
}

/// For one that has been written.
fn report(path: &str, write: &Write, live: &LiveWrite, record: &Record, findings: &mut Findings) {
    let again = forget_command(path);
    let changed = changed(write, live, record);
    findings.recorded(path, write, record);
    if write.unless_listed.is_some() && !live.is_listed || live.has_key == Some(false) {
        let cause = match live.has_key {
            Some(false) => format!("its key has gone. To make another, run {again}"),
            _ => format!(
                "its unlessListed lists nothing. Correct or remove that. To repeat the write, run {again}"
            ),
        };
        findings.fault(path, &format!("it was written once and is not repeated, but {cause}"));
    } else if !changed.is_empty() {
        let cause = format!("it was written once with another {changed}, and is not repeated");
        match live.is_listed {
            // This is what the guard asks for.
            true => findings.warning(path, &cause),
            false => findings.fault(path, &format!("{cause}. Revert that, or remove this write")),
        }
    }
}
