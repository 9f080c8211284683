//! What a plan is made of, and how `explain` and Events word each part. A `u32` is the ordinal of a pod or volume.
//!
//! The record is ConfigMap `NAME-record`, in which the operator keeps its own state. The key Secret holds the unseal
//! keys, the root token and the operator's login.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Service};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use operator_core::Failure;
use operator_core::backup::{ProofRecipe, Recipe};
use operator_core::pki::{CaStep, Certificate};

use super::import_steps::{ImportChange, ImportStep};
use super::key_steps::{KeyChange, KeyStep};
use crate::model::rights::Rights;
use crate::model::{Certificates, EtcdCluster, Marks, Split};

/// Annotations that say what a volume or the record holds.
pub type Stamps = BTreeMap<&'static str, String>;

/// A write that is safe at any time, and that interrupts no service.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Unseal(u32, UnsealWith),
    /// Removes the annotation that says that a pod is still joining Raft.
    Joined(u32),
    /// Sets or removes the role label, by which the Services select a pod. `active` is set only on the
    /// condition that no other pod still has it.
    Label(u32, Option<&'static str>),
    /// Annotates a volume.
    Stamp(u32, Stamps),
    /// Raises a volume's size.
    Grow(Arc<PersistentVolumeClaim>, Quantity),
    /// Notes in the key Secret that someone else may have initialised Vault, which ends all attempts at init.
    AbandonInit,
    /// Creates the operator's AppRole login, with the root token.
    Enrol,
    /// Gives the operator's login these rights and no others.
    Grant(Rights, Granter),
    /// Creates or deletes the Secret with the snapshot Job's login.
    JobLogin(bool),
    /// Has Vault accept that login.
    EnrolJob,
    /// Tests the stored unseal keys, by starting a rekey and cancelling it.
    CheckKeys,
    RevokeRoot,
    Keys(KeyStep),
    Ca(CaStep),
    /// Removes the owner reference from a CA's Secret, so that the CA lasts as long as the data.
    KeepCa,
    /// Writes the CA bundle for clients.
    Publish(Vec<Certificate>),
    /// Applies Service `NAME`, whose annotations ask serving-cert for the server certificate.
    RequestCertificate(Box<Service>),
    /// Issues Vault's server certificate.
    Issue(Certificates),
    /// Gives one of a managed etcd's Secrets to db-inspector, which renews it from then on.
    HandOver(String),
    /// Applies the EtcdCluster, which has this many members.
    Etcd(u32, Box<EtcdCluster>),
    /// Annotates the record, and creates it if it is missing.
    Record(Stamps),
    /// Writes the Raft indexes into the record, or removes them.
    Mark(Option<Marks>),
    /// Adds or removes the finalizer.
    Finalizer(bool),
    /// Deletes the volumes, the record, the CA and the keys, and then removes the finalizer.
    Purge,
    /// Applies the snapshots' CronJob, or removes it if there is no recipe. A request that differs from the
    /// last one gets a Job at once.
    Snapshots(Option<Box<Recipe>>, Option<String>),
    /// The same for the proofs of the latest snapshot.
    Proofs(Option<Box<ProofRecipe>>),
    /// Notes in the key Secret that Vault no longer waits for `spec.restoreFrom`.
    ForgetRestore,
    Import(ImportStep),
}

/// Who writes the policy of the operator's login.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Granter {
    /// The login itself.
    Login,
    /// The stored root token or, if there is none that works, one that is generated from the stored keys and then revoked.
    Root,
}

/// Which keys a pod is unsealed with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnsealWith {
    /// If the pod refuses the current keys, it gets those of a rekey under way and then the earlier ones.
    Current,
    /// While a snapshot with other keys is being restored, only the data can show whether it has been replaced yet. So if
    /// the pod refuses the current keys, it gets the snapshot's keys, and if those open it they become the current ones.
    CurrentOrPromoteStaged,
}

