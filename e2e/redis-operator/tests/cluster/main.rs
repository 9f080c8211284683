//! redis-operator, installed from its chart, against real servers.

mod changes;
mod failover;
mod manifests;
mod planned;
mod scenarios;
mod surroundings;
