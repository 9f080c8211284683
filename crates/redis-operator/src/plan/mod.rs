//! Decides who is master. It has no client, clock or random source.
//!
//! The first row that matches applies:
//!
//! | The recorded master | Then | In |
//! |---|---|---|
//! | any, after the data came back behind the mark | keep every server fenced until a person answers | `marks` |
//! | answers as master | attach the others, keep the quorum, the route and the mark, do planned work | `serve`, `upkeep`, `marks` |
//! | has never served, and there is a backup to start from | have one pod load it, and promote that | `restore` |
//! | answers as a replica, being promoted | finish the promotion | `elect` |
//! | answers as a replica otherwise, or has ended | fence the others and promote the best copy, if that reaches the mark | `elect`, `rank`, `copies` |
//! | says that it is busy | nothing: it is about to acknowledge a script's writes | `elect` |
//! | does not answer, but its replicas hear it | nothing: clients are probably served | `elect` |
//! | does not answer | fence enough replicas to end its lease, wait that out, promote the best copy | `elect`, `rank` |
//! | may still take writes, or a better copy may be out of sight | block, and say how to override | `elect`, `rank` |

mod copies;
mod elect;
mod marks;
mod orders;
mod rank;
mod restore;
mod serve;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod upkeep;
mod view;

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use operator_core::Severity;
pub use orders::token;
pub use view::{
    Contact, Member, Memory, NodeState, Policy, Route, Sample, Server, Timer, Trouble, View,
};

use crate::api::{Cause, Marked, Process, Topology, WriteQuorum};
use crate::checkpoint::Checkpoint;
use crate::names::{DRAINING, MASTER, REPLICA};

/// A master counts a replica towards its quorum until it has been silent for more seconds than this.
pub const MAX_LAG: u64 = 2;
/// A master stops taking writes within this time of its last acknowledgement: `MAX_LAG`, a second of
/// rounding, and a second until it counts again.
const LEASE: Duration = Duration::from_secs(MAX_LAG + 2);
/// For this long after a promotion, clients may still be routed to the previous master.
pub const STALE_ROUTES: Duration = Duration::from_secs(30);
/// A pod's time to stop, in seconds.
pub const GRACE_PERIOD: u32 = 60;
/// A kubelet has stopped a deleted pod by now, or its node no longer shows as ready.
const VANISHED_FOR_GOOD: Duration = Duration::from_secs(GRACE_PERIOD as u64 + 15);

/// How many replicas a master among `pods` needs, so that a majority of the pods can do without it.
pub fn quorum(pods: u32) -> u32 {
    pods.saturating_sub(1) / 2
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub standing: Standing,
    pub memory: Memory,
}

impl Plan {
    /// Whether it fences servers, so that the next plan may promote one.
    pub fn prepares_promotion(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Fence(_) | Step::HandOver(..)))
    }
}

