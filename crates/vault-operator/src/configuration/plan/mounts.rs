//! Decides on an audit device, auth method or engine. None is ever remounted, and Vault stores any
//! option without a word.

use super::{Act, Decision};
use crate::configuration::endpoints::{audit_takes, mount_takes};
use crate::configuration::findings::{Findings, names};
use crate::configuration::items::{AUDIT, Mount};
use crate::configuration::observed::LiveMount;

/// For one that is not there.
pub fn enable(mount: &Mount) -> Decision {
    // A misspelt option of an audit device or a kv engine could not be put right afterwards.
    let unknown = unknown(mount, mount.type_ == "kv");
    match unknown.is_empty() {
        true => Ok(Some(Act::Enable)),
        false => Err(format!("it is not enabled, since Vault would ignore the option {unknown}")),
    }
}

/// For one that is there.
pub fn check(
    path: &str,
    mount: &Mount,
    live: &LiveMount,
    is_created: bool,
    findings: &mut Findings,
) -> Decision {
    const ADVICE: &str = "and is never remounted. Use another path";
    if live.type_ != mount.type_ {
        return Err(format!("it exists with the type {:?}, {ADVICE}", live.type_));
    }
    let is_builtin = live.running_plugin_version.contains("builtin");
    let no_options = Default::default();
    let options = live.options.as_ref().unwrap_or(&no_options);
    // In what someone else has made, an option that is not declared is theirs.
    let names_to_compare = mount.options.keys().chain(options.keys().filter(|_| is_created));
    let mut differing: Vec<_> = names_to_compare
        .filter(|name| takes(mount, name, is_builtin))
        .filter(|name| !(mount.tunes_version && *name == "version"))
        .filter(|name| {
            // A kv engine that names no version has the first.
            let default = (*name == "version").then_some("1");
            let [declared, shown] = [&mount.options, options]
                .map(|options| options.get(*name).map(String::as_str).or(default));
            declared != shown
        })
        .collect();
    differing.sort();
    differing.dedup();
    if !differing.is_empty() {
        return Err(format!(
            "it exists with another value of the option {}, {ADVICE}",
            names(differing)
        ));
    }
    let unknown = unknown(mount, is_builtin);
    if !unknown.is_empty() {
        findings.fault(path, &format!("Vault ignores the option {unknown}"));
    }
    Ok(None)
}

fn unknown(mount: &Mount, is_builtin: bool) -> String {
    names(mount.options.keys().filter(|name| !takes(mount, name, is_builtin)))
}

/// There is no telling what a plugin takes.
fn takes(mount: &Mount, option: &str, is_builtin: bool) -> bool {
    match mount.table {
        AUDIT => audit_takes(&mount.type_, option),
        _ => !is_builtin || mount_takes(&mount.type_, option),
    }
}
