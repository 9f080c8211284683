//! Lints the scripts: CI's, those that the operators put into pods, the health check for Argo CD, and the tests' own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::{process, tools, workspace};

pub const LUA_FOLDER: &str = "docs/examples/argocd";

pub fn lint() -> Result<()> {
    let mut scripts = vec![workspace::root().join(".ci/run")];
    for folder in ["crates", "e2e"] {
        find(&workspace::root().join(folder), &mut scripts)?;
    }
    process::run(Command::new(tools::SHELLCHECK.program("shellcheck")?).args(scripts))?;

    let scratch = tempfile::tempdir()?;
    let python = [tools::workers::SOURCES, tools::arango_driver::SOURCES];
    let python = python.map(|folder| workspace::root().join(folder));
    let checker = |name| anyhow::Ok(Command::new(tools::PYTHON_CHECKERS.program(name)?));
    process::run(checker("ruff")?.args(["check", "--no-cache"]).args(&python))?;
    // Ignore missing imports, because the Python libraries are fetched only for the cluster tests.
    let strict = ["--strict", "--ignore-missing-imports", "--cache-dir"];
    process::run(checker("mypy")?.args(strict).arg(scratch.path().join("mypy")).args(&python))?;

    let mut lua = Command::new(tools::LUA_CHECKER.program("lua-language-server")?);
    lua.arg("--check").arg(workspace::root().join(LUA_FOLDER)).arg("--checklevel=Hint");
    process::run(lua.arg("--logpath").arg(scratch.path()).arg("--metapath").arg(scratch.path()))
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
