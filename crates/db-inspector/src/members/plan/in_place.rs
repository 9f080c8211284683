//! Restores a backup into a running database, when the annotation `restore=FILE/TOKEN` orders it.
//!
//! A Job checks the file while clients are served. Writes are then stopped, and another Job saves the present data. Only
//! after that are the members swapped for one new member, which starts from the file as that of a new database does. The
//! old members' volumes stay until the database has grown back.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use operator_core::backup::{self, Chosen, Restore, RestoreStage};
use operator_core::orders::target_and_token;
use operator_core::{Severity, pods};

use super::planner::Planner;
use super::rules::Rules;
use super::steps::Step;
use crate::model::{InPlace, Member, Phase};
use crate::names::{RESTORE, RESTORED_AT};

/// A stage fails once it has taken this long.
const STAGE_TIMEOUT: Duration = Duration::from_hours(1);
/// How long the Job that checks the file may take to start. Clients are served meanwhile, so a new node can be waited for.
const CHECK_STARTS_WITHIN: Duration = Duration::from_mins(10);
/// While writes are stopped, a Job that does not start and a member that fails to start get this long.
const PATIENCE: Duration = Duration::from_mins(2);

impl<'a, E: Rules> Planner<'a, E> {
    /// Takes an order, or advances the restore that is under way. Returns whether that has swapped the members, of whom
    /// the view then knows nothing.
    pub(super) fn restore_in_place(&mut self) -> bool {
        if !E::can_restore_in_place(self.spec) {
            return false;
        }
        let Some(mut restore) = self.record.restore.clone().filter(InPlace::is_under_way) else {
            self.take_restore_order();
            return false;
        };
        let epoch = self.record.epoch;
        let next = match restore.stage {
            RestoreStage::Checking => self.check_file(&mut restore),
            RestoreStage::Saving => self.save_data(&mut restore),
            RestoreStage::Loading => Ok(self.load_file(&mut restore)),
            _ => Ok(self.grow_back(&mut restore)),
        };
        let next = next.unwrap_or_else(|why| {
            restore.failure = Some(why);
            Some(RestoreStage::Failed)
        });
        match next {
            Some(stage) => self.enter(restore, stage),
            None => self.record.restore = Some(restore),
        }
        self.record.epoch != epoch
    }

    /// Starts a restore or refuses it. Either way the token changes, so the annotation cannot fire again.
    fn take_restore_order(&mut self) {
        if self.record.cluster_id.is_none() {
            return;
        }
        let fresh = self.random("restore");
        let order = self.order(RESTORE).and_then(target_and_token);
        let Some((file, token)) =
            order.filter(|(_, token)| Some(*token) == self.record.token.as_deref())
        else {
            self.record.token.get_or_insert(fresh);
            return;
        };
        self.record.token = Some(fresh);
        let failure = if !Restore::is_file_name(file) {
            Some(
                "the order must be FILE/TOKEN, where FILE is latest or a backup's name, with no folder or prefix",
            )
        } else if self.record.is_importing() {
            Some("the data is still that of the source in spec.importFrom. Finish the move first")
        } else if self.record.is_held() || self.is_outage() {
            Some(
                "there is no quorum whose data could be saved first. Answer the condition DataBehind or QuorumLost, or restore under a new name",
            )
        } else {
            None
        };
        let stage = if failure.is_some() { RestoreStage::Failed } else { RestoreStage::Checking };
        let restore = InPlace {
            token: token.into(),
            file: file.into(),
            stage,
            since: Time(self.now),
            revision: None,
            safety_backup: None,
            replaced: Vec::new(),
            failure: failure.map(String::from),
        };
        self.enter(restore, stage);
    }

    fn enter(&mut self, restore: InPlace, stage: RestoreStage) {
        let restore = InPlace { stage, since: Time(self.now), ..restore };
        let (severity, reason) = match (&restore.failure, stage) {
            (Some(_), _) => (Severity::Warning, "RestoreFailed"),
            (None, RestoreStage::Done) => (Severity::Normal, "RestoredInPlace"),
            (None, _) => (Severity::Normal, "Restoring"),
        };
        self.event(severity, reason, restore.describe());
        self.record.restore = Some(restore);
    }

    fn check_file(&self, restore: &mut InPlace) -> Result<Option<RestoreStage>, String> {
        let Some(pod) = self.finished_pod(restore, CHECK_STARTS_WITHIN)? else { return Ok(None) };
        if let Some(chosen) = Chosen::of(pod) {
            restore.file = chosen.file;
        }
        Ok((self.view.quorum.is_some() && self.record.plan.is_empty())
            .then_some(RestoreStage::Saving))
    }

    fn save_data(&mut self, restore: &mut InPlace) -> Result<Option<RestoreStage>, String> {
        let finished = self.finished_pod(restore, PATIENCE)?;
        let Some(position) = self.view.position else { return Ok(None) };
        match (restore.revision, E::has_stopped_writes(self.view)) {
            // The Job is made only once the revision is stored, so its backup has every acknowledged write.
            (None, true) => restore.revision = position.index,
            (Some(_), false) => {
                return Err(
                    "writes were let in again while the present data was being saved".into()
                );
            }
            (Some(_), true) => {
                restore.safety_backup = finished.and_then(backup::stored_file).map(String::from)
            }
            (None, false) => {}
        }
        if restore.safety_backup.is_none() {
            return Ok(None);
        }
        self.swap_members(restore);
        Ok(Some(RestoreStage::Loading))
    }

