//! The stamp: an annotation on each member's claim from which a lost status can be rebuilt.

use std::collections::BTreeMap;

use kube::{Resource, ResourceExt};
use operator_core::mark::Mark;
use serde::{Deserialize, Serialize};

use crate::api::import::Import;
use crate::api::record::{Member, Record};
use crate::names::STAMP;

/// The part of the status that is needed to list one member again after the status was lost.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stamp {
    pub member: String,
    pub group: String,
    #[serde(rename = "clusterID")]
    pub cluster_id: Option<String>,
    pub epoch: Option<i32>,
    pub layout: String,
    pub image: String,
    pub version: String,
    pub upgrade_to: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub seed: bool,
    /// Whether the member has become a full member of the database.
    pub joined: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub founding: BTreeMap<String, String>,
    /// How far the member's own data is known to have come.
    pub mark: Option<Mark>,
    pub database_mark: Option<Mark>,
    pub inherited_pod: Option<String>,
    pub import: Option<Import>,
}

impl Stamp {
    pub fn new(record: &Record, member: &Member) -> Self {
        Self {
            member: member.name.clone(),
            group: member.group.clone(),
            cluster_id: record.cluster_id.clone(),
            epoch: record.epoch,
            layout: record.layout.clone().unwrap_or_default(),
            image: member.image.clone(),
            version: member.version.clone(),
            upgrade_to: member.upgrade_to.clone(),
            seed: member.seed,
            joined: !member.phase.is_new(),
            founding: record.founding.clone(),
            mark: member.mark.clone(),
            database_mark: record.mark.clone(),
            inherited_pod: member.inherited_pod.clone(),
            import: record.import.clone(),
        }
    }

    pub fn on(object: &impl Resource) -> Option<Self> {
        serde_json::from_str(object.annotations().get(STAMP)?).ok()
    }

    pub fn text(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// Whether the stamped data belongs to the database in the status, and is not from before its last recovery from a
    /// lost quorum.
    pub fn fits(&self, record: &Record) -> bool {
        self.epoch == record.epoch
            && (self.cluster_id.is_none() || self.cluster_id == record.cluster_id)
    }
}
