//! Where things are in this repository, and which operators it holds.

use std::env;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use clap::builder::PossibleValue;

/// The version of every crate, chart and image.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// An operator. Its name is that of its crate, binary, chart and image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operator {
    pub name: &'static str,
    /// The other operators whose demo its own builds on.
    follows: &'static [&'static str],
    /// The other operators that its tests install.
    uses: &'static [&'static str],
    /// Whether its image carries the public root certificates.
    pub public_roots: bool,
}

/// In the order of the demo.
pub const OPERATORS: [Operator; 5] = [
    Operator::new("serving-cert"),
    // vaultrs refuses an https address on a system without roots, even when it is given a CA.
    Operator {
        uses: &["db-inspector", "serving-cert"],
        public_roots: true,
        ..Operator::new("vault-operator")
    },
    Operator {
        follows: &["vault-operator"],
        uses: &["serving-cert", "vault-operator"],
        public_roots: true,
        ..Operator::new("secret-reloader")
    },
    // The backup Jobs of these two need the public roots to reach S3.
    Operator { uses: &["serving-cert"], public_roots: true, ..Operator::new("redis-operator") },
    Operator { public_roots: true, ..Operator::new("db-inspector") },
];

impl Operator {
    const fn new(name: &'static str) -> Self {
        Self { name, follows: &[], uses: &[], public_roots: false }
    }

    pub fn chart(self) -> PathBuf {
        root().join("charts").join(self.name)
    }

    /// The name of the crate and binary with its cluster tests, demo, soak parts and benchmarks.
    pub fn e2e(self) -> String {
        format!("e2e-{}", self.name)
    }
}

impl ValueEnum for Operator {
    fn value_variants<'a>() -> &'a [Self] {
        &OPERATORS
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name))
    }
}

/// A processor architecture, by the name that images have for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Arch {
    #[cfg_attr(not(target_arch = "aarch64"), default)]
    Amd64,
    #[cfg_attr(target_arch = "aarch64", default)]
    Arm64,
}

impl Arch {
    pub fn name(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }

    /// The architecture's name in Rust and GCC targets, or `None` if it is this machine's.
    pub fn foreign(self) -> Option<&'static str> {
        (self != Self::default()).then_some(if self == Self::Amd64 { "x86_64" } else { "aarch64" })
    }
}

/// The folder of `e2e` whose tests and parts span all operators.
pub const RELIABILITY: &str = "reliability";

/// The folder of `e2e` whose benchmarks span all operators.
pub const PERFORMANCE: &str = "performance";

/// The named operators in the order of the demo, or all of them if none is named.
pub fn or_all(named: &[Operator]) -> Vec<Operator> {
    OPERATORS.into_iter().filter(|operator| named.is_empty() || named.contains(operator)).collect()
}

/// These operators and those that their tests install, in the order of the demo.
pub fn with_used(operators: &[Operator]) -> Vec<Operator> {
    with(operators, |operator| operator.uses)
}

/// These operators and those whose demo theirs build on, in the order of the demo.
pub fn with_followed(operators: &[Operator]) -> Vec<Operator> {
    with(operators, |operator| operator.follows)
}

fn with(operators: &[Operator], others: fn(&Operator) -> &'static [&'static str]) -> Vec<Operator> {
    let needed = |candidate: &Operator| {
        operators
            .iter()
            .any(|operator| operator == candidate || others(operator).contains(&candidate.name))
    };
    OPERATORS.into_iter().filter(needed).collect()
}

/// The top of the repository.
pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// Cargo's build folder.
pub fn target_dir() -> PathBuf {
    let configured =
        env::var_os("CARGO_TARGET_DIR").and_then(|folder| std::path::absolute(folder).ok());
    configured.unwrap_or_else(|| root().join("target"))
}

/// A path as someone at the top of the repository would type it.
pub fn relative(path: &Path) -> &Path {
    path.strip_prefix(root()).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operator_comes_after_those_that_it_follows() {
        let reloader = Operator::from_str("secret-reloader", false).unwrap();
        let names: Vec<_> =
            with_followed(&[reloader]).iter().map(|operator| operator.name).collect();
        assert_eq!(names, ["vault-operator", "secret-reloader"]);
    }

    #[test]
    fn every_chart_belongs_to_a_listed_operator() {
        let mut charts: Vec<_> =
            root().join("charts").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        charts.retain(|chart| chart.join("Chart.yaml").exists());
        let mut listed = OPERATORS.map(Operator::chart);
        charts.sort();
        listed.sort();
        assert_eq!(charts, listed);
    }
}
