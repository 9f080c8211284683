//! The part of the status that says how far a restore in place has come.
//!
//! A restore in place replaces the data of running servers with a backup.

pub use operator_core::backup::RestoreStage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The last restore in place.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InPlace {
    /// The token that the restore annotation carried.
    pub token: String,
    /// The backup to load. Its name replaces "latest" before writes stop.
    pub file: String,
    /// Checking, then Saving, Loading and Copying while writes are stopped, and in the end Done or Failed.
    pub stage: RestoreStage,
    /// The backup of the data that the restore replaces. Retention never removes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub safety_backup: Option<String>,
    /// The run ID of the server that loads the backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loader: Option<String>,
    /// Why the restore has failed. Until the stage is Failed, the old data is being put back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

impl InPlace {
    pub fn is_under_way(&self) -> bool {
        !matches!(self.stage, RestoreStage::Done | RestoreStage::Failed)
    }

    pub fn stops_writes(&self) -> bool {
        self.is_under_way() && self.stage != RestoreStage::Checking
    }

    #[must_use]
    pub fn at(&self, stage: RestoreStage) -> Self {
        Self { stage, ..self.clone() }
    }

    /// The same restore with a failure. Only the first failure is kept, since later ones follow from it.
    #[must_use]
    pub fn failed(&self, why: String) -> Self {
        Self { failure: self.failure.clone().or(Some(why)), ..self.clone() }
    }

    /// The message of the condition and of the last Event.
    pub fn describe(&self) -> String {
        let file = &self.file;
        let saved = self
            .safety_backup
            .as_ref()
            .map(|old| format!(". The data from before is saved as {old}"));
        let state = match (&self.failure, self.stage) {
            (Some(why), _) => format!("{file} was not restored: {why}"),
            (None, RestoreStage::Checking) => {
                format!("{file} is being checked. Writes stop once no pod is being replaced")
            }
            (None, RestoreStage::Saving) => {
                "Writes are stopped, and the present data is being saved".into()
            }
            (None, RestoreStage::Done) => format!("The data was replaced with {file}"),
            (None, _) => format!("Writes are stopped, and the pods are loading {file}"),
        };
        state + &saved.unwrap_or_default()
    }

    /// The file that a Job must serve, and the suffix of that Job's name. After a failure, the file is the safety
    /// backup.
    pub fn source(&self) -> (&str, String) {
        match self.safety_backup.as_ref().filter(|_| self.failure.is_some()) {
            Some(safety_backup) => (safety_backup, format!("undo-{:.5}", self.token)),
            None => (&self.file, format!("load-{:.5}", self.token)),
        }
    }

    /// The suffix of the name of the Job that takes the safety backup.
    pub fn saver(&self) -> String {
        format!("save-{:.5}", self.token)
    }
}
