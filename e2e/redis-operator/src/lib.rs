//! Fixtures for redis-operator's tests: a group, a client, and writers that check what was acknowledged.

mod client;
mod group;
mod writer;

pub use client::Client;
pub use group::{Group, install};
pub use writer::{History, Writer};
