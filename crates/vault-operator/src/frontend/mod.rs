//! Turns each custom resource into the plain types of `model`, which are all that the planners and builders see of it.

mod access;
pub mod configuration;
mod import;
mod pod;
mod restore;
mod service;

pub use restore::{initial_restore, restore};
pub use service::spec;
