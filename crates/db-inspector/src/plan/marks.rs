//! Keeps the marks of how far the data has come, and holds a database that comes back behind one.
//!
//! The ledger may have a mark for the whole database and one for each member. Every stamp repeats them.

use kube::ResourceExt;
use operator_core::mark::{self, Mark};
use operator_core::{Failure, Operator, Severity};

use super::{Effect, Planner};
use crate::DbInspector;
use crate::api::{Ledger, Phase};
use crate::engine::Engine;
use crate::spec::Nature;
use crate::view::View;

/// What to tell the user, if the database is held.
pub fn alarm(ledger: &Ledger) -> Option<Failure> {
    let of_all = ledger.mark.as_ref().and_then(|mark| mark.alarm(DbInspector::NAME, "The data"));
    of_all.or_else(|| {
        ledger.members.iter().find_map(|member| {
            member.mark.as_ref()?.alarm(DbInspector::NAME, &format!("The data of {}", member.name))
        })
    })
}

/// Whether the view shows less than the ledger knows to have been there, other than on damaged members.
pub fn is_behind<D>(ledger: &Ledger, view: &View<D>) -> bool {
    let members = ledger.members.iter().filter(|it| !view.damaged.contains_key(&it.name));
    let members = members.map(|it| (&it.mark, view.positions.get(&it.name)));
    let mut all = members.chain([(&ledger.mark, view.position.as_ref())]);
    all.any(|(mark, found)| {
        mark.as_ref().zip(found).is_some_and(|(mark, found)| found.is_behind(&mark.position))
    })
}

impl<E: Engine> Planner<'_, E> {
    pub(super) fn review_marks(&mut self) {
        // Until the database has formed no client has been let in.
        if self.ledger.cluster_id.is_none() {
            return;
        }
        let (view, now) = (self.view, self.now);
        let order = self.resource.annotations().get(&mark::order(DbInspector::NAME));
        let order = order.map(String::as_str);
        if self.ledger.is_held() {
            let ends = |held: &Mark| {
                held.is_held()
                    && mark::review(Some(held), None, order, now).is_some_and(|it| !it.is_held())
            };
            if self.ledger.all_marks().any(ends) {
                self.accept_loss();
            }
            return;
        }

        // All marks move in the same write, so that there is one a minute however many members there are.
        let is_due = (self.ledger.all_marks())
            .all(|mark| now.duration_since(mark.time.0).abs() >= mark::INTERVAL);
        let may_move = is_due && !is_behind(&self.ledger, view);
        let spare = self.damaged_spares();
        let members = self.ledger.members.iter_mut().filter(|it| !spare.contains(&it.name));
        let members = members.map(|it| (&mut it.mark, view.positions.get(&it.name).copied()));
        for (stored, found) in members.chain([(&mut self.ledger.mark, view.position)]) {
            let reviewed = mark::review(stored.as_ref(), found, order, now);
            if stored.is_none() || reviewed.as_ref().is_some_and(Mark::is_held) {
                *stored = reviewed;
            } else if may_move && reviewed != *stored {
                (*stored, self.has_moved_marks) = (reviewed, true);
            }
        }
    }

    /// The damaged replicas, unless they are all that is left of the data.
    fn damaged_spares(&self) -> Vec<String> {
        let members = self.ledger.members.iter();
        let replicas = members.filter(|it| self.spec.nature(&it.group) == Nature::Replica);
        let (damaged, others): (Vec<_>, Vec<_>) = replicas.partition(|it| self.is_damaged(it));
        let has_copy = others.iter().any(|it| {
            matches!(it.phase, Phase::Running | Phase::Restarting) && !self.has_lost_data(it)
        });
        damaged.into_iter().filter(|_| has_copy).map(|it| it.name.clone()).collect()
    }

    /// One order ends every hold. What the volumes hold is marked when it is next seen.
    fn accept_loss(&mut self) {
        self.ledger.mark = None;
        for member in self.ledger.members.clone() {
            self.ledger.edit(&member.name, |member| member.mark = None);
            // Its start check has refused it, and the kubelet would wait minutes before the next try.
            let was_refused = member.mark.is_some() && self.is_damaged(&member);
            let pod = self.live_pod(&member).filter(|_| was_refused && !self.lives_in_pod(&member));
            self.effects.extend(pod.cloned().map(Effect::DeletePod));
        }
        let message = "The database goes on with what its volumes hold".into();
        self.event(Severity::Warning, "DataLossAccepted", message);
    }

    /// All that is done during a hold: clients are shut out, and no member or volume is removed.
    pub(super) fn hold(&mut self) {
        (self.ledger.no_quorum_since, self.ledger.recovery_token) = (None, None);
        self.ledger.plan.clear();
        for member in &mut self.ledger.members {
            member.unready_since = None;
            member.terminations.clear();
        }
    }
}
