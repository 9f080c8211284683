//! The part of the status in which the operator stores what it knows of a database and what it is doing.
//!
//! It is the same for every kind of database. Later releases read it, so no field's name may change.
//!
//! A member is one server of the database. A mark is the furthest position, such as an etcd revision, that its data is
//! known to have reached.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use operator_core::backup;
use operator_core::mark::Mark;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::AnyObject;
use super::import::{Import, ImportPhase};
use super::in_place::InPlace;

/// The operator's record of a database.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The ID that the database gave itself. Absent until it has formed.
    #[serde(rename = "clusterID")]
    pub cluster_id: Option<String>,
    /// The number of forced recoveries and restores in place. A volume from before the last one is never used again.
    pub epoch: Option<i32>,
    /// The settings that the stored data depends on, and that therefore cannot change.
    pub layout: Option<String>,
    /// The settings that were chosen when the database was created, and that every later member gets too.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub founding: BTreeMap<String, String>,
    /// How far the database's data is known to have come. Data that comes back older than this is not served.
    pub mark: Option<Mark>,
    /// The last spec that could be run. The database stays on it while a later one is refused.
    #[schemars(with = "Option<AnyObject>")]
    pub accepted_spec: Option<serde_json::Value>,
    /// The image that members are moved to. It follows the spec once a test Pod has run the spec's image.
    pub current_image: Option<Image>,
    /// The versions and digests that test Pods found in the images that are in use or asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known_images: Vec<Image>,
    /// Every member, oldest first.
    #[serde(rename = "memberRecords", default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Member>,
    /// The actions still to do. Only the first is under way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plan: Vec<Action>,
    /// Since when the operator has seen no quorum.
    pub no_quorum_since: Option<Time>,
    /// The token that an order to recover must name. It is valid for one order during one outage.
    pub recovery_token: Option<String>,
    /// Notes of what the operator has switched on in the database, and of one-time steps that it has done.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub marks: BTreeSet<String>,
    /// The result of the last backup.
    pub last_backup: Option<backup::Status>,
    /// The backup that "latest" in spec.restore stood for.
    pub chosen_backup: Option<backup::Chosen>,
    /// How far the move from an etcd's spec.importFrom has come.
    pub import: Option<Import>,
    /// The token that an order to restore an etcd cluster in place must name. It is valid for one order.
    pub token: Option<String>,
    /// The last restore in place.
    pub restore: Option<InPlace>,
}

impl Record {
    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }

    pub fn edit(&mut self, name: &str, edit: impl FnOnce(&mut Member)) {
        if let Some(member) = self.members.iter_mut().find(|member| member.name == name) {
            edit(member);
        }
    }

    /// The restore in place that is under way.
    pub fn restoring(&self) -> Option<&InPlace> {
        self.restore.as_ref().filter(|restore| restore.is_under_way())
    }

    pub fn in_phase(&self, phase: Phase) -> Option<&Member> {
        self.members.iter().find(|member| member.phase == phase)
    }

    /// Whether the members share the database with those of a move's source, or are about to.
    pub fn is_importing(&self) -> bool {
        let phase = self.import.as_ref().map(|import| import.phase);
        !matches!(phase, None | Some(ImportPhase::Checking | ImportPhase::Done))
    }

    /// Whether there is a move in which no member may get a vote yet.
    pub fn awaits_cutover(&self) -> bool {
        self.import.as_ref().is_some_and(|import| import.phase < ImportPhase::CuttingOver)
    }

    pub fn all_marks(&self) -> impl Iterator<Item = &Mark> {
        self.mark.iter().chain(self.members.iter().filter_map(|member| member.mark.as_ref()))
    }

    /// Whether the database is closed to clients because its data has come back older than a mark, and no user has
    /// accepted that loss.
    pub fn is_held(&self) -> bool {
        self.all_marks().any(Mark::is_held)
    }

    pub fn lowest_version(&self) -> Option<semver::Version> {
        self.versions().min()
    }

    pub fn versions(&self) -> impl Iterator<Item = semver::Version> {
        self.members.iter().filter_map(|member| member.version.parse().ok())
    }
}

