//! The programs that run in an etcd member's Pod, and in its cluster's backup Jobs.

pub mod agree;
pub mod log;
pub mod login;
pub mod snapshot;
pub mod start;
