//! Fits a live move into the planner. In a move, the new members join a running database, called the source, and then
//! take the place of its members.
//!
//! The source's members are never in the record, so no stored action, healing or recovery can name one of them. The new
//! members are added, healed and replaced as usual. The engine says when they get a vote and when the source's go.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use operator_core::{Severity, pods};

use super::planner::Planner;
use super::rules::{Move, Rules};
use super::steps::{RECHECK_SOON, Report, Step, waiting};
use crate::model::{Import, ImportPhase, Member, Phase};
use crate::names::SERVING;

impl<E: Rules> Planner<'_, E> {
    /// Takes the place of creating a database, if the spec names a source. The record gets the source's ID and no member.
    pub(super) fn begin_import(&mut self) -> Option<Report> {
        let Some(Move { import, report, .. }) = E::import(&self.inputs(), false) else {
            self.record.import = None;
            return None;
        };
        if let Some(quorum) =
            self.view.quorum.as_ref().filter(|_| import.phase > ImportPhase::Checking)
        {
            self.choose_image();
            self.record.layout = Some(self.spec.layout.clone());
            self.record.founding = E::bootstrap_settings();
            self.record.cluster_id = Some(quorum.cluster_id.clone());
        }
        self.store_import(import);
        Some(report.unwrap_or_else(|| {
            Ok(waiting("Checking", "The source is being checked", RECHECK_SOON))
        }))
    }

    /// Advances a move that is under way. Returns what to report, unless that is left to the stored actions.
    pub(super) fn review_import(&mut self) -> Option<Report> {
        let stored = self.record.import.clone().filter(|_| self.record.is_importing())?;
        if self.record.in_phase(Phase::Recovering).is_some() {
            // A recovery drops all other members, and so the source's too.
            self.store_import(Import { phase: ImportPhase::Done, ..stored });
            return None;
        }
        let Move { import, call, dismissed, report } =
            E::import(&self.inputs(), self.all_members_serve())?;
        if stored.phase < ImportPhase::CuttingOver {
            // The time for which a member waits for the cut-over counts towards no timeout.
            for member in &mut self.record.members {
                member.unready_since.take_if(|_| self.view.is_healthy(&member.name));
            }
            if import.phase == ImportPhase::CuttingOver {
                self.record.plan.iter_mut().for_each(|action| action.start_time = None);
            }
        }
        if let Some(name) = dismissed {
            self.record.edit(&name, |member| member.retiring = true);
        }
        self.store_import(import);
        self.steps.extend(call.map(Step::Call));
        report
    }

    /// Whether there are as many members as the spec asks for, each of which takes clients and is to stay.
    fn all_members_serve(&self) -> bool {
        let serves = |member: &Member| {
            member.phase == Phase::Running
                && self.observed.unhealthy_reason(member).is_none()
                && self.failure_reason(member).or(self.reason_to_replace(member)).is_none()
                && self
                    .live_pod(member)
                    .is_some_and(|pod| pods::is_ready(pod) && pod.labels().contains_key(SERVING))
        };
        let wanted: usize = self.spec.groups.iter().map(|group| group.count).sum();
        self.record.members.len() == wanted && self.record.members.iter().all(serves)
    }

    fn store_import(&mut self, mut import: Import) {
        if self.record.import.as_ref().map(|stored| stored.phase) != Some(import.phase) {
            import.updated = Some(Time(self.now));
            let message =
                format!("The move from spec.importFrom is in the phase {:?}", import.phase);
            self.event(Severity::Normal, "Import", message);
        }
        self.record.import = Some(import);
    }
}
