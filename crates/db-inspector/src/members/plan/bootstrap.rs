//! Fills in the members that the record (the operator's state, in the resource's status) lacks: by creating a new
//! database, or by adopting the members whose volumes exist.
//!
//! Each member's claim has a stamp, an annotation with enough of the record to rebuild a status that was lost.

use k8s_openapi::api::core::v1::Pod;
use kube::{Resource, ResourceExt};
use operator_core::{Failure, Severity};

use super::planner::Planner;
use super::rules::Rules;
use super::steps::{RECHECK_IDLE, RECHECK_SOON, Report, waiting};
use crate::model::{GroupKind, Image, Member, Phase, Stamp, check_layout};
use crate::names::{IMAGE_PROBE, RESTORED_AT, SOURCE, STAMP};

/// A claim or a Pod with a member's data in it.
struct DataHolder {
    title: String,
    uid: Option<String>,
    is_pod: bool,
    /// The object's stamp, or `None` if that is missing or cannot be parsed.
    stamp: Option<Stamp>,
}

impl DataHolder {
    fn of(kind: &str, object: &impl Resource) -> Self {
        Self {
            title: format!("{kind} {}", object.name_any()),
            uid: object.uid(),
            is_pod: kind == "pod",
            stamp: Stamp::on(object),
        }
    }
}

