//! Lints the shell scripts: CI's, and those that the operators put into pods.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::{process, tools, workspace};

pub fn lint() -> Result<()> {
    let mut scripts = vec![workspace::root().join(".ci/run")];
    find(&workspace::root().join("crates"), &mut scripts)?;
    process::run(Command::new(tools::shellcheck()?).args(scripts))
}

fn find(folder: &Path, scripts: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            find(&path, scripts)?;
        } else if path.extension().is_some_and(|extension| extension == "sh") {
            scripts.push(path);
        }
    }
    Ok(())
}
