//! Tests that treat all five operators alike. Each works on a [`Tenant`] of every [`Kind`].

mod proxy;
pub mod replay;
mod seed;
mod tenants;

pub use seed::seeded;
pub use tenants::{Kind, Step, Tenant};
