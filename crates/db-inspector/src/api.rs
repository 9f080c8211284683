//! What the loop stores, for every kind of database. Each name here is read by later releases.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Resource, ResourceExt};
use operator_core::backup;
use operator_core::mark::Mark;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// On the resource while its volumes are to be deleted with it, and until its database has formed.
pub const FINALIZER: &str = "db-inspector.deckhand/volumes";

/// On the resource, by the user: `"true"` stops every change.
pub const MAINTENANCE: &str = "db-inspector.deckhand/maintenance";
/// On the resource, by the user: `MEMBER/TOKEN` orders a recovery from that member.
pub const RECOVER: &str = "db-inspector.deckhand/recover";
/// On the resource, by the user: each new value orders one backup.
pub const BACKUP: &str = "db-inspector.deckhand/backup";
/// On a Pod, by the user: restarts its member.
pub const ROTATE: &str = "db-inspector.deckhand/rotate";
/// On a Pod, by the user: replaces its member with a new one.
pub const REPLACE: &str = "db-inspector.deckhand/replace";

/// On whatever holds a member's data: a [`Stamp`].
pub const STAMP: &str = "db-inspector.deckhand/stamp";
/// On a Pod: the checksum of the settings that it was made from.
pub const REVISION: &str = "db-inspector.deckhand/revision";
/// On a Pod: the checksum of the authorities that it started with.
pub const TRUST: &str = "db-inspector.deckhand/trust";
/// On a Pod: `"true"` once its member has held data, and so must never start on an empty volume.
pub const HAS_DATA: &str = "db-inspector.deckhand/has-data";
/// On a Pod that drops all other members each time it starts.
pub const FORCED: &str = "db-inspector.deckhand/forced";
/// On a Pod: the labels and annotations that are kept up to date, so that one can be taken off again.
pub const MANAGED_KEYS: &str = "db-inspector.deckhand/managed-keys";

/// A Pod's label while it is a full member that clients may use.
pub const SERVING: &str = "db-inspector.deckhand/serving";
/// A Pod's readiness gate, which the loop keeps as `Engine::gate` says.
pub const IN_SYNC: &str = "db-inspector.deckhand/in-sync";
/// The label of a Pod that only tries an image.
pub const IMAGE_PROBE: &str = "db-inspector.deckhand/image-probe";

/// A mark in the ledger: the database was founded on a backup.
pub const RESTORED: &str = "restored";
/// A mark in the ledger, followed by the name of a ServiceMonitor that may exist.
pub const MONITOR: &str = "monitor/";

/// The operator's record of a database.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    /// The ID that the database gave itself. Absent until it has formed.
    #[serde(rename = "clusterID", skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
    /// The number of forced recoveries. A volume from before the last one is never used again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epoch: Option<i32>,
    /// The settings that cannot change while the data lives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<String>,
    /// What was decided when the database was founded, and holds for every later member.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub founding: BTreeMap<String, String>,
    /// How far the data is known to have come. Nothing is served from data that is behind it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark: Option<Mark>,
    /// The last spec that could be run. The database stays on it while a later one is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<AnyObject>")]
    pub accepted_spec: Option<serde_json::Value>,
    /// The image that members are brought to. It follows the spec once a Pod has run it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_image: Option<Image>,
    /// What was found in the images that are in use or asked for, if their names do not say it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known_images: Vec<Image>,
    /// Every member, oldest first.
    #[serde(rename = "memberRecords", default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Member>,
    /// The actions still to do. Only the first is under way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plan: Vec<Action>,
    /// Since when the operator has seen no quorum.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_quorum_since: Option<Time>,
    /// What an order to recover must name. It is valid for one order during one outage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery_token: Option<String>,
    /// What the operator has switched on in the database, and what it has done once and for all.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub marks: BTreeSet<String>,
    /// How the backups have gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_backup: Option<backup::Status>,
}

#[derive(JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct AnyObject {}

impl Ledger {
    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }

    pub fn edit(&mut self, name: &str, edit: impl FnOnce(&mut Member)) {
        if let Some(member) = self.members.iter_mut().find(|member| member.name == name) {
            edit(member);
        }
    }

    pub fn in_phase(&self, phase: Phase) -> Option<&Member> {
        self.members.iter().find(|member| member.phase == phase)
    }

    pub fn all_marks(&self) -> impl Iterator<Item = &Mark> {
        self.mark.iter().chain(self.members.iter().filter_map(|member| member.mark.as_ref()))
    }

    /// Whether data has come back behind a mark, and nobody has accepted that yet.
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
    /// Its name, as in a Pod.
    pub image: String,
    /// The version of the database in it. An edition follows a plus sign.
    pub version: String,
    /// Its digest, which members run so that a moved tag changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