/// An act that can interrupt service or cannot be undone. A plan has at most one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Records the first attempt at init, for the first pod's volume.
    BeginInit,
    /// Records the attempt with this number, because the reply to the one before is lost.
    RestartInit(u32),
    /// Calls `sys/init`. With `restore_due`, the stored keys are noted as waiting for `spec.restoreFrom`.
    Init {
        split: Split,
        restore_due: bool,
    },
    /// Deletes a pod, which the StatefulSet then creates from its current template.
    Replace {
        pod: String,
        outage: bool,
    },
    /// Has the leader step down. `or_delete` deletes its pod if it still leads after some seconds.
    StepDown {
        pod: String,
        or_delete: bool,
    },
    RemovePeer(String),
    /// Deletes a pod that has left Raft, and its volume.
    Discard {
        ordinal: u32,
        claim: String,
    },
    /// Records the user's request to recover a lost quorum from one pod's data, which changes the recovery token.
    BeginRecovery {
        order: String,
        survivor: String,
    },
    /// Records a request to recover that cannot be followed now. That changes the token, so the request cannot run in a
    /// later outage.
    RefuseRecovery {
        order: String,
        cause: String,
    },
    FinishRecovery,
    Keys(KeyChange),
    /// Creates the VaultRestore of that name for `spec.restoreFrom`.
    OrderRestore(String),
    Import(ImportChange),
}

/// What one part of the planner concludes. Its `None` means that it has nothing to do.
pub enum Decision {
    Act(Change),
    /// Wait, with this reason and message for the status.
    Wait(&'static str, String),
    Stop(Failure),
}

impl Change {
    /// The message of the Event that is published once the change is made.
    pub fn report(&self) -> String {
        match self {
            Self::BeginInit => "Recorded an attempt at init".into(),
            Self::RestartInit(_) => {
                "The keys of the last attempt were never stored, so init starts over".into()
            }
            Self::Import(change) => change.report(),
            Self::Keys(change) => change.report().into(),
            Self::Init { .. } => "Asked Vault to initialise".into(),
            Self::Replace { pod, outage: false } => format!("Replacing pod {pod}"),
            Self::Replace { pod, outage: true } => {
                format!("Replacing pod {pod}. With so few nodes this interrupts service")
            }
            Self::StepDown { pod, .. } => format!("Pod {pod} has stepped down"),
            Self::RemovePeer(pod) => format!("Removed pod {pod} from Raft"),
            Self::Discard { claim, .. } => format!("Deleting volume {claim}, which has left Raft"),
            Self::OrderRestore(name) => format!("Made VaultRestore {name} for spec.restoreFrom"),
            Self::BeginRecovery { survivor, .. } => format!("Recovering from pod {survivor} alone"),
            Self::RefuseRecovery { cause, .. } => {
                format!("The order to recover is dropped: {cause}")
            }
            Self::FinishRecovery => {
                "The survivor leads. The other pods set their data aside and join it".into()
            }
        }
    }

