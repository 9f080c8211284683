//! An import, by which a new Vault takes over the data of another: its settings and its record, the checks that come
//! first, and the rules for changing Raft's members.

pub mod checks;
pub mod members;
mod types;

pub use types::*;