/// Pods are named by name. An order goes to the very process that was observed, or fails.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Write `status.topology`, unless anyone has changed the resource.
    Record(Box<Topology>),
    /// Write `status.mark` likewise. If the plan has a record too, both go in one write.
    Mark(Box<Marked>),
    /// Copy `status.mark` to the pod's volume claim.
    CopyMark(String),
    Checkpoint(String, Checkpoint),
    Fence(String),
    SetQuorum(String, u32),
    Promote(String),
    Attach(String, IpAddr),
    /// Pause the first one's writes, and once the second has them all, fence it and have it drain.
    HandOver(String, String),
    /// End its draining.
    Release(String),
    /// Give it the stored users and configuration.
    Tune(String),
    /// Disconnect the applications.
    Evict(String),
    Label(String, &'static str),
    Route(Route),
    Delete(String),
    /// A promotion is complete, this long after the last master's last answer.
    Count(Cause, Option<Duration>),
    Tell(Severity, &'static str, String),
}

impl Step {
    /// Whether the steps after it rely on it. One replica's fault must not keep the route from moving.
    pub fn is_essential(&self) -> bool {
        matches!(
            self,
            Self::Record(_)
                | Self::Mark(_)
                | Self::SetQuorum(..)
                | Self::Promote(_)
                | Self::HandOver(..)
        )
    }

    /// Whether it comes again and again, and does no harm if the record has just changed.
    pub fn is_routine(&self) -> bool {
        matches!(self, Self::Checkpoint(..) | Self::Evict(_))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Record(it) => write!(
                f,
                "record epoch {}: {:?}, with master {}",
                it.epoch, it.phase, it.master.pod
            ),
            Self::Mark(it) if it.mark.is_held() => {
                write!(f, "serve nothing: the data is behind the mark")
            }
            Self::Mark(it) => write!(f, "mark the data at {}", it.mark.position),
            Self::CopyMark(pod) => write!(f, "copy the mark to the volume claim of {pod}"),
            Self::Checkpoint(pod, _) => write!(f, "write a checkpoint on {pod}"),
            Self::Release(pod) => write!(f, "end the draining of {pod}"),
            Self::Fence(pod) => write!(f, "fence {pod}"),
            Self::SetQuorum(pod, quorum) => {
                write!(f, "set min-replicas-to-write to {quorum} on {pod}")
            }
            Self::Promote(pod) => write!(f, "promote {pod}"),
            Self::Attach(pod, master) => write!(f, "attach {pod} to the master at {master}"),
            Self::HandOver(master, heir) => write!(f, "hand over from {master} to {heir}"),
            Self::Tune(pod) => write!(f, "give {pod} its users and configuration"),
            Self::Evict(pod) => write!(f, "disconnect the clients of {pod}"),
            Self::Label(pod, role) => write!(f, "label {pod} as {role}"),
            Self::Route(route) => write!(f, "point the master Service at {}", route.pod),
            Self::Delete(pod) => write!(f, "replace the outdated pod {pod}"),
            Self::Count(..) => write!(f, "count the promotion"),
            Self::Tell(_, _, message) => write!(f, "report: {message}"),
        }
    }
}

/// What clients can expect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Serving,
    /// The master answers but has too few replicas to take writes.
    Short,
    /// Too early to say.
    Unsure,
    /// The operator cannot reach the master, but its replicas can.
    Unreachable(String),
    /// The master is running a long script.
    Busy,
    /// The data came back behind the mark.
    Behind,
    /// There has never been a master.
    Starting(String),
    Electing(String),
    Blocked(String),
    Paused,
}

pub fn plan(view: &View, now: Timestamp) -> Plan {
    let Memory { served, lost, handover, checkpoint, .. } = view.memory;
    let memory = Memory { served, lost, handover, checkpoint, ..Memory::default() };
    let mut planner = Planner { view, now, steps: Vec::new(), memory };
    planner.count_the_dead();
    let serving = view.record.as_ref().and_then(|record| {
        let server = view.server_of(&record.master).filter(|server| server.info.is_master())?;
        Some((record, view.pod_of(&record.master)?, server))
    });
    let halted = if view.policy.paused { Some(Standing::Paused) } else { planner.hold() };
    let standing = halted.unwrap_or_else(|| match serving {
        Some((record, pod, server)) => planner.serve(record, pod, server),
        None => planner.restore().unwrap_or_else(|| planner.replace()),
    });
    Plan { steps: planner.steps, standing, memory: planner.memory }
}

struct Planner<'a> {
    view: &'a View,
    now: Timestamp,
    steps: Vec<Step>,
    memory: Memory,
}