impl Image {
    /// What a member's Pod names.
    pub fn reference(&self) -> &String {
        self.id.as_ref().unwrap_or(&self.image)
    }
}

/// One server of a database.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    /// Chosen at random, and never used again.
    pub name: String,
    /// The group that it belongs to.
    pub group: String,
    /// Where it is in its life.
    pub phase: Phase,
    /// The ID by which the database knows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The image of its Pod, also of one that is made again.
    pub image: String,
    /// The version that it last reported, or that it is expected to.
    pub version: String,
    /// The version that its image brings, until it has reported that one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade_to: Option<String>,
    /// The UID of what holds its data: its claim, or without one its Pod.
    #[serde(rename = "volumeUID", skip_serializing_if = "Option::is_none")]
    pub volume_uid: Option<String>,
    /// It has no volume, so its data lives and dies with its Pod.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ephemeral: bool,
    /// How far its own data is known to have come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark: Option<Mark>,
    /// The checksum of the certificate authorities that its Pod started with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trust: Option<String>,
    /// It runs its old image once more, to get its data ready for the new one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub priming: bool,
    /// It founds the database on a backup, and has yet to be seen running.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub seed: bool,
    /// The database was asked to remove it, so it leaves whatever the spec says later.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retiring: bool,
    /// Since when it has been down while the others had a quorum.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unready_since: Option<Time>,
    /// When its server last ended while the others had a quorum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub terminations: Vec<Time>,
}

/// Where a member is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    // It has a name, and neither Pod nor volume.
    #[default]
    Pending,
    // It runs, and is not yet a full member.
    Joining,
    Running,
    // It was healthy when the plan took it down. If it stays down the change is to blame, not the member.
    Restarting,
    // It is the survivor of a forced recovery.
    Recovering,
    // It never runs again.
    Stopped,
}

/// One step of a plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    /// Tells it from other actions.
    pub id: String,
    /// What is done.
    #[serde(rename = "type")]
    pub type_: String,
    /// What the plan is for: Add, Remove, Restart, Recreate, Recover, or a chore of the database.
    #[serde(default)]
    pub intent: String,
    /// The name of the member that it is done to.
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
    /// When this action became the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
}

/// What happens to the volumes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RetentionPolicy {
    /// When the resource is deleted. The default is Retain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when_deleted: Option<Retention>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Retention {
    Delete,
    Retain,
}

/// Enough to put a member back into a ledger that was lost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stamp {
    pub member: String,
    pub group: String,
    #[serde(rename = "clusterID", skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epoch: Option<i32>,
    pub layout: String,
    pub image: String,
    pub version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade_to: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub seed: bool,
    /// Whether it has become a full member.
    pub joined: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub founding: BTreeMap<String, String>,
    /// The member's own mark.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark: Option<Mark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database_mark: Option<Mark>,
}

impl Stamp {
    pub fn new(ledger: &Ledger, member: &Member) -> Self {
        Self {
            member: member.name.clone(),
            group: member.group.clone(),
            cluster_id: ledger.cluster_id.clone(),
            epoch: ledger.epoch,
            layout: ledger.layout.clone().unwrap_or_default(),
            image: member.image.clone(),
            version: member.version.clone(),
            upgrade_to: member.upgrade_to.clone(),
            seed: member.seed,
            joined: !matches!(member.phase, Phase::Pending | Phase::Joining),
            founding: ledger.founding.clone(),
            mark: member.mark.clone(),
            database_mark: ledger.mark.clone(),
        }
    }

    pub fn on(object: &impl Resource) -> Option<Self> {
        serde_json::from_str(object.annotations().get(STAMP)?).ok()
    }

    pub fn text(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// Whether its data can be part of the ledger's database as that is today.
    pub fn fits(&self, ledger: &Ledger) -> bool {
        self.epoch == ledger.epoch
            && (self.cluster_id.is_none() || self.cluster_id == ledger.cluster_id)
    }
}
