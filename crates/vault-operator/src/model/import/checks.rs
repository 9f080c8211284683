//! What stands in the way of an import, judged from what a Job has read from the source and has found in a pod like
//! ours. Once our pods are voters any of them may lead, so each must be able to do all that the source does.

use super::members::{Member, has_majority};
use super::types::{Obstacle, Origin, Reason, Task};
use crate::api::Flavor;
use crate::model::release::Version;
use crate::model::shares::KeyCheck;
use crate::names::{OPERATOR, SHAMIR};

/// What the source says of itself without a token.
#[derive(Clone, Debug)]
pub struct Server {
    pub flavor: Flavor,
    pub version: String,
    pub seal: String,
    pub storage: String,
}

/// Everything else that the checks need.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// Empty unless the source is on Raft.
    pub members: Vec<Member>,
    /// The cluster addresses of healthy members that do not resolve in our namespace.
    pub unresolved: Vec<String>,
    /// `None` if the operator needs no unseal keys.
    pub keys: Option<KeyCheck>,
    /// The paths that the import must write to, and the token may not.
    pub denied: Vec<String>,
    /// Each audit device that would not work in our pods, with the cause.
    pub audit: Vec<(String, String)>,
    /// Each registered plugin that would not run in our pods, with the cause.
    pub plugins: Vec<(String, String)>,
    /// The Kubernetes auth methods that review tokens as Vault's own ServiceAccount, if ours may not do that.
    pub reviewers: Vec<String>,
    /// The policies and mounts with names that the operator uses, unless a release of this operator made them.
    pub reserved: Vec<String>,
}

/// Whether the operator uses this name for a policy or a mount.
pub fn is_reserved(name: &str) -> bool {
    let suffix = name.trim_end_matches('/').strip_prefix(OPERATOR);
    matches!(suffix, Some("" | "-record" | "-declared" | "-snapshot-job"))
}

/// Whether pods of version `ours` can take over from a source of version `theirs`.
///
/// A newer leader may change the data's format. In a shared Raft that would cut off the way back to the old members.
pub fn versions_fit(origin: &Origin, ours: &str, theirs: &str) -> bool {
    let versions = Version::parse(ours).zip(Version::parse(theirs));
    versions
        .is_some_and(|(ours, theirs)| ours == theirs || ours > theirs && *origin != Origin::Raft)
}

/// What makes the source the wrong kind of server.
pub fn of_server(task: &Task, server: &Server) -> Vec<Obstacle> {
    let Server { flavor, version, seal, storage } = server;
    let mut found = Vec::new();
    let expected = match task.source.origin {
        Origin::Raft => "raft",
        Origin::File { .. } => "file",
        Origin::Etcd { .. } => "etcd",
    };
    if storage != expected {
        let advice = match storage.as_str() {
            "raft" => "Remove spec.importFrom.file and etcd".into(),
            "file" | "etcd" => format!("Set spec.importFrom.{storage}"),
            _ => "Move it to Raft with vault operator migrate first".into(),
        };
        let message = format!("The source's storage is {storage}, not {expected}. {advice}");
        found.push(Reason::SourceUnsuitable.because(message));
    }
    let ours = format!("the pods would run {} {}", task.flavor, task.tag);
    let advice = if *flavor != task.flavor {
        Some(format!("Set spec.flavor to {flavor}"))
    } else if version.contains("+ent") && !task.tag.contains("ent") {
        Some("Set spec.baseImage and spec.version to an Enterprise image".into())
    } else if !versions_fit(&task.source.origin, &task.tag, version) {
        Some("Give both the same minor version: set spec.version, or upgrade the source".into())
    } else {
        None
    };
    found.extend(advice.map(|advice| {
        let message = format!("The source is {flavor} {version}, and {ours}. {advice}");
        Reason::IncompatibleVersion.because(message)
    }));
    if !seal.eq_ignore_ascii_case(&task.seal) {
        let advice = if seal == SHAMIR { "Remove the seal" } else { "Set spec.unseal.seal" };
        let message =
            format!("The source's seal is {seal}, and the pods' is {}. {advice}", task.seal);
        found.push(Reason::SealMismatch.because(message));
    }
    found
}

/// What our pods or the operator would lack.
pub fn of_facts(task: &Task, facts: &Facts) -> Vec<Obstacle> {
    let mut found = Vec::new();
    let mut add = |reason: Reason, message: String| found.push(reason.because(message));
    let secret = "the Secret in spec.importFrom.keysSecret";
    match facts.keys {
        Some(KeyCheck::TooFew(threshold)) => add(
            Reason::KeysRejected,
            format!(
                "It takes {threshold} unseal keys to open the source, and {secret} holds fewer as vault-unseal-0 and so on"
            ),
        ),
        Some(KeyCheck::Stale) => {
            add(
                Reason::KeysRejected,
                format!("The unseal keys in {secret} do not open the source"),
            );
        }
        _ => {}
    }
    if !facts.denied.is_empty() {
        let paths = facts.denied.join(", ");
        let message = format!("The token in {secret} may not write {paths}. Use a root token");
        add(Reason::KeysRejected, message);
    }
    for Member { id, address, .. } in &facts.members {
        if task.names.ordinal(id).is_some() {
            let message = format!(
                "The source has a member {id} at {address}, and one of our pods has that name. Give this resource \
                 another name or, if that member is gone, run vault operator raft remove-peer {id}"
            );
            add(Reason::NameTaken, message);
        }
    }
    if !facts.unresolved.is_empty() {
        let message = format!(
            "Our pods could not resolve the source's cluster addresses {}. Create this resource in the source's namespace",
            facts.unresolved.join(", ")
        );
        add(Reason::SourceUnreachable, message);
    }
    if !facts.reserved.is_empty() {
        let names = facts.reserved.join(", ");
        let message =
            format!("The source has {names}, which the operator would overwrite. Rename that");
        add(Reason::NameTaken, message);
    }
    if task.source.origin == Origin::Raft && !has_majority(&facts.members) {
        let message = "Raft's autopilot does not find most of the source's voters healthy";
        add(Reason::SourceUnsuitable, message.into());
    }
    for (device, cause) in &facts.audit {
        add(Reason::AuditUnwritable, format!("Audit device {device} {cause}"));
    }
    for (plugin, cause) in &facts.plugins {
        let advice = "Provide it with spec.pod.plugins, or deregister it";
        add(Reason::PluginMissing, format!("Plugin {plugin} {cause}. {advice}"));
    }
    if !facts.reviewers.is_empty() {
        let message = format!(
            "The pods' ServiceAccount may not review tokens, which logins at {} need. Bind the ClusterRole \
             system:auth-delegator to it, or name the source's account in spec.pod.serviceAccountName",
            facts.reviewers.join(", ")
        );
        add(Reason::TokenReviewDenied, message);
    }
    found
}

/// One obstacle with the reason of the first and the messages of all, so that the user can mend them together.
pub fn combined(obstacles: Vec<Obstacle>) -> Result<(), Obstacle> {
    let all = obstacles
        .into_iter()
        .reduce(|first, next| first.reason.because(format!("{}. {}", first.message, next.message)));
    all.map_or(Ok(()), Err)
}
