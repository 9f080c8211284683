//! The sample of the reliability tests that CI runs.

mod inputs;
mod proxied;
mod roles;
mod saved;
mod servers;
mod together;
