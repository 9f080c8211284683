//! All that the planner knows, and what it carries from one plan to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use operator_core::mark::Position;
use operator_core::refusal::Refusal;

use crate::api::{Log, Marked, OnTotalLoss, Process, Topology, WriteQuorum};
use crate::checkpoint::Checkpoint;
use crate::info::Info;

const FRESH_FOR: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct View {
    /// The resource's name and UID.
    pub name: String,
    pub uid: String,
    /// Never goes back. Only differences mean anything.
    pub clock: Duration,
    pub policy: Policy,
    pub record: Option<Topology>,
    pub has_volumes: bool,
    /// That of the status, or `claim_mark` if the status is lost.
    pub mark: Option<Marked>,
    /// The newest copy of the mark on a volume claim.
    pub claim_mark: Option<Marked>,
    /// The value of the annotation that accepts a loss of data.
    pub acceptance: Option<String>,
    /// The StatefulSet's number of pods.
    pub provisioned: u32,
    /// By ordinal.
    pub pods: Vec<Member>,
    /// The master Service, if it exists.
    pub route: Option<Route>,
    /// The last master according to the volumes, which outlive the record.
    pub stamp: Option<Route>,
    /// The address of a server that holds the backup to start from.
    pub source: Option<IpAddr>,
    /// UIDs of pods whose containers the kubelet has reported as ended for good.
    pub ended: BTreeSet<String>,
    /// The nodes of recorded processes. One that is missing here is not ready, or not known.
    pub nodes: BTreeMap<String, NodeState>,
    /// The values of the annotations that give orders, by annotation.
    pub orders: BTreeMap<&'static str, String>,
    pub memory: Memory,
}

/// The part of the spec that failover needs. It cannot be invalid.
#[derive(Clone, Debug)]
pub struct Policy {
    pub replicas: u32,
    /// Whether the data may be lost, so that no mark guards it.
    pub cache: bool,
    pub down_after: Duration,
    pub stalled_after: Duration,
    pub write_quorum: WriteQuorum,
    pub wait_for_lease: bool,
    pub on_total_loss: OnTotalLoss,
    /// Whether a group that has never held data starts from a backup.
    pub restore: bool,
    pub paused: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Route {
    pub pod: String,
    pub epoch: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeState {
    Ready,
    Deleted,
}

/// A pod of the group.
#[derive(Clone, Debug, Default)]
pub struct Member {
    pub name: String,
    pub ordinal: u32,
    pub uid: String,
    pub node: String,
    /// Its role label.
    pub role: Option<String>,
    pub ready: bool,
    pub terminating: bool,
    pub cordoned: bool,
    pub outdated: bool,
    /// The kubelet says that the server's container is not running. That may be old news.
    pub stopped: bool,
    /// Why Kubernetes cannot run it.
    pub fault: Option<String>,
    /// Its server exits because it cannot read its files.
    pub damaged: bool,
    /// What its server says no to.
    pub refusal: Option<Refusal>,
    /// Deleting it would delete no data: it has a volume, or has never run.
    pub disposable: bool,
    pub contact: Contact,
}

#[derive(Clone, Debug, Default)]
pub enum Contact {
    #[default]
    NoAddress,
    Fails {
        trouble: Trouble,
        lasting: Duration,
    },
    Answers(Box<Server>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// Nothing listens at its address, or a firewall says so.
    Refused,
    /// It closed an idle connection, which no firewall does, and nothing has listened since.
    Exited,
    /// Nothing comes back from its address.
    Silent,
    /// Something takes the connection and does not answer.
    Stalled,
    /// What answers rejects the operator's password, or is another pod.
    Stranger,
    /// It answers only that it is running a script.
    Busy,
    /// It has no connection to spare.
    Crowded,
}

#[derive(Clone, Debug)]
pub struct Server {
    /// Changes when the connection does, after which someone else may have given it orders.
    pub session: u64,
    pub ip: IpAddr,
    pub info: Info,
    /// A master's `min-replicas-to-write`.
    pub quorum: Option<u32>,
    pub checkpoint: Option<Checkpoint>,
    /// It has handed over, and holds the writes of late clients until they are disconnected.
    pub draining: bool,
    /// Whether it has the stored users and configuration.
    pub tuned: bool,
    /// Whether it follows its master on the port that replication is leaving.
    pub misdialled: bool,
    /// Whether clients may have arrived since they were last disconnected.
    pub has_stale_clients: bool,
    /// Whether it has refused writes since the operator reached it, which was only just now.
    pub found_refusing: bool,
}

/// What earlier plans noticed. Losing it makes the planner wait longer or block, never act sooner.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    /// Since when each has been true, in every plan.
    pub timers: BTreeMap<Timer, Duration>,
    /// Run IDs of recorded processes that have ended.
    pub dead: BTreeSet<String>,
    /// Sessions, with their offsets, whose link was down already when they were fenced.
    pub unlinked: BTreeSet<(u64, u64)>,
    /// When the master last answered.
    pub served: Option<Duration>,
    /// When the master before the one that is being promoted last answered.
    pub lost: Option<Duration>,
    /// When a handover was last tried.
    pub handover: Option<Duration>,
    /// By session: the master's offset when a replica that is not yet in sync was first seen linked.
    pub joining: BTreeMap<u64, u64>,
    /// When a checkpoint was last tried, and which.
    pub checkpoint: Option<(Duration, Checkpoint)>,
    /// What the mark may become, once it is durable.
    pub sample: Option<Sample>,
}

/// How far the data had come at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    /// The master's.
    pub session: u64,
    pub taken: Duration,
    pub position: Position,
    pub offset: u64,
    pub logs: BTreeMap<String, Log>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    /// The master hears from too few replicas.
    Short,
    /// A switchover has been ordered to a replica that is not fit at the moment.
    Order,
    /// The pod with this UID is gone from the API.
    Vanished(String),
    /// The server on this session is fenced.
    Fenced(u64),
    /// The process with this run ID has ended.
    Dead(String),
    /// The server on this session is draining, and its clients have been left alone since the Service moved.
    Draining(u64),
    /// The successor of a handover cannot take writes yet.
    Unrouted,
    /// The master refuses writes because it cannot write to its disk.
    CannotSave,
}

impl View {
    /// The mark that guards the data.
    pub fn mark(&self) -> Option<&Marked> {
        self.mark.as_ref().filter(|_| !self.policy.cache)
    }

