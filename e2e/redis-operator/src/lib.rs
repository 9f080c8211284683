//! Fixtures for redis-operator's tests: a handle on a `Redis` resource, a client, writers that check what was
//! acknowledged, and the scenarios that the cluster tests and the soak share.

mod bitnami;
mod certificates;
mod client;
mod group;
mod history;
mod moving;
pub mod programs;
pub mod scenarios;
mod source;
pub mod spotahome;
mod writer;

pub use certificates::Issuer;
pub use client::{Client, Trust};
pub use group::{Group, install, volume, with_image};
pub use history::History;
pub use moving::{Move, MovingWriter};
pub use source::Source;
pub use writer::Writer;
