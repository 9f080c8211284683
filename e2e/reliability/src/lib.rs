//! Tests that treat all five operators alike. Each works on a [`Tenant`] of every [`Kind`].

pub mod chaos;
mod home;
pub mod inputs;
pub mod manual;
mod objects;
pub mod packages;
mod proxy;
pub mod replay;
mod seed;
pub mod servers;
mod tenants;
pub mod upgrade;
pub mod walker;

pub use seed::seeded;
pub use tenants::{Kind, Step, Tenant};
