//! What one reconcile has seen of an import, by which a new Vault takes over the data of another, called the source.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::ByteString;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, Service};
use operator_core::Failure;
use operator_core::pki::Certificate;
use secrecy::SecretString;

use crate::model::KeyCheck;
use crate::model::import::members::Member;

/// The entries of a Secret.
pub type Entries = BTreeMap<String, ByteString>;

#[derive(Clone, Default)]
pub struct Importing {
    /// The keys and certificates that `spec.importFrom` names, as the key Secret should hold them.
    pub wanted: Option<Result<Entries, Failure>>,
    /// What the key Secret holds.
    pub stored: Entries,
    /// The source's CA, and the entries that our CA's Secret should have, if the spec names that CA.
    pub signer: Option<Result<(Certificate, Entries), Failure>>,
    pub jobs: Vec<Arc<Job>>,
    pub job_pods: Vec<Arc<Pod>>,
    /// Our headless Service, by which the source's members find our pods.
    pub headless: Option<Arc<Service>>,
    /// Whether all of our Services exist, so that no object of the source has one of their names.
    pub has_services: bool,
    pub has_snapshot_claim: bool,
    /// A pod of someone else's that has the source's volume. It is looked for only at the cut-over.
    pub volume_user: Option<String>,
    /// Raft as the leader sees it, or why one of our pods could not ask. `None` while none of them is unsealed.
    pub raft: Option<Result<Raft, String>>,
}

#[derive(Clone)]
pub struct Raft {
    /// The pod of ours that has passed the questions on to the leader, and the token that they were asked with.
    pub via: u32,
    pub token: SecretString,
    pub members: Vec<Member>,
    /// Whether the unseal keys are right. They are tested only when a member may be about to be removed or restarted.
    pub keys: Option<KeyCheck>,
}

impl Importing {
    pub fn raft(&self) -> Option<&Raft> {
        self.raft.as_ref()?.as_ref().ok()
    }

    pub fn leader(&self) -> Option<&Member> {
        self.raft()?.members.iter().find(|member| member.is_leader)
    }

    /// Whether the key Secret holds just what the Secrets of `spec.importFrom` do.
    pub fn is_copied(&self) -> bool {
        matches!(&self.wanted, Some(Ok(wanted)) if *wanted == self.stored)
    }
}