    pub fn is_held(&self) -> bool {
        self.mark().is_some_and(|marked| marked.mark.is_held())
    }

    /// Whether a person has answered the hold with its token.
    pub fn accepts_loss(&self) -> bool {
        let hold = self.mark().and_then(|marked| marked.mark.hold.as_ref());
        hold.is_some_and(|hold| self.acceptance.as_deref().map(str::trim) == Some(&hold.token))
    }

    /// Whether the master answered recently enough to trust the record's word on who is in sync.
    pub fn is_fresh(&self) -> bool {
        self.memory.served.is_some_and(|served| self.clock < served + FRESH_FOR)
    }

    pub fn pod(&self, name: &str) -> Option<&Member> {
        self.pods.iter().find(|pod| pod.name == name)
    }

    /// The pod of a process, unless that pod has been deleted or replaced.
    pub fn pod_of(&self, process: &Process) -> Option<&Member> {
        self.pods.iter().find(|pod| pod.uid == process.uid)
    }

    /// That very process, if it answers.
    pub fn server_of(&self, process: &Process) -> Option<&Server> {
        self.pod_of(process)?.server().filter(|server| server.info.run_id == process.run_id)
    }

    /// The pods whose servers answer and can take orders.
    pub fn seen(&self) -> impl Iterator<Item = (&Member, &Server)> {
        self.pods.iter().filter_map(|pod| Some((pod, pod.seen()?)))
    }

    /// The highest epoch that anything remembers.
    pub fn epoch(&self) -> u64 {
        let marks = [&self.route, &self.stamp].into_iter().flatten().map(|mark| mark.epoch);
        marks.chain(self.record.as_ref().map(|record| record.epoch)).max().unwrap_or(0)
    }
}

impl Member {
    pub fn server(&self) -> Option<&Server> {
        match &self.contact {
            Contact::Answers(server) => Some(server),
            _ => None,
        }
    }

    /// Its server, unless that is loading: it then takes no orders, and its data is not known yet.
    pub fn seen(&self) -> Option<&Server> {
        self.server().filter(|server| !server.info.loading)
    }

    pub fn is_draining(&self) -> bool {
        self.server().is_some_and(|server| server.draining)
    }

    /// Whether its server is known to fail at writing to its disk.
    pub fn cannot_save(&self) -> bool {
        self.server().is_some_and(|server| server.info.disk_error.is_some())
    }

    pub fn is_refused(&self) -> bool {
        matches!(self.contact, Contact::Fails { trouble: Trouble::Refused | Trouble::Exited, .. })
    }

    pub fn has_exited(&self) -> bool {
        matches!(self.contact, Contact::Fails { trouble: Trouble::Exited, .. })
    }

    pub fn process(&self, server: &Server) -> Process {
        Process {
            pod: self.name.clone(),
            uid: self.uid.clone(),
            run_id: server.info.run_id.clone(),
            ip: server.ip,
            node: self.node.clone(),
        }
    }

    /// Why its server is not [`seen`](Self::seen). The text stays the same while the cause does.
    pub fn absence(&self) -> String {
        let (name, port) = (&self.name, crate::names::PORT);
        self.fault.clone().unwrap_or_else(|| match &self.contact {
            Contact::NoAddress => format!("pod {name} is not running"),
            Contact::Answers(_) => format!("pod {name} is loading its data"),
            Contact::Fails { trouble: Trouble::Stranger, .. } => {
                format!("what answers at the address of pod {name} does not know the operator")
            }
            Contact::Fails { trouble: Trouble::Busy, .. } => {
                format!("pod {name} is busy with a script")
            }
            Contact::Fails { trouble: Trouble::Crowded, .. } => {
                format!("pod {name} has reached maxclients")
            }
            Contact::Fails { .. } => {
                format!("pod {name} does not answer the operator on port {port}")
            }
        })
    }
}
