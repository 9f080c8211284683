//! Real Redis clients and job queues, for the tests that run them against a group.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::cache::Entry;
use super::conda::Environment;
use super::output;
use crate::workspace;

/// The folder with the programs that use these libraries, and their pinned versions.
pub const SOURCES: &str = "e2e/redis-operator/workers";
/// The variable that tells a test where [`ensure`] has put the libraries.
pub const VARIABLE: &str = "DECKHAND_WORKERS";
const PINS: [&str; 3] = ["requirements.txt", "package.json", "package-lock.json"];

pub(super) const RUNTIMES: Environment =
    Environment { name: "runtimes", packages: &["python=3.13.16", "nodejs=24.16.0"], exposed: &[] };

/// A folder with `bin/python`, `bin/node` and `node_modules`, fetched unless it is cached.
pub fn ensure() -> Result<PathBuf> {
    let runtimes = RUNTIMES.ensure()?.join("bin");
    let sources = workspace::root().join(SOURCES);
    let pins = PINS
        .iter()
        .map(|file| fs::read_to_string(sources.join(file)))
        .collect::<Result<Vec<_>, _>>()?;
    let entry = Entry::new("workers", &(&runtimes, &pins))?;
    entry.ensure("Fetching Celery and RQ from PyPI, and ioredis from npm", |folder, _| {
        output(Command::new(runtimes.join("python")).args(["-m", "venv"]).arg(folder))?;
        for (file, text) in PINS.iter().zip(&pins) {
            fs::write(folder.join(file), text)?;
        }
        let install = ["install", "--no-cache-dir", "--no-deps", "--requirement=requirements.txt"];
        output(Command::new(folder.join("bin/pip")).args(install).current_dir(folder))?;
        std::os::unix::fs::symlink(runtimes.join("node"), folder.join("bin/node"))?;
        let mut npm = Command::new(runtimes.join("node"));
        npm.arg(runtimes.join("npm")).args([
            "ci",
            "--ignore-scripts",
            "--no-audit",
            "--cache=npm-cache",
        ]);
        output(npm.current_dir(folder)).map(drop)
    })
}

/// A folder with Jedis, Lettuce and the compiled program that uses them. It needs Maven and a JDK on `PATH`.
pub fn ensure_java() -> Result<PathBuf> {
    const COPY: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies";
    let sources = workspace::root().join(SOURCES);
    let (pom, program) = (sources.join("pom.xml"), sources.join("SentinelClient.java"));
    let recipe = (fs::read_to_string(&pom)?, fs::read_to_string(&program)?);
    let entry = Entry::new("java-clients", &recipe)?;
    entry.ensure("Fetching Jedis and Lettuce with Maven", |folder, _| {
        fs::create_dir_all(folder)?;
        fs::copy(&pom, folder.join("pom.xml"))?;
        let fetch = ["--batch-mode", "--quiet", COPY, "-DoutputDirectory=."];
        output(Command::new("mvn").args(fetch).current_dir(folder))?;
        let compile = ["-Xlint:all,-classfile", "-Werror", "-classpath", "*", "-d", "."];
        output(Command::new("javac").args(compile).arg(&program).current_dir(folder)).map(drop)
    })
}

/// The Ruby interpreter, fetched unless it is cached.
pub fn ensure_ruby() -> Result<PathBuf> {
    Environment { name: "ruby", packages: &["ruby=4.0.6"], exposed: &[] }.program("ruby")
}
