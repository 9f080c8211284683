//! No recorded master answers as master: make sure that it has stopped, then promote another.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use operator_core::Severity;

use super::rank::{self, Choice};
use super::serve::former_masters;
use super::{
    Contact, LEASE, MAX_LAG, Member, Planner, Server, Standing, Step, Timer, Trouble, quorum, token,
};
use crate::api::{Cause, Follower, Phase, Process, Topology, WriteQuorum};
use crate::names::FORCE_PROMOTE;

/// How the recorded master stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    /// It has ended, or is a replica.
    Stopped(Cause),
    /// It has closed its connections and no longer listens.
    Exited,
    Missing,
}

impl<'a> Planner<'a> {
    pub(super) fn replace(&mut self) -> Standing {
        let view = self.view;
        let Some(record) = &view.record else { return self.start() };
        let master = &record.master;
        let fate = if let Some(server) = view.server_of(master) {
            if record.phase == Phase::Promoting && !server.info.loading {
                let mut next = record.clone();
                self.enrol(&mut next);
                return self.promote(next);
            }
            Fate::Stopped(record.successor.as_ref().map_or(Cause::MasterDemoted, |it| it.reason))
        } else if self.is_dead(master) {
            Fate::Stopped(Cause::MasterDied)
        } else {
            match self.judge(record) {
                Ok(fate) => fate,
                Err(standing) => return standing,
            }
        };
        if view.pod_of(master).is_none() {
            // Its address may pass to a stranger, whom they would follow.
            self.fence(|server| server.info.follows(master.ip));
        }
        if let Some(waiting) = self.straggler(record) {
            return waiting;
        }

        let verdict = self.contain(record, fate).and_then(|()| self.in_sight(record));
        let (choice, forced) = match verdict.and_then(|()| rank::choose(view)) {
            Ok(choice) => match self.forced().filter(|_| view.is_held()) {
                Some(named) => (named, true),
                None => (choice, false),
            },
            Err(why) => match self.forced() {
                Some(choice) => (choice, true),
                None => return self.block(&why),
            },
        };
        let electing =
            |what: &str| Standing::Electing(format!("Replacing the master {}: {what}", master.pod));
        // Only fenced servers have final offsets, so the choice is made again once they are.
        self.fence(|_| true);
        let released = self.lease_is_over(record, fate, forced);
        if !self.steps.is_empty() {
            return electing("fencing the replicas");
        }
        if !released {
            return electing("waiting until it can take no more writes");
        }
        if let Some(held) = self.start_hold(&choice) {
            return held;
        }
        let cause = match fate {
            _ if forced => Cause::Forced,
            Fate::Stopped(cause) => cause,
            Fate::Exited => Cause::MasterDied,
            Fate::Missing => Cause::MasterUnreachable,
        };
        self.elect(&choice, cause)
    }

    /// Decides about a master that neither answers nor is known to have ended.
    fn judge(&self, record: &Topology) -> Result<Fate, Standing> {
        let view = self.view;
        let Some(pod) = view.pod_of(&record.master) else { return Ok(Fate::Missing) };
        let is_busy = matches!(pod.contact, Contact::Fails { trouble: Trouble::Busy, .. });
        if is_busy && self.forced().is_none() {
            return Err(Standing::Busy);
        }
        let followers = || view.seen().filter(|(_, server)| server.info.follows(record.master.ip));
        let hearing =
            followers().filter(|(_, it)| it.info.heard().is_some_and(|ago| ago < MAX_LAG));
        if hearing.count() >= record.write_quorum.max(1) as usize {
            return Err(if self.is_fresh_trouble(pod) {
                Standing::Unsure
            } else {
                Standing::Unreachable(pod.absence())
            });
        }
        if pod.is_refused() && followers().all(|(_, server)| server.info.heard().is_none()) {
            // A firewall can reset the replicas' ends of the links, and leave the master counting them.
            return Ok(if pod.has_exited() { Fate::Exited } else { Fate::Missing });
        }
        if self.is_fresh_trouble(pod) { Err(Standing::Unsure) } else { Ok(Fate::Missing) }
    }

