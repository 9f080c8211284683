//! `soak`: the tests that are too long for CI. A run resumes after the parts that passed on the same code.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::cargo::Profile;
use crate::{parts, tools, workspace};

#[derive(clap::Args)]
pub struct Args {
    /// Also run the parts that have passed at this commit. A named part always runs
    #[arg(long)]
    restart: bool,
    #[command(flatten)]
    parts: parts::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let mut parts = parts::select("soak", &args.parts)?;
    if args.parts.list {
        parts::list(&parts);
        return Ok(());
    }
    let mut record =
        Record::read(workspace::target_dir().join("soak-passed"), revision(workspace::root()));
    if args.parts.part.is_none() {
        if args.restart {
            record.passed.clear();
        }
        record.passed.iter().for_each(|name| println!("{name} has passed at this commit"));
        parts.retain(|part| !record.passed.contains(&part.full_name()));
    }
    if parts.is_empty() {
        println!("Nothing is left to run. --restart runs every part again.");
        return Ok(());
    }
    parts::run(&parts, &args.parts, Profile::Dev, |part| record.add(part.full_name()))
}

/// Names the commit and every uncommitted change. `None` outside a Git checkout.
fn revision(checkout: &Path) -> Option<String> {
    let git =
        |args: &[&str]| tools::output(Command::new("git").current_dir(checkout).args(args)).ok();
    let mut changes = Sha256::new_with_prefix(git(&["diff", "--binary", "HEAD"])?);
    for untracked in
        git(&["ls-files", "--others", "--exclude-standard", "-z"])?.split_terminator('\0')
    {
        changes.update(untracked);
        changes.update(fs::read(checkout.join(untracked)).unwrap_or_default());
    }
    Some(format!("{} {}", git(&["rev-parse", "HEAD"])?.trim(), hex::encode(changes.finalize())))
}

/// A file with the revision on its first line, and a part that passed on each further one.
struct Record {
    file: PathBuf,
    revision: Option<String>,
    passed: Vec<String>,
}

impl Record {
    fn read(file: PathBuf, revision: Option<String>) -> Self {
        let text = fs::read_to_string(&file).unwrap_or_default();
        let mut lines = text.lines();
        let current = revision.is_some() && lines.next() == revision.as_deref();
        Self { file, revision, passed: lines.filter(|_| current).map(str::to_owned).collect() }
    }

    fn add(&mut self, part: String) -> Result<()> {
        if !self.passed.contains(&part) {
            self.passed.push(part);
        }
        let revision = self.revision.as_deref().unwrap_or_default();
        Ok(fs::write(&self.file, format!("{revision}\n{}\n", self.passed.join("\n")))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_counts_only_for_the_code_that_it_ran_on() {
        let (checkout, build) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let git = |args: &[&str]| {
            let identity = [
                "-c",
                "user.name=test",
                "-c",
                "user.email=test@example.com",
                "-c",
                "commit.gpgsign=false",
            ];
            tools::output(Command::new("git").current_dir(&checkout).args(identity).args(args))
                .unwrap();
        };
        let record = || Record::read(build.path().join("passed"), revision(checkout.path()));
        let pass_then = |change: &dyn Fn()| {
            record().add("redis-operator/churn".into()).unwrap();
            change();
            record().passed
        };
        let code = checkout.path().join("code");
        git(&["init"]);
        git(&["commit", "--allow-empty", "--message=first"]);

        assert_eq!(pass_then(&|| ()), ["redis-operator/churn"]);
        assert!(pass_then(&|| fs::write(&code, "new").unwrap()).is_empty());
        git(&["add", "code"]);
        assert!(pass_then(&|| git(&["commit", "--message=second"])).is_empty());
        assert!(pass_then(&|| fs::write(&code, "edited").unwrap()).is_empty());
    }
}
