//! The writes of an import, by which a new Vault takes over the data of another, called the source.

use std::fmt;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;

use crate::model::import::members::Move;
use crate::model::import::{ImportRecord, Stage};

/// A write that interrupts no service.
#[derive(Clone, Debug, PartialEq)]
pub enum ImportStep {
    /// Adds or removes the finalizer that takes our members out of the source's Raft.
    Finalizer(bool),
    /// Copies the source's keys and certificates into the key Secret, along with this record.
    CopyKeys(ImportRecord),
    /// Creates our CA's Secret as a copy of the source's CA.
    CopyCa,
    Record(ImportRecord),
    /// Records that the import is done, and makes the key Secret like one that the operator filled at init.
    Finish(ImportRecord),
    CreateClaim(Box<PersistentVolumeClaim>),
    CreateJob(Box<Job>),
    DeleteJobs,
    /// Deletes the StatefulSet and the headless Service, which have no owner reference during an import.
    DeletePods,
    /// Deletes the volumes and ConfigMap `NAME-record` of an import that was given up.
    DeleteData,
    /// Deletes the key Secret, which is only a copy.
    DeleteKeys,
}

/// An act that changes the Raft cluster that we share with the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImportChange {
    /// Has a pod ask the source to let it join, and with `unseal` gives it the keys at once.
    Join {
        ordinal: u32,
        unseal: bool,
    },
    Move(Move),
}

impl ImportChange {
    /// The message of the Event that is published once the change is made.
    pub fn report(&self) -> String {
        match self {
            Self::Join { ordinal, .. } => format!("Pod {ordinal} has asked to join the source"),
            Self::Move(Move::Remove(id)) => format!("Removed member {id} from Raft"),
            Self::Move(Move::StepDown(id)) => format!("Member {id} has stepped down"),
        }
    }

    pub fn reason(&self) -> &'static str {
        match self {
            Self::Join { .. } => "Joining",
            Self::Move(Move::Remove(_)) => "RemovingPeer",
            Self::Move(Move::StepDown(_)) => "SteppingDown",
        }
    }
}

impl fmt::Display for ImportChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Join { ordinal, .. } => write!(f, "have pod {ordinal} join the source"),
            Self::Move(Move::Remove(id)) => write!(f, "remove member {id} from Raft"),
            Self::Move(Move::StepDown(id)) => write!(f, "have member {id} step down"),
        }
    }
}

impl fmt::Display for ImportStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finalizer(true) => write!(f, "add the import's finalizer"),
            Self::Finalizer(false) => write!(f, "remove the import's finalizer"),
            Self::CopyKeys(_) => write!(f, "copy the source's keys"),
            Self::CopyCa => write!(f, "copy the source's CA"),
            Self::Record(record) if record.stage == Stage::Left => write!(f, "give up the import"),
            Self::Record(record) => write!(f, "record the import as {:?}", record.stage),
            Self::Finish(_) => write!(f, "record that the import is done"),
            Self::CreateClaim(claim) => write!(f, "create volume {}", claim.name_any()),
            Self::CreateJob(job) => write!(f, "create Job {}", job.name_any()),
            Self::DeleteJobs => write!(f, "delete the import's Jobs"),
            Self::DeletePods => write!(f, "delete the StatefulSet"),
            Self::DeleteData => write!(f, "delete the volumes of the import that was given up"),
            Self::DeleteKeys => write!(f, "delete the copy of the source's keys"),
        }
    }
}
