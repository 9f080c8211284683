//! The calls that the operator makes to etcd. This folder alone knows the HTTP client and the wire format.

mod grpc;
mod logins;
mod wire;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use operator_core::http;
use prost::Message;
use tokio::time::timeout;

use self::grpc::WRITE_DEADLINE;
pub use self::grpc::{
    Connection, Error, FAILED_PRECONDITION, NOT_FOUND, RESOURCE_EXHAUSTED, UNAVAILABLE,
};
use crate::model::etcd::protocol::{Header, Listed, OWN_ALARM};
use crate::model::etcd::{Credentials, Digest, Endpoint, MemberList, Request, Status};

/// The timeout of a read. A member that hangs delays each reconcile of its own cluster by this long.
const READ_DEADLINE: Duration = Duration::from_secs(3);
/// The timeout of a request that reads every key.
const SCAN_DEADLINE: Duration = Duration::from_secs(30);
/// A snapshot download fails once no data has arrived for this long.
const SNAPSHOT_IDLE_TIMEOUT: Duration = Duration::from_secs(60);

impl Credentials {
    /// Reads `STEM.crt`, `STEM.key` and `STEM-ca.crt` from the folder of a mounted Secret.
    pub fn read(folder: &Path, stem: &str) -> anyhow::Result<Arc<Self>> {
        let read = |ending| {
            let name = format!("{stem}{ending}");
            std::fs::read(folder.join(&name)).with_context(|| format!("cannot read {name}"))
        };
        let identity = [read(".crt")?, read(".key")?].join(&b'\n');
        Ok(Arc::new(Self { authority: read("-ca.crt")?, identity }))
    }
}

impl From<wire::Header> for Header {
    fn from(header: wire::Header) -> Self {
        Self {
            cluster_id: header.cluster_id.to_string(),
            member_id: header.member_id.to_string(),
            revision: header.revision,
        }
    }
}

impl Endpoint {
    /// Gets a member's hash of its keys and values, up to `revision` or up to its latest.
    pub async fn digest(&self, revision: Option<u64>) -> Result<Digest, Error> {
        let request = wire::Number { value: revision.unwrap_or_default() };
        let reply: wire::Hash =
            self.connect()?.call("Maintenance/HashKV", &request, SCAN_DEADLINE).await?;
        let revision = revision.unwrap_or(reply.header.revision);
        Ok(Digest { compacted: reply.compact_revision, revision, hash: reply.hash })
    }
}