impl<E: Rules> Planner<'_, E> {
    /// Starts from an empty record. It adopts the data that exists, and creates a new database only if there is none.
    pub(super) fn adopt_or_create(&mut self) -> Report {
        if !self.observed.foreign.is_empty() {
            let message = format!(
                "These have this resource's labels and were not made for it, as when another operator runs a database of \
                 this name: {}. No empty database is started beside them, and they may hold the only copy of their data. \
                 Apply this spec under another name, and copy the data there if you want it",
                self.observed.foreign.join(", ")
            );
            return Err(Failure::terminal("ForeignObjects", message));
        }
        let mut stamps = Vec::new();
        for DataHolder { title, stamp, .. } in self.holders() {
            let message = format!(
                "The annotation {STAMP} of {title} is missing or cannot be read, as after a restore that drops annotations. \
                 Put it back from a backup. Deleting {title} also ends this, and destroys that member's copy of the data, \
                 which may be the last"
            );
            stamps.push(stamp.ok_or_else(|| Failure::terminal("UnusableVolumes", message))?);
        }
        if !stamps.is_empty() {
            return self.rebuild(&stamps);
        }
        let mut pods = self.observed.pods.values();
        if !self.observed.claims.is_empty()
            || pods.any(|pod| !pod.labels().contains_key(IMAGE_PROBE))
        {
            self.shorten_grace_periods();
            let message = "The Pods and volumes of an earlier resource of this name have yet to go";
            return Ok(waiting("Creating", message, RECHECK_SOON * 4));
        }

        if let Some(report) = self.begin_import() {
            return report;
        }
        self.choose_image();
        if !self.has_wanted_image() {
            let message = format!("A Pod is trying the image {}", self.spec.image.image);
            return match self.blocked.first() {
                Some(failure) => Err(failure.clone().recheck(RECHECK_IDLE)),
                None => Ok(waiting("TryingImage", message, RECHECK_SOON * 4)),
            };
        }
        self.record.layout = Some(self.spec.layout.clone());
        self.record.founding = E::bootstrap_settings();
        let seed = self.spec.restore.is_some();
        for group in &self.spec.groups {
            for _ in 0..if seed { 1 } else { group.count } {
                let first_member =
                    Member { phase: Phase::Joining, seed, ..self.new_member(group.name) };
                self.record.members.push(first_member);
            }
        }
        let message = format!("Founding a database of {}", self.names());
        self.event(Severity::Normal, "Founding", message);
        Ok(waiting("Creating", "The first members are named", RECHECK_SOON))
    }

    pub(super) fn new_member(&self, group: &str) -> Member {
        let random = self.random(&format!("member {}", self.record.members.len()));
        let image = self.image_for(group, None);
        let (image, version) = (image.reference().clone(), image.version);
        let name = E::member_name(&self.spec.key, group, &random[..10]);
        let ephemeral = self.spec.claim(group).is_none() && self.holds_data(group);
        Member { name, group: group.into(), image, version, ephemeral, ..Member::default() }
    }

    fn holds_data(&self, group: &str) -> bool {
        self.spec.kind(group) != GroupKind::Stateless
    }

    fn rebuild(&mut self, stamps: &[Stamp]) -> Report {
        let unusable = |message| Failure::terminal("UnusableVolumes", message);
        // Once a restore in place has let clients in, the volumes from before it are history.
        let joined = stamps.iter().filter(|stamp| stamp.joined);
        let restored_at =
            joined.filter_map(|stamp| stamp.founding.get(RESTORED_AT)?.parse().ok()).max();
        let stamps: Vec<_> = stamps.iter().filter(|stamp| stamp.epoch >= restored_at).collect();
        let formed = stamps.iter().find(|stamp| stamp.cluster_id.is_some());
        let cluster_id = formed.and_then(|stamp| stamp.cluster_id.clone());
        let is_other = |stamp: &&Stamp| match &stamp.cluster_id {
            Some(_) => stamp.cluster_id != cluster_id,
            // This is the new member of a restore in place, which was still loading its backup.
            None => formed.is_some_and(|formed| formed.epoch < stamp.epoch),
        };
        if stamps.iter().any(is_other) {
            let origins = self.holders().into_iter().filter_map(|holder| {
                let origin = holder
                    .stamp?
                    .cluster_id
                    .unwrap_or_else(|| "a database that had yet to form".into());
                Some(format!("{} of {origin}", holder.title))
            });
            return Err(unusable(format!(
                "This resource's volumes come from different databases, as when those of an earlier resource of this name \
                 are put back beside newer ones. Each database's may be its only copy. To set a claim aside and keep its data, \
                 remove its labels and its annotation db-inspector.deckhand/owner, for all but one database: {}",
                origins.collect::<Vec<_>>().join(", ")
            )));
        }
        for stamp in &stamps {
            check_layout::<E>(&stamp.layout, &self.spec.layout).map_err(unusable)?;
        }
        let images = stamps.iter().map(|stamp| {
            let version = stamp.upgrade_to.as_ref().unwrap_or(&stamp.version).clone();
            Image { image: stamp.image.clone(), version, id: None }
        });
        self.record.current_image =
            images.max_by_key(|image| image.version.parse::<semver::Version>().ok());
        // The layout is the settings that the data depends on. Stamps differ in it while members are being moved to the
        // spec's.
        let newest = stamps.iter().max_by_key(|stamp| stamp.layout == self.spec.layout);
        self.record.layout = newest.map(|stamp| stamp.layout.clone());
        self.record.founding = stamps.iter().flat_map(|stamp| stamp.founding.clone()).collect();
        self.record.epoch = stamps.iter().filter_map(|stamp| stamp.epoch).max();
        let current = stamps.iter().filter(|stamp| stamp.epoch == self.record.epoch);
        let marks = current.filter_map(|stamp| stamp.database_mark.clone());
        self.record.mark = marks.max_by_key(|mark| (mark.time.0, mark.is_held()));
        self.record.cluster_id = cluster_id;
        let imports = stamps.iter().filter_map(|stamp| stamp.import.clone());
        self.record.import = imports.max_by_key(|import| import.phase);
        self.adopt();
        Ok(waiting("Adopting", "The status was rebuilt from the volumes", RECHECK_SOON))
    }

    /// Adds the members that have a stamp or that the database counts, but that the record lacks. Returns whether
    /// there were any.
    pub(super) fn adopt(&mut self) -> bool {
        let known = self.record.members.len();
        for DataHolder { uid: volume_uid, is_pod, stamp, .. } in self.holders() {
            if let Some(stamp) = stamp
                && stamp.fits(&self.record)
                && self.record.member(&stamp.member).is_none()
            {
                let Stamp { member: name, group, image, version, upgrade_to, seed, joined, .. } =
                    stamp;
                let ephemeral = is_pod && self.holds_data(&group);
                let phase = if joined { Phase::Running } else { Phase::Joining };
                self.record.members.push(Member {
                    name,
                    group,
                    phase,
                    image,
                    version,
                    upgrade_to,
                    seed,
                    volume_uid,
                    ephemeral,
                    mark: stamp.mark,
                    inherited_pod: stamp.inherited_pod,
                    ..Member::default()
                });
            }
        }
        // A member that the database counts, but that has no volume here, is recorded as stopped so that it gets
        // removed.
        for (name, membership) in self.view.quorum.iter().flat_map(|quorum| &quorum.members) {
            if self.record.member(name).is_none() && membership.group != SOURCE {
                let new = self.new_member(&membership.group);
                self.record.members.push(Member {
                    name: name.clone(),
                    phase: Phase::Stopped,
                    ..new
                });
            }
        }
        let found = self.record.members.len() > known;
        if found {
            let message =
                format!("Found members that the status lacked. It now has {}", self.names());
            self.event(Severity::Normal, "Adopted", message);
        }
        found
    }

    /// The claims and Pods that hold members' data, without those that are being deleted or belong to a deleted
    /// resource.
    fn holders(&self) -> Vec<DataHolder> {
        let uid = self.observed.desired.metadata.uid.as_ref();
        let stays = |pod: &Pod| {
            pod.metadata.deletion_timestamp.is_none()
                && pod.owner_references().iter().all(|owner| Some(&owner.uid) == uid)
        };
        let claims = self.observed.claims.values();
        let claims = claims.filter(|claim| claim.metadata.deletion_timestamp.is_none());
        let pods = self.observed.pods.values();
        let pods = pods.filter(|pod| pod.annotations().contains_key(STAMP) && stays(pod));
        let claims = claims.map(|claim| DataHolder::of("volume", &**claim));
        claims.chain(pods.map(|pod| DataHolder::of("pod", &**pod))).collect()
    }

    fn names(&self) -> String {
        let names: Vec<_> = self.record.members.iter().map(|member| member.name.as_str()).collect();
        names.join(", ")
    }
}