    /// The Pod of this stage's Job once it has succeeded, or why the stage has failed.
    fn finished_pod(
        &self,
        restore: &InPlace,
        starts_within: Duration,
    ) -> Result<Option<&'a Pod>, String> {
        let name = restore.job_name(&self.spec.key.name);
        let job = self.observed.restore_jobs.iter().find(|job| job.name_any() == name);
        let is_of_job = |pod: &&Pod| pod.owner_references().iter().any(|owner| owner.name == name);
        let pods: Vec<_> =
            self.observed.restore_pods.iter().map(|pod| &**pod).filter(is_of_job).collect();
        let age = self.age(&restore.since);
        let has_failed = job.and_then(|job| backup::succeeded(job)) == Some(false);
        if has_failed
            || age >= STAGE_TIMEOUT
            || age >= starts_within && !pods.iter().any(|pod| has_started(pod))
        {
            let cause = pods.iter().find_map(|pod| backup::complaint(pod));
            let what = if has_failed {
                format!("Job {name} has failed")
            } else {
                format!("the stage {:?} took too long", restore.stage)
            };
            return Err(cause.unwrap_or(what));
        }
        let phase = |pod: &Pod| pod.status.as_ref().and_then(|status| status.phase.clone());
        Ok(pods.into_iter().find(|pod| phase(pod).as_deref() == Some("Succeeded")))
    }

    /// Has the record describe a new database of one member, which starts from the restore's file.
    fn swap_members(&mut self, restore: &mut InPlace) {
        let Some(group) = self.spec.groups.first() else { return };
        let seed = Member { phase: Phase::Joining, seed: true, ..self.new_member(group.name) };
        let old = std::mem::replace(&mut self.record.members, vec![seed]);
        restore.replaced.extend(old.into_iter().map(|member| member.name));
        let epoch = self.record.epoch.unwrap_or_default() + 1;
        self.record.epoch = Some(epoch);
        self.record.founding.insert(RESTORED_AT.into(), epoch.to_string());
        (self.record.cluster_id, self.record.mark) = (None, None);
        self.record.plan.clear();
    }

    fn load_file(&mut self, restore: &mut InPlace) -> Option<RestoreStage> {
        self.stop_replaced_members(restore);
        if self.record.cluster_id.is_some() {
            return Some(RestoreStage::Copying);
        }
        let pod = self.record.members.first().and_then(|seed| self.pod(seed));
        let complaint = pod.and_then(|pod| backup::complaint(pod));
        // A Pod that waits for a node or an image would fare no better with the safety backup.
        let has_crashed =
            pod.is_some_and(|pod| complaint.is_some() && complaint != pods::fault(pod));
        let age = self.age(&restore.since);
        if age < if has_crashed { PATIENCE } else { STAGE_TIMEOUT } {
            return None;
        }
        let why = complaint.unwrap_or_else(|| "the stage Loading took too long".into());
        if restore.failure.is_some() {
            let message = format!(
                "The safety backup {} does not load either: {why}. The old members' volumes are kept",
                restore.source()
            );
            self.block("RestoreFailed", message);
            return None;
        }
        restore.failure = Some(why);
        self.swap_members(restore);
        Some(RestoreStage::Loading)
    }

    fn grow_back(&mut self, restore: &mut InPlace) -> Option<RestoreStage> {
        self.stop_replaced_members(restore);
        let wanted: usize = self.spec.groups.iter().map(|group| group.count).sum();
        let is_sound = |member: &Member| {
            self.view.is_full(&member.name)
                && self.view.is_healthy(&member.name)
                && self.outdated(member).is_none()
        };
        let Self { record, observed, .. } = &*self;
        if record.is_held()
            || record.members.len() != wanted
            || !record.members.iter().all(is_sound)
        {
            return None;
        }
        let claims = restore.replaced.iter().filter_map(|name| observed.claims.get(name));
        let claims: Vec<_> =
            claims.filter(|claim| claim.metadata.deletion_timestamp.is_none()).cloned().collect();
        if !claims.is_empty() {
            self.steps.extend(claims.into_iter().map(Step::DiscardClaim));
            return None;
        }
        restore.replaced.clear();
        Some(if restore.failure.is_some() { RestoreStage::Failed } else { RestoreStage::Done })
    }

    fn stop_replaced_members(&mut self, restore: &InPlace) {
        let pods = restore.replaced.iter().filter_map(|name| self.observed.pods.get(name));
        let live = pods.filter(|pod| pod.metadata.deletion_timestamp.is_none());
        self.steps.extend(live.cloned().map(Step::DeletePod));
    }
}

fn has_started(pod: &Pod) -> bool {
    let mut containers =
        pod.status.iter().flat_map(|status| status.init_container_statuses.iter().flatten());
    containers
        .any(|container| container.state.as_ref().is_some_and(|state| state.waiting.is_none()))
}
