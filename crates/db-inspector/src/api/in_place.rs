//! The part of the status that says how far a restore in place has come.
//!
//! A restore in place replaces the data of a running database with a backup.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use operator_core::backup::RestoreStage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The last restore in place.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InPlace {
    /// The token that the restore annotation carried.
    pub token: String,
    /// The backup to load. Its name replaces "latest" before writes stop.
    pub file: String,
    /// Checking, then Saving and Loading while writes are stopped, then Copying, and in the end Done or Failed.
    pub stage: RestoreStage,
    /// When that stage began.
    pub since: Time,
    /// The revision at which writes were stopped.
    #[schemars(with = "Option<i64>")]
    pub revision: Option<u64>,
    /// The backup of the data that the restore replaces. Retention never removes it.
    pub safety_backup: Option<String>,
    /// The members that the restore has replaced, until their volumes are deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaced: Vec<String>,
    /// Why the restore has failed. Until the stage is Failed, the old data is being put back.
    pub failure: Option<String>,
}

impl InPlace {
    pub fn is_under_way(&self) -> bool {
        !matches!(self.stage, RestoreStage::Done | RestoreStage::Failed)
    }

    /// The file that the new first member loads. After a failure that is the safety backup.
    pub fn source(&self) -> &str {
        self.safety_backup.as_ref().filter(|_| self.failure.is_some()).unwrap_or(&self.file)
    }

    /// The message of the condition and of the Events.
    pub fn describe(&self) -> String {
        let file = &self.file;
        let state = match (&self.failure, self.stage) {
            (Some(why), RestoreStage::Failed) => format!("{file} was not restored: {why}"),
            (Some(why), _) => {
                format!("{file} was not restored: {why}. The old data is being put back")
            }
            (None, RestoreStage::Checking) => {
                format!("{file} is being checked. Writes stop once no member is being changed")
            }
            (None, RestoreStage::Saving) => {
                "Writes are stopped, and the present data is being saved".into()
            }
            (None, RestoreStage::Loading) => {
                format!("The members are stopped, and a new one is loading {file}")
            }
            (None, RestoreStage::Copying) => {
                format!("{file} is served, and the other members are being added")
            }
            (None, _) => format!("The data was replaced with {file}"),
        };
        let saved = self
            .safety_backup
            .as_ref()
            .map(|old| format!(". The data from before is saved as {old}"));
        state + &saved.unwrap_or_default()
    }

    /// The name of the Job that works in this stage: it checks the file, or it takes the safety backup.
    pub fn job_name(&self, resource: &str) -> String {
        let task = if self.stage == RestoreStage::Checking { "check" } else { "save" };
        // A Job's name may have 63 characters. The token keeps the names apart when a long one is cut.
        format!("{resource:.46}-{task}-{:.8}", self.token)
    }
}
