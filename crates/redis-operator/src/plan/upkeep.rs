//! Planned work on a settled group: switchover, scale-down and rolling update, one step at a time.

use std::time::Duration;

use operator_core::Severity;
use operator_core::refusal::Cause as Refused;

use super::serve::former_masters;
use super::{Member, Planner, Server, Step, Timer};
use crate::api::{Cause, Phase, Successor, Topology};
use crate::names::SWITCHOVER;

/// Each try may hold writes back for a moment, so one that failed is not repeated at once.
const BETWEEN_HANDOVERS: Duration = Duration::from_secs(10);
const BETWEEN_URGENT_HANDOVERS: Duration = Duration::from_secs(2);
const ORDER_WAITS: Duration = Duration::from_secs(5);
/// Replicas whose disks are as full as the master's fail within this time too.
const CANNOT_SAVE_FOR: Duration = Duration::from_secs(3);
/// A pod that gave up being master for its disk is not tried again for so long: a restart hides its errors.
const DISK_SUSPECT_FOR: Duration = Duration::from_mins(10);

impl Planner<'_> {
    pub(super) fn upkeep(&mut self, record: &Topology, pod: &Member, master: &Server) {
        let view = self.view;
        let wanted = view.policy.replicas;
        let in_sync = |other: &Member| record.in_sync().any(|process| process.uid == other.uid);
        let healthy = |other: &Member| {
            let serving = other.uid == pod.uid || in_sync(other) && keeps_up(other, master);
            serving && other.ready && !other.terminating
        };
        let staying = || view.pods.iter().filter(|other| other.ordinal < wanted);
        let all_healthy_but = |spared: &Member| {
            staying().count() == wanted as usize
                && staying().all(|other| other.uid == spared.uid || healthy(other))
        };
        let mut heirs: Vec<_> = staying()
            .filter(|other| in_sync(other) && keeps_up(other, master) && !other.terminating)
            .filter(|other| other.seen().is_some_and(|server| server.info.priority != 0))
            .collect();
        heirs.sort_by_key(|heir| {
            let priority = heir.seen().map(|it| it.info.priority);
            (self.has_bad_disk(record, heir), heir.cordoned, heir.outdated, priority)
        });

        // A replica that is in sync and has only just missed a beat should not cost the user the order.
        let is_named = |other: &Member, named: &str| named == "any" || other.name == named;
        let order = view.order(SWITCHOVER).filter(|named| {
            heirs.iter().any(|heir| is_named(heir, named))
                || !staying().any(|other| in_sync(other) && is_named(other, named))
                || self.lasted(Timer::Order) >= ORDER_WAITS
        });
        if let Some(named) = order {
            let mut next = record.clone();
            view.consume(SWITCHOVER, &mut next);
            match heirs.iter().find(|heir| is_named(heir, named)) {
                Some(heir) => self.hand_over(next, heir, Cause::Requested),
                None => {
                    let message = format!(
                        "{SWITCHOVER} is ignored: it names no replica that is in sync and may be master"
                    );
                    self.steps.push(Step::Record(Box::new(next)));
                    self.steps.push(Step::Tell(Severity::Warning, "OrderIgnored", message));
                }
            }
            return;
        }
        if let Some(heir) = heirs.first() {
            let last_outdated =
                pod.outdated && staying().all(|it| it.uid == pod.uid || !it.outdated);
            let cannot_save = pod.refusal.as_ref().is_some_and(|refusal| {
                refusal.stops_writes
                    && matches!(refusal.cause, Refused::DiskFull | Refused::CannotSave)
            });
            let cause = if pod.terminating {
                Some(Cause::PodTerminating)
            } else if heir.cannot_save() {
                None
            } else if cannot_save && !self.has_bad_disk(record, heir) {
                (self.lasted(Timer::CannotSave) >= CANNOT_SAVE_FOR).then_some(Cause::CannotSave)
            } else if pod.cordoned && !heir.cordoned {
                Some(Cause::NodeCordoned)
            } else if pod.ordinal >= wanted {
                Some(Cause::ScaleDown)
            } else {
                (last_outdated && all_healthy_but(pod)).then_some(Cause::RollingUpdate)
            };
            let pause = if pod.terminating { BETWEEN_URGENT_HANDOVERS } else { BETWEEN_HANDOVERS };
            let rested = view.memory.handover.is_none_or(|tried| view.clock >= tried + pause);
            if let Some(cause) = cause.filter(|_| rested) {
                return self.hand_over(record.clone(), heir, cause);
            }
        }
        if record.size > wanted && pod.ordinal < wanted {
            // The master needs no more replicas than will stay, and does not depend on those that go.
            let kept = staying().filter(|other| in_sync(other) && keeps_up(other, master)).count();
            if kept >= super::quorum(wanted) as usize {
                self.steps
                    .push(Step::Record(Box::new(Topology { size: wanted, ..record.clone() })));
                return;
            }
        }
        let misdialled = |it: &&Member| it.seen().is_some_and(|server| server.misdialled);
        let relinking = |it: &Member| in_sync(it) && it.seen().is_some() && !keeps_up(it, master);
        if let Some(other) = staying().find(misdialled).filter(|_| !staying().any(relinking)) {
            return self.steps.push(Step::Attach(other.name.clone(), master.ip));
        }
        let mut outdated =
            staying().rev().filter(|it| it.outdated && !it.terminating && it.uid != pod.uid);
        // One that serves nothing goes at once if it cannot run, or if the master proves the new template:
        // an older server may be unable to read a newer master's data.
        let spare = |other: &&Member| {
            all_healthy_but(other) || !in_sync(other) && (other.fault.is_some() || !pod.outdated)
        };
        // So does one whose sidecar keeps crashing, as long as the master has its quorum without it.
        let crippled = |other: &&Member| {
            let rest = staying().filter(|it| it.uid != other.uid && it.uid != pod.uid);
            let rest = rest.filter(|it| in_sync(it) && keeps_up(it, master) && !it.terminating);
            other.fault.is_some() && rest.count() >= record.write_quorum.max(1) as usize
        };
        if let Some(other) = outdated.find(|other| spare(other) || crippled(other)) {
            self.steps.push(Step::Delete(other.name.clone()));
        }
    }

    fn has_bad_disk(&self, record: &Topology, pod: &Member) -> bool {
        let gave_up = record.reason == Cause::CannotSave
            && self.now.duration_since(record.since.0).unsigned_abs() < DISK_SUSPECT_FOR
            && former_masters(record).contains(&pod.name);
        gave_up || pod.cannot_save()
    }

    fn hand_over(&mut self, mut record: Topology, heir: &Member, cause: Cause) {
        self.memory.handover = Some(self.view.clock);
        let master = record.master.pod.clone();
        record.phase = Phase::Switching;
        record.successor = Some(Successor { pod: heir.name.clone(), reason: cause });
        self.steps
            .extend([Step::Record(Box::new(record)), Step::HandOver(master, heir.name.clone())]);
    }
}

/// Whether both ends say, just now, that it follows the master closely.
fn keeps_up(pod: &Member, master: &Server) -> bool {
    pod.seen().is_some_and(|server| {
        !server.draining
            && server.info.follows(master.ip)
            && server.info.heard().is_some()
            && master.info.hears(server.ip, 1)
    })
}
