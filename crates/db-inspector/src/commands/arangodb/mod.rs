//! The programs that run in an ArangoDB member's Pod, which are the check before each start and the metrics sidecar,
//! and those of its backup Jobs.

pub mod dump;
pub mod exporter;
pub mod failover;
pub mod identify;
pub mod rocksdb;
