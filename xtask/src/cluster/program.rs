//! The copy of this program in the state folder. The cluster runs from it, so the original can be
//! rebuilt. It is linked statically, and therefore also runs inside the cluster's root.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::rootfs::in_state;
use super::state::State;

const PROGRAM: &str = "xtask";

/// Makes the copy.
pub fn install(state: &State) -> Result<()> {
    fs::copy("/proc/self/exe", path(state)).map(drop).context("cannot copy xtask")
}

/// Where the copy is on the host.
pub fn path(state: &State) -> PathBuf {
    state.join(PROGRAM)
}

/// Where the copy is inside the cluster's root.
pub fn inside() -> PathBuf {
    in_state(PROGRAM)
}