    /// The reason of that Event, and of the status meanwhile.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::BeginInit | Self::RestartInit(_) | Self::Init { .. } => "Initializing",
            Self::Keys(change) => change.reason(),
            Self::Replace { .. } => "ReplacingPod",
            Self::StepDown { .. } => "SteppingDown",
            Self::RemovePeer(_) => "RemovingPeer",
            Self::Discard { .. } => "DeletingVolume",
            Self::BeginRecovery { .. } | Self::FinishRecovery => "Recovering",
            Self::OrderRestore(_) => "Restoring",
            Self::Import(change) => change.reason(),
            Self::RefuseRecovery { .. } => "RecoveryRefused",
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BeginInit => write!(f, "record an attempt at init in the key Secret"),
            Self::RestartInit(_) => {
                write!(f, "start init over, because the keys of the last attempt were never stored")
            }
            Self::Init { split: Split { shares, threshold }, .. } => {
                write!(f, "initialise Vault with {shares} keys, of which it takes {threshold}")
            }
            Self::Replace { pod, outage: false } => write!(f, "replace pod {pod}"),
            Self::Replace { pod, outage: true } => {
                write!(f, "replace pod {pod}, which with so few nodes interrupts service")
            }
            Self::StepDown { pod, .. } => write!(f, "have pod {pod} hand over to a standby"),
            Self::RemovePeer(pod) => write!(f, "remove pod {pod} from Raft"),
            Self::Discard { claim, .. } => write!(f, "delete volume {claim}, which has left Raft"),
            Self::OrderRestore(name) => write!(f, "make VaultRestore {name}"),
            Self::BeginRecovery { survivor, .. } => write!(f, "recover from pod {survivor} alone"),
            Self::RefuseRecovery { cause, .. } => write!(f, "drop the order to recover: {cause}"),
            Self::Import(change) => change.fmt(f),
            Self::Keys(change) => change.fmt(f),
            Self::FinishRecovery => write!(f, "let the other pods join the survivor"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unseal(ordinal, _) => write!(f, "unseal pod {ordinal}"),
            Self::Joined(ordinal) => write!(f, "note that pod {ordinal} has joined"),
            Self::Label(ordinal, Some(role)) => write!(f, "label pod {ordinal} as {role}"),
            Self::Label(ordinal, None) => write!(f, "take the role label off pod {ordinal}"),
            Self::Stamp(ordinal, _) => write!(f, "record on volume {ordinal} what it holds"),
            Self::Grow(claim, size) => write!(f, "grow volume {} to {}", claim.name_any(), size.0),
            Self::AbandonInit => write!(f, "give up init, because someone else may have done it"),
            Self::Enrol => write!(f, "make the operator's own login"),
            Self::Keys(step) => step.fmt(f),
            Self::RevokeRoot => write!(f, "revoke the root token"),
            Self::Grant(..) => {
                write!(f, "give the operator's login the rights that the spec needs")
            }
            Self::JobLogin(true) => write!(f, "make credentials for the snapshot Job"),
            Self::JobLogin(false) => write!(f, "delete the snapshot Job's credentials"),
            Self::EnrolJob => write!(f, "make the snapshot Job's login"),
            Self::CheckKeys => write!(f, "test the unseal keys on a rekey that is then cancelled"),
            Self::Proofs(_) => write!(f, "keep the proofs of snapshots as the spec says"),
            Self::Ca(CaStep::Create(_)) => write!(f, "make a CA"),
            Self::Ca(CaStep::AddNext(_)) => write!(f, "make the next CA"),
            Self::Ca(CaStep::Promote) => write!(f, "start signing with the next CA"),
            Self::Ca(CaStep::DropPrevious) => write!(f, "drop the CA that has ended"),
            Self::KeepCa => write!(f, "let the CA outlive the resource"),
            Self::HandOver(secret) => write!(f, "hand Secret {secret} over to db-inspector"),
            Self::Etcd(members, _) => write!(f, "keep the EtcdCluster at {members} members"),
            Self::Record(_) => write!(f, "bring the record of the storage up to date"),
            Self::Mark(Some(marks)) if marks.mark.is_held() => write!(f, "stop all service"),
            Self::Mark(Some(marks)) => write!(f, "mark the data as at index {}", marks.index()),
            Self::Mark(None) => write!(f, "forget how far the data had come"),
            Self::Finalizer(true) => {
                write!(f, "see to it that the volumes and keys go with the resource")
            }
            Self::Finalizer(false) => write!(f, "let the volumes and keys outlive the resource"),
            Self::Snapshots(..) => write!(f, "keep the snapshots as the spec says"),
            Self::ForgetRestore => write!(f, "go on without spec.restoreFrom"),
            Self::Import(step) => step.fmt(f),
            Self::Purge => write!(f, "delete the volumes, the CA and the keys"),
            Self::Publish(_) => write!(f, "publish the CA bundle"),
            Self::RequestCertificate(_) => write!(f, "ask serving-cert for a certificate"),
            Self::Issue(_) => write!(f, "issue a server certificate"),
        }
    }
}
