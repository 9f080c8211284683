//! ArangoDB's rules for the planner in `members`: which upgrades and changes are safe, and which actions make them.

pub mod actions;
mod jwt;
pub mod membership;
mod obstacles;
pub mod restore;
mod routine;
pub mod secrets;
mod take_over;

use semver::Version;

use crate::members::plan::rules::{Imports, Upgrades};
use crate::model::arangodb::{ArangoDb, Spec, versions};

impl Imports for ArangoDb {}

impl Upgrades for ArangoDb {
    const CONVERTS_DATA: bool = true;

    fn check_upgrade(spec: &Spec, from: &Version, to: &Version) -> Result<(), String> {
        versions::check_upgrade(from, to, spec.config.allow_unsafe_upgrade)
    }
}
