//! Fixtures for the tests, demo, soak parts and benchmarks of secret-reloader.

pub mod refusal;
mod reloader;
mod vault;
mod web;
mod workload;

pub use reloader::{Reloader, Rollouts, rollouts_in};
pub use vault::{DevVault, READ_METADATA, connect_managed};
pub use web::WebServer;
pub use workload::{Workload, patch, put};

pub const NAME: &str = "secret-reloader";
pub const OBSERVED: &str = "secret-reloader.deckhand/observed";
pub const ROLLOUT: &str = "secret-reloader.deckhand/rollout";
pub const AUTO: &str = "reloader.stakater.com/auto";
pub const PAUSE: &str = "deployment.reloader.stakater.com/pause-period";
pub const VAULT_OPT_IN: &str = "secrets-reloader.security.bank-vaults.io/reload-on-secret-change";
pub const VAULT_COUNT: &str = "secrets-reloader.security.bank-vaults.io/secret-reload-count";
