//! How far a new deployment has come with the dump in `spec.restore`.
//!
//! Each stage adds an entry to `status.founding`, which is also kept on the volumes. So a lost status cannot have a dump
//! loaded twice, or clients let in before it is whole.

use operator_core::backup::Restore;

use crate::model::Record;

/// The deployment was created with `spec.restore`.
pub const BEGUN: &str = "startsFromBackup";
/// A Job has unpacked the file that this entry names, and may have loaded a part of it.
pub const FILE: &str = "backupFile";
/// The dump is loaded, root has the password from its Secret again, and clients may come.
pub const OPENED: &str = "openedAfterBackup";

/// The reason with which a restore that needs the user is reported.
pub const FAILED: &str = "RestoreFailed";

/// Whether clients have to wait for the dump.
pub fn is_pending(record: &Record) -> bool {
    record.founding.contains_key(BEGUN) && !record.founding.contains_key(OPENED)
}

pub fn file(record: &Record) -> Option<&String> {
    record.founding.get(FILE)
}

/// The file that is being loaded, if `spec.restore` names another. Loading that on top would mix two dumps.
pub fn other_file<'a>(record: &'a Record, wanted: &Restore) -> Option<&'a String> {
    file(record).filter(|file| !wanted.is_latest() && wanted.file != **file)
}
