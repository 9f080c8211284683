//! Plain data that all three reconcilers share: what the user wants, what is stored, and what Vault says.

pub mod access;
pub mod configuration;
pub mod escrow;
pub mod etcd;
pub mod import;
pub mod key_edit;
pub mod key_sets;
pub mod keys;
pub mod marks;
pub mod record;
pub mod release;
pub mod restore;
pub mod rights;
pub mod root_lease;
pub mod server;
pub mod shares;
pub mod spec;
pub mod storage;
pub mod tls;

pub use self::access::Exposure;
pub use self::etcd::{CLIENT_FILES, Etcd, EtcdCluster, EtcdClusterSpec, Files, Identity};
pub use self::keys::{Keys, Progress};
pub use self::marks::{Flaw, Marks};
pub use self::record::Record;
pub use self::release::{Release, Version};
pub use self::restore::{Phase, Restore};
pub use self::server::{Address, Checked, Leader, Peer, Split, Unfit};
pub use self::shares::{KeyCheck, Share};
pub use self::spec::{
    ExternalEtcd, Flavor, KeyOrder, ManagedEtcd, Orders, PodPolicy, ProbeTiming, Reported,
    RootToken, Seal, ServiceType, Spec, TlsSpec, WhenDeleted, invalid, set,
};
pub use self::storage::{Backend, RAFT};
pub use self::tls::{Authorities, Bundle, Certificates, Found, Pair, Tls};
