//! ArangoDB's own Python driver, for the test that runs it against the simulator.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::cache::Entry;
use super::output;
use super::workers::RUNTIMES;
use crate::workspace;

/// The folder with the program that uses the driver, and the pinned versions.
pub const SOURCES: &str = "e2e/db-inspector/driver";

/// A Python interpreter that has the driver, fetched unless it is cached.
pub fn ensure() -> Result<PathBuf> {
    let python = RUNTIMES.ensure()?.join("bin/python");
    let pins = workspace::root().join(SOURCES).join("requirements.txt");
    let entry = Entry::new("arango-driver", &(&python, fs::read_to_string(&pins)?))?;
    let folder = entry.ensure("Fetching python-arango from PyPI", |folder, _| {
        output(Command::new(&python).args(["-m", "venv"]).arg(folder))?;
        let install = ["install", "--no-cache-dir", "--no-deps", "--requirement"];
        output(Command::new(folder.join("bin/pip")).args(install).arg(&pins)).map(drop)
    })?;
    Ok(folder.join("bin/python"))
}
