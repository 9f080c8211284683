//! What `soak` and `bench` share: the e2e crates list their parts, and run them one at a time.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::cargo::{self, Profile};
use crate::testbed::Choice;
use crate::workspace::{self, OPERATORS, Operator};
use crate::{demo, process, tools};

#[derive(clap::Args)]
#[group(id = "parts")]
pub struct Args {
    /// OPERATOR/PART, or only one of the two [default: all]
    pub part: Option<String>,
    /// List the parts and run none
    #[arg(long)]
    pub list: bool,
    #[command(flatten)]
    cluster: Choice,
}

pub struct Part {
    operator: Operator,
    program: PathBuf,
    suite: &'static str,
    name: String,
    about: String,
}

impl Part {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.operator.name, self.name)
    }

    fn matches(&self, pattern: &str) -> bool {
        pattern == self.full_name() || pattern == self.operator.name || pattern == self.name
    }
}

/// The parts of `suite` that the arguments select.
pub fn select(suite: &'static str, args: &Args) -> Result<Vec<Part>> {
    let pattern = args.part.as_deref();
    let prefix = pattern.and_then(|pattern| pattern.split('/').next());
    let named: Vec<_> =
        OPERATORS.into_iter().filter(|operator| prefix == Some(operator.name)).collect();
    let operators = workspace::or_all(&named);
    let programs =
        cargo::build(&operators.iter().map(|it| it.e2e()).collect::<Vec<_>>(), Profile::Dev)?;

    let mut parts = Vec::new();
    for (operator, program) in operators.into_iter().zip(programs) {
        let listing = tools::output(Command::new(&program).arg("list"))?;
        parts.extend(listing.lines().filter_map(|line| {
            let (name, about) = line.strip_prefix(suite)?.strip_prefix('\t')?.split_once('\t')?;
            Some(Part {
                operator,
                program: program.clone(),
                suite,
                name: name.to_owned(),
                about: about.to_owned(),
            })
        }));
    }
    parts.retain(|part| pattern.is_none_or(|pattern| part.matches(pattern)));
    ensure!(!parts.is_empty(), "there is no such part: see `cargo xtask {suite} --list`");
    Ok(parts)
}

pub fn list(parts: &[Part]) {
    let width = parts.iter().map(|part| part.full_name().len()).max().unwrap_or_default();
    parts.iter().for_each(|part| println!("{:<width$}  {}", part.full_name(), part.about));
}

/// Runs the parts in order, up to the first that fails, and calls `passed` after each other one.
pub fn run(
    parts: &[Part],
    args: &Args,
    profile: Profile,
    mut passed: impl FnMut(&Part) -> Result<()>,
) -> Result<()> {
    let operators =
        workspace::with_used(&parts.iter().map(|part| part.operator).collect::<Vec<_>>());
    args.cluster.with(|testbed| {
        testbed.provide(&operators, profile)?;
        demo::remove(testbed, &operators)?;
        for part in parts {
            println!("\n━━ {} ━━\n{}", part.full_name(), part.about);
            let start = Instant::now();
            process::run(testbed.command(&part.program).args([part.suite, &part.name]))
                .context(part.full_name())?;
            println!("{} took {} s", part.full_name(), start.elapsed().as_secs());
            passed(part)?;
        }
        Ok(())
    })
}
