//! Lists, selects and runs the parts of `soak` and `bench`. A part is one long test or benchmark in an e2e
//! crate.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::cargo::{self, Profile};
use crate::testbed::{self, Choice, Testbed};
use crate::tools::workers;
use crate::workspace::{self, Arch, OPERATORS, Operator, PERFORMANCE, RELIABILITY};
use crate::{demo, dist, installs, older, process, tools};

/// The variable that names the folder of operator binaries, for a test that runs one outside a pod.
const PROGRAMS: &str = "DECKHAND_IMAGES";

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
    /// An operator's name, [`RELIABILITY`] or [`PERFORMANCE`].
    folder: &'static str,
    program: PathBuf,
    suite: &'static str,
    name: String,
    about: String,
    /// Whether the part must run with no other beside it.
    pub alone: bool,
    /// Further environment variables for the part's program.
    pub variables: Vec<(&'static str, OsString)>,
}

impl Part {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.folder, self.name)
    }

    fn matches(&self, pattern: &str) -> bool {
        pattern == self.full_name() || pattern == self.folder || pattern == self.name
    }

    /// Runs the part, with its output on the terminal.
    pub fn run(&self, testbed: &Testbed) -> Result<()> {
        println!("{}", self.heading());
        let start = Instant::now();
        self.run_with(testbed, process::run).context(self.full_name())?;
        println!("{}", self.took(start));
        Ok(())
    }

    /// Runs the part and prints its output only when it ends, so that parallel parts do not mix their lines.
    pub fn run_buffered(&self, testbed: &Testbed) -> Result<()> {
        println!("{} has started", self.full_name());
        let (start, log) = (Instant::now(), tempfile::NamedTempFile::new()?);
        let result = self.run_with(testbed, |command| {
            let file = || log.as_file().try_clone();
            process::run(command.stdout(file()?).stderr(file()?))
        });
        let output = fs::read(log.path())?;
        println!("{}\n{}{}", self.heading(), String::from_utf8_lossy(&output), self.took(start));
        result.context(self.full_name())
    }

    fn heading(&self) -> String {
        format!("\n━━ {} ━━\n{}", self.full_name(), self.about)
    }

    fn took(&self, start: Instant) -> String {
        format!("{} took {} s", self.full_name(), start.elapsed().as_secs())
    }

    /// Runs the part, after preparing what it cannot build or fetch from inside the cluster's network.
    fn run_with(&self, testbed: &Testbed, run: impl Fn(&mut Command) -> Result<()>) -> Result<()> {
        let on = |testbed: &Testbed, variables: &[(&str, OsString)]| {
            let mut command = testbed.command(&self.program);
            command.envs(self.variables.iter().chain(variables).cloned());
            run(command.args([self.suite, &self.name]))
        };
        if self.name.starts_with("kube-arangodb") || self.name == "manual" {
            testbed.load(&crate::kube_arangodb::image()?)?;
        }
        match (self.folder, self.name.as_str()) {
            (RELIABILITY, "ipv6") => testbed::with_ipv6(|other| {
                other.provide_as_built(&OPERATORS)?;
                on(other, &[])
            }),
            (RELIABILITY, "upgrade") => on(testbed, &older::provide(testbed)?),
            (RELIABILITY, "packages") => {
                let folder = dist::gather(Profile::Dev, &[Arch::default()], None)?;
                for operator in OPERATORS {
                    testbed.load(&dist::image(&folder, operator, Arch::default()))?;
                }
                on(testbed, &[("DECKHAND_DIST", folder.into())])
            }
            (RELIABILITY, "cargo-git") => on(testbed, &[(PROGRAMS, installs::from_git()?.into())]),
            (RELIABILITY, "cargo-crates") => {
                on(testbed, &[(PROGRAMS, installs::from_crates()?.into())])
            }
            ("db-inspector", "apiserver") => {
                let program = tools::Cluster::ensure()?.kubernetes.join("bin/kube-apiserver");
                on(testbed, &[("DECKHAND_KUBE_APISERVER", program.into())])
            }
            ("db-inspector", "arango-driver") => {
                on(testbed, &[("DECKHAND_ARANGO_PYTHON", tools::arango_driver::ensure()?.into())])
            }
            ("vault-operator", "escrow") => {
                on(testbed, &[("DECKHAND_AGE", tools::AGE.ensure()?.join("bin").into())])
            }
            ("redis-operator", "workers") => {
                on(testbed, &[(workers::VARIABLE, workers::ensure()?.into())])
            }
            ("redis-operator", "sentinel" | "sentinel-tls") => on(
                testbed,
                &[
                    (workers::VARIABLE, workers::ensure()?.into()),
                    ("DECKHAND_JAVA_CLIENTS", workers::ensure_java()?.into()),
                    ("DECKHAND_RUBY", workers::ensure_ruby()?.into()),
                ],
            ),
            _ => on(testbed, &[]),
        }
    }

    fn needs(&self, operator: &Operator) -> bool {
        [operator.name, RELIABILITY, PERFORMANCE].contains(&self.folder)
    }
}

/// The parts of `suite` that the arguments select.
pub fn select(suite: &'static str, args: &Args) -> Result<Vec<Part>> {
    let pattern = args.part.as_deref();
    let prefix = pattern.and_then(|pattern| pattern.split('/').next());
    let mut folders: Vec<_> =
        OPERATORS.iter().map(|operator| operator.name).chain([RELIABILITY, PERFORMANCE]).collect();
    if folders.iter().any(|folder| prefix == Some(folder)) {
        folders.retain(|folder| prefix == Some(folder));
    }
    let names: Vec<_> = folders.iter().map(|folder| format!("e2e-{folder}")).collect();
    let programs = cargo::build(&names, Profile::Dev)?;

    let mut parts = Vec::new();
    for (folder, program) in folders.into_iter().zip(programs) {
        let listing = tools::output(Command::new(&program).arg("list"))?;
        parts.extend(listing.lines().filter_map(|line| {
            let (name, rest) = line.strip_prefix(suite)?.strip_prefix('\t')?.split_once('\t')?;
            let (sharing, about) = rest.split_once('\t')?;
            Some(Part {
                folder,
                program: program.clone(),
                suite,
                name: name.to_owned(),
                about: about.to_owned(),
                alone: sharing == "alone",
                variables: Vec::new(),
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

/// Runs `work` on the chosen cluster, once that has the images for these parts.
pub fn with_testbed(
    parts: &[Part],
    args: &Args,
    profile: Profile,
    work: impl FnOnce(&Testbed) -> Result<()>,
) -> Result<()> {
    let needed =
        OPERATORS.into_iter().filter(|operator| parts.iter().any(|part| part.needs(operator)));
    let operators = workspace::with_used(&needed.collect::<Vec<_>>());
    args.cluster.with(|testbed| {
        testbed.provide(&operators, profile)?;
        demo::remove(testbed, &operators)?;
        work(testbed)
    })
}
