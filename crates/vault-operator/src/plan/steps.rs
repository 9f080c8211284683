//! What a plan is made of. Pods and volumes are named by their ordinal.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use operator_core::pki::Certificate;

use crate::api::ManagedEtcd;
use crate::etcd::Side;
use crate::marks::Marks;
use crate::spec::{Certificates, Split};
use crate::tls::Ca;

/// A step that is safe at any time.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Unseal(u32),
    /// Drops the note that a pod is joining.
    Joined(u32),
    /// Sets or removes a pod's role label.
    Label {
        ordinal: u32,
        role: Option<&'static str>,
    },
    Stamp {
        ordinal: u32,
        stamps: BTreeMap<&'static str, String>,
    },
    Grow {
        ordinal: u32,
        size: Quantity,
    },
    /// Records for good that the volume may hold someone's data.
    AbandonInit,
    /// Makes the operator's login with the root token.
    Enrol,
    RevokeRoot,
    Ca(Ca, CaStep),
    /// Takes the owner reference off a CA's Secret, so that it stays with the data.
    KeepCa(Ca),
    Publish(Vec<Certificate>),
    Issue(Certificates),
    IssueEtcd(Side, Certificates),
    /// Applies the EtcdCluster.
    Etcd(ManagedEtcd),
    /// Stamps the record, and makes it if there is none.
    Record(BTreeMap<&'static str, String>),
    /// Writes the marks into the record, or drops them.
    Mark(Option<Marks>),
    /// Adds or removes the finalizer.
    Finalizer(bool),
    Purge,
    /// Keeps the CronJob, and a Job for this request.
    Snapshots(Option<String>),
    /// Takes the Vault as it is, with no `spec.restoreFrom`.
    ForgetRestore,
}

/// A change to the CA Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaStep {
    Create(Duration),
    AddNext(Duration),
    Promote,
    DropPrevious,
}

/// An act that disturbs Vault or cannot be undone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Records a first attempt at init for the first pod's volume.
    BeginInit,
    /// Fences an attempt whose reply is lost, and orders what it left to be set aside.
    RestartInit,
    Init(Split),
    Replace {
        pod: String,
        outage: bool,
    },
    StepDown(String),
    RemovePeer(String),
    /// Deletes the volume of a pod that Raft has no more use for, and the pod.
    Discard {
        ordinal: u32,
        claim: String,
    },
    /// Records an order to recover, which spends its token.
    BeginRecovery {
        order: String,
        survivor: String,
    },
    /// Spends an order that cannot be followed now, so that it cannot fire at some later outage.
    RefuseRecovery {
        order: String,
        cause: String,
    },
    FinishRecovery,
    /// Makes the VaultRestore of that name for `spec.restoreFrom`.
    OrderRestore(String),
}