    fn is_fresh_trouble(&self, pod: &Member) -> bool {
        let policy = &self.view.policy;
        match pod.contact {
            Contact::Fails { trouble: Trouble::Stalled, lasting } => lasting < policy.stalled_after,
            Contact::Fails { lasting, .. } => lasting < policy.down_after,
            _ => false,
        }
    }

    /// Waits a moment for a replica that was in sync and has only just missed an answer: it may be ahead.
    fn straggler(&self, record: &Topology) -> Option<Standing> {
        let view = self.view;
        let mut pods =
            record.in_sync().filter(|it| !self.is_dead(it)).filter_map(|it| view.pod_of(it));
        let late = pods.find(|pod| self.is_fresh_trouble(pod));
        // A master that has handed over holds everything itself.
        late.filter(|_| view.server_of(&record.master).is_none()).map(|_| Standing::Unsure)
    }

    /// Fails unless the master has stopped, or can be deprived of its quorum.
    fn contain(&self, record: &Topology, fate: Fate) -> Result<(), String> {
        let beyond_reach: Vec<_> = record
            .followers
            .iter()
            .map(|it| &it.process)
            .filter(|it| self.is_beyond_reach(it))
            .collect();
        if matches!(fate, Fate::Stopped(_)) || beyond_reach.len() < record.write_quorum as usize {
            return Ok(());
        }
        let master = self.absence(&record.master);
        Err(match beyond_reach.first().filter(|_| record.write_quorum > 0) {
            Some(follower) => format!(
                "The master may still be taking writes with a replica: {master}, and {}",
                self.absence(follower)
            ),
            None => {
                format!("The master needs no replicas, and so may still be taking writes: {master}")
            }
        })
    }

    /// Fails if the replicas that took the last writes may all be out of sight.
    fn in_sight(&self, record: &Topology) -> Result<(), String> {
        let view = self.view;
        let hidden: Vec<_> = record.in_sync().filter(|it| self.is_beyond_reach(it)).collect();
        match hidden.get(record.write_quorum.max(1) as usize - 1) {
            Some(follower) if !view.is_fresh() && view.server_of(&record.master).is_none() => {
                Err(format!("A newer copy may be out of sight: {}", self.absence(follower)))
            }
            _ => Ok(()),
        }
    }

    fn is_beyond_reach(&self, process: &Process) -> bool {
        !self.is_dead(process)
            && self.view.server_of(process).is_none_or(|server| server.info.loading)
    }

    fn absence(&self, process: &Process) -> String {
        self.view.pod_of(process).map_or_else(
            || {
                format!(
                    "an earlier pod {} was deleted and may still run on node {}",
                    process.pod, process.node
                )
            },
            Member::absence,
        )
    }

    pub(super) fn fence(&mut self, which: impl Fn(&Server) -> bool) {
        let view = self.view;
        let refusing = view
            .record
            .as_ref()
            .and_then(|it| view.pod_of(&it.master))
            .is_some_and(Member::is_refused);
        for (pod, server) in view.seen() {
            let (step, mark) =
                (Step::Fence(pod.name.clone()), (server.session, server.info.offset));
            if server.info.is_fenced() {
                self.memory.unlinked.extend(view.memory.unlinked.get(&mark));
            } else if which(server) && !self.steps.contains(&step) {
                self.steps.push(step);
                if server.info.is_master() {
                    self.steps.push(Step::Evict(pod.name.clone()));
                } else if refusing && server.info.heard().is_none() {
                    self.memory.unlinked.insert(mark);
                }
            }
        }
    }