impl Planner<'_> {
    /// Notes that this is true now, and says for how long every plan has noted so.
    fn lasted(&mut self, timer: Timer) -> Duration {
        let since = self.view.memory.timers.get(&timer).copied().unwrap_or(self.view.clock);
        self.memory.timers.insert(timer, since);
        self.view.clock.saturating_sub(since)
    }

    fn count_the_dead(&mut self) {
        let view = self.view;
        for process in view.record.iter().flat_map(Topology::processes) {
            let dead = match view.pod_of(process) {
                _ if view.memory.dead.contains(&process.run_id) => true,
                _ if view.ended.contains(&process.uid) => true,
                Some(pod) => match pod.server() {
                    Some(server) => server.info.run_id != process.run_id,
                    // Neither is proof alone: a firewall can refuse, and the kubelet may mean an earlier run.
                    None => pod.stopped && pod.is_refused(),
                },
                // A pod that was deleted by force runs on until its kubelet hears of it.
                None => match view.nodes.get(&process.node) {
                    Some(NodeState::Deleted) => true,
                    Some(NodeState::Ready) => {
                        self.lasted(Timer::Vanished(process.uid.clone())) >= VANISHED_FOR_GOOD
                    }
                    None => false,
                },
            };
            if dead {
                self.memory.dead.insert(process.run_id.clone());
            }
        }
    }

    fn is_dead(&self, process: &Process) -> bool {
        self.memory.dead.contains(&process.run_id)
    }

    /// What the master is set to for a recorded quorum.
    fn enforced(&self, quorum: u32) -> u32 {
        if self.view.policy.write_quorum == WriteQuorum::Disabled { 0 } else { quorum }
    }

    /// Points the master Service at the recorded master, and then labels the pods, the master first.
    ///
    /// A label moves the replicas Service. kube-proxy applies one change at once and the next only a
    /// second later, so the first must be the one that writers wait for.
    fn route(&mut self, record: &Topology) {
        let (view, master) = (self.view, &record.master);
        let route = Route { pod: master.pod.clone(), epoch: record.epoch };
        if view.route.as_ref().is_some_and(|live| *live != route) {
            self.steps.push(Step::Route(route));
        }
        let others = view.pods.iter().filter(|pod| pod.uid != master.uid);
        let roles = (view.pod_of(master).map(|pod| (pod, MASTER)).into_iter())
            .chain(others.map(|pod| (pod, if pod.is_draining() { DRAINING } else { REPLICA })));
        for (pod, role) in roles.filter(|(pod, role)| pod.role.as_deref() != Some(role)) {
            self.steps.push(Step::Label(pod.name.clone(), role));
        }
    }

    /// Points every other server at the recorded master. Each must be among the recorded followers.
    fn attach(&mut self, record: &Topology) {
        let master = &record.master;
        let view = self.view;
        // A paused replica applies nothing, and needs a full sync if its link breaks meanwhile.
        let linkable = view.seen().filter(|(pod, server)| {
            let is_in_sync = record.in_sync().any(|process| process.uid == pod.uid);
            !server.draining && (is_in_sync || server.info.heard().is_some())
        });
        let needs_draining = linkable.count() < self.enforced(record.write_quorum) as usize;
        let others = view.seen().filter(|(pod, _)| pod.uid != master.uid);
        for (pod, server) in others.filter(|(_, server)| !server.draining || needs_draining) {
            // One that is linked changes ports in `upkeep`, while the others keep the quorum.
            if !server.info.follows(master.ip) || server.misdialled && server.info.heard().is_none()
            {
                self.steps.push(Step::Attach(pod.name.clone(), master.ip));
            }
            if server.info.is_master() {
                self.steps.push(Step::Evict(pod.name.clone()));
                let message = format!(
                    "Pod {} acted as a master beside {}. It is made a replica, and any write that only it took is discarded",
                    pod.name, master.pod
                );
                self.steps.push(Step::Tell(Severity::Warning, "Demoted", message));
            }
        }
    }

    /// Lists every server in sight, so that none is attached without being on record.
    fn enrol(&self, record: &mut Topology) {
        // A status that was restored from a backup may be behind the Service, which never goes back.
        record.epoch = record.epoch.max(self.view.epoch());
        for (pod, server) in self.view.seen() {
            if record.processes().all(|process| process.run_id != server.info.run_id) {
                let process = pod.process(server);
                record.followers.push(crate::api::Follower { process, in_sync: false });
            }
            if pod.ordinal < self.view.policy.replicas {
                record.size = record.size.max(pod.ordinal + 1);
            }
        }
    }
}
