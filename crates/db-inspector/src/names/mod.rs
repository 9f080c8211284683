//! The names of the operator's annotations and labels. Later releases read all of them, so none may change.
//!
//! The annotations that a user sets, such as `rotate`, are named here without [`PREFIX`]. `status.marks` is a set of
//! strings in which the operator notes what it has done.

pub mod actions;
pub mod arangodb;
pub mod etcd;

use std::collections::BTreeMap;

/// Labels, annotations, or any other map from text to text.
pub type Labels = BTreeMap<String, String>;

/// The operator's name, which is also the value of its `managed-by` label.
pub const OPERATOR: &str = "db-inspector";
/// The part before the slash in all of the operator's annotations and labels.
pub const PREFIX: &str = "db-inspector.deckhand";

/// The resource has this finalizer until its database has formed, and while its volumes are to be deleted with it.
pub const FINALIZER: &str = "db-inspector.deckhand/volumes";

/// The annotations that pause a resource. `maintenance` is kube-arangodb's name for pausing.
pub const PAUSES: &[&str] = &[operator_core::orders::PAUSED, "maintenance"];
/// A user's annotation on the resource: `MEMBER/TOKEN` recovers a lost quorum from that one member.
pub const RECOVER: &str = "recover";
/// A user's annotation on the resource: each new value takes one backup.
pub const BACKUP: &str = "backup";
/// A user's annotation on the resource: `FILE/TOKEN` replaces the data with that backup.
pub const RESTORE: &str = "restore";
/// A user's annotation on a Pod: restart its member.
pub const ROTATE: &str = "rotate";
/// A user's annotation on a Pod: replace its member with a new one.
pub const REPLACE: &str = "replace";

/// An annotation with JSON from which a member's entry in a lost status can be rebuilt. It is on the member's claim, or
/// on its Pod if it has no claim.
pub const STAMP: &str = "db-inspector.deckhand/stamp";
/// The annotation by which the core knows which resource an object was made for, as `Kind/name`.
pub const OWNER: &str = "db-inspector.deckhand/owner";
/// A Pod's annotation: the checksum of the settings that the Pod was made from.
pub const REVISION: &str = "db-inspector.deckhand/revision";
/// A Pod's annotation: the checksum of the CA certificates that its server started with.
pub const TRUST: &str = "db-inspector.deckhand/trust";
/// A Pod's annotation: `"true"` once its member has held data, and so must never start on an empty volume.
pub const HAS_DATA: &str = "db-inspector.deckhand/has-data";
/// A Pod's annotation: the Pod was made to recover a lost quorum, and its server drops all other members each time it
/// starts.
pub const FORCED: &str = "db-inspector.deckhand/forced";
/// An annotation that lists the labels and annotations which the operator set, so that it can remove them later.
pub const MANAGED_KEYS: &str = "db-inspector.deckhand/managed-keys";

/// A Pod has this label while clients may use its member. The client Service selects by it.
pub const SERVING: &str = "db-inspector.deckhand/serving";
/// A Pod's readiness gate, which the operator keeps false while the member's data lags.
pub const IN_SYNC: &str = "db-inspector.deckhand/in-sync";
/// The label of a Pod that is no member, and only tests whether a new image runs.
pub const IMAGE_PROBE: &str = "db-inspector.deckhand/image-probe";

/// An entry of `status.marks`: the database was created from a backup.
pub const RESTORED: &str = "restored";
/// A key of `status.founding`: the epoch that the last restore in place began. Older volumes hold the replaced data.
pub const RESTORED_AT: &str = "restoredAtEpoch";
/// A key of `status.founding`: a Job has loaded the backup that a new database starts from.
pub const BACKUP_LOADED: &str = "backupLoaded";
/// The purpose in the labels of the Jobs of a restore.
pub const RESTORE_JOB: &str = "restore";
/// An entry of `status.marks`, followed by the name of a ServiceMonitor that the operator may have made.
pub const MONITOR: &str = "monitor/";

/// The group of the members of a live move's source. They count towards the quorum, and are never in the status.
pub const SOURCE: &str = "source";

/// Where the operator's own binary is inside a member's container.
pub const LAUNCHER: &str = "/deckhand/db-inspector";
