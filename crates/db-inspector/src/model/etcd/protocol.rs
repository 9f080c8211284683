//! etcd's replies, the requests that the planner can send to it, and a member's address, as plain data.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::logins::{AuthChange, Login};

/// The member ID under which the operator raises the alarm `NOSPACE` itself. Real members have random 64-bit IDs.
pub const OWN_ALARM: u64 = 1;

/// A member's hash of all its keys and values between two revisions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest {
    pub compacted: u64,
    pub revision: u64,
    pub hash: u64,
}

/// The CA certificate that a client trusts, and its own certificate and key unless `identity` is empty, all in PEM.
pub struct Credentials {
    pub authority: Vec<u8>,
    pub identity: Vec<u8>,
}

/// How to reach one member.
#[derive(Clone)]
pub struct Endpoint {
    pub url: String,
    /// The host name that the member's certificate is verified against, and the address at which to reach it.
    /// Without this, the URL's host is looked up.
    pub pin: Option<(String, SocketAddr)>,
    pub credentials: Option<Arc<Credentials>>,
    pub login: Option<Arc<Login>>,
}

#[derive(Clone, Debug, Default)]
pub struct Header {
    pub cluster_id: String,
    pub member_id: String,
    pub revision: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Status {
    pub header: Header,
    pub version: String,
    pub leader: Option<String>,
    pub raft_index: u64,
    pub raft_applied_index: u64,
    pub db_size: u64,
    pub db_size_in_use: u64,
    pub is_learner: bool,
    pub errors: Vec<String>,
}

impl Status {
    /// The IDs of the members for which the alarm `NOSPACE` is raised. etcd lists each as `memberID:7 alarm:NOSPACE`.
    pub fn space_alarms(&self) -> impl Iterator<Item = u64> {
        let alarms = self.errors.iter().filter(|error| error.contains("NOSPACE"));
        alarms.map(|alarm| {
            let id = alarm.split_whitespace().find_map(|word| word.strip_prefix("memberID:"));
            id.and_then(|id| id.parse().ok()).unwrap_or_default()
        })
    }

    /// Whether etcd refuses writes because a member has used up its quota.
    pub fn is_out_of_space(&self) -> bool {
        self.space_alarms().any(|id| id != OWN_ALARM)
    }
}

#[derive(Debug, Default)]
pub struct MemberList {
    pub header: Header,
    pub members: Vec<Listed>,
}

#[derive(Clone, Debug, Default)]
pub struct Listed {
    pub id: String,
    /// The name is empty until the member has started.
    pub name: String,
    pub peer_urls: Vec<String>,
    pub client_urls: Vec<String>,
    pub is_learner: bool,
}

/// A change to the cluster or to one member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    AddLearner {
        peer_url: String,
    },
    Promote {
        id: String,
    },
    Remove {
        id: String,
    },
    MoveLeader {
        id: String,
    },
    Defragment,
    /// Raises the alarm `NOSPACE` under [`OWN_ALARM`], so that every member refuses to store keys.
    StopWrites,
    /// Disarms the alarm `NOSPACE` of the member with this ID.
    Disarm {
        id: u64,
    },
    /// Has every member commit a transaction. etcd 3.4 counts the pages that a compaction has freed only then, and
    /// during the alarm no client can write.
    CountFreePages,
    ChangeLogins(Vec<AuthChange>),
}

/// A request, and the member to send it to.
#[derive(Debug, PartialEq, Eq)]
pub struct Call {
    pub to: String,
    pub request: Request,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ask {} to ", self.to)?;
        match &self.request {
            Request::AddLearner { peer_url } => write!(f, "add the learner {peer_url}"),
            Request::Promote { id } => write!(f, "promote member {id}"),
            Request::Remove { id } => write!(f, "remove member {id}"),
            Request::MoveLeader { id } => write!(f, "hand the lead to member {id}"),
            Request::Defragment => f.write_str("defragment its data"),
            Request::StopWrites => f.write_str("refuse writes"),
            Request::Disarm { id } => write!(f, "disarm the alarm NOSPACE of member {id}"),
            Request::CountFreePages => f.write_str("count its free pages again"),
            Request::ChangeLogins(changes) => {
                write!(f, "make {} changes to its logins", changes.len())
            }
        }
    }
}

/// Why `etcd-start`, which checks the volume first, did not start etcd. The operator reads this from the container's
/// termination message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StartRefusal {
    /// The member's files cannot be used. `index` is how far its log goes.
    Damaged {
        cause: String,
        index: u64,
    },
    Foreign {
        cluster: String,
    },
}
