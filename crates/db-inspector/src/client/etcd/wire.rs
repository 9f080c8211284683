//! The protobuf messages of etcd's API, with only the fields that the operator uses.
//!
//! Messages of the same shape share one type, since the wire format has only the fields' numbers.

use prost::Message;

#[derive(Message)]
pub struct Header {
    #[prost(uint64, tag = "1")]
    pub cluster_id: u64,
    #[prost(uint64, tag = "2")]
    pub member_id: u64,
    #[prost(uint64, tag = "3")]
    pub revision: u64,
}

/// A request that holds one number: a member's ID, or a revision.
#[derive(Message)]
pub struct Number {
    #[prost(uint64, tag = "1")]
    pub value: u64,
}

/// A request that holds one or two texts: a user and a password, a user and a role, or only the first.
#[derive(Message)]
#[prost(skip_debug)]
pub struct Texts {
    #[prost(string, tag = "1")]
    pub first: String,
    #[prost(string, tag = "2")]
    pub second: String,
}

impl std::fmt::Debug for Texts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Texts")
    }
}

/// A reply that holds a list of users or of roles, or one token.
#[derive(Message)]
pub struct Names {
    #[prost(string, repeated, tag = "2")]
    pub names: Vec<String>,
}

#[derive(Message)]
pub struct Status {
    #[prost(message, required, tag = "1")]
    pub header: Header,
    #[prost(string, tag = "2")]
    pub version: String,
    #[prost(uint64, tag = "3")]
    pub db_size: u64,
    #[prost(uint64, tag = "4")]
    pub leader: u64,
    #[prost(uint64, tag = "5")]
    pub raft_index: u64,
    #[prost(uint64, tag = "7")]
    pub raft_applied_index: u64,
    #[prost(string, repeated, tag = "8")]
    pub errors: Vec<String>,
    #[prost(uint64, tag = "9")]
    pub db_size_in_use: u64,
    #[prost(bool, tag = "10")]
    pub is_learner: bool,
}

#[derive(Message)]
pub struct Range {
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub range_end: Vec<u8>,
    #[prost(uint64, tag = "4")]
    pub revision: u64,
    #[prost(bool, tag = "9")]
    pub count_only: bool,
}

#[derive(Message)]
pub struct Count {
    #[prost(uint64, tag = "4")]
    pub count: u64,
}

#[derive(Message)]
pub struct Hash {
    #[prost(message, required, tag = "1")]
    pub header: Header,
    #[prost(uint64, tag = "2")]
    pub hash: u64,
    #[prost(uint64, tag = "3")]
    pub compact_revision: u64,
}

#[derive(Message)]
pub struct SnapshotPiece {
    #[prost(bytes = "vec", tag = "3")]
    pub blob: Vec<u8>,
}

#[derive(Message)]
pub struct ListMembers {
    #[prost(bool, tag = "1")]
    pub linearizable: bool,
}

#[derive(Message)]
pub struct Members {
    #[prost(message, required, tag = "1")]
    pub header: Header,
    #[prost(message, repeated, tag = "2")]
    pub members: Vec<Member>,
}

#[derive(Message)]
pub struct Member {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(string, repeated, tag = "3")]
    pub peer_urls: Vec<String>,
    #[prost(string, repeated, tag = "4")]
    pub client_urls: Vec<String>,
    #[prost(bool, tag = "5")]
    pub is_learner: bool,
}

#[derive(Message)]
pub struct AddMember {
    #[prost(string, repeated, tag = "1")]
    pub peer_urls: Vec<String>,
    #[prost(bool, tag = "2")]
    pub is_learner: bool,
}

/// The values of [`Alarm::action`].
pub const ACTIVATE: i32 = 1;
pub const DEACTIVATE: i32 = 2;
/// A value of [`Alarm::kind`].
pub const NOSPACE: i32 = 1;

#[derive(Message)]
pub struct Alarm {
    #[prost(int32, tag = "1")]
    pub action: i32,
    #[prost(uint64, tag = "2")]
    pub member_id: u64,
    #[prost(int32, tag = "3")]
    pub kind: i32,
}

#[derive(Message)]
pub struct Permission {
    /// 0 to read, 1 to write, and 2 for both.
    #[prost(int32, tag = "1")]
    pub access: i32,
    #[prost(bytes = "vec", tag = "2")]
    pub key: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    pub range_end: Vec<u8>,
}

#[derive(Message)]
pub struct Permissions {
    #[prost(message, repeated, tag = "2")]
    pub permissions: Vec<Permission>,
}

#[derive(Message)]
pub struct Permit {
    #[prost(string, tag = "1")]
    pub role: String,
    #[prost(message, required, tag = "2")]
    pub permission: Permission,
}

#[derive(Message)]
pub struct Forbid {
    #[prost(string, tag = "1")]
    pub role: String,
    #[prost(bytes = "vec", tag = "2")]
    pub key: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    pub range_end: Vec<u8>,
}
