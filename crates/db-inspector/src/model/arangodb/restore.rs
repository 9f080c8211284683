//! How far a new deployment has come with the dump in `spec.restore`.
//!
//! Each stage adds an entry to `status.founding`, which is also kept on the volumes. So a lost status cannot have a dump
//! loaded twice, or clients let in before it is whole.

use k8s_openapi::api::batch::v1::Job;
use operator_core::backup::Restore;

use crate::model::Record;
use crate::names::arangodb::LOADER;

/// The deployment was created with `spec.restore`.
pub const BEGUN: &str = "startsFromBackup";
/// A Job has found the file that this entry names whole. From then on a part of it may have been loaded.
pub const FILE: &str = "backupFile";
/// The dump is loaded, root has the password from its Secret again, and clients may come.
pub const OPENED: &str = "openedAfterBackup";

/// The reason with which a restore that needs the user is reported.
pub const FAILED: &str = "RestoreFailed";

/// Whether clients have to wait for the dump.
pub fn is_pending(record: &Record) -> bool {
    record.founding.contains_key(BEGUN) && !record.founding.contains_key(OPENED)
}

/// Whether the Job loads the dump, as opposed to only checking it.
pub fn is_loader(job: &Job) -> bool {
    let pod = job.spec.as_ref().and_then(|spec| spec.template.spec.as_ref());
    pod.is_some_and(|pod| pod.containers.iter().any(|container| container.name == LOADER))
}

pub fn file(record: &Record) -> Option<&String> {
    record.founding.get(FILE)
}

/// The file that is being loaded, if `spec.restore` names another. Loading that on top would mix two dumps.
pub fn other_file<'a>(record: &'a Record, wanted: &Restore) -> Option<&'a String> {
    file(record).filter(|file| !wanted.is_latest() && wanted.file != **file)
}