    /// Whether too few followers can still count towards the old master's quorum.
    fn lease_is_over(&mut self, record: &Topology, fate: Fate, forced: bool) -> bool {
        let view = self.view;
        let (mut counting, mut expiring) = (0, 0);
        for Follower { process, .. } in &record.followers {
            let released = match view.server_of(process) {
                _ if self.is_dead(process) => {
                    self.lasted(Timer::Dead(process.run_id.clone())) >= LEASE
                }
                Some(server) if server.info.is_fenced() => {
                    // A master that closed the link itself does not count that replica.
                    let unlinked =
                        self.memory.unlinked.contains(&(server.session, server.info.offset));
                    self.lasted(Timer::Fenced(server.session)) >= LEASE
                        || unlinked && fate == Fate::Exited
                }
                _ => false,
            };
            counting += u32::from(!released);
            expiring += u32::from(!released && !self.is_beyond_reach(process));
        }
        matches!(fate, Fate::Stopped(_))
            || !view.policy.wait_for_lease
            || counting < record.write_quorum
            || forced && expiring == 0
    }

    pub(super) fn forced(&self) -> Option<Choice<'a>> {
        let pod = self.view.pod(self.view.order(FORCE_PROMOTE)?)?;
        Some(Choice::of(pod, pod.seen()?))
    }

    fn block(&mut self, why: &str) -> Standing {
        let view = self.view;
        self.replace_broken_pod();
        let token = token(view, view.record.as_ref());
        Standing::Blocked(format!(
            "{why}. Failover goes on once that is mended. To accept losing every write that POD lacks, make sure that the old \
             master is stopped, and run in this resource's namespace: kubectl annotate --overwrite redis {} {FORCE_PROMOTE}=POD@{token}",
            view.name
        ))
    }

    /// With no master there is no rolling update, but a mended spec must still reach a pod that cannot run.
    fn replace_broken_pod(&mut self) {
        let broken = |pod: &&Member| {
            pod.outdated
                && pod.fault.is_some()
                && !pod.terminating
                && pod.server().is_none()
                && (pod.disposable || self.view.epoch() == 0)
        };
        let pod = self.view.pods.iter().find(broken);
        self.steps.extend(pod.map(|pod| Step::Delete(pod.name.clone())));
    }

    /// There is no record: the resource is new, or its status was lost.
    fn start(&mut self) -> Standing {
        let view = self.view;
        let (choice, cause) = match (rank::choose(view), self.forced()) {
            (_, Some(choice)) if view.is_held() => (choice, Cause::Forced),
            (Ok(choice), _) if choice.server.info.is_master() => (choice, Cause::Adopted),
            (Ok(choice), _) => (choice, Cause::Bootstrap),
            (Err(_), Some(choice)) => (choice, Cause::Forced),
            (Err(why), None) => {
                let waiting = rank::unseen(view)
                    .filter(|_| view.route.as_ref().is_none_or(|it| it.epoch == 0));
                let Some(waiting) = waiting else { return self.block(&why) };
                self.replace_broken_pod();
                return Standing::Starting(format!("Waiting for every pod: {waiting}"));
            }
        };
        if let Some(held) = self.start_hold(&choice) {
            return held;
        }
        self.fence(|server| server.info.is_master() && server.session != choice.server.session);
        if !self.steps.is_empty() && cause != Cause::Adopted {
            return Standing::Electing("Fencing a master that is not on record".into());
        }
        self.elect(&choice, cause)
    }

    pub(super) fn elect(&mut self, choice: &Choice, cause: Cause) -> Standing {
        let view = self.view;
        let (old, master) = (view.record.as_ref(), choice.pod.process(choice.server));
        let size = old.map_or(view.provisioned, |old| old.size).max(choice.pod.ordinal + 1);
        let mut followers = old.map(|old| old.followers.clone()).unwrap_or_default();
        // The old master follows next, so it stays on record until it has ended.
        followers.extend(old.map(|old| Follower {
            process: old.master.clone(),
            in_sync: view.server_of(&old.master).is_some() && old.phase == Phase::Switching,
        }));
        followers.retain(|follower| follower.process != master && !self.is_dead(&follower.process));
        let full = quorum(size.min(view.policy.replicas));
        let peers = u32::try_from(view.seen().count() - 1).unwrap_or(full);
        let emptied = choice.loss.as_ref().is_some_and(|loss| loss.total);
        let epoch = view.epoch() + 1;
        let same_data = old.filter(|_| choice.loss.is_none() && cause != Cause::Forced);
        let mut next = Topology {
            epoch,
            generation: same_data.map_or(epoch, |old| old.generation),
            restored: cause == Cause::Restored || old.is_some_and(|old| old.restored),
            emptied: (emptied && !view.is_held())
                .then_some(Time(self.now))
                .or_else(|| old?.emptied.clone()),
            phase: Phase::Promoting,
            master,
            since: Time(self.now),
            reason: if emptied { Cause::DataLost } else { cause },
            previous: old.and_then(|old| self.last_routed(old)),
            earlier: old.filter(|old| self.is_recent(old)).map(former_masters).unwrap_or_default(),
            successor: None,
            replids: histories(old, choice.server),
            write_quorum: if view.policy.write_quorum == WriteQuorum::Preferred {
                full.min(peers)
            } else {
                full
            },
            size,
            followers,
            orders: old.map(|old| old.orders.clone()).unwrap_or_default(),
        };
        self.enrol(&mut next);
        self.note_detour(&mut next);
        if cause == Cause::Forced {
            view.consume(FORCE_PROMOTE, &mut next);
        }
        self.memory.handover = None;
        self.memory.lost = view.memory.lost.or(view.memory.served).filter(|_| old.is_some());
        let mark = self.mark_for(choice, cause == Cause::Forced);
        let standing = self.promote(next);
        self.steps.extend(mark.map(|mark| Step::Mark(Box::new(mark))));
        if let Some(loss) = &choice.loss {
            self.steps.push(Step::Tell(Severity::Warning, "DataLost", loss.message.clone()));
        }
        standing
    }

    /// The master that clients were last sent to. One that died while being promoted may have had none.
    fn last_routed(&self, old: &Topology) -> Option<Process> {
        let routed = self.view.route.as_ref().is_some_and(|route| route.pod == old.master.pod);
        if routed || old.phase != Phase::Promoting {
            Some(old.master.clone())
        } else {
            old.previous.clone()
        }
    }

    /// Every step can be repeated, so a successor to a killed operator starts here again.
    fn promote(&mut self, record: Topology) -> Standing {
        let pod = &record.master.pod;
        let server = self.view.server_of(&record.master);
        let adopted = server.is_some_and(|server| server.info.is_master());
        let set_quorum = Step::SetQuorum(pod.clone(), self.enforced(record.write_quorum));
        // The record never promises a higher quorum than the master has.
        self.steps.extend(adopted.then(|| set_quorum.clone()));
        if self.view.record.as_ref() != Some(&record) {
            self.steps.push(Step::Record(Box::new(record.clone())));
        }
        if server.is_some_and(|server| !server.tuned) {
            self.steps.push(Step::Tune(pod.clone()));
        }
        if !adopted {
            self.steps.extend([set_quorum, Step::Evict(pod.clone()), Step::Promote(pod.clone())]);
        }
        self.attach(&record);
        // After a handover the Service moves once the successor takes writes.
        if !self.view.pods.iter().any(Member::is_draining) {
            self.route(&record);
        }
        Standing::Electing(format!("Pod {pod} is being promoted"))
    }
}

/// The recorded histories, and the winner's if that is new: snapshots on disk may carry it for long.
fn histories(old: Option<&Topology>, winner: &Server) -> Vec<String> {
    let (mut replids, info) =
        (old.map(|old| old.replids.clone()).unwrap_or_default(), &winner.info);
    if rank::offset(info) > 1 && info.keys > 0 && !replids.contains(&info.replid) {
        replids.insert(0, info.replid.clone());
    }
    replids
}
