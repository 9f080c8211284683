//! What the operator's login to Vault and the snapshot Job's may do, as the text of their policies.
//!
//! Both logins are AppRoles at `auth/vault-operator`. The operator's has the policy `vault-operator`, which is built
//! here, and [`DECLARED`], which has the paths of `spec.configuration`.

use super::configuration::rights::Needs;
use super::configuration::{AUDIT, AUTH, ENGINES, RECORD_ENGINE};
use crate::names::OPERATOR;

/// The name of the policy that has the paths of `spec.configuration`.
pub const DECLARED: &str = "vault-operator-declared";
/// The name of the snapshot Job's policy and role.
pub const SNAPSHOT_JOB: &str = "vault-operator-snapshot-job";
pub const SNAPSHOT_POLICY: &str = r#"path "sys/storage/raft/snapshot" { capabilities = ["read"] }"#;
/// The fields of the snapshot Job's role. The operator's policy lets it write the role with these values alone.
pub const SNAPSHOT_ROLE: [(&str, &str); 4] = [
    ("token_policies", SNAPSHOT_JOB),
    ("token_no_default_policy", "true"),
    ("token_type", "batch"),
    ("token_ttl", "10m"),
];
/// The first line of a policy that the operator maintains.
const HEADER: &str = "# vault-operator keeps this policy as narrow as the spec allows.\n";
/// The policy that the operator's first release gave its login.
const UNLIMITED: &str = r#"path "*" {
  capabilities = ["create", "read", "update", "patch", "delete", "list", "sudo"]
}
"#;

/// The parts of the operator's policy that depend on the spec.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rights {
    /// To list and remove Raft's members, and to give the snapshot Job its login.
    pub raft: bool,
    /// To restore a snapshot that was made with this Vault's keys.
    pub restore: bool,
    /// To restore any snapshot.
    pub force: bool,
    /// To write its own policies, so that they follow `spec.configuration`. A login that has this can reach anything.
    pub configure: bool,
}

/// What Vault says about the two logins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grants {
    /// The text of the operator's policy. It is `None` if the user gave the operator a root token or a login of their
    /// own, whose rights are the user's business.
    pub policy: Option<String>,
    /// Whether the operator's login may write that policy.
    pub may_rewrite: bool,
    /// Whether it may give the snapshot Job a login.
    pub may_enrol_job: bool,
    /// Whether Vault accepts the login in the snapshot Job's Secret.
    pub job_logs_in: bool,
}

pub fn policy_path(name: &str) -> String {
    format!("sys/policies/acl/{name}")
}

pub fn role_path(name: &str) -> String {
    format!("auth/{OPERATOR}/role/{name}")
}

/// Whether the operator wrote this policy.
pub fn is_ours(policy: &str) -> bool {
    policy.starts_with(HEADER) || policy == UNLIMITED
}

/// The text of the policy [`DECLARED`].
pub fn declared(Needs(needs): Needs) -> String {
    let rules =
        needs.into_iter().map(|(path, needed)| rule(&path, &Vec::from_iter(needed).join(" ")));
    [HEADER.to_owned()].into_iter().chain(rules).collect()
}

/// One line of a policy. `capabilities` are separated by spaces, and `path` must need no quoting.
fn rule(path: &str, capabilities: &str) -> String {
    let capabilities = Vec::from_iter(capabilities.split(' '));
    format!("path \"{path}\" {{ capabilities = {capabilities:?} }}\n")
}

/// A rule that lets `path` be written with these fields and values, and with no others.
fn pinned(path: &str, fields: &[(&str, &str)]) -> String {
    let fields = fields.iter().map(|(name, value)| format!("    {name} = [{value:?}]\n"));
    let fields = String::from_iter(fields);
    format!(
        "path \"{path}\" {{\n  capabilities = [\"create\", \"update\"]\n  allowed_parameters = {{\n{fields}  }}\n}}\n"
    )
}

impl Rights {
    /// The rights that a stored policy has.
    pub fn of(policy: &str) -> Self {
        let [raft, restore, force, configure] = parts().map(|part| policy.contains(&part));
        Self { raft, restore, force, configure }
    }

    pub fn policy(self) -> String {
        // Replacing keys and generating a root token also take the unseal or recovery keys. OpenBao has other paths
        // for both.
        let with_keys = [
            "generate-root",
            "generate-root-token",
            "rekey",
            "rekey-recovery-key",
            "rotate/root",
            "rotate/recovery",
        ];
        let with_keys =
            with_keys.map(|path| rule(&format!("sys/{path}/*"), "create read update delete sudo"));
        let always = [
            HEADER.into(),
            rule(&policy_path(OPERATOR), "read"),
            rule("sys/step-down", "update sudo"),
            // Vault's policy `default` has these two as well, but a user may have edited that.
            rule("auth/token/lookup-self", "read"),
            rule("sys/capabilities-self", "update"),
        ];
        let has = [self.raft, self.restore, self.force, self.configure];
        let wanted = parts().into_iter().zip(has).filter_map(|(part, has)| has.then_some(part));
        always.into_iter().chain(with_keys).chain(wanted).collect()
    }
}

/// The text of each of the [`Rights`], in the order of their fields.
fn parts() -> [String; 4] {
    let job_role = role_path(SNAPSHOT_JOB);
    let raft = [
        rule("sys/storage/raft/configuration", "read"),
        rule("sys/storage/raft/autopilot/state", "read"),
        rule("sys/storage/raft/remove-peer", "update"),
        pinned(&policy_path(SNAPSHOT_JOB), &[("policy", SNAPSHOT_POLICY)]),
        pinned(&job_role, &SNAPSHOT_ROLE),
        rule(&format!("{job_role}/role-id"), "update"),
        rule(&format!("{job_role}/custom-secret-id"), "update"),
    ];
    let restore = [
        rule("sys/storage/raft/snapshot", "update"),
        // The restore Job's marker, a policy that no token has.
        rule(&policy_path(&format!("{OPERATOR}-restore-*")), "create read update delete"),
    ];
    let force = rule("sys/storage/raft/snapshot-force", "update sudo");
    let configure = [
        rule(&policy_path(OPERATOR), "update"),
        rule(&policy_path(DECLARED), "create read update delete"),
        rule(AUDIT, "read sudo"),
        rule(AUTH, "read"),
        rule(ENGINES, "read"),
        rule(&format!("{ENGINES}/{RECORD_ENGINE}"), "create update"),
        rule(&format!("{RECORD_ENGINE}/*"), "create read update delete"),
    ];
    [raft.concat(), restore.concat(), force, configure.concat()]
}