impl Connection {
    /// Downloads a snapshot, and passes it to `take` piece by piece. A snapshot is the database file followed by its
    /// SHA-256.
    pub async fn snapshot(
        &self,
        mut take: impl FnMut(&[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let opened = self.open(self.token(), "Maintenance/Snapshot", &(), Duration::from_hours(24));
        let mut replies = timeout(SNAPSHOT_IDLE_TIMEOUT, opened).await??;
        while let Some(wire::SnapshotPiece { blob }) =
            timeout(SNAPSHOT_IDLE_TIMEOUT, replies.next()).await??
        {
            take(&blob)?;
        }
        Ok(())
    }

    /// The member's own state. A learner answers this too, and so does a member without a quorum.
    pub async fn status(&self) -> Result<Status, Error> {
        let reply: wire::Status = self.call("Maintenance/Status", &(), READ_DEADLINE).await?;
        Ok(Status {
            header: reply.header.into(),
            version: reply.version,
            leader: (reply.leader != 0).then(|| reply.leader.to_string()),
            raft_index: reply.raft_index,
            raft_applied_index: reply.raft_applied_index,
            db_size: reply.db_size,
            db_size_in_use: reply.db_size_in_use,
            is_learner: reply.is_learner,
            errors: reply.errors,
        })
    }

    /// Succeeds only if this member has a quorum and has applied all that was committed.
    pub async fn prove_quorum(&self) -> Result<(), Error> {
        match self.read_as_nobody().await {
            // etcd checks the login only after it has proved the quorum.
            Err(error) if error.wants_login() && self.login.is_some() => Ok(()),
            read => read,
        }
    }

    /// A linearizable read with no login. Any key would do.
    async fn read_as_nobody(&self) -> Result<(), Error> {
        let tokens = self.login.as_ref().and_then(|login| login.tokens.as_ref());
        let request =
            wire::Range { key: b"health".into(), count_only: true, ..wire::Range::default() };
        self.call_as(tokens.map(|tokens| &*tokens.nobody), "KV/Range", &request, READ_DEADLINE)
            .await
    }

    /// Whether authentication is on.
    pub async fn demands_login(&self) -> Result<bool, Error> {
        match self.read_as_nobody().await {
            // The member has another key for tokens, and refuses ours whether or not authentication is on.
            Err(error) if error.says("invalid auth token") => Err(error),
            Err(error) if error.wants_login() => Ok(true),
            read => read.map(|()| false),
        }
    }

    /// The number of keys at `revision`, or at the latest revision.
    pub async fn count_keys(&self, revision: Option<u64>) -> Result<u64, Error> {
        // In etcd, the range from the byte 0 to the byte 0 means all keys.
        let revision = revision.unwrap_or_default();
        let request = wire::Range { key: vec![0], range_end: vec![0], revision, count_only: true };
        // etcd answers a read only to a token with the exact revision of its users and roles, which a login gives.
        self.log_in().await?;
        Ok(self.call::<wire::Count>("KV/Range", &request, SCAN_DEADLINE).await?.count)
    }

    /// The cluster's members. etcd 3.4 answers from memory, so the list is current only after [`Self::prove_quorum`].
    pub async fn members(&self) -> Result<MemberList, Error> {
        let request = wire::ListMembers { linearizable: true };
        let reply: wire::Members = self.call("Cluster/MemberList", &request, READ_DEADLINE).await?;
        let members = reply.members.into_iter().map(|member| Listed {
            id: member.id.to_string(),
            name: member.name,
            peer_urls: member.peer_urls,
            client_urls: member.client_urls,
            is_learner: member.is_learner,
        });
        Ok(MemberList { header: reply.header.into(), members: members.collect() })
    }

    pub async fn send(&self, request: &Request) -> Result<(), Error> {
        let member = |id: &str| match id.parse() {
            Ok(value) => Ok(wire::Number { value }),
            Err(_) => Err(http::Error::Setup(format!("{id} is no member's ID"))),
        };
        let alarm = async |action, member_id| {
            self.write("Maintenance/Alarm", &wire::Alarm { action, member_id, kind: wire::NOSPACE })
                .await
        };
        match request {
            Request::AddLearner { peer_url } => {
                let learner =
                    wire::AddMember { peer_urls: vec![peer_url.clone()], is_learner: true };
                self.write("Cluster/MemberAdd", &learner).await
            }
            Request::Promote { id } => self.write("Cluster/MemberPromote", &member(id)?).await,
            Request::Remove { id } => self.write("Cluster/MemberRemove", &member(id)?).await,
            Request::MoveLeader { id } => self.write("Maintenance/MoveLeader", &member(id)?).await,
            Request::Defragment => self.write("Maintenance/Defragment", &()).await,
            Request::StopWrites => alarm(wire::ACTIVATE, OWN_ALARM).await,
            Request::Disarm { id } => alarm(wire::DEACTIVATE, *id).await,
            Request::CountFreePages => {
                alarm(wire::ACTIVATE, OWN_ALARM).await?;
                alarm(wire::DEACTIVATE, OWN_ALARM).await
            }
            Request::ChangeLogins(changes) => self.change_logins(changes).await,
        }
    }

    async fn write(&self, method: &str, request: &impl Message) -> Result<(), Error> {
        self.call(method, request, WRITE_DEADLINE).await
    }
}
