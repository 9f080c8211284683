//! Scheduled backups to a volume or to S3, their retention, and fetching one back.
//!
//! A backup is a Job in the resource's namespace. The operator supplies init containers, which write
//! [`FILE`] and check it. The operator's own image then runs [`Command`]: it gives the file its final
//! name only once it is stored whole, and prunes only after that. A CronJob keeps the schedule, so
//! backups go on while the operator is down, and the operator itself never dials the target.
//!
//! | To | Use |
//! |---|---|
//! | Take the user's settings | [`Backup`], [`Restore`] and [`Status`] in the resource, or a [`Target`] |
//! | Run the Jobs and learn their results | [`Jobs`], with a [`Recipe`] |
//! | Tell the user of them | [`set_condition`] and [`announce`] |
//! | Prove that the latest one can be restored | [`Jobs::keep_proofs`] with a [`ProofRecipe`], then [`set_proof_condition`] and [`ProofMetrics`] |
//! | Bring a backup into a pod | [`add_fetch`] |
//! | Store which backup `file: latest` stood for | [`Restore::chosen`] and [`Restore::pinned`] |
//!
//! The operator's role needs `get`, `list`, `watch`, `create`, `patch` and `delete` on CronJobs and Jobs, and
//! `list` and `watch` on pods.

mod api;
mod command;
mod jobs;
mod latest;
mod listing;
mod proof;
mod report;
mod resources;
mod results;
mod retention;
mod schedule;
mod series;
mod store;

pub use api::{
    Backup, Chosen, Proof, ProofStatus, ProvenBackup, Restore, RestoreStage, S3, Status, Target,
};
pub use command::Command;
pub use jobs::Jobs;
pub use proof::{PROVE, ProofMetrics, ProofRecipe, set_proof_condition};
pub use report::{announce, set_condition};
pub use resources::{Recipe, add_fetch, job_labels, job_spec};
pub use results::{complaint, stored_file, succeeded};
pub use retention::Retention;
pub use series::{Candidates, Series};

/// The folder that the containers of a backup or a restore share.
pub const FOLDER: &str = "/backup";
/// The backup, in [`FOLDER`].
pub const FILE: &str = "/backup/backup";
/// Where an init container may write the number of keys in the backup. Retention uses the number to notice
/// that most keys have been lost.
pub const KEYS_FILE: &str = "/backup/keys";
/// Where an init container may write the encrypted keys that open the backup. They are stored beside it, and removed
/// with it.
pub const ESCROW_FILE: &str = "/backup/escrow";
/// What the name of those keys has after the name of their backup.
pub const ESCROW_SUFFIX: &str = ".keys.age";

/// The value of `file` that stands for the newest backup.
const LATEST: &str = "latest";
/// Where a pod notes which backup it took for the latest, so that it fetches the same one if it starts again.
const CHOSEN_FILE: &str = "/backup/chosen";
const TARGET_FOLDER: &str = "/target";
const CA_FOLDER: &str = "/target-ca";
/// The `activeDeadlineSeconds` of a backup Job. An unfinished file that is older than this has no Job writing
/// it, and can be removed.
const DEADLINE: i64 = 6 * 60 * 60;