/// A server image.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    /// The image's name, as in a Pod.
    pub image: String,
    /// The version of the database in the image. An edition follows a plus sign.
    pub version: String,
    /// The image's digest, which members run so that a moved tag changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

impl Image {
    /// The reference that goes into a member's Pod: the digest if one is known, and otherwise the name.
    pub fn reference(&self) -> &String {
        self.id.as_ref().unwrap_or(&self.image)
    }
}

/// One server of a database.
#[serde_with::apply(bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")])]
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    /// The member's name. It is chosen at random, and never used again.
    pub name: String,
    /// The group that the member belongs to.
    pub group: String,
    /// How far the member has come in joining, restarting or leaving.
    pub phase: Phase,
    /// The ID by which the database knows the member.
    pub id: Option<String>,
    /// The image of the member's Pod. A Pod that is created again gets the same one.
    pub image: String,
    /// The version that the member last reported, or is expected to report.
    pub version: String,
    /// The version that the member is being upgraded to, until it reports that version.
    pub upgrade_to: Option<String>,
    /// The UID of the object that holds the member's data: its claim, or its Pod if it has no claim.
    #[serde(rename = "volumeUID")]
    pub volume_uid: Option<String>,
    /// Whether the member has no volume, so that its data is lost with its Pod.
    pub ephemeral: bool,
    /// How far this member's own data is known to have come.
    pub mark: Option<Mark>,
    /// The name of the member's Pod, while that is still the one which the previous operator made.
    pub inherited_pod: Option<String>,
    /// The checksum of the CA certificates and keys that the member's Pod started with.
    pub trust: Option<String>,
    /// Whether the member is being restarted on its old image before an upgrade. etcd 3.5 then takes a Raft snapshot, so
    /// that 3.6 does not replay old log entries that crash it.
    pub priming: bool,
    /// Whether the member creates the database from a backup, and has yet to be seen running.
    pub seed: bool,
    /// Whether the database was asked to remove the member. It then leaves, whatever the spec says later.
    pub retiring: bool,
    /// Since when the member has been down while the others had a quorum.
    pub unready_since: Option<Time>,
    /// The last times at which the member's server ended while the others had a quorum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub terminations: Vec<Time>,
}

/// Where a member is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    // The member has a name, but no Pod or volume yet.
    #[default]
    Pending,
    // The member runs, but is not yet a full member of the database.
    Joining,
    Running,
    // The member was healthy when the operator restarted it. If it stays down, the change is to blame, so it is not
    // replaced.
    Restarting,
    // The member is the one from which a lost quorum is being recovered.
    Recovering,
    // The member has been shut down for good.
    Stopped,
}

impl Phase {
    /// Whether the member has yet to become a full member.
    pub fn is_new(self) -> bool {
        matches!(self, Self::Pending | Self::Joining)
    }

    /// Whether the member has joined, and is neither leaving nor being recovered.
    pub fn is_established(self) -> bool {
        matches!(self, Self::Running | Self::Restarting)
    }
}

/// One step of a plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    /// A random ID that tells this action from others.
    pub id: String,
    /// What the action does, such as RestartMember.
    #[serde(rename = "type")]
    pub type_: String,
    /// What the plan is for: Add, Remove, Restart, Recreate, Recover or Defragment.
    #[serde(default)]
    pub intent: String,
    /// The name of the member that the action is done to.
    #[serde(rename = "memberID", default)]
    pub member: String,
    /// That member's group.
    #[serde(default)]
    pub group: String,
    /// Why the plan was made.
    #[serde(default)]
    pub reason: String,
    /// When the plan was made.
    pub creation_time: Time,
    /// When this action became the first in the plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
}
