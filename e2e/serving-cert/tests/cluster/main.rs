//! serving-cert on a real cluster, installed from its chart.

mod authorities;
mod injection;
mod issuing;
mod obstacles;
mod rotation;
mod tenants;
