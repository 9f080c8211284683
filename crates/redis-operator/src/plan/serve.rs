//! The recorded master answers as master: keep the record, the replicas and the route in line with it.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use operator_core::Severity;

use super::{MAX_LAG, Member, Planner, STALE_ROUTES, Server, Standing, Step, Timer, quorum};
use crate::api::{Cause, Phase, Topology, WriteQuorum};
use crate::names::FORCE_PROMOTE;

/// How long a master goes without enough replicas before it needs fewer.
const SHORT_FOR: Duration = Duration::from_secs(5);
/// A replica that is silent for more seconds is no longer in sync.
const SYNC_LAG: u64 = 5;
/// How long clients may still reach a master that has handed over, after the Service was pointed away.
/// The record's time is rounded down, which takes up to a second from this.
const DRAINS_FOR: Duration = Duration::from_secs(6);
/// By default kube-proxy takes up to a second to apply a change.
const BETWEEN_EVICTIONS: Duration = Duration::from_millis(1200);
/// How long the Service waits for the successor of a handover to have its replicas.
const UNROUTED_FOR: Duration = Duration::from_secs(2);
const HISTORIES: usize = 8;

impl Planner<'_> {
    pub(super) fn serve(&mut self, record: &Topology, pod: &Member, master: &Server) -> Standing {
        let view = self.view;
        self.memory.served = Some(view.clock);
        // Not before, because the write that completes a promotion may fail.
        self.memory.lost.take_if(|_| record.phase != Phase::Promoting);
        let mut next = record.clone();
        if next.replids.first() != Some(&master.info.replid) {
            next.replids.insert(0, master.info.replid.clone());
            next.replids.truncate(HISTORIES);
        }
        next.followers.retain(|follower| !self.is_dead(&follower.process));
        self.enrol(&mut next);
        self.note_detour(&mut next);

        let heard = next.followers.iter().filter(|it| master.info.hears(it.process.ip, MAX_LAG));
        let heard: std::collections::BTreeSet<_> = heard.map(|it| it.process.ip).collect();
        let heard = u32::try_from(heard.len()).unwrap_or(u32::MAX);
        let short = heard < record.write_quorum && self.lasted(Timer::Short) >= SHORT_FOR;
        let full = quorum(next.size.min(view.policy.replicas));
        next.write_quorum = match view.policy.write_quorum {
            WriteQuorum::Disabled => full,
            WriteQuorum::Preferred if short => heard,
            WriteQuorum::Preferred => record.write_quorum.max(heard),
            WriteQuorum::Required => record.write_quorum.max(heard).max(1),
        }
        .min(full);
        let enforced = self.enforced(next.write_quorum);
        let writable = heard >= enforced;
        // A master that hears from no one and so takes no writes leaves no one behind.
        if heard > 0 || enforced == 0 {
            self.mark_in_sync(&mut next, master);
        }

        let routed = view.route.as_ref().is_some_and(|route| route.pod == pod.name);
        let promoted = record.phase == Phase::Promoting && routed && writable;
        if promoted || record.phase == Phase::Switching {
            // A master that still answers as one has not handed over.
            (next.phase, next.successor) = (Phase::Stable, None);
        }
        if promoted {
            next.since = Time(self.now);
        }
        let forced = view.order(FORCE_PROMOTE).is_some();
        if forced {
            // Left as it is, it would fire at the next blocked failover.
            view.consume(FORCE_PROMOTE, &mut next);
        }

        // The record never promises a higher quorum than the master has.
        let set_quorum =
            (master.quorum != Some(enforced)).then(|| Step::SetQuorum(pod.name.clone(), enforced));
        let (before, after) = if next.write_quorum < record.write_quorum {
            (None, set_quorum)
        } else {
            (set_quorum, None)
        };
        self.steps.extend(before);
        if next != *record {
            self.steps.push(Step::Record(Box::new(next.clone())));
        }
        self.steps.extend(after);
        self.attach(&next);
        let is_draining = view.pods.iter().any(Member::is_draining);
        // Clients wait unharmed at a draining server, and would get NOREPLICAS here.
        let is_early = is_draining && !writable && !routed;
        if !is_early || self.lasted(Timer::Unrouted) >= UNROUTED_FOR {
            self.route(&next);
        }
        self.tend_servers(&next);
        if next.write_quorum < record.write_quorum.min(full) {
            let message = format!(
                "The master hears from too few replicas, and now takes writes with {heard}. Until more return, losing it may need a forced promotion"
            );
            self.steps.push(Step::Tell(Severity::Warning, "QuorumLowered", message));
        }
        if forced {
            let message = format!("{FORCE_PROMOTE} is ignored, since pod {} is master", pod.name);
            self.steps.push(Step::Tell(Severity::Warning, "OrderIgnored", message));
        }
        if record.phase == Phase::Switching {
            let message =
                format!("Pod {} stays master: its successor did not catch up in time", pod.name);
            self.steps.push(Step::Tell(Severity::Warning, "SwitchoverAborted", message));
        }
        if promoted {
            self.announce(&next);
        }
        // A pod that is about to stop cannot wait for a step that keeps failing.
        if next == *record
            && next.phase == Phase::Stable
            && (self.steps.is_empty() && !is_draining || pod.terminating)
        {
            self.upkeep(record, pod, master);
        }
        let is_handing_over = self.steps.iter().any(|step| matches!(step, Step::HandOver(..)));
        if next == *record && next.phase == Phase::Stable && writable && !is_handing_over {
            self.keep_mark(record, pod, master);
        } else {
            self.memory.sample.clone_from(&view.memory.sample);
        }
        match next.phase {
            _ if short && !writable => Standing::Short,
            Phase::Promoting => Standing::Electing(format!("Pod {} is being promoted", pod.name)),
            _ if view.route.is_none() => Standing::Unsure,
            _ => Standing::Serving,
        }
    }

    /// Only the master's word takes a replica out. Its own link also drops when the master dies.
    fn mark_in_sync(&mut self, record: &mut Topology, master: &Server) {
        let ip = record.master.ip;
        for follower in &mut record.followers {
            let linked = (self.view.server_of(&follower.process))
                .filter(|server| server.info.follows(ip) && server.info.heard().is_some());
            // A link that is up may still have much to carry.
            let has_caught_up = linked.filter(|_| !follower.in_sync).is_some_and(|server| {
                let goal = self.view.memory.joining.get(&server.session);
                let goal = goal.copied().unwrap_or(master.info.offset);
                self.memory.joining.insert(server.session, goal);
                server.info.offset >= goal
            });
            follower.in_sync = master.info.hears(follower.process.ip, SYNC_LAG)
                && self.view.pod_of(&follower.process).is_some()
                && (follower.in_sync || has_caught_up);
        }
    }

    /// Whether clients may still be sent to an earlier master.
    pub(super) fn is_recent(&self, record: &Topology) -> bool {
        record.phase == Phase::Promoting
            || self.now.duration_since(record.since.0).unsigned_abs() < STALE_ROUTES
    }

    /// Records a pod that someone else has pointed the master Service at, as in a promotion by hand.
    ///
    /// Disconnecting its clients once is not enough: they come back to it until the Service has moved.
    pub(super) fn note_detour(&self, record: &mut Topology) {
        let Some(pod) = self.view.route.as_ref().and_then(|it| self.view.pod(&it.pod)) else {
            return;
        };
        if pod.name != record.master.pod && !former_masters(record).contains(&pod.name) {
            record.earlier.push(pod.name.clone());
        }
    }

    fn tend_servers(&mut self, record: &Topology) {
        let (recent, former) = (self.is_recent(record), former_masters(record));
        for (pod, server) in self.view.seen() {
            if !server.tuned {
                self.steps.push(Step::Tune(pod.name.clone()));
            }
            // An operator that was down may have missed the time in which they arrived.
            let stale = server.has_stale_clients && (recent || server.found_refusing);
            if server.draining {
                self.drain(record, pod, server);
            } else if stale && former.contains(&pod.name) {
                self.steps.push(Step::Evict(pod.name.clone()));
            }
        }
    }

    /// Clients give up after a few closed connections, so none is closed before the Service can have moved.
    fn drain(&mut self, record: &Topology, pod: &Member, server: &Server) {
        let is_stable = record.phase == Phase::Stable;
        let served_for = self.now.duration_since(record.since.0).unsigned_abs();
        let timer = Timer::Draining(server.session);
        if pod.uid == record.master.uid || is_stable && served_for >= DRAINS_FOR {
            self.steps.push(Step::Release(pod.name.clone()));
        } else if is_stable && self.lasted(timer.clone()) >= BETWEEN_EVICTIONS {
            self.memory.timers.remove(&timer);
            self.steps.push(Step::Evict(pod.name.clone()));
        }
    }

    fn announce(&mut self, record: &Topology) {
        let (master, cause) = (&record.master.pod, record.reason);
        let (severity, reason) = match cause {
            Cause::Bootstrap | Cause::Adopted | Cause::Restored => {
                (Severity::Normal, "MasterChosen")
            }
            Cause::Requested
            | Cause::PodTerminating
            | Cause::NodeCordoned
            | Cause::RollingUpdate
            | Cause::ScaleDown => (Severity::Normal, "SwitchedOver"),
            _ => (Severity::Warning, "FailedOver"),
        };
        let message = match &record.previous {
            Some(previous) => format!("Pod {master} is master after {} ({cause:?})", previous.pod),
            None => format!("Pod {master} is master ({cause:?})"),
        };
        let outage = self.memory.lost.map(|lost| self.view.clock.saturating_sub(lost));
        self.steps.extend([Step::Count(cause, outage), Step::Tell(severity, reason, message)]);
    }
}

/// The pods whose clients have to be sent on to the master.
pub(super) fn former_masters(record: &Topology) -> Vec<String> {
    let previous = record.previous.iter().map(|it| &it.pod);
    let mut pods: BTreeSet<_> = record.earlier.iter().chain(previous).collect();
    pods.remove(&record.master.pod);
    pods.into_iter().cloned().collect()
}