impl Change {
    /// The text of the Event that follows it.
    pub fn report(&self) -> String {
        match self {
            Self::BeginInit => "Recorded an attempt at init".into(),
            Self::RestartInit => {
                "The keys of the last attempt were never stored, so init starts over".into()
            }
            Self::Init(_) => "Asked Vault to initialise".into(),
            Self::Replace { pod, outage: false } => format!("Replacing pod {pod}"),
            Self::Replace { pod, outage: true } => {
                format!("Replacing pod {pod}. With so few nodes this interrupts service")
            }
            Self::StepDown(pod) => format!("Pod {pod} has stepped down"),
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

    /// The work that it is part of.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::BeginInit | Self::RestartInit | Self::Init(_) => "Initializing",
            Self::Replace { .. } => "ReplacingPod",
            Self::StepDown(_) => "SteppingDown",
            Self::RemovePeer(_) => "RemovingPeer",
            Self::Discard { .. } => "DeletingVolume",
            Self::BeginRecovery { .. } | Self::FinishRecovery => "Recovering",
            Self::OrderRestore(_) => "Restoring",
            Self::RefuseRecovery { .. } => "RecoveryRefused",
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BeginInit => write!(f, "record an attempt at init in the key Secret"),
            Self::RestartInit => {
                write!(f, "start init over, because the keys of the last attempt were never stored")
            }
            Self::Init(Split { shares, threshold }) => {
                write!(f, "initialise Vault with {shares} keys, of which it takes {threshold}")
            }
            Self::Replace { pod, outage: false } => write!(f, "replace pod {pod}"),
            Self::Replace { pod, outage: true } => {
                write!(f, "replace pod {pod}, which with so few nodes interrupts service")
            }
            Self::StepDown(pod) => write!(f, "have pod {pod} hand over to a standby"),
            Self::RemovePeer(pod) => write!(f, "remove pod {pod} from Raft"),
            Self::Discard { claim, .. } => write!(f, "delete volume {claim}, which has left Raft"),
            Self::OrderRestore(name) => write!(f, "make VaultRestore {name}"),
            Self::BeginRecovery { survivor, .. } => write!(f, "recover from pod {survivor} alone"),
            Self::RefuseRecovery { cause, .. } => write!(f, "drop the order to recover: {cause}"),
            Self::FinishRecovery => write!(f, "let the other pods join the survivor"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unseal(ordinal) => write!(f, "unseal pod {ordinal}"),
            Self::Joined(ordinal) => write!(f, "note that pod {ordinal} has joined"),
            Self::Label { ordinal, role: Some(role) } => write!(f, "label pod {ordinal} as {role}"),
            Self::Label { ordinal, role: None } => {
                write!(f, "take the role label off pod {ordinal}")
            }
            Self::Stamp { ordinal, .. } => write!(f, "record on volume {ordinal} what it holds"),
            Self::Grow { ordinal, size } => write!(f, "grow volume {ordinal} to {}", size.0),
            Self::AbandonInit => write!(f, "give up init, because someone else may have done it"),
            Self::Enrol => write!(f, "make the operator's own login"),
            Self::RevokeRoot => write!(f, "revoke the root token"),
            Self::Ca(ca, step) => {
                let whose = if *ca == Ca::Etcd { " for etcd" } else { "" };
                match step {
                    CaStep::Create(_) => write!(f, "make a CA{whose}"),
                    CaStep::AddNext(_) => write!(f, "make the next CA{whose}"),
                    CaStep::Promote => write!(f, "start signing with the next CA{whose}"),
                    CaStep::DropPrevious => write!(f, "drop the CA{whose} that has ended"),
                }
            }
            Self::KeepCa(Ca::Vault) => write!(f, "let the CA outlive the resource"),
            Self::KeepCa(Ca::Etcd) => write!(f, "let the CA for etcd outlive the resource"),
            Self::IssueEtcd(side, _) => write!(f, "issue etcd's {} certificate", side.name()),
            Self::Etcd(etcd) => write!(f, "keep the EtcdCluster at {} members", etcd.members()),
            Self::Record(_) => write!(f, "bring the record of the storage up to date"),
            Self::Mark(Some(marks)) if marks.mark.is_held() => write!(f, "stop all service"),
            Self::Mark(Some(marks)) => write!(f, "mark the data as at index {}", marks.index()),
            Self::Mark(None) => write!(f, "forget how far the data had come"),
            Self::Finalizer(true) => {
                write!(f, "see to it that the volumes and keys go with the resource")
            }
            Self::Finalizer(false) => write!(f, "let the volumes and keys outlive the resource"),
            Self::Snapshots(_) => write!(f, "keep the snapshots as the spec says"),
            Self::ForgetRestore => write!(f, "go on without spec.restoreFrom"),
            Self::Purge => write!(f, "delete the volumes, the CA and the keys"),
            Self::Publish(_) => write!(f, "publish the CA bundle"),
            Self::Issue(_) => write!(f, "issue a server certificate"),
        }
    }
}
